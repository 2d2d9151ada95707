"""Biased windows, free-energy profiles and reweighting."""

import jax
import numpy as np
import pytest
from barriers import DOUBLE_WELL, GLASS, LINE, WELL_WEIGHTS, assert_near, glass, pair_of_particles
from spin_formulas import enumerated, reweighted

import nrmc_rs as nr

MAGNET = nr.Ising(nr.NearestNeighbor((4, 4)), 1.5, field=0.05)


def assert_profile(profile, values, weights, ceiling):
    assert_near(
        profile.free_energy,
        -np.log(np.histogram(values, profile.edges, weights=weights, density=True)[0]),
        ceiling,
    )


@pytest.mark.parametrize(("sampler", "exchange"), [(None, False), (nr.Clock(), True)], ids=str)
def test_the_profile_of_a_magnet_matches_enumeration(sampler, exchange):
    windows = nr.umbrella(
        MAGNET,
        nr.Magnetization(),
        np.linspace(-1, 1, 11),
        None,
        sampler,
        exchange=exchange,
        draws=4000,
        seed=1,
    )
    spins, _, weights = enumerated(MAGNET.couplings.matrix(), 1.5, 0.05)
    profile = nr.free_energy_profile(windows)
    np.testing.assert_allclose(profile.x, np.linspace(-1, 1, 17))
    assert_profile(profile, spins.mean(axis=1), weights, 0.08)
    assert not jax.config.jax_enable_x64


def test_the_profile_of_a_double_well_matches_quadrature():
    windows = nr.umbrella(DOUBLE_WELL, nr.Coordinate(0), np.linspace(-1.4, 1.4, 15), 80, draws=3000, seed=1)
    assert_profile(nr.free_energy_profile(windows), LINE, WELL_WEIGHTS, 0.12)
    beyond = nr.free_energy_profile(windows, [0, 1, 3, 4]).free_energy
    assert (beyond.mean[2], beyond.reliable.tolist()) == (np.inf, [True, True, False])


def test_the_profile_of_a_distance_matches_quadrature():
    model, r, weights = pair_of_particles(0.5)
    windows = nr.umbrella(model, nr.Distance(0, 1), np.linspace(1, 2.6, 9), draws=3000, seed=1)
    assert_profile(nr.free_energy_profile(windows), r, weights, 0.06)


@pytest.mark.parametrize("kind", [nr.XY, nr.Heisenberg])
@pytest.mark.parametrize(
    "sampler", [nr.EventChain(), nr.Clock(), nr.Overrelaxation(), nr.Metropolis()], ids=str
)
def test_each_spin_sampler_takes_the_bias(kind, sampler):
    model = kind(nr.PowerLaw(4, 1.5), 0.9, field=-0.3)
    spins, energy, weights = reweighted(model.couplings.matrix(), 0.9, -0.3, kind.components, 1_500_000)
    bias = 10 * ((x := spins[..., 0].mean(axis=1)) - 0.5) ** 2
    window = nr.Biased(model, nr.Magnetization(), 0.5, 20)
    np.testing.assert_allclose(window.energy(spins[:3]), (energy + bias)[:3], atol=1e-8)
    exact = nr.Weighted(
        {"reaction_coordinate": x, "energy": energy + bias}, log_weights=np.log(weights) - bias / 0.9
    )
    trace = nr.sample(window, sampler, draws=10_000, seed=1)
    for name, ceiling in ("reaction_coordinate", 0.003), ("energy", 0.02):
        a, b = trace.estimate(name), exact.estimate(name)
        assert abs(a.mean - b.mean) < 4 * np.hypot(a.error, b.error) < 4 * ceiling


@pytest.mark.parametrize(
    "sampler",
    [
        *map(nr.EventChain, ["straight", "newtonian", "reflective", "forward"]),
        nr.FactorizedMetropolis(),
        nr.Metropolis(),
    ],
    ids=str,
)
def test_each_particle_sampler_takes_the_bias_across_half_the_box(sampler):
    model, r, weights = pair_of_particles(0.5)
    trace = nr.sample(nr.Biased(model, nr.Distance(1, 0), 2.2, 3), sampler, draws=20_000, seed=1)
    assert_near(
        trace.estimate("reaction_coordinate"),
        np.average(r, weights=weights * np.exp(-3 * (r - 2.2) ** 2)),
        0.004,
    )


def test_a_bias_makes_no_molecule():
    water = nr.water(8, density=0.2)
    trace = nr.sample(
        nr.Biased(water, nr.Distance(0, 3), 3.5, 50),
        draws=50,
        warmup=2000,
        observe=["reaction_coordinate", "bond_lengths"],
        seed=1,
    )
    assert trace["bond_lengths"].shape[2] == 16
    assert abs(trace["reaction_coordinate"].mean() - 3.5) < 0.1


def test_windows_that_do_not_overlap_are_named():
    windows = nr.umbrella(DOUBLE_WELL, nr.Coordinate(0), [-1, -0.95, 1], 500, seed=1)
    with pytest.raises(ValueError, match=r"window at -0\.95 and the window at 1 do not overlap"):
        nr.free_energy_profile(windows)


def test_a_scan_is_reweighted():
    curve = nr.scan({t: GLASS.at_temperature(t) for t in (2, 1, 1.4)}, seed=1)
    assert_near(curve.reweight("energy", 1.2), glass(1.2)[1], 0.04)
    with pytest.raises(ValueError, match="nothing but their temperatures"):
        nr.scan([GLASS, MAGNET], draws=10, warmup=10).reweight("energy", 1)
    with pytest.raises(ValueError, match="do not overlap"):
        nr.scan([nr.XY(nr.NearestNeighbor((8, 8)), t) for t in (0.2, 5)], seed=1).reweight("energy", 1)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: nr.Biased(MAGNET, nr.Coordinate(0), 0, 1), "spins take Magnetization"),
        (lambda: nr.Biased(MAGNET, nr.Magnetization(), 16, 1), "far from all values"),
        (lambda: nr.Biased(MAGNET, nr.Magnetization(), np.nan, 1), "centre NaN"),
        (lambda: nr.Biased(MAGNET, nr.Magnetization(), 0, -1), "stiffness"),
        (lambda: nr.Biased(nr.Biased(MAGNET, nr.Magnetization(), 0, 1), nr.Magnetization(), 0, 1), "already"),
        (lambda: nr.Biased(nr.Particles(4, 0.1), nr.Distance(0, 4), 1, 1), "two of the 4"),
        (lambda: nr.Biased(DOUBLE_WELL, nr.Coordinate(2), 1, 1), "count from 0"),
        (lambda: nr.Biased(nr.HardDisks(4, 0.1), nr.Distance(0, 1), 1, 1), "energy"),
        (lambda: nr.umbrella(MAGNET, nr.Magnetization(), [1, 0]), "rising"),
        (lambda: nr.umbrella(MAGNET, nr.Magnetization(), [0, 1], sampler=nr.Cluster()), "under a bias"),
    ],
)
def test_what_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
