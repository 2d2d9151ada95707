"""Each sampler's path over a Gaussian of 400 dimensions with scales from 1 to 1,000. Takes a few seconds.

The target is that of Manon Michel's talk of 2022. There is no preconditioner, so the narrowest coordinates
set the pace of events. Each path has as many events, and is shown in the two widest coordinates.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

import nrmc_rs as nr

SCALES = np.geomspace(1, 1000, 400)
EVENTS = 30_000
PLAIN = {"preconditioner": "identity", "local": False, "sweep_time": 2}
SAMPLERS = {
    "Metropolis": nr.Metropolis(0.4),
    "Zig-Zag": nr.ZigZag(**PLAIN),
    "Bouncy particle": nr.BouncyParticle(refresh_time=1500, **PLAIN),
    "Forward event chain": nr.ForwardEventChain(refresh_time=1500, **PLAIN),
}

model = nr.Gaussian(scales=SCALES)
start = SCALES * np.random.default_rng(1).standard_normal(400)
figure = Figure(figsize=(11, 3.2), layout="constrained")
for ax, (name, sampler) in zip(figure.subplots(1, 4, sharey=True), SAMPLERS.items(), strict=True):
    simulation, path = nr.Simulation(model, sampler, seed=1, initial=start), [start[-2:]]
    while simulation.stats["events"] < EVENTS:
        simulation.run(1)
        path.append(simulation.observe("x")[-2:])
    ax.plot(*np.transpose(path), linewidth=0.8)
    ax.plot(*path[0], "k.")
    ax.add_patch(Ellipse((0, 0), *4 * SCALES[-2:], fill=False, color="0.6", linestyle="--"))
    ax.set(title=name, xlim=(-3500, 3500), ylim=(-3500, 3500), aspect="equal")
figure.suptitle(f"{EVENTS:,} events each; the dashed line is at two standard deviations")

file = Path("output", "gaussian_paths.png")
file.parent.mkdir(exist_ok=True)
figure.savefig(file, dpi=90)
print(f"The figure is in {file}")
