"""Population annealing."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._call import recorded, requests
from ._progress import Progress
from .densities import Gaussian
from .estimates import Estimate, stack
from .model import Model, model_core
from .observables import Observe, as_observables
from .samplers import Sampler, sampler_core, sampler_named
from .weighted import Weighted


class Annealed(Weighted):
    """The last members of independent populations, each of which is a replica and weighs as much as its Z.

    Attributes:
        stages: Arrays with an entry for each temperature on the way: ``beta``, which is 1 / kT, and
            ``sweeps``; and with a row for each population, ``log_z`` and the mean ``energy``. For a density
            that starts from a reference, ``beta`` is the model's share of the log density, and ``energy`` is
            the reference's log density less the model's.
        stats: For each population, its ``families``, which each descend from one fresh draw; the share
            of the ``largest_family``; the ``family_entropy``; and the ``effective_families``, which is 1 over
            the chance that two members are of one family.
    """

    _FORMAT = "nrmc annealed trace"

    def __init__(
        self, draws: Mapping[str, ArrayLike], *, stages: Mapping[str, NDArray[Any]], **rest: Any
    ) -> None:
        super().__init__(draws, **rest)
        self.stages = dict(stages)

    def along_the_way(self) -> tuple[Estimate, Estimate]:
        """The mean energy and log Z at each of ``stages["beta"]``."""
        pairs = zip(self.stages["energy"].T[..., None], self.stages["log_z"].T[..., None], strict=True)
        each = [
            Weighted({"energy": energy}, log_weights=log_z, doubts=self.doubts) for energy, log_z in pairs
        ]
        return stack([one.estimate("energy") for one in each]), stack([one.log_z for one in each])

    def _arguments(self) -> dict[str, Any]:
        return super()._arguments() | {"stages": self.stages}


def population_annealing(
    model: Model,
    sampler: Sampler | None = None,
    *,
    population: int = 1000,
    replicas: int = 16,
    sweeps: int | None = None,
    survival: float = 0.8,
    hottest: float | None = None,
    reference: Gaussian | None = None,
    observe: Observe | None = None,
    seed: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Annealed:
    """Cool populations from an infinite temperature to the model's, and find its partition function.

    A mode that has next to no weight until late on the way, such as a far narrower one, is lost unnoticed.

    Args:
        model: Any with an energy.
        sampler: What stirs the members at each temperature. ``None`` is the fastest for the model.
        population: The members of each population.
        replicas: Independent populations, whose scatter gives the errors.
        sweeps: Of each member at each temperature. ``None`` is until the energies are decorrelated.
        survival: The effective share of a population that each step leaves. More makes smaller steps.
        hottest: A finite temperature to start at, from chains. Z is then over its value there.
        reference: Where a density starts: a `Gaussian` with `scales`, which must reach all modes. ``None`` is
            a hundred times as wide as the valley of the initial point.
        observe, seed, threads, progress: As for `sample`.
    """
    core, normal = model_core(model), None
    if reference is not None:
        if not isinstance(reference, Gaussian) or (scales := vars(reference).get("scales")) is None:
            raise TypeError(f"reference must be a Gaussian with scales, got {reference!r:.80}")
        normal = reference.mean.tolist(), (scales * reference.temperature**0.5).tolist()
    options = {"population": population, "replicas": replicas, "sweeps": sweeps, "survival": survival}
    options = {
        **options,
        "seed": seed,
        "threads": threads,
        "hottest": hottest and hottest * model._boltzmann(),
    }
    wanted = requests(None if observe is None else as_observables(observe), model, sampler)
    with Progress(progress) as bar:
        found = _core.anneal(
            core, sampler_core(sampler), wanted, {**options, "reference": normal}, bar.report
        )
    beta, lengths, log_z, energy = (np.array(column).T for column in zip(*found["stages"], strict=True))
    shares = [np.array(sizes) / population for sizes in found["families"]]
    stats = {
        "families": np.array([len(one) for one in shares]),
        "effective_families": np.array(found["effective_families"]),
        "largest_family": np.array([one.max() for one in shares]),
        "family_entropy": np.array([-one @ np.log(one) for one in shares]),
    }
    return Annealed(
        **recorded(found["series"]),
        log_weights=np.repeat(log_z[:, -1:], int(population), axis=1),
        stages={"beta": beta, "sweeps": lengths, "log_z": log_z, "energy": energy},
        stats=stats,
        model=model,
        sampler=sampler_named(*found["sampler"]),
        seed=found["seed"],
        doubts=found["doubts"],
    )
