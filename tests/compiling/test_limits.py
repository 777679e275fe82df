"""A limit is proved, in all the arguments at once. Where there is shown to be none, the value is nan."""

import numpy as np
import pytest
import sympy as sp
from numpy import inf, nan
from scipy import special

from symgeo import SymgeoError, lambdify
from symgeo.compiling.mending import Mender

x, a, b = sp.symbols("x a b", real=True)
GEV = "exp(-(1 - a*x)^(1/a))*(1 - a*x)^(1/a - 1)"

LIMITS = [
    ("(1 + x)^(1/x)", [0], np.e),
    ("-x*log(x) - (1 - x)*log(1 - x)", [1], 0),
    ("x^a*log(x)", [0, 1e-6], 0),
    ("1/x^2 - 1/sin(x)^2", [0], -1 / 3),
    ("(sin(x) - sin(a))/(x - a)", [1, 1], np.cos(1)),
    ("sin(pi*x)/(x - 3)", [3], -np.pi),
    ("zeta(x) - 1/(x - 1)", [1], np.euler_gamma),
    ("x^a/(x^a + x^b)", [0, 2, 1], 0),
    ("Piecewise((x*log(x), x >= 0), (5, True))", [0], 0),
    (GEV, [0.7, 0], np.exp(-0.7 - np.exp(-0.7))),
    ("2*exp(-x^2/2)*Phi(a*x)", [-inf, 0], 0),
    ("(1 + 2^x)^(1/x)", [inf], 2),
    ("exp(-x^2/2)/(x*Phi(-x))", [inf], np.sqrt(2 * np.pi)),
    ("cosh(x) - sinh(x)", [inf], 0),
    ("gamma((a + 1)/2)/gamma(a/2)/sqrt(a)*(1 + x^2/a)^(-(a + 1)/2)", [1, inf], np.exp(-0.5) / np.sqrt(2)),
    ("loggamma(x + 1)/(x*log(x))", [inf], 1),
    ("log(log(x))/log(log(x^2))", [inf], 1),
    ("x*sin(1/x) + exp(-1/x^2)", [0], 0),
    ("x*exp(-exp(x + 1/x)) + floor(x)/x", [inf], 1),
    ((sp.sinc(x) - 1) / x**2, [0], -1 / 6),
    ("(x >= 0)*exp(-1/x)/x^2", [0], 0),
    ("x^(-a - 1)*exp(-b/x)", [0, 2, 1], 0),
    ("((2^x + a^x)/2)^(1/x)", [-inf, 8], 2),
    ("(1 + 2^(1/x^2))^(x^2)", [0], 2),
    ("x^(1/log(x))", [0], np.e),
    ("exp(-x^(-a))", [-0.0, 3], 0),
    ("(a/x)^b", [inf, -1, 2], 0),
    ("floor(1 - 1/x) + 2*sign(1/x) + 4*(exp(-x) > 0)", [inf], 6),
    ("x*lowergamma(x, a)", [0, 1], 1),
    ("(x - 3)/sin(pi*x)", [3], -1 / np.pi),
]
IN_SEVERAL_ARGUMENTS = [
    ("x*log(x) + a*log(a) + x*a*log(x*a)", [0, 0], 0),
    ("sin(sqrt(x^2 + a^2))/sqrt(x^2 + a^2)", [0, 0], 1),
    ("exp(-(x*a)^2) + 1/(x^a - 1)", [inf, inf], 0),
    ("(x - a)/(log(x) - log(a))", [2, 2], 2),
    ("(a*exp(-a^2/2) - x*exp(-x^2/2))/(Phi(a) - Phi(x))", [-inf, inf], 0),
]
BY_A_BOUND = [
    ("x^2*a/(x^2 + a^2)", [0, 0], 0),
    ("(x^3 - a^3)/(x^2 + a^2)", [0, 0], 0),
    ("cos(x^3*a^3/(x^4 + a^4))", [0, 0], 1),
    ("(sqrt(x) - sqrt(a))^2/(sqrt(x) + sqrt(a))", [0, 0], 0),
    ("(1 - cos(x*a))/(x^2 + a^2)", [0, 0], 0),
    ("1/log(max(x, 0))", [-inf], 0),
    ("1/(x*(2 + sin(x)))", [inf], 0),
    ("exp(-x*(1 + sin(x)^2))", [inf], 0),
]
CONVENTIONS = [
    ("x*log(a) + (1 - x)*log(1 - a)", [0, 0], 0),
    ("x*log(a) + (1 - x)*log(1 - a)", [1, 1], 0),
    ("x*log(a/(1 - a)) + log(1 - a)", [1, 1], 0),
    ("(a - 1)*log(x)", [0, 1], 0),
    ("a*log(x) - log(x) - b", [0, 1, 2], -2),
    ("x*log(x/a)", [0, 0], 0),
    ("x*log(x/(x + a))", [0, 0], 0),
    ("x*log(Phi(a))", [0, -inf], 0),
    (b * sp.log(sp.Derivative(sp.besselk(a, x), a)), [1, 0, 0], 0),
    ("x^2*log(exp(-1/x^2))", [0], -1),
    ("x*log(exp(1/a)) + (a - x)*log(exp(1/a))", [0, 0], 1),
    ("x*log(a) - a - log(x!)", [0, 0], 0),
    ("log(binomial(a, x)) + x*log(b) + (a - x)*log(1 - b)", [5, 5, 1], 0),
    ("a^x*exp(-a)/x!/(1 - exp(-a))", [1, 0], 1),
    ("besseli(a, x)/x", [0, 1], 0.5),
]
NO_FINITE_VALUE = [
    ("x/a", [0, 0], nan),
    ("x*a/(x^2 + a^2)", [0, 0], nan),
    ("x/abs(x)", [0], nan),
    ("sin(x)", [inf], nan),
    ("sqrt(x)*log(x) + sqrt(x - 1)", [0], nan),
    ("besselj(a, x)", [-1, 0.5], nan),
    ("1/x - 1/x^2", [0], -inf),
    ("1/(x/3 - 1)", [3], inf),
    ("x - x^2", [inf], -inf),
    ("log(log(x))", [inf], inf),
    ("1/(x^2 - a*x^2)", [0, 2], -inf),
    ("(-2)^(sin(x)/x)", [0], nan),
    ("atan2(x, a)", [inf, inf], nan),
    ("atan(x/a)", [inf, 0], nan),
    ("max(log(x), 2)", [-inf], nan),
    ("x^(1/a)", [inf, inf], nan),
    ("x*log(a)/a", [0, 0], nan),
    ("x*log(a)", [0, -1], nan),
    ("x*log(a)/sin(x)", [0, 0], -inf),
    ("x*log(exp(-1/x^2))", [0], nan),
    ("sign(x)*log(x)", [0], -inf),
    ("x^2/(x + a)", [0, 0], nan),
    ("sin(1/x)", [0], nan),
    ("exp(1/x)", [0], nan),
    ("sqrt(a/x^2)", [inf, -1], nan),
    ("log((x > 0)*x)", [-1], -inf),
    ("sqrt(1/x)", [0], inf),
    ("sqrt(x/a)", [0, 0], nan),
    ("exp(-(x - a)^2)", [inf, inf], nan),
    ("x*(sin(x) - 2)", [inf], -inf),
    ("1/max(x, 0)", [-1], inf),
    ("1/(x^2 + x*a + a^2)", [0, 0], inf),
    ("x - floor(x)", [inf], nan),
    ("x^2*a/(x^4 + a^2)", [0, 0], nan),
    ("exp(-1/x)", [0], nan),
    ("atan(1/x)", [0], nan),
    ("Piecewise((x, x > 0), (0, True))/x", [0], nan),
]


@pytest.mark.parametrize(
    ("formula", "point", "value"),
    [*LIMITS, *IN_SEVERAL_ARGUMENTS, *BY_A_BOUND, *CONVENTIONS, *NO_FINITE_VALUE],
    ids=str,
)
def test_limits(formula, point, value):
    symbols, point = [x, a, b][: len(point)], list(map(float, point))
    function = lambdify(symbols, formula)
    found = [function(*point), function(*point), float(lambdify(symbols, formula, digits=20)(*point))]
    np.testing.assert_allclose(found, value, rtol=5e-9)


def test_a_limit_has_the_digits_asked_for():
    value = lambdify(x, "(x - sin(x))/x^3", digits=60)(0)
    assert abs(sp.Rational(sp.Float(value, 70)) - sp.Rational(1, 6)) < 1e-60


def test_each_entry_has_its_own_oscillation():
    assert np.isnan(lambdify(x, "[sin(x), cos(x^2), x - floor(x)]")(inf)).all()


def test_declarations_restrict_the_approach():
    size, count = sp.Symbol("size", positive=True), sp.Symbol("count", integer=True)
    assert lambdify(size, sp.exp(-1 / size))(0) == 0
    assert lambdify([count, a], count / a - 1)([0, 1], 0).tolist() == [-1, inf]


@pytest.mark.parametrize(
    ("formula", "point", "reason"),
    [
        (x * sp.airyai(x), [inf, 0], "airyai has no known expansion"),
        ("exp(-1/(x^2 + x*a + a^2))", [0, 0], "no two approaches"),
        ("log(1 + gamma(x))", [-inf, 0], "no two approaches"),
        ("max(x, 0)/max(a, 0)", [-1, -1], "no two approaches"),
    ],
)
def test_a_limit_that_is_not_proved_is_refused(formula, point, reason):
    with pytest.raises(SymgeoError, match=f"limit is not proved.*{reason}"):
        lambdify([x, a], formula)(*point)


@pytest.mark.parametrize(
    ("formula", "parameter", "expected"),
    [
        ("(x^a - 1)/a", 0, np.log),
        (GEV, 0, lambda z: np.exp(-z - np.exp(-z))),
        ("log(Phi(a) - Phi(x)) + a*exp(-a^2)", inf, lambda z: special.log_ndtr(-z)),
        ("(sin(x) - sin(a))/(x - a)", None, np.cos),
        ("1/(1 + exp((x - 9)/a^2))", 0, lambda z: z < 9),
        ("x + a*log(a/(a + a^2*x))*log(2) + a*log(a*x)", 0, lambda z: z),
        ("abs(x - a)/(x - a)", None, lambda z: nan),
        ("max(a - x, 0)*log(max(a - x, 0))", 0, np.zeros_like),
    ],
)
def test_rows_share_a_proof_where_its_facts_hold(formula, parameter, expected, monkeypatch):
    proofs, prove = [], Mender.limit
    monkeypatch.setattr(Mender, "limit", lambda *args: proofs.append(args) or prove(*args))
    points = np.random.default_rng(0).uniform(0.1, 37, 500)
    values = lambdify([x, a], formula, backend="numpy")(points, points if parameter is None else parameter)
    np.testing.assert_allclose(values, expected(points), rtol=1e-10)
    assert len(proofs) < 10
