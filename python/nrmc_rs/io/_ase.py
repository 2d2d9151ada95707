"""What the formats that go through ASE share."""

from typing import Any

import numpy as np

from .._arrays import Floats
from .._extras import require
from ..frame import Frame
from ._frames import in_space


def geometry(atoms: Any, dim: int | None, origin: Floats) -> tuple[Floats, Floats]:
    """The positions from the box's corner, and its sides. `dim` is worked out if it is None."""
    cell, positions = atoms.cell.array, atoms.positions - origin
    if not len(positions):
        raise ValueError("it holds no particles")
    if not cell[:2].any():
        raise ValueError('it has no box: extended XYZ gives one as Lattice="..." in its second line')
    sides, flat = cell.diagonal(), np.ptp(positions[:, 2]) <= 1e-9 * abs(cell).max()
    if dim is None:
        if flat and atoms.pbc[2] and sides[2] >= sides[:2].min():
            raise ValueError(
                "its particles lie in one plane of a deep box: say which it is, with dim=2 or dim=3"
            )
        dim = 2 if flat else 3
    if dim == 2 and not flat:
        raise ValueError("dim is 2, but the particles do not lie in one plane")
    # A cell that was built from angles has right ones only up to rounding.
    if abs(cell - np.diag(sides))[:dim].max() > 1e-12 * abs(cell).max():
        raise ValueError(
            f"the box {cell.tolist()} is tilted (triclinic), and only rectangular boxes are supported"
        )
    if not atoms.pbc[:dim].all():
        raise ValueError(f"the box is not periodic along every axis: pbc is {atoms.pbc.tolist()}")
    return positions[:, :dim], sides[:dim]


def atoms_of(frame: Frame, numbers: Any) -> Any:
    """A plane gets a box of depth 1, which is not periodic along z."""
    return require("ase", "io").Atoms(
        numbers=numbers,
        positions=in_space(frame.unwrapped_positions),
        cell=[*frame.box, 1.0][:3],
        pbc=[True, True, frame.dim == 3],
        charges=frame.charges if frame.charges.any() else None,
    )
