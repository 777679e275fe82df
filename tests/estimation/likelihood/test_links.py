import numpy as np
import pytest
from scipy import optimize, stats

import symgeo


def test_censored_counts_with_an_exposure():
    model = symgeo.Model("exp(-x*t)*(t*x)^k/k!", x="k", discrete=True, params="t", covariates="x")
    rng = np.random.default_rng(0)
    exposure = rng.uniform(1, 3, 200)
    counts = rng.poisson(2 * exposure)
    seen, counts = counts <= 5, np.minimum(counts, 5)

    def loss(rate):
        law = stats.poisson(rate * exposure)
        return -np.where(seen, law.logpmf(counts), law.logsf(counts)).sum()

    best = optimize.minimize_scalar(loss, bounds=(1, 4)).x
    assert symgeo.fit(model, {"k": counts, "x": exposure}, event=seen).estimate["t"] == pytest.approx(best, rel=1e-4)
