"""What every model and sampler pair promises."""

import pickle

import numpy as np
import pytest
from support import SAMPLERS, assert_same_draws

import nrmc_rs as nr

MODELS = [nr.HardDisks(50, 0.6), nr.HardSpheres(100, 0.35)]
pytestmark = pytest.mark.parametrize(
    ("model", "sampler"), [(model, sampler) for model in MODELS for sampler in SAMPLERS.values()], ids=str
)


def test_the_seed_alone_decides(model, sampler):
    first, *others = (nr.sample(model, sampler, draws=30, seed=1, threads=threads) for threads in (1, 2, 5))
    for other in others:
        assert_same_draws(first, other)
    assert not np.array_equal(first.last, nr.sample(model, sampler, draws=30, seed=2).last)


def test_observing_does_not_disturb(model, sampler):
    traces = [nr.sample(model, sampler, draws=10, observe=names, seed=1) for names in ([], model.observables)]
    np.testing.assert_array_equal(traces[0].last, traces[1].last)


def test_pickle_and_repr(model, sampler):
    for value in (model, sampler):
        for copy in (pickle.loads(pickle.dumps(value)), eval(repr(value), vars(nr))):
            assert copy == value
            assert hash(copy) == hash(value)
    trace = nr.sample(model, sampler, draws=5, seed=1)
    assert_same_draws(pickle.loads(pickle.dumps(trace)), trace)
