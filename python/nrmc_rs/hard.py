"""Hard disks and spheres."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, floats, ratios, sides
from .model import PARTICLE_DIMENSIONS, Model


class HardParticles(Model):
    """Hard particles in a periodic box. Every configuration without an overlap is equally likely.

    Attributes:
        n: The number of particles.
        box: The side lengths. Positions lie in ``[0, box)``.
        diameters: One per particle.
        packing_fraction: The share of the box that the particles fill.
    """

    _dimensions = PARTICLE_DIMENSIONS
    dim: ClassVar[int]
    n: int
    box: Floats
    diameters: Floats
    packing_fraction: float

    def __init__(
        self,
        n: int,
        packing_fraction: float,
        aspect: Sequence[float] | Literal["lattice"] | None = None,
        *,
        start: Literal["lattice", "disordered"] | None = None,
    ) -> None:
        """Place `n` particles of diameter 1.

        Args:
            n: The number of particles, at least 2.
            packing_fraction: The share of the box that they fill.
            aspect: The ratios of the sides. ``None`` is a square or cube, and ``"lattice"`` fits a crystal.
            start: What replicas start from. ``None`` starts a fluid disordered and a solid from a lattice.
        """
        aspect = ratios(aspect)
        core, lengths, _ = _core.hard_particles(self.dim, n, packing_fraction, aspect, start)
        arguments = {
            "n": int(n),
            "packing_fraction": float(packing_fraction),
            "aspect": aspect,
            "start": start,
        }
        self._freeze(arguments, **_attributes(core, lengths, 1.0))

    @classmethod
    def from_positions(cls, positions: ArrayLike, box: ArrayLike, diameters: ArrayLike = 1.0) -> Self:
        """Start from given positions, in any unit of length.

        Args:
            positions: Shape ``(n, dim)``. They are wrapped into the box. Overlaps of rounding size are pushed
                apart, and larger ones are refused.
            box: The side lengths, or one length for all sides.
            diameters: One for all particles, or one for each.
        """
        positions, diameters = floats("positions", positions), floats("diameters", diameters)
        core, lengths, fraction = _core.hard_particles_at(cls.dim, positions, sides(box, cls.dim), diameters)
        attributes = _attributes(core, lengths, diameters.ravel())
        arguments = {"positions": positions, "box": attributes["box"], "diameters": diameters}
        model = cls.__new__(cls)
        model._freeze(arguments, "from_positions", packing_fraction=fraction, **attributes)
        return model


def _attributes(core: _core.Model, lengths: list[float], diameters: ArrayLike) -> dict[str, Any]:
    n = core.size()
    return {"_core": core, "n": n, "box": floats("box", lengths), "diameters": np.broadcast_to(diameters, n)}


class HardDisks(HardParticles):
    """Hard disks in a periodic rectangle. `pressure` is beta P, which is beta P d^2 for diameter 1."""

    dim = 2


class HardSpheres(HardParticles):
    """Hard spheres in a periodic box. `pressure` is beta P, which is beta P d^3 for diameter 1."""

    dim = 3
