"""Densities on R^d: Gaussians, logistic regression, and your own."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _compiled, _core
from ._arrays import Floats, floats, indices, sparse_entries
from ._tables import design_matrix, ensure_aligned, outcomes
from .model import Absent, Model

# A regression with more entries than this is not written into saved traces and simulations.
_MOST_STORED = 1 << 16


def _vector(name: str, values: ArrayLike) -> Floats:
    vector = floats(name, values)
    if vector.ndim > 1:
        raise ValueError(f"{name} must be a number or a vector, got the shape {vector.shape}")
    return vector


class Density(Model):
    """A density with the weight ``exp(-energy / temperature)``. A configuration is a vector ``x``.

    Attributes:
        n: The number of coordinates.
    """

    _is_itemized = True
    temperature: float

    @property
    def n(self) -> int:
        return self._core.size()

    def _rank(self, values: Floats) -> int:
        return 1

    def energy(self, configuration: ArrayLike) -> Any:
        """Minus the log density at the temperature 1, not normalised, for a point or a stack of them."""
        return self._energies(np.atleast_1d(floats("configuration", configuration)))


class Gaussian(Density):
    """The normal law with the energy ``(x - mean) @ precision @ (x - mean) / 2``.

    Args:
        mean: ``None`` is zero.
        scales: The standard deviations of independent coordinates. With no precision, ``None`` is 1.
        precision: The inverse of the covariance: a dense or SciPy sparse matrix.
        temperature: It multiplies the covariance.
    """

    mean: Floats

    def __init__(
        self,
        mean: ArrayLike | None = None,
        scales: ArrayLike | None = None,
        precision: Any = None,
        temperature: float = 1,
    ) -> None:
        centre = _vector("mean", 0 if mean is None else mean)
        if precision is None:
            scales = _vector("scales", 1 if scales is None else scales)
            n = next((len(given) for given in (centre, scales) if given.ndim), 1)
            centre, scales = _filled(centre, n), _filled(scales, n)
            core = _core.gaussian(centre, scales, temperature)
        elif scales is not None:
            raise ValueError("give scales or precision, not both")
        elif hasattr(precision, "tocoo"):
            self._sparse(_fitted(centre, precision.shape), *sparse_entries(precision), temperature)
            return
        else:
            precision = floats("precision", precision)
            centre = _fitted(centre, precision.shape)
            core = _core.correlated_gaussian(centre, None, precision.ravel(), temperature)
        arguments = {"mean": centre, "scales": scales, "precision": precision}
        self._freeze(arguments | {"temperature": float(temperature)}, _core=core)

    @classmethod
    def from_entries(
        cls, mean: ArrayLike, places: ArrayLike, values: ArrayLike, temperature: float = 1
    ) -> Self:
        """With a precision that has `values` at `places`, which are rows ``(i, j)`` in both triangles."""
        model = cls.__new__(cls)
        model._sparse(np.atleast_1d(_vector("mean", mean)), places, values, temperature)
        return model

    def _sparse(self, mean: Floats, places: ArrayLike, values: ArrayLike, temperature: float) -> None:
        places, values = floats("places", places).reshape(-1, 2), floats("precision", values).ravel()
        core = _core.correlated_gaussian(mean, indices(places, values), values, temperature)
        arguments = {"mean": mean, "places": places, "values": values, "temperature": float(temperature)}
        self._freeze(arguments, "from_entries", _core=core)


def _filled(vector: Floats, n: int) -> Floats:
    return vector if vector.ndim else floats("", np.full(n, vector))


def _fitted(mean: Floats, shape: tuple[int, ...]) -> Floats:
    """The mean that goes with a precision of this shape."""
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(f"precision must be a square matrix, got the shape {shape}")
    if mean.ndim and len(mean) != shape[0]:
        raise ValueError(f"mean has {len(mean)} entries, but precision has the shape {shape}")
    return _filled(mean, shape[0])


class LogisticRegression(Density):
    """The posterior of the coefficients ``x``, where the log odds of a success are ``row @ x``.

    Args:
        X: An array or a data frame, with a row for each observation. The columns are used as they are.
        y: Labels of two classes.
        prior_scale: The standard deviation of each coefficient's normal prior, whose mean is zero: one for
            all, or one for each, with the intercept's first.
        intercept: Add a column of ones in front.
        temperature: It divides the whole energy, the prior's too.
        subsample: Whether events come from single rows. Both ways are exact, and ``None`` is the faster.
        columns: Names for the columns. ``None`` is a data frame's own.
        success: The label that counts as one. ``None`` is the one that sorts last, such as ``True`` or 1, or
            the last of ordered categories. Where `y` holds booleans, this is only the name of ``True``.

    Attributes:
        is_subsampled: Whether events come from single rows.
    """

    X: Floats
    y: np.ndarray[Any, np.dtype[np.bool_]]
    prior_scale: float | Floats
    intercept: bool
    success: Hashable
    is_subsampled: bool

    def __init__(
        self,
        X: Any,
        y: Any,
        prior_scale: ArrayLike = 10.0,
        intercept: bool = False,
        temperature: float = 1,
        *,
        subsample: bool | None = None,
        columns: Sequence[str] | None = None,
        success: Hashable = None,
    ) -> None:
        ensure_aligned(X, y)
        (X, columns), (y, success) = design_matrix(X, columns), outcomes(y, success)
        scales = _vector("prior_scale", prior_scale)
        core, is_subsampled = _core.logistic_regression(
            X, y, scales.ravel().tolist(), intercept, subsample, temperature
        )
        arguments = {"X": X, "y": y, "prior_scale": scales if scales.ndim else float(scales)}
        arguments |= {"intercept": bool(intercept), "temperature": float(temperature), "subsample": subsample}
        arguments |= {"columns": columns, "success": success}
        labels = {} if columns is None else {"coefficient": np.array(["intercept"] * intercept + [*columns])}
        axes = {"x": ("coefficient",)}
        self._freeze(arguments, _core=core, is_subsampled=is_subsampled, _dimensions=axes, _labels=labels)

    def _notes(self, deviations: dict[str, float]) -> list[str]:
        notes = [] if self.success is None else [f"x is for the log odds of {self.success!r}."]
        priors = np.broadcast_to(self.prior_scale * self.temperature**0.5, self.n)
        each = zip(
            ((name, sd) for name, sd in deviations.items() if name.startswith("x[")), priors, strict=False
        )
        if held := [name for (name, sd), prior in each if sd > prior / 2]:
            notes.append(
                f"The prior does much to set {', '.join(held):.200}. If a column's values are just small, "
                "rescale it, or widen its prior_scale."
            )
        return notes

    def _stored(self) -> Model:
        return self if self.X.size <= _MOST_STORED else Absent.of(self)


class LogDensity(Density):
    """Any differentiable density. A Metropolis test keeps its samplers exact.

    Args:
        fn: ``fn(x)`` returns the log density, up to a constant, and its gradient. Minus infinity is a wall.
            A function under ``numba.njit`` runs without the GIL. So does a ``numba.cfunc`` or a ctypes
            function of the type ``void(size_t n, double *x, double *gradient, double *log_density)``.
        initial: Where the chains start. The density must be positive there.
        temperature: It divides the log density.
        names: One for each coordinate, to label the draws with.
    """

    fn: Callable[[Floats], tuple[float, ArrayLike]]
    initial: Floats

    def __init__(
        self, fn: Any, initial: ArrayLike, temperature: float = 1, *, names: Sequence[str] | None = None
    ) -> None:
        if not callable(fn):
            raise TypeError(f"fn must be a function that returns (log_density, gradient), got {fn!r:.80}")
        initial = np.atleast_1d(_vector("initial", initial))
        if names is not None and len(names := tuple(map(str, names))) != len(initial):
            raise ValueError(f"initial has {len(initial)} coordinates, but there are {len(names)} names")
        if (code := _compiled.machine_code(fn, initial)) is None:
            core = _core.interpreted_density(fn, _compiled.tidy, initial, temperature)
        else:
            core = _core.compiled_density(code.address, code, None, initial, temperature)
        arguments = {"fn": fn, "initial": initial, "temperature": float(temperature), "names": names}
        axes, labels = ({"x": ("coordinate",)}, {"coordinate": np.array(names)}) if names else ({}, {})
        self._freeze(arguments, _core=core, _dimensions=axes, _labels=labels)

    def _stored(self) -> Model:
        return Absent.of(self)
