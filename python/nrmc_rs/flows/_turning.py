"""A coupling layer on angles.

Weighted sums of the frozen angles' unit vectors give each active angle an axis, and a network's input. That
angle is then drawn towards the axis by a function of its distance from it, and turned. The function fixes 0
and pi and is the same on both sides, so the map is a smooth bijection of the circle with no seam. The network
sees only angles from the axis: to turn all spins turns the result.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from flowjax.bijections import AbstractBijection
from jax import Array

CHANNELS = 6
# The function is so many bends, one after the other.
_BENDS = 2
INPUTS, OUTPUTS = 2 * CHANNELS, 2 + 3 * _BENDS


def _wrapped(angles: Array) -> Array:
    return angles - 2 * jnp.pi * jnp.round(angles / (2 * jnp.pi))


def _bend(x: Array, a: Array, b: Array, c: Array) -> tuple[Array, Array]:
    """A rising map of [0, 1] that takes the odds r to a r (1 + b r) / (1 + c r), and its slope."""
    rest = 1 - x
    part = a * x * (rest + b * x)
    whole = part + rest * (rest + c * x)
    return part / whole, a * (rest * rest + b * x * (2 * rest + c * x)) / (whole * whole)


def _unbend(y: Array, a: Array, b: Array, c: Array) -> Array:
    """The root of a quadratic, in whichever form has no cancellation."""
    linear, square = a * (1 - y) - c * y, 2 * a * b * (1 - y)
    large = jnp.sqrt(linear * linear + 2 * square * y) + jnp.where(linear >= 0, linear, -linear)
    part = jnp.where(linear >= 0, 2 * y, large)
    return part / (part + jnp.where(linear >= 0, large, square))


class Turning(AbstractBijection):
    """One layer.

    Attributes:
        active, frozen: Indices. Those past the end only fill up the arrays.
        kinds: For each pair of those, its place in each channel of `weights`.
        offsets: Added to the sums, unless the model has no preferred direction.
    """

    shape: tuple[int, ...]
    cond_shape = None
    active: Array
    frozen: Array
    kinds: Array
    weights: Array
    offsets: Array | None
    network: eqx.nn.MLP

    def _condition(self, angles: Array) -> tuple[Array, Array]:
        """For each active angle: its axis, and the network's output."""
        frozen = angles.at[self.frozen].get(mode="clip")
        vectors = jnp.stack([jnp.cos(frozen), jnp.sin(frozen)]) * (self.frozen < len(angles))
        x, y = jnp.einsum("caf,kf->kac", self.weights[:, self.kinds], vectors)
        if self.offsets is not None:
            x, y = x + self.offsets[0], y + self.offsets[1]
        # Soft near no field, where the axis would have an endless gradient.
        along, across = jnp.stack([x[:, :1], y[:, :1]]) * jax.lax.rsqrt(x[:, :1] ** 2 + y[:, :1] ** 2 + 1e-2)
        seen = jnp.concatenate([x * along + y * across, y * along - x * across], axis=1)
        return jnp.arctan2(y[:, 0], x[:, 0] + 1e-12), jax.vmap(self.network)(seen).T

    def _map(self, angles: Array, is_inverse: bool) -> tuple[Array, Array]:
        axis, out = self._condition(angles)
        axis, turn, bends = axis + out[0], out[1], jnp.exp(5 * jnp.tanh(out[2:] / 5)).reshape(_BENDS, 3, -1)
        apart = _wrapped(angles.at[self.active].get(mode="clip") - axis - is_inverse * turn)
        distance, slope = jnp.minimum(abs(apart) / jnp.pi, 1), jnp.ones_like(apart)
        for k in range(_BENDS):
            if is_inverse:
                distance = _unbend(distance, *bends[-1 - k])
                slope /= _bend(distance, *bends[-1 - k])[1]
            else:
                distance, factor = _bend(distance, *bends[k])
                slope *= factor
        moved = _wrapped(axis + jnp.pi * jnp.sign(apart) * distance + (not is_inverse) * turn)
        return angles.at[self.active].set(moved, mode="drop"), jnp.log(slope) @ (self.active < len(angles))

    def transform_and_log_det(self, x: Any, condition: Any = None) -> tuple[Array, Array]:
        return self._map(x, False)

    def inverse_and_log_det(self, y: Any, condition: Any = None) -> tuple[Array, Array]:
        return self._map(y, True)
