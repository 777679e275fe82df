"""The magnitude of a polynomial expression, and what has to be shown for it to be non-negative.

A magnitude is a product of powers of ideals, and stands for a function up to bounded positive factors. A factor
(generators, e) stands for ``(sum |generator|)**e``. A negative e is a pole.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.lift import PolynomialLift
from symgeo.algebra.polynomials import TooLarge, factors, power, rational, variables_of
from symgeo.errors import SymgeoError
from symgeo.singular.coefficient.proof.node import Node
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.witnesses.rewriting import separate_groups

# No factor at all is a unit, and a factor without generators is zero.
Magnitude = list[tuple[list[fmpq_mpoly], fmpq]]
Region = tuple[fmpq_mpoly, ...]  # where all of these are positive
SumOfSquares = list[tuple[fmpq, fmpq_mpoly]]
SquaresFinder = Callable[[fmpq_mpoly], SumOfSquares | None]
_Move = Callable[[fmpq_mpoly], fmpq_mpoly]
# The leading coefficient, the factors, and the map that takes a factor to the point's coordinates.
Factored = tuple[fmpq, list[tuple[fmpq_mpoly, int]], _Move]

_ONE, _TWO = fmpq(1), fmpq(2)
VANISHING: Magnitude = [([], _ONE)]
_MAX_GENERATORS = 5000


def raised(magnitude: Magnitude, exponent: fmpq | int) -> Magnitude:
    return [(generators, exponent * own) for generators, own in magnitude]


class Comparer:
    """Compares near the statement's point or, if it is not `local`, near every point.

    It leaves in `obligations` the polynomials that must not be negative on the region, for its answers to hold.
    `exponents` has the values of the symbols that may stand in an exponent.
    """

    lift_type = PolynomialLift

    def __init__(self, statement: Statement, order: int, find_squares: SquaresFinder) -> None:
        point = statement.point or (sp.S.Zero,) * len(statement.variables)
        self.lift = self.lift_type(statement.variables, point, order, statement.unknowns)
        self.local, self.constrained = bool(statement.point), bool(statement.constraints)
        self.find_squares = find_squares
        self.obligations: list[fmpq_mpoly] = []
        self.exponents: Mapping[sp.Expr, Any] = {}

    def sign_of(self, constant: sp.Expr) -> int | None:
        """Return -1, 0 or 1 if that is the proved sign, and otherwise None."""
        return int(sp.sign(constant)) if constant.is_Rational else None

    def sign_at_point(self, poly: fmpq_mpoly) -> int | None:
        return self.sign_of(self.lift.value_at_point(poly))

    def power(self, base: Magnitude, exponent: fmpq | int) -> Magnitude:
        return raised(base, exponent)

    def sum(self, terms: Iterable[Magnitude]) -> Magnitude:
        """The sum of |f|^p and |g|^q is like ``(|f^(p/e)| + |g^(q/e)|)^e``, where e is a common divisor of p and q."""
        terms = [term for term in terms if all(generators for generators, _ in term)]
        if len(terms) <= 1 or not all(terms):
            return min(terms, key=len, default=VANISHING)
        exponents = [exponent for term in terms for _, exponent in term]
        if not all(isinstance(exponent, fmpq) for exponent in exponents):
            raise SymgeoError("Cannot add powers with symbolic exponents. Give each term of the prior on its own.")
        common = fmpq(math.gcd(*(int(e.p) for e in exponents)) or 1, math.lcm(*(int(e.q) for e in exponents)))
        if sum(math.prod(len(generators) for generators, _ in term) for term in terms) > _MAX_GENERATORS:
            raise TooLarge(f"K is a sum of more than {_MAX_GENERATORS} squares. Give fewer generators.")
        ideals = ([[power(g, int((e / common).p)) for g in generators] for generators, e in term] for term in terms)
        return [([self.lift.multiply(choice) for ideal in ideals for choice in product(*ideal)], common)]

    def of_k(self, statement: Statement) -> tuple[Magnitude, Magnitude]:
        """Return the magnitudes of K without and with its tail."""

        def squares(generators: Sequence[sp.Expr]) -> list[Magnitude]:
            return [raised(self.of_absolute(generator), 2) for generator in generators]

        listed = isinstance(statement.function, tuple)
        size = self.sum(squares(statement.summands) if listed else [self.of_nonnegative(statement.function)])
        return size, self.sum([size, *squares(statement.tail)])

    def regions(self, statement: Statement) -> tuple[Region, Region]:
        """Return a region around the statement's, and one inside it, up to null sets such as ``g = 0``."""
        weak = filter(None, map(self.with_sign_of, statement.nonnegative))
        sides = (*map(self.with_sign_of, statement.positive), *weak)
        return sides, sides

    def with_sign_of(self, expression: sp.Expr) -> fmpq_mpoly:
        """Return a polynomial that has the sign of the expression wherever that is defined."""
        return self.lift.polynomial(expression)

    def with_constants(self, node: Node) -> Node:
        """Enter in a node what is known of the constants among the unknowns. A polynomial statement has none."""
        return node

    def of_nonnegative(self, expression: sp.Expr) -> Magnitude:
        """Return the magnitude of an expression that the obligations make non-negative."""
        magnitude = self._nonnegative(expression, assume=True)
        assert magnitude is not None
        return magnitude

    def of_absolute(self, expression: sp.Expr) -> Magnitude:
        """Return the magnitude of ``|expression|``."""
        if expression.is_Rational:
            return [] if expression else VANISHING
        if len(parts := self._factors(expression)) > 1:
            return [factor for part in parts for factor in self.of_absolute(part)]
        if (exponent := self._exponent(expression)) is not None:
            base = self.of_absolute if expression.exp.is_Integer else self.of_nonnegative
            return self.power(base(expression.base), exponent)
        if expression.is_Add and all(map(_is_square, expression.args)):
            return self.sum([self.of_absolute(term) for term in expression.args])
        return self._absolute_expanded(expression)

    def _absolute_expanded(self, expression: sp.Expr) -> Magnitude:
        return [([poly], _ONE)] if (poly := self.lift.polynomial(expression)) else VANISHING

    def _factors(self, expression: sp.Expr) -> Sequence[sp.Expr]:
        return sp.Mul.make_args(expression)

    def _factored(self, expression: sp.Expr) -> Factored:
        poly = self.lift.polynomial(expression)
        return poly.leading_coefficient(), factors(poly), self.lift.widen

    def _exponent(self, expression: sp.Expr) -> fmpq | None:
        return rational(expression.exp) if expression.is_Pow and expression.exp.is_Rational else None

    def _nonnegative(self, expression: sp.Expr, assume: bool) -> Magnitude | None:
        """Return the magnitude if the expression is shown to be non-negative, or may be `assume`d to be."""
        if _is_square(expression):
            return self.of_absolute(expression)
        if (exponent := self._exponent(expression)) is not None:
            base = self._nonnegative(expression.base, assume or not expression.exp.is_Integer)
            return None if base is None else self.power(base, exponent)
        if len(parts := self._factors(expression)) > 1:
            shown = [self._nonnegative(part, False) for part in parts]
            doubtful = sp.Mul(*(part for part, magnitude in zip(parts, shown, strict=True) if magnitude is None))
            if doubtful != expression:
                rest = self._nonnegative(doubtful, assume)
                return None if rest is None else [f for known in (rest, *shown) for f in known or ()]
        elif (expression.is_Add or expression.is_Function) and (found := self._of_sum(expression, assume)) is not None:
            return found
        return self._nonnegative_expanded(expression, assume)

    def _nonnegative_expanded(self, expression: sp.Expr, assume: bool) -> Magnitude | None:
        return self._of_polynomial(*self._factored(expression), assume)

    def _of_sum(self, expression: sp.Expr, assume: bool) -> Magnitude | None:
        has_no_minus = expression.is_Add and not any(term.could_extract_minus_sign() for term in expression.args)
        if has_no_minus and (terms := self._all_nonnegative(sorted(expression.args, key=_is_square))) is not None:
            return self.sum(terms)
        groups = separate_groups(expression, self.lift) if self.local else []
        if len(groups) < 2 or not self._is_sum(groups, expression):
            return None
        # Without constraints, a sum in separate variables is non-negative only if each group is.
        terms = self._all_nonnegative(groups, assume and not self.constrained)
        return None if terms is None else self.sum(terms)

    def _is_sum(self, terms: Sequence[sp.Expr], total: sp.Expr) -> bool:
        return self.sign_of(sp.expand_mul(sp.Add(*terms) - total)) == 0

    def _squares_of(self, poly: fmpq_mpoly) -> SumOfSquares | None:
        squares = self.find_squares(poly) if poly.total_degree() % 2 == 0 else None
        if squares is not None:
            is_identity = sum(c * power(f, 2) for c, f in squares) == poly
            if not is_identity or any(c <= 0 for c, _ in squares):
                raise SymgeoError("A claimed sum of squares does not equal its polynomial.")
        return squares

    def _all_nonnegative(self, expressions: Sequence[sp.Expr], assume: bool = False) -> list[Magnitude] | None:
        magnitudes = []
        for expression in expressions:
            if (magnitude := self._nonnegative(expression, assume)) is None:
                return None
            magnitudes.append(magnitude)
        return magnitudes

    def _of_polynomial(
        self, scale: fmpq, found: list[tuple[fmpq_mpoly, int]], move: _Move, assume: bool
    ) -> Magnitude | None:
        if not scale:
            return VANISHING
        sign, magnitude, odd = (1 if scale > 0 else -1), [], []
        for factor, count in found:
            if self.local and (own := self.sign_at_point(move(factor))):
                sign *= own ** (count % 2)
            elif count % 2:
                odd.append((factor, count))
            else:
                magnitude.append(([move(factor)], fmpq(count)))
        doubtful = []
        for factor, count in odd:
            # A lone factor must have the sign of the rest; of several, each may have either.
            for own in (sign,) if len(odd) == 1 else (1, -1):
                if (shown := self._of_irreducible(own * factor, move, assume and len(odd) == 1)) is not None:
                    sign *= own
                    magnitude += raised(shown, count)
                    break
            else:
                doubtful.append(move(factor))
                magnitude.append(([move(factor)], fmpq(count)))
        if doubtful or sign < 0:
            if not assume:
                return None
            self.obligations.append(self.lift.multiply([self.lift.polynomial(sp.Integer(sign)), *doubtful]))
        return magnitude

    def _of_irreducible(self, poly: fmpq_mpoly, move: _Move, assume: bool) -> Magnitude | None:
        if self.local and (found := self._by_morse_lemma(move(poly), assume, exactly=True)) is not None:
            return found
        is_rational = max(variables_of(poly)) < self.lift.dimension
        if is_rational and (squares := self._squares_of(poly)) is not None:
            return [([move(f) for _, f in squares if f], _TWO)]
        return self._by_morse_lemma(move(poly), assume, exactly=False) if self.local else None

    def _by_morse_lemma(self, poly: fmpq_mpoly, assume: bool, exactly: bool) -> Magnitude | None:
        from symgeo.singular.coefficient.proof.optional.morse import split_squares

        if (split := split_squares(poly, self.lift, exactly)) is None:
            return None
        roots, rest = split
        found = factors(rest)
        core = self._of_polynomial(rest.leading_coefficient(), found, self.lift.widen, assume and not self.constrained)
        return None if core is None else self.sum([[(roots, _TWO)], core])


def _is_square(expression: sp.Expr) -> bool:
    """Tell whether the form of an expression shows that it is never negative."""
    if expression.is_Add or expression.is_Mul:
        return all(map(_is_square, expression.args))
    if expression.is_Pow and expression.exp.is_Rational:
        return bool(expression.exp.is_even) or not expression.exp.is_Integer or _is_square(expression.base)
    return isinstance(expression, sp.Abs | sp.exp | sp.cosh) or (expression.is_Rational and expression.p >= 0)
