"""Draws that count with weights."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Floats, floats
from .estimates import Estimate
from .trace import Quantity, Trace

# The jackknife leaves out at most so many blocks of independent draws.
_BLOCKS = 512


class Weighted(Trace):
    """A trace whose arrays follow the model's law only with their weights, which all estimates apply.

    Errors come from the scatter of the replicas. With only one, its draws are taken to be independent.

    Attributes:
        log_weights: Of shape (replicas, draws). The mean of the weights estimates the partition function.
    """

    _FORMAT = "nrmc weighted trace"

    def __init__(self, draws: Mapping[str, ArrayLike], *, log_weights: ArrayLike, **rest: Any) -> None:
        super().__init__(draws, **rest)
        self.log_weights = np.atleast_2d(floats("log_weights", log_weights))
        if any(array.shape[:2] != self.log_weights.shape for array in self.values()):
            raise ValueError(f"there must be a weight for each draw, got the shape {self.log_weights.shape}")
        if not np.isfinite(largest := self.log_weights.max()):
            raise ValueError(
                f"the weights must be finite and not all zero, but the largest logarithm is {largest}"
            )

    @property
    def weights(self) -> Floats:
        """The weights, scaled to the sum 1."""
        weights = np.exp(self.log_weights - self.log_weights.max())
        return np.asarray(weights / weights.sum())

    @property
    def ess(self) -> float:
        """The number of equal weights that would scatter as much."""
        return float(1 / np.square(self.weights).sum())

    @property
    def log_z(self) -> Estimate:
        """The logarithm of the partition function."""
        shares, peak = self._sums(np.ones(self.log_weights.shape)), self.log_weights.max()
        error = math.sqrt(len(shares) * shares.var(ddof=1)) if len(shares) > 1 else math.nan
        mean = peak + np.log(np.exp(self.log_weights - peak).mean())
        return Estimate(mean, error, self.log_weights.size / self.ess, self.ess, math.nan, not self.doubts)

    def _sums(self, values: NDArray[Any]) -> NDArray[Any]:
        """The weighted sum in each of some independent blocks. A draw of no weight may have any value."""
        weights = self.weights.reshape(self.log_weights.shape + (1,) * (values.ndim - 2))
        terms = weights * np.where(weights > 0, values, 0)
        if not np.isfinite(terms).all():
            raise ValueError("a draw with a weight is not finite, so there is no mean")
        if len(terms) > 1:
            return np.asarray(terms.sum(axis=1))
        count = terms.shape[1]
        return np.add.reduceat(
            terms[0], np.linspace(0, count, min(count, _BLOCKS), endpoint=False).astype(int)
        )

    def _jackknife(self, function: Callable[..., ArrayLike], *series: NDArray[Any]) -> tuple[Any, Any]:
        """The function of the means, and its error."""
        shares, sums = self._sums(np.ones(self.log_weights.shape)), [self._sums(one) for one in series]
        means = [one.sum(axis=0) for one in sums]
        with np.errstate(invalid="ignore", divide="ignore"):
            others = [
                [(mean - one[k]) / (1 - share) for mean, one in zip(means, sums, strict=True)]
                for k, share in enumerate(shares)
            ]
            variance = np.var([np.asarray(function(*rest)) for rest in others], axis=0) * (len(shares) - 1)
        return np.asarray(function(*means)), np.sqrt(variance)

    def _estimate(self, mean: NDArray[Any], error: Any, ess: Any) -> Estimate:
        with np.errstate(invalid="ignore", divide="ignore"):
            tau = self.log_weights.size / ess
        reliable = np.isfinite(error) & (error > 1e-13 * abs(mean))
        return self._doubted(Estimate(mean, error, tau, ess, np.full(mean.shape, np.nan), reliable))

    def _mean(self, values: NDArray[Any]) -> Estimate:
        mean, error = self._jackknife(lambda mean: mean, values)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            return self._estimate(mean, error, self._sums(abs(values - mean) ** 2).sum(axis=0) / error**2)

    def jackknife(self, function: Callable[..., ArrayLike], *quantities: Quantity) -> Estimate:
        """`function` of the weighted means of `quantities`."""
        mean, error = self._jackknife(function, *map(self._evaluate, quantities))
        return self._estimate(mean, error, np.full(mean.shape, np.nan))

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"log_weights": self.log_weights}

    def to_xarray(self) -> Any:
        """As for a `Trace`, with the further variable ``weight``."""
        return super().to_xarray().assign(weight=(("chain", "draw"), self.weights))

    def to_arviz(self) -> Any:
        """ArviZ knows no weights, so this raises `TypeError`."""
        raise TypeError("ArviZ would ignore the weights of these draws: use estimate, or to_xarray")
