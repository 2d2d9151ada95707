"""Observables against plain NumPy."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import HARD, every_sampler, separations

import nrmc_rs as nr


def shaken(dim, n, packing_fraction, stretch, seed):
    simulation = nr.Simulation(HARD[dim](n, packing_fraction, (stretch, 1, 1)[:dim]), seed=seed)
    simulation.run(5)
    return simulation, simulation.observe("positions"), simulation.model.box


def plain_psi6(positions, box):
    images = np.array(list(itertools.product(range(-3, 4), repeat=2))) @ (box * [1, 1j])
    points = positions @ [1, 1j]
    bonds = (points[None, :, None] + images - points[:, None, None]).reshape(len(points), -1)
    nearest = np.take_along_axis(bonds, np.argsort(abs(bonds))[:, 1:7], axis=1)
    return np.exp(6j * np.angle(nearest)).mean(axis=1)


def plain_correlation(positions, box, edges, weights=None):
    n, dim = positions.shape
    sums = np.histogram(np.linalg.norm(separations(positions, box), axis=-1), edges, weights=weights)[0]
    return sums / (n * (n - 1) / 2 * np.diff(np.pi / (2 * dim) * (2 * edges) ** dim) / box.prod())


systems = {
    "n": st.integers(20, 400),
    "packing_fraction": st.floats(0.02, 0.45),
    "stretch": st.floats(1, 2),
    "seed": st.integers(0, 1000),
}


@settings(max_examples=30)
@given(**systems | {"packing_fraction": st.floats(0.02, 0.72)})
def test_orientational_order(n, packing_fraction, stretch, seed):
    simulation, positions, box = shaken(2, n, packing_fraction, stretch, seed)
    local = plain_psi6(positions, box)
    np.testing.assert_allclose(simulation.observe("local_psi6"), local, atol=1e-11)
    np.testing.assert_allclose(simulation.observe("psi6"), local.mean(), atol=1e-11)
    i, j = np.triu_indices(n, 1)
    expected = plain_correlation(positions, box, np.linspace(0, 1.6, 9), (local[i] * local[j].conj()).real)
    np.testing.assert_allclose(simulation.observe("g6", r_max=1.6, bins=8), expected, atol=1e-9)


@settings(max_examples=30)
@given(dim=st.sampled_from([2, 3]), share=st.floats(0.05, 0.5), **systems)
def test_radial_distribution(dim, share, n, packing_fraction, stretch, seed):
    simulation, positions, box = shaken(dim, n, packing_fraction, stretch, seed)
    edges = np.linspace(0, share * box.min(), 31)
    found = simulation.observe("rdf", r_max=edges[-1], bins=30)
    np.testing.assert_allclose(found, plain_correlation(positions, box, edges), rtol=1e-9)
    np.testing.assert_allclose(simulation.coords["r"], (edges[1:] + edges[:-1]) / 2)


@settings(max_examples=30)
@given(dim=st.sampled_from([2, 3]), **systems)
def test_structure_factor(dim, n, packing_fraction, stretch, seed):
    simulation, positions, box = shaken(dim, n, packing_fraction, stretch, seed)
    k_max = 5.123 * 2 * np.pi / box.max()
    waves = np.array([m for m in itertools.product(range(-6, 7), repeat=dim) if any(m)]) * 2 * np.pi / box
    lengths, powers = (
        np.linalg.norm(waves, axis=1),
        abs(np.exp(1j * waves @ positions.T).sum(axis=1)) ** 2 / n,
    )
    shells = [members for k in range(1, 8) if (members := np.ceil(7 * lengths / k_max) == k).any()]
    found = simulation.observe("structure_factor", k_max=k_max, bins=7, per_shell=1000)
    np.testing.assert_allclose(found, [powers[members].mean() for members in shells], rtol=1e-8)
    np.testing.assert_allclose(simulation.coords["k"], [lengths[members].mean() for members in shells])


def test_a_perfect_crystal_has_full_order():
    crystal = nr.Simulation(nr.HardDisks(120, 0.9068, "lattice"), seed=1)
    assert abs(crystal.observe("psi6")) > 0.9999


@every_sampler
def test_unwrapped_positions_are_continuous(sampler):
    model = nr.HardDisks(30, 0.6)
    trace = nr.sample(
        model, sampler, draws=3000, interval=1, observe=["positions", "unwrapped_positions"], seed=1
    )
    wraps = (trace["unwrapped_positions"] - trace["positions"]) / model.box
    np.testing.assert_allclose(wraps, np.round(wraps), atol=1e-9)
    assert np.ptp(wraps, axis=1).max() >= 0.99
    assert np.abs(np.diff(trace["unwrapped_positions"], axis=1)).max() < 0.7 * model.box[0]


@every_sampler
def test_all_particles_move_alike(sampler):
    trace = nr.sample(
        nr.HardDisks(4, 0.1), sampler, draws=20_000, interval=1, observe="unwrapped_positions", seed=1
    )
    squares = (np.diff(trace["unwrapped_positions"], axis=1) ** 2).sum(axis=3)
    excess = nr.estimate(squares - squares.mean(axis=2, keepdims=True))
    assert np.all(abs(excess.mean) < 4 * excess.error)
    assert np.all(excess.error < 0.02 * squares.mean())


def test_pressure_scales_with_the_unit_of_length():
    model = nr.HardDisks(30, 0.5)
    positions = nr.Simulation(model, seed=1).configuration
    traces = [
        nr.sample(nr.HardDisks.from_positions(positions * unit, model.box * unit, unit), draws=50, seed=1)
        for unit in (1.0, 2.0**-30)
    ]
    a, b = (trace.estimate("pressure") for trace in traces)
    assert abs(a.mean - b.mean * 2.0**-60) < 4 * np.hypot(a.error, b.error * 2.0**-60) < 0.1 * a.mean


def test_every_and_axes():
    observe = ["pressure", nr.Observable("rdf", every=10, bins=20), "g6", "structure_factor"]
    trace = nr.sample(nr.HardDisks(200, 0.5), draws=45, replicas=2, observe=observe, seed=1)
    assert trace["pressure"].shape == (2, 45)
    assert trace["rdf"].shape == (2, 4, 20)
    for name in ("rdf", "g6", "structure_factor"):
        assert trace.coords[trace.axes[name]].shape == trace[name].shape[2:]
    assert trace.axes["rdf"] == "r"


def test_a_pressure_recorded_less_often_averages_over_the_gap():
    dense, sparse = (
        nr.sample(nr.HardDisks(30, 0.5), draws=40, observe=nr.Observable("pressure", every), seed=1)[
            "pressure"
        ]
        for every in (1, 5)
    )
    np.testing.assert_allclose(dense.reshape(4, 8, 5).mean(axis=2), sparse)


def test_callbacks_see_the_configuration():
    def centre(positions):
        return positions.mean(axis=0)

    observe = ["positions", centre, nr.Observable("wave", function=lambda x: np.exp(1j * x[:, 0]).sum())]
    trace = nr.sample(nr.HardDisks(20, 0.4), draws=30, observe=observe, seed=1)
    np.testing.assert_allclose(trace["centre"], trace["positions"].mean(axis=2))
    np.testing.assert_allclose(trace["wave"], np.exp(1j * trace["positions"][..., 0]).sum(axis=2))


def test_a_failing_callback_raises_its_own_error_and_keeps_the_draws():
    calls = itertools.count()
    with pytest.raises(ZeroDivisionError) as caught:
        nr.sample(nr.HardDisks(20, 0.4), replicas=1, observe={"f": lambda _: 1 / (next(calls) - 50)}, seed=1)
    assert caught.value.trace["f"].shape == (1, 49)
