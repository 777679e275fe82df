"""Intervals and rates of growth of random expressions, against their values in ball arithmetic."""

import random

import sympy as sp

from symgeo.algebra.balls import Balls
from symgeo.algebra.flint_precision import precision
from symgeo.integration.support import Support
from symgeo.singular.from_model.intervals import Span
from symgeo.singular.from_model.spans import Spans
from symgeo.singular.from_model.tails.growth import falls_like_a_logarithm

COUNT = 150
x, b = sp.symbols("x b", real=True)
R = sp.Rational
OPERATIONS = [
    *(sp.exp, sp.tanh, sp.cosh, sp.sinh, sp.atan, sp.erfc, sp.sin, sp.asinh),
    *(
        lambda u: u**2,
        lambda u: -u,
        lambda u: 1 / (1 + u**2),
        lambda u: sp.log(1 + sp.exp(u)),
        lambda u: sp.log(1 + u**2),
    ),
]


def expression(generator, depth):
    if depth == 0:
        return generator.choice([x, x, -x, b * x, 1 / x, sp.log(x), x**b, sp.S.One, R(-3, 2)])
    if generator.random() < 0.5:
        return generator.choice(OPERATIONS)(expression(generator, depth - 1))
    return generator.choice([sp.Add, sp.Mul])(expression(generator, depth - 1), expression(generator, depth // 2))


def test_an_interval_holds_every_value():
    generator = random.Random(0)
    for _ in range(COUNT):
        expr, hi = expression(generator, 3), generator.choice([sp.S.One, sp.Integer(4), sp.oo])
        with precision():
            span = Spans({x: Support(sp.S.Zero, hi)}, spans={b: Span.of(-1, 2)})(expr)
            for at in (R(1, 1000), R(1, 3), R(99, 100), R(7, 2), sp.Integer(50)):
                value = Balls({x: at, b: R(generator.randint(-4, 8), 4)})(expr)
                assert at > hi or not (value < span.lo or value > span.hi), expr


def test_what_is_proved_to_fall_is_negative_far_out():
    generator, proved = random.Random(0), 0
    for _ in range(COUNT):
        expr = expression(generator, 3) - expression(generator, 2)
        with precision():
            others = Spans({}, spans={b: Span.of(-1, 1)})
        if falls_like_a_logarithm(expr, x, others=others):
            proved += 1
            with precision(2_000):
                assert not any(Balls({x: sp.Integer(10) ** 200, b: R(k, 2)})(expr) > 0 for k in range(-2, 3)), expr
    assert proved > COUNT / 10
