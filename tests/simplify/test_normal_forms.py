import random

import pytest
import sympy as sp

from symgeo.simplify.domain import Domain, Range
from symgeo.simplify.tidy import tidy

a, b = sp.symbols("a b", positive=True)
m, p, r = sp.symbols("m p r", real=True)
k = sp.Symbol("k", integer=True, nonnegative=True)
ZERO, ONE = sp.S.Zero, sp.S.One
DOMAIN = Domain(
    ((a, Range(ZERO, sp.oo)), (b, Range(ZERO, sp.oo)), (m, Range()), (p, Range(ZERO, ONE)), (r, Range(-ONE, ONE)))
)


def random_expression(generator, depth):
    if depth == 0:
        return generator.choice([a, b, m, p, r, sp.Integer(2), sp.Rational(-1, 3)])
    u, v = (random_expression(generator, depth - 1) for _ in range(2))
    positive = generator.choice([u**2, a * (1 - p), 1 - r**2, a + u**2]) if u != 0 else a
    choices = [u + v, u - v, u * v, u / (1 + v**2), positive ** generator.choice([m, ONE / 2, -ONE / 3]) * v]
    return generator.choice([*choices, sp.log(positive) + v, sp.Abs(u) * v, sp.gamma(a + 2) / sp.gamma(a) * u])


@pytest.mark.parametrize("seed", range(24))
def test_forms_and_signs_hold_at_points_of_every_sign(seed):
    expr = random_expression(random.Random(seed), 3)
    short, side = tidy(expr, DOMAIN), DOMAIN.sign(expr)
    for point in DOMAIN.samples(4):
        value = complex(expr.evalf(30, subs=point))
        assert complex(short.evalf(30, subs=point)) == pytest.approx(value, rel=1e-12, abs=1e-20)
        assert side is None or side * value.real >= 0


@pytest.mark.parametrize(
    ("expr", "side"),
    [
        (1 - sp.exp(-a), 1),
        (1 + r**2 - 2 * r * sp.cos(m), 1),
        (a**2 - 2 * a * m + m**2 + b, 1),
        (sp.log(1 - p), -1),
        (a - b, None),
        (m * a, None),
        (1 + 2 * r * sp.cos(m), None),
    ],
)
def test_signs(expr, side):
    assert DOMAIN.sign(expr) == side


@pytest.mark.parametrize(
    ("expr", "side"),
    [
        (1 + r**2 - 2 * r * sp.cos(m), 1),
        (m - sp.sqrt(m**2 + a), -1),
        (m**4 - m + 1, 1),
        (k + a, 1),
        (m**2, None),
        (sp.Abs(m) + r**2, None),
        (1 + sp.cos(m), None),
        (sp.cosh(m) - 1, None),
        (k * a, None),
        (3 - k, None),
        (1 - p**k, None),
    ],
)
def test_strict_signs_admit_no_exception(expr, side):
    domain = DOMAIN.extended({k: Range(ZERO, sp.Integer(3), True)})
    assert domain.strict_sign(expr) == side
    assert domain.sign(expr) == (side or 1)


def test_only_a_variable_of_integration_may_have_exceptions():
    domain = DOMAIN.integrating([m])
    assert [domain.strict_sign(e) for e in ((m - r) ** 2, m**2 + r**2, (m * r) ** 2)] == [1, 1, None]


@pytest.mark.parametrize(
    ("expr", "short"),
    [
        (1 / p + 1 / (1 - p), 1 / (p * (1 - p))),
        (sp.sqrt(m**2 * a**2), a * sp.Abs(m)),
        (sp.polygamma(1, a) - sp.polygamma(1, a + 1), 1 / a**2),
        (sp.besseli(0, a) - sp.besseli(2, a), 2 * sp.besseli(1, a) / a),
        ((sp.exp(m) - sp.exp(-m)) / sp.sinh(m), 2),
    ],
)
def test_short_forms(expr, short):
    assert tidy(expr, DOMAIN) == short
