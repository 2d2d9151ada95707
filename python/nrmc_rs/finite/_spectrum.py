"""Eigenvalues of transition matrices, which may be far from normal.

An eigensolver returns the exact eigenvalues of some matrix within rounding of the one it was given, and those
can lie far from the true ones. So a reversible chain is made symmetric first. Any other is solved twice, with
different rounding, and the distance between the answers is taken for the error.
"""

import contextlib
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, spatial
from scipy.sparse import linalg

from .._arrays import Floats
from ._graph import balanced_weights, classes, is_narrow

type Complex = NDArray[np.complex128]

MOST_DENSE = 8192
# From so many states, a few eigenvalues are found by iteration.
_FEWEST_ITERATED = 600
_EPSILON = np.finfo(float).eps


def _symmetric(rows: Any) -> Any:
    """A symmetric matrix with the eigenvalues of an irreducible block, if it is reversible."""
    if rows.nnz == 0 or balanced_weights(rows) is None:
        return None
    return rows.sqrt().multiply(rows.T.sqrt()).tocsr()


def _start(n: int, seed: int = 0) -> Floats:
    return np.random.default_rng(seed).standard_normal(n)


def _distances(values: Complex, others: Complex) -> Floats:
    points, other_points = (np.c_[one.real, one.imag] for one in (values, others))
    return np.asarray(spatial.KDTree(other_points).query(points)[0])


def _of_block(rows: Any, count: int | None, checked: bool) -> tuple[Complex, Floats]:
    n, symmetric = rows.shape[0], _symmetric(rows)
    if count is not None and n > max(_FEWEST_ITERATED, 8 * count):
        options = {"k": count + 2, "ncv": max(60, 3 * count), "v0": _start(n), "return_eigenvectors": False}
        solver = linalg.eigs if symmetric is None else linalg.eigsh
        with contextlib.suppress(linalg.ArpackNoConvergence):
            values = solver(rows if symmetric is None else symmetric, maxiter=100, **options)
            others = values if symmetric is not None else linalg.eigs(rows.T, maxiter=100, **options)
            # Among many of nearly one modulus, iteration finds any few. The largest is real and positive.
            moduli, leading = np.sort(abs(values)), values[np.argmax(values.real)].real
            is_whole = (
                np.allclose(moduli[2:], np.sort(abs(others))[2:], rtol=1e-6) and leading > moduli[-1] - 1e-9
            )
            if symmetric is not None or (is_whole and (moduli[0] < 0.99 * leading or n > MOST_DENSE)):
                return values, _distances(values, np.r_[others, others.conj()]) + 100 * _EPSILON
    if n > MOST_DENSE:
        raise ValueError(
            f"the whole spectrum is limited to {MOST_DENSE} states, and this chain has {n}: ask for a few "
            "eigenvalues by their count, if they are well apart, or for the relaxation time"
        )
    if symmetric is not None:
        return np.linalg.eigvalsh(symmetric.toarray()).astype(complex), np.full(n, 10 * _EPSILON)
    values = others = np.linalg.eigvals(matrix := rows.toarray())
    if checked:
        others = np.linalg.eigvals(matrix.T + _EPSILON * _start(n * n).reshape(n, n) / np.sqrt(n))
    return values.astype(complex), _distances(values, others) + 10 * _EPSILON


def spectrum(rows: Any, count: int | None, checked: bool) -> tuple[Complex, Floats]:
    """The eigenvalues by falling modulus, and if they are `checked` their errors."""
    labels = classes(rows)[0]
    sizes = np.bincount(labels)
    lone = rows.diagonal()[sizes[labels] == 1]
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
    blocks = [_of_block(rows[one][:, one], count, checked) for one in members if len(one) > 1]
    values, errors = (np.concatenate(part) for part in zip((lone + 0j, 0 * lone), *blocks, strict=True))
    order = np.lexsort((-values.imag, -values.real, -np.round(abs(values), 13)))[:count]
    return values[order], errors[order]


def second_modulus(rows: Any) -> tuple[float, float]:
    """Of an irreducible and aperiodic chain of two states or more, and its error."""
    if rows.shape[0] <= _FEWEST_ITERATED:
        values, errors = spectrum(rows, None, True)
        # A smaller eigenvalue that is far off might be the second.
        return abs(values[1]), float(np.max(abs(values[1:]) + errors[1:]) - abs(values[1]))
    if (symmetric := _symmetric(rows)) is not None:
        return _of_reversible(symmetric), 10 * _EPSILON
    first, second = _of_lifted(rows)
    return first, abs(first - second) + 10 * _EPSILON


def _powers(step: Any, n: int, cost: int, solver: Any, count: int) -> Any:
    """The `count` largest moduli of the eigenvalues of the map `step`, or ``None`` if that takes too long.

    Powers of it spread those apart, and cost less than the solver's own work on each vector.
    """
    for power in (1, 16, 256):

        def apply(x: Floats, power: int = power) -> Floats:
            for _ in range(power):
                x = step(x)
            return x

        rounds = int(np.clip(3e9 / (20 * (power * cost + 30 * n)), 3, 10 if power < 256 else 300))
        operator = linalg.LinearOperator((n, n), apply, dtype=float)
        with contextlib.suppress(linalg.ArpackNoConvergence):
            options = {"ncv": 24, "tol": 1e-9, "v0": _start(n), "return_eigenvectors": False}
            if (moduli := np.sort(abs(solver(operator, count, maxiter=rounds, **options))))[
                -1
            ] > 1e-9 or power == 1:
                return moduli[::-1] ** (1 / power)
    return None


def _of_reversible(symmetric: Any) -> float:
    n = symmetric.shape[0]
    if (
        not is_narrow(symmetric)
        and (found := _powers(symmetric.dot, n, symmetric.nnz, linalg.eigsh, 2)) is not None
    ):
        return float(found[1])

    def nearest(end: float, count: int, tol: float) -> float:
        options = {"sigma": end * (1 + 1e-12), "tol": tol, "v0": _start(n), "return_eigenvectors": False}
        return float((end * linalg.eigsh(symmetric.tocsc(), count, ncv=40, **options)).min())

    upper = nearest(1, 2, 1e-5)
    # The lower end is mostly out of the running: by Gershgorin's circles, or by a rough look.
    if 1 - 2 * symmetric.diagonal().min() <= upper or 1 - nearest(-1, 1, 1e-2) > 1.1 * (1 - upper):
        return upper
    return max(upper, nearest(-1, 1, 1e-5))


def _of_lifted(rows: Any) -> list[float]:
    """The second modulus of a chain that is not reversible, from the matrix and from its transpose."""
    n, columns = rows.shape[0], rows.T.tocsr()
    # To subtract a mean takes the eigenvalue 1 to 0, and leaves the others.
    steps = [lambda x: rows @ x - x.mean(), lambda x: columns @ x - x.mean()]
    found = [0.0, 0.0]
    # Iteration may settle on a smaller one of many crowded eigenvalues. Those come from long, thin graphs.
    if (first := _powers(steps[0], n, rows.nnz + n, linalg.eigs, 2)) is not None:
        second = _powers(steps[1], n, (rows.nnz + n) // 4, linalg.eigs, 2)
        found = found if second is None else [first[0], second[0]]
        if second is not None and (first[0] < 0.99 or not is_narrow(rows)):
            return found
    # The slowest modes crowd at the unit circle. The frequencies that outlast many steps show where to look.
    x, signal = _start(n), np.zeros(length := 4096)
    for k in range(2 * length):
        x = steps[0](x)
        x /= np.linalg.norm(x)
        signal[k % length] = x[:: max(1, n // 97)].sum()
    loudest = np.argmax(abs(np.fft.rfft(signal * np.hanning(length))))
    for angle in {0, 2 * np.pi * loudest / length}:
        shift = (1 + 1e-12) * (np.exp(1j * angle) if angle else 1)
        for k, matrix in enumerate((rows, columns)):
            options = {"sigma": shift, "tol": 1e-8, "v0": _start(n), "return_eigenvectors": False, "ncv": 30}
            try:
                values = linalg.eigs(sparse.csc_array(matrix, dtype=type(shift)), 6, maxiter=30, **options)
            except linalg.ArpackNoConvergence as error:
                raise RuntimeError("the eigenvalues of this chain are too crowded to find its gap") from error
            values = np.delete(
                values, [k for k in [np.argmin(abs(values - 1))] if abs(values[k] - 1) < 1e-11]
            )
            found[k] = max(found[k], float(abs(values).max()))
    return found
