"""Exact non-reversible Monte Carlo.

>>> import nrmc_rs as nr
>>> trace = nr.sample(nr.HardDisks(n=72, packing_fraction=0.65), seed=1)
>>> round(trace.estimate("pressure").mean, 1)
6.9
"""

from . import io, plot
from ._core import VERSION as __version__
from .bonded import Angle, Bond, Dihedral
from .couplings import Couplings, Matrix, NearestNeighbor, PowerLaw
from .curve import Scan
from .densities import Density, Gaussian, LogDensity, LogisticRegression
from .estimates import Estimate, estimate, jackknife
from .hard import HardDisks, HardSpheres
from .interactions import Coulomb, HardCore, Interaction, InversePower, LennardJones, Tabulated
from .magnets import binder_ratio, overlap, specific_heat, susceptibility
from .model import Model
from .molecules import Water, dielectric_constant, polymers, water
from .observables import Observable
from .particles import Particles
from .pymc_models import from_pymc
from .running import partial_result, sample, scan
from .samplers import (
    BouncyParticle,
    Clock,
    Cluster,
    EventChain,
    FactorizedMetropolis,
    ForwardEventChain,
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

__all__ = [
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
    "LennardJones",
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
    "Summary",
    "Tabulated",
    "Trace",
    "Water",
    "ZigZag",
    "__version__",
    "binder_ratio",
    "dielectric_constant",
    "estimate",
    "from_pymc",
    "io",
    "jackknife",
    "overlap",
    "partial_result",
    "plot",
    "polymers",
    "sample",
    "scan",
    "specific_heat",
    "susceptibility",
    "water",
]
