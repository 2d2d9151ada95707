"""How much faster the clock flips a long-range spin glass than Metropolis does. Takes about a minute.

The model is that of Michel, Tan and Deng, Phys. Rev. E 99, 010105 (2019), at T = 1.
"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import nrmc_rs as nr

SIZES = 2 ** np.arange(8, 16)


def flips_per_second(model, sampler, sweeps):
    options = {"replicas": 3, "warmup": 4, "observe": [], "seed": 1}
    stats = nr.sample(model, sampler, draws=1, interval=max(1, sweeps), **options).stats
    return np.median(stats["events"] / stats["cpu_seconds"])


figure = Figure(figsize=(5.5, 4), layout="constrained")
ax = figure.subplots()
for exponent in (2, 1, 0.85):
    gains = []
    for n in SIZES:
        model = nr.Ising(nr.PowerLaw(n, exponent, random_signs=True, normalize=True, seed=1), temperature=1)
        gains.append(
            flips_per_second(model, nr.Clock(), 2**19 // n)
            / flips_per_second(model, nr.Metropolis(), 2**29 // n**2)
        )
    print(f"exponent {exponent}:", np.round(gains, 1))
    ax.loglog(SIZES, gains, "o-", label=f"exponent {exponent}")
ax.loglog(SIZES, SIZES / 60, "--", color="0.5", label="N")
ax.loglog(SIZES, SIZES / np.log(SIZES) ** 2 / 25, ":", color="0.5", label="N / (ln N)²")
ax.set(xlabel="spins", ylabel="accepted flips per second, clock over Metropolis")
ax.legend()

path = Path("output", "spin_glass.png")
path.parent.mkdir(exist_ok=True)
figure.savefig(path, dpi=110)
print(f"The figure is in {path}")
