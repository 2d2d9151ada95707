"""Samples that have come from the heat, and so are in all valleys: to train a flow on, and to check it by."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .._arrays import Floats, floats
from ..annealing import population_annealing
from ..observables import Observable
from ..particles import Particles
from ..tempering import parallel_tempering
from ..trace import Trace
from ..weighted import Weighted
from ._chart import Chart
from ._network import Precise

# Particles are tempered up to this many times their temperature.
_HEATING = 4
# A flow may miss this share of the model's weight, or less if that would show beside its errors.
_MOST_MISSED = 0.02


class Samples(NamedTuple):
    configurations: Floats
    weights: Floats
    doubts: tuple[str, ...]


def tempered(chart: Chart, seed: int) -> Trace:
    model = chart.model
    # A variable of a PyMC model may hide the name.
    is_hidden = chart.observable == "x" and type(chart.plain).__name__ == "PyMCModel"
    observe = Observable("configuration", function=np.asarray) if is_hidden else chart.observable
    if not isinstance(chart.plain, Particles):
        for population in (500, 2000, 8000):
            annealed = population_annealing(
                model, population=population, replicas=8, observe=observe, seed=seed
            )
            if not annealed.doubts:
                break
        return annealed
    # Molecules and hard cores cannot start at an infinite temperature.
    ends = [model, model.at_temperature(_HEATING * chart.plain.temperature)]
    return parallel_tempering(ends, rungs="auto", draws=2000, observe=observe, seed=seed)[
        chart.plain.temperature
    ]


def samples_of(chart: Chart, given: Trace | ArrayLike) -> Samples:
    """The configurations of a trace or an array, in one row."""
    if isinstance(given, Trace):
        if given.model is not None and given.model._stored() != chart.model._stored():
            raise ValueError(f"these samples are of another model: {given.model!r:.200}")
        values = floats("samples", given["configuration" if "configuration" in given else chart.observable])
    else:
        values = floats("samples", given)
    if not len(points := chart.points(values)):
        raise ValueError("there are no samples")
    weights = given.weights.ravel() if isinstance(given, Weighted) else np.full(len(points), 1 / len(points))
    return Samples(
        values.reshape(-1, *chart.shape), weights, given.doubts if isinstance(given, Trace) else ()
    )


def missed_by(
    flow: Precise, chart: Chart, check: Samples | None, drawn: Floats
) -> tuple[float | None, list[str]]:
    """The share of the check that outweighs each of a flow's draws, and the doubts that follow.

    Where a flow reaches, its draws have the weights that the check has. `drawn` are their logarithms.
    """
    if check is None:
        return None, []
    log_weights = -chart.potentials(check.configurations) - flow.log_density(check.configurations)
    missed, total = float(check.weights[~(log_weights <= drawn.max() + 1e-6)].sum()), special.logsumexp(drawn)
    doubts = [f"The check for missed modes is in doubt. {doubt}" for doubt in check.doubts]
    # One that outweighs all draws together is in no tail of theirs. However rare, it may matter.
    is_apart = not np.all(log_weights <= total + np.log(100))
    if is_apart or missed > min(_MOST_MISSED, float(np.linalg.norm(np.exp(drawn - total)))):
        doubts.append(
            f"The flow misses a mode, or a tail: {missed:.2%} of independent samples outweigh all of its "
            "draws. Train it further, on samples from all modes."
        )
    return missed, doubts
