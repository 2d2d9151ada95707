"""What a cutoff does to the Lennard-Jones liquid, and what doing without one costs. Takes about a minute."""

import time
from pathlib import Path

from matplotlib.figure import Figure

import nrmc_rs as nr

CUTOFFS, SIZES = (2.0, 2.5, 3.0, 4.0), (10**2, 10**3, 10**4, 10**5)


def liquid(n, cutoff):
    return nr.Particles(n, density=0.8, temperature=1.0, interactions=[nr.LennardJones(cutoff=cutoff)])


def microseconds_per_event(model):
    simulation = nr.Simulation(model, seed=1)
    simulation.warm_up(max(8, 50_000 // model.n))
    events, start = simulation.stats["events"], time.process_time()
    simulation.run(10**6 // model.n)
    return 1e6 * (time.process_time() - start) / (simulation.stats["events"] - events)


curve = nr.scan({cutoff: liquid(500, cutoff) for cutoff in CUTOFFS}, draws=400, interval=10, seed=1)
whole = nr.sample(liquid(500, None), draws=400, seed=1)
for cutoff, trace in [*curve.items(), (None, whole)]:
    energy, pressure = trace.estimate(lambda t: t["energy"] / 500), trace.estimate("pressure")
    print(
        f"cutoff {cutoff!s:4}   U/N = {energy.mean:.4f} +/- {energy.error:.4f}"
        f"   P = {pressure.mean:.3f} +/- {pressure.error:.3f}"
    )

figure = Figure(figsize=(9, 3.6), layout="constrained")
left, right = figure.subplots(1, 2)
pressure = curve.estimate("pressure")
left.errorbar(CUTOFFS, pressure.mean, pressure.error, fmt="o-", capsize=3, label="truncated")
left.axhline(whole.estimate("pressure").mean, color="C1", label="all images")
left.set(xlabel="cutoff", ylabel="pressure", title="500 particles at density 0.8 and T = 1")
for cutoff, label in [(2.5, "cutoff 2.5"), (None, "all images")]:
    right.semilogx(SIZES, [microseconds_per_event(liquid(n, cutoff)) for n in SIZES], "o-", label=label)
right.set(xlabel="particles", ylabel="microseconds per event", title="Cost of an event", ylim=(0, None))
left.legend()
right.legend()

path = Path("output", "lennard_jones.png")
path.parent.mkdir(exist_ok=True)
figure.savefig(path, dpi=110)
print(f"The figure is in {path}")
