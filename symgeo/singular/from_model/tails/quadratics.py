"""Quadratic polynomials in the observed variables, with balls for their coefficients."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce

import sympy as sp
from flint import arb

from symgeo.singular.from_model.spans import Spans

BallQuadratic = dict[tuple[int, ...], arb]
"""Coefficients, by the positions of the variables in a monomial."""

_MARGIN = arb(2) ** -40


def as_quadratic(expr: sp.Expr, spans: Spans) -> BallQuadratic | None:
    if not spans.variables_of(expr):
        return {(): spans(expr).ball}
    if expr.is_Symbol:
        return {(list(spans.space).index(expr),): arb(1)}
    if not (expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp == 2)):
        return None
    parts = []
    for argument in [expr.base] * 2 if expr.is_Pow else expr.args:
        if (part := as_quadratic(argument, spans)) is None:
            return None
        parts.append(part)
    result = reduce(_plus if expr.is_Add else _times, parts)
    return result if max(map(len, result)) <= 2 else None


def _plus(left: BallQuadratic, right: BallQuadratic) -> BallQuadratic:
    return {**left, **{monomial: left.get(monomial, 0) + c for monomial, c in right.items()}}


def _times(left: BallQuadratic, right: BallQuadratic) -> BallQuadratic:
    product: BallQuadratic = defaultdict(arb)
    for first, a in left.items():
        for second, b in right.items():
            product[tuple(sorted(first + second))] += a * b
    return product


def least_squares_below(quadratic: BallQuadratic, axes: Sequence[tuple[int, ...]]) -> list[arb] | None:
    """Return positive c such that the form in these monomials is at least ``sum(c*axis**2)``, if it is definite."""
    rows = [[quadratic.get(tuple(sorted(a + b)), arb(0)) / (1 if a == b else 2) for b in axes] for a in axes]
    floors = [_MARGIN * row[k] for k, row in enumerate(rows)]
    for k, row in enumerate(rows):
        row[k] -= floors[k]
    for k, pivot in enumerate(rows):
        if not (pivot[k] > 0 and floors[k] > 0):
            return None
        for row in rows[k + 1 :]:
            row[:] = [entry - row[k] * other / pivot[k] for entry, other in zip(row, pivot, strict=True)]
    return floors


def is_positive_quadratic(expr: sp.Expr, spans: Spans) -> bool:
    """Tell whether an expression is proved to be within constant factors of ``1 + |x|**2``, in the x that it holds."""
    quadratic = as_quadratic(expr, spans)
    axes = [(), *((list(spans.space).index(x),) for x in spans.variables_of(expr))]
    return quadratic is not None and least_squares_below(quadratic, axes) is not None
