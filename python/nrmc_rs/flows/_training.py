"""Fitting a map: to the model's energy, to samples, or to both (Noé, Olsson, Köhler and Wu 2019)."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import paramax
from jax import Array

from .._arrays import Floats
from ._chart import Chart
from ._network import noise, pull, push

# Energies that lie more kT than this above the batch's median count by their logarithm.
_SOFTENING = 100.0
_ADAM = optax.chain(optax.clip_by_global_norm(5.0), optax.scale_by_adam(b2=0.99))


class Course(NamedTuple):
    steps: int
    batch: int
    learning_rate: float
    on_energy: bool


def _softened(chart: Chart, points: Any) -> tuple[Any, Any]:
    """The energies over kT and their gradients, from the model. A point in a wall has neither."""
    points = np.asarray(points, dtype=float)
    if not np.isfinite(points).all():
        return np.full(len(points), np.nan), np.zeros(points.shape)
    potentials, gradients = chart.slopes(points)
    if not (is_free := np.isfinite(potentials)).any():
        return np.full(len(points), np.nan), np.zeros(points.shape)
    potentials = np.where(is_free, potentials, median := np.median(potentials[is_free]))
    excess = np.maximum(potentials - median - _SOFTENING, 0)
    gradients = np.where(is_free[:, None], gradients, 0) / (1 + excess[:, None])
    return np.minimum(potentials, median + _SOFTENING) + np.log1p(excess), np.clip(gradients, -1e15, 1e15)


@eqx.filter_jit
def _forward(parameters: Any, rest: Any, z: Array, is_periodic: bool) -> Any:
    """The points, their log density, and the way back from their gradients to those of the parameters."""
    return jax.vjp(lambda own: push(eqx.combine(own, rest), z, is_periodic), parameters)


@eqx.filter_jit
def _update(
    state: Any, rest: Any, backward: Any, slopes: Any, samples: Any, rate: Array, is_periodic: bool
) -> Any:
    (parameters, moments), gradients, loss = state, [], 0.0
    if backward is not None:
        gradients += backward((slopes / len(slopes), jnp.full(len(slopes), 1 / len(slopes))))
    if samples is not None:
        surprise = lambda own: -pull(eqx.combine(own, rest), samples, is_periodic)[1].mean()  # noqa: E731
        loss, gradient = jax.value_and_grad(surprise)(parameters)
        gradients.append(gradient)
    steps, moments = _ADAM.update(jax.tree.map(lambda *parts: sum(parts), *gradients), moments)
    return (jax.tree.map(lambda own, step: own - rate * step, parameters, steps), moments), loss


def fit(
    network: Any,
    chart: Chart,
    course: Course,
    samples: Floats | None,
    random: np.random.Generator,
    report: Callable[[float], None],
) -> tuple[Any, Floats]:
    """The trained map, and the loss at each step. `samples` are points of the chart, with equal weights."""
    is_fixed = lambda leaf: isinstance(leaf, paramax.NonTrainable)  # noqa: E731
    parameters, rest = eqx.partition(network, eqx.is_inexact_array, is_leaf=is_fixed)
    losses, single = np.zeros(course.steps), functools.partial(np.asarray, dtype=np.float32)
    with jax.enable_x64(False):
        state = parameters, _ADAM.init(parameters)
        for step in range(course.steps):
            backward = slopes = batch = None
            if course.on_energy:
                z = single(noise(chart, course.batch, random))
                (points, log_density), backward = _forward(state[0], rest, z, chart.is_periodic)
                potentials, slopes = _softened(chart, points)
                losses[step], slopes = np.mean(potentials + np.asarray(log_density)), single(slopes)
            if samples is not None:
                batch = single(samples[random.integers(len(samples), size=course.batch)])
            # It rises over the first steps, and falls like a cosine.
            rate = (
                course.learning_rate * min(1, (step + 1) / 50) * np.cos(np.pi / 2 * step / course.steps) ** 2
            )
            state, loss = _update(state, rest, backward, slopes, batch, single(rate), chart.is_periodic)
            losses[step] += float(loss)
            if not np.isfinite(losses[step]):
                raise FloatingPointError(
                    f"the training loss is {losses[step]} at step {step}. Take a lower learning_rate; or, if "
                    "the flow's points all lie in walls or hard cores, train on samples"
                )
            report((step + 1) / course.steps)
    return eqx.combine(state[0], rest), losses
