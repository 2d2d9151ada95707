"""Densities as users meet them: their input, their cost, their files, and functions that misbehave."""

import ctypes
import math
import pickle
import time
import traceback

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special
from support import assert_same_draws, interrupt

import nrmc_rs as nr


def bell(x):
    return -0.5 * x @ x, -x


def table(n, columns=3, seed=1):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, columns))
    return X, rng.random(n) < special.expit(X.sum(1))


X, Y = table(40)


@settings(max_examples=40)
@given(st.integers(1, 60), st.integers(1, 6), st.floats(-6, 9), st.booleans(), st.integers(0, 99))
def test_any_regression_has_its_energy_and_keeps_its_bounds(n, columns, digits, intercept, seed):
    X, y = table(n, columns, seed)
    X[:, 0] *= 10**digits
    X[:, -1] = X[:, 0] if seed % 4 == 0 else X[:, -1]
    model = nr.LogisticRegression(X, y, 3, intercept, temperature=1 + seed % 3)
    for process in (nr.ForwardEventChain, nr.ZigZag):
        trace = nr.sample(model, process(), draws=20, warmup=8, interval=1, replicas=1, seed=seed)
        x = trace["x"][0]
        predictors = x @ np.c_[np.ones((n, int(intercept))), X].T * (1 - 2.0 * y)
        energies = np.logaddexp(0, predictors).sum(1) + (x**2).sum(1) / 18
        np.testing.assert_allclose(
            [trace["energy"][0], model.energy(x)], [energies] * 2, rtol=1e-4, atol=1e-4
        )


def test_the_cost_of_a_draw_does_not_grow_with_the_rows():
    models = [nr.LogisticRegression(*table(n, 5)) for n in (2000, 200_000)]
    few, many = (nr.sample(model, warmup=128, interval=1, seed=1) for model in models)
    assert all(model.is_subsampled for model in models)
    assert many.stats["proposals"].sum() < few.stats["proposals"].sum() < 400_000
    assert (list(few), list(many)) == (["x", "energy"], ["x"])
    assert not nr.LogisticRegression(X, X[:, 0] > 0).is_subsampled


def test_a_far_start_comes_home_from_outside_the_ball():
    model = nr.LogisticRegression(*table(20_000))
    far, near = (nr.sample(model, initial=start, seed=1).estimate("x") for start in (np.full(3, -3.0), None))
    assert np.all(far.reliable & (abs(far.mean - near.mean) < 4 * np.hypot(far.error, near.error)))


def test_frames_and_labels_of_any_type_give_the_draws_of_plain_numbers():
    plain = np.c_[X[:, 0], X[:, 1] > 0, np.round(X[:, 2])]
    frame = pd.DataFrame(
        {"dose": plain[:, 0], "male": plain[:, 1] > 0, "visits": pd.array(plain[:, 2], "Int64")}
    )
    expected = nr.sample(nr.LogisticRegression(plain, Y * 1.0, intercept=True), draws=9, seed=1)
    graded = pd.Categorical(np.where(Y, "high", "low"), ["low", "high"], ordered=True)
    for labels in (
        pd.Series(Y),
        pd.Series(graded),
        2 * Y - 1,
        np.where(Y, "yes", "no"),
        pd.DataFrame(Y + 1),
        list(Y),
    ):
        trace = nr.sample(nr.LogisticRegression(frame, labels, intercept=True), draws=9, seed=1)
        assert_same_draws(trace, expected)
    assert list(trace.summary()) == ["x[intercept]", "x[dose]", "x[male]", "x[visits]", "energy"]
    np.testing.assert_array_equal(trace.to_xarray()["x"].sel(coefficient="male"), trace["x"][..., 2])


def test_a_sparse_precision_is_the_dense_one():
    precision = np.linalg.inv(np.cov(X.T))
    dense, thin = (nr.Gaussian(2, precision=one) for one in (precision, sparse.csr_array(precision)))
    assert_same_draws(*(nr.sample(model, draws=9, seed=1) for model in (dense, thin)))
    np.testing.assert_allclose(thin.energy(X), np.einsum("ni,ij,nj->n", X - 2, precision, X - 2) / 2)
    assert pickle.loads(pickle.dumps(thin)) == thin


def test_a_precision_too_tangled_to_factorise_runs_on_the_queue():
    n, rng = 20_000, np.random.default_rng(1)
    links = sparse.coo_array((np.ones(5 * n), rng.integers(n, size=(2, 5 * n))), (n, n))
    laplacian = sparse.csgraph.laplacian(links + links.T)
    trace = nr.sample(
        nr.Gaussian(precision=laplacian + 5 * sparse.eye(n)),
        draws=2,
        warmup=4,
        interval=1,
        replicas=1,
        seed=1,
    )
    assert (trace.sampler.local, trace.sampler.preconditioner) == (True, "diagonal")
    with pytest.raises(ValueError, match="positive definite"):
        nr.Gaussian(precision=laplacian - 0.01 * sparse.eye(n))


def test_warm_up_finds_scales_and_correlations():
    rng = np.random.default_rng(1)
    root = (
        np.linalg.qr(rng.standard_normal((20, 20)))[0]
        * np.geomspace(1, 300, 20)[:, None]
        * np.geomspace(1e-3, 1e3, 20)
    )

    def function(x):
        return -0.5 * (z := root @ (x - 5)) @ z, -z @ root

    trace = nr.sample(nr.LogDensity(function, np.zeros(20)), seed=1)
    assert trace.stats["proposals"].sum() < 40 * trace.estimate("x").ess.min()
    assert abs(trace.estimate("energy").mean - 10) < 4 * trace.estimate("energy").error < 0.6


def with_nan(values):
    return np.where(np.arange(values.size).reshape(values.shape) == 7, np.nan, values)


def pointer(result, *arguments):
    return ctypes.CFUNCTYPE(result, *arguments)(lambda *_: None)


DOUBLES = [ctypes.POINTER(ctypes.c_double)] * 3
REFUSED = [
    (lambda: nr.Gaussian(precision=[[1, 2], [2, 1]]), "positive definite"),
    (lambda: nr.Gaussian(precision=[[0.1, 0.3], [0.3, 0.9]]), "positive definite"),
    (lambda: nr.Gaussian(precision=sparse.diags([1.0, 0.0])), r"positive definite.*\(1, 1\) is 0"),
    (lambda: nr.Gaussian(precision=[[1, 0.2], [0.3, 1]]), "must be symmetric"),
    (lambda: nr.Gaussian(precision=[[1, np.nan], [np.nan, 1]]), "precision must be finite"),
    (lambda: nr.Gaussian(precision=[1, 2]), "square matrix"),
    (lambda: nr.Gaussian([0, 0, 0], precision=np.eye(2)), "mean has 3 entries"),
    (lambda: nr.Gaussian([0, 0, 0], [1, 1]), "mean has 3 entries, but scales has 2"),
    (lambda: nr.Gaussian(scales=[1, -1]), "entry 1 is -1"),
    (lambda: nr.Gaussian([np.nan]), "mean must be finite"),
    (lambda: nr.Gaussian(scales=1, precision=[[1]]), "not both"),
    (lambda: nr.Gaussian(temperature=0), "temperature"),
    (lambda: nr.LogisticRegression(with_nan(X), Y), "NaN in row 2, column 1"),
    (
        lambda: nr.LogisticRegression(pd.DataFrame(with_nan(X), columns=[*"abc"]), Y),
        "row 2 of the column 'b'",
    ),
    (lambda: nr.LogisticRegression(pd.DataFrame({"city": ["a", "b"]}), [0, 1]), "column 'city'.*text"),
    (lambda: nr.LogisticRegression(pd.DataFrame({"a": pd.Categorical([1, 3])}), [0, 1]), "categorical"),
    (lambda: nr.LogisticRegression(pd.DataFrame(X), pd.Series(Y)[::-1]), "another order"),
    (lambda: nr.LogisticRegression(X, with_nan(Y)), "y must not be NaN.*row 7"),
    (lambda: nr.LogisticRegression(X, np.arange(40) % 3), r"two classes.*\[0, 1, 2\]"),
    (lambda: nr.LogisticRegression(X, 0.2 + 0.5 * Y), "two classes"),
    (lambda: nr.LogisticRegression(np.ma.masked_greater(X, 1), Y), "X must be finite"),
    (
        lambda: nr.LogDensity(lambda x: (-x @ x, -2 * x * (np.arange(500) != 7)), np.ones(500)),
        "a random direction",
    ),
    (lambda: nr.LogisticRegression(X, Y[1:]), "40 rows, but y has 39"),
    (lambda: nr.LogisticRegression(X[:0], Y[:0]), "at least one row"),
    (lambda: nr.LogisticRegression(X, Y, 0), "prior_scale"),
    (lambda: nr.LogisticRegression(X, Y, [1, 1, 1], True), "each of the 4 coefficients"),
    (lambda: nr.LogisticRegression(X, Y + 2, success=5), "success must be one of"),
    (lambda: nr.LogDensity(bell, [0, 0], names=["a"]), "1 names"),
    (lambda: nr.LogDensity(lambda x: (0.0, x[1:]), [1, 2]), r"shape \(2,\) of x, got \(1,\)"),
    (lambda: nr.LogDensity(lambda x: -x @ x, [1, 2]), r"the pair \(log_density, gradient\)"),
    (lambda: nr.LogDensity(lambda x: (-(x**2), -2 * x), [1, 2]), "one number"),
    (lambda: nr.LogDensity(lambda x: (-x @ x / 2, x), [0, 0]), "gradient disagrees.*entry 0"),
    (lambda: nr.LogDensity(lambda x: (-x @ x, -x * [2, 2, 1]), [0, 0, 0]), "gradient disagrees.*entry 2"),
    (lambda: nr.LogDensity(lambda x: (-np.inf, x), [1]), "finite at the initial point"),
    (lambda: nr.LogDensity(pointer(ctypes.c_double, *DOUBLES), [1]), "must declare the type"),
    (lambda: nr.LogDensity(pointer(None, ctypes.c_size_t, *DOUBLES), [1]), "wrote no log density"),
    (
        lambda: nr.sample(nr.LogDensity(lambda x: (np.nan if x[0] > 1 else -x @ x, -2 * x), 0), seed=1),
        "return -inf",
    ),
    (lambda: nr.sample(nr.Gaussian([0, 0]), initial=[1, 2, 3]), r"shape \[2\]"),
    (lambda: nr.sample(nr.Gaussian(), nr.EventChain()), "for a density, use"),
    (lambda: nr.sample(nr.HardDisks(9, 0.3), nr.ZigZag()), "are for densities"),
    (lambda: nr.sample(nr.Ising(nr.NearestNeighbor(4), 1), nr.ZigZag()), "are for densities"),
    (lambda: nr.sample(nr.LogDensity(bell, 0), nr.ZigZag(corrected=False)), "exact event times need"),
    (lambda: nr.sample(nr.LogDensity(bell, 0), nr.ZigZag(local=True)), "local process needs"),
    (lambda: nr.sample(nr.Gaussian([0, 0]), nr.ForwardEventChain("switch")), "three coordinates"),
    (lambda: nr.BouncyParticle(refresh_time=math.inf), "refresh_time"),
    (lambda: nr.ZigZag(preconditioner="diag"), "Did you mean 'diagonal'"),
]


@pytest.mark.parametrize(("call", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize("offset", [0, 300, 1e4, 3e6])
def test_a_right_gradient_in_single_precision_is_taken(offset):
    scales = np.geomspace(0.01, 100, 40)
    model = nr.LogDensity(
        lambda x: (np.float32(offset - np.cosh(x / scales).sum()), -np.sinh(x / scales) / scales), scales
    )
    assert model.n == 40


def test_an_exception_keeps_its_traceback_and_the_chain_its_way():
    def fragile(x):
        calls.append(None)
        if len(calls) == limit:
            raise ZeroDivisionError("in my function")
        return bell(x)

    calls, limit = [], 3000
    model = nr.LogDensity(fragile, [0, 0])
    with pytest.raises(ZeroDivisionError) as caught:
        nr.sample(model, seed=1)
    assert traceback.extract_tb(caught.tb)[-1].name == "fragile"
    broken, unbroken = (nr.Simulation(model, seed=1) for _ in range(2))
    limit = len(calls) + 501
    with pytest.raises(ZeroDivisionError):
        broken.run(1000)
    broken.run(1000 - broken.stats["sweeps"])
    unbroken.run(1000)
    np.testing.assert_array_equal(broken.configuration, unbroken.configuration)


def test_a_function_with_a_buffer_of_its_own_is_safe_on_threads():
    buffer = np.empty(2)

    def function(x):
        np.negative(x, out=buffer)
        time.sleep(0)
        return -0.5 * buffer @ buffer, buffer

    model = nr.LogDensity(function, [0, 0])
    assert_same_draws(*(nr.sample(model, draws=50, warmup=8, seed=1, threads=threads) for threads in (1, 4)))


def test_settings_are_frozen_when_warm_up_returns():
    simulation = nr.Simulation(nr.LogDensity(lambda x: (-(x**4).sum(), -4 * x**3), np.ones(20)), seed=1)
    simulation.warm_up(64)
    before = simulation.stats
    simulation.run(300)
    assert all(simulation.stats[name] == before[name] for name in ("step", "refresh_time"))


def test_ctrl_c_stops_a_slow_function():
    model = nr.LogDensity(lambda x: (time.sleep(0.02), bell(x))[1], 0)
    assert interrupt(lambda: nr.sample(model), 0.2)[1] < 1


def test_files_hold_no_function_and_know_another(tmp_path):
    model, other = nr.LogDensity(bell, [0, 0]), nr.LogDensity(lambda x: (-x @ x, -2 * x), [0, 0])
    simulation = nr.Simulation(model, seed=1)
    simulation.warm_up(16)
    simulation.save(path := tmp_path / "chain")
    with pytest.raises(ValueError, match="pass that as model="):
        nr.Simulation.load(path)
    with pytest.raises(ValueError, match="another model"):
        nr.Simulation.load(path, other)
    for one in (simulation, loaded := nr.Simulation.load(path, pickle.loads(pickle.dumps(model)))):
        one.run(5)
    assert loaded.observe(lambda x: x.tolist()) == simulation.configuration.tolist()
    nr.sample(model, draws=5, seed=1, checkpoint=tmp_path / "run")
    trace = nr.sample(model, draws=20, checkpoint=tmp_path / "run")
    assert_same_draws(trace, nr.sample(model, draws=20, seed=1))


def test_a_saved_trace_leaves_large_data_out_and_keeps_its_labels(tmp_path):
    model = nr.LogisticRegression(*table(30_000), columns=[*"abc"])
    trace = nr.sample(model, draws=20, seed=1)
    trace.save(path := tmp_path / "trace")
    loaded = nr.Trace.load(path)
    assert path.stat().st_size < 20_000
    assert repr(loaded.summary()) == repr(trace.summary())
    assert nr.Trace.concat([loaded, nr.sample(model, draws=5, initial=loaded, seed=2)]).draws == 25
    with pytest.raises(ValueError, match="build this model again"):
        nr.sample(loaded.model)


def test_each_coefficient_may_have_its_own_prior():
    scales = np.array([0.01, 100.0, 2.0])
    own, rescaled = nr.LogisticRegression(X, Y, scales), nr.LogisticRegression(X * scales, Y, 1)
    np.testing.assert_allclose(own.energy(X * scales), rescaled.energy(X))
    found, known = (nr.sample(one, seed=k).estimate("x") for k, one in enumerate((own, rescaled)))
    assert np.all(abs(found.mean / scales - known.mean) < 4 * np.hypot(found.error / scales, known.error))
    assert "prior does much to set x[0]" in repr(nr.sample(own, seed=1).summary())
    assert pickle.loads(pickle.dumps(own)) == own


def test_the_success_can_be_chosen_and_is_named():
    model = nr.LogisticRegression(X, np.where(Y, "churn", "stay"), success="churn")
    np.testing.assert_array_equal(model.y, Y)
    assert "log odds of 'churn'" in repr(nr.sample(pickle.loads(pickle.dumps(model)), draws=9).summary())
    np.testing.assert_array_equal(nr.LogisticRegression(X, Y, success=0).y, ~Y)


def test_named_coordinates_and_their_deviations():
    model = nr.LogDensity(lambda x: (-x @ (x / [2, 18]), -x / [1, 9]), [0, 0], names=["a", "b"])
    trace = nr.sample(model, seed=1)
    assert trace.estimate("x[b]").sd == pytest.approx(trace["x"][..., 1].std(), rel=0.01)
    assert trace.summary().to_pandas().loc["x[b]", "sd"] == pytest.approx(3, rel=0.06)
    with pytest.raises(KeyError, match=r"x\[a\], x\[b\]"):
        trace.estimate("x[c]")
