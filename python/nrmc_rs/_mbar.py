"""The multistate Bennett acceptance ratio, by pymbar, on decorrelated draws."""

import contextlib
import importlib
import importlib.util
import logging
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ._arrays import Floats
from ._extras import require
from .estimates import estimate

# Neighbours must share this much of their draws (Klimovich, Shirts and Mobley 2015).
_LEAST_OVERLAP = 0.03
# Draws are kept so many tau apart. That leaves a correlation of 0.05 if it decays exponentially.
_SPACING = 1.5
# More draws times states are thinned further, since pymbar holds several such arrays.
_MOST_ENTRIES = 2e7


@contextlib.contextmanager
def pymbar() -> Iterator[Any]:
    """The module, without its banners, and without its switching the caller's JAX to 64 bits for good."""
    logger = logging.getLogger("pymbar")
    with contextlib.ExitStack() as stack:
        if importlib.util.find_spec("jax"):
            stack.enter_context(importlib.import_module("jax").enable_x64())
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        yield require("pymbar", "umbrella")


def decorrelated(draws: Sequence[Floats], is_coupled: bool, states: int) -> tuple[list[Floats], list[int]]:
    """For each state's draws of shape (replicas, draws, quantities), rows that are nearly independent.

    Also returns the states whose autocorrelation times are not to be trusted.
    """
    centred = [one - one.mean(axis=(0, 1)) for one in draws]
    found = [estimate(np.concatenate([one, one**2], axis=2)) for one in centred]
    taus = [np.nanmax(one.tau, initial=1) for one in found]
    if is_coupled:
        # Swaps make each rung forget fast, even where the ladder as a whole does not.
        whole = estimate(sum(one / np.maximum(one.std(axis=(0, 1)), 1e-300) for one in centred))
        taus = [max(*taus, np.nanmax(whole.tau, initial=1))] * len(taus)
    least = math.ceil(sum(one[..., 0].size for one in draws) * states / _MOST_ENTRIES)
    strides = [max(least, 1 if tau < 1.1 else math.ceil(_SPACING * tau)) for tau in taus]
    rows = [one[:, ::stride].reshape(-1, one.shape[2]) for one, stride in zip(draws, strides, strict=True)]
    # The spacing leaves room for a tau that is only roughly known.
    sound = [one.reliable | (one.error == 0) | ((one.r_hat < 1.02) & (one.ess > 400)) for one in found]
    return rows, [k for k, one in enumerate(sound) if not one[: draws[0].shape[2]].all()]


def solved(module: Any, energies: Floats, counts: list[int], names: list[str], advice: str) -> Any:
    """The estimator for the energies over kT of all rows in each state. Neighbours must overlap."""
    edges, differences = np.cumsum([0, *counts]), [0.0]
    for k in range(len(counts) - 1):
        works, (low, middle, high) = energies[k + 1] - energies[k], edges[k : k + 3]
        forth, back = works[low:middle], -works[middle:high]
        with np.errstate(all="ignore"):
            difference = (
                module.bar(forth, back, compute_uncertainty=False)["Delta_f"]
                if forth.min() <= -back.min()
                else np.nan
            )
            overlap = np.exp(-np.logaddexp(0, forth - difference)).mean()
        if not overlap >= _LEAST_OVERLAP:
            raise ValueError(
                f"{names[k]} and {names[k + 1]} do not overlap: they share {np.nan_to_num(overlap):.1%} "
                f"of their draws, and {_LEAST_OVERLAP:.0%} is needed. {advice}"
            )
        differences.append(difference)
    # From so near a start, Newton's method needs a few steps.
    protocol = [{"method": "adaptive", "tol": 1e-9, "options": {"min_sc_iter": 0, "maxiter": 200}}]
    return module.MBAR(energies, counts, initial_f_k=np.cumsum(differences), solver_protocol=protocol)
