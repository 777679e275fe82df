"""Expectations and divergences on inputs built to hit edges, against SciPy and against each other.

A result must be right, and a general formula right or undefined. SYMGEO_RANDOM_CASES sets the number of seeds for the
cheap properties. The slower ones get a tenth as many.
"""

import math
import os
import random
from functools import cache

import numpy as np
import pytest
import sympy as sp
from scipy import special, stats

from symgeo import Model, SymgeoError

R, oo = sp.Rational, sp.oo
LINE, HALF = (-oo, oo), (0, oo)
CASES = int(os.environ.get("SYMGEO_RANDOM_CASES", "4"))
seeds, few_seeds = (pytest.mark.parametrize("seed", range(count)) for count in (CASES, 1 + CASES // 10))
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# A density in the positive parameters a and b, its support, SciPy's law, and the order up to which moments exist.
CONTINUOUS = [
    ("exp(-(x - a)^2/(2*b^2))/(b*sqrt(2*pi))", LINE, lambda a, b: stats.norm(a, b), oo),
    ("exp(-Abs(x - a)/b)/(2*b)", LINE, lambda a, b: stats.laplace(a, b), oo),
    ("b/(pi*(b^2 + (x - a)^2))", LINE, lambda a, b: stats.cauchy(a, b), 1),
    ("x*exp(-x/(a*b))/(a*b)^2", HALF, lambda a, b: stats.gamma(2, scale=a * b), oo),
    ("a/b*(1 + x/b)^(-a - 1)", HALF, lambda a, b: stats.lomax(a, scale=b), "a"),
    ("1/(a + b)", ("-a", "b"), lambda a, b: stats.uniform(-a, a + b), oo),
]
COUNTS = [
    ("exp(-a*b)*(a*b)^x/x!", HALF, lambda a, b: stats.poisson(a * b), oo),
    ("a/(a + b)*(b/(a + b))^x", HALF, lambda a, b: stats.geom(a / (a + b), loc=-1), oo),
    ("binomial(8, x)*a^x*b^(8 - x)/(a + b)^8", (0, 8), lambda a, b: stats.binom(8, a / (a + b)), oo),
]
# An expression in the constants c and d, its values, and the power at which it grows.
EXPRESSIONS = [
    ("c*x > d", lambda x, c, d: c * x > d, 0),
    ("c^2*x >= d", lambda x, c, d: c * c * x >= d, 0),
    ("c*(x - d) > 0", lambda x, c, d: c * (x - d) > 0, 0),
    ("(x - c)*(x - d) <= 0", lambda x, c, d: (x - c) * (x - d) <= 0, 0),
    ("Abs(x - c) < d^2", lambda x, c, d: abs(x - c) < d * d, 0),
    ("(x > c) & (x <= d)", lambda x, c, d: (x > c) & (x <= d), 0),
    ("sign(c*x)^2 + d", lambda x, c, d: np.sign(c * x) ** 2 + d, 0),
    ("sign(x - c)*sign(x - d)", lambda x, c, d: np.sign(x - c) * np.sign(x - d), 0),
    ("Abs(c)/(c^2*x^2 + 1) + d", lambda x, c, d: abs(c) / (c * c * x * x + 1) + d, 0),
    ("exp(-c^2*Abs(x - d))", lambda x, c, d: np.exp(-c * c * abs(x - d)), 0),
    ("Min(Abs(x), d^2) + c", lambda x, c, d: np.minimum(abs(x), d * d) + c, 0),
    ("Max(x, c) + d", lambda x, c, d: np.maximum(x, c) + d, 1),
    ("sqrt(x^2 - 2*c*x + c^2) + d", lambda x, c, d: abs(x - c) + d, 1),
    ("(x - c)*(x - d)", lambda x, c, d: (x - c) * (x - d), 2),
]
UNIFORM = Model("1/t", support=(0, "t"))
SIZES = [R(1, 20), R(1, 2), R(1), R(3, 2), R(2), R(3), R(20)]
CONSTANTS = [0, 0, 0, 1, 1, -1, 2, R(1, 2), -R(5, 2), 7]


@cache
def model_of(law):
    return Model(law[0], support=law[1], discrete=law in COUNTS, domain={"a": HALF, "b": HALF})


@cache
def beside_waiting_time(law, order):
    options = {"x": ["x", "y"][::order], "support": [law[1], HALF][::order], "discrete": [True, False][::order]}
    return Model(f"exp(-y)*{law[0]}", domain={"a": HALF, "b": HALF}, **options)


@cache
def general(model, expr):
    try:
        return model.expect(expr)
    except SymgeoError:
        return sp.nan


def mean(law, function, kinks=(0,)):
    """Integrate over the quantiles, where no peak can hide."""
    if hasattr(law.dist, "pmf"):
        x = np.arange(law.support()[0], law.isf(1e-15) + 50)
        x = x[law.pmf(x) > 0]
        return float(np.sum(law.pmf(x) * function(x)))
    cuts = np.array(sorted({0, 0.5, *np.minimum([*law.cdf(kinks), *law.sf(kinks)], 0.5)}))
    # The tanh-sinh rule between the kinks. It reaches the quantile 1e-160, which a moment near the tail index needs.
    steps = np.arange(-5.5, 3.2, 1 / 32)
    share, rest = (special.expit(side * np.pi * np.sinh(steps)) for side in (1, -1))
    weights = np.outer(np.diff(cuts), np.pi * np.cosh(steps) * share * rest / 32)
    q = cuts[:-1, None] + np.outer(np.diff(cuts), share)
    terms = weights * np.array([function(law.ppf(q)), function(law.isf(q))], dtype=float)
    return float(np.sum(terms, where=np.isfinite(terms) | (weights > 1e-15)))


def assert_right_or_undefined(formula, point, expected):
    if not formula.has(sp.Integral, sp.Sum):
        value = formula.subs(point, simultaneous=True)
        if not value.has(sp.nan, sp.zoo, sp.AccumBounds) and math.isfinite(number := complex(value.evalf(30)).real):
            assert number == pytest.approx(expected, rel=1e-5, abs=1e-6)


@seeds
def test_an_expectation_at_special_constants(seed):
    choices = random.Random(seed)
    law, (expr, function, growth) = choices.choice(CONTINUOUS + COUNTS), choices.choice(EXPRESSIONS)
    point = {name: sp.S(choices.choice(SIZES if name in "ab" else CONSTANTS)) for name in "abcd"}
    a, b, c, d = map(float, point.values())
    order = point.get(law[3], law[3])
    if growth >= order:
        with pytest.raises(SymgeoError, match="diverges"):
            model_of(law).expect(expr, at=point)
        assert general(model_of(law), expr).subs(point).has(sp.nan, sp.Integral)
    else:
        kinks = [0, c, d, d * d, -d * d, c - d * d, c + d * d, *([d / c, d / c / c] if c else [])]
        expected = mean(law[2](a, b), lambda x: function(x, c, d), kinks)
        assert float(model_of(law).expect(expr, at=point)) == pytest.approx(expected, rel=1e-5, abs=1e-6)
        assert_right_or_undefined(general(model_of(law), expr), point, expected)


@pytest.mark.parametrize(("index", "power"), [(2, 1), (3, 2), (R(3, 2), 1), (R(5, 4), 1)])
def test_a_moment_just_below_the_tail_index(index, power):
    value = model_of(CONTINUOUS[4]).expect(f"Abs(x - 1)^{power}", at=[index, 2])
    assert float(value) == pytest.approx(mean(stats.lomax(float(index), scale=2), lambda x: abs(x - 1) ** power, [1]))


EVENTS = {
    "x*y > c": lambda x, c: np.exp(-max(c, 0) / x) if x else c < 0,
    "x*y <= c": lambda x, c: 1 - np.exp(-max(c, 0) / x) if x else c >= 0,
    "c*x*y > 0": lambda x, c: c * x > 0,
    "x^2*(y - c) >= 0": lambda x, c: np.exp(-max(c, 0)) if x else 1,
    "y > x + c": lambda x, c: np.exp(-max(x + c, 0)),
    "sign(x*y) + c*y": lambda x, c: (x > 0) + c,
}


@few_seeds
def test_a_count_beside_a_waiting_time(seed):
    choices = random.Random(seed)
    law, expr = choices.choice(COUNTS), choices.choice(list(EVENTS))
    point = {"a": choices.choice(SIZES[:-1]), "b": choices.choice(SIZES[1:-1]), "c": choices.choice(CONSTANTS)}
    model = beside_waiting_time(law, choices.choice([1, -1]))
    a, b, c = map(float, point.values())
    expected = mean(law[2](a, b), lambda counts: np.array([float(EVENTS[expr](x, c)) for x in counts]))
    assert float(model.expect(expr, at=point)) == pytest.approx(expected, rel=1e-6, abs=1e-9)
    assert_right_or_undefined(general(model, expr), point, expected)


@few_seeds
def test_a_pole_inside_or_outside_the_support(seed):
    choices = random.Random(seed)
    end, pole = R(choices.randint(1, 350), 7), R(choices.choice([5, 21, 75, 333]), 8)
    expr, antiderivative = choices.choice(
        [
            (f"1/(x - {pole})^2", lambda x: 1 / (pole - x)),
            (f"1/cos(pi*x/(2*{pole}))^2", lambda x: 2 * pole / sp.pi * sp.tan(sp.pi * x / (2 * pole))),
            (f"exp(x)/(exp(x) - exp({pole}))^2", lambda x: 1 / (sp.exp(pole) - sp.exp(x))),
            (f"x/(x^2 - ({pole})^2)", lambda x: sp.log(abs(x**2 - pole**2)) / 2),
        ]
    )
    if pole < end:
        with pytest.raises(SymgeoError):
            UNIFORM.expect(expr, at=[end])
    else:
        expected = ((antiderivative(end) - antiderivative(0)) / end).evalf(30)
        assert float(UNIFORM.expect(expr, at=[end])) == pytest.approx(float(expected), rel=1e-9)


@cache
def curved(law, scale, power):
    return model_of(law).reparametrise(
        {"a": f"{scale}*u", "b": f"u*v^({power})"}, ["u", "v"], domain={"u": HALF, "v": HALF}
    )


@seeds
def test_the_metric_and_the_entropy_at_large_and_small_values(seed):
    choices = random.Random(seed)
    law = choices.choice([*CONTINUOUS[:5], *COUNTS[1:]])
    point = [R(choices.randint(1, 99), 10) * R(10) ** choices.choice([-1, 0, 0, 2]) for _ in range(2)]
    a, b = map(float, point)
    log, frozen = "logpmf" if law in COUNTS else "logpdf", law[2](a, b)
    if law is CONTINUOUS[4]:  # SciPy's quantiles overflow under a tail this heavy
        point[0] += 1
        frozen = law[2](a := a + 1, b)
    moved = [[law[2](a * (1 + h * da), b * (1 + h * db)) for h in (1e-6, -1e-6)] for da, db in np.eye(2)]

    def score(x, k):
        return (getattr(moved[k][0], log)(x) - getattr(moved[k][1], log)(x)) / 2e-6

    i, j = (1, 1) if law is CONTINUOUS[1] else (choices.randrange(2), choices.randrange(2))
    sizes = [mean(frozen, lambda x, k=k: score(x, k) ** 2) for k in (i, j)]
    expected = mean(frozen, lambda x: score(x, i) * score(x, j))
    value = float(model_of(law).fisher(dict(zip("ab", point, strict=True)))[i, j] * point[i] * point[j])
    assert value == pytest.approx(expected, abs=1e-3 * math.sqrt(math.prod(sizes)))
    assert float(model_of(law).entropy(point)) == pytest.approx(mean(frozen, lambda x: -getattr(frozen, log)(x)), 1e-6)


@seeds
def test_a_divergence_between_tables_with_empty_cells(seed):
    choices = random.Random(seed)
    weights = [[choices.choice([0, 1, 1, 2, 5]) for _ in range(choices.randint(2, 4))] for _ in range(2)]
    tables = [[R(w + (k == 1), sum(row) + 1) for k, w in enumerate(row)] for row in weights]
    model, truth = (Model(dict(enumerate(table)) if choices.random() < 0.5 else table) for table in tables)
    q, p = (np.array([*table, 0, 0][:4], dtype=float) for table in tables)
    assert float(model.kl(truth)) == pytest.approx(stats.entropy(p, q), abs=1e-12)


@few_seeds
def test_a_divergence_between_laws(seed):
    choices = random.Random(seed)
    laws = choices.choices(choices.choice([CONTINUOUS, COUNTS]), k=2)
    points = [[choices.choice(SIZES[1:-1]) for _ in range(2)] for _ in laws]
    model, truth = (model_of(law).fix(point) for law, point in zip(laws, points, strict=True))
    q, p = (law[2](*map(float, point)) for law, point in zip(laws, points, strict=True))
    growth = {"norm": 2, "laplace": 1, "gamma": 1}.get(q.dist.name, 0)
    order = points[1][0] if laws[1][3] == "a" else laws[1][3]
    if p.support()[0] < q.support()[0] or p.support()[1] > q.support()[1] or growth >= order:
        assert model.kl(truth) == oo
    else:
        log = "logpmf" if laws[0] in COUNTS else "logpdf"
        expected = mean(p, lambda x: getattr(p, log)(x) - getattr(q, log)(x), [0, q.median()])
        assert 0 <= float(model.kl(truth)) == pytest.approx(expected, rel=1e-5, abs=1e-6)


SPELLINGS = ["sqrt(x^2 - 2*x*C + C^2)", "Max(x - C, C - x)", "(x - C)*sign(x - C)", "2*(x - C)*(x > C) - x + C"]


def outcome(call):
    try:
        return [float(entry) for entry in sp.flatten([call()])]
    except SymgeoError:
        return None


@few_seeds
def test_a_kink_in_another_spelling_changes_nothing(seed):
    choices = random.Random(seed)
    shape = choices.choice(["exp(-K)/2", "(1 + K)*exp(-K)/4", "3/(2*(1 + K)^4)", "(1 + K + K^2/3)*exp(-K)*3/16"])
    centre, method = choices.choice(["m", "(2*m + 1)", "(m^3)"]), choices.choice(["fisher", "efron_curvature", "bias"])
    point = [choices.choice([R(1, 3), -2, 40])]
    plain, respelled = (
        Model(shape.replace("K", f"({kink})").replace("C", centre), support=LINE, domain={"m": LINE})
        for kink in ("Abs(x - C)", choices.choice(SPELLINGS))
    )
    expected, value = (outcome(lambda model=model: getattr(model, method)(point)) for model in (plain, respelled))
    assert value == (expected and pytest.approx(expected, rel=1e-9, abs=1e-12))


@few_seeds
def test_curvatures_and_distances_do_not_depend_on_coordinates(seed):
    choices = random.Random(seed)
    law = choices.choice([CONTINUOUS[0], CONTINUOUS[2], CONTINUOUS[4]])
    scale, power = choices.choice([R(1, 100), 2, 300]), choices.choice([1, 2, -1])
    model, moved = model_of(law), curved(law, scale, power)
    new = [[R(choices.randint(4, 8), 2) / scale, R(choices.randint(4, 6), 4)] for _ in range(2)]
    old = [[scale * u, u * v**power] for u, v in new]
    for method in ("scalar_curvature", "efron_curvature"):
        assert float(getattr(moved, method)(new[0])) == pytest.approx(float(getattr(model, method)(old[0])), abs=1e-12)
    assert moved.distance(*new) == pytest.approx(model.distance(*old), rel=1e-6, abs=1e-9)
