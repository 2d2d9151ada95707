"""A scan whose points run on an executor."""

import concurrent.futures
import contextlib
import secrets
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from . import _core
from ._call import Call, Outcome
from .trace import Trace

# Seconds between a task's looks for the stop file.
_LOOK = 0.2
# Seconds that an interrupted scan waits for its tasks: for all, and then for those that are still saving.
_PATIENCE = (0.7, 60.0)


class _Task:
    """One point. It is a plain object, so that Dask does not look for keys and futures in its arguments.

    Executors cannot stop a task that has started, so it stops itself when the file `stop` appears.
    """

    def __init__(self, call: Call, stop: Path) -> None:
        self.call, self.stop, self._looked = call, stop, -_LOOK

    def _report(self, *_: object) -> None:
        if time.monotonic() > self._looked + _LOOK:
            self._looked = time.monotonic()
            if self.stop.exists():
                raise concurrent.futures.CancelledError

    def run(self) -> Trace:
        self._report()
        outcome = self.call.run(self._report)
        if outcome.error is not None:
            raise outcome.error
        return outcome.traces[0]

    def __call__(self) -> Trace | None:
        """The trace; or None if it is too large to send, and is to be opened from the checkpoint."""
        trace = self.run()
        return trace if all(array.flags.writeable for array in trace.values()) else None


def run_on(executor: Any, call: Call, report: Callable[[int, float, bool], None]) -> Outcome:
    if isinstance(executor, type) or not callable(getattr(executor, "submit", None)):
        raise TypeError(
            f"executor must be a concurrent.futures executor or a Dask client, got {executor!r:.80}"
        )
    if hasattr(executor, "get_executor"):
        executor = executor.get_executor(pure=False)
    if isinstance(executor, concurrent.futures.ProcessPoolExecutor):
        # A pool forks at its first task. Workers that inherited the checkpoint's lock could outlive us.
        executor.submit(int)

    def delegate(seed: int) -> Outcome:
        # An executor has as many workers as it wants tasks at once, so a task takes one core.
        options = {"seed": seed, "worker_of": len(call.points), "threads": call.options["threads"] or 1}
        stop = Path(call.options["checkpoint"] or tempfile.gettempdir(), f"nrmc-{secrets.token_hex(8)}.stop")
        calls = (replace(call, points=[point], options=call.options | options) for point in call.points)
        return _gather(executor, [_Task(one, stop) for one in calls], report)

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
            # What this returns lacks the futures that a shutdown has cancelled.
            concurrent.futures.wait(pending, timeout=0.1)
            for future in [future for future in pending if future.done()]:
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
        _abandon(list(pending), tasks[0])
    failures = {k: str(error) or repr(error) for k, error in errors.items()}
    return Outcome(traces, failures, interruption or next(iter(errors.values()), None))


def _abandon(futures: list[concurrent.futures.Future[Any]], task: _Task) -> None:
    """Have the tasks save and stop. The stop file stays if some may not have seen it."""
    with contextlib.suppress(OSError):
        task.stop.touch()
    # Dask reports a running task as cancelled at once, so waiting comes first.
    late = concurrent.futures.wait(futures, _PATIENCE[0]).not_done
    running = [future for future in late if not future.cancel()]
    if not late:
        task.stop.unlink(missing_ok=True)
    elif task.call.options["checkpoint"] is not None:
        concurrent.futures.wait(running, _PATIENCE[1])
