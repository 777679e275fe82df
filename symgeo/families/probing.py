"""Look at a density in floating point, to find quickly where it cannot be one."""

from collections.abc import Sequence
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


def grid(variables: Sequence[sp.Symbol], supports: Sequence[Support], point: Point) -> Values:
    """Return the point, with arrays of observations spread over the supports."""
    values, generator = as_values(point), np.random.default_rng(0) if len(variables) > 1 else None
    for x, support in zip(variables, supports, strict=True):
        order = np.arange(len(_SHARES)) if generator is None else generator.integers(len(_SHARES), size=256)
        lo, hi = floats(support.lo, values), floats(support.hi, values)
        if support.points is not None:
            values[x] = np.array([float(p) for p in support.points])[order % len(support.points)]
            continue
        steps = order.astype(float) if support.discrete else _DISTANCES[order]
        if np.isinf(lo).any():
            values[x] = hi - steps if np.isfinite(hi).all() else steps * (-1.0) ** order
        elif np.isinf(hi).any():
            values[x] = lo + steps
        else:
            values[x] = lo + (
                np.floor((hi - lo + 1) * _SHARES[order]) if support.discrete else (hi - lo) * _SHARES[order]
            )
    return values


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
