"""The pressure of 870 hard disks across the melting transition, beside published values: `make demo`."""

from pathlib import Path

from matplotlib.figure import Figure

import nrmc_rs as nr

# Li, Nishikawa, Hoellmer, Carillo, Maggs and Krauth, J. Chem. Phys. 157, 234111 (2022), for this very box.
PUBLISHED = {0.670: 7.98678, 0.680: 8.51325, 0.690: 8.96990, 0.698: 9.13414, 0.704: 9.09681, 0.710: 9.06469}

# Between fluid and solid the disks change phase slowly, so those points get longer runs.
curve = {}
for fractions, interval in [((0.670, 0.680, 0.690), 40), ((0.698, 0.704, 0.710), 200)]:
    models = {phi: nr.HardDisks(n=870, packing_fraction=phi) for phi in fractions}
    curve |= nr.scan(models, draws=1000, interval=interval, warmup=100 * interval, seed=1)
pressure = nr.Scan(curve).estimate("pressure")

print("packing fraction   beta P d^2          published   difference")
for phi, trace in curve.items():
    found = trace.estimate("pressure")
    sigmas, mark = (found.mean - PUBLISHED[phi]) / found.error, "" if found.reliable else "   UNRELIABLE"
    row = f"{phi:16.3f}   {found.mean:.4f} +/- {found.error:.4f}   {PUBLISHED[phi]:9.5f}"
    print(f"{row}   {sigmas:+4.1f} sigma{mark}")

figure = Figure(figsize=(6, 5), layout="constrained")
top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
top.plot(list(PUBLISHED), list(PUBLISHED.values()), "s-", color="0.65", ms=9, label="Li et al. (2022)")
bottom.axhline(0, color="0.65")
for axes, values in [(top, pressure.mean), (bottom, pressure.mean - list(PUBLISHED.values()))]:
    axes.errorbar(list(curve), values, pressure.error, fmt="o", ms=4, capsize=3, zorder=3, label="nrmc_rs")
for phi, mean, reliable in zip(curve, pressure.mean, pressure.reliable, strict=True):
    if not reliable:
        top.annotate("unreliable", (phi, mean), (0, -16), textcoords="offset points", ha="center")
top.set(title="870 hard disks in a periodic square", ylabel=r"pressure $\beta P d^2$")
bottom.set(xlabel="packing fraction", ylabel="difference")
top.legend(loc="lower right")

path = Path("output", "equation_of_state.png")
path.parent.mkdir(exist_ok=True)
figure.savefig(path, dpi=130)
print(f"The figure is in {path}")
