"""The geometry of regressions: of one row, and summed over a design."""

import numpy as np
import pandas as pd
import pytest
import sympy as sp

from symgeo import Model, SymgeoError

a, b, s, t = sp.symbols("a b s t")
LOGISTIC = "exp(y*(a + b*t))/(1 + exp(a + b*t))"


def regression(mean):
    return Model(f"exp(-(y - ({mean}))^2/(2*s^2))/(s*sqrt(2*pi))", x="y", covariates="t")


def test_tensors_of_one_row_are_in_terms_of_the_covariates():
    assert regression("a + b*t").fisher() == sp.Matrix([[1, t, 0], [t, t**2, 0], [0, 0, 2]]) / s**2


@pytest.mark.parametrize("design", [[1, 2, 2], [[1], [2], [2]], {t: [1, 2, 2]}, pd.DataFrame({"y": 0, "t": [1, 2, 2]})])
def test_a_design_adds_up_its_rows(design):
    assert regression("a + b*t").fisher(design=design) == sp.Matrix([[3, 5, 0], [5, 9, 0], [0, 0, 6]]) / s**2


def test_third_order_tensors_add_up_too():
    model = regression("a*t")
    assert model.amari_chentsov(design=[1, 2]) == model.amari_chentsov({"t": 1}) + model.amari_chentsov({"t": 2})
    assert model.connection(1, design=[1, 2]) == model.connection(1, {"t": 1}) + model.connection(1, {"t": 2})


def test_curvatures_of_a_design_are_those_of_its_surface_of_means():
    def unit_noise(mean):
        return Model(f"exp(-(y - ({mean}))^2/2)/sqrt(2*pi)", x="y", covariates="t")

    assert unit_noise("exp(a*t)").efron_curvature([0], design=[1, 2]) == sp.Rational(5 * 17 - 9**2, 5**3)
    paraboloid = unit_noise("a*(t - 1)*(t - 2)/2 + b*t*(2 - t) + (a^2 + b^2)*t*(t - 1)/2")
    assert paraboloid.scalar_curvature(design=[0, 1, 2]).equals(8 / (1 + 4 * a**2 + 4 * b**2) ** 2)


def test_curvatures_fall_with_the_number_of_rows():
    assert Model("1/(pi*(1 + (y - a*t)^2))", x="y", covariates="t").efron_curvature(design=[1, 1, 1]) * 6 == 5
    assert regression("a*t").scalar_curvature(design=[1, 2, 5, 5]) == sp.Rational(-1, 4)
    logistic = Model(LOGISTIC, x="y", covariates="t", support={0, 1}, discrete=True)
    assert logistic.efron_curvature([0, 1], design=[0, 1, 2]) == 0


def test_trials_may_be_a_covariate():
    model = Model("binomial(n, y)*a^y*(1 - a)^(n - y)", x="y", covariates="n", discrete=True)
    assert model.fisher(design=[0, 2, 3])[0].equals(5 / (a * (1 - a)))
    mixed = Model("binomial(n, y)*B(y + a, n - y + b)/B(a, b)", x="y", covariates="n", discrete=True)
    assert mixed.expect("y", at={"a": 1, "b": 2, "n": 6}) == 2


@pytest.mark.parametrize(
    ("mean", "design", "message"),
    [
        ("a*log(t)", [0, 1], "no value when t = 0"),
        ("a*acosh(t)", [0, 2], "not real when t = 0"),
        ("a*where(t > 0, log(t), 0) + b*sqrt(2 - t)", [0, 3], "not real when t = 3"),
        ("a*t", ["2020-01-01"], "date"),
    ],
)
def test_a_row_without_a_real_mean_is_refused(mean, design, message):
    with pytest.raises(SymgeoError, match=message):
        regression(mean).fisher(design=design)


def test_a_link_is_kept_where_it_is_real():
    model = Model("exp(-(x - asin(a) - b)^2/2)/sqrt(2*pi)")
    with pytest.raises(SymgeoError, match="outside the model's domain"):
        model.expect("x", at={"a": 3, "b": 1})


def test_least_squares_underestimates_only_the_scale():
    model = regression("a + b*t")
    assert model.bias(design=[1, 2, 3, 3]) == sp.Matrix([0, 0, -5 * s / 16])
    assert model.bias([0, 0, 16], design=[1, 2, 3, 3]) == sp.Matrix([0, 0, -5])


def test_bias_of_logistic_regression_is_that_of_the_hat_matrix():
    times = np.linspace(-1, 2, 200)
    inputs, p = np.c_[np.ones(200), times], 1 / (1 + np.exp(-0.1 - 0.5 * times))
    upper = np.linalg.inv(inputs.T * p * (1 - p) @ inputs)
    leverage = p * (1 - p) * np.einsum("ni,ij,nj->n", inputs, upper, inputs)
    model = Model(LOGISTIC, x="y", covariates="t", discrete=True)
    assert np.ravel(model.bias([0.1, 0.5], design=times)) == pytest.approx(upper @ inputs.T @ (leverage * (p - 0.5)))
    assert float(model.jeffreys_prior([0.1, 0.5], design=times)) == pytest.approx(np.linalg.det(upper) ** -0.5)


def test_bias_of_a_curve_is_the_same_by_numbers_and_by_formulas():
    model, design = regression("a*exp(b*t)"), [0, 1, 2]
    exact = model.bias({"b": 1}, design=design).subs({a: 2, s: 3})
    assert np.ravel(model.bias([2, 1, 3], design=design)) == pytest.approx(np.ravel(exact).astype(float), rel=1e-13)


def test_the_points_of_a_design_may_be_symbols():
    u, v = sp.symbols("u v")
    assert regression("a + b*t").jeffreys_prior({"s": 1}, design=["u", "v"]) == 2 * sp.Abs(u - v)


def test_a_dose_of_zero_tells_only_of_the_scale():
    model = regression("a*t^b")
    gain = model.fisher([1, 2, 1], design=[0, 1, 2]) - model.fisher([1, 2, 1], design=[1, 2])
    assert np.array(gain, dtype=float) == pytest.approx(np.diag([0, 0, 2]), abs=1e-12)


def test_the_information_of_a_network_is_the_gram_matrix_of_its_slopes():
    model, times = regression("Sum(a[j]*tanh(b[j]*t), (j, 0, 3))"), np.linspace(-1, 1, 30)
    at = {"a": np.arange(1, 5), "b": np.arange(1, 5) / 4, "s": 2}
    units = np.tanh(np.outer(times, at["b"]))
    slopes = np.c_[units, at["a"] * times[:, None] * (1 - units**2)]
    assert np.array(model.fisher(at, design=times), dtype=float)[:8, :8] == pytest.approx(slopes.T @ slopes / 4)
    assert float(model.fisher(at | {"t": 1})[0, 7]) == pytest.approx(slopes[-1, 0] * slopes[-1, 7] / 4)


@pytest.mark.parametrize(
    ("mean", "design", "message"),
    [
        ("a + b*t", [1, 1], "singular"),
        ("a + b*exp(t)", [1, 1, 1], "singular"),
        ("a + b*log(t)", [-1, 1, 2], "t is negative"),
        ("a + b*t", {"z": [1]}, "no column t"),
        ("a + b*t", [], "at least one row"),
        ("a + b*t", [[1, 2]], "shape"),
        ("a + b*t", [[1], [1, 2]], "equal length"),
        ("a + b*t", [1, np.nan], "design"),
        ("a + b*t", ["a", 1], "symbols that the model lacks"),
    ],
)
def test_refusals(mean, design, message):
    with pytest.raises(SymgeoError, match=message):
        regression(mean).bias([1, 1, 1], design=design)


def test_each_row_must_lie_in_the_domain():
    model = Model("(a + b*t)^y*exp(-a - b*t)/y!", x="y", covariates="t", discrete=True)
    with pytest.raises(SymgeoError, match="t = -3"):
        model.fisher([1, 1], design=[1, -3])
