"""What every model and sampler pair of the catalogue in src/catalog.rs promises."""

import copy
import json
import pickle

import numpy as np
import pytest
from support import assert_same_draws, interrupt

import nrmc_rs as nr


def built(name, **arguments):
    if "interactions" in arguments:
        arguments["interactions"] = [built(**term) for term in arguments["interactions"]]
    for part in {"couplings", "model", "along"} & set(arguments):
        arguments[part] = built(**arguments[part])
    return getattr(nr, name)(**arguments)


PAIRS = [tuple(built(**description) for description in json.loads(pair)) for pair in nr._core.catalog()]
pytestmark = pytest.mark.parametrize(("model", "sampler"), PAIRS, ids=str)


def assert_go_on_alike(a, b):
    for simulation in (a, b):
        simulation.run(20)
    np.testing.assert_array_equal(a.configuration, b.configuration)
    assert (a.stats, a.seed, a.model, a.sampler) == (b.stats, b.seed, b.model, b.sampler)
    for name in a.model.observables:
        np.testing.assert_array_equal(a.observe(name), b.observe(name))


def test_the_seed_alone_decides(model, sampler):
    first, *others = (nr.sample(model, sampler, draws=30, seed=1, threads=threads) for threads in (1, 2, 5))
    for other in others:
        assert_same_draws(first, other)
    assert not np.array_equal(first.last, nr.sample(model, sampler, draws=30, seed=2).last)


def test_observing_does_not_disturb(model, sampler):
    traces = [nr.sample(model, sampler, draws=10, observe=names, seed=1) for names in ([], model.observables)]
    np.testing.assert_array_equal(traces[0].last, traces[1].last)


def test_an_interrupted_simulation_goes_on_unchanged(model, sampler, tmp_path):
    broken, unbroken = (nr.Simulation(model, sampler, seed=1) for _ in range(2))
    interrupt(lambda: broken.run(10**9), 0.02)
    broken.save(tmp_path / "paused")
    unbroken.run(broken.stats["sweeps"])
    assert_go_on_alike(nr.Simulation.load(tmp_path / "paused"), copy.deepcopy(unbroken))
    assert_go_on_alike(broken, unbroken)


def test_a_checkpointed_run_resumes_and_extends(model, sampler, tmp_path):
    options = {"observe": model.observables, "replicas": 2, "seed": 1}
    kept = {"checkpoint": tmp_path / "run", "checkpoint_every": 0.003}
    nr.sample(model, sampler, draws=7, **options, **kept)
    assert_same_draws(*(nr.sample(model, sampler, draws=150, **options, **more) for more in (kept, {})))


def test_a_saved_simulation_goes_on_alike_unless_reseeded(model, sampler, tmp_path):
    original = nr.Simulation(model, sampler, seed=1)
    original.warm_up(16)
    original.save(tmp_path / "state")
    same, twin, other, twin_again = (nr.Simulation.load(tmp_path / "state", seed=k) for k in (None, 1, 2, 1))
    np.testing.assert_array_equal(other.configuration, original.configuration)
    assert_go_on_alike(original, same)
    assert_go_on_alike(twin, twin_again)
    other.run(20)
    assert len({one.configuration.tobytes() for one in (same, twin, other)}) == 3


def test_pickle_and_repr(model, sampler):
    for value in (model, sampler):
        for other in (pickle.loads(pickle.dumps(value)), eval(repr(value), vars(nr))):
            assert other == value
            assert hash(other) == hash(value)
    simulation, trace = nr.Simulation(model, sampler, seed=1), nr.sample(model, sampler, draws=5, seed=1)
    assert_go_on_alike(pickle.loads(pickle.dumps(simulation)), simulation)
    assert_same_draws(pickle.loads(pickle.dumps(trace)), trace)
    assert all(repr(model) in repr(one) and repr(trace.sampler) in repr(one) for one in (simulation, trace))
    # The model fills in open choices, and changes none that was made.
    given = {name: value for name, value in sampler._arguments.items() if value is not None}
    assert trace.sampler == type(sampler)(**trace.sampler._arguments | given) == simulation.sampler


def test_a_saved_trace_comes_back_whole(model, sampler, tmp_path):
    trace = nr.sample(model, sampler, draws=5, observe=model.observables, seed=1)
    trace.save(tmp_path / "trace")
    loaded = nr.Trace.load(tmp_path / "trace")
    assert_same_draws(loaded, trace)
    assert (loaded.model, loaded.sampler, loaded.axes, loaded.every) == (
        model,
        trace.sampler,
        trace.axes,
        trace.every,
    )
    np.testing.assert_equal((loaded.coords, loaded.stats), (trace.coords, trace.stats))
