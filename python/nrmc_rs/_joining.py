"""Several traces of one model as one."""

import itertools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from .trace import Trace

# Statistics that add up along a run. The others are tuned settings.
_TOTALS = ("events", "proposals", "cpu_seconds", "warmup_cpu_seconds")


def _shared(values: Iterable[Any]) -> Any:
    first, *others = values
    return first if all(other == first for other in others) else None


def _check(traces: list[Trace], axis: int) -> None:
    def form(trace: Trace) -> dict[str, Any]:
        return {
            "model": trace.model and trace.model._stored(),
            "observables": {name: (array.shape[2:], trace.every[name]) for name, array in trace.items()},
            "axes": {name: values.tolist() for name, values in trace.coords.items()},
            **({"number of replicas": trace.replicas} if axis else {"number of draws": trace.draws}),
        }

    first, *others = map(form, traces)
    for other, what in itertools.product(others, first):
        if other[what] != first[what]:
            raise ValueError(
                f"the traces differ in their {what}: {first[what]!r:.200} and {other[what]!r:.200}"
            )
    for a, b in itertools.combinations(traces, 2):
        starts = [_starts(one, other) for one, other in ((a, b), (b, a))]
        # A few values, or a constant, may agree by chance.
        telling = 1 if a.seed is not None and a.seed == b.seed else 8
        if any(len(set(start)) >= telling for start in starts[0] & starts[1]):
            raise ValueError(
                "two traces begin with the same draws. Counting those twice would shrink the error bars"
            )


def _starts(trace: Trace, other: Trace) -> set[tuple[complex, ...]]:
    """For each replica, some values from the first draws that both traces have."""
    heads = [array[:, : min(other[name].shape[1], 8)] for name, array in sorted(trace.items())]
    return {
        tuple(value for head in heads for value in head[k].flat[:64].tolist()) for k in range(trace.replicas)
    }


def _continuous(traces: list[Trace]) -> list[Any]:
    """Each trace counts its crossings of the boundary from zero: add those of the traces before it."""
    name, box = "unwrapped_positions", getattr(traces[0].model, "box", None)
    parts = [trace[name] for trace in traces]
    for k, earlier in enumerate(traces[:-1]):
        if box is not None and earlier.last and parts[k].size:
            crossings = (parts[k][:, -1] - earlier.last) / box
            if abs(crossings - np.round(crossings)).max() > 1e-3:
                raise ValueError(
                    f"{name} cannot be joined: its `every` must divide the draws of each earlier trace"
                )
            parts[k + 1] = parts[k + 1] + (np.round(crossings) * box)[:, None]
    return parts


def joined(traces: list[Trace], along: str) -> dict[str, Any]:
    """The arguments of the trace that holds them all."""
    if along not in ("draws", "replicas"):
        raise ValueError(f"along must be 'draws' or 'replicas', got {along!r}")
    if not traces:
        raise ValueError("concat needs at least one trace")
    first, axis = traces[0], int(along == "draws")
    _check(traces, axis)
    parts = {name: [trace[name] for trace in traces] for name in first}
    if axis and "unwrapped_positions" in parts:
        parts["unwrapped_positions"] = _continuous(traces)
    stats = {
        name: [one.stats[name] for one in traces]
        for name in first.stats
        if all(name in one.stats for one in traces)
    }
    if axis:
        last = traces[-1].last
        totals = {name: sum(values) if name in _TOTALS else values[-1] for name, values in stats.items()}
    else:
        last = sum((one.last for one in traces), ()) if all(one.last for one in traces) else ()
        totals = {name: np.concatenate(values) for name, values in stats.items()}
    return first._arguments() | {
        "draws": {name: np.concatenate(arrays, axis) for name, arrays in parts.items()},
        "stats": totals,
        "last": last,
        "doubts": [*dict.fromkeys(doubt for one in traces for doubt in one.doubts)],
        # No one seed reproduces the whole.
        "seed": first.seed if len(traces) == 1 else None,
        **{name: _shared(getattr(one, name) for one in traces) for name in ("sampler", "warmup", "interval")},
    }
