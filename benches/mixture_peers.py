"""A mixture under a normal prior, for BlackJAX's tempered SMC and PyMC's SMC.

Each peer yields (name, run), where run(seed) returns the weight of the second mode and log Z.
"""

import logging
import warnings

import numpy as np

PRIOR, CENTRE, WEIGHT, NARROW = 10.0, 4.0, 0.75, 0.7


def log_likelihood(x, xp):
    d = x.shape[-1]
    wide = np.log(1 - WEIGHT) - ((x + CENTRE) ** 2).sum(-1) / 2
    return xp.logaddexp(wide, np.log(WEIGHT / NARROW**d) - ((x - CENTRE) ** 2).sum(-1) / (2 * NARROW**2))


def exact(d):
    variances = PRIOR**2 + np.array([1, NARROW**2])
    parts = np.array([1 - WEIGHT, WEIGHT]) * (np.exp(-(CENTRE**2) / variances) / variances) ** (d / 2)
    return parts[1] / parts.sum(), np.log(parts.sum())


def blackjax_runs(d, particles=4000):
    import blackjax
    import jax
    import jax.numpy as jnp
    from blackjax.smc import adaptive_tempered, extend_params, resampling

    jax.config.update("jax_enable_x64", True)
    walk = blackjax.rmh.build_kernel()

    def random_walk(key, state, density, scale):
        return walk(key, state, density, lambda key, x: x + scale * jax.random.normal(key, x.shape))

    def hamiltonian(key, state, density, scale):
        return blackjax.hmc.build_kernel()(key, state, density, scale, jnp.ones(d), 4)

    def compiled(kernel, start, steps, factor):
        step = adaptive_tempered.build_kernel(
            lambda x: -(x**2).sum() / (2 * PRIOR**2),
            lambda x: log_likelihood(x, jnp),
            kernel,
            start,
            resampling.systematic,
            0.8,
        )

        def body(carry):
            key, state, log_z = carry
            key, own = jax.random.split(key)
            # It is told the width of a mode at each temperature, which our sampler has to find.
            scale = factor * (state.tempering_param / NARROW**2 + PRIOR**-2) ** -0.5
            state, info = step(own, state, steps, extend_params({"scale": scale}))
            return key, state, log_z + info.log_likelihood_increment

        @jax.jit
        def run(seed):
            key, own = jax.random.split(jax.random.key(seed))
            state = adaptive_tempered.init(PRIOR * jax.random.normal(own, (particles, d)))
            _, state, log_z = jax.lax.while_loop(
                lambda carry: carry[1].tempering_param < 1, body, (key, state, 0.0)
            )
            return state.weights @ (state.particles[:, 0] > 0), log_z

        return lambda seed: tuple(map(float, run(seed)))

    for steps in (d, 3 * d):
        yield f"BlackJAX, {steps} random steps", compiled(random_walk, blackjax.rmh.init, steps, 2.4 / d**0.5)
    for steps in (1, 3):
        yield f"BlackJAX, {steps} HMC paths", compiled(hamiltonian, blackjax.hmc.init, steps, 0.4)


def pymc_runs(d):
    import pymc
    import pytensor.tensor

    logging.getLogger("pymc").setLevel(logging.ERROR)
    with pymc.Model() as model:
        pymc.Potential("mixture", log_likelihood(pymc.Normal("x", 0, PRIOR, shape=d), pytensor.tensor))

    def run(seed):
        with warnings.catch_warnings(action="ignore"):
            options = {"chains": 1, "cores": 1, "progressbar": False, "compute_convergence_checks": False}
            data = pymc.sample_smc(2000, model=model, random_seed=seed, **options)
        log_z = np.hstack(data.sample_stats["log_marginal_likelihood"].values.ravel()).astype(float)
        return float((data.posterior["x"].values[..., 0] > 0).mean()), log_z[np.isfinite(log_z)][-1]

    yield "PyMC", run
