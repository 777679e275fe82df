"""The jet method against batch fits that share no code with it."""

import numpy as np
import pytest
from scipy import stats

import symgeo
from tests.estimation.online.families import LINE, POSITIVE, correlated, errors_from_batch, fitted, rng, vector

N = 20_000
CASES = {
    "cauchy": (lambda g: 3 + 2 * g.standard_cauchy(N), stats.cauchy.logpdf),
    "gumbel": (lambda g: g.gumbel(3, 2, N), stats.gumbel_r.logpdf),
    "gamma": (lambda g: g.gamma(2.5, 0.5, N), lambda x, a, b: stats.gamma.logpdf(x, a, scale=1 / b)),
    "weibull": (lambda g: 2 * g.weibull(1.5, N), lambda x, k, s: stats.weibull_min.logpdf(x, k, scale=s)),
    "student": (lambda g: 3 + 2 * g.standard_t(4, N), lambda x, mu, s, nu: stats.t.logpdf(x, nu, mu, s)),
    "negative binomial": (lambda g: g.negative_binomial(3, 0.4, N), lambda x, p, r: stats.nbinom.logpmf(x, r, p)),
    "correlation": (
        lambda g: correlated(-0.9, N),
        lambda xy, r: stats.multivariate_normal([0, 0], [[1, r], [r, 1]]).logpdf(xy),
    ),
    "mixture": (
        lambda g: 1e6 + g.normal(size=N) + 5 * (g.random(N) < 0.2),
        lambda x, a, b, w: np.log(w * stats.norm.pdf(x, a) + (1 - w) * stats.norm.pdf(x, b)),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_one_pass_loses_only_a_few_samples(name):
    draw, log_density = CASES[name]
    data = draw(rng())
    assert N * errors_from_batch(fitted(name, data), log_density, data) ** 2 < 3


@pytest.mark.parametrize(("centre", "scale"), [(1e6, 1), (1e9, 1e-3), (0, 1e-3), (-1e-7, 1e-12), (0, 1e15)])
@pytest.mark.parametrize("name", ["cauchy", "gumbel", "student"])
def test_the_fit_follows_the_data_to_any_place_and_scale(name, centre, scale):
    data = CASES[name][0](rng())[:5000]
    plain, moved = fitted(name, data), fitted(name, centre + scale * data)
    assert (moved.estimate["mu"] - centre) / scale == pytest.approx(plain.estimate["mu"], abs=0.02 * plain.stderr["mu"])
    assert moved.stderr["s"] / scale == pytest.approx(plain.stderr["s"], rel=1e-2)


@pytest.mark.parametrize(
    ("location", "scale", "domain", "expected"),
    [
        ("1000*a + 5", "exp(b)", {"a": LINE, "b": LINE}, [999.995, np.log(1e-3)]),
        ("exp(a)", "1/sqrt(b)", {"a": LINE, "b": POSITIVE}, [np.log(1e6), 1e6]),
        ("-a", "-1/b", {"a": ("-oo", 0), "b": ("-oo", 0)}, [-1e6, -1e3]),
    ],
)
def test_the_start_does_not_depend_on_the_parametrisation(location, scale, domain, expected):
    density = f"({scale})/(pi*(({scale})^2 + (x - ({location}))^2))"
    estimator = symgeo.OnlineEstimator(symgeo.Model(density, support=LINE, domain=domain))
    estimator.update_many(1e6 + 1e-3 * rng().standard_cauchy(5000))
    assert (abs(vector(estimator.estimate) - expected) < 4 * vector(estimator.stderr)).all()


@pytest.mark.parametrize("centre", [2, 1e6])
def test_natural_parameters_far_from_the_origin(centre, tmp_path):
    natural = symgeo.Model("sqrt(b/pi)*exp(a*x - b*x^2 - a^2/(4*b))", support=LINE, domain={"a": LINE, "b": POSITIVE})
    data = rng().normal(centre, 3, 10_000)
    estimator = symgeo.OnlineEstimator(natural, initial=[1, 1])
    estimator.update_many(data)
    estimator.save(tmp_path / "state.json")
    estimator = symgeo.OnlineEstimator.load(tmp_path / "state.json")
    mean, variance = data.mean(), data.var()
    assert vector(estimator.estimate) == pytest.approx([mean / variance, 0.5 / variance], rel=1e-5)
    # The inverse of the covariance of (x, -x^2).
    expected = np.array([[variance + 2 * mean**2, mean], [mean, 0.5]]) / variance**2 / len(data)
    assert estimator.covariance() == pytest.approx(expected, rel=1e-3)


def test_the_start_finds_the_highest_of_several_maxima():
    data = [-40.0, -20.0, 0.0, 30.0, 30.5]
    grid = np.linspace(-50, 50, 100_001)
    best = grid[stats.cauchy.logpdf(np.array(data)[:, None], grid).sum(axis=0).argmax()]
    assert fitted("cauchy location", data).estimate["mu"] == pytest.approx(best, abs=1e-3)
    assert fitted("cauchy location", data, initial={"mu": -40}).estimate["mu"] == pytest.approx(best, abs=1e-3)


def test_initial_chooses_the_labels_of_a_mixture():
    data = rng().normal(size=3000) + 5 * (rng(1).random(3000) < 0.2)
    for a, b in ((0, 5), (5, 0)):
        estimate = fitted("mixture", data, initial={"a": a, "b": b}).estimate
        assert [estimate["a"], estimate["b"]] == pytest.approx([a, b], abs=0.2)


@pytest.mark.parametrize("n", [3, 200, 30_000])
def test_normal_results_match_their_formulas(n):
    data = rng().normal(5, 2, n)
    estimator, s = fitted("normal", data), data.std()
    assert vector(estimator.estimate) == pytest.approx([data.mean(), s], rel=1e-5)
    assert estimator.covariance() == pytest.approx(np.diag([s * s / n, s * s / 2 / n]), rel=1e-3, abs=1e-3 / n)
    assert estimator.confidence_interval(0.9)["mu"] == pytest.approx(
        stats.norm(data.mean(), s / n**0.5).interval(0.9), rel=1e-5
    )
    assert estimator.confidence_interval(0.999)["s"][0] > 0


def test_the_sandwich_sees_through_a_wrong_model():
    data = rng().negative_binomial(2, 0.2, 30_000)
    estimator = fitted("poisson", data)
    assert estimator.covariance()[0, 0] == pytest.approx(data.mean() / len(data), rel=1e-3)
    assert estimator.covariance("sandwich")[0, 0] == pytest.approx(data.var() / len(data), rel=1e-2)


@pytest.mark.parametrize("position", [10, 9000])
@pytest.mark.parametrize("outlier", [1e12, -1e300])
def test_a_heavy_tailed_model_shrugs_off_a_huge_outlier(position, outlier):
    data = 3 + 2 * rng().standard_cauchy(10_000)
    data[position] = 1e6
    expected = fitted("cauchy", data).estimate
    data[position] = outlier
    assert fitted("cauchy", data).estimate == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("position", [10, 9000])
def test_a_light_tailed_model_follows_a_huge_outlier_as_the_batch_fit_does(position):
    data = rng().normal(size=40_000)
    data[position] = 1e9
    estimator = fitted("normal", data)
    assert (abs(vector(estimator.estimate) - [data.mean(), data.std()]) < 0.05 * vector(estimator.stderr)).all()


def test_an_outlier_whose_square_overflows_counts_as_it_should():
    data = np.append(rng().standard_t(2, 2000), 1e200)

    def log_density(x, mu, s, nu):
        return stats.t.logpdf(0, nu, 0, s) - (nu + 1) * np.log(np.hypot(1, (x - mu) / s / np.sqrt(nu)))

    assert errors_from_batch(fitted("student", data), log_density, data) < 0.01


def test_a_rare_outcome_is_counted_exactly():
    data = np.zeros(400_000)
    data[[70_000, 150_000, 150_001, 300_000, 390_000]] = 1
    estimator = fitted("bernoulli", data[:66_000])
    with pytest.warns(symgeo.SymgeoWarning, match="boundary"):
        estimator.summary()
    estimator.update_many(data[66_000:])
    assert estimator.estimate["p"] == pytest.approx(data.mean(), rel=1e-2)


def test_a_power_of_an_observed_zero_has_derivatives():
    power = symgeo.Model("b/(2*gamma(1/b))*exp(-|x|^b)", support=LINE, domain={"b": POSITIVE})
    data = stats.gennorm.rvs(1.5, size=5000, random_state=rng()).round(2)
    estimator = symgeo.OnlineEstimator(power)
    estimator.update_many(data)
    assert (data == 0).any()
    assert errors_from_batch(estimator, stats.gennorm.logpdf, data) < 0.01


def test_an_estimate_comes_back_from_the_boundary():
    data = rng(4).standard_t(300, 1_000_000)
    estimator = fitted("student", data[:70_000])
    with pytest.warns(symgeo.SymgeoWarning, match="boundary"):
        estimator.summary()
    estimator.update_many(data[70_000:])
    assert estimator.estimate["nu"] == pytest.approx(275, abs=5)  # the batch fit, whose standard error is 62


def test_joint_constraints_are_kept():
    estimator = symgeo.OnlineEstimator(symgeo.Model(["p", "q", "1 - p - q"]))
    data = rng().choice(3, 5000, p=[0.6, 0.39, 0.01])
    estimator.update_many(data)
    assert vector(estimator.estimate) == pytest.approx([np.mean(data == 0), np.mean(data == 1)], abs=1e-4)
