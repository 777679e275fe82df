import pytest
import sympy as sp

from symgeo.algebra.lift import Lift, NotAnalytic
from symgeo.algebra.taylor import taylor_polynomial

x, y, t = sp.symbols("x y t")


@pytest.mark.parametrize(
    "expression",
    [
        sp.tanh(x + y * sp.sin(x)),
        sp.log(1 + sp.exp(x - y)),
        sp.sqrt(2 + x) / (1 - y),
        (1 + x) ** y,
        sp.sec(x) * sp.Abs(y - 1),
    ],
)
def test_jets_agree_with_differentiation(expression):
    line = expression.subs(sp.Abs(y - 1), 1 - y).subs({x: 2 * t, y: -t})
    expected = sum(line.diff(t, k).subs(t, 0) * t**k / sp.factorial(k) for k in range(5))
    assert sp.expand(taylor_polynomial(expression, [x, y], 4).subs({x: 2 * t, y: -t}) - expected) == 0


def test_the_remainder_keeps_the_zero_set_of_the_argument():
    lift = Lift([x, y], [sp.S.One, sp.S.One], 4)
    poly = lift.polynomial(sp.exp(x - y) - 1)
    u, v, _ = poly.context().gens()
    assert lift.functions_in(poly) == [2] and poly % (u - v) == 0


def test_relations_among_constants_cancel():
    lift = Lift([x], [sp.S.One], 3)
    assert lift.value_at_point(lift.polynomial(sp.exp(x) * sp.exp(-(x**2)) - 1)) == 0


@pytest.mark.parametrize("expression", [sp.sqrt(x), sp.Abs(x), sp.log(x), 1 / x, sp.floor(x), sp.Max(x, y)])
def test_what_is_not_analytic_is_refused(expression):
    with pytest.raises(NotAnalytic):
        taylor_polynomial(expression, [x, y], 3)
