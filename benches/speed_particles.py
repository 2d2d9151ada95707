"""Soft particles on one core, beside their peers. Takes about twenty minutes on an idle machine.

A peer that is not given is left out. See docs/performance.md for the method.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import lammps_peer
import numpy as np
from reporting import report

import nrmc_rs as nr

SEEDS = (1, 2, 3)


def liquid(n, cutoff=None):
    return nr.Particles(n, 0.8, interactions=[nr.LennardJones(cutoff=cutoff)])


def plasma(n):
    """The one-component plasma at Gamma = 10."""
    return nr.Particles(n, 3 / (4 * np.pi), temperature=0.1, interactions=[nr.Coulomb()], charges=1)


def ours(model, sampler, events, seed):
    """Independent energies and density waves per CPU second, and the last positions."""
    wave = nr.Observable("structure_factor", k_max=1.01 * 2 * np.pi / model.box[0], bins=1)
    options = {"replicas": 1, "seed": seed, "warmup": 1024}
    draws = int(events / model.n / nr.sample(model, sampler, draws=1, **options).interval)
    trace = nr.sample(model, sampler, draws=draws, observe=["energy", "pressure", wave], **options)
    sizes = trace.estimate("energy").ess, trace.estimate(lambda t: t["structure_factor"][..., 0]).ess
    return np.array(sizes) / trace.stats["cpu_seconds"][0], trace.last[0]


def lammps(model, positions, steps, seed, cutoff):
    if arguments.lammps is None:
        return [np.nan] * 2
    *series, seconds = lammps_peer.run(arguments.lammps, model, positions, steps, seed, cutoff)
    return [nr.estimate(one[None]).ess / seconds for one in series]


def samples():
    for n, events, steps, seeds in [(500, 1e7, 30_000, SEEDS), (4000, 1e8, 15_000, SEEDS[:1])]:
        rounds = []
        for seed in seeds:
            rates, positions = ours(liquid(n), None, events, seed)
            rounds.append([rates, lammps(liquid(n), positions, steps, seed, None)])
            rounds[-1].append(ours(liquid(n, 2.5), None, events / 2, seed)[0])
            rounds[-1].append(lammps(liquid(n), positions, 2 * steps, seed, 2.5))
        own, mesh, own_cut, cut = np.median(rounds, axis=0)
        for k, name in enumerate(["energies", "density waves"]):
            target = "target 2" if (n, k) == (500, 0) else ""
            report(f"{name}/s, N = {n}, against pppm/disp", own[k], mesh[k], target)
            report("  against LAMMPS with the cutoff 2.5", own[k], cut[k], "")
            report("  both with the cutoff 2.5", own_cut[k], cut[k], "")


def samplers():
    chains = [nr.EventChain(variant) for variant in ("newtonian", "straight", "forward", "reflective")]
    for sampler in [*chains, nr.FactorizedMetropolis(), nr.Metropolis()]:
        events = 6e5 if sampler == nr.Metropolis() else 1e7
        energies, waves = np.median([ours(liquid(500), sampler, events, seed)[0] for seed in SEEDS], axis=0)
        print(f"{sampler!s:36} energies/s {energies:6.3g}   density waves/s {waves:6.3g}", flush=True)


def warmed(model, sampler=None):
    simulation = nr.Simulation(model, sampler, seed=1)
    simulation.warm_up(int(np.clip(2e6 / model.n, 16, 512)))
    return simulation


def liftings_per_second(simulation):
    before, start = simulation.stats["events"], time.process_time()
    simulation.run(max(1, 400_000 // simulation.model.n))
    return (simulation.stats["events"] - before) / (time.process_time() - start)


def lj_ecmc(simulation, cell, threshold):
    """The peer's liftings per second, from our configuration."""
    if arguments.lj_ecmc is None:
        return np.nan
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(path := Path(folder, "positions.txt"), simulation.configuration)
        options = [path, simulation.model.box[0], simulation.model.temperature, cell, threshold, 10, 0.5]
        output = subprocess.check_output([arguments.lj_ecmc.resolve(), *map(str, options)], text=True)
    liftings, seconds = map(float, output.split()[:2])
    return liftings / seconds


def plane():
    for n, temperature in [(1000, 1.0), (1000, 0.46), (10**5, 1.0)]:
        model = nr.Particles(n, 0.7, dim=2, temperature=temperature)
        simulation = warmed(model, nr.EventChain("straight"))
        settings = [(cell, threshold) for cell in (0.5, 0.7) for threshold in (5, 20)]
        best = max(settings, key=lambda setting: lj_ecmc(simulation, *setting))
        rounds = [(liftings_per_second(simulation), lj_ecmc(simulation, *best)) for _ in range(5)]
        report(f"2D liftings/s, N = {n}, T = {temperature}", *np.median(rounds, axis=0), "target 3")


def sizes():
    for name, build, target in [("Lennard-Jones", liquid, "0.5 or more"), ("Coulomb", plasma, "0.5 to 2")]:
        simulations = [warmed(build(n)) for n in (10**3, 10**4, 10**5)]
        rates = np.median([[liftings_per_second(one) for one in simulations] for _ in range(5)], axis=0)
        for simulation, rate in zip(simulations, rates, strict=True):
            model, stats = simulation.model, simulation.stats
            per_length, share = model.n / stats["sweep_time"], stats["share_of_vetoes_confirmed"]
            more = f"{per_length:.1f} a unit length, {share:.1%} of vetoes confirmed"
            report(
                f"{name} liftings/s, N = {model.n}, against 1000", rate, rates[0], f"target {target}; {more}"
            )
        start = time.process_time()
        nr.Simulation(build(10**5), seed=1).run(0)
        print(f"{name}, N = 100000: the start and the tables take {time.process_time() - start:.2f} s")


def measuring():
    for model in (liquid(500), liquid(4000), liquid(32_000), plasma(4000)):
        options = {"replicas": 1, "seed": 1, "warmup": 32, "draws": max(2, 50_000 // model.n)}
        bare, measured = (nr.sample(model, observe=names, **options) for names in ([], None))
        share = 1 - bare.stats["cpu_seconds"][0] / measured.stats["cpu_seconds"][0]
        print(f"{model.interactions[0]}, N = {model.n}, interval {bare.interval}: {share:.0%} measuring")


PARTS = {part.__name__: part for part in (samples, samplers, plane, sizes, measuring)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lammps", type=Path, help="the program lmp")
    parser.add_argument(
        "--lj-ecmc", type=Path, help="a program that runs lj-ecmc, as docs/performance.md describes"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    for name in arguments.only:
        PARTS[name]()
