"""The zeta kernel: t**(s - 1) * exp(-a*t) / (1 - z*exp(-t))**n on the half line.

Its series in exp(-t) integrates to Gamma(s) times the sum over k of binomial(k + n - 1, k) * z**k / (k + a)**s.
"""

import sympy as sp

from symgeo.integration.rules.dirichlet import polylog_tail
from symgeo.integration.terms import Moment, Term, is_count, linear_parts
from symgeo.simplify.canonical import cancel

_MAX_POWER = 12
_Y = sp.Dummy("y", positive=True)


def integrate(term: Term) -> Moment | None:
    t, sums, region = term.t, term.bases(sp.Add), term.region
    if (term.lo, term.hi) != (0, sp.oo) or len(sums) != 1:
        return None
    exponents, inside = term.exponents(t, sp.exp(t), sums[0]), sums[0].xreplace({sp.exp(t): _Y})
    if exponents is None or inside.has(t) or not is_count(-exponents[2]) or -exponents[2] > _MAX_POWER:
        return None
    if (line := linear_parts(inside, _Y, region)) is None:
        return None
    n, z = int(-exponents[2]), cancel(-line[1] / line[0], region)
    s, a = sp.expand(exponents[0] + 1), sp.expand(n - exponents[1])
    conditions = (a, s - n) if z == 1 else (a, s, 1 - z)
    if any(region.sign(condition) in (0, -1) for condition in conditions):
        return Moment(sp.nan, conditions)
    # The binomial coefficient is a polynomial in k + a, and each of its powers lowers s.
    weights = sp.Poly(sp.Mul(*((_Y - a + j) / j for j in range(1, n))), _Y).all_coeffs()[::-1]
    series = [_lerch(z, s - j, a) for j in range(n)]
    if None in series:
        return None
    value = sp.gamma(s) * sp.Add(*map(sp.Mul, weights, series)) / line[0] ** n
    return Moment(value, conditions, ("zeta kernel",))


def _lerch(z: sp.Expr, s: sp.Expr, a: sp.Expr) -> sp.Expr | None:
    """Return the sum of z**k / (k + a)**s from k = 0, continued to where it diverges."""
    if (tail := polylog_tail(z, s, a)) is not None:
        return tail / z**a
    if z == 1:
        return _hurwitz(s, a)
    return (_hurwitz(s, a / 2) - _hurwitz(s, (a + 1) / 2)) / 2**s if z == -1 else None


def _hurwitz(s: sp.Expr, a: sp.Expr) -> sp.Expr:
    """At s = 1 this leaves out the pole, which cancels in a difference."""
    if not s.is_Integer:
        return sp.zeta(s, a)
    if s < 1:
        return -sp.bernoulli(1 - s, _Y).xreplace({_Y: a}) / (1 - s)
    return (-1) ** s * sp.polygamma(s - 1, a) / sp.factorial(s - 1)
