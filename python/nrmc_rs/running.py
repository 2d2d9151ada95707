"""`sample` and `scan`."""

import functools
import numbers
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar, overload

import numpy as np

from . import _core
from ._arrays import Floats
from ._progress import Progress
from .curve import Key, Scan
from .model import Model, model_core
from .observables import Observe, as_observables
from .samplers import Sampler, sampler_core, sampler_named
from .simulation import Initial, Simulation, configurations
from .trace import Trace

Result = TypeVar("Result", Trace, Scan[Any])

_partial: Trace | Scan[Any] | None = None


def partial_result() -> Trace | Scan[Any] | None:
    """The draws so far of the latest `sample` or `scan` that Ctrl-C or an error cut short."""
    return _partial


def sample(
    model: Model,
    sampler: Sampler | None = None,
    *,
    draws: int = 1000,
    interval: int | None = None,
    warmup: int | None = None,
    replicas: int = 4,
    observe: Observe | None = None,
    seed: int | None = None,
    initial: "Initial | None" = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Trace:
    """Sample a model with independent replicas, in parallel.

    Args:
        model: What to sample.
        sampler: How to move. ``None`` is the fastest for the model.
        draws: Draws per replica.
        interval: Sweeps between draws, of about one event or trial per particle. ``None`` is automatic.
        warmup: Sweeps before the first interval, during which the sampler is tuned. ``None`` is automatic.
        replicas: Independent chains. With one, a run cannot notice that it is stuck.
        observe: Names, `Observable` objects or functions of the configuration; or functions by name. ``None``
            is the model's cheap observables.
        seed: ``None`` draws a fresh one, which ``trace.seed`` records.
        initial: A configuration, a `Trace` or a `Simulation`, or one per replica.
        threads: ``None`` is as many as CPU affinity and control groups allow. No result depends on it.
        progress: ``None`` shows a bar on long runs in a terminal or notebook.

    Raises:
        KeyboardInterrupt: On Ctrl-C. The draws so far are in the exception's ``trace``, and in
            `partial_result`. The same holds for an error in the middle of a run.
    """
    options = {
        "draws": draws,
        "interval": interval,
        "warmup": warmup,
        "replicas": replicas,
        "threads": threads,
    }
    return _run([("", model, initial)], sampler, options, observe, seed, progress, lambda traces: traces[0])


@overload
def scan(models: Mapping[Key, Model], sampler: Sampler | None = ..., **keywords: Any) -> Scan[Key]: ...
@overload
def scan(models: Iterable[Model], sampler: Sampler | None = ..., **keywords: Any) -> Scan[int]: ...
def scan(  # type: ignore[misc]
    models: Mapping[Any, Model] | Iterable[Model],
    sampler: Sampler | None = None,
    *,
    draws: int = 1000,
    interval: int | None = None,
    warmup: int | None = None,
    replicas: int = 4,
    observe: Observe | None = None,
    seed: int | None = None,
    initial: "Initial | Mapping[Any, Initial] | None" = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Scan[Any]:
    """Sample several models on one pool of threads. The keywords are those of `sample`.

    Args:
        models: Models by key, or a sequence of them, whose keys are 0, 1, 2, ... A point's draws depend on
            its key and the seed, and not on the other points.
        initial: As for `sample`, or a mapping from keys to that, such as an earlier scan.
    """
    if not isinstance(models, Iterable):
        raise TypeError(f"models must be a mapping or a sequence of models, got {models!r:.80}")
    keyed: dict[Any, Model] = dict(models.items() if isinstance(models, Mapping) else enumerate(models))
    if not keyed:
        raise ValueError("a scan needs at least one model")
    by_key = isinstance(initial, Mapping) and not isinstance(initial, Trace)
    starts: Any = initial if by_key else dict.fromkeys(keyed, initial)
    if missing := [key for key in keyed if key not in starts]:
        raise ValueError(f"initial has no entry for the keys {missing}")
    points = [(_stream_name(key), model, starts[key]) for key, model in keyed.items()]
    options = {
        "draws": draws,
        "interval": interval,
        "warmup": warmup,
        "replicas": replicas,
        "threads": threads,
    }
    return _run(
        points, sampler, options, observe, seed, progress, lambda t: Scan(dict(zip(keyed, t, strict=True)))
    )


def _stream_name(key: Hashable) -> str:
    """Text that is the same for equal keys, in every process."""
    if isinstance(key, tuple):
        return f"({', '.join(map(_stream_name, key))})"
    if isinstance(key, frozenset):
        return f"{{{', '.join(sorted(map(_stream_name, key)))}}}"
    if isinstance(key, numbers.Integral):
        return str(int(key))
    if isinstance(key, numbers.Real):
        return str(int(float(key))) if float(key).is_integer() else repr(float(key))
    if isinstance(key, str):
        return repr(str(key))
    if " at 0x" in repr(key):
        raise TypeError(f"the key {key!r} has no lasting name, so it cannot select a random stream")
    return repr(key)


def _run(
    points: "list[tuple[str, Model, Initial | None]]",
    sampler: Sampler | None,
    options: dict[str, int | None],
    observe: Observe | None,
    seed: int | None,
    progress: bool | None,
    collect: Callable[[list[Trace]], Result],
) -> Result:
    global _partial
    observables = None if observe is None else as_observables(observe)
    jobs = []
    for key, model, initial in points:
        core = model_core(model)
        example = functools.cache(functools.partial(_example, model, sampler))
        requests = None if observables is None else [one._request(example) for one in observables]
        jobs.append((key, core, requests, [] if initial is None else configurations(initial)))
    options = options | {"seed": _core.resolve_seed(seed)}
    bar, finished = Progress(progress), False
    try:
        bar.report(0, 0.0, True)
        results, failure = _core.run(jobs, sampler_core(sampler), options, bar.report)
        finished = failure is None
    finally:
        bar.close(finished)
    result = collect([_trace(model, **fields) for (_, model, _), fields in zip(points, results, strict=True)])
    if failure is None:
        return result
    _partial = failure.trace = result  # type: ignore[attr-defined]
    failure.add_note("The draws so far are in nrmc_rs.partial_result(), and in this exception's .trace.")
    raise failure


def _example(model: Model, sampler: Sampler | None) -> Floats:
    return Simulation(model, sampler, seed=0).configuration


def _trace(
    model: Model, series: list[Any], stats: list[dict[str, float]], sampler: Any, **rest: Any
) -> Trace:
    coords: dict[str, Any] = {}
    axes = {}
    # In a fixed order, so that which observable keeps a shared name does not depend on `observe`.
    for name, _, _, axis in sorted(series, key=lambda one: one[0], reverse=True):
        if axis is not None:
            label, values = axis
            axes[name] = label if np.array_equal(coords.get(label, values), values) else f"{label}_{name}"
            coords[axes[name]] = values
    return Trace(
        {name: values for name, _, values, _ in series},
        coords=coords,
        axes=axes,
        every={name: every for name, every, _, _ in series},
        stats={name: np.array([replica[name] for replica in stats]) for one in stats[:1] for name in one},
        model=model,
        sampler=sampler_named(*sampler),
        **rest,
    )
