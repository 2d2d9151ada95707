"""Times HOOMD-blue on one core, for speed_hard.py. It runs in HOOMD's own interpreter.

Usage: hoomd_peer.py FILE.npz, where the file holds `positions`, `box`, `seconds`, and either Metropolis's
`step` or an event chain's `chain_time`. Writes the events and CPU seconds of each block, and the unwrapped
positions after it, back to the file.
"""

import sys
import time

import hoomd
import numpy as np

BLOCKS = 24


def simulation_of(job):
    (n, dim), box = job["positions"].shape, job["box"]
    snapshot = hoomd.Snapshot()
    snapshot.configuration.box = [*box, *[0] * (6 - dim)]
    snapshot.particles.N, snapshot.particles.types = n, ["hard"]
    snapshot.particles.position[:, :dim] = job["positions"] - box / 2
    snapshot.particles.velocity[:, :dim] = np.random.default_rng(1).standard_normal((n, dim))
    simulation = hoomd.Simulation(device=hoomd.device.CPU(notice_level=0), seed=1)
    simulation.create_state_from_snapshot(snapshot)
    if "step" in job:
        mover = hoomd.hpmc.integrate.Sphere(default_d=float(job["step"]), nselect=4)
    else:
        # HOOMD rebuilds its search tree once a step, so a step is given about one collision per particle.
        duration = float(job["chain_time"])
        mover = hoomd.hpmc.nec.integrate.Sphere(0.3, chain_time=duration, update_fraction=0.05 / duration)
    mover.shape["hard"] = {"diameter": 1.0}
    simulation.operations.integrator = mover
    simulation.run(1)
    return simulation, mover


def main(path):
    job = dict(np.load(path))
    simulation, mover = simulation_of(job)

    def block(steps):
        start = time.process_time()
        simulation.run(steps)
        seconds = time.process_time() - start
        events = sum(mover.translate_moves) if "step" in job else mover.nec_counters.chain_at_collision_count
        particles, dim = simulation.state.get_snapshot().particles, len(job["box"])
        return events, seconds, particles.position[:, :dim] + particles.image[:, :dim] * job["box"]

    per_step = block(2)[1] / 2
    steps = max(1, round(job["seconds"] / BLOCKS / per_step))
    blocks = [block(steps) for _ in range(min(BLOCKS, max(3, round(job["seconds"] / per_step))))]
    np.savez(path, **dict(zip(["events", "seconds", "frames"], zip(*blocks, strict=True), strict=True)))


if __name__ == "__main__":
    main(sys.argv[1])
