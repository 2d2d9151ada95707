"""Spins: their couplings, observables, defaults, storage and bad input."""

import pickle

import numpy as np
import pytest
import spin_formulas as exact
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import sparse
from support import assert_same_draws, interrupt

import nrmc_rs as nr

MODELS = [nr.Ising, nr.XY, nr.Heisenberg]
shapes = st.lists(st.integers(1, 6), min_size=1, max_size=3) | st.sampled_from(
    [[64], [129], [200], [3, 70], [9, 10]]
)


def images(shape):
    sites = np.array(list(np.ndindex(*shape)))
    apart = sites[None] - sites[:, None]
    return apart - np.round(apart / shape) * shape


def scrambled(model, seed=1):
    spins = np.random.default_rng(seed).normal(size=(model.n, model.components))
    spins /= np.linalg.norm(spins, axis=1, keepdims=True)
    return spins, nr.Simulation(
        model, initial=np.sign(spins[:, 0]) if model.components == 1 else spins, seed=1
    )


@settings(max_examples=150, deadline=None)
@given(shapes, st.none() | st.floats(0, 4), st.booleans(), st.sampled_from(MODELS))
def test_couplings_and_energies_are_those_of_their_definitions(shape, exponent, signs, kind):
    apart, options = abs(images(shape)), {"random_signs": signs, "seed": 1, "strength": -0.7}
    r = np.linalg.norm(apart, axis=-1)
    if exponent is None:
        couplings, sizes = (
            nr.NearestNeighbor(shape, **options),
            (r == 1) * (apart @ np.where(np.equal(shape, 2), 2, 1)),
        )
    else:
        couplings, sizes = (
            nr.PowerLaw(shape, exponent, **options),
            (r > 0) * np.where(r > 0, r, 1) ** -exponent,
        )
    matrix = couplings.matrix()
    np.testing.assert_array_equal(matrix, matrix.T)
    np.testing.assert_allclose(abs(matrix) if signs else -matrix, 0.7 * sizes, rtol=1e-13)
    for model in (kind(couplings, 1, 0.3), kind(matrix, 1, 0.3)):
        spins, simulation = scrambled(model)
        assert simulation.observe("energy") == pytest.approx(exact.energies(matrix, 0.3, spins), abs=1e-9)


@pytest.mark.parametrize("shape", [(150,), (4, 6, 6), (2, 70)])
@pytest.mark.parametrize("sampler", [nr.Metropolis(), nr.Clock(10**6)], ids=str)
def test_a_quench_ends_where_the_matrix_says(shape, sampler):
    couplings = nr.PowerLaw(shape, 0.3, random_signs=True, seed=1)
    simulation = nr.Simulation(nr.Ising(couplings, 1e-9), sampler, seed=1)
    simulation.run(200)
    assert np.all(simulation.configuration * (couplings.matrix() @ simulation.configuration) > -1e-8)


def test_random_signs_are_fair_and_belong_to_their_seed():
    first, again, other = (
        nr.PowerLaw(512, 0, random_signs=True, normalize=True, seed=k).matrix() for k in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    np.testing.assert_allclose((first**2).sum(axis=1), 1)
    # Any structure would push an eigenvalue out of Wigner's semicircle.
    for matrix in (first, first * other * np.sqrt(511), first * np.roll(first, 1, (0, 1)) * np.sqrt(511)):
        assert 1.9 < abs(np.linalg.eigvalsh(matrix)).max() < 2.1
    fresh = nr.NearestNeighbor((4, 4), random_signs=True)
    assert fresh == nr.NearestNeighbor((4, 4), True, fresh.seed) != nr.NearestNeighbor((4, 4), True)


def test_a_large_glass_records_an_unbiased_rough_energy():
    large = nr.Ising(nr.PowerLaw(2**20, 2, random_signs=True, normalize=True, seed=1), 1)
    assert set(nr.sample(large, draws=1, warmup=2, replicas=1, seed=1)) == {
        "rough_energy",
        "magnetization",
        "abs_magnetization",
    }
    model = nr.Ising(nr.PowerLaw(400, 0.7, random_signs=True, normalize=True, seed=1), 1)
    trace = nr.sample(model, draws=500, interval=1, warmup=32, observe=["energy", "rough_energy"], seed=1)
    found = trace.estimate(lambda t: t["rough_energy"] - t["energy"])
    assert abs(found.mean) < 4 * found.error < 0.01 * abs(trace["energy"].mean())


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("shape", [(9,), (6, 7), (4, 1, 5), (4, 5, 6)])
def test_correlation(kind, shape):
    spins, simulation = scrambled(kind(nr.NearestNeighbor(shape), 1))
    field, axes = spins.reshape(*shape, -1), np.flatnonzero(np.array(shape) > 1)
    found = simulation.observe("correlation")
    direct = [
        np.mean([(field * np.roll(field, r, a)).sum(axis=-1).mean() for a in axes]) for r in range(len(found))
    ]
    assert len(found) == min(shape[a] for a in axes) // 2 + 1
    np.testing.assert_allclose(found, direct, atol=1e-12)


@pytest.mark.parametrize("signs", [False, True])
def test_helicity_at_long_range(signs):
    model = nr.XY(nr.PowerLaw((9, 11), 3, random_signs=signs, seed=1), 0.7)
    (spins, simulation), apart, matrix = scrambled(model), images((9, 11)), model.couplings.matrix()
    turns = np.exp(1j * np.subtract.outer(*[np.arctan2(spins[:, 1], spins[:, 0])] * 2))
    stiffness, currents = (
        np.einsum("ij,ija->a", matrix * a, b) / 2 for a, b in [(turns.real, apart**2), (turns.imag, apart)]
    )
    assert simulation.observe("helicity_modulus") == pytest.approx(
        np.mean(stiffness - currents**2 / 0.7) / 99
    )


def test_vortices_of_a_pair_given_as_angles():
    z = np.add.outer(np.arange(16), 1j * np.arange(12))
    simulation = nr.Simulation(
        nr.XY(nr.NearestNeighbor((16, 12)), 1), initial=np.angle((z - 6.5 - 5.5j) / (z - 9.5 - 5.5j))
    )
    charges = simulation.observe("vortices").reshape(16, 12)
    assert (charges[6, 5], charges[9, 5], abs(charges).sum()) == (1, -1, 2)
    assert simulation.observe("vortex_density") == 2 / 192


@pytest.mark.parametrize(
    ("model", "sampler"),
    [
        (nr.Ising(nr.NearestNeighbor((8, 8)), 2), nr.Cluster("wolff")),
        (nr.Ising(nr.NearestNeighbor((8, 8), strength=-1), 2), nr.Cluster("wolff")),
        (nr.Ising(nr.PowerLaw(256, 1.5), 2, 0.1), nr.Cluster("swendsen_wang")),
        (nr.Ising(nr.NearestNeighbor((5, 5), strength=-1), 2), nr.Metropolis()),
        (nr.Heisenberg(nr.NearestNeighbor((8, 8), True, 1), 2), nr.Overrelaxation(4)),
        (nr.Heisenberg(nr.NearestNeighbor((8, 8)), 3), nr.Clock()),
        (nr.Ising(nr.PowerLaw(4096, 2, True, True, 1), 1), nr.Clock()),
        (nr.Ising(nr.PowerLaw(1024, 0.3, True, True, 1), 1), nr.Metropolis()),
    ],
    ids=str,
)
def test_default_samplers(model, sampler):
    assert nr.Simulation(model, seed=1).sampler == sampler


def test_boxes_grow_with_the_range():
    models = [nr.Ising(nr.PowerLaw(4096, exponent, True, True, 1), 1) for exponent in (2, 1, 0.8)]
    sizes = [
        nr.sample(model, nr.Clock(), draws=1, warmup=4, replicas=1, seed=1).stats["box"][0]
        for model in models
    ]
    assert sizes[0] <= 4 < sizes[1] < sizes[2]


def test_matrices_in_any_container_are_stored_and_sampled_alike(tmp_path):
    dense = nr.NearestNeighbor((3, 4), random_signs=True, seed=1).matrix()
    i, j = np.nonzero(dense)
    halves = sparse.coo_array((np.tile(dense[i, j] / 2, 2), (np.tile(i, 2), np.tile(j, 2))))
    options = {"warmup": 8, "seed": 1, "checkpoint": tmp_path / "run"}
    plain = nr.sample(nr.XY(dense, 1), draws=20, warmup=8, seed=1)
    for draws, given_as in enumerate(
        [sparse.csr_matrix(dense), halves, dense.astype(np.int8).tolist(), dense + np.diag([np.inf] * 12)], 17
    ):
        trace = nr.sample(model := nr.XY(given_as, 1), draws=draws, **options)
        trace.save(tmp_path / "trace")
        assert nr.Trace.load(tmp_path / "trace").model == pickle.loads(pickle.dumps(model)) == model
    assert_same_draws(trace, plain)
    with pytest.raises(ValueError, match="another model"):
        nr.sample(nr.XY(-dense, 1), **options)


@pytest.mark.parametrize("kind", MODELS)
def test_configurations_alone_in_stacks_and_in_the_lattices_shape(kind):
    model = kind(nr.NearestNeighbor((3, 4)), 2)
    trace = nr.sample(model, draws=3, replicas=2, observe=["spins", "energy"], seed=1)
    last, shaped = trace["spins"][:, -1], trace["spins"].reshape(2, 3, 3, 4, *trace["spins"].shape[3:])
    for stack in (trace["spins"], shaped):
        np.testing.assert_allclose(model.energy(stack), trace["energy"])
    assert_same_draws(
        *(nr.sample(model, draws=3, replicas=2, initial=x, seed=1) for x in (trace, last, shaped[:, -1])[::2])
    )
    np.testing.assert_array_equal(nr.Simulation(model, initial=last[1]).configuration, last[1])


@pytest.mark.parametrize("kind", MODELS)
@pytest.mark.parametrize("shape", [12, (6, 8), (4, 5, 3)])
def test_pictures(kind, shape):
    trace = nr.sample(kind(nr.NearestNeighbor(shape), 2), draws=1, warmup=8, seed=1)
    ax, sides = nr.plot.spins(trace, Figure().subplots(), replica=1), (*np.atleast_1d(shape), 1)
    assert ax.images[0].get_array().shape == (sides[1], sides[0])


def test_work_on_all_pairs_answers_ctrl_c():
    simulation = nr.Simulation(
        nr.XY(nr.PowerLaw(2**18, 2, random_signs=True, seed=1), 1), nr.Metropolis(), seed=1
    )
    cold = nr.Simulation(nr.Ising(nr.PowerLaw(2**17, 0.5), 0.01), nr.Cluster("wolff"), seed=1)
    for call in (lambda: simulation.run(1), lambda: simulation.observe("energy"), lambda: cold.run(1)):
        assert interrupt(call, 0.1)[1] < 1


RING = nr.NearestNeighbor(4)
REFUSED = [
    (lambda: nr.Ising([[0, 1], [2, 0]], 1), r"symmetric, but the entry \(0, 1\) is 1 and \(1, 0\) is 2"),
    (lambda: nr.Ising(np.triu(np.ones((3, 3))), 1), r"one triangle.*J \+ J.T"),
    (lambda: nr.Ising(sparse.coo_array(np.tri(3)), 1), "one triangle"),
    (lambda: nr.Ising([[0, np.nan], [np.nan, 0]], 1), "must be finite"),
    (lambda: nr.Ising(np.ones((2, 3)), 1), "square matrix"),
    (lambda: nr.Ising((16, 16), 1), "must be NearestNeighbor"),
    (lambda: nr.Ising(RING, 0), "temperature must be a positive"),
    (lambda: nr.XY(RING, -1), "temperature must be a positive"),
    (lambda: nr.XY(RING, 1e-200), "between 1e-100"),
    (lambda: nr.sample(nr.XY(RING, 1), nr.EventChain(chain_length=1e9)), "does not fit"),
    (lambda: nr.XY(RING, 1, np.inf), "field must be"),
    (lambda: nr.NearestNeighbor((4, 0)), "positive sides"),
    (lambda: nr.NearestNeighbor((2, 2, 2, 2)), "one to three"),
    (lambda: nr.NearestNeighbor((4.5, 4)), "whole number"),
    (lambda: nr.PowerLaw((10**6, 10**6), 2), "limit"),
    (lambda: nr.PowerLaw(8, -1), "exponent must be"),
    (lambda: nr.NearestNeighbor((512, 512)).matrix(), "dense matrix is limited"),
    (lambda: nr.Clock(0), "box counts"),
    (lambda: nr.Cluster("wolf"), "Did you mean 'wolff'"),
    (lambda: nr.Overrelaxation(0), "reflections must be"),
    (lambda: nr.sample(nr.Ising(RING, 1), nr.EventChain()), "spins that can turn"),
    (lambda: nr.sample(nr.XY(RING, 1), nr.EventChain("forward")), "no setting but"),
    (lambda: nr.sample(nr.XY(RING, 1), nr.FactorizedMetropolis()), "is Clock"),
    (lambda: nr.sample(nr.HardDisks(9, 0.3), nr.Cluster()), "are for spins"),
    (lambda: nr.Ising(RING, 1).energy([1, 0, 1, 1]), r"\+1 or -1, but spin 1"),
    (lambda: nr.Heisenberg(RING, 1).energy(np.ones((4, 3))), "unit vectors"),
    (lambda: nr.Heisenberg(RING, 1).energy(np.ones((3, 4))), r"shape \[4, 3\]"),
]


@pytest.mark.parametrize(("call", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
