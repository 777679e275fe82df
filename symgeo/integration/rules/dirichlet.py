"""Dirichlet series: (x + q)**-s * log(x + q)**j, which give zeta functions, and z**x * x**-s, a polylogarithm."""

import sympy as sp

from symgeo.integration.terms import Moment, Term, is_count, linear_parts
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.canonical import cancel

_RULES = ("Dirichlet series",)
_MAX_LEFT_OUT = 30
_Z = sp.Dummy("z", positive=True)


def add_up(term: Term) -> Moment | None:
    x = term.t
    base = next(iter(term.bases(sp.Add)), x)
    exponents, line = term.exponents(base, sp.log(base), sp.exp(x)), linear_parts(base, x, term.region)
    if exponents is None or line is None or term.hi is not sp.oo or not is_count(exponents[1]):
        return None
    slope, first = line[0], term.lo + line[1] / line[0]
    if term.region.sign(slope) != 1 or term.region.sign(first) != 1:
        return None
    order, logs = sp.expand(-exponents[0]), int(exponents[1])
    if exponents[2] == 0:
        s = sp.Dummy(real=True)
        value = (sp.zeta(s) if first == 1 else sp.zeta(s, first)) / slope**s
        for _ in range(logs):
            value = -differentiate(value, s)
        return Moment(value.xreplace({s: order}), (order - 1, slope, first), _RULES)
    if logs or is_count(-order):
        return None
    z = cancel(sp.exp(exponents[2]), term.region)
    if (tail := polylog_tail(z, order, first)) is None:
        return None
    conditions = (order - 1,) if z == -1 else (1 - z, 1 + z)
    return Moment(z ** (term.lo - first) * tail / slope**order, (*conditions, slope), _RULES)


def polylog_tail(z: sp.Expr, s: sp.Expr, first: sp.Expr) -> sp.Expr | None:
    """Return the sum of z**k / k**s from a small whole k on, continued to where it diverges."""
    if not first.is_Integer or first > _MAX_LEFT_OUT:
        return None
    return _polylog(s, z) - sp.Add(*(z**k / sp.Integer(k) ** s for k in range(1, first)))


def _polylog(s: sp.Expr, z: sp.Expr) -> sp.Expr:
    if z == 1:
        return sp.zeta(s)
    if s.is_Integer and s <= 1:
        return sp.expand_func(sp.polylog(s, _Z, evaluate=False)).xreplace({_Z: z})
    return (2 ** (1 - s) - 1) * sp.zeta(s) if z == -1 else sp.polylog(s, z, evaluate=False)
