"""Even powers over a power of a biquadratic: t**(2*k) / (t**4 + b*t**2 + c)**n, on the half line or the whole line.

On the half line the integral is pi/(2*sqrt(b + 2*sqrt(c))) for k = n = 1, and that over sqrt(c) for k = 0. A
derivative in c raises n, and one in b raises both k and n.
"""

from functools import cache

import sympy as sp

from symgeo.integration.terms import Moment, Term, is_count, polynomial_coefficients
from symgeo.simplify.calculus import differentiate

_MAX_ORDER = 12
_B, _C = sp.Dummy("b", real=True), sp.Dummy("c", positive=True)


def integrate(term: Term) -> Moment | None:
    t, sums, region = term.t, term.bases(sp.Add), term.region
    if term.lo not in (0, -sp.oo) or term.hi is not sp.oo or len(sums) != 1:
        return None
    exponents, coefficients = term.exponents(t, sums[0]), polynomial_coefficients(sums[0], t, region)
    if exponents is None or coefficients is None or len(coefficients) != 5 or coefficients[1::2] != [0, 0]:
        return None
    k, n, lead = exponents[0] / 2, -exponents[1], coefficients[4]
    b, c = coefficients[2] / lead, coefficients[0] / lead
    if not (is_count(k) and is_count(n) and k < 2 * n <= 2 * _MAX_ORDER) or region.sign(c) != 1:
        return None
    rootless = b + 2 * sp.sqrt(c) if region.sign(4 * c - b**2) != 1 else 4 * c - b**2
    if region.sign(rootless) != 1:
        return None
    value = _integral(int(k), int(n)).xreplace({_B: b, _C: c}) / lead**n
    return Moment(value if term.lo == 0 else 2 * value, (c, rootless), ("residues",))


@cache
def _integral(k: int, n: int) -> sp.Expr:
    if n == 1:
        return sp.pi / (2 * sp.sqrt(_B + 2 * sp.sqrt(_C))) / (1 if k else sp.sqrt(_C))
    if k <= n:
        return -differentiate(_integral(max(k - 1, 0), n - 1), _B if k else _C) / (n - 1)
    # The substitution t -> sqrt(c)/t turns a high power into a low one.
    return _integral(2 * n - 1 - k, n) * sp.sqrt(_C) ** (2 * k + 1 - 2 * n)
