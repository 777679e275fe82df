"""Families typed with nothing declared, against Fisher matrices from SciPy's quadrature of SymPy's derivatives."""

import numpy as np
import pytest
import sympy as sp
from scipy.integrate import quad_vec

from symgeo import Model

oo = sp.oo
CONTINUOUS = {
    "half-logistic": ("2*exp(-x/s)/(s*(1 + exp(-x/s))^2)", (0, oo), [1.5]),
    "Planck": ("15/pi^4*x^3/(T^4*(exp(x/T) - 1))", (0, oo), [1.5]),
    "exponential-geometric": ("b*(1 - p)*exp(-b*x)/(1 - p*exp(-b*x))^2", (0, oo), [1.5, 0.4]),
    "simplex": ("exp(-(x - m)^2/(2*s^2*x*(1 - x)*m^2*(1 - m)^2))/sqrt(2*pi*s^2*(x*(1 - x))^3)", (0, 1), [0.3, 2]),
    "Henyey-Greenstein": ("(1 - g^2)/(2*(1 + g^2 - 2*g*x)^(3/2))", (-1, 1), [-0.4]),
    "Lomax": ("a*s^a/(x + s)^(a + 1)", (0, oo), [2.5, 1.5]),
    "Burr": ("c*k*x^(c - 1)/(1 + x^c)^(k + 1)", (0, oo), [2.5, 1.5]),
    "log-logistic": ("(b/a)*(x/a)^(b - 1)/(1 + (x/a)^b)^2", (0, oo), [1.5, 3]),
    "Frechet": ("a/s*(x/s)^(-1 - a)*exp(-(x/s)^(-a))", (0, oo), [3, 1.5]),
    "Kumaraswamy": ("a*b*x^(a - 1)*(1 - x^a)^(b - 1)", (0, 1), [2.5, 3.5]),
    "Nakagami": ("2*m^m/(Gamma(m)*w^m)*x^(2m - 1)*exp(-m*x^2/w)", (0, oo), [1.5, 2]),
    "inverse gamma": ("b^a/Gamma(a)*x^(-a - 1)*exp(-b/x)", (0, oo), [3.5, 2]),
    "F": ("sqrt((m*x)^m*n^n/(m*x + n)^(m + n))/(x*B(m/2, n/2))", (0, oo), [5, 7]),
    "hyperbolic secant": ("1/(2*s*cosh(pi*(x - m)/(2*s)))", (-oo, oo), [-1, 2]),
    "wrapped Cauchy": ("(1 - r^2)/(2pi*(1 + r^2 - 2r*cos(x - m)))", (-sp.pi, sp.pi), [1, 0.4]),
    "cardioid": ("(1 + 2r*cos(x - m))/(2pi)", (-sp.pi, sp.pi), [1, 0.3]),
    "logit-normal": ("exp(-(log(x/(1 - x)) - m)^2/(2s^2))/(s*sqrt(2pi)*x*(1 - x))", (0, 1), [-0.5, 0.7]),
    "Lindley": ("t^2/(1 + t)*(1 + x)*exp(-t*x)", (0, oo), [1.5]),
    "truncated exponential": ("t*exp(-t*x)/(1 - exp(-t))", (0, 1), [-2]),
    "truncated normal": ("exp(-(x - m)^2/2)/(sqrt(2pi)*Phi(m))", (0, oo), [-0.5]),
    "Johnson": ("d/sqrt(2pi*(1 + x^2))*exp(-(g + d*asinh(x))^2/2)", (-oo, oo), [2, -1]),
    "hyperbolic": ("exp(-a*sqrt(1 + x^2))/(2*besselk(1, a))", (-oo, oo), [1.5]),
    "Cauchy mixture": ("w/(pi*(1 + x^2)) + 2*(1 - w)/(pi*(4 + x^2))", (-oo, oo), [0.3]),
}
DISCRETE = {
    "zeros added by an indicator": ("w*(x == 0) + (1 - w)*exp(-t)*t^x/x!", 0, [1.5, 0.3]),
    "generalised Poisson": ("t*(t + l*x)^(x - 1)*exp(-t - l*x)/x!", 0, [0.1, 2]),
    "log-series": ("-p^x/(x*log(1 - p))", 1, [0.4]),
    "zero-truncated Poisson": ("t^x/((exp(t) - 1)*x!)", 1, [1.5]),
    "zero-inflated Poisson": ("Piecewise((w + (1-w)*exp(-t), x == 0), ((1-w)*exp(-t)*t^x/x!, True))", 0, [1.5, 0.3]),
    "Borel": ("exp(-m*x)*(m*x)^(x - 1)/x!", 1, [0.2]),
}


def integrand(model, values):
    point = dict(zip(model.params, map(sp.Rational, map(str, values)), strict=True))
    slopes = sp.Matrix([model.density.diff(theta).subs(point) for theta in model.params])
    density = model.density.subs(point)
    parts = sp.lambdify(model.x, [e.evalf() for e in (density, *slopes)], "mpmath", cse=True)

    def outer(x):
        height, *rest = parts(sp.Float(x)._to_mpmath(53))
        return np.array([[float(a * b / height) for a in rest] for b in rest])

    return outer, np.array(model.fisher().subs(point).evalf(), dtype=float)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous(name):
    density, ends, values = CONTINUOUS[name]
    model = Model(density)
    assert model.support == (sp.Interval.open(*ends),)
    assert not model.fisher().has(sp.Integral)
    outer, matrix = integrand(model, values)
    assert matrix == pytest.approx(quad_vec(outer, *map(float, ends), epsrel=1e-7)[0], rel=1e-6, abs=1e-8)


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete(name):
    density, first, values = DISCRETE[name]
    model = Model(density, discrete=True)
    assert model.support[0].inf == first
    assert not model.fisher().has(sp.Sum)
    outer, matrix = integrand(model, values)
    assert matrix == pytest.approx(sum(map(outer, range(first, 60))), rel=1e-10)


def test_only_the_branching_rate_is_held_below_one():
    model = Model(DISCRETE["generalised Poisson"][0], discrete=True)
    assert list(model.domain.values()) == [sp.Interval.open(0, 1), sp.Interval.open(0, oo)]


def test_dirichlet_on_its_simplex():
    model = Model("Gamma(a + b + c)/(Gamma(a)*Gamma(b)*Gamma(c))*x^(a-1)*y^(b-1)*(1 - x - y)^(c-1)", "x, y")
    trigammas = [sp.polygamma(1, shape) for shape in model.params]
    assert model.support[1] == sp.Interval.open(0, 1 - model.x[0])
    assert model.fisher() == sp.diag(*trigammas) - sp.ones(3) * sp.polygamma(1, sum(model.params))


def test_multinomial():
    model = Model("n!/(x!*y!*(n - x - y)!)*p^x*q^y*(1 - p - q)^(n - x - y)", "x, y", discrete=True)
    (p, q), (n,) = model.params, model.constants
    assert sp.cancel(model.fisher() - n * (sp.diag(1 / p, 1 / q) + sp.ones(2) / (1 - p - q))) == sp.zeros(2)


def test_bivariate_normal_by_its_covariance():
    model = Model("exp(-(c*x^2 - 2*b*x*y + a*y^2)/(2*(a*c - b^2)))/(2pi*sqrt(a*c - b^2))", "x, y")
    a, b, c = model.params
    covariance = sp.Matrix([[a, b], [b, c]])
    steps = [covariance.inv() * covariance.diff(theta) for theta in model.params]
    assert model.domain[b] == sp.S.Reals
    assert sp.cancel(model.fisher() - sp.Matrix(3, 3, lambda i, j: (steps[i] * steps[j]).trace() / 2)) == sp.zeros(3)


def test_poisson_regression_mixes_a_sum_with_an_integral():
    model = Model("exp(-x^2/2)/sqrt(2pi)*exp(y*(a + b*x) - exp(a + b*x))/y!", "x, y", discrete=[False, True])
    a, b = model.params
    assert model.fisher() == sp.Matrix([[1, b], [b, b**2 + 1]]) * sp.exp(a + b**2 / 2)
