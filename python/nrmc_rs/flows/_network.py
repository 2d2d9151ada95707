"""A flow's map from noise to points: to build it, to draw from it, and its density.

It is trained in single precision, and used in double, so that weights have no error of their own.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import paramax
from jax import Array

from .._arrays import Floats
from ._chart import Chart
from ._circles import on_circles
from ._lines import on_lines

# The coordinates that go through the map at once.
_BATCH = 1 << 15


class Design(NamedTuple):
    layers: int
    width: int
    # The mean and the standard deviation of each coordinate of a density.
    frame: Floats | None


def build(chart: Chart, design: Design, random: np.random.Generator) -> Any:
    with jax.enable_x64(False):
        if design.frame is None:
            return on_circles(chart, design.layers, design.width, random)
        return on_lines(design.frame, design.layers, design.width, random)


def noise(chart: Chart, count: int, random: np.random.Generator) -> Floats:
    shape = count, chart.size
    return random.uniform(-np.pi, np.pi, shape) if chart.is_periodic else random.standard_normal(shape)


def _log_base(z: Array, is_periodic: bool) -> Any:
    whole = z.shape[-1] * np.log(2 * np.pi).item()
    return -whole if is_periodic else -(whole + jnp.square(z).sum(axis=-1)) / 2


def push(network: Any, z: Array, is_periodic: bool) -> tuple[Array, Array]:
    """The points that noise goes to, and the log density there."""
    x, log_det = jax.vmap(paramax.unwrap(network).transform_and_log_det)(z)
    return x, _log_base(z, is_periodic) - log_det


def pull(network: Any, x: Array, is_periodic: bool) -> tuple[Array, Array]:
    """The noise that points come from, and the log density at the points."""
    z, log_det = jax.vmap(paramax.unwrap(network).inverse_and_log_det)(x)
    return z, _log_base(z, is_periodic) + log_det


class Precise:
    """A map in double precision, on NumPy's arrays."""

    _push, _pull = staticmethod(eqx.filter_jit(push)), staticmethod(eqx.filter_jit(pull))

    def __init__(self, network: Any, chart: Chart) -> None:
        self._chart = chart
        with jax.enable_x64():
            self._network = jax.tree.map(
                lambda leaf: jax.device_put(np.asarray(leaf, float)) if eqx.is_inexact_array(leaf) else leaf,
                network,
            )

    def _apply(self, function: Callable[..., tuple[Array, Array]], rows: Floats) -> tuple[Floats, Floats]:
        # Each size of batch is compiled anew, so there are only two.
        batch = 16 if len(rows) <= 64 else max(64, _BATCH // self._chart.size)
        padded = np.resize(rows, (-(-len(rows) // batch), batch, self._chart.size))
        with jax.enable_x64():
            parts = [function(self._network, part, self._chart.is_periodic) for part in padded]
            mapped, log_density = (np.concatenate(own)[: len(rows)] for own in zip(*parts, strict=True))
        return mapped, log_density - self._chart.log_scale

    def draw(self, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Configurations, and the log density of each."""
        points, log_density = self._apply(self._push, noise(self._chart, count, random))
        if not (np.isfinite(points).all() and np.isfinite(log_density).all()):
            raise FloatingPointError(
                "the flow gives numbers that are not finite: train it with a lower learning_rate"
            )
        return self._chart.configurations(points), log_density

    def log_density(self, configurations: Floats) -> Floats:
        return self._apply(self._pull, self._chart.points(configurations))[1]
