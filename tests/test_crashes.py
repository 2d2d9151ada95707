"""Runs in processes of their own, which are killed or run out of disk."""

import json
import os
import random
import signal
import subprocess
import sys
import time

import pytest
from support import assert_same_draws, sweeps_saved

import nrmc_rs as nr

# Imports take longer than the runs, so the script says when it starts.
SCRIPT = """
import json, sys, nrmc_rs as nr
{before}
print(flush=True)
nr.sample(nr.HardDisks(40, 0.55), **json.loads(sys.argv[1]))
"""
MODEL = nr.HardDisks(40, 0.55)
OPTIONS = {
    "draws": 3000,
    "warmup": 8000,
    "replicas": 3,
    "observe": ["pressure", "psi6", "positions"],
    "seed": 1,
}


def start(options, before=""):
    command = [sys.executable, "-c", SCRIPT.format(before=before), json.dumps(options, default=str)]
    process = subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, process_group=0
    )
    process.stdout.readline()
    return process


def end(process, sent, after):
    time.sleep(after)
    process.send_signal(sent)
    process.communicate(timeout=30)
    return process.returncode


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_killed_runs_resume_to_the_same_bits(tmp_path, pytestconfig):
    began = time.monotonic()
    unbroken = nr.sample(MODEL, **OPTIONS)
    duration, moments, saved = time.monotonic() - began, random.Random(1), []
    least = 50 if pytestconfig.getoption("whole") else 12
    while len(saved) < least or (len(saved) < 50 and len({one > 3 * 8000 for one in saved if one}) < 2):
        # Saving all the time, so that many kills fall into a save.
        kept = {"checkpoint": tmp_path / str(moments.random()), "checkpoint_every": 0.002}
        if end(start(OPTIONS | kept), signal.SIGKILL, moments.uniform(0, 1.5 * duration)) == -signal.SIGKILL:
            saved.append(sum(sweeps_saved(kept["checkpoint"])))
        assert_same_draws(nr.sample(MODEL, **OPTIONS, checkpoint=kept["checkpoint"]), unbroken)
    assert any(0 < sweeps < 3 * 8000 for sweeps in saved)
    assert any(sweeps > 3 * 8000 for sweeps in saved)


def test_saving_is_periodic_by_default_and_a_running_process_holds_the_folder(tmp_path):
    options = {"warmup": 10**9, "checkpoint": tmp_path}
    process = start(options)
    try:
        wait_for(lambda: sum(sweeps_saved(tmp_path)))
        with pytest.raises(BlockingIOError, match="in use"):
            nr.sample(MODEL, **options)
    finally:
        end(process, signal.SIGKILL, 0)


@pytest.mark.parametrize(
    ("before", "status"),
    [("", -signal.SIGTERM), ("import signal; signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))", 7)],
    ids=["default", "own handler"],
)
def test_sigterm_saves_and_then_ends_the_process(tmp_path, before, status):
    options = {"warmup": 32, "interval": 100, "replicas": 2, "seed": 1}
    process = start(options | {"draws": 10**6, "checkpoint": tmp_path, "checkpoint_every": 1e3}, before)
    assert end(process, signal.SIGTERM, 0.4) == status
    draws = sum(sweeps_saved(tmp_path)) // 100
    assert draws > 10
    assert_same_draws(
        *(nr.sample(MODEL, draws=draws, **options, checkpoint=kept) for kept in (tmp_path, None))
    )


@pytest.mark.parametrize("limit", [0, 3_000, 200_000, 2_000_000])
def test_a_full_disk_leaves_the_last_good_checkpoint(tmp_path, limit):
    nr.sample(MODEL, **OPTIONS | {"draws": 10}, checkpoint=tmp_path)
    good = sum(sweeps_saved(tmp_path))
    full = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))"
    process = start(OPTIONS | {"checkpoint": tmp_path, "checkpoint_every": 0.005}, full)
    assert "OSError: [Errno 27] File too large" in process.communicate(timeout=60)[1]
    assert sum(sweeps_saved(tmp_path)) >= good
    assert_same_draws(nr.sample(MODEL, **OPTIONS, checkpoint=tmp_path), nr.sample(MODEL, **OPTIONS))


def scan_on(pool):
    """Makes the script's call a scan of three such points."""
    return f"""
import concurrent.futures as futures, multiprocessing
pool = futures.{pool}
nr.sample = lambda model, **options: nr.scan([model] * 3, executor=pool, **options)
"""


def test_sigterm_saves_the_points_on_an_executor_s_threads(tmp_path):
    options = {"warmup": 10**9, "checkpoint": tmp_path, "checkpoint_every": 1e3}
    assert end(start(options, scan_on("ThreadPoolExecutor(2)")), signal.SIGTERM, 0.5) == -signal.SIGTERM
    assert [sweeps > 0 for sweeps in sweeps_saved(tmp_path)] == [True, True]


def test_the_idle_workers_of_a_killed_scan_do_not_hold_its_checkpoint(tmp_path):
    options = {"draws": 2000, "interval": 20, "seed": 1, "checkpoint": tmp_path}
    with start(options, scan_on("ProcessPoolExecutor(3, multiprocessing.get_context('fork'))")) as process:
        try:
            wait_for(lambda: len(list(tmp_path.glob("*.lock"))) == 4)
            process.kill()
            wait_for(
                lambda: len([sweeps for sweeps in sweeps_saved(tmp_path) if sweeps > 4 * 2000 * 20]) == 3
            )
            time.sleep(0.2)
            assert nr.scan([MODEL] * 3, **options)[2].draws == 2000
        finally:
            os.killpg(process.pid, signal.SIGKILL)
