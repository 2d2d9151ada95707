"""Estimates as a table."""

import html
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from ._extras import require
from .estimates import Estimate, rounded

_WARNING = (
    "UNRELIABLE: the run is too short for its tau, its replicas disagree, its error is itself uncertain, or "
    "nothing ever varied. Take more draws. By chance, one sound row in a hundred is marked too."
)


def _flat(name: Hashable) -> tuple[Hashable, ...]:
    return tuple(part for one in name for part in _flat(one)) if isinstance(name, tuple) else (name,)


class Summary(Mapping[Hashable, Estimate]):
    """Estimates of single numbers by name, or by (key, name) for a scan. It prints as a table."""

    def __init__(
        self,
        rows: Mapping[Hashable, Estimate],
        notes: Sequence[str] = (),
        doubts: Sequence[str] = (),
        *,
        with_sd: bool = False,
    ) -> None:
        self._rows, self._with_sd = dict(rows), with_sd
        warnings = [f"UNRELIABLE: {doubt}" for doubt in dict.fromkeys(doubts)] or [_WARNING]
        self._notes = [*notes] if all(row.reliable for row in rows.values()) else [*notes, *warnings]

    def __getitem__(self, name: Hashable) -> Estimate:
        return self._rows[name]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def _cells(self) -> list[list[str]]:
        cells = [["", "mean", "error", *["sd"] * self._with_sd, "tau", "ess", "r_hat", ""]]
        for name, row in self.items():
            numbers = [*rounded(row.mean, row.error), *[f"{row.sd:#.3g}"] * self._with_sd]
            numbers += [f"{row.tau:.1f}", f"{row.ess:.0f}", f"{row.r_hat:.3f}"]
            cells.append(["  ".join(map(str, _flat(name))), *numbers, "" if row.reliable else "UNRELIABLE"])
        return cells

    def to_pandas(self) -> Any:
        """A ``pandas.DataFrame`` with the fields of `Estimate` as columns. It needs the extra ``tables``."""
        pandas = require("pandas", "tables")
        names = [_flat(name) if isinstance(name, tuple) else name for name in self]
        return pandas.DataFrame([vars(row) | {"sd": row.sd} for row in self.values()], pandas.Index(names))

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        head, *body = self._cells()
        table = (
            f"<thead>{row(head, 'th')}</thead><tbody>{''.join(row(cells, 'td') for cells in body)}</tbody>"
        )
        return f"<table>{table}</table>" + "".join(f"<p>{html.escape(note)}</p>" for note in self._notes)

    def __repr__(self) -> str:
        cells = self._cells()
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = (
            "  ".join([label.ljust(widths[0]), *map(str.rjust, rest, widths[1:], strict=True)]).rstrip()
            for label, *rest in cells
        )
        return "\n".join([*lines, *self._notes])
