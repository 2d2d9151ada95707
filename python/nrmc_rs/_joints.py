"""Bonds, angles and dihedrals in files."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import floats

type Indices = NDArray[np.int64]

# The particles in each.
WIDTHS = {"bonds": 2, "angles": 3, "dihedrals": 4}


def checked(name: str, given: ArrayLike | None, n: int) -> Indices:
    rows = floats(name, [] if given is None else given)
    if rows.size and (
        rows.shape[1:] != (WIDTHS[name],) or (rows % 1).any() or not 0 <= rows.min() <= rows.max() < n
    ):
        raise ValueError(f"{name} must be rows of {WIDTHS[name]} indices from 0 to {n - 1}, got {rows!r:.80}")
    return rows.astype(np.int64).reshape(-1, WIDTHS[name])


def typed(rows: Indices, types: Indices) -> tuple[Indices, Indices]:
    """The distinct sequences of particle types, read either way, and the number of each row's."""
    forwards = types[rows]
    steps = forwards - forwards[:, ::-1]
    flipped = steps[np.arange(len(rows)), (steps != 0).argmax(axis=1)] > 0
    return np.unique(np.where(flipped[:, None], forwards[:, ::-1], forwards), axis=0, return_inverse=True)


def molecule_numbers(bonds: Indices, n: int) -> Indices:
    """For each particle, the number of its molecule, from 1."""
    roots = list(range(n))

    def root(index: int) -> int:
        while roots[index] != index:
            roots[index] = roots[roots[index]]
            index = roots[index]
        return index

    for first, second in bonds.tolist():
        low, high = sorted((root(first), root(second)))
        roots[high] = low
    return np.unique([root(index) for index in range(n)], return_inverse=True)[1] + 1
