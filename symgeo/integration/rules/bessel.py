"""Kernels that give Bessel functions: exp(-b*t - c/t) on the half line, and exp(k*cos(t)) on the circle."""

from math import comb

import sympy as sp

from symgeo.integration.terms import Moment, Term, is_count
from symgeo.simplify.calculus import differentiate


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
