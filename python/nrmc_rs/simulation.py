"""One chain, run by hand, and the places where a chain can start."""

import io
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._archive import PathLike, as_path, pack, unpack
from ._arrays import Floats, floats
from .frame import Frame
from .model import Absent, Model, model_core
from .observables import Observed, as_observable
from .samplers import Sampler, sampler_core, sampler_named
from .trace import Trace

if TYPE_CHECKING:
    from ._core import _Given

_MODEL = "nrmc model"

type Start = ArrayLike | Trace | Simulation | Frame
type Initial = Start | Sequence[Start]


class Simulation:
    """One chain that you advance and observe.

    Its settings are guessed from the model, and change only in `warm_up`.

    Args:
        model: What to sample.
        sampler: How to move. ``None`` is the fastest for the model.
        seed: ``None`` draws a fresh one, which `seed` then holds.
        initial: A configuration, an `io.Frame`, a `Simulation`, or a `Trace`, whose first replica goes on.

    Attributes:
        coords: The axes of what was last observed, such as ``"r"`` after ``observe("rdf")``.
    """

    def __init__(
        self,
        model: Model,
        sampler: Sampler | None = None,
        *,
        seed: int | None = None,
        initial: Start | None = None,
    ) -> None:
        given = None if initial is None else configurations(initial, model)[0]
        self._adopt(_core.Simulation(model_core(model), sampler_core(sampler), seed, given), model)

    def _adopt(self, core: _core.Simulation, model: Model) -> None:
        self._core = core
        self.seed, resolved = core.origin()
        self.model, self.sampler = model, sampler_named(*resolved)
        self.coords: dict[str, Floats] = {}

    def run(self, sweeps: int) -> None:
        """Advance by `sweeps`, of about one event or trial per particle. Ctrl-C leaves the chain usable."""
        self._core.run(sweeps, False)

    def warm_up(self, sweeps: int) -> None:
        """Advance by `sweeps` while tuning the sampler. Only what `run` gives afterwards is exact."""
        self._core.run(sweeps, True)

    def observe(self, observable: Observed, **settings: float) -> Any:
        """The current value of an observable, as a number or an array. It never changes the trajectory.

        The pressure is the average over the latest `run`.
        """
        request = as_observable(observable)
        if request.function is not None:
            self._core.settle()
            return request.function(self.configuration)
        value, axis = self._core.observe((request.name, 1, {**request.settings, **settings}, None))
        if axis is not None:
            self.coords[axis[0]] = np.array(axis[1])
        return value[()] if value.ndim == 0 else value

    @property
    def configuration(self) -> Floats:
        """A copy of the configuration. Assigning one continues from it, with fresh lifting variables."""
        return self._core.configuration()

    @configuration.setter
    def configuration(self, start: Start) -> None:
        self._core.set_configuration(configurations(start, self.model)[0])

    @property
    def stats(self) -> dict[str, float]:
        """``sweeps``, ``events`` and ``proposals`` so far, and the settings that `warm_up` tunes."""
        return self._core.stats()

    def reseed(self, seed: int | None = None) -> None:
        """Go on with other random numbers and fresh lifting variables, so that copies part ways."""
        self._core.reseed(seed)
        self.seed = self._core.origin()[0]

    def save(self, path: PathLike) -> None:
        """Save the model and the whole state in one file. If that fails, an earlier file stays as it was."""
        note = io.BytesIO()
        pack(note, _MODEL, {"model": self.model._stored()})
        self._core.save(as_path(path), note.getvalue())

    @classmethod
    def load(cls, path: PathLike, model: Model | None = None, *, seed: int | None = None) -> Self:
        """The simulation that was saved. It goes on with the very bits that the original would have.

        Args:
            path: The file.
            model: Its model, which a file lacks if it has a function or large data, or was saved from Rust.
                Another one is refused.
            seed: If given, the copy is reseeded with it.
        """
        saved = _core.SavedSimulation.read(path := as_path(path))
        if model is None:
            if (note := saved.note()).startswith(b"PK"):
                model = unpack(io.BytesIO(note), _MODEL, path)["model"]
            if model is None or isinstance(model, Absent):
                raise ValueError(f"{path} does not hold its model: pass that as model=")
        simulation = cls.__new__(cls)
        simulation._adopt(saved.restore(model_core(model)), model)
        if seed is not None:
            simulation.reseed(seed)
        return simulation

    def __getstate__(self) -> tuple[bytes, Model]:
        return self._core.to_bytes(), self.model

    def __setstate__(self, state: tuple[bytes, Model]) -> None:
        self._adopt(_core.SavedSimulation.from_bytes(state[0]).restore(model_core(state[1])), state[1])

    def __repr__(self) -> str:
        return f"<Simulation of {self.model} by {self.sampler}, seed {self.seed}>"


def _sides(model: Model | None) -> list[float] | None:
    box = getattr(model, "box", None)
    return None if box is None else list(box)


def _ensure_same_species(frame: Frame, model: Model) -> None:
    """Particles pair up by position, so a mixture in another order would start scrambled."""
    types: Any = getattr(model, "types", None)
    if np.shape(types) == frame.types.shape:
        kinds = [
            len(np.unique(one, axis=-1).T) for one in (types, frame.types, np.stack([types, frame.types]))
        ]
        if min(kinds) > 1 and kinds[2] > max(kinds[:2]):
            raise ValueError(
                "the frame's particles have other types than the model's. Give the model types=frame.types, "
                "or start from frame.positions to pass over them"
            )


def configurations(initial: Initial, model: Model) -> list[_Given]:
    """The one or more configurations in `initial`, each with the box that it comes from, if known."""
    if isinstance(initial, Simulation):
        return [(initial.configuration, _sides(initial.model))]
    if isinstance(initial, Trace):
        if not initial.last:
            raise ValueError("this trace holds no last configurations to start from")
        return [(configuration, _sides(initial.model)) for configuration in initial.last]
    if isinstance(initial, str | os.PathLike):
        raise TypeError(
            f"initial is no path: open {initial!r:.80} with io.read, Trace.load or Simulation.load"
        )
    if isinstance(initial, Frame):
        _ensure_same_species(initial, model)
        return [(initial.positions, list(initial.box))]
    if isinstance(initial, Sequence) and any(isinstance(one, Trace | Simulation | Frame) for one in initial):
        return [given for one in initial for given in configurations(one, model)]
    values = floats("initial", initial)  # type: ignore[arg-type]
    several = isinstance(model, Model) and values.ndim == model._rank(values) + 1 and len(values)
    return [(one, None) for one in values] if several else [(values, None)]
