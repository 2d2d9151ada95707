"""LAMMPS as a peer: the Lennard-Jones fluid, and water."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import nrmc_rs as nr

STRIDE = 20
MESH = [
    "pair_style lj/long/coul/long long off 3.0",
    "kspace_style pppm/disp 1e-4",
    "kspace_modify force/disp/real 1e-4 force/disp/kspace 2e-3",
]


def execute(binary, script, folder):
    Path(folder, "in.txt").write_text("\n".join([*script, ""]))
    command = [Path(binary).resolve(), "-in", "in.txt", "-log", "none"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout


def with_water(binary, simulation, pair_terms, commands, folder):
    """Runs commands on a data file of ours, with the SPC/Fw model."""
    nr.io.write(Path(folder, "water.data"), simulation)
    script = [
        "units real",
        "atom_style full",
        "read_data water.data",
        "mass 1 15.9994",
        "mass 2 1.0079",
        *pair_terms,
    ]
    script += ["pair_coeff 1 1 0.1554253 3.165492", "pair_coeff * 2 0 1"]
    script += [
        "bond_style harmonic",
        "bond_coeff 1 529.581 1.012",
        "angle_style harmonic",
        "angle_coeff 1 37.95 113.24",
    ]
    return execute(binary, script + commands, folder)


def water_energy(binary, simulation):
    """By LAMMPS's own Ewald sums, for charges and dispersion."""
    terms = [
        "pair_style lj/long/coul/long long long 9.0",
        "pair_modify table 0 table/disp 0",
        "kspace_style ewald/disp 1e-10",
    ]
    with tempfile.TemporaryDirectory() as folder:
        text = with_water(binary, simulation, terms, ["run 0", "print 'energy: $(pe:%.12g)'"], folder)
    return float(re.search(r"(?m)^energy: (\S+)", text)[1])


def water_dynamics(binary, simulation, picoseconds):
    """Whole molecules, ten times a picosecond; and the seconds. PPPM, real masses and steps of 1 fs."""
    terms = ["pair_style lj/cut/coul/long/opt 9.0", "pair_modify tail yes", "kspace_style pppm 1e-5"]
    commands = [
        "neighbor 1.5 bin",
        "neigh_modify every 1 delay 0 check yes",
        "velocity all create 300 1 mom yes",
        "fix motion all nvt temp 300 300 300",
        "timestep 1",
        "run 1000",
        "dump frames all custom 100 frames.txt xu yu zu",
        "dump_modify frames sort id header no",
        f"run {round(1000 * picoseconds)}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        text = with_water(binary, simulation, terms, commands, folder)
        frames = np.loadtxt(Path(folder, "frames.txt")).reshape(-1, simulation.model.n, 3)
    return frames, loop_seconds(text)


def loop_seconds(text):
    return float(re.findall(r"Loop time of (\S+)", text)[-1])


def run(binary, model, positions, steps, seed, cutoff=None):
    """The energy and the longest density waves' mean square, every `STRIDE` steps; and the seconds.

    The dynamics has a Nose-Hoover thermostat and the time step 0.005.
    """
    side, temperature = model.box[0], model.temperature
    waves = [f"{f}{axis}" for axis in "xyz" for f in ("cos", "sin")]
    script = [
        "units lj",
        f"region cube block 0 {side} 0 {side} 0 {side}",
        "create_box 1 cube",
        *(f"create_atoms 1 single {x} {y} {z} units box" for x, y, z in positions),
        "mass 1 1",
        *(MESH if cutoff is None else [f"pair_style lj/cut/opt {cutoff}"]),
        "pair_coeff 1 1 1 1",
        "neighbor 0.3 bin",
        "neigh_modify every 1 delay 0 check yes",
        f"velocity all create {temperature} {seed} mom yes",
        f"fix motion all nvt temp {temperature} {temperature} 0.5",
        "run 400",
        *(f"variable {wave} atom {wave[:3]}({2 * np.pi / side}*{wave[3]})" for wave in waves),
        f"compute waves all reduce sum {' '.join(f'v_{wave}' for wave in waves)}",
        f"fix draws all ave/time {STRIDE} 1 {STRIDE} c_thermo_pe c_waves[*] file draws.txt format ' %.12g'",
        f"run {steps}",
    ]
    with tempfile.TemporaryDirectory() as folder:
        text = execute(binary, script, folder)
        draws = np.loadtxt(Path(folder, "draws.txt"))
    return draws[:, 1], np.mean(draws[:, 2:] ** 2, axis=1), loop_seconds(text)
