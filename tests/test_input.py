"""Bad input is refused by name, before any work; good input is taken in any form."""

import time

import numpy as np
import pytest
from support import closest

import nrmc_rs as nr

MODEL = nr.HardDisks(20, 0.4)
SQUARE = [[0.0, 0.0], [2.0, 0.0], [0.0, 2.0], [2.0, 2.0]]
disks_at = nr.HardDisks.from_positions


def run(sampler=None, **options):
    """A run that would take hours if it were started."""
    return nr.sample(MODEL, sampler, **{"warmup": 10**10} | options)


REFUSALS = [
    (lambda: nr.HardDisks(1, 0.5), ValueError, "n must be from 2"),
    (lambda: nr.HardDisks(10**9, 0.5), ValueError, "n must be from 2 to 67108863"),
    (lambda: nr.HardDisks(-3, 0.5), ValueError, "n must be a whole number"),
    (lambda: nr.HardDisks(2.5, 0.5), ValueError, "got 2.5"),
    (lambda: nr.HardDisks(100, 0.91), ValueError, "below close packing, 0.906900"),
    (lambda: nr.HardSpheres(100, 0.75), ValueError, "below close packing, 0.740480"),
    (lambda: nr.HardDisks(101, 0.9), ValueError, "no lattice fits"),
    (lambda: nr.HardDisks(100, np.nan), ValueError, "packing_fraction must be .* got NaN"),
    (lambda: nr.HardDisks(100, 0), ValueError, "packing_fraction must be a positive"),
    (lambda: nr.HardDisks(100, 1e-30), ValueError, "longer than the limit"),
    (lambda: nr.HardDisks(100, 0.5, (1, 2, 3)), ValueError, "aspect must have 2 entries"),
    (lambda: nr.HardDisks(100, 0.5, (1, 1e4)), ValueError, "narrower than the diameter"),
    (lambda: nr.HardDisks(100, 0.5, "latice"), ValueError, "Did you mean 'lattice'"),
    (lambda: disks_at([[0, 0], [0.5, 0]], 4), ValueError, "particles 0 and 1 overlap"),
    (lambda: disks_at([[0.2, 0], [3.9, 0]], 4), ValueError, "particles 0 and 1 overlap"),
    (lambda: disks_at([[1, 1], [1, 1]], 4), ValueError, "overlap"),
    (lambda: disks_at(SQUARE, 4, [1, 1, 1, 3.5]), ValueError, "overlap"),
    (lambda: disks_at([[0, 0], [2, np.nan]], 4), ValueError, "particle 1 has the coordinate NaN"),
    (lambda: disks_at(SQUARE, [4, np.inf]), ValueError, "box must be a positive, finite"),
    (lambda: disks_at(SQUARE, 4, [1, 1]), ValueError, "diameters must be one number or 4"),
    (lambda: disks_at(SQUARE, 4, -1), ValueError, "diameters must be a positive"),
    (lambda: disks_at([[0, 0], [2]], 4), ValueError, "rectangular array"),
    (lambda: disks_at([["a", "b"]], 4), TypeError, "real numbers"),
    (lambda: nr.HardSpheres.from_positions(SQUARE, 4), ValueError, r"shape \(n, 3\)"),
    (lambda: nr.EventChain("newton"), ValueError, "Did you mean 'newtonian'"),
    (lambda: nr.EventChain("forward", reversible=True), ValueError, "straight chains only"),
    (lambda: nr.Metropolis(step=-1), ValueError, "step must be a positive"),
    (lambda: run(nr.Metropolis(step=100)), ValueError, "does not fit this model"),
    (lambda: run(nr.EventChain(chain_length=1e-12)), ValueError, "does not fit this model"),
    (lambda: run("straight"), TypeError, "such as EventChain"),
    (lambda: run(nr.Metropolis), TypeError, "such as EventChain"),
    (lambda: run(observe=["presure"]), ValueError, "Did you mean 'pressure'"),
    (lambda: run(observe=["psi6", "psi6"]), ValueError, "observed twice"),
    (lambda: run(observe=nr.Observable("rdf", rmax=2)), ValueError, "Did you mean 'r_max'"),
    (lambda: run(observe=nr.Observable("rdf", r_max=50)), ValueError, "above half the shortest side"),
    (lambda: run(observe=nr.Observable("rdf", every=5000)), ValueError, "never be recorded"),
    (lambda: run(observe=lambda x: "text"), TypeError, "must return numbers"),
    (lambda: run(observe="positions", draws=10**11), MemoryError, "GB of memory"),
    (lambda: run(draws=0), ValueError, "draws must be at least 1"),
    (lambda: run(interval=0), ValueError, "interval must be at least 1"),
    (lambda: run(replicas=0), ValueError, "replicas must be 1 to"),
    (lambda: run(threads=0), ValueError, "threads must be 1 to"),
    (lambda: run(seed=-1), ValueError, "seed must be a whole number"),
    (lambda: run(seed="a"), TypeError, "seed must be a whole number"),
    (lambda: run(initial=SQUARE), ValueError, r"shape \(20, 2\)"),
    (lambda: run(initial=np.zeros((20, 2))), ValueError, "overlap"),
    (lambda: run(initial=np.zeros((3, 20, 2))), ValueError, "one for each of the 4 replicas"),
    (lambda: run(initial=nr.Simulation(nr.HardDisks(20, 0.1))), ValueError, "too far from"),
    (lambda: nr.sample(nr.HardSpheres(20, 0.2), observe="psi6"), ValueError, "unknown observable 'psi6'"),
    (lambda: nr.sample("disks"), TypeError, "expected a model"),
    (lambda: nr.scan([]), ValueError, "at least one model"),
    (lambda: nr.Simulation(MODEL).observe("pressure"), ValueError, "run some first"),
    (lambda: nr.Trace({"pressure": [1.0]})["presure"], KeyError, "Did you mean 'pressure'"),
]


@pytest.mark.parametrize(("call", "kind", "message"), REFUSALS, ids=[row[2] for row in REFUSALS])
def test_refusals_name_the_cause(call, kind, message):
    start = time.process_time()
    with pytest.raises(kind, match=message):
        call()
    assert time.process_time() - start < 3


@pytest.mark.parametrize(
    "positions",
    [
        SQUARE,
        np.array(SQUARE, dtype=np.float32),
        np.array(SQUARE, dtype=int),
        np.array(SQUARE, dtype=">f8"),
        np.asfortranarray(SQUARE),
        np.repeat(np.repeat(SQUARE, 2, axis=0), 3, axis=1)[::2, ::3],
        np.array(SQUARE) + np.array([-8, 400]),
    ],
    ids=["list", "float32", "int", "big-endian", "fortran", "strided", "unwrapped"],
)
def test_positions_in_any_form(positions):
    np.testing.assert_array_equal(nr.Simulation(disks_at(positions, (4, 4))).configuration, SQUARE)


def test_numpy_numbers_and_whole_floats_are_counts():
    trace = nr.sample(nr.HardDisks(np.int32(20), np.float32(0.5)), draws=1e1, seed=np.uint64(1))
    assert trace.draws == 10


def test_overlaps_from_single_precision_are_repaired():
    dense = nr.Simulation(nr.HardDisks(2016, 0.9068, "lattice"), seed=1)
    dense.run(20)
    box, rounded = dense.model.box, dense.configuration.astype(np.float32)
    assert closest(rounded.astype(float), box, np.ones(2016)) < 1
    repaired = nr.Simulation(disks_at(rounded, box)).configuration
    assert closest(repaired, box, np.ones(2016)) >= 1 - 1e-10
    assert np.abs((repaired - rounded + box / 2) % box - box / 2).max() < 1e-4


def test_a_model_keeps_its_own_copy():
    positions = np.array(SQUARE)
    model = disks_at(positions, 4)
    positions[0] = 2
    assert model == disks_at(SQUARE, 4)
    with pytest.raises(AttributeError, match="immutable"):
        model.n = 5
