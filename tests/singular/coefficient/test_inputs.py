"""The kinds of K, prior, point and region that are taken, and those that are refused. Values are model-derived."""

import itertools
import re
import sys

import pytest
import sympy as sp

from symgeo import SymgeoError, SymgeoWarning, learning_coefficient, verify_certificate
from symgeo.singular.coefficient.learning_coefficient import resolve

a, b, c, d, x, y = sp.symbols("a b c d x y")
CORE = (a * b + c * d) ** 2 + (a * b**3 + c * d**3) ** 2
DIRICHLET = {"prior": "a^(-1/2)*(1 - a)^(-1/2)", "constraints": "0 <= a <= 1"}


@pytest.mark.parametrize(
    ("function", "options", "value", "multiplicity"),
    [
        ("[x*y, x^3]", {}, "1/2", 2),
        ("(x - 1)^2 + (y + 2)^2", {}, "1", 1),
        ("abs(x) + y^2", {}, "3/2", 1),
        ("sqrt(x^2 + y^2)", {}, "2", 1),
        ("x^1000 + y^1000", {}, "1/500", 1),
        ("(x + y + z)^200 + x^2", {}, "101/200", 1),
        ("((x^2 + y^2 - z^2)^2 + z^5)^2", {}, "7/20", 1),
        # Analytic functions
        ("1 - cos(x*y)", {}, "1/2", 2),
        ("log(cosh(x*y))", {}, "1/2", 2),
        ("(sin(x)/x - 1)^2", {}, "1/4", 1),
        ("(sin(x) - tanh(x) - x^3/6)^2", {}, "1/10", 1),
        ("(y - sin(x))^2*(y + tan(x))^2", {}, "1/2", 2),
        ("-log(1 + a*b)/2 - log(1 - a*b)/2", {}, "1/2", 2),
        ("exp(a*b + c*d) - 2 - a*b - c*d + cosh(a*b^3 + c*d^3)", {}, "2/3", 1),
        ("exp(y)*x^2 - 2*exp(y)*x*sin(y)^2 + exp(y)*sin(y)^4 + y^8", {}, "5/8", 1),
        ("loggamma(a) - a*log(b) + b - 1 + EulerGamma*(a - 1)", {"at": [1, 1]}, "1", 1),
        # Squares of analytic functions, expanded
        (sp.expand((sp.exp(x) - sp.exp(y)) ** 2), {}, "1/2", 1),
        (sp.expand(3 * x**2 * (sp.exp(x / 2) - sp.exp(-x) - y) ** 2), {}, "1/2", 2),
        (sp.expand((a * sp.tanh(x) - x * y) ** 2 + y**4), {}, "3/4", 2),
        (sp.expand((sp.exp(x) - 1 - y) ** 2 + (a * x) ** 2), {}, "1", 2),
        # Irrational points and coefficients, and symbolic constants
        ("x^8 - 8*x^6 + 24*x^4 - 32*x^2 + 16 + (y^2 - 3)^2", {"at": ["sqrt(2)", "-sqrt(3)"]}, "3/4", 1),
        ((x**5 - x - 1) ** 4, {"at": [sp.CRootOf(x**5 - x - 1, 0)]}, "1/4", 1),
        ("(x - sqrt(2)*y)^2*(x^2 - 2*y^2)^2", {}, "1/4", 1),
        ("(x - pi*y)^2 + y^4", {}, "3/4", 1),
        ("sin(x)^2 + (exp(y) - E)^4", {"at": ["pi", 1]}, "3/4", 1),
        ("(x^2 + y^4)/(2*s^2)", {"variables": ["x", "y"]}, "3/4", 1),
        ("c*x^2 + y^4", {"variables": ["x", "y"], "constraints": "c > 0"}, "3/4", 1),
        # Priors and regions
        ("(a*b)^2", DIRICHLET, "1/4", 1),
        ("(a*b)^2", {**DIRICHLET, "at": "global"}, "1/4", 1),
        ("x^2*y^2", {"at": "global", "prior": "exp(-x^2 - y^2)"}, "1/2", 2),
        ("(x^2 + y^2 - 1)^2", {"at": "global", "prior": "abs(x^2 + y^2 - 1)"}, "1", 1),
        ("x^2 + y^2 - 1", {"at": "global", "constraints": "x^2 + y^2 >= 1"}, "1", 1),
        ("x^2*y^2", {"at": "global", "constraints": "abs(x - 2) <= 1"}, "1/2", 1),
        ("x^2*y^2/(1 + x^2)", {"at": "global"}, "1/2", 2),
        ("x*y", {"constraints": ["x >= 0", "y >= 0"]}, "1", 2),
        ("x^2 + y^2", {"constraints": ["y >= 0", "y <= x^3"]}, "2", 1),
        ("x^2 + y^2", {"constraints": "y^2 <= x^3"}, "5/4", 1),
        (sp.Symbol("p", positive=True) + y**2, {}, "3/2", 1),
        (sp.Symbol("p", positive=True) * x**2 + y**2, {}, "1", 1),
    ],
)
def test_accepted(function, options, value, multiplicity):
    result = learning_coefficient(function, **options)
    assert tuple(result) == (sp.Rational(value), multiplicity)
    assert verify_certificate(result.certificate()) == result


@pytest.mark.parametrize("expanded", [False, True])
def test_a_hundred_regular_directions_around_a_singular_core(expanded):
    w = sp.symbols("w:100")
    function = sp.Add(CORE, *((v + a * b + u) ** 2 for u, v in zip((0, *w), w, strict=False)))
    result = learning_coefficient(sp.expand(function) if expanded else function)
    assert tuple(result) == (50 + sp.Rational(2, 3), 1)


@pytest.mark.parametrize(
    "function", ["x^2 - y^2", "x^2 + y^3", "(y - x^2)*(y - 2*x^2)", "x^2 + y^2 - sin(x)^2 - x^4", "x^2 + y^2 + 3*x*y"]
)
def test_a_negative_function_is_refused_with_a_witness(function):
    with pytest.raises(SymgeoError, match="K is negative") as caught:
        learning_coefficient(function)
    point = dict(re.findall(r"\b([xy]) = (-?[\d/]+)", str(caught.value)))
    witness = {sp.Symbol(name): sp.Rational(value) for name, value in point.items()}
    assert sp.sympify(function).subs(witness) < 0
    assert max(map(abs, witness.values())) <= sp.Rational(1, 50)


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        ("x^4 + 1", {}, "K is 1 at the origin.*at="),
        (["x", "y - 1", "x^2"], {"at": [0, 2]}, "generator y - 1 is 1"),
        ("(x*y - 1)^2 + x^2", {"at": "global"}, "no real zero"),
        ("x^2 - y^4", {"at": "global"}, "negative somewhere"),
        ("(tanh(x) - y)^2", {"at": "global"}, "needs polynomials"),
        ("(sign(exp(x) - 2) - y)^2", {"at": "global"}, "needs polynomials"),
        ("(x - sqrt(c)*y)^2 + y^4", {"variables": ["x", "y"], "constraints": "c < 0"}, "not real"),
        ("(x - log(1 - c)*y)^2 + y^4", {"variables": ["x", "y"], "constraints": "c >= 2"}, "not real"),
        ("x^2", {"variables": "x", "prior": "exp(x*asin(c))", "constraints": "c^2 > 1"}, "not real"),
        ("Piecewise((x^2, x > 0))", {}, "has no value"),
        ("Piecewise((x^2, x > 0), (-x^2, True))", {}, "K is negative"),
        ("Sum(x^k, (k, 2, 10^12))", {}, "Work it out first"),
        ("0", {"variables": ["x"]}, "zero on a whole neighbourhood"),
        ("floor(x)^2", {}, "not known to be analytic"),
        ("x^2/y^2", {}, "denominator"),
        ("x^2", {"prior": "x"}, "prior is negative"),
        ("x^2", {"prior": "1/abs(x)"}, "infinite mass"),
        ("x^2", {"constraints": "x >= 1"}, "fails at the origin"),
        ("x^2 + y^2", {"constraints": "x^2 + y^2 <= 0"}, "no volume"),
        ("x^2 + y^2", {"constraints": sp.Eq(x, y)}, "give inequalities"),
        ("x^2", {"timeout": -1}, "timeout"),
        ("Abs(x)^k", {"variables": ["x"]}, "exponent k"),
        ([], {}, "empty"),
        (None, {}, "Cannot read K"),
    ],
)
def test_refused(function, options, message):
    with pytest.raises(SymgeoError, match=message):
        learning_coefficient(function, **options)


def test_a_value_that_depends_on_a_constant_is_only_bounded():
    with pytest.warns(SymgeoWarning, match="all values of c"):
        result = learning_coefficient("(c*x)^2 + x^4 + y^4", ["x", "y"])
    assert tuple(result) == (None, None) and result.bounds == (sp.Rational(1, 2), sp.Rational(3, 4))


def test_a_series_that_never_starts_is_only_bounded():
    with pytest.warns(SymgeoWarning):
        result = learning_coefficient("(sin(x)^2 + cos(x)^2 - 1)^2 + y^2")
    assert not result.exact and result.bounds[0] == sp.Rational(1, 2)


def test_running_out_of_time_while_reading_gives_bounds(monkeypatch):
    module = sys.modules[resolve.__module__]
    monkeypatch.setattr(module, "_READING_SECONDS", 0)
    monkeypatch.setattr(module, "read_problem", lambda *arguments: sum(1 for _ in itertools.count()))
    result = resolve("x^2", timeout=0.05)
    assert result.bounds == (0, sp.oo) and "read" in result.notes[0]


def test_a_tail_counts_unless_it_is_negligible():
    assert resolve([x * y], tail=[x**3, y**3]).multiplicity == 2
    assert resolve([x], [x, y], tail=[y**5]).bounds == (sp.Rational(1, 2), sp.Rational(3, 5))


def test_a_remainder_may_lower_the_value_over_the_reals():
    r, z, w = sp.symbols("r z w")
    assert resolve([x**2 + y**2 + z**2]).value == sp.Rational(3, 4)
    assert resolve([x**2 + y**2 + z**2 + r * w**20], [x, y, z, w], unknowns=[r], timeout=2).bounds[0] <= sp.S.Half
    assert resolve([x + r * y**3, y**2], [x, y], unknowns=[r]).value == sp.Rational(3, 4)
