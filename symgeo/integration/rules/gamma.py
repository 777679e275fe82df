"""The gamma kernel: t**(a - 1) * log(t)**j * exp(-c*t**p) on the half line."""

import sympy as sp

from symgeo.integration.rules.cumulants import joint_moment
from symgeo.integration.terms import Moment, Term, is_count


def integrate(term: Term) -> Moment | None:
    t, decays = term.t, term.bases(sp.exp)
    if (term.lo, term.hi) != (0, sp.oo) or len(decays) != 1:
        return None
    exponents = term.exponents(t, sp.log(t), decays[0])
    base, power = decays[0].exp.as_base_exp()
    if exponents is None or not is_count(exponents[1]) or base != t or (side := term.region.sign(power)) is None:
        return None
    shape, logs, rate = sp.expand((exponents[0] + 1) / power), int(exponents[1]), -exponents[2]

    def cumulant(order: int, _: int) -> sp.Expr:
        return sp.polygamma(order - 1, shape) - (sp.log(rate) if order == 1 else 0)

    mass = side * sp.gamma(shape) * rate**-shape / power ** (logs + 1)
    return Moment(mass * joint_moment(cumulant, logs, 0), (shape, rate), ("gamma kernel",))
