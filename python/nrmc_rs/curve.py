"""The traces of a scan."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._extras import require
from ._reweighting import reweighted
from .estimates import Estimate, stack
from .summary import Summary
from .trace import Estimator, Quantity, Trace


class Scan[Key: Hashable](Mapping[Key, Trace]):
    """Traces by key, in the order of the models. Estimates are arrays in that order."""

    # Whether the chains of its points exchange configurations.
    _is_coupled = False

    def __init__(self, traces: Mapping[Key, Trace]) -> None:
        self._traces = dict(traces)

    def __getitem__(self, key: Key) -> Trace:
        return self._traces[key]

    def __iter__(self) -> Iterator[Key]:
        return iter(self._traces)

    def __len__(self) -> int:
        return len(self._traces)

    @property
    def seed(self) -> int | None:
        """The seed that reproduces the scan."""
        return next((trace.seed for trace in self.values()), None)

    def _along_keys(self, estimator: Estimator) -> Estimate:
        estimates = [estimator(trace) for trace in self.values()]
        if len(shapes := {np.shape(one.mean) for one in estimates}) > 1:
            raise ValueError(
                f"the points give different shapes, {sorted(shapes)}: estimate each trace by itself"
            )
        return stack(estimates)

    def estimate(self, quantity: Quantity | Estimator) -> Estimate:
        """`Trace.estimate` at every point, as in ``scan.estimate(binder_ratio)``."""
        return self._along_keys(lambda trace: trace.estimate(quantity))

    def jackknife(self, function: Callable[..., ArrayLike], *quantities: Quantity) -> Estimate:
        """`Trace.jackknife` at every point."""
        return self._along_keys(lambda trace: trace.jackknife(function, *quantities))

    def summary(self) -> Summary:
        """`Trace.summary` at every point, by (key, name)."""
        return Summary(
            {(key, name): row for key in self for name, row in self[key].summary().items()},
            doubts=[doubt for trace in self.values() for doubt in trace.doubts],
            with_sd=any(trace._is_itemized for trace in self.values()),
        )

    def reweight(self, quantity: Quantity, temperatures: ArrayLike) -> Estimate:
        """A mean at temperatures between those of the scan, by MBAR. It needs the extra ``umbrella``.

        The models must differ in their temperatures alone, and ``energy`` must have been observed.
        `quantity` is as in `Trace.estimate`, one number a draw, and a function of the configuration alone.
        """
        return reweighted(list(self.values()), self._is_coupled, quantity, temperatures)

    def to_pandas(self) -> Any:
        """A ``pandas.DataFrame`` with a row for each key. It needs the extra ``tables``.

        Each row of `Trace.summary` gives three columns: ``name``, ``name_error`` and ``name_reliable``.
        """
        pandas, fields = require("pandas", "tables"), {"": "mean", "_error": "error", "_reliable": "reliable"}
        rows = [
            {
                f"{name}{suffix}": getattr(row, field)
                for name, row in trace.summary().items()
                for suffix, field in fields.items()
            }
            for trace in self.values()
        ]
        return pandas.DataFrame(rows, pandas.Index(list(self)))

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self)} points: {', '.join(map(str, self)):.200}>"
