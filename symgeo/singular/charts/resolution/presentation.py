"""Write K as a unit, times powers of factors, times a weighted sum of squares."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra.heuristics.coordinates import simpler_coordinates
from symgeo.algebra.heuristics.squares import as_sum_of_squares
from symgeo.algebra.implicit import polynomial_inverse
from symgeo.algebra.lift import NotAnalytic
from symgeo.algebra.polynomials import factors, substitute, to_expression, to_polynomial, to_rational
from symgeo.algebra.sizes import TooLarge
from symgeo.algebra.taylor import taylor_polynomial
from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import Deadline, OutOfTime, suppress_refusal
from symgeo.singular.charts.assumed_signs import AssumedSigns, is_positive_everywhere, proved_sign
from symgeo.singular.problem import Problem

WeightedSquares = tuple[tuple[sp.Expr, sp.Expr], ...]

_MAX_SQUARES = 400
# The heuristics end by their own limits on size. Cut short by a clock, they would give other charts on a busy machine.
_UNHURRIED = Deadline(math.inf)


@dataclass(frozen=True)
class Presentation:
    """``K == scale * prod(f**n for f, n in powers) * sum(c * g**2 for c, g in squares)``, with no sum if that is empty.

    `scale` and each c are continuous, and not zero at the point; each c is positive. The search starts in coordinates z
    with ``z = inverse(w)`` and ``w - point = images(z)``, both written in the variables' own symbols; without `images`,
    z is just ``w - point``. Analytic functions are expanded to `order`.
    """

    scale: sp.Expr
    powers: tuple[tuple[sp.Expr, int], ...]
    squares: WeightedSquares
    inverse: tuple[sp.Expr, ...]
    images: tuple[sp.Expr, ...] = ()
    order: int = 4

    def expression(self) -> sp.Expr:
        total = sp.Add(*(weight * generator**2 for weight, generator in self.squares)) if self.squares else 1
        return sp.Mul(self.scale, total, *(base**count for base, count in self.powers))


class Presenter:
    """Finds the presentations of one K."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.signs, self.variables = problem, AssumedSigns(problem.assumptions), problem.variables
        self.offsets = tuple(w - (problem.point or {}).get(w, 0) for w in self.variables)

    def cancelled(self, expression: sp.Expr) -> sp.Expr:
        """Factor the sums and products in which a denominator may vanish, so that it cancels or stands alone."""
        if self._may_have_pole(expression):
            expression = expression.func(*map(self.cancelled, expression.args))
        is_compound = expression.is_Add or expression.is_Mul
        return sp.factor(expression) if is_compound and self._may_have_pole(expression) else expression

    def split_quotient(self, base: sp.Expr, power: sp.Expr) -> list[tuple[sp.Expr, sp.Expr]]:
        """Return bases and exponents for ``|base|**power``, with a denominator that may vanish on its own."""
        if not self._may_have_pole(base):
            return [(base, power)]
        return list(zip(base.as_numer_denom(), (power, -power), strict=True))

    def _may_have_pole(self, expression: sp.Expr) -> bool:
        denominators = (power.base for power in expression.atoms(sp.Pow) if power.exp.is_negative)
        return any(base.has(*self.variables) and not self.unit_sign(base) for base in denominators)

    def as_written(self) -> Presentation:
        function = self.cancelled(self.problem.function)
        if (point := self.problem.point) is not None and self.unit_sign(function):
            value = function.xreplace(point)
            raise SymgeoError(f"K is {value}, not 0, at {describe_point(point)}. Pass a zero of K as at=.")
        scale, powers, squares = sp.S.One, [], list[WeightedSquares]()
        for part in sp.Mul.make_args(function):
            base, count = part.as_base_exp()
            if self.unit_sign(part):
                scale *= part
            elif not (count.is_Integer and count > 0):
                powers.append((part, 1))
            elif count % 2 and base.is_Add and (found := self._squares(base) or self._convex_squares(base)):
                squares.append(found)
                powers += [(base, int(count) - 1)] * bool(count > 1)
            else:
                constant, parts = self._factored(base)
                scale *= constant**count
                powers += [(factor, int(count) * times) for factor, times in parts]
        return Presentation(scale, tuple(powers), _product(squares), self.offsets)

    def rewritten(self, start: Presentation) -> Iterator[Presentation]:
        """Yield forms of a polynomial K in better coordinates, or with hidden squares brought out."""
        with suppress_refusal():  # raised for anything but rational polynomials at a rational point
            moved = self._in_better_coordinates(start)
            opened = self._with_hidden_squares(moved)
            if opened is not moved:
                yield self._in_better_coordinates(opened)
            if moved is not start:
                yield moved
                # Coordinates that shorten K can also hide its squares.
                if opened is moved and (opened := self._with_hidden_squares(start)) is not start:
                    yield self._in_better_coordinates(opened)

    def unit_sign(self, expression: sp.Expr) -> int | None:
        """Return the sign of an expression that is continuous and not zero at the point."""
        if not expression.free_symbols & set(self.variables):
            return self.signs.of(expression)
        if self.problem.point is None:
            if expression.is_polynomial():
                return None
            return 1 if is_positive_everywhere(expression, self.variables, proved_sign) else None
        return self.signs.at(expression, self.problem.point)

    def _squares(self, expression: sp.Expr) -> WeightedSquares:
        """Return the squares that an expression is visibly a sum of, or none."""
        if self.unit_sign(expression) == 1:
            return ((expression, sp.S.One),)
        if expression.is_Add or expression.is_Mul:
            # The constants of a product stay together, since two of them may be negative.
            halves = expression.as_independent(*self.variables, as_Add=False)
            pieces = expression.args if 1 in halves else halves
            parts = list(itertools.takewhile(bool, map(self._squares, pieces)))
            if len(parts) < len(pieces):
                return ()
            return tuple(itertools.chain(*parts)) if expression.is_Add else _product(parts)
        base, count = expression.as_base_exp()
        if not (count.is_Integer and count > 1):
            return ()
        numerator, denominator = self._fraction(base)
        even = ((denominator ** (-2 * (count // 2)), numerator ** (count // 2)),)
        return _product([even, self._squares(base)]) if count % 2 else even

    def _fraction(self, expression: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """Return a numerator, and a denominator that is a unit."""
        if expression.is_rational_function() and not expression.is_polynomial():
            numerator, denominator = sp.fraction(sp.together(expression))
            is_simpler = denominator.has(*self.variables) or numerator.free_symbols <= set(self.variables)
            if is_simpler and self.unit_sign(denominator):
                return numerator, denominator
        return expression, sp.S.One

    def _convex_squares(self, total: sp.Expr) -> WeightedSquares:
        """Treat each term ``f(g)`` that lies above its tangent as a square, as in a divergence between finite laws."""
        if self.problem.point is None:
            return ()
        squares, rest, z = [], [], sp.Dummy(real=True)
        for term in sp.Add.make_args(total):
            calls = term.atoms(sp.Function)
            inner = {call.args[0] for call in calls if call.free_symbols & set(self.variables)}
            outer = term.xreplace(dict.fromkeys(inner, z))
            if len(inner) != 1 or outer.free_symbols & set(self.variables):
                rest.append(term)
                continue
            (argument,) = inner
            step = argument - (centre := argument.xreplace(self.problem.point))
            try:
                jet = taylor_polynomial(outer.xreplace({z: centre + z}), [z], 2)
            except NotAnalytic:
                return ()
            value, slope, curvature = (jet.coeff(z, power) for power in range(3))
            if self.signs.of(curvature) != 1:
                return ()
            rest.append(value + slope * step)
            quotient = (term - rest[-1]) / step**2
            squares.append((sp.Piecewise((curvature, sp.Eq(step, 0)), (quotient, True)), step))
        if not squares or (expanded := sp.expand(sp.Add(*rest))) == 0:
            return tuple(squares)
        found = self._squares(sp.Add(*rest)) or self._squares(expanded)
        return (*squares, *found) if found else ()

    def _factored(self, expression: sp.Expr) -> tuple[sp.Expr, list[tuple[sp.Expr, int]]]:
        """Factor over the rationals before any move to an irrational point, where factoring is much harder."""
        numerator, denominator = self._fraction(expression)
        try:
            poly = to_polynomial(numerator, self.variables)
        except (TooLarge, OutOfTime):
            raise
        except SymgeoError:
            return sp.S.One, [(expression, 1)]
        if poly.is_zero():
            raise SymgeoError("K is zero everywhere, so it has no standard form. Check its terms.")
        parts = [(to_expression(factor, self.variables), count) for factor, count in factors(poly)]
        return to_rational(poly.leading_coefficient()) / denominator, parts

    def _local(self, expression: sp.Expr, form: Presentation) -> fmpq_mpoly:
        point = self.problem.point or dict.fromkeys(self.variables, sp.S.Zero)
        images = [point[w] + z for w, z in zip(self.variables, form.images or self.variables, strict=True)]
        return substitute(to_polynomial(expression, self.variables), dict(enumerate(self._polys(images))))

    def _polys(self, expressions: Sequence[sp.Expr]) -> list[fmpq_mpoly]:
        return [to_polynomial(expression, self.variables) for expression in expressions]

    def _with_hidden_squares(self, form: Presentation) -> Presentation:
        for position, (base, count) in enumerate(form.powers):
            if count % 2 and base.is_Add and not self.unit_sign(base):
                poly = self._local(base, form)
                sign = 1 if poly.leading_coefficient() > 0 else -1
                if found := as_sum_of_squares(sign * poly, _UNHURRIED):
                    squares = tuple((to_rational(weight), to_expression(root, form.inverse)) for weight, root in found)
                    powers = (*form.powers[:position], *[(base, count - 1)] * (count > 1), *form.powers[position + 1 :])
                    squares = _product([form.squares, squares]) if form.squares else squares
                    opened = replace(form, scale=sign * form.scale, powers=powers, squares=squares)
                    return self._with_hidden_squares(opened)
        return form

    def _in_better_coordinates(self, form: Presentation) -> Presentation:
        parts = [*(base for base, _ in form.powers if not self.unit_sign(base)), *(g for _, g in form.squares)]
        images = simpler_coordinates([self._local(part, form) for part in parts], _UNHURRIED)
        if images is None:
            return form
        total = [substitute(old, dict(enumerate(images))) for old in self._polys(form.images or self.variables)]
        if (inverse := polynomial_inverse(total)) is None:
            return form
        forward = tuple(to_expression(image, self.variables) for image in total)
        return replace(form, images=forward, inverse=tuple(to_expression(z, self.offsets) for z in inverse))


def _product(sums: Sequence[WeightedSquares]) -> WeightedSquares:
    """Multiply sums of squares out."""
    if math.prod(map(len, sums)) > max([_MAX_SQUARES, *map(len, sums)]):
        raise TooLarge(f"K multiplies out to more than {_MAX_SQUARES} squares. Call learning_coefficient.")
    choices = itertools.product(*sums) if sums else ()
    return tuple((sp.Mul(*(c for c, _ in choice)), sp.Mul(*(g for _, g in choice))) for choice in choices)
