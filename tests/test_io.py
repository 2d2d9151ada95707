"""The field's formats: our own files, and files as other programs write them."""

import sys

import ase.io
import gsd.hoomd
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import HARD, closest, contents

import nrmc_rs as nr

SUFFIXES = ["gsd", "xyz", "data"]


@settings(max_examples=60)
@given(
    suffix=st.sampled_from(SUFFIXES),
    dim=st.sampled_from([2, 3]),
    n=st.integers(1, 30),
    seed=st.integers(0, 99),
)
def test_a_frame_comes_back(tmp_path_factory, suffix, dim, n, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("io") / f"a b@1.{suffix}"
    box, types = rng.uniform(1, 30, dim), rng.permutation(np.arange(n) % 3)
    names = [("O", "H", "C"), ("big", "A", "2")][seed % 2][: types.max() + 1]
    frame = nr.io.Frame(
        rng.normal(size=(n, dim)) * 40, box, 1 + types / 4, types, rng.normal(size=n) * (seed % 3), names
    )
    nr.io.write(path, frame)
    found = nr.io.read(path)
    assert np.all((found.positions >= 0) & (found.positions < found.box))
    for name in ("box", "unwrapped_positions", "diameters", "types", "charges"):
        np.testing.assert_allclose(
            getattr(found, name), getattr(frame, name), rtol=2e-7, atol=1e-5, strict=True
        )
    assert found.type_names == names


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "model", [nr.HardDisks(2016, 0.90689, "lattice"), nr.HardSpheres(864, 0.74047)], ids=str
)
def test_a_dense_configuration_loads_and_runs(tmp_path, suffix, model):
    dense = nr.Simulation(model, seed=1)
    dense.run(30)
    nr.io.write(tmp_path / f"dense.{suffix}", dense.configuration.astype(np.float32), model.box)
    frame = nr.io.read(tmp_path / f"dense.{suffix}")
    assert closest(frame.positions, frame.box, frame.diameters) < 1
    loaded = nr.Simulation(
        HARD[frame.dim].from_positions(frame.positions, frame.box, frame.diameters), seed=1
    )
    loaded.run(5)
    assert closest(loaded.configuration, frame.box, frame.diameters) >= 1 - 1e-10
    with pytest.raises(ValueError, match="overlap"):
        HARD[frame.dim].from_positions(frame.positions, frame.box, 1.001)


@pytest.mark.parametrize("suffix", ["gsd", "xyz"])
def test_a_trajectory(tmp_path, suffix):
    model, path = nr.HardDisks(12, 0.3), tmp_path / f"run.{suffix}"
    trace = nr.sample(model, draws=6, interval=30, observe="unwrapped_positions", seed=1)
    nr.io.write(path, trace, replica=2)
    for frame in (0, 3, -1, -6):
        found = nr.io.read(path, frame).unwrapped_positions
        np.testing.assert_allclose(found, trace["unwrapped_positions"][2, frame], atol=1e-4)
    for frame in (6, -7):
        with pytest.raises(ValueError, match=f"no frame {frame}"):
            nr.io.read(path, frame)


def test_a_frame_is_a_start_and_takes_new_diameters(tmp_path):
    frame = nr.io.Frame([[1, 1], [3, 3]], 5)
    simulation = nr.Simulation(nr.HardDisks(2, np.pi / 50), initial=frame)
    np.testing.assert_allclose(simulation.configuration, frame.positions)
    nr.io.write(tmp_path / "a.data", frame, diameters=[1.4, 1])
    assert nr.io.read(tmp_path / "a.data").diameters.tolist() == [1.4, 1]


def hoomd_file(path, box, positions, **particles):
    frame = gsd.hoomd.Frame()
    frame.configuration.box, frame.particles.N, frame.particles.position = box, len(positions), positions
    vars(frame.particles).update(particles)
    with gsd.hoomd.open(path, "w") as file:
        file.append(frame)
    return path


def test_hoomd_s_centred_boxes_images_and_shapes(tmp_path):
    shapes = [{"type": "Sphere", "diameter": 0.5}, {"type": "Sphere", "diameter": 2.0}]
    particles = {
        "image": [[0, 0, 0], [-1, 2, 0]],
        "types": ["s", "l"],
        "typeid": [1, 0],
        "type_shapes": shapes,
    }
    frame = nr.io.read(
        hoomd_file(tmp_path / "a.gsd", [4, 6, 0, 0, 0, 0], [[-2, 1, 0], [1.5, -2.5, 0]], **particles)
    )
    assert frame.positions.tolist() == [[0, 4], [3.5, 0.5]]
    assert frame.unwrapped_positions.tolist() == [[0, 4], [-0.5, 12.5]]
    assert (frame.box.tolist(), frame.diameters.tolist(), frame.type_names) == ([4, 6], [2, 0.5], ("s", "l"))


def test_what_we_write_is_inside_hoomd_s_box(tmp_path):
    box = np.array([10.1, 7.3])
    nr.io.write(tmp_path / "a.gsd", [[0, 0], np.nextafter(box, 0)], box)
    with gsd.hoomd.open(tmp_path / "a.gsd") as file:
        frame = file[0]
    half, positions = frame.configuration.box[:2] / 2, frame.particles.position[:, :2]
    assert frame.configuration.dimensions == 2
    assert np.all((-half <= positions) & (positions < half))


XYZ = """2
Lattice="4 0 0 0 6 0 0 0 5" Origin="-2 -3 -2.5" Properties=species:S:1:pos:R:3:Radius:R:1:charge:R:1
Big -2.0 1.0 0.5 1.0 -1.0
A 5.5 -2.5 1.5 0.25 1.0
"""
LAMMPS = """LAMMPS data file via write_data

2 atoms
200 atom types

-2 2 xlo xhi
-3 3 ylo yhi
-0.5 0.5 zlo zhi

Atoms # charge

2 1 1.0 1.5 -2.5 0 1 0 0
1 200 -1.0 -2.0 1.0 0 0 0 0
"""


@pytest.mark.parametrize(
    "save",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace(" 1", "\t1").encode(),
    ],
    ids=["plain", "windows", "tabs"],
)
def test_text_files_of_other_programs(tmp_path, save):
    (tmp_path / "a.XYZ").write_bytes(save(XYZ))
    frame = nr.io.read(tmp_path / "a.XYZ")
    assert frame.positions.tolist() == [[0, 4, 3], [3.5, 0.5, 4]]
    assert (frame.diameters.tolist(), frame.charges.tolist()) == ([2, 0.5], [-1, 1])
    assert [frame.type_names[k] for k in frame.types] == ["Big", "A"]
    (tmp_path / "data.disks").write_bytes(save(LAMMPS))
    frame = nr.io.read(tmp_path / "data.disks")
    np.testing.assert_allclose(frame.unwrapped_positions, [[0, 4], [7.5, 0.5]], atol=1e-14)
    assert (frame.box.tolist(), frame.types.tolist(), frame.charges.tolist()) == ([4, 6], [199, 0], [-1, 1])


@pytest.mark.parametrize(("name", "format"), [("a.xyz", "extxyz"), ("a.lmp", "lammps-data")])
def test_a_plane_in_a_deep_box_needs_its_dimension(tmp_path, name, format):
    ase.io.write(
        tmp_path / name, ase.Atoms("H2", [[1, 1, 2], [3, 1, 2]], cell=[4, 4, 4], pbc=True), format=format
    )
    with pytest.raises(ValueError, match="dim=2 or dim=3"):
        nr.io.read(tmp_path / name)
    assert [nr.io.read(tmp_path / name, dim=dim).positions.shape for dim in (2, 3)] == [(2, 2), (2, 3)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xyz", XYZ.replace("0 0 6 0", "0 1 6 0"), "tilted"),
        ("a.data", LAMMPS.replace("zhi\n", "zhi\n0.5 0 0 xy xz yz\n"), "tilted"),
        ("a.xyz", "1\nwater\nO 0 0 0\n", "has no box"),
        ("a.xyz", XYZ.replace("Origin", 'pbc="T F T" Origin'), "not periodic"),
        ("a.xyz", XYZ.replace("5.5", "nan"), "particle 1"),
        ("a.xyz", XYZ.replace("5.5", "5,5"), "5,5"),
        ("a.xyz", XYZ + "\n" + XYZ, "line 5 is blank"),
        ("a.xyz", XYZ[:-25], "cannot read"),
        ("a.data", LAMMPS[: LAMMPS.index("1 200")], "ends before its last atom"),
        (
            "a.data",
            LAMMPS[: LAMMPS.index(" # charge")] + "\n\n1 1 2 1 0 0 0\n2 1 1 1 2 2 0\n",
            "'full' or 'sphere'",
        ),
        ("a.data", "", "cannot read"),
        ("a.gsd", "text", "cannot read .* as gsd"),
        ("a.pdb", "", "cannot tell the format"),
    ],
)
def test_refusals_name_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        nr.io.read(tmp_path / name)


def test_gsd_files_that_are_refused(tmp_path):
    with pytest.raises(ValueError, match="tilted"):
        nr.io.read(hoomd_file(tmp_path / "a.gsd", [4, 4, 4, 0, 0, 0.1], [[0, 0, 0]]))
    with pytest.raises(ValueError, match="shape Polygon"):
        nr.io.read(
            hoomd_file(tmp_path / "a.gsd", [4, 4, 0, 0, 0, 0], [[0, 0, 0]], type_shapes=[{"type": "Polygon"}])
        )
    with pytest.raises(FileNotFoundError):
        nr.io.read(tmp_path / "b.gsd")


@pytest.mark.parametrize(
    ("suffix", "source", "message"),
    [
        *((suffix, nr.io.Frame([[1, 1]], 3, type_names=["a\nb"]), "type names") for suffix in SUFFIXES),
        ("data", [nr.io.Frame([[1, 1]], 3)] * 2, "holds one configuration"),
        ("data", nr.io.Frame(np.ones((20, 2)), 3, np.linspace(1, 2, 20)), "each of one diameter"),
        ("xyz", nr.io.Frame([[0, 0]], 1e-9), "eight decimals"),
        ("gsd", [[1, 1]], "need a box"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_the_old_file_stays(tmp_path, suffix, source, message):
    (tmp_path / f"a.{suffix}").write_text("old")
    with pytest.raises(ValueError, match=message):
        nr.io.write(tmp_path / f"a.{suffix}", source)
    assert contents(tmp_path) == {f"a.{suffix}": b"old"}


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gsd.hoomd", None)
    with pytest.raises(ImportError, match=r"nrmc_rs\[io\]"):
        nr.io.write(tmp_path / "a.gsd", [[1, 1]], 3)


def test_frames_start_a_mixture_only_in_its_own_order(tmp_path):
    model = nr.Particles(8, 0.3, types=[0, 1] * 4)
    nr.io.write(path := tmp_path / "biased.gsd", nr.Simulation(nr.Biased(model, nr.Distance(0, 1), 1.5, 1)))
    frame, options = nr.io.read(path), {"draws": 1, "warmup": 0, "interval": 1, "replicas": 2, "seed": 1}
    runs = [nr.sample(model, initial=start, **options) for start in ([frame, frame], frame.positions)]
    np.testing.assert_allclose(runs[0].last, runs[1].last, atol=1e-3)
    with pytest.raises(ValueError, match="other types"):
        nr.sample(nr.Particles(8, 0.3, types=[0] * 4 + [1] * 4), initial=frame)
    with pytest.raises(TypeError, match="no path"):
        nr.sample(model, initial=path)
