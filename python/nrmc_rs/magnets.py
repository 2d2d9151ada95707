"""What a trace of spins says of the magnet, with errors."""

import numpy as np

from ._arrays import Floats
from .curve import Scan
from .estimates import Estimate
from .spins import Spins
from .trace import Trace
from .weighted import Weighted


def _model(trace: Trace) -> Spins:
    if not isinstance(trace, Trace) or not isinstance(trace.model, Spins):
        hint = ". For a scan, pass this function to its estimate" if isinstance(trace, Scan) else ""
        raise TypeError(f"expected a trace of Ising, XY or Heisenberg spins, got {trace!r:.80}{hint}")
    return trace.model


def _size(trace: Trace) -> Floats:
    """The size of the magnetization per spin, from whichever observable has it."""
    if "abs_magnetization" in trace:
        return trace["abs_magnetization"]
    values = trace["magnetization"]
    return np.asarray(np.linalg.norm(values.reshape(*values.shape[:2], -1), axis=-1))


def specific_heat(trace: Trace) -> Estimate:
    """The variance of the energy over ``n * temperature**2``."""
    model = _model(trace)
    # About a typical energy, so that the two moments do not cancel.
    excess = (trace["energy"] - trace["energy"].mean()) / model.temperature
    return trace.jackknife(lambda a, b: (b - a * a) / model.n, lambda _: excess, lambda _: excess**2)


def susceptibility(trace: Trace, *, connected: bool = True) -> Estimate:
    """``n / temperature`` times the variance of the size of the magnetization per spin.

    If not `connected`, its mean square takes the place of the variance, as is usual above a transition.
    """
    model, size = _model(trace), _size(trace)
    scale, size = model.n / model.temperature, size - connected * size.mean()
    return trace.jackknife(lambda a, b: scale * (b - connected * a * a), lambda _: size, lambda _: size**2)


def binder_ratio(trace: Trace, quantity: str = "magnetization") -> Estimate:
    """``<m**4> / <m**2>**2``, which is 1 in perfect order. The Binder cumulant is 1 minus a third of it.

    `quantity` may also be ``"overlap"``, in the trace that `overlap` returns.
    """
    if not isinstance(trace, Trace):
        _model(trace)
    square = (_size(trace) if quantity == "magnetization" else trace[quantity]) ** 2
    return trace.jackknife(lambda a, b: b / (a * a), lambda _: square, lambda _: square**2)


def overlap(trace: Trace) -> Trace:
    """The mean of ``S[i] @ S'[i]`` over the spins of replicas 0 and 1, 2 and 3, and so on, as ``"overlap"``.

    Pairs share no replica, so they are independent. The trace must have recorded ``spins``.
    """
    model, spins = _model(trace), trace["spins"]
    if trace.replicas < 2:
        raise ValueError("an overlap needs two replicas or more")
    flat = spins.reshape(*spins.shape[:2], model.n * model.components)
    values = np.einsum("rdi,rdi->rd", flat[:-1:2], flat[1::2]) / model.n
    origin = {
        name: getattr(trace, name) for name in ("model", "sampler", "seed", "warmup", "interval", "doubts")
    }
    if not isinstance(trace, Weighted):
        return Trace({"overlap": values}, every={"overlap": trace.every["spins"]}, **origin)
    # A pair weighs as much as both together, and one pair of populations has no scatter to give an error.
    origin["doubts"] += ("Errors need four pairs of populations.",) * (trace.replicas < 8)
    return Weighted(
        {"overlap": values}, log_weights=trace.log_weights[:-1:2] + trace.log_weights[1::2], **origin
    )
