"""Models with barriers, and their exact results."""

import numba
import numpy as np
from scipy import special
from spin_formulas import enumerated

import nrmc_rs as nr

_UPPER = np.triu(np.random.default_rng(0).normal(size=(16, 16)), 1) / 4
GLASS = nr.Ising(_UPPER + _UPPER.T, 0.15, field=0.05)
SPINS, ENERGIES, _ = enumerated(_UPPER + _UPPER.T, 1.0, 0.05)


def glass(temperature, values=ENERGIES):
    """log Z, and the mean of something."""
    return special.logsumexp(-ENERGIES / temperature), special.softmax(-ENERGIES / temperature) @ values


@numba.njit
def _mixture(x):
    """A quarter of the weight is wide and at -6, and the rest narrow and at 6. Z is 2 pi."""
    wide, narrow = np.log(0.25) - ((x + 6) ** 2).sum() / 2, np.log(3.0) - 2 * ((x - 6) ** 2).sum()
    whole = np.logaddexp(wide, narrow)
    share = np.exp(wide - whole)
    return whole, -share * (x + 6) - 4 * (1 - share) * (x - 6)


@numba.njit
def _double_well(x):
    return -(8 * (x[0] ** 2 - 1) ** 2 + x[0] / 2 + x[1] ** 2 / 2), -np.array(
        [32 * x[0] * (x[0] ** 2 - 1) + 0.5, x[1]]
    )


MIXTURE = nr.LogDensity(_mixture, [-6.0, -6.0])
DOUBLE_WELL = nr.LogDensity(_double_well, [1.0, 0.0])
LINE = np.linspace(-2, 2, 40_001)
WELL_WEIGHTS = np.exp(-8 * (LINE**2 - 1) ** 2 - LINE / 2) * 1e-4 * np.sqrt(2 * np.pi)


def on_the_right(trace):
    return trace["x"][..., 0] > 0


def pair_of_particles(temperature):
    """Two in a square, the distances on a fine grid of their separations, and the weight of each."""
    model = nr.Particles(2, 2 / 16, 2, temperature, nr.LennardJones(cutoff=1.9))
    r = np.hypot(*(np.indices((1500, 1500)).reshape(2, -1) + 0.5)) / 750
    energy = np.where(r < 1.9, 4 * (r**-12 - r**-6), 0)
    return model, r, np.exp(-energy / temperature) * 16 * 16 / r.size


def assert_near(found, exact, ceiling):
    assert np.all(found.reliable), found
    assert np.all(found.error < ceiling), found
    assert np.all(abs(found.mean - exact) <= 4 * found.error + 1e-12), (found, exact)
