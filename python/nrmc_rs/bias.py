"""Reaction coordinates, and models that are held near one of their values."""

from typing import Any, Self

from numpy.typing import ArrayLike

from ._arrays import Floats, floats
from ._value import Value
from .model import Absent, Model, model_core


class ReactionCoordinate(Value):
    """What a `Biased` model is held along."""


class Magnetization(ReactionCoordinate):
    """Of spins: the mean of their first components."""

    def __init__(self) -> None:
        self._freeze({})


class Distance(ReactionCoordinate):
    """Of particles: the distance between two, at their nearest images."""

    def __init__(self, i: int, j: int) -> None:
        self._freeze({"i": i, "j": j})


class Coordinate(ReactionCoordinate):
    """Of a density: one entry of its configuration."""

    def __init__(self, index: int = 0) -> None:
        self._freeze({"index": index})


class Biased(Model):
    """An umbrella window: `model` with the further energy ``stiffness / 2 * (x - centre) ** 2``.

    It observes x, the value of `along`, as ``reaction_coordinate``. Its ``energy`` includes the bias.
    """

    model: Model
    along: ReactionCoordinate
    centre: float
    stiffness: float
    temperature: float

    def __init__(self, model: Model, along: ReactionCoordinate, centre: float, stiffness: float) -> None:
        if not isinstance(along, ReactionCoordinate):
            raise TypeError(
                f"along must be Magnetization(), Distance(i, j) or Coordinate(k), got {along!r:.80}"
            )
        core = model_core(model).biased(list(along._arguments.values()), centre, stiffness)
        shared = ("temperature", "n", "box", "_dimensions", "_labels", "_is_itemized")
        self._freeze(
            {"model": model, "along": along, "centre": float(centre), "stiffness": float(stiffness)},
            _core=core,
            **{name: getattr(model, name) for name in shared if hasattr(model, name)},
        )

    def _rank(self, values: Floats) -> int:
        return self.model._rank(values)

    def _stored(self) -> Model:
        return self if self.model._stored() is self.model else Absent.of(self)

    def _apart_from_temperature(self) -> tuple[Any, ...]:
        return (self.model._apart_from_temperature(), self.along, self.centre, self.stiffness)

    def at_temperature(self, temperature: float) -> Self:
        """The same window at another temperature."""
        return type(self)(self.model.at_temperature(temperature), self.along, self.centre, self.stiffness)

    def energy(self, configuration: ArrayLike) -> Any:
        """With the bias, for a configuration or a stack of them."""
        return self._energies(floats("configuration", configuration))
