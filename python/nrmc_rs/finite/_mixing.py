"""How far a chain is from its stationary law, in total variation."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._arrays import Floats

# Powers of the matrix are taken for up to so many states. Laws are stepped if they have up to so many
# entries, and for up to so many products, which is a minute or two.
_MOST_SQUARED = 3000
MOST_ENTRIES = 1 << 26
_MOST_WORK = 1e11


class Spreading:
    """Laws that start from `starts`, as differences from the stationary law, which keep their digits."""

    def __init__(self, rows: Any, law: Floats, is_periodic: bool, starts: Floats) -> None:
        self.rows, self.law, self.is_periodic, self.differences = rows, law, is_periodic, starts - law
        n, work = len(law), len(starts) * (rows.nnz + 4 * len(law)) + 2e4
        self.can_square = n <= _MOST_SQUARED
        # The steps that take as long as ten squarings, or as long as may be.
        self.patience = int((n**3 / 2 if self.can_square else _MOST_WORK) / work)

    @staticmethod
    def _distance(differences: Floats) -> float:
        return min(float(abs(differences).sum(1).max()) / 2, 1.0)

    def _stepped(self) -> Iterator[float]:
        """The distance at the times from 0 to `patience`."""
        columns, differences = self.rows.T.tocsr(), np.ascontiguousarray(self.differences.T)
        for _ in range(self.patience + 1):
            yield self._distance(differences.T)
            differences = columns @ differences

    def _squares(self) -> Iterator[Floats]:
        """What 1, 2, 4, ... steps do to a difference."""
        if not self.can_square:
            raise ValueError(
                f"a chain of over {_MOST_SQUARED} states is followed step by step, and this one for at most "
                f"{self.patience} steps: give one `start`, or see the relaxation time"
            )
        power = self.rows.toarray() - (0 if self.is_periodic else self.law)
        while True:
            yield power
            power = power @ power
            if self.is_periodic:
                # Its powers never fade, and nor would their rounding.
                power /= power.sum(1, keepdims=True)
            # Numbers near underflow would slow the products a hundredfold.
            power[abs(power) < 1e-150] = 0

    def distances(self, times: list[int]) -> list[float]:
        """At rising times."""
        if times[-1] <= self.patience * (1 + len(times) // 4 * self.can_square):
            self.patience = times[-1]
            wanted = set(times)
            return [distance for time, distance in enumerate(self._stepped()) if time in wanted]
        gaps, differences, found = np.diff([0, *times]).tolist(), self.differences, []
        powers = list(itertools.islice(self._squares(), max(gaps).bit_length()))
        for gap in gaps:
            for power in (power for bit, power in enumerate(powers) if gap >> bit & 1):
                differences = differences @ power
            found.append(self._distance(differences))
        return found

    def time_to(self, eps: float) -> int:
        """The first time at which the distance, which never grows, is at most `eps`."""
        for time, distance in enumerate(self._stepped()):
            if distance <= eps:
                return time
        powers = []
        for power in itertools.islice(self._squares(), 44):
            if self._distance(self.differences @ power) <= eps:
                break
            powers.append(power)
        else:
            raise ValueError("the mixing time is over 2^43 steps, which is beyond double precision")
        time, differences = 0, self.differences
        for bit, power in reversed(list(enumerate(powers))):
            if self._distance(later := differences @ power) > eps:
                time, differences = time + (1 << bit), later
        return time + 1
