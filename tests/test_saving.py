"""Simulations and traces that are saved, loaded and joined by hand."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import SAMPLERS, assert_same_draws, contents

import nrmc_rs as nr

MODEL = nr.HardDisks(30, 0.5)
MIXTURE = nr.HardSpheres.from_positions([[1, 1, 1], [3, 3, 3], [1, 3, 1]], [4, 5, 6], [1, 1.5, 0.5])
KINDS = {
    "simulation": (lambda model: nr.Simulation(model, seed=1), nr.Simulation.load),
    "trace": (lambda model: nr.sample(model, draws=50, seed=1), nr.Trace.load),
}
each_kind = pytest.mark.parametrize(("make", "load"), KINDS.values(), ids=KINDS)


@each_kind
@pytest.mark.parametrize("model", [MIXTURE, nr.HardDisks(9, 0.3, (2, 1), start="lattice")], ids=str)
def test_the_model_comes_back(make, load, model, tmp_path):
    make(model).save(tmp_path / "saved")
    assert load(str(tmp_path / "saved")).model == model
    assert list(contents(tmp_path)) == ["saved"]


@each_kind
def test_damage_is_refused_or_harmless(make, load, tmp_path):
    original, path = make(MODEL), tmp_path / "saved"
    original.save(path)
    data = path.read_bytes()
    for place in range(0, len(data), 13):
        for damaged in (data[:place], data[:place] + bytes([data[place] ^ 0x55]) + data[place + 1 :]):
            path.write_bytes(damaged)
            try:
                loaded = load(path)
            except ValueError as error:
                assert "damaged" in str(error) or "newer version" in str(error)  # noqa: PT017
            else:
                # A zip file has fields that nothing reads.
                assert_same_draws(loaded, original)


@each_kind
def test_paths(make, load, tmp_path):
    original = make(MODEL)
    with pytest.raises(FileNotFoundError, match="missing"):
        original.save(tmp_path / "missing" / "saved")
    with pytest.raises(OSError, match="not a regular file"):
        original.save(tmp_path)
    with pytest.raises(FileNotFoundError, match="nothing"):
        load(tmp_path / "nothing")
    (tmp_path / "target").touch(0o600)
    (tmp_path / "link").symlink_to("target")
    original.save(tmp_path / "link")
    assert load(tmp_path / "target").model == MODEL
    assert (tmp_path / "target").stat().st_mode & 0o777 == 0o600


def test_a_failed_save_leaves_the_earlier_file(tmp_path):
    trace = nr.sample(MODEL, draws=5, seed=1)
    trace.save(tmp_path / "trace")
    before = contents(tmp_path)
    trace.stats["odd"] = np.array([object()])
    with pytest.raises(ValueError, match="pickle"):
        trace.save(tmp_path / "trace")
    assert contents(tmp_path) == before


def test_a_newer_trace_is_refused(tmp_path):
    np.savez(tmp_path / "new.npz", header=json.dumps({"format": "nrmc trace", "version": 2}).encode())
    with pytest.raises(ValueError, match="newer version"):
        nr.Trace.load(tmp_path / "new.npz")


def test_a_simulation_refuses_another_model(tmp_path):
    nr.Simulation(MODEL).save(tmp_path / "saved")
    assert nr.Simulation.load(tmp_path / "saved", model=MODEL).model is MODEL
    with pytest.raises(ValueError, match=r"model\.n is 30 there and 31 here"):
        nr.Simulation.load(tmp_path / "saved", model=nr.HardDisks(31, 0.5))


def test_concat_of_a_continued_run():
    options = {"draws": 400, "warmup": 0, "interval": 1, "observe": ["pressure", "unwrapped_positions"]}
    parts = [nr.sample(MODEL, **options, seed=1)]
    for seed in (2, 3):
        parts.append(nr.sample(MODEL, **options, seed=seed, initial=parts[-1]))
    whole = nr.Trace.concat(parts)
    np.testing.assert_array_equal(whole["pressure"], np.hstack([part["pressure"] for part in parts]))
    np.testing.assert_array_equal(whole.stats["events"], sum(part.stats["events"] for part in parts))
    np.testing.assert_array_equal(whole.last, parts[-1].last)
    assert np.abs(np.diff(whole["unwrapped_positions"], axis=1)).max() < 0.7 * MODEL.box[0]
    assert (whole.model, whole.interval, whole.seed) == (MODEL, 1, None)


def test_concat_refuses_unwrapped_positions_that_end_early():
    observe = nr.Observable("unwrapped_positions", every=200)
    even, odd = (nr.sample(MODEL, draws=draws, observe=observe, seed=1) for draws in (200, 390))
    assert (
        nr.Trace.concat([even, nr.sample(MODEL, draws=200, observe=observe, seed=1, initial=even)]).draws
        == 400
    )
    with pytest.raises(ValueError, match="must divide the draws"):
        nr.Trace.concat([odd, nr.sample(MODEL, draws=200, observe=observe, initial=odd)])


def test_concat_of_independent_runs():
    parts = [nr.sample(MODEL, draws=20, replicas=replicas, seed=replicas) for replicas in (1, 2)]
    whole = nr.Trace.concat(parts, along="replicas")
    np.testing.assert_array_equal(whole["psi6"], np.vstack([part["psi6"] for part in parts]))
    assert len(whole.last) == len(whole.stats["events"]) == 3
    with pytest.raises(ValueError, match="begin with the same draws"):
        nr.Trace.concat([whole, parts[1]], along="replicas")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": nr.HardDisks(30, 0.4)}, "differ in their model"),
        ({"observe": "pressure"}, "differ in their observables"),
        ({"replicas": 2}, "number of replicas"),
        ({"seed": 1, "draws": 30}, "begin with the same draws"),
    ],
)
def test_concat_refuses_what_does_not_belong_together(change, message):
    other = nr.sample(**{"model": MODEL, "draws": 20, "seed": 2} | change)
    with pytest.raises(ValueError, match=message):
        nr.Trace.concat([nr.sample(MODEL, draws=20, seed=1), other])


# Files of format version 1, with the values that they held in expected.npz. Never write them again.
VERSION_1 = Path(__file__).parent / "formats" / "version_1"
STORED = {"warmup": 16, "interval": 1, "replicas": 2, "observe": ["psi6", "positions"], "seed": 1}


@pytest.fixture(scope="module")
def expected():
    with np.load(VERSION_1 / "expected.npz") as arrays:
        return dict(arrays)


@pytest.mark.parametrize("draws", [420, 900])
def test_a_checkpoint_of_version_1_opens_whole_and_extends(tmp_path, expected, draws):
    shutil.copytree(VERSION_1 / "checkpoint", tmp_path / "run")
    trace = nr.sample(nr.HardDisks(20, 0.5), draws=draws, **STORED, checkpoint=tmp_path / "run")
    np.testing.assert_array_equal(trace["psi6"][:, :420], expected["psi6"])
    np.testing.assert_array_equal(trace["positions"][:, 19:420:20], expected["positions"])
    assert len(np.unique(trace["psi6"])) == 2 * draws


def test_a_trace_of_version_1_opens_whole(expected):
    trace = nr.Trace.load(VERSION_1 / "trace.npz")
    np.testing.assert_equal(dict(trace), {name: expected[name] for name in ("pressure", "rdf")})
    assert (trace.model, trace.sampler, trace.seed) == (MIXTURE, nr.EventChain("newtonian"), 1)
    assert (trace.every["rdf"], trace.coords["r"].tolist()) == (2, [0.25, 0.75, 1.25, 1.75])


def test_a_checkpoint_of_version_1_resumes_in_warm_up(tmp_path):
    shutil.copytree(VERSION_1 / "warming_up", tmp_path / "run")
    curve = nr.scan({"dense": nr.HardDisks(870, 0.68)}, draws=600, replicas=2, checkpoint=tmp_path / "run")
    pressure = curve["dense"].estimate("pressure")
    assert curve.seed == 5
    assert abs(pressure.mean - 8.513249) < 4 * pressure.error < 0.05


@pytest.mark.parametrize(
    "path", sorted((VERSION_1 / "thermal").glob("*.simulation")), ids=lambda path: path.stem
)
def test_models_with_an_energy_of_version_1_open_whole(path):
    simulation, known = (
        nr.Simulation.load(path),
        json.loads(path.with_name("expected.json").read_text())[path.stem],
    )
    assert simulation.observe("energy") == pytest.approx(known["energy"], abs=1e-7)
    assert {name: simulation.stats[name] for name in known["stats"]} == known["stats"]
    simulation.run(4)
    assert simulation.stats["events"] > known["stats"]["events"]


@pytest.mark.parametrize("name", SAMPLERS)
def test_a_simulation_of_version_1_goes_on_where_it_stood(name, expected):
    simulation = nr.Simulation.load(VERSION_1 / f"{name}.simulation")
    simulation.run(1)
    np.testing.assert_allclose(simulation.observe("unwrapped_positions"), expected[name], atol=1e-9)


def test_a_ladder_of_version_1_resumes(tmp_path):
    shutil.copytree(VERSION_1 / "ladder", tmp_path / "run")
    ends = [nr.XY(nr.NearestNeighbor(8), temperature) for temperature in (1, 2)]
    ladder = nr.parallel_tempering(ends, nr.Cluster(), replicas=2, draws=2000, checkpoint=tmp_path / "run")
    energy = ladder[0].estimate("energy")
    assert ladder.seed == 5
    assert abs(energy.mean + 3.59108116) < 4 * energy.error < 0.15


def test_weighted_draws_and_a_flow_of_version_1_open_whole():
    annealed = nr.Annealed.load(VERSION_1 / "annealed.npz")
    assert annealed["energy"].shape == (8, 50)
    assert annealed.log_z.mean == pytest.approx(16.59, abs=0.1)
    weighted = nr.flows.Flow.load(VERSION_1 / "flow.npz").importance_sample(seed=1, check=False)
    assert weighted.log_z.mean == pytest.approx(16.59, abs=0.02)
    assert weighted.ess > 10_000
