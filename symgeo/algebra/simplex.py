"""The simplex method in exact arithmetic. `newton` checks what it finds."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from flint import fmpq, fmpq_mat

Vector = Sequence[fmpq | int]

# After this many pivots without gain, Bland's rule takes over; it is slower but cannot cycle.
_PATIENCE = 20


class Optimum(NamedTuple):
    """An optimum whose two solutions lie in the relative interiors of their optimal faces."""

    value: fmpq
    primal: list[fmpq]
    dual: list[fmpq]


def at_sample(number: Any) -> Any:
    """Return a rational as it is, and an `Affine` number at its sample: for choices on which no result depends."""
    return getattr(number, "sample", number)


class _Tableau:
    """The rows are the constraints, then the reduced costs; the last column is the right-hand side."""

    def __init__(self, costs: Vector, matrix: Sequence[Vector], limits: Vector) -> None:
        self.height, self.width = len(matrix), len(costs) + len(matrix)
        rows = [[*row, *(int(i == j) for j in range(self.height)), limits[i]] for i, row in enumerate(matrix)]
        rows.append([*(-cost for cost in costs), *[0] * (self.height + 1)])
        rows.append([0] * (self.width + 1))
        self.table = fmpq_mat(rows)
        self.basis = list(range(len(costs), self.width))

    def row(self, index: int) -> list[fmpq]:
        return [self.table[index, j] for j in range(self.width + 1)]

    def solution(self) -> list[fmpq]:
        point = [fmpq(0)] * self.width
        for i, column in enumerate(self.basis):
            point[column] = self.table[i, self.width]
        return point

    def optimise(self, objective: int, allowed: Sequence[int]) -> bool:
        """Pivot on `allowed` columns until row `objective` is optimal. Return False if it is unbounded."""
        stalled = 0
        while gains := [(cost, j) for j in allowed if (cost := self.table[objective, j]) < 0]:
            entering = (min(gains) if stalled < _PATIENCE else gains[0])[1]
            column = [self.table[i, entering] for i in range(self.height + 2)]
            ratios = [
                (self.table[i, self.width] / column[i], self.basis[i], i) for i in range(self.height) if column[i] > 0
            ]
            if not ratios:
                return False
            step, _, leaving = min(ratios)
            stalled = 0 if step else stalled + 1
            pivot = column[leaving]
            column[leaving] -= 1
            self.table -= fmpq_mat(len(column), 1, column) * (fmpq_mat([self.row(leaving)]) / pivot)
            self.basis[leaving] = entering
        return True

    def inside(self, columns: Sequence[int]) -> list[fmpq]:
        """Return a feasible point near the vertex, with as many of `columns` positive as can be without a pivot."""
        point, basic = self.solution(), set(self.basis)
        blocking = [i for i, column in enumerate(self.basis) if not point[column]]
        entering = [j for j in columns if j not in basic and all(self.table[i, j] <= 0 for i in blocking)]
        direction = fmpq_mat(self.width + 1, 1)
        for j in entering:
            direction[j, 0] = 1
        drains = (self.table * direction).entries()[: self.height]
        step = min((point[j] / d for j, d in zip(self.basis, drains, strict=True) if d > 0), default=fmpq(2)) / 2
        for j, drain in [*zip(self.basis, drains, strict=True), *((j, fmpq(-1)) for j in entering)]:
            point[j] -= step * drain
        return point

    def reward(self, columns: set[int]) -> None:
        """Make the second objective the sum of `columns`."""
        weights = [int(column in columns) for column in self.basis]
        priced = (fmpq_mat([[*weights, 0, 0]]) * self.table).entries()
        for j, cost in enumerate(priced):
            self.table[self.height + 1, j] = cost - int(j in columns)


def maximise(costs: Vector, matrix: Sequence[Vector], limits: Vector) -> Optimum | None:
    """Maximise ``costs . x`` subject to ``matrix x <= limits`` and ``x >= 0``, where ``limits >= 0``.

    Returns None if the objective is unbounded. The dual solution y minimises ``limits . y`` subject to
    ``y matrix >= costs`` and ``y >= 0``.

    >>> maximise([1, 1], [[2, 0], [0, 4]], [1, 1]).value
    3/4
    """
    if any(limit < 0 for limit in limits):
        raise ValueError("The limits of a linear program must not be negative.")
    tableau = _Tableau(costs, matrix, limits)
    if not tableau.optimise(tableau.height, range(tableau.width)):
        return None
    primal, slacks = _interior_solutions(tableau)
    return Optimum(tableau.table[tableau.height, tableau.width], primal[: len(costs)], slacks[len(costs) :])


def optimal_vertex(costs: Vector, matrix: Sequence[Vector], limits: Vector) -> list[fmpq]:
    """Return the vertex that is optimal at the sample of some `Affine` limits, as a function of them."""
    tableau = _Tableau(costs, matrix, [at_sample(limit) for limit in limits])
    tableau.optimise(tableau.height, range(tableau.width))
    vertex = [fmpq(0)] * tableau.width
    for i, column in enumerate(tableau.basis):
        inverse = tableau.row(i)[len(costs) : -1]
        vertex[column] = sum((entry * limit for entry, limit in zip(inverse, limits, strict=True)), fmpq(0))
    return vertex[: len(costs)]


def _interior_solutions(tableau: _Tableau) -> tuple[list[fmpq], list[fmpq]]:
    """From an optimal tableau, find primal values and dual slacks of which exactly one is positive in each column."""
    slacks = tableau.row(tableau.height)[:-1]
    face = [j for j, slack in enumerate(slacks) if slack == 0]
    primal = tableau.inside(face)
    while idle := {j for j in face if primal[j] == 0}:
        tableau.reward(idle)
        tableau.optimise(tableau.height + 1, face)
        other = tableau.inside(face)
        if not any(other[j] for j in idle):
            # The dual of this second program points into the interior of the dual face.
            shift = [cost + int(j in idle) for j, cost in enumerate(tableau.row(tableau.height + 1)[:-1])]
            room = min((s / -d for s, d in zip(slacks, shift, strict=True) if d < 0), default=fmpq(2))
            return primal, [s + room / 2 * d for s, d in zip(slacks, shift, strict=True)]
        primal = [(x + y) / 2 for x, y in zip(primal, other, strict=True)]
    return primal, slacks


def coprime_integers(vector: Vector) -> tuple[int, ...]:
    """Scale a rational vector by a positive number, to integers with no common factor."""
    integers = fmpq_mat([list(vector)]).numer_denom()[0].entries()
    divisor = math.gcd(*map(int, integers)) or 1
    return tuple(int(entry) // divisor for entry in integers)
