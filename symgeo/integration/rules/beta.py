"""The beta kernel with logarithms: powers of t and 1 - t on the unit interval, or of t and 1 + t on the half line."""

import sympy as sp

from symgeo.integration.rules.cumulants import joint_moment
from symgeo.integration.terms import Moment, Term, is_count


def integrate(term: Term) -> Moment | None:
    if term.lo != 0 or term.hi not in (1, sp.oo):
        return None
    t, bounded = term.t, term.hi == 1
    other = 1 - t if bounded else 1 + t
    exponents = term.exponents(t, other, sp.log(t), sp.log(other))
    if exponents is None or not all(map(is_count, exponents[2:])):
        return None
    a, j, k = sp.expand(exponents[0] + 1), int(exponents[2]), int(exponents[3])
    b = sp.expand(exponents[1] + 1 if bounded else -exponents[1] - a)
    if bounded and exponents[1] == 0 and k == 0:
        return Moment((-1) ** j * sp.factorial(j) / a ** (j + 1), (a,), ("beta kernel",))

    def cumulant(m: int, n: int) -> sp.Expr:
        # The weights of the two logarithms in a and in b. On the half line, t = u/(1 - u) for u in (0, 1).
        weights = ((a, 1, 0, 1), (b, 0, 1, 1), (a + b, 1, 1, -1))
        if not bounded:
            weights = ((a, 1, 0, 1), (b, -1, -1, 1), (a + b, 0, -1, -1))
        return sp.Add(*(s * u**m * v**n * sp.polygamma(m + n - 1, z) for z, u, v, s in weights if u**m * v**n))

    # A logarithm that vanishes at an end helps the integral to converge there, and the formula continues to hold.
    conditions = (a + k, b + j if bounded else b)
    if any(z.is_Integer and z <= 0 for z in (a, b, a + b)):
        return None if all(term.region.sign(c) not in (0, -1) for c in conditions) else Moment(sp.nan, conditions)
    mass = sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)
    return Moment(mass * joint_moment(cumulant, j, k), conditions, ("beta kernel",))


def integrate_incomplete(term: Term) -> Moment | None:
    """Take the same kernels without logarithms, from one end of their range to a point inside it."""
    t, region, bounded = term.t, term.region, term.bases(sp.Add) == [1 - term.t]
    exponents, last = term.exponents(t, 1 - t if bounded else 1 + t), sp.S.One if bounded else sp.oo
    if exponents is None or (term.lo == 0) == (term.hi == last):
        return None
    a = sp.expand(exponents[0] + 1)
    b = sp.expand(exponents[1] + 1 if bounded else -exponents[1] - a)
    if not bounded and exponents[1].is_Integer and (2 * a).is_Integer:
        return None  # a rational function of sqrt(t), whose integral is elementary
    end = term.hi if term.lo == 0 else term.lo
    share, rest = (end, 1 - end) if bounded else (end / (1 + end), 1 / (1 + end))
    if any(region.sign(e) != 1 for e in (a, b, share, rest)):
        return None
    if term.lo != 0:
        a, b, share, rest = b, a, rest, share
    part = share**a if b == 1 else 1 - rest**b if a == 1 else sp.betainc_regularized(a, b, 0, share)
    return Moment(sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b) * part, (a, b), ("beta kernel",))
