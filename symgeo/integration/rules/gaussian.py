"""The Gaussian kernel: t**n * exp(-a*t**2 + b*t) on any interval, and with one error function on the whole line."""

import sympy as sp

from symgeo.integration.terms import Moment, Term, is_count, linear_parts

_RULES = ("Gaussian kernel",)


def integrate(term: Term) -> Moment | None:
    t, skews = term.t, [*term.bases(sp.erf), *term.bases(sp.erfc)]
    exponents = term.exponents(t, sp.exp(t**2), sp.exp(t), *skews)
    if exponents is None or not is_count(exponents[0]) or exponents[1] == 0:
        return None
    n, a, b = int(exponents[0]), -exponents[1], exponents[2]
    if not skews:
        side = term.region.sign(a) if term.lo.is_finite and term.hi.is_finite else 1
        return Moment(_moments(n, a, b, term.lo, term.hi, side == -1)[n], (side * a,), _RULES) if side else None
    line = linear_parts(skews[0].args[0], t, term.region)
    if exponents[3:] != [1] or line is None or (term.lo, term.hi) != (-sp.oo, sp.oo):
        return None
    value = _skewed(n, a, b, *line)
    return Moment(value if skews[0].func is sp.erf else _moments(n, a, b)[n] - value, (a,), _RULES)


def _moments(
    n: int, a: sp.Expr, b: sp.Expr, lo: sp.Expr = -sp.oo, hi: sp.Expr = sp.oo, grows: bool = False
) -> list[sp.Expr]:
    """Return the integrals for each power up to n, by parts. The kernel ``grows`` if a is negative."""
    ends = [(side, end) for side, end in ((-1, lo), (1, hi)) if not end.is_infinite]
    erf, root = (sp.erfi, sp.sqrt(-a)) if grows else (sp.erf, sp.sqrt(a))
    share = 1 - sp.Add(*(1 - side * erf(root * (end - b / (2 * a))) for side, end in ends)) / 2
    values = [sp.sqrt(sp.pi) / root * sp.exp(b**2 / (4 * a)) * share]
    for k in range(n):
        boundary = sp.Add(*(side * end**k * sp.exp(b * end - a * end**2) for side, end in ends))
        values.append((b * values[k] + k * values[k - 1] - boundary) / (2 * a))
    return values


def _skewed(n: int, a: sp.Expr, b: sp.Expr, c: sp.Expr, d: sp.Expr) -> sp.Expr:
    """Return the integral with the factor erf(c*t + d), whose derivative is another Gaussian."""
    slopes = [2 * c / sp.sqrt(sp.pi) * sp.exp(-(d**2)) * m for m in _moments(n, a + c**2, b - 2 * c * d)]
    values = [_moments(0, a, b)[0] * sp.erf((c * b / (2 * a) + d) / sp.sqrt(1 + c**2 / a))]
    for k in range(n):
        values.append((b * values[k] + k * values[k - 1] + slopes[k]) / (2 * a))
    return values[n]
