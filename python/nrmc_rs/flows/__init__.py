"""Boltzmann generators: normalizing flows whose errors are corrected. They need the extra ``flows``."""

from .._extras import require

require("flowjax", "flows")

from .flow import Flow, train  # noqa: E402
from .importance import Importance  # noqa: E402

__all__ = ["Flow", "Importance", "train"]
