"""Soft particles as users bring them: awkward systems, bad input, files and statistics."""

import numpy as np
import pytest
from support import separations

import nrmc_rs as nr

SAMPLERS = [nr.EventChain(), nr.EventChain("straight"), nr.FactorizedMetropolis(), nr.Metropolis()]
every_sampler = pytest.mark.parametrize("sampler", SAMPLERS, ids=str)
LJ, SALT = nr.LennardJones(), [1, -1] * 4


def short(model, sampler=None, **options):
    return nr.sample(
        model, sampler, **{"draws": 20, "warmup": 64, "interval": 4, "replicas": 2, "seed": 1} | options
    )


@every_sampler
@pytest.mark.parametrize("interactions", [[], [LJ]], ids=["ideal", "dilute"])
def test_a_gas_spreads_and_has_the_ideal_pressure(sampler, interactions):
    model = nr.Particles(50, 1e-7, temperature=2.0, interactions=interactions)
    trace = short(model, sampler, observe=["pressure", "unwrapped_positions"])
    assert np.median(trace["pressure"]) == pytest.approx(2e-7, rel=1e-3)
    assert np.std(trace["unwrapped_positions"][:, -1] - trace["unwrapped_positions"][:, 0]) > model.box[0] / 5


@every_sampler
def test_a_droplet_holds_together(sampler):
    liquid = short(nr.Particles(150, 0.85, temperature=0.6)).last[0]
    trace = short(nr.Particles.from_positions(liquid + 20, 60, temperature=0.5), sampler, draws=5)
    assert np.all(trace["energy"] / 150 < -3.5)


@pytest.mark.parametrize("sampler", SAMPLERS[:3], ids=str)
@pytest.mark.parametrize(("dim", "n"), [(2, 56), (3, 108)])
@pytest.mark.grid
def test_a_cold_crystal_is_harmonic(sampler, dim, n):
    model = nr.Particles(n, 1.05, dim, temperature=0.04, aspect="lattice")
    colder = nr.Particles(n, 1.05, dim, temperature=0.02, aspect="lattice")
    warm, cold = (
        short(one, sampler, draws=400, warmup=512, interval=16).estimate("energy") for one in (model, colder)
    )
    error = np.hypot(warm.error, cold.error) / 0.02
    assert error < 0.05 * dim * n / 2
    assert abs((warm.mean - cold.mean) / 0.02 - dim * (n - 1) / 2) < 4 * error


@every_sampler
@pytest.mark.parametrize("spread", [0.0, 1e-9, 0.5])
def test_particles_that_start_on_top_of_each_other_come_apart(sampler, spread):
    positions = 2 + spread * np.random.default_rng(1).normal(size=(24, 3))
    terms = [LJ, nr.Coulomb()]
    trace = short(
        nr.Particles.from_positions(positions, 4, 1.5, terms, charges=[1, -1] * 12), sampler, warmup=256
    )
    assert np.all(trace["energy"] < 0)
    assert np.linalg.norm(separations(np.array(trace.last), 4), axis=-1).min() > 0.8


def test_a_bounded_potential_keeps_a_start_in_one_point_and_leaves_it():
    model = nr.Particles.from_positions(np.ones((40, 2)), 8, interactions=nr.Tabulated([0, 1], [2, 0]))
    simulation = nr.Simulation(model, seed=1)
    assert simulation.observe("energy") == pytest.approx(40 * 39)
    simulation.warm_up(256)
    assert simulation.observe("energy") < 40


@pytest.mark.parametrize(
    "model",
    [
        nr.Particles(64, 1.0, 2, interactions=nr.InversePower(1, cutoff=300)),
        nr.Particles(
            200, 0.5, 2, interactions=nr.InversePower(36, sigma=[[1, 4], [4, 7]]), types=[1] + [0] * 199
        ),
    ],
    ids=["far cutoff", "one giant"],
)
def test_long_reaches_take_few_candidates(model):
    trace = short(model, draws=2, warmup=8, observe=[])
    assert np.all(trace.stats["proposals"] < 1000 * trace.stats["events"])


def test_hard_cores_survive_single_precision_and_a_change_of_density():
    terms = [nr.HardCore(), nr.Coulomb()]
    dense, denser = (
        nr.Particles(64, density, interactions=terms, charges=[1, -1] * 32) for density in (0.7, 0.75)
    )
    trace = short(denser, initial=short(dense))
    assert np.isfinite(trace["energy"]).all()
    touching = np.array([[1.1, 1, 1], [2.1, 1, 1]], dtype=np.float32)
    assert np.isfinite(short(nr.Particles.from_positions(touching, 3, interactions=terms[0]))["energy"]).all()


def test_defaults_and_statistics():
    model = nr.Particles(64, 0.7, dim=2)
    trace = short(model)
    assert (list(trace), trace.sampler, model.interactions) == (
        ["energy", "pressure", "psi6"],
        nr.EventChain("newtonian"),
        (LJ,),
    )
    assert np.all(abs(trace.stats["events"] / (20 * 4 * 64) - 1) < 0.2)
    plasma = nr.Particles(64, 0.2, interactions=nr.Coulomb(), charges=1)
    for sampler in (None, nr.FactorizedMetropolis()):
        share = short(plasma, sampler).stats["share_of_vetoes_confirmed"]
        assert np.all((share > 0.01) & (share < 0.2))


def test_the_geometric_observables_are_those_of_the_positions():
    model = nr.Particles(40, 0.6, dim=2)
    trace = short(model, draws=1, observe=["positions", nr.Observable("rdf", r_max=3, bins=6)])
    counts = np.histogram(
        np.linalg.norm(separations(trace["positions"][0, 0], model.box), axis=-1), 6, (0, 3)
    )[0]
    ideal = np.diff(np.pi * np.linspace(0, 3, 7) ** 2) * 40 * 39 / 2 / model.box.prod()
    np.testing.assert_allclose(trace["rdf"][0, 0], counts / ideal)


def test_types_and_charges_go_through_files(tmp_path):
    terms = [nr.LennardJones(sigma=[[1, 1.1], [1.1, 1.2]]), nr.Coulomb()]
    trace = short(model := nr.Particles(8, 0.3, interactions=terms, charges=SALT, types=[0, 1] * 4))
    nr.io.write(tmp_path / "salt.xyz", trace)
    frame = nr.io.read(tmp_path / "salt.xyz")
    again = nr.Particles.from_positions(frame.positions, frame.box, 1.0, terms, frame.charges, frame.types)
    assert again.energy(frame.positions) == pytest.approx(model.energy(trace.last[0]))
    assert frame.diameters.tolist() == [1, 1.2] * 4


def test_a_checkpoint_knows_the_interactions(tmp_path):
    short(nr.Particles(8, 0.3, interactions=nr.Tabulated([0, 1], [1, 0])), checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="interactions"):
        short(nr.Particles(8, 0.3, interactions=nr.Tabulated([0, 1], [2, 0])), checkpoint=tmp_path / "run")


@pytest.mark.parametrize("cutoffs", [(None, 1.4), (1.4, None)])
def test_a_checkpoint_knows_a_cutoff_from_none(tmp_path, cutoffs):
    first, second = (eight(nr.LennardJones(cutoff=cutoff)) for cutoff in cutoffs)
    short(first, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="cutoff"):
        short(second, checkpoint=tmp_path / "run")


def test_near_freezing_replicas_start_in_both_phases():
    model = nr.Particles(224, 0.9, 2, 1.0, aspect="lattice")
    order = abs(short(model, draws=1, warmup=0, interval=1, observe="psi6")["psi6"].ravel())
    assert order[0] > 0.8 > 0.5 > order[1]


@pytest.mark.parametrize(
    ("density", "temperature", "is_gas"),
    [(0.02, 2, True), (0.3, 2, False), (0.002, 0.4, False), (1e-4, 0.8, True)],
)
def test_a_gas_jumps_by_default_and_a_droplet_flies(density, temperature, is_gas):
    sampler = nr.Simulation(nr.Particles(20, density, temperature=temperature), seed=1).sampler
    assert sampler == (nr.FactorizedMetropolis() if is_gas else nr.EventChain("newtonian"))


def eight(*interactions, **more):
    return nr.Particles(8, more.pop("density", 0.1), interactions=interactions, **more)


REFUSED = [
    (lambda: eight(nr.Coulomb(), charges=SALT), "opposite charges have no repulsive core"),
    (lambda: eight(nr.Coulomb(), nr.Tabulated([0, 1], [99, 0]), charges=SALT), "no repulsive core"),
    (lambda: eight(nr.Coulomb(), nr.HardCore(np.eye(2)), charges=SALT, types=[0, 1] * 4), "types 0 and 1"),
    (lambda: eight(LJ, nr.InversePower(14, epsilon=-1)), "attraction has no repulsive core"),
    (lambda: eight(nr.InversePower(3)), r"r\^-3 over periodic images diverges in 3"),
    (lambda: eight(nr.InversePower(2), dim=2), "diverges in 2"),
    (lambda: eight(nr.Coulomb(), charges=1, dim=2), "Coulomb needs three dimensions"),
    (lambda: eight(nr.Coulomb()), "Coulomb needs charges"),
    (lambda: nr.Particles(8, 0.1, charges=1), "charges need interactions"),
    (lambda: nr.Tabulated([1, 3, 2], [1, 1, 0]), "sorted by increasing r, but entry 2"),
    (lambda: nr.Tabulated([1, 2, 3], [np.inf, 1, 0]), "must be finite, but entry 0"),
    (lambda: nr.Tabulated([1, np.nan], [1, 0]), "must be finite, but entry 1"),
    (lambda: nr.Tabulated([1, 2, 3], [1, 0]), "one energy for each of its 3 distances, got 2"),
    (lambda: nr.Tabulated([1, 2], np.ones((2, 2))), "square matrix"),
    (lambda: eight(LJ, charges=[1, 2]), "charges must be one number or 8"),
    (lambda: eight(LJ, charges=[np.nan] * 8), "charges must be finite"),
    (lambda: eight(LJ, types=[0, 1]), "types must have 8 entries"),
    (lambda: eight(LJ, types=[0.5] * 8), "types must be whole numbers"),
    (lambda: eight(nr.HardCore(np.eye(2)), types=[1, 2] * 4), "types count from 0"),
    (lambda: eight(nr.HardCore(np.eye(2))), "no types were given"),
    (lambda: nr.LennardJones([1, 2]), "square matrix"),
    (lambda: nr.LennardJones([[1, 2], [0, 1]]), "must be symmetric"),
    (lambda: nr.LennardJones(np.eye(2), np.eye(3)), "one size"),
    (lambda: nr.LennardJones(sigma=-1), "sigma of LennardJones must be finite and not negative, got -1"),
    (lambda: nr.LennardJones(cutoff=0), "cutoff of LennardJones must be positive"),
    (lambda: eight(nr.LennardJones(cutoff=1e6)), "above the limit"),
    (lambda: eight(LJ, temperature=0), "temperature must be a positive"),
    (lambda: eight(LJ, density=997), "check the units"),
    (lambda: eight(LJ, dim=4), "dim must be 2 or 3"),
    (lambda: eight(LJ, aspect=(1, 1, 1e4)), "times as long as it is thin"),
    (lambda: nr.Particles(10**9, 0.5), "n must be from 2"),
    (lambda: eight(nr.HardCore(), density=1.5), "lower the density"),
    (lambda: nr.Particles(7, 1.3, interactions=nr.HardCore()), "found no way to place 7"),
    (lambda: nr.Particles.from_positions([[0, 0], [0.5, 0]], 4, interactions=nr.HardCore()), "overlap"),
    (lambda: nr.Particles.from_positions(np.ones((5, 4)), 4), r"shape \(n, 2\) or \(n, 3\)"),
    (lambda: nr.Particles.from_positions(np.ones((5, 3)), [4, 4]), "box must have 3 entries"),
    (lambda: eight(LJ).energy(np.ones((7, 3))), r"shape \(8, 3\)"),
    (lambda: nr.sample(eight(LJ), nr.MolecularDynamics()), "for hard particles"),
    (lambda: nr.sample(eight(LJ), nr.FactorizedMetropolis(50)), "step 50 does not fit"),
    (lambda: nr.sample(nr.HardDisks(8, 0.1), nr.FactorizedMetropolis()), "is Metropolis"),
]


@pytest.mark.parametrize(("call", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_interactions_must_be_terms():
    with pytest.raises(TypeError, match="such as LennardJones"):
        eight(nr.LennardJones)
