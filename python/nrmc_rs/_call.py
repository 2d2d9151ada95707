"""One call of `sample` or `scan`, on its way to Rust and back."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import Floats
from .model import Model, model_core
from .observables import Observable
from .samplers import Sampler, sampler_core, sampler_named
from .simulation import Simulation
from .trace import Trace

if TYPE_CHECKING:
    from ._core import _Given, _Point, _Request


class Point(NamedTuple):
    stream: str
    model: Model
    initial: list[_Given]


class Outcome(NamedTuple):
    """What came of the points, by their index, and the error that is to be raised."""

    traces: dict[int, Trace]
    failures: dict[int, str]
    error: BaseException | None


@dataclass(frozen=True)
class Call:
    points: list[Point]
    sampler: Sampler | None
    observables: list[Observable] | None
    options: dict[str, Any]

    def arguments(self) -> tuple[list[_Point], _core.Sampler | None, dict[str, Any]]:
        return [self._convert(*point) for point in self.points], sampler_core(self.sampler), self.options

    def _convert(self, stream: str, model: Model, initial: list[_Given]) -> _Point:
        count = 1 if self.options["checkpoint"] is None else 4
        return stream, model_core(model), requests(self.observables, model, self.sampler, count), initial

    def run(self, report: Callable[[int, float, bool], None]) -> Outcome:
        """Run the points in this process."""
        results, error = _core.run(*self.arguments(), report)
        failures = {k: failure for k, fields in enumerate(results) if (failure := fields.pop("failure"))}
        traces = {k: trace_of(self.points[k].model, **fields) for k, fields in enumerate(results)}
        return Outcome(traces, failures, error)


def requests(
    observables: list[Observable] | None, model: Model, sampler: Sampler | None, count: int = 1
) -> list[_Request] | None:
    """Observables as Rust takes them. Callbacks are tried on so many examples."""
    examples = functools.cache(lambda: _examples(model, sampler, count))
    return None if observables is None else [one._request(examples) for one in observables]


def _examples(model: Model, sampler: Sampler | None, count: int) -> list[Floats]:
    """Configurations to try callbacks on: a start, and later ones that are less regular."""
    simulation = Simulation(model, sampler, seed=0)
    examples = [simulation.configuration]
    while len(examples) < count:
        simulation.warm_up(8)
        examples.append(simulation.configuration)
    return examples


def recorded(series: list[Any]) -> dict[str, Any]:
    """The arguments of a trace that hold these series."""
    coords: dict[str, Floats] = {}
    axes = {}
    # In a fixed order, so that which observable keeps a shared name does not depend on `observe`.
    for name, _, _, axis in sorted(series, key=lambda one: one[0], reverse=True):
        if axis is not None:
            label, values = axis
            axes[name] = label if np.array_equal(coords.get(label, values), values) else f"{label}_{name}"
            coords[axes[name]] = values
    draws, every = ({one[0]: one[k] for one in series} for k in (2, 1))
    return {"draws": draws, "coords": coords, "axes": axes, "every": every}


def trace_of(
    model: Model, series: list[Any], stats: list[dict[str, float]], sampler: Any, **rest: Any
) -> Trace:
    return Trace(
        **recorded(series),
        stats={name: np.array([replica[name] for replica in stats]) for one in stats[:1] for name in one},
        model=model,
        sampler=sampler_named(*sampler),
        **rest,
    )
