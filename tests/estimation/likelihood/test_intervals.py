"""The probabilities of censored and truncated rows, against SciPy's distribution functions."""

import numpy as np
import pytest
from scipy import stats

from symgeo import Model, OnlineEstimator, SymgeoError, fit
from symgeo.estimation.likelihood.distribution import Intervals, distribution_of
from symgeo.estimation.likelihood.log_likelihood import likelihood_of
from symgeo.estimation.likelihood.nodes import integral_nodes, sum_nodes
from symgeo.model import family_of


def log_probability(model, point, lo, hi):
    intervals = Intervals(np.array([[lo + 0.5]]), np.array([lo], float), np.array([hi], float), 1.0)
    with np.errstate(all="ignore"):
        distribution = distribution_of(likelihood_of(family_of(model), None, False))
        distribution.confirm(intervals, np.array(point, float))
        return distribution.log_probabilities(intervals, np.array(point, float))[0]


@np.errstate(all="ignore")
def test_quadrature_finds_a_far_component():
    lo, hi = np.array([1.0]), np.array([np.inf])
    counts = sum_nodes(lambda _, x: np.logaddexp(*(stats.poisson.logpmf(x, m) for m in (3, 500))), lo, hi, lo, 1.0)
    assert np.exp(counts.totals(1)) == pytest.approx(2 - np.exp(-3))
    cuts = np.array([[0, 3000]])
    sizes = integral_nodes(lambda _, x: np.logaddexp(*(stats.norm.logpdf(x, m) for m in cuts[0])), lo, hi, cuts, 1.0)
    assert np.exp(sizes.totals(1)) == pytest.approx(1 + stats.norm.sf(1))


def test_tails_that_cancel_give_way_to_quadrature():
    mixture, cauchy = Model("(exp(-x^2/2) + exp(-(x - m)^2/2))/sqrt(8*pi)"), Model("s/(pi*(s^2 + x^2))")
    assert log_probability(mixture, [50], 20, 30) == pytest.approx(stats.norm.logsf(20))
    assert log_probability(cauchy, [1e-9], 1e6, np.inf) == pytest.approx(np.log(1e-15 / np.pi))


def test_a_tail_keeps_its_digits_far_from_zero():
    student = Model("(1 + (x - m)^2/3)^(-2)*2/(pi*sqrt(3))")
    assert log_probability(student, [1e9], 1e9 + 1, np.inf) == pytest.approx(stats.t(3).logsf(1))


def test_mass_that_quadrature_cannot_reach_is_refused():
    model = Model("a*x^(a - 1)*exp(x^a)*exp(-exp(x^a))*E", domain={"a": (0, "oo")})
    distribution = distribution_of(likelihood_of(family_of(model), None, False))
    distribution.law.exact_tails = None
    with pytest.raises(SymgeoError, match="do not resolve"):
        log_probability(model, [0.005], 0, 1)


def test_a_count_may_enter_at_the_top_of_its_interval():
    geometric = Model("(1 - p)*p^x", discrete=True)
    assert fit(geometric, [0, 3], upper=[1, 3], entry=[1, 1]).estimate["p"] == pytest.approx(0.5)


def test_a_row_is_censored_within_its_own_support():
    binomial = Model("binomial(n, x)*p^x*(1 - p)^(n - x)", x="x", covariates="n", discrete=True, support=(0, "n"))
    assert fit(binomial, {"x": [1, 2, 20], "n": [30, 3, 40]}, event=[1, 0, 1]).estimate["p"] == pytest.approx(24 / 73)
    with pytest.raises(SymgeoError, match=r"position 1.*range outside the support"):
        fit(binomial, {"x": [1, 3], "n": [30, 3]}, event=[1, 0])


def test_an_edge_may_rest_on_the_end_of_a_bracket():
    pareto = Model("a*m^a/x^(a + 1)", support=("m", "oo"))
    r = fit(pareto, [10, 20, 40], upper=[20, 40, np.inf], weights=[80, 10, 10])
    # Each bracket then holds the same share, 1 - 2^-a, of what reaches it.
    assert r.estimate == pytest.approx({"a": 2, "m": 10})
    assert r.stderr == pytest.approx({"a": (3 / 120) ** 0.5 / np.log(2), "m": np.nan}, nan_ok=True)


def test_a_stream_with_a_centred_location_may_be_censored():
    logistic, x = "b*exp(a + b*x)/(1 + exp(a + b*x))^2", np.random.default_rng(0).logistic(5, 2, 100)
    estimator = OnlineEstimator(logistic)
    estimator.update_many(np.minimum(x, 7), event=x < 7)
    assert estimator.estimate == pytest.approx(fit(logistic, np.minimum(x, 7), event=x < 7).estimate, rel=1e-4)
