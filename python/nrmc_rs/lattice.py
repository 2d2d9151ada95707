"""Lattice gases."""

from . import _core
from ._arrays import Floats
from .model import Model

_DIMENSIONS = {"occupation": ("site",)}


class LatticeGas(Model):
    """`n` particles on a ring of `sites`, at most one to a site. All configurations are equally likely.

    A configuration is its ``occupation``: 0 or 1 for each site. The ``structure_factor`` is
    ``abs(sum(exp(2j * pi * mode * site / sites))) ** 2 / n``, where the setting ``mode`` is 1 unless given.
    """

    _dimensions = _DIMENSIONS
    n: int
    sites: int

    def __init__(self, n: int, sites: int) -> None:
        core = _core.lattice_gas(n, sites)
        self._freeze({"n": int(n), "sites": int(sites)}, _core=core)

    def _rank(self, values: Floats) -> int:
        return 1
