"""Users' numbers as NumPy arrays."""

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]


_HINTS = {
    "types": ". For names, take np.unique(names, return_inverse=True)[1]",
    "Frame": ". A frame holds them as frame.positions, frame.box, frame.types and frame.charges",
}


def floats(name: str, values: ArrayLike) -> Floats:
    """A read-only float64 copy of real numbers in any container, precision or layout."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "iuf":
        hint = _HINTS.get(name if array.dtype.kind in "US" else type(values).__name__, "")
        raise TypeError(f"{name} must hold real numbers, got {values!r:.80}{hint}")
    array = np.array(array, dtype=np.float64, order="C")
    array.flags.writeable = False
    return array


def count_of(name: str, value: Any, least: int, most: float) -> int:
    if (
        isinstance(value, bool)
        or not isinstance(value, numbers.Real)
        or value % 1
        or not least <= float(value) <= most
    ):
        raise ValueError(f"{name} must be a whole number from {least} to {most:g}, got {value!r:.80}")
    return int(float(value))


def sides(box: ArrayLike, dim: int) -> list[float]:
    """The side lengths of a box that is given by them, or by one length for all."""
    lengths = floats("box", box)
    return [float(length) for length in lengths.ravel()] * (dim if lengths.ndim == 0 else 1)


def ratios(aspect: ArrayLike | str | None) -> Any:
    """The shape of a box, as it is kept."""
    return (
        aspect
        if aspect is None or isinstance(aspect, str)
        else tuple(floats("aspect", aspect).ravel().tolist())
    )


def sparse_entries(matrix: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The places ``(i, j)`` and the values of a SciPy sparse matrix."""
    entries = matrix.tocoo()
    return np.column_stack([entries.row, entries.col]), entries.data * 1.0


def indices(places: Floats, values: Floats) -> NDArray[np.uintp]:
    """The places of the `values` of a matrix, as whole numbers."""
    if not np.all((places >= 0) & (places % 1 == 0)) or len(places) != len(values):
        raise ValueError("places must be whole numbers from 0: a row and a column for each value")
    return places.astype(np.uintp)
