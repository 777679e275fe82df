"""Each rule against quadrature and against the other rules, on random terms."""

import random

import pytest
import sympy as sp

from symgeo import Model
from symgeo.families.exponential import ExponentialFamily
from symgeo.integration import single
from symgeo.integration.checking import unevaluated
from symgeo.integration.rules import antiderivative, beta, gamma, gaussian, residues, zeta
from symgeo.integration.support import Support
from symgeo.integration.terms import Term
from symgeo.quadrature.evaluation import approximate
from symgeo.reading.expressions import read_expression
from symgeo.simplify.domain import Domain
from symgeo.simplify.tidy import tidy

oo, R = sp.oo, sp.Rational
t = sp.Symbol("t", positive=True)
INTEGRALS = [
    ("x^a*log(x)^j*exp(-b*x^c)", 0, oo),
    ("x^a*(1 - x)^b*log(x)^j*log(1 - x)^n", 0, 1),
    ("x^a*(c + x)^(-a - b - 2)*log(x)^j*log(c + x)^n", 0, oo),
    ("x^n*exp(-a*x^2 + b*x)", -1, oo),
    ("x^n*exp(-a*x^2 + b*x)*erfc(c*x - 1)", -oo, oo),
    ("x^a*exp(-b*x - c/x)", 0, oo),
    ("cos(x)^j*sin(x)^2*exp(a*cos(x))", 0, 2 * sp.pi),
    ("cos(x)^n/(1 + a + sin(x))^2", -sp.pi, sp.pi),
    ("x^n*log(x)*exp(-a*x)", 2, oo),
    ("x^a*exp(-b*x)", 1, 3),
    ("x^(n + 3*j)/((x + a + 1)^2*(x^2 + b*x + b^2)^2)", -1, 2),
    ("x^n/((x^4 + x^2 + 1 + a)*(x^2 + b)^j)", -oo, oo),
    ("log((x - a)^2 + b)/(x^2 + c)^(j + 1)", -oo, oo),
    ("|x - a|^n*exp(-|x|*b)", -oo, oo),
    ("x^n*exp(a*x)*sin(b*x + c)^3*cos(x)^j", -1, 2),
    ("x^(n + 1)*exp(-a*x)*cos(b*x)^2", 0, oo),
    ("x^(a - 1)*exp(-b*x)*sin(c*x + 1)^2", 0, oo),
    ("x^n*exp(a*x^2 - b*x)", -1, 2),
    ("x^(n + 1)*exp(-a*x^2 + b*x)*sin(c*x + 1)", -oo, oo),
    ("x^(n + 1)*(c + 3 - x)^a*log(c + 3 - x)^j", -1, 2),
    ("cos(a*x + 1)/((x - b)^2 + c)^4", -oo, oo),
    ("x^n*log(a + b*x)*exp(-c*x)", 0, oo),
    ("x^(3 + n)*exp(x)/(exp(x) - 1)^3", 0, oo),
    ("x^a*exp(c*x)/(exp(c*x) + 1)^2", 0, oo),
    ("x^(n + 1)/(exp(x) + a)^3", 0, oo),
    ("x^2/(a + 1 - exp(-b*x))^2*exp(-b*x)", 0, oo),
    ("x^n*exp(-a/x - b/(1 - x))/sqrt(x*(1 - x))^3*(1 - x)^(-n)", 0, 1),
    ("x^(n - 3/2)*exp(-a*x - b/x)/(x + c)^(j + 1)", 0, oo),
    ("x^(2*n)*exp(-a*x^2)/(x^2 + c)^(j + 1)", -oo, oo),
    ("x^(2*n + 6)/((x^2 - a)^2 + b)^3", 0, oo),
    ("x^(2*j)/((x^2 - a)^2 + b)^2", -oo, oo),
    ("x^(n + j - 5/2)*exp(-a*x - b/x)", 1, 3),
    ("x^(n - 3/2)*exp(-a*x - b/x)", 0, 2),
    ("x^a*(1 - x)^(b + 1/3)", R(1, 3), 1),
    ("x^(a + 1/3)*(1 + x)^(-a - b - 2)", 0, 2),
    ("(1 + x/sqrt(c + x^2))^a*(1 - x/sqrt(c + x^2))^b/(c + x^2)", -oo, oo),
    ("x^a*exp(-b*x)/(2*x + c)^(j + 1)", 0, oo),
    ("x^(n + 2)*exp(-b*x)/(2*x^2 + c)^(j + 1)", 0, oo),
    ("x^(n + 1)*exp(-a*x^2)*sin(c*x + 1)^2", 0, oo),
    ("sin(a*x)*cos(b*x + 1)*exp(-c*x)/x", 0, oo),
    ("sin(a*x)*sin(b*x + 1)/x", 0, 2),
    ("sin(a*x)*cos(b*x)*exp(-c*x^2)/x", 0, oo),
    ("x^(n + 1/2)*sin(a*x + 1)*cos(3*x)^2", 0, 2),
    ("sin(a*x + 1)*cos(3*x)/x^(n + 1)", 1, 3),
    ("sin(a*sqrt(x))*exp(-b*x)", 0, oo),
    ("x^n*log(a + b*x^2)", -1, 2),
    ("x^n*atan(a*x + 1)", -1, 2),
    ("sqrt(x)/((x + 1)*(x + a)^2)", 0, oo),
    ("x^n*sqrt(3 + 2*x - x^2)", 0, 3),
]
SUMS = [
    ("x^n*a^x/x!", 2, oo),
    ("x^n*Gamma(x + a)/(x!*(1 + b)^x)", 0, oo),
    ("x^n*binomial(15, x)*Gamma(x + a)*Gamma(15 - x + b)", 0, 15),
    ("x^j*a^x/(x!*Gamma(x + b))", 0, oo),
    ("x^n*(a/(1 + a))^x", 3, 20),
    ("x^(n + j)", -4, 20),
    ("log(x + b)^j/(x + b)^(2 + a)", 1, oo),
    ("(1 + a)^(-x)/x^(j + 1)", 2, oo),
    ("x^2*exp(-a*|x - 1|)", -oo, oo),
    ("x^(n + 1)*(a + x/5)^(x + j)*exp(-x/5)/x!", 0, oo),
    ("x^n*(a + x/2)^(x - 3)*exp(-x/2)/x!", 0, oo),
]


@pytest.mark.parametrize(("formula", "lo", "hi"), INTEGRALS + SUMS)
def test_a_rule_agrees_with_quadrature(formula, lo, hi):
    generator = random.Random(formula)
    values = {name: R(generator.randint(3, 17), 7) for name in "abc"} | {name: generator.randint(0, 2) for name in "jn"}
    support = Support(sp.S(lo), sp.S(hi), (formula, lo, hi) in SUMS)
    x = sp.Symbol("x", real=True)
    integrand = read_expression(formula, [x]).subs(values)
    moment = single.integrate_over(integrand, integrand, x, support, Domain())
    assert all(condition > 0 for condition in moment.conditions)
    expected, value = approximate([unevaluated(integrand, x, support), moment.value], {})
    assert float(value) == pytest.approx(float(expected), rel=1e-7, abs=1e-10)


@pytest.mark.parametrize("shift", [0, R(2, 7)])
@pytest.mark.parametrize(("power", "constant"), [(R(7, 2), -1), (4, -1), (1, 1), (2, 1), (R(1, 2), 1)])
def test_the_zeta_kernel_at_any_rate(power, constant, shift):
    powers = {t: sp.S(power), sp.exp(t): sp.S(shift), sp.exp(t) + constant: sp.S(-3)}
    value = zeta.integrate(Term(frozenset(powers.items()), t, sp.S.Zero, oo, Domain())).value
    integral = sp.Integral(t**power * sp.exp(shift * t) / (sp.exp(t) + constant) ** 3, (t, 0, oo))
    assert float(value) == pytest.approx(float(approximate([integral], {})[0]), rel=1e-7)


@pytest.mark.parametrize("n", range(4))
@pytest.mark.parametrize(
    ("first", "second", "powers"),
    [
        (gamma, antiderivative, {sp.exp(t): -R(3, 2)}),
        (gamma, gaussian, {sp.exp(t**2): -R(2, 3)}),
        (beta, residues, {1 + t: sp.Integer(-6)}),
    ],
)
def test_independent_rules_agree(first, second, powers, n):
    term = Term(frozenset({**powers, t: sp.Integer(n)}.items()), t, sp.S.Zero, oo, Domain())
    assert tidy(first.integrate(term).value - second.integrate(term).value, Domain()) == 0


@pytest.mark.parametrize(
    ("density", "discrete"),
    [("x^(a-1)*(1-x)^(b-1)/B(a, b)", False), ("exp(k*cos(x))/(2pi*I0(k))", False), ("p*(1 - p)^x", True)],
)
def test_differentiating_the_normaliser_agrees_with_integrating(density, discrete):
    model = Model(density, discrete=discrete)
    cube = model._geometry.derivative((0,)) ** 3
    by_derivatives = ExponentialFamily(model._family).expectation(cube).value
    assert tidy(by_derivatives - model._geometry.expectations.of(cube).value, model._family.domain) == 0


def test_a_wrong_rule_is_caught_by_the_check(monkeypatch):
    def doubled(term):
        moment = gamma.integrate(term)
        return moment and (moment._replace(value=2 * moment.value) if dict(term.powers).get(term.t) == 9 else moment)

    monkeypatch.setattr(single, "INTEGRAL_RULES", (doubled,))
    assert Model("w*exp(-w*z)", "z").expect("z^9").has(sp.Integral)
