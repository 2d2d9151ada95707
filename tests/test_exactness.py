"""Every sampler against exact and published values."""

import functools

import numpy as np
import pytest
from support import (
    HARD,
    SAMPLERS,
    assert_reproduces,
    closest,
    every_sampler,
    inserted,
    separations,
    two_particles,
)

import nrmc_rs as nr

# Li, Nishikawa, Hoellmer, Carillo, Maggs and Krauth, J. Chem. Phys. 157, 234111 (2022).
PUBLISHED = [
    (0.65, None, 6.901074, 0.000071, 1e-3),
    (0.65, (1, np.sqrt(3) / 2), 6.945931, 0.000066, 1e-3),
    (0.70, None, 8.55170, 0.00059, 3e-3),
]


# How many times more sweeps these need for the same error.
SLOWNESS = {SAMPLERS["reversible"]: 3, SAMPLERS["metropolis"]: 24}


@every_sampler
@pytest.mark.parametrize(("dim", "packing_fraction"), [(2, 0.05), (2, 0.35), (3, 0.12)])
@pytest.mark.grid
def test_pressure_of_two_particles(sampler, dim, packing_fraction):
    model, exact = two_particles(dim, packing_fraction)
    assert_reproduces(model, sampler, {"pressure": (exact, 0, 2e-3)}, draws=4000, interval=60)


@every_sampler
@pytest.mark.parametrize(("packing_fraction", "aspect", "pressure", "error", "ceiling"), PUBLISHED)
@pytest.mark.grid
def test_pressure_of_72_disks(sampler, packing_fraction, aspect, pressure, error, ceiling):
    # The dense row changes its orientation slowly.
    interval = max(40 * SLOWNESS.get(sampler, 1), 200 if packing_fraction > 0.69 else 0)
    model = nr.HardDisks(72, packing_fraction, aspect)
    assert_reproduces(model, sampler, {"pressure": (pressure, error, ceiling)}, interval=interval)


@every_sampler
@pytest.mark.grid
def test_pressure_of_spheres(sampler):
    # Kolafa, Labik and Malijevsky (2004), second-hand, less the leading finite-size term.
    model = nr.HardSpheres(256, 0.30)
    density = model.n / model.box.prod()
    known = {"pressure": (density * (3.983985 - 1.19 / 256), 2e-4, 2.5e-3)}
    assert_reproduces(model, sampler, known, draws=500, interval=4 * SLOWNESS.get(sampler, 1))


SMALL = {
    "narrow": ([1.0] * 4, [9.0, 1.6]),
    "mixed": ([1.5, 1.0, 1.0, 0.6], [3.4, 2.9]),
    "slab": ([1.0] * 4, [3.1, 2.6, 1.3]),
    "mixed spheres": ([1.6, 1.0, 1.0, 0.5], [2.5, 2.7, 3.0]),
}


def mean_distance(positions, box):
    return np.linalg.norm(separations(positions, box), axis=-1).mean(axis=-1)


@functools.cache
def by_rejection(name):
    """The mean pair distance and the pressure from independent draws, each with its error."""
    diameters, box = map(np.array, SMALL[name])
    positions = np.random.default_rng(1).random((3_000_000, len(diameters), len(box))) * box
    room = closest(positions, box, diameters)
    legal = room >= 1
    distances = mean_distance(positions[legal], box)
    # Shrinking the box by the factor 1 + e removes those whose closest pair has less room. Their share
    # grows at the rate dim (beta P V - N), and two steps remove its curvature.
    step, room = 0.02, room[legal]
    lost = 2 * (room < 1 + step) / step - (room < 1 + 2 * step) / (2 * step)
    pressures = (len(diameters) + lost / len(box)) / box.prod()
    return [(values.mean(), values.std() / np.sqrt(len(values))) for values in (distances, pressures)]


# In boxes this small a tuned Metropolis step spans the box, which would hide a lopsided one.
@pytest.mark.parametrize("sampler", [*SAMPLERS.values(), nr.Metropolis(0.8)], ids=[*SAMPLERS, "short step"])
@pytest.mark.parametrize("name", SMALL)
@pytest.mark.grid
def test_small_systems_match_rejection_sampling(sampler, name):
    model = inserted(*map(np.array, SMALL[name]), np.random.default_rng(2))
    distance, pressure = by_rejection(name)
    known = {
        lambda t: mean_distance(t["positions"], model.box): (*distance, 2e-3),
        "pressure": (*pressure, 3e-3),
    }
    assert_reproduces(model, sampler, known, draws=8000, interval=8, observe=["positions", "pressure"])


@every_sampler
@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.grid
def test_giants_among_small_particles(sampler, dim):
    # The small particles are a nearly ideal gas in the room that one giant leaves.
    n, giant, small, side = 40, 1.0, {2: 2e-3, 3: 2e-2}[dim], 2.1
    model = inserted(np.array([giant] + [small] * n), np.full(dim, side), np.random.default_rng(1))
    ball = np.pi / (2 * dim)
    room = side**dim - ball * (giant + small) ** dim
    exact = 1 / side**dim + n / room + ball * (2 * small) ** dim / 2 * (n / room) ** 2
    interval = 40 if sampler == nr.Metropolis() else 5
    assert_reproduces(
        model, sampler, {"pressure": (exact, 0, 5e-3)}, draws=500, warmup=128, interval=interval
    )


@every_sampler
@pytest.mark.parametrize("gap", [0, 1e-12, 1e-9])
@pytest.mark.grid
def test_a_start_of_touching_disks_is_forgotten(sampler, gap):
    block, fluid = np.indices((6, 6)).reshape(2, -1).T * (1 + gap), nr.HardDisks(36, 0.2)
    known = nr.sample(fluid, draws=4000, interval=10, seed=2).estimate("pressure")
    options = {"interval": 4 * SLOWNESS.get(sampler, 1), "initial": block, "replicas": 8}
    assert_reproduces(fluid, sampler, {"pressure": (known.mean, known.error, 2e-3)}, draws=400, **options)


@pytest.mark.parametrize("sampler", [None, SAMPLERS["straight"], SAMPLERS["metropolis"]], ids=str)
def test_intervals_cover_the_exact_value(sampler):
    model, exact = two_particles(2, 0.3)
    found = [nr.sample(model, sampler, seed=seed).estimate("pressure") for seed in range(200)]
    assert 0.90 <= np.mean([abs(one.mean - exact) <= 1.96 * one.error for one in found]) <= 0.995


@pytest.mark.skipif("not config.getoption('whole')", reason="200 runs, for make validate")
def test_intervals_cover_a_published_value():
    model = HARD[2](72, 0.65)
    found = [nr.sample(model, draws=250, seed=seed).estimate("pressure") for seed in range(200)]
    assert 0.90 <= np.mean([abs(one.mean - 6.901074) <= 1.96 * one.error for one in found]) <= 0.995
