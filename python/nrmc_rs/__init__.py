"""Exact non-reversible Monte Carlo.

>>> import nrmc_rs as nr
>>> trace = nr.sample(nr.HardDisks(n=72, packing_fraction=0.65), seed=1)
>>> round(trace.estimate("pressure").mean, 1)
6.9
"""

import importlib
from typing import TYPE_CHECKING, Any

from . import io, perfect, plot
from ._core import VERSION as __version__
from .bonded import Angle, Bond, Dihedral
from .couplings import Couplings, Matrix, NearestNeighbor, PowerLaw
from .curve import Scan
from .densities import Density, Gaussian, LogDensity, LogisticRegression
from .estimates import Estimate, estimate, jackknife
from .hard import HardDisks, HardSpheres
from .interactions import Coulomb, HardCore, Interaction, InversePower, LennardJones, Tabulated
from .lattice import LatticeGas
from .magnets import binder_ratio, overlap, specific_heat, susceptibility
from .model import Model
from .molecules import Water, dielectric_constant, polymers, water
from .observables import Observable
from .particles import Particles
from .perfect import Strauss
from .pymc_models import from_pymc
from .running import partial_result, sample, scan
from .samplers import (
    SSEP,
    TASEP,
    BouncyParticle,
    Clock,
    Cluster,
    EventChain,
    FactorizedMetropolis,
    ForwardEventChain,
    LiftedTASEP,
    Metropolis,
    MolecularDynamics,
    Overrelaxation,
    Sampler,
    ZigZag,
)
from .simulation import Simulation
from .spins import XY, Heisenberg, Ising, Spins
from .summary import Summary
from .trace import Trace

if TYPE_CHECKING:
    from . import finite

__all__ = [
    "SSEP",
    "TASEP",
    "XY",
    "Angle",
    "Bond",
    "BouncyParticle",
    "Clock",
    "Cluster",
    "Coulomb",
    "Couplings",
    "Density",
    "Dihedral",
    "Estimate",
    "EventChain",
    "FactorizedMetropolis",
    "ForwardEventChain",
    "Gaussian",
    "HardCore",
    "HardDisks",
    "HardSpheres",
    "Heisenberg",
    "Interaction",
    "InversePower",
    "Ising",
    "LatticeGas",
    "LennardJones",
    "LiftedTASEP",
    "LogDensity",
    "LogisticRegression",
    "Matrix",
    "Metropolis",
    "Model",
    "MolecularDynamics",
    "NearestNeighbor",
    "Observable",
    "Overrelaxation",
    "Particles",
    "PowerLaw",
    "Sampler",
    "Scan",
    "Simulation",
    "Spins",
    "Strauss",
    "Summary",
    "Tabulated",
    "Trace",
    "Water",
    "ZigZag",
    "__version__",
    "binder_ratio",
    "dielectric_constant",
    "estimate",
    "finite",
    "from_pymc",
    "io",
    "jackknife",
    "overlap",
    "partial_result",
    "perfect",
    "plot",
    "polymers",
    "sample",
    "scan",
    "specific_heat",
    "susceptibility",
    "water",
]


def __getattr__(name: str) -> Any:
    # SciPy takes longer to import than all the rest.
    if name == "finite":
        return importlib.import_module(".finite", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
