"""What several test files share."""

import itertools
import json
import os
import signal
import threading
import time

import numpy as np
import pytest

import nrmc_rs as nr

SAMPLERS = {
    "straight": nr.EventChain("straight"),
    "reversible": nr.EventChain("straight", reversible=True),
    "newtonian": nr.EventChain("newtonian"),
    "reflective": nr.EventChain("reflective"),
    "forward": nr.EventChain("forward"),
    "metropolis": nr.Metropolis(),
    "dynamics": nr.MolecularDynamics(),
}
every_sampler = pytest.mark.parametrize("sampler", SAMPLERS.values(), ids=SAMPLERS)
HARD = {2: nr.HardDisks, 3: nr.HardSpheres}


def assert_same_draws(a, b):
    assert list(a) == list(b)
    assert (a.warmup, a.interval, a.seed) == (b.warmup, b.interval, b.seed)
    for name in a:
        np.testing.assert_array_equal(a[name], b[name], strict=True)
    np.testing.assert_array_equal(a.last, b.last)
    np.testing.assert_array_equal(a.stats["events"], b.stats["events"])


def interrupt(call, after):
    """Sends this process Ctrl-C during the call. Returns the exception, and how long the answer took."""
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    start = time.monotonic()
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt) as caught:
            call()
    finally:
        timer.cancel()
    return caught.value, time.monotonic() - start - after


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def sweeps_saved(folder):
    headers = [json.loads(path.read_bytes().partition(b"\n")[0]) for path in folder.glob("*.state")]
    return [sum(header["sweeps_done"]) for header in headers]


def separations(positions, box):
    """Minimum-image vectors of all pairs i < j, for positions of shape (..., n, dim)."""
    i, j = np.triu_indices(positions.shape[-2], 1)
    vectors = positions[..., j, :] - positions[..., i, :]
    return vectors - box * np.round(vectors / box)


def closest(positions, box, diameters):
    """The smallest distance of a pair, over its contact distance."""
    i, j = np.triu_indices(len(diameters), 1)
    distances = np.linalg.norm(separations(positions, box), axis=-1)
    return (2 * distances / (diameters[i] + diameters[j])).min(axis=-1)


def inserted(diameters, box, rng):
    """Particles dropped into the box at random, in order, wherever they fit."""
    positions = np.empty((0, len(box)))
    for diameter in diameters:
        for attempt in itertools.count():
            assert attempt < 100_000
            vectors = positions - (trial := rng.random(len(box)) * box)
            distances = np.linalg.norm(vectors - box * np.round(vectors / box), axis=1)
            if np.all(2 * distances > diameter + diameters[: len(positions)]):
                break
        positions = np.vstack([positions, trial])
    return HARD[len(box)].from_positions(positions, box, diameters)


def two_particles(dim, packing_fraction):
    """The model, and its exact pressure: 1 / V + 1 / (V - the volume that one excludes)."""
    model = HARD[dim](2, packing_fraction)
    volume = model.box.prod()
    return model, 1 / volume + 1 / (volume - {2: np.pi, 3: 4 * np.pi / 3}[dim])


def assert_reproduces(model, sampler, known, *, draws=1000, **options):
    """Each quantity of `known` is within four standard errors, which are at most its ceiling of the value.

    `known` maps a quantity to (value, its own error, ceiling). As a user would, this extends the run for the
    quantities whose errors are too large or unreliable. The means have no say in that.
    """
    pending = dict(known)
    for factor in (1, 2, 4, 8):
        trace = nr.sample(model, sampler, draws=factor * draws, seed=1, **{"observe": "pressure"} | options)
        for quantity, (value, error, ceiling) in list(pending.items()):
            found = trace.estimate(quantity)
            if found.reliable and found.error <= ceiling * abs(value):
                assert abs(found.mean - value) <= 4 * np.hypot(found.error, error), (found, value)
                del pending[quantity]
        if not pending:
            return
    pytest.fail(
        f"not precise enough: {[(trace.estimate(quantity), row) for quantity, row in pending.items()]}"
    )
