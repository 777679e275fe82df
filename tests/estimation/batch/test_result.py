import json
import pickle
from functools import cache

import numpy as np
import pytest
from scipy import optimize, stats

from symgeo import SymgeoError, fit
from symgeo.display import as_json

DATA = 3 * np.random.default_rng(0).weibull(1.5, 30)


@cache
def weibull():
    return fit("k/s*(x/s)^(k - 1)*exp(-(x/s)^k)", DATA)


def deviance(scale_of_shape):
    """The deviance of the best Weibull law whose scale follows from its shape."""
    best = optimize.minimize_scalar(
        lambda k: -stats.weibull_min.logpdf(DATA, k, 0, scale_of_shape(k)).sum(), bounds=(0.3, 6)
    )
    return 2 * (weibull().log_likelihood + best.fun)


def test_the_default_interval_is_where_the_profile_crosses_its_level():
    for end in weibull().confidence_interval(0.9)["s"]:
        assert deviance(lambda k, end=end: end) == pytest.approx(stats.chi2.ppf(0.9, 1), rel=1e-4)


@pytest.mark.parametrize("p", [0.01, 0.999])
def test_a_quantile_has_the_interval_and_error_of_its_formula(p):
    quantile, formula = weibull().quantile(p), weibull().derive(f"s*(-log(1 - {p}))^(1/k)")
    assert (quantile.estimate, quantile.stderr) == pytest.approx((formula.estimate, formula.stderr))
    for end in (*quantile.interval, *formula.interval):
        assert deviance(lambda k, end=end: end / (-np.log(1 - p)) ** (1 / k)) == pytest.approx(3.841459, rel=1e-4)


def test_a_wald_interval_is_symmetric_in_the_logarithm():
    k, error = weibull().estimate["k"], weibull().covariance("sandwich")[0, 0] ** 0.5
    assert weibull().confidence_interval(kind="sandwich")["k"] == pytest.approx(
        k * np.exp(np.array([-1, 1]) * 1.959964 * error / k)
    )


def test_the_bias_of_a_rate_is_removed():
    assert fit("l*exp(-l*x)", DATA).bias_corrected()["l"] == pytest.approx(29 / DATA.sum())


def test_a_result_pickles_prints_and_owns_its_data():
    data = DATA.copy()
    result = fit("k/s*(x/s)^(k - 1)*exp(-(x/s)^k)", data)
    data[:] = 1
    assert pickle.loads(pickle.dumps(result)).summary() == weibull().summary()
    assert json.loads(as_json(result.summary()))["log_likelihood"] == result.log_likelihood
    assert "stderr" in repr(result)
    assert "stderr" in result._repr_latex_()


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda r: r.covariance("robust"), "kind must be"),
        (lambda r: r.confidence_interval(95), "level must be"),
        (lambda r: r.quantile(1), "probability must be"),
        (lambda r: r.derive("k*x"), "holds x"),
        (lambda r: r.derive("log(-k)"), "real"),
        (lambda r: r.curvatures(), "normal noise"),
    ],
)
def test_bad_readings(read, message):
    with pytest.raises(SymgeoError, match=message):
        read(weibull())


def test_a_quantity_that_is_stationary_at_the_estimate_has_an_interval():
    r = fit("exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))", [-1, 1, -2, 2])
    assert r.derive("m^2").interval == pytest.approx((0, r.confidence_interval()["m"][1] ** 2), rel=1e-4)
