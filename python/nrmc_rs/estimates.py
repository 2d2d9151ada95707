"""Means and functions of means, with error bars."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core

# The jackknife leaves out blocks, about this many over all replicas.
_BLOCKS = 1024


@dataclass(frozen=True, repr=False, eq=False)
class Estimate:
    """A mean with its error. Each field is a number, or an array with the shape of one draw.

    Attributes:
        mean: The mean over all draws of all replicas.
        error: Its Monte Carlo standard error; for a complex mean, of both parts in quadrature.
        tau: Draws per independent sample: 1 + 2 x the sum of the autocorrelations.
        ess: The effective sample size: all draws over `tau`.
        r_hat: Split R-hat, which is near 1 if the halves of all replicas agree.
        reliable: False if the run is too short for its own `tau`, the replicas disagree, or nothing varied.
    """

    mean: Any
    error: Any
    tau: Any
    ess: Any
    r_hat: Any
    reliable: Any

    def __post_init__(self) -> None:
        for field in fields(self):
            value = np.asarray(getattr(self, field.name))
            object.__setattr__(self, field.name, value if value.ndim else value.item())

    @property
    def sd(self) -> Any:
        """The standard deviation of one draw; for a parameter, that of its posterior."""
        return np.where(self.error == 0, 0.0, self.error * np.sqrt(self.ess))[()]

    def __repr__(self) -> str:
        if np.ndim(self.mean):
            kinds = {"constant": self.error == 0, "UNRELIABLE": ~self.reliable & (self.error != 0)}
            mark = "".join(f", {are.sum()} of {are.size} {kind}" for kind, are in kinds.items() if are.any())
            with np.printoptions(threshold=12):
                return f"Estimate(mean={self.mean}, error={self.error}{mark})"
        mean, error = rounded(self.mean, self.error)
        mark = "" if self.reliable else ", UNRELIABLE"
        diagnostics = f"tau={self.tau:.3g}, ess={self.ess:.0f}, r_hat={self.r_hat:.3f}"
        return f"Estimate({mean} +/- {error}, {diagnostics}{mark})"


def rounded(mean: complex, error: float) -> tuple[str, str]:
    """A mean and its error as text, to the error's second digit."""
    if not 1e-9 < error < 1e6:
        return f"{mean:.8g}", f"{error:.2g}"
    digits = max(0, 1 - math.floor(math.log10(error)))
    return f"{mean:.{digits}f}", f"{error:.{digits}f}"


def stack(estimates: Sequence[Estimate]) -> Estimate:
    """Estimates of one shape as one estimate, along a new first axis."""
    return Estimate(
        *(np.array([getattr(one, field.name) for one in estimates]) for field in fields(Estimate))
    )


def as_draws(values: ArrayLike) -> NDArray[Any]:
    """Numbers as an array of shape (replicas, draws, ...). One axis alone is one replica."""
    draws = np.asarray(values)
    if draws.dtype.kind not in "biufc":
        raise TypeError(f"draws must be numbers, got an array of {draws.dtype}")
    if draws.ndim == 0 or (draws.ndim > 1 and len(draws) == 0):
        raise ValueError(f"draws must have the shape (replicas, draws, ...), got {draws.shape}")
    return np.atleast_2d(draws)


def estimate(draws: ArrayLike) -> Estimate:
    """The mean of correlated draws of shape (replicas, draws, ...), or of one series."""
    draws = as_draws(draws)
    if draws.dtype.kind == "c":
        return _join_parts(estimate(draws.real), estimate(draws.imag), draws.shape[0] * draws.shape[1])
    shape = draws.shape[2:]
    entries = draws.astype(np.float64, copy=False).reshape(*draws.shape[:2], math.prod(shape))
    mean, error, tau, ess, r_hat, reliable = _core.estimate(np.moveaxis(entries, 2, 0)).T.reshape(6, *shape)
    return Estimate(mean, error, tau, ess, r_hat, reliable != 0)


def _join_parts(real: Estimate, imaginary: Estimate, count: int) -> Estimate:
    """A complex estimate. A part that is constant has no say."""
    parts = stack([real, imaginary])
    varies, error = parts.error != 0, np.hypot(real.error, imaginary.error)
    with np.errstate(invalid="ignore"):
        ess = np.where(varies, parts.error**2 * parts.ess, 0).sum(axis=0) / error**2
    reliable = (parts.reliable | ~varies).all(axis=0) & varies.any(axis=0)
    return Estimate(real.mean + 1j * imaginary.mean, error, count / ess, ess, np.fmax(*parts.r_hat), reliable)


def jackknife(function: Callable[..., ArrayLike], *series: ArrayLike) -> Estimate:
    """`function` of the means of `series`, each of shape (replicas, draws, ...).

    The error comes from leaving out one block at a time. The resulting changes go through `estimate`, so the
    blocks need not be independent. `r_hat` is the worst of the inputs'.
    """
    inputs = [as_draws(one) for one in series]
    if len({one.shape[:2] for one in inputs}) != 1:
        shapes = [one.shape for one in inputs]
        raise ValueError(f"jackknife needs one or more series with the same replicas and draws, got {shapes}")
    replicas, draws = inputs[0].shape[:2]
    count, estimates = replicas * draws, [estimate(one) for one in inputs]
    means = [np.asarray(one.mean)[()] for one in estimates]
    value = np.asarray(function(*means))
    if not np.isfinite(value).all() and draws >= 4:
        raise ValueError(f"the function of the means is {value}, so it has no error bar")
    if draws < 4:
        nan = np.full(value.shape, np.nan)
        return Estimate(value, nan, nan, nan, nan, np.zeros(value.shape, bool))

    def influence(replica: int, start: int, end: int) -> NDArray[Any]:
        """The draws' summed pull on the value, from leaving them out."""
        kept = count - (end - start)
        pairs = zip(means, inputs, strict=True)
        without = [mean - (one[replica, start:end] - mean).sum(axis=0) / kept for mean, one in pairs]
        return np.asarray(kept * (value - np.asarray(function(*without))))

    edges = np.linspace(0, draws, min(draws, max(_BLOCKS // replicas, 64)) + 1).astype(int)
    spans = list(zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True))
    blocks = np.array([[influence(replica, *span) for span in spans] for replica in range(replicas)])
    if len(spans) == draws:
        singles = blocks
    else:
        singles = np.array([[influence(r, start, start + 1) for start, _ in spans] for r in range(replicas)])
    blocked = estimate(blocks * (len(spans) / draws))
    with np.errstate(invalid="ignore", divide="ignore"):
        ess = singles.var(axis=(0, 1), ddof=1) / np.square(blocked.error)
        tau = count / ess
    worst = np.fmax.reduce(np.concatenate([np.ravel(one.r_hat) for one in estimates]))
    sound = all(np.all(one.reliable | (one.error == 0)) for one in estimates)
    r_hat = np.full(value.shape, worst)
    return replace(blocked, mean=value, tau=tau, ess=ess, r_hat=r_hat, reliable=blocked.reliable & sound)
