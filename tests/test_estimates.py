"""Error bars on series whose autocorrelation time is known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import nrmc_rs as nr


def mode(rng, shape, pole):
    """A stationary series of variance 1 whose autocorrelation at lag k is the real part of pole^k."""
    noise = rng.normal(size=shape) + 1j * rng.normal(size=shape)
    noise[..., 1:] *= np.sqrt(1 - abs(pole) ** 2)
    return lfilter([1], [1, -pole], noise).real


# The share of the variance, and the pole, of each mode.
SERIES = {
    "independent": [(1, 0)],
    "one time scale": [(1, 0.9)],
    "alternating": [(1, -0.7)],
    "oscillating": [(1, 0.97 * np.exp(0.4j))],
    "two time scales": [(0.95, 0.5), (0.05, 0.995)],
    "slow mode behind an oscillation": [(0.9, 0.95 * np.exp(0.5j)), (0.1, 0.998)],
}


@pytest.mark.parametrize("modes", SERIES.values(), ids=SERIES)
@pytest.mark.grid
def test_tau_and_coverage(modes):
    rng, shape = np.random.default_rng(1), (4, 30_000)
    tau = sum(share * ((1 + pole) / (1 - pole)).real for share, pole in modes)
    found = [
        nr.estimate(sum(np.sqrt(share) * mode(rng, shape, pole) for share, pole in modes)) for _ in range(200)
    ]
    assert np.median([one.tau for one in found]) == pytest.approx(tau, rel=0.2)
    assert np.mean([abs(one.mean) < 1.96 * one.error for one in found]) >= 0.9
    assert np.mean([one.reliable for one in found]) >= 0.8


def test_a_short_run_is_marked_wherever_it_is_shown():
    trace = nr.Trace({"x": mode(np.random.default_rng(1), (4, 300), 0.99)})
    assert not trace.estimate("x").reliable
    scan = nr.Scan({"a": trace})
    for shown in (
        trace.estimate("x"),
        trace.summary(),
        scan.estimate("x"),
        scan.summary(),
        trace.jackknife(np.exp, "x"),
    ):
        assert "UNRELIABLE" in repr(shown)


def test_replicas_that_disagree_are_marked_and_widen_the_error():
    draws = np.random.default_rng(1).normal(size=(4, 5000))
    assert nr.estimate(draws).reliable
    found = nr.estimate(draws + np.array([[0], [0], [0], [1.0]]))
    assert not found.reliable
    assert found.r_hat > 1.05
    assert found.error > 0.1


def test_a_drift_is_marked():
    assert not nr.estimate(np.random.default_rng(1).normal(size=4000) + np.linspace(0, 2, 4000)).reliable


@given(scale=st.floats(1e-100, 1e100), offset=st.floats(-1e6, 1e6), length=st.integers(4, 300))
def test_units_and_offsets_do_not_matter(scale, offset, length):
    draws = mode(np.random.default_rng(length), (2, length), 0.5)
    plain, moved = nr.estimate(draws), nr.estimate((draws + offset) * scale)
    assert moved.error == pytest.approx(plain.error * scale, rel=1e-5)
    assert moved.tau * moved.ess == pytest.approx(2 * length)


def test_arrays_and_complex_draws():
    rng = np.random.default_rng(1)
    draws = rng.normal(size=(2, 5000, 30, 20)) + 2j * rng.normal(size=(2, 5000, 30, 20))
    found = nr.estimate(draws)
    np.testing.assert_allclose(found.mean, draws.mean(axis=(0, 1)))
    # An error bar is itself an estimate. It errs upwards, where chance mimics a slow mode.
    ratios = found.error / np.sqrt(5 / 10_000)
    assert ratios.shape == (30, 20)
    assert np.quantile(ratios, 0.05) > 0.95
    assert np.median(ratios) == pytest.approx(1, abs=0.02)
    assert np.quantile(ratios, 0.95) < 1.15


def test_degenerate_draws():
    constant = nr.estimate(np.full((2, 100), 0.1))
    assert (constant.mean, constant.error, constant.reliable) == (0.1, 0, False)
    assert np.isnan(nr.estimate([1.0, 2.0]).error)
    with pytest.raises(ValueError, match="draw 2 of replica 0 is NaN"):
        nr.estimate([1, 2, np.nan, 4, 5])


def test_jackknife_of_a_variance():
    rng, pole, shape = np.random.default_rng(1), 0.8, (4, 2000)
    series = [3 + mode(rng, shape, pole) for _ in range(100)]
    found = [nr.jackknife(lambda a, b: b - a * a, x, x * x) for x in series]
    exact = np.sqrt(2 * (1 + pole**2) / (1 - pole**2) / np.prod(shape))
    assert np.median([one.error for one in found]) == pytest.approx(exact, rel=0.1)
    assert np.mean([abs(one.mean - 1) < 1.96 * one.error for one in found]) >= 0.9
