"""Affine functions of some parameters, which pass for rational numbers and note each comparison that they enter.

A computation that is run on them, at one sample of the parameters, takes the same course and so gives the same formula
wherever the comparisons come out the same. Those points form a convex cell.
"""

import math
from collections.abc import Sequence
from functools import total_ordering
from typing import Any

from flint import fmpq, fmpq_mpoly

from symgeo.algebra.polynomials import monic, rational, ring
from symgeo.algebra.simplex import Vector, optimal_vertex
from symgeo.algebra.solver import Condition


class Trace:
    """The sample, and the conditions on the parameters under which each comparison so far goes as it did."""

    def __init__(self, sample: list[fmpq]) -> None:
        self.sample, self.conditions = sample, dict[str, Condition]()
        self.parameters = [Affine(variable, self) for variable in ring(len(sample)).gens()]

    def form(self, number: Any) -> fmpq_mpoly:
        return number.form if isinstance(number, Affine) else ring(len(self.sample)).constant(rational(number))

    def sign(self, form: fmpq_mpoly) -> int:
        value = form(*self.sample)
        if not form.is_constant():
            unit = monic(form)
            self.conditions[str(unit)] = (unit if unit(*self.sample) >= 0 else -unit), ">" if value else "=="
        return (value > 0) - (value < 0)

    def maximum(self, costs: Vector, matrix: Sequence[Vector], limits: Vector, dual: Vector) -> fmpq:
        """Return the maximum of a linear program with `Affine` limits, given a dual solution at their sample.

        The comparisons leave on record where the same vertex is optimal, with the same tight constraints. The set of
        dual solutions is the same all over that cell.
        """
        vertex = optimal_vertex(costs, matrix, limits)
        spare = [limit - _dot(row, vertex) for row, limit in zip(matrix, limits, strict=True)]
        if all(entry >= 0 for entry in (*vertex, *spare)) and _dot(costs, vertex) == _dot(dual, limits):
            return _dot(dual, limits)
        raise ArithmeticError("The simplex method returned a vertex that is not optimal.")


def _dot(left: Vector, right: Vector) -> fmpq:
    return fmpq(0) + sum(a * b for a, b in zip(left, right, strict=True) if a)


@total_ordering
class Affine:
    """It has no hash, numerator or float, so that code cannot use the sample's value unnoticed. It prints as that."""

    def __init__(self, form: fmpq_mpoly, trace: Trace) -> None:
        self.form, self.trace = form, trace

    def _number(self, form: fmpq_mpoly) -> Any:
        return form.leading_coefficient() if form.is_constant() else Affine(form, self.trace)

    def _compared(self, other: Any) -> int:
        return (
            -1
            if isinstance(other, float) and other == math.inf
            else self.trace.sign(self.form - self.trace.form(other))
        )

    def __add__(self, other: Any) -> Any:
        return self._number(self.form + self.trace.form(other))

    def __mul__(self, other: Any) -> Any:
        return self._number(self.form * rational(other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __truediv__(self, other: Any) -> Any:
        return self * (1 / rational(other))

    def __eq__(self, other: object) -> bool:
        return other is not None and self._compared(other) == 0

    def __lt__(self, other: Any) -> bool:
        return self._compared(other) < 0

    def __bool__(self) -> bool:
        return self != 0

    @property
    def sample(self) -> fmpq:
        return self.form(*self.trace.sample)

    def __repr__(self) -> str:
        return str(self.sample)
