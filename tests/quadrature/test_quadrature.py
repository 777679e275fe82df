from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy as sp
from sympy import Abs, Integral, Piecewise, Rational, Sum, exp, gamma, log, oo, pi, sqrt

from symgeo import SymgeoError
from symgeo.quadrature.evaluation import approximate, evaluate
from symgeo.quadrature.options import Divergent

x, y, a, b = sp.symbols("x y a b", real=True)
n, k = sp.symbols("n k", integer=True)
LINE, HALF, UNIT = (x, -oo, oo), (x, 0, oo), (x, 0, 1)


def normal(mean, scale, z=x):
    return exp(-((z - mean) ** 2) / (2 * scale**2)) / (scale * sqrt(2 * pi))


GAMMA = x ** (a - 1) * exp(-x / b) / (gamma(a) * b**a)
POISSON = exp(-a) * a**n / sp.factorial(n)
R = Rational

CASES = {
    "normal": (Integral(x**2 * normal(a, b), LINE), {a: 1, b: 2}, 5),
    "far narrow peak": (Integral(normal(a, b), LINE), {a: 10**6, b: R(1, 1000)}, 1),
    "peak below float resolution": (Integral(normal(a, b), LINE), {a: 10**20 + 1, b: R(1, 7)}, 1),
    "expanded square": (Integral(exp(-(x**2) + 2000 * x - 10**6), LINE), {}, sqrt(pi)),
    "hidden component": (
        Integral(normal(0, 1) + normal(a, b) / 10**6, LINE),
        {a: -5000, b: R(1, 100)},
        1 + R(1, 10**6),
    ),
    "two scales": (Integral(normal(0, 10**6) + normal(0, R(1, 10**6)), LINE), {}, 2),
    "far cauchy": (Integral(b / (b**2 + (x - a) ** 2), LINE), {a: 10**7, b: R(1, 10**4)}, pi),
    "large shape": (Integral(x * GAMMA, HALF), {a: 10**6, b: 3}, 3 * 10**6),
    "shape near one": (Integral((x - a * b) ** 2 * GAMMA, HALF), {a: R(932, 997), b: 2}, R(4 * 932, 997)),
    "kink far from the next landmark": (Integral(Abs(x - 1) * exp(-x), (x, 0, 10**12)), {}, 2 / sp.E),
    "wide under a heavy tail": (Integral(1 / (pi * (1 + x**2)) + normal(0, 10**40), LINE), {}, 2),
    "tiny scale": (Integral(GAMMA, HALF), {a: R(1, 2), b: R(1, 10**12)}, 1),
    "strong singularity": (Integral(log(x) * GAMMA, HALF), {a: R(1, 20), b: 1}, sp.polygamma(0, R(1, 20))),
    "lognormal": (Integral(normal(a, b, log(x)) / x, HALF), {a: 30, b: R(1, 50)}, 1),
    "heavy tail": (Integral(x ** (-1 - a), (x, 1, oo)), {a: R(1, 20)}, 20),
    "logarithmic tail": (Integral(1 / (x * log(x) ** 3), (x, 2, oo)), {}, 1 / (2 * log(2) ** 2)),
    "staircase": (Integral(sp.floor(x**2), (x, 0, 2)), {}, 5 - sqrt(2) - sqrt(3)),
    "both ends singular": (
        Integral(x ** (a - 1) * (1 - x) ** (b - 1), UNIT),
        {a: R(1, 3), b: R(2, 3)},
        2 * pi / sqrt(3),
    ),
    "arcsine": (Integral(1 / sqrt(a**2 - x**2), (x, -a, a)), {a: R(7, 3)}, pi),
    "kumaraswamy": (Integral(a * b * x ** (a - 1) * (1 - x**a) ** (b - 1), UNIT), {a: R(5, 2), b: R(1, 4)}, 1),
    "kink": (Integral(x * exp(-Abs(x - a)) / 2, LINE), {a: R(1000, 3)}, R(1000, 3)),
    "kink without formula": (Integral(Abs(sp.cos(x)), (x, 0, 3)), {}, 2 - sp.sin(3)),
    "interior singularity": (Integral(1 / sqrt(Abs(x - a)), UNIT), {a: R(1, 3)}, 2 * sqrt(R(1, 3)) + 2 * sqrt(R(2, 3))),
    "narrow box": (Integral(Piecewise((1, (x > a) & (x < a + b)), (0, True)), LINE), {a: 77, b: R(1, 999)}, R(1, 999)),
    "sharp step": (
        Integral(normal(0, 1) * sp.erfc(-a * (x - 1)), LINE),
        {a: 10**5},
        sp.erfc(10**5 / sqrt(1 + 2 * 10**10)),
    ),
    "logistic": (Integral(x**2 * exp(-x) / (1 + exp(-x)) ** 2, LINE), {}, pi**2 / 3),
    "gumbel": (Integral(x * exp(-x - exp(-x)), LINE), {}, sp.EulerGamma),
    "von mises": (Integral(exp(a * sp.cos(x - 1)) / sp.besseli(0, a), (x, -pi, pi)), {a: 10**5}, 2 * pi),
    "bose": (Integral(x**3 / (exp(x) - 1), HALF), {}, pi**4 / 15),
    "reversed": (Integral(1 / sqrt(1 - x), (x, 1, 0)), {}, -2),
    "no landmark": (Integral(sp.sech(x), LINE), {}, pi),
    "poisson": (Sum(n**2 * POISSON, (n, 0, oo)), {a: R(5, 2)}, R(35, 4)),
    "middling poisson": (Sum(n * POISSON, (n, 0, oo)), {a: 700}, 700),
    "huge poisson": (Sum(n * POISSON, (n, 0, oo)), {a: 10**9}, 10**9),
    "binomial": (Sum(n * sp.binomial(b, n) * a**n * (1 - a) ** (b - n), (n, 0, b)), {a: R(1, 4), b: 10**5}, 25000),
    "slow geometric": (Sum(a * (1 - a) ** n, (n, 0, oo)), {a: R(1, 10**6)}, 1),
    "zeta": (Sum(n**-a, (n, 1, oo)), {a: R(11, 10)}, sp.zeta(R(11, 10))),
    "yule-simon": (Sum(a * sp.beta(n, a + 1), (n, 1, oo)), {a: R(3, 4)}, 1),
    "alternating": (Sum((-1) ** n / (n + 1), (n, 0, oo)), {}, log(2)),
    "faint heavy tail": (Sum(2**-n + 1 / (10**11 * n**2), (n, 1, oo)), {}, 1 + pi**2 / (6 * 10**11)),
    "both ways": (Sum(1 / (1 + n**2), (n, -oo, oo)), {}, pi * sp.coth(pi)),
    "spike": (Sum(Piecewise((1, sp.Eq(n, 5000)), (0, True)) + 2**-n, (n, 0, oo)), {}, 3),
    "double sum": (Sum(POISSON * sp.binomial(n, k) / 2**n * k, (k, 0, n), (n, 0, oo)), {a: 3}, R(3, 2)),
    "correlated": (Integral(x * y * normal(50, 1) * normal(x, R(1, 10), y), (y, -oo, oo), LINE), {}, 2501),
    "simplex": (Integral((x * y * (1 - x - y)) ** (a - 1), (y, 0, 1 - x), UNIT), {a: R(3, 2)}, 2 * pi / 105),
    "far disc": (Integral(Piecewise((1, (x - a) ** 2 + y**2 < 1), (0, True)), (y, -oo, oo), LINE), {a: 30}, pi),
    "sum in integral": (Integral(Sum(x**n, (n, 0, 3)), UNIT), {}, R(25, 12)),
    "closed form": (sp.polygamma(1, a) - 1 / a, {a: 10**30}, R(1, 2 * 10**60)),
}


def relative_error(estimate, truth):
    return abs(estimate.value / sp.N(truth, 40) - 1)


@pytest.mark.parametrize("name", CASES)
def test_fifteen_digits(name):
    expression, point, truth = CASES[name]
    (estimate,) = evaluate([expression], point)
    assert relative_error(estimate, truth) < 1e-15
    assert estimate.error < 1e-15 * abs(estimate.value)


@pytest.mark.parametrize("name", CASES)
def test_float_mode(name):
    expression, point, truth = CASES[name]
    (estimate,) = approximate([expression], point)
    assert relative_error(estimate, truth) < 1e-8


def test_forty_digits():
    (estimate,) = evaluate([Integral(log(x) ** 2 / (1 + x**2), HALF)], {}, digits=40)
    assert abs(estimate.value / sp.N(pi**3 / 8, 60) - 1) < 1e-40


def test_cancellation_between_integrals_is_followed():
    second, first = (Integral(x**power * normal(a, 1), LINE) for power in (2, 1))
    (variance,) = evaluate([second - first**2], {a: 10**6})
    assert relative_error(variance, 1) < 1e-15


def test_zero_is_exact_and_a_small_value_is_not_zero():
    odd, small = evaluate([Integral(x * normal(mean, 1), LINE) for mean in (0, a)], {a: R(1, 10**22)})
    assert odd.value is sp.S.Zero
    assert relative_error(small, R(1, 10**22)) < 1e-15


@pytest.mark.parametrize("route", [evaluate, approximate])
@pytest.mark.parametrize(
    "expression",
    [
        Integral(x / (1 + x**2), LINE),
        Integral(x**2 / (1 + x**2), LINE),
        Integral(1 / (x - R(1, 3)), UNIT),
        Integral(exp(-x) / x**2, HALF),
        Integral(exp(x), HALF),
        Integral(exp(-x) + 1 / (10**40 * (1 + x)), HALF),
        Sum(1 / n, (n, 1, oo)),
    ],
    ids=str,
)
def test_divergence(route, expression):
    with pytest.raises(Divergent, match="diverges at"):
        route([expression], {})


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        (Integral(1 / (x * log(x) ** R(3, 2)), (x, 2, oo)), "too slowly"),
        (Integral(sqrt(x) * exp(-(x**2)), LINE), "not a finite real number"),
        (Integral(sp.Function("f")(x), UNIT), "no numerical routine"),
        (Integral(sp.DiracDelta(x - 1), (x, 0, 5)), "Piecewise"),
        (Integral(x, x), "limits"),
        (Integral(a * x, UNIT), "number is needed for a"),
        (log(a - 2).subs(a, 1), "imaginary"),
    ],
    ids=str,
)
def test_refusals(expression, message):
    with pytest.raises(SymgeoError, match=message):
        evaluate([expression], {x: 1})


def test_time_is_bounded():
    with pytest.raises(SymgeoError, match="time allowed"):
        evaluate([Integral(sp.sin(x**2), HALF)], {}, timeout=0.05)


def test_work_is_bounded():
    with pytest.raises(SymgeoError, match="work allowed"):
        approximate([Integral(sp.sin(x**2), HALF)], {}, work=1e6)


def test_threads_with_different_precisions_leave_mpmath_alone():
    def run(digits):
        return evaluate([Integral(exp(-(x**2)), LINE)], {}, digits=digits)[0]

    with ThreadPoolExecutor(3) as pool:
        for digits, estimate in zip((15, 30, 20), pool.map(run, (15, 30, 20)), strict=True):
            assert relative_error(estimate, sqrt(pi)) < 10**-digits
    assert mpmath.mp.dps == 15


def test_rounding_in_a_far_tail_is_no_peak():
    y = sp.Symbol("y", real=True)
    first, second = sp.exp(-(y**2) / 2), sp.exp(-((y - 2) ** 2) / 2)
    share = first / (first + second)
    both = [
        sp.Integral(y**3 * first * e, (y, -sp.oo, sp.oo)) for e in (share - share**2, share * second / (first + second))
    ]
    left, right = evaluate(both, {})
    assert float(left) == pytest.approx(float(right), rel=1e-14)


def test_narrow_peaks_that_lie_side_by_side_far_away():
    wells = sp.exp(-((1000 * (x**2 - 2001 * x + 1001000)) ** 2))
    mass, moment = approximate([sp.Integral(wells * x**k, (x, -sp.oo, sp.oo)) for k in (0, 1)], {})
    assert float(moment) / float(mass) == pytest.approx(1000.5, abs=1e-5)


def test_a_condition_that_holds_only_on_short_stretches():
    top = 1 - sp.Rational(1, 10**6)
    crests = sp.Piecewise((1, sp.sin(x) > top), (0, True))
    assert float(approximate([sp.Integral(crests, (x, 0, 100))], {})[0]) == pytest.approx(32 * float(sp.acos(top)))
    with pytest.raises(SymgeoError, match="too often"):
        approximate([sp.Integral(crests / (1 + x**2), (x, 0, sp.oo))], {})
