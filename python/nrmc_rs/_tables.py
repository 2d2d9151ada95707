"""Users' tables and labels as the numbers of a regression."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import Floats, floats


def _numbers(name: str, values: Any) -> NDArray[Any]:
    """Real numbers from numbers or booleans of any type, with NaN for what is missing."""
    if str(getattr(values, "dtype", "")).lower().startswith("categor"):
        raise TypeError(f"{name} is categorical: give it a column for each level, as pandas.get_dummies does")
    array = np.asarray(values)
    if np.ma.is_masked(values):
        return np.where(values.mask, np.nan, _numbers(name, array))
    if array.dtype == object:
        array = np.where(np.asarray(values.isna()), np.nan, array) if hasattr(values, "isna") else array
        if text := next((entry for entry in array.flat if isinstance(entry, str | bytes)), None):
            raise TypeError(f"{name} must hold numbers or booleans, but it holds the text {text!r:.40}")
    elif array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold numbers or booleans, got {array.dtype}")
    try:
        return array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise TypeError(f"{name} must hold numbers or booleans: {error}") from None


def design_matrix(table: Any, columns: Sequence[str] | None) -> tuple[Floats, tuple[str, ...] | None]:
    """The matrix, and the names of its columns if it has any."""
    if len(own := list(getattr(table, "columns", []))):
        parts = (table.iloc[:, k] if hasattr(table, "iloc") else table[name] for k, name in enumerate(own))
        table = np.column_stack([_numbers(f"the column {one!r}", next(parts)) for one in own])
        columns = own if columns is None else columns
    matrix = floats("X", _numbers("X", table.toarray() if hasattr(table, "toarray") else table))
    if matrix.ndim not in (1, 2):
        raise ValueError(f"X must have a row for each observation, got the shape {matrix.shape}")
    matrix = matrix if matrix.ndim == 2 else matrix[:, None]
    if columns is None:
        return matrix, None
    if len(columns) != matrix.shape[1]:
        raise ValueError(f"X has {matrix.shape[1]} columns, but there are {len(columns)} names")
    if len(missing := np.argwhere(np.isnan(matrix))):
        row, column = missing[0]
        raise ValueError(
            f"X must be finite, but row {row} of the column {columns[column]!r} is NaN or missing"
        )
    return matrix, tuple(map(str, columns))


def ensure_aligned(table: Any, labels: Any) -> None:
    """Rows and labels pair up by position, so those that an index pairs up otherwise are ambiguous."""
    if hasattr(table, "iloc") and hasattr(labels, "iloc"):
        rows, others = table.index, labels.index
        if len(rows) == len(others) and not rows.equals(others) and rows.isin(others).all():
            raise ValueError(
                "X and y have the same index in another order: pass y.loc[X.index], or y.to_numpy()"
            )


def outcomes(labels: Any, success: Hashable) -> tuple[NDArray[np.bool_], Hashable]:
    """Whether each label is a success; and the name of those, unless it is a mere 0 or 1."""
    array = np.asarray(labels)
    array = array[:, 0] if array.shape[1:] == (1,) else array
    if array.ndim != 1:
        raise ValueError(f"y must have one label for each row, got the shape {array.shape}")
    missing = (
        np.asarray(labels.isna()).ravel()
        if hasattr(labels, "isna")
        else (array != array) | (array == np.array(None))
    )
    missing = missing | (labels.mask.ravel() if np.ma.is_masked(labels) else False)
    if missing.any():
        raise ValueError(f"y must not be NaN or missing, but it is in row {np.argmax(missing)}")
    try:
        classes = np.unique(array).tolist()
    except TypeError:
        raise ValueError(f"y must hold labels of two classes and of one type, got {labels!r:.80}") from None
    if getattr(kind := getattr(labels, "dtype", None), "ordered", False):
        levels = list(kind.categories)  # type: ignore[union-attr]
        classes = levels if len(levels) == 2 else sorted(classes, key=levels.index)
    is_plain = classes in ([], [0], [1], [0, 1])
    if not is_plain and (len(classes) != 2 or any(isinstance(one, float) and one % 1 for one in classes)):
        raise ValueError(f"y must hold labels of two classes, such as 0 and 1, but it has {classes!r:.80}")
    if success is None:
        success = 1 if is_plain else classes[1]
    is_named = success not in (0, 1)
    wanted = True if is_named and array.dtype == bool else success
    if wanted not in ([0, 1] if is_plain else classes):
        raise ValueError(f"success must be one of the labels {classes!r:.80}, got {success!r:.80}")
    successes: NDArray[np.bool_] = np.asarray(array == wanted, bool)
    successes.flags.writeable = False
    # As a plain value, which a file can hold.
    name = success if isinstance(success, int | float) else str(success)
    return successes, name if is_named else None
