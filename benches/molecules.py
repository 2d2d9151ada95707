"""Water beside LAMMPS and GROMACS, and the speed of molecules on one core. Takes about half an hour."""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gromacs_peer
import lammps_peer
import numpy as np
from reporting import report

import nrmc_rs as nr


def liquid():
    simulation = nr.Simulation(nr.water(216), seed=1)
    simulation.warm_up(4096)
    return simulation


def energy():
    if arguments.lammps:
        ours = (simulation := liquid()).observe("energy")
        theirs = lammps_peer.water_energy(arguments.lammps, simulation)
        print(f"energy {ours:.6f}, LAMMPS {theirs:.6f}, relative difference {abs(ours / theirs - 1):.1e}")


def dipole_times(frames, seconds):
    """The integrated autocorrelation times of the total dipole and of a molecule's, in CPU seconds."""
    atoms = frames.reshape(len(frames), -1, 3, 3)
    dipoles = atoms[:, :, 1] + atoms[:, :, 2] - 2 * atoms[:, :, 0]
    # An estimate's tau counts both sides of the correlation function.
    series = dipoles.sum(axis=1).T, dipoles.reshape(len(frames), -1).T
    return [nr.estimate(one).tau / 2 * seconds / len(frames) for one in series]


def dipole():
    simulation = liquid()
    options = {"replicas": 1, "warmup": 256, "observe": "unwrapped_positions", "seed": 1}
    trace = nr.sample(simulation.model, draws=8000, interval=10, initial=simulation, **options)
    ours = dipole_times(trace["unwrapped_positions"][0], trace.stats["cpu_seconds"][0])
    report("CPU seconds per time of the total dipole", ours[0], None, "")
    peers = [
        ("LAMMPS", lammps_peer, arguments.lammps, "target 0.5"),
        ("GROMACS", gromacs_peer, arguments.gromacs, ""),
    ]
    for name, peer, binary, target in peers:
        if binary:
            frames, seconds = peer.water_dynamics(binary, simulation, arguments.picoseconds)
            theirs = dipole_times(frames, seconds)
            print(f"{name}: {86.4 * arguments.picoseconds / seconds:.0f} ns a day")
            report(f"the same against {name}", ours[0], theirs[0], target)
            report("and of one molecule's dipole", ours[1], theirs[1], "")


def cost_of_copies(positions, side, copies):
    """Microseconds per molecule and angstrom of chain length; and the megabytes of the process."""
    tiled = np.concatenate([positions + side * np.array(shift) for shift in np.ndindex(*[copies] * 3)])
    model = nr.water(len(tiled) // 3, positions=tiled, box=copies * side)
    simulation, sweeps = (
        nr.Simulation(model, nr.EventChain(chain_length=0.27), seed=1),
        max(1, 1024 // copies**3),
    )
    simulation.run(1)
    start = time.process_time()
    simulation.run(sweeps)
    cost = 1e6 * (time.process_time() - start) / (sweeps * model.molecules * 0.27)
    return cost, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def scaling():
    simulation, first = liquid(), None
    box = simulation.observe("unwrapped_positions"), simulation.model.box[0]
    for copies in (1, 2, 4, 6):
        with ProcessPoolExecutor(1) as fresh:
            cost, megabytes = fresh.submit(cost_of_copies, *box, copies).result()
        first, molecules = first or cost, 216 * copies**3
        allowed = f"target {np.log(molecules) / np.log(216):.2f}; {megabytes:.0f} MB"
        report(f"microseconds per molecule and angstrom, N = {molecules}", cost, first, allowed)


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


PARTS = {part.__name__: part for part in (energy, dipole, scaling, melt)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lammps", type=Path, help="the program lmp")
    parser.add_argument("--gromacs", type=Path, help="the program gmx")
    parser.add_argument("--picoseconds", type=float, default=400, help="of each peer's run")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    for name in arguments.only:
        PARTS[name]()
