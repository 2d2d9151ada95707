"""Extended XYZ files."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._extras import require
from ..frame import Frame
from ._ase import atoms_of, geometry
from ._frames import plain_names

# Other names of the columns that are read. ASE refuses species that are not elements, so they are hidden.
_COLUMNS = {"species": "label", "diameters": "diameter", "radii": "radius", "z": "Z"}
_COLUMNS |= dict.fromkeys(["position", "positions"], "pos")
_COLUMNS |= dict.fromkeys(["charge", "charges", "q"], "file_charge")
_KEYS = {key.lower(): key for key in ("Lattice", "Properties", "Origin", "pbc", "dim")}


def _second_line(line: str) -> dict[str, Any]:
    """ASE's reading of a frame's second line, with its names in the spelling that is looked for here."""
    found = require("ase.io.extxyz", "io").key_val_str_to_dict(line)
    info = {_KEYS[key.lower()]: value for key, value in found.items() if key.lower() in _KEYS}
    # ASE makes a matrix of it only under one spelling.
    if "Lattice" in info:
        info["Lattice"] = np.reshape(info["Lattice"], (3, 3), order="F")
    fields = info.get("Properties", "species:S:1:pos:R:3").split(":")
    fields[::3] = [_COLUMNS.get(name.lower(), name.lower()) for name in fields[::3]]
    return info | {"Properties": ":".join(fields)}


def read(path: Path, frame: int, dim: int | None, atom_style: str | None) -> Frame:
    with path.open(encoding="utf-8-sig") as file:
        # ASE takes a blank line for the end, and would give an earlier frame as the last.
        for number, (line, following) in enumerate(itertools.pairwise(file), 1):
            if number != 2 and line.isspace() and not following.isspace():
                raise ValueError(f"line {number} is blank, which the format does not allow: remove it")
        file.seek(0)
        found = require("ase.io.extxyz", "io").read_xyz(file, slice(frame, frame + 1 or None), _second_line)
        if (atoms := next(iter(found), None)) is None:
            raise ValueError(f"there is no frame {frame} in it")
    columns, origin = atoms.arrays, np.asarray(atoms.info.get("Origin", 0.0), dtype=float)
    positions, box = geometry(atoms, dim or atoms.info.get("dim"), origin)
    labels = columns.get("type_name", columns.get("label", columns.get("type", atoms.symbols)))
    labels = np.array(list(labels), dtype=str)
    _, firsts, types = np.unique(columns.get("type", labels), return_index=True, return_inverse=True)
    names = labels[firsts].tolist()
    diameters = columns.get("diameter", 2 * columns.get("radius", 0.5))
    charges = columns.get("file_charge", atoms.get_initial_charges())
    return Frame(positions, box, diameters, types, charges, names if len(set(names)) == len(names) else None)


def write(path: Path, frames: Sequence[Frame]) -> None:
    elements, extxyz = require("ase.data", "io").atomic_numbers, require("ase.io.extxyz", "io")
    with path.open("w", encoding="ascii") as file:
        for frame in frames:
            if frame.box.max() < 0.1:
                raise ValueError(
                    f"extended XYZ keeps eight decimals, too few for the box {frame.box.tolist()}: "
                    "use GSD, or another unit of length"
                )
            names = plain_names(frame)
            numbers = [elements[name] for name in names] if set(names) <= set(elements) else [0] * len(names)
            atoms = atoms_of(frame, np.array(numbers)[frame.types])
            atoms.info["dim"] = frame.dim
            atoms.arrays |= {
                "type": frame.types + 1,
                "type_name": np.array(names)[frame.types],
                "radius": frame.diameters / 2,
            }
            extxyz.write_xyz(file, atoms)
