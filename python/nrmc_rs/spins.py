"""Ising, XY and Heisenberg spins."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, floats
from .couplings import Couplings, Matrix
from .model import Model

_DIMENSIONS = {"spins": ("site", "component"), "magnetization": ("component",), "vortices": ("site",)}


class Spins(Model):
    """Unit vectors with the energy ``-sum(J[i, j] * S[i] @ S[j] for i < j) - field * sum(S[:, 0])``.

    Args:
        couplings: `NearestNeighbor`, `PowerLaw`, or a dense or SciPy sparse symmetric matrix.
        temperature: In units of energy.
        field: Along the first component.

    Attributes:
        n: The number of spins.
    """

    _dimensions = _DIMENSIONS
    components: ClassVar[int]
    couplings: Couplings
    temperature: float
    field: float
    n: int

    def __init__(self, couplings: Couplings | ArrayLike, temperature: float, field: float = 0) -> None:
        couplings = couplings if isinstance(couplings, Couplings) else Matrix(couplings)
        if np.ndim(field):
            raise TypeError(f"field is one number, and lies along the first component; got {field!r:.80}")
        core = _core.spins(self.components, couplings._core, temperature, field)
        arguments = {"couplings": couplings, "temperature": float(temperature), "field": float(field)}
        self._freeze(arguments, _core=core, n=couplings.n)

    def _rank(self, values: Floats) -> int:
        shapes = [getattr(self.couplings, "shape", (self.n,)), (self.n,)]
        vectors = [(*shape, self.components) for shape in shapes] if self.components > 1 else []
        for shape in vectors + (shapes if self.components < 3 else []):
            if values.shape[-len(shape) :] == shape:
                return len(shape)
        return values.ndim

    def energy(self, configuration: ArrayLike) -> Any:
        """The energy of a configuration, or an array of them for a stack of configurations."""
        return self._energies(floats("configuration", configuration))


class Ising(Spins):
    """Spins that are +1 or -1. A configuration has the shape ``(n,)``, or the lattice's. See `Spins`."""

    components = 1


class XY(Spins):
    """Spins in a plane. A configuration has the shape ``(n, 2)``; angles are taken too. See `Spins`."""

    components = 2


class Heisenberg(Spins):
    """Spins in space. A configuration has the shape ``(n, 3)``. See `Spins`."""

    components = 3
