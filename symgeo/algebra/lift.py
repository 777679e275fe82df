"""Analytic expressions as exact polynomials about a point, with a variable for each remainder and constant."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra import polynomials, sizes
from symgeo.algebra.constants import sign_of
from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import exponents, ring, select_terms, variables_of, widen
from symgeo.errors import SymgeoError
from symgeo.functions.table import analytic_margin

ARGUMENT = sp.Dummy("z", real=True)
_RECIPROCALS = {sp.sec: sp.cos, sp.csc: sp.sin, sp.cot: sp.tan, sp.sech: sp.cosh, sp.csch: sp.sinh, sp.coth: sp.tanh}


class NotAnalytic(SymgeoError):
    """An expression is not known to be analytic at the point."""


class Unknown(NamedTuple):
    """An extra variable: the irrational `constant`, or else some analytic function of the coordinates `arguments`."""

    constant: sp.Expr | None
    arguments: frozenset[int] = frozenset()


class Lift:
    """Write analytic expressions as polynomials in ``symbols - point``, or in the `images` put for those, and unknowns.

    A function f(u) becomes its Taylor polynomial below `order`, plus ``(u - u0)**order`` times a new variable that
    stands for an analytic function, as the symbols in `functions` do. Each irrational or symbolic constant is a
    variable too. ``unknowns[k]`` describes variable ``len(symbols) + k``; `widen` brings earlier results up to date.
    """

    def __init__(self, symbols: Any, point: Any, order: int, functions: Any = (), images: Any = ()) -> None:
        self.symbols, self.point, self.order, self.dimension = tuple(symbols), tuple(point), order, len(symbols)
        self.unknowns: list[Unknown] = []
        self.truncated = False  # once it is, the results hold near the point only
        self._known = {symbol: self.new_function(range(self.dimension)) for symbol in functions}
        self.varying = {*self.symbols, *self._known}
        for symbol, value, offset in zip(symbols, point, images or ring(self.dimension).gens(), strict=True):
            self._known[symbol] = self.add([self._convert(value), offset])

    @property
    def size(self) -> int:
        return self.dimension + len(self.unknowns)

    def widen(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        return widen(poly, self.size)

    def add(self, polys: Sequence[fmpq_mpoly]) -> fmpq_mpoly:
        return polynomials.add_all([self.widen(poly) for poly in polys])

    def multiply(self, polys: Sequence[fmpq_mpoly]) -> fmpq_mpoly:
        return polynomials.multiply_all([self.widen(poly) for poly in polys])

    def polynomial(self, expression: sp.Expr, tidy: bool = True) -> fmpq_mpoly:
        poly = self.widen(self._convert(expression))
        return self._tidy(poly) if tidy else poly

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
        return self.expression(self.widen(poly).subs(dict.fromkeys(range(self.dimension), 0)))

    def expression(self, poly: fmpq_mpoly) -> sp.Expr:
        """Write a polynomial in SymPy, with each symbol standing for its offset from the point."""
        extra = [sp.Dummy("r", real=True) if u.constant is None else u.constant for u in self.unknowns]
        return polynomials.to_expression(poly, [*self.symbols, *extra])

    def remainder(self, monomials: np.ndarray, arguments: set[int]) -> fmpq_mpoly:
        """Return an unknown member of the ideal that the rows of exponents generate."""
        self.truncated = True
        terms = [[self.new_function(arguments), polynomials.monomial(row)] for row in monomials]
        return self.add([ring(self.size).constant(0), *map(self.multiply, terms)])

    def _new(self, unknown: Unknown) -> fmpq_mpoly:
        sizes.check_unknowns(len(self.unknowns) + 1)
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
            return self.add(list(map(self._convert, term.args)))
        if term.is_Mul:
            return self.shorten(self.multiply(list(map(self._convert, term.args))))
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
        start = inner.subs(dict.fromkeys(range(self.dimension), 0))
        centre = self.expression(start)
        if self.functions_in(start) or not is_analytic(template, centre):
            raise NotAnalytic(f"{term} is not known to be analytic at the point, where {argument} = {centre}.")
        self.truncated = True
        if isinstance(template, sp.Abs | sp.sign):
            return (inner if isinstance(template, sp.Abs) else inner**0) * (sign_of(centre) or 0)
        return self.sum_series(_taylor_coefficients(template, centre, self.order), inner - start)

    def sum_series(self, coefficients: Sequence[sp.Expr], offset: fmpq_mpoly) -> fmpq_mpoly:
        result = self.new_function(self.arguments_of(offset))
        exact = math.comb(len(offset) + self.order, self.order) <= sizes.MAX_EXACT_TERMS
        dropped = [np.zeros((0, self.dimension), np.int64)]
        for coefficient in reversed(coefficients):
            result = self.add([self.multiply([result, offset]), self._convert(coefficient)])
            if not exact:
                result, rest = self._split(result)
                dropped.append(rest)
        rest = minimal_points(np.vstack(dropped))
        return result if exact else self.add([result, self.remainder(rest, self.arguments_of(offset))])

    def _split(self, poly: fmpq_mpoly) -> tuple[fmpq_mpoly, np.ndarray]:
        """Return the terms below the order, and the monomials that generate the others."""
        powers = exponents(poly)
        low = powers[:, : self.dimension].sum(axis=1) < self.order
        return select_terms(poly, powers, low), minimal_points(powers[~low, : self.dimension])

    def shorten(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        if len(poly) <= sizes.MAX_EXACT_TERMS or not self.functions_in(poly):
            return poly
        jet, rest = self._split(poly)
        return self.add([jet, self.remainder(rest, self.arguments_of(poly))])

    def _tidy(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        """Let SymPy cancel relations among the constants, such as exp(1)*exp(-1) = 1, in each coefficient."""
        constants = {i: u.constant for i, u in enumerate(self.unknowns, self.dimension) if u.constant is not None}
        if not constants or len(poly) > sizes.MAX_EXACT_TERMS or constants.keys().isdisjoint(variables_of(poly)):
            return poly
        grouped: dict[tuple[int, ...], list[sp.Expr]] = {}
        for row, coefficient in zip(exponents(poly).tolist(), poly.coeffs(), strict=True):
            product = sp.Mul(polynomials.to_rational(coefficient), *(c ** row[i] for i, c in constants.items()))
            grouped.setdefault(tuple(k * (i not in constants) for i, k in enumerate(row)), []).append(product)
        totals = ((poly.context().term(1, row), sp.Add(*products)) for row, products in grouped.items())
        kept = [(term, c) for term, c in totals if not (c.is_Add and c.is_number and sign_of(c) == 0)]
        return self.add([0 * poly, *(self.multiply([self._convert(c), term]) for term, c in kept)])


def is_analytic(template: sp.Expr, centre: sp.Expr) -> bool:
    """Tell whether one function call or power, in the symbol ARGUMENT, is known to be analytic at `centre`."""
    if template.is_Pow:
        return sign_of(centre) in ((-1, 1) if template.exp.is_integer else (1,))
    if isinstance(template, sp.Abs | sp.sign):
        return sign_of(centre) in (-1, 1)
    margin = analytic_margin(template) if template.args[-1] == ARGUMENT else None
    return margin is not None and sign_of(margin.subs(ARGUMENT, centre)) == 1


def continuous_value(term: sp.Basic, point: Mapping[sp.Symbol, sp.Expr], sign: Callable[..., Any]) -> sp.Expr | None:
    """Return the value of a term at a point, if it is shown to be continuous there wherever its roots are real.

    >>> x = sp.Symbol("x")
    >>> [continuous_value(term, {x: sp.S.Zero}, sign_of) for term in (sp.exp(sp.sqrt(x)), sp.sign(x), 1 / x)]
    [1, None, None]
    """
    if not isinstance(term, sp.Expr):
        return None
    if term.is_Atom or term.free_symbols.isdisjoint(point):
        return point.get(term, term)
    values: list[sp.Expr] = [continuous_value(part, point, sign) for part in term.args]
    if None in values:
        return None
    if isinstance(term, sp.Abs | sp.Max | sp.Min):
        # SymPy would compare irrational numbers in floating point.
        return term.func(*values, evaluate=all(value.is_Rational for value in values))
    if term.is_Pow and not (term.exp.is_Rational and term.exp > 0):
        return term.func(*values) if sign(values[0]) in ((-1, 1) if term.exp.is_Integer else (1,)) else None
    if term.is_Add or term.is_Mul or term.is_Pow:
        return term.func(*values)
    margin = None if sp.Tuple(*term.args[:-1]).has(*point) else analytic_margin(term)
    room = None if margin is None else continuous_value(margin, point, sign)
    return term.func(*values) if room is not None and sign(room) == 1 else None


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
