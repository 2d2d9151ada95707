"""Times nutpie or pdmp-jax for speed_densities.py, in a Python that has it. Compiling is not counted."""

import json
import os
import sys
import time

import arviz
import density_targets as targets
import numpy as np


def fewest_samples(x):
    both = np.concatenate([x, (x - x.mean((0, 1))) ** 2], axis=2)
    return min(float(arviz.ess(both[..., k])) for k in range(both.shape[2]))


def nutpie(name, chains, draws):
    import nutpie

    compiled = nutpie.compile_pymc_model(model := targets.in_pymc(name))
    start = time.process_time()
    trace = nutpie.sample(compiled, draws=draws, chains=chains, cores=1, seed=1, progress_bar=False)
    seconds = time.process_time() - start
    return (
        fewest_samples(targets.columns(trace.posterior[one.name].values for one in model.free_RVs)) / seconds
    )


def pdmp_jax(name, process, events, mean, scales, start):
    """The best of several refreshment rates, in the true scales and from a start in equilibrium."""
    os.environ["XLA_FLAGS"] = "--xla_cpu_use_thunk_runtime=false --xla_cpu_multi_thread_eigen=false"
    import jax

    jax.config.update("jax_enable_x64", True)
    import pdmp_jax

    mean, scales, start = map(np.array, (mean, scales, start))
    X, y = targets.regression(int(name)) if name.isdigit() else (None, None)

    def gradient(z):
        if X is None:
            return z if name == "scales" else jax.grad(targets.autoregression_energy)(z)
        x = mean + scales * z
        return scales * ((jax.nn.sigmoid(X @ x) - y) @ X + x / targets.PRIOR_SCALE**2)

    v = np.random.default_rng(1).standard_normal(len(mean))
    v, settings = {
        "ZigZag": (np.sign(v), [{}]),
        "BouncyParticle": (v, [{"refresh_rate": rate} for rate in (0.1, 0.5, 1.5)]),
        "ForwardEventChain": (v / np.linalg.norm(v), [{"refresh_ortho": share} for share in (0.1, 1.0)]),
    }[process]
    rates = []
    for options in settings:
        sampler = getattr(pdmp_jax, process)(len(mean), gradient, **options)
        run = jax.jit(lambda z, sampler=sampler: sampler.sample_skeleton(events, z, v, 1, verbose=False))
        run = run.lower(z := (start - mean) / scales).compile()
        began = time.process_time()
        path = jax.block_until_ready(run(z))
        seconds = time.process_time() - began
        draws = np.asarray(sampler.sample_from_skeleton(min(events, 20_000), path))
        rates.append(fewest_samples(draws[None]) / seconds)
    return max(rates)


if __name__ == "__main__":
    peer, values = json.load(sys.stdin)
    print(json.dumps({"nutpie": nutpie, "pdmp_jax": pdmp_jax}[peer](*values)))
