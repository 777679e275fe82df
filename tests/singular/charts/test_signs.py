"""Declared and assumed signs. The values are model-derived, from monomials."""

import pytest
import sympy as sp

from symgeo import SymgeoError, standard_form

p, n = sp.Symbol("p", positive=True), sp.Symbol("n", negative=True)


def test_a_root_of_a_positive_variable_vanishes_on_its_edge():
    form = standard_form(p**4 * (p - 1) ** 2, [p], prior=1 / sp.sqrt(p), at="global")
    assert form.learning_coefficient == sp.Rational(1, 8) and form.verify()


def test_a_factor_that_is_positive_on_the_edge_too_changes_nothing():
    assert standard_form(p**4 * (p - 1) ** 2, [p], prior=1 / (1 + p), at="global").learning_coefficient == sp.S(1) / 4


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (p**6 * (p - 1) ** 2 / (p**2 + p**4), {"at": "global"}),
        (p**2 * (p - 1) ** 2, {"at": "global", "prior": 1 + 1 / sp.sqrt(p)}),
        ("x^2*(x - 1)^2", {"at": "global", "prior": "Max(1, 1/sqrt(Abs(x)))"}),
        ((abs(p - 1) + (p - 1) + (p - 1) ** 2) ** 2, {"at": [1]}),
        ((sp.Min(n, -1) + 1 + (n + 1) ** 2) ** 2, {"at": [-1]}),
    ],
)
def test_a_sign_hides_no_pole_or_kink(function, options):
    with pytest.raises(SymgeoError, match="not known to be analytic"):
        standard_form(function, **options)


def test_no_sign_is_assumed_against_the_constraints():
    with pytest.raises(SymgeoError, match=r"Cannot tell the sign|indefinite"):
        standard_form("c*x^2 + d*y^2", "x, y", constraints="c + d < 0")
