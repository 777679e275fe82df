"""Choose the inferences that give the magnitude of an expression. The `SizeRules` check each of them."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import takewhile
from typing import Any

import numpy as np
import sympy as sp
from flint import fmpq, fmpq_mat, fmpq_mpoly

from symgeo.algebra.constants import sign_of
from symgeo.algebra.implicit import independent_columns
from symgeo.algebra.lift import ARGUMENT, NotAnalytic, continuous_value, is_analytic
from symgeo.algebra.polynomials import (
    exponents,
    factors,
    substitute,
    to_expression,
    to_polynomial,
    to_rational,
    variables_of,
)
from symgeo.algebra.sizes import TooLarge
from symgeo.algebra.solver import is_impossible
from symgeo.runtime.deadline import suppress_refusal
from symgeo.singular.coefficient.proof.estimates import SizeFact, SizeRules, is_square, is_zero
from symgeo.singular.coefficient.proof.theorems import InvalidStep
from symgeo.singular.coefficient.witnesses.forms import has_rational_point
from symgeo.singular.coefficient.witnesses.rewriting import (
    calls_by_argument,
    grouped_factors,
    in_atoms,
    separate_groups,
    value_at_point,
)

SumOfSquares = list[tuple[fmpq, fmpq_mpoly]]
SquaresFinder = Callable[[fmpq_mpoly], SumOfSquares | None]
_Move = Callable[[fmpq_mpoly], fmpq_mpoly]  # takes a factor to the coordinates about the point

_MAX_FLATNESS = 12
_EXACT_ORDER = 8  # the highest degree at which a critical point is tested for being a polynomial


class Comparer:
    """Follows the form of an expression as far as that shows its size, and expands it from there."""

    def __init__(self, rules: SizeRules, find_squares: SquaresFinder) -> None:
        self.rules, self.lift, self.statement = rules, rules.lift, rules.statement
        self.find_squares = find_squares
        self.exponents: set[sp.Symbol] = set()  # the symbols that may stand in an exponent

    def absolute(self, expression: sp.Expr) -> SizeFact:
        """Estimate an expression of any sign."""
        rules = self.rules
        if found := rules.of_constant(expression):
            return found
        if isinstance(expression, sp.exp | sp.cosh) and expression.args[0].is_polynomial(*self.lift.varying):
            return rules.of_call(expression)
        if self._follows_its_argument(expression):
            return rules.of_call(expression, self.absolute(expression.args[0]))
        if len(parts := grouped_factors(expression)) > 1:
            return rules.of_product(expression, list(map(self.absolute, parts)))
        if self._is_power(expression):
            base = self.absolute if expression.exp.is_Integer else self.nonnegative
            return rules.of_power(base(expression.base), expression.exp)
        if expression.is_Add and is_square(expression):
            return rules.of_sum(expression, list(map(self.absolute, expression.args)))
        try:
            return self._expanded(expression)
        except NotAnalytic:
            if found := self.unit(expression) or self._dominant_terms(expression):
                return found
            if found := self._dominant_terms(-expression):
                return rules.of_product(expression, [self.absolute(-sp.S.One), found])
            raise

    def _expanded(self, expression: sp.Expr) -> SizeFact:
        if not has_rational_point(self.statement) and not is_square(expression):
            found, move = self._factored(expression)
            if pairs := [(self.rules.of_fraction(move(factor)), count) for factor, count in found]:
                return self.rules.of_factors(expression, pairs, False, move == self.lift.widen)
        return self.rules.of_fraction(expression)

    def nonnegative(self, expression: sp.Expr) -> SizeFact:
        """Estimate an expression that is non-negative provided that some polynomials are."""
        found = self._nonnegative(expression, assume=True)
        assert found is not None
        return found

    def unit(self, expression: sp.Expr) -> SizeFact | None:
        """Estimate an expression that has no series, but is real, continuous and not 0 at the point."""
        value = continuous_value(expression, self.statement.place, self.rules.sign_of) if self.rules.local else None
        if value is None or not self.rules.sign_of(value):
            return None
        roots = (p for p in sp.ordered(expression.atoms(sp.Pow)) if p.exp.is_Rational and not p.exp.is_Integer)
        radicands = self._on_region([root.base for root in roots])
        return None if radicands is None else self.rules.of_unit(expression, radicands)

    def _is_power(self, expression: sp.Expr) -> bool:
        if not expression.is_Pow or expression.exp.is_Rational:
            return bool(expression.is_Pow)
        terms = sp.expand(expression.exp).as_coefficients_dict()
        return terms.keys() <= {1, *self.exponents} and not self.rules.is_constant(expression)

    def _follows_its_argument(self, expression: sp.Expr) -> bool:
        return self.statement.is_jump(expression) or _is_like_its_argument(expression)

    def _nonnegative(self, expression: sp.Expr, assume: bool) -> SizeFact | None:
        """Return an estimate if the expression is shown to be non-negative, or may be `assume`d to be."""
        rules = self.rules
        if (found := rules.of_constant(expression)) and found.is_nonnegative:
            return found
        if is_square(expression):
            return self.absolute(expression)
        if self._follows_its_argument(expression):
            inner = self._nonnegative(expression.args[0], assume)
            return inner and rules.of_call(expression, inner)
        if self._is_power(expression):
            base = self._nonnegative(expression.base, assume or not expression.exp.is_Integer)
            return base and rules.of_power(base, expression.exp)
        if len(parts := grouped_factors(expression)) > 1:
            shown = [self._nonnegative(part, False) for part in parts]
            doubtful = sp.Mul(*(part for part, estimate in zip(parts, shown, strict=True) if estimate is None))
            if doubtful != expression:
                rest = self._nonnegative(doubtful, assume)
                return rest and rules.of_product(expression, [e for e in (rest, *shown) if e and e.subject != 1])
        elif (expression.is_Add or expression.is_Function) and (found := self._of_sum(expression, assume)):
            return found
        try:
            return self._of_factors(expression, assume)
        except NotAnalytic:
            if found := self._dominant_terms(expression):
                return found
            if isinstance(expression, sp.Add | sp.Max) and (terms := self._on_region(expression.args)):
                return rules.of_sum(expression, terms)
            if (found := self.unit(expression)) and found.is_nonnegative:
                return found
            if assume:
                raise
            return None

    def _all_nonnegative(self, expressions: Sequence[sp.Expr], assume: bool = False) -> list[SizeFact]:
        found = list(takewhile(bool, (self._nonnegative(expression, assume) for expression in expressions)))
        return found if len(found) == len(expressions) else []  # type: ignore[return-value]

    def _on_region(self, expressions: Sequence[sp.Expr]) -> list[SizeFact] | None:
        """Return estimates of expressions, if the constraints keep each from being negative."""
        with suppress(NotAnalytic):
            found, variables = list(map(self.nonnegative, expressions)), self.statement.variables
            region = [self.lift.polynomial(s) for s in self.statement.constraints if s.is_polynomial(*variables)]
            # The proof covers these conditions in any case, but a false one would pass for a negative K or prior.
            faults = ([(self.lift.widen(side), ">") for side in (*region, -p)] for p in self.rules.conditions(found))
            if all(map(is_impossible, faults)):
                return found
        return None

    def _of_sum(self, expression: sp.Expr, assume: bool) -> SizeFact | None:
        has_no_minus = expression.is_Add and not any(term.could_extract_minus_sign() for term in expression.args)
        if has_no_minus and (terms := self._all_nonnegative(sorted(expression.args, key=is_square))):
            estimates = {term.subject: term for term in terms}
            return self.rules.of_sum(expression, [estimates[term] for term in expression.args])
        if not self.rules.local:
            return None
        # Without constraints, a sum in separate variables is non-negative only if each group is.
        groups = separate_groups(expression, self.lift)
        if len(groups) > 1 and (terms := self._all_nonnegative(groups, assume and not self.statement.constraints)):
            with suppress(InvalidStep):
                return self.rules.of_sum(expression, terms)
        if expression.has(sp.Function):
            for rewriting in (self._convex_terms, self._expanded_squares):
                with suppress(InvalidStep):
                    if found := rewriting(expression):
                        return found
        return None

    def _convex_terms(self, expression: sp.Expr) -> SizeFact | None:
        """Take from each term F(u) its tangent, if it lies above it, or else its value. A divergence cancels these."""
        functions, rest = calls_by_argument(expression, self.lift, ARGUMENT)
        plans = []
        for argument, function in functions.items():
            if (centre := value_at_point(argument, self.lift)) is None or not self.rules.is_constant(centre):
                return None
            if not all(is_analytic(call, centre) for call in function.atoms(sp.Function) if call.has(ARGUMENT)):
                return None
            value, slope = function.subs(ARGUMENT, centre), function.diff(ARGUMENT).subs(ARGUMENT, centre)
            gap, order = self.absolute(argument - centre), _order_above_tangent(function, centre)
            if not self.rules.is_negligible(gap.magnitude, []) or not (sign := 1 if order else sign_of(slope)):
                return None
            rest += [value, slope * gap.subject] if order else [value]
            taken = value + slope * ARGUMENT - slope * centre if order else value
            plans.append((sign * gap.subject ** (order or 1), (function - taken, centre, order or 1, gap)))
        if not plans or not (terms := self._all_nonnegative([*(term for term, _ in plans), sp.Add(*rest)])):
            return None
        leading = [self.rules.of_leading_term(*plan, term) for (_, plan), term in zip(plans, terms, strict=False)]
        return self.rules.of_sum(expression, [*leading, terms[-1]])

    def _expanded_squares(self, expression: sp.Expr) -> SizeFact | None:
        if (found := in_atoms(expression)) is None or found[0].leading_coefficient() <= 0:
            return None
        (poly, atoms, shift), rules = found, self.rules
        parts = [self.absolute(to_rational(poly.leading_coefficient())), self.absolute(sp.exp(shift))]
        for factor, count in factors(poly):
            if (squares := [(fmpq(1), factor)] if count % 2 == 0 else self._squares(factor)) is None:
                return None
            terms = []
            for weight, root in squares:
                square = rules.of_power(self.absolute(to_expression(root, atoms)), sp.Integer(2))
                terms.append(
                    rules.of_product(to_rational(weight) * square.subject, [self.absolute(to_rational(weight)), square])
                )
            total = rules.of_sum(sp.Add(*(term.subject for term in terms)), terms)
            parts += [total] * (count if count % 2 else count // 2)
        return rules.of_product(expression, parts)

    def _dominant_terms(self, expression: sp.Expr) -> SizeFact | None:
        if self.rules.local and expression.is_Add:
            shown = [self._nonnegative(term, False) for term in expression.args]
            if any(estimate and not is_zero(estimate.magnitude) for estimate in shown):
                terms = [estimate or self.absolute(term) for estimate, term in zip(shown, expression.args, strict=True)]
                with suppress(InvalidStep):
                    return self.rules.of_sum(expression, terms)
        return None

    def _factored(self, expression: Any) -> tuple[list[tuple[fmpq_mpoly, int]], _Move]:
        if isinstance(expression, sp.Expr) and not has_rational_point(self.statement):
            # Factors and squares are found over the rationals, so before the move to an irrational point.
            with suppress_refusal():
                return factors(to_polynomial(expression, self.lift.symbols)), self._move_to_point
        top, bottom = self.rules.fraction(expression)
        found = [*factors(top), *((factor, -count) for factor, count in factors(bottom))]
        return found, self.lift.widen

    def _move_to_point(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        images = [self.lift.polynomial(symbol, tidy=False) for symbol in self.lift.symbols]
        return substitute(self.lift.widen(poly), dict(enumerate(images)))

    def _of_factors(self, expression: Any, assume: bool) -> SizeFact | None:
        rules, (found, move) = self.rules, self._factored(expression)
        top, bottom = rules.fraction(expression, tidy := move == self.lift.widen)
        if not (top and bottom):
            return rules.of_fraction(expression)
        pairs, odd = [], []
        for factor, count in found:
            moved = move(factor)
            if rules.local and (sign := rules.sign_at_point(moved)) and (unit := rules.of_positive(sign * moved)):
                pairs.append((unit, count))
            elif count % 2:
                odd.append((factor, count))
            else:
                pairs.append((rules.of_fraction(moved), count))
        for factor, count in odd:
            # A lone factor must have the sign of the rest; of several, each may have either.
            leading = [top, bottom, move(factor), *(estimate.subject for estimate, times in pairs if times % 2)]
            signs = (1, -1) if odd[1:] else (math.prod(1 if p.leading_coefficient() > 0 else -1 for p in leading),)
            shown = (self._of_irreducible(sign * factor, move, assume and not odd[1:]) for sign in signs)
            pairs.append((next(filter(None, shown), None) or rules.of_fraction(move(factor)), count))
        estimate = rules.of_factors(expression, pairs, assume, tidy)
        return estimate if estimate.is_nonnegative else None

    def _of_irreducible(self, poly: fmpq_mpoly, move: _Move, assume: bool) -> SizeFact | None:
        if found := self._by_morse_lemma(move(poly), assume, exactly=True):
            return found
        if max(variables_of(poly)) < self.lift.dimension and (squares := self._squares(poly)):
            return self.rules.of_squares(move(poly), [(weight, move(root)) for weight, root in squares])
        return self._by_morse_lemma(move(poly), assume, exactly=False)

    def _squares(self, poly: fmpq_mpoly) -> SumOfSquares | None:
        return self.find_squares(poly) if poly.total_degree() % 2 == 0 else None

    def _by_morse_lemma(self, poly: fmpq_mpoly, assume: bool, exactly: bool) -> SizeFact | None:
        order = min(_EXACT_ORDER, int(poly.total_degree()) // 2) if exactly else self.lift.order // 2
        size, may_assume = self.lift.dimension, assume and not self.statement.constraints
        if self.rules.local:
            with suppress(InvalidStep, TooLarge):
                pivots = independent_columns(_hessian(poly, size))
                return self.rules.of_critical_point(
                    poly, pivots, order, exactly, partial(self._of_factors, assume=may_assume)
                )
        return None


def _order_above_tangent(function: sp.Expr, centre: sp.Expr) -> int | None:
    derivative = function.diff(ARGUMENT)
    for order in range(2, _MAX_FLATNESS):
        derivative = derivative.diff(ARGUMENT)
        if (sign := sign_of(derivative.subs(ARGUMENT, centre))) != 0:
            return order if sign == 1 and order % 2 == 0 else None
    return None


def _is_like_its_argument(call: sp.Expr) -> bool:
    """Tell whether f(u) is |u|, or has the sign of u and, because u is bounded, also its size."""
    if not isinstance(call, sp.tanh | sp.sinh | sp.atan | sp.asinh | sp.erf):
        return isinstance(call, sp.Abs)
    return all(p.base.is_number or (p.exp.is_Rational and p.exp > 0) for p in call.atoms(sp.Pow))


def _hessian(poly: fmpq_mpoly, size: int) -> fmpq_mat:
    powers, entries = exponents(poly), fmpq_mat(size, size)
    for term in np.flatnonzero((powers[:, :size].sum(axis=1) == 2) & (powers.sum(axis=1) == 2)).tolist():
        i, j = np.repeat(np.arange(size), powers[term, :size]).tolist()
        entries[i, j] = entries[j, i] = poly.coefficient(term) * (1 + (i == j))
    return entries
