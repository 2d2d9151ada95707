"""Water's energy beside LAMMPS's, and the speed of molecules on one core. Takes about five minutes."""

import argparse
import time
from pathlib import Path

import lammps_peer
from reporting import report

import nrmc_rs as nr


def water():
    simulation = nr.Simulation(nr.water(216), seed=1)
    simulation.warm_up(512)
    for _ in range(3):
        events, start = simulation.stats["events"], time.process_time()
        simulation.run(5000)
        seconds, energy = time.process_time() - start, simulation.observe("energy")
        rate, path = (simulation.stats["events"] - events) / seconds, simulation.stats["sweep_time"] / 648
        print(
            f"{seconds:.0f} s more: {energy / 216:.2f} a molecule, {rate:.3g} liftings/s, {path:.4f} A apart"
        )
    if arguments.lammps:
        theirs = lammps_peer.water_energy(arguments.lammps, simulation)
        print(f"energy {energy:.6f}, LAMMPS {theirs:.6f}, relative difference {abs(energy / theirs - 1):.1e}")


def vectors_per_second(model, sampler, initial, interval):
    """Independent end-to-end vectors of all chains together."""
    options = {"replicas": 1, "warmup": 1024, "observe": "end_to_end", "seed": 1}
    trace = nr.sample(model, sampler, draws=2000, interval=interval, initial=initial, **options)
    components = trace["end_to_end"][0].reshape(trace.draws, -1).T
    return nr.estimate(components).ess / model.dim / trace.stats["cpu_seconds"][0]


def melt():
    model = nr.polymers(30, 10, 0.85, beads="hard")
    initial = nr.sample(model, draws=1, warmup=20_000, replicas=1, seed=1, observe=[])
    steps = [None, 0.1, 0.2]
    best = max(vectors_per_second(model, nr.Metropolis(step), initial, 150) for step in steps)
    for variant in ("newtonian", "straight"):
        ours = vectors_per_second(model, nr.EventChain(variant), initial, 50)
        report(f"end-to-end vectors/s, {variant}, against Metropolis", ours, best, "target 5")


PARTS = {part.__name__: part for part in (water, melt)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lammps", type=Path, help="the program lmp")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    for name in arguments.only:
        PARTS[name]()
