"""Population annealing, and draws with weights."""

import numpy as np
import pytest
from barriers import (
    DOUBLE_WELL,
    GLASS,
    MIXTURE,
    SPINS,
    WELL_WEIGHTS,
    assert_near,
    glass,
    on_the_right,
    pair_of_particles,
)
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from support import interrupt

import nrmc_rs as nr


def test_a_cold_glass_matches_enumeration(tmp_path):
    annealed = nr.population_annealing(GLASS, seed=1)
    assert_near(annealed.log_z, glass(0.15)[0], 0.03)
    assert_near(annealed.estimate("energy"), glass(0.15)[1], 0.005)
    log_z, energy = np.transpose([glass(1 / beta) for beta in annealed.stages["beta"]])
    for found, exact in zip(annealed.along_the_way(), (energy, log_z), strict=True):
        assert_near(found, exact, 0.04)
    assert np.all(1 / annealed.stats["largest_family"] <= annealed.stats["effective_families"])
    assert np.all(annealed.stats["effective_families"] <= annealed.stats["families"])
    annealed.save(tmp_path / "annealed")
    again = nr.Trace.load(tmp_path / "annealed")
    assert (again.log_z.mean, repr(again.summary())) == (annealed.log_z.mean, repr(annealed.summary()))
    assert isinstance(again, nr.Annealed)


def test_z_is_unbiased_however_small_the_populations():
    ring = nr.Ising(nr.NearestNeighbor(6), 1.0)
    annealed = nr.population_annealing(ring, population=3, replicas=20_000, sweeps=1, observe=[], seed=1)
    exact = np.log((2 * np.cosh(1)) ** 6 + (2 * np.sinh(1)) ** 6)
    assert abs(annealed.log_z.mean - exact) < 4 * annealed.log_z.error < 0.08
    assert annealed.log_weights.mean() < exact - 0.2


def test_fresh_draws_leave_z_unbiased_however_small_the_populations():
    options = {"population": 4, "replicas": 4000, "observe": [], "seed": 1}
    annealed = nr.population_annealing(DOUBLE_WELL, reference=nr.Gaussian([0, 0], 2), **options)
    assert abs(annealed.log_z.mean - np.log(WELL_WEIGHTS.sum())) < 4 * annealed.log_z.error < 0.08
    assert annealed.log_weights.mean() < annealed.log_z.mean - 8 * annealed.log_z.error


def test_energies_on_the_way_go_with_the_z_of_fresh_draws():
    model, reference = nr.Gaussian(np.zeros(4)), nr.Gaussian(np.zeros(4), 3)
    annealed = nr.population_annealing(model, reference=reference, population=10, replicas=2000, seed=1)
    energy, squares = annealed.along_the_way()[0], 4 / (1 / 9 + 8 / 9 * annealed.stages["beta"])
    assert np.all(abs(energy.mean - 4 / 9 * squares) < np.minimum(4 * energy.error, 0.2))
    assert "lose a mode unnoticed" in repr(annealed.summary())


@pytest.mark.parametrize("reference", [None, nr.Gaussian([0, 0], 8)], ids=["chosen", "given"])
def test_the_weights_of_modes(reference):
    annealed = nr.population_annealing(MIXTURE, reference=reference, seed=1)
    assert_near(annealed.estimate(on_the_right), 0.75, 0.015)
    assert_near(annealed.log_z, np.log(2 * np.pi), 0.04)


def test_each_measure_has_its_volume():
    options = {"population": 400, "seed": 1}
    orders = np.arange(40)
    planar = (2 * np.pi) ** 8 * np.sum(np.where(orders, 2, 1) * special.iv(orders, 2) ** 8)
    spatial = (4 * np.pi) ** 8 * np.sum((2 * orders + 1) * special.spherical_in(orders, 2) ** 8)
    for kind, exact in (nr.XY, planar), (nr.Heisenberg, spatial):
        found = nr.population_annealing(kind(nr.NearestNeighbor(8), 0.5), nr.EventChain(), **options)
        assert_near(found.log_z, np.log(exact), 0.04)
    model, _, weights = pair_of_particles(0.3)
    assert_near(nr.population_annealing(model, **options).log_z, np.log(weights.sum()), 0.03)
    normal = nr.Gaussian([5, -1e3, 0], [1e-3, 1, 50], temperature=2)
    assert_near(nr.population_annealing(normal, **options).log_z, np.log(0.05 * (4 * np.pi) ** 1.5), 0.06)


def test_from_a_finite_temperature():
    annealed = nr.population_annealing(GLASS, hottest=2, seed=1)
    assert_near(annealed.log_z, glass(0.15)[0] - glass(2)[0], 0.03)


def test_the_seed_alone_decides():
    a, b = (nr.population_annealing(MIXTURE, population=50, seed=1, threads=threads) for threads in (1, 3))
    np.testing.assert_equal((dict(a), a.stages), (dict(b), b.stages))


def test_a_collapsed_population_gives_no_confident_number():
    large = nr.Ising(nr.NearestNeighbor((12, 12), random_signs=True, seed=1), 0.3)
    annealed = nr.population_annealing(large, population=20, sweeps=1, seed=1)
    assert not annealed.log_z.reliable
    assert not annealed.estimate("energy").reliable
    assert "collapsed" in repr(annealed.summary())
    assert not nr.population_annealing(GLASS, replicas=3, seed=1).log_z.reliable
    with pytest.raises(RuntimeError, match="collapsed at once"):
        nr.population_annealing(nr.Particles(32, 0.7, interactions=nr.HardCore(1.0)), population=20)


def test_ctrl_c_is_answered():
    large = nr.XY(nr.NearestNeighbor((32, 32)), 0.5)
    assert interrupt(lambda: nr.population_annealing(large), 0.3)[1] < 1


@pytest.mark.parametrize(
    ("model", "options", "error", "cause"),
    [
        (nr.HardDisks(8, 0.1), {}, ValueError, "energy"),
        (GLASS, {"population": 1}, ValueError, "population"),
        (GLASS, {"population": 2**30}, MemoryError, "GB"),
        (GLASS, {"survival": 1}, ValueError, "survival"),
        (GLASS, {"hottest": 0.1}, ValueError, "hottest"),
        (GLASS, {"reference": nr.Gaussian()}, ValueError, "for a density"),
        (MIXTURE, {"reference": nr.Gaussian()}, ValueError, "2 coordinates"),
        (MIXTURE, {"reference": nr.Gaussian(precision=np.eye(2))}, TypeError, "scales"),
        (GLASS, {"observe": nr.Observable("energy", every=2)}, ValueError, "every"),
    ],
)
def test_what_is_refused(model, options, error, cause):
    with pytest.raises(error, match=cause):
        nr.population_annealing(model, **options)


@given(st.floats(-1, 1), st.floats(-700, 700), st.sampled_from([1, 40]))
def test_weights_shift_a_normal_law(shift, offset, replicas):
    x = np.random.default_rng(1).normal(size=(replicas, 8000 // replicas))
    weighted = nr.Weighted({"x": x}, log_weights=shift * x + offset)
    assert_near(weighted.estimate("x"), shift, 0.04)
    assert_near(weighted.log_z, offset + shift**2 / 2, 0.02)
    assert_near(weighted.jackknife(lambda a, b: b - a * a, "x", lambda t: t["x"] ** 2), 1, 0.08)


def test_weights_are_never_dropped():
    weighted = nr.Weighted({"x": [1.0, 3.0, np.nan]}, log_weights=[0, 0, -np.inf])
    assert weighted.estimate("x").mean == 2
    assert weighted.to_xarray()["weight"].values.tolist() == [[0.5, 0.5, 0]]
    for call in (weighted.to_arviz, lambda: nr.Trace.concat([weighted])):
        with pytest.raises(TypeError, match="weight"):
            call()


def test_populations_that_lag_are_noticed():
    # No member of the reference is near the mode, so all populations move towards it alike. With fewer
    # coordinates, a mixture would take them there.
    model, reference = nr.Gaussian(12.0 * np.eye(33)[0]), nr.Gaussian(np.zeros(33))
    far = nr.population_annealing(model, nr.Metropolis(step=0.05), reference=reference, sweeps=1, seed=1)
    assert "lag behind" in repr(far.summary())
    assert not far.log_z.reliable


def test_an_overlap_keeps_the_weights():
    pairs = nr.overlap(nr.population_annealing(GLASS.at_temperature(0.5), observe="spins", seed=1))
    assert_near(pairs.estimate("overlap"), np.square(glass(0.5, SPINS)[1]).mean(), 0.02)
