"""Ready-made molecules."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import count_of, floats, sides
from .bonded import Angle, Bond
from .estimates import Estimate
from .interactions import Coulomb, HardCore, Interaction, LennardJones
from .particles import Particles
from .trace import Trace

# In kcal/mol, angstrom and e.
_BOLTZMANN, _COULOMB = 0.0019872043, 332.06371
# Molecules per cubic angstrom at 1 g/cm^3.
_PER_GRAM = 0.602214076 / 18.01528


def _ensure_kelvin(temperature: float) -> None:
    if not 20 <= temperature <= 5000:
        raise ValueError(f"temperature is in kelvin, from 20 to 5000, got {temperature}")


class Water(Particles):
    """Flexible SPC/Fw water (Wu, Tepper and Voth 2006), with no cutoff, in angstrom, kcal/mol and e.

    Each molecule is O, H, H, of the types 0, 1, 1. Ions come last, with a type for each distinct row.

    Args:
        molecules: How many.
        density: Of the water alone, in g/cm^3. A `box` takes its place.
        temperature: In kelvin.
        positions: A start, in angstrom. ``None`` makes one for each replica.
        box: The side lengths, or one for all sides.
        ions: A row ``(charge, epsilon, sigma)`` for each ion. Pairs follow the Lorentz-Berthelot rule.
    """

    molecules: int

    def __init__(
        self,
        molecules: int,
        density: float = 0.997,
        temperature: float = 300,
        positions: ArrayLike | None = None,
        box: ArrayLike | None = None,
        ions: ArrayLike | None = None,
    ) -> None:
        molecules, rows = (
            count_of("molecules", molecules, 1, 2**24),
            floats("ions", [] if ions is None else ions),
        )
        if rows.size and (rows.ndim != 2 or rows.shape[1] != 3 or not (rows[:, 1:] > 0).all()):
            raise ValueError(
                f"ions must be rows of a charge and a positive epsilon and sigma, got {ions!r:.80}"
            )
        if box is not None:
            box = floats("box", sides(box, 3))
            if box.shape != (3,) or not (box > 0).all():
                raise ValueError(f"box must be 3 positive side lengths, got {box.tolist()}")
            density = molecules / (_PER_GRAM * float(box.prod()))
        if not 0 < density <= 2.5:
            raise ValueError(
                f"density is in g/cm^3, up to 2.5, and box in angstrom; got {density:.4g} g/cm^3"
            )
        _ensure_kelvin(temperature)
        species, kinds = np.unique(rows.reshape(-1, 3), axis=0, return_inverse=True)
        charge, epsilon, sigma = np.vstack([[-0.82, 0.1554253, 3.165492], [0.41, 0, 0], species]).T
        types, oxygens = np.r_[np.tile([0, 1, 1], molecules), kinds + 2], 3 * np.arange(molecules)[:, None]
        interactions = [
            LennardJones(np.sqrt(np.outer(epsilon, epsilon)), np.add.outer(sigma, sigma) / 2),
            Coulomb(_COULOMB),
            Bond(np.reshape(oxygens + np.array([0, 1, 0, 2]), (-1, 2)), 1059.162, 1.012),
            Angle(oxygens + np.array([1, 0, 2]), 75.90, np.radians(113.24)),
        ]
        volume, substance = (
            molecules / (_PER_GRAM * density),
            (_BOLTZMANN * temperature, interactions, charge[types], types),
        )
        if positions is None:
            model = Particles(
                len(types), len(types) / volume, 3, *substance, aspect=None if box is None else tuple(box)
            )
        elif (positions := floats("positions", positions)).shape != (len(types), 3):
            raise ValueError(f"positions must have the shape ({len(types)}, 3), got {positions.shape}")
        else:
            model = Particles.from_positions(positions, np.cbrt(volume) if box is None else box, *substance)
        arguments: dict[str, Any] = {
            "molecules": molecules,
            "density": float(density),
            "temperature": float(temperature),
        }
        arguments |= {"positions": positions, "box": box, "ions": rows if rows.size else None}
        vars(self).update(vars(model))
        names = ("O", "H", *(f"Ion{k + 1}" for k in range(len(species))))
        self._freeze(arguments, box=model.box, type_names=names)

    def at_temperature(self, temperature: float) -> Self:
        """The same water at another temperature, in kelvin."""
        _ensure_kelvin(temperature)
        return super().at_temperature(temperature)

    def __repr__(self) -> str:
        ions = f" and {self.n - 3 * self.molecules} ions" if self.n > 3 * self.molecules else ""
        state = f"{self.density:.4g} g/cm^3, {self.temperature:g} K"
        return f"<Water: {self.molecules} SPC/Fw molecules{ions}, {state}; in angstrom, kcal/mol and e>"


water = Water


def polymers(
    chains: int,
    length: int,
    density: float = 0.85,
    temperature: float = 1.0,
    beads: Literal["lennard_jones", "hard"] | Interaction | None = "lennard_jones",
    k: float = 100.0,
    r0: float = 1.0,
    stiffness: float = 0.0,
    dim: int = 3,
) -> Particles:
    """Bead-spring chains. Neighbours along a chain feel only their spring.

    Args:
        chains: How many.
        length: The beads in each.
        density: Beads per volume.
        temperature: In units of energy.
        beads: Lennard-Jones or hard beads of size 1, another pair term, or ``None`` for ideal chains.
        k, r0: Of the springs, ``k / 2 (r - r0)**2``.
        stiffness: A bend by the angle ``a`` costs ``stiffness / 2 a**2``.
        dim: 2 or 3.
    """
    chains, length = count_of("chains", chains, 1, 2**24), count_of("length", length, 2, 2**24)
    named: dict[Any, list[Interaction]] = {"lennard_jones": [LennardJones()], "hard": [HardCore()], None: []}
    if not isinstance(beads, Interaction) and beads not in named:
        raise ValueError(f"beads must be 'lennard_jones', 'hard', a pair term or None, got {beads!r:.80}")
    indices = np.arange(count_of("chains * length", chains * length, 2, 2**24)).reshape(chains, length)

    def runs(size: int) -> ArrayLike:
        return np.lib.stride_tricks.sliding_window_view(indices, size, axis=1).reshape(-1, size)

    terms = [*([beads] if isinstance(beads, Interaction) else named[beads]), Bond(runs(2), k, r0)]
    if stiffness and length > 2:
        terms.append(Angle(runs(3), stiffness, np.pi))
    return Particles(indices.size, density, dim, temperature, terms, exclusions=1)


def dielectric_constant(trace: Trace) -> Estimate:
    """The static dielectric constant, from the fluctuations of ``dipole`` under tin-foil boundaries."""
    model = trace.model
    if not isinstance(model, Particles) or "dipole" not in trace:
        raise ValueError("the dielectric constant needs a trace of charged molecules that recorded 'dipole'")
    prefactor = sum(term.prefactor for term in model.interactions if isinstance(term, Coulomb))
    scale = 4 * np.pi * prefactor / (3 * model.box.prod() * model._core.temperature())
    # The mean dipole is zero by symmetry.
    return trace.estimate(lambda t: 1 + scale * (t["dipole"] ** 2).sum(axis=-1))
