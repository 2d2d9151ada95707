"""Exponents of lattice gases, large finite chains, and perfect draws beside spatstat. Takes a few minutes."""

import argparse
import subprocess
import time

import numpy as np
from reporting import report
from scipy import sparse

import nrmc_rs as nr


def exponents():
    """Of the structure factor's tau in steps, at half filling."""
    cases = [
        (nr.SSEP(), [16, 32, 64, 128], 3, lambda n: n * n // 64),
        (nr.TASEP(), [32, 64, 128, 256], 2.5, lambda n: int(n**1.5) // 16),
        (nr.LiftedTASEP(), [256, 1024, 4096, 16384], 1.5, lambda n: int(n**0.5) // 4),
    ]
    for sampler, sizes, target, interval in cases:
        times = []
        for n in sizes:
            options = {"draws": 40_000, "interval": interval(n), "warmup": 0, "observe": "structure_factor"}
            trace = nr.sample(nr.LatticeGas(n, 2 * n), sampler, seed=1, **options)
            times.append(trace.estimate("structure_factor").tau * trace.interval * n)
        exponent = np.polyfit(np.log(sizes), np.log(times), 1)[0]
        report(f"{sampler}, N = {sizes[0]} to {sizes[-1]}", exponent, None, f"target {target} +/- 0.15")


def relaxation():
    n, side = 100_000, 316
    hop = sparse.csr_array((np.ones(n), (np.arange(n), (np.arange(n) + 1) % n)))
    line = nr.finite.metropolis(np.ones(side)).matrix
    chains = {
        "lifted TASEP, 8 on 16": lambda: nr.finite.chain_of(nr.LatticeGas(8, 16)),
        "TASEP, 9 on 19": lambda: nr.finite.chain_of(nr.LatticeGas(9, 19), nr.TASEP()),
        "SSEP, 9 on 19": lambda: nr.finite.chain_of(nr.LatticeGas(9, 19), nr.SSEP()),
        "a path": lambda: nr.finite.metropolis(np.ones(n)),
        "a path with a drift": lambda: nr.finite.metropolis(0.995 ** np.arange(n)),
        "a lifted path": lambda: nr.finite.lifted_path(np.ones(n // 2)),
        "a lazy one-way ring": lambda: nr.finite.MarkovChain((hop + sparse.eye_array(n)) / 2),
        "a square": lambda: nr.finite.MarkovChain(sparse.kronsum(line, line) / 2),
    }
    for name, make in chains.items():
        start = time.process_time()
        found = (chain := make()).relaxation_time()
        what = f"Seconds for {name}, {chain.size} states"
        report(what, time.process_time() - start, None, f"target 60; relaxation time {found:.7g}")


def spatstat(call, draws):
    """Draws per CPU second in the unit square, with no margin around it, and their mean count."""
    script = f"""suppressMessages(library(spatstat.random)); set.seed(1); warm <- {call}, nsim=2)
        spent <- system.time(all <- {call}, nsim={draws}))
        cat({draws} / (spent[[1]] + spent[[2]]), mean(sapply(all, npoints)))"""
    done = subprocess.run([arguments.rscript, "-e", script], capture_output=True, text=True, check=True)
    return map(float, done.stdout.split())


def points():
    # Intensity x (1 - gamma) x the area within the radius is 1, and then 2.
    for intensity, crowd, gamma, draws in [
        (170, 1, 0, 2000),
        (170, 1, 0.5, 2000),
        (230, 2, 0, 300),
        (230, 2, 0.5, 300),
    ]:
        for factor in (1, 10):
            radius = np.sqrt(crowd / (np.pi * (1 - gamma) * factor * intensity))
            start = time.process_time()
            trace = nr.perfect.sample(nr.Strauss(factor * intensity, radius, gamma), draws, seed=1, threads=1)
            rate = draws / (time.process_time() - start)
            name = f"rStrauss({factor * intensity}, {gamma}" if gamma else f"rHardcore({factor * intensity}"
            theirs, count = spatstat(f"{name}, {radius}, expand=FALSE", draws // factor**2 + 5)
            what = f"gamma {gamma}, crowding {crowd}, {trace['count'].mean():.0f} points (theirs {count:.0f})"
            report(what, rate, theirs, "target 2")


def spins():
    for side in (64, 256):
        model, start = (
            nr.Ising(nr.NearestNeighbor((side, side)), 2 / np.log(1 + np.sqrt(2))),
            time.process_time(),
        )
        nr.perfect.sample(model, 8, seed=1, threads=1)
        report(f"Seconds for a draw of {side}^2 spins at T_c", (time.process_time() - start) / 8, None, "")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (exponents, relaxation, points, spins)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rscript", default="Rscript", help="an Rscript that has spatstat.random")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for chosen in arguments.only:
        parts[chosen]()
