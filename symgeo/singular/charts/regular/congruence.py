"""Diagonalise a symmetric matrix by congruence, which stays in the field of its entries."""

from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.singular.charts.assumed_signs import AssumedSigns

Direction = tuple[sp.Expr, ...]
Rows = tuple[Direction, ...]
Centre = dict[sp.Symbol, sp.Expr]


@dataclass(frozen=True)
class Diagonal:
    """``basis[i].T * A * basis[j]`` is ``weights[i]`` if ``i == j``, else 0. The basis has determinant 1."""

    basis: Rows
    weights: Direction

    @property
    def rank(self) -> int:
        return sum(weight != 0 for weight in self.weights)

    def combine(self, coefficients: Sequence[sp.Expr]) -> list[sp.Expr]:
        """Return the vector that has these coefficients in the basis."""
        rows = zip(*self.basis, strict=True)
        return [sp.Add(*(entry * c for entry, c in zip(row, coefficients, strict=True) if entry != 0)) for row in rows]


def diagonalise(matrix: Rows, point: Centre, signs: AssumedSigns) -> Diagonal:
    """Return the LDL form of a positive semi-definite matrix, which is the quadratic part of K at the point."""
    size = len(matrix)
    rest = [list(row) for row in matrix]
    basis = [[sp.Integer(i == j) for j in range(size)] for i in range(size)]
    weights = []
    for i, row in enumerate(rest):
        sign = _decide(row[i], signs)
        if sign < 0:
            raise negative_along(basis[i], point)
        weights.append(row[i] if sign else sp.S.Zero)
        for j in (j for j in range(i + 1, size) if row[j] != 0):
            if sign:
                ratio = tidy(row[j] / row[i])
                basis[j][: i + 1] = _subtract(basis[j][: i + 1], ratio, basis[i][: i + 1])
                rest[j][j:] = _subtract(rest[j][j:], ratio, row[j:])
            elif _decide(row[j], signs):
                # The form is 2 b t + c along t*basis[i] + basis[j], and this t makes it -1.
                raise negative_along(_subtract(basis[j], (rest[j][j] + 1) / (2 * row[j]), basis[i]), point)
    return Diagonal(tuple(map(tuple, basis)), tuple(weights))


def negative_along(direction: list[sp.Expr], point: Centre, verb: str = "is indefinite: it is negative") -> SymgeoError:
    names, entries = (", ".join(map(str, items)) for items in (point, direction))
    return SymgeoError(
        f"K {verb} in the direction ({names}) = ({entries}) from {describe_point(point)}. "
        "A standard form needs K >= 0: check its signs, or restrict the variables with constraints=."
    )


def tidy(value: sp.Expr) -> sp.Expr:
    """Factor, with each integral or sum taken as one symbol."""
    if value.is_Atom:
        return value
    masks = {part: sp.Dummy() for part in sp.ordered(value.atoms(sp.Integral, sp.Sum))}
    return sp.factor(value.xreplace(masks)).xreplace({mask: part for part, mask in masks.items()})


def _subtract(vector: Sequence[sp.Expr], ratio: sp.Expr, other: Sequence[sp.Expr]) -> list[sp.Expr]:
    return [a if b == 0 else tidy(a - ratio * b) for a, b in zip(vector, other, strict=True)]


def _decide(value: sp.Expr, signs: AssumedSigns) -> int:
    sign = signs.of(value)
    if sign is None:
        raise SymgeoError(
            f"Cannot tell the sign of {value}, which decides whether K is positive. Give the constants values, "
            f"or state it: constraints=['{sp.numer(value)} > 0']."
        )
    return sign
