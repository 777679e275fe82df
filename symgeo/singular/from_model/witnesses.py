"""Prove by values in ball arithmetic that a number is not zero, and that functions are linearly independent."""

from collections.abc import Iterable, Iterator, Sequence

import sympy as sp
from flint import arb

from symgeo.algebra.balls import Balls, is_nonzero
from symgeo.algebra.flint_precision import precision
from symgeo.simplify.domain import Point


def proved_sign(expr: sp.Expr, point: Point | None = None) -> int:
    """Return 1 or -1 where that is the proved sign at the point, and 0 otherwise."""
    with precision():
        ball = Balls(point or {})(expr)
        return 0 if not is_nonzero(ball) else 1 if ball > 0 else -1


def are_independent(functions: Sequence[sp.Expr], points: Iterable[Point]) -> bool:
    """Tell whether functions are proved linearly independent by their values at some points."""
    with precision():
        return has_rank((list(map(Balls(point), functions)) for point in points), len(functions))


def has_rank(samples: Iterator[Sequence[arb]], count: int) -> bool:
    """Tell whether some ``count`` of the rows are proved linearly independent. Use it within `precision`."""
    basis: list[tuple[int, list[arb]]] = []
    while len(basis) < count:
        row = list(next(samples, ()))
        if not row:
            return False
        for column, earlier in basis:
            row = [entry - row[column] * other for entry, other in zip(row, earlier, strict=True)]
            row[column] = arb(0)
        candidates = [column for column, entry in enumerate(row) if is_nonzero(entry)]
        if candidates and all(entry.is_finite() for entry in row):
            column = max(candidates, key=lambda j: row[j].abs_lower())
            basis.append((column, [entry / row[column] for entry in row]))
    return True
