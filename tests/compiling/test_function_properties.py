"""The bounds and directions that the table states, on which proofs elsewhere rest."""

import math
from itertools import pairwise

import pytest
import sympy as sp

from symgeo import Model, lambdify
from symgeo.algebra.balls import Balls
from symgeo.algebra.flint_precision import precision
from symgeo.functions.table import FUNCTIONS
from symgeo.simplify.domain import Domain

LINE = (-sp.oo, sp.oo)
STATED = [name for name, f in FUNCTIONS.items() if f.bounds != LINE or f.direction]
GRID = [sp.Rational(k, 32) for k in range(-256, 257)]
FAR, NEARLY_WHOLE = sp.Integer(10**4), sp.Rational(999, 1000)
z = sp.Symbol("z", real=True)


@pytest.mark.parametrize("name", STATED)
def test_the_stated_properties_hold(name):
    entry = FUNCTIONS[name]
    lo, hi = map(float, entry.bounds)
    with precision():
        balls = {at: Balls({z: at})(entry.sympy(z)) for at in (*GRID, -FAR, FAR, NEARLY_WHOLE)}
        if entry.direction:
            assert entry.analytic(z) == 1
            assert all(entry.direction * (balls[b] - balls[a]) > 0 for a, b in pairwise(GRID))
    assert all(ball.is_finite() for ball in balls.values())
    values = [float(ball) for ball in balls.values()]
    for bound, extreme, side in ((lo, min(values), -1), (hi, max(values), 1)):
        assert side * extreme > 9 if math.isinf(bound) else -1e-15 <= side * (bound - extreme) < 2e-3


@pytest.mark.parametrize("function", [sp.Si, sp.frac, sp.fresnelc])
def test_a_bounded_factor_is_squeezed(function):
    assert lambdify(z, z * function(1 / z))(0.0) == 0


def test_a_domain_ends_where_a_bounded_term_can_cancel_the_rest():
    model = Model("(1 + a*atan(x))/(pi*(1 + x^2))", "x", "a")
    assert list(model.domain.values()) == [sp.Interval.open(-2 / sp.pi, 2 / sp.pi)]


def test_only_a_function_that_rises_through_zero_has_the_sign_of_its_argument():
    p = sp.Symbol("p", positive=True)
    expected = {sp.erfi(p): 1, sp.erfi(z): None, sp.erfc(z): 1, sp.log(p): None, sp.atan(z) - sp.pi / 2: -1}
    assert {expr: Domain().strict_sign(expr) for expr in expected} == expected
