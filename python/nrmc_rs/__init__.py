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
from .annealing import Annealed, population_annealing
from .bias import Biased, Coordinate, Distance, Magnetization, ReactionCoordinate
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
from .molecules import dielectric_constant, polymers, water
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
    Process,
    Sampler,
    ZigZag,
)
from .simulation import Simulation
from .spins import XY, Heisenberg, Ising, Spins
from .summary import Summary
from .tempering import Tempered, parallel_tempering
from .trace import Trace
from .umbrellas import Profile, free_energy_profile, umbrella
from .weighted import Weighted

if TYPE_CHECKING:
    from . import finite
    from . import flows as flows

__all__ = [
    "SSEP",
    "TASEP",
    "XY",
    "Angle",
    "Annealed",
    "Biased",
    "Bond",
    "BouncyParticle",
    "Clock",
    "Cluster",
    "Coordinate",
    "Coulomb",
    "Couplings",
    "Density",
    "Dihedral",
    "Distance",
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
    "Magnetization",
    "Matrix",
    "Metropolis",
    "Model",
    "MolecularDynamics",
    "NearestNeighbor",
    "Observable",
    "Overrelaxation",
    "Particles",
    "PowerLaw",
    "Process",
    "Profile",
    "ReactionCoordinate",
    "Sampler",
    "Scan",
    "Simulation",
    "Spins",
    "Strauss",
    "Summary",
    "Tabulated",
    "Tempered",
    "Trace",
    "Weighted",
    "ZigZag",
    "__version__",
    "binder_ratio",
    "dielectric_constant",
    "estimate",
    "finite",
    "free_energy_profile",
    "from_pymc",
    "io",
    "jackknife",
    "overlap",
    "parallel_tempering",
    "partial_result",
    "perfect",
    "plot",
    "polymers",
    "population_annealing",
    "sample",
    "scan",
    "specific_heat",
    "susceptibility",
    "umbrella",
    "water",
]


def __getattr__(name: str) -> Any:
    # SciPy and JAX take longer to import than all the rest.
    if name in ("finite", "flows"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
