"""Exact linear algebra on matrices of closed forms. Whatever has no normal form counts as an independent symbol."""

import sympy as sp

from symgeo.simplify.canonical import Canonical, product
from symgeo.simplify.domain import Domain
from symgeo.simplify.fractions import Fraction


class _Elimination:
    """Gauss-Jordan elimination on the first ``width`` columns."""

    def __init__(self, matrix: sp.Matrix, width: int, domain: Domain) -> None:
        self._form = form = Canonical(list(matrix), domain)
        self.rows = [[form.fraction(entry) for entry in row] for row in matrix.tolist()]
        self.pivots: list[int] = []
        self.determinant = form.fraction(sp.S.One)
        for column in range(width):
            top = len(self.pivots)
            usable = [r for r in range(top, matrix.rows) if self.rows[r][column]]
            if usable:
                self._clear(column, top, min(usable, key=lambda r: len(self.rows[r][column].top)))

    def _clear(self, column: int, top: int, chosen: int) -> None:
        rows, reduce = self.rows, self._form.reduce
        rows[top], rows[chosen] = rows[chosen], rows[top]
        pivot = rows[top][column]
        self.determinant = reduce(self.determinant * (pivot if top == chosen else -pivot))
        rows[top] = [entry / pivot for entry in rows[top]]
        for index, row in enumerate(rows):
            if index != top and row[column]:
                rows[index] = [reduce(a - row[column] * b) for a, b in zip(row, rows[top], strict=True)]
        self.pivots.append(column)

    def expression(self, fraction: Fraction) -> sp.Expr:
        return product(*self._form.factored(self._form.reduce(fraction), oriented=False))


def pivot_columns(matrix: sp.Matrix, domain: Domain) -> list[int]:
    """Return the first columns that are independent at a generic point."""
    return _Elimination(matrix, matrix.cols, domain).pivots


def determinant(matrix: sp.Matrix, domain: Domain) -> sp.Expr:
    elimination = _Elimination(matrix, matrix.cols, domain)
    return elimination.expression(elimination.determinant) if len(elimination.pivots) == matrix.rows else sp.S.Zero


def inverse(matrix: sp.Matrix, domain: Domain) -> sp.Matrix | None:
    """Return the inverse, or None for a singular matrix."""
    size = matrix.rows
    elimination = _Elimination(sp.Matrix(matrix).row_join(sp.eye(size)), size, domain)
    if len(elimination.pivots) < size:
        return None
    return sp.Matrix([[elimination.expression(entry) for entry in row[size:]] for row in elimination.rows])
