"""Formulas of (x, a), with points in their tails, that every target must get right."""

import mpmath
import numpy as np

import symgeo

CASES = {
    "log(1 + exp(a*x))": [(-600, 1), (0, 2), (800, 1)],
    "exp(x - a)/(1 + exp(x - a))^2": [(-600, 0), (0.5, 0), (600, 1)],
    "log(Phi((x - 1)/a))": [(-300, 2), (1, 2), (-5, 1)],
    "log(Phi(x + a) - Phi(x))": [(60, 1), (-60, 1), (0, 1)],
    "a*log(x) - x - log(Gamma(a)) + digamma(a)*trigamma(x)": [(1e-6, 1e5), (3, 0.01), (250, 300)],
    "Gamma(x)*polygamma(1, a)": [(-2.3, -0.7), (4.5, 30)],
    "a*cos(x) - log(I0(a))": [(1, 0.1), (2, 24.9), (2, 25.1), (0.3, 900)],
    "Piecewise((sqrt(x)*a, x > 0), (log(-x)/a, True))": [(4, 2), (-4, 2)],
    "Piecewise((x^a, x > 1), (0, True)) + abs(x - 5) + max(x, a)": [(-2, 0.5), (0, 0.5), (3, 0.5)],
    "exp(a*x) - 1 - a*x + atan2(x, a)^2/10^30": [(1e-9, 1), (2, 3)],
    "log(a*exp(-x^2/2) + (1 - a)*exp(-(x - 1)^2/8)/2)": [(1, 0), (300, 0), (-40, 0.25)],
    "log(binomial(a, x)) + floor(a)*tanh(x)": [(3, 10.5), (400, 1000.5)],
    "log(uppergamma(250/3, x)/Gamma(250/3)) + log(lowergamma(7/3, a)/Gamma(7/3))": [(90, 1e-100), (3000, 2), (60, 9)],
}


def reference(formula, points):
    """The value and the two first derivatives at each point, from differences at 60 digits."""
    exact, rows = symgeo.lambdify("x, a", formula, digits=60), []
    with mpmath.workdps(80):
        for x, a in [map(mpmath.mpf, point) for point in points]:
            dx, da = (abs(value or 1) * mpmath.mpf(10) ** -20 for value in (x, a))
            slopes = (exact(x + dx, a) - exact(x - dx, a)) / (2 * dx), (exact(x, a + da) - exact(x, a - da)) / (2 * da)
            rows.append([exact(x, a), *slopes])
    return np.array(rows, dtype=float)
