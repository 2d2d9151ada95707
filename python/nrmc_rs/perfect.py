"""Perfect samples: exact and independent draws, by coupling from the past."""

# Some types are not imported at run time, and inspect.signature would fail on them.
from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, floats
from .model import Model
from .observables import Observable, Observe, as_observables
from .spins import Ising
from .trace import Trace

if TYPE_CHECKING:
    from .finite import MarkovChain

__all__ = ["Strauss", "forward", "sample"]

_DIMENSIONS = {"positions": ("point", "axis")}


class Strauss(Model):
    """Any number of points in a periodic box, with the density ``intensity**points * gamma**pairs``.

    Only `nrmc_rs.perfect.sample` draws from it. It observes the ``count`` of points and their ``positions``,
    which are filled up with NaN to the largest count.

    Args:
        intensity: The activity, which would be the mean density of points that did not interact.
        radius: A pair counts if its nearest images are closer than this.
        gamma: From 1, for no interaction, to 0, for hard disks or spheres of the diameter `radius`.
        box: One to three sides, or one number for a square.
    """

    _dimensions = _DIMENSIONS
    _refusal = "a Strauss process has no Markov chain here, so use nr.perfect.sample"
    _handle: _core.Strauss
    intensity: float
    radius: float
    gamma: float
    box: Floats

    def __init__(self, intensity: float, radius: float, gamma: float, box: ArrayLike = 1.0) -> None:
        box = floats("box", np.full(2, box) if np.ndim(box) == 0 else np.ravel(box))
        handle = _core.Strauss(intensity, radius, gamma, box.tolist())
        arguments = {"intensity": float(intensity), "radius": float(radius), "gamma": float(gamma)}
        self._freeze(arguments | {"box": box}, _handle=handle)

    @property
    def observables(self) -> tuple[str, ...]:
        """The names that `observe` accepts."""
        return ("count", "positions")


def sample(
    model: Ising | Strauss | MarkovChain,
    draws: int = 1000,
    seed: int | None = None,
    *,
    observe: Observe | None = None,
    limit: int | None = None,
    threads: int | None = None,
) -> Trace:
    """Exact and independent draws, as a trace of one replica.

    Args:
        model: An `Ising` model without frustration, a `Strauss` process, or a `finite.MarkovChain`.
        draws: Their number. More of them begin with the same ones.
        seed: ``None`` draws a fresh one, which ``trace.seed`` records.
        observe: Names or `Observable` objects. ``None`` is the energy, magnetizations and ``spins``;
            ``count`` and ``positions``; or the index of the ``state``.
        limit: The most sweeps, lifetimes or steps into the past. ``None`` depends on the model's size.
        threads: ``None`` is as many as CPU affinity and control groups allow. No result depends on it.

    Raises:
        RuntimeError: If a draw has not coalesced within the limit. No draws are returned then, nor after
            Ctrl-C, since those that finish early are a biased choice.
    """
    call, start = _core.Perfect(draws, seed, limit, threads), time.process_time()
    fields: dict[str, Any] = {"model": model}
    if isinstance(model, Ising):
        default = ["energy", "magnetization", "abs_magnetization", "spins"]
        fields |= _spins(call, model, _wanted(observe, default, model.observables))
    elif isinstance(model, Strauss):
        fields["draws"] = _points(call, model, [one.name for one in _wanted(observe, model.observables)])
    else:
        _wanted(observe, ["state"])
        fields = {"draws": {"state": call.finite(*_arrows(model), False)[0]}}
    return Trace(**fields, stats={"cpu_seconds": np.array([time.process_time() - start])}, seed=call.seed())


def forward(
    chain: MarkovChain,
    draws: int = 1000,
    seed: int | None = None,
    *,
    limit: int | None = None,
    threads: int | None = None,
) -> Trace:
    """The ``time`` and the ``state`` at which all starts of a finite chain meet, as they go forwards.

    Each state draws its own arrow at each step. The states are **biased**, which is why `sample` goes
    backwards. The arguments are those of `sample`.
    """
    call = _core.Perfect(draws, seed, limit, threads)
    states, times = call.finite(*_arrows(chain), True)
    return Trace({"state": states, "time": times}, seed=call.seed())


def _wanted(observe: Observe | None, default: Any, with_settings: Any = ()) -> list[Observable]:
    wanted = as_observables(default if observe is None else observe)
    for one in wanted:
        if one.function is not None or one.every != 1:
            raise ValueError("perfect draws take no functions and no `every`: apply those to the trace")
        if not with_settings and (one.name not in default or one.settings):
            raise ValueError(f"this model observes {' and '.join(default)}, with no settings; got {one}")
    return wanted


def _spins(call: _core.Perfect, model: Ising, wanted: list[Observable]) -> dict[str, Any]:
    requests = [one._request(list) for one in wanted]
    series = call.ising(model.couplings._core, model.temperature, model.field, requests)
    named = {one.name: found for one, found in zip(wanted, series, strict=True)}
    axes = {name: axis for name, (_, axis) in named.items() if axis is not None}
    return {
        "draws": {name: values for name, (values, _) in named.items()},
        "axes": {name: label for name, (label, _) in axes.items()},
        "coords": {label: np.array(values) for label, values in axes.values()},
    }


def _points(call: _core.Perfect, model: Strauss, names: list[str]) -> dict[str, Any]:
    lengths, coordinates = call.strauss(model._handle, "positions" in names)
    found: dict[str, Any] = {"count": (counts := lengths // len(model.box))}
    if "positions" in names:
        found["positions"] = np.full((1, len(counts), counts.max(), len(model.box)), np.nan)
        found["positions"][0, np.arange(counts.max()) < counts[:, None]] = coordinates.reshape(
            -1, len(model.box)
        )
    return {name: found[name] for name in names}


def _arrows(chain: Any) -> tuple[Any, Any, Floats]:
    from .finite import MarkovChain

    if not isinstance(chain, MarkovChain):
        raise TypeError(
            f"coupling needs a finite.MarkovChain, or from the past also Ising or Strauss; got {chain!r:.80}"
        )
    chain._ensure_ergodic("coupling")
    rows = chain._sparse
    return rows.indptr.astype(np.uintp), rows.indices.astype(np.uint32), rows.data
