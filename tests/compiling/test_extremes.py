"""Wherever the true value is a finite float, it comes out with eight right digits."""

import random

import numpy as np
import pytest
import sympy as sp
from numpy import inf, nan
from scipy import special

from benchmarks.compiled_accuracy import FAMILIES, SMALLEST_NORMAL, sweep, true_values
from symgeo import SymgeoError, lambdify
from symgeo.compiling import backends
from symgeo.compiling.sums import SumKernel
from tests.compiling.test_random_expressions import grow

x, a, b = sp.symbols("x a b", real=True)
NONCENTRAL = "exp(-(x + b)/2)*(x/b)^(a/4 - 1/2)*besseli(a/2 - 1, sqrt(b*x))/2"

POLYNOMIALS = [
    (sp.legendre(50, x), [0.95], special.eval_legendre(50, 0.95)),
    ("x^200/(1 + x^200)", [50], 1),
    ("(x + a)^2 - x^2 - 2*x*a", [1e9, 1e-9], 1e-18),
    ("x*a*b", [1e-200, 1e-200, 1e300], 1e-100),
    ("sqrt(x^2 + a^2)", [3e-200, 4e-200], 5e-200),
    ("x/sqrt(1 + x^2)", [1e200], 1),
    ("atan2(x*a, b^2)", [1e150, 1e150, 1e160], 1e-20),
]
TAILS = [
    ("lowergamma(a, x)", [0.01, 100], 9.901478680963862e-203),
    ("uppergamma(a, x)", [1000, 200], 6.335068535476873e162),
    ("uppergamma(a, x)*exp(x)", [2, 0], 0.3613286168882226),
    ("log(uppergamma(a, x)/Gamma(a))", [310, 300], -1.28189382110998),
    ("log(1 - lowergamma(a, x)/Gamma(a))", [900, 2.5], -890.079424522295),
    ("betainc_regularized(a, a, 0, x)", [0.5, 1e6], 0.5),
    ("uppergamma(a, x)", [2, 1e-290], special.exp1(2)),
    ("betainc(2, a, 0, x)", [0.4, 1e-290], -np.log(0.6) - 0.4),
    (sp.bessely(a, x), [1134465411.8086424, 418.209084400443], 1.6338427234964327e-05),
    ("log(besselk(a, x))", [1, 200], 995.868702479865),
    ("besseli(a, x)/besseli(a - 1, x)", [20, 384], 0.0260240756308),
    (NONCENTRAL, [11000, 7000, 4000], 0.00230323688895444),
    (
        "log(exp(-(x - a)^2/(2*b^2))/(b*sqrt(2*pi)*(Phi((-1 - a)/b) - Phi((-18 - a)/b))))",
        [-12, 1.5, 0.01],
        -879989.873352897,
    ),
    ("polygamma(1, x)", [-1e-12], 1e24),
    ("polygamma(1, x)", [-1e10 - 0.5], np.pi**2),
    ("log(Phi(x))", [10], -7.619853024160527e-24),
    ("log(1 - (1 - exp(-x^2))^a)", [40, 0.6], -1600.51082562377),
    ("x^(a - 1)*exp(-x)/gamma(a)", [1e18, 1e18], (2 * np.pi * 1e18) ** -0.5),
    ("(log(1 + exp(x)) - x)*exp(x)", [1e4], 1),
]
JUMPS = [
    ("floor(log10(x))", [1000], 3),
    ("Piecewise((1, x + a > b), (0, True))", [1, 1e-20, 1], 1),
    ("Piecewise((1, x^2*a > b), (0, True))", [1e200, 1e-300, 1e200], 0),
    ("sign(sin(x) - x)", [1e-10], -1),
    ("atan2(-x, a)", [0, -1], np.pi),
]
NOT_REAL = [
    ("(x^a)^b", [-2, 0.5, 2], nan),
    ("(x*x^x)^a", [-0.5, 0.3], nan),
    (sp.im(sp.asin(x)), [2], nan),
    ("uppergamma(a, x)", [-1, -1], nan),
    ("lowergamma(a, x)", [3, -2], nan),
    ("binomial(a, x)", [0.6, -2], nan),
]


@pytest.mark.parametrize(("formula", "point", "value"), [*POLYNOMIALS, *TAILS, *JUMPS, *NOT_REAL], ids=str)
def test_values(formula, point, value):
    symbols, point = [x, a, b][: len(point)], list(map(float, point))
    found = [
        lambdify(symbols, formula)(*point),
        lambdify(symbols, formula, backend="numpy")([point[0]] * 2, *point[1:])[1],
        float(lambdify(symbols, formula, digits=20)(*point)),
    ]
    np.testing.assert_allclose(found, value, rtol=5e-9)


def test_a_value_out_of_reach_is_refused():
    with pytest.raises(SymgeoError, match=r"at x = 1.*Piecewise"):
        lambdify(x, "(log(1 + exp(x)) - x)*exp(x)")(1e7)


@pytest.mark.parametrize(
    ("formula", "parameter", "expected"),
    [
        ("log(x - a)", 20, lambda z: np.log(np.where(z > 20, z - 20, nan))),
        ("log(Phi(x))", 0, special.log_ndtr),
        ("log(uppergamma(a, x)/gamma(a))", 100, lambda z: np.log1p(-special.gammainc(100, z))),
    ],
)
def test_common_extremes_need_no_second_pass(formula, parameter, expected, monkeypatch):
    monkeypatch.setattr(backends, "_MENDING_SECONDS", 0)
    points = np.random.default_rng(0).uniform(0.1, 37, 500)
    np.testing.assert_allclose(lambdify([x, a], formula)(points, parameter), expected(points), rtol=1e-10)


def tail_cases(rng, count):
    """Expressions that have a fast form in logarithms, with points out to thousands of deviations."""
    shapes, others = 10 ** rng.uniform(-3, 5, (2, count))
    deviations = rng.choice([-1, 1], count) * 10 ** rng.uniform(-1, 2.3, count)
    places = shapes * np.exp(deviations / np.sqrt(shapes + 3))
    for tail in (sp.lowergamma, sp.uppergamma):
        yield sp.log(tail(a, x) / sp.gamma(a)), (places, shapes, others)
    shares = special.expit(
        np.clip(np.log(shapes / others) + deviations / np.sqrt(np.minimum(shapes, others) + 3), -300, 30)
    )
    for ends in ((0, x), (x, 1)):
        yield sp.log(sp.betainc_regularized(a, b, *ends)), (shares, shapes, others)
    for bessel in (sp.besseli, sp.besselk):
        yield sp.log(bessel(a, x)), (10 ** rng.uniform(-12, 5, count), shapes, others)
    yield sp.log(sp.erf(x + a) - sp.erf(x)), (deviations / 5, shapes, others)


def test_tails_are_right_without_a_second_pass():
    for expression, columns in tail_cases(np.random.default_rng(0), 25):
        values = SumKernel([expression], [x, a, b], []).terms(columns, [])[:, 0]
        expected = lambdify([x, a, b], expression, digits=15)(*columns).astype(float)
        np.testing.assert_allclose(values, expected, rtol=1e-9, atol=1e-13, err_msg=str(expression))


@pytest.mark.parametrize("name", list(FAMILIES)[::13])
def test_log_densities_and_their_derivatives_into_the_far_tails(name):
    counts, faults = sweep(name, draws=1)
    assert faults == []
    assert counts["right"] > 0


def wrong_values(seed):
    rng = random.Random(seed)
    expression = grow(rng, rng.randrange(2, 5))
    if expression.has(sp.I, sp.zoo, sp.nan, sp.re):
        return
    function = lambdify([x, a], expression, backend=None if seed % 4 == 0 else "numpy")
    for _ in range(6):
        point = [rng.choice([-1, 1, 1]) * 10 ** (rng.uniform(-1, 1) * rng.choice([1, 3, 20, 200])) for _ in range(2)]
        (truth,) = true_values([expression], dict(zip((x, a), point, strict=True)))
        if np.isfinite(truth):
            value = function([point[0]] * 2, point[1])[0]
            if not abs(value - truth) <= 5e-9 * max(abs(truth), SMALLEST_NORMAL):
                yield expression, point, truth, value


def test_random_expressions_at_extreme_points():
    assert [found for seed in range(60) for found in wrong_values(seed)] == []


def test_a_rounded_argument_is_noticed_at_every_phase_of_an_oscillation():
    points = 2 * np.pi * 2**30 * np.arange(1, 41) / 1.1
    exact = lambdify("x, a", "besselj(0, x*a)", digits=15)(points, 1.1).astype(float)
    np.testing.assert_allclose(lambdify("x, a", "besselj(0, x*a)")(points, 1.1), exact, rtol=1e-8)


def test_a_score_that_overflows_does_not_stop_the_call():
    z = (x - a) / b
    score = sp.log(sp.exp(-z - sp.exp(-z)) / b).diff(a)
    assert lambdify([x, a, b], score)([-1e9, 1e9], 0.25, 1).tolist() == [-inf, 1]


@pytest.mark.parametrize(
    ("formula", "point", "expected"),
    [
        ("log(Integral(exp(-t^2), (t, x, oo)))", 40, np.log(np.sqrt(np.pi) / 2 * special.erfcx(40)) - 1600),
        ("log(Integral(exp(t^2), (t, 0, x)))", 40, np.log(special.dawsn(40)) + 1600),
        ("log(Integral(exp(t^2), (t, 0, x)))", 0, -inf),
        ("log(Integral((t > 1)*exp(-t), (t, 0, x)))", 0.5, -inf),
    ],
)
def test_the_logarithm_of_an_integral_beyond_the_range_of_floats(formula, point, expected):
    assert lambdify("x", formula)(point) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("formula", ["(x > 0)*log(x)", "Heaviside(x)*(x < 9)*sqrt(x)*log(x)/2"])
def test_an_indicator_is_zero_where_the_other_factors_are_not_real(formula):
    assert lambdify("x", formula)([-1, 4, nan]) == pytest.approx([0, np.log(4), nan], nan_ok=True)
    assert lambdify("x", formula, digits=20)(-1) == 0
