"""The energy of soft particles, against lattice sums and independent sums over images."""

import itertools

import image_sums
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import PchipInterpolator

import nrmc_rs as nr

BOXES = [(4.0, 4.0, 4.0), (9.0, 11.0, 0.7), (1.5, 1.2, 30.0), (5.0, 6.0), (25.0, 0.9)]


def energy(positions, box, *interactions, **more):
    return nr.Particles.from_positions(positions, box, interactions=interactions, **more).energy(positions)


def cubic(side):
    return np.array(list(itertools.product(range(side), repeat=3)), dtype=float)


@pytest.mark.parametrize("side", [2, 6, 20])
def test_lattice_sums_and_the_madelung_constant(side):
    sites = cubic(side)
    even = sites.sum(axis=1) % 2 == 0
    for exponent, exact in [(6, 14.45392104), (12, 12.13188020)]:
        found = energy(sites[even] / np.sqrt(2), side / np.sqrt(2), nr.InversePower(exponent))
        assert 2 * found / even.sum() == pytest.approx(exact, abs=1e-8)
    salt = energy(sites, side, nr.Coulomb(), nr.HardCore(1.0), charges=np.where(even, 1, -1))
    assert 2 * salt / len(sites) == pytest.approx(-1.747564594633, abs=1e-9)
    plasma = energy(sites, side, nr.Coulomb(), charges=1)
    assert plasma / len(sites) == pytest.approx(-2.837297479 / 2, abs=1e-9)


@pytest.mark.parametrize("box", BOXES, ids=str)
def test_mixtures_against_an_independent_ewald_sum(box):
    rng, box = np.random.default_rng(1), np.array(box)
    positions, types = rng.random((14, len(box))) * box, rng.integers(3, size=14)
    epsilon, sigma = ((m + m.T) / 2 for m in rng.uniform(0.2, 0.5, (2, 3, 3)))
    pairs = np.ix_(types, types)
    exact = [image_sums.total(positions, box, p, 4 * (epsilon * sigma**p)[pairs]) for p in (12, 6)]
    found = energy(positions, box, nr.LennardJones(epsilon, sigma), types=types)
    assert found == pytest.approx(exact[0] - exact[1], rel=1e-9)
    for exponent in (len(box) + 0.01, 4, 5, 7.3, 20):
        exact = image_sums.total(positions, box, exponent, (epsilon * 0.5**exponent)[pairs])
        found = energy(positions, box, nr.InversePower(exponent, epsilon, 0.5), types=types)
        assert found == pytest.approx(exact, rel=1e-9)


@pytest.mark.parametrize("box", [*BOXES[:3], (100.0, 100.0, 0.5)], ids=str)
@pytest.mark.parametrize("net", [0.0, 3.0])
def test_charges_against_an_independent_ewald_sum(box, net):
    rng, box = np.random.default_rng(2), np.array(box)
    positions, charges = rng.random((20, 3)) * box, rng.normal(size=20)
    charges += net / 20 - charges.mean()
    exact = 2.5 * image_sums.total(positions, box, 1, np.outer(charges, charges))
    assert energy(positions, box, nr.Coulomb(2.5), nr.HardCore(1e-3), charges=charges) == pytest.approx(
        exact, rel=1e-8
    )


@pytest.mark.parametrize("box", BOXES, ids=str)
def test_cutoffs_and_tables_reach_all_images_and_no_further(box):
    rng, box = np.random.default_rng(3), np.array(box)
    positions, knots = rng.random((12, len(box))) * box, np.r_[0, np.sort(rng.uniform(0, 5, 9))]
    table = PchipInterpolator(knots, values := rng.normal(size=10))

    def potential(r):
        lennard_jones = 4 * ((0.3 / r) ** 12 - (0.3 / r) ** 6) * (r < 2.5)
        return lennard_jones + (r < 3.3) / r + np.where(r < knots[-1], table(r), 0)

    terms = (
        nr.LennardJones(sigma=0.3, cutoff=2.5),
        nr.InversePower(1, cutoff=3.3),
        nr.Tabulated(knots, values),
    )
    exact = image_sums.direct(positions[:, None] - positions, box, potential, 5).sum() / 2
    assert energy(positions, box, *terms) == pytest.approx(exact, rel=1e-11)


@given(st.integers(0, 2**32), st.floats(-10, 10), st.integers(0, 2))
def test_units_shifts_and_a_doubled_box_change_nothing(seed, logarithm, axis):
    rng, unit = np.random.default_rng(seed), 10**logarithm
    box, charges = rng.uniform(2, 8, 3), rng.normal(size=7)
    positions, side = rng.random((7, 3)) * box, np.eye(3)[axis] * box
    plain = energy(positions, box, nr.LennardJones(sigma=0.3), nr.Coulomb(), charges=charges)
    doubled = unit * (np.vstack([positions, positions + side]) + rng.normal(size=3) * 20)
    terms = nr.LennardJones(sigma=0.3 * unit), nr.Coulomb(unit)
    found = energy(doubled, unit * (box + side), *terms, charges=np.tile(charges, 2))
    assert found == pytest.approx(2 * plain, rel=1e-8, abs=1e-8)


def test_the_observable_is_the_models_energy():
    model = nr.Particles(30, 0.5, interactions=[nr.LennardJones(), nr.Coulomb()], charges=[1, -1, 0] * 10)
    trace = nr.sample(model, draws=4, warmup=8, interval=2, observe=["energy", "positions"], seed=1)
    np.testing.assert_allclose(model.energy(trace["positions"]), trace["energy"], rtol=1e-12)


def test_what_cannot_occur_has_infinite_energy():
    for term in (nr.LennardJones(), nr.HardCore(), nr.Tabulated([1, 2], [1, 0])):
        assert nr.Particles(2, 0.01, interactions=term).energy([[1, 1, 1], [1, 1, 1]]) == np.inf
    table = nr.Particles(2, 0.01, interactions=nr.Tabulated([1, 2], [1, 0]))
    assert [table.energy([[0, 0, 0], [r, 0, 0]]) for r in (0.9, 1.25, 2.1)] == pytest.approx(
        [np.inf, 0.75, 0]
    )


@pytest.mark.parametrize(("dim", "exponent", "sigma"), [(2, 12, 7), (3, 24, 5), (3, 50, 5)])
def test_two_large_particles_among_many_small_ones(dim, exponent, sigma):
    side, rng = {2: 30.0, 3: 12.0}[dim], np.random.default_rng(4)
    positions, types = rng.random((int(side**dim), dim)) * side, np.zeros(int(side**dim))
    positions[1], types[:2] = positions[0] + 1.02 * sigma * np.eye(dim)[0], 1
    term = nr.InversePower(exponent, epsilon=[[0, 0], [0, 1]], sigma=sigma)
    pairs = positions[:2, None] - positions[:2]
    exact = (
        image_sums.direct(pairs, np.full(dim, side), lambda r: (sigma / r) ** exponent, 6 * side).sum() / 2
    )
    assert energy(positions, side, term, types=types) == pytest.approx(exact, rel=1e-9)
