"""Perfect samples against enumeration and rejection sampling."""

import itertools

import numpy as np
import pytest
from scipy import special, stats
from support import interrupt, separations

import nrmc_rs as nr
from nrmc_rs.finite import MarkovChain, chain_of, lifted_path, metropolis


def fit(indices, law):
    """The p-value of the chi-square test, with the rare outcomes as one."""
    counts, expected = np.bincount(indices.ravel(), minlength=len(law)), law * indices.size
    if (rare := expected < 10).any():
        counts, expected = (np.r_[one[~rare], one[rare].sum()] for one in (counts, expected))
    return stats.chisquare(counts, expected).pvalue


CHAINS = {
    "left, right or nowhere": MarkovChain((2 * metropolis(np.ones(5)).matrix + np.eye(5)) / 3),
    "lifted": lifted_path([1, 5, 2, 0.5]),
    "one way in": MarkovChain([[0.5, 0.5], [1, 0]]),
}


@pytest.mark.parametrize("chain", CHAINS.values(), ids=CHAINS)
def test_coupling_is_exact_from_the_past_and_biased_forwards(chain):
    assert fit(nr.perfect.sample(chain, 40_000, seed=1)["state"], chain.stationary()) > 1e-4
    forward = nr.perfect.forward(chain, 40_000, seed=1)
    assert fit(forward["state"], chain.stationary()) < 1e-20
    assert np.mean(forward["time"] > 3) >= chain.distance(3)


def test_coupling_on_the_matrix_of_a_sampler():
    chain = chain_of(nr.LatticeGas(3, 6))
    assert fit(nr.perfect.sample(chain, 10_000, seed=1)["state"], chain.stationary()) > 1e-4


SQUARE = nr.NearestNeighbor((3, 3))
SIGNS = np.outer(*[[1, -1, -1, 1, 1, -1, 1]] * 2)
UNEVEN = np.triu(np.random.default_rng(1).exponential(size=(7, 7)) * (np.arange(49).reshape(7, 7) % 3 > 0), 1)
MAGNETS = {
    "hot": nr.Ising(SQUARE, 6, 0.7),
    "critical": nr.Ising(SQUARE, 2.5),
    "cold, in a field": nr.Ising(SQUARE, 2, -0.15),
    "sides of 2": nr.Ising(nr.NearestNeighbor((2, 2, 2)), 5, 0.3),
    "long range": nr.Ising(nr.PowerLaw(8, 1), 3),
    "antiferromagnet": nr.Ising(nr.NearestNeighbor((4, 2), strength=-1), 2.5),
    "hidden ferromagnet": nr.Ising((UNEVEN + UNEVEN.T) * SIGNS, 3),
    "the same in a field": nr.Ising((UNEVEN + UNEVEN.T) * SIGNS, 3, 0.8),
}


@pytest.mark.parametrize("model", MAGNETS.values(), ids=MAGNETS)
def test_ising_against_enumeration(model):
    states = np.array(list(itertools.product([-1, 1], repeat=model.n)))
    trace = nr.perfect.sample(model, 40_000, seed=1)
    indices = (trace["spins"] > 0) @ 2 ** np.arange(model.n)[::-1]
    energies = model.energy(states)
    assert fit(indices, special.softmax(-energies / model.temperature)) > 1e-4
    np.testing.assert_allclose(trace["energy"], energies[indices], atol=1e-12)


def test_critical_ising_against_kaufman():
    model = nr.Ising(nr.NearestNeighbor((16, 16)), 2 / np.log(1 + np.sqrt(2)))
    energy = nr.perfect.sample(model, 3000, seed=1, observe="energy").estimate("energy")
    assert abs(energy.mean / 256 + 1.453065) < 4 * energy.error / 256 < 0.02


def close_pairs(positions, model):
    return np.sum(np.linalg.norm(separations(positions, model.box), axis=-1) < model.radius, -1)


@pytest.mark.parametrize(
    "model",
    [
        nr.Strauss(6, 0.3, 0, 1),
        nr.Strauss(8, 0.12, 0, 1),
        nr.Strauss(5, 0.24, 0.4, [2, 0.6]),
        nr.Strauss(2.5, 0.9, 0.7, 1),
        nr.Strauss(1, 0.8, 0.1, [6]),
        nr.Strauss(7, 0.24, 0.2, [1, 1, 1]),
    ],
    ids=str,
)
def test_strauss_against_rejection_sampling(model):
    rng, kept = np.random.default_rng(1), []
    for count, trials in enumerate(np.bincount(rng.poisson(model.intensity * model.box.prod(), 150_000))):
        pairs = close_pairs(rng.random((trials, count, len(model.box))) * model.box, model)
        kept.append(100 * count + pairs[rng.random(trials) < model.gamma**pairs])
    trace = nr.perfect.sample(model, 20_000, seed=1)
    assert np.array_equal(np.isfinite(trace["positions"]).all(-1).sum(-1), trace["count"])
    samples = [np.concatenate(kept), 100 * trace["count"][0] + close_pairs(trace["positions"][0], model)]
    table = np.array([np.bincount(one, minlength=10_000) for one in samples])
    common = table.sum(0) >= 50
    assert common.sum() >= 5
    assert table[1, common].sum() > 19_000
    assert stats.chi2_contingency(table[:, common]).pvalue > 1e-4


def test_many_hard_rods_against_their_partition_function():
    length, counts = 300, np.arange(1, 300)
    weights = counts * np.log(1.1) + (counts - 1) * np.log(length - counts) - special.gammaln(counts + 1)
    trace = nr.perfect.sample(nr.Strauss(1.1, 1, 0, [length]), 4000, seed=1, observe="count")
    assert fit(trace["count"], np.r_[0, special.softmax(weights)]) > 1e-4


@pytest.mark.parametrize(
    "model", [CHAINS["lifted"], MAGNETS["hot"], MAGNETS["critical"], nr.Strauss(90, 0.08, 0.2)], ids=str
)
def test_a_draw_depends_on_its_seed_and_index_alone(model, tmp_path):
    first = nr.perfect.sample(model, 60, threads=1)
    first.save(tmp_path / "trace")
    others = [
        nr.Trace.load(tmp_path / "trace"),
        nr.perfect.sample(model, 60, first.seed, threads=5, limit=77_777),
    ]
    for other in others:
        np.testing.assert_equal(dict(other), dict(first))
    name = next(iter(first))
    np.testing.assert_array_equal(nr.perfect.sample(model, 9, first.seed)[name], first[name][:, :9])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (nr.Strauss(1000, 0.1, 0), "intensity is too large"),
        (nr.Ising(nr.NearestNeighbor((8, 8), strength=-1), 0.5, 0.1), "couplings are too large"),
        (metropolis([1, 1e-9, 1]), "mixing time"),
    ],
)
def test_a_draw_that_does_not_coalesce_is_an_error(model, message):
    with pytest.raises(RuntimeError, match=f"in 200 .*{message}"):
        nr.perfect.sample(model, 10, seed=1, limit=200)


def test_ctrl_c_is_answered():
    assert interrupt(lambda: nr.perfect.sample(nr.Strauss(1e5, 0.1, 0), limit=10**9), 0.1)[1] < 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nr.perfect.sample(nr.Ising(nr.NearestNeighbor((3, 3), strength=-1), 3)), "frustrated"),
        (lambda: nr.perfect.sample(nr.XY(SQUARE, 1)), "Ising or Strauss"),
        (lambda: nr.perfect.sample(MarkovChain([[0, 1], [1, 0]])), "periodic"),
        (lambda: nr.perfect.sample(MAGNETS["hot"], 10**13), "memory"),
        (lambda: nr.perfect.sample(MAGNETS["hot"], observe="spin"), "Did you mean 'spins'"),
        (lambda: nr.perfect.sample(nr.Strauss(1, 1, 1), observe="energy"), "observes count and positions"),
        (lambda: nr.sample(nr.Strauss(1, 1, 1)), r"use nr\.perfect\.sample"),
        (lambda: nr.Strauss(1, 0.1, 1.5), "gamma must be from 0 to 1"),
        (lambda: nr.Strauss(1e9, 0.1, 0), "at most 1e7"),
        (lambda: nr.Strauss(1, 0.1, 0, [1, -1]), "sides of box"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError, MemoryError), match=message):
        call()
