"""What all models share."""

from collections.abc import Mapping
from typing import ClassVar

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
    # The names of the axes of observables that have no coordinates.
    _dimensions: ClassVar[Mapping[str, tuple[str, ...]]] = {}

    def _rank(self, values: Floats) -> int:
        """How many of the last axes of `values` make one configuration."""
        return 2

    @property
    def observables(self) -> tuple[str, ...]:
        """The names that `observe` accepts."""
        return tuple(self._core.observables())


def model_core(model: Model) -> _core.Model:
    if not isinstance(model, Model):
        raise TypeError(f"expected a model, such as HardDisks(72, 0.65), got {model!r:.80}")
    return model._core
