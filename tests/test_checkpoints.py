"""Checkpoints resume to the same bits, and are never overwritten by what does not belong in them."""

import itertools
import json
import threading

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same_draws, contents, interrupt, separations

import nrmc_rs as nr

MODEL = nr.HardDisks(40, 0.55)
OPTIONS = {"draws": 600, "warmup": 32, "interval": 1, "observe": ["pressure", "positions"], "seed": 1}


@pytest.fixture
def folder(tmp_path):
    """The checkpoint of a finished run, with a file of draws."""
    nr.sample(MODEL, **OPTIONS, checkpoint=tmp_path / "run")
    return tmp_path / "run"


def assert_refused(folder, message, call=None, kind=ValueError):
    before = contents(folder)
    with pytest.raises(kind, match=message):
        call() if call else nr.sample(MODEL, **OPTIONS | {"draws": 700}, checkpoint=folder)
    assert contents(folder) == before


@settings(max_examples=20)
@given(
    stages=st.lists(st.integers(7, 20_000), min_size=1, max_size=4),
    replicas=st.sampled_from([1, 2, 5]),
    every=st.integers(1, 7),
)
def test_any_sequence_of_lengths_gives_the_draws_of_one_run(tmp_path_factory, stages, replicas, every):
    observe = ["pressure", "psi6", nr.Observable("positions", every)]
    options = {"replicas": replicas, "interval": 1, "observe": observe, "seed": 1}
    folder, model = tmp_path_factory.mktemp("run"), nr.HardDisks(12, 0.4)
    whole = nr.sample(model, draws=max(stages), **options)
    for draws in stages:
        found = nr.sample(model, draws=draws, **options, checkpoint=folder, checkpoint_every=0.01)
        for name, values in found.items():
            np.testing.assert_array_equal(values, whole[name][:, : draws // whole.every[name]], strict=True)


def test_a_finished_run_is_not_run_again(folder):
    before, again = contents(folder), nr.sample(MODEL, **OPTIONS, checkpoint=str(folder))
    assert_same_draws(again, nr.sample(MODEL, **OPTIONS))
    assert contents(folder) == before


def test_ctrl_c_saves_in_warm_up_and_after(tmp_path):
    options = {"warmup": 150_000, "interval": 300, "draws": 500, "replicas": 2, "threads": 1}
    errors = []
    while not errors or not errors[-1].trace.draws:
        errors.append(interrupt(lambda: nr.sample(MODEL, **options, checkpoint=tmp_path), 0.1)[0])
    assert len(errors) > 1
    # No seed was given, so it is the stored one.
    resumed = nr.sample(MODEL, **options, checkpoint=tmp_path)
    assert_same_draws(resumed, nr.sample(MODEL, **options, seed=errors[0].trace.seed))


def test_a_scan_resumes_grows_and_keeps_points_that_are_left_out(tmp_path):
    models = {"a/../b": MODEL, 0.5: nr.HardDisks(20, 0.5), (1, "x"): nr.HardSpheres(20, 0.2)}
    first = nr.scan(dict(itertools.islice(models.items(), 2)), draws=20, checkpoint=tmp_path)
    nr.scan({(1, "x"): models[1, "x"]}, draws=20, checkpoint=tmp_path)
    whole, plain = nr.scan(models, draws=50, checkpoint=tmp_path), nr.scan(models, draws=50, seed=first.seed)
    for key in models:
        assert_same_draws(whole[key], plain[key])
    assert len(list(tmp_path.glob("*.state"))) == 3


def test_a_large_trace_maps_its_file(tmp_path):
    options = {"warmup": 0, "interval": 1, "replicas": 2, "observe": ["positions", "psi6"], "seed": 1}
    model = nr.HardDisks(5000, 0.3)
    plain = nr.sample(model, draws=900, **options)
    nr.sample(model, draws=3, **options, checkpoint=tmp_path)
    short = nr.sample(model, draws=850, **options, checkpoint=tmp_path)
    long = nr.sample(model, draws=900, **options, checkpoint=tmp_path)
    assert not long["positions"].flags.writeable
    assert_same_draws(long, plain)
    np.testing.assert_array_equal(short["positions"], plain["positions"][:, :850])


def test_a_trace_larger_than_memory_runs_with_a_checkpoint(tmp_path):
    options = OPTIONS | {"draws": 10**11}
    with pytest.raises(MemoryError, match="give a checkpoint"):
        nr.sample(MODEL, **options)
    partial = interrupt(lambda: nr.sample(MODEL, **options, checkpoint=tmp_path), 0.3)[0].trace
    assert partial.draws > 600
    np.testing.assert_array_equal(partial["positions"][:, :600], nr.sample(MODEL, **OPTIONS)["positions"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": nr.HardDisks(40, 0.56)}, "model.packing_fraction is 0.55 there and 0.56 here"),
        ({"model": nr.HardSpheres(40, 0.3)}, 'model.name is "HardDisks" there'),
        ({"sampler": nr.Metropolis()}, 'sampler.name is "EventChain" there and "Metropolis" here'),
        ({"sampler": nr.EventChain(chain_length=3)}, "sampler.chain_length"),
        ({"seed": 2}, "seed is 1 there and 2 here"),
        ({"replicas": 2}, "replicas is 4 there and 2 here"),
        ({"warmup": None}, "warmup is 32 there and null here"),
        ({"interval": 2}, "interval"),
        ({"observe": "pressure"}, "observe is"),
        ({"observe": ["pressure", nr.Observable("positions", every=2)]}, "observables.positions.every"),
        ({"initial": nr.Simulation(MODEL, seed=1)}, "initial"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_settings_are_refused(folder, change, message):
    assert_refused(
        folder, message, lambda: nr.sample(**{"model": MODEL} | OPTIONS | change, checkpoint=folder)
    )


def test_a_scan_does_not_take_the_folder_of_a_run(folder):
    assert_refused(folder, 'call is "sample" there', lambda: nr.scan([MODEL], **OPTIONS, checkpoint=folder))


def test_other_positions_and_diameters_are_refused(tmp_path):
    def run(x=3.0, diameter=1.2):
        model = nr.HardDisks.from_positions([[1, 1], [x, 3]], 5, [1, diameter])
        return nr.sample(model, draws=5, seed=1, checkpoint=tmp_path)

    assert_same_draws(run(), run())
    assert_refused(tmp_path, "model.positions", lambda: run(x=3.1))
    assert_refused(tmp_path, "model.diameters", lambda: run(diameter=1.3))


def test_a_callback_is_known_by_its_results(tmp_path):
    calls = itertools.count()

    def run(k, fails_at=None, **more):
        def wave(positions):
            assert next(calls) != fails_at, "a bug"
            return np.cos(k * positions[:, 0]).sum()

        return nr.sample(MODEL, draws=100, observe=["pressure", wave], seed=1, **more)

    with pytest.raises(AssertionError, match="a bug"):
        run(1.0, fails_at=50, checkpoint=tmp_path)
    assert_refused(tmp_path, "observables.wave.callback_results", lambda: run(2.0, checkpoint=tmp_path))
    assert_same_draws(run(1.0, checkpoint=tmp_path), run(1.0))


def test_callbacks_that_agree_on_a_lattice_are_told_apart(tmp_path):
    model = nr.HardDisks(56, 0.75, "lattice")

    def run(cutoff):
        def contacts(positions):
            return [np.nan, (np.linalg.norm(separations(positions, model.box), axis=1) < cutoff).sum()]

        nr.sample(model, draws=5, observe=contacts, seed=1, checkpoint=tmp_path)

    run(1.01)
    assert_refused(tmp_path, "callback_results", lambda: run(1.03))


@pytest.mark.parametrize("name", ["checkpoint.json", "run.state", "run.1.draws"])
@pytest.mark.parametrize("damage", ["flipped", "cut", "emptied", "deleted"])
def test_damage_is_refused(folder, name, damage):
    data = bytearray((folder / name).read_bytes())
    data[len(data) // 2] ^= 0x80
    (folder / name).write_bytes({"flipped": data, "cut": data[: len(data) // 2]}.get(damage, b""))
    if damage == "deleted":
        (folder / name).unlink()
    assert_refused(folder, "is damaged|has lost its checkpoint.json")


@pytest.mark.parametrize("name", ["checkpoint.json", "run.state"])
def test_a_newer_version_is_refused(folder, name):
    data = (folder / name).read_bytes()
    (folder / name).write_bytes(
        data.replace(b'"version":1', b'"version":2').replace(b'"version": 1', b'"version": 2')
    )
    assert_refused(folder, "from a newer version")


def test_a_checkpoint_in_use_is_refused(tmp_path):
    inside, done = threading.Event(), threading.Event()

    def waits(_):
        if threading.current_thread().name != "holder":
            inside.set()
            done.wait()
        return 0

    options = {"draws": 1, "observe": waits, "checkpoint": tmp_path, "checkpoint_every": 1e3}
    holder = threading.Thread(target=nr.sample, args=[MODEL], kwargs=options, name="holder")
    holder.start()
    try:
        inside.wait()
        assert_refused(tmp_path, "in use by another", kind=BlockingIOError)
    finally:
        done.set()
        holder.join()


def test_other_files_are_left_alone(tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert_refused(tmp_path, "is not a checkpoint")
    assert_refused(tmp_path, "is not a checkpoint", lambda: nr.sample(MODEL, checkpoint=tmp_path / "notes"))


def test_a_path_that_cannot_be_written_fails_before_the_run(tmp_path):
    (tmp_path / "file").touch()
    for path, kind in [
        ("missing/run", FileNotFoundError),
        ("file/run", NotADirectoryError),
        ("x" * 300, OSError),
    ]:
        with pytest.raises(kind, match=path):
            nr.sample(MODEL, warmup=10**12, checkpoint=tmp_path / path)


def test_bad_arguments_leave_no_folder(tmp_path):
    for options in ({"observe": "presure"}, {"checkpoint_every": 0}):
        with pytest.raises(ValueError, match=r"presure|checkpoint_every"):
            nr.sample(MODEL, checkpoint=tmp_path / "run", **options)
    assert contents(tmp_path) == {}


def test_the_documented_format_reads_without_the_package(folder):
    header = json.loads((folder / "run.state").read_bytes().partition(b"\n")[0])
    assert header["sweeps_done"] == [632] * 4
    shape = header["observables"]["positions"]["shape"]
    draws = np.fromfile(folder / "run.1.draws", "<f8").reshape(-1, header["replicas"], *shape)
    np.testing.assert_array_equal(
        draws.swapaxes(0, 1), nr.sample(MODEL, **OPTIONS)["positions"][:, : len(draws)]
    )
