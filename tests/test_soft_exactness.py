"""The samplers of soft particles, against quadrature, exact values and each other."""

import functools

import image_sums
import numpy as np
import pytest
from scipy.interpolate import PchipInterpolator
from support import assert_reproduces, separations

import nrmc_rs as nr

SAMPLERS = {
    "newtonian": nr.EventChain("newtonian"),
    "straight": nr.EventChain("straight"),
    "factorized": nr.FactorizedMetropolis(),
    "metropolis": nr.Metropolis(),
}
OTHER_CHAINS = {
    "reversible": nr.EventChain(reversible=True),
    "reflective": nr.EventChain("reflective"),
    "forward": nr.EventChain("forward"),
}
every_sampler = pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)
KNOTS, VALUES = [0.0, 0.5, 1.0, 1.6, 2.4, 3.1], [3.0, 1.5, -0.8, 0.4, -0.3, 0.0]


def lennard_jones(separation, box):
    return 4 * (image_sums.pair_sum(separation, box, 12, 4.5) - image_sums.pair_sum(separation, box, 6, 4.5))


def tabulated(separation, box):
    table = PchipInterpolator(KNOTS, VALUES)
    return image_sums.direct(separation, box, lambda r: np.where(r < KNOTS[-1], table(r), 0), KNOTS[-1])


def ions(separation, box):
    return image_sums.pair_sum(separation, box, 9, 4.5) - 3 * image_sums.pair_sum(separation, box, 1, 4.5)


# The box, the terms, the charges, and the energy of the two particles' separation.
PAIRS = {
    "lennard-jones": ((1.7, 2.1, 2.6), [nr.LennardJones()], None, lennard_jones),
    "plane": ((1.9, 3.0), [nr.LennardJones()], None, lennard_jones),
    "long tail": (
        (1.5, 2.5),
        [nr.InversePower(2.2)],
        None,
        functools.partial(image_sums.pair_sum, exponent=2.2),
    ),
    "wall": (
        (2.4, 2.9),
        [nr.InversePower(60)],
        None,
        lambda r, box: image_sums.direct(r, box, lambda r: r**-60.0, 3),
    ),
    "table": ((2.0, 2.7), [nr.Tabulated(KNOTS, VALUES)], None, tabulated),
    "ions": ((1.6, 2.4, 3.3), [nr.InversePower(9), nr.Coulomb(3)], [1, -1], ions),
}


def distance(trace):
    return np.linalg.norm(separations(trace["positions"], trace.model.box), axis=-1)[..., 0]


@functools.cache
def quadrature(name):
    """The mean energy, pressure and distance at T = 1. The pressure is a difference of free energies."""
    box, _, charges, pair = PAIRS[name]
    dim, box, step = len(box), np.array(box), 1e-4
    ticks = (np.arange(count := 200 if dim == 2 else 20) + 0.5) / (2 * count)
    grid = np.stack(np.meshgrid(*[ticks] * dim), axis=-1).reshape(-1, dim)

    def energies(box):
        own = pair(np.zeros((1, dim)), box)
        # A particle has the same charge as its own images.
        own += 6 * image_sums.pair_sum(np.zeros((1, dim)), box, 1) if charges else 0
        return pair(grid * box, box) + own

    weights = np.exp(-(energy := energies(box)))
    low, high = (np.log(np.exp(-energies(box * (1 + x) ** (1 / dim))).sum()) for x in (-step, step))
    pressure = (2 + (high - low) / (2 * step)) / box.prod()
    mean = functools.partial(np.average, weights=weights)
    return mean(energy), pressure, mean(np.linalg.norm(grid * box, axis=1))


def assert_matches_quadrature(name, sampler):
    (box, terms, charges, _), (energy, pressure, mean_distance) = PAIRS[name], quadrature(name)
    model = nr.Particles(2, 2 / np.prod(box), len(box), interactions=terms, charges=charges, aspect=box)
    # The distance has kinks, which leave the midpoint rule an error of about 2e-4.
    known = {
        # The wall has almost no energy, and rare large values.
        "energy": (energy, 0, 0.1 if name == "wall" else 0.01),
        # Attraction can cancel the ideal pressure, which then sets the scale.
        "pressure": (pressure, 0, 0.03 * max(1, model.density / abs(pressure))),
        distance: (mean_distance, 2e-4, 0.002),
    }
    assert_reproduces(
        model, sampler, known, draws=8000, interval=4, observe=["energy", "pressure", "positions"]
    )


@every_sampler
@pytest.mark.parametrize("name", PAIRS)
def test_two_particles_against_quadrature(name, sampler):
    assert_matches_quadrature(name, sampler)


@pytest.mark.parametrize("sampler", OTHER_CHAINS.values(), ids=OTHER_CHAINS)
def test_the_other_liftings_against_quadrature(sampler):
    assert_matches_quadrature("ions", sampler)


@every_sampler
def test_two_like_charges(sampler):
    model = nr.Particles(2, 2.0, temperature=0.5, interactions=[nr.Coulomb()], charges=1)
    known = {
        "energy": (-3.27829930, 0, 5e-4),
        distance: (0.56678265, 0, 2e-3),
        "pressure": (1 - 3.27829930 / 3, 0, 0.01),
    }
    assert_reproduces(
        model, sampler, known, draws=10_000, interval=3, observe=["energy", "pressure", "positions"]
    )


@every_sampler
@pytest.mark.parametrize(
    ("height", "radius", "side"), [(-1.5, 1.4, 3.0), (1.0, 1.4, 3.0), (0.045, 14.0, 30.0)]
)
@pytest.mark.grid
def test_impulses_of_a_core_and_a_step(sampler, height, radius, side):
    """Two disks with a flat well or shoulder. The lowest step is left to the cell veto."""
    model = nr.Particles(2, 2 / side**2, 2, interactions=[nr.Tabulated([1, radius], [height, height])])
    inside = np.pi * (radius**2 - 1) * np.exp(-height)
    free = side**2 - np.pi * radius**2 + inside
    known = {"energy": (height * inside / free, 0, 0.005), "pressure": (1 / side**2 + 1 / free, 0, 0.005)}
    assert_reproduces(model, sampler, known, draws=10_000, interval=6, observe=["energy", "pressure"])


@every_sampler
def test_a_term_that_ends_at_the_core_is_not_felt(sampler):
    model = nr.Particles(2, 2 / 9, 2, interactions=[nr.HardCore(), nr.InversePower(6, -4, cutoff=1)])
    assert_reproduces(
        model, sampler, {"pressure": (1 / 9 + 1 / (9 - np.pi), 0, 0.003)}, draws=3000, interval=6
    )


@pytest.mark.parametrize("height", [1e4, 1e10, 1e20])
def test_a_wall_in_a_table_is_climbed_exactly(height):
    knots, values = [0, 1.09, 1.1, 1.4], [height, height, 0, 0]
    r = 1.1 - np.r_[0, np.geomspace(1e-15, 0.01, 20_000)]
    blocked = -np.trapezoid(2 * np.pi * r * -np.expm1(-PchipInterpolator(knots, values)(r).clip(0)), r)
    # The distance is over 1.2 with a known probability.
    share = (9 - np.pi * 1.2**2) / (9 - np.pi * 1.09**2 - blocked)
    model = nr.Particles(2, 2 / 9, 2, interactions=nr.Tabulated(knots, values))
    known = {lambda trace: distance(trace) > 1.2: (share, 0, 0.003)}
    assert_reproduces(model, None, known, draws=10_000, interval=2, observe="positions")


FLUIDS = {
    # The mixture of Kob and Andersen.
    "mixture": nr.Particles(
        20,
        0.7,
        temperature=1.5,
        interactions=[nr.LennardJones([[1, 1.5], [1.5, 0.5]], [[1, 0.8], [0.8, 0.88]])],
        types=[0] * 16 + [1] * 4,
    ),
    "truncated": nr.Particles(60, 0.5, 2, interactions=[nr.LennardJones(cutoff=2.3)]),
    "electrolyte": nr.Particles(
        18,
        0.15,
        interactions=[nr.HardCore([[1, 1.1], [1.1, 1.2]]), nr.Coulomb(1.5)],
        charges=[-1] * 12 + [2] * 6,
        types=[0] * 12 + [1] * 6,
    ),
}


@functools.cache
def by_metropolis(name):
    trace = nr.sample(FLUIDS[name], nr.Metropolis(), draws=2500, interval=8, warmup=512, seed=2)
    return {quantity: trace.estimate(quantity) for quantity in ("energy", "pressure")}


@pytest.mark.parametrize("sampler", ["newtonian", "straight", "factorized"])
@pytest.mark.parametrize("name", FLUIDS)
@pytest.mark.grid
def test_fluids_against_metropolis(name, sampler):
    known = {}
    for (quantity, found), ceiling in zip(by_metropolis(name).items(), (0.003, 0.04), strict=True):
        assert found.reliable, found
        assert found.error <= ceiling * abs(found.mean), found
        known[quantity] = (found.mean, found.error, ceiling)
    assert_reproduces(
        FLUIDS[name], SAMPLERS[sampler], known, draws=1500, interval=12, warmup=512, observe=list(known)
    )


def test_a_hard_core_alone_gives_the_published_pressure_of_hard_disks():
    # Li, Nishikawa, Hoellmer, Carillo, Maggs and Krauth, J. Chem. Phys. 157, 234111 (2022).
    model = nr.Particles(72, 0.65 * 4 / np.pi, 2, temperature=2.0, interactions=[nr.HardCore()])
    assert_reproduces(model, None, {"pressure": (2 * 6.901074, 0.00015, 0.003)}, interval=20)
