"""The logarithm of one positive quadratic against a power of another, on the whole line.

The logarithm is harmonic in the upper half plane, so its integral against the Poisson kernel is its value at a point.
"""

import sympy as sp

from symgeo.integration.terms import Moment, Term, completed_square, is_count
from symgeo.simplify.calculus import differentiate

_RULES = ("Poisson kernel",)


def integrate(term: Term) -> Moment | None:
    logs, sums = term.bases(sp.log), term.bases(sp.Add)
    if (term.lo, term.hi) != (-sp.oo, sp.oo) or len(logs) != 1 or len(sums) != 1:
        return None
    exponents = term.exponents(logs[0], sums[0])
    above, below = (completed_square(e, term.t, term.region) for e in (logs[0].args[0], sums[0]))
    if exponents is None or exponents[0] != 1 or not is_count(-exponents[1]) or above is None or below is None:
        return None
    (lead, centre, square), width, order = above, sp.Dummy(positive=True), -exponents[1]
    distance = (centre - below[1]) ** 2 + (sp.sqrt(square) + sp.sqrt(width)) ** 2
    value = sp.pi / sp.sqrt(width) * sp.log(lead * distance)
    for k in range(1, order):
        value = -differentiate(value, width) / k
    return Moment(value.xreplace({width: below[2]}) / below[0] ** order, (lead, below[0], below[2]), _RULES)
