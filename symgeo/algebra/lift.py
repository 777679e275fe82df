"""Polynomials about a point, in a ring that grows by a variable for each unknown."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra import polynomials
from symgeo.algebra.polynomials import TooLarge, exponents, ring, select_terms, variables_of, widen
from symgeo.errors import SymgeoError

MAX_UNKNOWNS = 400


class NotAnalytic(SymgeoError):
    """An expression is not known to be analytic at the point."""


class Unknown(NamedTuple):
    """An extra variable: the irrational `constant`, or else some analytic function of the coordinates `arguments`."""

    constant: sp.Expr | None
    arguments: frozenset[int] = frozenset()


class PolynomialLift:
    """Write polynomial expressions in ``symbols - point`` and in further variables.

    ``unknowns[k]`` describes variable ``len(symbols) + k``. The ring grows as they appear: `widen` brings an earlier
    result up to date. The symbols in `functions` stand for arbitrary analytic functions. Series end at `order`.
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
        return self.widen(self._convert(expression))

    def new_function(self, arguments: Iterable[int]) -> fmpq_mpoly:
        return self._new(Unknown(None, frozenset(arguments)))

    def arguments_of(self, poly: fmpq_mpoly) -> set[int]:
        """Return the coordinates on which a polynomial depends, directly or through unknown functions."""
        n = self.dimension
        return {j for i in variables_of(poly) for j in ([i] if i < n else self.unknowns[i - n].arguments)}

    def functions_in(self, poly: fmpq_mpoly) -> list[int]:
        n = self.dimension
        return [i for i in variables_of(poly) if i >= n and self.unknowns[i - n].constant is None]

    def at_point(self, expression: sp.Expr) -> sp.Expr | None:
        """Put in the point. Returns None if that gives no finite value."""
        value = expression.xreplace(dict(zip(self.symbols, self.point, strict=True)))
        return None if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else value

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
        if term.is_Add or term.is_Mul:
            return (self.add if term.is_Add else self.multiply)([self._convert(argument) for argument in term.args])
        if term.is_Pow and term.exp.is_Integer and term.exp > 0:
            return polynomials.power(self._convert(term.base), int(term.exp))
        raise NotAnalytic(f"{term} is not a polynomial with rational coefficients.")
