"""Asking for observables, the model's or your own."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats
from ._value import Value

if TYPE_CHECKING:
    from ._core import _Function, _Request

type Callback = Callable[[Floats], ArrayLike]


class Observable(Value):
    """An observable with settings.

    Args:
        name: One of ``model.observables``, or the name under which `function` is recorded.
        every: Record it at every `every`-th draw only.
        function: Your own function of the configuration, which returns a number or an array of fixed shape.
        settings: What the observable takes, such as ``r_max`` and ``bins`` for ``"rdf"``.
    """

    name: str
    every: int
    function: Callback | None
    settings: Mapping[str, float]

    def __init__(
        self, name: str, every: int = 1, *, function: Callback | None = None, **settings: float
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"an observable is a name, an Observable or a function, got {name!r:.80}")
        arguments = {"name": name, "every": every, "function": function}
        self._freeze(arguments | dict(sorted(settings.items())))
        vars(self)["settings"] = settings

    def _request(self, examples: Callable[[], list[Floats]]) -> _Request:
        """The request for Rust. A function is tried on `examples()`, of which a checkpoint needs several."""
        function = None if self.function is None else _declare(self.name, self.function, examples())
        return self.name, self.every, self.settings, function


type Observed = str | Observable | Callback
type Observe = Observed | Iterable[Observed] | Mapping[str, Callback]


def as_observable(item: Observed) -> Observable:
    if isinstance(item, Observable):
        return item
    if callable(item):
        return Observable(getattr(item, "__name__", type(item).__name__), function=item)
    return Observable(item)


def as_observables(observe: Observe) -> list[Observable]:
    if isinstance(observe, Mapping):
        return [Observable(name, function=function) for name, function in observe.items()]
    if isinstance(observe, str) or not isinstance(observe, Iterable):
        return [as_observable(observe)]
    return [as_observable(item) for item in observe]


def _declare(name: str, function: Callback, examples: list[Floats]) -> _Function:
    def call(configuration: Floats) -> np.ndarray[Any, Any]:
        result = function(configuration)
        if (value := np.asarray(result)).dtype.kind not in "biufc":
            raise TypeError(f"the observable '{name}' must return numbers, got {result!r:.80}")
        return value

    first = np.array(call(examples[0].copy()))
    is_complex = first.dtype.kind == "c"

    def flat(configuration: Floats) -> Floats:
        value = call(configuration)
        if value.shape != first.shape or (value.dtype.kind == "c" and not is_complex):
            raise ValueError(
                f"the observable '{name}' first returned {first.dtype} of shape {first.shape}, "
                f"and now {value.dtype} of shape {value.shape}"
            )
        return value.astype(complex if is_complex else float).ravel().view(np.float64)

    return flat, first.shape, is_complex, _results(flat, examples[1:])


def _results(function: Callable[[Floats], Floats], examples: list[Floats]) -> dict[str, float]:
    """What a checkpoint knows a function by. Its code would not do: that hides what it closes over."""
    results: dict[str, float] = {}
    for example in examples:
        values = function(example.copy())
        if not results and not np.array_equal(values, function(example.copy()), equal_nan=True):
            return {}
        # Sums without cancellation, so that rounding changes only their last digits.
        weighted = np.where(np.isfinite(values), values, 0) * np.linspace(1, 2, len(values))
        name = hashlib.sha256(example.tobytes()).hexdigest()[:8]
        results |= {f"{name}+": weighted[weighted > 0].sum(), f"{name}-": weighted[weighted < 0].sum()}
    return results
