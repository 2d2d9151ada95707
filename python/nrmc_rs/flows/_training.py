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
from jax.flatten_util import ravel_pytree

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


def _assembled(parameters: Any, form: Any) -> Any:
    """The map whose parameters are one vector, so that the optimiser has only one array to compile for."""
    return eqx.combine(ravel_pytree(form[0])[1](parameters), form[1])


@eqx.filter_jit
def _forward(parameters: Any, form: Any, z: Any, is_periodic: bool) -> Any:
    """The points, their log density, and the way back from their gradients to those of the parameters."""
    return jax.vjp(lambda own: push(_assembled(own, form), z, is_periodic), parameters)


@jax.jit
def _backward(way_back: Any, slopes: Any) -> Any:
    return way_back((slopes / len(slopes), jnp.full(len(slopes), 1 / len(slopes))))[0]


@eqx.filter_jit
@jax.value_and_grad
def _surprise(parameters: Any, form: Any, samples: Any, is_periodic: bool) -> Array:
    return -pull(_assembled(parameters, form), samples, is_periodic)[1].mean()


@jax.jit
def _update(parameters: Any, moments: Any, gradients: list[Any], rate: Any) -> Any:
    step, moments = _ADAM.update(sum(gradients), moments)
    return parameters - rate * step, moments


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
    form = eqx.partition(network, eqx.is_inexact_array, is_leaf=is_fixed)
    losses, single = np.zeros(course.steps), functools.partial(np.asarray, dtype=np.float32)
    with jax.enable_x64(False):
        parameters = np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(form[0])])
        moments = _ADAM.init(parameters)
        for step in range(course.steps):
            gradients = []
            if samples is not None:
                batch = single(samples[random.integers(len(samples), size=course.batch)])
                surprise, gradient = _surprise(parameters, form, batch, chart.is_periodic)
                losses[step], gradients = float(surprise), [gradient]
            if course.on_energy:
                z = single(noise(chart, course.batch, random))
                (points, log_density), way_back = _forward(parameters, form, z, chart.is_periodic)
                potentials, slopes = _softened(chart, points)
                losses[step] += np.mean(potentials + np.asarray(log_density))
                gradients.append(_backward(way_back, single(slopes)))
            # It rises over the first steps, and falls like a cosine.
            rate = min(1, (step + 1) / 50) * np.cos(np.pi / 2 * step / course.steps) ** 2
            parameters, moments = _update(parameters, moments, gradients, single(course.learning_rate * rate))
            if not np.isfinite(losses[step]):
                raise FloatingPointError(
                    f"the training loss is {losses[step]} at step {step}. Take a lower learning_rate; or, if "
                    "the flow's points all lie in walls or hard cores, train on samples"
                )
            report((step + 1) / course.steps)
        return eqx.filter_jit(_assembled)(parameters, form), losses
