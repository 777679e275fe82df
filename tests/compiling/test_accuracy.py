"""Every backend against SymPy's own arbitrary-precision evaluation, which shares none of their rewrites."""

import numpy as np
import pytest
import sympy as sp
from sympy import besseli, besselk, erf, erfc, exp, gamma, log, pi, sqrt

from symgeo import lambdify
from symgeo.compiling.scalar import scalar_function

x, a = sp.symbols("x a", real=True)
BACKENDS = ["numpy", "numba", "mpmath"]

LOGISTIC = exp(-(x - a)) / (1 + exp(-(x - a))) ** 2
MIXTURE = (exp(-((x - a) ** 2) / 2) + exp(-((x + a) ** 2) / 2)) / (2 * sqrt(2 * pi))
GAMMA = x ** (a - 1) * exp(-x) / gamma(a)
SKEW = exp(-(x**2) / 2) * erfc(-a * x / sqrt(2))
WIDE = [(-800, 0), (-40, 0), (0.3, 0), (40, 0), (800, 0)]

STABLE = {
    "logistic": ([log(LOGISTIC).diff(a, k) for k in range(4)], WIDE),
    "softplus": ([log(1 + exp(x)).diff(x, k) for k in range(4)], WIDE),
    "mixture": ([log(MIXTURE), log(MIXTURE).diff(a), log(MIXTURE).diff(a, 2)], [(50, 1), (-300, 2), (0.5, 1)]),
    "gamma": ([GAMMA, log(GAMMA), log(GAMMA).diff(a)], [(200, 200), (0.01, 0.5), (3, 2)]),
    "bessel": ([x * besseli(1, x) / besseli(0, x), log(besselk(a, x)), log(besseli(0, x))], [(800, 1), (1e12, 2)]),
    "skew normal": ([log(SKEW), log(SKEW).diff(a), log(1 + erf(a * x))], [(-13, 3), (-6, 1), (1, 1)]),
    "near zero": (
        [exp(x) - 1 - x, log(1 + x), 1 - sp.cos(x), x / (1 - exp(-x)), log(1 - exp(-x))],
        [(1e-8, 0), (50, 0)],
    ),
    "truncated Poisson": ([(exp(x) - 1 - x) * exp(x) / (exp(x) - 1) ** 2], [(1e-8, 0), (-9, 0), (3, 0), (900, 0)]),
    "hyperbolic": ([log(sp.cosh(x)), sp.sinh(x) / sp.cosh(x), 1 - sp.tanh(x) ** 2, 1 + sp.tanh(x)], WIDE),
    "powers": ([(1 + x / a) ** -a, 1 - x ** (1 / a), x**300 * exp(-x) / sp.factorial(300)], [(300, 1e12), (2, 3)]),
    "counts": (
        [sp.binomial(a, x) / 2**a, sp.beta(x, a) * gamma(x + a) / gamma(a) / gamma(x - 1)],
        [(900, 2000), (3, 7)],
    ),
    "branches": ([sp.Piecewise((log(-x), x < 0), (log(x), True)), sp.Max(x, a), abs(x).diff(x)], [(10, 0), (-2, 1)]),
}


def truth(expression, point):
    exact = {x: sp.Float(point[0], 900), a: sp.Float(point[1], 900)}
    digits = 900 if not expression.has(gamma, besseli, besselk, sp.polygamma, sp.beta, sp.binomial) else 50
    return float(expression.xreplace({symbol: value.evalf(digits) for symbol, value in exact.items()}).evalf(30))


@pytest.mark.parametrize("name", STABLE)
def test_stable_where_naive_code_is_not(name):
    expressions, points = STABLE[name]
    expected = [[truth(expression, point) for point in points] for expression in expressions]
    for backend in ["numpy", "mpmath", "numba"]:
        values = lambdify([x, a], expressions, backend=backend)(*np.transpose(points))
        np.testing.assert_allclose(np.array(values, dtype=float), expected, rtol=1e-11, atol=1e-305, err_msg=backend)
    scalar = scalar_function([x, a], expressions)
    np.testing.assert_allclose(
        np.transpose([scalar(*map(float, p)) for p in points]), expected, rtol=1e-11, atol=1e-305
    )


@pytest.mark.parametrize(
    ("expression", "point", "value"),
    [
        (log(LOGISTIC).diff(a), (-800, 0), -1),
        (x * besseli(1, x) / besseli(0, x), (800, 0), 799.4998436),
        (log(GAMMA).diff(a), (200, 200), 0.0025020833),
        (log(MIXTURE).diff(a), (50, 1), 49),
    ],
)
def test_known_values(expression, point, value):
    assert lambdify([x, a], expression)(*point) == pytest.approx(value, rel=2e-8)


SPECIAL = [
    *(sp.polygamma(order, x) for order in (0, 1, 2, 5, 11)),
    sp.polygamma(1, -x),
    sp.zeta(x),
    sp.zeta(-x),
    sp.zeta(x, a),
    sp.loggamma(x),
    gamma(-x) / gamma(a),
    sp.harmonic(x),
    sp.uppergamma(-a, x),
    sp.lowergamma(a, x),
    sp.LambertW(x),
    sp.expint(a, x),
    sp.Ei(x),
    sp.besselj(a, x),
    sp.hyper([1, a], [3], -x),
    sp.meijerg([[], []], [[0], []], x),
    sp.polylog(2, 1 / (1 + x)),
    sp.rf(x, a),
    sp.atan2(x, -a) + sp.acot(x) + sp.floor(x) + sp.Mod(-x, a) + sp.Heaviside(x - 1),
]


@pytest.mark.parametrize("backend", BACKENDS)
def test_special_functions(backend):
    points = [(0.3, 1.5), (7.25, 2.75)]
    expected = [[float(e.xreplace({x: sp.Float(p[0], 30), a: sp.Float(p[1], 30)})) for p in points] for e in SPECIAL]
    values = lambdify([x, a], SPECIAL, backend=backend)(*np.transpose(points))
    np.testing.assert_allclose(np.array(values, dtype=float), expected, rtol=1e-12)


@pytest.mark.parametrize("function", [sp.zeta(2 * a + 1), sp.zeta(a, 3), besseli(a, x), log(besselk(a, 400 * x))])
def test_derivatives_with_no_formula(function):
    step = sp.Rational(1, 10**10)
    near = [function.evalf(50, subs={x: 2, a: sp.Rational(5, 4) + k * step}) for k in (-1, 0, 1)]
    expected = [float((near[2] - near[0]) / (2 * step)), float((near[2] - 2 * near[1] + near[0]) / step**2)]
    for backend in ("numpy", "mpmath"):
        values = lambdify([x, a], [function.diff(a), function.diff(a, 2)], backend=backend)(2, 1.25)
        np.testing.assert_allclose(np.array(values, dtype=float), expected, rtol=1e-9)


def test_inline_exp_and_log_match_the_c_library():
    rng = np.random.default_rng(0)
    edges = [0, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 1.7e308, 709.78, 709.79, -745, -746, -1, 1]
    sizes = 10.0 ** rng.uniform(-300, 300, 5000)
    points = np.concatenate([edges, rng.uniform(-750, 750, 5000), rng.uniform(-2, 2, 5000), sizes, -sizes])
    values = lambdify(x, [exp(x), exp(x) - 1, log(x), log(1 + x), sp.tanh(x)], backend="numba")(points)
    with np.errstate(all="ignore"):
        for value, function in zip(values, (np.exp, np.expm1, np.log, np.log1p, np.tanh), strict=True):
            np.testing.assert_allclose(value, function(points), rtol=7e-16, atol=1e-323)
