"""The layers of a flow on angles: which angles each moves, and what it first takes for their field.

Uniform angles are full of vortices, which local layers can hardly undo. So one half is first laid out from
coarse to fine, each angle given those before it. Then the two halves move in turn.
"""

from typing import Any

import numpy as np
from flowjax.bijections import AbstractBijection, Chain
from numpy.typing import NDArray

from .._arrays import Floats
from ..spins import XY
from ._chart import Chart
from ._layers import network, scanned
from ._turning import CHANNELS, INPUTS, OUTPUTS, Turning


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

    def layer(active: NDArray[Any], frozen: NDArray[Any], guess: Floats, room: tuple[int, int]) -> Turning:
        """`guess` has a weight for each pair, or for each kind. Arrays are filled up to the size `room`."""
        padding = [(0, size - len(sites)) for size, sites in zip(room, (active, frozen), strict=True)]
        if guess.ndim == 1:
            own = np.pad(kinds[np.ix_(active, frozen)], padding)
        else:
            own, guess = np.arange(room[0] * room[1]).reshape(room), np.pad(guess, padding).ravel()
        # The axis starts as the guess, and the other sums as random parts of it, or of what it leaves out.
        weights = (abs(guess) + 0.01 / np.sqrt(n)) * random.standard_normal((CHANNELS, len(guess)))
        weights[0] = guess
        offsets = None if is_symmetric else 0.3 * random.standard_normal((2, room[0], CHANNELS))
        sites = [
            np.pad(one, pad, constant_values=n) for one, pad in zip((active, frozen), padding, strict=True)
        ]
        arrays: Any = *sites, own, weights, offsets, network(INPUTS, OUTPUTS, width, random)
        return Turning((n,), *arrays)

    (order, levels), half, fine = _levels(couplings, black), n - n // 2, []
    coarse = [
        layer(order[start : start + len(weights)], order[:start], 1.5 * weights, (-(-n // 8), len(order)))
        for start, weights in [(0, np.zeros((1, 0))), *levels][is_symmetric:]
    ]
    for k in range(layers):
        # With no checkerboard, each pair of layers has halves of its own.
        if k and k % 2 == 0 and len(black) == n:
            order = random.permutation(n)[: n // 2]
        active = np.setdiff1d(np.arange(n), order)
        guess = couplings[0] if kinds.max() < n else couplings[np.ix_(active, order)]
        fine.append(layer(active, order, guess, (half, half)))
        order = active
    return Chain([scanned(group) for group in (coarse, fine) if group])
