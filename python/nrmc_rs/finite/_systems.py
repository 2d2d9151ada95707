"""The linear systems of an irreducible chain."""

from typing import Any

import numpy as np
from scipy import sparse, special
from scipy.sparse import linalg

from .._arrays import Floats
from ._graph import balanced_weights, is_narrow

# Up to so many states, the stationary law is found with no subtraction.
_MOST_ELIMINATED = 1000


def stationary(rows: Any) -> Floats:
    n = rows.shape[0]
    if (logarithms := balanced_weights(rows)) is not None:
        law: Floats = special.softmax(logarithms)
        return law
    # The flows into and out of each state, which are sums of positive numbers however lazy the chain is.
    moves = rows - sparse.diags_array(rows.diagonal())
    if np.allclose(moves.sum(0), moves.sum(1), rtol=1e-14, atol=0):
        return np.full(n, 1 / n)
    if n <= _MOST_ELIMINATED:
        return _eliminate(rows.toarray())
    guess = np.full(n, 1 / n)
    for _ in range(100):
        guess = (guess + guess @ rows) / 2
    law = np.maximum(guess + solve(rows, guess @ rows - guess, int(guess.argmax()), transposed=True), 0)
    if not 0 < (total := law.sum()) < np.inf or abs(law @ rows - law).sum() > 1e-9 * total:
        raise RuntimeError("the stationary law of this chain is beyond double precision")
    return law / float(total)


def _eliminate(matrix: Floats) -> Floats:
    """The algorithm of Grassmann, Taksar and Heyman, in which the smallest chances keep their digits."""
    for k in range(len(matrix) - 1, 0, -1):
        matrix[:k, k] /= matrix[k, :k].sum()
        matrix[:k, :k] += np.outer(matrix[:k, k], matrix[k, :k])
    law = np.ones(len(matrix))
    for k in range(1, len(matrix)):
        law[k] = law[:k] @ matrix[:k, k]
        law[: k + 1] /= law[: k + 1].sum()
    return law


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
