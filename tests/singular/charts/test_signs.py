"""Declared and assumed signs. The values are model-derived, from monomials."""

import pytest
import sympy as sp

from symgeo import SymgeoError, standard_form

p, n = sp.Symbol("p", positive=True), sp.Symbol("n", negative=True)


def test_a_root_of_a_positive_variable_vanishes_on_its_edge():
    form = standard_form(p**4 * (p - 1) ** 2, [p], prior=1 / sp.sqrt(p), at="global")
    assert form.learning_coefficient == sp.Rational(1, 8) and form.verify()


@pytest.mark.parametrize(
    ("function", "prior"), [(p**6 * (p - 1) ** 2 / (p**2 + p**4), 1), (p**2 * (p - 1) ** 2, 1 + 1 / sp.sqrt(p))]
)
def test_a_denominator_vanishes_on_the_edge_of_a_positive_variable(function, prior):
    assert standard_form(function, [p], prior=prior, at="global").learning_coefficient == sp.Rational(1, 4)


@pytest.mark.parametrize(
    ("function", "prior", "constraints"),
    [("x^2", "1 + sqrt(x)", []), ("(1 + x^(1/3))*x^4", 1, []), ("x^2 + y^2", 1, ["y < 1 + sqrt(x)"])],
)
def test_a_root_needs_a_constraint_that_makes_it_real(function, prior, constraints):
    with pytest.raises(SymgeoError, match="x, which stands under a root"):
        standard_form(function, prior=prior, constraints=constraints)
    assert standard_form(function, prior=prior, constraints=[*constraints, "x >= 0"]).verify()


@pytest.mark.parametrize("function", ["x^2", "x^4"])
@pytest.mark.parametrize(
    ("prior", "outside"),
    [
        ("5 + sqrt(1 + 4*x)", "-1/3"),
        ("1/(1 - 2*x)^2", "499/1000"),
        ("9 + log(1 + 4*x)", "-1/2"),
        ("9 + asin(2*x)", "1"),
    ],
)
def test_the_region_stops_short_of_where_the_prior_is_complex_or_infinite(function, prior, outside):
    form = standard_form(function, prior=prior)
    values = [part.xreplace({form.variables[0]: sp.Rational(outside)}) for part in sp.And.make_args(form.region)]
    assert sp.false in values


def test_a_prior_that_is_positive_at_the_point_needs_no_proof_that_it_is_so_everywhere(monkeypatch):
    monkeypatch.setattr("symgeo.singular.charts.assumed_signs.decide", pytest.fail)
    assert standard_form("x^2 + y^2", prior="(1 + x^4 - x*y^3 + y^4)^(-3)").learning_coefficient == 1


def test_a_declared_sign_stays_with_its_variable_under_a_shear():
    form = standard_form((p - 1 - sp.pi * n - sp.pi) ** 2 + (n + 1) ** 4, at={p: 1, n: -1})
    assert sp.Ge(p, 0, evaluate=False) in form.region.args


def test_a_narrower_assumption_is_shown():
    form = standard_form("c*x^2 + x^4", "x", constraints="c >= 0")
    assert (sp.Symbol("c") > 0) in form.assumptions and "c > 0" in repr(form)


def test_a_factor_that_is_positive_on_the_edge_too_changes_nothing():
    assert standard_form(p**4 * (p - 1) ** 2, [p], prior=1 / (1 + p), at="global").learning_coefficient == sp.S(1) / 4


@pytest.mark.parametrize(
    ("function", "options"),
    [
        ("x^2*(x - 1)^2", {"at": "global", "prior": "Max(1, 1/sqrt(Abs(x)))"}),
        ((abs(p - 1) + (p - 1) + (p - 1) ** 2) ** 2, {"at": [1]}),
        ((sp.Min(n, -1) + 1 + (n + 1) ** 2) ** 2, {"at": [-1]}),
    ],
)
def test_a_sign_hides_no_pole_or_kink(function, options):
    with pytest.raises(SymgeoError, match=r"not known to be analytic.*learning_coefficient"):
        standard_form(function, **options)


def test_no_sign_is_assumed_against_the_constraints():
    with pytest.raises(SymgeoError, match=r"Cannot tell the sign|indefinite"):
        standard_form("c*x^2 + d*y^2", "x, y", constraints="c + d < 0")
