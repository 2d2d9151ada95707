"""Exact results for spins, computed with nothing of the library's."""

import itertools

import numpy as np
from scipy import special


def energies(couplings, field, spins):
    """Of a stack of configurations of shape (..., n, components)."""
    return -np.einsum("...ia,ij,...ja->...", spins, couplings, spins) / 2 - field * spins[..., 0].sum(axis=-1)


def enumerated(couplings, temperature, field):
    """All Ising configurations, their energies and their weights."""
    spins = np.array(list(itertools.product([1.0, -1.0], repeat=len(couplings))))
    energy = energies(couplings, field, spins[..., None])
    weights = np.exp((energy.min() - energy) / temperature)
    return spins, energy, weights / weights.sum()


def reweighted(couplings, temperature, field, components, count=400_000):
    """The same for uniform random vectors, in place of all."""
    spins = np.random.default_rng(1).normal(size=(count, len(couplings), components))
    spins /= np.linalg.norm(spins, axis=-1, keepdims=True)
    energy = energies(couplings, field, spins)
    weights = np.exp((energy.min() - energy) / temperature)
    return spins, energy, weights / weights.sum()


def slope(function, x, step=1e-5):
    return (function(x + step) - function(x - step)) / (2 * step)


def ring_energy(n, temperature, components):
    """From the eigenvalues of the transfer operator, which are Bessel functions."""
    orders = np.arange(40)

    def log_partition(beta):
        if components == 2:
            return np.log(np.sum(np.where(orders, 2, 1) * special.iv(orders, beta) ** n))
        return np.log(np.sum((2 * orders + 1) * special.spherical_in(orders, beta) ** n))

    return -slope(log_partition, 1 / temperature)


def ring_helicity(n, temperature):
    """A twist by t for each bond gives the order m the phase m n t."""
    orders = np.arange(-40, 41)
    return temperature * n * np.average(orders**2, weights=special.iv(orders, 1 / temperature) ** n)


def kaufman_energy(rows, columns, temperature):
    """Of the periodic square-lattice Ising model (Kaufman 1949)."""

    def log_partition(beta):
        gamma = np.arccosh(
            np.cosh(2 * beta) / np.tanh(2 * beta) - np.cos(np.arange(2 * columns) * np.pi / columns)
        )
        gamma[0] = 2 * beta + np.log(np.tanh(beta))
        products = [np.prod(2 * f(rows * gamma[k::2] / 2)) for f in (np.cosh, np.sinh) for k in (0, 1)]
        return rows * columns / 2 * np.log(2 * np.sinh(2 * beta)) + np.log(sum(products))

    return -slope(log_partition, 1 / temperature)
