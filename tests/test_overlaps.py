"""Starts are legal, and no sampler ever makes an overlap."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import HARD, SAMPLERS, closest, every_sampler, inserted

import nrmc_rs as nr


def assert_legal(model, positions):
    assert np.all((positions >= 0) & (positions < model.box))
    assert closest(positions, model.box, model.diameters).min() >= 1 - 1e-10


def assert_stays_legal(model, sampler, draws=30, seed=1):
    trace = nr.sample(
        model, sampler, draws=draws, interval=7, warmup=32, replicas=2, observe="positions", seed=seed
    )
    assert_legal(model, trace["positions"])
    assert not np.array_equal(trace["positions"][:, 0], trace["positions"][:, -1])


@every_sampler
@pytest.mark.parametrize(
    "model",
    [
        *(nr.HardDisks(120, phi) for phi in (0.01, 0.1, 0.2, 0.5, 0.75)),
        *(nr.HardDisks(120, phi, "lattice") for phi in (0.85, 0.89, 0.9068)),
        *(nr.HardSpheres(108, phi) for phi in (0.01, 0.3, 0.55, 0.74)),
        nr.HardDisks(40, 0.5, (50, 1)),
        nr.HardDisks(40, 0.6, (1, 12)),
        nr.HardDisks(2, 0.7),
        nr.HardSpheres(40, 0.3, (6, 7, 1)),
        nr.HardSpheres(20, 0.3, (1, 16, 1)),
    ],
    ids=str,
)
def test_no_overlap_at_any_density_or_width(model, sampler):
    assert_stays_legal(model, sampler)


@given(
    dim=st.sampled_from([2, 3]),
    n=st.integers(2, 150),
    ratio=st.sampled_from([1.0, 1.4, 3.0, 12.0]),
    aspect=st.tuples(*[st.floats(0.3, 3.0)] * 3),
    packing_fraction=st.floats(0.02, 0.2),
    sampler=st.sampled_from(list(SAMPLERS.values())),
    seed=st.integers(0, 2**32),
)
def test_no_overlap_in_mixtures(dim, n, ratio, aspect, packing_fraction, sampler, seed):
    diameters, box = np.where(np.arange(n) <= n // 30, ratio, 1.0), np.array(aspect[:dim])
    box *= (np.pi / (2 * dim) * (diameters**dim).sum() / packing_fraction / box.prod()) ** (1 / dim)
    model = inserted(diameters, np.maximum(box, 1.01 * ratio), np.random.default_rng(seed))
    assert_stays_legal(model, sampler, draws=8, seed=seed)


@pytest.mark.parametrize(("dim", "packing_fraction", "too_few"), [(2, 0.75, {3, 7}), (3, 0.55, {5, 6})])
def test_every_n_has_a_start(dim, packing_fraction, too_few):
    for n in [*range(2, 140), 331, 870, 1009]:
        if n in too_few:
            with pytest.raises(ValueError, match="no way to place"):
                HARD[dim](n, packing_fraction)
        else:
            model = HARD[dim](n, packing_fraction)
            assert_legal(model, nr.Simulation(model, seed=n).configuration)


@pytest.mark.parametrize("start", [None, "lattice", "disordered"])
def test_replicas_start_apart(start):
    model = nr.HardDisks(100, 0.71, start=start)
    trace = nr.sample(model, draws=1, warmup=0, interval=1, observe="positions", seed=1)
    first, *others = trace["positions"][:, 0]
    assert all(np.abs(first - other).mean() > 0.2 for other in others)


def test_a_disordered_start_has_no_order():
    orders = [
        abs(nr.Simulation(nr.HardDisks(2000, 0.72, start=start), seed=1).observe("psi6"))
        for start in ("disordered", "lattice")
    ]
    assert orders[0] < 0.1 < 0.8 < orders[1]


@pytest.mark.parametrize("sampler", [SAMPLERS["straight"], SAMPLERS["dynamics"]], ids=str)
def test_a_jammed_ring_is_an_error_and_no_hang(sampler):
    ring = nr.HardDisks.from_positions([[0, 0], [1, 0], [2, 0], [0, 1], [1, 1], [2, 1]], [3, 2])
    with pytest.raises(RuntimeError, match="jammed"):
        nr.sample(ring, sampler, seed=1)
