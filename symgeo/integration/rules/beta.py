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
        return None if all(c.is_positive for c in conditions) else Moment(sp.nan, conditions)
    mass = sp.gamma(a) * sp.gamma(b) / sp.gamma(a + b)
    return Moment(mass * joint_moment(cumulant, j, k), conditions, ("beta kernel",))
