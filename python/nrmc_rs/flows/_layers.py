"""What the layers of all flows share. Arrays are made by NumPy, since JAX would compile each small step."""

from typing import Any

import equinox as eqx
import jax
import numpy as np
from flowjax.bijections import Scan


def network(inputs: int, outputs: int, width: int, random: np.random.Generator) -> Any:
    """With no output at first, so that its layer changes nothing."""
    form = eqx.filter_eval_shape(lambda: eqx.nn.MLP(inputs, outputs, width, 2, key=jax.random.key(0)))

    def filled(layer: Any) -> Any:
        reach = 0 if layer is form.layers[-1] else max(layer.weight.shape[1], 1) ** -0.5
        return jax.tree.map(lambda leaf: random.uniform(-reach, reach, leaf.shape), layer)

    return eqx.tree_at(lambda one: one.layers, form, tuple(map(filled, form.layers)))


def scanned(layers: list[Any]) -> Scan:
    """Layers of one shape, which are then compiled only once."""

    def stack(*leaves: Any) -> Any:
        return jax.device_put(np.stack(leaves)) if eqx.is_array(leaves[0]) else leaves[0]

    return Scan(jax.tree.map(stack, *layers))
