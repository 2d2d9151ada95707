"""`sample` and `scan`."""

import numbers
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NoReturn, overload

from ._archive import PathLike, as_path
from ._call import Call, Outcome, Point
from ._executor import run_on
from ._progress import Progress
from .curve import Scan
from .model import Model
from .observables import Observe, as_observables
from .samplers import Sampler
from .simulation import Initial, configurations
from .trace import Trace

# Failed points that an error names.
_MOST_NOTES = 10

type _Place = tuple[str, Model, Initial | None]

_partial: Trace | Scan[Any] | None = None


def partial_result() -> Trace | Scan[Any] | None:
    """The draws so far of the latest run that Ctrl-C or an error cut short."""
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
    initial: Initial | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: float | None = None,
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
        initial: A configuration, an `io.Frame`, a `Trace` or a `Simulation`, or one per replica.
        threads: ``None`` is as many as CPU affinity and control groups allow. No result depends on it.
        progress: ``None`` shows a bar on long runs in a terminal or notebook.
        checkpoint: A folder to save the run in. The same call resumes from it, and more `draws` extend it.
        checkpoint_every: Seconds between saves. ``None`` is from 1 to 300, growing with the run.

    Raises:
        KeyboardInterrupt: On Ctrl-C. The draws so far are in the exception's ``trace``, and in
            `partial_result`. The same holds for an error in the middle of a run.
    """
    traces, _, error = _run(
        [("", model, initial)],
        sampler,
        observe,
        progress,
        None,
        checkpoint,
        draws=draws,
        interval=interval,
        warmup=warmup,
        replicas=replicas,
        seed=seed,
        threads=threads,
        checkpoint_every=checkpoint_every,
    )
    return traces[0] if error is None else fail(error, traces[0])


@overload
def scan[Key: Hashable](
    models: Mapping[Key, Model], sampler: Sampler | None = ..., **keywords: Any
) -> Scan[Key]: ...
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
    initial: Initial | Mapping[Any, Initial] | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: float | None = None,
    executor: Any = None,
) -> Scan[Any]:
    """Sample several models on one pool of threads. The keywords are those of `sample`.

    Args:
        models: Models by key, or a sequence of them, whose keys are 0, 1, 2, ... A point's draws depend on
            its key and the seed, and not on the other points.
        initial: As for `sample`, or a mapping from keys to that, such as an earlier scan.
        executor: A `concurrent.futures` executor or a Dask client. Each point is then a task, on `threads`
            threads or else one, and gives the same bits as here.

    Raises:
        Exception: The error of the first point that failed, once the others have finished. They are in the
            exception's ``trace``, and in `partial_result`.
    """
    keyed, points = points_of(models, initial)
    traces, failures, error = _run(
        points,
        sampler,
        observe,
        progress,
        executor,
        checkpoint,
        draws=draws,
        interval=interval,
        warmup=warmup,
        replicas=replicas,
        seed=seed,
        threads=threads,
        checkpoint_every=checkpoint_every,
    )
    keys = list(keyed)
    result = Scan({keys[k]: traces[k] for k in sorted(traces)})
    if error is None:
        return result
    for k in sorted(failures)[:_MOST_NOTES]:
        error.add_note(f"The point {keys[k]!r} failed: {failures[k]}")
    if len(failures) > _MOST_NOTES:
        error.add_note(f"So did {len(failures) - _MOST_NOTES} more.")
    fail(error, result)


def points_of(
    models: Mapping[Any, Model] | Iterable[Model], initial: Any
) -> tuple[dict[Any, Model], list[_Place]]:
    """The models by key, and each with the name of its streams and its start."""
    if not isinstance(models, Iterable):
        raise TypeError(f"models must be a mapping or a sequence of models, got {models!r:.80}")
    keyed: dict[Any, Model] = dict(models.items() if isinstance(models, Mapping) else enumerate(models))
    if not keyed:
        raise ValueError("a scan needs at least one model")
    by_key = isinstance(initial, Mapping) and not isinstance(initial, Trace)
    starts: Any = initial if by_key else dict.fromkeys(keyed, initial)
    if missing := [key for key in keyed if key not in starts]:
        raise ValueError(f"initial has no entry for the keys {missing}")
    return keyed, [(_stream_name(key), model, starts[key]) for key, model in keyed.items()]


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


def call_of(
    points: list[_Place],
    sampler: Sampler | None,
    observe: Observe | None,
    checkpoint: PathLike | None,
    **options: Any,
) -> Call:
    return Call(
        [
            Point(name, model, [] if start is None else configurations(start, model))
            for name, model, start in points
        ],
        sampler,
        None if observe is None else as_observables(observe),
        {**options, "checkpoint": None if checkpoint is None else as_path(checkpoint), "worker_of": None},
    )


def _run(
    points: list[_Place],
    sampler: Sampler | None,
    observe: Observe | None,
    progress: bool | None,
    executor: Any,
    checkpoint: PathLike | None,
    **options: float | None,
) -> Outcome:
    call = call_of(points, sampler, observe, checkpoint, **options)
    with Progress(progress) as bar:
        outcome = call.run(bar.report) if executor is None else run_on(executor, call, bar.report)
        bar.failed = outcome.error is not None
    return outcome


def fail(error: BaseException, result: Trace | Scan[Any]) -> NoReturn:
    global _partial
    _partial = error.trace = result  # type: ignore[attr-defined]
    error.add_note("The draws so far are in nrmc_rs.partial_result(), and in this exception's .trace.")
    raise error
