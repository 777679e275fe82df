"""A gamma kernel over a whole power of t + q or of t**2 + q, on the half line. A derivative in q raises that power."""

import sympy as sp

from symgeo.integration.terms import Moment, Term, is_count, polynomial_coefficients
from symgeo.simplify.calculus import differentiate

_MAX_ORDER = 12
_B, _Q = sp.symbols("b q", cls=sp.Dummy, positive=True)


def integrate(term: Term) -> Moment | None:
    t, sums, region = term.t, term.bases(sp.Add), term.region
    if (term.lo, term.hi) != (0, sp.oo) or len(sums) != 1:
        return None
    exponents, coefficients = term.exponents(t, sums[0], sp.exp(t)), polynomial_coefficients(sums[0], t, region)
    if exponents is None or coefficients is None or exponents[2] == 0:
        return None
    (constant, *middle, lead), (a, n, b) = coefficients, (exponents[0], -exponents[1], -exponents[2])
    if not is_count(n) or n > _MAX_ORDER or region.strict_sign(q := constant / lead) != 1:
        return None
    if not middle and region.sign(a + 1) not in (0, -1):
        value = sp.gamma(a + 1) * _Q**a * sp.exp(_B * _Q) * sp.uppergamma(-a, _B * _Q)
    elif middle == [0] and is_count(a) and a <= _MAX_ORDER:
        z = _B * sp.sqrt(_Q)
        value = (sp.Ci(z) * sp.sin(z) + (sp.pi / 2 - sp.Si(z)) * sp.cos(z)) / sp.sqrt(_Q)
        for _ in range(a):
            value = sp.expand(-differentiate(value, _B))
    else:
        return None
    for k in range(1, n):
        value = -differentiate(value, _Q) / k
    return Moment(value.xreplace({_B: b, _Q: q}) / lead**n, (a + 1, b), ("Stieltjes transform",))
