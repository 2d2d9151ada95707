"""The linear systems of an irreducible chain."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from scipy.sparse import linalg

from .._arrays import Floats
from ._graph import balanced_weights, band, is_narrow

# The stationary law is found with no subtraction if that takes so many products and entries, or fewer.
_MOST_PRODUCTS, _MOST_ENTRIES = 4e9, 1e8


def stationary(rows: Any) -> Floats:
    n = rows.shape[0]
    if (logarithms := balanced_weights(rows)) is not None:
        law: Floats = special.softmax(logarithms)
        return law
    # The flows into and out of each state, which are sums of positive numbers however lazy the chain is.
    moves = rows - sparse.diags_array(rows.diagonal())
    if np.allclose(moves.sum(0), moves.sum(1), rtol=1e-14, atol=0):
        return np.full(n, 1 / n)
    place, width = band(rows)
    if n * width**2 <= _MOST_PRODUCTS and n * width <= _MOST_ENTRIES:
        return _eliminate(rows.tocoo(), place, width)
    # Between wells that the chain hardly leaves, the answer depends on the guess and on rounding.
    law, again = _refine(rows, np.ones(n)), _refine(rows * 0.7, np.random.default_rng(0).exponential(size=n))
    if not abs(law - again).sum() <= 1e-7 or abs(law @ rows - law).sum() > 1e-9:
        raise RuntimeError("the stationary law of this chain is beyond double precision")
    return law


def _refine(rows: Any, guess: Floats) -> Floats:
    guess, loss = guess / guess.sum(), generator(rows).T
    for _ in range(100):
        guess = guess - loss @ guess / 2
    law = np.maximum(guess + solve(rows, -(loss @ guess), int(guess.argmax()), transposed=True), 0)
    with np.errstate(invalid="ignore"):
        return np.asarray(law / law.sum())


def _eliminate(entries: Any, place: NDArray[Any], width: int) -> Floats:
    """The algorithm of Grassmann, Taksar and Heyman, in which the smallest chances keep their digits."""
    # Only the band has memory of its own.
    n, store = len(place), np.zeros(len(place) * (2 * width + 1))
    matrix = np.lib.stride_tricks.as_strided(store, (n, n), (16 * width, 8))
    matrix[place[entries.row], place[entries.col]] = entries.data
    for k in range(n - 1, 0, -1):
        near = slice(max(k - width, 0), k)
        matrix[near, k] /= matrix[k, near].sum()
        matrix[near, near] += np.outer(matrix[near, k], matrix[k, near])
    # In logarithms, since a barrier between two wells may lie below the smallest number.
    logarithms = np.zeros(n)
    with np.errstate(divide="ignore"):
        for k in range(1, n):
            top = logarithms[near := slice(max(k - width, 0), k)].max()
            logarithms[k] = top + np.log(np.exp(logarithms[near] - top) @ matrix[near, k])
    return np.asarray(special.softmax(logarithms)[place])


def generator(rows: Any) -> Any:
    """1 - P, with its diagonal summed from the other entries, so that it keeps its digits in a lazy chain."""
    moves = rows - sparse.diags_array(rows.diagonal())
    return (sparse.diags_array(moves.sum(1)) - moves).tocsc()


def solve(rows: Any, source: Floats, pinned: int, transposed: bool = False) -> Floats:
    """A solution of (1 - P) x = source, or of its transpose, if there is one. `pinned` is a likely state."""
    n, matrix = len(source), generator(rows).T if transposed else generator(rows)
    if n > 3000 and not is_narrow(rows):
        solution, failed = linalg.lgmres(matrix, source, rtol=1e-12, atol=1e-17, maxiter=200)
        if not failed:
            return np.asarray(solution)
    free, solution = np.arange(n) != pinned, np.zeros(n)
    matrix = matrix[free][:, free].tocsc()
    if n <= 3000 or matrix.nnz > n * n / 20:
        solution[free] = np.linalg.solve(matrix.toarray(), source[free])
    else:
        solution[free] = linalg.splu(matrix).solve(source[free])
    return solution
