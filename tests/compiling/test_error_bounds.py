"""Floats that cancellation has ruined are recomputed."""

import numpy as np
import pytest
import sympy as sp

import symgeo
from symgeo.compiling import backends

t = sp.Symbol("t", real=True)
SMALL, LARGE = [*10.0 ** -np.arange(0.5, 13, 0.5), -1e-7], 10.0 ** np.arange(1, 14)
BACKENDS = ["numpy", "numba"]

CANCELLING = {
    "logarithm": ((sp.log((1 + t) / (1 - t)) - 2 * t) / (2 * t**3), SMALL),
    "exponential": (1 / t**2 - sp.exp(t) / (sp.exp(t) - 1) ** 2, SMALL),
    "root of what may turn negative": (sp.sqrt(1 / t**2 - sp.exp(t) / (sp.exp(t) - 1) ** 2), SMALL),
    "reciprocal of what may vanish": (t**3 / (t - sp.sin(t)), SMALL),
    "logarithm of it": (sp.log(sp.cosh(t) - sp.cos(t) - t**2), SMALL),
    "root": ((1 / sp.sqrt(1 - t**2) - 1) / t**2, SMALL),
    "square of a cancelled sum": ((sp.tanh(t) - t) ** 2, SMALL),
    "function of a cancelled sum": (sp.Abs(sp.sin(t) - t) ** sp.Rational(1, 3), SMALL),
    "branch": (sp.Piecewise((sp.Rational(1, 6), sp.Eq(t, 0)), ((t - sp.sin(t)) / t**3, True)), [0.0, *SMALL]),
    "trigamma": (sp.polygamma(1, t) - 1 / t, LARGE),
    "ratio of gammas": (sp.gamma(t + sp.S.Half) / sp.gamma(t), LARGE),
}


def truth(expression, points):
    return [float(expression.xreplace({t: sp.Float(point, 200)}).evalf(30)) for point in points]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", CANCELLING)
def test_eight_digits_survive_cancellation(name, backend):
    expression, points = CANCELLING[name]
    function, expected = symgeo.lambdify(t, expression, backend=backend), truth(expression, points)
    np.testing.assert_allclose(function(points), expected, rtol=2e-8)
    np.testing.assert_allclose([function(float(point)) for point in points], expected, rtol=2e-8)
    np.testing.assert_allclose(function(np.tile(points, (300, 1))), np.tile(expected, (300, 1)), rtol=2e-8)


def test_information_about_many_degrees_of_freedom():
    student = symgeo.Model("Gamma((nu+1)/2)/(Gamma(nu/2)*sqrt(nu*pi)*s)*(1 + x^2/(nu*s^2))^(-(nu+1)/2)")
    nu = np.array([1e6, 1e9])
    matrices = symgeo.lambdify("nu, s", student.fisher())(nu[:, None], [1, 2, 4])
    np.testing.assert_allclose(matrices[:, 1, 0, 0], 3.5 / nu**4, rtol=1e-5)
    np.testing.assert_allclose(matrices[1, :, 1, 1], [2, 1 / 2, 1 / 8], rtol=1e-8)


def test_an_integral_that_cancels_is_recomputed():
    function = symgeo.lambdify("t", "(Integral(exp(t*x), (x, 0, 1)) - 1)/t")
    assert function(1e-12) == pytest.approx(1 / 2, rel=1e-9)


def test_cancellation_inside_an_integral_or_a_sum():
    a = np.array([1.0, 9.0, 12.0])
    waves = symgeo.lambdify("a", "Integral(cos(a*x)*exp(-x^2), (x, -oo, oo))")(a)
    np.testing.assert_allclose(waves, np.sqrt(np.pi) * np.exp(-(a**2) / 4), rtol=5e-9)
    assert symgeo.lambdify("a", "Sum((-a)^n/n!, (n, 0, oo))")(18.0) == pytest.approx(np.exp(-18), rel=5e-9, abs=0)


def test_constants_that_cancel():
    assert symgeo.lambdify([], "exp(pi*sqrt(163)) - 262537412640768744")() == pytest.approx(-7.499274028e-13, rel=1e-9)


def test_running_out_of_time_is_an_error(monkeypatch):
    monkeypatch.setattr(backends, "_MENDING_SECONDS", 0)
    function = symgeo.lambdify("t", "(t - sin(t))/t^3")
    with pytest.raises(symgeo.SymgeoError, match=r"at 50 of the points.*fewer points"):
        function(np.linspace(1e-9, 2e-9, 50))
    assert function(1.0) == pytest.approx(1 - np.sin(1))


@pytest.mark.parametrize(
    "density",
    [
        "exp(-(x - m))/(1 + exp(-(x - m)))^2",
        "(exp(-(x - m)^2/2) + exp(-(x + m)^2/2))/(2*sqrt(2*pi))",
        "2*exp(-x^2/2)/sqrt(2*pi)*Phi(m*x)",
        "1/(pi*cosh(x - m))",
        "exp(m - x - exp(m - x))",
    ],
)
def test_stable_forms_raise_no_alarm_in_the_tails(density, monkeypatch):
    monkeypatch.setattr(backends, "_MENDING_SECONDS", 0)
    model = symgeo.Model(density)
    points = np.random.default_rng(0).uniform(-300, 300, 3000)
    values = symgeo.lambdify("x, m", [model.density, sp.log(model.density), model.score()[0]])(points, 0.7)
    assert np.isfinite(values).all()


@pytest.mark.parametrize("exponent", [7.5, 9, 12, 20])
def test_mpmath_does_not_take_a_nan_from_rounding_as_settled(exponent):
    expression, point = CANCELLING["logarithm of it"][0], 10.0**-exponent
    value = symgeo.lambdify(t, expression, digits=15)(point)
    assert float(value) == pytest.approx(truth(expression, [point])[0], rel=1e-14)


def test_the_root_of_a_negative_zero_hides_no_other_error():
    function = symgeo.lambdify("x, a, b", "sqrt(x*a) + (b - sin(b))/b^3")
    assert function(0.0, -1.0, 1e-9) == pytest.approx(1 / 6)
