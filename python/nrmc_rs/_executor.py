"""A scan whose points run on an executor."""

import concurrent.futures
import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from . import _core
from ._call import Call, Outcome
from .trace import Trace

# The scans of this process that were given up, so that their points on its threads stop too.
_abandoned: set[str] = set()


class _Task:
    """One point. It is a plain object, so that Dask does not look for keys and futures in its arguments."""

    def __init__(self, call: Call, scan: str) -> None:
        self.call, self.scan = call, scan

    def _report(self, *_: object) -> None:
        if self.scan in _abandoned:
            raise concurrent.futures.CancelledError

    def run(self) -> Trace:
        outcome = self.call.run(self._report)
        if outcome.error is not None:
            raise outcome.error
        return outcome.traces[0]

    def __call__(self) -> Trace | None:
        """The trace; or None if it is too large to send, and is to be opened from the checkpoint."""
        trace = self.run()
        return trace if all(array.flags.writeable for array in trace.values()) else None


def run_on(executor: Any, call: Call, report: Callable[[int, float, bool], None]) -> Outcome:
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor(pure=False)
    if not callable(getattr(executor, "submit", None)) or isinstance(executor, type):
        raise TypeError(
            f"executor must be a concurrent.futures executor or a Dask client, got {executor!r:.80}"
        )

    def delegate(seed: int) -> Outcome:
        # An executor has as many workers as it wants tasks at once, so a task takes one core.
        options = call.options | {
            "seed": seed,
            "worker_of": len(call.points),
            "threads": call.options["threads"] or 1,
        }
        scan = secrets.token_hex()
        tasks = [_Task(replace(call, points=[point], options=options), scan) for point in call.points]
        return _gather(executor, tasks, report)

    return _core.claim(*call.arguments(), delegate)


def _gather(executor: Any, tasks: list[_Task], report: Callable[[int, float, bool], None]) -> Outcome:
    traces: dict[int, Trace] = {}
    errors: dict[int, BaseException] = {}
    pending: dict[concurrent.futures.Future[Trace | None], int] = {}
    interruption, sweeps = None, 0
    try:
        # Large points go first, so that small ones fill the workers at the end.
        for k in sorted(range(len(tasks)), key=lambda k: -tasks[k].call.points[0].model._core.size()):
            try:
                pending[executor.submit(tasks[k])] = k
            except Exception as error:
                errors[k] = error
        while pending:
            for future in concurrent.futures.wait(pending, timeout=0.1).done:
                k = pending.pop(future)
                try:
                    trace = future.result()
                    traces[k] = trace = tasks[k].run() if trace is None else trace
                    sweeps += trace.replicas * ((trace.warmup or 0) + (trace.interval or 0) * trace.draws)
                except Exception as error:
                    errors[k] = error
            report(sweeps, 1 - len(pending) / len(tasks), False)
    except BaseException as error:
        interruption = error
        _abandoned.add(tasks[0].scan)
        for future in pending:
            future.cancel()
    failures = {k: str(error) or repr(error) for k, error in errors.items()}
    return Outcome(traces, failures, interruption or next(iter(errors.values()), None))
