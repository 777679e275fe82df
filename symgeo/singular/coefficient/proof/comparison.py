"""Find the magnitude of an expression, and what has to be shown for it to be non-negative."""

from collections.abc import Callable, Mapping, Sequence

import sympy as sp
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.constants import sign_of
from symgeo.algebra.polynomials import factors, power, rational, substitute, to_expression, to_polynomial, variables_of
from symgeo.algebra.taylor import Lift, NotAnalytic
from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import suppress_refusal
from symgeo.singular.coefficient.proof.magnitude import VANISHING, Magnitude, Magnitudes, raised
from symgeo.singular.coefficient.proof.morse import split_squares
from symgeo.singular.coefficient.proof.steps import require
from symgeo.singular.coefficient.proof.summands import convex_terms, separate_groups
from symgeo.singular.coefficient.witnesses.rewriting import grouped_factors, in_atoms

SumOfSquares = list[tuple[fmpq, fmpq_mpoly]]
SquaresFinder = Callable[[fmpq_mpoly], SumOfSquares | None]
_Move = Callable[[fmpq_mpoly], fmpq_mpoly]

_ONE, _TWO = fmpq(1), fmpq(2)


class Comparer(Magnitudes):
    """Leaves in `obligations` the polynomials that must not be negative on the region, for its answers to hold.

    `exponents` has the values of the symbols that may stand in an exponent.
    """

    def __init__(self, lift: Lift, local: bool, constrained: bool, find_squares: SquaresFinder) -> None:
        super().__init__(lift, local)
        self.constrained, self.find_squares = constrained, find_squares
        self.obligations: list[fmpq_mpoly] = []
        self.exponents: Mapping[sp.Expr, fmpq] = {}

    def of_nonnegative(self, expression: sp.Expr) -> Magnitude:
        """Return the magnitude of an expression that the obligations make non-negative."""
        magnitude = self._nonnegative(expression, assume=True)
        assert magnitude is not None
        return magnitude

    def of_absolute(self, expression: sp.Expr) -> Magnitude:
        """Return the magnitude of ``|expression|``."""
        if self._is_constant(expression) and (sign := sign_of(expression)) is not None:
            return [] if sign else VANISHING
        if isinstance(expression, sp.exp | sp.cosh) and expression.args[0].is_polynomial(*self.lift.varying):
            return []
        if self._is_sign_of_polynomial(expression):
            return []
        if isinstance(expression, sp.Abs) or _is_like_its_argument(expression):
            return self.of_absolute(expression.args[0])
        if len(parts := _factors(expression)) > 1:
            return [factor for part in parts for factor in self.of_absolute(part)]
        if (exponent := self._exponent(expression)) is not None:
            base = self.of_absolute if expression.exp.is_Integer else self.of_nonnegative
            return self.power(base(expression.base), exponent)
        if expression.is_Add and all(map(_is_square, expression.args)):
            return self.sum([self.of_absolute(term) for term in expression.args])
        if not all(value.is_Rational for value in self.lift.point):
            scale, found, move = self._factored(expression)
            return [([move(factor)], fmpq(count)) for factor, count in found] if scale else VANISHING
        top, bottom = self._fraction(expression)
        return [([top], _ONE), *self.power([([bottom], _ONE)], -1)] if top else VANISHING

    def with_sign_of(self, expression: sp.Expr) -> fmpq_mpoly:
        """Return a polynomial that has the sign of the expression wherever that is defined."""
        return self.lift.multiply(self._fraction(expression))

    def _fraction(self, expression: sp.Expr) -> tuple[fmpq_mpoly, fmpq_mpoly]:
        """Return two polynomials whose ratio is a positive bounded multiple of the expression."""
        fraction = expression.as_numer_denom() if _has_fraction(expression) else (expression, sp.S.One)
        top, bottom = map(self.lift.widen, list(map(self.lift.polynomial, fraction)))
        if not self.local and self.lift.truncated:
            raise NotAnalytic(f"at='global' needs polynomials or their ratios, not {expression}. Give a point as at=.")
        if not bottom:
            raise SymgeoError("A denominator is zero everywhere. Check the formula.")
        if (self.local or not self.lift.arguments_of(bottom)) and (sign := self.sign_at_point(bottom)):
            return top * sign, bottom**0
        return top / (common := top.gcd(bottom)), bottom / common

    def _is_constant(self, expression: sp.Expr) -> bool:
        return not expression.free_symbols & self.lift.varying

    def _is_sign_of_polynomial(self, expression: sp.Expr) -> bool:
        """Such a sign, as in a real cube root, is 1 or -1 almost everywhere."""
        if isinstance(expression, sp.sign):
            with suppress_refusal():
                return bool(to_polynomial(expression.args[0], self.lift.symbols))
        return False

    def _exponent(self, expression: sp.Expr) -> fmpq | None:
        """Return the exponent of a power, if it is rational or is affine in the symbols that have values."""
        if not expression.is_Pow or (self._is_constant(expression) and not expression.exp.is_Rational):
            return None
        terms, values = sp.expand(expression.exp).as_coefficients_dict(), {sp.S.One: _ONE, **self.exponents}
        if not terms.keys() <= values.keys():
            return None
        return sum((rational(coefficient) * values[key] for key, coefficient in terms.items()), fmpq(0))

    def _nonnegative(self, expression: sp.Expr, assume: bool) -> Magnitude | None:
        """Return the magnitude if the expression is shown to be non-negative, or may be `assume`d to be."""
        if _is_square(expression) or (self._is_constant(expression) and sign_of(expression) in (0, 1)):
            return self.of_absolute(expression)
        if _is_like_its_argument(expression):
            return self._nonnegative(expression.args[0], assume)
        if self._is_sign_of_polynomial(expression):
            return None if self._nonnegative(expression.args[0], assume) is None else []
        if (exponent := self._exponent(expression)) is not None:
            base = self._nonnegative(expression.base, assume or not expression.exp.is_Integer)
            return None if base is None else self.power(base, exponent)
        if len(parts := _factors(expression)) > 1:
            shown = [self._nonnegative(part, False) for part in parts]
            doubtful = sp.Mul(*(part for part, magnitude in zip(parts, shown, strict=True) if magnitude is None))
            if doubtful != expression:
                rest = self._nonnegative(doubtful, assume)
                return None if rest is None else [f for known in (rest, *shown) for f in known or ()]
        elif (expression.is_Add or expression.is_Function) and (found := self._of_sum(expression, assume)) is not None:
            return found
        try:
            factored = self._factored(expression)
        except NotAnalytic:
            if (found := self._of_dominant_terms(expression)) is None and assume:
                raise
            return found
        return self._of_polynomial(*factored, assume)

    def _of_dominant_terms(self, expression: sp.Expr) -> Magnitude | None:
        """Return the magnitude of the non-negative terms of a sum, if the others are negligible beside them."""
        if not (self.local and expression.is_Add):
            return None
        shown = {term: self._nonnegative(term, False) for term in expression.args}
        large = [magnitude for magnitude in shown.values() if magnitude is not None and magnitude != VANISHING]
        others = (self.of_absolute(term) for term, magnitude in shown.items() if magnitude is None)
        is_dominant = large and all(any(self.is_negligible(small, term) for term in large) for small in others)
        return self.sum(large) if is_dominant else None

    def _of_sum(self, expression: sp.Expr, assume: bool) -> Magnitude | None:
        has_no_minus = expression.is_Add and not any(term.could_extract_minus_sign() for term in expression.args)
        if has_no_minus and (terms := self._all_nonnegative(sorted(expression.args, key=_is_square))) is not None:
            return self.sum(terms)
        if not self.local:
            return None
        if len(groups := separate_groups(expression, self.lift)) > 1:
            # Without constraints, a sum in separate variables is non-negative only if each group is.
            terms = self._all_nonnegative(groups, assume and not self.constrained)
            if terms is not None:
                return self.sum(terms)
        pieces = convex_terms(expression, self.lift, lambda offset: self.is_negligible(self.of_absolute(offset), []))
        if pieces and (terms := self._all_nonnegative(pieces)) is not None:
            return self.sum(terms)
        return self._of_expanded_squares(expression)

    def _of_expanded_squares(self, expression: sp.Expr) -> Magnitude | None:
        if (found := in_atoms(expression)) is None or found[0].leading_coefficient() <= 0:
            return None
        (poly, atoms, shift), magnitude = found, []
        difference = sp.expand(to_expression(poly, atoms) * sp.exp(shift) - expression)
        if difference != 0 or not shift.is_polynomial():
            return None
        for factor, count in factors(poly):
            squares = [(_ONE, factor)] if count % 2 == 0 else self._squares_of(factor)
            if squares is None:
                return None
            roots = [self.of_absolute(to_expression(root, atoms)) for _, root in squares]
            magnitude += raised(self.sum(roots), fmpq(count if count % 2 == 0 else 2 * count))
        return magnitude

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

    def _factored(self, expression: sp.Expr) -> tuple[fmpq, list[tuple[fmpq_mpoly, int]], _Move]:
        """Return the leading coefficient, the factors, and the map that takes a factor to the point's coordinates."""
        lift = self.lift
        if not all(value.is_Rational for value in lift.point):
            # Factors and squares are found over the rationals, so before the move to an irrational point.
            with suppress_refusal():
                poly = to_polynomial(expression, lift.symbols)
                return poly.leading_coefficient(), factors(poly), self._move_to_point
        top, bottom = self._fraction(expression)
        found = [*factors(top), *((factor, -count) for factor, count in factors(bottom))]
        return top.leading_coefficient() / bottom.leading_coefficient(), found, lift.widen

    def _move_to_point(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        images = [self.lift.polynomial(symbol) for symbol in self.lift.symbols]
        return substitute(self.lift.widen(poly), dict(enumerate(map(self.lift.widen, images))))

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
        if (split := split_squares(poly, self.lift, exactly)) is None:
            return None
        roots, rest = split
        found = factors(rest)
        core = self._of_polynomial(rest.leading_coefficient(), found, self.lift.widen, assume and not self.constrained)
        return None if core is None else self.sum([[(roots, _TWO)], core])


def _factors(expression: sp.Expr) -> list[sp.Expr]:
    parts = grouped_factors(expression)
    require(tuple(parts) == sp.Mul.make_args(expression) or sp.Mul(*parts) == expression, "the factors are right")
    return parts


def _has_fraction(expression: sp.Expr) -> bool:
    return any(term.exp.is_negative for term in expression.atoms(sp.Pow))


def _is_like_its_argument(expression: sp.Expr) -> bool:
    """Tell whether f(u) has the sign of u and, because u is bounded, also its size."""
    if not isinstance(expression, sp.tanh | sp.sinh | sp.atan | sp.asinh | sp.erf):
        return False
    return all(p.base.is_number or (p.exp.is_Rational and p.exp > 0) for p in expression.atoms(sp.Pow))


def _is_square(expression: sp.Expr) -> bool:
    """Tell whether the form of an expression shows that it is never negative."""
    if expression.is_Add or expression.is_Mul:
        return all(map(_is_square, expression.args))
    if expression.is_Pow and expression.exp.is_Rational:
        return bool(expression.exp.is_even) or not expression.exp.is_Integer or _is_square(expression.base)
    return isinstance(expression, sp.Abs | sp.exp | sp.cosh) or (expression.is_Rational and expression.p >= 0)
