"""Samplers: small, immutable settings that say how to move."""

from typing import Any, ClassVar, Literal

from . import _core
from ._value import Value

type _Preconditioner = Literal["identity", "diagonal", "dense"]


class Sampler(Value):
    """A way to move. A setting left at ``None`` is chosen by the model, or during warm-up."""

    _handle: _core.Sampler

    def _adopt(self, core: _core.Sampler) -> None:
        self._freeze(core.arguments(), _handle=core)


class EventChain(Sampler):
    """Event-chain Monte Carlo: one particle moves until it meets another, which then moves.

    Args:
        variant: How the chain turns at a collision. ``None`` is the fastest for the model. In
            ``"molecular"`` chains, whole small molecules with charges fly in turn.
        chain_length: The mean distance between resamplings of the moving particle and its direction, in the
            model's unit of length; for spins, the mean angle. For molecular chains, the path of one visit.
        reversible: For straight chains: move both ways along each axis, which restores detailed balance.
        lifting: Who goes on after an event of three or more particles. ``None`` is the ratio rule.
    """

    variant: str | None
    chain_length: float | None
    reversible: bool
    lifting: str | None

    def __init__(
        self,
        variant: Literal["straight", "newtonian", "reflective", "forward", "molecular"] | None = None,
        *,
        chain_length: float | None = None,
        reversible: bool = False,
        lifting: Literal["ratio", "inside_first", "outside_first"] | None = None,
    ) -> None:
        self._adopt(_core.event_chain(variant, chain_length, reversible, lifting))


class Metropolis(Sampler):
    """The Metropolis algorithm, with trial moves of one particle or spin after another.

    Args:
        step: The largest displacement along an axis, in the model's unit of length. For XY and Heisenberg
            spins, the root mean square of the vector that is added to one. For a density, whose coordinates
            all move at once, the standard deviation of each one's displacement.
    """

    step: float | None

    def __init__(self, step: float | None = None) -> None:
        self._adopt(_core.metropolis(step))


class FactorizedMetropolis(Sampler):
    """Trial moves that every pair must accept on its own. A cell veto finds the objections in constant time.

    Args:
        step: The largest displacement along an axis, in the model's unit of length.
    """

    step: float | None

    def __init__(self, step: float | None = None) -> None:
        self._adopt(_core.factorized_metropolis(step))


class MolecularDynamics(Sampler):
    """Event-driven molecular dynamics, with unit masses, kT = 1 and no total momentum.

    The centre of mass stays where it is, so only relative positions are sampled.
    """

    def __init__(self) -> None:
        self._adopt(_core.molecular_dynamics())


class Clock(Sampler):
    """For spins: trial moves that each box of couplings must accept on its own, in constant time.

    Args:
        box: The couplings in a box. Larger boxes accept more moves, and take longer to look at.
    """

    box: int | None

    def __init__(self, box: int | None = None) -> None:
        self._adopt(_core.clock(box))


class Cluster(Sampler):
    """For spins: cluster moves, in constant time per spin even with long-range couplings.

    Args:
        variant: ``None`` is Wolff's single clusters on a lattice with no field, and else Swendsen and Wang's.
    """

    variant: str | None

    def __init__(self, variant: Literal["wolff", "swendsen_wang"] | None = None) -> None:
        self._adopt(_core.cluster(variant))


class Overrelaxation(Sampler):
    """For XY and Heisenberg spins: reflections about the local field, mixed with Metropolis trials.

    Args:
        reflections: The sweeps of reflections that follow each sweep of trials. ``None`` is 4.
    """

    reflections: int | None

    def __init__(self, reflections: int | None = None) -> None:
        self._adopt(_core.overrelaxation(reflections))


class Process(Sampler):
    """A piecewise deterministic process on a density: it flies straight, and turns at events.

    In unit time, each coordinate of the preconditioner flies about the distance 1.

    Args:
        preconditioner: The coordinates in which it runs. ``None`` is ``"dense"`` where that can be had.
        refresh_time: The mean time between refreshments of the velocity.
        sweep_time: The duration of a sweep, for a process with exact event times. A short one shows the path.
        local: For a `Gaussian`: whether an event turns only the one or two coordinates of a factor.
        corrected: Whether it runs in steps with a Metropolis test, as it must on a `LogDensity`, or with
            exact event times. The draws are exact either way.
    """

    preconditioner: str | None
    refresh_time: float | None
    sweep_time: float | None
    local: bool | None
    corrected: bool | None
    _name: ClassVar[str]

    def __init__(
        self,
        *,
        preconditioner: _Preconditioner | None = None,
        refresh_time: float | None = None,
        sweep_time: float | None = None,
        local: bool | None = None,
        corrected: bool | None = None,
    ) -> None:
        self._adopt(
            _core.process(self._name, preconditioner, refresh_time, sweep_time, local, corrected, None)
        )


class ForwardEventChain(Process):
    """At an event, the velocity along the gradient is drawn afresh, downhill. See `Process` for the rest.

    Args:
        refreshment: How the velocity across the gradient is renewed. ``"orthogonal"`` draws it afresh from
            time to time, ``"switch"`` does that less often and swaps two of its directions at each event,
            and ``"full"`` draws the whole velocity.
    """

    refreshment: str | None
    _name = "ForwardEventChain"

    def __init__(
        self,
        refreshment: Literal["orthogonal", "switch", "full"] | None = None,
        *,
        preconditioner: _Preconditioner | None = None,
        refresh_time: float | None = None,
        sweep_time: float | None = None,
        local: bool | None = None,
        corrected: bool | None = None,
    ) -> None:
        self._adopt(
            _core.process(self._name, preconditioner, refresh_time, sweep_time, local, corrected, refreshment)
        )


class BouncyParticle(Process):
    """At an event, the velocity is reflected in the level surface. See `Process`."""

    _name = "BouncyParticle"


class ZigZag(Process):
    """Each coordinate flies at unit speed, and turns back at its own events. See `Process`."""

    _name = "ZigZag"


class SSEP(Sampler):
    """For a lattice gas: a random particle tries to hop either way. This is the Metropolis algorithm."""

    def __init__(self) -> None:
        self._adopt(_core.exclusion("SSEP", None))


class TASEP(Sampler):
    """For a lattice gas: a random particle tries to hop forwards."""

    def __init__(self) -> None:
        self._adopt(_core.exclusion("TASEP", None))


class LiftedTASEP(Sampler):
    """For a lattice gas: the active particle hops forwards, or else the one that blocks it becomes active.

    Args:
        pullback: The chance that the particle behind the active one then takes over. ``None`` is the
            density, which is critical and mixes fastest.
    """

    pullback: float | None

    def __init__(self, pullback: float | None = None) -> None:
        self._adopt(_core.exclusion("LiftedTASEP", pullback))


def sampler_core(sampler: Sampler | None) -> _core.Sampler | None:
    if sampler is not None and not isinstance(sampler, Sampler):
        raise TypeError(f"sampler must be None or a sampler, such as EventChain(), got {sampler!r:.80}")
    return None if sampler is None else sampler._handle


def sampler_named(name: str, arguments: dict[str, Any]) -> Sampler:
    """The sampler that Rust describes."""
    return Sampler._named(name)(**arguments)
