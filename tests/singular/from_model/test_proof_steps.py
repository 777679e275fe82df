"""The parts of the proof, each on its own."""

import pytest
import sympy as sp

from symgeo.algebra.lift import NotAnalytic
from symgeo.integration.support import Support
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.inner_expressions import template
from symgeo.singular.from_model.generators.moments import truncate
from symgeo.singular.from_model.generators.nakayama import sufficient_forms
from symgeo.singular.from_model.generators.series import ParameterSeries, require_analytic
from symgeo.singular.from_model.generators.terms import decompose
from symgeo.singular.from_model.tails.growth import falls_like_a_logarithm
from symgeo.singular.from_model.true_point import TruePoint
from symgeo.singular.from_model.witnesses import are_independent, proved_sign

x, a, b, c, d = sp.symbols("x a b c d", real=True)
t = sp.Symbol("t", positive=True)


def truth(**point):
    values = {sp.Symbol(name, real=True): sp.Rational(value) for name, value in point.items()}
    return TruePoint((x,), (Support(-sp.oo, sp.oo),), values)


@pytest.mark.parametrize(
    "identity",
    [
        1 / (1 + sp.exp(x)) + 1 / (1 + sp.exp(-x)) - 1,
        sp.sin(2 * x + 1) - 2 * sp.sin(x) * sp.cos(x) * sp.cos(1) - (1 - 2 * sp.sin(x) ** 2) * sp.sin(1),
        6**x - 2**x * sp.exp(x * sp.log(3)),
        (1 + sp.sqrt(1 + x**2)) * (1 - sp.sqrt(1 + x**2)) + x**2,
        sp.cosh(x) ** 2 - sp.sinh(x) ** 2 - 1,
    ],
)
def test_identities_are_found_and_near_misses_are_not(identity):
    assert Atoms().is_zero(identity)
    assert not Atoms().is_zero(identity + x / 10**40)


def test_balls_prove_signs_and_never_guess():
    assert proved_sign(sp.pi - sp.Rational(355, 113)) == -1
    assert proved_sign(sp.sin(1) ** 2 + sp.cos(1) ** 2 - 1) == 0
    assert proved_sign(sp.log(x), {x: sp.Integer(-1)}) == 0


@pytest.mark.parametrize(("last", "expected"), [(sp.cos(3 * x), True), (sp.cos(2 * x), False)])
def test_independence(last, expected):
    functions = [sp.S.One, sp.sin(x) ** 2, last]
    assert are_independent(functions, truth().samples) is expected


@pytest.mark.parametrize(
    "function", [sp.erfc(a * x + b), (2 + a) ** x / sp.sqrt(1 + b), sp.log(2 + sp.tanh(a * b + x)), sp.gamma(2 + a * x)]
)
def test_series_agree_with_derivatives(function):
    atoms = Atoms()
    jet = ParameterSeries(atoms, [a, b], 3)(function)
    for i, j in [(0, 0), (1, 0), (1, 1), (1, 2), (3, 0)]:
        expected = function.diff((a, i), (b, j)).subs({a: 0, b: 0}) / (sp.factorial(i) * sp.factorial(j))
        assert abs((atoms.expression(jet.get((i, j), atoms.zero)) - expected).subs(x, 0.3).evalf()) < 1e-12


@pytest.mark.parametrize("function", [a ** sp.Rational(7, 2), sp.Abs(a), x**2 / a, a**x, sp.asin(1 + a), sp.floor(a)])
def test_what_is_not_analytic_is_refused(function):
    with pytest.raises(NotAnalytic):
        require_analytic(function, {a: sp.S.Zero})


def test_a_template_gives_back_its_expression():
    expr = sp.exp(-a - b) * (a + b) ** x * sp.tanh(c * d * x)
    formula, contents = template(expr, [x], [a, b, c, d])
    assert set(contents.values()) == {a + b, c * d}
    assert formula.xreplace(contents) == expr


def test_units_that_agree_up_to_sign_form_one_cluster():
    function = a * sp.tanh(b * x) + c * sp.tanh(d * x)
    sizes = [[len(k.members) for k in decompose(function, truth(a=1, b=1, c=0, d=v)).clusters] for v in (-1, 2)]
    assert sizes == [[2], [1, 1]]


def test_nakayama_waits_for_the_order_that_decides():
    # The terms of orders 2 to 4 vanish, so the ideal seems settled long before a*b^5 appears.
    where = truth(a=0, b=0, c=0)
    parts = decompose(c * x + a * (sp.tanh(b * x) + (b * x) ** 3 / 3), where)
    proved = [sufficient_forms(truncate(parts, order, where), [0], where) is not None for order in range(1, 6)]
    assert proved == [False, False, False, False, True]


@pytest.mark.parametrize(
    ("expr", "expected"),
    [
        (5 * t - sp.loggamma(t + 1), True),
        (t**2 / 8 - (t - 3) ** 2 / 7, True),
        (t**2 / 7 - (t - 3) ** 2 / 8, False),
        (sp.log(t) - sp.log(1 + t**2) + 50 * sp.log(sp.log(t)), True),
        (sp.log(t) - sp.log(1 + t), False),
        (-sp.log(sp.log(t)), False),
        (t**3 - sp.exp(t), True),
        (sp.log(sp.erfc(t)) + t, True),
        (t * sp.sin(t), False),
        (sp.log(sp.exp(-t) + sp.exp(-2 * t)) + t / 2, True),
    ],
)
def test_rates_of_growth(expr, expected):
    assert falls_like_a_logarithm(expr, t) is expected
