"""The charts of a K whose quadratic part decides everything: diagonalise, blow up the minimum, and rescale."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp

from symgeo.algebra.lift import NotAnalytic
from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import suppress_refusal
from symgeo.singular.charts.assumed_signs import AssumedSigns, doubtful_radicands, steady_conditions
from symgeo.singular.charts.chart import Chart, fresh_coordinates, pulled_back, substitute, within
from symgeo.singular.charts.regular.congruence import Centre, Diagonal, Rows, diagonalise, tidy
from symgeo.singular.charts.regular.quadratic import is_quadratic, quadratic_part
from symgeo.singular.charts.regular.ruscitti import regular_chart
from symgeo.singular.problem import Problem, positive_sides


@dataclass(frozen=True)
class RegularAtlas:
    """K is ``sum(weights * z**2)`` in the basis of ``diagonal``, plus any higher terms.

    Ruscitti's charts cover the directions of positive weight, and the others are kept as they are. If
    ``is_promised``, the matrix came from a caller who had proved it, and not from K.
    """

    problem: Problem
    centre: Centre
    matrix: Rows
    diagonal: Diagonal
    is_promised: bool
    is_cheap = True

    @property
    def size(self) -> int:
        return self.diagonal.rank

    def threshold(self) -> tuple[sp.Rational, int]:
        return sp.Rational(self.size, 2), 1

    def region(self) -> Any:
        if self._is_quadratic:
            return sp.And(*self._limits)
        offset = [variable - value for variable, value in self.centre.items()]
        entries = itertools.product(enumerate(offset), repeat=2)
        quadratic = sp.Add(*(self.matrix[i][j] * a * b for (i, a), (j, b) in entries))
        return sp.And(_at_most(quadratic, 1), _at_most(quadratic / 2, self.problem.function), *self._limits)

    def chart(self, index: int) -> Chart:
        pivot, u, weights = self._active[index], self._coordinates, self.diagonal.weights
        ratios = [j for j in self._active if j != pivot]
        scale, ray, jacobian, k, h = regular_chart(weights, u, pivot)
        direction = self.diagonal.combine(ray)
        flat = self.diagonal.combine([sp.S.Zero if weight != 0 else c for weight, c in zip(weights, u, strict=True)])
        images = zip(self.centre.items(), direction, flat, strict=True)
        substitution = {w: value + sp.Mul(u[pivot], scale, along) + rest for (w, value), along, rest in images}
        conditions = [within(u[j], 1) for j in ratios] + [pulled_back(c, substitution) for c in self._limits]
        unit = sp.S.One
        if not self._is_quadratic:
            unit = self._unit(substitution, u[pivot], scale, direction)
            value = substitute(self.problem.function, substitution)
            bound = _at_most(u[pivot] ** 2 / 2, value) if unit.is_Piecewise else _at_most(sp.S.Half, unit)
            conditions += [within(u[pivot], 1), bound]
        radial = u[pivot] ** h[pivot] if h[pivot] % 2 == 0 else sp.Abs(u[pivot]) ** h[pivot]
        prior = substitute(self.problem.prior, substitution) * radial * scale**self.size
        return Chart(u, substitution, jacobian, sp.And(*conditions), prior, h, k, unit)

    def is_sound(self) -> bool:
        """Recheck the hypotheses, and that the basis is unit triangular and takes the matrix to the diagonal."""
        basis = sp.Matrix(self.diagonal.basis)
        residual = basis * sp.Matrix(self.matrix) * basis.T - sp.diag(*self.diagonal.weights)
        with suppress_refusal():
            return (
                regular_atlas(self.problem, self.matrix if self.is_promised else None) == self
                and basis.is_lower
                and all(entry == 1 for entry in basis.diagonal())
                and all(tidy(entry) == 0 or sp.simplify(entry, doit=False) == 0 for entry in residual)
            )
        return False

    @cached_property
    def _limits(self) -> tuple[Any, ...]:
        """The constraints, that the roots are real, and that the prior stays away from zero and infinity."""
        real = (_at_most(0, base) for base in _radicands(self.problem))
        return (*self.problem.inequalities, *real, *steady_conditions([self.problem.prior], self.centre))

    @cached_property
    def _is_quadratic(self) -> bool:
        return is_quadratic(self.problem)

    @cached_property
    def _active(self) -> list[int]:
        return [index for index, weight in enumerate(self.diagonal.weights) if weight != 0]

    @cached_property
    def _coordinates(self) -> tuple[sp.Symbol, ...]:
        return fresh_coordinates(len(self.centre), [*self.problem.symbols, *self.problem.function.atoms(sp.Symbol)])

    def _unit(self, substitution: dict[Any, Any], radius: sp.Symbol, scale: sp.Expr, direction: list[Any]) -> sp.Expr:
        if self._higher_terms is None:
            quotient = substitute(self.problem.function, substitution) / radius**2
            return sp.Piecewise((1, sp.Eq(radius, 0)), (quotient, True))
        terms = (
            sp.Mul(coefficient, radius ** (sum(powers) - 2), scale ** sum(powers), *map(sp.Pow, direction, powers))
            for powers, coefficient in self._higher_terms
        )
        return sp.Add(1, *terms)

    @cached_property
    def _higher_terms(self) -> list[tuple[tuple[int, ...], sp.Expr]] | None:
        """The terms of degree three and more about the centre, if K is a polynomial."""
        function, variables = self.problem.function, tuple(self.centre)
        if function.has(sp.Integral, sp.Sum) or not function.is_polynomial(*variables):
            return None
        shifted = function.xreplace({variable: variable + value for variable, value in self.centre.items()})
        return [term for term in sp.Poly(shifted, *variables).terms() if sum(term[0]) > 2]


def regular_atlas(problem: Problem, promised: Rows | None = None) -> RegularAtlas | None:
    """Return the atlas, or None if K is singular, the prior vanishes, or the point is on the edge of the region."""
    point, signs = problem.point, AssumedSigns(problem.assumptions)
    sides = [side for condition in problem.inequalities for side in positive_sides(condition)]
    if point is None or any(signs.at(side, point) != 1 for side in (*sides, *_radicands(problem))):
        return None
    try:
        matrix = promised or quadratic_part(problem, point, signs)
    except NotAnalytic:  # the cause may be a denominator that cancels, or lie in a unit
        return None
    diagonal = diagonalise(matrix, point, signs)
    if diagonal.rank == 0 and is_quadratic(problem):
        raise SymgeoError("K is zero everywhere, so it has no standard form. Check its terms.")
    if (diagonal.rank < len(point) and not is_quadratic(problem)) or signs.at(problem.prior, point) != 1:
        return None
    return RegularAtlas(replace(problem, assumptions=tuple(signs.assumptions)), point, matrix, diagonal, bool(promised))


def _radicands(problem: Problem) -> list[sp.Expr]:
    return doubtful_radicands([problem.prior, *problem.constraints], problem.variables)


def _at_most(small: Any, large: Any) -> Any:
    return sp.Le(small, large, evaluate=False)
