"""The rules that give the magnitude and the sign of an expression. Each checks one inference, for comparison.

A magnitude is a product of powers of ideals, and stands for a function up to bounded positive factors. A factor
(generators, e) is ``(sum |generator|)**e``, so a pole if e < 0, and zero if it has no generators. No factor is a unit.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from flint import fmpq, fmpq_mat, fmpq_mpoly

from symgeo.algebra import polynomials
from symgeo.algebra.constants import sign_of, strict_sign
from symgeo.algebra.lift import ARGUMENT, Lift, NotAnalytic, continuous_value, is_analytic
from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import exponents, factors, monic, power, rational, substitute
from symgeo.algebra.sizes import MAX_SERIES_TERMS, check_generators
from symgeo.algebra.solver import is_impossible
from symgeo.errors import SymgeoError
from symgeo.singular.coefficient.proof.maps import checked_solution, require_chart
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.theorems import require
from symgeo.singular.coefficient.witnesses.rewriting import has_denominator

# These have the sign of their argument and, while that is bounded, its size.
_ODD = (sp.tanh, sp.sinh, sp.atan, sp.asinh, sp.erf)
Magnitude = list[tuple[list[fmpq_mpoly], fmpq]]
VANISHING: Magnitude = [([], fmpq(1))]


def raised(magnitude: Magnitude, exponent: fmpq | int) -> Magnitude:
    return [(ideal, exponent * own) for ideal, own in magnitude]


def is_zero(magnitude: Magnitude) -> bool:
    return not all(ideal for ideal, _ in magnitude)


def _name(ideal: list[fmpq_mpoly]) -> str:
    return str(sorted(map(str, ideal)))


@dataclass(frozen=True)
class SizeFact:
    """Almost everywhere on the region, the subject is real and has this magnitude, and it may be known non-negative.

    That is so `provided` that some polynomials are not negative there. The subject is an expression, or a polynomial
    of the lift.
    """

    rules: "SizeRules"
    subject: Any
    magnitude: Magnitude
    is_nonnegative: bool
    provided: tuple[fmpq_mpoly, ...]


class SizeRules:
    """Estimates near the statement's point or, if it is not `local`, near every point."""

    def __init__(self, statement: Statement, order: int, images: list[fmpq_mpoly]) -> None:
        self.statement, self.local, size = statement, bool(statement.point), len(statement.variables)
        if images:
            require_chart(images, range(size), not self.local)
        self.lift = Lift(statement.variables, statement.point or (sp.S.Zero,) * size, order, statement.unknowns, images)

    def is_constant(self, expression: sp.Expr) -> bool:
        return expression.free_symbols.isdisjoint(self.lift.varying)

    def sign_of(self, constant: sp.Expr) -> int | None:
        """Return the proved sign, where the constraints on constants hold, as ``w < 1`` does for a weight."""
        if (sign := sign_of(constant)) is not None:
            return sign
        assumed = (side for side in self.statement.positive if side.free_symbols and self.is_constant(side))
        return next(filter(None, (strict_sign(sp.cancel(constant / side)) for side in assumed)), None)

    def sign_at_point(self, poly: fmpq_mpoly) -> int | None:
        return self.sign_of(self.lift.value_at_point(poly))

    def power(self, base: Magnitude, exponent: fmpq | int) -> Magnitude:
        """Raise to a power, and leave out the denominators that have no zero."""
        return [(ideal, e) for ideal, e in raised(base, exponent) if e >= 0 or not self._is_harmless(ideal)]

    def _is_harmless(self, denominator: list[fmpq_mpoly]) -> bool:
        if not any(denominator):
            raise SymgeoError("A denominator is zero everywhere. Check the formula.")
        # Where a constant denominator is 0, there is no problem to speak of.
        if not any(map(self.lift.arguments_of, denominator)):
            return True
        zeros = [(self.lift.widen(generator), "==") for generator in denominator]
        return any(map(self.sign_at_point, denominator)) if self.local else is_impossible(zeros)

    def lowest_terms(self, magnitude: Magnitude) -> Magnitude:
        return self.power(self._cancelled(magnitude), 1)

    def _cancelled(self, magnitude: Magnitude) -> Magnitude:
        if all(exponent >= 0 for _, exponent in magnitude) or is_zero(magnitude):
            return VANISHING if is_zero(magnitude) else magnitude
        merged: dict[str, tuple[list[fmpq_mpoly], fmpq]] = {}
        for generators, exponent in magnitude:
            common = reduce(fmpq_mpoly.gcd, wide := [self.lift.widen(generator) for generator in generators])
            shared = [([factor], count) for factor, count in factors(common)]
            for ideal, count in [*shared, ([monic(generator / common) for generator in wide], 1)]:
                merged[_name(ideal)] = ideal, count * exponent + merged.get(_name(ideal), (ideal, 0))[1]
        return [(ideal, e) for ideal, e in merged.values() if e and 1 not in ideal]

    def sum(self, magnitudes: Iterable[Magnitude]) -> Magnitude:
        """Add over a common denominator. ``|f|^p + |g|^q`` is like ``(|f^(p/e)| + |g^(q/e)|)^e``."""
        terms = [term for term in map(self.lowest_terms, magnitudes) if not is_zero(term)]
        poles = sorted((factor for term in terms for factor in term if factor[1] < 0), key=lambda factor: -factor[1])
        inverse = list({_name(factor[0]): factor for factor in poles}.values())
        terms = [self.lowest_terms([*term, *raised(inverse, -1)]) for term in terms]
        if len(terms) <= 1 or not all(terms):
            return [*min(terms, key=len, default=VANISHING), *inverse]
        exponents = [exponent for term in terms for _, exponent in term]
        if not all(isinstance(exponent, fmpq) for exponent in exponents):
            raise SymgeoError("Cannot add powers with symbolic exponents. Give each term of the prior on its own.")
        common = fmpq(math.gcd(*(int(e.p) for e in exponents)) or 1, math.lcm(*(int(e.q) for e in exponents)))
        check_generators(sum(math.prod(len(ideal) for ideal, _ in term) for term in terms))
        ideals = ([[power(g, int((e / common).p)) for g in ideal] for ideal, e in term] for term in terms)
        return [([self.lift.multiply(choice) for ideal in ideals for choice in product(*ideal)], common), *inverse]

    def is_negligible(self, small: Magnitude, large: Magnitude) -> bool:
        """Tell whether the ratio of two magnitudes is shown to tend to 0 at the point."""
        ratio = self._cancelled([*small, *raised(large, -1)])
        signs = [(list(map(self.sign_at_point, ideal)), e) for ideal, e in ratio]
        is_bounded = self.local and not is_zero(large) and all(any(own) for own, e in signs if e < 0)
        return is_bounded and any(set(own) <= {0} for own, e in signs if e > 0)

    def conditions(self, estimates: Sequence[SizeFact]) -> tuple[fmpq_mpoly, ...]:
        require(all(estimate.rules is self for estimate in estimates), "the estimates are about this problem")
        return tuple(poly for estimate in estimates for poly in estimate.provided)

    def _estimate(self, subject: Any, size: Magnitude, is_nonnegative: bool, *premises: SizeFact) -> SizeFact:
        return SizeFact(self, subject, size, is_nonnegative or is_zero(size), self.conditions(premises))

    def _require_identity(self, expression: sp.Expr, operation: Any, parts: Sequence[SizeFact]) -> None:
        subjects = tuple(part.subject for part in parts)
        if (expression.func, expression.args) != (operation, subjects):
            gap = sp.expand_mul(operation(*subjects) - expression)
            require(sp.expand(gap) == 0 or self.sign_of(gap) == 0, "the parts make up the expression")

    def of_product(self, expression: sp.Expr, parts: Sequence[SizeFact]) -> SizeFact:
        self._require_identity(expression, sp.Mul, parts)
        size = [factor for part in parts for factor in part.magnitude]
        return self._estimate(expression, size, all(part.is_nonnegative for part in parts), *parts)

    def of_sum(self, expression: sp.Expr, parts: Sequence[SizeFact]) -> SizeFact:
        """A sum or a maximum is like its non-negative terms, if each other is negligible beside one of them."""
        self._require_identity(expression, sp.Max if isinstance(expression, sp.Max) else sp.Add, parts)
        large = [part.magnitude for part in parts if part.is_nonnegative]
        others = (part.magnitude for part in parts if not part.is_nonnegative)
        require(all(any(self.is_negligible(small, term) for term in large) for small in others), "no terms cancel")
        return self._estimate(expression, self.sum(large), True, *parts)

    def of_power(self, base: SizeFact, exponent: sp.Expr) -> SizeFact:
        """The exponent is rational, or affine in the symbols that have values."""
        require(exponent != 0 and (exponent.is_Integer or base.is_nonnegative), "the power is real")
        values = {s: v if hasattr(v, "trace") else rational(v) for s, v in self.statement.exponents.items()}
        terms = sp.expand(exponent).as_coefficients_dict().items()
        size = self.power(base.magnitude, sum(rational(c) * (1 if key == 1 else values[key]) for key, c in terms))
        subject = sp.Pow(base.subject, exponent, evaluate=False)
        return self._estimate(subject, size, base.is_nonnegative or bool(exponent.is_even), base)

    def of_call(self, call: sp.Expr, inner: SizeFact | None = None) -> SizeFact:
        """Without an estimate of its argument, the call is an exponential; with one, it is like that or is its sign."""
        (argument,) = call.args
        if inner is None:
            require(isinstance(call, sp.exp | sp.cosh) and argument.is_polynomial(*self.lift.varying), "it is a unit")
            return self._estimate(call, [], True)
        is_like = isinstance(call, sp.Abs) or (isinstance(call, _ODD) and all(e >= 0 for _, e in inner.magnitude))
        require(inner.subject == argument and (is_like or self.statement.is_jump(call)), "it is like its argument")
        size = inner.magnitude if is_like else []
        return self._estimate(call, size, inner.is_nonnegative or isinstance(call, sp.Abs), inner)

    def of_constant(self, constant: sp.Expr) -> SizeFact | None:
        sign = self.sign_of(constant) if self.is_constant(constant) else None
        return None if sign is None else self._estimate(constant, [] if sign else VANISHING, sign > 0)

    def of_positive(self, poly: fmpq_mpoly) -> SizeFact | None:
        return self._estimate(poly, [], True) if self.local and self.sign_at_point(poly) == 1 else None

    def of_unit(self, expression: sp.Expr, radicands: Sequence[SizeFact]) -> SizeFact:
        """The expression is continuous and not 0 at the point, and its roots are real."""
        roots = {p.base for p in expression.atoms(sp.Pow) if p.exp.is_Rational and not p.exp.is_Integer}
        require(roots <= {radicand.subject for radicand in radicands if radicand.is_nonnegative}, "the roots are real")
        value = continuous_value(expression, self.statement.place, self.sign_of)
        require(self.local and value is not None and (sign := self.sign_of(value)), "it is not 0 at the point")
        return self._estimate(expression, [], sign == 1, *radicands)

    def of_leading_term(self, function: Any, centre: Any, order: int, gap: SizeFact, term: SizeFact) -> SizeFact:
        """As u tends to the centre, f(u) is like the first term of its series. `gap` estimates ``u - centre``."""
        calls = (t.as_independent(ARGUMENT, as_Add=False)[1] for t in sp.Add.make_args(function))
        is_smooth = all(c in (1, ARGUMENT) or (c.args == (ARGUMENT,) and is_analytic(c, centre)) for c in calls)
        require(is_smooth and self.is_constant(function) and self.is_constant(centre), "the function is analytic")
        *lower, sign = (self.sign_of(function.diff(ARGUMENT, k).subs(ARGUMENT, centre)) for k in range(order + 1))
        require(sign and set(lower) == {0} and term.subject == sign * gap.subject**order, "it is the first term")
        require(self.is_negligible(gap.magnitude, []), "the argument tends to the centre")
        subject = function.xreplace({ARGUMENT: gap.subject + centre})
        return self._estimate(subject, term.magnitude, term.is_nonnegative, gap, term)

    def fraction(self, expression: Any, tidy: bool = True) -> tuple[fmpq_mpoly, fmpq_mpoly]:
        """Return two polynomials whose ratio is a positive bounded multiple of the expression."""
        if isinstance(expression, fmpq_mpoly):
            return self.lift.widen(expression), self.lift.widen(expression) ** 0
        sides = expression.as_numer_denom() if has_denominator(expression) else (expression, sp.S.One)
        top, bottom = map(self.lift.widen, [self.lift.polynomial(side, tidy) for side in sides])
        if not self.local and self.lift.truncated:
            raise NotAnalytic(f"at='global' needs polynomials or their ratios, not {expression}. Give a point as at=.")
        if (self.local or not self.lift.arguments_of(bottom)) and (sign := self.sign_at_point(bottom)):
            return top * sign, bottom**0
        return (top / top.gcd(bottom), bottom / top.gcd(bottom)) if bottom else (top, bottom)

    def of_fraction(self, expression: Any) -> SizeFact:
        top, bottom = self.fraction(expression)
        poles = self.power([([bottom], fmpq(1))], -1)
        return self._estimate(expression, [([top], fmpq(1)), *poles] if top else VANISHING, is_square(expression))

    def of_factors(self, expression: Any, factors: list[tuple[SizeFact, int]], assume: bool, tidy: bool) -> SizeFact:
        """The expression is a product of powers of polynomials. To `assume` its sign is to add a condition."""
        top, bottom = self.fraction(expression, tidy)
        for factor, count in factors:
            own = self.lift.widen(factor.subject) ** abs(count)
            top, bottom = (top, bottom * own) if count > 0 else (top * own, bottom)
        scale = top.leading_coefficient() / bottom.leading_coefficient()
        require(scale and top == scale * bottom and all(count for _, count in factors), "the factors are right")
        doubtful = [factor.subject for factor, count in factors if count % 2 and not factor.is_nonnegative]
        side = self.lift.multiply([top**0 * (1 if scale > 0 else -1), *doubtful])
        size = [own for factor, count in factors for own in raised(factor.magnitude, count)]
        provided = self.conditions([factor for factor, _ in factors]) + ((side,) if assume and side != 1 else ())
        return SizeFact(self, expression, size, assume or side == 1, provided)

    def of_squares(self, poly: fmpq_mpoly, squares: Sequence[tuple[fmpq, fmpq_mpoly]]) -> SizeFact:
        is_identity = self.lift.add([c * power(f, 2) for c, f in squares]) == self.lift.widen(poly)
        require(is_identity and all(c > 0 for c, _ in squares), "a claimed sum of squares equals its polynomial")
        return self._estimate(poly, [([f for _, f in squares if f], fmpq(2))], True)

    def of_critical_point(self, poly: Any, pivots: list[int], order: int, exactly: bool, estimate: Any) -> SizeFact:
        """Morse's lemma with parameters: where the Hessian in y is definite, poly is like ``|y - phi(x)|^2 + rest(x)``.

        phi is the critical point in y, found to `order`, and the rest is the value there. The error in phi lies in the
        ideal of the residuals, and that in the rest lies in its square; `exactly` forbids both.
        """
        lift, n, poly = self.lift, self.lift.dimension, self.lift.widen(poly)
        low = (powers := exponents(poly))[powers[:, :n].sum(axis=1) <= 2]
        require((low[:, :n].sum(axis=1) == 2).all() and not low[:, n:].any(), "it is a critical zero, with no unknown")
        slopes, others = list(map(poly.derivative, pivots)), lift.arguments_of(poly).difference(pivots)
        block = fmpq_mat([[polynomials.constant_term(slope.derivative(j)) for j in pivots] for slope in slopes])
        # A symmetric matrix is positive definite exactly when the roots of minus it are those of a positive polynomial.
        require(self.local and pivots and min((-block).charpoly().coeffs()) > 0, "the Hessian is positive definite")
        if not others:
            return self._estimate(poly, [(list(map(poly.context().gen, pivots)), fmpq(2))], True)
        values, residuals = checked_solution(slopes, pivots, block, order, MAX_SERIES_TERMS)
        require(not any(map(lift.value_at_point, values.values())), "the critical points start at the point")
        # The derivatives of the unknown functions that vary with y add to the gradient.
        varying = [i for i in lift.functions_in(poly) if not lift.unknowns[i - n].arguments.isdisjoint(pivots)]
        residuals += filter(None, (substitute(poly.derivative(i), values, MAX_SERIES_TERMS) for i in varying))
        require(not (residuals and exactly), "the critical point is a polynomial")
        roots, rest = [poly.context().gen(i) - values[i] for i in pivots], substitute(poly, values, MAX_SERIES_TERMS)
        if residuals:
            errors = minimal_points(np.vstack([exponents(residual)[:, :n] for residual in residuals]))
            squares = minimal_points((errors[:, None] + errors[None]).reshape(-1, n))
            rest = lift.add([polynomials.without_multiples(rest, squares), lift.remainder(squares, others)])
            roots = [lift.add([root, lift.remainder(errors, others)]) for root in roots]
        core = estimate(rest)
        require(core and core.is_nonnegative and lift.widen(core.subject) == lift.widen(rest), "no rest is negative")
        return self._estimate(poly, self.sum([[(roots, fmpq(2))], core.magnitude]), True, core)


def is_square(term: Any) -> bool:
    """Tell whether the form of an expression shows that it is never negative."""
    if isinstance(term, sp.Add | sp.Mul):
        return all(map(is_square, term.args))
    if isinstance(term, sp.Pow) and term.exp.is_Rational:
        return bool(term.exp.is_even) or not term.exp.is_Integer or is_square(term.base)
    return isinstance(term, sp.Abs | sp.exp | sp.cosh) or (isinstance(term, sp.Rational) and term.p >= 0)
