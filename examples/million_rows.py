"""A Bayesian logistic regression on a million rows, of which an event looks at one. Takes a second."""

import time

import numpy as np

import nrmc_rs as nr

rng = np.random.default_rng(1)
age, income, member = rng.uniform(18, 80, 10**6), rng.lognormal(10, 1, 10**6), rng.random(10**6) < 0.2
truth = np.array([-4, 0.03, 1e-6, 0.5])
bought = rng.logistic(size=10**6) < truth[0] + np.c_[age, income, member] @ truth[1:]

start = time.perf_counter()
model = nr.LogisticRegression(
    np.c_[age, income, member], bought, intercept=True, columns=["age", "income", "member"]
)
trace = nr.sample(model, seed=1)
print(f"{trace.replicas * trace.draws} draws in {time.perf_counter() - start:.2f} s\n{trace.summary()}")
print("Posterior deviations:", trace["x"].std((0, 1)), "\nThe data were made with:", truth)
print(f"Candidates evaluated per draw: {trace.stats['proposals'].mean() / trace.draws:.0f}")
