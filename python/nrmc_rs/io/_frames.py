"""The frames of a source, and what file formats need of them."""

import re
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import floats
from .._joints import WIDTHS
from ..bias import Biased
from ..frame import Frame
from ..simulation import Simulation
from ..trace import Trace


def in_space(vectors: NDArray[Any]) -> NDArray[Any]:
    """Vectors along the last axis, with a third component of zero if they have none."""
    return np.pad(vectors, [(0, 0)] * (vectors.ndim - 1) + [(0, 3 - vectors.shape[-1])])


def plain_names(frame: Frame) -> list[str]:
    """The type names, which no format can quote."""
    if len(set(frame.type_names)) < len(frame.type_names) or not all(
        re.fullmatch(r"[\w+.-]+", name, re.ASCII) for name in frame.type_names
    ):
        raise ValueError(
            f"type names must be distinct, and of ASCII letters, digits and _+.- only, got {frame.type_names}"
        )
    return list(frame.type_names)


def diameters_by_type(frame: Frame) -> list[float] | None:
    """The diameter of each type, if all its particles have the same."""
    diameters = np.ones(len(frame.type_names))
    diameters[frame.types] = frame.diameters
    return diameters.tolist() if np.array_equal(diameters[frame.types], frame.diameters) else None


type Source = Simulation | Trace | Frame | Sequence[Frame] | ArrayLike


class _Frames(Sequence[Frame]):
    """Frames that are made when they are asked for, since a trajectory may be larger than memory."""

    def __init__(self, items: Any, arguments: dict[str, Any]) -> None:
        self._items, self._arguments = items, arguments

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> _Frames: ...
    def __getitem__(self, index: int | slice) -> Frame | _Frames:
        item = self._items[index]
        if isinstance(index, slice):
            return _Frames(item, self._arguments)
        if not isinstance(item, Frame):
            return Frame(item, **self._arguments)
        if not self._arguments:
            return item
        own = {name: getattr(item, name) for name in ("box", "diameters", "charges", *WIDTHS)}
        # A lone type gives way to those that new diameters tell apart.
        if "types" not in self._arguments and (
            len(item.type_names) > 1 or "diameters" not in self._arguments
        ):
            own |= {"types": item.types, "type_names": item.type_names}
        return Frame(item.unwrapped_positions, **own | self._arguments)


def frames_of(source: Source, replica: int, **given: ArrayLike | None) -> Sequence[Frame]:
    """The one or more frames in `source`. What is `given` replaces its own values."""
    items: Any
    model = source.model if isinstance(source, Simulation | Trace) else None
    model = model.model if isinstance(model, Biased) else model
    names = ["type_names"] if "types" in given and given["types"] is None else []
    own = {name: getattr(model, name, None) for name in (*given, *WIDTHS, *names)}
    arguments = {name: value for name, value in (*own.items(), *given.items()) if value is not None}
    if isinstance(source, Simulation):
        items = [source.observe("unwrapped_positions")]
    elif isinstance(source, Trace):
        if not -source.replicas <= replica < source.replicas:
            raise ValueError(f"there is no replica {replica} among {source.replicas}")
        recorded = [source[name][replica] for name in ("unwrapped_positions", "positions") if name in source]
        items = recorded[0] if recorded else [source.last[replica]] if source.last else []
    elif isinstance(source, Frame):
        items = [source]
    elif isinstance(source, Sequence) and all(isinstance(one, Frame) for one in source):
        items = source
    else:
        items = source if isinstance(source, np.ndarray) else floats("positions", source)  # type: ignore[arg-type]
        items = items if items.ndim == 3 else [items]
    if not len(items):
        raise ValueError("there is no configuration in this source")
    if "box" not in arguments and not isinstance(items[0], Frame):
        raise ValueError("bare positions need a box")
    return _Frames(items, arguments)
