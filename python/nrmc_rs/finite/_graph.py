"""Transition matrices as they come in, and what follows from their graph."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from .._arrays import Floats, floats


def stochastic(name: str, matrix: Any) -> Any:
    """A checked copy: a read-only array, or compressed rows without zeros."""
    rounding = 1e-5 if getattr(matrix, "dtype", None) == np.float32 else 1e-9
    if sparse.issparse(matrix):
        if matrix.dtype.kind not in "biuf":
            raise TypeError(f"{name} must hold real numbers, got {matrix.dtype}")
        matrix = sparse.csr_array(matrix, dtype=float, copy=True)
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    else:
        # Fractions are numbers too.
        matrix = floats(name, np.array(matrix, float) if np.asarray(matrix).dtype.kind in "bO" else matrix)
    if matrix.ndim != 2 or not 0 < matrix.shape[0] == matrix.shape[1]:
        raise ValueError(f"{name} must be a square matrix, got the shape {matrix.shape}")
    entries = sparse.coo_array(matrix)
    if len(bad := np.flatnonzero(~(entries.data >= 0) | np.isinf(entries.data))):
        i, j, value = (one[bad[0]] for one in (entries.row, entries.col, entries.data))
        raise ValueError(f"the entries of {name} must be finite and not negative, but ({i}, {j}) is {value}")
    sums = matrix.sum(1)
    if abs(sums[worst := np.argmax(abs(sums - 1))] - 1) > rounding:
        hint = ". The columns do, so pass its transpose" if np.all(abs(matrix.sum(0) - 1) <= rounding) else ""
        raise ValueError(f"the rows of {name} must sum to 1, but row {worst} sums to {sums[worst]}{hint}")
    if abs(sums[worst] - 1) <= 1e-14:
        return matrix
    matrix = sparse.diags_array(1 / sums) @ matrix
    return matrix.tocsr() if sparse.issparse(matrix) else floats(name, matrix)


def classes(rows: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """Each state's class of states that lead to one another, and the classes with no way out."""
    count, labels = csgraph.connected_components(rows, connection="strong")
    entries = rows.tocoo()
    leaky = labels[entries.row][labels[entries.row] != labels[entries.col]]
    return labels, np.setdiff1d(np.arange(count), leaky)


def _sums_from_the_root(rows: Any, along: Any) -> Floats:
    """For each state, the sum of `along(parents, children)` on its path in a spanning tree."""
    parents = csgraph.breadth_first_order(rows, 0)[1]
    children = np.arange(1, len(parents))
    sums = np.r_[0.0, along(parents[children], children)] if len(children) else np.zeros(1)
    parents[0] = 0
    while parents.any():
        sums, parents = sums + sums[parents], parents[parents]
    return sums


def period(rows: Any) -> int:
    """Of an irreducible chain."""
    depths, entries = _sums_from_the_root(rows, lambda _, children: np.ones(len(children))), rows.tocoo()
    return int(np.gcd.reduce((depths[entries.row] + 1 - depths[entries.col]).astype(int)))


def balanced_weights(rows: Any) -> Floats | None:
    """The logarithms of weights that are in detailed balance with an irreducible chain, if there are any.

    Unlike the solution of a linear system, these keep their digits however small they are.
    """
    forth, back = rows.sorted_indices(), rows.T.tocsr().sorted_indices()
    if not (np.array_equal(forth.indptr, back.indptr) and np.array_equal(forth.indices, back.indices)):
        return None
    forth.data = np.log(forth.data) - np.log(back.data)
    logarithms, entries = _sums_from_the_root(rows, lambda i, j: forth[i, j]), forth.tocoo()
    misfits = logarithms[entries.row] + entries.data - logarithms[entries.col]
    return logarithms if abs(misfits).max() <= 1e-9 + 1e-14 * abs(logarithms).max() else None


def band(rows: Any) -> tuple[NDArray[Any], int]:
    """A place for each state such that moves are short, and the longest of those."""
    place, entries = np.argsort(csgraph.reverse_cuthill_mckee(rows)), rows.tocoo()
    return place, int(abs(place[entries.row] - place[entries.col]).max())


def is_narrow(rows: Any) -> bool:
    """Whether the states can be ordered into a band so thin that a sparse factorisation is fast."""
    n, width = rows.shape[0], band(rows)[1]
    return bool(n * width**2 <= 5e10 and width <= n / 10)
