"""Slow, plain sums over periodic images that share nothing with the library."""

import itertools

import numpy as np
from scipy.special import erfc, exp1, expn, gamma, gammaincc


def lattice(steps, radius):
    ranges = [np.arange(-(m := int(radius / step) + 1), m + 1) * step for step in steps]
    return np.array(list(itertools.product(*ranges)))


def pair_sum(separations, box, exponent, depth=5.5):
    """The sum of r^-exponent over all images of each separation, or Coulomb's for the exponent 1.

    A zero separation gives the sum over the other images.
    """
    dim, volume, a = len(box), np.prod(box), exponent / 2
    alpha = 2.2 / volume ** (1 / dim)
    separations = separations - box * np.round(separations / box)
    total = np.zeros(separations.shape[:-1])
    for image in lattice(box, depth / alpha):
        if np.linalg.norm(np.maximum(abs(image) - box / 2, 0)) < depth / alpha:
            r = np.linalg.norm(separations + image, axis=-1)
            safe = np.where(r > 0, r, 1.0)
            rest = gammaincc(a, (alpha * safe) ** 2) / safe**exponent
            total += np.where(r > 0, rest, -(alpha**exponent) / gamma(a + 1))
    waves = lattice(2 * np.pi / box, 2 * alpha * depth)
    y = (waves**2).sum(axis=1) / (4 * alpha**2)
    waves, y = waves[keep := (y > 0) & (y < depth**2)], y[keep]
    order = a - dim / 2 + 1
    scale = np.pi ** (dim / 2) * alpha ** (exponent - dim) / gamma(a) / volume
    return total + scale * (np.cos(separations @ waves.T) @ exponential_integral(order, y) + 1 / (order - 1))


def exponential_integral(order, y):
    """E_order, by recurrence from an order of at most 1."""
    if order == 0:
        return expn(0, y)
    if order == 1:
        return exp1(y)
    if order == 0.5:
        return np.sqrt(np.pi / y) * erfc(np.sqrt(y))
    if order < 1:
        return y ** (order - 1) * gamma(1 - order) * gammaincc(1 - order, y)
    return (np.exp(-y) - y * exponential_integral(order - 1, y)) / (order - 1)


def total(positions, box, exponent, couplings):
    """Half the sum over all ordered pairs, own images included."""
    return np.sum(couplings * pair_sum(positions[:, None] - positions, box, exponent)) / 2


def direct(separations, box, potential, reach):
    """The sum of a potential that ends before `reach` over all images, except at the distance zero."""
    result = np.zeros(separations.shape[:-1])
    for image in lattice(box, reach + max(box)):
        r = np.linalg.norm(separations + image, axis=-1)
        result += np.where(r > 0, potential(np.where(r > 0, r, reach)), 0)
    return result
