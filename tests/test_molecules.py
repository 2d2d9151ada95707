"""Molecules: their energy, exact distributions, agreement between samplers, files and bad input."""

import functools
import itertools
import pickle

import image_sums
import numpy as np
import pytest
from support import assert_reproduces, separations

import nrmc_rs as nr

SAMPLERS = {
    "newtonian": nr.EventChain("newtonian"),
    "newtonian inside": nr.EventChain(lifting="inside_first"),
    "newtonian outside": nr.EventChain(lifting="outside_first"),
    "straight": nr.EventChain("straight"),
    "straight inside": nr.EventChain("straight", lifting="inside_first"),
    "forward outside": nr.EventChain("forward", lifting="outside_first"),
    "factorized": nr.FactorizedMetropolis(),
    "metropolis": nr.Metropolis(),
}
every_sampler = pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)
CHARGED = SAMPLERS | {"molecular": nr.EventChain("molecular")}
KT = 0.0019872043 * 300


def mean(function, x, weight):
    return np.average(function(x), weights=weight(x))


def midpoints(low, high):
    return low + (high - low) * (np.arange(20_000) + 0.5) / 20_000


def paced(interval, sampler):
    """A sweep of a molecular chain has five times the events."""
    return interval // 5 if sampler == "molecular" else interval


def start(model):
    return nr.Simulation(model, seed=1).configuration


def test_the_energy_of_water_across_the_boundary():
    model = nr.water(8, box=(6.0, 6.5, 7.0), ions=[(1, 0.1, 2.5)])
    box, x = model.box, start(model)
    charges, whole = np.r_[[-0.82, 0.41, 0.41] * 8, 1], x[:24].reshape(8, 3, 3)
    arms = whole[:, 1:] - whole[:, :1]
    assert np.any(np.round(arms / box))
    arms -= box * np.round(arms / box)
    lengths, apart = np.linalg.norm(arms, axis=-1), np.linalg.norm(arms[:, 0] - arms[:, 1], axis=-1)
    angles = np.arccos(np.sum(arms[:, 0] * arms[:, 1], axis=-1) / lengths.prod(axis=1))
    direct = np.sum(-0.82 * 0.41 / lengths) + np.sum(0.41**2 / apart)
    exact = 332.06371 * (image_sums.total(x, box, 1, np.outer(charges, charges)) - direct)
    exact += np.sum(1059.162 / 2 * (lengths - 1.012) ** 2) + np.sum(
        75.9 / 2 * (angles - np.radians(113.24)) ** 2
    )
    epsilon, sigma = np.r_[[0.1554253] * 8, 0.1], np.r_[[3.165492] * 8, 2.5]
    epsilon, sigma = np.sqrt(np.outer(epsilon, epsilon)), np.add.outer(sigma, sigma) / 2
    exact += sum(
        sign * image_sums.total(x[::3], box, p, 4 * epsilon * sigma**p) for p, sign in [(12, 1), (6, -1)]
    )
    assert model.energy(x) == pytest.approx(exact, abs=1e-7)
    simulation = nr.Simulation(nr.water(8, positions=x, box=box, ions=[(1, 0.1, 2.5)]))
    np.testing.assert_allclose(simulation.observe("dipole"), 0.41 * arms.sum(axis=(0, 1)), atol=1e-12)
    np.testing.assert_allclose(simulation.observe("bond_lengths"), lengths.ravel())
    np.testing.assert_allclose(simulation.observe("angles"), angles)


def test_an_excluded_pair_keeps_its_images():
    box, x = np.array([7.0, 8.0, 9.0]), np.array([[0.2, 0, 0], [6.9, 0.4, 0], [6.0, 0.9, 0.3]])
    terms = [nr.InversePower(4), nr.Bond([[0, 1], [1, 2]], 1e3, [0.5, np.sqrt(1.15)])]
    for exclusions, direct in enumerate(np.cumsum([0, 0.5**-4 + 1.15**-2, 2.34**-2])):
        model = nr.Particles.from_positions(x, box, interactions=terms, exclusions=exclusions)
        assert model.energy(x) == pytest.approx(image_sums.total(x, box, 4, 1) - direct, abs=1e-9)


@every_sampler
@pytest.mark.grid
def test_one_molecule_against_quadrature(sampler):
    """With no pair term, the lengths, angles and dihedral are independent."""
    terms = [
        nr.Bond([[0, 1], [1, 2], [2, 3]], [30, 6, 30], [1, 0.8, 1]),
        nr.Angle([[0, 1, 2], [1, 2, 3]], [8, 1.5], [1.9, np.pi]),
        nr.Dihedral([[0, 1, 2, 3]] * 2, [1.0, -0.6], [1, 3], [0.7, 0]),
    ]
    r, theta, phi = midpoints(0, 6), midpoints(0, np.pi), midpoints(-np.pi, np.pi)
    length = mean(abs, r, lambda r: r**2 * np.exp(-3 * (r - 0.8) ** 2))
    sharp = mean(np.square, theta - 1.9, lambda d: np.sin(d + 1.9) * np.exp(-4 * d**2))
    flat = mean(abs, theta, lambda t: np.sin(t) * np.exp(-0.75 * (t - np.pi) ** 2))
    twist = mean(np.sin, phi, lambda p: np.exp(0.6 * np.cos(3 * p) - np.cos(p - 0.7)))
    known = {
        lambda t: t["bond_lengths"][..., 1]: (length, 0, 0.003),
        lambda t: (t["angles"][..., 0] - 1.9) ** 2: (sharp, 0, 0.01),
        lambda t: t["angles"][..., 1]: (flat, 0, 0.002),
        lambda t: np.sin(t["dihedrals"][..., 0]): (twist, 0, 0.02),
    }
    observe = ["bond_lengths", "angles", "dihedrals"]
    assert_reproduces(
        nr.Particles(4, 1e-3, interactions=terms), sampler, known, draws=8000, interval=20, observe=observe
    )


@pytest.mark.parametrize("sampler", ["newtonian", "molecular", "factorized", "metropolis"])
@pytest.mark.grid
def test_a_dipole_is_turned_by_its_own_images(sampler):
    box, ticks = np.array([3.6, 3.6, 7.2]), (np.arange(24) + 0.5) / 15
    r = np.stack(np.meshgrid(ticks, ticks, ticks), axis=-1).reshape(-1, 3)
    length = np.linalg.norm(r, axis=1)
    weights = np.exp(-50 * (length - 0.9) ** 2 + 40 * (image_sums.pair_sum(r, box, 1, 4) - 1 / length))
    terms = [nr.Coulomb(40), nr.InversePower(12, sigma=0.1), nr.Bond([0, 1], 100, 0.9)]
    model = nr.Particles(2, 2 / box.prod(), interactions=terms, charges=[1, -1], aspect=box)
    known = {lambda t: t["dipole"][..., 2] ** 2: (np.average(r[:, 2] ** 2, weights=weights), 0, 0.02)}
    assert_reproduces(
        model, CHARGED[sampler], known, draws=2000, interval=paced(30, sampler), observe="dipole"
    )


@pytest.mark.parametrize(
    "model", [nr.polymers(4, 5, 0.3), nr.polymers(10, 30, 0.9, beads="hard")], ids=["tiny", "dense"]
)
def test_bonds_that_a_start_has_stretched_recover(model):
    for seed in range(10):
        simulation = nr.Simulation(model, seed=seed)
        simulation.warm_up(128)
        # Five thermal widths.
        assert simulation.observe("bond_lengths").max() < 1.5


@pytest.mark.parametrize("beads", ["hard", "lennard_jones"])
@pytest.mark.parametrize("density", [0.05, 0.85])
def test_chains_in_a_plane_start_whole_and_uncrossed(beads, density):
    simulation = nr.Simulation(model := nr.polymers(5, 20, density, beads=beads, dim=2), seed=1)
    simulation.warm_up(256)
    ends = simulation.observe("unwrapped_positions")[model.bonds]
    arms, middles = ends[:, 1] - ends[:, 0], ends.mean(axis=1)
    np.testing.assert_allclose(np.linalg.norm(arms, axis=1), simulation.observe("bond_lengths"))
    # Bonds that cross have their middles much closer than beads can come.
    assert np.linalg.norm(separations(middles, model.box), axis=-1).min() > 0.3
    assert simulation.observe("bond_lengths").max() < 1.5


@pytest.mark.parametrize("sampler", ["newtonian", "straight"])
@pytest.mark.parametrize("direction", [(1, 0, 0), (0.48, 0.6, 0.64)])
def test_a_straight_start_with_dihedrals_runs(sampler, direction):
    rows = [np.lib.stride_tricks.sliding_window_view(np.arange(6), size) for size in (2, 3, 4)]
    terms = [nr.Bond(rows[0], 200, 1), nr.Angle(rows[1], 50, 1.9), nr.Dihedral(rows[2], 1.5, 3)]
    model = nr.Particles.from_positions(1 + np.outer(range(6), direction), 20, interactions=terms)
    trace = nr.sample(model, SAMPLERS[sampler], draws=50, warmup=512, observe="angles", seed=1)
    assert trace["angles"].mean() == pytest.approx(1.9, abs=0.05)


def test_the_sign_of_a_dihedral_is_the_usual_one():
    # Seen along the middle bond, the far bond is turned clockwise from the near one.
    x = [[1, 0, 0], [0, 0, 0], [0, 0, 1], [0, 1, 1]]
    terms = [nr.Bond([[0, 1], [1, 2], [2, 3]], 100, 1), nr.Dihedral([0, 1, 2, 3], 1)]
    assert nr.Simulation(nr.Particles.from_positions(x, 10, interactions=terms)).observe(
        "dihedrals"
    ) == pytest.approx(np.pi / 2)


@pytest.mark.parametrize(("dim", "stiffness", "k", "r0"), [(3, 0, 3, 0), (3, 4, 20, 1), (2, 4, 20, 1)])
@pytest.mark.grid
def test_ideal_and_worm_like_chains(dim, stiffness, k, r0):
    model = nr.polymers(4, 6, 1e-3, beads=None, k=k, r0=r0, stiffness=stiffness, dim=dim)
    length, square = (
        mean(f, midpoints(0, 8), lambda r: r ** (dim - 1) * np.exp(-k / 2 * (r - r0) ** 2))
        for f in (abs, np.square)
    )
    cosine = mean(
        np.cos, midpoints(0, np.pi), lambda a: np.sin(a) ** (dim - 2) * np.exp(-stiffness / 2 * a**2)
    )

    def span(bonds):
        return bonds * square + 2 * length**2 * sum((bonds - m) * cosine**m for m in range(1, bonds))

    known = {
        lambda t: t["end_to_end_distance"] ** 2: (span(5), 0, 0.01),
        lambda t: np.mean(t["end_to_end"] ** 2, axis=(-2, -1)): (span(5) / dim, 0, 0.01),
        lambda t: t["radius_of_gyration"] ** 2: (sum((6 - m) * span(m) for m in range(6)) / 36, 0, 0.01),
    }
    if not stiffness:
        # Each chain is one particle of an ideal gas.
        known["pressure"] = (1e-3 / 6, 0, 0.1)
    observe = ["end_to_end_distance", "end_to_end", "radius_of_gyration", "pressure"]
    assert_reproduces(model, None, known, draws=3000, interval=20, observe=observe)


RUNS = {size: np.lib.stride_tricks.sliding_window_view(np.arange(4), size) for size in (2, 3, 4)}
TRIMERS = 3 * np.arange(3)[:, None]
FLUIDS = {
    "polar": nr.Particles(
        9,
        0.06,
        temperature=3.0,
        interactions=[
            nr.LennardJones(),
            nr.Coulomb(3.0),
            nr.Bond(np.reshape(TRIMERS + np.array([0, 1, 0, 2]), (-1, 2)), 200, 0.6),
            nr.Angle(TRIMERS + np.array([1, 0, 2]), 5, 2.0),
        ],
        charges=[-2, 1, 1] * 3,
    ),
    # Two chains with a dihedral and a pair that is not excluded, and a free ion.
    "solution": nr.Particles(
        9,
        0.02,
        temperature=2.0,
        interactions=[
            nr.LennardJones(0.5),
            nr.Coulomb(4.0),
            nr.Bond(np.r_[RUNS[2], RUNS[2] + 4], 200, 0.8),
            nr.Angle(np.r_[RUNS[3], RUNS[3] + 4], 5, 2.0),
            nr.Dihedral(np.r_[RUNS[4], RUNS[4] + 4], 0.7, 3),
        ],
        charges=[1, 0, -0.5, -0.5] * 2 + [1],
    ),
    "melt": nr.polymers(6, 4, 0.3, beads="hard", k=60, stiffness=1.0),
}
QUANTITIES = {
    "polar": {"energy": 0.01, lambda t: np.sum(t["dipole"] ** 2, axis=-1): 0.02},
    "solution": {"energy": 0.015, "end_to_end_distance": 0.005},
    "melt": {"energy": 0.01, "radius_of_gyration": 0.002, "pressure": 0.03},
}


@functools.cache
def by_metropolis(name):
    trace = nr.sample(FLUIDS[name], nr.Metropolis(), draws=3200, interval=12, warmup=1024, seed=2)
    return {quantity: trace.estimate(quantity) for quantity in QUANTITIES[name]}


@pytest.mark.parametrize(
    ("name", "sampler"),
    [
        *itertools.product(["polar", "melt"], ["newtonian", "straight", "factorized"]),
        ("polar", "molecular"),
        ("solution", "molecular"),
    ],
)
@pytest.mark.grid
def test_a_few_molecules_against_metropolis(name, sampler):
    known = {}
    for quantity, found in by_metropolis(name).items():
        assert found.reliable, found
        assert found.error <= QUANTITIES[name][quantity] * abs(found.mean), found
        known[quantity] = (found.mean, found.error, QUANTITIES[name][quantity])
    interval = paced(24, sampler)
    assert_reproduces(
        FLUIDS[name], CHARGED[sampler], known, draws=2000, interval=interval, warmup=1024, observe=None
    )


def test_the_dielectric_constant_of_a_thin_vapour():
    trace = nr.sample(model := nr.water(1, box=40), draws=3000, interval=10, observe="dipole", seed=1)
    r, theta = midpoints(0.8, 1.2), midpoints(0, np.pi)
    length, square = (
        mean(f, r, lambda r: r**2 * np.exp(-1059.162 / 2 / KT * (r - 1.012) ** 2)) for f in (abs, np.square)
    )
    cosine = mean(np.cos, theta, lambda t: np.sin(t) * np.exp(-75.9 / 2 / KT * (t - np.radians(113.24)) ** 2))
    exact = 4 * np.pi * 332.06371 * 0.41**2 * 2 * (square + length**2 * cosine) / (3 * model.box.prod() * KT)
    found = nr.dielectric_constant(trace)
    assert found.error < 0.003 * exact
    assert abs(found.mean - 1 - exact) < 4 * found.error


def test_liquid_water_settles_at_its_energy():
    """A rough look at the default sampler's lists and waves at full size; benches/ has the precise one."""
    trace = nr.sample(nr.water(216), draws=20, warmup=512, interval=10, replicas=2, observe="energy", seed=1)
    assert trace.sampler.variant == "molecular"
    # Single draws scatter by 0.12.
    assert trace["energy"].mean() / 216 == pytest.approx(-10.21, abs=0.2)


def test_other_systems_keep_a_chain_of_single_particles():
    terms = [nr.Coulomb(), nr.Bond([0, 1], 100, 1), nr.LennardJones(cutoff=2)]
    truncated = nr.Particles(2, 0.01, interactions=terms, charges=[1, -1])
    thin = nr.Particles(
        2, 1e-3, interactions=[*terms[:2], nr.LennardJones()], charges=[1, -1], aspect=(1, 6, 6)
    )
    for model, sampler in [
        (truncated, None),
        (thin, None),
        (FLUIDS["melt"], None),
        (nr.water(8), SAMPLERS["newtonian inside"]),
    ]:
        assert nr.Simulation(model, sampler, seed=1).sampler.variant == "newtonian"
    with pytest.raises(ValueError, match="LennardJones with no cutoff"):
        nr.Simulation(truncated, CHARGED["molecular"])


@pytest.mark.parametrize("gap", [0, 1e-9])
def test_like_charges_that_coincide_part(gap):
    x = np.array([[0, 0, 0], [1, 0, 0], [-0.4, 0.9, 0], [2, 0, 0], [1 + gap, 0, 0], [2.4, 0, 0.9]]) + 3
    simulation = nr.Simulation(nr.water(2, positions=x, box=9), seed=1)
    simulation.warm_up(256)
    assert simulation.observe("energy") < 10


def test_opposite_charges_that_collapse_are_named():
    x = np.array([[0, 0, 0], [2.9, 0, 0], [-0.4, 0.9, 0], [3, 0, 0], [4, 0, 0], [2.6, 0, 0.9]]) + 3
    with pytest.raises(RuntimeError, match=r"charges [13] and [13] have fallen"):
        nr.Simulation(nr.water(2, positions=x, box=9), seed=1).run(10)


def test_a_lone_molecule_in_a_vast_box_forgets_its_spin():
    theta = midpoints(0, np.pi)
    angle = mean(abs, theta, lambda t: np.sin(t) * np.exp(-75.9 / 2 / KT * (t - np.radians(113.24)) ** 2))
    known = {lambda t: t["angles"][..., 0]: (angle, 0, 0.001)}
    assert_reproduces(nr.water(1, box=1e5), None, known, interval=4, observe="angles")


def test_a_ring_that_closes_through_the_boundary():
    x, ring = np.outer(range(8), [1, 0, 0]), np.c_[range(8), np.roll(range(8), 1)]
    terms = [nr.LennardJones(), nr.Coulomb(), nr.Bond(ring, 200, 1)]
    model = nr.Particles.from_positions(x, 8, interactions=terms, charges=[1, -1] * 4)
    other = nr.sample(model, SAMPLERS["newtonian"], interval=20, observe="energy", seed=2).estimate("energy")
    assert_reproduces(
        model,
        CHARGED["molecular"],
        {"energy": (other.mean, other.error, 0.2)},
        draws=300,
        interval=4,
        observe="energy",
    )


def test_eight_molecules_condense_and_g_by_type_adds_up():
    trace = nr.sample(nr.water(8), draws=20, warmup=2048, observe=["energy", "rdf", "partial_rdf"], seed=1)
    assert -12 < trace["energy"].mean() / 8 < -8
    pairs = np.array([[8 * 7, 8 * 16], [8 * 16, 16 * 15]]) / (24 * 23)
    np.testing.assert_allclose((trace["partial_rdf"] * pairs).sum(axis=(-2, -1)), trace["rdf"])
    assert not trace["partial_rdf"][:, :, trace.coords["r"] < 2.3, 0, 0].any()


@pytest.mark.parametrize("name", ["a.gsd", "a.data"])
def test_files_carry_bonds_angles_and_dihedrals(tmp_path, name):
    rows = [[0, 1], [1, 2], [2, 3]], [[0, 1, 2], [1, 2, 3]], [[0, 1, 2, 3]]
    chain = nr.Particles(
        5, 0.01, interactions=[nr.Bond(rows[0], 99, 1), nr.Angle(rows[1], 1, 2), nr.Dihedral(rows[2], 1)]
    )
    for model in (chain, nr.water(8)):
        nr.io.write(tmp_path / name, simulation := nr.Simulation(model, seed=1))
        frame = nr.io.read(tmp_path / name)
        for joints in ("bonds", "angles", "dihedrals"):
            np.testing.assert_array_equal(getattr(frame, joints), getattr(model, joints))
        assert model.energy(frame.positions) == pytest.approx(simulation.observe("energy"), abs=0.01)
    assert frame.type_names == ("O", "H")


def test_water_is_its_arguments_and_shows_its_units(tmp_path):
    model = nr.water(8, ions=[(1, 0.1, 2.5), (-1, 0.1, 4.0)], density=0.8)
    assert pickle.loads(pickle.dumps(model)) == model != nr.water(8)
    assert "0.8 g/cm^3, 300 K" in repr(model)
    nr.sample(model, draws=2, warmup=4, seed=1).save(tmp_path / "trace")
    assert nr.Trace.load(tmp_path / "trace").model == model


def four(*terms, **more):
    return nr.Particles(4, 0.01, interactions=terms, **more)


BOND = nr.Bond([[0, 1], [1, 2], [2, 3]], 100, 1)
REFUSED = [
    (lambda: nr.Bond([[0, 0]], 1, 1), "repeated index"),
    (lambda: nr.Bond([[0, 1], [1, 0]], 1, 1), "is repeated"),
    (lambda: nr.Bond([[0, -1]], 1, 1), "whole numbers from 0"),
    (lambda: nr.Bond([[0, 1, 2]], 1, 1), r"shape \(rows, 2\)"),
    (lambda: nr.Bond([[0, 1]], [1, 2], 1), "one per row"),
    (lambda: nr.Angle([[0, 1, 2]], 1, 109.5), "in radians"),
    (lambda: four(nr.Bond([[3, 4]], 100, 1)), "out of range"),
    (lambda: four(BOND, nr.Angle([[1, 0, 2]], 1, 2)), "must follow bonds"),
    (lambda: four(BOND, nr.Dihedral([[0, 1, 2, 3]], 1), dim=2), "three dimensions"),
    (lambda: four(BOND, exclusions=4), "exclusions counts bonds"),
    (lambda: four(nr.Bond([[0, 1]], 100, 4)), "longer than half the box"),
    (
        lambda: nr.Particles.from_positions([[0, 0], [4, 4]], 9, 1, nr.Bond([0, 1], 99, 1)),
        "is 5.65.* longer than half",
    ),
    (lambda: four(nr.Bond([[0, 1], [1, 2], [2, 0]], 100, 1)), "has a ring"),
    (
        lambda: four(nr.HardCore(), nr.Bond([[0, 1], [0, 2], [0, 3]], 100, 1), dim=2),
        "branched and in a plane",
    ),
    (lambda: nr.water(8, ions=[(-1, 0.1, 1.0)]), "would collapse"),
    (lambda: nr.water(216, density=997), "g/cm"),
    (lambda: nr.water(216, box=1.86), "angstrom"),
    (lambda: nr.water(216, temperature=0.6), "kelvin"),
    (lambda: nr.water(8, positions=np.ones((8, 3))), r"shape \(24, 3\)"),
    (lambda: nr.polymers(4, 1), "length must be"),
    (lambda: nr.polymers(4, 8, beads="soft"), "beads must be"),
    (lambda: nr.EventChain(lifting="inside"), "inside_first"),
    (lambda: nr.EventChain("molecular", lifting="ratio"), "lifting does not apply"),
    (lambda: nr.Simulation(four(BOND), CHARGED["molecular"]), "needs molecules with charges"),
    (lambda: nr.Simulation(nr.HardDisks(9, 0.3), CHARGED["molecular"]), "not for hard particles"),
]


@pytest.mark.parametrize(("call", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
