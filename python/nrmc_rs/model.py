"""What all models share."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

from numpy.typing import NDArray

from . import _core
from ._arrays import Floats
from ._value import Value

PARTICLE_DIMENSIONS = {
    "positions": ("particle", "axis"),
    "unwrapped_positions": ("particle", "axis"),
    "local_psi6": ("particle",),
}


class Model(Value):
    """A distribution and its observables. Models are immutable, comparable and picklable."""

    _core: _core.Model
    # The names of the axes of observables that have no coordinates, and the labels along some of those axes.
    _dimensions: Mapping[str, Sequence[str]] = {}
    _labels: Mapping[str, NDArray[Any]] = {}
    # Whether a summary has a row for each entry of an array.
    _is_itemized = False
    # Why it has no chain, if it has none.
    _refusal: str | None = None

    def _rank(self, values: Floats) -> int:
        """How many of the last axes of `values` make one configuration."""
        return 2

    def _energies(self, given: Floats) -> Any:
        """The energy of a configuration, or an array of them for a stack of configurations."""
        stack = given.shape[: max(0, given.ndim - self._rank(given))]
        energies = self._core.energies((given.reshape(math.prod(stack), *given.shape[len(stack) :]), None))
        return energies.reshape(stack) if stack else float(energies[0])

    def _apart_from_temperature(self) -> tuple[Any, ...]:
        """What is equal in two models if they have one energy."""
        return self._identity_of(
            {name: value for name, value in self._arguments.items() if name != "temperature"}
        )

    def _boltzmann(self) -> float:
        """The energy of one unit of its temperature."""
        return float(model_core(self).temperature() / vars(self)["temperature"])

    def at_temperature(self, temperature: float) -> Self:
        """The same model at another temperature."""
        core = model_core(self).at_temperature(temperature * self._boltzmann())
        model, own = object.__new__(type(self)), {"temperature": float(temperature)}
        vars(model).update(vars(self), **own, _core=core, _arguments=self._arguments | own)
        return model

    def _notes(self, deviations: dict[str, float]) -> list[str]:
        """What a summary says under rows that have these standard deviations."""
        return []

    def _stored(self) -> Model:
        """What a file holds for this model."""
        return self

    @property
    def observables(self) -> tuple[str, ...]:
        """The names that `observe` accepts."""
        return tuple(model_core(self).observables())


class Absent(Model):
    """Stands in a file for a model that is code or large data. It keeps what the draws are labelled with."""

    _is_itemized = True
    _refusal = "files hold no functions and no large data, so build this model again"

    def __init__(
        self,
        text: str,
        description: str,
        dimensions: Mapping[str, Sequence[str]],
        labels: Mapping[str, NDArray[Any]],
    ) -> None:
        arguments = {"text": text, "description": description, "dimensions": dimensions, "labels": labels}
        self._freeze(arguments, _dimensions=dimensions, _labels=labels)

    @classmethod
    def of(cls, model: Model) -> Absent:
        return cls(repr(model), model._core.describe(), model._dimensions, model._labels)

    def _identity(self) -> tuple[Any, ...]:
        return (type(self), self._arguments["description"])

    def __repr__(self) -> str:
        return f"<{self._arguments['text']}, not stored>"


def model_core(model: Model) -> _core.Model:
    if not isinstance(model, Model):
        raise TypeError(f"expected a model, such as HardDisks(72, 0.65), got {model!r:.80}")
    if model._refusal:
        raise ValueError(f"{model._refusal}: {model!r:.200}")
    return model._core
