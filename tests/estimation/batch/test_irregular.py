"""Edges, kinks, limits, and likelihoods with no maximum or many."""

import numpy as np
import pytest
from scipy import optimize, stats

from symgeo import Model, SymgeoError, SymgeoWarning, fit

LAPLACE = "exp(-abs(x - mu)/s)/(2*s)"
CAUCHY = "s/(pi*(s^2 + (x - m)^2))"
GEV = "(1 - c*(x - mu)/s > 0)*exp(-(1 - c*(x - mu)/s)^(1/c))*(1 - c*(x - mu)/s)^(1/c - 1)/s"
THRESHOLD = "k/s*((x - c)/s)^(k - 1)*exp(-((x - c)/s)^k)"
NOISE = "exp(-(y - ({}))^2/(2*s^2))/(s*sqrt(2*pi))"


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.mark.parametrize("shape", [-0.3, 0.3])
def test_the_gev_with_either_sign_of_shape(shape):
    x = stats.genextreme.rvs(shape, 40, 12, size=200, random_state=1)
    r = fit(GEV, x)
    assert list(r.estimate.values()) == pytest.approx(stats.genextreme.fit(x, shape, loc=40, scale=12), abs=1e-3)
    assert np.isfinite(list(r.stderr.values())).all()


def test_a_uniform_end_is_the_maximum_with_an_exact_interval_and_no_wald_error():
    x = rng().uniform(0, 5, 50)
    r = fit(Model("1/t", support=(0, "t")), x)
    assert r.estimate["t"] == x.max()
    assert np.isnan(r.stderr["t"])
    assert r.confidence_interval()["t"] == pytest.approx((x.max(), x.max() * 0.05 ** (-1 / 50)), rel=1e-5)


@pytest.mark.parametrize("x", [2 * rng().uniform(size=100) ** (-1 / 3), np.abs(rng().normal(size=2000))])
def test_a_pareto_minimum_leaves_the_shape_its_error(x):
    r, shape = fit("a*m^a/x^(a + 1)", x), 1 / np.log(x / x.min()).mean()
    assert r.estimate == pytest.approx({"a": shape, "m": x.min()}, rel=1e-6)
    assert r.stderr["a"] == pytest.approx(shape / len(x) ** 0.5, rel=1e-3)


@pytest.mark.parametrize(("shape", "has_error"), [(1.4, False), (3, True)])
def test_a_threshold_has_a_wald_error_only_where_the_density_fades_smoothly(shape, has_error):
    x = 5 + rng().weibull(shape, 300)
    r = fit(Model(THRESHOLD, support=("c", "oo")), x)
    best = stats.weibull_min.fit(x, shape, loc=4.99, scale=1)
    assert r.log_likelihood == pytest.approx(stats.weibull_min.logpdf(x, *best).sum(), abs=1e-4)
    assert (np.isfinite(r.stderr["c"]), np.isfinite(r.stderr["k"])) == (has_error, True)
    assert "unbounded" in r.notes[-1]


def test_a_threshold_with_no_interior_maximum_is_refused():
    with pytest.raises(SymgeoError, match="without bound where the edge"):
        fit(Model(THRESHOLD, support=("c", "oo")), 5 + rng().weibull(0.6, 100))


def test_the_laplace_location_is_the_median_with_fishers_errors():
    x = rng().laplace(5, 2, 101)
    r, s = fit(LAPLACE, x), np.abs(x - np.median(x)).mean()
    assert r.estimate == pytest.approx({"mu": np.median(x), "s": s}, rel=1e-7)
    assert r.stderr == pytest.approx({"mu": s / 101**0.5, "s": s / 101**0.5}, rel=1e-3)


def test_the_best_of_many_kinks_is_found():
    x = stats.laplace_asymmetric.rvs(1.8, size=150, random_state=2)
    r = fit("Piecewise((exp(-k*(x - mu)/s), x >= mu), (exp((x - mu)/(k*s)), True))/(s*(k + 1/k))", x)
    above, below = (np.maximum(side * (x - np.sort(x)[5:-5, None]), 0).mean(axis=1) for side in (1, -1))
    profile = -150 * (1 + 2 * np.log(np.sqrt(above) + np.sqrt(below)))
    assert r.log_likelihood == pytest.approx(profile.max(), abs=1e-6)


def test_median_regression_solves_its_linear_programme():
    t = rng().uniform(0, 10, 40)
    y = np.round(1 + 2 * t + rng(1).standard_cauchy(40))
    r = fit(Model("exp(-abs(y - a - b*t)/s)/(2*s)", x="y", covariates="t"), {"t": t, "y": y})
    dual = optimize.linprog(-y, A_eq=[np.ones(40), t], b_eq=[0, 0], bounds=(-1, 1))
    assert r.estimate["s"] == pytest.approx(-dual.fun / 40)


def test_a_change_point_is_located_and_gets_no_error():
    t = np.arange(60.0)
    y = np.where(t < 22, 3.0, 0.0) + rng().normal(0, 0.5, 60)
    r = fit(Model(NOISE.format("Piecewise((a, t < k), (b, True))"), x="y", covariates="t"), {"t": t, "y": y})
    assert 21 < r.estimate["k"] <= 22
    assert np.isnan(r.stderr["k"])
    assert r.stderr["a"] == pytest.approx(r.estimate["s"] / 22**0.5, rel=1e-3)


def test_a_supremum_at_the_end_of_the_domain_is_returned_and_named():
    x = rng().uniform(size=200)
    with pytest.warns(SymgeoWarning, match="n -> oo"):
        r = fit("Gamma((n + 1)/2)/(sqrt(n*pi)*Gamma(n/2)*s)*(1 + ((x - mu)/s)^2/n)^(-(n + 1)/2)", x)
    assert (r.boundary, r.confidence_interval()["n"][1]) == (("n",), np.inf)
    assert r.log_likelihood == pytest.approx(stats.norm.logpdf(x, x.mean(), x.std()).sum(), abs=1e-4)
    assert (np.isnan(r.stderr["n"]), r.stderr["mu"]) == (True, pytest.approx(x.std() / 200**0.5, rel=1e-3))


def test_a_quantile_at_a_limit_has_the_error_and_interval_of_the_limiting_law():
    x = rng().weibull(1.5, 100)
    lomax, limit = (fit(law, x, unique=False).quantile(0.9) for law in ("c/s/(1 + x/s)^(c + 1)", "l*exp(-l*x)"))
    assert (lomax.stderr, *lomax.interval) == pytest.approx((limit.stderr, *limit.interval), rel=1e-3)


def test_a_mean_held_at_zero_by_one_row_gets_no_wald_errors():
    t = np.linspace(0.5, 10, 60)
    model = Model("exp(-(a + b*t))*(a + b*t)^y/y!", x="y", covariates="t", discrete=True)
    with pytest.warns(SymgeoWarning, match="edge of the domain"):
        r = fit(model, {"t": t, "y": rng().poisson(np.maximum(0, t - 3))})
    assert r.estimate["a"] == pytest.approx(-0.5 * r.estimate["b"], abs=1e-5)
    assert np.isnan(list(r.stderr.values())).all()


def test_a_limit_along_a_curved_valley_is_not_taken_for_redundancy():
    x = -rng(1).gamma(1.5, size=100)
    with pytest.warns(SymgeoWarning, match="c -> -oo"):
        r = fit(Model(THRESHOLD, support=("c", "oo")), x)
    assert r.log_likelihood == pytest.approx(stats.gumbel_l.logpdf(x, *stats.gumbel_l.fit(x)).sum(), abs=1e-3)


@pytest.mark.parametrize("density", [LAPLACE, "k/s*(x/s)^(k - 1)*exp(-(x/s)^k)", "s/(pi*(s^2 + (x - mu)^2))"])
def test_constant_data_have_no_maximum(density):
    with pytest.raises(SymgeoError, match=r"no maximum.*constant"):
        fit(density, [2.5] * 20, unique=False)


def test_separation_names_the_coefficient():
    model = Model("exp(y*(a + b*t))/(1 + exp(a + b*t))", x="y", covariates="t", support=(0, 1), discrete=True)
    with pytest.raises(SymgeoError, match=r"b -> oo.*separated"):
        fit(model, {"t": [0, 0, 0, 0, 1, 1, 1], "y": [0, 1, 0, 1, 1, 1, 1]})


def test_redundant_parameters_are_named_or_accepted_on_request():
    t = np.arange(12.0)
    model, data = Model(NOISE.format("a*b*t"), x="y", covariates="t"), {"t": t, "y": 2 * t + rng().normal(size=12)}
    with pytest.raises(SymgeoError, match="a, b cannot be identified"):
        fit(model, data)
    r = fit(model, data, unique=False)
    slope = r.derive("a*b", kind="model")
    assert np.isnan(r.stderr["a"])
    assert (slope.estimate, slope.stderr) == pytest.approx(
        (t @ data["y"] / (t @ t), r.estimate["s"] / (t @ t) ** 0.5), rel=1e-4
    )


def test_a_group_of_zero_counts_is_separation():
    group = np.arange(200) < 5
    model = Model("exp(y*(a + b*t) - exp(a + b*t))/y!", x="y", covariates="t", discrete=True)
    for seed in range(4):
        with pytest.raises(SymgeoError, match=r"b -> -oo.*separated"):
            fit(model, {"y": rng(seed).poisson(3, 200) * ~group, "t": group})


def test_a_scale_that_vanishes_at_a_finite_height_is_a_limit():
    with pytest.warns(SymgeoWarning, match="s -> 0"):
        r = fit(CAUCHY, [1, 1, 2, 5])
    assert (r.boundary, r.estimate["m"]) == (("s",), pytest.approx(1))
    assert np.isnan(list(r.stderr.values())).all()


def test_a_location_that_drifts_towards_a_limit_has_no_error():
    x = np.exp(rng().normal(0, 0.5, 50))
    r = fit("c*exp(-(x - mu)/s)/(s*(1 + exp(-(x - mu)/s))^(c + 1))", x, unique=False)
    assert (np.isnan(r.stderr["mu"]), np.isfinite(r.stderr["s"])) == (True, True)


def test_a_curve_that_tends_to_a_line_keeps_the_errors_and_intervals_of_that_limit():
    t = np.linspace(0, 10, 40)
    y = 5 - t - 0.02 * t**2 + rng().normal(0, 0.3, 40)
    model = Model(NOISE.format("a + b*exp(-k*t)"), x="y", covariates="t", domain={"k": (0, "oo")})
    r = fit(model, {"t": t, "y": y}, unique=False)

    def squares(k):
        return np.linalg.lstsq(np.column_stack([np.ones(40), np.expm1(-k * t) / k]), y)[1][0]

    upper = optimize.brentq(lambda k: 40 * np.log(squares(k) / squares(1e-12)) - stats.chi2.ppf(0.95, 1), 1e-9, 1)
    assert (r.boundary, r.stderr["s"]) == (("a", "b", "k"), pytest.approx(squares(1e-12) ** 0.5 / 3200**0.5, rel=1e-3))
    assert r.confidence_interval()["k"] == pytest.approx((0, upper), rel=1e-3)
    assert np.isfinite(r.derive("b*k", kind="model").stderr)


def test_a_profile_that_falls_off_a_cliff_ends_there():
    t = np.linspace(0, 10, 40)
    model = Model(NOISE.format("a/(1 + exp(-c*(t - m)))"), x="y", covariates="t")
    r = fit(model, {"t": t, "y": 3 * (t > 4.2) + rng(2).normal(0, 0.3, 40)})
    assert r.derive("m").interval == pytest.approx((t[16], t[17]), abs=2e-3)


def test_the_direction_of_nearly_uniform_angles_is_unbounded():
    intervals = fit("exp(k*cos(x - mu))/(2*pi*I0(k))", rng().uniform(-np.pi, np.pi, 50)).confidence_interval()
    assert (intervals["k"][0], intervals["mu"]) == (0, (-np.inf, np.inf))


def test_one_interval_does_not_fix_a_normal_law():
    with pytest.raises(SymgeoError, match="no maximum"):
        fit(NOISE.format("m").replace("y", "x"), [1, 1, 1], upper=[2, 2, 2])


@pytest.mark.parametrize(
    ("model", "x"), [(lambda: CAUCHY, [1, 2]), (lambda: Model("1", x="x", support=("m", "m + 1")), [0.3, 0.5, 0.9])]
)
def test_a_flat_top_is_not_unique(model, x):
    with pytest.raises(SymgeoError, match="not unique"):
        fit(model(), x)


def test_a_second_maximum_of_about_the_same_height_is_named():
    assert "Another maximum, at m = -4.79" in fit("1/(pi*(1 + (x - m)^2))", [-5, -4.8, 5, 5.1]).notes[0]


def test_a_density_that_vanishes_smoothly_at_its_centre_gives_that_an_error():
    x = stats.dgamma.rvs(2.5, 10, 2, size=300, random_state=1)
    r = fit("abs((x - m)/s)^(a - 1)*exp(-abs((x - m)/s))/(2*s*Gamma(a))", x)
    bend = ((r.estimate["a"] - 1) / (x - r.estimate["m"]) ** 2).sum()
    assert r.stderr["m"] == pytest.approx(bend**-0.5, rel=0.02)


def test_a_profile_that_meets_an_unbounded_likelihood_has_no_end():
    r = fit(GEV, stats.genextreme.rvs(0.1, 100, 20, size=10, random_state=11))
    assert r.derive("c").interval == pytest.approx((-0.4919, np.inf), abs=1e-4)


def test_both_ends_of_a_uniform_law_are_fitted():
    r = fit(Model("1/s", x="x", support=("m", "m + s")), [3, 5, 4.5])
    assert r.estimate == pytest.approx({"m": 3, "s": 2})


def test_a_frontier_rests_on_a_row_that_bears_little_weight():
    model = Model("exp(-(y - a - b*t)/s)/s", x="y", covariates="t", support=("a + b*t", "oo"))
    t = np.array([-3, 0, 1, 2.002])
    r = fit(model, {"y": 1 + 2 * t + [2, 0, 0, 1], "t": t})
    assert r.estimate == pytest.approx({"a": 1, "b": 2, "s": 0.75}, rel=1e-6)


def test_a_maximum_that_cancellation_hides_is_refused():
    with pytest.raises(SymgeoError, match="digits of floats"):
        fit("x^(a - 1)*exp(-x/s)/(Gamma(a)*s^a)", 1e7 + rng().normal(size=200))


def test_a_low_quantile_has_the_interval_of_the_edge_that_it_leans_on():
    x = 2 + np.random.default_rng(0).exponential(1, 40)
    r = fit(Model("exp(-(x - m)/s)/s", support=("m", "oo")), x)
    low, scales = r.derive("m + s/100"), np.linspace(0.5, 2, 2000)
    heights = stats.expon.logpdf(x[:, None], low.interval[0] - scales / 100, scales).sum(axis=0)
    assert 2 * (r.log_likelihood - heights.max()) == pytest.approx(stats.chi2.ppf(0.95, 2), abs=0.01)
    assert np.isnan(low.stderr) and r.derive("m + 3*s").stderr == pytest.approx(3 * r.stderr["s"])


def test_a_limit_beyond_the_range_of_floats_is_not_called_unbounded():
    x = np.exp(np.random.default_rng(0).gamma(20, 0.2, 100))
    with pytest.raises(SymgeoError, match="still rising as a -> oo and c -> 0"):
        fit("c/s*(x/s)^(c*a - 1)*exp(-(x/s)^c)/Gamma(a)", x)


def test_a_profile_has_no_end_where_the_formula_is_no_density():
    r = fit("(1 + a*cos(x) + b*cos(2*x))/(2*pi)", np.random.default_rng(0).vonmises(0, 1.2, 25))
    lo, hi = r.confidence_interval(0.999)["a"]
    assert lo < r.estimate["a"] and np.isnan(hi)
