"""Zhu and Rohwer's algorithm."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from tests.estimation.online.families import correlated, errors_from_batch, fitted, rng

KAPPA1_SQ, KAPPA2_SQ, KAPPA3_SQ = 1 / 2, 7 / 2, 20 / 7


def cauchy_run(seed, n):
    return fitted("cauchy location", 1 + rng(seed).standard_cauchy(n), method="ancillary", warmup=5)


def test_the_normalised_squared_error_averages_one_from_five_points():
    errors = [600 * KAPPA1_SQ * (cauchy_run(seed, 600).estimate["mu"] - 1) ** 2 for seed in range(200)]
    assert np.mean(errors) == pytest.approx(1, abs=0.25)


def test_the_information_lost_grows_like_torsion_times_log_n():
    slopes = []
    for seed in range(8):
        estimator = cauchy_run(seed, 1000)
        early = estimator.n - estimator.effective_n
        estimator.update_many(1 + rng(100 + seed).standard_cauchy(9000))
        slopes.append((estimator.n - estimator.effective_n - early) / math.log(10))
    assert np.mean(slopes) == pytest.approx(KAPPA3_SQ, rel=0.07)


def test_steps_follow_the_equations_of_the_paper():
    """The paper's own coordinates and Cauchy's formulas, with the moments of r by the midpoint rule."""
    data = 1 + rng(3).standard_cauchy(60)
    estimator = fitted("cauchy location", data[:20], method="ancillary", warmup=20)
    mu, theta2, size, turning = estimator.estimate["mu"], 0.0, 20.0, math.sqrt(KAPPA1_SQ * KAPPA2_SQ)

    def scores(d):
        return np.array([2 * d / (1 + d * d), 2 * (d * d - 1) / (1 + d * d) ** 2])

    frame = scores(np.tan(np.pi * ((np.arange(200) + 0.5) / 200 - 0.5)))
    for x in data[20:]:
        r = np.exp(theta2 * frame[1]) / 200
        size += 1
        theta1, change = np.linalg.solve((frame * r) @ frame.T, scores(x - mu) - frame @ r) / size
        sine, cosine = theta1 * turning, 1 - (theta2 + change) * turning**2
        step = math.atan2(sine, cosine) / turning
        mu, theta2 = mu + step, (1 - math.hypot(sine, cosine)) / turning**2
        size *= math.cos(math.sqrt(KAPPA1_SQ * KAPPA3_SQ) * step) ** 2
    estimator.update_many(data[20:])
    assert (estimator.estimate["mu"], estimator.effective_n) == pytest.approx((mu, size), rel=1e-3)
    x = np.linspace(-3, 5, 9)
    expected = stats.cauchy.pdf(x, mu) * np.exp(theta2 * scores(x - mu)[1])
    assert estimator.auxiliary_density(x) == pytest.approx(expected, rel=5e-3)


N = 5000
CASES = {
    "exponential": (lambda g: g.exponential(1e-3, N), lambda x, lam: np.log(lam) - lam * x),
    "poisson": (lambda g: g.poisson(3, N), stats.poisson.logpmf),
    "bernoulli": (lambda g: g.random(N) < 0.1, lambda x, p: np.log(np.where(x, p, 1 - p))),
    "cauchy location": (lambda g: 1e9 + g.standard_cauchy(N), stats.cauchy.logpdf),
    "gamma shape": (lambda g: g.gamma(2, 1, N), stats.gamma.logpdf),
    "weibull shape": (lambda g: g.weibull(2, N), stats.weibull_min.logpdf),
    "symmetric mixture": (
        lambda g: g.normal(size=N) + g.choice([-1.5, 1.5], N),
        lambda x, m: np.log(stats.norm.pdf(x, m) + stats.norm.pdf(x, -m)),
    ),
    "correlation": (
        lambda g: correlated(0.6, N),
        lambda xy, r: stats.multivariate_normal([0, 0], [[1, r], [r, 1]]).logpdf(xy),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_any_regular_family_stays_close_to_the_batch_fit(name):
    draw, log_density = CASES[name]
    data = draw(rng())
    estimator, jet = fitted(name, data, method="ancillary"), fitted(name, data)
    assert errors_from_batch(estimator, log_density, data) < 0.1
    assert estimator.stderr == pytest.approx(jet.stderr, rel=0.05)
    assert estimator.covariance("sandwich") == pytest.approx(jet.covariance("sandwich"), rel=0.1)


def test_an_exponential_family_loses_no_information():
    estimator = fitted("exponential", rng().exponential(size=500), method="ancillary")
    assert estimator.effective_n == 500
    assert estimator.auxiliary_density(-1) == 0
    assert integrate.quad(estimator.auxiliary_density, 0, np.inf)[0] == pytest.approx(1, abs=0.02)
