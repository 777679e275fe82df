"""Taylor jets of analytic expressions, with their remainders kept as unknown functions."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra import polynomials
from symgeo.algebra.constants import sign_of
from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import TooLarge, exponents, ring, select_terms, variables_of, widen
from symgeo.errors import SymgeoError
from symgeo.functions.table import analytic_margin

MAX_UNKNOWNS = 400
# Larger expansions give up their exact shape, and keep only their jet and the monomials of the rest.
_EXACT_TERMS = 3000

ARGUMENT = sp.Dummy("z", real=True)
_RECIPROCALS = {sp.sec: sp.cos, sp.csc: sp.sin, sp.cot: sp.tan, sp.sech: sp.cosh, sp.csch: sp.sinh, sp.coth: sp.tanh}


class NotAnalytic(SymgeoError):
    """An expression is not known to be analytic at the point."""


class Unknown(NamedTuple):
    """An extra variable: the irrational `constant`, or else some analytic function of the coordinates `arguments`."""

    constant: sp.Expr | None
    arguments: frozenset[int] = frozenset()


class Lift:
    """Write analytic expressions as exact polynomials in ``symbols - point`` and in further variables.

    A function f(u) becomes its Taylor polynomial below `order`, plus ``(u - u0)**order`` times a new variable that
    stands for an analytic function. Each irrational or symbolic constant is a variable too. ``unknowns[k]`` describes
    variable ``len(symbols) + k``. The ring grows as they appear: `widen` brings an earlier result up to date.
    The symbols in `functions` stand for arbitrary analytic functions.
    """

    def __init__(
        self, symbols: Sequence[sp.Symbol], point: Sequence[sp.Expr], order: int, functions: Iterable[sp.Symbol] = ()
    ) -> None:
        self.symbols, self.point, self.order = tuple(symbols), tuple(point), order
        self.dimension = len(self.symbols)
        self.unknowns: list[Unknown] = []
        self.truncated = False
        self._known = {symbol: self.new_function(range(self.dimension)) for symbol in functions}
        self.varying = {*self.symbols, *self._known}
        for i, (symbol, value) in enumerate(zip(self.symbols, self.point, strict=True)):
            self._known[symbol] = self.add([self._convert(value), ring(self.size).gen(i)])

    def change_coordinates(self, images: Sequence[fmpq_mpoly]) -> None:
        """Put `images` for the offsets from the point. Call this before any expression is converted."""
        for symbol, value, image in zip(self.symbols, self.point, images, strict=True):
            self._known[symbol] = self.add([self._convert(value), image])

    @property
    def size(self) -> int:
        return self.dimension + len(self.unknowns)

    def widen(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        return widen(poly, self.size)

    def add(self, polys: Sequence[fmpq_mpoly]) -> fmpq_mpoly:
        return polynomials.add_all([self.widen(poly) for poly in polys])

    def multiply(self, polys: Sequence[fmpq_mpoly]) -> fmpq_mpoly:
        return polynomials.multiply_all([self.widen(poly) for poly in polys])

    def polynomial(self, expression: sp.Expr) -> fmpq_mpoly:
        return self._tidy(self.widen(self._convert(expression)))

    def new_function(self, arguments: Iterable[int]) -> fmpq_mpoly:
        return self._new(Unknown(None, frozenset(arguments)))

    def arguments_of(self, poly: fmpq_mpoly) -> set[int]:
        """Return the coordinates on which a polynomial depends, directly or through unknown functions."""
        n = self.dimension
        return {j for i in variables_of(poly) for j in ([i] if i < n else self.unknowns[i - n].arguments)}

    def functions_in(self, poly: fmpq_mpoly) -> list[int]:
        n = self.dimension
        return [i for i in variables_of(poly) if i >= n and self.unknowns[i - n].constant is None]

    def value_at_point(self, poly: fmpq_mpoly) -> sp.Expr:
        poly = self.widen(poly)
        powers = exponents(poly)
        return self.expression(select_terms(poly, powers, powers[:, : self.dimension].sum(axis=1) == 0))

    def expression(self, poly: fmpq_mpoly) -> sp.Expr:
        """Write a polynomial in SymPy, with each symbol standing for its offset from the point."""
        extra = [sp.Dummy("r", real=True) if u.constant is None else u.constant for u in self.unknowns]
        return polynomials.to_expression(poly, [*self.symbols, *extra])

    def remainder(self, monomials: np.ndarray, arguments: Iterable[int]) -> fmpq_mpoly:
        """Return an unknown member of the ideal that the rows of exponents generate."""
        self.truncated = True
        arguments, n = frozenset(arguments), self.dimension
        terms = [[self.new_function(arguments), ring(n).term(1, tuple(row))] for row in monomials.tolist()]
        return self.add([ring(n).constant(0), *map(self.multiply, terms)])

    def _new(self, unknown: Unknown) -> fmpq_mpoly:
        if len(self.unknowns) >= MAX_UNKNOWNS:
            raise TooLarge(f"The expansion needs more than {MAX_UNKNOWNS} remainders and constants.")
        self.unknowns.append(unknown)
        return ring(self.size).gen(self.size - 1)

    def _convert(self, term: sp.Expr) -> fmpq_mpoly:
        if term not in self._known:
            self._known[term] = self._expand(term)
        return self._known[term]

    def _expand(self, term: sp.Expr) -> fmpq_mpoly:
        if term.is_Rational:
            return ring(self.size).constant(polynomials.rational(term))
        if term.is_Add:
            return self.add([self._convert(argument) for argument in term.args])
        if term.is_Mul:
            return self.shorten(self.multiply([self._convert(argument) for argument in term.args]))
        if term.is_Pow and term.exp.is_Integer and term.exp > 0:
            return self.shorten(polynomials.power(self._convert(term.base), int(term.exp)))
        varying = [i for i, argument in enumerate(term.args) if argument.free_symbols & self.varying]
        if term.is_Symbol and term.is_zero is None and (term.is_nonnegative or term.is_nonpositive):
            # The square of an unknown takes all the values that such a constant may have, 0 among them.
            sign = 1 if term.is_nonnegative else -1
            return sign * self._convert(sp.sqrt(sign * term)) ** 2
        if term.free_symbols.isdisjoint(self.varying):
            return ring(self.size).constant(0) if term.is_number and sign_of(term) == 0 else self._new(Unknown(term))
        if term.is_Pow and 1 in varying:
            return self.expand_function(sp.exp(ARGUMENT), term.exp * sp.log(term.base), term)
        if term.func in _RECIPROCALS:
            return self.expand_function(1 / ARGUMENT, _RECIPROCALS[term.func](*term.args), term)
        if len(varying) > 1 or not (term.is_Pow or (term.is_Function and not isinstance(term, sp.Piecewise))):
            raise NotAnalytic(f"Cannot expand {term} in a power series. Write it with elementary functions.")
        template = term.func(*(ARGUMENT if i in varying else argument for i, argument in enumerate(term.args)))
        return self.expand_function(template, term.args[varying[0]], term)

    def expand_function(self, template: sp.Expr, argument: sp.Expr, term: sp.Expr) -> fmpq_mpoly:
        inner = self.polynomial(argument)
        powers = exponents(inner)
        offset = select_terms(inner, powers, powers[:, : self.dimension].sum(axis=1) > 0)
        centre = self.expression(inner - offset)
        if self.functions_in(inner - offset) or not is_analytic(template, centre):
            raise NotAnalytic(f"{term} is not known to be analytic at the point, where {argument} = {centre}.")
        # What follows holds near the point only.
        self.truncated = True
        if isinstance(template, sp.Abs | sp.sign):
            return (inner if isinstance(template, sp.Abs) else inner**0) * (sign_of(centre) or 0)
        return self.sum_series(_taylor_coefficients(template, centre, self.order), offset)

    def sum_series(self, coefficients: Sequence[sp.Expr], offset: fmpq_mpoly) -> fmpq_mpoly:
        result = self.new_function(self.arguments_of(offset))
        exact = math.comb(len(offset) + self.order, self.order) <= _EXACT_TERMS
        dropped = [np.zeros((0, self.dimension), np.int64)]
        for coefficient in reversed(coefficients):
            result = self.add([self.multiply([result, offset]), self._convert(coefficient)])
            if not exact:
                result, rest = self._split(result)
                dropped.append(rest)
        if exact:
            return result
        return self.add([result, self.remainder(minimal_points(np.vstack(dropped)), self.arguments_of(offset))])

    def _split(self, poly: fmpq_mpoly) -> tuple[fmpq_mpoly, np.ndarray]:
        """Return the terms below the order, and the monomials that generate the others."""
        powers = exponents(poly)
        low = powers[:, : self.dimension].sum(axis=1) < self.order
        return select_terms(poly, powers, low), minimal_points(powers[~low, : self.dimension])

    def shorten(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        if len(poly) <= _EXACT_TERMS or not self.functions_in(poly):
            return poly
        jet, rest = self._split(poly)
        return self.add([jet, self.remainder(rest, self.arguments_of(poly))])

    def _tidy(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        """Let SymPy cancel relations among the constants, such as exp(1)*exp(-1) = 1, in each coefficient."""
        n = self.dimension
        columns = [i for i in variables_of(poly) if i >= n and self.unknowns[i - n].constant is not None]
        if not columns or len(poly) > _EXACT_TERMS:
            return poly
        size, powers = self.size, exponents(poly)
        constants = [self.unknowns[i - n].constant for i in columns]
        rows = powers[:, columns].tolist()
        powers[:, columns] = 0
        grouped: dict[tuple[int, ...], list[sp.Expr]] = {}
        for monomial, row, coefficient in zip(powers.tolist(), rows, poly.coeffs(), strict=True):
            product = sp.Mul(polynomials.to_rational(coefficient), *map(sp.Pow, constants, row))
            grouped.setdefault(tuple(monomial), []).append(product)
        terms = [ring(size).constant(0)]
        for monomial, products in grouped.items():
            total = sp.Add(*products)
            if not (total.is_Add and total.is_number and sign_of(total) == 0):
                terms.append(self.multiply([self._convert(total), ring(size).term(1, monomial)]))
        return self.add(terms)


def is_analytic(template: sp.Expr, centre: sp.Expr) -> bool:
    """Tell whether one function call or power, in the symbol ARGUMENT, is known to be analytic at `centre`."""
    if template.is_Pow:
        return sign_of(centre) in ((-1, 1) if template.exp.is_integer else (1,))
    if isinstance(template, sp.Abs | sp.sign):
        return sign_of(centre) in (-1, 1)
    margin = analytic_margin(template) if template.args[-1] == ARGUMENT else None
    return margin is not None and sign_of(margin.subs(ARGUMENT, centre)) == 1


@lru_cache(maxsize=512)
def _taylor_coefficients(template: sp.Expr, centre: sp.Expr, order: int) -> tuple[sp.Expr, ...]:
    if isinstance(template, sp.LambertW) and sign_of(centre) == 0:
        # SymPy's derivatives are 0/0 here. Lagrange's inversion formula gives the series.
        return (sp.S.Zero, *(sp.Rational((-k) ** (k - 1), math.factorial(k)) for k in range(1, order)))
    coefficients, derivative = [], template
    for k in range(order):
        coefficients.append(sp.expand(derivative.subs(ARGUMENT, centre) / math.factorial(k)))
        derivative = sp.expand_mul(derivative.diff(ARGUMENT))
    return tuple(coefficients)


class _Jet(Lift):
    """A lift that discards its remainders."""

    def remainder(self, monomials: np.ndarray, arguments: Iterable[int]) -> fmpq_mpoly:
        return ring(self.size).constant(0)

    def shorten(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        return self._split(poly)[0]


def taylor_polynomial(expression: sp.Expr, symbols: Sequence[sp.Symbol], order: int) -> sp.Expr:
    """Return the terms of total degree at most `order` in the Taylor series about the origin.

    >>> x, y = sp.symbols("x y")
    >>> taylor_polynomial(sp.log(sp.cosh(x + y**2)), [x, y], 3)
    x**2/2 + x*y**2
    """
    jet = _Jet(symbols, [sp.S.Zero] * len(symbols), order + 1)
    return jet.expression(jet.shorten(jet.polynomial(expression)))
