"""GROMACS as a peer: flexible SPC/Fw water, on one thread."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

# In kJ/mol and nm.
TOPOLOGY = """
[ defaults ]
1 2
[ atomtypes ]
OW 15.9994 0 A 0.3165492 0.6502995
HW 1.0079 0 A 0 0
[ moleculetype ]
SOL 2
[ atoms ]
1 OW 1 SOL OW 1 -0.82
2 HW 1 SOL HW1 1 0.41
3 HW 1 SOL HW2 1 0.41
[ bonds ]
1 2 1 0.1012 443153.38
1 3 1 0.1012 443153.38
[ angles ]
2 1 3 1 113.24 317.5656
[ system ]
water
[ molecules ]
SOL {molecules}
"""
SETTINGS = {
    "dt": 0.001,
    "coulombtype": "PME",
    "rcoulomb": 0.85,
    "rvdw": 0.85,
    "DispCorr": "Ener",
    "tcoupl": "v-rescale",
    "tc-grps": "System",
    "tau-t": 0.3,
    "ref-t": 300,
    "gen-vel": "yes",
    "gen-temp": 300,
    "gen-seed": 1,
    "ld-seed": 1,
    "nstxout-compressed": 100,
}


def water_dynamics(binary, simulation, picoseconds):
    """Whole molecules, ten times a picosecond; and the seconds. PME, real masses and steps of 1 fs."""
    model, names = simulation.model, ["OW", "HW1", "HW2"]
    atoms = [
        f"{k // 3 + 1:5}SOL  {names[k % 3]:>5}{k + 1:5}{x:8.3f}{y:8.3f}{z:8.3f}"
        for k, (x, y, z) in enumerate(simulation.observe("unwrapped_positions") / 10)
    ]
    settings = SETTINGS | {"nsteps": round(1000 * picoseconds)}
    files = {
        "conf.gro": "\n".join(["water", str(model.n), *atoms, " ".join(map(str, model.box / 10)), ""]),
        "topol.top": TOPOLOGY.format(molecules=model.molecules),
        "grompp.mdp": "".join(f"{key} = {value}\n" for key, value in settings.items()),
    }
    # The one warning is that the bonds' period is below ten steps.
    commands = ["grompp -maxwarn 1", "mdrun -nt 1", "traj -f traj_comp.xtc -ox frames.xvg -xvg none -nopbc"]
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text)
        for command in commands:
            words = [Path(binary).resolve(), *command.split()]
            subprocess.run(words, cwd=folder, input="0\n", capture_output=True, text=True, check=True)
        seconds = float(re.search(r"Time:\s+(\S+)", Path(folder, "md.log").read_text())[1])
        frames = 10 * np.loadtxt(Path(folder, "frames.xvg"))[:, 1:].reshape(-1, model.molecules, 3, 3)
    frames -= model.box * np.round((frames - frames[:, :, :1]) / model.box)
    return frames.reshape(len(frames), -1, 3), seconds
