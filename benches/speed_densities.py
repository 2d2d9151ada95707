"""Independent samples per CPU second on one core, beside nutpie and pdmp-jax. Takes about ten minutes.

A figure is that of the worst coordinate, the lower of x and (x - mean)^2, with set-up and warm-up included.
"""

import argparse
import functools
import json
import os
import subprocess
import time
from pathlib import Path

import density_targets as targets
import numpy as np
from reporting import report
from scipy import sparse

import nrmc_rs as nr


def peer(python, name, *values):
    command, request = [python, Path(__file__).with_name("density_peers.py")], json.dumps([name, values])
    one_thread = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "RAYON")}
    options = {"capture_output": True, "text": True, "check": True, "env": os.environ | one_thread}
    return json.loads(subprocess.run(command, input=request, **options).stdout.splitlines()[-1])


def maker(name):
    """What builds the model from data that are at hand."""
    if name == "scales":
        return functools.partial(nr.Gaussian, scales=targets.SCALES)
    if name == "autoregression":
        n, rho = targets.LENGTH, targets.CORRELATION
        bands = [np.r_[1, np.full(n - 2, 1 + rho**2), 1], *[np.full(n - 1, -rho)] * 2]
        return functools.partial(
            nr.Gaussian, precision=sparse.diags_array(bands, offsets=[0, 1, -1]) / (1 - rho**2)
        )
    return functools.partial(nr.LogisticRegression, *targets.regression(int(name)), targets.PRIOR_SCALE)


def ours(make, sampler=None, names=("x",), replicas=1, draws=4000):
    """The median over three seeds."""
    rates = []
    for seed in (1, 2, 3):
        start = time.process_time()
        trace = nr.sample(make(), sampler, draws=draws, replicas=replicas, threads=1, seed=seed)
        seconds = time.process_time() - start
        x = targets.columns(trace[name] for name in names)
        rates.append(min(nr.estimate(one).ess.min() for one in (x, (x - x.mean((0, 1))) ** 2)) / seconds)
    return np.median(rates)


def against_nutpie():
    for name, target in [
        ("scales", 2),
        ("autoregression", 2),
        ("1000", 2),
        ("100000", 50),
        ("1000000", None),
    ]:
        draws = 4000 if target else 1000
        theirs = peer(arguments.nutpie_python, "nutpie", name, 1, draws)
        report(f"{name}, against nutpie", ours(maker(name), draws=draws), theirs, f"target {target}")
        if name == "autoregression":
            local = nr.BouncyParticle(preconditioner="diagonal")
            report(
                "  with a diagonal preconditioner, on the queue",
                ours(maker(name), local, draws=1000),
                theirs,
                "",
            )


def through_pymc():
    for name in ("eight schools", "varying intercepts", "volatility", "1000"):
        density = nr.from_pymc(model := targets.in_pymc(name))
        rate = ours(lambda density=density: density, None, [one.name for one in model.free_RVs], 4, 1000)
        report(
            f"{name}, from_pymc", rate, peer(arguments.nutpie_python, "nutpie", name, 4, 1000), "target 0.5"
        )


def against_namesakes():
    for name, events in [("scales", 60_000), ("autoregression", 40_000), ("1000", 15_000)]:
        x = nr.sample(maker(name)(), draws=4000, seed=1)["x"][0]
        known = {"scales": (0 * x[0], targets.SCALES), "autoregression": (0 * x[0], 1 + 0 * x[0])}
        hints = [one.tolist() for one in (*known.get(name, (x.mean(0), x.std(0))), x[-1])]
        for process in (nr.ForwardEventChain, nr.BouncyParticle, nr.ZigZag):
            theirs = peer(arguments.pdmp_python, "pdmp_jax", name, process.__name__, events, *hints)
            report(f"{name}, {process.__name__}", ours(maker(name), process()), theirs, "target 10")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (against_nutpie, through_pymc, against_namesakes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nutpie-python", help="a Python with nutpie, PyMC and ArviZ")
    parser.add_argument("--pdmp-python", help="a Python with pdmp-jax and ArviZ")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for chosen in arguments.only:
        parts[chosen]()
