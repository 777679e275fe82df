"""Taylor jets of analytic expressions, with their remainders kept as unknown functions."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np
import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra import polynomials
from symgeo.algebra.constants import sign_of
from symgeo.algebra.lift import NotAnalytic, PolynomialLift, Unknown
from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import exponents, ring, select_terms, variables_of
from symgeo.functions.table import analytic_margin

# Larger expansions give up their exact shape, and keep only their jet and the monomials of the rest.
_EXACT_TERMS = 3000

ARGUMENT = sp.Dummy("z", real=True)
_RECIPROCALS = {sp.sec: sp.cos, sp.csc: sp.sin, sp.cot: sp.tan, sp.sech: sp.cosh, sp.csch: sp.sinh, sp.coth: sp.tanh}


class Lift(PolynomialLift):
    """Write analytic expressions as exact polynomials too.

    A function f(u) becomes its Taylor polynomial below `order`, plus ``(u - u0)**order`` times a new variable that
    stands for an analytic function. Each irrational or symbolic constant is a variable too.
    """

    def polynomial(self, expression: sp.Expr) -> fmpq_mpoly:
        return self._tidy(super().polynomial(expression))

    def _expand(self, term: sp.Expr) -> fmpq_mpoly:
        if term.is_Rational or term.is_Add:
            return super()._expand(term)
        if term.is_Mul or (term.is_Pow and term.exp.is_Integer and term.exp > 0):
            return self.shorten(super()._expand(term))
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


def continuous_value(
    term: sp.Basic, point: Mapping[sp.Symbol, sp.Expr], sign: Callable[[sp.Expr], int | None]
) -> sp.Expr | None:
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


class _Jet(Lift):
    """A lift that discards its remainders."""

    def remainder(self, monomials: np.ndarray, arguments: Iterable[int]) -> fmpq_mpoly:
        return ring(self.size).constant(0)

    def shorten(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        return self._split(poly)[0]


def taylor_polynomial(
    expression: sp.Expr, symbols: Sequence[sp.Symbol], order: int, point: Sequence[sp.Expr] = ()
) -> sp.Expr:
    """Return the terms of total degree at most `order` in the Taylor series, in offsets from `point` or 0.

    >>> x, y = sp.symbols("x y")
    >>> taylor_polynomial(sp.log(sp.cosh(x + y**2)), [x, y], 3)
    x**2/2 + x*y**2
    """
    jet = _Jet(symbols, point or [sp.S.Zero] * len(symbols), order + 1)
    return jet.expression(jet.shorten(jet.polynomial(expression)))
