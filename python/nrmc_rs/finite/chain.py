"""A chain that is given by its transition matrix."""

from collections.abc import Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from .._arrays import Floats, count_of, floats
from . import _graph, _spectrum, _systems
from ._mixing import MOST_ENTRIES, Spreading


def weights(name: str, values: ArrayLike, n: int | None = None) -> Floats:
    """Weights of `n` states, as a law."""
    law = floats(name, values)
    if law.ndim != 1 or len(law) != (n or len(law)) or not len(law):
        raise ValueError(
            f"{name} must have one number for each {f'of {n} states' if n else 'state'}, got {law.shape}"
        )
    if not (np.all(law >= 0) and 0 < law.max() < np.inf):
        raise ValueError(f"{name} must hold weights that are finite, not negative and not all zero")
    law = law / float(law.max())
    return law / float(law.sum())


class MarkovChain:
    """The chain that goes from state i to state j with the chance ``P[i, j]``. Times are in steps.

    Args:
        P: A dense or SciPy sparse matrix, whose rows sum to 1.
        states: What the states are, one row for each.
        observables: Values for each state, by name.
    """

    # States whose distances from the stationary law are those of all, by symmetry.
    _representatives: NDArray[Any] | None = None

    def __init__(
        self, P: Any, *, states: ArrayLike | None = None, observables: Mapping[str, ArrayLike] | None = None
    ) -> None:
        self._matrix = _graph.stochastic("P", P)
        self._states = np.arange(self.size) if states is None else np.asarray(states)
        self.observables = dict(observables or {})
        if self._states.shape[:1] != (self.size,):
            raise ValueError(
                f"states must have a row for each of {self.size} states, got {self._states.shape}"
            )

    @property
    def matrix(self) -> Any:
        """The transition matrix: dense if it was given so, and else a ``scipy.sparse.csr_array``."""
        return self._matrix

    @property
    def states(self) -> NDArray[Any]:
        """What each state is."""
        return self._states

    @property
    def size(self) -> int:
        """The number of states."""
        return int(self.matrix.shape[0])

    @cached_property
    def _sparse(self) -> Any:
        return sparse.csr_array(self.matrix, copy=True)

    @cached_property
    def _classes(self) -> tuple[NDArray[Any], NDArray[Any]]:
        return _graph.classes(self._sparse)

    @cached_property
    def _recurrent(self) -> tuple[NDArray[np.bool_], Any]:
        """The states that the chain comes back to, and its matrix among them."""
        labels, closed = self._classes
        if len(closed) > 1:
            raise ValueError(
                f"this chain is reducible, with {len(closed)} sets of states that it never leaves, so it "
                "has no single stationary law"
            )
        kept = labels == closed[0]
        return kept, self._sparse if kept.all() else self._sparse[kept][:, kept]

    @cached_property
    def _law(self) -> Floats:
        (kept, rows), law = self._recurrent, np.zeros(self.size)
        law[kept] = _systems.stationary(rows)
        return law

    def _ensure_ergodic(self, what: str) -> None:
        if not self.is_irreducible():
            raise ValueError(
                f"{what} needs an irreducible chain, but this one is reducible: some states trap it"
            )
        if (period := self.period()) > 1:
            raise ValueError(
                f"{what} needs an aperiodic chain, but this one is periodic, with the period {period}: "
                "(P + 1) / 2 is not"
            )

    def stationary(self) -> Floats:
        """The law that a step leaves as it is. There must be only one."""
        return self._law.copy()

    def is_irreducible(self) -> bool:
        """Whether every state leads to every other."""
        return not self._classes[0].any()

    def period(self) -> int:
        """The greatest common divisor of the times at which the chain can return to a lasting state."""
        return _graph.period(self._recurrent[1])

    def is_balanced(self, target: ArrayLike) -> bool:
        """Whether these weights are in global balance: as much flows into each state as out, to 1e-9."""
        law = weights("target", target, self.size)
        moves = self._sparse - sparse.diags_array(self._sparse.diagonal())
        return np.allclose(law @ moves, law * moves.sum(1), rtol=1e-9, atol=1e-300)

    def is_reversible(self, target: ArrayLike | None = None) -> bool:
        """Whether the stationary law, or `target`, is in detailed balance: each flow equals its reverse."""
        if target is None:
            labels, closed = self._classes
            lasting = (labels == label for label in closed[np.bincount(labels)[closed] > 1])
            return all(_graph.balanced_weights(self._sparse[one][:, one]) is not None for one in lasting)
        flows = sparse.diags_array(weights("target", target, self.size)) @ self._sparse
        return bool((abs(flows - flows.T) - 1e-9 * (flows + flows.T)).max() <= 1e-300)

    def eigenvalues(self, count: int | None = None) -> NDArray[Any]:
        """All eigenvalues by falling modulus, or the first `count`. They are real numbers if all are real.

        Those of a chain that is not reversible can be very sensitive to rounding: see `eigenvalue_errors`.
        """
        values = _spectrum.spectrum(self._sparse, self._count(count), False)[0]
        return values if values.imag.any() else values.real

    def eigenvalue_errors(self, count: int | None = None) -> Floats:
        """How far each of `eigenvalues` moves under other rounding, which is about its error."""
        return _spectrum.spectrum(self._sparse, self._count(count), True)[1]

    def _count(self, count: int | None) -> int | None:
        return None if count is None else count_of("count", count, 1, self.size)

    def relaxation_time(self) -> float:
        """One over the gap, which is 1 less the second largest modulus of an eigenvalue.

        Raises:
            RuntimeError: If rounding leaves that uncertain by more than 0.1 %.
        """
        self._ensure_ergodic("a relaxation time")
        modulus, error = _spectrum.second_modulus(self._sparse) if self.size > 1 else (0.0, 0.0)
        if not error <= 1e-3 * (1 - modulus):
            raise RuntimeError(
                f"rounding hides the gap of this chain, which seems {1 - modulus:.3g} +/- {error:.1g}: "
                "it is too small, or the matrix is too far from normal. See its mixing time"
            )
        return float(1 / (1 - modulus))

    def _spreading(self, start: ArrayLike | None) -> Spreading:
        spreading = partial(Spreading, self._sparse, self._law, self.period() > 1)
        if start is not None and np.ndim(start):
            return spreading(weights("start", start, self.size)[None])
        states = np.arange(self.size) if self._representatives is None else self._representatives
        states = states if start is None else np.array([count_of("start", start, 0, self.size - 1)])
        if len(states) > 1 and len(states) * self.size > MOST_ENTRIES:
            raise ValueError(
                f"{self.size} states are too many to follow from every start: give one as `start`"
            )
        return spreading((states[:, None] == np.arange(self.size)) * 1.0)

    def _distances(self, times: list[int], start: ArrayLike | None) -> list[float]:
        return self._spreading(start).distances(times)

    def _time_to(self, eps: float, start: ArrayLike | None) -> int:
        return self._spreading(start).time_to(eps)

    def distance(self, t: ArrayLike, start: ArrayLike | None = None) -> Any:
        """The total variation distance from the stationary law after `t` steps, which may be an array.

        Args:
            t: Whole numbers.
            start: The index of a state, or weights for all. ``None`` is the worst state at each time.
        """
        times, places = np.unique(floats("t", t), return_inverse=True)
        found = (
            self._distances([count_of("t", time, 0, 2**43) for time in times.tolist()], start)
            if len(times)
            else []
        )
        distances = np.array(found)[places].reshape(np.shape(t))
        return distances if distances.ndim else float(distances)

    def mixing_time(self, eps: float = 0.25, start: ArrayLike | None = None) -> int:
        """The fewest steps after which the `distance` is at most `eps`."""
        if not 1e-12 <= eps <= 1:
            raise ValueError(f"eps must be from 1e-12 to 1, got {eps}")
        self._ensure_ergodic("a mixing time")
        return self._time_to(eps, start)

    def autocorrelation_time(self, observable: ArrayLike | str) -> float:
        """Steps per independent sample of a function of the state: 1 + 2 x the sum of its autocorrelations.

        Args:
            observable: A value for each state, or the name of one of `observables`.
        """
        if isinstance(observable, str) and observable not in self.observables:
            raise ValueError(
                f"unknown observable '{observable}'. Available: {', '.join(self.observables) or 'none'}"
            )
        values = self.observables[observable] if isinstance(observable, str) else observable
        values = floats("observable", np.asarray(values) * 1)
        if values.shape != (self.size,) or not np.isfinite(values).all():
            raise ValueError(
                f"observable must have a finite value for each of {self.size} states, got {values.shape}"
            )
        kept, rows = self._recurrent
        law, values = self._law[kept], values[kept]
        if np.ptp(values) <= 1e-14 * abs(values).max():
            raise ValueError("this observable is constant, so it has no autocorrelation time")
        centred = (values - law @ values) / np.ptp(values)
        future = _systems.solve(rows, centred, int(law.argmax()))
        if not abs(future).max() < 1e12:
            raise RuntimeError(
                "this autocorrelation time is over 1e12 steps, which is beyond double precision"
            )
        return max(float(2 * (law * centred) @ future / (law @ centred**2) - 1), 0.0)

    def __repr__(self) -> str:
        return f"<MarkovChain on {self.size} states>"
