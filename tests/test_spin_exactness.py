"""Every sampler of spins against enumeration, reweighting and formulas."""

import functools

import numpy as np
import pytest
import spin_formulas as exact
from scipy import sparse
from support import assert_reproduces

import nrmc_rs as nr

T_C = 2 / np.log(1 + np.sqrt(2))
COMMON = {
    "metropolis": nr.Metropolis(),
    "wolff": nr.Cluster("wolff"),
    "swendsen_wang": nr.Cluster("swendsen_wang"),
    "clock": nr.Clock(),
}
BOXES = {f"clock {size}": nr.Clock(size) for size in (1, 2, 3, 100)}
TURNING = {"event_chain": nr.EventChain(), "overrelaxation": nr.Overrelaxation()}
VECTORS = {2: nr.XY, 3: nr.Heisenberg}


def each(samplers):
    return pytest.mark.parametrize("sampler", samplers.values(), ids=samplers)


def uneven(n, spread):
    """A frustrated matrix with many entries weak enough to be drawn, and a spin that has no partner."""
    rng = np.random.default_rng(1)
    upper = np.triu(rng.normal(size=(n, n)) * spread ** rng.random((n, n)), 1)
    upper[:, -1] = 0
    return upper + upper.T


GLASSES = {
    "matrix": nr.Ising(uneven(12, 0.003), 1.0, 0.3),
    "power law": nr.Ising(nr.PowerLaw(14, 2.0, random_signs=True, normalize=True, seed=1), 1.5, -0.4),
    "narrow": nr.Ising(nr.NearestNeighbor((2, 1, 5), random_signs=True, seed=2), 2.5, 0.5),
}


def moments(model, spins, energy, weights, ceiling):
    """The energy, the magnetization, and a sum of the pairs in which weak ones count as much as strong."""
    signs, is_ising = np.sign(model.couplings.matrix()), model.components == 1

    def pairs(values):
        return exact.energies(signs, 0, values[..., None] if is_ising else values)

    def first(values):
        return (values if is_ising else values[..., 0]).sum(axis=-1)

    def row(values):
        error = 0 if is_ising else np.linalg.norm(weights * (values - weights @ values))
        return weights @ values, error, ceiling

    return {
        "energy": row(energy),
        lambda t: pairs(t["spins"]): row(pairs(spins)),
        lambda t: first(t["spins"]): row(first(spins)),
    }


@functools.cache
def glass_moments(name):
    model = GLASSES[name]
    return moments(model, *exact.enumerated(model.couplings.matrix(), model.temperature, model.field), 0.02)


@each(COMMON | BOXES)
@pytest.mark.parametrize("name", GLASSES)
def test_frustrated_ising_in_a_field_against_enumeration(name, sampler):
    assert_reproduces(
        GLASSES[name], sampler, glass_moments(name), draws=8000, interval=4, observe=["energy", "spins"]
    )


@functools.cache
def vector_moments(components):
    model = VECTORS[components](uneven(7, 0.01), 2 / components, 0.5)
    return model, moments(
        model, *exact.reweighted(model.couplings.matrix(), model.temperature, 0.5, components), 0.03
    )


@each(COMMON | TURNING | {"clock 2": nr.Clock(2)})
@pytest.mark.parametrize("components", VECTORS)
def test_frustrated_vectors_in_a_field_against_reweighting(components, sampler):
    model, known = vector_moments(components)
    assert_reproduces(model, sampler, known, draws=8000, interval=10, observe=["energy", "spins"])


@each(COMMON | {"event_chain": nr.EventChain()})
def test_couplings_that_are_all_drawn(sampler):
    """In the mean-field XY model, each coupling is too weak for the head."""
    n, beta, r = 64, 1.5, (np.arange(4000) + 0.5) / 2000
    # The Gaussian transform: an auxiliary field of size r, in which the spins are independent.
    weights = r * np.exp(-n * beta * r**2 / 2) * np.i0(beta * r) ** n
    square = np.average(r**2, weights=weights) - 2 / (n * beta)
    model = nr.XY(nr.PowerLaw(n, 0, strength=1 / n), 1 / beta)
    assert_reproduces(
        model, sampler, {"energy": ((1 - n * square) / 2, 0, 0.02)}, draws=2000, interval=10, observe=None
    )


@each(COMMON | TURNING)
@pytest.mark.parametrize("components", VECTORS)
def test_rings(components, sampler):
    assert exact.ring_energy(8, 1, 2) == pytest.approx(-3.59108116)
    known = {"energy": (exact.ring_energy(8, 0.6, components), 0, 0.003)}
    if components == 2:
        known["helicity_modulus"] = (exact.ring_helicity(8, 0.6), 0, 0.05)
    model = VECTORS[components](nr.NearestNeighbor(8), 0.6)
    assert_reproduces(model, sampler, known, draws=5000, interval=10, observe=list(known))


@each(COMMON)
@pytest.mark.parametrize(("shape", "strength"), [((16, 16), 1), ((2, 6), 1), ((6, 1, 4), -1)])
def test_kaufmans_energies(shape, strength, sampler):
    assert exact.kaufman_energy(16, 16, T_C) / 256 == pytest.approx(-1.453065)
    known = {"energy": (exact.kaufman_energy(shape[0], shape[-1], T_C), 0, 0.004)}
    model = nr.Ising(nr.NearestNeighbor(shape, strength=strength), T_C)
    assert_reproduces(model, sampler, known, draws=3000, interval=10, observe="energy")


@pytest.mark.parametrize("shape", [12, (2, 2, 3), (3, 4)])
def test_binder_ratio_susceptibility_specific_heat_and_overlap(shape):
    model = nr.Ising(nr.NearestNeighbor(shape), 3.0)
    spins, energy, weights = exact.enumerated(model.couplings.matrix(), 3.0, 0)
    size, trace = abs(spins.mean(axis=1)), nr.sample(model, draws=10_000, observe=model.observables, seed=1)
    rows = [
        (nr.binder_ratio(trace), weights @ size**4 / (weights @ size**2) ** 2),
        (nr.susceptibility(trace), 4 * (weights @ size**2 - (weights @ size) ** 2)),
        (nr.susceptibility(trace, connected=False), 4 * weights @ size**2),
        (nr.specific_heat(trace), (weights @ energy**2 - (weights @ energy) ** 2) / 108),
        (
            nr.overlap(trace).estimate(lambda t: t["overlap"] ** 2),
            np.mean(((spins.T * weights) @ spins) ** 2),
        ),
    ]
    for found, value in rows:
        assert abs(found.mean - value) < 4 * found.error < 0.1 * value, (found, value)


def test_a_cubic_ferromagnet_has_the_same_clusters_as_a_matrix():
    couplings = nr.NearestNeighbor((3, 4, 5))
    other = nr.sample(nr.Ising(couplings.matrix(), 4.5), nr.Cluster("wolff"), draws=8000, seed=2).estimate(
        "energy"
    )
    assert_reproduces(
        nr.Ising(couplings, 4.5), None, {"energy": (other.mean, other.error, 0.005)}, draws=8000, observe=None
    )


@each(COMMON)
@pytest.mark.parametrize("interval", [1, 2])
def test_free_spins_do_not_go_round_in_circles(sampler, interval):
    trace = nr.sample(nr.Ising(np.zeros((4, 4)), 1), sampler, interval=interval, observe="spins", seed=1)
    assert all(len(np.unique(replica, axis=0)) == 16 for replica in trace["spins"])


@each(COMMON)
@pytest.mark.parametrize("temperature", [1e-3, 1e-90])
def test_bounds_that_round_to_one_and_to_zero(sampler, temperature):
    """Three orders of couplings: frozen, of the size of the temperature, and nothing beside it."""
    upper = np.diag([1, temperature, 1e-300], 1)
    known = {lambda t: t["spins"][..., 1] * t["spins"][..., 2]: (np.tanh(1), 0, 0.02)}
    model = nr.Ising(upper + upper.T, temperature)
    assert_reproduces(model, sampler, known, draws=2000, interval=2, observe="spins")
    steep = nr.Ising(nr.PowerLaw(2000, 150), temperature)
    assert np.all(nr.sample(steep, sampler, draws=4, warmup=4, seed=1)["abs_magnetization"] == 1)


@each(COMMON | TURNING)
def test_cold_spins_share_their_energy_equally(sampler):
    model, ground = nr.Heisenberg(nr.PowerLaw(6, 2), 1e-6), -6 * (1 + 1 / 4 + 1 / 18)
    known = {lambda t: (t["energy"] - ground) / 1e-6: (5, 0, 0.05)}
    assert_reproduces(model, sampler, known, draws=500, interval=10, warmup=400, observe="energy")


@each({name: COMMON[name] for name in ("wolff", "swendsen_wang")})
@pytest.mark.parametrize("components", VECTORS)
def test_planes_near_a_spin_leave_a_cold_ring_exact_and_round(components, sampler):
    known = {
        lambda t: t["energy"] + 8: (exact.ring_energy(8, 0.15, components) + 8, 0, 0.005),
        lambda t: (t["magnetization"][..., 0] / t["abs_magnetization"]) ** 2: (1 / components, 0, 0.01),
    }
    model = VECTORS[components](nr.NearestNeighbor(8), 0.15)
    assert_reproduces(model, sampler, known, draws=8000, interval=10, observe=None)


@each({name: COMMON[name] for name in ("wolff", "swendsen_wang")})
def test_a_stiff_magnet_turns_in_a_weak_field(sampler):
    # Nine spins act as one, whose field is kT.
    model = nr.Heisenberg(nr.NearestNeighbor((3, 3)), 1e-4, 1e-4 / 9)
    known = {lambda t: t["magnetization"][..., 0]: (1 / np.tanh(1) - 1, 0, 0.02)}
    assert_reproduces(model, sampler, known, draws=4000, interval=2, warmup=400, observe=None)


def test_loose_pairs_beside_a_large_magnet_are_sampled():
    pairs = np.kron(np.eye(20), [[0, 1], [1, 0]])
    model = nr.Ising(sparse.block_diag([nr.NearestNeighbor((40, 40)).matrix(), sparse.coo_array(pairs)]), 1.5)
    known = {
        lambda t: np.mean(t["spins"][..., 1600::2] * t["spins"][..., 1601::2], axis=-1): (
            np.tanh(1 / 1.5),
            0,
            0.02,
        )
    }
    assert_reproduces(model, None, known, draws=300, observe="spins")


@pytest.mark.parametrize("field", [0, 1e-3])
def test_a_magnet_that_cannot_turn_over_says_so(field):
    trace = nr.sample(nr.Ising(nr.NearestNeighbor((16, 16)), 1.5, field), nr.Metropolis(), seed=1)
    assert trace.estimate("abs_magnetization").reliable
    assert not trace.estimate("magnetization").reliable
