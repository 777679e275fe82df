"""Censored and truncated rows, against likelihoods written with SciPy's distribution functions."""

import numpy as np
import pytest
from scipy import stats

from symgeo import Model, SymgeoError, fit

WEIBULL = "k/s*(x/s)^(k - 1)*exp(-(x/s)^k)"


def rng(seed=0):
    return np.random.default_rng(seed)


def check(result, terms):
    """The result has the log-likelihood of ``terms``, a zero score, and both covariances from their differences."""
    top, steps = np.array(list(result.estimate.values())), np.diag(list(result.stderr.values())) / 100
    scores = np.array([terms(*top + step) - terms(*top - step) for step in steps]) / 2
    corners = [
        [[terms(*top + i * a + j * b).sum() * i * j for i in (1, -1) for j in (1, -1)] for a in steps] for b in steps
    ]
    inverse = np.linalg.inv(-np.sum(corners, axis=2) / 4)
    assert result.log_likelihood == pytest.approx(terms(*top).sum(), abs=1e-6)
    assert np.abs(scores.sum(axis=1)).max() < 1e-4
    assert result.covariance() == pytest.approx(steps @ inverse @ steps, rel=0.01)
    assert result.covariance("sandwich") == pytest.approx(
        steps @ inverse @ scores @ scores.T @ inverse @ steps, rel=0.01
    )


@pytest.mark.parametrize(
    ("density", "law", "truth"),
    [
        (WEIBULL, lambda k, s: stats.weibull_min(k, scale=s), (1.5, 2)),  # exact, and so are its derivatives
        ("x^(a - 1)*exp(-x/s)/(s^a*Gamma(a))", lambda a, s: stats.gamma(a, scale=s), (0.7, 3)),  # exact values only
        ("x/s^2*exp(-(x^2/s^2 + b^2)/2)*I0(b*x/s)", lambda b, s: stats.rice(b, scale=s), (2.5, 0.7)),  # by quadrature
        ("(x > 0)*(1 + c*x/s > 0)*(1 + c*x/s)^(-1 - 1/c)/s", lambda c, s: stats.genpareto(c, scale=s), (-0.2, 3)),
    ],
)
def test_every_kind_of_row_at_once(density, law, truth):
    x = law(*truth).rvs(160, random_state=3)
    entry = np.where(np.arange(160) % 3 == 0, 0.4, -np.inf)[x > 0.4 * (np.arange(160) % 3 == 0)]
    x = x[x > 0.4 * (np.arange(160) % 3 == 0)]
    binned = np.arange(len(x)) % 2 == 0
    lo = np.where(x > 3, 3, np.where(binned, np.where(x < 1, -np.inf, np.floor(x)), x))
    hi = np.where(x > 3, np.inf, np.where(binned, np.ceil(x), x))

    def terms(*point):
        at = law(*point)
        return np.log(np.where(lo == hi, at.pdf(x), at.sf(np.maximum(lo, entry)) - at.sf(hi)) / at.sf(entry))

    check(fit(density, lo, upper=hi, entry=entry), terms)


def test_counts_exceed_their_value_and_include_their_entry():
    x = rng().poisson(4, 200)
    x = x[x > 0]
    r = fit(Model("exp(-l)*l^x/x!", discrete=True), np.minimum(x, 5), event=x <= 5, entry=np.ones(len(x)))
    law = stats.poisson
    check(r, lambda rate: np.where(x <= 5, law.logpmf(x, rate), law.logsf(5, rate)) - law.logsf(0, rate))


def test_a_survival_regression_on_named_columns():
    t = rng().normal(50, 10, 120)
    y = np.exp(0.05 * (t - 50)) * rng(1).gamma(2, size=120)
    model = Model("y^(k - 1)*exp(-k*(a + b*t) - y*exp(-a - b*t))/Gamma(k)", x="y", covariates="t")
    r = fit(model, {"died": y < 3, "t": t, "y": np.minimum(y, 3)}, event="died")

    def terms(a, b, k):
        law = stats.gamma(k, scale=np.exp(a + b * t))
        return np.where(y < 3, law.logpdf(y), law.logsf(3))

    check(r, terms)


def test_a_row_far_in_the_tail_keeps_its_weight():
    x = np.append(rng().normal(size=50), 60)
    r = fit("exp(-(x - mu)^2/2)/sqrt(2*pi)", x, event=x < 60)
    check(r, lambda mu: np.where(x < 60, stats.norm.logpdf(x, mu), stats.norm.logsf(x, mu)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"event": [1, 2, 1]}, "position 1.*other than 0 or 1"),
        ({"upper": [1, 1, 3]}, "position 1.*below it"),
        ({"upper": [1, np.nan, 3]}, "position 1.*missing"),
        ({"entry": [0, 0, 4]}, "position 2.*above it"),
        ({"event": [0, 1, 1], "upper": [5, 2, 3]}, "upper= alone"),
        ({"event": [0, 0, 0]}, "no maximum"),
        ({"weights": [1, -1, 1]}, "position 1"),
        ({"weights": [0, 0, 0]}, "nothing to fit"),
        ({"weights": [1, 1]}, "2 values for 3 rows"),
        ({"weights": 2}, "a value for each row"),
        ({"event": "died"}, "no names"),
        ({"initial": {"k": -1}}, "domain"),
        ({"unique": "no"}, "True or False"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(SymgeoError, match=message):
        fit(WEIBULL, [1.0, 2.0, 3.0], **options)


def test_very_narrow_intervals_give_the_fit_of_exact_values():
    x, density = np.random.default_rng(0).weibull(2, 50), "k/s*(x/s)^(k - 1)*exp(-(x/s)^k)"
    narrow, exact = fit(density, x, upper=x + 1e-12), fit(density, x)
    assert narrow.estimate == pytest.approx(exact.estimate)
    assert narrow.stderr == pytest.approx(exact.stderr, rel=1e-4)


def test_the_censored_data_of_scipy_are_read():
    data = stats.CensoredData([1, 2, 3.5, 0.7], left=[0.5], right=[3, 4], interval=[[1, 2], [2, 5]])
    expected = 1 / stats.expon.fit(data, floc=0)[1]
    assert fit("l*exp(-l*x)", data).estimate["l"] == pytest.approx(expected, rel=1e-3)
    with pytest.raises(SymgeoError, match="weights= cannot go with it"):
        fit("l*exp(-l*x)", data, weights=np.ones(9))
