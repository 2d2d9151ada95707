"""What all models share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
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
        energies = [self._core.energy((given[index], None)) for index in np.ndindex(stack)]
        return np.reshape(energies, stack) if stack else energies[0]

    def _stored(self) -> "Model":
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
    def of(cls, model: Model) -> "Absent":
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
