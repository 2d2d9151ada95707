"""`sample`, `scan` and `Simulation` as users drive them."""

import doctest
import sys
import threading
import time

import numpy as np
import pytest
from support import assert_same_draws, closest, every_sampler, interrupt

import nrmc_rs as nr

MODEL = nr.HardDisks(40, 0.55)


def test_the_package_docstring():
    assert doctest.testmod(nr) == (0, 3)


def test_defaults():
    trace = nr.sample(MODEL, seed=1)
    assert {name: (array.shape, array.dtype.kind) for name, array in trace.items()} == {
        "pressure": ((4, 1000), "f"),
        "psi6": ((4, 1000), "c"),
    }
    assert trace.sampler == nr.EventChain("newtonian")
    assert all(row.reliable and row.tau < 10 for row in trace.summary().values())
    assert np.all(trace.stats["proposals"] >= trace.stats["events"])
    assert np.all(trace.stats["cpu_seconds"] > 0)


@every_sampler
def test_a_sweep_is_about_one_event_or_trial_per_particle(sampler):
    trace = nr.sample(MODEL, sampler, draws=200, interval=3, seed=1)
    work = trace.stats["proposals" if sampler == nr.Metropolis() else "events"]
    np.testing.assert_allclose(work, 40 * 200 * 3, rtol=0.15)


def test_more_draws_or_replicas_extend_a_run():
    short, long = (nr.sample(MODEL, draws=draws, seed=1) for draws in (20, 200))
    np.testing.assert_array_equal(short["psi6"], long["psi6"][:, :20])
    few, many = (
        nr.sample(MODEL, draws=20, warmup=64, interval=2, replicas=count, seed=1) for count in (2, 5)
    )
    np.testing.assert_array_equal(few["psi6"], many["psi6"][:2])


def test_a_fresh_seed_is_recorded():
    first, second = (nr.sample(MODEL, draws=10) for _ in range(2))
    assert first.seed != second.seed
    assert_same_draws(first, nr.sample(MODEL, draws=10, seed=first.seed))


def test_a_scan_point_depends_on_its_key_alone():
    models = {phi: nr.HardDisks(30, phi) for phi in (0.5, 0.2, 0.4)}
    curve = nr.scan(models, draws=200, seed=1)
    assert list(curve) == [0.5, 0.2, 0.4]
    assert list(np.argsort(curve.estimate("pressure").mean)) == [1, 2, 0]
    assert_same_draws(curve[0.4], nr.scan({np.float64(0.4): models[0.4]}, draws=200, seed=1, threads=1)[0.4])
    twins = nr.scan([MODEL, MODEL], draws=5, seed=1)
    assert not np.array_equal(twins[0]["psi6"], twins[1]["psi6"])


def test_a_simulation_is_the_first_replica_of_a_run():
    trace = nr.sample(MODEL, draws=3, warmup=64, interval=5, seed=1)
    simulation = nr.Simulation(MODEL, seed=1)
    simulation.warm_up(64)
    for draw in range(3):
        simulation.run(sweeps=5)
        assert simulation.observe("pressure") == pytest.approx(trace["pressure"][0, draw], rel=1e-14)
        assert simulation.observe("psi6") == trace["psi6"][0, draw]
    assert simulation.stats["sweeps"] == 79


@pytest.mark.parametrize("packing_fraction", [0.50, 0.55, 0.62])
def test_a_run_starts_from_an_earlier_one(packing_fraction):
    earlier, model = nr.sample(MODEL, draws=5, seed=1), nr.HardDisks(40, packing_fraction)
    start = nr.Simulation(model, initial=earlier).configuration
    moves = start / model.box - earlier.last[0] / MODEL.box
    assert np.abs(moves - np.round(moves)).max() < 0.04
    assert closest(start, model.box, model.diameters) >= 1 - 1e-10
    trace = nr.sample(model, initial=earlier, draws=1, warmup=0, interval=1, observe="positions", seed=1)
    assert len(np.unique(trace["positions"].round(3), axis=0)) == 4


def test_ctrl_c_keeps_the_draws_so_far():
    options = {"warmup": 32, "interval": 50, "seed": 1}
    error, delay = interrupt(lambda: nr.sample(MODEL, draws=10**6, **options), 0.7)
    assert delay < 1
    assert error.trace is nr.partial_result()
    assert 0 < error.trace.draws < 10**6
    whole = nr.sample(MODEL, draws=error.trace.draws, **options)
    np.testing.assert_array_equal(error.trace["psi6"], whole["psi6"])


@pytest.mark.parametrize(
    "call",
    [
        lambda: nr.sample(nr.HardDisks(10**6, 0.7), replicas=2),
        lambda: nr.sample(nr.HardDisks(10**6, 0.72, start="disordered"), replicas=2),
        lambda: nr.Simulation(nr.HardDisks(10**5, 0.7)).observe("rdf", r_max=160),
        lambda: nr.scan([MODEL] * 500, draws=2000),
    ],
    ids=["warm-up", "start", "observable", "scan"],
)
def test_ctrl_c_is_answered_within_a_second(call):
    assert interrupt(call, 0.5)[1] < 1


def test_other_python_threads_run_meanwhile():
    worker, ticks = threading.Thread(target=lambda: nr.sample(MODEL, interval=200, threads=1, seed=1)), 0
    worker.start()
    while worker.is_alive():
        time.sleep(0.001)
        ticks += 1
    assert ticks > 50


def test_the_progress_bar_changes_nothing(capsys):
    quiet = nr.sample(MODEL, seed=1)
    assert capsys.readouterr().err == ""
    assert_same_draws(quiet, nr.sample(MODEL, seed=1, progress=True))
    assert "done 100%" in capsys.readouterr().err


def test_the_bar_appears_by_itself_on_a_long_run_in_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    nr.sample(MODEL, draws=10, seed=1)
    assert capsys.readouterr().err == ""
    interrupt(lambda: nr.sample(MODEL, draws=10**5, interval=10**4, seed=1), 2.6)
    assert "sampling" in capsys.readouterr().err
