"""A pole beside an exponential: t**(k - 1/2) * exp(-b*t - c/t) / (t + q)**n on the half line, for whole k and n.

With k = 0 and n = 1 the integral is pi/sqrt(q) * exp(b*q + c/q) * erfc(sqrt(b*q) + sqrt(c/q)). Derivatives in q raise
n, and partial fractions move k.
"""

from functools import cache

import sympy as sp

from symgeo.integration.terms import Moment, Term, is_count, linear_parts
from symgeo.simplify.calculus import differentiate

_MAX_ORDER = 12
_B, _C, _Q = sp.symbols("b c q", cls=sp.Dummy, positive=True)


def integrate(term: Term) -> Moment | None:
    t, sums = term.t, term.bases(sp.Add)
    if (term.lo, term.hi) != (0, sp.oo) or len(sums) != 1:
        return None
    exponents, line = term.exponents(t, sums[0], sp.exp(t), sp.exp(1 / t)), linear_parts(sums[0], t, term.region)
    if exponents is None or line is None or exponents[2] == 0 or term.region.sign(q := line[1] / line[0]) != 1:
        return None
    k, n, b, c = exponents[0] + sp.S.Half, -exponents[1], -exponents[2], -exponents[3]
    if not (k.is_Integer and is_count(n)) or abs(k) + n > _MAX_ORDER or (c == 0 and k < 0):
        return None
    value = _integral(int(k), int(n)).xreplace({_B: b, _C: c, _Q: q}) / line[0] ** n
    return Moment(value, (b, q, c) if c != 0 else (b, q), ("Voigt kernel",))


@cache
def _integral(k: int, n: int) -> sp.Expr:
    if k == n == 0:
        return sp.sqrt(sp.pi / _B) * sp.exp(-2 * sp.sqrt(_B * _C))
    if n == 0:
        return -differentiate(_integral(k - 1, 0), _B) if k > 0 else -differentiate(_integral(k + 1, 0), _C)
    if k > 0:
        return _integral(k - 1, n - 1) - _Q * _integral(k - 1, n)
    if k < 0:
        return (_integral(k, n - 1) - _integral(k + 1, n)) / _Q
    if n > 1:
        return -differentiate(_integral(0, n - 1), _Q) / (n - 1)
    return sp.pi / sp.sqrt(_Q) * sp.exp(_B * _Q + _C / _Q) * sp.erfc(sp.sqrt(_B * _Q) + sp.sqrt(_C / _Q))
