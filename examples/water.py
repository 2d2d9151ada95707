"""Water's oxygen-oxygen g(r), and how fast its dipole forgets. Takes about two minutes.

With `--lammps PATH_TO_LMP`, molecular dynamics is drawn beside it, which takes three more.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import nrmc_rs as nr

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--lammps", type=Path, help="the program lmp")
lammps = parser.parse_args().lammps

model, observe = nr.water(216), ["energy", "dipole", "unwrapped_positions"]
trace = nr.sample(model, draws=1000, interval=16, warmup=2048, replicas=1, observe=observe, seed=1)
print("energy per molecule:", trace.estimate(lambda t: t["energy"] / 216))
print("dielectric constant:", nr.dielectric_constant(trace))
runs = {"nrmc_rs": (trace["unwrapped_positions"][0], trace.stats["cpu_seconds"][0])}
if lammps:
    sys.path.append(str(Path(__file__).parents[1] / "benches"))
    import lammps_peer

    runs["LAMMPS"] = lammps_peer.water_dynamics(lammps, nr.Simulation(model, initial=trace), picoseconds=150)

figure = Figure(figsize=(9, 3.6), layout="constrained")
left, right = figure.subplots(1, 2)
bins = nr.Observable("partial_rdf", r_max=9.0, bins=120)
for name, (frames, seconds) in runs.items():
    # The same estimator for both.
    looks = [nr.Simulation(model, initial=frame, seed=1).observe(bins) for frame in frames[::5]]
    left.plot((np.arange(120) + 0.5) * 9.0 / 120, np.mean(looks, axis=0)[:, 0, 0], label=name)
    dipoles = (frames[:, 1::3] + frames[:, 2::3] - 2 * frames[:, 0::3]).sum(axis=1)
    lags = np.arange(len(frames) // 8)
    products = np.array([np.mean(dipoles[lag:] * dipoles[: len(frames) - lag]) for lag in lags])
    right.plot(lags * seconds / len(frames), products / products[0], label=name)
left.set(xlabel="r / angstrom", ylabel="g(r) of oxygens", title="216 SPC/Fw molecules at 300 K", xlim=(2, 9))
right.set(xlabel="CPU seconds", ylabel="autocorrelation", title="The total dipole")
left.legend()

path = Path("output", "water.png")
path.parent.mkdir(exist_ok=True)
figure.savefig(path, dpi=110)
print(f"The figure is in {path}")
