import pickle

import numpy as np
import pytest

import symgeo

ngboost = pytest.importorskip("ngboost")

FAMILIES = {
    "cauchy": ("s/(pi*(s^2 + (x - m)^2))", lambda rng, m: m + rng.standard_cauchy(len(m)) / 2),
    "laplace": ("exp(-abs(x - m)/s)/(2*s)", lambda rng, m: rng.laplace(m, 0.5)),
    "logistic": ("exp(-(x - m)/s)/(s*(1 + exp(-(x - m)/s))^2)", lambda rng, m: rng.logistic(m, 0.5)),
    "weibull": ("(x/m)^(1/s - 1)*exp(-(x/m)^(1/s))/(m*s)", lambda rng, m: m * rng.weibull(2, len(m))),
}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_regressor_learns_the_parameters(name):
    (density, draw), rng = FAMILIES[name], np.random.default_rng(0)
    X = rng.integers(0, 2, (1500, 1))
    regressor = ngboost.NGBRegressor(
        symgeo.ngboost_distribution(density), n_estimators=14, learning_rate=0.5, verbose=False
    )
    regressor = pickle.loads(pickle.dumps(regressor.fit(X, draw(rng, 2.0 + 3 * X[:, 0]))))
    predicted = regressor.pred_dist([[0], [1]])
    assert predicted.params["m"] == pytest.approx([2, 5], rel=0.06)
    assert predicted.params["s"] == pytest.approx([0.5, 0.5], rel=0.15)
    assert regressor.predict([[0], [1]]) == pytest.approx(
        np.array([2, 5]) * (0.886 if name == "weibull" else 1), rel=0.06
    )
    assert predicted.cdf(predicted.ppf(0.9)) == pytest.approx(0.9)
    assert predicted.sample(3).shape == (3, 2)


def test_the_score_and_metric_are_those_that_ngboost_derived_by_hand():
    point, y = np.array([[0.3, -2], [0.5, -1]]), np.array([1.0, -7])
    dists = symgeo.ngboost_distribution(FAMILIES["laplace"][0]), ngboost.distns.Laplace
    ours, theirs = (ngboost.manifold.manifold(ngboost.scores.LogScore, dist)(point) for dist in dists)
    np.testing.assert_allclose(ours.d_score(y), theirs.d_score(y))
    np.testing.assert_allclose(ours.metric(), theirs.metric())


def test_a_moving_support_is_refused():
    with pytest.raises(symgeo.SymgeoError, match="support moves"):
        symgeo.ngboost_distribution(symgeo.Model("1/t", support=(0, "t")))


def test_degrees_of_freedom_do_not_run_off_to_infinity():
    student = "gamma((n + 1)/2)/gamma(n/2)/sqrt(n*pi)/s*(1 + ((x - m)/s)^2/n)^(-(n + 1)/2)"
    rng = np.random.default_rng(0)
    X = rng.random((300, 2))
    regressor = ngboost.NGBRegressor(
        symgeo.ngboost_distribution(student), n_estimators=20, learning_rate=0.1, verbose=False, random_state=0
    )
    predicted = regressor.fit(X, 5 * X[:, 0] + rng.standard_t(3, 300)).pred_dist(X)
    assert np.corrcoef(predicted.params["m"], X[:, 0])[0, 1] > 0.9
    assert 2 < np.median(predicted.params["n"]) < 20
