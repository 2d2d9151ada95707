"""Coupling layers on R^d: RealNVP (Dinh, Sohl-Dickstein and Bengio 2017), with a spline in each."""

import functools
from typing import Any

import equinox as eqx
import jax
import numpy as np
import paramax
from flowjax import bijections

from .._arrays import Floats
from ._layers import network, scanned

# An affine map alone cannot split a line into wells.
_KNOTS, _REACH = 8, 4


@functools.cache
def _coupling(size: int) -> Any:
    """One for all flows of a size, which can then share their compiled code."""
    spline = bijections.RationalQuadraticSpline(knots=_KNOTS, interval=_REACH)
    transformer, key = bijections.Chain([spline, bijections.Affine()]), jax.random.key(0)
    return bijections.Coupling(
        key, transformer=transformer, untransformed_dim=size // 2, dim=size, nn_width=1, nn_depth=0
    )


def on_lines(frame: Floats, layers: int, width: int, random: np.random.Generator) -> bijections.Chain:
    """`frame` has the mean and the standard deviation of each coordinate."""
    size, stack = frame.shape[1], []
    form = _coupling(size)
    for k in range(layers):
        conditioner = network(size // 2, form.conditioner.out_size, width, random)
        # Every second layer moves what the one before has left.
        order = np.arange(size)[::-1] if k % 2 else random.permutation(size)
        coupling = eqx.tree_at(lambda one: one.conditioner, form, conditioner)
        stack.append(bijections.Chain([bijections.Permute(order), coupling]))
    return bijections.Chain([scanned(stack), paramax.non_trainable(bijections.Affine(frame[0], frame[1]))])
