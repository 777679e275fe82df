import pytest
import sympy as sp

from symgeo import Model, SymgeoError

R = sp.Rational
a, b, k, m, m0, s, s0, t, u = sp.symbols("a b k m m0 s s0 t u")
NORMAL = Model("exp(-(x - m)^2/(2*s^2))/(s*sqrt(2*pi))")
CAUCHY = Model("s/(pi*(s^2 + (x - m)^2))")
BETA = Model("x^(a - 1)*(1 - x)^(b - 1)/B(a, b)")
EXPONENTIAL = Model("t*exp(-t*x)")


def test_between_betas():
    expected = sp.log(30) - R(47, 15)
    assert BETA.kl({"a": 3, "b": 3}, at={"a": 1, "b": 1}) == expected
    assert BETA.fix(a=1, b=1).kl(BETA.fix(a=3, b=3)) == expected
    assert sp.expand(BETA.kl({"a": "c", "b": "d"}).subs({"a": 1, "b": 1, "c": 3, "d": 3})) == expected


def test_symbolic_divergences_are_the_textbook_ones():
    truth = {"m": "m0", "s": "s0"}
    assert NORMAL.kl(truth) == sp.log(s / s0) + (s0**2 + (m - m0) ** 2) / (2 * s**2) - R(1, 2)
    assert CAUCHY.kl(truth) == sp.log(((m - m0) ** 2 + (s + s0) ** 2) / (4 * s * s0))


def test_the_hessian_of_the_divergence_is_the_fisher_matrix():
    weibull = Model("k/s*(x/s)^(k - 1)*exp(-(x/s)^k)")
    hessian = sp.hessian(weibull.kl({"k": 2, "s": 3}), (k, s)).subs({k: 2, s: 3})
    assert (hessian - weibull.fisher([2, 3])).evalf().norm() < 1e-14


def test_kinks_in_either_order():
    value = Model("exp(-|x - m|)/2").kl({"m": "m0"})
    assert value.subs({m: 2, m0: 0}) == value.subs({m: 0, m0: 2}) == 1 + sp.exp(-2)


def test_different_supports():
    assert EXPONENTIAL.kl(NORMAL) == sp.oo
    assert sp.expand(NORMAL.kl(EXPONENTIAL, at={"m": 1, "s": 1, "t": 1}) - sp.log(2 * sp.pi) / 2) == -R(1, 2)
    uniform = Model("1/t", support=(0, "t")).kl({"t": "u"})
    assert (uniform.subs({t: 3, u: 1}), uniform.subs({t: 1, u: 3})) == (sp.log(3), sp.oo)


def test_a_model_that_is_zero_where_the_truth_is_not():
    assert Model(["p", 0, "1 - p"]).kl(Model(["1/3", "1/3", "1/3"])) == sp.oo


def test_a_tail_that_the_model_cannot_carry():
    assert NORMAL.kl(CAUCHY.fix(m=0, s=1)) == sp.oo


def test_entropy():
    assert (NORMAL.entropy() - sp.log(2 * sp.pi * sp.E * s**2) / 2).subs(s, 3).equals(0)
    assert CAUCHY.entropy() == sp.log(4 * sp.pi * s)


def test_expectations_with_new_symbols_and_conditions():
    assert NORMAL.expect("exp(t*x)").equals(sp.exp(m * t + s**2 * t**2 / 2))
    assert NORMAL.expect("-1 < x < 1", at=[0, 1]) == sp.erf(sp.sqrt(2) / 2)
    generating = EXPONENTIAL.expect("exp(u*x)")
    assert (generating.subs({t: 3, u: 1}), generating.subs({t: 1, u: 3})) == (R(3, 2), sp.nan)


@pytest.mark.parametrize(
    ("density", "truth", "expected"),
    [
        ("p^x*(1 - p)^(1 - x)", {"p": 1}, "-log(p)"),
        ("binomial(n, x)*p^x*(1 - p)^(n - x)", {"p": 1}, "-n*log(p)"),
        ("exp(-t)*t^x/x!", {"t": 0}, "t"),
        ("[p, q, 1 - p - q]", {"p": "1/2", "q": "1/2"}, "-log(4*p*q)/2"),
    ],
)
def test_a_truth_on_the_edge_of_the_domain(density, truth, expected):
    assert str(Model(density, discrete=True).kl(truth)) == expected


@pytest.mark.parametrize(("model", "truth"), [(NORMAL, {"s": 0}), (EXPONENTIAL, {"t": 0})])
def test_an_edge_at_which_the_mass_escapes(model, truth):
    with pytest.raises(SymgeoError, match="no density"):
        model.kl(truth)


@pytest.mark.parametrize(
    ("truth", "message"),
    [(3, "truth must be"), ({"s": -1}, "outside"), ({"m": "x"}, "observed"), (Model("[p, 1 - p]"), "discrete alike")],
)
def test_a_bad_truth(truth, message):
    with pytest.raises(SymgeoError, match=message):
        NORMAL.kl(truth)
