"""Rational functions whose variables are SymPy expressions, computed with FLINT.

SymPy's own ``cancel`` and ``factor`` take a hundred times as long in several variables.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import flint
import sympy as sp

from symgeo.algebra.polynomials import to_rational
from symgeo.errors import SymgeoError

Polynomial = Any  # flint.fmpq_mpoly
Definition = Callable[[sp.Expr], sp.Expr | None]

# FLINT cannot be interrupted, so work that would take long is refused before it starts.
_MAX_PRODUCT_SIZE = 300_000
_MAX_FACTORED_TERMS = 3_000
_MAX_DEGREE = 400
_MAX_MONOMIAL_DEGREE = 100_000


class TooManyTerms(SymgeoError):
    def __init__(self) -> None:
        super().__init__("An expression is too large to expand. Fix some of the parameters, or simplify the density.")


@dataclass(frozen=True)
class Fraction:
    """A quotient of coprime polynomials."""

    top: Polynomial
    bottom: Polynomial

    def __add__(self, other: "Fraction") -> "Fraction":
        if self.bottom == other.bottom:
            return _reduced(self.top + other.top, self.bottom)
        common = self.bottom.gcd(other.bottom)
        left, right = self.bottom / common, other.bottom / common
        return _reduced(_times(self.top, right) + _times(other.top, left), _times(left, other.bottom))

    def __neg__(self) -> "Fraction":
        return Fraction(-self.top, self.bottom)

    def __sub__(self, other: "Fraction") -> "Fraction":
        return self + -other

    def __mul__(self, other: "Fraction") -> "Fraction":
        return _reduced(_times(self.top, other.top), _times(self.bottom, other.bottom))

    def __truediv__(self, other: "Fraction") -> "Fraction":
        return self * other**-1

    def __pow__(self, exponent: int) -> "Fraction":
        if exponent >= 0:
            return Fraction(_power(self.top, exponent), _power(self.bottom, exponent))
        if not self:
            raise ZeroDivisionError
        return Fraction(self.bottom, self.top) ** -exponent

    def __bool__(self) -> bool:
        return not self.top.is_zero()


def _reduced(top: Polynomial, bottom: Polynomial) -> Fraction:
    if bottom.is_one():
        return Fraction(top, bottom)
    common = top.gcd(bottom)
    common *= (bottom / common).leading_coefficient()
    return Fraction(top / common, bottom / common)


def _times(left: Polynomial, right: Polynomial) -> Polynomial:
    if len(left) * len(right) > _MAX_PRODUCT_SIZE:
        raise TooManyTerms
    return left * right


def _power(base: Polynomial, exponent: int) -> Polynomial:
    if len(base) <= 1 or exponent <= 1:
        return base**exponent
    half = _power(base, exponent // 2)
    return _times(_times(half, half), base ** (exponent % 2))


def _is_arithmetic(expr: sp.Expr) -> bool:
    if expr.is_Pow:
        return bool(expr.exp.is_Integer) and abs(expr.exp) <= (
            _MAX_DEGREE if expr.base.is_Add else _MAX_MONOMIAL_DEGREE
        )
    return bool(expr.is_Add or expr.is_Mul or expr.is_Rational)


def leaves(expressions: Iterable[sp.Expr], define: Definition = lambda leaf: None) -> list[sp.Expr]:
    """Return the parts that arithmetic cannot take apart. ``define`` may give a formula for a part."""
    found, seen, pending = [], set(), list(expressions)
    while pending:
        expr = pending.pop()
        if expr in seen:
            continue
        seen.add(expr)
        if _is_arithmetic(expr):
            pending.extend(expr.args)
        elif (formula := define(expr)) is not None:
            pending.append(formula)
        else:
            found.append(expr)
    return found


class Field:
    """The rational functions of the leaves of some expressions."""

    def __init__(self, expressions: Iterable[sp.Expr], define: Definition = lambda leaf: None) -> None:
        self.generators = sorted(leaves(expressions, define), key=sp.default_sort_key)
        self._define = define
        self._context = flint.fmpq_mpoly_ctx.get(("g", max(len(self.generators), 1)), "lex")
        self._one = self._context.constant(1)
        self._known = {g: self.whole(self._context.gen(i)) for i, g in enumerate(self.generators)}

    def whole(self, polynomial: Polynomial) -> Fraction:
        return Fraction(polynomial, self._one)

    def monomial(self, exponents: Sequence[int]) -> Polynomial:
        return self._context.from_dict({tuple(exponents): 1})

    def fraction(self, expr: sp.Expr) -> Fraction:
        if expr not in self._known:
            self._known[expr] = self._converted(expr)
        return self._known[expr]

    def _converted(self, expr: sp.Expr) -> Fraction:
        if expr.is_Rational:
            return self.whole(self._context.constant(flint.fmpq(expr.p, expr.q)))
        if not _is_arithmetic(expr):
            return self.fraction(self._define(expr))
        if expr.is_Pow:
            return self.fraction(expr.base) ** int(expr.exp)
        result, *others = map(self.fraction, expr.args)
        for other in others:
            result = result + other if expr.is_Add else result * other
        return result

    def expression(self, polynomial: Polynomial) -> sp.Expr:
        """Return a polynomial as a sum of monomials in the generators."""
        return sp.Add(
            *(
                sp.Mul(to_rational(c), *(g ** int(n) for g, n in zip(self.generators, powers, strict=False) if n))
                for powers, c in polynomial.terms()
            )
        )

    def quotient(self, fraction: Fraction) -> sp.Expr:
        return self.expression(fraction.top) / self.expression(fraction.bottom)

    def split(self, polynomial: Polynomial, indices: Sequence[int], *, by_presence: bool = False) -> list[Polynomial]:
        """Group the terms by their exponents of some generators, or only by whether they have any of those."""
        groups: dict[object, dict[tuple[int, ...], Any]] = {}
        for exponents, coefficient in polynomial.terms():
            label = tuple(exponents[i] for i in indices)
            groups.setdefault(any(label) if by_presence else label, {})[exponents] = coefficient
        return [self._context.from_dict(terms) for terms in groups.values()]

    def coefficients(self, polynomial: Polynomial, generator: sp.Expr) -> list[Polynomial]:
        """Return the coefficients of the powers of one generator, lowest first."""
        step, result = self.fraction(generator).top, []
        while not polynomial.is_zero():
            polynomial, remainder = divmod(polynomial, step)
            result.append(remainder)
        return result


def factors(fraction: Fraction) -> tuple[sp.Rational, list[tuple[Polynomial, int]]]:
    """Return a number, and irreducible polynomials with their exponents. A huge polynomial is left whole."""
    number, found = sp.S.One, []
    for polynomial, side in ((fraction.top, 1), (fraction.bottom, -1)):
        if len(polynomial) > _MAX_FACTORED_TERMS or (len(polynomial) > 1 and polynomial.total_degree() > _MAX_DEGREE):
            found.append((polynomial, side))
            continue
        content, parts = polynomial.factor()
        number *= to_rational(content) ** side
        found.extend((part, side * int(count)) for part, count in parts)
    return number, found
