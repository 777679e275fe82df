import math
import re

import numpy as np
import pytest
import sympy as sp

from symgeo import SymgeoError, lambdify, standard_form
from symgeo.singular.charts.standard_form import regular_form

x, y, z, s, mu = sp.symbols("x y z s mu")
a, b = sp.symbols("a b", positive=True)


def check_by_sympy(form):
    for chart in form.charts:
        monomial = sp.Mul(*(u ** (2 * k) for u, k in zip(chart.coordinates, chart.k, strict=True)))
        off_divisor = chart.unit.args[-1].expr if chart.unit.is_Piecewise else chart.unit
        assert sp.simplify(form.function.xreplace(chart.substitution) - off_divisor * monomial) == 0
        jacobian = sp.Matrix(list(chart.substitution.values())).jacobian(chart.coordinates).det(method="berkowitz")
        assert sp.simplify(jacobian - chart.jacobian) == 0


@pytest.mark.parametrize(
    ("K", "rank"),
    [
        (3 * x**2, 1),
        (2 * x**2 + 2 * x * y + 3 * y**2, 2),
        (sp.expand((x - 1) ** 2 + (x + y - 3) ** 2), 2),
        (a * x**2 + b * (y - a) ** 2, 2),
        (sp.pi * x**2 + x * y + sp.log(2) * y**2, 2),
        ((x - y) ** 2 + (y - z) ** 2, 2),
        ((x + y - 1) ** 2, 1),
    ],
)
def test_a_quadratic_becomes_exactly_a_square(K, rank):
    form = standard_form(K)
    assert (form.learning_coefficient, form.multiplicity, len(form.charts)) == (sp.Rational(rank, 2), 1, rank)
    assert all(chart.unit == 1 and sum(chart.k) == 1 and sum(chart.h) == rank - 1 for chart in form.charts)
    assert sp.expand(K.subs(form.centre)) == 0
    check_by_sympy(form)
    assert form.verify()


def test_the_jacobian_has_the_scale_to_the_power_d():
    chart = standard_form(a * x**2 + b * y**2 + z**2).charts[0]
    u1, u2, u3 = chart.coordinates
    assert chart.jacobian == u1**2 / (a + b * u2**2 + u3**2) ** sp.Rational(3, 2)


def test_the_charts_integrate_a_gaussian():
    form = standard_form("2*x^2 + 2*x*y + 3*y^2")
    nodes, weights = np.polynomial.legendre.leggauss(40)
    total = 0
    for chart in form.charts:
        radius, ratio = chart.coordinates if chart.k[0] else chart.coordinates[::-1]
        density = lambdify([radius, ratio], chart.prior * sp.exp(-(radius**2)))
        total += 2 * 3 * weights @ density(3 * (nodes[:, None] + 1), nodes) @ weights
    assert total == pytest.approx(math.pi / math.sqrt(5))


@pytest.mark.parametrize("matrix", [[[2, 1], [1, 2]], "[[2, 1], [1, 2]]", np.array([[2.0, 1], [1, 2]])])
def test_a_matrix_is_its_quadratic_form(matrix):
    assert standard_form(matrix, [x, y]) == standard_form(2 * x**2 + 2 * x * y + 2 * y**2)


def test_twenty_dense_dimensions():
    root = sp.randMatrix(20, 20, -3, 3, seed=1)
    form = standard_form(root.T * root)
    assert (form.learning_coefficient, len(form.charts)) == (10, 20)
    chart = form.charts[7]
    result = lambdify(chart.coordinates, chart)(*np.full(20, 0.5))
    assert np.sum((np.array(root, dtype=float) @ result.point) ** 2) == pytest.approx(0.25)


def test_constants_are_assumed_positive_only_where_needed_and_that_is_reported():
    assert standard_form("c*(x - m)^2 + y^2", "x, y").assumptions == (sp.Symbol("c") > 0,)
    with pytest.raises(SymgeoError, match=r"constraints=\['p\*r - q\*\*2 > 0'\]"):
        standard_form("[[p, q], [q, r]]")
    assert standard_form("[[p, q], [q, r]]", constraints="p*r > q^2").verify()


@pytest.mark.parametrize("K", [x**2 + y**2 + x**3 - x * y**2, (sp.exp(2 * s) + mu**2 - 1) / 2 - s])
def test_higher_terms_go_into_a_unit(K):
    form = standard_form(K)
    assert (form.learning_coefficient, form.multiplicity) == (1, 1)
    assert all(chart.unit.subs(chart.coordinates[chart.k.index(1)], 0) == 1 for chart in form.charts)
    check_by_sympy(form)
    assert form.verify()


def test_a_minimum_away_from_the_origin_needs_at_unless_quadratic():
    K = "log(s) + (1 + mu^2)/(2*s^2) - 1/2"
    assert standard_form(K, at={"mu": 0, "s": 1}).learning_coefficient == 1
    with pytest.raises(SymgeoError, match="at="):
        standard_form("(x - 1)^2 + (x - 1)^4")


def test_the_prior_is_pulled_back_with_the_jacobian():
    chart = standard_form(x**2 + y**2, prior=sp.exp(-x)).charts[0]
    assert (
        sp.simplify(
            chart.prior - sp.exp(-chart.substitution[x]) * abs(chart.coordinates[0]) / (1 + chart.coordinates[1] ** 2)
        )
        == 0
    )


@pytest.mark.parametrize(("options", "value"), [({"prior": "x^2"}, 2), ({"constraints": "x >= 0"}, 1)])
def test_a_quadratic_has_unit_one_with_a_vanishing_prior_or_on_an_edge(options, value):
    form = standard_form(x**2 + x * y + y**2, **options)
    assert form.learning_coefficient == value
    assert {chart.unit for chart in form.charts} == {1}
    check_by_sympy(form)


@pytest.mark.parametrize("K", [x * y, x**2 - y**2, x**2 + 4 * x * y + y**2, x**2 + y * z, x**2 + y, x**2 - y**2 + x**4])
def test_an_indefinite_form_is_refused_with_a_direction_in_which_it_is_negative(K):
    with pytest.raises(SymgeoError, match="direction") as caught:
        standard_form(K)
    direction = re.search(r"= \((.*?)\)", str(caught.value)).group(1).split(", ")
    point = {v: sp.Rational(step) / 100 for v, step in zip(sorted(K.free_symbols, key=str), direction, strict=True)}
    assert K.subs(point) < 0


def test_a_promised_hessian_serves_an_integral():
    K = sp.Integral((sp.cosh(s * x) - 1) * sp.exp(-(x**4)), (x, -sp.oo, sp.oo))
    hessian = sp.Matrix([[sp.Integral(x**2 * sp.exp(-(x**4)), (x, -sp.oo, sp.oo))]])
    form = regular_form(K, {s: sp.S.Zero}, hessian)
    assert form.learning_coefficient == sp.S.Half
    assert form.verify()
    with pytest.raises(SymgeoError, match="singular"):
        regular_form(K, {s: sp.S.Zero}, sp.zeros(1))


@pytest.mark.parametrize(
    ("K", "options", "message"),
    [
        ("x^2 + 1", {}, "minimum of K is 1"),
        ("x^2 + y^2", {"at": [1, 0]}, "not 0"),
        ("x^2", {"at": {"x": "x"}}, "hold a variable"),
        ("3", {}, "no variable"),
        ("x^2", {"variables": "y"}, "no variable"),
        ([[1, 2], [3, 4]], {}, "not symmetric"),
        ([[1, 2, 3], [4, 5, 6]], {}, "square"),
        ([[1, 0], [0, 1]], {"variables": "x"}, "Name 2 variables"),
        ("(x + 1)^2 - x^2 - 2*x - 1", {}, "zero everywhere"),
        ("x^2", {"constraints": "x >= 1"}, "does not hold"),
        ("(c + d)*x^2", {"variables": "x", "constraints": "c < 0"}, "Cannot tell the sign"),
        ("x^2", {"prior": 0}, "prior is zero"),
        ("x^2", {"timeout": "soon"}, "timeout"),
        (None, {}, "Cannot read K"),
    ],
)
def test_refusals(K, options, message):
    with pytest.raises(SymgeoError, match=message):
        standard_form(K, **options)
