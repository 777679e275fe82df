"""A point at which K or the prior is negative, for the message that refuses it."""

from collections.abc import Iterator

import numpy as np
import sympy as sp
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.constants import enclosure, sign_of
from symgeo.algebra.guesses import sample_points
from symgeo.algebra.polynomials import rational, to_rational, variables_of
from symgeo.algebra.realzeros import find_point
from symgeo.algebra.solver import Condition, holds_at
from symgeo.singular.coefficient.proof.estimates import SizeRules
from symgeo.singular.coefficient.proof.statement import Statement

_RADII = (fmpq(1, 100), fmpq(1, 10_000))


def negative_point(statement: Statement, expression: sp.Expr, order: int) -> tuple[list[sp.Expr], sp.Expr] | None:
    """Return a point of the region, near the statement's point, with the negative value there; or None."""
    rules = SizeRules(statement, max(order, 8), [])
    lift, local, n = rules.lift, rules.local, len(statement.variables)
    polys = [lift.multiply(rules.fraction(side)) for side in (-expression, *statement.constraints)]
    # Remainders and constants are rounded to guide the search; the true expressions then judge each point.
    rounded: dict[int | str, fmpq] = {i: _rounded(unknown.constant) for i, unknown in enumerate(lift.unknowns, n)}
    conditions = [(lift.widen(poly).subs(rounded), ">") for poly in polys if poly]
    for offsets in _candidates(conditions, lift.size, local):
        point = [centre + to_rational(offset) for centre, offset in zip(lift.point, offsets, strict=False)]
        values = dict(zip(statement.variables, point, strict=True))
        value = expression.xreplace(values)
        if sign_of(value) == -1 and all(sign_of(side.xreplace(values)) in (0, 1) for side in statement.constraints):
            return point, value
    return None


def _rounded(constant: sp.Expr | None) -> fmpq:
    low, high = (fmpq(0), fmpq(0)) if constant is None else enclosure(constant)
    if low is None or high is None:
        return fmpq(1 if high is None else -1)
    return (low + high) / 2


def _candidates(conditions: list[Condition], size: int, local: bool) -> Iterator[list[fmpq]]:
    poly = conditions[0][0]
    axes = [[fmpq(sign * (i == j)) for j in range(size)] for i in variables_of(poly) for sign in (1, -1)]
    for radius in _RADII if local else (fmpq(1),):
        for direction in (*axes, _steepest_curvature(poly), *sample_points(size, 30)):
            if holds_at(conditions, point := [radius * entry for entry in direction]):
                yield point
        box = [(radius + sign * x, ">") for x in poly.context().gens() for sign in (1, -1) if local]
        if (found := find_point([*conditions, *box])) is not None:
            yield found


def _steepest_curvature(poly: fmpq_mpoly) -> list[fmpq]:
    size = poly.context().nvars()
    hessian = np.zeros((size, size))
    for row, coefficient in poly.terms():
        if sum(row) == 2 and abs(coefficient) < 10**100:
            i, j = np.repeat(np.arange(size), np.array(row, dtype=np.int64))
            hessian[i, j] = float(coefficient)
    direction = np.linalg.eigh(hessian + hessian.T)[1][:, -1]
    return [rational(sp.Rational(round(1000 * entry), 1000)) for entry in direction]
