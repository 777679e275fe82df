"""An exact coefficient needs tails that are proved on a box, and facts about x that are proved for all x.

The expected values are model-derived: d/2 for a regular model, and 1/a where K is of order |w|**a.
"""

import pytest
import sympy as sp

from symgeo import SymgeoError, SymgeoWarning
from symgeo.algebra.flint_precision import precision
from symgeo.integration.support import Support
from symgeo.model import declared_model
from symgeo.singular.from_model.spans import Spans

LINE, HALF, UNIT = ("-oo", "oo"), (0, "oo"), (0, 1)
GAUSS = "exp(-x^2/2)/sqrt(2*pi)"
STUDENT = "2/(pi*(1 + x^2)^2)"  # it has a variance, and no third moment


def noise(mean):
    return f"exp(-(y - ({mean}))^2/2)/sqrt(2*pi)"


def coefficient(density, supports, at, counts=""):
    """The parameter w is a weight, and the others are free."""
    x = ["x", "y"][: len(supports)]
    discrete, domain = [name in counts for name in x], {"w": UNIT} if "w" in at else None
    model = declared_model(density, x, list(at), support=supports, discrete=discrete, domain=domain)
    return model.learning_coefficient(at)


@pytest.mark.parametrize(
    ("density", "supports", "at", "counts"),
    [
        ("k/s*(x/s)^(k - 1)*exp(-(x/s)^k)", [HALF], {"k": 2, "s": 1}, ""),
        ("a*b*x^(a - 1)*(1 - x^a)^(b - 1)", [UNIT], {"a": 2, "b": 3}, ""),
        ("a*r*exp(-r*x)*(1 - exp(-r*x))^(a - 1)", [HALF], {"a": 2, "r": 1}, ""),
        ("gamma((n + 1)/2)/(gamma(n/2)*sqrt(n*pi))*(1 + (x - m)^2/n)^(-(n + 1)/2)", [LINE], {"n": 1, "m": 0}, ""),
        ("b/(2*gamma(1/b))*exp(-Abs(x)^b)", [LINE], {"b": 2}, ""),
        ("gamma(x + r)/(gamma(r)*x!)*w^x*(1 - w)^r", [HALF], {"r": 2, "w": "1/3"}, "x"),
        ("binomial(x, y)*w^y*(1 - w)^(x - y)*exp(-r)*r^x/x!", [HALF, (0, "x")], {"w": "1/2", "r": 1}, "xy"),
        ("r*beta(x, r + 1)", [(1, "oo")], {"r": 2}, "x"),
        ("binomial(10^5, x)*w^x*(1 - w)^(10^5 - x)", [(0, 10**5)], {"w": "1/2"}, "x"),
        ("w/(pi*(1 + (x - a)^2)) + (1 - w)*exp(-(x - b)^2/2)/sqrt(2*pi)", [LINE], {"w": "1/2", "a": 0, "b": 0}, ""),
        (f"{GAUSS}*{noise('a*x^3 + b*exp(x)')}", [LINE, LINE], {"a": 1, "b": 0}, ""),
        (f"{GAUSS}*exp(-(y - a*x)^2*exp(-2*c*x)/2 - c*x)/sqrt(2*pi)", [LINE, LINE], {"a": 1, "c": 1}, ""),
        (f"{GAUSS}*Phi(a + b*x)^y*(1 - Phi(a + b*x))^(1 - y)", [LINE, UNIT], {"a": 0, "b": 1}, "y"),
        (f"{GAUSS}*exp(y*(a + b*x) - exp(a + b*x))/y!", [LINE, HALF], {"a": 0, "b": 1}, "y"),
        (f"{GAUSS}*exp(y*(a + b*x))/(1 + exp(a + b*x))^(y + 1)", [LINE, HALF], {"a": 0, "b": 1}, "y"),
        (f"{GAUSS}*(1 + (2*y - 1)*erf(a + b*x))/2", [LINE, UNIT], {"a": 0, "b": 1}, "y"),
        ("s/(pi*(x^2 - 2*m*x + m^2 + s^2))", [LINE], {"m": 1, "s": 1}, ""),
        ("exp(-x)*exp(-y^2/2 + x*y*sin(a*x) - x^2*sin(a*x)^2/2)/sqrt(2*pi)", [HALF, LINE], {"a": 1}, ""),
        ("(1/2 + atan(a + b*x)/pi)^y*(1/2 - atan(a + b*x)/pi)^(1 - y)", [UNIT, UNIT], {"a": 0, "b": 1}, "y"),
        (f"{STUDENT}*{noise('a + b*x')}", [LINE, LINE], {"a": 0, "b": 1}, ""),
        (f"{STUDENT}*exp(y*(a + b*x))/(1 + exp(a + b*x))", [LINE, UNIT], {"a": 0, "b": 1}, "y"),
        (f"{GAUSS}*exp(a + b*x - y*exp(a + b*x))", [LINE, HALF], {"a": 0, "b": 1}, ""),
        (
            "gamma(a + c + 1)/(gamma(a)*gamma(c))*x^(a - 1)*(1 - x - y)^(c - 1)",
            [UNIT, (0, "1 - x")],
            {"a": 1, "c": 2},
            "",
        ),
        ("(1 + (x^2 - 2*r*x*y + y^2)/(1 - r^2))^(-3/2)/(2*pi*sqrt(1 - r^2))", [LINE, LINE], {"r": "1/2"}, ""),
    ],
)
def test_regular_models_have_proved_tails(density, supports, at, counts):
    assert tuple(coefficient(density, supports, at, counts)) == (sp.Rational(len(at), 2), 1)


@pytest.mark.parametrize(
    ("density", "supports", "name", "counts", "value"),
    [
        ("exp(-x)*((1 - w)*exp(-3*x*y)/(1 + exp(-3*x)) + w/2)", [HALF, UNIT], "w", "y", "3/4"),  # label noise
        ("(1 - w) + w/((8 - 4*sqrt(2))*(x + y)^(3/2))", [UNIT, UNIT], "w", "", "3/4"),  # a pole in a corner
        ("(1 - w)*(x + y)^4*15/31 + w", [UNIT, UNIT], "w", "", "2/3"),  # a zero in a corner
        (f"2*exp(-2*x)*{noise('b*exp(x - b^2*x^2)')}", [HALF, LINE], "b", "", "1"),  # tame only away from b = 0
        (f"{noise('b + tanh(b^2*x^2)')}/(pi*(1 + x^2))", [LINE, LINE], "b", "", "1"),  # the information is finite
        ("exp(y*b*x)/(1 + exp(b*x))/(pi*(1 + x^2))", [LINE, UNIT], "b", "y", "1"),  # the input has no variance
        (f"{noise('b + tanh(b^2/x^2)')}", [UNIT, LINE], "b", "", "1"),
        ("(1 - w)*3*x^2/2 + w/2", [(-1, 1)], "w", "", "2/3"),  # a zero inside
        ("(1 - w)*Piecewise((3*(x - 1)^2/2, log(x) > 0), (1/2, True)) + w/2", [(0, 2)], "w", "", "2/3"),  # at a jump
        ("(1 - w)*(1 + (-1)^x)/(2*cosh(1)*x!) + w*exp(-1)/x!", [HALF], "w", "x", "1"),  # the truth has no odd counts
    ],
)
def test_heavy_tails_give_bounds_that_hold_the_value(density, supports, name, counts, value):
    with pytest.warns(SymgeoWarning, match="may be larger"):
        lower, upper = coefficient(density, supports, {name: 0}, counts).bounds
    assert lower < sp.Rational(value) <= upper


@pytest.mark.parametrize("rare", ["exp(-1)/(x - 1)!", "x*exp(-1)/x!", "(x - 40)^2*exp(-1)/(1522*x!)"])
def test_a_count_that_the_truth_rules_out_adds_its_probability(rare):
    assert tuple(coefficient(f"(1 - w)*{rare} + w*exp(-1)/x!", [HALF], {"w": 0}, "x")) == (1, 1)


@pytest.mark.parametrize(
    ("law", "span", "mean", "value"),
    [
        ("1/12", (0, 11), "(x - 5 + a + b*(x == 5))^2", "3/4"),  # K is a^2 + (a + b)^4
        ("exp(-1)/x!", HALF, "(x - 300 + a + b*(x == 300))^2", "3/4"),
        ("x/45", (0, 9), "a + b*(x == 0)", "1/2"),  # b acts in a group that never occurs
        ("(x - 70)^2*exp(-1)/(4762*x!)", HALF, "a + b*(x == 70)", "1/2"),
        ("exp(-1)/x!", HALF, "x + a + b*x", "1"),
    ],
)
def test_every_group_counts_if_it_has_probability(law, span, mean, value):
    result = coefficient(f"{law}*{noise(mean)}", [span, LINE], {"a": 0, "b": 0}, "x")
    assert tuple(result) == (sp.Rational(value), 1)


def test_a_network_on_a_count_is_regular_in_its_mean_at_every_count():
    density = f"exp(-1)/x!*{noise('a*tanh(b*x) + c*tanh(d*x)')}"
    assert coefficient(density, [HALF, LINE], {"a": 1, "b": 1, "c": 0, "d": 1}, "x").value == sp.Rational(5, 4)


@pytest.mark.parametrize(
    ("component", "supports"),
    [
        ("exp(-((x - {0})^2 - (x - {0})*y + y^2)*2/3)/(pi*sqrt(3))", [LINE, LINE]),
        ("{0}*(x - pi)^({0} - 1)", [("pi", "pi + 1")]),
    ],
)
def test_mixtures_with_correlation_or_irrational_ends(component, supports):
    density = f"w*{component.format('a')} + (1 - w)*{component.format('b')}"
    assert coefficient(density, supports, {"w": "1/2", "a": 2, "b": 2}).value == sp.Rational(3, 4)


@pytest.mark.parametrize("truth", ["2*(x < 1/2)", "8*Max(x - 1/2, 0)"])
def test_an_interval_that_the_truth_rules_out_adds_its_probability(truth):
    assert tuple(coefficient(f"(1 - w)*{truth} + w", [UNIT], {"w": 0})) == (1, 1)


@pytest.mark.parametrize(
    "mean", ["a + b*(x == z)", "a + b*(x >= z) + b*(x <= z)", "a + b*(floor(x - z) + floor(z - x))"]
)
@pytest.mark.filterwarnings("ignore::symgeo.SymgeoWarning")
def test_values_on_a_jump_have_no_probability(mean):
    model = declared_model(noise(mean), ["x", "z", "y"], ["a", "b"], support=[UNIT, UNIT, LINE])
    lower, upper = model.learning_coefficient([0, 0]).bounds
    assert lower <= sp.S.Half <= upper


def test_a_kink_beyond_the_usual_values_of_x_is_seen():
    result = coefficient(f"{GAUSS}*{noise('(a + b*(x > 50) + Min(x - 50, 0))^2')}", [LINE, LINE], {"a": 0, "b": 0})
    assert tuple(result) == (sp.Rational(3, 4), 1)


@pytest.mark.parametrize(
    ("mean", "at", "expected"),
    [
        ("a*Max(0, b*x)", {"a": 0, "b": 0}, ("1/2", 2)),
        ("a*Max(0, b*x)", {"a": 1, "b": 1}, ("1/2", 1)),
        ("a*b*x*Heaviside(b*x)", {"a": 0, "b": 0}, ("1/2", 2)),
        ("a*Max(0, b*x) + c*Max(0, d*x)", dict.fromkeys("abcd", 0), ("1/2", 1)),  # units on one side may cancel
        ("Abs(a)*x + Abs(b)*x", {"a": 0, "b": 0}, ("1", 1)),
    ],
)
def test_regions_of_activation(mean, at, expected):
    result = coefficient(f"{noise(mean)}/2", [(-1, 1), LINE], at)
    assert tuple(result) == (sp.Rational(expected[0]), expected[1])


@pytest.mark.parametrize(("mean", "cause"), [("Heaviside(b*x)", "jumps"), ("Max(0, x + b)", "kink that moves")])
def test_other_kinks_are_refused(mean, cause):
    with pytest.raises(SymgeoError, match=cause):
        coefficient(f"{noise(mean)}/2", [(-1, 1), LINE], {"b": 0})


@pytest.mark.parametrize(
    ("text", "is_count", "sign"),
    [
        ("x", False, 1),
        ("x", True, 0),
        ("1 - exp(-x)", False, 1),
        ("x**2 - 2*x + 1", False, 0),
        ("x**2 - 2*x + 2", False, 1),
        ("cos(x) + 1", False, 0),
        ("1 + (-1)**x", True, 0),
        ("1 + (x - 2)**x", True, 0),
    ],
)
def test_a_sign_holds_for_all_x_or_is_not_claimed(text, is_count, sign):
    x = sp.Symbol("x")
    with precision():
        assert Spans({x: Support(sp.S.Zero, sp.oo, is_count)}).sign(sp.sympify(text)) == sign
