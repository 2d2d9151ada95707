"""The speed of spins on one core, beside dwave-samplers, mcising and spinmc. Takes about eight minutes."""

import argparse
import json
import resource
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from reporting import report

import nrmc_rs as nr

TRANSITIONS = {nr.Ising: 2 / np.log(1 + np.sqrt(2)), nr.XY: 0.893}


def peer(name, *values):
    command = [arguments.peer_python, Path(__file__).with_name("spin_peers.py"), json.dumps([name, values])]
    return json.loads(
        subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1]
    )


def glass(n, exponent=2):
    return nr.Ising(nr.PowerLaw(n, exponent, random_signs=True, normalize=True, seed=1), temperature=1)


def flip_rate(model, sampler, seconds=2, initial=None):
    """Accepted flips per CPU second, and the share of trials that they are."""
    simulation = nr.Simulation(model, sampler, seed=1, initial=initial)
    simulation.warm_up(16 if initial is None else 1)
    before, start = simulation.stats, time.process_time()
    while time.process_time() - start < seconds:
        simulation.run(max(1, 2**14 // model.n))
    events, trials = (simulation.stats[name] - before[name] for name in ("events", "proposals"))
    return events / (time.process_time() - start), events / trials


def fewest_samples(series):
    return min(nr.estimate(np.array(one)).ess for one in series)


def our_samples(model, sampler, draws, **options):
    """Independent samples per CPU second of the slower of energy and |magnetization|, and the trace."""
    trace = nr.sample(model, sampler, draws=draws, replicas=1, warmup=256, seed=1, **options)
    return fewest_samples([trace["energy"], trace["abs_magnetization"]]) / trace.stats["cpu_seconds"][
        0
    ], trace


def headline():
    model, rates = glass(4096), []
    # dwave-samplers runs the Metropolis algorithm in order, as we do when we refuse no flip in eight.
    acceptance = flip_rate(model, nr.Metropolis())[1] * 8 / 7
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder, "couplings.npy"), model.couplings.matrix())
        for _ in range(3):
            rates.append([flip_rate(model, None)[0], peer("dwave", str(path), 500)])
    ours, trials = np.median(rates, axis=0)
    report("accepted flips/s, N = 4,096, against dwave-samplers", ours, trials * acceptance, "target 10")
    # It keeps no draws along a run. It is given our Metropolis's samples per sweep, times 8/7.
    _, plain = our_samples(model, nr.Metropolis(), 2000, interval=1)
    per_trial = fewest_samples([plain["energy"], plain["abs_magnetization"]]) / (2000 * model.n) * 8 / 7
    report("independent samples/s", our_samples(model, None, 10_000)[0], trials * per_trial, "")


def rate_and_memory(n):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    trace = nr.sample(glass(n), draws=4, warmup=16, replicas=1, seed=1)
    grown = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
    return flip_rate(trace.model, None)[0], grown / n


def sizes():
    with ProcessPoolExecutor(1) as fresh:
        large, memory = fresh.submit(rate_and_memory, 2**20).result()
    report(
        "accepted flips/s, N = 2^20, against N = 2^10", large, flip_rate(glass(2**10), None)[0], "target 0.5"
    )
    report("bytes a spin at the peak of a run", memory, None, "target 64")


def acceleration():
    for exponent in (2, 1, 0.85):
        gains, ns = [], 2 ** np.arange(8, 17, 2)
        for n in ns:
            model = glass(n, exponent)
            settled = nr.sample(model, nr.Clock(), draws=1, warmup=8, replicas=1, observe=[], seed=1)
            gains.append(
                flip_rate(model, nr.Clock(), 1)[0] / flip_rate(model, nr.Metropolis(), 1, settled)[0]
            )
        power = np.polyfit(np.log(ns[1:]), np.log(gains[1:]), 1)[0]
        print(
            f"exponent {exponent}: acceleration {np.round(gains, 2)} at N = {ns}; N^{power:.2f}", flush=True
        )


def transitions():
    for kind, temperature in TRANSITIONS.items():
        for side, draws in [(64, 20_000), (512, 2000)]:
            model = kind(nr.NearestNeighbor((side, side)), temperature)
            ours, trace = our_samples(model, None, draws)
            clusters = round(trace.interval * trace.stats["clusters_per_sweep"][0])
            # spinmc keeps no draws. Its clusters are ours, so it needs as many for an independent sample.
            needed = (
                draws
                * trace.interval
                * trace.stats["clusters_per_sweep"][0]
                / (ours * trace.stats["cpu_seconds"][0])
            )
            rate, energy = peer("spinmc", side, temperature, kind.__name__.lower(), draws * clusters // 8)
            theirs = {"spinmc": rate / needed}
            assert abs(energy - trace["energy"].mean() / model.n) < 0.15, "spinmc ran another model"
            for algorithm, moves in [("wolff", clusters), ("swendsen_wang", 1)] if kind is nr.Ising else []:
                series, seconds = peer("mcising", side, temperature, algorithm, moves, draws)
                theirs[f"mcising {algorithm}"] = fewest_samples(np.transpose(series)[:, None]) / seconds
            for name, samples in theirs.items():
                report(f"samples/s, {kind.__name__} {side}^2, against {name}", ours, samples, "target 2")


PARTS = {part.__name__: part for part in (sizes, headline, acceleration, transitions)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", type=Path, required=True, help="a Python that has the three peers")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    for name in arguments.only:
        PARTS[name]()
