"""Flow proposals with a Metropolis test, between local sweeps (Gabrié, Rotskoff and Vanden-Eijnden 2022)."""

import numpy as np

from .._arrays import Floats
from ..samplers import Sampler
from ..simulation import Simulation
from ._chart import Chart
from ._network import Precise

# The proposals of each replica for each draw. Beside the density at the chain's own point, they cost little.
_TRIES = 4
# The draws whose proposals are made at once.
_ROUND = 64


class Chains:
    """Replicas that move in step, since a flow is fast only on many points at once.

    Attributes:
        accepted: For each, the proposals that were taken.
        tried: The proposals of each.
        log_weights: Of all of those, in batches.
    """

    def __init__(
        self, chart: Chart, sampler: Sampler | None, starts: Floats, sweeps: int, random: np.random.Generator
    ) -> None:
        self._chart, self._sweeps, self._random = chart, sweeps, random
        self.simulations = [
            Simulation(chart.model, sampler, seed=int(random.integers(2**63)), initial=start)
            for start in starts
        ]
        self.forget()

    def forget(self) -> None:
        self.accepted, self.tried = np.zeros(len(self.simulations)), 0
        self.log_weights: list[Floats] = []

    def run(self, flow: Precise, draws: int) -> Floats:
        """Configurations, of shape (replicas, draws, ...)."""
        chart, replicas = self._chart, len(self.simulations)
        found = np.empty((replicas, draws, *chart.shape))
        for first in range(0, draws, _ROUND):
            shape = min(_ROUND, draws - first), _TRIES, replicas
            proposals, log_density = flow.draw(int(np.prod(shape)), self._random)
            log_weights = (-chart.potentials(proposals) - log_density).reshape(shape)
            self.log_weights.append(log_weights.ravel())
            for k, offer in enumerate(zip(proposals.reshape(*shape, *chart.shape), log_weights, strict=True)):
                found[:, first + k] = self._step(flow, *offer)
        return found

    def _step(self, flow: Precise, proposals: Floats, log_weights: Floats) -> Floats:
        for simulation in self.simulations:
            simulation.run(self._sweeps)
        current = np.array([simulation.configuration for simulation in self.simulations])
        own = -self._chart.potentials(current) - flow.log_density(current)
        for proposal, offered in zip(proposals, log_weights, strict=True):
            taken = own - offered < self._random.exponential(size=len(own))
            current[taken], own[taken] = proposal[taken], offered[taken]
            self.accepted, self.tried = self.accepted + taken, self.tried + 1
        # Also where nothing was taken: it winds the chain's clocks, which must not depend on the state.
        for simulation, configuration in zip(self.simulations, current, strict=True):
            simulation._core.replace_configuration((configuration, None))
        return current
