"""Time tempering and annealing. The part `mixture` needs blackjax and pymc."""

import argparse
import time

import mixture_peers as peers
import numba
import numpy as np
from mixture_peers import CENTRE, NARROW, PRIOR, WEIGHT
from reporting import report

import nrmc_rs as nr

LADDERS = {
    "Ising glass, 16 spins": (nr.Ising(nr.NearestNeighbor((4, 4), random_signs=True, seed=1), 0.5), 3),
    "Ising glass, 6^3": (nr.Ising(nr.NearestNeighbor((6, 6, 6), random_signs=True, seed=1), 1.0), 2.5),
    "XY, 16^2": (nr.XY(nr.NearestNeighbor((16, 16)), 0.7), 1.6),
    "Heisenberg glass, 4^3": (
        nr.Heisenberg(nr.NearestNeighbor((4, 4, 4), random_signs=True, seed=1), 0.2),
        1,
    ),
    "Lennard-Jones, 108": (nr.Particles(108, 0.8, temperature=0.9), 2),
    "Gaussian, 100": (nr.Gaussian(scales=np.linspace(1, 2, 100)), 20),
}


def ladder_of(model, hottest):
    return {t: model.at_temperature(t) for t in np.geomspace(model.temperature, hottest, 32)}


def cpu_seconds(scan):
    return sum(trace.stats["cpu_seconds"].sum() for trace in scan.values())


def round_trips():
    for name in list(LADDERS)[:4]:
        # Long enough for the slower schedule to fill with configurations that are on their way.
        rates, warmup = (
            [],
            3000 * nr.parallel_tempering(ladder_of(*LADDERS[name]), draws=1, warmup=0).swap_every,
        )
        for reversible in (False, True):
            run = nr.parallel_tempering(
                ladder_of(*LADDERS[name]),
                reversible=reversible,
                draws=3000,
                warmup=warmup,
                replicas=2,
                seed=1,
            )
            rates.append(run.round_trips.sum() / cpu_seconds(run))
        report(f"{name}: round trips / CPU s", *rates, "target 2")


def overhead():
    for name, ends in LADDERS.items():
        ladder = ladder_of(*ends)
        first = nr.parallel_tempering(ladder, draws=1, warmup=64, interval=1, replicas=1)
        start = time.perf_counter()
        nr.scan(ladder, draws=4, warmup=0, interval=first.swap_every, replicas=1, initial=first)
        draws = max(12, int(4 / (time.perf_counter() - start)))
        for replicas in (2, 1):
            options = {
                "draws": draws // replicas,
                "warmup": 64,
                "interval": first.swap_every,
                "replicas": replicas,
            }
            walls = np.zeros((5, 2))
            for k, column in np.ndindex(walls.shape):
                start = time.perf_counter()
                (nr.parallel_tempering, nr.scan)[column](ladder, initial=first, seed=k, threads=2, **options)
                walls[k, column] = time.perf_counter() - start
            report(
                f"{name}, {replicas} ladder(s): seconds",
                *np.median(walls, axis=0),
                f"target 1.1; swaps after {first.swap_every}",
            )


@numba.njit(fastmath=True)
def posterior(x):
    d, squares, total = len(x), 0.0, 0.0
    for entry in x:
        squares, total = squares + entry * entry, total + entry
    wide = np.log(1 - WEIGHT) - (squares + 2 * CENTRE * total + d * CENTRE**2) / 2
    narrow = (
        np.log(WEIGHT) - d * np.log(NARROW) - (squares - 2 * CENTRE * total + d * CENTRE**2) / (2 * NARROW**2)
    )
    whole = np.logaddexp(wide, narrow)
    share = np.exp(wide - whole)
    gradient = -share * (x + CENTRE) - (1 - share) / NARROW**2 * (x - CENTRE) - x / PRIOR**2
    return whole - squares / (2 * PRIOR**2) - d * np.log(2 * np.pi * PRIOR**2) / 2, gradient


def our_runs(d):
    model, reference = nr.LogDensity(posterior, np.full(d, -CENTRE)), nr.Gaussian(np.zeros(d), PRIOR)

    def run(seed):
        found = nr.population_annealing(model, reference=reference, observe="x", seed=seed)
        return found.weights.ravel() @ (found["x"][..., 0] > 0).ravel(), found.log_z.mean

    yield "ours", run


def cost(run, d, seconds):
    """CPU seconds for an error of 0.01, in the weight and in log Z. Compiling is not counted."""
    first = time.process_time()
    run(0)
    start, errors = time.process_time(), []
    while len(errors) < 12 or (time.process_time() - start < seconds and len(errors) < 400):
        errors.append(np.subtract(run(1 + len(errors)), peers.exact(d)))
    each = (time.process_time() - start) / len(errors)
    return each * np.mean(
        np.square(errors), axis=0
    ) / 1e-4, f"{len(errors)} runs of {each:.2f} s, after {start - first:.1f} s"


def mixture(seconds=8):
    for d in (2, 10):
        costs = {}
        for name, run in (*our_runs(d), *peers.blackjax_runs(d), *peers.pymc_runs(d)):
            costs[name], runs = cost(run, d, seconds * (4 if name == "ours" else 1))
            print(f"  {d} dimensions, {name}: {costs[name].round(3)} from {runs}", flush=True)
        ours = costs.pop("ours")
        for k, what in enumerate(("weight", "log Z")):
            report(
                f"{d} dimensions, {what}: errors of 0.01 / CPU s",
                1 / ours[k],
                1 / min(one[k] for one in costs.values()),
                "target 2",
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (round_trips, overhead, mixture)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    for name in parser.parse_args().only:
        parts[name]()
