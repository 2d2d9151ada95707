"""Means at temperatures between those of a scan."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _mbar
from ._arrays import floats
from .estimates import Estimate
from .model import model_core
from .trace import Quantity, Trace

# The effective draws that a reliable mean needs.
_FEWEST = 50
# These hold the temperature, beside the configuration.
_THERMAL = ("pressure", "helicity_modulus")


def reweighted(
    traces: list[Trace], is_coupled: bool, quantity: Quantity, temperatures: ArrayLike
) -> Estimate:
    """See `Scan.reweight`."""
    wanted, models = floats("temperatures", temperatures), list[Any](trace.model for trace in traces)
    thermal = [model_core(model).temperature() for model in models]
    if any(model._apart_from_temperature() != models[0]._apart_from_temperature() for model in models):
        raise ValueError("reweighting needs models that differ in nothing but their temperatures")
    if not (wanted.size and np.all((wanted > 0) & np.isfinite(wanted))):
        raise ValueError(f"temperatures must be positive and finite, got {wanted}")
    if quantity in _THERMAL:
        raise ValueError(f"{quantity} depends on the temperature itself, so it cannot be reweighted")
    order = np.argsort(thermal)
    pairs = [(traces[k]["energy"], traces[k]._evaluate(quantity)) for k in order]
    if any(values.shape != energy.shape or values.dtype.kind == "c" for energy, values in pairs):
        raise ValueError("reweighting needs one real number for each draw of the energy")
    rows, unsound = _mbar.decorrelated(
        [np.stack(pair, axis=-1) for pair in pairs], is_coupled, len(order) + 2 * wanted.size
    )
    (energy, values), own = np.concatenate(rows).T, np.array(thermal)[order]
    energy, targets = energy - energy.mean(), wanted.ravel() * models[0]._boltzmann()
    names = [f"the temperature {models[k].temperature:g}" for k in order]
    with _mbar.pymbar() as module:
        mbar = _mbar.solved(
            module, energy / own[:, None], list(map(len, rows)), names, "Add one between them."
        )
        found = mbar.compute_expectations(values - values.mean(), u_kn=energy / targets[:, None])
    logarithms = np.asarray(mbar.Log_W_nk)[:, 0] + energy / own[0] - energy / targets[:, None]
    weights = np.exp(logarithms - logarithms.max(axis=1, keepdims=True))
    ess = weights.sum(axis=1) ** 2 / np.square(weights).sum(axis=1)
    inside = (targets >= own[0] * (1 - 1e-12)) & (targets <= own[-1] * (1 + 1e-12))
    reliable = inside & (ess >= _FEWEST) & (not unsound and not any(trace.doubts for trace in traces))
    draws = sum(pair[0].size for pair in pairs)
    fields = found["mu"] + values.mean(), found["sigma"], draws / ess, ess, np.nan * ess, reliable
    return Estimate(*(np.reshape(field, wanted.shape) for field in fields))
