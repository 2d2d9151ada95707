"""What all models share."""

from . import _core
from ._value import Value


class Model(Value):
    """A distribution and its observables. Models are immutable, comparable and picklable."""

    _core: _core.Model

    @property
    def observables(self) -> tuple[str, ...]:
        """The names that `observe` accepts."""
        return tuple(self._core.observables())


def model_core(model: Model) -> _core.Model:
    if not isinstance(model, Model):
        raise TypeError(f"expected a model, such as HardDisks(72, 0.65), got {model!r:.80}")
    return model._core
