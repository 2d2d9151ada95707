"""The layers of a flow on angles: which angles each moves, and what it first takes for their field.

Uniform angles are full of vortices, which local layers can hardly undo. So one half is first laid out from
coarse to fine, each angle given those before it. Then the two halves move in turn.
"""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from flowjax.bijections import AbstractBijection, Chain, Scan
from jax import Array
from numpy.typing import NDArray

from .._arrays import Floats
from ..spins import XY
from ._chart import Chart
from ._turning import CHANNELS, Turning, identity_network


def _couplings(chart: Chart) -> tuple[Floats, NDArray[Any], NDArray[Any]]:
    """Scaled couplings; the kind of each pair; and the sites of one colour of a checkerboard, or else all."""
    n, model = chart.size, chart.plain
    couplings = model.couplings.matrix() if isinstance(model, XY) else np.ones((n, n)) - np.eye(n)
    couplings = couplings / max(np.sqrt(np.square(couplings).sum() / n), 1e-300)
    kinds, shape = np.arange(n * n).reshape(n, n), getattr(getattr(model, "couplings", None), "shape", None)
    if shape is None:
        return couplings, kinds, np.arange(n)
    sites = np.indices(shape).reshape(len(shape), n)
    offsets = np.ravel_multi_index(tuple(sites[:, None] - sites[..., None]), shape, mode="wrap")
    has_colours = all(side % 2 == 0 or side == 1 for side in shape)
    black = np.flatnonzero(sites.sum(axis=0) % 2 * has_colours == 0)
    return couplings, offsets if np.array_equal(couplings, couplings[0][offsets]) else kinds, black


def _levels(couplings: Floats, candidates: NDArray[Any]) -> tuple[NDArray[Any], list[tuple[int, Floats]]]:
    """Half of the sites in order; and for each level, where it begins and its regression on those before.

    Both come from the nearly critical normal law with these couplings. Next is always the least certain site.
    """
    n = len(couplings)
    covariance = np.linalg.inv((np.linalg.eigvalsh(couplings)[-1] + 0.01) * np.eye(n) - couplings)
    variances, factor, order = covariance.diagonal().copy(), np.zeros((n // 2, n)), np.zeros(n // 2, int)
    for k in range(n // 2):
        order[k] = site = candidates[np.argmax(variances[candidates].round(7))]
        factor[k] = (covariance[site] - factor[:k, site] @ factor[:k]) / np.sqrt(variances[site])
        variances -= factor[k] ** 2
    levels, start = [], 1
    while start < len(order):
        known, new = order[:start], order[start : start + min(start, -(-n // 8))]
        weights = np.linalg.solve(covariance[np.ix_(known, known)], covariance[np.ix_(known, new)]).T
        levels.append((start, weights))
        start += len(new)
    return order, levels


def on_circles(chart: Chart, layers: int, width: int, random: np.random.Generator) -> AbstractBijection:
    n, (couplings, kinds, black) = chart.size, _couplings(chart)
    is_symmetric = isinstance(chart.model, XY) and chart.model.field == 0

    def layer(active: NDArray[Any], frozen: NDArray[Any], kinds: NDArray[Any], guess: Floats) -> Turning:
        # The axis starts as the guess, and the other sums as random parts of it, or of what it leaves out.
        weights = (abs(guess) + 0.01 / np.sqrt(n)) * random.standard_normal((CHANNELS, len(guess)))
        weights[0] = guess
        offsets = None if is_symmetric else 0.3 * random.standard_normal((2, len(active), CHANNELS))
        network = identity_network(jax.random.key(random.integers(2**31)), width)
        arrays: Any = active, frozen, kinds, weights, offsets
        return Turning((n,), *arrays, network)  # type: ignore[call-arg]

    order, levels = _levels(couplings, black)
    coarse, room = [], (-(-n // 8), len(order))
    for start, weights in [(0, np.zeros((1, 0))), *levels][is_symmetric:]:
        active, frozen, guess = np.full(room[0], n), np.full(room[1], n), np.zeros(room)
        active[: len(weights)], frozen[:start] = order[start : start + len(weights)], order[:start]
        guess[: len(weights), :start] = 1.5 * weights
        coarse.append(layer(active, frozen, np.arange(guess.size).reshape(room), guess.ravel()))
    pairs, halves = [], (np.setdiff1d(np.arange(n), order), order)
    for _ in range(layers // 2):
        both = []
        for active, frozen in (halves, halves[::-1]):
            shared = kinds.max() < n
            own = kinds[np.ix_(active, frozen)] if shared else np.arange(len(active) * len(frozen))
            guess = couplings[0] if shared else couplings[np.ix_(active, frozen)].ravel()
            both.append(layer(active, frozen, own.reshape(len(active), len(frozen)), guess))
        pairs.append(Chain(both))
        if len(black) == n:
            halves = tuple(np.split(random.permutation(n), [n - n // 2]))  # type: ignore[assignment]
    return Chain([_scanned(group) for group in (coarse, pairs) if group])


def _scanned(layers: list[Any]) -> Scan:
    """Layers of one shape, which are then compiled only once."""

    def stack(*leaves: Any) -> Array | Any:
        return jnp.asarray(np.stack(leaves)) if eqx.is_array(leaves[0]) else leaves[0]

    return Scan(jax.tree.map(stack, *layers))
