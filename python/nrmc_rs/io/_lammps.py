"""LAMMPS data files. They have no place for diameters or a dimension, so ours keep those in their title."""

import collections
import io
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .._extras import require
from .._joints import WIDTHS, molecule_numbers, typed
from ..frame import Frame
from ._ase import atoms_of, geometry
from ._frames import diameters_by_type, plain_names

_TITLE = "nrmc_rs "
# LAMMPS cuts longer lines.
_LONGEST_TITLE = 250


def read(path: Path, frame: int, dim: int | None, atom_style: str | None) -> Frame:
    if frame not in (0, -1):
        raise ValueError(f"there is no frame {frame}: the format holds one configuration")
    lammps = require("ase.io.lammpsdata", "io")
    # Every type is given an element, or ASE would fail on types that are not one.
    elements = collections.defaultdict[int, int](int, {1: 0})
    text = path.read_text(encoding="utf-8-sig")
    try:
        atoms = lammps.read_lammps_data(io.StringIO(text), Z_of_type=elements, atom_style=atom_style)
    except StopIteration:
        raise ValueError("it ends before its last atom") from None
    except UnboundLocalError:
        raise ValueError("it has no Atoms section") from None
    # ASE takes seven columns for the style "full". Those of "sphere" have a density in place of the charge.
    if not atom_style and re.search(r"(?m)^\s*Atoms\s*$", text) and (atoms.get_initial_charges() > 0).all():
        raise ValueError(
            "its atom style may be 'full' or 'sphere': pass atom_style='full' if it is the first"
        )
    title = atoms.info["comment"]
    ours = json.loads(title.removeprefix(_TITLE)) if title.startswith(_TITLE + "{") else {}
    # ASE keeps the lengths of the box, and drops its lower bounds.
    bounds = [re.search(rf"(?m)^\s*([^\s#]+)[ \t]+\S+[ \t]+{axis}lo\s+{axis}hi", text) for axis in "xyz"]
    origin = atoms.get_celldisp().ravel() + [float(bound[1]) if bound else 0 for bound in bounds]
    positions, box = geometry(atoms, dim or ours.get("dim"), origin)
    types = atoms.arrays["type"] - 1
    if types.min() < 0:
        raise ValueError("its atom types are labels, which ASE does not keep: write it with `types numeric`")
    names = ours.get("types", [str(k + 1) for k in range(types.max() + 1)])
    diameters = np.array(ours["diameters"])[types] if ours else 1.0
    return Frame(positions, box, diameters, types, atoms.get_initial_charges(), names, **_joints(atoms))


def _joints(atoms: Any) -> dict[str, Any]:
    """ASE lists each as text under one particle: the vertex of an angle, and the first of the others."""
    found: dict[str, Any] = {name: [] for name in WIDTHS}
    for name, rows in found.items():
        for own, text in enumerate(atoms.arrays.get(name, ())):
            for others in re.findall(r"([\d-]+)\(", text):
                rows.append([int(index) for index in others.split("-")])
                rows[-1].insert(int(name == "angles"), own)
    return found


def write(path: Path, frames: Sequence[Frame]) -> None:
    if len(frames) > 1:
        raise ValueError(
            f"a LAMMPS data file holds one configuration, not {len(frames)}: use GSD or extended XYZ"
        )
    frame, text = frames[0], io.StringIO()
    names, sizes = plain_names(frame), diameters_by_type(frame)
    title = _TITLE + json.dumps({"dim": frame.dim, "types": names, "diameters": sizes})
    if sizes is None or len(title) > _LONGEST_TITLE:
        raise ValueError(
            "a LAMMPS data file holds only a few types, each of one diameter: use GSD or extended XYZ"
        )
    atoms, joined = atoms_of(frame, frame.types + 1), [name for name in WIDTHS if len(getattr(frame, name))]
    atoms.arrays["mol-id"] = molecule_numbers(frame.bonds, frame.n)
    require("ase.io.lammpsdata", "io").write_lammps_data(
        text,
        atoms,
        specorder=require("ase.data", "io").chemical_symbols[1 : len(names) + 1],
        write_image_flags=True,
        atom_style="full" if joined else "charge" if frame.charges.any() else "atomic",
    )
    body = text.getvalue().partition("\n")[2]
    # ASE writes no angles or dihedrals.
    for name in joined:
        sequences, numbers = typed(rows := getattr(frame, name), frame.types)
        lines = (" ".join(map(str, row)) for row in np.c_[np.arange(len(rows)), numbers, rows] + 1)
        header = f"{len(rows)} {name}\n{len(sequences)} {name[:-1]} types\n"
        body = re.sub(r"(?m)^\d+ atom types\n", rf"\g<0>{header}", body, count=1)
        body += "\n".join(["", name.title(), "", *lines, ""])
    if frame.dim == 2:
        # LAMMPS wants a plane to lie inside its box, and ASE starts every box at zero.
        body = re.sub(r"(?m)^.* zlo zhi$", "-0.5 0.5 zlo zhi", body, count=1)
    path.write_text(f"{title}\n{body}", encoding="ascii")
