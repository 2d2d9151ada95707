"""Lattice gases against the exact matrices of their own rules."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import nrmc_rs as nr
from nrmc_rs.finite import MarkovChain, chain_of

SAMPLERS = [nr.SSEP(), nr.TASEP(), nr.LiftedTASEP(), nr.LiftedTASEP(0.15)]
every_sampler = pytest.mark.parametrize("sampler", SAMPLERS, ids=str)


@given(st.integers(1, 5), st.integers(1, 5), st.sampled_from(SAMPLERS))
def test_every_rule_balances_the_uniform_law(n, holes, sampler):
    chain = chain_of(nr.LatticeGas(n, n + holes), sampler)
    assert chain.is_irreducible()
    assert chain.is_balanced(np.ones(chain.size))
    assert n + holes < 4 or chain.is_reversible() == (sampler == nr.SSEP())
    assert chain.stationary() @ chain.observables["structure_factor"] == pytest.approx(
        holes / (n + holes - 1)
    )
    assert chain.size > 300 or chain.distance(5) == pytest.approx(MarkovChain(chain.matrix).distance(5))


def test_the_gap_of_the_ssep_is_that_of_one_particle():
    gap = (1 - np.cos(2 * np.pi / 14)) / 6
    assert chain_of(nr.LatticeGas(6, 14), nr.SSEP()).relaxation_time() == pytest.approx(1 / gap)


@every_sampler
def test_the_sampler_has_the_law_and_the_autocorrelations_of_its_matrix(sampler):
    model = nr.LatticeGas(4, 9)
    chain = chain_of(model, sampler)
    trace = nr.sample(model, sampler, draws=100_000, interval=1, seed=1)
    found = trace.estimate("structure_factor")
    assert abs(found.mean - 5 / 8) < 4 * found.error < 0.02
    values, drawn = chain.observables["structure_factor"] - 5 / 8, trace["structure_factor"] - 5 / 8
    for lag in (1, 2, 4, 8):
        exact = values @ np.linalg.matrix_power(chain.matrix.toarray(), lag * model.n) @ values / chain.size
        product = nr.estimate(drawn[:, lag:] * drawn[:, :-lag])
        assert abs(product.mean - exact) < 4 * product.error < 0.02
    counts = np.unique(trace["occupation"][:, ::40] @ 2 ** np.arange(9), return_counts=True)[1]
    assert len(counts) == 126
    assert stats.chisquare(counts).pvalue > 1e-4


@every_sampler
def test_a_lone_particle_visits_every_site_at_any_interval(sampler):
    trace = nr.sample(nr.LatticeGas(1, 4), sampler, interval=4, initial=[1, 0, 0, 0], replicas=1, seed=1)
    assert trace["occupation"].mean(1).min() > 0.15


@pytest.mark.parametrize(("n", "sites"), [(30, 70), (3, 5000)])
def test_the_structure_factor_is_that_of_the_occupation(n, sites):
    wanted = ["occupation", nr.Observable("structure_factor", mode=3)]
    trace = nr.sample(nr.LatticeGas(n, sites), draws=20, warmup=9999, interval=7, observe=wanted, seed=1)
    np.testing.assert_allclose(
        trace["structure_factor"], abs(np.fft.fft(trace["occupation"])[..., 3]) ** 2 / n
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nr.LatticeGas(5, 5), "one site empty"),
        (lambda: nr.LatticeGas(1, 10**9), "sites must be"),
        (lambda: nr.LiftedTASEP(1.5), "pullback is a chance"),
        (lambda: nr.sample(nr.LatticeGas(2, 5), nr.LiftedTASEP(0)), "out of reach"),
        (lambda: nr.sample(nr.LatticeGas(2, 5), nr.Metropolis()), "use SSEP"),
        (lambda: nr.sample(nr.HardDisks(9, 0.3), nr.SSEP()), "for a LatticeGas"),
        (lambda: nr.sample(nr.LatticeGas(2, 3), initial=[1, 1, 1]), "has 3 particles"),
        (lambda: nr.sample(nr.LatticeGas(2, 3), initial=[2, 0, 0]), "0 or 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
