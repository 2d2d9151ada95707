"""A dense, disordered start of hard disks orders over time: its domains of orientation grow.

    python examples/coarsening.py                                  # 40,000 disks, about a minute
    python examples/coarsening.py --disks 1000000 --sweeps 65536   # over an hour

Stop it at any time, and run it again to go on. More sweeps extend an earlier run.
"""

import argparse
from pathlib import Path

from matplotlib.figure import Figure

import nrmc_rs as nr

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--disks", type=int, default=40_000)
parser.add_argument("--packing-fraction", type=float, default=0.72)
parser.add_argument("--sweeps", type=int, default=16_384)
parser.add_argument("--interval", type=int, default=256, help="sweeps between recorded configurations")
arguments = parser.parse_args()

output = Path("output")
output.mkdir(exist_ok=True)
name = f"coarsening_{arguments.disks}_{arguments.packing_fraction}"
trace = nr.sample(
    nr.HardDisks(arguments.disks, arguments.packing_fraction, start="disordered"),
    draws=arguments.sweeps // arguments.interval,
    interval=arguments.interval,
    warmup=0,
    replicas=1,
    observe="positions",
    seed=1,
    checkpoint=output / name,
)

# Each picture is four times later than the one before.
draws = sorted({max(1, trace.draws // 4**k) for k in range(4)})
figure = Figure(figsize=(4 * len(draws) + 0.8, 4.2), layout="constrained")
for draw, ax in zip(draws, figure.subplots(1, len(draws), squeeze=False)[0], strict=True):
    nr.plot.configuration(trace, ax, frame=draw - 1, colorbar=draw == draws[-1])
    ax.set(title=f"{draw * arguments.interval:,} sweeps", xticks=[], yticks=[])
figure.savefig(output / f"{name}.png", dpi=110)
print(f"The figure is in {output / name}.png")
