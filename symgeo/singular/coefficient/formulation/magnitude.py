"""Compare an expression with a product of powers of polynomial ideals, up to bounded positive factors."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import product

import sympy as sp
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.constants import sign_of
from symgeo.algebra.polynomials import (
    TooLarge,
    factors,
    power,
    rational,
    substitute,
    to_expression,
    to_polynomial,
    variables_of,
)
from symgeo.algebra.taylor import Lift, NotAnalytic
from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import suppress_refusal
from symgeo.singular.coefficient.formulation.atoms import in_atoms
from symgeo.singular.coefficient.formulation.morse import split_squares
from symgeo.singular.coefficient.formulation.summands import convex_terms, separate_groups

# prod (sum |generator|)^exponent. No factor at all is a unit, and a factor without generators is zero.
Magnitude = list[tuple[list[fmpq_mpoly], fmpq]]
SumOfSquares = list[tuple[fmpq, fmpq_mpoly]]

_ONE, _TWO = fmpq(1), fmpq(2)
_MAX_GENERATORS = 5000


def raised(magnitude: Magnitude, exponent: fmpq) -> Magnitude:
    return [(generators, exponent * own) for generators, own in magnitude]


class Magnitudes:
    """Finds magnitudes near the point of `lift`, or, if not `local`, near every point.

    What it has to assume is left in two lists: `obligations` holds polynomials that must not be negative on the
    region, and `denominators` those at whose zeros the expression is undefined.
    """

    def __init__(
        self, lift: Lift, local: bool, constrained: bool, find_squares: Callable[[fmpq_mpoly], SumOfSquares | None]
    ) -> None:
        self.lift, self.local, self.constrained, self.find_squares = lift, local, constrained, find_squares
        self.obligations: list[fmpq_mpoly] = []
        self.denominators: list[fmpq_mpoly] = []
        self.allows_poles = False

    def of_nonnegative(self, expression: sp.Expr) -> Magnitude:
        """Return the magnitude of an expression that the obligations make non-negative."""
        magnitude = self._nonnegative(expression, assume=True)
        assert magnitude is not None
        return magnitude

    def of_absolute(self, expression: sp.Expr) -> Magnitude:
        """Return the magnitude of ``|expression|``."""
        if self._is_constant(expression) and (sign := sign_of(expression)) is not None:
            return [] if sign else [([], _ONE)]
        if isinstance(expression, sp.exp | sp.cosh) and self._is_entire(expression):
            return []
        if isinstance(expression, sp.Abs) or _is_like_its_argument(expression):
            return self.of_absolute(expression.args[0])
        if not self._has_pole(expression):
            if expression.is_Mul:
                return [factor for argument in expression.args for factor in self.of_absolute(argument)]
            if expression.is_Pow and expression.exp.is_Rational:
                base = self.of_absolute if expression.exp.is_Integer else self.of_nonnegative
                return self._power(base(expression.base), expression.exp)
        if expression.is_Add and all(map(_is_square, expression.args)):
            return self.sum([self.of_absolute(term) for term in expression.args])
        if self.local and not all(value.is_Rational for value in self.lift.point):
            scale, found, move = self._factored(expression)
            return [([move(factor)], fmpq(count)) for factor, count in found] if scale else [([], _ONE)]
        poly = self.polynomial(expression)
        return [([poly] if poly else [], _ONE)]

    def sum(self, terms: Iterable[Magnitude]) -> Magnitude:
        """Add magnitudes. The sum of |f|^p and |g|^q is like ``(|f^(p/e)| + |g^(q/e)|)^e`` for a common divisor e."""
        terms = [term for term in terms if all(generators for generators, _ in term)]
        if len(terms) <= 1 or not all(terms):
            return min(terms, key=len, default=[([], _ONE)])
        exponents = [exponent for term in terms for _, exponent in term]
        if min(exponents) < 0:
            raise SymgeoError("Cannot use a sum whose terms have poles. Write it as one product of powers.")
        common = fmpq(math.gcd(*(int(e.p) for e in exponents)), math.lcm(*(int(e.q) for e in exponents)))
        if sum(math.prod(len(generators) for generators, _ in term) for term in terms) > _MAX_GENERATORS:
            raise TooLarge(f"K is a sum of more than {_MAX_GENERATORS} squares. Give fewer generators.")
        ideals = ([[power(g, int((e / common).p)) for g in generators] for generators, e in term] for term in terms)
        return [([self.lift.multiply(choice) for ideal in ideals for choice in product(*ideal)], common)]

    def polynomial(self, expression: sp.Expr) -> fmpq_mpoly:
        """Return a polynomial that is a positive bounded multiple of the expression."""
        fraction = expression.as_numer_denom() if _has_fraction(expression) else (expression, sp.S.One)
        top, bottom = map(self.lift.polynomial, fraction)
        if not self.local and self.lift.truncated:
            raise NotAnalytic(f"at='global' needs polynomials or their ratios, not {expression}. Give a point as at=.")
        if bottom.is_constant() and bottom:
            return top / bottom.leading_coefficient()
        top = self.lift.widen(top)
        if not self.local:
            self.denominators.append(bottom)
            return top * bottom
        if self._sign_at_point(bottom) == 0 and bottom:
            common = top.gcd(bottom)
            top, bottom = top / common, bottom / common
        if not (sign := self._sign_at_point(bottom)):
            raise NotAnalytic(f"The denominator of {expression} may vanish at the point. Cancel it, or fix its sign.")
        return top * sign

    def _is_constant(self, expression: sp.Expr) -> bool:
        return not expression.free_symbols & self.lift.varying

    def _is_entire(self, expression: sp.Expr) -> bool:
        return bool(expression.args[0].is_polynomial(*self.lift.symbols))

    def _sign_at_point(self, poly: fmpq_mpoly) -> int | None:
        return sign_of(self.lift.value_at_point(poly))

    def _has_pole(self, expression: sp.Expr) -> bool:
        """Tell whether a denominator vanishes at the point, so that it has to cancel against the numerator."""
        if self.allows_poles or not self.local:
            return False
        bases = (f.base for f in sp.Mul.make_args(expression) if f.is_Pow and f.exp.is_negative)
        return any(not self._is_constant(b) and not self._sign_at_point(self.polynomial(b)) for b in bases)

    def _power(self, base: Magnitude, exponent: sp.Rational) -> Magnitude:
        if exponent > 0 or self.allows_poles:
            return raised(base, rational(exponent))
        for generators, _ in base:
            if not generators:
                raise SymgeoError("A denominator is zero everywhere. Check the formula.")
            if not self.local and any(map(self.lift.arguments_of, generators)):
                self.denominators.append(self.lift.add([power(g, 2) for g in generators]))
        return []

    def _nonnegative(self, expression: sp.Expr, assume: bool) -> Magnitude | None:
        """Return the magnitude if the expression is shown to be non-negative, or may be `assume`d to be."""
        if _is_square(expression) or (self._is_constant(expression) and sign_of(expression) in (0, 1)):
            return self.of_absolute(expression)
        if _is_like_its_argument(expression):
            return self._nonnegative(expression.args[0], assume)
        found = None
        if expression.is_Pow and expression.exp.is_Rational and not self._has_pole(expression):
            base = self._nonnegative(expression.base, assume)
            return None if base is None else self._power(base, expression.exp)
        if expression.is_Mul and not self._has_pole(expression):
            shown = {factor: self._nonnegative(factor, False) for factor in expression.args}
            doubtful = sp.Mul(*(factor for factor, magnitude in shown.items() if magnitude is None))
            if doubtful != expression:
                rest = self._nonnegative(doubtful, assume)
                return None if rest is None else [f for known in (rest, *shown.values()) for f in known or ()]
        elif expression.is_Add or expression.is_Function or expression.is_Mul:
            found = self._of_sum(expression, assume)
        return self._of_polynomial(*self._factored(expression), assume) if found is None else found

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
        if (pieces := convex_terms(expression, self.lift)) and (terms := self._all_nonnegative(pieces)) is not None:
            return self.sum(terms)
        return self._of_expanded_squares(expression)

    def _of_expanded_squares(self, expression: sp.Expr) -> Magnitude | None:
        if (found := in_atoms(expression)) is None or found[0].leading_coefficient() <= 0:
            return None
        (poly, atoms), magnitude = found, []
        for factor, count in factors(poly):
            squares = [(_ONE, factor)] if count % 2 == 0 else self._squares_of(factor)
            if squares is None:
                return None
            roots = [self.of_absolute(to_expression(root, atoms)) for _, root in squares]
            magnitude += raised(self.sum(roots), fmpq(count if count % 2 == 0 else 2 * count))
        return magnitude

    def _squares_of(self, poly: fmpq_mpoly) -> SumOfSquares | None:
        squares = self.find_squares(poly) if poly.total_degree() % 2 == 0 else None
        if squares is not None and (
            any(c <= 0 for c, _ in squares) or sum(c * power(f, 2) for c, f in squares) != poly
        ):
            raise SymgeoError("A claimed sum of squares does not equal its polynomial.")
        return squares

    def _all_nonnegative(self, expressions: Sequence[sp.Expr], assume: bool = False) -> list[Magnitude] | None:
        magnitudes = []
        for expression in expressions:
            if (magnitude := self._nonnegative(expression, assume)) is None:
                return None
            magnitudes.append(magnitude)
        return magnitudes

    def _factored(
        self, expression: sp.Expr
    ) -> tuple[fmpq, list[tuple[fmpq_mpoly, int]], Callable[[fmpq_mpoly], fmpq_mpoly]]:
        """Return the leading coefficient, the factors, and the map that takes a factor to the point's coordinates."""
        lift = self.lift
        if not all(value.is_Rational for value in lift.point):
            # Factors and squares are found over the rationals, so before the move to an irrational point.
            with suppress_refusal():
                poly = to_polynomial(expression, lift.symbols)
                return poly.leading_coefficient(), factors(poly), self._move_to_point
        poly = self.polynomial(expression)
        return poly.leading_coefficient(), factors(poly), lift.widen

    def _move_to_point(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        images = [self.lift.polynomial(symbol) for symbol in self.lift.symbols]
        return substitute(self.lift.widen(poly), dict(enumerate(map(self.lift.widen, images))))

    def _of_polynomial(
        self, scale: fmpq, found: list[tuple[fmpq_mpoly, int]], move: Callable[[fmpq_mpoly], fmpq_mpoly], assume: bool
    ) -> Magnitude | None:
        if not scale:
            return [([], _ONE)]
        sign, magnitude, odd = (1 if scale > 0 else -1), [], []
        for factor, count in found:
            if self.local and (own := self._sign_at_point(move(factor))):
                sign *= own**count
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
                    magnitude += raised(shown, fmpq(count))
                    break
            else:
                doubtful.append(move(factor))
                magnitude.append(([move(factor)], fmpq(count)))
        if doubtful or sign < 0:
            if not assume:
                return None
            self.obligations.append(self.lift.multiply([self.lift.polynomial(sp.Integer(sign)), *doubtful]))
        return magnitude

    def _of_irreducible(
        self, poly: fmpq_mpoly, move: Callable[[fmpq_mpoly], fmpq_mpoly], assume: bool
    ) -> Magnitude | None:
        if self.local and (found := self._by_morse_lemma(move(poly), assume, exactly=True)) is not None:
            return found
        is_rational = max(variables_of(poly)) < self.lift.dimension
        if is_rational and (squares := self._squares_of(poly)) is not None:
            return [([move(f) for _, f in squares], _TWO)]
        return self._by_morse_lemma(move(poly), assume, exactly=False) if self.local else None

    def _by_morse_lemma(self, poly: fmpq_mpoly, assume: bool, exactly: bool) -> Magnitude | None:
        if (split := split_squares(poly, self.lift, exactly)) is None:
            return None
        roots, rest = split
        found = factors(rest)
        core = self._of_polynomial(rest.leading_coefficient(), found, self.lift.widen, assume and not self.constrained)
        return None if core is None else self.sum([[(roots, _TWO)], core])


def _has_fraction(expression: sp.Expr) -> bool:
    return any(term.exp.is_negative for term in expression.atoms(sp.Pow))


def _is_like_its_argument(expression: sp.Expr) -> bool:
    """Tell whether f(u) has the sign of u and, because u is bounded, also its size."""
    return isinstance(expression, sp.tanh | sp.sinh | sp.atan | sp.asinh | sp.erf) and not _has_fraction(expression)


def _is_square(expression: sp.Expr) -> bool:
    """Tell whether the form of an expression shows that it is never negative."""
    if expression.is_Add or expression.is_Mul:
        return all(map(_is_square, expression.args))
    if expression.is_Pow and expression.exp.is_Rational:
        return bool(expression.exp.is_even) or not expression.exp.is_Integer or _is_square(expression.base)
    return isinstance(expression, sp.Abs | sp.exp | sp.cosh) or (expression.is_Rational and expression.p >= 0)
