"""Traces as the labelled arrays of xarray and ArviZ."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._extras import require

if TYPE_CHECKING:
    from .trace import Trace


def _dimensions(trace: Trace, name: str) -> list[str]:
    every, shape = trace.every[name], trace[name].shape[2:]
    known = [trace.axes[name]] if name in trace.axes else []
    if trace.model is not None:
        known += trace.model._dimensions.get(name, ())
    inner = [*known, *(f"{name}_dim_{k}" for k in range(len(known), len(shape)))][: len(shape)]
    return ["chain", "draw" if every == 1 else f"draw_every_{every}", *inner]


def _labels(trace: Trace, name: str) -> dict[str, Any]:
    """The model's labels for the axes of an observable."""
    known = {} if trace.model is None else trace.model._labels
    axes = zip(_dimensions(trace, name)[2:], trace[name].shape[2:], strict=True)
    return {axis: known[axis] for axis, length in axes if len(known.get(axis, ())) == length > 0}


def entries(trace: Trace, name: str) -> Iterator[tuple[str, NDArray[Any]]]:
    """The draws of each entry of an array, under a name such as ``x[age]``."""
    labels, axes = _labels(trace, name), _dimensions(trace, name)[2:]
    labels = {axis: along for axis, along in labels.items() if len(set(along)) == len(along)}
    for index in np.ndindex(trace[name].shape[2:]):
        parts = (labels[axis][k] if axis in labels else k for axis, k in zip(axes, index, strict=True))
        yield f"{name}[{', '.join(map(str, parts))}]", trace[name][:, :, *index]


def to_xarray(trace: Trace) -> Any:
    variables = {name: (_dimensions(trace, name), array) for name, array in trace.items()}
    coords: dict[str, Any] = {"chain": np.arange(trace.replicas), **trace.coords}
    for name, (dimensions, array) in variables.items():
        coords[dimensions[1]] = (np.arange(array.shape[1]) + 1) * trace.every[name] - 1
        coords |= _labels(trace, name)
    described = {"model": trace.model, "sampler": trace.sampler, "seed": trace.seed}
    attributes: dict[str, Any] = {name: repr(value) for name, value in described.items() if value is not None}
    attributes |= {
        name: value for name in ("warmup", "interval") if (value := getattr(trace, name)) is not None
    }
    return require("xarray", "tables").Dataset(variables, coords, attributes)


def to_arviz(trace: Trace) -> Any:
    xarray = require("xarray", "bayes")
    dataset = to_xarray(trace)
    groups: dict[str, dict[str, Any]] = {}
    for name, array in dataset.items():
        every, array = trace.every[name], array.rename({array.dims[1]: "draw"})
        group = "posterior" if every == min(trace.every.values()) else f"every_{every}"
        is_complex = array.dtype.kind == "c"
        parts = {f"{name}_real": array.real, f"{name}_imag": array.imag} if is_complex else {name: array}
        groups.setdefault(group, {}).update(parts)
    datasets = {group: xarray.Dataset(arrays, attrs=dataset.attrs) for group, arrays in groups.items()}
    return xarray.DataTree.from_dict(datasets)
