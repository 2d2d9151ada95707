"""The top-to-random shuffle."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._arrays import Floats, count_of
from ..trace import Trace
from ._graph import stochastic
from .chain import MarkovChain
from .makers import of_choices

_MOST_CARDS = 1000
# The matrix and the states are built for so many.
_MOST_LISTED = 9


def top_to_random(n: int) -> TopToRandom:
    """The shuffle of `n` cards that puts the top one back at any place, the top included."""
    return TopToRandom(n)


def _shuffled(decks: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
    """Each deck after its top card has gone to its place."""
    slots, places = np.arange(decks.shape[1]), places[:, None]
    return np.take_along_axis(decks, np.where(slots == places, 0, slots + (slots < places)), 1)


class TopToRandom(MarkovChain):
    """See `top_to_random`. The states are the decks from the top down, in lexicographic order.

    Distances, times and degeneracies come from closed forms, for up to 1,000 cards. All that lists the states
    needs nine cards or fewer.
    """

    def __init__(self, n: int) -> None:
        self.n, self.observables = count_of("n", n, 1, _MOST_CARDS), {}

    @property
    def size(self) -> int:
        return math.factorial(self.n)

    @cached_property
    def _states(self) -> NDArray[Any]:  # type: ignore[override]
        if self.n > _MOST_LISTED:
            raise ValueError(
                f"{self.n} cards have too many states to list: the limit is {_MOST_LISTED}. Their distance, "
                "mixing_time, relaxation_time and degeneracies need no list"
            )
        return np.array(list(itertools.permutations(range(self.n))))

    @cached_property
    def _matrix(self) -> Any:
        decks, digits = self._states, self.n ** np.arange(self.n)[::-1]
        reached = (_shuffled(decks, np.full(len(decks), place)) @ digits for place in range(self.n))
        targets = np.column_stack([np.searchsorted(decks @ digits, codes) for codes in reached])
        return stochastic("P", of_choices(targets, 1 / self.n))

    def is_irreducible(self) -> bool:
        return True

    def period(self) -> int:
        return 1

    def degeneracies(self) -> list[int]:
        """How often each of 0, 1 / n, ..., 1 is an eigenvalue: the decks with so many cards in place."""
        derangements = [1, 0]
        for k in range(2, self.n + 1):
            derangements.append((k - 1) * (derangements[-1] + derangements[-2]))
        return [math.comb(self.n, k) * derangements[self.n - k] for k in range(self.n + 1)]

    def eigenvalues(self, count: int | None = None) -> Floats:
        count = len(self._states) if count is None else count_of("count", count, 1, min(self.size, 10**7))
        ends = np.minimum(np.cumsum([min(one, count) for one in self.degeneracies()[::-1]]), count)
        return np.repeat(np.arange(self.n, -1, -1) / self.n, np.diff(ends, prepend=0))

    def eigenvalue_errors(self, count: int | None = None) -> Floats:
        return 0 * self.eigenvalues(count)

    def relaxation_time(self) -> float:
        return max(self.n / 2, 1.0)

    def _all_distances(self) -> Iterator[float]:
        """At the times 0, 1, 2, ..., until they are lost in underflow (Diaconis, Fill and Pitman 1992).

        Backwards in time, the shuffle takes random cards to the top. If m cards were never taken, the deck is
        uniform among those whose bottom m cards are in order. So a deck's chance depends only on the length
        of the ordered run at its bottom. A run of over 100 is too rare among all decks to count.
        """
        untaken, runs = np.arange(self.n + 1), min(self.n, 100)
        law = (untaken == self.n) * 1.0
        orders = np.cumprod(np.maximum(untaken[: runs + 1], 1.0))
        shares = 1 / orders - np.r_[1 / orders[1:], 0]
        while law[2:].sum() > 1e-300:
            # 1 less a deck's chance over the uniform one, as sums that do not cancel in the end.
            longer = np.r_[np.cumsum(law[::-1])[::-1], 0][1 : runs + 2]
            yield float(shares @ np.maximum(longer - np.cumsum(law[: runs + 1] * (orders - 1)), 0))
            taken = law * untaken / self.n
            law = law - taken + np.r_[taken[1:], 0]

    def _distances(self, times: list[int], start: ArrayLike | None) -> list[float]:
        if start is not None:
            return super()._distances(times, start)
        found = list(itertools.islice(self._all_distances(), times[-1] + 1))
        return [found[time] if time < len(found) else 0.0 for time in times]

    def _time_to(self, eps: float, start: ArrayLike | None) -> int:
        if start is not None:
            return super()._time_to(eps, start)
        return sum(1 for _ in itertools.takewhile(lambda distance: distance > eps, self._all_distances()))

    def perfect_shuffles(self, draws: int = 1000, seed: int | None = None) -> Trace:
        """Shuffles until the card that began at the bottom has been put back, which leaves a uniform deck.

        The trace has each ``deck``, and the ``time`` that it took: n (1 + 1/2 + ... + 1/n) on average.
        """
        draws = count_of("draws", draws, 1, 10**8 // self.n)
        rng = np.random.default_rng(seed := _core.resolve_seed(seed))
        decks, times = np.tile(np.arange(self.n), (draws, 1)), np.zeros(draws, int)
        going = np.arange(draws)
        while len(going):
            goes_on = decks[going, 0] != self.n - 1
            decks[going] = _shuffled(decks[going], rng.integers(self.n, size=len(going)))
            times[going] += 1
            going = going[goes_on]
        return Trace({"deck": decks[None], "time": times}, seed=seed)

    def __repr__(self) -> str:
        return f"top_to_random({self.n})"
