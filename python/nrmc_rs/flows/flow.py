"""A trained flow, and the two exact ways to use it."""

import math
from typing import Any, Literal, Self

import equinox as eqx
import jax
import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._archive import PathLike, as_path, store, unpack
from .._arrays import Floats, count_of, floats
from .._call import recorded, requests
from .._progress import Progress
from ..model import Absent, Model
from ..observables import Observe, as_observables
from ..samplers import Sampler
from ..trace import Trace
from ._chains import Chains
from ._chart import Chart
from ._network import Design, Precise, build
from ._tempered import Samples, missed_by, samples_of, tempered
from ._training import Course, fit
from .importance import Importance

_FORMAT = "nrmc flow"
# The numbers in the configurations of one call.
_MOST_NUMBERS = 1 << 28
# Warm-up retrains so many times, and draws come in so many stretches for the progress bar.
_ROUNDS = 4

type Check = bool | Trace | ArrayLike


def _stream(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, *purpose.encode()])


def train(
    model: Model,
    samples: Trace | ArrayLike | None = None,
    *,
    on: Literal["both", "energy", "samples"] = "both",
    steps: int = 1000,
    batch: int = 128,
    learning_rate: float = 5e-3,
    layers: int = 4,
    width: int = 32,
    seed: int | None = None,
    progress: bool | None = None,
) -> Flow:
    """Train a Boltzmann generator for a density, XY spins or soft particles.

    Args:
        model: Its energies and gradients are the model's own.
        samples: Configurations, or a trace that observed them. ``None`` makes some by a tempered run.
        on: ``"energy"`` seeks modes, and can miss some. ``"samples"`` covers all that the samples have.
        steps: Of the optimiser, each on `batch` points, at up to `learning_rate`.
        layers: Coupling layers, an even number.
        width: Of the network in each.
        seed: ``None`` draws a fresh one, which the flow records.
        progress: As for `sample`.

    Raises:
        FloatingPointError: If the loss is not finite.
    """
    chart, seed = Chart(model), _core.resolve_seed(seed)
    if on not in ("both", "energy", "samples"):
        raise ValueError(f"on must be 'both', 'energy' or 'samples', got {on!r}")
    if not 0 < learning_rate < math.inf:
        raise ValueError(f"learning_rate must be positive and finite, got {learning_rate}")
    course = Course(
        count_of("steps", steps, 0, 10**8),
        count_of("batch", batch, 2, 1 << 16),
        learning_rate,
        on != "samples",
    )
    layers = count_of("layers", layers, 2, 256)
    if layers % 2:
        raise ValueError(f"layers must be even, since each moves half of the coordinates; got {layers}")
    width, random = count_of("width", width, 1, 4096), _stream(seed, "training")
    points = frame = None
    if on != "energy" or not chart.is_periodic:
        given = samples_of(
            chart, tempered(chart, int(random.integers(2**63))) if samples is None else samples
        )
        points = chart.points(given.configurations)
        if np.ptp(given.weights) > 0:
            points = points[random.choice(len(points), 4 * len(points), p=given.weights)]
        frame = None if chart.is_periodic else np.array([points.mean(axis=0), points.std(axis=0)])
        if frame is not None and not np.all(frame[1] > 1e-5 * abs(frame[0])):
            raise ValueError("each coordinate must vary by over 1e-5 of its mean: centre the density")
    network = build(chart, design := Design(layers, width, frame), random)
    with Progress(progress, "training") as bar:
        network, losses = fit(network, chart, course, None if on == "energy" else points, random, bar.show)
    return Flow(chart, design, network, losses, seed)


class Flow:
    """What `train` returns. It never changes.

    Attributes:
        model: What it was trained for.
        losses: At each step of the training.
        seed: Of the training.
    """

    def __init__(self, chart: Chart, design: Design, network: Any, losses: Floats, seed: int) -> None:
        self.model, self.losses, self.seed = chart.model, losses, seed
        self._chart, self._design, self._network, self._precise = (
            chart,
            design,
            network,
            Precise(network, chart),
        )
        self._tempered: Samples | None = None

    def log_density(self, configurations: ArrayLike) -> Any:
        """The flow's own, normalised, for a configuration or a stack of them."""
        given = floats("configurations", configurations)
        return self._precise.log_density(given).reshape(given.shape[: given.ndim - len(self._chart.shape)])[
            ()
        ]

    def _check(self, check: Check) -> Samples | None:
        if not isinstance(check, bool):
            return samples_of(self._chart, check)
        if check and self._tempered is None:
            seed = int(_stream(self.seed, "check").integers(2**63))
            self._tempered = samples_of(self._chart, tempered(self._chart, seed))
        return self._tempered if check else None

    def _requests(self, observe: Observe | None, count: int) -> Any:
        """Refuses now what would be refused after the work."""
        if count * math.prod(self._chart.shape) > _MOST_NUMBERS:
            raise MemoryError(
                f"{count} configurations have over 2^28 numbers, which is the limit: take fewer"
            )
        if observe is None and self._chart.observable == "positions":
            observe = "energy"
        wanted = requests(None if observe is None else as_observables(observe), self.model, None)
        _core.measure(self._chart.core, wanted, (np.empty((0, *self._chart.shape)), None), 1, 0)
        return wanted

    def importance_sample(
        self,
        draws: int = 20_000,
        *,
        observe: Observe | None = None,
        seed: int | None = None,
        check: Check = True,
    ) -> Importance:
        """Independent draws, with the weights that make their means the model's.

        Args:
            draws: How many.
            observe, seed: As for `sample`. For particles, the default is the energy alone.
            check: Samples by which to notice a missed mode, as a trace or an array. ``True`` is a tempered
                run that the training has not seen.
        """
        draws, seed = count_of("draws", draws, 2, _MOST_NUMBERS), _core.resolve_seed(seed)
        wanted, samples = self._requests(observe, draws), self._check(check)
        configurations, log_density = self._precise.draw(draws, _stream(seed, "importance"))
        log_weights = -self._chart.potentials(configurations) - log_density
        missed, doubts = missed_by(self._precise, self._chart, samples, log_weights)
        series = _core.measure(self._chart.core, wanted, (configurations, None), 1, seed)
        return Importance(
            **recorded(series),
            log_weights=log_weights,
            missed=missed,
            doubts=doubts,
            model=self.model,
            seed=seed,
        )

    def sample(
        self,
        sampler: Sampler | None = None,
        *,
        draws: int = 500,
        interval: int = 4,
        warmup: int = 1024,
        retrain: int = 0,
        replicas: int = 16,
        observe: Observe | None = None,
        seed: int | None = None,
        check: Check = True,
        progress: bool | None = None,
    ) -> Trace:
        """Chains that alternate local sweeps and proposals of the flow, with a Metropolis test.

        ``stats["flow_acceptance"]`` is the share of those that were taken.

        Args:
            sampler: For the local sweeps. ``None`` is the fastest for the model.
            interval: The local sweeps of each draw.
            warmup: The local sweeps of each replica before the first draw, with proposals among them.
            retrain: Steps of training on the chains' own samples, during warm-up. They change a copy.
            draws, replicas, seed, progress: As for `nrmc_rs.sample`.
            observe, check: As for `importance_sample`.
        """
        draws, replicas = count_of("draws", draws, 1, _MOST_NUMBERS), count_of("replicas", replicas, 1, 4096)
        interval, seed = count_of("interval", interval, 1, 2**32), _core.resolve_seed(seed)
        dropped = -(-count_of("warmup", warmup, 1, _MOST_NUMBERS) // (_ROUNDS * interval))
        course = Course(-(-count_of("retrain", retrain, 0, 10**8) // _ROUNDS), 128, 1e-3, True)
        wanted, samples = self._requests(observe, replicas * max(draws, dropped)), self._check(check)
        chart, network, flow, random = self._chart, self._network, self._precise, _stream(seed, "chains")
        chains = Chains(chart, sampler, self._starts(replicas, random), interval, random)
        with Progress(progress) as bar:
            for _ in range(_ROUNDS):
                for simulation in chains.simulations:
                    simulation.warm_up(64)
                seen = chains.run(flow, dropped)
                if course.steps:
                    network = fit(
                        network, chart, course, chart.points(seen), random, lambda _: bar.report(0, 0, True)
                    )[0]
                    flow = Precise(network, chart)
            chains.forget()
            found = np.empty((replicas, draws, *chart.shape))
            for first in range(0, draws, 256):
                found[:, first : first + 256] = chains.run(flow, min(256, draws - first))
                bar.report(replicas * interval * first, first / draws, False)
        _, doubts = missed_by(flow, chart, samples, np.concatenate(chains.log_weights))
        return Trace(
            **recorded(
                _core.measure(chart.core, wanted, (found.reshape(-1, *chart.shape), None), replicas, seed)
            ),
            stats={"flow_acceptance": chains.accepted / chains.tried},
            last=list(found[:, -1].copy()),
            model=self.model,
            sampler=chains.simulations[0].sampler,
            seed=seed,
            warmup=_ROUNDS * dropped * interval,
            interval=interval,
            doubts=doubts,
        )

    def _starts(self, count: int, random: np.random.Generator) -> Floats:
        """Draws of the flow, each the one of a few that its weight picks."""
        configurations, log_density = self._precise.draw(64 * count, random)
        merits = (
            random.gumbel(size=64 * count) - self._chart.potentials(configurations) - log_density
        ).reshape(count, 64)
        if not np.isfinite(merits.max(axis=1)).all():
            raise ValueError(
                "nearly all of this flow's draws lie in walls or hard cores: train it on samples"
            )
        return np.asarray(configurations[64 * np.arange(count) + merits.argmax(axis=1)])

    def save(self, path: PathLike) -> None:
        """Save the flow and its model in one .npz file. If that fails, an earlier file stays as it was."""
        probes, log_density = self._precise.draw(16, _stream(0, "probes"))
        arrays = [np.asarray(leaf) for leaf in jax.tree.leaves(eqx.filter(self._network, eqx.is_array))]
        content = {
            "model": self.model._stored(),
            "design": self._design,
            "arrays": arrays,
            "losses": self.losses,
        }
        content |= {"seed": self.seed, "probes": probes, "log_density": log_density}
        store(path, _FORMAT, content)

    @classmethod
    def load(cls, path: PathLike, model: Model | None = None) -> Self:
        """The flow that was saved.

        Args:
            path: The file.
            model: Its model, which a file lacks if it has a function or large data. It may be another
                with the same configurations, such as at a nearby temperature: the weights correct for that.
        """
        with (path := as_path(path)).open("rb") as file:
            saved = unpack(file, _FORMAT, path)
        if isinstance(model := saved["model"] if model is None else model, Absent):
            raise ValueError(f"{path} does not hold its model: pass that as model=")
        chart, design = Chart(model), Design(*saved["design"])
        misfit = ValueError(f"the flow in {path} does not fit {model!r:.200}, or this version of flowjax")
        if saved["probes"].shape[1:] != chart.shape:
            raise misfit
        arrays, rest = eqx.partition(build(chart, design, _stream(0, "")), eqx.is_array)
        leaves, tree = jax.tree.flatten(arrays)
        if [leaf.shape for leaf in leaves] != [array.shape for array in saved["arrays"]]:
            raise misfit
        network = eqx.combine(jax.tree.unflatten(tree, map(jax.numpy.asarray, saved["arrays"])), rest)
        flow = cls(chart, design, network, saved["losses"], saved["seed"])
        if not np.allclose(flow.log_density(saved["probes"]), saved["log_density"], rtol=1e-6, atol=1e-4):
            raise misfit
        return flow

    def __repr__(self) -> str:
        return (
            f"<Flow of {self._design.layers} layers for {self.model}, trained for {len(self.losses)} steps>"
        )
