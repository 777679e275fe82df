import pickle

import numpy as np
import pytest
from scipy import stats

import symgeo
from symgeo import Model

NORMAL = "exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))"
CAUCHY = "s/(pi*(s^2 + (x - mu)^2))"
PROBABILITIES = np.array([1e-12, 0.01, 0.3, 0.5, 0.9])
LAWS = {
    "narrow normal": (lambda: NORMAL, {"mu": 1000, "s": 0.01}, stats.norm(1000, 0.01)),
    "gamma": (lambda: "b^a*x^(a - 1)*exp(-b*x)/Gamma(a)", {"a": 0.4, "b": 2}, stats.gamma(0.4, scale=0.5)),
    "pareto": (lambda: Model("a*m^a/x^(a + 1)", support=("m", "oo")), {"a": 5, "m": 2}, stats.pareto(5, scale=2)),
    "skew normal": (lambda: "2*exp(-x^2/2)/sqrt(2*pi)*Phi(a*x)", {"a": 1.5}, stats.skewnorm(1.5)),
    "poisson": (lambda: Model("exp(-t)*t^x/x!", discrete=True), {"t": 30}, stats.poisson(30)),
    "bernoulli": (lambda: Model(["1 - p", "p"]), {"p": 0.25}, stats.bernoulli(0.25)),
}


@pytest.mark.parametrize("name", LAWS)
def test_it_agrees_with_scipy(name):
    model, values, known = LAWS[name]
    X, points = symgeo.scipy_distribution(model())(**values), known.ppf(PROBABILITIES)
    np.testing.assert_allclose(X.icdf(PROBABILITIES), points, rtol=1e-8)
    np.testing.assert_allclose(X.iccdf(PROBABILITIES), known.isf(PROBABILITIES), rtol=1e-5)
    np.testing.assert_allclose([X.cdf(points), X.ccdf(points)], [known.cdf(points), known.sf(points)], rtol=1e-3)
    np.testing.assert_allclose([X.mean(), X.variance(), X.entropy()], [*known.stats(), known.entropy()], rtol=1e-7)
    assert abs(X.sample(200, rng=0).mean() - known.mean()) < 4 * known.std() / 200**0.5


def test_parameters_broadcast_and_a_missing_mean_is_nan():
    X = symgeo.scipy_distribution(CAUCHY)(mu=[0, 5], s=[1, -1])
    np.testing.assert_allclose(X.icdf(0.75), [1, np.nan])
    assert X.sample(3, rng=0).shape == (3, 2)
    assert np.isnan(X.mean()).all()


def test_a_condition_in_the_density_sets_the_ends():
    gev = symgeo.scipy_distribution("(1 - c*x > 0)*exp(-(1 - c*x)^(1/c))*(1 - c*x)^(1/c - 1)")
    shapes, tails = np.array([[0.5], [-0.5]]), [0, 1e-14, 0.3, 1]
    np.testing.assert_allclose(gev(c=shapes).iccdf(tails), stats.genextreme(shapes).isf(tails), rtol=1e-12)


def test_a_density_keeps_its_value_at_an_end():
    assert symgeo.scipy_distribution(LAWS["gamma"][0]())(a=[1, 2], b=3).pdf(0) == pytest.approx([3, 0])


def test_the_gap_of_a_mixture_keeps_its_mass():
    X = symgeo.scipy_distribution("(exp(-x^2/2) + exp(-(x - m)^2/2))/sqrt(8*pi)")(m=50)
    expected = [stats.norm.sf(20), stats.norm.sf(3) / 2, 0]
    np.testing.assert_allclose(X.cdf([20, -np.inf, 1], [30, -3, 1]), expected, rtol=1e-8)


def test_the_class_and_its_variables_pickle():
    Cauchy = symgeo.scipy_distribution(CAUCHY)
    cls, X = pickle.loads(pickle.dumps((Cauchy, Cauchy(mu=[0, 5], s=2))))
    assert cls(mu=1, s=1).cdf(2) == pytest.approx(0.75)
    assert X.icdf(0.75) == pytest.approx([2, 7])


def test_a_broken_constraint_gives_nan():
    X = symgeo.scipy_distribution(Model(["p", "q", "1 - p - q"]))(p=0.5, q=[0.25, 0.75])
    np.testing.assert_allclose(X.pmf(0), [0.5, np.nan])


def test_what_scipy_cannot_take_is_refused():
    with pytest.raises(symgeo.SymgeoError, match="name shape"):
        symgeo.scipy_distribution("shape*x^(shape - 1)")
    with pytest.raises(symgeo.SymgeoError, match="name mean"):
        symgeo.scipy_distribution("exp(-x/mean)/mean")
    with pytest.raises(symgeo.SymgeoError, match="several observed"):
        symgeo.scipy_distribution(Model("exp(-x^2/2 - y^2/2)/(2*pi)", x="x, y"))
