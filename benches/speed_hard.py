"""Hard disks and spheres on one core, beside their peers. Takes about twenty minutes on an idle machine.

A peer that is not given is left out. See docs/performance.md for the method.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import numpy as np
from reporting import report

import nrmc_rs as nr

SIZES = (2**10, 2**14, 2**20)
# StraightECMC's chain length, in sides of its square box.
PEER_CHAIN = 0.24


def straight_ecmc(n, packing_fraction):
    """StraightECMC's collisions per second, as it reports them."""
    if arguments.straight_ecmc is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        options = [n, 1, packing_fraction, 0, 1, "square", "out.h5", "none.h5"]
        command = [arguments.straight_ecmc.resolve(), *map(str, options)]
        text = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    collisions, seconds = re.search(r"(\d+) collisions, (\S+) seconds", text).groups()
    return int(collisions) / float(seconds)


def hoomd(model, seconds, **settings):
    """HOOMD's blocks, from an equilibrated configuration."""
    if arguments.hoomd_python is None:
        return None
    with tempfile.TemporaryDirectory() as folder:
        job = Path(folder, "job.npz")
        np.savez(job, positions=equilibrated(model), box=model.box, seconds=seconds, **settings)
        subprocess.run([arguments.hoomd_python, Path(__file__).with_name("hoomd_peer.py"), job], check=True)
        return dict(np.load(job))


@cache
def equilibrated(model):
    simulation = nr.Simulation(model, seed=1)
    simulation.warm_up(max(64, 10**7 // model.n))
    return simulation.configuration


def warmed(model, sampler):
    simulation = nr.Simulation(model, sampler, seed=1, initial=equilibrated(model))
    simulation.warm_up(max(4, 10**6 // model.n))
    return simulation


def blocks(simulation, seconds, count=24):
    """Our blocks, in the form of HOOMD's."""
    counter = "proposals" if isinstance(simulation.sampler, nr.Metropolis) else "events"

    def block(sweeps):
        before, start = simulation.stats[counter], time.process_time()
        simulation.run(sweeps)
        elapsed = time.process_time() - start
        return simulation.stats[counter] - before, elapsed, simulation.observe("unwrapped_positions")

    sweeps = max(1, round(seconds / count * 4 / block(4)[1]))
    columns = zip(*(block(sweeps) for _ in range(count)), strict=True)
    return dict(zip(["events", "seconds", "frames"], map(np.array, columns), strict=True))


def rate(run):
    return run and run["events"].sum() / run["seconds"].sum()


def diffusion(run):
    """The slope of the mean squared displacement against CPU time, without the drift of the centre."""
    if run is None:
        return None
    frames, lags = run["frames"] - run["frames"].mean(axis=1, keepdims=True), np.arange(3, 12)
    squares = [np.mean((frames[lag:] - frames[:-lag]) ** 2) for lag in lags]
    return np.polyfit(lags * run["seconds"].mean(), squares, 1)[0] / 2


def order(trace):
    return trace.estimate(lambda t: abs(t["psi6"]) ** 2)


def headline_round(model, events, seed):
    """Our samples per second and collisions per disk and sample; then the peer's, or NaN without it."""
    interval = nr.sample(model, draws=1, seed=seed, threads=1).interval
    trace = nr.sample(model, draws=int(events / 4 / model.n / interval), seed=seed, threads=1)
    samples = order(trace).ess
    ours = samples / trace.stats["cpu_seconds"].sum(), trace.stats["events"].sum() / model.n / samples
    if (collisions := straight_ecmc(model.n, model.packing_fraction)) is None:
        return *ours, np.nan, np.nan
    # The peer is charged nothing for measuring psi6.
    same_chains = nr.EventChain("straight", chain_length=PEER_CHAIN * model.box[0])
    twin = nr.sample(model, same_chains, draws=int(events / 2 / model.n / 40), interval=40, seed=seed)
    needed = twin.stats["events"].sum() / order(twin).ess
    return *ours, collisions / needed, needed / model.n


def headline():
    """Medians over rounds, since one estimate of tau is now and then twice too large, for either side."""
    for n, events, count in ((288, 3e8, 5), (870, 5e8, 3)):
        rounds = np.array(
            [headline_round(nr.HardDisks(n, 0.69), events, seed) for seed in range(1, count + 1)]
        )
        ours, our_need, peer, peer_need = np.median(rounds, axis=0)
        print(f"N = {n}: {our_need:.0f} collisions a disk for a sample, and the peer {peer_need:.0f}")
        print(f"N = {n}: the rounds' ratios are {np.round(rounds[:, 0] / rounds[:, 2], 2)}")
        report(f"independent |psi6|^2 per second, N = {n}", ours, peer, "target 5" if n == 288 else "")


def collisions():
    for n in SIZES:
        ours = rate(blocks(warmed(nr.HardDisks(n, 0.70), nr.EventChain("straight")), 4))
        report(f"straight-chain collisions per second, N = {n}", ours, straight_ecmc(n, 0.70), "target 2")


def others():
    for model in [*(nr.HardDisks(n, 0.70) for n in SIZES), nr.HardSpheres(4000, 0.45)]:
        name, simulation = f"{model.dim}D, N = {model.n}", warmed(model, nr.Metropolis())
        # HOOMD draws its steps from a ball and we from a cube. This radius gives the same mean square.
        radius = simulation.stats["step"] * np.sqrt((model.dim + 2) / 3)
        peer = rate(hoomd(model, 4, step=radius))
        report(f"Metropolis trials per second, {name}", rate(blocks(simulation, 4)), peer, "target 4")
        ours, peer = blocks(warmed(model, nr.MolecularDynamics()), 4, 6), hoomd(model, 4, chain_time=2)
        report(f"dynamics collisions per second, {name}", rate(ours), rate(peer), "target 1")


def spheres():
    model = nr.HardSpheres(4000, 0.45)
    ours, peer = blocks(warmed(model, None), 15), hoomd(model, 40, chain_time=2)
    report("diffusion per second, 4000 spheres", diffusion(ours), diffusion(peer), "target 6")


def memory():
    program = """if True:
        import pathlib, re, nrmc_rs as nr
        status = pathlib.Path("/proc/self/status")
        def peak():
            return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", status.read_text())[1])
        before = peak()
        nr.sample(nr.HardDisks(2**20, 0.70), nr.{}, draws=2, warmup=1, interval=1, replicas=1)
        print((peak() - before) / 2**20)"""
    for sampler in (
        nr.EventChain("newtonian"),
        nr.EventChain("straight"),
        nr.Metropolis(),
        nr.MolecularDynamics(),
    ):
        peak = float(subprocess.check_output([sys.executable, "-c", program.format(sampler)]))
        report(f"peak bytes a disk, {sampler}", peak, None, "target 128 at most")


def threads():
    def seconds(count):
        start = time.perf_counter()
        nr.sample(nr.HardDisks(870, 0.69), draws=400, replicas=2, threads=count, seed=1)
        return time.perf_counter() - start

    gains = [seconds(1) / seconds(2) for _ in range(5)]
    report("two replicas, two threads over one (median of 5)", np.median(gains), None, "target 1.8")


PARTS = {part.__name__: part for part in (headline, collisions, others, spheres, memory, threads)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--straight-ecmc", type=Path, help="the StraightECMC binary")
parser.add_argument("--hoomd-python", type=Path, help="a Python interpreter that can import hoomd")
parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)

if __name__ == "__main__":
    arguments = parser.parse_args()
    for name in arguments.only:
        PARTS[name]()
