"""Configurations and trajectories in the field's formats: GSD, extended XYZ and LAMMPS data.

These need the extra ``io``. They round numbers and hold no sampler's state, so they are not checkpoints.
"""

import operator
from pathlib import Path
from typing import Literal

from numpy.typing import ArrayLike

from .. import _core
from .._archive import PathLike, as_path
from ..frame import Frame
from . import _gsd, _lammps, _xyz
from ._frames import Source, frames_of

__all__ = ["Frame", "read", "write"]

type Format = Literal["gsd", "extxyz", "lammps-data"]

_READERS = {"gsd": _gsd.read, "extxyz": _xyz.read, "lammps-data": _lammps.read}
_WRITERS = {"gsd": _gsd.write, "extxyz": _xyz.write, "lammps-data": _lammps.write}
_SUFFIXES = {"gsd": "gsd", "xyz": "extxyz", "extxyz": "extxyz"} | dict.fromkeys(
    ["data", "lmp", "lammps"], "lammps-data"
)


def _format_of(path: Path, given: Format | None) -> str:
    parts = path.name.lower().split(".")
    # LAMMPS's own examples are called data.something.
    found = given or _SUFFIXES.get(parts[-1]) or ("lammps-data" if parts[0] == "data" else None)
    if found is None or found not in _READERS:
        raise ValueError(
            f"cannot tell the format of {path.name} from {f'format={given!r}' if given else 'its name'}: "
            f"use a suffix among {list(_SUFFIXES)}, or a format among {list(_READERS)}"
        )
    return found


def read(
    path: PathLike,
    frame: int = -1,
    *,
    format: Format | None = None,
    dim: Literal[2, 3] | None = None,
    atom_style: str | None = None,
) -> Frame:
    """Read one configuration.

    Args:
        path: The file.
        frame: Its index in a trajectory; negative ones count from the end.
        format: ``None`` goes by the file's name.
        dim: The dimension, where the file leaves it open.
        atom_style: For LAMMPS data whose ``Atoms`` line does not name it.

    Raises:
        ValueError: If the file is malformed, has no such frame, or has a box that is tilted or not periodic.
    """
    path, frame = as_path(path), operator.index(frame)
    reader = _READERS[_format_of(path, format)]
    if dim not in (None, 2, 3):
        raise ValueError(f"dim must be 2, 3 or None, got {dim!r}")
    path.open("rb").close()
    try:
        return reader(path, frame, dim, atom_style)
    except ImportError, MemoryError:
        raise
    except Exception as error:
        # The libraries raise whatever their parsing happens to run into.
        cause = str(error) if isinstance(error, ValueError | RuntimeError | OSError) else repr(error)
        raise ValueError(f"cannot read {path} as {_format_of(path, format)}: {cause}") from error


def write(
    path: PathLike,
    source: Source,
    box: ArrayLike | None = None,
    *,
    diameters: ArrayLike | None = None,
    types: ArrayLike | None = None,
    charges: ArrayLike | None = None,
    replica: int = 0,
    format: Format | None = None,
) -> None:
    """Write a configuration or a trajectory. If that fails, an earlier file stays as it was.

    Args:
        path: The file.
        source: A `Simulation`; a `Trace`, of which the recorded positions are written, or else the last
            configuration; a `Frame` or a sequence of them; or positions of shape ``(n, dim)`` or
            ``(frames, n, dim)``.
        box: The side lengths, for bare positions.
        diameters, types, charges: As for `Frame`. They replace the source's own.
        replica: Which of a trace's replicas.
        format: ``None`` goes by the file's name.
    """
    path = as_path(path)
    writer = _WRITERS[_format_of(path, format)]
    frames = frames_of(source, replica, box=box, diameters=diameters, types=types, charges=charges)
    _core.replace_file(path, lambda temporary: writer(temporary, frames))
