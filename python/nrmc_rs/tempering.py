"""Parallel tempering."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from . import _core
from ._archive import PathLike
from ._call import trace_of
from ._progress import Progress
from .annealing import population_annealing
from .curve import Scan
from .estimates import Estimate
from .model import Model
from .observables import Observe
from .running import call_of, fail, points_of
from .samplers import Sampler
from .simulation import Initial
from .trace import Trace


class Tempered[Key: Hashable](Scan[Key]):
    """The scan that `parallel_tempering` returns. Its arrays are in the order of the ladder.

    Attributes:
        temperatures: Of the rungs.
        swap_every: The sweeps between swaps.
        swap_rates: For each rung but the last, the share of its swaps with the next that succeeded.
        round_trips: For each replica, how often a configuration came back to the hot end from the cold one.
        free_energy: The `Estimate` of each rung's free energy over kT, less that of the hot end.
    """

    _is_coupled = True

    def __init__(self, traces: Mapping[Key, Trace], found: Mapping[str, Any]) -> None:
        super().__init__(traces)
        self.temperatures = np.array([vars(trace.model)["temperature"] for trace in traces.values()])
        self.swap_every: int = found["swap_every"]
        self.swap_rates, self.round_trips = np.array(found["swap_rates"]), np.array(found["round_trips"])
        mean, error, tau, ess, r_hat, reliable = np.array(found["free_energies"]).T
        self.free_energy = Estimate(mean, error, tau, ess, r_hat, reliable != 0)

    def anneal_log_z(self, **annealing: Any) -> Estimate:
        """The logarithm of each rung's partition function.

        Swaps give only differences, so this runs `population_annealing` on the hot end, with these keywords.
        """
        own, hot = self.free_energy, 0 if self.temperatures[0] > self.temperatures[-1] else -1
        model: Any = list(self.values())[hot].model
        if annealing.get("hottest") is not None:
            raise ValueError("from a finite temperature, annealing gives only a ratio of Z: see free_energy")
        annealing = {"seed": self.seed, "observe": [], **annealing}
        anchor = population_annealing(model, **annealing).log_z
        reliable = np.full(len(self), own.reliable.all() and anchor.reliable)
        return replace(
            own, mean=anchor.mean - own.mean, error=np.hypot(own.error, anchor.error), reliable=reliable
        )


def parallel_tempering(
    models: Mapping[Any, Model] | Iterable[Model],
    sampler: Sampler | None = None,
    *,
    rungs: int | Literal["auto"] | None = None,
    swap_every: int | None = None,
    reversible: bool = False,
    draws: int = 1000,
    interval: int | None = None,
    warmup: int | None = None,
    replicas: int = 4,
    observe: Observe | None = None,
    seed: int | None = None,
    initial: Initial | Mapping[Any, Initial] | None = None,
    threads: int | None = None,
    progress: bool | None = None,
    checkpoint: PathLike | None = None,
    checkpoint_every: float | None = None,
) -> Tempered[Any]:
    """Sample a ladder of models whose neighbours swap configurations. The keywords are those of `scan`.

    Each replica is a ladder of its own. If one makes under four round trips, all estimates are unreliable.

    Args:
        models: In order, by key or as a sequence. They may differ in more than their temperatures.
        rungs: If given, `models` is the two ends of a ladder of so many temperatures. Warm-up places them,
            and they are the keys of the result. ``"auto"`` takes as many as make six swaps in ten succeed.
        swap_every: The sweeps between swaps. ``None`` is so many that swaps take under a tenth of the time.
        reversible: Choose between even and odd pairs at random, not in turn. That is slower.
    """
    keyed, points = points_of(models, initial)
    call = call_of(
        points,
        sampler,
        observe,
        checkpoint,
        rungs=None if rungs == "auto" else rungs,
        swap_every=swap_every,
        reversible=reversible,
        draws=draws,
        interval=interval,
        warmup=warmup,
        replicas=replicas,
        seed=seed,
        threads=threads,
        checkpoint_every=checkpoint_every,
    )
    arguments, core_sampler, options = call.arguments()
    first = points[0][1]
    share_energy = all(
        one._apart_from_temperature() == first._apart_from_temperature() for one in keyed.values()
    )
    if rungs is not None and not (share_energy and len(keyed) == 2):
        raise ValueError(
            "rungs needs just the two ends, which differ in nothing but their temperatures: "
            "[model, model.at_temperature(...)]"
        )
    ladder = "between" if rungs is not None else "temperatures" if share_energy else "models"
    with Progress(progress) as bar:
        found = _core.temper(arguments, core_sampler, options | {"ladder": ladder}, bar.report)
        bar.failed = found["error"] is not None
    if rungs is not None:
        inner = [float(f"{thermal / first._boltzmann():.15g}") for thermal in found["temperatures"][1:-1]]
        ladder_models = [first, *map(first.at_temperature, inner), points[1][1]]
        keyed = {vars(model)["temperature"]: model for model in ladder_models}
    for fields in found["traces"]:
        del fields["failure"]
    pairs = zip(keyed.items(), found["traces"], strict=True)
    result = Tempered({key: trace_of(model, **fields) for (key, model), fields in pairs}, found)
    return result if found["error"] is None else fail(found["error"], result)
