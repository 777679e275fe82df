import os
import pickle
import warnings
from functools import cache

import numpy as np
import pytest
import sympy as sp
from scipy.stats import qmc

from symgeo import SymgeoError, SymgeoWarning, lambdify, learning_coefficient, standard_form
from symgeo.singular.charts.recheck import least_ratio
from tests.singular.charts.cases import CASES
from tests.singular.charts.covering import check_tiling
from tests.singular.charts.samples import KINDS, sample

x, y, z = sp.symbols("x y z")


@cache
def form_of(name):
    return standard_form(CASES[name][0], **CASES[name][1], timeout=None)


def monomial(chart, powers):
    return sp.Mul(*(u**power for u, power in zip(chart.coordinates, powers, strict=True)))


@pytest.mark.parametrize("name", CASES)
def test_the_exponents_give_the_known_value_and_the_charts_verify(name):
    form, (*_, value, multiplicity) = form_of(name), CASES[name]
    assert (form.learning_coefficient, form.multiplicity) == (sp.Rational(value), multiplicity)
    assert least_ratio(form.charts) == (sp.Rational(value), multiplicity)
    assert form.verify(timeout=None)


@pytest.mark.parametrize("name", CASES)
def test_each_point_of_the_region_lies_in_exactly_one_chart(name):
    assert any(check_tiling(form_of(name), 8, seed) for seed in range(20))


@pytest.mark.parametrize("name", CASES)
def test_no_unit_vanishes_at_the_origin_of_its_chart(name):
    for chart in form_of(name).charts:
        assert chart.unit.xreplace(dict.fromkeys(chart.coordinates, sp.S.Zero)).evalf() > 0


@pytest.mark.parametrize("name", ["vertex", "cusp", "node", "irrational tangents", "Whitney umbrella"])
def test_the_identities_hold_symbolically(name):
    form = form_of(name)
    for chart in form.charts:
        assert sp.simplify(form.function.xreplace(chart.substitution) - chart.unit * monomial(chart, chart.k) ** 2) == 0
        assert sp.cancel(chart.jacobian / monomial(chart, chart.h)).subs(dict.fromkeys(chart.coordinates, 0)).is_nonzero


@pytest.mark.parametrize(
    "K", ["x^2 + y^4", "(x^2 - y^3)^2", "(x*y*(x + y))^2", "(x^2 - 2*y^2)^2", "(x - pi*y/4)^2*y^2"]
)
def test_integrating_over_the_charts_gives_the_integral_over_the_region(K):
    form = standard_form(K)
    points = 2 * qmc.Sobol(2, seed=0).random_base2(17).T - 1
    integrand = lambdify(form.variables, sp.exp(-5 * form.function) * (2 + x + y), backend="numpy")
    in_region = lambdify(form.variables, sp.Piecewise((1, form.region), (0, True)), backend="numpy")
    total = 0
    for chart in form.charts:
        bounds = {part.lhs: part.rhs for part in chart.domain.args if isinstance(part, sp.Le)}
        reach = np.array([float(bounds.get(abs(u), 4)) for u in chart.coordinates])
        result = lambdify(chart.coordinates, chart, backend="numpy")(*(reach[:, None] * points))
        inside = result.inside == 1
        total += reach.prod() * np.sum(result.prior[inside] * integrand(*result.point[inside].T))
    assert total == pytest.approx(4 * np.sum(in_region(*2 * points) * integrand(*2 * points)), rel=0.02)


@pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.__name__)
def test_agrees_with_the_search_for_the_learning_coefficient(kind):
    """Set SYMGEO_RANDOM_CASES=30 for a long run, in which either route may fall short but not disagree."""
    compared = 0
    for seed in range(int(os.environ.get("SYMGEO_RANDOM_CASES", "2"))):
        problem = sample(kind, seed)
        try:
            form = standard_form(**problem)
        except SymgeoError as error:
            assert "learning_coefficient" in str(error)
            continue
        with warnings.catch_warnings(action="ignore", category=SymgeoWarning):
            other = learning_coefficient(**problem)
        assert other.bounds[0] <= form.learning_coefficient <= other.bounds[1], problem
        assert other.multiplicity in (None, form.multiplicity), problem
        compared += other.exact
    assert compared


def test_other_coordinates_and_expansion_change_nothing():
    a, b, c, d = sp.symbols("a b c d")
    K = ((a * b + c * d) ** 2 + (a * b**2 + c * d**2) ** 2).xreplace({a: a + b, c: c - a + d**2})
    form = standard_form(sp.expand(K), timeout=None)
    assert (form.learning_coefficient, form.multiplicity) == (sp.Rational(3, 4), 1)
    assert form.verify(timeout=None)


def test_a_chart_has_a_limited_number_of_steps(monkeypatch):
    monkeypatch.setattr("symgeo.singular.charts.search.planner.MAX_STEPS", 2)
    assert standard_form("(y - x^2)^2").learning_coefficient == sp.S.Half
    with pytest.raises(SymgeoError, match="No charts were found"):
        standard_form(CASES["two Puiseux pairs"][0])


def test_many_charts_are_made_on_demand():
    form = standard_form("(x*y^4*z^6)^2 + (x^5*y)^2 + (y^7*z)^2 + (x^8*z^8)^2")
    assert (form.learning_coefficient, form.multiplicity) == (sp.Rational(34, 191), 1)
    assert len(form.charts) > 100
    assert form.charts[-1] == form.charts[len(form.charts) - 1] != form.charts[0]
    assert form.charts[1:3] == (form.charts[1], form.charts[2])
    with pytest.raises(IndexError):
        form.charts[len(form.charts)]
    assert "on demand" in repr(form.charts)


@pytest.mark.parametrize("name", ["irrational tangents", "pole in the prior", "two Puiseux pairs", "rational"])
def test_a_pickled_copy_is_equal_and_verifies(name):
    copy = pickle.loads(pickle.dumps(form_of(name)))
    assert copy == form_of(name)
    assert copy.verify(timeout=None)


@pytest.mark.parametrize("K", ["(x - c*y)^2 + y^4", "(x - y/c)^2 + y^4"])
def test_a_shear_takes_up_a_symbolic_constant(K):
    form = standard_form(K, "x, y")
    assert (form.learning_coefficient, form.assumptions, form.verify()) == (sp.Rational(3, 4), (), True)
    for chart in form.charts:
        assert sp.expand(form.function.xreplace(chart.substitution) - chart.unit * monomial(chart, chart.k) ** 2) == 0


def test_shears_compose_and_carry_the_point_and_its_edges():
    form = standard_form("(2*x - 2 - pi*y)^2 + (y - E*z^2)^2 + z^6", at=[1, 0, 0], prior="z", constraints="z >= 0")
    assert (form.learning_coefficient, form.multiplicity) == (sp.Rational(4, 3), 1)
    assert pickle.loads(pickle.dumps(form)).verify()


def test_symbolic_weights_and_declared_signs():
    assert standard_form("c*x^2 + y^4", "x, y").assumptions == (sp.Symbol("c") > 0,)
    assert standard_form("y^4 - c*x^2", "x, y", constraints="c < 0").learning_coefficient == sp.Rational(3, 4)
    p = sp.Symbol("p", positive=True)
    assert standard_form(p + y**4).learning_coefficient == sp.Rational(5, 4)


@pytest.mark.parametrize(
    ("K", "options", "message"),
    [
        ("x^2 + y^3", {}, "K is negative .* at x = 0, y = -"),
        ("x^2*y^2 - z^4", {}, "K is negative"),
        ("(x^2 - 2*y^2)^2 - y^6", {}, "K (is negative|has a factor)"),
        ("-x^2*y^2", {}, "K is negative"),
        ("x^4 + y^4", {"prior": "x"}, "prior is negative"),
        ("x^4 + y^4", {"prior": "1/Abs(x)"}, "not integrable"),
        ("x^4 + 1", {"at": "global"}, "no zero"),
        ("x^4 + 1", {"constraints": "x >= 0"}, "not 0"),
        ("x^2*y^2", {"constraints": ["x >= 0", "x <= 0"]}, "no zero"),
        ("x^2*y^2", {"constraints": sp.Eq(x, y)}, "inequalities"),
        ("sin(x)^2*y^2", {"at": "global"}, "needs polynomials"),
        ("(x^2 - c*y^3)^2", {"variables": "x, y"}, "learning_coefficient"),
        ("Abs(x) + y^2", {}, "analytic"),
        ("x^2/(x^2 + x^4)", {}, "K is 1, not 0"),
        ("x^2", {"prior": "-sqrt(x)", "constraints": "x <= 0"}, "negative"),
        ("x^2 + y^2", {"prior": "1/sqrt(Abs(x)) + 1/sqrt(Abs(y))"}, "learning_coefficient"),
        ("x^2*y^2", {"timeout": 0}, "learning_coefficient"),
    ],
)
def test_refusals(K, options, message):
    with pytest.raises(SymgeoError, match=message):
        standard_form(K, **options)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        ("x^2 + y^2", {"prior": "acot(x)"}),
        ("x^2*Abs(x)^(y^2) + y^2", {}),
        ("x^2 + y^2", {"prior": "Abs(x)^(-y^2)"}),
        ("((sign(x + exp(c)) + 1)*y + y^2)^2", {"variables": ["x", "y"], "at": "global"}),
    ],
)
def test_a_factor_is_no_unit_by_its_value_at_one_point(function, options):
    with pytest.raises(SymgeoError):
        standard_form(function, **options)


def test_a_weight_that_is_zero_in_disguise_is_not_positive():
    form = standard_form("sinh(log(6) - log(2) - log(3))*x^2 + x^4 + y^2")
    assert form.learning_coefficient == sp.Rational(3, 4)
