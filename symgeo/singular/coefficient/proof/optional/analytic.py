"""Posing beyond rational functions: named functions, roots, and irrational or symbolic constants."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

import sympy as sp
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.constants import common_field, enclosure, is_algebraic, sign_of, strict_sign
from symgeo.algebra.lift import NotAnalytic
from symgeo.algebra.numberfields import evaluate
from symgeo.algebra.polynomials import (
    exponents,
    factors,
    rational,
    select_terms,
    substitute,
    to_expression,
    to_polynomial,
    variables_of,
    widen,
)
from symgeo.algebra.realzeros import has_solution
from symgeo.algebra.taylor import ARGUMENT, Lift, continuous_value, is_analytic
from symgeo.runtime.deadline import suppress_refusal
from symgeo.singular.coefficient.proof.comparison import VANISHING, Factored, Magnitude, Region, SquaresFinder, raised
from symgeo.singular.coefficient.proof.node import CONSTANT, NEAR, ROOT, ZERO, Node, Variable
from symgeo.singular.coefficient.proof.optional.fractions import RationalComparer
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.witnesses.rewriting import calls_by_argument, in_atoms
from symgeo.verdict import Verdict

_MAX_FLATNESS = 12
_SLACK = fmpq(1, 1000)  # by which a weak inequality on the constants is widened to a strict one


class AnalyticComparer(RationalComparer):
    """Expands functions in series with remainders, where their form does not give their magnitude."""

    lift_type = Lift

    def __init__(self, statement: Statement, order: int, find_squares: SquaresFinder) -> None:
        super().__init__(statement, order, find_squares)
        self._sides = [side for side in statement.constraints if side.is_polynomial(*statement.variables)]
        self._assumed = [side for side in statement.positive if side.free_symbols and self._is_constant(side)]

    def sign_of(self, constant: sp.Expr) -> int | None:
        """Use too that the constraints on constants hold, as ``w < 1`` does for a weight."""
        if (sign := sign_of(constant)) is not None:
            return sign
        return next(filter(None, (strict_sign(sp.cancel(constant / side)) for side in self._assumed)), None)

    def regions(self, statement: Statement) -> tuple[Region, Region]:
        """``g >= 0`` differs from ``g > 0`` by a null set, unless g is identically 0, as for some of its constants."""
        wide, narrow = [], []
        for side, is_strict in [*((s, True) for s in statement.positive), *((s, False) for s in statement.nonnegative)]:
            # A condition on constants alone only narrows the claim, so a proof may do without it.
            is_assumption = side.free_symbols and side.free_symbols.isdisjoint(self.lift.varying)
            if is_assumption and side.free_symbols <= statement.exponents.keys():
                continue
            if (poly := self.with_sign_of(side)) or is_strict:
                if is_strict or self._is_not_zero_function(poly):
                    wide.append(poly)
                elif is_assumption and (offset := poly[(0,) * poly.context().nvars()]):
                    wide.append(poly + abs(offset) * _SLACK)
                is_in_doubt = self.lift.functions_in(poly) or (statement.is_piece and not is_assumption)
                if is_strict and is_in_doubt and not self._is_not_zero_function(poly):
                    narrow.append(0 * poly)  # The side may be identically 0, and then the region is empty.
                elif not is_assumption or sign_of(side) == 1:
                    narrow.append(poly)
        return tuple(wide), tuple(narrow)

    def with_sign_of(self, expression: sp.Expr) -> fmpq_mpoly:
        try:
            return super().with_sign_of(expression)
        except NotAnalytic:
            if not (sign := self._sign_by_continuity(expression)):
                raise
            return self.lift.polynomial(sp.Integer(sign))

    def _sign_by_continuity(self, expression: sp.Expr) -> int | None:
        """Return the sign at the point, of an expression that is real and continuous there."""
        point = dict(zip(self.lift.symbols, self.lift.point, strict=True))
        value = continuous_value(expression, point, self.sign_of) if self.local else None
        if value is None or not (sign := self.sign_of(value)):
            return None
        roots = (p for p in sp.ordered(expression.atoms(sp.Pow)) if p.exp.is_Rational and not p.exp.is_Integer)
        return None if self._on_region([root.base for root in roots]) is None else sign

    def _is_not_zero_function(self, poly: fmpq_mpoly) -> bool:
        """Look for a Taylor coefficient that is not 0, whatever the constants and the unknown functions are."""
        lift = self.lift
        powers = exponents(poly := lift.widen(poly))
        monomials = powers[:, : lift.dimension]
        uncertain = monomials[powers[:, lift.functions_in(poly)].any(axis=1)]
        for row in (row for row in monomials[::-1] if not (uncertain <= row).all(axis=1).any()):
            terms = select_terms(poly, powers, (monomials == row).all(axis=1))
            if self.sign_at_point(terms.subs(dict.fromkeys(range(lift.dimension), 1))):
                return True
        return False

    def with_constants(self, node: Node) -> Node:
        """Give each constant an interval, and put the algebraic ones in one number field."""
        variables, numbers = list(node.variables), {}
        used = {i for poly in node.polynomials() for i in variables_of(poly)}
        for i, (constant, _) in enumerate(self.lift.unknowns, self.lift.dimension):
            if constant is not None and i in used:
                variables[i] = Variable(CONSTANT, ZERO, ZERO, False, *enclosure(constant))
                if is_algebraic(constant):
                    numbers[i] = constant
        node = replace(node, variables=tuple(variables))
        return _in_one_field(node, numbers) if numbers else node

    def of_absolute(self, expression: sp.Expr) -> Magnitude:
        if self._is_constant(expression) and (sign := self.sign_of(expression)) is not None:
            return [] if sign else VANISHING
        if isinstance(expression, sp.exp | sp.cosh) and expression.args[0].is_polynomial(*self.lift.varying):
            return []
        if self._is_sign_of_polynomial(expression):
            return []
        if isinstance(expression, sp.Abs) or _is_like_its_argument(expression):
            return self.of_absolute(expression.args[0])
        return super().of_absolute(expression)

    def _absolute_expanded(self, expression: sp.Expr) -> Magnitude:
        try:
            if all(value.is_Rational for value in self.lift.point):
                return super()._absolute_expanded(expression)
            scale, found, move = self._factored(expression)
        except NotAnalytic:
            if self._sign_by_continuity(expression):
                return []
            for signed in (expression, -expression):
                if (dominant := self._of_dominant_terms(signed)) is not None:
                    return dominant
            raise
        return [([move(factor)], fmpq(count)) for factor, count in found] if scale else VANISHING

    def _exponent(self, expression: sp.Expr) -> fmpq | None:
        """Return the exponent of a power, if it is rational or is affine in the symbols that have values."""
        if not expression.is_Pow or (self._is_constant(expression) and not expression.exp.is_Rational):
            return None
        values = {key: rational(v) if isinstance(v, Fraction) else v for key, v in self.exponents.items()}
        terms, values[sp.S.One] = sp.expand(expression.exp).as_coefficients_dict(), fmpq(1)
        if not terms.keys() <= values.keys():
            return None
        return sum((rational(coefficient) * values[key] for key, coefficient in terms.items()), fmpq(0))

    def _nonnegative(self, expression: sp.Expr, assume: bool) -> Magnitude | None:
        if self._is_constant(expression) and self.sign_of(expression) in (0, 1):
            return self.of_absolute(expression)
        if _is_like_its_argument(expression):
            return self._nonnegative(expression.args[0], assume)
        if self._is_sign_of_polynomial(expression):
            return None if self._nonnegative(expression.args[0], assume) is None else []
        return super()._nonnegative(expression, assume)

    def _nonnegative_expanded(self, expression: sp.Expr, assume: bool) -> Magnitude | None:
        try:
            factored = self._factored(expression)
        except NotAnalytic:
            if (found := self._of_dominant_terms(expression)) is not None:
                return found
            if isinstance(expression, sp.Add | sp.Max) and (terms := self._on_region(expression.args)) is not None:
                return self.sum(terms)
            if self._sign_by_continuity(expression) == 1:
                return []
            if assume:
                raise
            return None
        return self._of_polynomial(*factored, assume)

    def _factored(self, expression: sp.Expr) -> Factored:
        if not all(value.is_Rational for value in self.lift.point):
            # Factors and squares are found over the rationals, so before the move to an irrational point.
            with suppress_refusal():
                poly = to_polynomial(expression, self.lift.symbols)
                return poly.leading_coefficient(), factors(poly), self._move_to_point
        return super()._factored(expression)

    def _of_sum(self, expression: sp.Expr, assume: bool) -> Magnitude | None:
        if (found := super()._of_sum(expression, assume)) is not None or not self.local:
            return found
        if (pieces := self._convex_terms(expression)) and (terms := self._all_nonnegative(pieces)) is not None:
            return self.sum(terms)
        return self._of_expanded_squares(expression)

    def _convex_terms(self, expression: sp.Expr) -> list[sp.Expr]:
        """Return simpler terms such that, if none is negative, the expression is comparable to their sum.

        A term F(u) that lies above its tangent is the tangent plus a positive multiple of an even power of ``u - u0``.
        In a divergence the tangents cancel. Any other F(u) is F(u0) plus a positive multiple of its linear term.
        Both need u to tend to its value u0 at the point.
        """
        functions, rest = calls_by_argument(expression, self.lift, ARGUMENT)
        calls, pieces = [f.xreplace({ARGUMENT: u}) for u, f in functions.items() if self._is_constant(f)], []
        if not 0 < len(calls) == len(functions) or not self._is_sum([*calls, *rest], expression):
            return []
        for argument, function in functions.items():
            if (centre := self.lift.at_point(argument)) is None or not self._is_constant(centre):
                return []
            if not all(is_analytic(call, centre) for call in function.atoms(sp.Function) if call.has(ARGUMENT)):
                return []
            if not self._is_negligible(self.of_absolute(argument - centre), []):
                return []
            value, slope = function.subs(ARGUMENT, centre), function.diff(ARGUMENT).subs(ARGUMENT, centre)
            if (order := _order_above_tangent(function, centre)) is not None:
                pieces.append((argument - centre) ** order)
                rest += [value, slope * (argument - centre)]
            elif sign := sign_of(slope):
                pieces.append(sign * (argument - centre))
                rest.append(value)
            else:
                return []
        return [*pieces, sp.Add(*rest)]

    def _is_constant(self, expression: sp.Expr) -> bool:
        return not expression.free_symbols & self.lift.varying

    def _is_sign_of_polynomial(self, expression: sp.Expr) -> bool:
        """Such a sign, as in a real cube root, is 1 or -1 almost everywhere."""
        if isinstance(expression, sp.sign):
            with suppress_refusal():
                return bool(to_polynomial(expression.args[0], self.lift.symbols))
        return False

    def _of_dominant_terms(self, expression: sp.Expr) -> Magnitude | None:
        """Return the magnitude of the non-negative terms of a sum, if the others are negligible beside them."""
        if not (self.local and expression.is_Add):
            return None
        shown = {term: self._nonnegative(term, False) for term in expression.args}
        large = [magnitude for magnitude in shown.values() if magnitude is not None and magnitude != VANISHING]
        others = (self.of_absolute(term) for term, magnitude in shown.items() if magnitude is None)
        is_dominant = large and all(any(self._is_negligible(small, term) for term in large) for small in others)
        return self.sum(large) if is_dominant else None

    def _on_region(self, expressions: Sequence[sp.Expr]) -> list[Magnitude] | None:
        """Return the magnitudes of expressions, if the constraints keep each from being negative."""
        known = len(self.obligations)
        with suppress(NotAnalytic):
            found, region = list(map(self.of_nonnegative, expressions)), list(map(self.lift.polynomial, self._sides))
            # The proof covers these obligations in any case, but a false one would pass for a negative K or prior.
            faults = ([(self.lift.widen(side), ">") for side in (*region, -p)] for p in self.obligations[known:])
            if all(has_solution(fault) is Verdict.FAILS for fault in faults):
                return found
        del self.obligations[known:]
        return None

    def _of_expanded_squares(self, expression: sp.Expr) -> Magnitude | None:
        if (found := in_atoms(expression)) is None or found[0].leading_coefficient() <= 0:
            return None
        (poly, atoms, shift), magnitude = found, []
        difference = sp.expand(to_expression(poly, atoms) * sp.exp(shift) - expression)
        if difference != 0 or not shift.is_polynomial():
            return None
        for factor, count in factors(poly):
            squares = [(fmpq(1), factor)] if count % 2 == 0 else self._squares_of(factor)
            if squares is None:
                return None
            roots = [self.of_absolute(to_expression(root, atoms)) for _, root in squares]
            magnitude += raised(self.sum(roots), fmpq(count if count % 2 == 0 else 2 * count))
        return magnitude

    def _move_to_point(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        images = [self.lift.polynomial(symbol) for symbol in self.lift.symbols]
        return substitute(self.lift.widen(poly), dict(enumerate(map(self.lift.widen, images))))

    def _is_negligible(self, small: Magnitude, large: Magnitude) -> bool:
        """Tell whether the ratio of two magnitudes is shown to tend to 0 at the point."""
        ratio = self.cancelled([*small, *raised(large, -1)])
        signs = [(list(map(self.sign_at_point, ideal)), e) for ideal, e in ratio]
        return all(any(own) for own, e in signs if e < 0) and any(set(own) <= {0} for own, _ in signs)


def _is_like_its_argument(expression: sp.Expr) -> bool:
    """Tell whether f(u) has the sign of u and, because u is bounded, also its size."""
    if not isinstance(expression, sp.tanh | sp.sinh | sp.atan | sp.asinh | sp.erf):
        return False
    return all(p.base.is_number or (p.exp.is_Rational and p.exp > 0) for p in expression.atoms(sp.Pow))


def _order_above_tangent(function: sp.Expr, centre: sp.Expr) -> int | None:
    derivative = function.diff(ARGUMENT)
    for order in range(2, _MAX_FLATNESS):
        derivative = derivative.diff(ARGUMENT)
        if (sign := sign_of(derivative.subs(ARGUMENT, centre))) != 0:
            return order if sign == 1 and order % 2 == 0 else None
    return None


def _in_one_field(node: Node, numbers: dict[int, sp.Expr]) -> Node:
    field, elements = common_field(list(numbers.values()))
    variables = [Variable(NEAR) if i in numbers else variable for i, variable in enumerate(node.variables)]
    node = node.mapped(lambda poly: widen(poly, len(variables) + 1), [*variables, Variable(ROOT)])
    generator = node.ring.gen(node.size - 1)
    modulus = evaluate(field.minimal, generator)
    for i, element in zip(numbers, elements, strict=True):
        image = {i: evaluate(element, generator)}
        node = node.mapped(lambda poly, image=image: substitute(poly, image) % modulus)  # type: ignore[misc]
    return replace(node, field=field)
