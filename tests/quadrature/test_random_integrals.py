"""Moments with known values, at parameters drawn over many orders of magnitude."""

import random

import pytest
import sympy as sp
from sympy import Abs, Integral, Sum, exp, gamma, log, oo, pi, sqrt

from symgeo.quadrature.evaluation import approximate, evaluate

x, m, c = sp.symbols("x m c", real=True)
a, b, s = sp.symbols("a b s", positive=True)
n = sp.Symbol("n", integer=True, nonnegative=True)
LINE, HALF, z = (x, -oo, oo), (x, 0, oo), (x - m) / s
NORMAL = exp(-(z**2) / 2) / (s * sqrt(2 * pi))
GAMMA = x ** (a - 1) * exp(-x / s) / (gamma(a) * s**a)
T = gamma((a + 1) / 2) / (gamma(a / 2) * sqrt(a * pi) * s) * (1 + z**2 / a) ** (-(a + 1) / 2)
P = s / (1 + s)

IDENTITIES = {
    "normal": (Integral((x - c) ** 2 * NORMAL, LINE), s**2 + (m - c) ** 2),
    "folded": (
        Integral(Abs(x) * NORMAL, LINE),
        s * sqrt(2 / pi) * exp(-((m / s) ** 2) / 2) + m * sp.erf(m / s / sqrt(2)),
    ),
    "mixture": (Integral(NORMAL + NORMAL.subs({m: c, s: b}) + T.subs({m: -c, a: 3}), LINE), 3),
    "skew": (Integral(NORMAL * sp.erfc(-c * z), LINE), 1),
    "student": (Integral(T * z**2 / (a + z**2), LINE), 1 / (a + 1)),
    "laplace": (Integral((x - c) ** 2 * exp(-Abs(z)) / (2 * s), LINE), 2 * s**2 + (m - c) ** 2),
    "subbotin": (Integral(exp(-(Abs(z) ** a)), LINE), 2 * s * gamma(1 + 1 / a)),
    "logistic": (Integral((x - c) ** 2 / (4 * s * sp.cosh(z / 2) ** 2), LINE), (pi * s) ** 2 / 3 + (m - c) ** 2),
    "gumbel": (Integral(z * exp(-z - exp(-z)) / s, LINE), sp.EulerGamma),
    "gamma": (Integral((x - a * s) ** 2 * GAMMA, HALF), a * s**2),
    "log gamma": (Integral((log(x / s) - sp.polygamma(0, a)) ** 2 * GAMMA, HALF), sp.polygamma(1, a)),
    "inverse gamma": (Integral(x ** (-a - 1) * exp(-s / x) * s**a / gamma(a), HALF), 1),
    "weibull": (Integral(a * (x / s) ** a * exp(-((x / s) ** a)), HALF), s * gamma(1 + 1 / a)),
    "lognormal": (Integral(exp(-(log(x / s) ** 2) * a**2 / 2) * a / x, HALF), sqrt(2 * pi)),
    "burr": (Integral(a * b * (x / s) ** a / x * (1 + (x / s) ** a) ** (-b - 1), HALF), 1),
    "wald": (Integral(x * sqrt(a / (2 * pi * x**3)) * exp(-a * (x - s) ** 2 / (2 * s**2 * x)), HALF), s),
    "beta": (Integral(x**a * (1 - x) ** (b - 1) / sp.beta(a, b), (x, 0, 1)), a / (a + b)),
    "shifted": (Integral(z ** (a - 1) * exp(-z) / gamma(a), (x, m, oo)), s),
    "poisson": (Sum((n - s) ** 2 * s**n * exp(-s) / sp.factorial(n), (n, 0, oo)), s),
    "negative binomial": (Sum(n * gamma(n + a) / gamma(a) / sp.factorial(n) * P**n * (1 - P) ** a, (n, 0, oo)), a * s),
    "hurwitz": (Sum((n + s) ** (-1 - a), (n, 0, oo)), sp.zeta(1 + a, s)),
}


def draw(rng):
    def size(low, high):
        return sp.Rational(rng.randrange(100, 1000), 317) * sp.Integer(10) ** rng.choice([0, rng.randint(low, high)])

    signed = {symbol: rng.choice([-1, 1]) * size(-6, 6) for symbol in (m, c)}
    return {a: size(-1, 3), b: size(-1, 3), s: size(-6, 6), **signed}


@pytest.mark.parametrize("name", IDENTITIES)
def test_no_answer_is_wrong(name):
    expression, truth = IDENTITIES[name]
    rng = random.Random(name)
    for route, tolerance in [(evaluate, 2e-15), *[(approximate, 1e-7)] * 3]:
        point = draw(rng)
        (estimate,), (expected,) = route([expression], point, timeout=600), evaluate([truth], point, digits=25)
        assert abs(estimate.value / expected.value - 1) < tolerance, (route, point)
