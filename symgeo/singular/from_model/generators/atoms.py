"""Functions of the observed variables, written as polynomials in atoms such as x, exp(x), erf(x) and pi.

An identity between the polynomials holds for the functions too. The converse fails, since atoms may be related in ways
that are not known here, so independence is always proved separately, from values.
"""

import math
from collections.abc import Collection, Sequence

import sympy as sp
from flint import arb, fmpq_mpoly

from symgeo.algebra import polynomials
from symgeo.algebra.balls import Balls
from symgeo.algebra.constants import enclosure
from symgeo.algebra.polynomials import factors, multiply_all, power, rational, ring, variables_of
from symgeo.algebra.sizes import TooLarge

_MAX_ATOMS = 120
_MAX_ANGLES = 40
_MAX_MULTIPLE = 100
_MAX_FACTORED = 10**12


class Atoms:
    """A polynomial ring that grows as expressions are put into it."""

    def __init__(self) -> None:
        self.context = ring(_MAX_ATOMS)
        self.zero, self.one = self.context.constant(0), self.context.constant(1)
        self.meanings: list[sp.Expr] = []
        self._known: dict[sp.Expr, fmpq_mpoly] = {}
        self._atom_of: dict[sp.Expr, fmpq_mpoly] = {}
        self._inverse_of: dict[str, fmpq_mpoly] = {}
        # Atom i is the (1/k)-th power of a polynomial in earlier atoms; k = -1 for an inverse.
        self._relations: dict[int, tuple[int, fmpq_mpoly]] = {}

    def embed(self, expr: sp.Expr) -> fmpq_mpoly:
        if expr not in self._known:
            self._known[expr] = self._embed(expr)
        return self._known[expr]

    def expression(self, poly: fmpq_mpoly) -> sp.Expr:
        return polynomials.to_expression(poly, self.meanings)

    def value(self, poly: fmpq_mpoly, balls: Balls) -> arb:
        used = [(i, balls(self.meanings[i])) for i in variables_of(poly)]
        terms = (math.prod((ball ** int(k[i]) for i, ball in used if k[i]), start=arb(c)) for k, c in poly.terms())
        return sum(terms, arb(0))

    def depending_on(self, symbols: Collection[sp.Symbol]) -> list[int]:
        return [i for i, meaning in enumerate(self.meanings) if not meaning.free_symbols.isdisjoint(symbols)]

    def is_zero(self, expr: sp.Expr) -> bool:
        """Tell whether an expression is proved to vanish identically."""
        return expr == 0 or self.cleared([self.embed(expr)])[0].is_zero()

    def cleared(self, polys: Sequence[fmpq_mpoly]) -> list[fmpq_mpoly]:
        """Multiply all by one common denominator, and reduce the powers of roots."""
        polys = list(polys)
        for index, (degree, base) in sorted(self._relations.items(), reverse=True):
            top = max((int(poly.degrees()[index]) for poly in polys), default=0)
            if degree < 0 < top:
                polys = [self._without_inverse(poly, index, base, top) for poly in polys]
            elif 0 < degree <= top:
                polys = [self._with_low_powers(poly, index, base, degree) for poly in polys]
        return polys

    def by_power(self, poly: fmpq_mpoly, index: int) -> dict[int, fmpq_mpoly]:
        parts = {}
        while not poly.is_zero():
            k = int(poly.degrees()[index])
            parts[k], poly = divmod(poly, self.context.gen(index) ** k)
        return parts

    def _without_inverse(self, poly: fmpq_mpoly, index: int, base: fmpq_mpoly, top: int) -> fmpq_mpoly:
        return sum((part * self._power(base, top - k) for k, part in self.by_power(poly, index).items()), self.zero)

    def _with_low_powers(self, poly: fmpq_mpoly, index: int, base: fmpq_mpoly, degree: int) -> fmpq_mpoly:
        root, parts = self.context.gen(index), self.by_power(poly, index).items()
        return sum((part * self._power(base, k // degree) * root ** (k % degree) for k, part in parts), self.zero)

    def _embed(self, expr: sp.Expr) -> fmpq_mpoly:
        if expr.is_Rational:
            return self.context.constant(rational(expr))
        if expr.is_Add:
            return polynomials.add_all([self.embed(term) for term in expr.args])
        if expr.is_Mul:
            return multiply_all([self.embed(factor) for factor in expr.args])
        if expr.is_Pow and expr.exp.is_Integer:
            return self._power(self.embed(expr.base), int(expr.exp))
        if expr.is_Pow and expr.exp.is_Rational:
            return self._radical(expr.base, expr.exp)
        if expr.is_Pow and _is_positive(expr.base):
            return self._exponential(expr.exp * _logarithm(expr.base))
        if isinstance(expr, sp.exp) or expr is sp.E:
            return self._exponential(expr.as_base_exp()[1])
        rewritten = _rewritten(expr)
        if rewritten != expr:
            return self.embed(rewritten)
        if isinstance(expr, sp.sin):
            return self._atom(expr, (2, self.one - self.embed(sp.cos(expr.args[0])) ** 2))
        return self._atom(expr)

    def _atom(self, meaning: sp.Expr, relation: tuple[int, fmpq_mpoly] | None = None) -> fmpq_mpoly:
        if meaning not in self._atom_of:
            self._atom_of[meaning] = self._fresh(meaning, relation)
        return self._atom_of[meaning]

    def _fresh(self, meaning: sp.Expr, relation: tuple[int, fmpq_mpoly] | None) -> fmpq_mpoly:
        index = len(self.meanings)
        if index == _MAX_ATOMS:
            raise TooLarge(f"The density's derivatives hold more than {_MAX_ATOMS} different functions.")
        self.meanings.append(meaning)
        if relation is not None:
            self._relations[index] = relation
        return self.context.gen(index)

    def _power(self, base: fmpq_mpoly, exponent: int) -> fmpq_mpoly:
        if exponent < 0:
            base, exponent = self._inverse(base), -exponent
        return base**exponent if len(base) <= 1 else power(base, exponent)

    def _inverse(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        if poly.is_zero():
            raise ZeroDivisionError
        monomial = poly.term_content()
        parts = [(self.context.gen(i), int(monomial.degrees()[i])) for i in variables_of(monomial)]
        result = self.one / poly.leading_coefficient()
        for factor, count in parts + factors(poly / monomial):
            if str(factor) not in self._inverse_of:
                inverse = self._fresh(1 / self.expression(factor), (-1, factor))
                self._inverse_of.update({str(factor): inverse, str(inverse): factor})
            result *= self._inverse_of[str(factor)] ** count
        return result

    def _root_power(self, base: fmpq_mpoly, meaning: sp.Expr, exponent: sp.Rational) -> fmpq_mpoly:
        whole, part = divmod(exponent.p, exponent.q)
        if not part:
            return self._power(base, whole)
        if part > _MAX_MULTIPLE:
            return self._atom(meaning**exponent)
        return self._power(base, whole) * self._atom(meaning ** sp.Rational(1, exponent.q), (exponent.q, base)) ** part

    def _radical(self, base: sp.Expr, exponent: sp.Rational) -> fmpq_mpoly:
        parts = _primes(base).items() if base.is_Rational and base > 0 else [(base, 1)]
        return multiply_all([self._root_power(self.embed(b), b, exponent * count) for b, count in parts])

    def _exponential(self, exponent: sp.Expr) -> fmpq_mpoly:
        result = self.one
        for term in sp.Add.make_args(sp.expand(exponent.replace(sp.log, _logarithm), power_exp=False)):
            multiple, rest = term.as_coeff_Mul(rational=True)
            if isinstance(rest, sp.log):
                result *= self.embed(rest.args[0] ** multiple)
            elif abs(multiple) > _MAX_MULTIPLE:
                result *= self._power(self._atom(sp.exp(abs(multiple) * rest)), int(sp.sign(multiple)))
            elif multiple != 0:
                result *= self._root_power(self._atom(sp.exp(rest)), sp.exp(rest), multiple)
        return result


def _is_positive(expr: sp.Expr) -> bool:
    low = enclosure(expr)[0]
    return low is not None and low >= 0


def _primes(number: sp.Rational) -> dict[sp.Expr, int]:
    if max(number.p, number.q) > _MAX_FACTORED:
        return {number: 1}
    return {sp.Integer(prime): count for prime, count in sp.factorrat(number).items()}


def _logarithm(argument: sp.Expr) -> sp.Expr:
    if argument.is_Rational and argument > 0:
        return sp.Add(*(count * sp.log(prime) for prime, count in _primes(argument).items()))
    if argument.is_Mul and all(map(_is_positive, argument.args)):
        return sp.Add(*map(_logarithm, argument.args))
    base, exponent = argument.as_base_exp() if argument.is_Pow or isinstance(argument, sp.exp) else (argument, 1)
    return exponent * _logarithm(base) if exponent != 1 and _is_positive(base) else sp.log(argument)


def _rewritten(expr: sp.Expr) -> sp.Expr:
    """Give a function the one form in which it is an atom."""
    if not expr.is_Function or expr.is_Piecewise:
        return expr
    if isinstance(expr, sp.log):
        return _logarithm(expr.args[0])
    if isinstance(expr, sp.erfc):
        return 1 - sp.erf(expr.args[0])
    if isinstance(expr, sp.sinh | sp.cosh | sp.sech):
        return expr.rewrite(sp.exp)
    if isinstance(expr, sp.factorial):
        return sp.gamma(expr.args[0] + 1)
    expanded = expr.func(*(sp.expand_mul(argument) for argument in expr.args))
    if isinstance(expanded, sp.sin | sp.cos):
        multiples = [term.as_coeff_Mul()[0] for term in sp.Add.make_args(expanded.args[0])]
        if math.prod(1 + abs(multiple) for multiple in multiples) <= _MAX_ANGLES:
            return sp.expand_trig(expanded, deep=False)
    return expanded
