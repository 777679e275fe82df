"""Look at a density in floating point, to find quickly where it cannot be one."""

import random
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgeo.integration.support import Support
from symgeo.programs.floats import DOUBLE
from symgeo.programs.lowering import lower
from symgeo.programs.precise import precise
from symgeo.programs.program import Program
from symgeo.simplify.domain import Point

Values = dict[sp.Symbol, np.ndarray]

_SHARES = np.concatenate([[1e-4, 1e-2], np.linspace(0.03, 0.97, 44), [1 - 1e-2, 1 - 1e-4]]) * (1 - 1e-5)
_DISTANCES = np.geomspace(1.1e-3, 61, len(_SHARES))
_ROUNDING = 1e-12
_PRIME = 997  # as a denominator it avoids the integers and halves, where formulas have poles


@lru_cache(maxsize=256)
def _program(expr: sp.Expr) -> tuple[Program, list[sp.Symbol]]:
    symbols = sorted(expr.free_symbols, key=str)
    return lower([expr], symbols), symbols


def floats(expr: sp.Expr, values: Values) -> np.ndarray:
    """Evaluate on arrays. What is not real is nan."""
    if expr.is_Atom and expr.is_number:
        return np.array([float(expr)])
    program, symbols = _program(expr)
    with np.errstate(all="ignore"):
        return np.atleast_1d(np.asarray(program.run(DOUBLE, [values[symbol] for symbol in symbols])[0], dtype=float))


def precisely(expr: sp.Expr, point: Point, digits: int) -> Any:
    """Evaluate at a rational point, as an mpmath number. What is not real is nan."""
    (program, symbols), arithmetic = _program(expr), precise(digits)
    inputs = [lower([point[symbol]], []).run(arithmetic, [])[0] for symbol in symbols]
    with np.errstate(all="ignore"):
        return np.ravel(program.run(arithmetic, inputs)[0])[0]


def as_values(point: Point) -> Values:
    return {symbol: np.array([float(value)]) for symbol, value in point.items()}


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


def grid(variables: Sequence[sp.Symbol], supports: Sequence[Support], point: Point) -> Values:
    """Return the point in floats, with arrays of observations that reach close to the ends of the supports."""
    values, generator = as_values(point), np.random.default_rng(0) if len(variables) > 1 else None
    for x, support in zip(variables, supports, strict=True):
        step = np.arange(len(_SHARES)) if generator is None else generator.integers(len(_SHARES), size=256)
        lo, hi, share, distance = (
            floats(support.lo, values),
            floats(support.hi, values),
            _SHARES[step],
            _DISTANCES[step],
        )
        if support.points is not None:
            values[x] = np.array([float(p) for p in support.points])[step % len(support.points)]
        else:
            is_run = support.discrete and np.isfinite(hi - lo).all()
            step = np.floor((hi - lo + 1) * share) if is_run else step.astype(float)
            values[x] = _place(support, lo, hi, step, share, distance)
    return values


def _place(support: Support, lo: Any, hi: Any, step: Any, share: Any, distance: Any) -> Any:
    """Go ``step`` integers into a support, or a ``share`` of an interval, or a ``distance`` along a line."""
    if support.lo.is_infinite and support.hi.is_infinite:
        return (-1) ** step * ((step + 1) // 2 if support.discrete else distance)
    offset = step if support.discrete else distance
    if support.lo.is_infinite or support.hi.is_infinite:
        return hi - offset if support.lo.is_infinite else lo + offset
    return lo + (step % (hi - lo + 1) if support.discrete else (hi - lo) * share)


def fault(density: sp.Expr, variables: Sequence[sp.Symbol], supports: Sequence[Support], point: Point) -> str | None:
    """Say what is wrong with the density at this value of the parameters, if anything shows on a grid."""
    values = grid(variables, supports, point)
    heights = floats(density, values)
    largest = np.max(np.abs(heights), where=np.isfinite(heights), initial=0.0)
    negative = heights < (-_ROUNDING * largest if _may_cancel(density) else 0)
    # Overflow gives nan too, but only far out.
    near = np.logical_and.reduce([np.abs(values[x]) <= np.abs(values[x]).min() + 12 for x in variables])
    for problem, where in (("negative", negative), ("not a finite real number", ~np.isfinite(heights) & near)):
        if where.any():
            index = int(np.argmax(where))
            return f"is {problem} at " + ", ".join(f"{x} = {values[x][index % len(values[x])]:.3g}" for x in variables)
    return None


def _may_cancel(density: sp.Expr) -> bool:
    return any(factor.is_Add or factor.is_Piecewise for factor in sp.Mul.make_args(density))


def has_light_ends(density: sp.Expr, x: sp.Symbol, support: Support, values: Values) -> bool:
    """Tell whether the density may be integrable at both ends in x, with every other symbol at one value."""
    for side, end in ((-1, support.lo), (1, support.hi)):
        if end.is_infinite:
            places = scales = side * np.array([1e4, 1e8] if support.discrete else [1e25, 1e50])
        elif support.discrete:
            continue
        else:
            scales = np.array([1e-25, 1e-50] if end == 0 else [1e-5, 1e-10])
            places = floats(end, values) - side * scales
        first, second = np.abs(floats(density, {**values, x: places}) * scales)
        if np.isinf(second) or (second > 0.999 * first and second > 0):
            return False
    return True


def is_plausible(density: sp.Expr, variables: Sequence[sp.Symbol], supports: Sequence[Support], point: Point) -> bool:
    if fault(density, variables, supports, point) is not None:
        return False
    values = grid(variables, supports, point)
    heights = np.nan_to_num(floats(density, values))
    peak = {symbol: array[[int(np.argmax(heights)) % len(array)]] for symbol, array in values.items()}
    # A variable that bounds another cannot go far out alone.
    ends = sp.Tuple(*(end for support in supports for end in support.ends))
    return all(has_light_ends(density, x, s, peak) for x, s in zip(variables, supports, strict=True) if not ends.has(x))
