"""Evaluate a formula in floating point, and choose the observations at which to look at a density."""

import random
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cache, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgeo.integration.support import Space, Support
from symgeo.programs.floats import DOUBLE
from symgeo.programs.lowering import lower
from symgeo.programs.precise import precise
from symgeo.programs.program import Program
from symgeo.simplify.domain import Point

Values = dict[sp.Symbol, np.ndarray]
Probe = Mapping[sp.Symbol, Any]
"""A point whose values are floats or exact numbers."""

GRID_SIZE, EXTREME_SIZE, FINE_SIZE = 48, 54, 4150
# How far each place lies inside a run of integers, an interval or a line: the ordinary, the extreme, and the fine ones.
_STEPS = np.r_[:GRID_SIZE, 200, 201, 1000, 1001, 10**6, 10**6 + 1, : FINE_SIZE - EXTREME_SIZE]
_SHARES = np.r_[
    np.r_[1e-4, 1e-2, np.linspace(0.03, 0.97, GRID_SIZE - 4), 1 - 1e-2, 1 - 1e-4] * (1 - 1e-5),
    [1e-3, 1 - 1e-3, 1e-6, 1 - 1e-6, 1e-9, 1 - 1e-9],
    np.linspace(1e-4, 1 - 1e-4, FINE_SIZE - EXTREME_SIZE),
]
_DISTANCES = np.r_[
    np.geomspace(1.1e-3, 61, GRID_SIZE),
    [1e-8, 1e-8, 1e3, 1e3, 3e6, 3e6],
    np.geomspace(1e-2, 100, FINE_SIZE - EXTREME_SIZE),
]
_JOINT_GRID_SIZE, _CORNER_VARIABLES = 256, 4
_FAR_OFF = 10
_PRIME = 997  # as a denominator it avoids the integers and halves, where formulas have poles


@lru_cache(maxsize=256)
def _program(expr: sp.Expr) -> tuple[Program, list[sp.Symbol]]:
    symbols = sorted(expr.free_symbols, key=lambda symbol: symbol.name)
    return lower([expr], symbols), symbols


def as_float(number: Any) -> float:
    """Convert a number, without the detour through evalf that SymPy takes even for a fraction."""
    if isinstance(number, sp.Rational) and abs(number.p).bit_length() < 1000:
        return number.p / number.q
    return float(number)


def floats(expr: sp.Expr, values: Values) -> np.ndarray:
    """Evaluate on arrays. What is not real is nan."""
    if expr.is_Atom:
        return values[expr] if expr.is_Symbol else np.array([as_float(expr)])
    program, symbols = _program(expr)
    with np.errstate(all="ignore"):
        return np.atleast_1d(np.asarray(program.run(DOUBLE, [values[symbol] for symbol in symbols])[0], dtype=float))


def precisely(expr: sp.Expr, point: Probe, digits: int) -> Any:
    """Evaluate at a point, as an mpmath number. What is not real is nan."""
    (program, symbols), arithmetic = _program(expr), precise(digits)

    def converted(value: Any) -> Any:
        if isinstance(value, float):
            return arithmetic.number(Fraction(value))
        return lower([value], []).run(arithmetic, [])[0]

    with np.errstate(all="ignore"):
        return np.ravel(program.run(arithmetic, [converted(point[symbol]) for symbol in symbols])[0])[0]


def as_values(point: Probe) -> Values:
    return {symbol: np.array([as_float(value)]) for symbol, value in point.items()}


def as_rows(points: Sequence[Probe]) -> Values:
    """Return a column for each symbol, with a row for each point."""
    return {symbol: np.array([[as_float(point[symbol])] for point in points]) for symbol in points[0]}


def describe_values(point: Probe) -> str:
    return ", ".join(f"{symbol} = {float(value):.4g}" for symbol, value in point.items())


def describe_space(space: Space) -> str:
    if len(space) == 1:
        return str(*space.values())
    return ", ".join(f"{x} in {support}" for x, support in space.items())


def sample_points(space: Mapping[sp.Symbol, Support], count: int) -> list[Point]:
    """Return fixed, exact observations of moderate size. A longer list begins with a shorter one."""
    generator = random.Random(0)
    points: list[Point] = [{} for _ in range(count)]
    for index, point in enumerate(points):
        for x, support in space.items():
            step = index if len(space) == 1 else generator.randrange(8 + index // 2)
            share = sp.Rational(generator.randrange(20, _PRIME - 20), _PRIME)
            listed, ends = support.points, support.replaced(point).ends
            point[x] = listed[step % len(listed)] if listed else sp.S(_place(support, *ends, step, share, 3 * share))
    return points


def grid(density: sp.Expr, space: Space, rows: Values, size: int = GRID_SIZE) -> Values:
    """Add observations along each row that reach close to the ends of the supports. ``size`` is for one variable."""
    values = dict(rows)
    for position, (x, support) in enumerate(space.items()):
        index = np.arange(size) if len(space) == 1 else _shuffled(position)
        lo, hi, step = floats(support.lo, values), floats(support.hi, values), _STEPS[index]
        with np.errstate(all="ignore"):  # a run is empty for some values of an earlier variable
            if support.points is not None:
                values[x] = np.array([as_float(p) for p in support.points])[step % len(support.points)]
                continue
            if support.discrete and np.isfinite(hi - lo).all():
                step = np.floor((hi - lo + 1) * _SHARES[index])
            values[x] = _place(support, lo, hi, step.astype(float), _SHARES[index], _DISTANCES[index])
        if support.lo.is_infinite and support.hi.is_infinite:
            values[x] = values[x] + origin(density, x, rows)
    return values


@cache
def _shuffled(position: int) -> np.ndarray:
    """Return one variable's places in a joint grid, which begins with the corners."""
    corners = [(GRID_SIZE - 1) * (k >> position % _CORNER_VARIABLES & 1) for k in range(2**_CORNER_VARIABLES)]
    return np.array([*corners, *random.Random(position).choices(range(GRID_SIZE), k=_JOINT_GRID_SIZE)])


def _place(support: Support, lo: Any, hi: Any, step: Any, share: Any, distance: Any) -> Any:
    """Go ``step`` integers into a support, or a ``share`` of an interval, or a ``distance`` along a line."""
    if support.lo.is_infinite and support.hi.is_infinite:
        return (-1) ** step * ((step + 1) // 2 if support.discrete else distance)
    offset = step if support.discrete else distance
    if support.lo.is_infinite or support.hi.is_infinite:
        return hi - offset if support.lo.is_infinite else lo + offset
    return lo + (step % (hi - lo + 1) if support.discrete else (hi - lo) * share)


def origin(density: sp.Expr, x: sp.Symbol, values: Values) -> Any:
    """Return where to centre the grid on a line: at 0, unless the formula measures x only from places far from it."""
    nearest = np.array(np.inf)
    for centre in centres(density, x, values):
        nearest = np.where(np.abs(centre) < np.abs(nearest), centre, nearest)
    return np.where(np.isfinite(nearest) & (np.abs(nearest) > _FAR_OFF), np.round(nearest), 0.0)


def centres(density: sp.Expr, x: sp.Symbol, values: Values) -> list[np.ndarray]:
    """Return the places from which the formula measures x."""
    return [floats(root, values) for root in roots_of_sums(density, x) if root.free_symbols <= values.keys()]


@lru_cache(maxsize=256)
def roots_of_sums(expr: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Return the zeros of the sums ``c*x + rest`` in an expression, where c is a number."""
    roots = {}
    for node in expr.atoms(sp.Add):
        term, *others = [term for term in node.args if term.has(x)] or [sp.S.One]
        if not others and x in sp.Mul.make_args(term) and (slope := term / x).is_number:
            roots[node] = (term - node) / slope
    return list(dict.fromkeys(roots[node] for node in sp.ordered(roots)))
