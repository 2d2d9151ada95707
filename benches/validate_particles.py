"""Long checks of the soft-particle samplers. Takes about 25 minutes on two cores, and fails on a miss."""

import numpy as np
from reporting import validate

import nrmc_rs as nr

EVENT_CHAINS = [nr.EventChain(), nr.EventChain("straight")]


def compare(model, sampler, draws, rows, **options):
    """`rows` maps a name to a quantity, its known value and error, and the largest error that we may have."""
    # A run that is marked unreliable is extended, as the manual advises, and so is one that is too rough.
    for factor in (1, 2, 4):
        trace = nr.sample(model, sampler, draws=factor * draws, seed=1, **options)
        found = {name: trace.estimate(row[0]) for name, row in rows.items()}
        if all(one.reliable and one.error < rows[name][3] for name, one in found.items()):
            break
    for name, (_, value, error, ceiling) in rows.items():
        sigmas = (found[name].mean - value) / np.hypot(found[name].error, error)
        print(
            f"N = {model.n}, {sampler}, {name}: {found[name]}, known {value}, {sigmas:+.1f} sigma", flush=True
        )
        yield found[name].reliable and abs(sigmas) < 4 and found[name].error < ceiling


def per_particle(trace):
    return trace["energy"] / trace.model.n


def lennard_jones():
    """With no cutoff, at T = 1 and density 0.8."""
    # The equation of state of Thol et al. (2016), for the infinite system.
    rows = {"U/N": (per_particle, -5.534, 0.002, 0.001), "P": ("pressure", 1.023, 0.01, 0.005)}
    yield from compare(nr.Particles(4000, 0.8), EVENT_CHAINS[0], 150, rows)
    # LAMMPS with pppm/disp.
    for sampler in [*EVENT_CHAINS, nr.FactorizedMetropolis()]:
        yield from compare(
            nr.Particles(500, 0.8), sampler, 1000, {"U/N": (per_particle, -5.533, 0.002, 0.001)}
        )


def truncated():
    """NIST's simulation, second-hand. It adds tail corrections, and leaves out the impulse at the cutoff."""
    density, cutoff = 0.776, 3.0
    model = nr.Particles(500, density, temperature=0.85, interactions=[nr.LennardJones(cutoff=cutoff)])
    tail_energy = 8 / 3 * np.pi * density * (cutoff**-9 / 3 - cutoff**-3)
    tail_pressure = 16 / 3 * np.pi * density**2 * (2 / 3 * cutoff**-9 - cutoff**-3)
    impulse = 2 / 3 * np.pi * density**2 * (1 - 1 / model.n) * 4 * (cutoff**-9 - cutoff**-3)

    def pressure(trace):
        return trace["pressure"] - impulse * trace["rdf"][..., -2:].mean(axis=-1) + tail_pressure

    rows = {
        "U/N": (lambda trace: per_particle(trace) + tail_energy, -5.5121, 0.0005, 0.0006),
        "P": (pressure, 0.0068, 0.0018, 0.004),
    }
    observe = ["energy", "pressure", nr.Observable("rdf", r_max=1.01 * cutoff, bins=101)]
    for sampler, interval in [(EVENT_CHAINS[0], 16), (EVENT_CHAINS[1], 16), (nr.FactorizedMetropolis(), 64)]:
        yield from compare(model, sampler, 1500, rows, observe=observe, interval=interval)


def plasma():
    """At Gamma = 10, against the fit of Potekhin and Chabrier, second-hand, taken to its last digit."""
    model = nr.Particles(1000, 3 / (4 * np.pi), temperature=0.1, interactions=[nr.Coulomb()], charges=1)
    rows = {
        "U/NkT": (lambda trace: per_particle(trace) / 0.1, -7.999, 0.001, 0.001),
        "P/nkT": (
            lambda trace: trace["pressure"] / (0.1 * model.density),
            round(1 - 7.999 / 3, 4),
            0.0003,
            0.0004,
        ),
    }
    yield from compare(model, EVENT_CHAINS[0], 800, rows, warmup=4096, interval=64)


def water():
    """216 SPC/Fw molecules at 300 K, against 1.45 ns of Langevin dynamics in GROMACS."""
    rows = {"U/molecule": (lambda trace: trace["energy"] / 216, -10.212, 0.005, 0.005)}
    yield from compare(
        nr.water(216, box=18.63), nr.EventChain(), 1500, rows, warmup=4096, interval=16, observe="energy"
    )


if __name__ == "__main__":
    validate(__doc__, lennard_jones, truncated, plasma, water)
