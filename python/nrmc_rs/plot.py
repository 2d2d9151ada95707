"""Pictures. Each function draws on the Matplotlib axes `ax`, or on new ones, and returns them.

These need the extra ``plot``.
"""

# Some types are not imported at run time, and inspect.signature would fail on them.
from __future__ import annotations

import itertools
import numbers
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Floats
from ._extras import require
from .couplings import Lattice
from .estimates import Estimate, estimate, stack
from .frame import Frame
from .hard import HardDisks
from .io._frames import Source, frames_of
from .simulation import Simulation
from .spins import Spins
from .trace import Estimator, Quantity, Trace

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["autocorrelation", "configuration", "curve", "scan", "spins", "trace"]

# More disks than this are a few pixels each, and are drawn as an image.
_MOST_DISKS = 20_000
_MOST_ARROWS = 48
_ORIENTATION: dict[str, Any] = {"cmap": "hsv", "clim": (-30, 30)}


def _axes(ax: Axes | None) -> Axes:
    return ax or require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1]


def _literal(text: object) -> str:
    """Text that Matplotlib does not read as a formula."""
    return str(text).replace("$", r"\$")


def configuration(
    source: Source,
    ax: Axes | None = None,
    *,
    box: ArrayLike | None = None,
    diameters: ArrayLike | None = None,
    replica: int = 0,
    frame: int = -1,
    colorbar: bool = True,
) -> Axes:
    """Disks coloured by the direction of their six nearest neighbours; spheres from above, by their height.

    `source`, `box`, `diameters` and `replica` are as for `io.write`, and `frame` picks one of a trajectory.
    """
    shown, ax = frames_of(source, replica, box=box, diameters=diameters)[frame], _axes(ax)
    if shown.dim == 3:
        label, colours = (
            "height",
            _circles(ax, shown, shown.positions[:, 2], cmap="viridis", clim=(0, shown.box[2])),
        )
    else:
        # As points, so that overlapping disks can be drawn too.
        points = HardDisks.from_positions(shown.positions, shown.box, 2e-7 * shown.box.max())
        label, psi = "local orientation (degrees)", Simulation(points, seed=0).observe("local_psi6")
        many = shown.n > _MOST_DISKS
        colours = (
            _image(ax, shown, psi)
            if many
            else _circles(ax, shown, np.angle(psi, deg=True) / 6, **_ORIENTATION)
        )
    ax.set(xlim=(0, shown.box[0]), ylim=(0, shown.box[1]), aspect="equal")
    if colorbar:
        ax.figure.colorbar(colours, ax=ax, label=label, shrink=0.8)
    return ax


def spins(
    source: Simulation | Trace, ax: Axes | None = None, *, replica: int = 0, colorbar: bool = True
) -> Axes:
    """The last spins of a lattice; in three dimensions, its first layer. The first axis runs to the right.

    XY spins are coloured by their angle, with arrows and vortices if there is room, and Heisenberg spins by
    their last component.
    """
    model = getattr(source, "model", None)
    if not isinstance(model, Spins) or not isinstance(model.couplings, Lattice):
        raise TypeError(f"expected a Simulation or Trace of spins on a lattice, got {source!r:.80}")
    values = source.configuration if isinstance(source, Simulation) else source.last[replica]
    shape = [*(side for side in model.couplings.shape if side > 1), 1, 1, 1][:3]
    field, ax = values.reshape(*shape, -1)[:, :, 0].T, _axes(ax)
    if model.components == 2:
        label, colours, shown = (
            "angle (degrees)",
            ("twilight", 180),
            np.degrees(np.arctan2(field[1], field[0])),
        )
    else:
        label, colours, shown = (
            "spin" if model.components == 1 else "last component",
            ("RdBu_r", 1),
            field[-1],
        )
    image = ax.imshow(
        shown, colours[0], vmin=-colours[1], vmax=colours[1], origin="lower", interpolation="nearest"
    )
    ax.set(aspect="equal" if shape[1] > 1 else "auto")
    if model.components > 1 and max(shape[:2]) <= _MOST_ARROWS:
        ax.quiver(*field[:2], pivot="middle", scale=1.2, scale_units="x", ec="white", lw=0.3)
        if "vortices" in model.observables:
            charges = Simulation(model, initial=values, seed=0).observe("vortices").reshape(shape[:2])
            for sign, colour in [(1, "red"), (-1, "cyan")]:
                x, y = np.argwhere(charges == sign).T + 0.5
                ax.scatter(x, y, s=16, color=colour, ec="black", lw=0.5)
    if colorbar:
        ax.figure.colorbar(image, ax=ax, label=label, shrink=0.8)
    return ax


def _circles(ax: Axes, frame: Frame, values: Floats, **colours: Any) -> Any:
    """Every periodic image that reaches into the box, those of high value on top."""
    shifts = np.array(list(itertools.product((-1, 0, 1), repeat=2))) * frame.box[:2]
    order = np.argsort(values)
    centres, sizes = frame.positions[order, None, :2] + shifts, frame.diameters[order]
    reach = sizes[:, None, None] / 2
    which, image = np.nonzero(((centres > -reach) & (centres < frame.box[:2] + reach)).all(axis=2))
    circles = require("matplotlib.collections", "plot").EllipseCollection(
        sizes[which],
        sizes[which],
        0,
        units="xy",
        offsets=centres[which, image],
        offset_transform=ax.transData,
        array=values[order][which],
        edgecolors="0.15",
        linewidths=min(0.6, 12 / frame.n ** (1 / frame.dim)),
        **colours,
    )
    return ax.add_collection(circles)


def _image(ax: Axes, frame: Frame, psi: NDArray[np.complex128]) -> Any:
    """The orientation of the mean of `psi` in pixels that hold a few disks, paler where it is weak."""
    counts = np.ceil(frame.box / (1.6 * np.sqrt(frame.box.prod() / frame.n))).astype(int)
    pixel = np.minimum((frame.positions / frame.box * counts).astype(int), counts - 1) @ [1, counts[0]]
    real, imag, disks = (
        np.bincount(pixel, w, counts.prod()).reshape(counts[::-1]) for w in (psi.real, psi.imag, None)
    )
    return ax.imshow(
        np.degrees(np.arctan2(imag, real)) / 6,
        alpha=np.minimum(1, 1.2 * np.hypot(real, imag) / np.maximum(disks, 1)),
        origin="lower",
        extent=(0, frame.box[0], 0, frame.box[1]),
        # Averaging angles across their jump would invent colours.
        interpolation_stage="rgba",
        **_ORIENTATION,
    )


def _name(quantity: object) -> str:
    name = quantity if isinstance(quantity, str) else getattr(quantity, "__name__", "")
    return _literal(name.replace("<lambda>", ""))


def _series(source: Trace, quantity: Quantity | None) -> tuple[str, Floats, int]:
    """The label and the draws of one real number a draw, and the draws between its records."""
    if not isinstance(source, Trace):
        raise TypeError(f"expected a Trace, got {source!r:.80}")
    if quantity is None:
        quantity = next((name for name, array in source.items() if array.ndim == 2), None)
        if quantity is None:
            raise ValueError(f"none of {list(source)} is one number a draw: give a function of the trace")
    values = source._evaluate(quantity)
    label = _name(quantity)
    if values.ndim != 2 or not values.size:
        raise ValueError(f"a plot needs draws of one number each, but these have the shape {values.shape}")
    every = next(source.every[name] for name, array in source.items() if array.shape[1] == values.shape[1])
    return (f"|{label}|²", abs(values) ** 2, every) if values.dtype.kind == "c" else (label, values, every)


def _time(source: Trace, every: int) -> tuple[int, str]:
    return (every, "draws") if source.interval is None else (every * source.interval, "sweeps")


def trace(source: Trace, quantity: Quantity | None = None, ax: Axes | None = None) -> Axes:
    """A quantity against time, with a line for each replica.

    `quantity` is as for `Trace.estimate`, and by default the first that is one number. Of a complex one, the
    squared modulus is shown.
    """
    (label, values, every), ax = _series(source, quantity), _axes(ax)
    step, unit = _time(source, every)
    ax.plot(step * np.arange(1, values.shape[1] + 1), values.T, linewidth=0.6, alpha=0.8)
    ax.set(xlabel=f"time ({unit})", ylabel=label)
    return ax


def autocorrelation(
    source: Trace, quantity: Quantity | None = None, ax: Axes | None = None, *, lags: int | None = None
) -> Axes:
    """The autocorrelation of a quantity, as for `trace`, over `lags` records or a few times its tau."""
    (label, values, every), ax = _series(source, quantity), _axes(ax)
    found, length, (step, unit) = estimate(values), values.shape[1], _time(source, every)
    if lags is not None and lags < 1:
        raise ValueError(f"lags must be at least 1, got {lags}")
    if not found.error > 0:
        raise ValueError(
            f"{label or 'the quantity'} does not vary, or has too few draws, for an autocorrelation"
        )
    # About the common mean, so that replicas that disagree show as a plateau.
    power = abs(np.fft.rfft(values - found.mean, 2 * length)) ** 2
    covariance = np.fft.irfft(power.mean(axis=0))[:length][: 1 + (lags or max(20, round(5 * found.tau)))]
    legend = f"{label} (tau = {found.tau * step:,.0f} {unit}{'' if found.reliable else ', UNRELIABLE'})"
    ax.axhline(0, color="0.7", linewidth=0.8)
    ax.plot(step * np.arange(len(covariance)), covariance / covariance[0], label=legend.lstrip("_ "))
    ax.set(xlabel=f"lag ({unit})", ylabel="autocorrelation")
    ax.legend()
    return ax


def curve(source: Trace, name: str, ax: Axes | None = None, **style: Any) -> Axes:
    """The mean of an observable such as ``rdf`` against its axis, in a band of one error.

    `style` goes to Matplotlib's ``plot``.
    """
    if not isinstance(source, Trace):
        raise TypeError(f"expected a Trace, got {source!r:.80}")
    if source[name].ndim < 3 or name not in source.axes:
        raise ValueError(f"'{name}' has no axis to be drawn against; these have: {list(source.axes)}")
    found, places, ax = source.estimate(name), source.coords[source.axes[name]], _axes(ax)
    for index in np.ndindex(found.mean.shape[1:]):
        mean, error = found.mean[:, *index].real, found.error[:, *index]
        (line,) = ax.plot(places, mean, **{"label": ", ".join(map(str, index)) or None, **style})
        ax.fill_between(places, mean - error, mean + error, color=line.get_color(), alpha=0.3, linewidth=0)
    if found.mean.ndim > 1:
        ax.legend()
    ax.set(xlabel=source.axes[name], ylabel=_literal(name))
    return ax


def _point(source: Trace, quantity: Quantity | Estimator | None) -> tuple[str, Estimate]:
    """The label and the estimate of one real number."""
    if callable(quantity) and isinstance(found := quantity(source), Estimate):
        return _name(quantity), found
    label, values, _ = _series(source, cast(Quantity | None, quantity))
    return label, source._mean(values)


def scan(
    source: Mapping[Any, Trace],
    quantity: Quantity | Estimator | None = None,
    ax: Axes | None = None,
    **style: Any,
) -> Axes:
    """A mean, as for `trace`, or an estimate such as `binder_ratio`, against the keys of a scan.

    Keys such as ``(size, temperature)`` give a line for each size. Unreliable points are crossed out, and
    those without draws left out. `style` goes to Matplotlib's ``errorbar``.
    """
    if not all(isinstance(one, Trace) for one in source.values()):
        raise TypeError(f"expected a scan, or traces by key, got {source!r:.80}")
    if not (points := {key: _point(one, quantity) for key, one in source.items() if one.draws}):
        raise ValueError("no point of the scan has any draws")
    keys = [key if isinstance(key, tuple) and key else (key,) for key in points]
    numeric = all(isinstance(key[-1], numbers.Real) for key in keys)
    lines: dict[str, list[tuple[Any, Estimate]]] = {}
    for (*rest, last), (_, found) in zip(keys, points.values(), strict=True):
        place = float(last) if numeric else _literal(last)
        lines.setdefault(", ".join(map(_literal, rest)), []).append((place, found))
    ax = _axes(ax)
    for name, line in lines.items():
        places, each = zip(*(sorted(line, key=lambda one: one[0]) if numeric else line), strict=True)
        found, look = stack(each), {"fmt": "o-" if numeric else "o", "capsize": 3, "label": name, **style}
        ax.errorbar(np.array(places), found.mean, found.error, **look)
    if bad := [(place, one.mean) for line in lines.values() for place, one in line if not one.reliable]:
        ax.plot(*zip(*bad, strict=True), "x", color="red", markersize=12, label="UNRELIABLE", zorder=3)
    if bad or any(lines):
        ax.legend()
    ax.set(ylabel=next(iter(points.values()))[0])
    return ax
