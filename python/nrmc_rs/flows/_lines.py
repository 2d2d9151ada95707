"""Coupling layers on R^d: RealNVP (Dinh, Sohl-Dickstein and Bengio 2017), with a spline in each."""

import equinox as eqx
import jax
import jax.numpy as jnp
import paramax
from flowjax.bijections import (
    AbstractBijection,
    Affine,
    Chain,
    Coupling,
    Permute,
    RationalQuadraticSpline,
    Scan,
)
from jax import Array

from .._arrays import Floats

# An affine map alone cannot split a line into wells.
_KNOTS, _REACH = 8, 4


def on_lines(key: Array, frame: Floats, layers: int, width: int) -> AbstractBijection:
    """`frame` has the mean and the standard deviation of each coordinate."""
    size = frame.shape[1]
    transformer = Chain([RationalQuadraticSpline(knots=_KNOTS, interval=_REACH), Affine()])

    def coupling(key: Array) -> Coupling:
        layer = Coupling(
            key, transformer=transformer, untransformed_dim=size // 2, dim=size, nn_width=width, nn_depth=2
        )
        # With no output, the layer is the identity.
        last = layer.conditioner.layers[-1]
        return eqx.tree_at(lambda one: one.conditioner.layers[-1], layer, jax.tree.map(jnp.zeros_like, last))

    def pair(key: Array) -> Chain:
        shuffling, first, second = jax.random.split(key, 3)
        order = jax.random.permutation(shuffling, size)
        back = jnp.argsort(order[::-1])
        return Chain(
            [
                Permute(order),
                coupling(first),
                Permute(jnp.arange(size)[::-1]),
                coupling(second),
                Permute(back),
            ]
        )

    pairs = Scan(eqx.filter_vmap(pair)(jax.random.split(key, layers // 2)))
    return Chain([pairs, paramax.non_trainable(Affine(frame[0], frame[1]))])
