"""GSD files of HOOMD-blue's schema, whose box is centred on the origin."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from .._extras import require
from .._joints import WIDTHS, typed
from ..frame import Frame
from ._frames import diameters_by_type, in_space, plain_names


def read(path: Path, frame: int, dim: int | None, atom_style: str | None) -> Frame:
    with require("gsd.hoomd", "io").open(path) as trajectory:
        if not -len(trajectory) <= frame < len(trajectory):
            raise ValueError(f"there is no frame {frame} among its {len(trajectory)}")
        found = trajectory[frame]
    particles, box = found.particles, found.configuration.box.astype(float)
    own = 2 if box[2] == 0 else int(found.configuration.dimensions)
    dim = dim or own
    if dim < own and np.ptp(particles.position[:, 2]) > 0:
        raise ValueError("dim is 2, but the particles do not lie in one plane")
    if (tilts := box[3 : 4 if dim == 2 else 6]).any():
        raise ValueError(
            f"the box is tilted (triclinic, by {tilts.tolist()}), and only rectangular boxes are supported"
        )
    if others := {shape.get("type", "Sphere") for shape in particles.type_shapes} - {"Sphere", "Disk"}:
        raise ValueError(
            f"it has particles of the shape {others.pop()}, and only disks and spheres are supported"
        )
    diameters = particles.diameter
    # HOOMD's hard particles keep their size in their shapes, and leave `diameter` at its default.
    if (diameters == 1).all() and len(particles.type_shapes) == len(particles.types):
        diameters = np.array([shape.get("diameter", 1) for shape in particles.type_shapes], float)[
            particles.typeid
        ]
    positions = particles.position[:, :dim] + (particles.image[:, :dim] + 0.5) * box[:dim]
    joints = {name: getattr(found, name).group for name in WIDTHS}
    return Frame(
        positions, box[:dim], diameters, particles.typeid, particles.charge, particles.types, **joints
    )


def write(path: Path, frames: Sequence[Frame]) -> None:
    hoomd = require("gsd.hoomd", "io")
    with hoomd.open(path, "w") as trajectory:
        for step, frame in enumerate(frames):
            # In single precision, where HOOMD wants every particle strictly below the upper faces.
            box = frame.box.astype(np.float32)
            centred = ((frame.positions / frame.box - 0.5) * box).astype(np.float32)
            out = hoomd.Frame()
            out.configuration.step, out.configuration.box = step, [*in_space(box), 0, 0, 0]
            out.particles.N, out.particles.types = frame.n, plain_names(frame)
            out.particles.position = in_space(np.minimum(centred, np.nextafter(box / 2, np.float32(0))))
            out.particles.image, out.particles.typeid = in_space(frame.images), frame.types
            out.particles.diameter, out.particles.charge = frame.diameters, frame.charges
            sizes = diameters_by_type(frame)
            out.particles.type_shapes = (
                [{"type": "Sphere", "diameter": size} for size in sizes] if sizes else [{}]
            )
            for name in WIDTHS:
                if len(rows := getattr(frame, name)):
                    joints, (sequences, numbers) = getattr(out, name), typed(rows, frame.types)
                    joints.N, joints.group, joints.typeid = len(rows), rows, numbers
                    joints.types = ["~".join(frame.type_names[k] for k in one) for one in sequences]
            trajectory.append(out)
