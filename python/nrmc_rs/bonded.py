"""The terms that join particles into molecules."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Floats
from .interactions import Interaction


class Bonded(Interaction):
    """A term for each row of `indices`, which count particles from 0.

    A parameter is one number for all rows, or one for each.
    """

    indices: NDArray[np.int64]
    k: float | Floats

    def _adopt(self, constructor: Any, **given: ArrayLike | None) -> None:
        super()._adopt(constructor, **given)
        indices = self.indices.astype(np.int64)
        indices.flags.writeable = False
        self._freeze(self._arguments | {"indices": indices})


class Bond(Bonded):
    """``k / 2 (r - r0)**2`` between the two particles of each row. Bonds decide which pairs are excluded."""

    r0: float | Floats

    def __init__(self, indices: ArrayLike, k: ArrayLike, r0: ArrayLike) -> None:
        self._adopt(_core.bond, indices=indices, k=k, r0=r0)


class Angle(Bonded):
    """``k / 2 (theta - theta0)**2`` at the middle one of three bonded particles, in radians."""

    theta0: float | Floats

    def __init__(self, indices: ArrayLike, k: ArrayLike, theta0: ArrayLike) -> None:
        self._adopt(_core.angle, indices=indices, k=k, theta0=theta0)


class Dihedral(Bonded):
    """``k (1 + cos(multiplicity phi - phase))`` along four bonded particles, in radians. Cis is 0."""

    multiplicity: float | Floats
    phase: float | Floats

    def __init__(
        self, indices: ArrayLike, k: ArrayLike, multiplicity: ArrayLike = 1, phase: ArrayLike = 0.0
    ) -> None:
        self._adopt(_core.dihedral, indices=indices, k=k, multiplicity=multiplicity, phase=phase)
