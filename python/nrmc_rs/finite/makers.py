"""Chains that are made for a target, or from a sampler."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from .. import _core
from ..lattice import LatticeGas
from ..samplers import Sampler, sampler_core
from ._graph import stochastic
from .chain import MarkovChain, weights


def of_choices(targets: Any, chances: Any) -> Any:
    """The matrix in which state i goes to ``targets[i, k]`` with the chance ``chances[i, k]``."""
    n, width = targets.shape
    chances = np.broadcast_to(chances, targets.shape).ravel()
    return sparse.csr_array((chances, targets.ravel(), np.arange(n + 1) * width), (n, n))


def _path(n: int) -> Any:
    """The neighbours of each site to the right and to the left. At an end, that is the site itself."""
    return np.clip(np.arange(n)[:, None] + [1, -1], 0, n - 1)


def _acceptance(forth: Any, back: Any) -> Any:
    return np.divide(back, forth, out=np.ones(np.shape(back)), where=back < forth)


def metropolis(target: ArrayLike, proposal: Any = None) -> MarkovChain:
    """The Metropolis-Hastings chain.

    Args:
        target: The weights of the states, which need not sum to 1.
        proposal: A transition matrix, dense or sparse. ``None`` is a step either way along a path.
    """
    law = weights("target", target)
    rows = stochastic("proposal", of_choices(_path(len(law)), 0.5) if proposal is None else proposal)
    if rows.shape[0] != len(law):
        raise ValueError(f"target has {len(law)} states, but proposal has {rows.shape[0]}")
    tried = sparse.coo_array(rows)
    chance = _acceptance(
        law[tried.row] * tried.data, law[tried.col] * sparse.csr_array(rows)[tried.col, tried.row]
    )
    places = np.tile(tried.row, 2), np.r_[tried.col, tried.row]
    matrix = sparse.coo_array((np.r_[chance, 1 - chance] * np.tile(tried.data, 2), places), rows.shape)
    return MarkovChain(matrix if sparse.issparse(rows) else matrix.toarray())


def lifted_path(target: ArrayLike, turn: float | None = None) -> MarkovChain:
    """The Metropolis chain on a path, lifted so that it keeps its direction (Diaconis, Holmes and Neal 2000).

    It turns back where a step is refused. Its `states` are rows (site, direction): first all sites with the
    direction +1, and then all with -1. Its observable is ``site``.

    Args:
        target: The weights of the sites, which need not sum to 1.
        turn: The chance of one more turn after each step. ``None`` is 1 / (sites + 1).
    """
    law = weights("target", target)
    n, turn = len(law), 1 / (len(law) + 1) if turn is None else turn
    if not 0 <= turn <= 1:
        raise ValueError(f"turn is a chance, from 0 to 1, got {turn}")
    site, ahead, same = np.tile(np.arange(n), 2), _path(n).T.ravel(), np.repeat([0, n], n)
    chance = _acceptance(law[site], law[ahead]) * (ahead != site)
    targets = np.c_[ahead + same, ahead + n - same, site + n - same, site + same]
    chances = np.c_[chance, chance, 1 - chance, 1 - chance] * [1 - turn, turn, 1 - turn, turn]
    states = np.c_[site, np.repeat([1, -1], n)]
    return MarkovChain(of_choices(targets, chances), states=states, observables={"site": site})


def chain_of(model: LatticeGas, sampler: Sampler | None = None) -> MarkovChain:
    """The chain of one step of a sampler, from the very rule that samples. A sweep is ``model.n`` steps.

    Its `states` are rows of the occupied sites, followed for a lifted chain by the active one. Its observable
    is ``structure_factor``.
    """
    if not isinstance(model, LatticeGas):
        raise TypeError(f"chain_of takes a LatticeGas, got {model!r:.80}")
    states, waves, chances, targets = _core.transitions(model.n, model.sites, sampler_core(sampler))
    states = states.astype(np.int64).reshape(len(waves), -1)
    matrix = of_choices(targets.reshape(len(waves), -1), chances)
    chain = MarkovChain(matrix, states=states, observables={"structure_factor": waves})
    # To turn the ring changes no distance.
    chain._representatives = np.flatnonzero(states[:, -1 if states.shape[1] > model.n else 0] == 0)
    return chain
