"""Pairs of vortices among 8 x 8 XY spins: from a flow, raw and reweighted, and from event chains.

This is the study in Manon Michel's talk of 2022, by Guyon, Guillin and Michel. It takes about two minutes.
"""

import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import nrmc_rs as nr

SIDE, DRAWS, OBSERVE = 8, 200_000, ["vortices", "energy", "abs_magnetization"]
steps = np.minimum(np.arange(SIDE), SIDE - np.arange(SIDE))
distances = np.hypot(*np.meshgrid(steps, steps)).ravel()
shells = np.unique(distances)[1:10]
in_shell = distances[:, None] == shells


def correlations(trace):
    """For opposite and for like signs, the pairs at each distance over those of scattered vortices."""
    charges = trace["vortices"].reshape(*trace["vortices"].shape[:2], SIDE, SIDE)

    def pairs(field):
        products = np.fft.irfft2(abs(np.fft.rfft2(field)) ** 2).reshape(*field.shape[:2], -1)
        return products @ (in_shell / in_shell.sum(axis=0)) / SIDE**2

    anyhow, signed, density = pairs(abs(charges)), pairs(charges), abs(charges).mean(axis=(2, 3))
    return [
        trace.jackknife(lambda a, b: a / b**2, lambda _, sign=sign: anyhow + sign * signed, lambda _: density)
        for sign in (-1, 1)
    ]


def timed(call, *arguments, **keywords):
    wall, cpu = time.perf_counter(), time.process_time()
    result = call(*arguments, **keywords, seed=1)
    return result, time.perf_counter() - wall, time.process_time() - cpu


model = nr.XY(nr.NearestNeighbor((SIDE, SIDE)), temperature=1.1)
flow, seconds, _ = timed(nr.flows.train, model, on="energy", steps=1500)
print(f"Training took {seconds:.0f} s")
weighted = flow.importance_sample(DRAWS, observe=OBSERVE, seed=1)
print(f"{weighted.ess / DRAWS:.0%} of the draws count, Pareto k is {weighted.pareto_k:.2f}", *weighted.doubts)
chains = nr.sample(model, nr.EventChain(), draws=DRAWS // 4, observe=OBSERVE, seed=1)

for name, (trace, _, cpu) in {
    "reweighted flow": timed(flow.importance_sample, DRAWS, observe=OBSERVE[1:]),
    "event chains": timed(nr.sample, model, nr.EventChain(), draws=DRAWS // 4, observe=OBSERVE[1:]),
}.items():
    rate = min(trace.estimate(one).ess for one in OBSERVE[1:]) / cpu
    print(f"{name}: energy {trace.estimate('energy')}, {rate:.0f} independent samples per CPU second")

figure = Figure(figsize=(9, 3.6), layout="constrained")
axes = figure.subplots(1, 2)
for label, trace, style in (
    ("raw flow", weighted.raw, "s"),
    ("reweighted flow", weighted, "o"),
    ("event chains", chains, "k-"),
):
    for ax, found in zip(axes, correlations(trace), strict=True):
        ax.errorbar(shells, found.mean, found.error, fmt=style, label=label, fillstyle="none")
axes[0].set(title="vortex and antivortex", xlabel="distance", ylabel="pair correlation", yscale="log")
axes[1].set(title="like signs", xlabel="distance")
axes[0].legend()

path = Path("output", "xy_vortices.png")
path.parent.mkdir(exist_ok=True)
figure.savefig(path, dpi=110)
print(f"The figure is in {path}")
