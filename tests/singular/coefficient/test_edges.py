"""Poles, kinks, and constants that may vanish. Each value is that of a monomial, model-derived."""

from concurrent.futures import ThreadPoolExecutor

import mpmath
import pytest
import sympy as sp

from symgeo import SymgeoError, learning_coefficient, verify_certificate
from symgeo.singular.coefficient.learning_coefficient import resolve

GLOBAL, PLANE = {"at": "global"}, {"variables": ["x", "y"]}
SLOPES = "Max(x, 0)^2 + Min(x, 0)^4"
HALVES = "Piecewise((x^2 + y^2 + z^2, x > 0), (x^4, True))"
ZERO = "sinh(log(6) - log(2) - log(3))"
p, q = sp.symbols("p q", positive=True)


@pytest.mark.parametrize(
    ("function", "options", "value", "multiplicity"),
    [
        # The zeros of denominators count.
        ("x^6*(x - 1)^2/(x^2 + x^4)", GLOBAL, "1/4", 1),
        ("(x^4 - y^4)^2/(x^2 + y^2)", GLOBAL, "1/3", 1),
        ("[(x^4 - x^3)/(x + x^3), y]", GLOBAL, "3/4", 1),
        ("Abs(x)^5*(x - 1)^2/(x^2 + x^4)", GLOBAL, "1/3", 1),
        ("1/(x^2 + x^4) - 1/x^2 + 1", GLOBAL, "1/2", 1),
        ("(x - 1)^2/x^2", GLOBAL, "1/2", 1),
        ("(x*y)^2/(x^2 + y^2)", GLOBAL, "1/2", 1),
        ("(x^6 + y^4)/(x^2 + y^2)", GLOBAL, "5/8", 1),
        ("x^4*(x - 1)^2", {**GLOBAL, "constraints": "1/x >= 0"}, "1/4", 1),
        ("(x^4 + y^4)/(x^2 + y^2)", {}, "1", 1),
        # A pole in a sum is not hidden by a unit.
        ("x^2", {"prior": "1 + 1/sqrt(Abs(x))"}, "1/4", 1),
        ("x^2", {"prior": "1/sqrt(Abs(x)) - 1 + x"}, "1/4", 1),
        ("x^2", {"prior": "1/(1 + 1/sqrt(Abs(x)))"}, "3/4", 1),
        ("x^2 + y^2", {"prior": "cos(x) + Abs(x)^(-1/2) + Abs(y)^(-1/3)"}, "3/4", 1),
        ("p", {**GLOBAL, "prior": "1/2 + 1/(2*pi*sqrt(p)*sqrt(1 - p))", "constraints": "0 <= p <= 1"}, "1/2", 1),
        ("(1 + 1/Abs(x))*x^2", {}, "1", 1),
        ("x^2", {"prior": "Max(1, 1/sqrt(Abs(x)))"}, "1/4", 1),
        ("x^2", {"prior": "(1/Abs(x)^(1/4) - 1)^2"}, "1/4", 1),
        ("x^2", {"prior": "exp(-Abs(x)) + 1/sqrt(Abs(x))"}, "1/4", 1),
        ("x^2", {"variables": "x", "prior": "w + (1 - w)/sqrt(Abs(x))", "constraints": "0 < w < 1"}, "1/4", 1),
        ("(1 - x)^2", {**GLOBAL, "prior": "x*(1 - x) + 1/sqrt(x*(1 - x))", "constraints": "0 < x < 1"}, "1/4", 1),
        ("x^2 + y^2", {"prior": "sqrt(x) + y", "constraints": ["x >= 0", "y >= 0"]}, "5/4", 1),
        # What is continuous and not 0 needs no series.
        ("x^2 + y^2", {"prior": "exp(-sqrt(x^2 + y^2))", "constraints": "sqrt(x^2 + y^2) <= 1"}, "1", 1),
        ("x^2", {"constraints": ["sqrt(x) < 1", "x > 0"]}, "1/2", 1),
        # Constants
        ("(c*x)^2 + x^4 + y^2", {**PLANE, "constraints": "c >= 1"}, "1", 1),
        ("(1 - c)*x^2 + x^4 + y^2", {**PLANE, "constraints": "0 < c < 1"}, "1", 1),
        ("(1 + c)*x^2 + y^4", {**PLANE, "constraints": "c >= 0"}, "3/4", 1),
        ("c*x^2 + y^4", {**PLANE, "constraints": "c > 1"}, "3/4", 1),
        ("x^2 + y^2", {**PLANE, "constraints": "c^2*(x^4 - y^2) > 0"}, "3/2", 1),
        (f"({ZERO}*x + x^2)^2", {}, "1/4", 1),
        ("(exp(-1000)*x)^2 + x^4", {}, "1/2", 1),
        # Kinks
        ("(a*Max(x, 0) - b*Max(-x, 0))^2", {}, "1/2", 2),
        ("(Abs(x) + x + x^2)^2", {}, "1/4", 1),
        ("x^2 + y^2", {"constraints": "Abs(y) <= Max(x^2, -x^3)"}, "3/2", 1),
        ("x^2", {"prior": "Max(x, 0)"}, "1", 1),
        ("x^2*(x - 2)^4", {**GLOBAL, "prior": "Max(0, 1 - Abs(x))"}, "1/2", 1),
        ("x^2*(x - 2)^4", {**GLOBAL, "prior": "exp(-Abs(x))"}, "1/4", 1),
        ("cbrt(x)^2", {}, "3/2", 1),
        ("x^2", {"prior": "cbrt(x)", "constraints": "x >= 0"}, "2/3", 1),
        ("(Abs(x - 1) - y)^2", GLOBAL, "1/2", 1),
        ((abs(p - q) + (p - q) + (p - q) ** 2) ** 2, {"at": [1, 1]}, "1/4", 1),
        ("x^2*Min(1/x^2, 1)", {}, "1/2", 1),
        # Jumps
        ("x^2", {"prior": "2 + sign(x)"}, "1/2", 1),
        ("x^2", {"prior": "x*Heaviside(x)"}, "1", 1),
        ("x^2", {"prior": "1 - cos(2*pi*sign(x)) + x^2"}, "3/2", 1),
        ("y^2*(1 - cos(2*pi*sign(x)) + x^2)", {}, "1/2", 2),
        ("y^2*(exp(sign(x)) - 1 - sign(x) + x^2)", {}, "1/2", 1),
        ("((sign(x + 3) + 1)*y + y^2)^2", GLOBAL, "1/4", 1),
        ("Piecewise((x^2, (x > 0) | (y >= 0)), (x^4, True)) + y^2", {}, "3/4", 1),
        ("Piecewise((x^4, Max(x, 0) <= 0), (x^2, True))", {}, "1/4", 1),
        ("Piecewise((sqrt(x - 1), x > 1), (x^2, True))", {}, "1/2", 1),
        ("x^2*(x - 2)^4", {**GLOBAL, "prior": "Piecewise((1, Abs(x) < 1), (0, True))"}, "1/2", 1),
        ("Piecewise((x^2, x > 0), (1, True))", {}, "1/2", 1),
        ("Piecewise((x^2, Not(And(x > 0, y > 0))), (x^4, True))", {}, "1/4", 1),
        ("Piecewise(((x - pi)^2, x < pi), ((x - pi)^4, True))", {"at": ["pi"]}, "1/4", 1),
        ("Piecewise(((x - c)^2, x < c), ((x - c)^4, True))", {"at": {"x": "c"}}, "1/4", 1),
        ("x^2*Heaviside(Max(x, 0), 0) + x^4", {}, "1/4", 1),
        (SLOPES, {"constraints": "Heaviside(x) >= 1"}, "1/2", 1),
        # A constant that is 0 in disguise on each side of a jump
        ("x^2*sign(sinh(log(6)*sign(x)^2 - log(2) - log(3)))^2 + x^4", {}, "1/4", 1),
        ("x^2*Abs(floor(sinh(log(6)*sign(x)^2 - log(2) - log(3)))) + x^4", {}, "1/4", 1),
        ("x^2*Abs(ceiling(sinh(log(6)*sign(x)^2 - log(2) - log(3)))) + x^4", {}, "1/4", 1),
        # What != leaves out can have volume.
        (SLOPES, {"constraints": "Max(x, 0) != 0"}, "1/2", 1),
        (SLOPES, {"constraints": "sign(x) != -1"}, "1/2", 1),
        (SLOPES, {"constraints": "exp(x) != 1", **GLOBAL}, "1/4", 1),
        ("(x - 1)^2", {"constraints": ["log(x) != 0", "x > 0"], **GLOBAL}, "1/2", 1),
        # The mass of a summand that cannot be the worst is finite.
        (HALVES, {"prior": "1 + Heaviside(x)/sqrt(y^2 + z^2)", "constraints": "y > 0"}, "1/4", 1),
        # Functions and forms of input
        ("LambertW(a)^2", {}, "1/2", 1),
        ("(LambertW(a) - a + a^2)^2", {}, "1/6", 1),
        ("(uppergamma(1/3, 1 + a) - uppergamma(1/3, 1))^2", {}, "1/2", 1),
        ("[[2, 1], [1, 2]]", {}, "1", 1),
        ("(x - c)^2 + y^4", {"at": {"x": "c", "y": 0}}, "3/4", 1),
    ],
)
def test_the_value_is_proved(function, options, value, multiplicity):
    result = learning_coefficient(function, **options)
    assert tuple(result) == (sp.Rational(value), multiplicity)
    assert verify_certificate(result.certificate()) == result


@pytest.mark.parametrize(
    ("function", "constraints", "lower", "upper"),
    [
        ("(c*x)^2 + x^4 + y^2", ["c >= 0"], "3/4", "1"),
        ("x^4 + y^2 - c*x^2", ["c <= 0"], "3/4", "1"),
        ("x^2 + y^2", ["c^2*(x^4 - y^2) >= 0"], "1", "3/2"),
        ("x^2 + y^2", ["c*(x^4 - y^2) >= 0", "c >= 0"], "1", "3/2"),
        ("x^2 + y^2", ["(sin(x)^2 + cos(x)^2 - 1)^2*(x^4 - y^2) >= 0"], "1", "3/2"),
    ],
)
def test_the_bounds_allow_for_a_constant_that_vanishes(function, constraints, lower, upper):
    result = resolve(function, ["x", "y"], constraints=constraints)
    assert result.bounds == (sp.Rational(lower), sp.Rational(upper))
    assert verify_certificate(result.certificate()).bounds == result.bounds


@pytest.mark.parametrize(
    ("function", "constraints"),
    [
        ("(y*Max(x + c^2, x))^2", []),  # The multiplicity is 2 if c is 0, and 1 if not.
        ("(Abs(x) - x + x^2)^2", ["Abs(x) - x + c > 0", "c >= 0"]),  # 1/2 if c is 0, and 1/4 if not.
        ("(Abs(x) - x + x^2)^2", ["Max(-x, 0) + (c*x)^2 > 0"]),
        ("(Abs(x) - x + x^2)^2", ["Abs(x) - x >= c^2*(x - Abs(x))^2 + c^2*x^2"]),
    ],
)
def test_a_piece_that_is_empty_for_some_constants_gives_no_value(function, constraints):
    assert not resolve(function, ["x", "y"], constraints=constraints, timeout=0.3).exact


def test_no_term_is_negligible_beside_a_constant_that_may_vanish():
    with pytest.raises(SymgeoError, match="not known to be analytic"):
        resolve("x^2 - 2*x*y + y^2 + c^2*sqrt(Abs(x))", ["x", "y"])


@pytest.mark.parametrize(("prior", "constraints"), [("1 + 1/x^2", []), ("1/(x*(1 - x))", ["0 < x < 1"])])
def test_a_prior_with_infinite_mass_is_refused(prior, constraints):
    with pytest.raises(SymgeoError, match="infinite mass"):
        learning_coefficient("x^2", prior=prior, constraints=constraints)


@pytest.mark.parametrize("pole", ["(y^2 + z^2)^(-2)", "Abs(y - z)^(-2)"])
def test_a_summand_of_infinite_mass_leaves_no_positive_lower_bound(pole):
    result = resolve(HALVES, prior=f"Piecewise(({pole}, x > 0), (1, True))", constraints="y > 0")
    assert result.bounds[0] == 0 and not result.exact


def test_the_tree_of_a_proof_by_cases_has_the_worst_value():
    tree = learning_coefficient("(Abs(x) + x + x^2)^2").proof_tree()
    assert tree.bounds[0] == sp.Rational(1, 4) and len(tree.children) == 2


def test_threads_leave_the_precision_of_mpmath_alone():
    def prove(k):
        return learning_coefficient(f"(x*(besselk(0, {k}/9) + erf({k}/7)) + y^2)^2 + y^6*Gamma(1/{k + 2})").value

    with mpmath.workprec(53), ThreadPoolExecutor(4) as pool:
        assert set(pool.map(prove, range(1, 13))) == {sp.Rational(2, 3)}
        assert mpmath.mp.prec == 53


@pytest.mark.parametrize(
    ("function", "options"),
    [
        ("y^2*(1 - cos(2*pi*sign(sin(x) - y)) + x^2)", {}),
        ("x^2", {"prior": "1 - cos(2*pi*floor(x)) + x^2"}),
        ("Piecewise((x^2, c*x > 0), (x^4, True))", {"variables": "x"}),
    ],
)
def test_a_function_of_a_jump_is_not_compared_with_its_series(function, options):
    with pytest.raises(SymgeoError, match="not known to be analytic"):
        resolve(function, **options)


def test_a_region_that_may_be_empty_gives_no_upper_bound():
    assert resolve("x^2 + y^2", constraints="(sin(x)^2 + cos(x)^2 - 1)^2*y > 0", timeout=0.5).bounds[1] == sp.oo


def test_weighted_degrees_may_exceed_64_bits():
    powers = [13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53]
    result = resolve([f"x{i}^{p}" for i, p in enumerate(powers)], constraints="x0^9000 > x1^2", timeout=1)
    # The region |x1| < x0^4500 gives x0 the weight of 4,501 variables.
    assert (
        result.bounds[0] <= sp.Rational(4501, 26) + sum(sp.Rational(1, 2 * p) for p in powers[2:]) <= result.bounds[1]
    )
