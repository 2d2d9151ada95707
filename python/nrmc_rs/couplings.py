"""The couplings of spins."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, floats, indices, sparse_entries
from ._value import Value


class Couplings(Value):
    """The J of the energy ``-sum(J[i, j] * S[i] @ S[j] for i < j)``. Models can share one.

    Attributes:
        n: The number of spins.
    """

    _core: _core.Couplings
    n: int

    def matrix(self) -> Floats:
        """All couplings as a dense symmetric matrix, for up to 32,768 spins."""
        return self._core.matrix()


class Lattice(Couplings):
    """Couplings on a periodic lattice, whose sites are numbered in row-major order."""

    shape: tuple[int, ...]
    random_signs: bool
    seed: int | None
    strength: float

    def _build(self, shape: int | Sequence[int], law: tuple[float, bool] | None, **options: Any) -> None:
        if options["random_signs"] not in (False, True):
            raise TypeError(
                f"random_signs must be a bool, got {options['random_signs']!r}; sides go in a tuple"
            )
        options["random_signs"] = bool(options["random_signs"])
        sides = np.atleast_1d(np.asarray(shape, dtype=object)).tolist()
        core = _core.lattice_couplings(sides, law, **options)
        arguments: dict[str, Any] = {"shape": tuple(map(int, sides))}
        arguments |= {} if law is None else {"exponent": float(law[0]), "normalize": bool(law[1])}
        arguments |= {"random_signs": options["random_signs"], "seed": core.seed()}
        self._freeze(arguments | {"strength": float(options["strength"])}, _core=core, n=core.size())


class NearestNeighbor(Lattice):
    """Couplings between neighbours on a periodic chain, square lattice or cubic lattice.

    Args:
        shape: One to three sides. A side of 1 has no bonds, and across a side of 2 the two bonds add up.
        random_signs: Give each pair the sign + or - with equal chance.
        seed: Fixes those signs. ``None`` draws fresh entropy, and keeps it as `seed`.
        strength: Multiplies every coupling. A negative one makes an antiferromagnet.
    """

    def __init__(
        self,
        shape: int | Sequence[int],
        random_signs: bool = False,
        seed: int | None = None,
        *,
        strength: float = 1.0,
    ) -> None:
        self._build(shape, None, random_signs=random_signs, seed=seed, strength=strength)


class PowerLaw(Lattice):
    """The coupling ``1 / r**exponent`` between all sites, at their nearest images. No matrix is stored.

    Args:
        shape: One to three sides.
        exponent: Zero or more.
        normalize: Make the squares of each spin's couplings sum to 1, before `strength` multiplies them.
        random_signs, seed, strength: As for `NearestNeighbor`.
    """

    exponent: float
    normalize: bool

    def __init__(
        self,
        shape: int | Sequence[int],
        exponent: float,
        random_signs: bool = False,
        normalize: bool = False,
        seed: int | None = None,
        *,
        strength: float = 1.0,
    ) -> None:
        self._build(shape, (exponent, normalize), random_signs=random_signs, seed=seed, strength=strength)


class Matrix(Couplings):
    """Couplings from a dense or SciPy sparse symmetric matrix. The diagonal is passed over.

    A model makes one of a matrix that it is given. Make it yourself to share it between models.
    """

    def __init__(self, entries: Any) -> None:
        if hasattr(entries, "tocoo"):
            self._sparse(entries.shape, *sparse_entries(entries))
            return
        entries = np.asarray(entries)
        entries = floats("couplings", entries * 1.0 if entries.dtype == bool else entries)
        if entries.ndim != 2:
            raise ValueError(
                f"couplings must be NearestNeighbor, PowerLaw or a matrix, got the shape {entries.shape}"
            )
        self._freeze({"entries": entries}, _core=_core.dense_couplings(entries), n=len(entries))

    @classmethod
    def from_entries(cls, shape: Sequence[int], places: ArrayLike, values: ArrayLike) -> Matrix:
        """A matrix that has `values` at `places`, which are rows ``(i, j)`` in both triangles."""
        matrix = cls.__new__(cls)
        matrix._sparse(shape, places, values)
        return matrix

    def _sparse(self, shape: Sequence[int], places: ArrayLike, values: ArrayLike) -> None:
        places, values = floats("places", places).reshape(-1, 2), floats("couplings", values).ravel()
        core = _core.sparse_couplings(shape, indices(places, values), values)
        arguments = {"shape": tuple(map(int, shape)), "places": places, "values": values}
        self._freeze(arguments, "from_entries", _core=core, n=core.size())
