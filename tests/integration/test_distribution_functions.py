"""Distribution functions against SciPy's."""

import pytest
import sympy as sp
from scipy import stats

from symgeo import Model
from symgeo.families.expectations import distribution_function
from symgeo.model import family_of
from symgeo.quadrature.evaluation import evaluate

VALUES = {"a": sp.Rational(5, 2), "b": sp.Rational(3, 2), "p": sp.Rational(1, 4), "n": sp.Integer(9)}
LAWS = {
    "exp(-(x - a)^2/(2*b^2))/(b*sqrt(2*pi))": stats.norm(2.5, 1.5),
    "b^a*x^(a - 1)*exp(-b*x)/Gamma(a)": stats.gamma(2.5, scale=1 / 1.5),
    "a/b*(x/b)^(a - 1)*exp(-(x/b)^a)": stats.weibull_min(2.5, scale=1.5),
    "exp(-|x - a|/b)/(2*b)": stats.laplace(2.5, 1.5),
    "x^(a - 1)*(1 - x)^(b - 1)/B(a, b)": stats.beta(2.5, 1.5),
    "Gamma((a + 1)/2)/(Gamma(a/2)*sqrt(a*pi))*(1 + (x - b)^2/a)^(-(a + 1)/2)": stats.t(2.5, 1.5),
    "sqrt(b/(2*pi*x^3))*exp(-b*(x - a)^2/(2*a^2*x))": stats.invgauss(2.5 / 1.5, scale=1.5),
    "exp(-a)*a^x/x!": stats.poisson(2.5),
    "binomial(n, x)*p^x*(1 - p)^(n - x)": stats.binom(9, 0.25),
    "Gamma(x + a)/(Gamma(a)*x!)*p^a*(1 - p)^x": stats.nbinom(2.5, 0.25),
}


@pytest.mark.parametrize("density", LAWS)
def test_both_tails(density):
    law = LAWS[density]
    family = family_of(Model(density, discrete=hasattr(law.dist, "pmf")))
    tails = [distribution_function(family, upper=upper) for upper in (False, True)]
    for x in law.ppf([0.01, 0.4, 1 - 1e-6]):
        point = {symbol: VALUES.get(symbol.name, sp.Rational(x)) for symbol in family.symbols}
        assert [float(e) for e in evaluate(tails, point)] == pytest.approx([law.cdf(x), law.sf(x)], rel=1e-8)


def test_no_rule_gives_no_formula():
    assert distribution_function(family_of(Model("exp(k*cos(x))/(2*pi*I0(k))"))) is None
