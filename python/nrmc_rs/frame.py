"""One configuration with its box, as files and pictures need it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Floats, floats
from ._joints import checked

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
