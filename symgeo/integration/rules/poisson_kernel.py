"""The logarithm of one positive quadratic against a power of another, on the whole line.

The logarithm is harmonic in the upper half plane, so its integral against the Poisson kernel is its value at a point.
"""

import sympy as sp

from symgeo.integration.terms import Moment, Term, is_count, polynomial_coefficients
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.canonical import cancel

_RULES = ("Poisson kernel",)


def integrate(term: Term) -> Moment | None:
    logs, sums = term.bases(sp.log), term.bases(sp.Add)
    if (term.lo, term.hi) != (-sp.oo, sp.oo) or len(logs) != 1 or len(sums) != 1:
        return None
    exponents = term.exponents(logs[0], sums[0])
    above, below = _completed(logs[0].args[0], term), _completed(sums[0], term)
    if exponents is None or exponents[0] != 1 or not is_count(-exponents[1]) or above is None or below is None:
        return None
    (lead, centre, square), width, order = above, sp.Dummy(positive=True), -exponents[1]
    distance = (centre - below[1]) ** 2 + (sp.sqrt(square) + sp.sqrt(width)) ** 2
    value = sp.pi / sp.sqrt(width) * sp.log(lead * distance)
    for k in range(1, order):
        value = -differentiate(value, width) / k
    return Moment(value.xreplace({width: below[2]}) / below[0] ** order, (lead, below[0], below[2]), _RULES)


def _completed(quadratic: sp.Expr, term: Term) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """Return a, m and w for a*((t - m)**2 + w), where a and w are positive."""
    coefficients = polynomial_coefficients(quadratic, term.t, term.region)
    if coefficients is None or len(coefficients) != 3:
        return None
    c, b, a = coefficients
    square = cancel(c / a - b**2 / (4 * a**2), term.region)
    return (a, -b / (2 * a), square) if term.region.sign(a) == term.region.sign(square) == 1 else None
