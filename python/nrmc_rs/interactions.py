"""The terms of the energy of `Particles`."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, floats
from ._value import Value

type PerPair = float | Floats


class Interaction(Value):
    """One term of the energy. A pair term is summed over all pairs and all their periodic images.

    Its parameters are each one number, or a symmetric matrix with a row and a column for each type.
    """

    _handle: _core.Interaction

    def _adopt(self, constructor: Any, **given: ArrayLike | None) -> None:
        arrays = {name: None if value is None else floats(name, value) for name, value in given.items()}
        arguments = {k: v if v is None or v.ndim else float(v) for k, v in arrays.items()}
        self._freeze(arguments, _handle=constructor(**arrays))

    def _diameters(self, types: Floats) -> Floats:
        """How large to draw particles of these types."""
        size = np.asarray(self._arguments.get("diameter", self._arguments.get("sigma", 0.0)))
        return np.diagonal(size)[types.astype(int)] if size.ndim else np.full(types.shape, size)


class LennardJones(Interaction):
    """``4 epsilon ((sigma / r)**12 - (sigma / r)**6)``.

    Args:
        epsilon: The depth of the well.
        sigma: The distance at which it crosses zero.
        cutoff: The distance from which it is zero, with no shift and no tail correction. ``None`` keeps all.
    """

    epsilon: PerPair
    sigma: PerPair
    cutoff: PerPair | None

    def __init__(
        self, epsilon: ArrayLike = 1.0, sigma: ArrayLike = 1.0, cutoff: ArrayLike | None = None
    ) -> None:
        self._adopt(_core.lennard_jones, epsilon=epsilon, sigma=sigma, cutoff=cutoff)


class InversePower(Interaction):
    """``epsilon (sigma / r)**exponent``.

    Args:
        exponent: Any positive number up to 256. Without a cutoff it must exceed the dimension.
        epsilon: The energy at the distance `sigma`. A negative one attracts.
        sigma: The unit of length.
        cutoff: As for `LennardJones`.
    """

    exponent: PerPair
    epsilon: PerPair
    sigma: PerPair
    cutoff: PerPair | None

    def __init__(
        self,
        exponent: ArrayLike,
        epsilon: ArrayLike = 1.0,
        sigma: ArrayLike = 1.0,
        cutoff: ArrayLike | None = None,
    ) -> None:
        self._adopt(_core.inverse_power, exponent=exponent, epsilon=epsilon, sigma=sigma, cutoff=cutoff)


class HardCore(Interaction):
    """Forbids distances below `diameter`."""

    diameter: PerPair

    def __init__(self, diameter: ArrayLike = 1.0) -> None:
        self._adopt(_core.hard_core, diameter=diameter)


class Coulomb(Interaction):
    """``prefactor q q' / r`` in three dimensions.

    It is the Ewald sum with tin-foil boundaries. Each charge also feels its own images, and a net
    charge has a neutralising background.
    """

    prefactor: float

    def __init__(self, prefactor: float = 1.0) -> None:
        if np.ndim(prefactor):
            raise ValueError(f"prefactor must be one number, got {prefactor!r:.80}")
        self._adopt(_core.coulomb, prefactor=prefactor)


class Tabulated(Interaction):
    """A table's monotone cubic interpolant (PCHIP): infinite below the first knot, and zero past the last.

    Args:
        r: Increasing distances, from zero or above.
        energy: The energy at each. For several types, the shape is ``(types, types, len(r))``.
    """

    r: Floats
    energy: Floats

    def __init__(self, r: ArrayLike, energy: ArrayLike) -> None:
        self._adopt(_core.tabulated, r=r, energy=energy)
