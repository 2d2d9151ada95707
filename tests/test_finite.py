"""Finite chains against closed forms and brute force."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

import nrmc_rs as nr
from nrmc_rs.finite import MarkovChain, chain_of, lifted_path, metropolis, top_to_random


def random_chain(n, seed, share=0.4):
    rng = np.random.default_rng(seed)
    P = (
        rng.random((n, n)) * (rng.random((n, n)) < share)
        + np.roll(np.eye(n), 1, 1)
        + np.diag(np.arange(n) == 0)
    )
    return P / P.sum(1, keepdims=True)


def ring(n, forth, back):
    hop = sparse.csr_array((np.ones(n), (np.arange(n), (np.arange(n) + 1) % n)))
    return MarkovChain(forth * hop + back * hop.T + (1 - forth - back) * sparse.eye_array(n))


@given(st.integers(2, 12), st.integers(0, 999), st.booleans())
def test_any_small_chain_against_brute_force(n, seed, is_sparse):
    P, values = random_chain(n, seed), np.cos(np.arange(n))
    chain, powers = MarkovChain(sparse.csr_array(P) if is_sparse else P), [np.eye(n)]
    for _ in range(3000):
        powers.append(powers[-1] @ P)
    law = powers[-1][0]
    np.testing.assert_allclose(chain.stationary(), law, atol=1e-9)
    assert (chain.is_irreducible(), chain.period(), chain.is_balanced(3 * chain.stationary())) == (
        True,
        1,
        True,
    )
    distances = abs(np.array(powers[:400]) - law).sum(2) / 2
    np.testing.assert_allclose(chain.distance([7, 0, 30]), distances.max(1)[[7, 0, 30]], atol=1e-9)
    assert chain.distance(3, start=1) == pytest.approx(distances[3, 1], abs=1e-9)
    assert chain.mixing_time(0.01) == np.argmax(distances.max(1) <= 0.01)
    assert chain.relaxation_time() == pytest.approx(
        1 / (1 - np.sort(abs(np.linalg.eigvals(P)))[-2]), rel=1e-4
    )
    centred = values - law @ values
    covariances = np.array(powers) @ centred @ (law * centred)
    assert chain.autocorrelation_time(values) == pytest.approx(
        2 * covariances.sum() / covariances[0] - 1, abs=1e-5
    )


@given(st.integers(1, 9), st.integers(0, 999))
def test_metropolis_is_reversible_and_its_lifting_only_balanced(n, seed):
    target = np.exp(5 * np.random.default_rng(seed).standard_normal(n))
    for chain in (metropolis(target), metropolis(target, random_chain(n, seed, share=1))):
        assert chain.is_reversible()
        assert chain.is_reversible(target)
        np.testing.assert_allclose(chain.stationary(), target / target.sum(), rtol=1e-9)
    lifted = lifted_path(target)
    np.testing.assert_allclose(lifted.stationary(), np.tile(target, 2) / (2 * target.sum()), rtol=1e-9)
    assert lifted.is_balanced(np.tile(target, 2))
    assert n < 3 or not (lifted.is_reversible() or lifted.is_reversible(np.tile(target, 2)))
    assert not lifted.is_balanced(np.r_[target, 2 * target])


def test_lifting_a_path_takes_the_root_of_its_mixing_time():
    for make, exponent in ((metropolis, 2), (lifted_path, 1)):
        short, long = (make(np.ones(n)).mixing_time() for n in (100, 400))
        assert math.log(long / short, 4) == pytest.approx(exponent, abs=0.03)


def test_times_far_beyond_stepping():
    chain = MarkovChain([[1 - 1e-9, 1e-9], [3e-9, 1 - 3e-9]])
    assert chain.distance(10**9) == pytest.approx(0.75 * math.exp(-4), rel=1e-6)
    assert chain.mixing_time() == pytest.approx(math.log(3) / 4e-9, rel=1e-6)
    assert chain.autocorrelation_time([0, 1]) == pytest.approx(2 / 4e-9, rel=1e-6)


def test_transient_states_and_periods():
    leaky = MarkovChain([[0.5, 0.25, 0.25, 0], [0, 0, 1, 0], [0, 0, 0, 1], [0, 1, 0, 0]])
    assert (leaky.is_irreducible(), leaky.period(), leaky.is_reversible()) == (False, 3, False)
    np.testing.assert_allclose(leaky.stationary(), [0, 1 / 3, 1 / 3, 1 / 3])
    np.testing.assert_allclose(abs(leaky.eigenvalues()), [1, 1, 1, 0.5])
    assert [ring(n, 0.5, 0.5).period() for n in (6, 7)] == [2, 1]
    assert MarkovChain([[1]]).mixing_time() == 0


def test_a_drifting_walk_has_the_spectrum_that_a_plain_solver_misses():
    n = 300
    chain = metropolis(0.2 ** np.arange(n))
    exact = np.r_[1, 0.4 + 2 * math.sqrt(0.05) * np.cos(np.pi * np.arange(1, n) / n)]
    np.testing.assert_allclose(np.sort(chain.eigenvalues()), np.sort(exact), atol=1e-12)
    assert abs(np.linalg.eigvals(chain.matrix.toarray()).imag).max() > 0.01


def test_a_gap_that_rounding_hides_is_an_error():
    # A register forgets all in eight steps, so its eigenvalues but one are zero, in Jordan blocks.
    states = np.arange(256)
    chain = MarkovChain(
        sum(np.eye(256)[(2 * states + bit) % 256] * chance for bit, chance in ((0, 0.3), (1, 0.7)))
    )
    assert chain.mixing_time(1e-9) == 8
    assert chain.eigenvalue_errors()[1] > 1e-4
    with pytest.raises(RuntimeError, match="too far from normal"):
        chain.relaxation_time()


@pytest.mark.parametrize(
    ("n", "forth", "back"), [(3001, 0.5, 0.5), (20_000, 0.2, 0.2), (1500, 0.6, 0.1), (701, 0.98, 0)]
)
def test_the_relaxation_time_of_a_large_ring(n, forth, back):
    waves = np.exp(2j * np.pi * np.arange(1, n) / n)
    second = abs(1 - forth - back + forth * waves + back / waves).max()
    assert ring(n, forth, back).relaxation_time() == pytest.approx(1 / (1 - second), rel=1e-5)


def test_a_large_tangled_chain():
    n, rng = 3100, np.random.default_rng(1)
    links = sparse.coo_array(
        (rng.random(3 * n), (np.tile(np.arange(n), 3), rng.integers(n, size=3 * n))), (n, n)
    )
    links = links + ring(n, 0.5, 0).matrix
    chain, law = MarkovChain(links / links.sum(1)[:, None]), np.full(n, 1 / n)
    for _ in range(300):
        law = law @ chain.matrix
    np.testing.assert_allclose(chain.stationary(), law, rtol=1e-7)
    both = links + links.T
    walk = MarkovChain(both / both.sum(1)[:, None])
    assert walk.relaxation_time() == pytest.approx(1 / (1 - abs(walk.eigenvalues(2)[1])), rel=1e-6)


# From Werner Krauth's talk of 2024.
DEGENERACIES = [
    [1, 0, 1],
    [2, 3, 0, 1],
    [9, 8, 6, 0, 1],
    [44, 45, 20, 10, 0, 1],
    [265, 264, 135, 40, 15, 0, 1],
    [1854, 1855, 924, 315, 70, 21, 0, 1],
]


@pytest.mark.parametrize("known", DEGENERACIES, ids=lambda known: len(known) - 1)
def test_the_degeneracies_of_top_to_random_in_whole_numbers(known):
    n = len(known) - 1
    chain = top_to_random(n)
    assert chain.degeneracies() == known
    assert np.bincount(np.rint(n * chain.eigenvalues()).astype(int)).tolist() == known
    # The matrix has no other eigenvalue than these, and the traces of its powers fix how often it has each.
    moves = sparse.csr_array(np.rint(n * chain.matrix).astype(np.int64))
    power = product = (np.arange(chain.size) == 0) * 1
    for k in range(n + 1):
        assert chain.size * power[0] == sum(count * value**k for value, count in enumerate(known))
        power, product = power @ moves, product @ moves - k * product
    assert not product.any()


@pytest.mark.parametrize("n", [1, 2, 3, 5])
def test_the_closed_forms_of_top_to_random_against_its_matrix(n):
    chain, times = top_to_random(n), np.arange(40)
    plain = MarkovChain(chain.matrix)
    np.testing.assert_allclose(chain.distance(times), plain.distance(times), atol=1e-13)
    np.testing.assert_allclose(np.sort(plain.eigenvalues().real), np.sort(chain.eigenvalues()), atol=1e-9)
    assert chain.mixing_time(0.1) == plain.mixing_time(0.1)
    assert chain.relaxation_time() == pytest.approx(plain.relaxation_time())


def test_a_real_deck_has_a_cutoff():
    deck = top_to_random(52)
    # Diaconis, Fill and Pitman's limit at n ln n + c n, for c >= 0.
    limit = (1 - math.exp(-(x := math.exp(-1))) * (1 + x)) / 2
    assert top_to_random(1000).distance(round(1000 * (math.log(1000) + 1))) == pytest.approx(limit, rel=0.02)
    assert deck.distance(80) > 0.99 > 0.01 > deck.distance(300) > deck.distance(10**6) == 0
    assert 6 * deck.relaxation_time() < deck.mixing_time() < 52 * math.log(52)
    assert sum(deck.degeneracies()) == math.factorial(52)


def test_the_stopping_rule_gives_a_uniform_deck():
    trace = top_to_random(4).perfect_shuffles(24_000, seed=1)
    counts = np.unique(trace["deck"][0], axis=0, return_counts=True)[1]
    assert len(counts) == 24
    assert stats.chisquare(counts).pvalue > 1e-4
    assert (
        abs(trace.estimate("time").mean - 4 * (1 + 1 / 2 + 1 / 3 + 1 / 4))
        < 4 * trace.estimate("time").error
        < 0.15
    )


@pytest.mark.parametrize(
    ("n", "sites", "pullback", "second"),
    [(3, 6, None, 0.78124771), (5, 10, 0.5, 0.90358001), (5, 10, 0.2, 0.97702870)],
)
def test_the_second_eigenvalue_of_the_lifted_tasep(n, sites, pullback, second):
    chain = chain_of(nr.LatticeGas(n, sites), nr.LiftedTASEP(pullback))
    assert chain.size == n * math.comb(sites, n)
    assert abs(chain.eigenvalues(2)[1]) == pytest.approx(second, abs=1e-8)
    assert 1 - 1 / chain.relaxation_time() == pytest.approx(second, abs=1e-8)


REFUSED = [
    (lambda: MarkovChain([[0.5, 0.4], [0.5, 0.5]]), r"row 0 sums to 0\.9$"),
    (lambda: MarkovChain(sparse.csr_array(random_chain(5, 1).T)), "columns do.*transpose"),
    (lambda: MarkovChain([[1.5, -0.5], [0, 1]]), r"not negative, but \(0, 1\) is -0\.5"),
    (lambda: MarkovChain([[np.nan, 1], [0, 1]]), "finite"),
    (lambda: MarkovChain([[0.5, 0.5]]), "square"),
    (lambda: MarkovChain([[0, 1], [1, 0]]).mixing_time(), "periodic, with the period 2"),
    (lambda: MarkovChain([[1, 0], [0.5, 0.5]]).mixing_time(), "reducible"),
    (lambda: MarkovChain(np.eye(2)).stationary(), "no single stationary law"),
    (lambda: ring(5, 0.3, 0.3).mixing_time(0), "eps"),
    (lambda: ring(5, 0.3, 0.3).distance(-1), "whole number"),
    (lambda: ring(5, 0.3, 0.3).autocorrelation_time(np.ones(5)), "constant"),
    (lambda: ring(20_000, 0.3, 0.3).mixing_time(), "too many to follow"),
    (lambda: ring(20_000, 0.3, 0.3).eigenvalues(), "limited to 8192 states"),
    (lambda: top_to_random(52).matrix, "too many states"),
    (lambda: top_to_random(52).eigenvalues(), "too many states"),
    (lambda: chain_of(nr.LatticeGas(20, 40)), "too many states"),
    (lambda: chain_of(nr.LatticeGas(10**6, 10**7), nr.SSEP()), "too many states"),
    (lambda: chain_of(nr.HardDisks(9, 0.3)), "takes a LatticeGas"),
    (lambda: metropolis([1, -1]), "not negative"),
    (lambda: metropolis([1, 1], np.eye(3)), "proposal has 3"),
]


@pytest.mark.parametrize(("call", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_two_wells_of_a_long_lifted_chain_keep_their_weights():
    x = np.linspace(-1.3, 1.3, 2000)
    weights = np.exp(-60 * (x * x - 1) ** 2 + x / 2)
    np.testing.assert_allclose(
        nr.finite.lifted_path(weights).stationary(), np.r_[weights, weights] / 2 / weights.sum()
    )


def test_an_autocorrelation_time_beyond_double_precision_is_refused():
    x = np.linspace(-1.3, 1.3, 101)
    with pytest.raises(RuntimeError, match="beyond double precision"):
        nr.finite.metropolis(np.exp(-35 * (x * x - 1) ** 2)).autocorrelation_time(x)


def test_the_leading_eigenvalue_is_found_in_a_crowd():
    ring = 0.999 * np.roll(np.eye(100), 1, 1) + 0.001 * np.eye(100)
    assert nr.finite.MarkovChain(np.kron(ring, np.full((8, 8), 1 / 8))).eigenvalues(1) == pytest.approx([1])


def test_a_cycle_keeps_its_distance_for_ever():
    assert nr.finite.MarkovChain(np.roll(np.eye(300), 1, 1)).distance(2**43, 0) == pytest.approx(299 / 300)
