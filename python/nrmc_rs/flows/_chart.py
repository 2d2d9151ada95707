"""The coordinates in which a flow sees a model."""

import numpy as np

from .._arrays import Floats
from ..bias import Biased
from ..densities import Density
from ..model import Model, model_core
from ..particles import Particles
from ..spins import XY

# Beyond a few hundred coordinates, hardly any flow has weights that are of use.
_MOST_COORDINATES = 2048


class Chart:
    """A density's own coordinates, or angles from -pi to pi: of XY spins, or along the sides of a box.

    Attributes:
        plain: The model without its bias.
        size: The number of coordinates.
        shape: That of a configuration.
        observable: The name under which the model observes that.
    """

    def __init__(self, model: Model) -> None:
        self.model, self.core = model, model_core(model)
        self.plain = plain = model.model if isinstance(model, Biased) else model
        self.is_periodic, self._arcs, n = not isinstance(plain, Density), None, self.core.size()
        self.shape: tuple[int, ...]
        if isinstance(plain, Density):
            self.size, self.shape, self.observable = n, (n,), "x"
        elif isinstance(plain, XY) and n > 1:
            self.size, self.shape, self.observable = n, (n, 2), "spins"
        elif isinstance(plain, Particles):
            self.size, self.shape, self.observable = n * plain.dim, (n, plain.dim), "positions"
            self._arcs = np.tile(plain.box / (2 * np.pi), n)
        else:
            raise TypeError(
                f"a flow needs a density, two or more XY spins, or soft particles, got {model!r:.80}"
            )
        if self.size > _MOST_COORDINATES:
            raise ValueError(f"a flow is limited to {_MOST_COORDINATES} coordinates, got {self.size}")
        self.thermal = self.core.temperature()
        # Of the model's measure over the chart's.
        self.log_scale = 0.0 if self._arcs is None else float(np.log(self._arcs).sum())

    def configurations(self, points: Floats) -> Floats:
        if self._arcs is not None:
            return ((points % (2 * np.pi)) * self._arcs).reshape(-1, *self.shape)
        return np.stack([np.cos(points), np.sin(points)], axis=-1) if self.is_periodic else points

    def points(self, configurations: Floats) -> Floats:
        """Of configurations with any leading axes, in rows."""
        if configurations.shape[-len(self.shape) :] != self.shape or not np.isfinite(configurations).all():
            raise ValueError(
                f"expected finite configurations of the shape {self.shape}, got {configurations.shape}"
            )
        if self._arcs is not None:
            return (configurations.reshape(-1, self.size) / self._arcs + np.pi) % (2 * np.pi) - np.pi
        stack = configurations.reshape(-1, *self.shape)
        return np.arctan2(stack[..., 1], stack[..., 0]) if self.is_periodic else stack

    def potentials(self, configurations: Floats) -> Floats:
        """The energies over kT."""
        return self.core.energies((configurations, None)) / self.thermal

    def slopes(self, points: Floats) -> tuple[Floats, Floats]:
        """The energies over kT, and their gradients in the chart."""
        configurations = self.configurations(points)
        energies, gradients = self.core.gradients((configurations, None))
        if self._arcs is not None:
            gradients = gradients.reshape(points.shape) * self._arcs
        elif self.is_periodic:
            gradients = (
                configurations[..., 0] * gradients[..., 1] - configurations[..., 1] * gradients[..., 0]
            )
        return energies / self.thermal, gradients / self.thermal
