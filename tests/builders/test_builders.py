import itertools
import pickle

import numpy as np
import pytest
import scipy.stats
import sympy as sp

from symgeo import Model, SymgeoError, builders, fit, learning_coefficient

NORMAL = "exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))"


def density_at(model, x, params):
    return float(model.density.subs(dict(zip((*model.x, *model.params), (*x, *params), strict=True))))


def test_a_mixture_is_the_weighted_sum_and_keeps_the_domains():
    model = builders.mixture(NORMAL, 3, shared="s")
    assert [w.name for w in model.params] == ["w1", "w2", "m1", "m2", "m3", "s"]
    expected = np.dot([0.2, 0.3, 0.5], scipy.stats.norm.pdf(0.4, [0, 1, 2], 1.5))
    assert density_at(model, [0.4], [0.2, 0.3, 0, 1, 2, 1.5]) == pytest.approx(expected)
    assert pickle.loads(pickle.dumps(model)) == model
    with pytest.raises(SymgeoError, match="outside"):
        model.learning_coefficient([0.6, 0.6, 0, 0, 0, 1])


def test_a_regression_is_the_joint_law():
    model = builders.regression(["a*x", "b*x^2"], inputs="normal", noise="s")
    expected = scipy.stats.norm.pdf(0.5) * scipy.stats.norm.pdf([1, -1], [1, 0.75], 2).prod()
    assert density_at(model, [0.5, 1, -1], [2, 3, 2]) == pytest.approx(expected)
    assert tuple(model.learning_coefficient([0, 0, 1])) == (sp.Rational(3, 2), 1)


@pytest.mark.parametrize("hidden", [1, 2, 3])
def test_tanh_networks_follow_the_published_formula(hidden):
    i = int(hidden**0.5)
    expected = sp.Rational(hidden + i * i + i, 4 * i + 2), 2 if hidden == i * i else 1
    assert tuple(builders.tanh_network(hidden).learning_coefficient([0] * 2 * hidden)) == expected


def test_a_network_has_a_local_value_at_any_weights():
    network = builders.tanh_network(1, inputs=2, outputs=2, bias=True)
    assert network.learning_coefficient([1, 2, 1, -1, "1/2"]).value == sp.Rational(5, 2)
    shallow = builders.reduced_rank(2, 2, 1, weights=[[[1, 2]], [[0], [0]]])
    assert tuple(learning_coefficient(shallow)) == (1, 1)
    assert tuple(learning_coefficient(builders.reduced_rank(2, 2, 1))) == (1, 2)


def test_a_deep_linear_network_vanishes_at_its_truth():
    K = builders.deep_linear([2, 3, 2, 2], true_rank=1)
    assert len(K.free_symbols) == 16
    assert K.subs(dict.fromkeys(K.free_symbols, 0)) == 0


@pytest.mark.parametrize(
    ("dtype", "scale", "tolerance"),
    [(np.float64, 1, 1e-6), (np.float32, 1, 1e-6), (np.float32, 10**5 / 3, 1e-6), (np.float16, 1, 1e-2)],
)
def test_floats_within_rounding_of_a_lower_rank_need_a_tolerance(dtype, scale, tolerance):
    first = (scale * np.outer([0.31, 0.77], [0.2, -0.9, 0.41])).astype(dtype)
    weights = [first, np.random.default_rng(0).normal(size=(3, 2))]
    with pytest.raises(SymgeoError, match="within rounding of rank 1"):
        builders.reduced_rank(3, 3, 2, weights=weights)
    intended, literal = (builders.reduced_rank(3, 3, 2, weights=weights, tolerance=t) for t in (tolerance, 0))
    assert (learning_coefficient(intended).value, learning_coefficient(literal).value) == (sp.Rational(7, 2), 4)


@pytest.mark.parametrize(
    ("first", "cause"), [([[np.inf], [1.0]], "finite"), (sp.sqrt(2) * sp.Matrix([0.1 + 0.2, 0.3]), "within rounding")]
)
def test_floats_are_checked_in_any_form(first, cause):
    with pytest.raises(SymgeoError, match=cause):
        builders.deep_linear([1, 2, 1], weights=[first, [[1, -1]]])


@pytest.mark.parametrize("tolerance", [None, 1e-3])
def test_a_product_of_invertible_layers_is_invertible(tolerance):
    weights = [np.array([[1, 0.3], [0, 0.05]], np.float16)] * 3
    assert learning_coefficient(builders.deep_linear([2] * 4, weights=weights, tolerance=tolerance)).value == 2


def test_a_whole_layer_may_be_rounding_error():
    weights = [[[0.1 + 0.2 - 0.3]], [[0.7]], [[0]]]
    with pytest.raises(SymgeoError, match="Layer 1 is within rounding of rank 0"):
        builders.deep_linear([1] * 4, weights=weights)
    assert learning_coefficient(builders.deep_linear([1] * 4, weights=weights, tolerance=1e-9)).multiplicity == 2


def test_a_product_of_layers_may_be_within_rounding_of_zero():
    weights = [[[0.1 * 3], [0.3]], [[1.0, -1.0]]]
    with pytest.raises(SymgeoError, match="layers 1 to 2"):
        builders.deep_linear([1, 2, 1], weights=weights)
    K = builders.deep_linear([1, 2, 1], weights=weights, tolerance=1e-12)
    assert (K.subs(dict.fromkeys(K.free_symbols, 0)), learning_coefficient(K).value) == (0, sp.S.Half)


def test_a_network_is_fitted_to_inputs_outside_their_law():
    rng = np.random.default_rng(0)
    x = rng.uniform(-5, 5, 200)
    y = 2 * np.tanh(0.5 * x) + 0.1 * rng.normal(size=200)
    estimate = fit(builders.tanh_network(1, noise="s"), {"x": x, "y": y}, initial={"a1": 1, "b1": 1}).estimate
    assert estimate == pytest.approx({"a1": 2, "b1": 0.5, "s": 0.1}, abs=0.05)


def test_latent_class_probabilities_add_to_one():
    model = builders.latent_class(2, [2, 3])
    outcomes = (dict(zip(model.x, values, strict=True)) for values in itertools.product(range(2), range(3)))
    assert sp.expand(sum(model.density.subs(outcome) for outcome in outcomes)) == 1
    assert builders.latent_class(2, [2, 2, 2]).learning_coefficient(["1/2"] * 7).value == sp.Rational(9, 4)


@pytest.mark.parametrize(("size", "count"), [(3, 0), (3, 2), (7, 2)])
def test_factor_analysis_is_the_normal_law(size, count):
    rng = np.random.default_rng(0)
    loadings, variances, x = rng.normal(size=(size, count)), rng.uniform(1, 2, size), rng.normal(size=size)
    expected = scipy.stats.multivariate_normal(cov=loadings @ loadings.T + np.diag(variances)).pdf(x)
    model = builders.factor_analysis(size, count)
    values = dict(zip((*model.x, *model.params), map(sp.Float, (*x, *loadings.flat, *variances)), strict=True))
    assert float(model.density.xreplace(values)) == pytest.approx(expected)


@pytest.mark.parametrize(("at", "value"), [([1, 1, 0, 1, 1, 1], "5/2"), ([1, 1, 1, 0, 1, 1], "3")])
def test_factor_analysis_has_coefficients_inside_and_on_the_edge(at, value):
    assert builders.factor_analysis(3, 1).learning_coefficient(at).value == sp.Rational(value)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: builders.mixture(NORMAL, 0), "components"),
        (lambda: builders.mixture(NORMAL, shared="t"), "shared names t"),
        (lambda: builders.mixture(NORMAL, colour=1), "colour"),
        (lambda: builders.mixture("exp(-(x - w)^2/2)/sqrt(2*pi)"), "Rename"),
        (lambda: builders.mixture(Model("1/t", support=(0, "t"))), "different supports"),
        (lambda: builders.regression("a*x + y"), "response"),
        (lambda: builders.regression("a*x", inputs=(1, 0)), "inputs"),
        (lambda: builders.regression("a*x", noise=-1), "noise"),
        (lambda: builders.tanh_network("2"), "hidden"),
        (lambda: builders.tanh_network(100, inputs=100), "limit"),
        (lambda: builders.reduced_rank(2, 2, 1, true_rank=2), "true_rank"),
        (lambda: builders.reduced_rank(2, 2, 1, weights=[[[1]], [[1]]]), "1 x 2"),
        (lambda: builders.deep_linear([2]), "widths"),
        (lambda: builders.latent_class(2, [1]), "levels"),
    ],
)
def test_refusals(call, cause):
    with pytest.raises(SymgeoError, match=cause):
        call()
