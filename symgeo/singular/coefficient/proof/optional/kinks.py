"""Cut the region into pieces on which an Abs, Max or Min is one of its branches."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.algebra.lift import NotAnalytic
from symgeo.algebra.polynomials import TooLarge
from symgeo.algebra.taylor import continuous_value
from symgeo.errors import SymgeoError
from symgeo.singular.coefficient.proof.posing import RootNodes
from symgeo.singular.coefficient.proof.statement import Statement

_MAX_PIECES = 256


def between_kinks(statement: Statement, pose: Callable[[Statement], RootNodes]) -> RootNodes:
    """Cut at all kinks of K and the constraints; and at those of the prior until each piece can be posed."""
    pending, posed = [statement], list[RootNodes]()
    while pending:
        piece = pending.pop(0)
        if (kink := _first_kink(sp.Tuple(*piece.summands, *piece.constraints), piece)) is None:
            try:
                posed.append(pose(piece))
                continue
            except NotAnalytic:
                if (kink := _first_kink(piece.prior, piece)) is None:
                    raise
        pending += [half for half in _halves(piece, kink) if half.prior != 0]
        if len(posed) + len(pending) > _MAX_PIECES:
            raise TooLarge(f"The kinks cut the region into more than {_MAX_PIECES} pieces. Constrain some signs.")
    if not posed:
        raise SymgeoError("The prior is zero on a whole neighbourhood of the point. Check it, and at=.")
    return RootNodes([root for piece in posed for root in piece.roots], any(piece.truncated for piece in posed))


def _first_kink(formula: sp.Basic, statement: Statement) -> sp.Expr | None:
    """Return the shortest, which holds no other."""
    kinks = (kink for kink in formula.atoms(sp.Abs, sp.Max, sp.Min) if kink.has(*statement.variables))
    return next(sp.ordered(kinks), None)


def _halves(statement: Statement, kink: sp.Expr) -> Iterator[Statement]:
    """Yield the statement on each side of a kink, unless that side stays away from the point."""
    first, second, *rest = (kink.args[0], -kink.args[0]) if isinstance(kink, sp.Abs) else kink.args
    gap = second - first if isinstance(kink, sp.Min) else first - second
    point = dict(zip(statement.variables, statement.point or (), strict=False))
    value = continuous_value(gap, point, sign_of) if point else None
    sign = None if value is None else sign_of(value)
    if sign != 1:
        lower = replace(statement, nonnegative=(*statement.nonnegative, _on_variables(-gap, statement)))
        yield _with_branch(lower, kink, kink.func(second, *rest) if rest else second)
    if sign != -1:
        upper = replace(statement, positive=(*statement.positive, _on_variables(gap, statement)))
        yield _with_branch(upper, kink, kink.func(first, *rest) if rest else first)


def _with_branch(statement: Statement, kink: sp.Expr, branch: sp.Expr) -> Statement:
    def put(formula: sp.Expr) -> sp.Expr:
        image = formula.xreplace({kink: branch})
        return _on_variables(image, statement) if formula in statement.constraints and image != formula else image

    return replace(statement.mapped(put), is_piece=True)


def _on_variables(side: sp.Expr, statement: Statement) -> sp.Expr:
    """A side in the constants alone would pass for an assumption, whereas the piece is empty where it fails."""
    return side if side.is_number or side.has(*statement.variables) else side * (1 + statement.variables[0] ** 2)
