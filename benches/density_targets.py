"""The densities that are timed, as plain arrays and as PyMC models."""

import numpy as np

SCALES = np.geomspace(1, 1000, 400)
LENGTH, CORRELATION = 1000, 0.9
PRIOR_SCALE = 10.0


def regression(rows, columns=10):
    rng = np.random.default_rng(0)
    truth = rng.standard_normal(columns)
    X = rng.standard_normal((rows, columns))
    return X, rng.random(rows) < 1 / (1 + np.exp(-X @ truth))


def autoregression_energy(x):
    """Of a stationary series with unit variance. It takes arrays of JAX and PyTensor too."""
    return (x[0] ** 2 + ((x[1:] - CORRELATION * x[:-1]) ** 2).sum() / (1 - CORRELATION**2)) / 2


def in_pymc(name):
    import pymc as pm

    rng = np.random.default_rng(0)
    with pm.Model() as model:
        if name == "scales":
            pm.Normal("x", 0, SCALES)
        elif name == "autoregression":
            pm.Potential("density", -autoregression_energy(pm.Flat("x", shape=LENGTH)))
        elif name == "eight schools":
            effects = pm.Normal("mean", 0, 5) + pm.HalfCauchy("spread", 5) * pm.Normal("z", shape=8)
            pm.Normal("y", effects, [15, 10, 16, 11, 9, 11, 10, 18], observed=[28, 8, -3, 7, -1, 1, 18, 12])
        elif name == "varying intercepts":
            group, floor = rng.integers(85, size=919), rng.integers(2, size=919)
            y = 1.5 + 0.3 * rng.standard_normal(85)[group] - 0.7 * floor + 0.7 * rng.standard_normal(919)
            levels = pm.Normal("mean", 0, 10) + pm.HalfNormal("spread") * pm.Normal("z", shape=85)
            pm.Normal(
                "y", levels[group] + pm.Normal("slope", 0, 10) * floor, pm.HalfNormal("noise"), observed=y
            )
        elif name == "volatility":
            y = np.exp(np.cumsum(0.15 * rng.standard_normal(300))) * rng.standard_normal(300)
            step, first = pm.Exponential("step", 10), pm.Normal.dist(0, 2)
            walk = pm.GaussianRandomWalk("walk", sigma=step, init_dist=first, shape=300)
            pm.StudentT("y", nu=pm.Exponential("freedom", 0.1), sigma=pm.math.exp(walk), observed=y)
        else:
            X, y = regression(int(name))
            pm.Bernoulli("y", logit_p=pm.math.dot(X, pm.Normal("x", 0, PRIOR_SCALE, shape=10)), observed=y)
    return model


def columns(variables):
    """Arrays of the shape (chains, draws, ...) as one, with a column for each entry."""
    return np.concatenate([np.reshape(one, (*one.shape[:2], -1)) for one in variables], axis=2)
