"""Give a formula its moments, as symbolic results or at a point, and return its value to the right precision."""

import contextlib
import math
import random
from collections.abc import Callable, Sequence
from functools import cached_property

import sympy as sp

from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.families.expectations import MAX_EXACT_ARGUMENT, Expectations, is_closed, is_nested, is_too_large
from symgeo.families.family import Family
from symgeo.geometry.moments import Geometry, Key
from symgeo.geometry.regularity import check_removable, vanishes_at
from symgeo.integration.conditions import open_conditions, restricted, where_defined
from symgeo.integration.pieces import substituted
from symgeo.integration.terms import Moment, combined
from symgeo.quadrature.evaluation import approximate, evaluate
from symgeo.quadrature.options import Divergent
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.calculus import LARGE
from symgeo.simplify.domain import Domain, Point
from symgeo.simplify.matrices import determinant, inverse
from symgeo.simplify.tidy import normal_form, tidy

Quantity = Callable[["MomentsAt"], list[Moment]]

_DIGITS = 15
_WORKING_DIGITS = (21, 42, 84)
# Nested integrals are done in hardware arithmetic, which has no digits to spare.
_NESTED_DIGITS, _FEWEST_NESTED_DIGITS = 15, 8
_MAX_CELLS = 64
_UNDEFINED = (sp.nan, sp.zoo, sp.oo, -sp.oo, sp.AccumBounds)
_JUMPS = (sp.Piecewise, sp.sign, sp.Heaviside, sp.floor, sp.ceiling)
_ROUNDING = sp.Rational(1, 10**7)
_NUDGE = sp.Rational(1, 10**24)


class Singular(SymgeoError):
    def __init__(self, point: Point) -> None:
        where = f"at {describe_point(point)}" if point else "everywhere"
        super().__init__(
            f"The Fisher matrix is singular {where}, and this quantity needs its inverse. For a singular model use "
            "learning_coefficient, or fix the parameters that the data cannot tell apart."
        )


class MomentsAt:
    """The moments of a geometry, with the values of a point put in.

    At a full point, a moment with no usable closed form is a rational number good to ``digits`` digits. When
    ``is_noisy``, its last digit is disturbed, which shows how far a formula magnifies the error.
    """

    def __init__(self, geometry: Geometry, point: Point, digits: int = _WORKING_DIGITS[0]) -> None:
        self.geometry, self.point, self.digits = geometry, point, digits
        self.domain = geometry.family.domain.fixed(point)
        self.size = len(geometry.family.params)
        self.is_noisy = False
        self.is_exact = True

    def moments(self, keys: Sequence[Key]) -> list[Moment]:
        geometry = self.geometry
        geometry.check(keys, self.point)
        try:
            moments = self.expectations([geometry.product(key) for key in keys])
        except Divergent:
            if len(keys) == 1:
                raise geometry.divergence(keys[0]) from None
            return [self.moments([key])[0] for key in keys]
        for key, moment in zip(keys, moments, strict=True):
            if len(key) == 2 and key[0] == key[1]:
                check_range(moment.value, "The mean of a square")
        return [self._beside_kinks(moment, key) for key, moment in zip(keys, moments, strict=True)]

    def _beside_kinks(self, moment: Moment, key: Key) -> Moment:
        """Exclude the values of the parameters at which the density has a kink whatever is observed."""
        family = self.geometry.family
        moved = [family.params[i] for indices in key for i in indices]
        loci = [place.locus for place in self.geometry.rough_places]
        # A formula that still has the radicand shows the exception as 0/0.
        loci += [r for r in self.geometry.branch_points if family.domain.sign(r) and not moment.value.has(r)]
        kinks = [locus.xreplace(self.point) ** 2 for locus in loci if locus.has(*moved)]
        if not (kinks := [kink for kink in kinks if kink.free_symbols and not kink.has(*family.variables)]):
            return moment
        defined = where_defined(family.density.xreplace(self.point), sp.S.One, family.variables, self.domain)
        conditions = moment.conditions + (open_conditions(kinks, defined) or ())
        return Moment(tidy(moment.value, self.domain.constrained(kinks)), conditions, moment.rules)

    def expectations(self, expressions: Sequence[sp.Expr]) -> list[Moment]:
        general = self.geometry.expectations
        if not self.point and self.domain.ranges:
            return general.of_each(expressions)
        if not self.domain.ranges and self._is_short_table():
            # Adding up numbers is far cheaper than adding up formulas.
            with contextlib.suppress(Divergent):
                return self._as_numbers([self._derived_here(expr, None) for expr in expressions])
        try:
            moments = general.of_each(expressions)
        except Divergent:
            # A term that diverges in general may be absent here.
            return self._as_numbers([self._derived_here(expr, None) for expr in expressions])
        return self._as_numbers(
            [self._here(m) or self._derived_here(e, m) for m, e in zip(moments, expressions, strict=True)]
        )

    def values(self, formulas: Sequence[Moment]) -> list[Moment] | None:
        """Return closed forms at the point, or None if one of them does not hold there."""
        moments = [moment for formula in formulas if (moment := self._here(formula)) is not None]
        return self._as_numbers(moments) if len(moments) == len(formulas) else None

    def inverse(self, matrix: sp.Matrix) -> sp.Matrix:
        self.check_regular(matrix)
        result = inverse(matrix, self.domain)
        if result is None:
            raise Singular(self.point)
        return result

    def check_regular(self, metric: sp.Matrix) -> None:
        """Raise `Singular` if the determinant vanishes, perhaps by an identity that only numbers show."""
        volume, scale = determinant(metric, self.domain), sp.Mul(*metric.diagonal())
        if volume != 0 and not self.is_exact and not volume.free_symbols:
            volume = volume if abs(volume / scale) > sp.Float(10) ** (6 - self.digits) else sp.S.Zero
        elif volume.has(sp.Function, sp.Integral, sp.Sum) and (sample := self.domain.sample(0)) is not None:
            with suppress_refusal():
                (rough,) = approximate([volume], sample)
                if abs(rough.value) <= 1000 * rough.error + 1e-12:
                    volume = evaluate([volume], sample, digits=3)[0].value
        if volume == 0:
            raise Singular(self.point)

    def _is_short_table(self) -> bool:
        family = self.geometry.family
        sizes = [len(support.replaced(self.point).values() or ()) for support in family.supports]
        return 0 < math.prod(sizes) <= _MAX_CELLS and not is_too_large(family.density, self.point)

    @cached_property
    def _fixed(self) -> tuple[Family, Expectations]:
        family = self.geometry.family.fixed(self.point)
        return family, Expectations(family)

    @property
    def _is_undefined(self) -> bool:
        return self._fixed[0].density.has(sp.nan, sp.zoo)

    def _here(self, moment: Moment) -> Moment | None:
        """Put the point into a general result, if that holds there."""
        conditions = open_conditions((c.xreplace(self.point) for c in moment.conditions), self.domain)
        if conditions is None or any(c.has(*_UNDEFINED) for c in conditions):
            return None
        if _is_on_an_edge(moment.value, self.point):
            return None
        if self.point and not is_closed(moment.value) and moment.value.has(*_JUMPS) and not self._is_undefined:
            return None  # the rules may find the place of a jump once it is a number
        largest = MAX_EXACT_ARGUMENT if is_closed(moment.value) else LARGE
        if not self.domain.ranges and is_too_large(moment.value, self.point, largest):
            return moment._replace(conditions=())
        if not self.domain.ranges and not is_closed(moment.value):
            is_defined = not moment.value.xreplace(self.point).has(sp.nan, sp.zoo)
            return moment._replace(conditions=()) if is_defined else None
        value = moment.value.xreplace(self.point)
        if is_closed(value) and (value.has(*_UNDEFINED) or normal_form(value, self.domain) is sp.nan):
            return None
        return Moment(tidy(value, self.domain), conditions, moment.rules)

    def _derived_here(self, expr: sp.Expr, general: Moment | None) -> Moment:
        family, expectations = self._fixed
        expr = family.from_user(substituted(expr, self.point))
        if not sp.Tuple(expr, family.density).has(sp.nan, sp.zoo, sp.AccumBounds):
            moment = expectations.of(expr)
            return Moment(
                self.geometry.family.from_user(moment.value),
                tuple(map(self.geometry.family.from_user, moment.conditions)),
                moment.rules,
            )
        if general is None:
            raise Divergent("The expectation diverges.")
        return self._limit(general)

    def _limit(self, moment: Moment) -> Moment:
        """Return the value at a point where the formula of the density itself has a removable singularity."""
        undefined = SymgeoError(
            f"The density or its derivatives are undefined at {describe_point(self.point)}. Choose another point."
        )
        # A condition such as c != 0 only keeps the formula away from the point itself.
        bounds = (c.xreplace(self.point) for c in moment.conditions if self.geometry.family.domain.sign(c) is None)
        if self.domain.ranges or open_conditions(bounds, self.domain) != ():
            raise undefined
        check_removable(self.geometry.family, self.geometry.derivative, self.point)
        step = sp.Dummy(real=True)
        moved = moment.value.xreplace({s: s + (k + 1) * step for k, s in enumerate(self.point)})
        left, right = (evaluate([moved], {**self.point, step: side * _NUDGE}, digits=20)[0].value for side in (-1, 1))
        if abs(left - right) > 1e-18 * (1 + abs(left)):
            raise undefined
        middle = (left + right) / 2 if abs(left + right) > 1e-20 * abs(left) + 1e-40 else sp.S.Zero
        return Moment(sp.UnevaluatedExpr(middle) if middle else middle, (), moment.rules)

    def _as_numbers(self, moments: list[Moment]) -> list[Moment]:
        if self.domain.ranges:
            return moments
        inexact = [m.value for m in moments if m.value.free_symbols or m.value.has(sp.Integral, sp.Sum, sp.Float)]
        if any(map(is_nested, inexact)):
            self.digits = _NESTED_DIGITS
        numbers = self.geometry.numbers(inexact, self.point, self.digits)
        self.is_exact &= not any(numbers.values())
        return [m._replace(value=self._noisy(numbers[m.value])) if m.value in numbers else m for m in moments]

    def _noisy(self, number: sp.Expr) -> sp.Expr:
        # Equal numbers get equal noise, so that what cancels by symmetry still cancels.
        seed = hash(tuple(map(int, abs(sp.Rational(number)).as_numer_denom())))  # may be too long to print
        shift = random.Random(seed).randrange(-999, 1000, 2) if self.is_noisy else 0
        return number * (1 + sp.Rational(shift, 1000 * 10**self.digits))


def check_range(value: sp.Expr, what: str, most: sp.Expr = sp.oo) -> sp.Expr:
    """Return a quantity that cannot be negative or exceed ``most``, unless it is a number that does."""
    if value.is_number and is_closed(value):
        exact, slack = (sp.Rational(value), _ROUNDING) if value.is_Float else (value, 0)
        if -1 in (Domain().sign(exact + slack), Domain().sign(most + slack - exact)):
            raise SymgeoError(f"{what} came out as {value}, which is impossible. Check that the formula is a density.")
    return value


def _is_on_an_edge(expr: sp.Expr, point: Point) -> bool:
    """Tell whether the point lies between two cases, each derived away from there, or makes a denominator zero."""
    gaps = [r.lhs - r.rhs for r in expr.atoms(sp.Ge, sp.Le, sp.Gt, sp.Lt)]
    gaps += [] if expr.has(sp.Piecewise) else [p.base for p in expr.atoms(sp.Pow) if p.exp.is_negative]
    return any(not is_too_large(gap, point) and vanishes_at(gap, point) for gap in gaps)


def compute(formula: Quantity, geometry: Geometry, point: Point) -> tuple[list[sp.Expr], Moment]:
    """Return the values of a formula in the user's symbols, and a summary of the rules and conditions behind them."""
    lost: set[int] = set()
    for digits in _WORKING_DIGITS:
        view = MomentsAt(geometry, point, digits)
        try:
            results = formula(view)
        except Singular:
            if view.is_exact or view.digits != _WORKING_DIGITS[0]:
                raise
            continue
        if view.is_exact:
            return [_finished(result, view) for result in results], combined(sp.S.Zero, results)
        view.is_noisy = True
        good = [_agreeing_digits(a.value, b.value) for a, b in zip(results, formula(view), strict=True)]
        # A value that stays within its own error while the digits double is a zero.
        zeros, lost = lost, {index for index, count in enumerate(good) if count < 3}
        zeros &= lost
        needed = _FEWEST_NESTED_DIGITS if view.digits == _NESTED_DIGITS else _DIGITS
        if all(count >= needed or index in zeros for index, count in enumerate(good)):
            values = [
                sp.S.Zero if index in zeros else _finished(result, view, count)
                for index, (result, count) in enumerate(zip(results, good, strict=True))
            ]
            return values, combined(sp.S.Zero, results)
        if view.digits == _NESTED_DIGITS:
            break
    raise SymgeoError(
        f"Too many digits cancel at {describe_point(point)} to give a reliable value. Choose another point."
    )


def _agreeing_digits(a: sp.Expr, b: sp.Expr) -> float:
    if a == b:
        return math.inf
    return -float(sp.log(abs(((a - b) / a).evalf(5)), 10)) if a != 0 else 0.0


def _finished(result: Moment, view: MomentsAt, digits: float = math.inf) -> sp.Expr:
    value = result.value
    if digits < math.inf:
        value = value.evalf(min(round(digits), _DIGITS + 1))
    elif not is_closed(value) and not value.free_symbols:
        value = sp.Float(view.geometry.numbers([value], view.point, _DIGITS)[value], _DIGITS + 1)
    conditions = open_conditions(result.conditions, view.domain) or result.conditions
    return view.geometry.family.to_user(restricted(value, conditions))
