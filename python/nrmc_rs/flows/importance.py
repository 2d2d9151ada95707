"""A flow's draws with their weights, and the verdict on those."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from .._arrays import Floats
from ..trace import Trace
from ..weighted import Weighted

_FEWEST_EFFECTIVE = 100
# From this shape of the tail, a mean of weights hardly converges (Vehtari et al. 2024).
_HEAVIEST_TAIL = 0.7


class Importance(Weighted):
    """Independent draws of a flow, as one replica. Estimates are weighted, and so are the model's.

    Attributes:
        pareto_k: The shape of the weights' tail. Over 0.7, a tail of any weight is a doubt.
        missed: The share of the check's samples that lie where the flow has not reached, if there was one.
    """

    _FORMAT = "nrmc importance trace"

    def __init__(self, draws: Mapping[str, ArrayLike], *, missed: float | None, **rest: Any) -> None:
        super().__init__(draws, **rest)
        self.missed, self.pareto_k = missed, pareto_k(self.weights.ravel())
        doubts = [*self.doubts]
        if self.ess < _FEWEST_EFFECTIVE:
            doubts.append(
                f"The weights leave {self.ess:.1f} effective draws, and {_FEWEST_EFFECTIVE} are needed."
            )
        # The shape knows no scale: a tail that moves no mean by a tenth of its error is harmless.
        if self.pareto_k > _HEAVIEST_TAIL and self.weights.max() > 0.1 / math.sqrt(self.ess):
            doubts.append(
                f"The weights have a heavy tail, with k = {self.pareto_k:.2f}. Train the flow further."
            )
        self.doubts = tuple(dict.fromkeys(doubts))

    @property
    def raw(self) -> Trace:
        """The same draws without their weights. They follow the flow, and not the model."""
        return Trace(self._arrays, coords=self.coords, axes=self.axes, seed=self.seed)

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"missed": self.missed}


def pareto_k(weights: Floats) -> float:
    """The shape of a generalised Pareto law that is fitted to the largest weights."""
    tail = np.sort(weights)[-1 - math.ceil(min(len(weights) / 5, 3 * math.sqrt(len(weights)))) :]
    excess = tail[tail > tail[0] * (1 + 1e-9)] - tail[0]
    return (
        float(stats.genpareto.fit(excess / np.median(excess), 0.3, floc=0, scale=1)[0])
        if len(excess) >= 5
        else math.nan
    )
