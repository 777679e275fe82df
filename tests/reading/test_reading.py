from fractions import Fraction

import numpy as np
import pytest
import sympy as sp

from symgeo import SymgeoError
from symgeo.reading.expressions import (
    is_list,
    read_conditions,
    read_expression,
    read_expressions,
    read_matrix,
    read_point,
    read_symbols,
)
from symgeo.runtime.deadline import read_timeout

a, b, p, t, x, y = sp.symbols("a b p t x y")
mu, sigma, lam = sp.symbols("μ σ λ")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -(x**2)),
        ("2^-x", 2**-x),
        ("a^b^t", a ** (b**t)),
        ("a/b/t", a / (b * t)),
        ("2pi", 2 * sp.pi),
        ("t e^(-t x)", t * sp.exp(-t * x)),
        ("e^-x", sp.exp(-x)),
        ("2e^x", 2 * sp.exp(x)),
        ("2e-3", sp.Rational(1, 500)),
        ("0.1 + 0.2 - 0.3", 0),
        ("t^x/x!", t**x / sp.factorial(x)),
        ("2|x - a||y|", 2 * sp.Abs(x - a) * sp.Abs(y)),
        ("||x| - 1|", sp.Abs(sp.Abs(x) - 1)),
        ("ln(x)Gamma(a)", sp.log(x) * sp.gamma(a)),
        ("np.exp(x)/math.sqrt(2*np.pi)", sp.exp(x) / sp.sqrt(2 * sp.pi)),
        ("(x−μ)²/(2σ²)", (x - mu) ** 2 / (2 * sigma**2)),
        ("λe^(-λx)", lam * sp.exp(-lam * x)),
        ("x⁻¹ + ½√(2π)", 1 / x + sp.sqrt(2 * sp.pi) / 2),
        ("μ - µ", 0),
        ("θ₁ + σ_x + a_μ", sum(sp.symbols("θ₁ σ_x a_μ"))),
        ("lambda*N*S*I*beta*gamma", sp.prod(sp.symbols("lambda N S I beta gamma"))),
        ("gamma^a/gamma(a)", sp.Symbol("gamma") ** a / sp.gamma(a)),
        ("beta(1 - x) + beta", sp.Symbol("beta") * (1 - x) + sp.Symbol("beta")),
        ("p(1 - p)", p * (1 - p)),
        ("[1 + x]^2 + e^{-x}", (1 + x) ** 2 + sp.exp(-x)),
        ("Piecewise((t, 0 <= x < 1), (0, True))", sp.Piecewise((t, (x >= 0) & (x < 1)), (0, True))),
        ("where((x < 0) | (x > 1), 0, t)", sp.Piecewise((0, (x < 0) | (x > 1)), (t, True))),
        ("(x > 0)*t", t * sp.Piecewise((1, x > 0), (0, True))),
        ("binomial(1000000, x)", sp.binomial(10**6, x)),
        ("exp(1000000 - x)", sp.exp(10**6 - x)),
    ],
)
def test_text_as_people_type_it(text, expected):
    assert read_expression(text) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("expp(x)", "expp.*exp"),
        ("1/(1 + x", "never closed"),
        ("x)", "bracket"),
        ("x +", "missing"),
        ("1/2pi", "brackets"),
        ("e^-2x", "exponent ends"),
        ("x 2", "operator"),
        ("sin x", "brackets"),
        ("exp(x, y)", "1 argument"),
        ("a*b + c*d + e*f", "Euler"),
        ("0,5*x", "list"),
        ("1/0", "division by zero"),
        ("sqrt(-1)", "not real"),
        (r"\frac{1}{2}", "LaTeX"),
        ("__import__('os').system('true')", "no meaning"),
        ("x.__class__", "no meaning"),
        ("9^9^9", "exponent"),
        ("9^99999", "digits"),
        ("(2x)^99999", "digits"),
        ("((x^999)^999)^999", "exponent"),
        ("exp(x + 10^12*log(2))", "digits"),
        ("exp(exp(exp(exp(10))))", "limit"),
        ("(10^9)!", "limit"),
        ("uppergamma(10^9, x)", "limit"),
        ("1e999999999", "digits"),
        pytest.param("*".join(["9^3000"] * 1000), "digits", id="long product"),
        pytest.param("x+" * 500_000 + "x", "characters", id="megabyte"),
        pytest.param("(" * 10_000 + "x" + ")" * 10_000, "deep", id="brackets"),
        pytest.param("-" * 10_000 + "x", "deep", id="signs"),
        pytest.param("x^" * 10_000 + "x", "deep", id="tower"),
    ],
)
def test_refusals_name_the_cause(text, cause):
    with pytest.raises(SymgeoError, match=cause):
        read_expression(text)


def test_nesting_up_to_the_limit_is_read():
    assert read_expression("(" * 100 + "x" + ")" * 100) == x


def test_a_long_polynomial_is_ordinary_input():
    text = " + ".join(f"{i + j + 1}*x^{i}*y^{j}" for i in range(50) for j in range(30))
    assert len(read_expression(text).args) == 1500


def test_declared_names_win_and_declared_symbols_are_reused():
    e, s, odd = sp.Symbol("e"), sp.Symbol("s", positive=True), sp.Symbol("w[0]")
    assert read_expression("e*E*s + w[0]", ["e", s, odd]) == e * sp.E * s + odd
    assert read_expression(sp.Symbol("s") + 1, [s]) == s + 1
    assert read_expression(s + 1, ["s"]) == s + 1


@pytest.mark.parametrize(
    ("number", "exact"),
    [(0.52, "13/25"), (1 / 3, "1/3"), (1e-9, "1/1000000000"), (np.float32(0.1), "1/10"), (Fraction(2, 7), "2/7")],
)
def test_numbers_become_exact(number, exact):
    assert read_expression(number) == sp.Rational(exact)


def test_floats_inside_sympy_input_become_exact():
    assert read_expression(0.1 * x**2.5) == x ** sp.Rational(5, 2) / 10


@pytest.mark.parametrize(
    "source",
    [None, object(), b"x", 1j, float("nan"), True, len, sp.Function("f")(x), x + sp.Symbol("x", real=True), x > 0],
)
def test_other_objects_are_refused(source):
    with pytest.raises(SymgeoError):
        read_expression(source)


def test_lists_conditions_and_matrices():
    assert read_expressions("[a*b, a + b]") == read_expressions([a * b, "a + b"]) == [a * b, a + b]
    assert set(read_conditions(["0 <= a <= 1", b >= 0])) == {sp.Le(0, a), a <= 1, b >= 0}
    assert read_matrix("[[2, a], [a, 2]]") == sp.Matrix([[2, a], [a, 2]])
    assert read_matrix(np.eye(2) / 2) == sp.eye(2) / 2
    with pytest.raises(SymgeoError, match="equal length"):
        read_matrix([[1, 2], [3]])
    with pytest.raises(SymgeoError, match="inequality"):
        read_conditions("a + b")


@pytest.mark.parametrize("source", ["a, b", "[a]", "(a, b)", "((a + 1), (b))", [a], sp.Matrix([a, b])])
def test_lists_are_told_apart(source):
    assert is_list(source)


@pytest.mark.parametrize("source", ["beta(a, b)", "[a]*[b]", "(beta(a, b))", "((a)*beta(a, b))", "(a)", a, 1])
def test_single_values_are_told_apart(source):
    assert not is_list(source)


def test_symbols_and_points():
    s = sp.Symbol("s", positive=True)
    assert read_symbols("a, s", [s]) == (a, s)
    assert read_point({"s": 0.5, a: "sqrt(2)"}, [a, s]) == {a: sp.sqrt(2), s: sp.Rational(1, 2)}
    assert read_point([1, 2], [a, s]) == {a: 1, s: 2}
    for at, cause in [({"a": 1}, "no value for s"), ({"q": 1}, "names q"), ([1], "one for each"), ([1, "y"], "real")]:
        with pytest.raises(SymgeoError, match=cause):
            read_point(at, [a, s])
    with pytest.raises(SymgeoError, match="twice"):
        read_symbols("a a")


@pytest.mark.parametrize("timeout", [-1, "60", float("nan"), True])
def test_bad_time_limits_are_refused(timeout):
    with pytest.raises(SymgeoError, match="seconds"):
        read_timeout(timeout)
