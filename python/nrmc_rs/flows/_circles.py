"""Coupling layers on angles.

Half of the angles are frozen. Weighted sums of their unit vectors give each other angle an axis, and a network's
input. That angle is then drawn towards the axis by a spline of its distance from it, and turned. The spline
fixes 0 and pi and is the same on both sides, so the map is a smooth bijection of the circle with no seam.
The network sees only angles from the axis: to turn all spins turns the result.
"""

from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from flowjax.bijections import AbstractBijection, Chain, RationalQuadraticSpline, Scan
from flowjax.utils import get_ravelled_pytree_constructor
from jax import Array
from numpy.typing import NDArray

from ..spins import XY
from ._chart import Chart

_CHANNELS, _KNOTS = 6, 3
with jax.enable_x64(False):
    _spline, _PARAMETERS = get_ravelled_pytree_constructor(RationalQuadraticSpline(knots=_KNOTS, interval=(0, np.pi)), eqx.is_inexact_array)


def wrapped(angles: Array) -> Array:
    return angles - 2 * jnp.pi * jnp.round(angles / (2 * jnp.pi))


class Turning(AbstractBijection):
    """One layer. Pairs of one `kind` share their weights. `offsets` break the symmetry."""

    shape: tuple[int, ...]
    cond_shape: ClassVar[None] = None
    active: Array
    frozen: Array
    kinds: Array
    weights: Array
    offsets: Array | None
    network: eqx.nn.MLP
    

    def __init__(
        self,
        key: Array,
        halves: tuple[Array, Array],
        kinds: Array,
        guess: Array,
        is_symmetric: bool,
        width: int,
    ) -> None:
        keys, (self.active, self.frozen) = jax.random.split(key, 3), halves
        self.shape, self.kinds = (len(self.active) + len(self.frozen),), kinds
        # The axis starts as the local field, and the other sums as random parts of that.
        self.weights = guess * jax.random.normal(keys[0], (_CHANNELS, len(guess))).at[0].set(1)
        self.offsets = (
            None if is_symmetric else 0.3 * jax.random.normal(keys[1], (2, len(self.active), _CHANNELS))
        )
        network = eqx.nn.MLP(2 * _CHANNELS, _PARAMETERS + 2, width, 2, jax.nn.relu, key=keys[2])
        # With no output, the layer is the identity.
        last = network.layers[-1]
        self.network = eqx.tree_at(lambda one: one.layers[-1], network, jax.tree.map(jnp.zeros_like, last))

    def _condition(self, angles: Array) -> tuple[Array, Array, Array]:
        """For each active angle: its axis, its turn, and the parameters of its spline."""
        frozen = angles[self.frozen]
        x, y = jnp.einsum(
            "caf,kf->kac", self.weights[:, self.kinds], jnp.stack([jnp.cos(frozen), jnp.sin(frozen)])
        )
        if self.offsets is not None:
            x, y = x + self.offsets[0], y + self.offsets[1]
        # Soft near no field, where the axis would have an endless gradient.
        along, across = jnp.stack([x[:, :1], y[:, :1]]) * jax.lax.rsqrt(x[:, :1] ** 2 + y[:, :1] ** 2 + 1e-2)
        out = jax.vmap(self.network)(
            jnp.concatenate([x * along + y * across, y * along - x * across], axis=1)
        )
        return jnp.arctan2(y[:, 0], x[:, 0] + 1e-12) + out[:, 0], out[:, 1], out[:, 2:]

    def _map(self, angles: Array, is_inverse: bool) -> tuple[Array, Array]:
        def bend(distance: Array, parameters: Array) -> Any:
            spline = _spline(parameters)
            return (spline.inverse_and_log_det if is_inverse else spline.transform_and_log_det)(distance)

        axis, turn, parameters = self._condition(angles)
        apart = wrapped(angles[self.active] - axis - is_inverse * turn)
        distance, log_slope = jax.vmap(bend)(jnp.minimum(abs(apart), jnp.pi), parameters)
        moved = wrapped(axis + jnp.sign(apart) * distance + (not is_inverse) * turn)
        return angles.at[self.active].set(moved, unique_indices=True), log_slope.sum()

    def transform_and_log_det(self, x: Any, condition: Any = None) -> tuple[Array, Array]:
        return self._map(x, False)

    def inverse_and_log_det(self, y: Any, condition: Any = None) -> tuple[Array, Array]:
        return self._map(y, True)


def _pairs(chart: Chart) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any] | None]:
    """The kind of each pair; for each kind, a first guess at its weight; and a checkerboard, if there is one."""
    n, model = chart.size, chart.plain
    couplings = model.couplings.matrix() if isinstance(model, XY) else np.ones((n, n)) - np.eye(n)
    # Pairs with no coupling may come to matter.
    couplings = couplings / max(np.sqrt(np.square(couplings).sum() / n), 1e-300) + 1e-2 / np.sqrt(n)
    shape = getattr(getattr(model, "couplings", None), "shape", None)
    if shape is None:
        return np.arange(n * n).reshape(n, n), couplings.ravel(), None
    sites = np.indices(shape).reshape(len(shape), n)
    kinds = np.ravel_multi_index(tuple(sites[:, None] - sites[..., None]), shape, mode="wrap")
    colours = sites.sum(axis=0) % 2 if all(side % 2 == 0 or side == 1 for side in shape) else None
    if np.array_equal(couplings, couplings[0][kinds]):
        return kinds, couplings[0], colours
    return np.arange(n * n).reshape(n, n), couplings.ravel(), colours


def on_circles(key: Array, chart: Chart, layers: int, width: int) -> AbstractBijection:
    kinds, guess, colours = _pairs(chart)
    is_symmetric = isinstance(chart.model, XY) and chart.model.field == 0

    def pair(key: Array) -> Chain:
        shuffling, *keys = jax.random.split(key, 3)
        order = jax.random.permutation(shuffling, chart.size) if colours is None else jnp.argsort(colours)
        halves = order[: chart.size // 2], order[chart.size // 2 :]
        sides = zip(keys, (halves, halves[::-1]), strict=True)
        table, weights = jnp.asarray(kinds), jnp.asarray(guess)
        return Chain(
            [
                Turning(own, two, table[two[0][:, None], two[1]], weights, is_symmetric, width)
                for own, two in sides
            ]
        )

    return Scan(eqx.filter_vmap(pair)(jax.random.split(key, layers // 2)))
