"""Time every model, sampler and observable through each interface, and rank the gaps. It needs Unix.

A gap is a time over what the job should need. Each input runs in a process of its own, for its peak memory.
"""

import argparse
import io
import multiprocessing
import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from survey_inputs import INPUTS

import nrmc_rs as nr

SCALES = {"tiny": 0.05, "usual": 1, "large": 10}
ONE = {"threads": 1, "seed": 1}


def timed(call, least=0.0):
    """The CPU seconds of one call, from as many as fill `least` seconds; and the last result."""
    start, calls = time.process_time(), 0
    while not calls or time.process_time() - start < least:
        result, calls = call(), calls + 1
    return (time.process_time() - start) / calls, result


def sweep_seconds(simulation):
    """From runs so long that the call costs nothing."""
    sweeps = 1
    while (seconds := timed(lambda: simulation.run(sweeps))[0]) < 0.02:  # noqa: B023
        sweeps *= 3
    return seconds / sweeps


def look(simulation, name):
    """After a sweep, so that nothing is kept from an earlier look."""
    simulation.run(1)
    return timed(lambda: simulation.observe(name))[0]


def costs(make, scale):
    """Seconds for each part of a job at one size."""
    found = {}
    found["build"], model = timed(lambda: make(scale))
    found["start"], simulation = timed(lambda: nr.Simulation(model, seed=1))
    found["tuning"] = timed(lambda: simulation.warm_up(32))[0]
    found["sweep"] = sweep = sweep_seconds(simulation)
    for name in model.observables:
        found[f"observe {name}"] = min(look(simulation, name) for _ in range(3))
    with tempfile.TemporaryDirectory() as folder:
        found["save"] = timed(lambda: simulation.save(Path(folder, "saved")))[0]
        found["load"] = timed(lambda: nr.Simulation.load(Path(folder, "saved"), model))[0]
        for suffix in ("gsd", "xyz") if hasattr(model, "box") else ():
            path = Path(folder, f"frame.{suffix}")
            found[suffix] = timed(lambda: (nr.io.write(path, simulation), nr.io.read(path)))[0]  # noqa: B023
    return found, model, simulation, sweep


def interfaces(model, simulation, sweep):
    """The time through each interface, over that of the same sweeps in one call of `Simulation.run`."""
    sweeps = max(64, int(0.1 / sweep))
    bare = {"warmup": 32, "observe": [], "initial": simulation, **ONE}
    calls = {
        "sample": lambda: [nr.sample(model, draws=1, interval=sweeps, replicas=1, **bare)],
        "sample, interval=1": lambda: [nr.sample(model, draws=sweeps, interval=1, replicas=1, **bare)],
        "sample, 64 replicas": lambda: [
            nr.sample(model, draws=1, interval=sweeps // 64, replicas=64, **bare | {"warmup": 0})
        ],
        "scan": lambda: nr.scan([model] * 4, draws=1, interval=sweeps // 4, replicas=1, **bare).values(),
    }
    each = sweep * sweeps / max(1, simulation_work(simulation, sweeps))
    for name, call in calls.items():
        traces = call()
        work, seconds = (sum(one.stats[key].sum() for one in traces) for key in ("proposals", "cpu_seconds"))
        yield name, seconds / (each * work)


def simulation_work(simulation, sweeps):
    before = simulation.stats["proposals"]
    simulation.run(sweeps)
    return simulation.stats["proposals"] - before


def precisions(model, sampler, start, seconds):
    """1 / (squared error x CPU seconds) of each default observable. Estimators may differ in variance."""
    simulation = nr.Simulation(model, sampler, seed=1, initial=start)
    simulation.warm_up(16)
    sweep = sweep_seconds(simulation)
    warmup = int(np.clip(0.3 * seconds / sweep, 16, 512))
    first = nr.sample(model, sampler, draws=1, warmup=warmup, replicas=1, initial=start, **ONE)
    draws = int(np.clip(seconds / sweep / first.interval, 64, 20_000))
    trace = nr.sample(
        model, sampler, draws=draws, warmup=warmup, interval=first.interval, replicas=1, initial=start, **ONE
    )
    names = [name for name in trace if trace[name].ndim == 2 or name in ("x", "structure_factor")]
    found = [trace.estimate(lambda t: abs(t[name])) for name in names]  # noqa: B023
    # A run that is short of its tau has no error to go by, and does not compete.
    is_long = min(np.nanmin(one.ess) for one in found) > 20
    return np.array([is_long / np.max(one.error**2 * trace.stats["cpu_seconds"][0]) for one in found]), trace


def survey(name, seconds):
    """Rows of a gap and its description."""
    (make, samplers), rows, found = INPUTS[name], [], {}
    costs(make, SCALES["tiny"])
    for size, scale in SCALES.items():
        found[size] = costs(make, scale)
        if size != "large":
            rows += [(gap, f"{size}: {call} over Simulation") for call, gap in interfaces(*found[size][1:])]
    (usual, model, simulation, _), large = found["usual"], found["large"][0]
    for part in usual.keys() & large.keys():
        # The default range of these still grows with the box at these sizes.
        if large[part] > 1e-3 and not part.endswith(("rdf", "g6")):
            rows.append(
                (large[part] / usual[part] / 10, f"{part} grows faster than the size: {large[part]:.2g} s")
            )
    simulation.run(int(seconds / usual["sweep"]))
    own, trace = precisions(model, None, simulation, seconds)
    for sampler in samplers:
        other, its = precisions(model, sampler, simulation, seconds)
        if its.sampler != trace.sampler and own.all():
            rows.append((np.min(other / own), f"{sampler} beats {trace.sampler} in every observable"))
    analysis = (
        timed(trace.summary)[0]
        + timed(lambda: nr.plot.trace(trace, lambda t: np.ones((1, t.draws))).figure.savefig(io.BytesIO()))[0]
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    sweeps = " ".join(f"{1e6 * one[0]['sweep']:9.1f}" for one in found.values())
    set_up = large["build"] + large["start"]
    print(f"{name:22} {sweeps} {set_up:9.3f} {analysis:9.2f} {peak:7.0f}", flush=True)
    return [(gap, f"{name}, {what}") for gap, what in rows]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=INPUTS, default=INPUTS)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each sampler's independent samples")
    parser.add_argument("--no-rust", action="store_true", help="leave out `cargo bench --bench survey`")
    options, gaps = parser.parse_args(), []
    print(f"{'':22} {'microseconds a sweep: tiny, usual, large':29} set-up s, analysis s, peak MB")
    for name in options.only:
        with multiprocessing.get_context("fork").Pool(1) as pool:
            gaps += pool.apply(survey, (name, options.seconds))
    for gap, what in sorted(gaps, reverse=True):
        if gap > 1.5:
            print(f"{gap:6.1f}  {what}")
    if not options.no_rust:
        subprocess.run(["cargo", "bench", "--bench", "survey"], cwd=Path(__file__).parent, check=True)
