"""Limits along single paths to a point. Two that differ show that the expression has no limit there."""

from collections.abc import Iterator
from itertools import islice, product

import sympy as sp

from symgeo.programs.expanding import holds
from symgeo.programs.neighbourhood import LENGTHS, Edges, Neighbourhood
from symgeo.programs.series import NotReal, NoValue, Unproved

_MAX_DIRECTIONS = 16
_PHASES = sp.Rational(1, 8), sp.Rational(2, 3)
_TIME = sp.Dummy("t")

_Steps = dict[sp.Symbol, tuple[int, ...]]
"""Small quantities, with the signs that each may have."""


def limits_on_paths(near: Neighbourhood, expr: sp.Expr, edges: Edges) -> Iterator[sp.Expr | None]:
    """The limits that can be proved on lines, and then on curves. None is for a path with no value on it."""
    places, steps = _coordinates(near, expr)
    conditions = [edge for edge in edges if not edge.has(sp.Eq)]
    conditions += [
        sp.Ge(side * place, 0, evaluate=False)
        for z, place in places.items()
        for side in (1, -1)
        if (side * z).is_nonnegative
    ]
    directions = list(islice(product(*steps.values()), _MAX_DIRECTIONS))
    for sizes, phase in _paces(len(steps)):
        for signs in list(directions):
            time = sp.Dummy()  # each path has its own series. With a sign, SymPy would rewrite what is not real.
            near.point[time], way = sp.S.Zero, (time, sp.S.Zero, 1, phase)
            moves = {step: sign * size.subs(_TIME, time) for step, sign, size in zip(steps, signs, sizes, strict=True)}
            path = moves | {symbol: place.xreplace(moves) for symbol, place in places.items()}
            try:
                if all(holds(test.xreplace(path), near.expander(*way, LENGTHS[1]).order) for test in conditions):
                    yield near.along(expr.xreplace(path), *way)
            except NotReal:
                directions.remove(signs)
            except NoValue:
                yield None
            except Unproved:
                pass


def _paces(count: int) -> Iterator[tuple[list[sp.Expr], sp.Expr]]:
    """The sizes of the steps, and the phase of an oscillation. On a curve, one step is far below the others."""
    line = [(2 * j + 1) * _TIME for j in range(count)]
    yield from ((line, phase) for phase in _PHASES)
    if count > 1:
        yield [_TIME] * count, _PHASES[0]
        for small, j in product((_TIME**2, sp.exp(-1 / _TIME)), range(count)):
            yield [*line[:j], small, *line[j + 1 :]], _PHASES[0]


def _coordinates(near: Neighbourhood, expr: sp.Expr) -> tuple[dict[sp.Symbol, sp.Expr], _Steps]:
    """Symbols in terms of small steps, so that each part that is 0 or infinite at the point is so by those steps.

    The other symbols stay, and so many points can share the proof.
    """
    places: dict[sp.Symbol, sp.Expr] = {}
    steps: _Steps = {}

    def move(symbol: sp.Symbol, centre: sp.Expr) -> None:
        steps[step := sp.Dummy()] = (1,) if centre.is_infinite else (1, -1)
        place = {symbol: sp.sign(centre) / step if centre.is_infinite else centre + step}
        places.update({other: value.xreplace(place) for other, value in places.items()} | place)

    for symbol in sp.ordered(expr.free_symbols):
        if near.point[symbol].is_infinite:
            move(symbol, near.point[symbol])
    parts = [part for part in sp.postorder_traversal(expr) if isinstance(part, sp.Expr)]
    parts += [part.base - 1 for part in parts if part.is_Pow and not part.exp.is_number]
    for zero in dict.fromkeys([*near.zeros(expr), *filter(near.seems_zero, parts)]):
        near.use(sp.Eq, zero, 0)
        left = zero.xreplace(places).xreplace(dict.fromkeys(steps, sp.S.Zero))
        for symbol, centre in [*islice(near.roots(left), 1)] or near.hold(left.free_symbols).items():
            move(symbol, centre)
    return places, steps
