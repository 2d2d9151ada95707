"""Four figures: a shuffle's cutoff, coupling both ways, lattice gases, and perfect disks."""

from pathlib import Path

import numpy as np
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure

import nrmc_rs as nr


def cutoff(ax):
    for n in (7, 52, 1000):
        times = np.unique(np.linspace(0, 2 * n * np.log(n), 200).round())
        ax.plot(times / (n * np.log(n)), nr.finite.top_to_random(n).distance(times), label=f"{n} cards")
    ax.set(title="Top-to-random shuffle", xlabel="shuffles / (n ln n)", ylabel="total variation distance")
    ax.legend()
    print("A real deck mixes in", nr.finite.top_to_random(52).mixing_time(), "shuffles")


def coupling(ax):
    # Left, right or nowhere, each with the chance 1/3.
    chain = nr.finite.MarkovChain((2 * nr.finite.metropolis(np.ones(5)).matrix + np.eye(5)) / 3)
    for shift, label, couple in [
        (-0.2, "forwards", nr.perfect.forward),
        (0.2, "from the past", nr.perfect.sample),
    ]:
        states = couple(chain, 100_000, seed=1)["state"][0]
        ax.bar(chain.states + shift, np.bincount(states) / len(states), 0.4, label=label)
    ax.plot([-0.5, 4.5], chain.stationary()[:2], "k--", label="stationary law")
    ax.set(title="Where all starts of a walk meet", xlabel="site", ylabel="share of draws", ylim=(0, 0.42))
    ax.legend(ncols=2)


def lattice_gases(ax):
    for sampler, powers in [(nr.SSEP(), (4, 7)), (nr.TASEP(), (4, 8)), (nr.LiftedTASEP(), (6, 12))]:
        sizes = 2 ** np.arange(*powers)
        curve = nr.scan(
            [nr.LatticeGas(n, 2 * n) for n in sizes],
            sampler,
            draws=10_000,
            observe="structure_factor",
            seed=1,
        )
        steps = curve.estimate("structure_factor").tau * [trace.interval for trace in curve.values()] * sizes
        exponent = np.polyfit(np.log(sizes), np.log(steps), 1)[0]
        ax.loglog(sizes, steps, "o-", label=f"{type(sampler).__name__}: N^{exponent:.2f}")
    ax.set(title="Half-filled rings", xlabel="particles N", ylabel="steps per independent structure factor")
    ax.legend()


def disks(ax):
    model = nr.Strauss(intensity=1000, radius=0.028, gamma=0, box=1)
    centres = nr.perfect.sample(model, 1, seed=1)["positions"][0, 0]
    images = np.concatenate([centres + shift for shift in np.mgrid[-1:2, -1:2].reshape(2, -1).T])
    ax.add_collection(
        EllipseCollection(*[model.radius] * 2, 0, units="xy", offsets=images, offset_transform=ax.transData)
    )
    ax.set(title=f"A perfect sample of {len(centres)} hard disks", xlim=(0, 1), ylim=(0, 1), aspect="equal")


figure = Figure(figsize=(9, 8), layout="constrained")
for draw, ax in zip((cutoff, coupling, lattice_gases, disks), figure.subplots(2, 2).flat, strict=True):
    draw(ax)
path = Path("output", "exact_results.png")
path.parent.mkdir(exist_ok=True)
figure.savefig(path, dpi=90)
print(f"The figure is in {path}")
