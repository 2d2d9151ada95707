"""Soft and charged particles."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Floats, floats, ratios, sides
from .bonded import Angle, Bond, Bonded, Dihedral
from .interactions import Interaction, LennardJones
from .model import PARTICLE_DIMENSIONS, Model


class Particles(Model):
    """Particles in a periodic box, with the weight ``exp(-energy / temperature)``.

    The energy is a sum over all pairs and all their periodic images. Any consistent units will do, with
    Boltzmann's constant equal to 1.

    Attributes:
        box: The side lengths. Positions lie in ``[0, box)``.
        diameters: One per particle, for pictures and files: the largest `sigma` or core of its type.
    """

    _dimensions = PARTICLE_DIMENSIONS | {"dipole": ("axis",), "end_to_end": ("molecule", "axis")}
    n: int
    density: float
    dim: int
    temperature: float
    interactions: tuple[Interaction, ...]
    charges: Floats | None
    types: NDArray[np.int64] | None
    exclusions: int
    box: Floats
    diameters: Floats

    def __init__(
        self,
        n: int,
        density: float,
        dim: int = 3,
        temperature: float = 1.0,
        interactions: Sequence[Interaction] | Interaction | None = None,
        charges: ArrayLike | None = None,
        types: ArrayLike | None = None,
        *,
        exclusions: int = 2,
        aspect: Sequence[float] | Literal["lattice"] | None = None,
        start: Literal["lattice", "disordered"] | None = None,
    ) -> None:
        """Place `n` particles.

        Args:
            n: The number of particles, at least 2.
            density: Their number per volume.
            dim: 2 or 3.
            temperature: In units of energy.
            interactions: The terms of the energy. ``None`` is ``[LennardJones()]``.
            charges: One for all particles, or one for each. `Coulomb` acts on them.
            types: For each particle, its row in the matrices of the interactions, from 0.
            exclusions: Pairs up to this many bonds apart have no direct pair energy.
            aspect: The ratios of the sides. ``None`` is a square or cube, and ``"lattice"`` fits a crystal.
            start: What replicas start from. ``None`` is a lattice for a simple crystal, and disorder
                for all else.
        """
        aspect, substance = ratios(aspect), _substance(temperature, interactions, charges, types, exclusions)
        core, box = _core.particles(dim, n, density, _for_core(substance), aspect, start)
        arguments = {"n": int(n), "density": float(density), "dim": int(dim)}
        self._adopt(arguments | _resolved(substance) | {"aspect": aspect, "start": start}, None, core, box)

    @classmethod
    def from_positions(
        cls,
        positions: ArrayLike,
        box: ArrayLike,
        temperature: float = 1.0,
        interactions: Sequence[Interaction] | Interaction | None = None,
        charges: ArrayLike | None = None,
        types: ArrayLike | None = None,
        *,
        exclusions: int = 2,
    ) -> Self:
        """Start from given positions. The other arguments are those of `Particles`.

        Args:
            positions: Shape ``(n, 2)`` or ``(n, 3)``. They are wrapped into the box. Hard cores may overlap
                by rounding only. If soft pairs have over 1,000 kT of repulsion, the start is loosened.
            box: The side lengths, or one length for all sides.
        """
        positions, substance = (
            floats("positions", positions),
            _substance(temperature, interactions, charges, types, exclusions),
        )
        dim = positions.shape[-1] if positions.ndim == 2 else 1
        core, lengths = _core.particles_at(positions, sides(box, dim), _for_core(substance))
        model, box = cls.__new__(cls), floats("box", lengths)
        derived = {"n": len(positions), "dim": dim, "density": len(positions) / float(box.prod())}
        model._adopt(
            {"positions": positions, "box": box} | _resolved(substance),
            "from_positions",
            core,
            lengths,
            **derived,
        )
        return model

    def _adopt(
        self,
        arguments: dict[str, Any],
        constructor: str | None,
        core: _core.Model,
        box: list[float],
        **more: Any,
    ) -> None:
        types = np.zeros(1) if arguments["types"] is None else arguments["types"]
        sizes = np.max(
            [np.zeros(types.shape), *(one._diameters(types) for one in arguments["interactions"])], axis=0
        )
        diameters = np.broadcast_to(
            np.where(sizes > 0, sizes, (np.prod(box) / core.size()) ** (1 / len(box)) / 2), core.size()
        )
        if arguments["charges"] is not None:
            more["charges"] = np.broadcast_to(arguments["charges"], core.size())
        self._freeze(arguments, constructor, _core=core, box=floats("box", box), diameters=diameters, **more)

    def _rows(self, kind: type[Bonded], width: int) -> NDArray[np.int64]:
        terms = (term.indices.reshape(-1, width) for term in self.interactions if isinstance(term, kind))
        return np.concatenate([np.empty((0, width), np.int64), *terms])

    @property
    def bonds(self) -> NDArray[np.int64]:
        """The rows of all `Bond` terms, in the order of ``bond_lengths``."""
        return self._rows(Bond, 2)

    @property
    def angles(self) -> NDArray[np.int64]:
        """The rows of all `Angle` terms."""
        return self._rows(Angle, 3)

    @property
    def dihedrals(self) -> NDArray[np.int64]:
        """The rows of all `Dihedral` terms."""
        return self._rows(Dihedral, 4)

    def energy(self, configuration: ArrayLike) -> Any:
        """The total potential energy of positions of shape ``(n, dim)``, or an array for ``(..., n, dim)``.

        It is infinite if hard cores overlap.
        """
        return self._energies(floats("configuration", configuration))


def _substance(
    temperature: float,
    interactions: Sequence[Interaction] | Interaction | None,
    charges: ArrayLike | None,
    types: ArrayLike | None,
    exclusions: int,
) -> dict[str, Any]:
    if interactions is None and charges is not None:
        raise ValueError("charges need interactions that act on them, such as [LennardJones(), Coulomb()]")
    given: Any = LennardJones() if interactions is None else interactions
    terms = tuple(given) if np.iterable(given) else (given,)
    for term in terms:
        if not isinstance(term, Interaction):
            raise TypeError(f"interactions must be a list of terms such as LennardJones(), got {term!r:.80}")
    return {
        "temperature": temperature,
        "interactions": terms,
        "charges": None if charges is None else floats("charges", charges),
        "types": None if types is None else floats("types", types),
        "exclusions": exclusions,
    }


def _for_core(substance: dict[str, Any]) -> Any:
    return tuple(
        (substance | {"interactions": [term._handle for term in substance["interactions"]]}).values()
    )


def _resolved(substance: dict[str, Any]) -> dict[str, Any]:
    """The arguments as they are kept, once Rust has accepted them."""
    if (types := substance["types"]) is not None:
        types = types.astype(np.int64)
        types.flags.writeable = False
    return substance | {
        "temperature": float(substance["temperature"]),
        "types": types,
        "exclusions": int(substance["exclusions"]),
    }
