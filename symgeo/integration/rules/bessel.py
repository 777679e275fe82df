"""Kernels that give Bessel functions: exp(-b*t - c/t) on the half line, and exp(k*cos(t)) on the circle."""

from math import comb

import sympy as sp

from symgeo.integration.terms import Moment, Term, is_count
from symgeo.simplify.calculus import differentiate

_MAX_ORDER = 6


def integrate_half_line(term: Term) -> Moment | None:
    t = term.t
    exponents = term.exponents(t, sp.log(t), sp.exp(t), sp.exp(1 / t))
    if (term.lo, term.hi) != (0, sp.oo) or exponents is None or not is_count(exponents[1]) or 0 in exponents[2:]:
        return None
    order, b, c = sp.Dummy(real=True), -exponents[2], -exponents[3]
    value = 2 * (c / b) ** (order / 2) * sp.besselk(order, 2 * sp.sqrt(b * c))
    for _ in range(exponents[1]):
        value = differentiate(value, order)
    return Moment(value.xreplace({order: sp.expand(exponents[0] + 1)}), (b, c), ("Bessel kernel",))


def integrate_truncated(term: Term) -> Moment | None:
    """For a power that is half an odd number, the kernel has an antiderivative in error functions."""
    t, region = term.t, term.region
    exponents = term.exponents(t, sp.exp(t), sp.exp(1 / t))
    if exponents is None or not (k := exponents[0] + sp.S.Half).is_Integer or 0 in exponents[1:] or abs(k) > _MAX_ORDER:
        return None
    ends = [(side, end) for side, end in ((1, term.lo), (-1, term.hi)) if end not in (0, sp.oo)]
    if any(region.sign(e) != 1 for e in (-exponents[1], -exponents[2], *(end for _, end in ends))):
        return None
    b, c = sp.symbols("b c", cls=sp.Dummy, positive=True)

    def beyond(end: sp.Expr, side: int) -> sp.Expr:
        """The integral from the end up to infinity, or down to 0."""
        near, far, growth = sp.sqrt(b * end), sp.sqrt(c / end), sp.exp(2 * sp.sqrt(b * c))
        return sp.sqrt(sp.pi / b) / 2 * (sp.erfc(side * (near - far)) / growth + side * sp.erfc(near + far) * growth)

    value = beyond(term.hi, -1) if term.lo == 0 else sp.Add(*(side * beyond(end, 1) for side, end in ends))
    for _ in range(abs(k)):
        value = -differentiate(value, b if k > 0 else c)
    rates = {b: -exponents[1], c: -exponents[2]}
    return Moment(value.xreplace(rates), tuple(rates.values()), ("Bessel kernel",))


def integrate_circle(term: Term) -> Moment | None:
    t = term.t
    exponents = term.exponents(sp.cos(t), sp.sin(t), sp.exp(sp.cos(t)))
    if (term.lo, term.hi) != (-sp.pi, sp.pi) or exponents is None or not all(map(is_count, exponents[:2])):
        return None
    cosines, (pairs, odd), k = int(exponents[0]), divmod(int(exponents[1]), 2), exponents[2]

    def cosine_moment(m: int) -> sp.Expr:
        return 2 * sp.pi * sp.Add(*(comb(m, i) * sp.besseli(abs(m - 2 * i), k) for i in range(m + 1))) / 2**m

    value = sp.Add(*((-1) ** i * comb(pairs, i) * cosine_moment(cosines + 2 * i) for i in range(pairs + 1) if not odd))
    return Moment(value, (), ("trigonometric polynomial" if k == 0 else "von Mises kernel",))
