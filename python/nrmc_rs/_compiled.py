"""Users' log densities on their way to Rust, as Python functions or as machine code."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import Floats, floats
from ._extras import require

_SIGNATURE = "void(size_t n, double *x, double *gradient, double *log_density)"


def tidy(result: Any, n: int) -> tuple[float, Floats]:
    """What a function of `n` coordinates returned, as a number and an array."""
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise TypeError(f"fn must return the pair (log_density, gradient), got {result!r:.80}")
    value = floats("the log density", result[0])
    if value.size != 1:
        raise ValueError(f"the log density must be one number, got the shape {value.shape}")
    if value.item() == -np.inf:
        return -np.inf, np.zeros(n)
    gradient = np.atleast_1d(floats("the gradient", result[1]))
    if gradient.shape != (n,):
        raise ValueError(f"the gradient must have the shape ({n},) of x, got {gradient.shape}")
    return value.item(), gradient


@dataclass(frozen=True)
class MachineCode:
    """Keeps functions of the type `_SIGNATURE` alive, beside the Python functions that they came from."""

    pointers: Sequence[Any]
    sources: Sequence[Callable[[Floats], Any]] = ()

    @property
    def address(self) -> int:
        """Of the first, which is the density."""
        return ctypes.cast(getattr(self.pointers[0], "ctypes", self.pointers[0]), ctypes.c_void_p).value or 0

    def __call__(self, x: Floats) -> None:
        """Raise the exception that the machine code met at `x`, and had no way to pass on."""
        for result in [source(x.copy()) for source in self.sources][:1]:
            tidy(result, len(x))


def wrapped(function: Any, length: int) -> Any:
    """The machine code of a Numba function that returns a number, and an array of `length` entries."""
    numba = require("numba", "bayes")
    doubles = numba.types.CPointer(numba.float64)

    def first(value: Any) -> Any:
        return np.asarray(value).item()

    # A number need not be made into an array first, which would take longer than many a density.
    numba.extending.overload(first, strict=False)(
        lambda value: (lambda value: value) if isinstance(value, numba.types.Number) else first
    )

    def call(n: int, x: Any, entries: Any, number: Any) -> None:
        try:
            result = function(numba.carray(x, n).copy())
            value, array = first(result[0]), np.asarray(result[1])
            if array.size == length:
                for k, entry in enumerate(array.flat):
                    entries[k] = entry
            if array.size == length or value == -np.inf:
                number[0] = value
        except Exception:
            return

    return numba.cfunc(numba.void(numba.uintp, doubles, doubles, doubles))(call)


def machine_code(function: Any, initial: Floats) -> MachineCode | None:
    """``None`` if the function needs the interpreter."""
    if getattr(function, "targetoptions", {}).get("nopython"):
        tidy(function(initial.copy()), len(initial))
        return MachineCode([wrapped(function, len(initial))], [function])
    pointer = getattr(function, "ctypes", function)
    if not isinstance(pointer, ctypes._CFuncPtr):  # type: ignore[attr-defined]
        return None
    count, *arrays = pointer.argtypes or [ctypes.c_void_p]
    if (
        pointer.restype is not None
        or count not in (ctypes.c_size_t, ctypes.c_ssize_t)
        or arrays != 3 * [ctypes.POINTER(ctypes.c_double)]
    ):
        raise TypeError(f"a function pointer must declare the type {_SIGNATURE}")
    return MachineCode([function])
