"""Prove the sign of an expression on a domain.

A sign is generic: it holds everywhere but on a set of lower dimension, so a square counts as positive. Each bounded
quantity is written as a rational function of a new positive variable, and the coefficients then show the sign.
"""

import math
from functools import lru_cache
from typing import Protocol

import sympy as sp

from symgeo.algebra.constants import enclosure, sign_of
from symgeo.algebra.polynomials import to_rational
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.fractions import Field, Polynomial, TooManyTerms, factors

Bounds = tuple[sp.Expr, sp.Expr]

_ANY: Bounds = (-sp.oo, sp.oo)
_POSITIVE: Bounds = (sp.S.Zero, sp.oo)
_POSITIVE_ON_POSITIVES = (sp.gamma, sp.beta, sp.lowergamma, sp.polylog)
_POSITIVE_ON_POSITIVE_LAST = (sp.besselk, sp.uppergamma, sp.expint)


class Region(Protocol):
    """A range (lo, hi, integer) for each symbol, and expressions that are positive."""

    @property
    def ranges(self) -> tuple[tuple[sp.Symbol, tuple[sp.Expr, sp.Expr, bool]], ...]: ...
    @property
    def positive(self) -> tuple[sp.Expr, ...]: ...
    def __hash__(self) -> int: ...


@lru_cache(maxsize=20_000)
def sign(expr: sp.Expr, domain: Region) -> int | None:
    """Return 1, -1 or 0, or None where the sign varies or cannot be proved."""
    if expr.has(sp.polygamma):
        return None  # slow to evaluate, and no rule depends on its sign
    if expr.is_number:
        return _sign_of_number(expr)
    if expr.is_Mul:
        return _product([sign(factor, domain) for factor in expr.args])
    if expr.is_Pow and expr.exp.is_Integer:
        return 1 if expr.exp.is_even else sign(expr.base, domain)
    if expr.is_Add:
        signs = {sign(term, domain) for term in expr.args}
        if signs in ({1}, {-1}):
            return signs.pop()
        if expr.has(sp.oo, -sp.oo):
            return None
    try:
        return _sign_by_algebra(expr, domain)
    except (TooManyTerms, ZeroDivisionError):
        return None


def _sign_of_number(number: sp.Expr) -> int | None:
    if number in (sp.oo, -sp.oo):
        return 1 if number is sp.oo else -1
    with suppress_refusal():  # of a number that is not real
        return None if number.has(sp.Integral, sp.Sum) else sign_of(number)
    return None


def _product(signs: list[int | None]) -> int | None:
    known = [s for s in signs if s is not None]
    return math.prod(known) if len(known) == len(signs) else None


def _sign_by_algebra(expr: sp.Expr, domain: Region) -> int | None:
    constraints = [c for c in domain.positive if c.free_symbols & expr.free_symbols]
    field = Field([expr, *constraints])
    fraction = field.fraction(expr)
    if not fraction:
        return 0
    for constraint in constraints:
        ratio = fraction / field.fraction(constraint)
        if len(ratio.top) == len(ratio.bottom) == 1 and not field.quotient(ratio).free_symbols:
            return _sign_of_number(field.quotient(ratio))
    number, parts = factors(fraction)
    if len(parts) != 1 or parts[0][1] != 1:
        return _product([_sign_of_number(number), *(sign(field.expression(p), domain) for p, n in parts if n % 2)])
    return _sign_on_box(expr, domain) or _sign_of_quadratic(field, fraction.top * fraction.bottom, domain)


def _sign_on_box(expr: sp.Expr, domain: Region) -> int | None:
    formulas: dict[sp.Expr, sp.Expr] = {}
    positive: set[sp.Expr] = set()

    def define(leaf: sp.Expr) -> sp.Expr | None:
        if leaf not in formulas and leaf not in positive:
            lo, hi = _bounds(leaf, domain)
            if (lo, hi) == _POSITIVE:
                positive.add(leaf)
            elif (lo, hi) != _ANY:
                positive.add(t := sp.Dummy())
                formulas[leaf] = lo + t if hi is sp.oo else hi - t if lo is -sp.oo else (lo + hi * t) / (1 + t)
        return formulas.get(leaf)

    field = Field([expr], define)
    fraction = field.fraction(expr)
    signed = [i for i, generator in enumerate(field.generators) if generator not in positive]
    return _product([_common_sign(fraction.top, signed), _common_sign(fraction.bottom, signed)])


def _common_sign(polynomial: Polynomial, signed: list[int]) -> int | None:
    if any(powers[i] % 2 for powers in polynomial.monoms() for i in signed):
        return None
    signs = {1 if c > 0 else -1 for c in polynomial.coeffs()}
    return signs.pop() if len(signs) == 1 else None


def _sign_of_quadratic(field: Field, polynomial: Polynomial, domain: Region) -> int | None:
    """A quadratic with no real root has the sign of its leading coefficient."""
    for generator, degree in zip(field.generators, polynomial.degrees(), strict=False):
        if degree == 2 and len(polynomial) <= 25:
            c, b, a = field.coefficients(polynomial, generator)
            if not b.is_zero() and sign(field.expression(4 * a * c - b * b), domain) == 1:
                return sign(field.expression(a), domain)
            return None
    return None


def _bounds(leaf: sp.Expr, domain: Region) -> Bounds:
    """Return an open interval that holds the generic values of a symbol, a power or a function."""
    if leaf.is_Symbol:
        if leaf not in dict(domain.ranges):
            return _POSITIVE if leaf.is_positive else _ANY
        lo, hi, integer = dict(domain.ranges)[leaf]
        return (lo - sp.S.Half if integer and lo.is_positive else lo), hi
    if leaf.is_number and _sign_of_number(leaf):
        low, high = enclosure(leaf)
        return _ANY if low is None or high is None else (to_rational(low), to_rational(high))
    if leaf.is_Pow or isinstance(leaf, sp.exp):
        base, exponent = leaf.as_base_exp() if not leaf.is_Pow else leaf.args
        if sign(base, domain) != 1:
            return _ANY
        growth = _product([sign(base - 1, domain), sign(exponent, domain)])
        return (sp.S.One, sp.oo) if growth == 1 else (sp.S.Zero, sp.S.One) if growth == -1 else _POSITIVE
    return _bounds_of_function(leaf, domain) if leaf.is_Function and not leaf.is_Piecewise else _ANY


def _bounds_of_function(leaf: sp.Expr, domain: Region) -> Bounds:
    kind, last = leaf.func, leaf.args[-1]
    if kind in (sp.sin, sp.cos):
        reach = sp.pi if kind is sp.sin else sp.pi / 2
        inside = sign(reach - last, domain) == 1 and sign(last + sp.pi - reach, domain) == 1
        return (sp.S.Zero if inside else -sp.S.One), sp.S.One
    if kind in (sp.tanh, sp.erf, sp.sinh, sp.asinh, sp.atanh, sp.atan, sp.log):
        side = sign(last - 1 if kind is sp.log else last, domain)
        top = {sp.tanh: sp.S.One, sp.erf: sp.S.One, sp.atan: sp.pi / 2}.get(kind, sp.oo)
        return (sp.S.Zero if side == 1 else -top), (sp.S.Zero if side == -1 else top)
    if kind is sp.erfc:
        return sp.S.Zero, sp.Integer(2)
    if kind is sp.cosh or (kind is sp.zeta and len(leaf.args) == 1 and sign(last - 1, domain) == 1):
        return sp.S.One, sp.oo
    if kind in (sp.Abs, sp.sech):
        return _POSITIVE
    needed = {
        sp.factorial: [last + 1],
        sp.binomial: [last + 1, leaf.args[0] + 1, leaf.args[0] - last + 1],
        sp.besseli: [leaf.args[0] + 1, last] if leaf.args[0] != 0 else [],
        sp.zeta: [leaf.args[0] - 1, last],
        **dict.fromkeys(_POSITIVE_ON_POSITIVES, leaf.args),
        **dict.fromkeys(_POSITIVE_ON_POSITIVE_LAST, (last,)),
    }.get(kind)
    return _POSITIVE if needed is not None and all(sign(e, domain) == 1 for e in needed) else _ANY
