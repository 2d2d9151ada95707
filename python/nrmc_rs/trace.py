"""The draws of one model."""

import difflib
import html
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

from numpy.typing import ArrayLike, NDArray

from . import _labelled
from ._archive import PathLike, as_path, kind_of, store, unpack
from ._arrays import Floats
from ._joining import joined
from .estimates import Estimate, as_draws, estimate, jackknife
from .model import Model
from .samplers import Sampler
from .summary import Summary

# A summary leaves out the entries of a larger array.
_MOST_ITEMS = 200

type Quantity = str | Callable[[Trace], ArrayLike]
type Estimator = Callable[[Trace], Estimate]


class Trace(Mapping[str, NDArray[Any]]):
    """Arrays of shape (replicas, draws, ...) by name, and how they were made.

    `sample` returns one. To analyse draws from elsewhere, build one: ``Trace({"x": array})``.

    Attributes:
        coords: Axes by name, such as ``"r"`` and ``"k"``.
        axes: For each observable that has an axis, that axis's name in `coords`.
        every: For each observable, the draws between its records.
        stats: Arrays with one entry per replica: ``events``, ``proposals`` and ``cpu_seconds`` after warm-up,
            ``warmup_cpu_seconds``, and the settings that warm-up froze.
        last: Each replica's last configuration.
        model, sampler, seed: What reproduces the run.
        warmup, interval: In sweeps, as given or as chosen.
        doubts: Reasons to trust no estimate, however well the draws behave. With any, all are unreliable.
    """

    _FORMAT = "nrmc trace"

    def __init__(
        self,
        draws: Mapping[str, ArrayLike],
        *,
        coords: Mapping[str, Floats] | None = None,
        axes: Mapping[str, str] | None = None,
        every: Mapping[str, int] | None = None,
        stats: Mapping[str, NDArray[Any]] | None = None,
        last: Sequence[Floats] = (),
        model: Model | None = None,
        sampler: Sampler | None = None,
        seed: int | None = None,
        warmup: int | None = None,
        interval: int | None = None,
        doubts: Sequence[str] = (),
    ) -> None:
        self._arrays = {name: as_draws(values) for name, values in draws.items()}
        if len({len(array) for array in self._arrays.values()}) > 1:
            shapes = {name: array.shape for name, array in self._arrays.items()}
            raise ValueError(
                f"all observables must have the same number of replicas, got the shapes {shapes}"
            )
        self.coords, self.axes, self.stats = dict(coords or {}), dict(axes or {}), dict(stats or {})
        self.every = dict.fromkeys(self._arrays, 1) | dict(every or {})
        self.last = tuple(last)
        self.model, self.sampler, self.seed = model, sampler, seed
        self.warmup, self.interval, self.doubts = warmup, interval, tuple(doubts)

    @property
    def replicas(self) -> int:
        """The number of replicas."""
        return next(map(len, self.values()), len(self.last))

    @property
    def draws(self) -> int:
        """Draws per replica."""
        return max((array.shape[1] * self.every[name] for name, array in self.items()), default=0)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._arrays:
            hint = "".join(
                f" Did you mean '{near}'?" for near in difflib.get_close_matches(str(name), list(self), 1)
            )
            raise KeyError(f"'{name}' was not observed.{hint} This trace has: {', '.join(self)}")
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    # Mapping would compare the arrays, which has no single answer.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def _evaluate(self, quantity: Quantity) -> NDArray[Any]:
        if callable(quantity):
            return self._each_draw(quantity(self))
        if quantity not in self and (whole := str(quantity).partition("[")[0]) in self:
            entries = dict(_labelled.entries(self, whole))
            if quantity not in entries:
                raise KeyError(f"'{quantity}' is none of {', '.join(entries):.200}")
            return entries[quantity]
        return self[quantity]

    def _each_draw(self, given: ArrayLike) -> NDArray[Any]:
        values = as_draws(given)
        if values.shape[:2] not in {array.shape[:2] for array in self.values()}:
            raise ValueError(
                f"a quantity needs a value for each draw, in the shape ({self.replicas}, {self.draws}, ...), "
                f"got {values.shape}"
            )
        return values

    def _doubted(self, found: Estimate) -> Estimate:
        return replace(found, reliable=found.reliable & (not self.doubts))

    def _mean(self, values: NDArray[Any]) -> Estimate:
        return self._doubted(estimate(values))

    def estimate(self, quantity: Quantity | Estimator) -> Estimate:
        """The mean of an observable, or of a function of this trace that has a value for each draw.

        For example ``trace.estimate("x[age]")`` or ``trace.estimate(lambda t: abs(t["psi6"]) ** 2)``.
        A function such as `binder_ratio` may also return its own estimate.
        """
        found = quantity(self) if callable(quantity) else self._evaluate(quantity)
        return found if isinstance(found, Estimate) else self._mean(self._each_draw(found))

    def jackknife(self, function: Callable[..., ArrayLike], *quantities: Quantity) -> Estimate:
        """`function` of the means of `quantities`, each as in `estimate`.

        For example a variance: ``trace.jackknife(lambda a, b: b - a * a, "x", lambda t: t["x"] ** 2)``.
        """
        return self._doubted(jackknife(function, *map(self._evaluate, quantities)))

    def summary(self) -> Summary:
        """A table of the observables that are one number a draw, and of the entries of a density's variables.

        Of a complex one, it has the squared modulus.
        """
        rows: dict[Hashable, Estimate] = {}
        others = []
        for name, array in self.items():
            if array.ndim == 2 and array.dtype.kind == "c":
                rows[f"|{name}|^2"] = self._mean(abs(array) ** 2)
            elif array.ndim == 2:
                rows[name] = self._mean(array)
            elif self._is_itemized and math.prod(array.shape[2:]) <= _MOST_ITEMS:
                rows |= {label: self._mean(entry) for label, entry in _labelled.entries(self, name)}
            else:
                others.append(name)
        notes = self.model._notes({str(name): row.sd for name, row in rows.items()}) if self.model else []
        notes += [f"Arrays, for estimate(name): {', '.join(others)}"] * bool(others)
        return Summary(rows, notes, self.doubts, with_sd=self._is_itemized)

    @property
    def _is_itemized(self) -> bool:
        return self.model is not None and self.model._is_itemized

    def _arguments(self) -> dict[str, Any]:
        """What builds this trace again."""
        names = ("coords", "axes", "every", "stats", "last", "model", "sampler", "seed", "warmup", "interval")
        return {"draws": self._arrays, "doubts": self.doubts} | {name: getattr(self, name) for name in names}

    def save(self, path: PathLike) -> None:
        """Save everything in one .npz file. If that fails, an earlier file stays as it was."""

        store(path, self._FORMAT, self._arguments() | {"model": self.model and self.model._stored()})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """The trace that was saved, with any weights. A damaged or newer file raises `ValueError`."""
        classes, kind = [cls], kind_of(path := as_path(path))
        for one in classes:
            classes += one.__subclasses__()
        own = next((one for one in classes if kind == one._FORMAT), cls)
        with path.open("rb") as file:
            return own(**unpack(file, own._FORMAT, path))

    @classmethod
    def concat(cls, traces: Iterable[Trace], along: Literal["draws", "replicas"] = "draws") -> Self:
        """Traces of one model and the same observables, as one.

        Args:
            traces: In order.
            along: ``"draws"`` for runs that continue one another, and ``"replicas"`` for independent ones.
        """
        parts = list(traces)
        if not all(isinstance(part, Trace) for part in parts):
            raise TypeError(f"concat takes a list of traces, got {traces!r:.80}")
        if any(part._FORMAT != Trace._FORMAT for part in parts):
            raise TypeError("weighted draws cannot be joined: take more in one call")
        return cls(**joined(parts, along))

    def to_xarray(self) -> Any:
        """An ``xarray.Dataset`` with the dimensions ``chain`` and ``draw``. It needs the extra ``tables``."""
        return _labelled.to_xarray(self)

    def to_arviz(self) -> Any:
        """The draws as ArviZ's ``posterior``, with complex ones in two parts. It needs the extra ``bayes``.

        ArviZ's errors assume a reversible chain, and can be far too small here. Use `estimate` for those.
        """
        return _labelled.to_arviz(self)

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(repr(self)[1:-1])}</p>{self.summary()._repr_html_()}"

    def __repr__(self) -> str:
        origin = "" if self.model is None else f" of {self.model} by {self.sampler}, seed {self.seed}"
        names = ", ".join(self) or "nothing"
        return f"<{type(self).__name__}{origin}: {self.replicas} replicas x {self.draws} draws of {names}>"
