"""Exact linear programming. The simplex method proposes an optimum, which is then checked by duality."""

from collections.abc import Sequence
from typing import NamedTuple

from flint import fmpq, fmpq_mat

from symgeo.algebra.simplex import interior_optimum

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
    return Optimum(
        sum((c * x for c, x in zip(costs, primal, strict=True) if c), fmpq(0)), primal, dual, len(tight) - rank
    )
