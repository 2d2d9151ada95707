"""Scans on pools and on Dask give the bits of a local one."""

import concurrent.futures
import multiprocessing
import os
import threading
import time

import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from support import assert_same_draws, contents, interrupt, sweeps_saved

import nrmc_rs as nr

MODELS = {0.3: nr.HardDisks(20, 0.3), "dense": nr.HardDisks(60, 0.6), (3, "d"): nr.HardSpheres(30, 0.3)}
JAMMED = nr.HardDisks.from_positions([[0, 0], [1, 0], [2, 0], [0, 1], [1, 1], [2, 1]], [3, 2])
# Python warns of any fork from a process with threads.
pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")


def pool(method):
    return concurrent.futures.ProcessPoolExecutor(2, multiprocessing.get_context(method))


@pytest.fixture(scope="module", params=["local", "threads", "fork", "spawn", "dask"])
def executor(request, tmp_path_factory):
    if request.param == "local":
        yield None
    elif request.param == "dask":
        options = {"dashboard_address": None, "local_directory": tmp_path_factory.mktemp("dask")}
        with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster, Client(cluster) as client:
            yield client
    else:
        with (
            concurrent.futures.ThreadPoolExecutor(2)
            if request.param == "threads"
            else pool(request.param) as one
        ):
            yield one


def assert_same_scans(a, b):
    assert list(a) == list(b)
    for key in a:
        assert a[key].model == b[key].model
        assert_same_draws(a[key], b[key])


def test_same_bits_with_a_fresh_seed_starts_and_callbacks(executor):
    earlier = nr.scan(MODELS, draws=5, seed=1)
    options = {
        "draws": 40,
        "observe": ["pressure", nr.Observable("rdf", every=4), np.sum],
        "initial": earlier,
    }
    found = nr.scan(MODELS, nr.EventChain("forward"), **options, executor=executor)
    assert_same_scans(found, nr.scan(MODELS, nr.EventChain("forward"), **options, seed=found.seed, threads=1))


def test_a_checkpoint_moves_between_executors(executor, tmp_path):
    first = nr.scan(MODELS, draws=10, checkpoint=tmp_path, executor=executor)
    nr.scan(MODELS, draws=20, checkpoint=tmp_path)
    last = nr.scan(MODELS, draws=30, checkpoint=tmp_path, executor=executor)
    assert_same_scans(last, nr.scan(MODELS, draws=30, seed=first.seed))


def test_a_failed_point_does_not_cost_the_others(executor, tmp_path):
    with pytest.raises(RuntimeError, match="jammed") as caught:
        nr.scan({"ring": JAMMED} | MODELS, draws=30, seed=1, checkpoint=tmp_path, executor=executor)
    assert any("The point 'ring' failed" in note for note in caught.value.__notes__)
    finished, before = {key: caught.value.trace[key] for key in MODELS}, contents(tmp_path)
    assert_same_scans(finished, nr.scan(MODELS, draws=30, seed=1))
    assert_same_scans(finished, nr.scan(MODELS, draws=30, seed=1, checkpoint=tmp_path))
    assert contents(tmp_path) == before


def test_bad_input_is_refused_before_any_point_runs(executor, tmp_path):
    with pytest.raises(ValueError, match="unknown observable 'psi6'"):
        nr.scan(MODELS, observe="psi6", warmup=10**12, executor=executor)


@pytest.mark.grid
def test_ctrl_c_has_the_workers_save_and_stop(executor, tmp_path):
    options = {"warmup": 10**9, "checkpoint": tmp_path, "checkpoint_every": 1e3, "executor": executor}
    saved = [0]
    for _ in range(2):
        assert interrupt(lambda: nr.scan(MODELS, **options), 1.0)[1] < 1
        saved.append(sum(sweeps_saved(tmp_path)))
    assert saved[0] < saved[1] < saved[2]


def test_a_shutdown_ends_the_scan():
    one = concurrent.futures.ThreadPoolExecutor(1)
    threading.Timer(0.1, one.shutdown, kwargs={"cancel_futures": True}).start()
    with pytest.raises(concurrent.futures.CancelledError) as caught:
        nr.scan(MODELS, interval=50, executor=one)
    assert "dense" in caught.value.trace


def dies_on_spheres(positions):
    if positions.shape[1] == 3 and multiprocessing.parent_process():
        os._exit(1)
    return 0


def test_a_worker_that_dies_does_not_cost_the_finished_points():
    models = {"first": nr.HardDisks(50, 0.3), "fatal": nr.HardSpheres(10, 0.1)}
    with (
        concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as one,
        pytest.raises(concurrent.futures.BrokenExecutor) as caught,
    ):
        nr.scan(models, draws=5, observe=dies_on_spheres, executor=one)
    assert list(caught.value.trace) == ["first"]


def test_a_large_trace_comes_back_through_the_checkpoint(tmp_path):
    models = [nr.HardDisks(5000, 0.3), *[nr.HardDisks(4, 0.1)] * 19]
    options = {"draws": 50, "warmup": 0, "interval": 1, "replicas": 2, "observe": "positions", "seed": 1}
    with pool("fork") as one:
        found = nr.scan(models, **options, checkpoint=tmp_path, executor=one)
    assert not found[0]["positions"].flags.writeable
    assert_same_scans(found, nr.scan(models, **options))


def test_ctrl_c_keeps_the_finished_points_and_frees_the_threads():
    models = {"quick": nr.HardDisks(4, 0.1), "endless": nr.HardDisks(10**5, 0.6)}
    began = time.monotonic()
    with concurrent.futures.ThreadPoolExecutor(2) as threads:
        error, delay = interrupt(lambda: nr.scan(models, warmup=10**4, interval=1, executor=threads), 1.0)
    assert delay < 1
    assert list(error.trace) == ["quick"]
    assert time.monotonic() - began < 4


def test_something_else_is_not_an_executor():
    for wrong in (4, concurrent.futures.ProcessPoolExecutor):
        with pytest.raises(TypeError, match="executor must be"):
            nr.scan(MODELS, executor=wrong)
