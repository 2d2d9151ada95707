"""What checkpoints, saving, scans and the import cost. Takes about five minutes on an idle machine.

Files go into the system's temporary folder, or the one given. See docs/performance.md for the method.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import nrmc_rs as nr

CORES = len(os.sched_getaffinity(0))


def timed(call, *arguments, **keywords):
    start = time.perf_counter()
    result = call(*arguments, **keywords)
    return time.perf_counter() - start, result


def median_time(call, *arguments, repeats=7):
    return np.median([timed(call, *arguments)[0] for _ in range(repeats)])


def sampling_seconds(traces):
    return sum(trace.stats["cpu_seconds"].sum() + trace.stats["warmup_cpu_seconds"].sum() for trace in traces)


def on_one_core(n, options, folder):
    """The wall and CPU seconds of a run, which has a checkpoint if it is given a folder."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.TemporaryDirectory(dir=folder) as kept:
        run, before = {"warmup": 16, "replicas": 2, "seed": 1, **options}, time.process_time()
        wall, _ = timed(nr.sample, nr.HardDisks(n, 0.69), **run, checkpoint=folder and kept)
        return wall, time.process_time() - before


def checkpoints(folder):
    """Twins that share a core at the same time meet the same noise, which otherwise hides a 2 % cost."""
    cases = {
        "870 disks": (870, {"draws": 3000, "interval": 30}),
        "870 disks, recording positions": (870, {"draws": 3000, "interval": 30, "observe": "positions"}),
        "72 disks, a draw every sweep": (72, {"draws": 500_000, "interval": 1}),
        "10^6 disks": (10**6, {"draws": 20, "interval": 10}),
    }
    for name, (n, options) in cases.items():
        with ProcessPoolExecutor(2) as pool:
            (_, plain), (_, kept) = pool.map(on_one_core, [n] * 2, [options] * 2, [None, folder])
            wall, cpu = pool.submit(on_one_core, n, options, folder).result()
        print(f"checkpoint, {name}, {wall:.0f} s: {kept / plain - 1:+.1%} CPU, {wall / cpu - 1:+.1%} waiting")


def saving(folder):
    model = nr.HardDisks(10**6, 0.70)
    simulation = nr.Simulation(model, seed=1)
    simulation.run(2)
    positions, array, state = simulation.configuration, folder / "positions.npy", folder / "state"
    ours = median_time(simulation.save, state), median_time(nr.Simulation.load, state)
    numpy = median_time(np.save, array, positions), median_time(np.load, array)
    build = median_time(lambda: nr.Simulation(model, seed=1, initial=positions))
    print(
        f"10^6 disks: {state.stat().st_size:,} bytes; building the chain from positions takes {build:.3f} s"
    )
    for what, seconds, plain in zip(("save", "load"), ours, numpy, strict=True):
        ratio = seconds / (plain + build)
        print(f"{what}: {seconds:.3f} s, NumPy's {plain:.3f} s; {ratio:.2f} x NumPy's and building")


def scans(folder):
    def busy(name, models, **options):
        seconds, curve = timed(lambda: nr.scan(models(), seed=1, **options))
        share = 1 - sampling_seconds(curve.values()) / CORES / seconds
        print(f"scan, {name}: {seconds:.2f} s, {share:.1%} not sampling")

    def small():
        return [nr.HardDisks(16, phi) for phi in np.linspace(0.1, 0.6, 1000)]

    busy("1,000 x 16 disks, 100 draws", small, draws=100)
    busy("the same with a checkpoint", small, draws=100, checkpoint=folder / "scan")
    sizes = [*[50] * 40, 200, 4000, 100, 1000]
    busy("uneven points", lambda: [nr.HardDisks(n, 0.6) for n in sizes], interval=10, warmup=100, replicas=1)
    busy(
        "one large point last",
        lambda: [nr.HardDisks(n, 0.6) for n in (30, 30, 2000)],
        interval=10,
        warmup=100,
    )


def importing(_):
    def seconds(module):
        program = (
            f"import time; start = time.perf_counter(); import {module}; print(time.perf_counter() - start)"
        )
        return float(subprocess.check_output([sys.executable, "-c", program]))

    ours, numpy = np.median([[seconds("nrmc_rs"), seconds("numpy")] for _ in range(21)], axis=0)
    print(f"import: {ours:.3f} s, NumPy's {numpy:.3f} s; {ours / numpy:.2f} x")


PARTS = {part.__name__: part for part in (checkpoints, saving, scans, importing)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    for name in arguments.only:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            PARTS[name](Path(folder))
