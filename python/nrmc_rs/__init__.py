"""Exact non-reversible Monte Carlo.

>>> import nrmc_rs as nr
>>> trace = nr.sample(nr.HardDisks(n=72, packing_fraction=0.65), seed=1)
>>> round(trace.estimate("pressure").mean, 1)
6.9
"""

from . import io, plot
from ._core import VERSION as __version__
from .bonded import Angle, Bond, Dihedral
from .curve import Scan
from .estimates import Estimate, estimate, jackknife
from .hard import HardDisks, HardSpheres
from .interactions import Coulomb, HardCore, Interaction, InversePower, LennardJones, Tabulated
from .model import Model
from .molecules import Water, dielectric_constant, polymers, water
from .observables import Observable
from .particles import Particles
from .running import partial_result, sample, scan
from .samplers import EventChain, FactorizedMetropolis, Metropolis, MolecularDynamics, Sampler
from .simulation import Simulation
from .summary import Summary
from .trace import Trace

__all__ = [
    "Angle",
    "Bond",
    "Coulomb",
    "Dihedral",
    "Estimate",
    "EventChain",
    "FactorizedMetropolis",
    "HardCore",
    "HardDisks",
    "HardSpheres",
    "Interaction",
    "InversePower",
    "LennardJones",
    "Metropolis",
    "Model",
    "MolecularDynamics",
    "Observable",
    "Particles",
    "Sampler",
    "Scan",
    "Simulation",
    "Summary",
    "Tabulated",
    "Trace",
    "Water",
    "__version__",
    "dielectric_constant",
    "estimate",
    "io",
    "jackknife",
    "partial_result",
    "plot",
    "polymers",
    "sample",
    "scan",
    "water",
]
