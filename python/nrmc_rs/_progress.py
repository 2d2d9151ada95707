"""The progress bar."""

import sys
import time
import warnings
from typing import Any, Self

# Seconds before the bar appears by itself.
_PATIENCE = 2.0
_FORMAT = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"


def _someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


class Progress:
    """Shows a bar at once (True), never (False), or on a long run in a terminal or notebook (None)."""

    def __init__(self, show: bool | None, work: str = "sampling") -> None:
        self._due = time.monotonic() + (0 if show else _PATIENCE)
        self._wanted = _someone_is_watching() if show is None else show
        self._bar: Any = None
        self._work, self.failed = work, False

    def __enter__(self) -> Self:
        self.report(0, 0.0, True)
        return self

    def show(self, fraction: float) -> None:
        self.report(0, fraction, False)

    def report(self, sweeps: int, fraction: float, warming_up: bool) -> None:
        if self._bar is None and self._wanted and time.monotonic() >= self._due:
            with warnings.catch_warnings():
                # In a notebook without widgets, tqdm warns and falls back to text.
                warnings.simplefilter("ignore")
                from tqdm.auto import tqdm
            self._bar = tqdm(total=1.0, initial=fraction, bar_format=_FORMAT, miniters=0)
        if self._bar is not None:
            self._bar.set_description_str("warming up" if warming_up else self._work, refresh=False)
            self._bar.set_postfix_str(f"{sweeps:,} sweeps" if sweeps else "", refresh=False)
            self._bar.update(min(fraction, 1.0) - self._bar.n)

    def __exit__(self, error: type | None, *_: object) -> None:
        if self._bar is not None:
            if error is None and not self.failed:
                self._bar.n = 1.0
                self._bar.set_description_str("done", refresh=False)
                self._bar.set_postfix_str("", refresh=False)
            self._bar.close()
