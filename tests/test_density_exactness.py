"""The samplers of densities against closed forms and quadrature."""

import math

import numpy as np
import pytest
from scipy import sparse, special, stats
from support import assert_reproduces

import nrmc_rs as nr

PROCESSES = {"forward": nr.ForwardEventChain, "bouncy": nr.BouncyParticle, "zigzag": nr.ZigZag}
SAMPLERS = {name: process() for name, process in PROCESSES.items()} | {"metropolis": nr.Metropolis()}


def each(name, cases):
    return pytest.mark.parametrize(name, cases.values(), ids=cases)


def assert_laws(model, sampler, laws, *, draws, precision=0.02, **options):
    """Each law is a function of x with its mean, its variance or None, and a point with the mass above it."""
    known = {}
    for read, mean, variance, point, mass in laws:

        def above(trace, read=read, point=point):
            return read(trace["x"]) > point

        known[above] = (mass, 0, precision * math.sqrt((1 - mass) / mass))
        if variance is not None:

            def score(trace, read=read, mean=mean, variance=variance):
                return (read(trace["x"]) - mean) / math.sqrt(variance)

            known[lambda trace, score=score: 1 + score(trace)] = (1, 0, precision)
            known[lambda trace, score=score: score(trace) ** 2] = (1, 0, 3 * precision)
    assert_reproduces(model, sampler, known, draws=draws, observe="x", **options)


def law(read, frozen):
    has_variance = np.isfinite(frozen.stats("k"))
    return read, frozen.mean(), frozen.var() if has_variance else None, frozen.isf(0.05), 0.05


def normal_laws(mean, covariance):
    """Along an axis, a slanted line, the narrowest and the widest direction; and the law of the energy."""
    vectors = np.linalg.eigh(covariance)[1].T
    lines = [np.eye(len(mean))[-1], np.cos(np.arange(len(mean))), vectors[0], vectors[-1]]
    laws = [law(lambda x, a=a: x @ a, stats.norm(mean @ a, math.sqrt(a @ covariance @ a))) for a in lines]
    whitening = np.linalg.cholesky(np.linalg.inv(covariance))
    return [*laws, law(lambda x: np.sum(((x - mean) @ whitening) ** 2, -1), stats.chi2(len(mean)))]


# No diagonal entry outweighs its row, so local factors are saddles. The last coordinate is alone.
KNOTTED = np.array([[1, 0.7, 0.6, 0], [0.7, 1, 0.7, 0], [0.6, 0.7, 1, 0], [0, 0, 0, 1]]) * np.outer(
    *[[1, 2, 0.5, 1]] * 2
)
WAYS = {
    f"{name} {preconditioner} {'local' if local else 'global'}": process(
        preconditioner=preconditioner, local=local
    )
    for name, process in PROCESSES.items()
    for preconditioner in ("identity", "diagonal", "dense")
    for local in (False, True)
} | {
    "switch": nr.ForwardEventChain("switch", preconditioner="diagonal"),
    "full": nr.ForwardEventChain("full", preconditioner="diagonal"),
    "two clocks": nr.BouncyParticle(refresh_time=0.7, sweep_time=2),
    "refreshed zigzag": nr.ZigZag(preconditioner="diagonal", refresh_time=3),
    "metropolis": nr.Metropolis(),
    "corrected": nr.ForwardEventChain(preconditioner="identity", corrected=True),
    "fixed step": nr.Metropolis(0.7),
}


@each("sampler", WAYS)
def test_a_correlated_gaussian(sampler):
    mean = np.array([1.0, -20, 0, 3])
    model = nr.Gaussian(mean, precision=KNOTTED, temperature=1.5)
    laws = normal_laws(mean, 1.5 * np.linalg.inv(KNOTTED))
    assert_laws(model, sampler, laws, draws=20_000, precision=0.01)


@pytest.mark.parametrize("n", [1, 2, 30])
@each("sampler", SAMPLERS | {"global bouncy": nr.BouncyParticle(local=False)})
def test_an_isotropic_gaussian_from_its_mode(sampler, n):
    laws = normal_laws(np.zeros(n), np.eye(n))
    assert_laws(nr.Gaussian(np.zeros(n)), sampler, laws, draws=4000, initial=np.zeros(n))


def test_switches_leave_the_mode_of_a_round_law():
    laws = normal_laws(np.zeros(6), np.eye(6))
    assert_laws(
        nr.Gaussian(np.zeros(6)), nr.ForwardEventChain("switch"), laws, draws=4000, initial=np.zeros(6)
    )


@pytest.mark.parametrize("n", [1, 3])
def test_no_replica_freezes_after_a_start_on_a_straight_tail(n):
    def function(x):
        return (3 * x - (grown := np.exp(np.minimum(x, 600)))).sum(), 3 - grown

    trace = nr.sample(
        nr.LogDensity(function, [-1000, 20, -5][-n:] if n > 1 else -30), draws=300, replicas=40, seed=1
    )
    assert np.all(abs(trace["x"].std(1) / stats.loggamma(3).std() - 1) < 0.35)


@pytest.mark.parametrize("preconditioner", ["diagonal", None])
@each("process", PROCESSES)
def test_an_autoregression(process, preconditioner):
    n, rho = 80, 0.6
    diagonal = np.r_[1, np.full(n - 2, 1 + rho**2), 1]
    precision = sparse.diags([diagonal, *[np.full(n - 1, -rho)] * 2], [0, 1, -1]) / (1 - rho**2)
    laws = normal_laws(np.zeros(n), rho ** abs(np.subtract.outer(*[np.arange(n)] * 2)))
    sampler = process(preconditioner=preconditioner)
    assert_laws(nr.Gaussian(precision=precision), sampler, laws, draws=2500, precision=0.03)


def loggamma(x):
    return 0.8 * x[0] - math.exp(min(x[0], 700)), np.array([0.8 - math.exp(min(x[0], 700))])


def student(freedom):
    return lambda x: (
        -(freedom + 1) / 2 * math.log1p(x[0] ** 2 / freedom),
        -(freedom + 1) * x / (freedom + x**2),
    )


LINES = {
    "skewed": (loggamma, 0, stats.loggamma(0.8)),
    "heavy": (student(3), 0, stats.t(3)),
    "kinked and far": (lambda x: (-abs(x[0] - 1e4), np.sign(1e4 - x)), 0, stats.laplace(1e4)),
    "wall": (lambda x: (-x[0], np.array([-1.0])) if x[0] >= 0 else (-math.inf, None), 0, stats.expon()),
    "box": (lambda x: (0.0 if 0 < x[0] < 1e-3 else -math.inf, 0 * x), 5e-4, stats.uniform(0, 1e-3)),
}


def test_warm_up_does_not_climb_into_a_pole():
    def gamma(x):
        return (-0.5 * math.log(x[0]) - x[0], -0.5 / x - 1) if x[0] > 0 else (-math.inf, None)

    trace = nr.sample(nr.LogDensity(gamma, 1), draws=5000, warmup=256, interval=1, seed=1)
    found = trace.estimate("x")
    assert abs(found.mean - 0.5) < 4 * found.error < 0.12
    assert trace.stats["proposals"].sum() < 200 * 4 * 5000


@each(("function", "initial", "frozen"), LINES)
@each("sampler", SAMPLERS)
@pytest.mark.grid
def test_a_density_on_a_line(sampler, function, initial, frozen):
    laws = [law(lambda x: x[..., 0], frozen)]
    assert_laws(nr.LogDensity(function, initial), sampler, laws, draws=5000, precision=0.025)


@each("sampler", SAMPLERS | {"switch": nr.ForwardEventChain("switch")})
@pytest.mark.grid
def test_skewed_coordinates_that_are_mixed_scaled_and_far_from_the_start(sampler):
    shapes, centre = np.array([0.7, 2, 5]), np.array([0.01, 30, -4e4])
    unmixing = np.array([[1, 0.9, 0], [1, 1, 0.1], [0, 0.5, 1]]) / [1e-3, 1, 1e3]

    def function(x):
        grown = np.exp(np.minimum(y := unmixing @ (x - centre), 600))
        return (shapes @ y - grown.sum()) * 2, (shapes - grown) @ unmixing * 2

    laws = [law(lambda x, k=k: (x - centre) @ unmixing[k], stats.loggamma(shapes[k])) for k in range(3)]
    assert_laws(
        nr.LogDensity(function, np.zeros(3), temperature=2), sampler, laws, draws=2500, precision=0.03
    )


def regression_data(kind):
    """Two columns, the labels, and the prior's scale."""
    rng = np.random.default_rng(1)
    n = {"few": 12, "rare": 3000}.get(kind, 300)
    a, b = rng.standard_normal((2, n))
    b = rng.standard_cauchy(n) if kind == "heavy" else b
    y = rng.random(n) < special.expit(a - 6.5 if kind == "rare" else a + 0.3 * b)
    return {
        "unscaled": (np.c_[np.ones(n), 2000 + 1e3 * a], y, 10),
        "collinear": (np.c_[a, -2 * a], y, 10),
        "separable": (np.c_[a, b], a > b / 2, 10),
        "rare": (np.c_[np.ones(n), a], y, 10),
        "none": (np.c_[np.ones(n), a], 0 * y, 10),
    }.get(kind, (np.c_[a, b], y, 3))


def posterior_laws(X, y, prior_scale, temperature, points):
    """By quadrature on a grid in the principal axes of `points`, which is shown to hold all the mass."""
    variances, axes = np.linalg.eigh(np.cov(points.T))
    steps, axes = np.linspace(-12, 12, 192), axes * np.sqrt(variances)
    signed = X * (1 - 2.0 * y)[:, None]

    def energies(step):
        x = points.mean(0) + np.c_[np.full_like(steps, step), steps] @ axes.T
        return np.logaddexp(0, x @ signed.T).sum(1) + (x**2).sum(1) / (2 * prior_scale**2)

    weights = special.softmax(-np.array([energies(step) for step in steps]) / temperature)
    assert weights[2:-2, 2:-2].sum() > 1 - 1e-5
    laws = []
    for row, masses in zip(np.linalg.inv(axes), (weights.sum(1), weights.sum(0)), strict=True):
        mean, edge = masses @ steps, np.searchsorted(masses.cumsum(), 0.93)
        # The midpoint rule's error at the edge is known to second order.
        above = masses[edge:].sum() - (masses[edge] - masses[edge - 1]) / 24
        moments = mean, masses @ (steps - mean) ** 2, steps[edge - 1 : edge + 1].mean(), above
        laws.append((lambda x, row=row: (x - points.mean(0)) @ row, *moments))
    return laws


@pytest.mark.parametrize(
    ("kind", "temperature"),
    [(kind, 1) for kind in ("unscaled", "heavy", "collinear", "separable", "rare", "none")] + [("few", 2.5)],
)
@pytest.mark.grid
def test_regression_against_quadrature(kind, temperature):
    X, y, prior_scale = regression_data(kind)
    model = nr.LogisticRegression(X, y, prior_scale, temperature=temperature, subsample=False)
    laws = posterior_laws(X, y, prior_scale, temperature, nr.sample(model, seed=2)["x"].reshape(-1, 2))
    for sampler in [*SAMPLERS.values(), nr.ZigZag(corrected=True)][: 3 if kind == "rare" else None]:
        assert_laws(model, sampler, laws, draws=4000)
    if kind not in ("separable", "none"):
        model = nr.LogisticRegression(X, y, prior_scale, temperature=temperature, subsample=True)
        for process in PROCESSES.values():
            assert_laws(model, process(), laws, draws=15_000, precision=0.01)


def test_single_rows_and_all_rows_agree_on_ten_coefficients():
    rng = np.random.default_rng(1)
    X = rng.standard_t(4, (400, 9))
    y = rng.random(400) < special.expit(X @ rng.standard_normal(9))
    rows, whole = (nr.LogisticRegression(X, y, intercept=True, subsample=way) for way in (True, False))
    for quantity in ("x", "energy"):
        a, b = (nr.sample(one, draws=6000, seed=1).estimate(quantity) for one in (rows, whole))
        assert np.all(abs(a.mean - b.mean) < 4 * np.hypot(a.error, b.error))
        assert min(np.min(a.ess), np.min(b.ess)) > 1500
