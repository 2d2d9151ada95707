"""Densities as machine code: Numba functions, pointers and PyMC models."""

import pickle

import numba
import numpy as np
import pymc as pm
import pytest
from scipy import special, stats
from support import assert_reproduces, assert_same_draws

import nrmc_rs as nr

pytestmark = pytest.mark.filterwarnings("ignore:PyTensor could not link")


def skewed(x):
    if x[0] > 50:
        raise OverflowError("too far")
    return x[0] - x[0] ** 4 / 4, 1 - x * x * x


def test_numba_and_pointers_give_the_draws_of_python():
    doubles, function = numba.types.CPointer(numba.float64), numba.njit(skewed)

    @numba.cfunc(numba.void(numba.intp, doubles, doubles, doubles))
    def pointer(n, x, gradient, log_density):
        log_density[0], numba.carray(gradient, n)[:] = function(numba.carray(x, n))

    first, *others = (nr.LogDensity(one, 0) for one in (function, pointer, pointer.ctypes))
    for other in others:
        assert_same_draws(*(nr.sample(model, draws=50, seed=1) for model in (first, other)))
    assert first.energy(2) == nr.LogDensity(skewed, 0).energy(2) == 2
    with pytest.raises(OverflowError, match="too far"):
        first.energy(51)


EFFECTS, ERRORS = np.array([[28.0, 8, -3, 7, -1, 1, 18, 12], [15, 10, 16, 11, 9, 11, 10, 18]])


@pytest.fixture(scope="module")
def schools():
    """Non-centred eight schools (Rubin 1981), beside shares that have their prior."""
    with pm.Model(coords={"school": [*"ABCDEFGH"]}) as model:
        mu, tau, x = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), pm.Normal("x", dims="school")
        theta = pm.Deterministic("theta", mu + tau * x, dims="school")
        pm.Normal("y", theta, pm.Data("errors", ERRORS), observed=EFFECTS)
        pm.Dirichlet("shares", [1, 2, 5])
        density = nr.from_pymc()
    pm.set_data({"errors": ERRORS / 10}, model)
    return density


@pytest.mark.parametrize("sampler", [nr.ZigZag(), nr.ForwardEventChain(), nr.BouncyParticle()], ids=str)
@pytest.mark.grid
def test_eight_schools_against_quadrature(schools, sampler):
    mu, tau = np.meshgrid(np.linspace(-25, 35, 121), np.arange(0.025, 150, 0.05))
    spreads = np.hypot(tau[..., None], ERRORS)
    fit = stats.norm.logpdf(EFFECTS, mu[..., None], spreads).sum(-1)
    weights = special.softmax(fit + stats.norm.logpdf(mu, 0, 5) + stats.cauchy.logpdf(tau, 0, 5))
    first = mu + (EFFECTS[0] - mu) * (tau / spreads[..., 0]) ** 2
    known = {
        "mu": (mu, 0.005),
        "tau": (tau, 0.01),
        lambda t: t["mu"] ** 2: (mu**2, 0.01),
        lambda t: t["tau"] > 10: (tau > 10, 0.04),
        lambda t: t["tau"] < 0.2: (tau < 0.2, 0.04),
        lambda t: t["theta"][..., 0]: (first, 0.007),
        lambda t: t["shares"][..., 0]: (1 / 8, 0.007),
    }
    known = {name: (np.sum(weights * values), 0, ceiling) for name, (values, ceiling) in known.items()}
    assert_reproduces(schools, sampler, known, draws=20_000, observe=None)


def test_variables_keep_their_names_through_files_and_pickles(schools, tmp_path):
    trace = nr.sample(schools, draws=20, seed=1)
    assert set(trace) == {"mu", "tau", "x", "theta", "shares", "energy"}
    np.testing.assert_allclose(trace["theta"], trace["mu"][..., None] + trace["tau"][..., None] * trace["x"])
    trace.save(tmp_path / "trace")
    for one in (trace, nr.Trace.load(tmp_path / "trace"), copy := pickle.loads(pickle.dumps(trace))):
        np.testing.assert_array_equal(
            one.to_arviz().posterior["theta"].sel(school="C"), trace["theta"][..., 2]
        )
        assert "theta[C]" in one.summary()
    assert copy.model == schools
    assert_same_draws(nr.sample(copy.model, draws=20, seed=1), trace)


def test_what_cannot_be_sampled_is_named():
    with pm.Model() as model, pytest.raises(ValueError, match="no free variables"):
        nr.from_pymc()
    with model:
        pm.Poisson("count", 3)
    with pytest.raises(ValueError, match="discrete count"):
        nr.from_pymc(model)
    with pytest.raises(TypeError, match=r"expected a pymc\.Model"):
        nr.from_pymc("model")
