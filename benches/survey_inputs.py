"""What the survey times: for each name, a function of the scale that makes the model, and its samplers.

The scale 1 is a usual size.
"""

import numpy as np
from scipy import sparse

import nrmc_rs as nr

CHAINS = [nr.EventChain(variant) for variant in ("newtonian", "straight", "reflective", "forward")]
HARD = [*CHAINS, nr.Metropolis(), nr.MolecularDynamics()]
SOFT = [*CHAINS, nr.FactorizedMetropolis(), nr.Metropolis()]
ISING = [nr.Metropolis(), nr.Clock(), nr.Cluster("wolff"), nr.Cluster("swendsen_wang")]
VECTORS = [*ISING, nr.EventChain(), nr.Overrelaxation()]
PROCESSES = [nr.ZigZag(), nr.ForwardEventChain(), nr.BouncyParticle(), nr.Metropolis()]


def count(scale, usual=200):
    return max(4, 2 * round(usual * scale / 2))


def square(scale, usual=400, dim=2, **options):
    return nr.NearestNeighbor((max(3, round((usual * scale) ** (1 / dim))),) * dim, **options)


def mixed_disks(scale):
    side = 2 * max(1, round(7 * scale**0.5))
    sites = np.indices((side, side)).reshape(2, -1).T
    return nr.HardDisks.from_positions(1.5 * sites, 1.5 * side, np.where(sites.sum(axis=1) % 2, 2.0, 0.5))


def salt(scale):
    terms, n = [nr.HardCore(1.0), nr.Coulomb()], count(scale, 64)
    return nr.Particles(n, 0.1, 3, 0.3, terms, np.resize([1, -1], n))


def autoregression(scale):
    n = count(scale)
    return nr.Gaussian(precision=sparse.diags_array([-0.9, 1.81, -0.9], offsets=[-1, 0, 1], shape=(n, n)))


def regression(scale):
    random = np.random.default_rng(1)
    X = random.normal(size=(count(scale, 2000), 5))
    return nr.LogisticRegression(X, X.sum(axis=1) + random.logistic(size=len(X)) > 0)


def own_density(scale):
    return nr.LogDensity(lambda x: (-(x**4).sum() / 4, -(x**3)), np.zeros(count(scale, 20)))


INPUTS = {
    "disks": (lambda s: nr.HardDisks(count(s), 0.6), HARD),
    "dilute disks": (lambda s: nr.HardDisks(count(s), 0.02), HARD),
    "crystal of disks": (lambda s: nr.HardDisks(count(s, 224), 0.76, aspect="lattice"), HARD),
    "mixed disks": (mixed_disks, HARD),
    "spheres in a flat box": (lambda s: nr.HardSpheres(count(s), 0.3, aspect=(1, 1, 0.3)), HARD),
    "liquid": (lambda s: nr.Particles(count(s), 0.8), SOFT),
    "gas": (lambda s: nr.Particles(count(s), 0.02, 3, 2, nr.LennardJones(cutoff=2.5)), SOFT),
    "cold solid in 2D": (lambda s: nr.Particles(count(s, 224), 0.95, 2, 0.1, aspect="lattice"), SOFT),
    "salt": (salt, SOFT),
    "polymers": (lambda s: nr.polymers(count(s, 12), 8, 0.05), SOFT),
    "water": (lambda s: nr.water(count(s, 64) + 8), [nr.EventChain("molecular"), CHAINS[0]]),
    "critical Ising": (lambda s: nr.Ising(square(s), 2.27), ISING),
    "hot Ising": (lambda s: nr.Ising(square(s), 6), ISING),
    "cold Ising": (lambda s: nr.Ising(square(s), 1.6), ISING),
    "Ising in a field": (lambda s: nr.Ising(square(s), 2.5, 0.3), ISING),
    "long-range glass": (lambda s: nr.Ising(nr.PowerLaw(count(s, 400), 1.5, True, True, 1), 1.2), ISING),
    "XY": (lambda s: nr.XY(square(s), 0.9), VECTORS),
    "cold XY": (lambda s: nr.XY(square(s), 0.1), VECTORS),
    "hot Heisenberg": (lambda s: nr.Heisenberg(square(s, dim=3), 4), VECTORS),
    "Heisenberg glass": (lambda s: nr.Heisenberg(square(s, dim=3, random_signs=True, seed=1), 0.4), VECTORS),
    "autoregression": (autoregression, PROCESSES),
    "regression": (regression, PROCESSES),
    "Python density": (own_density, PROCESSES),
    "lattice gas": (
        lambda s: nr.LatticeGas(count(s, 50), 2 * count(s, 50)),
        [nr.LiftedTASEP(), nr.TASEP(), nr.SSEP()],
    ),
}
