"""Long checks of the hard-particle samplers. Takes about ten minutes on two cores, and fails on a miss."""

import numpy as np
from reporting import validate
from scipy.spatial import KDTree

import nrmc_rs as nr

# beta P d^2 of 870 disks in a square, with its error: Li et al., J. Chem. Phys. 157, 234111 (2022).
DISKS = {
    0.670: (7.986779, 0.000025),
    0.680: (8.513249, 0.000037),
    0.690: (8.969898, 0.000075),
    0.698: (9.13414, 0.00022),
    0.704: (9.09681, 0.00035),
    0.710: (9.06469, 0.00043),
}
# beta P V / N of infinitely many spheres, and the coefficient of -1 / N: Kolafa, Labik and Malijevsky (2004),
# second-hand.
SPHERES = {0.30: (3.983985, 1.19), 0.45: (9.404139, 2.00)}
OTHERS = [
    *(nr.EventChain(variant) for variant in ("straight", "reflective", "forward")),
    nr.EventChain(reversible=True),
    nr.Metropolis(),
    nr.MolecularDynamics(),
]


def compare(model, sampler, events, value, error):
    interval = max(1, round(events / 4000 / model.n))
    # A run that is marked unreliable is extended, as the manual advises.
    for draws in (1000, 2000, 4000):
        trace = nr.sample(model, sampler, draws=draws, interval=interval, observe="pressure", seed=1)
        if (found := trace.estimate("pressure")).reliable:
            break
    sigmas = (found.mean - value) / np.hypot(found.error, error)
    print(f"{model} {sampler or 'default'}: {found}, known {value:.5f}, {sigmas:+.1f} sigma", flush=True)
    return found.reliable and abs(sigmas) < 4 and found.error < 2e-3 * value


def disks():
    for packing_fraction, known in DISKS.items():
        events = {0.698: 1e9, 0.704: 1.5e9, 0.710: 6e9}.get(packing_fraction, 3e8)
        yield compare(nr.HardDisks(870, packing_fraction), None, events, *known)
    for sampler in OTHERS:
        yield compare(nr.HardDisks(870, 0.67), sampler, 2e8, *DISKS[0.67])


def spheres():
    for packing_fraction, (factor, finite_size) in SPHERES.items():
        model = nr.HardSpheres(1000, packing_fraction)
        for sampler in [None, *OTHERS]:
            events = {None: 1e8, nr.Metropolis(): 2e8}.get(sampler, 3e7)
            yield compare(
                model, sampler, events, model.n / model.box.prod() * (factor - finite_size / model.n), 0
            )


def overlaps():
    """A billion events in one chain, looked at a thousand times."""
    for sampler in (None, nr.EventChain("straight")):
        simulation, closest = nr.Simulation(nr.HardDisks(870, 0.89, "lattice"), sampler, seed=1), np.inf
        while simulation.stats["events"] < 10**9:
            simulation.run(1150)
            tree = KDTree(simulation.configuration, boxsize=simulation.model.box)
            closest = min(closest, tree.query(tree.data, 2)[0][:, 1].min())
        print(
            f"{simulation.sampler}: the closest pair in 10^9 events was at 1 {closest - 1:+.1e}", flush=True
        )
        yield closest >= 1 - 1e-10


if __name__ == "__main__":
    validate(__doc__, disks, spheres, overlaps)
