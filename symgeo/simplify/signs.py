"""Prove the sign of an expression on a domain.

There are two questions. The weak sign 1 means "never negative", so a square has it, and so has a count that starts
at 0. The strict sign 1 means "positive at every point". Only a continuous variable of integration may have
exceptional values there, since a null set of them changes no integral.

Each bounded quantity is written as a rational function of a new positive variable, and the coefficients then show the
sign.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import NamedTuple, Protocol

import sympy as sp

from symgeo.algebra.constants import enclosure, sign_of
from symgeo.algebra.polynomials import to_rational
from symgeo.functions.table import BY_CLASS
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.fractions import Field, Polynomial, TooManyTerms, factors


class ValueRange(NamedTuple):
    """An interval that holds the values of a quantity. When ``closed``, they may reach its finite ends."""

    lo: sp.Expr = -sp.oo
    hi: sp.Expr = sp.oo
    closed: bool = False


class _Ranges(Protocol):
    """A range (lo, hi, integer) for each symbol, expressions that are positive, and the variables of integration."""

    @property
    def ranges(self) -> tuple[tuple[sp.Symbol, tuple[sp.Expr, sp.Expr, bool]], ...]: ...
    @property
    def positive(self) -> tuple[sp.Expr, ...]: ...
    @property
    def integrated(self) -> frozenset[sp.Symbol]: ...
    def __hash__(self) -> int: ...


_ZERO, _ONE = sp.S.Zero, sp.S.One
_ANY, _POSITIVE = ValueRange(), ValueRange(_ZERO)
_POSITIVE_ON_POSITIVES = (sp.gamma, sp.beta, sp.lowergamma)
_POSITIVE_ON_POSITIVE_LAST = (sp.besselk, sp.uppergamma, sp.expint)
_MAX_SHORT_TERMS = 25
_MAX_CORNERS = 256


@lru_cache(maxsize=20_000)
def sign(expr: sp.Expr, region: _Ranges, strict: bool) -> int | None:
    """Return 1 or -1, 0 for an expression that is zero throughout, or None where nothing is proved."""
    if expr.has(sp.polygamma) and (expr.free_symbols or not strict):
        return None  # slow to evaluate, and no rule depends on its sign
    if expr.is_number:
        return _sign_of_number(expr)
    if expr.is_Mul:
        return _product([sign(factor, region, strict) for factor in expr.args])
    if expr.is_Pow and expr.exp.is_Integer:
        if expr.exp.is_odd:
            return sign(expr.base, region, strict)
        return 1 if not strict or is_nonzero(expr.base, region) else None
    if expr.is_Add:
        sides = {sign(term, region, False) for term in expr.args}
        if sides in ({1}, {-1}) and (not strict or any(sign(term, region, True) for term in expr.args)):
            return sides.pop()
        if expr.has(sp.oo, -sp.oo):
            return None
    try:
        return _sign_by_algebra(expr, region, strict)
    except (TooManyTerms, ZeroDivisionError):
        return None


@lru_cache(maxsize=20_000)
def is_nonzero(expr: sp.Expr, region: _Ranges) -> bool:
    """Tell whether an expression is proved to have no zero, though it may have either sign."""
    return all(sign(factor, region, True) or _avoids_zero(factor, region) for factor in vanishing_factors(expr))


@lru_cache(maxsize=20_000)
def vanishing_factors(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    """Return irreducible expressions such that ``expr`` is finite and not zero wherever all of them are."""
    if expr.is_Mul or expr.is_Pow or isinstance(expr, sp.Abs | sp.sign):
        parts = expr.args if expr.is_Mul else expr.args[:1]
        return tuple(dict.fromkeys(factor for part in parts for factor in vanishing_factors(part)))
    if not expr.is_Add or expr.is_number or expr.has(sp.oo, -sp.oo, sp.zoo, sp.nan):
        return (expr,)
    try:
        field = Field([expr])
        fraction = field.fraction(expr)
        found = [field.expression(part) for part, _ in factors(fraction)[1]] if fraction else [_ZERO]
    except (TooManyTerms, ZeroDivisionError):
        return (expr,)
    return tuple(dict.fromkeys(f for part in found for f in ((part,) if part.is_Add else vanishing_factors(part))))


def _avoids_zero(factor: sp.Expr, region: _Ranges) -> bool:
    """Tell whether an irreducible factor divides a constraint, or is zero for few values of an integrated variable."""
    if any(factor in vanishing_factors(c) for c in region.positive if c.free_symbols >= factor.free_symbols):
        return True
    for x in factor.free_symbols & region.integrated:
        if factor.is_polynomial(x):
            field = Field([factor])
            coefficients = field.coefficients(field.fraction(factor).top, x)
            if any(is_nonzero(field.expression(c), region) for c in reversed(coefficients) if not c.is_zero()):
                return True
    return False


def _sign_of_number(number: sp.Expr) -> int | None:
    if number in (sp.oo, -sp.oo):
        return 1 if number is sp.oo else -1
    with suppress_refusal():  # of a number that is not real
        return None if number.has(sp.Integral, sp.Sum) else sign_of(number)
    return None


def _product(signs: list[int | None]) -> int | None:
    known = [s for s in signs if s is not None]
    return math.prod(known) if len(known) == len(signs) or 0 in known else None


def _sign_by_algebra(expr: sp.Expr, region: _Ranges, strict: bool) -> int | None:
    constraints = [c for c in region.positive if c.free_symbols & expr.free_symbols]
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
        bases = [field.expression(part) ** (2 - n % 2) for part, n in parts if strict or n % 2]
        if expr not in bases:
            return _product([_sign_of_number(number), *(sign(base, region, strict) for base in bases)])
    polynomial = fraction.top * fraction.bottom
    side = _sign_on_box(expr, region, strict) or next(filter(None, _by_roots(field, polynomial, region, strict)), None)
    if side is None and strict and all(_avoids_zero(factor, region) for factor in vanishing_factors(expr)):
        return sign(expr, region, False)
    return side


def _sign_on_box(expr: sp.Expr, region: _Ranges, strict: bool) -> int | None:
    formulas: dict[sp.Expr, sp.Expr] = {}
    positive: dict[sp.Expr, ValueRange] = {}

    def define(leaf: sp.Expr) -> sp.Expr | None:
        if leaf not in formulas and leaf not in positive:
            lo, hi, _ = bounds = _bounds(leaf, region, strict)
            if (lo, hi) == _POSITIVE[:2]:
                positive[leaf] = bounds
            elif (lo, hi) != _ANY[:2]:
                positive[t := sp.Dummy()] = bounds
                formulas[leaf] = lo + t if hi is sp.oo else hi - t if lo is -sp.oo else (lo + hi * t) / (1 + t)
        return formulas.get(leaf)

    field = Field([expr], define)
    fraction = field.fraction(expr)
    sides = (fraction.top, fraction.bottom)
    signed = [i for i, generator in enumerate(field.generators) if generator not in positive]
    side = _product([_common_sign(polynomial, signed) for polynomial in sides])
    if not strict or side is None:
        return side
    # Where a variable is 0 or infinite, only the terms of the lowest or the highest degree in it are left.
    degrees = {i: [0] for i in signed if not _avoids_zero(field.generators[i], region)}
    for i, generator in enumerate(field.generators):
        lo, hi, closed = positive.get(generator, _ANY)
        if closed:
            degrees[i] = [0] if lo.is_infinite or hi.is_infinite else [0, max(int(p.degrees()[i]) for p in sides)]
    if math.prod(map(len, degrees.values())) > _MAX_CORNERS:
        return None
    faces = ({tuple(int(powers[i]) for i in degrees) for powers in polynomial.monoms()} for polynomial in sides)
    return side if all(face.issuperset(product(*degrees.values())) for face in faces) else None


def _common_sign(polynomial: Polynomial, signed: list[int]) -> int | None:
    if any(powers[i] % 2 for powers in polynomial.monoms() for i in signed):
        return None
    signs = {1 if c > 0 else -1 for c in polynomial.coeffs()}
    return signs.pop() if len(signs) == 1 else None


def _by_roots(field: Field, polynomial: Polynomial, region: _Ranges, strict: bool) -> Iterator[int | None]:
    """Yield the signs that follow from a lack of real roots: of a quadratic, of a surd, or by Sturm's theorem."""
    if len(polynomial) > _MAX_SHORT_TERMS:
        return
    used = {g: degree for g, degree in zip(field.generators, polynomial.degrees(), strict=False) if degree}
    if (generator := next((g for g in used if used[g] == 2), None)) is not None:
        c, b, a = field.coefficients(polynomial, generator)
        if not b.is_zero() and sign(field.expression(4 * a * c - b * b), region, strict) == 1:
            yield sign(field.expression(a), region, strict)
    roots = [g for g in used if g.is_Pow and g.exp is sp.S.Half and g.free_symbols]
    if len(roots) == 1 and used[roots[0]] == 1:
        a, b = map(field.expression, field.coefficients(polynomial, roots[0]))
        if a != 0 and (larger := sign(sp.expand(a**2 - b**2 * roots[0].base), region, strict)):
            yield sign(a if larger == 1 else b, region, strict)
    if len(used) == 1 and (x := next(iter(used))).is_Symbol and used[x] > 1:
        lo, hi = (end if end.is_Rational else None for end in symbol_bounds(x, region)[:2])
        poly = sp.Poly(field.expression(polynomial), x)
        if not poly.count_roots(lo, hi):
            yield int(sp.sign(poly.eval(next((end for end in (lo, hi) if end is not None), 0))))


@lru_cache(maxsize=20_000)
def symbol_bounds(symbol: sp.Symbol, region: _Ranges) -> ValueRange:
    """Return the range of a symbol, narrowed by the constraints that compare it with a rational number."""
    lo, hi, integer = dict(region.ranges).get(symbol, _POSITIVE if symbol.is_positive else _ANY)
    for constraint in region.positive:
        offset, rest = constraint.as_coeff_Add()
        slope, rest = rest.as_coeff_Mul()
        if rest == symbol and offset.is_Rational and slope.is_Rational:
            edge = -offset / slope
            if slope > 0 and lo.is_Number:
                lo = max(lo, edge // 1 + 1 if integer else edge)
            elif slope < 0 and hi.is_Number:
                hi = min(hi, -(-edge // 1) - 1 if integer else edge)
    return ValueRange(lo, hi, integer)


def _bounds(leaf: sp.Expr, region: _Ranges, strict: bool) -> ValueRange:
    """Return the bounds of a symbol, a power or a function. Only strict ones tell truly whether they are closed."""
    if leaf.is_Symbol:
        return symbol_bounds(leaf, region)
    if leaf.is_number and _sign_of_number(leaf):
        low, high = enclosure(leaf)
        return _ANY if low is None or high is None else ValueRange(to_rational(low), to_rational(high))
    if leaf.is_Pow or isinstance(leaf, sp.exp):
        base, exponent = leaf.as_base_exp() if not leaf.is_Pow else leaf.args
        if sign(base, region, strict) != 1:
            return _ANY
        growth = _product([sign(base - 1, region, False), sign(exponent, region, False)])
        closed = strict and bool(growth) and not (is_nonzero(base - 1, region) and is_nonzero(exponent, region))
        if closed and growth == -1:
            return ValueRange(_ZERO, sp.Integer(2))
        return (
            ValueRange(_ONE, sp.oo, closed) if growth == 1 else ValueRange(_ZERO, _ONE) if growth == -1 else _POSITIVE
        )
    return _bounds_of_function(leaf, region, strict) if leaf.is_Function and not leaf.is_Piecewise else _ANY


def _bounds_of_function(leaf: sp.Expr, region: _Ranges, strict: bool) -> ValueRange:
    kind, last = leaf.func, leaf.args[-1]

    def are_positive(*expressions: sp.Expr) -> bool:
        return all(sign(expr, region, strict) == 1 for expr in expressions)

    if kind in (sp.sin, sp.cos):
        reach = sp.pi if kind is sp.sin else sp.pi / 2
        if are_positive(reach - last, last + sp.pi - reach):
            return ValueRange(_ZERO, sp.Integer(2) if strict else _ONE)
        return ValueRange(-_ONE, _ONE, True)
    if (entry := BY_CLASS.get(kind)) and (entry.direction or kind in (sp.atanh, sp.log)):  # these two rise where real
        (lo, hi), root = entry.bounds, _ONE if kind is sp.log else _ZERO
        side = sign(last - root, region, strict) if entry.direction >= 0 and kind(root) == 0 else None
        return ValueRange(_ZERO if side == 1 else lo, _ZERO if side == -1 else hi)
    if kind is sp.cosh or (kind is sp.zeta and len(leaf.args) == 1 and are_positive(last - 1)):
        return ValueRange(_ONE, sp.oo, kind is sp.cosh)
    if kind in (sp.Abs, sp.sech):
        return ValueRange(_ZERO, sp.oo, strict and kind is sp.Abs and not is_nonzero(last, region))
    if not all(isinstance(argument, sp.Expr) for argument in leaf.args):
        return _ANY
    needed = {
        sp.factorial: [last + 1],
        sp.binomial: [last + 1, leaf.args[0] + 1, leaf.args[0] - last + 1],
        sp.besseli: [leaf.args[0] + 1, last] if leaf.args[0] != 0 else [],
        sp.zeta: [leaf.args[0] - 1, last],
        sp.polylog: [last, 1 - last],
        **dict.fromkeys(_POSITIVE_ON_POSITIVES, leaf.args),
        **dict.fromkeys(_POSITIVE_ON_POSITIVE_LAST, (last,)),
    }.get(kind)
    return _POSITIVE if needed is not None and are_positive(*needed) else _ANY
