"""Cut a range into the cells on which ``floor`` is constant, or into the periods of a wave under a heavy tail.

With ``a*x + b = width*k + u``, an integral over x becomes a sum over the integer k of an integral over u. A staircase
then depends on k alone, and a wave on u alone.
"""

import math
from typing import NamedTuple

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.integration.asymptotics import has_light_tails
from symgeo.integration.support import Subintegral, Support
from symgeo.integration.terms import linear_parts
from symgeo.simplify.calculus import exponent_of
from symgeo.simplify.canonical import cancel
from symgeo.simplify.domain import Domain

_MAX_CELLS_IN_A_PERIOD = 24


class _Grid(NamedTuple):
    """A cell ends where ``slope*x + shift`` is a multiple of ``width``. The pattern repeats after ``cycle`` cells."""

    slope: sp.Expr
    shift: sp.Expr
    width: sp.Expr
    cycle: int


def in_cells(
    integrand: sp.Expr, density: sp.Expr, x: sp.Symbol, support: Support, domain: Domain
) -> list[Subintegral] | None:
    """Return the integrals over the whole cells and over what is left at the ends, or None if there is no grid."""
    both = sp.Tuple(integrand, density).replace(sp.Mod, lambda a, b: a - b * sp.floor(a / b))
    both = both.replace(sp.frac, lambda a: a - sp.floor(a)).replace(sp.ceiling, lambda a: -sp.floor(-a))
    if support.discrete or (grid := _grid(both[0], x, support, domain)) is None:
        return None
    lo, hi = (e if e.is_infinite else cancel((grid.slope * e + grid.shift) / grid.width, domain) for e in support.ends)
    if (first := _floor(-lo)) is None or (last := _floor(hi)) is None:
        return None
    first, k, u = -first, sp.Dummy("k", integer=True), sp.Dummy("u", positive=True)

    def part(cell: sp.Expr, start: sp.Expr, stop: sp.Expr, counts: dict[sp.Symbol, Support]) -> Subintegral:
        def on_the_cell(node: sp.Expr) -> sp.Expr:
            argument = sp.expand(cancel(node.args[0], domain))
            # No step lies inside a cell, so a staircase has the value of the middle. A wave is alike in each period.
            return node.func(argument.xreplace({u: sp.S.Half} if isinstance(node, sp.floor) else {k: sp.S.Zero}))

        place = (grid.width * cell + u - grid.shift) / grid.slope
        nodes = {n: on_the_cell(n.func(n.args[0].xreplace({x: place}), evaluate=False)) for n in _repeating(both[0], x)}
        moved = both.xreplace({**nodes, x: place})
        return Subintegral(
            moved[0] / grid.slope, moved[1], {**counts, u: Support(start * grid.width, stop * grid.width)}
        )

    zero, one = sp.S.Zero, sp.S.One
    if first > last:
        return [part(last, lo - last, hi - last, {})]
    parts = [part(first - 1, lo - first + 1, one, {})] if first != lo else []
    parts += [part(last, zero, hi - last, {})] if last != hi else []
    for j in range(grid.cycle):
        low, high = sp.ceiling((first - j) / grid.cycle), sp.floor((last - 1 - j) / grid.cycle)
        if low <= high:
            parts.append(part(grid.cycle * k + j, zero, one, {k: Support(low, high, True)}))
    return parts


def _repeating(integrand: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Return the staircases in x, or if there are none the waves."""
    stairs = [node for node in sp.ordered(integrand.atoms(sp.floor)) if node.has(x)]
    return stairs or [node for node in sp.ordered(integrand.atoms(sp.sin, sp.cos, sp.tan)) if node.has(x)]


def _grid(integrand: sp.Expr, x: sp.Symbol, support: Support, domain: Domain) -> _Grid | None:
    nodes = _repeating(integrand, x)
    lines = [line for node in nodes if (line := linear_parts(node.args[0], x, domain)) is not None]
    if not nodes or len(lines) < len(nodes) or not (side := domain.strict_sign(lines[0][0])):
        return None
    slope, shift = side * lines[0][0], side * lines[0][1]
    ratios = [cancel(a / slope, domain) for a, _ in lines]
    if not all(ratio.is_Rational for ratio in ratios):
        return None
    turns = math.lcm(*(ratio.q for ratio in ratios))
    if isinstance(nodes[0], sp.floor):
        offsets = [cancel(b - ratio * shift, domain) for ratio, (_, b) in zip(ratios, lines, strict=True)]
        if not all(offset.is_Rational for offset in offsets):
            return None
        steps = math.lcm(*(abs(ratio.p) * offset.q for ratio, offset in zip(ratios, offsets, strict=True)))
        grid = _Grid(steps * slope, steps * shift, sp.S.One, steps * turns)
    elif has_light_tails(integrand, x, support.range, domain) and _can_follow(integrand, x, support):
        return None
    else:
        grid = _Grid(slope, shift, sp.pi / 2, 4 * turns)  # on a quarter of its period a wave is monotone
    return grid if grid.cycle <= _MAX_CELLS_IN_A_PERIOD else None


def _can_follow(integrand: sp.Expr, x: sp.Symbol, support: Support) -> bool:
    """Quadrature finds all the jumps of a wave only on a bounded range, or under an exponential factor."""
    is_bounded = not any(end.is_infinite for end in support.ends)
    return is_bounded or not integrand.has(sp.Piecewise, sp.sign, sp.Heaviside) or exponent_of(integrand).has(x)


def _floor(number: sp.Expr) -> sp.Expr | None:
    """Return the proved whole part of a number."""
    if number.is_infinite or number.is_Rational:
        return sp.floor(number)
    whole = sp.floor(number) if number.is_number else None
    return whole if whole is not None and sign_of(number - whole) == sign_of(whole + 1 - number) == 1 else None
