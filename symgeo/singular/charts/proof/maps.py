"""The changes of coordinates that lead from a patch to the next. Each gives the old coordinates in the new."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra.polynomials import coefficients_in, substitute, substitute_fraction, to_expression
from symgeo.singular.charts.chart import within
from symgeo.singular.charts.implicit import ImplicitRoot
from symgeo.singular.charts.proof.field import NumberField

MAX_TERMS = 20_000

ChartPoint = Sequence[sp.Expr]


@dataclass(frozen=True)
class MonomialMap:
    """One chart of a weighted blow-up: ``x_p = sign * x_p**w_p``, and ``x_j = x_p**w_j * x_j`` in the centre."""

    weights: dict[int, int]
    pivot: int
    sign: int = 1

    def image(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        variables = poly.context().gens()
        return poly.compose(*self._moved(variables))

    def lift(self, values: ChartPoint) -> tuple[list[sp.Expr], sp.Expr]:
        """Return the old variables and the Jacobian determinant, given the new variables."""
        power = sum(self.weights.values()) - 1
        return self._moved(values), self.sign * self.weights[self.pivot] * values[self.pivot] ** power

    def _moved(self, values: Sequence) -> list:
        moved, scale = list(values), values[self.pivot]
        for index, weight in self.weights.items():
            moved[index] = scale**weight * (self.sign if index == self.pivot else values[index])
        return moved


@dataclass(frozen=True)
class ShearMap:
    """The new coordinate is ``slope * x + offset``. The field may grow, with the old generator at `embedding`."""

    index: int
    slope: fmpq_mpoly
    offset: fmpq_mpoly
    numbers: NumberField
    old_numbers: NumberField
    embedding: fmpq_mpoly | None = None

    def cleared(self, poly: fmpq_mpoly) -> tuple[fmpq_mpoly, int]:
        """Return the image times a power of the slope, and that power."""
        if self.embedding is not None:
            poly = substitute(poly, {poly.context().nvars() - 1: self.embedding}, MAX_TERMS)
        numerator = poly.context().gen(self.index) - self.offset
        moved = substitute_fraction(poly, self.index, numerator, self.slope, MAX_TERMS)
        return self.numbers.reduce(moved), max(int(poly.degrees()[self.index]), 0)

    def image(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        """Return the image times an even power of the slope, which keeps its sign."""
        moved, power = self.cleared(poly)
        return self.numbers.reduce(moved * self.slope) if power % 2 else moved

    def lift(self, values: ChartPoint) -> tuple[list[sp.Expr], sp.Expr]:
        slope, old = to_expression(self.slope, values), [*values[:-1], self.old_numbers.expression]
        old[self.index] = (values[self.index] - to_expression(self.offset, values)) / slope
        return old, 1 / slope


@dataclass(frozen=True)
class Root:
    """The new coordinate is `poly`, which is not linear in the old one, so that has to be solved for.

    A "local" root is the only one within `radius` of zero. For a "radical" `poly` is a quadratic or a binomial, and
    `sheet` is the sign before the radical. A "ranked" root is number `sheet` from the left; all lie within `radius`.
    """

    index: int
    poly: fmpq_mpoly
    kind: Literal["local", "radical", "ranked"] = "local"
    sheet: int = 0
    radius: sp.Expr = sp.S.One

    def lift(self, values: ChartPoint) -> tuple[list[sp.Expr], sp.Expr]:
        coefficients, old = self._coefficients(values), list(values)
        degree, is_radical = len(coefficients) - 1, self.kind == "radical"
        if degree == 2 and self.kind != "ranked":
            c, b, a = coefficients
            slope = self.sheet * sp.sqrt(b**2 - 4 * a * c) if is_radical else b * sp.sqrt(1 - 4 * a * c / b**2)
            old[self.index] = (slope - b) / (2 * a) if is_radical else -2 * c / (b + slope)
            return old, 1 / slope
        if not is_radical:
            root = ImplicitRoot(self.sheet, self.radius, *coefficients)
        elif degree % 2:  # the real root, written so that SymPy does not take a complex one
            power = -coefficients[0] / coefficients[-1]
            root = power * sp.Pow(sp.expand(power**2), sp.Rational(1 - degree, 2 * degree))
        else:
            root = self.sheet * sp.root(-coefficients[0] / coefficients[-1], degree)
        old[self.index] = root
        return old, 1 / sp.Add(*(n * c * root ** (n - 1) for n, c in enumerate(coefficients) if n))

    def existence(self, old: ChartPoint, new: ChartPoint) -> list[Any]:
        """Return the conditions under which the root is real."""
        if isinstance(old[self.index], ImplicitRoot):
            return [within(old[self.index], self.radius)]
        coefficients = self._coefficients(new)
        if len(coefficients) % 2 == 0:
            return []
        linear = coefficients[1] if len(coefficients) == 3 else 0
        return [sp.Ge(linear**2 - 4 * coefficients[0] * coefficients[-1], 0, evaluate=False)]

    def _coefficients(self, values: ChartPoint) -> list[sp.Expr]:
        """Return the coefficients of the equation for the old coordinate, from the constant one up."""
        constant, *rest = (to_expression(c, values) for c in coefficients_in(self.poly, self.index))
        return [constant - values[self.index], *rest]


Map = MonomialMap | ShearMap | Root | None
