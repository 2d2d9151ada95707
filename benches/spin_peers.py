"""The peers of spins, in their own environment. It takes a task as JSON, and prints its result as JSON."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def dwave(matrix, sweeps):
    """Trials per second of simulated annealing that is held at T = 1. Two lengths take out the set-up."""
    from dwave.samplers.sa.simulated_annealing import simulated_annealing

    couplings = np.load(matrix)
    rows, columns = np.triu_indices(len(couplings), 1)
    problem = (
        np.zeros(len(couplings)),
        rows.astype(np.intc),
        columns.astype(np.intc),
        -couplings[rows, columns],
    )
    seconds = []
    for length in (sweeps // 5, sweeps + sweeps // 5):
        spins, start = np.ones((1, len(couplings)), np.int8), time.process_time()
        simulated_annealing(1, *problem, length, [1.0], 1, spins)
        seconds.append(time.process_time() - start)
    return sweeps * len(couplings) / (seconds[1] - seconds[0])


def mcising(side, temperature, algorithm, moves, draws):
    """Energies and sizes of the magnetization, `moves` apart; and the seconds."""
    from mcising._core import IsingSimulation

    simulation = IsingSimulation(side, 1.0, 0.0, 0.0, 0.0, 1, algorithm)
    simulation.set_spins(np.ones((side, side), np.int8))
    simulation.sweep(100 * moves, temperature=temperature)
    series, start = [], time.process_time()
    for _ in range(draws):
        simulation.sweep(moves, temperature=temperature)
        series.append([simulation.energy(), abs(simulation.magnetization())])
    return series, time.process_time() - start


def spinmc(side, temperature, model, clusters):
    """Wolff clusters per second, with no measuring. It keeps no draws. Two lengths take out the set-up."""
    from spinmc._spinmc import run_from_py

    seconds = []
    for steps in (clusters // 4, clusters + clusters // 4):
        with tempfile.TemporaryDirectory() as folder:
            settings = f"""
                grid.dimensions = [{side}, {side}, 1]
                grid.sublattices = 1
                grid.spin_magnitudes = [1.0]
                grid.periodic_boundary = [true, true, false]
                output = {{ savefile = {json.dumps(str(Path(folder, "out.txt")))}, energy = true }}
                [simulation]
                initial_state = "{"z" if model == "ising" else "x"}"
                boltzmann_constant = 1
                model = "{model}"
                equilibration_steps = {steps}
                measurement_steps = 1
                algorithm = "wolff"
                num_threads = 1
                temperatures = [{temperature}]
                [[exchange]]
                from_sublattice = 0
                to_sublattice = 0
                offsets = [[0, -1, 0], [0, 1, 0], [-1, 0, 0], [1, 0, 0]]
                strength = 1.0
            """
            start = time.process_time()
            run_from_py(settings)
            seconds.append(time.process_time() - start)
            energy = np.loadtxt(Path(folder, "out.txt")).ravel()[1]
    return clusters / (seconds[1] - seconds[0]), energy


if __name__ == "__main__":
    name, arguments = json.loads(sys.argv[1])
    result = {task.__name__: task for task in (dwave, mcising, spinmc)}[name](*arguments)
    print("\n" + json.dumps(result))
