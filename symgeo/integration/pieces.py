"""Cut an interval where absolute values and piecewise definitions change their formula."""

from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp
from sympy.core.relational import Relational

from symgeo.integration.substitutions import InverseBranch, U, Unsolved, solved
from symgeo.simplify.calculus import KINKS, break_expressions
from symgeo.simplify.canonical import cancel
from symgeo.simplify.domain import Domain, Point, Range
from symgeo.simplify.tidy import normal_form

_MAX_CUTS = 40


class Piece(NamedTuple):
    """Expressions that are smooth from ``lo`` to ``hi``."""

    expressions: tuple[sp.Expr, ...]
    lo: sp.Expr
    hi: sp.Expr


def pieces(
    expressions: tuple[sp.Expr, ...], x: sp.Symbol, span: Range, region: Domain, depth: int = 0
) -> Iterator[Piece]:
    """Yield the pieces from left to right. An integer span includes its ends, and a break is a piece of its own."""
    if any(e.has(sp.Max, sp.Min) for e in expressions):
        expressions = tuple(e.rewrite([sp.Max, sp.Min], sp.Piecewise) for e in expressions)
    breaks = [b for e in expressions for b in break_expressions(e) if b.has(x)]
    if not breaks or span.lo == span.hi:
        yield Piece(expressions, span.lo, span.hi)
        return
    kink = next((b for b in breaks if not any(part.has(x) for part in b.atoms(*KINKS))), None)
    if kink is None or depth > _MAX_CUTS:
        raise Unsolved
    inside = region.extended({x: span}).integrating(() if span.integer else (x,))
    # An absolute value is right also where its argument is zero, and a jump is not.
    is_continuous = not any(e.has(sp.sign, sp.Heaviside, sp.Piecewise) for e in expressions)
    known = inside.sign(kink) if is_continuous else inside.strict_sign(kink)
    parts = (_integer_parts if span.integer else _parts)(kink, x, span, region) if known is None else [(span, known)]
    for part, side in parts:
        resolved = expressions if side is None else tuple(_resolved(e, kink, side) for e in expressions)
        yield from pieces(resolved, x, part, region, depth + 1)


def without_flat_kinks(expr: sp.Expr, domain: Domain) -> sp.Expr:
    """Resolve each jump whose argument is zero in disguise, and whose side rounding would otherwise choose."""
    for kink in filter(_may_hide_a_zero, break_expressions(expr)):
        if domain.sign(kink) == 0 or domain.sign(normal_form(kink, domain)) == 0:
            expr = _resolved(expr, kink, 0)
    return expr


def substituted(expr: sp.Expr, point: Point) -> sp.Expr:
    """Put in values, and take the side of each jump from a proved sign, where SymPy would ask floating point."""
    for kink in filter(_may_hide_a_zero, break_expressions(expr)):
        value = kink.xreplace(point)
        if value.is_number and (side := Domain().strict_sign(value)) is not None:
            expr = _resolved(expr, kink, side)
    return expr.xreplace(point)


def _may_hide_a_zero(kink: sp.Expr) -> bool:
    return kink.has(sp.Function) or any(not power.exp.is_Integer for power in kink.atoms(sp.Pow))


def _monotone(kink: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> tuple[InverseBranch, ...]:
    found = solved(kink, x, span.lo, span.hi, region)
    if found[0].assumed:
        raise Unsolved(found[0].assumed[0], is_slope=True)
    return found


def _parts(kink: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> list[tuple[Range, int | None]]:
    """Return the span, or its two sides of a zero of the kink, with the sign of the kink where that is known."""
    found = _monotone(kink, x, span, region)
    for branch in found:
        low, high = region.sign(branch.lo), region.sign(branch.hi)
        if low in (0, 1) or high in (0, -1):
            if len(found) == 1:
                return [(span, 1 if low in (0, 1) else -1)]
            continue
        if low is None or high is None:
            raise Unsolved(branch.lo if low is None else branch.hi)
        root = cancel(branch.inverse.xreplace({U: sp.S.Zero}), region)
        sides = (-branch.direction, branch.direction) if len(found) == 1 else (None, None)
        return [(Range(span.lo, root), sides[0]), (Range(root, span.hi), sides[1])]
    raise Unsolved


def _integer_parts(kink: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> list[tuple[Range, int | None]]:
    if not kink.is_polynomial(x) or len(line := _monotone(kink, x, Range(), region)) != 1:
        raise Unsolved
    root, direction = cancel(line[0].inverse.xreplace({U: sp.S.Zero}), region), line[0].direction
    if not (root.is_integer or root.is_number):
        raise Unsolved
    below, above = sp.ceiling(root) - 1, sp.floor(root) + 1
    spans = [(span.lo, below, -direction), (below + 1, above - 1, 0), (above, span.hi, direction)]
    parts: list[tuple[Range, int | None]] = []
    for lo, hi, side in spans:
        lo = lo if _at_most(span.lo, lo, region) else span.lo
        hi = hi if _at_most(hi, span.hi, region) else span.hi
        if _at_most(lo, hi, region):
            parts.append((Range(lo, hi, True), side))
    return parts


def _at_most(a: sp.Expr, b: sp.Expr, region: Domain) -> bool:
    if a is -sp.oo or b is sp.oo or a is sp.oo or b is -sp.oo:
        return a is -sp.oo or b is sp.oo
    side = region.sign(b - a + sp.S.Half)
    if side is None:
        raise Unsolved(b - a + sp.S.Half)
    return side == 1


def _resolved(expr: sp.Expr, kink: sp.Expr, side: int) -> sp.Expr:
    values = {}
    for node in expr.atoms(sp.Abs, sp.sign, sp.Heaviside, Relational):
        if isinstance(node, Relational):
            if node.lhs - node.rhs == kink:
                values[node] = node.func(side, 0)
        elif node.args[0] == kink:
            values[node] = side * kink if isinstance(node, sp.Abs) else node.func(side, *node.args[1:])
    return expr.xreplace(values)
