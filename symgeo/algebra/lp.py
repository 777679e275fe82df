"""Exact linear programming. The simplex method proposes an optimum, which is then checked by duality."""

from collections.abc import Sequence
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from symgeo.algebra.simplex import interior_optimum, optimal_vertex

Vector = Sequence[fmpq | int]


class Optimum(NamedTuple):
    """An optimum whose two solutions lie in the relative interiors of their optimal faces."""

    value: fmpq
    primal: list[fmpq]
    dual: list[fmpq]
    dual_dimension: int


def maximise(costs: Vector, matrix: Sequence[Vector], limits: Vector) -> Optimum | None:
    """Maximise ``costs . x`` subject to ``matrix x <= limits`` and ``x >= 0``, where ``limits >= 0``.

    Returns None if the objective is unbounded. The dual solution y minimises ``limits . y`` subject to
    ``y matrix >= costs`` and ``y >= 0``; `dual_dimension` is the dimension of the set of all such y.

    >>> maximise([1, 1], [[2, 0], [0, 4]], [1, 1]).value
    3/4
    """
    if any(limit < 0 for limit in limits):
        raise ValueError("The limits of a linear program must not be negative.")
    if (pair := interior_optimum(costs, matrix, limits)) is None:
        return None
    return _checked(costs, matrix, limits, *pair)


def parametric_value(costs: Vector, matrix: Sequence[Vector], limits: Vector, dual: Vector) -> fmpq:
    """Return the maximum for `Affine` limits, given a dual solution at their sample.

    The comparisons leave on record where the same vertex is optimal, with the same tight constraints. The set of dual
    solutions is the same all over that cell.
    """
    vertex = optimal_vertex(costs, matrix, limits)
    spare = [limit - _dot(row, vertex) for row, limit in zip(matrix, limits, strict=True)]
    if all(entry >= 0 for entry in (*vertex, *spare)) and _dot(costs, vertex) == _dot(dual, limits):
        return _dot(dual, limits)
    raise ArithmeticError("The simplex method returned a vertex that is not optimal.")


def _dot(left: Vector, right: Vector) -> fmpq:
    return fmpq(0) + sum(a * b for a, b in zip(left, right, strict=True) if a)


def _checked(costs: Vector, matrix: Sequence[Vector], limits: Vector, primal: list[fmpq], dual: list[fmpq]) -> Optimum:
    """Check feasibility and strict complementarity, which prove the value and determine the optimal faces."""
    height, width = len(limits), len(costs)
    table = fmpq_mat(height, width, [entry for row in matrix for entry in row])
    spare = (fmpq_mat(height, 1, list(limits)) - table * fmpq_mat(width, 1, primal)).entries()
    excess = (fmpq_mat(1, height, dual) * table - fmpq_mat(1, width, list(costs))).entries()
    for x, y in zip([*primal, *spare], [*excess, *dual], strict=True):
        if not ((x > 0 and y == 0) or (x == 0 and y > 0)):
            raise ArithmeticError("The simplex method returned a point that fails the check of optimality.")
    tight = [[matrix[i][j] for j in range(width) if primal[j]] for i in range(height) if dual[i]]
    rank = fmpq_mat(tight).rank() if tight and tight[0] else 0
    return Optimum(_dot(costs, primal), primal, dual, len(tight) - rank)
