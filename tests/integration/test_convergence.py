"""Only an integral that is proved to converge absolutely gets a value, and the proofs reach the usual tails."""

import math

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, special, stats

from symgeo import Model, SymgeoError
from symgeo.integration.equivalents import T
from symgeo.integration.leading_terms import Scales
from symgeo.simplify.domain import Domain

R, oo, t = sp.Rational, sp.oo, sp.Symbol("t")
EXPONENTIAL = Model("t*exp(-t*x)")
CAUCHY = Model("1/(pi*(1 + (x - m)^2))")


@pytest.mark.parametrize(
    "function",
    [
        sp.sqrt(T**2 + 1) - T,
        1 - (1 + 1 / T) * sp.exp(-1 / T),
        sp.gamma(T + R(1, 3)) / sp.gamma(T + 2),
        (2 + 3 * T) ** T / sp.gamma(T + 1),
        sp.log(T + 1) / (T + 1) - sp.log(T) / T,
        1 + sp.erf(-T / 100),
        sp.pi / 2 - sp.atan(T),
        sp.acos(1 - 1 / T),
        sp.besselk(R(1, 3), 1 / T**3) * sp.besseli(2, T),
        sp.lowergamma(R(1, 3), 1 / T) * sp.uppergamma(R(4, 3), T),
        sp.polygamma(2, T) * sp.polygamma(1, 1 / T),
        sp.expint(1, T**-9),
        sp.ceiling(1 / T) + sp.floor(2 - 1 / T),
    ],
    ids=str,
)
def test_a_leading_term_agrees_with_a_value_far_out(function):
    term = Scales(Domain()).leading(function)
    ratio = (function / (term.factor * term.scale)).evalf(20, subs={T: 10**3}, maxn=300)
    assert float(ratio) == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(
    ("model", "expr"),
    [
        (Model("6/(pi^2*x^2)", support=(1, oo), discrete=True), "x*sin(x)*cos(3*x)"),
        (Model("exp(-x)"), "exp(x^2/10^6 + sin(x))"),
    ],
)
def test_no_value_without_a_proof_of_convergence(model, expr):
    with pytest.raises(SymgeoError, match=r"could not be proved|not to exist|diverges"):
        model.expect(expr)


def test_a_tail_that_falls_as_a_power_of_the_logarithm():
    value = Model("2/(x*log(x)^3)", support=(sp.E, oo)).expect("x/(1 + x)")
    assert float(value) == pytest.approx(integrate.quad(lambda u: 2 * special.expit(u) / u**3, 1, np.inf)[0])


@pytest.mark.parametrize("expr", ["log(x) > 10^6", "exp(-(log(x) - 1000)^2)", "x^(1/1000) > 5"])
def test_a_change_beyond_the_reach_of_quadrature(expr):
    with pytest.raises(SymgeoError, match="too far out"):
        Model("1/((1 + x)*log(1 + x)^2)", support=(sp.E - 1, oo)).expect(expr)


def test_staircases():
    assert EXPONENTIAL.expect("floor(x)") == 1 / (sp.exp(t) - 1)
    assert Model("1/t", support=(0, "t")).expect("ceiling(2*x - 1/2)", at=["7/5"]) == R(39, 28)
    assert float(EXPONENTIAL.expect("floor(sqrt(x))", at=[1])) == pytest.approx(np.exp(-(np.arange(1, 9) ** 2)).sum())
    with pytest.raises(SymgeoError, match="diverges"):
        CAUCHY.expect("floor(x)", at=[0])


def test_a_periodic_event_under_a_heavy_tail():
    expected = 0.5 + math.atan(math.sin(1) / math.sinh(1)) / math.pi
    assert float(CAUCHY.expect("sin(x) > 0", at=[1])) == pytest.approx(expected, rel=1e-13)
    assert float(CAUCHY.expect("tan(x) > 1", at=[0])) == pytest.approx(math.atan(math.tanh(1)) / math.pi)


def test_a_periodic_factor_with_poles_under_a_light_tail():
    # The Fourier series of log|sin x| is -log 2 less the sum of cos(2 k x)/k.
    expected = -math.log(2) - sum(math.exp(-2 * k * k) / k for k in range(1, 6))
    assert float(Model("exp(-x^2/2)/sqrt(2*pi)").expect("log(Abs(sin(x)))")) == pytest.approx(expected)


def test_a_wave_hides_no_pole_where_the_mass_is_tiny():
    with pytest.raises(SymgeoError):
        Model("exp(-x)").expect("1/(x - 200 - sin(x)/2)^2")


def test_the_logarithm_of_a_square_that_vanishes_inside_the_range():
    assert float(Model("1/3", support=(0, 3)).expect("log((x - 1)^2)")) == pytest.approx(4 * math.log(2) / 3 - 2)


def test_a_wave_that_turns_ever_faster():
    assert float(Model("1", support=(0, 1)).expect("sin(1/x)")) == pytest.approx(math.sin(1) - special.sici(1)[1])


def test_zero_times_its_logarithm_is_zero():
    poisson, counts = Model("exp(-t)*t^x/x!", discrete=True), np.arange(40)
    expected = stats.poisson(2).pmf(counts) @ special.xlogy(counts, counts)
    assert float(poisson.expect("x*log(x)", at=[2])) == pytest.approx(expected)
    with pytest.raises(SymgeoError, match="diverges"):
        poisson.expect("log(x)", at=[2])
