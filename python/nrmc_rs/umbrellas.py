"""Umbrella sampling, and the free energy along its coordinate."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _mbar
from ._arrays import Floats, floats
from .bias import Biased, Magnetization, ReactionCoordinate
from .curve import Scan
from .estimates import Estimate
from .model import Model, model_core
from .observables import Observe, as_observables
from .running import scan
from .samplers import Sampler
from .spins import Ising
from .tempering import parallel_tempering

_NAME = "reaction_coordinate"
# The independent draws that a reliable bin needs.
_FEWEST = 10
_MOST_BINS = 1000


def umbrella(
    model: Model,
    along: ReactionCoordinate,
    centres: ArrayLike,
    stiffness: ArrayLike | None = None,
    sampler: Sampler | None = None,
    *,
    exchange: bool = False,
    observe: Observe = (),
    **keywords: Any,
) -> Scan[float]:
    """Sample a `Biased` window at each centre, for `free_energy_profile`. The other keywords are `scan`'s.

    Args:
        model: Spins, soft particles or a density.
        along: `Magnetization`, `Distance` or `Coordinate`.
        centres: Of the windows, in rising order. They are the keys of the result.
        stiffness: One for all, or one for each. ``None`` is 2 kT over the squared spacing of the centres.
        exchange: Let neighbouring windows swap configurations, by `parallel_tempering`.
        observe: What to record beside ``reaction_coordinate``.
    """
    centres = floats("centres", centres)
    if centres.ndim != 1 or len(centres) < 2 or not np.all(np.diff(centres) > 0):
        raise ValueError(f"centres must be two or more numbers in rising order, got {centres}")
    if stiffness is None:
        stiffness = 2 * model_core(model).temperature() / np.gradient(centres) ** 2
    if (stiffness := floats("stiffness", stiffness)).shape not in ((), centres.shape):
        raise ValueError(f"stiffness must be one number or {len(centres)}, got the shape {stiffness.shape}")
    pairs = zip(centres.tolist(), np.broadcast_to(stiffness, centres.shape).tolist(), strict=True)
    windows = {centre: Biased(model, along, centre, own) for centre, own in pairs}
    others = [one for one in as_observables(observe) if one.name != _NAME]
    run: Any = parallel_tempering if exchange else scan
    result: Scan[float] = run(windows, sampler, observe=[_NAME, *others], **keywords)
    return result


@dataclass(frozen=True, eq=False)
class Profile:
    """The free energy along a reaction coordinate, without the bias.

    Attributes:
        x: The centres of the bins.
        edges: Their edges.
        free_energy: For each, minus the logarithm of the mean probability density in it, which is normalised
            over all the bins. That is in kT. It is infinite and unreliable for an empty bin.
        doubts: Reasons for which no bin is reliable.
    """

    x: Floats
    edges: Floats
    free_energy: Estimate
    doubts: tuple[str, ...]


def free_energy_profile(windows: Scan[Any], bins: int | ArrayLike | None = None) -> Profile:
    """The profile of a scan of `Biased` windows, by MBAR. It needs the extra ``umbrella``.

    Args:
        windows: What `umbrella` returns.
        bins: Edges, or a number of bins between the outer windows' means. ``None`` is two for each window,
            and for Ising spins a whole number of flips wide.

    Raises:
        ValueError: If two neighbouring windows do not overlap.
    """
    models = _models(windows)
    traces, thermal = (
        [windows[key] for key in models],
        model_core(first := next(iter(models.values()))).temperature(),
    )
    edges = _edges(first, [float(trace[_NAME].mean()) for trace in traces], bins)
    rows, unsound = _mbar.decorrelated(
        [trace[_NAME][..., None] for trace in traces], windows._is_coupled, len(traces) + len(edges)
    )
    x = np.concatenate(rows)[:, 0]
    energies = np.array([one.stiffness / (2 * thermal) * (x - one.centre) ** 2 for one in models.values()])
    inside = (edges[:-1, None] <= x) & (x < edges[1:, None])
    filled = (counts := inside.sum(axis=1)) > 0
    if not filled.any():
        raise ValueError(f"no draw lies between {edges[0]} and {edges[-1]}")
    names = [f"the window at {one.centre:g}" for one in models.values()]
    with _mbar.pymbar() as module:
        advice = "Add one between them, or change the stiffness."
        mbar = _mbar.solved(module, energies, list(map(len, rows)), names, advice)
        # Each bin is a state that has walls and no bias, and so are all of them together.
        found = mbar.compute_perturbed_free_energies(
            np.where(np.r_[[inside.any(axis=0)], inside[filled]], 0, np.inf)
        )
    mean, error, unknown = np.log(np.diff(edges)), np.full(len(counts), np.nan), np.full(len(counts), np.nan)
    mean[~filled], error[filled] = np.inf, found["dDelta_f"][0, 1:]
    mean[filled] += found["Delta_f"][0, 1:]
    doubts = [*dict.fromkeys(doubt for trace in traces for doubt in trace.doubts)]
    doubts += [f"In {names[k]}, the run is too short or the replicas disagree." for k in unsound]
    free_energy = Estimate(mean, error, unknown, counts * 1.0, unknown, (counts >= _FEWEST) & (not doubts))
    return Profile((edges[:-1] + edges[1:]) / 2, edges, free_energy, tuple(doubts))


def _models(windows: Scan[Any]) -> dict[Hashable, Biased]:
    """By rising centre."""
    pairs = [(key, trace.model) for key, trace in windows.items()] if isinstance(windows, Scan) else []
    models = {key: model for key, model in pairs if isinstance(model, Biased)}
    if not models or len(models) < len(pairs):
        raise TypeError(f"expected a scan of Biased models, such as umbrella returns, got {windows!r:.80}")
    first, *others = models.values()
    if any((one.model, one.along) != (first.model, first.along) for one in others):
        raise ValueError("the windows must be of one model, at one temperature, along one coordinate")
    return dict(sorted(models.items(), key=lambda pair: pair[1].centre))


def _edges(window: Biased, means: list[float], bins: int | ArrayLike | None) -> Floats:
    low, high, count = min(means), max(means), 2 * len(means)
    if bins is None and isinstance(window.model, Ising) and window.along == Magnetization():
        # Halfway between the values that the magnetization can have.
        n = window.model.n
        first, last = np.floor((low + 1) * n / 2), np.ceil((high + 1) * n / 2)
        flips = max(1, (last - first) // count)
        return floats("bins", (2 * np.arange(first, last + 2, flips) - 1) / n - 1)
    if (given := floats("bins", count if bins is None else bins)).ndim == 0 and 1 <= given <= _MOST_BINS:
        given = np.linspace(low, high, int(given) + 1)
    if given.ndim != 1 or not 2 <= len(given) <= _MOST_BINS + 1 or not np.all(np.diff(given) > 0):
        raise ValueError(
            f"bins must be a count up to {_MOST_BINS}, or as many rising edges, got {bins!r:.80}"
        )
    return given
