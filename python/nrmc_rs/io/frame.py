"""One configuration with its box, as files and pictures need it."""

import re
from collections.abc import Sequence
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import Floats, floats
from ..simulation import Simulation
from ..trace import Trace
from ._joints import WIDTHS, checked

# Particles are typed by their diameters if there are no more than this.
_MOST_SIZES = 8


def _per_particle(name: str, values: ArrayLike, n: int) -> Floats:
    array = floats(name, values)
    if array.shape not in ((), (1,), (n,)) or not np.isfinite(array).all():
        raise ValueError(f"{name} must be one finite number or {n}, one per particle, got {array!r:.80}")
    return np.broadcast_to(array, n)


class Frame:
    """Particles in a rectangular periodic box.

    Args:
        positions: Shape ``(n, dim)``, from the box's lower corner. They may lie outside it.
        box: The side lengths, or one for all sides.
        diameters, charges: One for all particles, or one for each.
        types: An index from 0 for each particle. ``None`` tells a few distinct diameters apart.
        type_names: A name for each index.
        bonds, angles, dihedrals: Rows of two, three and four particles, counted from 0.

    Attributes:
        positions: Wrapped into ``[0, box)``.
        images: The whole sides that were taken off to wrap them.
    """

    def __init__(
        self,
        positions: ArrayLike,
        box: ArrayLike,
        diameters: ArrayLike = 1.0,
        types: ArrayLike | None = None,
        charges: ArrayLike = 0.0,
        type_names: Sequence[str] | None = None,
        *,
        bonds: ArrayLike | None = None,
        angles: ArrayLike | None = None,
        dihedrals: ArrayLike | None = None,
    ) -> None:
        given, sides = floats("positions", positions), floats("box", box)
        if given.ndim != 2 or given.shape[1] not in (2, 3) or not len(given):
            raise ValueError(
                f"positions must have the shape (n, 2) or (n, 3) with n above 0, got {given.shape}"
            )
        if not (finite := np.isfinite(given).all(axis=1)).all():
            raise ValueError(
                f"positions must be finite, but particle {finite.argmin()} is at {given[finite.argmin()]}"
            )
        n, dim = given.shape
        if sides.shape not in ((), (dim,)) or not (np.isfinite(sides) & (sides > 0)).all():
            raise ValueError(f"box must be {dim} positive side lengths, got {sides.tolist()}")
        self.box: Floats = np.broadcast_to(sides, dim)
        images, rest = np.divmod(given, self.box)
        # The remainder of a tiny negative number rounds up to a whole side.
        self.positions: Floats = np.where(rest < self.box, rest, 0.0)
        self.images: NDArray[np.int64] = images.astype(np.int64) + (rest >= self.box)
        self.diameters = _per_particle("diameters", diameters, n)
        self.charges = _per_particle("charges", charges, n)
        if types is None:
            sizes, ranks = np.unique(self.diameters, return_inverse=True)
            types = ranks if len(sizes) <= _MOST_SIZES else 0
        indices = _per_particle("types", types, n)
        self.types: NDArray[np.int64] = indices.astype(np.int64)
        limit = 2**16 if type_names is None else len(type_names)
        if (indices != self.types).any() or not 0 <= indices.min() <= indices.max() < limit:
            raise ValueError(f"types must be whole numbers from 0 to {limit - 1}, got {indices!r:.80}")
        lettered = (chr(ord("A") + k) if k < 26 else f"T{k}" for k in range(self.types.max() + 1))
        self.type_names = tuple(map(str, lettered if type_names is None else type_names))
        self.bonds, self.angles = checked("bonds", bonds, n), checked("angles", angles, n)
        self.dihedrals = checked("dihedrals", dihedrals, n)

    @property
    def n(self) -> int:
        """The number of particles."""
        return len(self.positions)

    @property
    def dim(self) -> int:
        """2 or 3."""
        return len(self.box)

    @property
    def unwrapped_positions(self) -> Floats:
        """The positions with their crossings of the boundary."""
        return self.positions + self.images * self.box

    def __repr__(self) -> str:
        return f"<Frame of {self.n} particles in the box {self.box.tolist()}>"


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


Source: TypeAlias = Simulation | Trace | Frame | Sequence[Frame] | ArrayLike


class _Frames(Sequence[Frame]):
    """Frames that are made when they are asked for, since a trajectory may be larger than memory."""

    def __init__(self, items: Any, arguments: dict[str, Any]) -> None:
        self._items, self._arguments = items, arguments

    def __len__(self) -> int:
        return len(self._items)

    @overload
    def __getitem__(self, index: int) -> Frame: ...
    @overload
    def __getitem__(self, index: slice) -> "_Frames": ...
    def __getitem__(self, index: int | slice) -> "Frame | _Frames":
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
