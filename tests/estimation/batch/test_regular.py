"""Fits of one variable whose maximum is a zero of the score."""

import numpy as np
import pytest
from scipy import optimize, stats

from symgeo import Model, SymgeoError, fit

WEIBULL = "k/s*(x/s)^(k - 1)*exp(-(x/s)^k)"
NORMAL = "exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))"
MIXTURE = "p*exp(-(x - a)^2/(2*s^2))/(s*sqrt(2*pi)) + (1 - p)*exp(-(x - b)^2/(2*u^2))/(u*sqrt(2*pi))"


def rng(seed=0):
    return np.random.default_rng(seed)


def test_the_normal_fit_has_its_closed_form():
    x = rng().normal(1e6, 1e-3, 50)
    r = fit(NORMAL, x)
    assert r.estimate == pytest.approx({"mu": x.mean(), "s": x.std()}, abs=1e-9)
    assert r.stderr == pytest.approx({"mu": x.std() / 50**0.5, "s": x.std() / 10}, rel=1e-4)
    assert r.log_likelihood == pytest.approx(stats.norm.logpdf(x, x.mean(), x.std()).sum())
    assert (r.aic, r.bic) == pytest.approx((4 - 2 * r.log_likelihood, 2 * np.log(50) - 2 * r.log_likelihood))
    assert (r.n, r.notes, r.boundary) == (50, (), ())


@pytest.mark.parametrize(
    ("law", "density", "truth"),
    [
        (stats.skewnorm, "2*exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))*Phi(a*(x - mu)/s)", (4, -300, 0.1)),
        (stats.genlogistic, "c*exp(-(x - mu)/s)/(s*(1 + exp(-(x - mu)/s))^(c + 1))", (2, 1e5, 1e3)),
    ],
)
def test_no_start_is_needed_to_match_scipy_started_at_the_truth(law, density, truth):
    x = law.rvs(*truth, size=200, random_state=1)
    best = law.fit(x, truth[0], loc=truth[1], scale=truth[2])
    assert fit(density, x).log_likelihood == pytest.approx(law.logpdf(x, *best).sum(), abs=1e-4)


def test_a_gross_outlier_is_fitted():
    x = np.append(rng().normal(size=50), 1e60)
    assert fit(NORMAL, x).estimate == pytest.approx({"mu": x.mean(), "s": x.std()})


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units_scale_the_errors_or_are_named_as_the_obstacle(unit):
    x = rng().weibull(2, 50)
    assert fit(WEIBULL, unit * x).stderr["s"] / unit == pytest.approx(fit(WEIBULL, x).stderr["s"], rel=1e-4)
    with pytest.raises(SymgeoError, match=r"range of floats\. Give x in units"):
        fit(NORMAL, unit * x)


def test_an_intercept_and_a_slope_are_told_apart_far_from_zero():
    x = rng().logistic(0, 3, 100)
    near, far = (fit("b*exp(a + b*x)/(1 + exp(a + b*x))^2", x + shift) for shift in (0, 1.7e9))
    assert (far.estimate["b"], far.stderr["b"]) == pytest.approx((near.estimate["b"], near.stderr["b"]), rel=1e-4)
    assert far.derive("-a/b", kind="model").estimate - 1.7e9 == pytest.approx(near.derive("-a/b").estimate, abs=1e-4)


def test_order_and_frequency_weights_do_not_matter():
    x = np.round(40 * rng().weibull(1.3, 20_000)) / 20 + 0.025
    values, counts = np.unique(x, return_counts=True)
    expected = fit(WEIBULL, x)
    for r in (fit(WEIBULL, np.sort(x)), fit(WEIBULL, [*values, -1.0], weights=[*counts, 0])):
        assert r.estimate == pytest.approx(expected.estimate, rel=1e-7)
        assert r.covariance("sandwich") == pytest.approx(expected.covariance("sandwich"), rel=1e-4)
        assert (r.n, r.log_likelihood) == (20_000, pytest.approx(expected.log_likelihood))


def test_angles_are_fitted_on_any_turn_but_degrees_are_refused():
    model, x = Model("exp(k*cos(x - mu))/(2*pi*I0(k))"), rng().vonmises(4.3, 2.5, 200)
    r = fit(model, x % (2 * np.pi))
    assert r.log_likelihood == pytest.approx(fit(model, x).log_likelihood)
    assert np.exp(1j * r.estimate["mu"]) == pytest.approx(np.exp(1j * stats.circmean(x)))
    with pytest.raises(SymgeoError, match=r"degrees.*would bias"):
        fit(model, np.degrees(x))


def test_a_truncated_normal_is_not_misled_by_cancellation_far_from_the_data():
    z = np.random.RandomState(1).normal(1002, 3, 800)
    r = fit(Model("exp(-(x - mu)^2/(2*s^2))", support=(1000, 1010), normalise=True), z[(z > 1000) & (z < 1010)])
    assert r.estimate == pytest.approx({"mu": 1002.21171, "s": 2.86694327}, abs=1e-3)


def test_a_mixture_gives_its_interior_maximum_with_the_labels_of_initial():
    x = np.concatenate([rng().normal(0, 1, 200), rng(1).normal(4, 0.5, 100)])
    first, second = (fit(MIXTURE, x, initial={"a": a}) for a in (-1, 5))
    assert (first.estimate["a"], second.estimate["a"]) == pytest.approx((0, 4), abs=0.2)
    assert first.log_likelihood == pytest.approx(second.log_likelihood)
    assert "unbounded" in first.notes[0]


def test_a_covariance_matrix_is_fitted_and_returned_as_an_array():
    form = "Sum(inv(S)[i, j]*(x[i] - m[i])*(x[j] - m[j]), (i, 0, 1), (j, 0, 1))"
    x = rng().multivariate_normal([10, -3], [[1, 0.95], [0.95, 1]], 100) * [1e3, 1e-2]
    r = fit(f"exp(-{form}/2)/(2*pi*sqrt(det(S)))", x, initial={"S": np.eye(2)})
    assert r.estimate["S"] == pytest.approx(np.cov(x.T, bias=True))
    assert r.stderr["m"] == pytest.approx(x.std(axis=0) / 10, rel=1e-4)


def test_a_probability_vector_is_whole_and_stays_valid_at_a_zero_count():
    model = Model(["p[0]", "p[1]", "p[2]"], domain={"p": "simplex"})
    r, p = fit(model, [0, 1, 2], weights=[10, 30, 60]), np.array([0.1, 0.3, 0.6])
    assert (r.estimate["p"], r.stderr["p"]) == (pytest.approx(p), pytest.approx(np.sqrt(p * (1 - p)) / 10, rel=1e-4))
    for end in r.confidence_interval()["p"]:
        drop = stats.binom.logpmf(100 * p, 100, p) - stats.binom.logpmf(100 * p, 100, end)
        assert 2 * drop == pytest.approx(stats.chi2.ppf(0.95, 1), rel=1e-3)
    edge = fit(model, [0, 1], weights=[10, 30], unique=False)
    assert edge.estimate["p"] == pytest.approx([0.25, 0.75, 0], abs=1e-6)
    assert edge.estimate["p"].min() >= 0


def test_observed_proportions_are_read_as_one_array():
    density = "Gamma(Sum(a[j], (j, 0, 2)))*Product(x[j]^(a[j] - 1)/Gamma(a[j]), (j, 0, 2))"
    x = rng().dirichlet([2, 3, 4], 100)
    best = optimize.minimize(lambda a: -stats.dirichlet.logpdf(x.T, a).sum(), [2, 3, 4], method="Nelder-Mead")
    assert fit(Model(density, support="simplex"), x).estimate["a"] == pytest.approx(best.x, abs=1e-3)


def test_the_order_of_a_bessel_function_is_fitted():
    x = stats.ncx2.rvs(6, 4, size=100, random_state=1)
    density = "exp(-(x + l)/2)/2*(x/l)^((k - 2)/4)*besseli(k/2 - 1, sqrt(l*x))"
    r = fit(Model(density, support=(0, "oo"), domain={"k": (0, "oo"), "l": (0, "oo")}), x)
    assert list(r.estimate.values()) == pytest.approx(stats.ncx2.fit(x, 6, 4, floc=0, fscale=1)[:2], abs=1e-3)
