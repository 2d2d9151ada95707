"""Boltzmann generators."""

import numpy as np
import pytest
from barriers import DOUBLE_WELL, LINE, WELL_WEIGHTS, assert_near, on_the_right, pair_of_particles
from hypothesis import given
from hypothesis import strategies as st
from scipy import special
from spin_formulas import ring_energy

import nrmc_rs as nr
from nrmc_rs.flows._chart import Chart
from nrmc_rs.flows._turning import _bend, _unbend

RING = nr.XY(nr.NearestNeighbor(8), 1.0)
RIGHT = WELL_WEIGHTS[LINE > 0].sum() / WELL_WEIGHTS.sum()
SMALL = {"layers": 2, "seed": 1}


@pytest.fixture(scope="module")
def ring():
    return nr.flows.train(RING, on="energy", steps=150, **SMALL)


def test_importance_sampling_matches_the_ring(ring):
    weighted = ring.importance_sample(100_000, seed=1)
    assert_near(weighted.estimate("energy"), ring_energy(8, 1, 2), 0.01)
    assert_near(
        weighted.log_z, np.log((2 * np.pi) ** 8 * np.sum(special.iv(np.arange(-30, 31), 1) ** 8)), 0.003
    )
    assert weighted.pareto_k < 0.5 < weighted.ess / 100_000


def test_corrected_proposals_match_the_ring(ring):
    trace = ring.sample(nr.EventChain(), interval=1, retrain=20, seed=1)
    assert_near(trace.estimate("energy"), ring_energy(8, 1, 2), 0.03)
    assert trace.stats["flow_acceptance"].min() > 0.5


def test_a_flow_for_another_temperature_is_corrected(ring, tmp_path):
    ring.save(tmp_path / "flow")
    cold = nr.flows.Flow.load(tmp_path / "flow", RING.at_temperature(0.75))
    weighted = cold.importance_sample(100_000, seed=1)
    assert weighted.raw.estimate("energy").mean > ring_energy(8, 0.75, 2) + 0.5
    assert_near(weighted.estimate("energy"), ring_energy(8, 0.75, 2), 0.02)
    assert_near(cold.sample(interval=1, seed=1).estimate("energy"), ring_energy(8, 0.75, 2), 0.03)


def test_the_density_on_angles_is_proper(ring):
    angles = np.random.default_rng(1).uniform(-np.pi, np.pi, (200_000, 8))
    spins = np.stack([np.cos(angles), np.sin(angles)], axis=-1)
    assert_near(nr.estimate(np.exp(ring.log_density(spins)) * (2 * np.pi) ** 8), 1, 0.015)
    # No seam where an angle passes pi.
    sides = spins[:2].copy()
    sides[:], sides[:, 3] = spins[0], [[-1, 1e-9], [-1, -1e-9]]
    assert np.ptp(ring.log_density(sides)) < 1e-6


@given(st.floats(0, 1), *[st.floats(-3, 3)] * 3)
def test_a_bend_is_undone_and_has_its_slope(x, a, b, c):
    shape = np.exp([a, b, c])
    y, slope = _bend(x, *shape)
    assert slope == pytest.approx(_bend(x + 1e-20j, *shape)[0].imag * 1e20)
    assert float(_unbend(y, *shape)) == pytest.approx(x, abs=1e-6 / slope + 1e-6)


def test_a_saved_flow_is_the_same(ring, tmp_path):
    ring.save(tmp_path / "flow")
    a, b = (
        flow.importance_sample(500, seed=1, check=False)
        for flow in (ring, nr.flows.Flow.load(tmp_path / "flow"))
    )
    np.testing.assert_equal((dict(a), a.log_weights), (dict(b), b.log_weights))
    with pytest.raises(ValueError, match="does not fit"):
        nr.flows.Flow.load(tmp_path / "flow", nr.XY(nr.NearestNeighbor(9), 1))
    a.save(tmp_path / "draws")
    assert nr.flows.Importance.load(tmp_path / "draws").log_z.mean == a.log_z.mean


def test_a_double_well():
    flow = nr.flows.train(DOUBLE_WELL, steps=300, **SMALL)
    weighted = flow.importance_sample(seed=1)
    assert_near(weighted.estimate(on_the_right), RIGHT, 0.005)
    assert_near(weighted.log_z, np.log(WELL_WEIGHTS.sum()), 0.005)
    assert_near(flow.sample(seed=1).estimate(on_the_right), RIGHT, 0.008)


def test_a_flow_that_knows_one_mode_is_caught():
    one_mode = nr.Trace({"x": np.random.default_rng(1).normal([-1.01, 0], [0.13, 1], (1, 4000, 2))})
    flow = nr.flows.train(DOUBLE_WELL, one_mode, steps=50, **SMALL)
    weighted = flow.importance_sample(2000, seed=1)
    assert weighted.ess > 1500
    assert weighted.missed == pytest.approx(RIGHT, abs=0.05)
    for result in (weighted, flow.sample(draws=50, warmup=4, interval=1, replicas=2, seed=1)):
        assert not result.estimate("energy").reliable
        assert "misses a mode" in repr(result.summary())


def test_particles_in_their_box():
    model, _, weights = pair_of_particles(1.0)
    weighted = nr.flows.train(model, steps=0, **SMALL).importance_sample(seed=1)
    assert_near(weighted.log_z, np.log(weights.sum()), 0.01)


@pytest.mark.parametrize(
    "model",
    [
        DOUBLE_WELL.at_temperature(2),
        nr.Biased(nr.XY(nr.PowerLaw((2, 3), 2), 0.7, field=0.4), nr.Magnetization(), 0.2, 9),
        nr.Particles(4, 0.02, 3, 2, [nr.LennardJones(), nr.Coulomb()], [1, -1, 1, -1]),
    ],
    ids=["density", "spins", "particles"],
)
def test_gradients_are_those_of_the_energy(model):
    chart = Chart(model)
    point = np.random.default_rng(1).uniform(-3, 3, (1, chart.size))
    ahead, behind = (chart.slopes(point + step * np.eye(chart.size))[0] for step in (1e-5, -1e-5))
    np.testing.assert_allclose(chart.slopes(point)[1][0], (ahead - behind) / 2e-5, rtol=1e-5, atol=1e-6)


def test_a_loss_that_is_no_number_is_an_error():
    with pytest.raises(FloatingPointError, match="training loss is nan"):
        nr.flows.train(RING, on="energy", learning_rate=1e30, **SMALL)


@pytest.mark.parametrize(
    ("model", "options", "error", "cause"),
    [
        (nr.Ising(nr.NearestNeighbor(8), 1), {}, TypeError, "XY spins"),
        (nr.XY(nr.NearestNeighbor((64, 64)), 1), {}, ValueError, "limited to"),
        (RING, {"on": "nothing"}, ValueError, "on must be"),
        (RING, {"layers": 3}, ValueError, "even"),
        (RING, {"samples": np.zeros((5, 9, 2))}, ValueError, "shape"),
        (RING, {"samples": nr.sample(RING.at_temperature(2), observe="spins")}, ValueError, "another model"),
    ],
)
def test_what_is_refused(model, options, error, cause):
    with pytest.raises(error, match=cause):
        nr.flows.train(model, **options)


def test_one_sample_far_from_the_flow_is_a_missed_mode():
    normal = nr.Gaussian([0, 0])
    samples = np.random.default_rng(1).normal(size=(4000, 2))
    flow = nr.flows.train(normal, samples, steps=0, **SMALL)
    assert not flow.importance_sample(seed=1, check=samples).doubts
    well = nr.flows.train(DOUBLE_WELL, samples * [0.13, 1] - [1, 0], steps=0, **SMALL)
    check = np.r_[samples * [0.12, 1] - [1, 0], [[1, 0]]]
    assert "misses a mode" in " ".join(well.importance_sample(2000, seed=1, check=check).doubts)
