"""Look at a density in floating point, to find quickly where it cannot be one."""

import math
import random
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.integration.checking import nested
from symgeo.integration.iterated import integrate
from symgeo.integration.support import Space, Support
from symgeo.programs.floats import DOUBLE
from symgeo.programs.lowering import lower
from symgeo.programs.precise import precise
from symgeo.programs.program import Program
from symgeo.quadrature.evaluation import Divergent, approximate
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.domain import Domain, Point

Values = dict[sp.Symbol, np.ndarray]

_SHARES = np.concatenate([[1e-4, 1e-2], np.linspace(0.03, 0.97, 44), [1 - 1e-2, 1 - 1e-4]]) * (1 - 1e-5)
_DISTANCES = np.geomspace(1.1e-3, 61, len(_SHARES))
_ROUNDING = 1e-12
_FAR_OFF = 10
_TAILS = (300 * sp.pi, 10**6 * sp.pi)  # irrational, so that SymPy works out no huge power
_SECONDS = 60
_CONFIRMING_DIGITS = 30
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


def grid(density: sp.Expr, variables: Sequence[sp.Symbol], supports: Sequence[Support], point: Point) -> Values:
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
            with np.errstate(invalid="ignore"):  # a run is empty for some values of an earlier variable
                values[x] = _place(support, lo, hi, step, share, distance)
            if support.lo.is_infinite and support.hi.is_infinite:
                values[x] = values[x] + _origin(density, x, point)
    return values


def _origin(density: sp.Expr, x: sp.Symbol, point: Point) -> float:
    """Return where to centre the grid on a line: at 0, unless the formula measures x only from places far from it."""
    roots = [
        floats(root, as_values(point))[0] for root in roots_of_sums(density, x) if root.free_symbols <= point.keys()
    ]
    nearest = min(filter(math.isfinite, roots), key=abs, default=0.0)
    return float(round(nearest)) if abs(nearest) > _FAR_OFF else 0.0


@lru_cache(maxsize=256)
def roots_of_sums(expr: sp.Expr, x: sp.Symbol) -> list[sp.Expr]:
    """Return the zeros of the sums ``c*x + rest`` in an expression, where c is a number."""
    parts = (node.as_independent(x, as_Add=True) for node in sp.ordered(expr.atoms(sp.Add)) if node.has(x))
    return list(dict.fromkeys(-rest / (term / x) for rest, term in parts if (term / x).is_number))


def _place(support: Support, lo: Any, hi: Any, step: Any, share: Any, distance: Any) -> Any:
    """Go ``step`` integers into a support, or a ``share`` of an interval, or a ``distance`` along a line."""
    if support.lo.is_infinite and support.hi.is_infinite:
        return (-1) ** step * ((step + 1) // 2 if support.discrete else distance)
    offset = step if support.discrete else distance
    if support.lo.is_infinite or support.hi.is_infinite:
        return hi - offset if support.lo.is_infinite else lo + offset
    return lo + (step % (hi - lo + 1) if support.discrete else (hi - lo) * share)


def mass_at(density: sp.Expr, space: Space, point: Point) -> float | None:
    """Return the mass at a point, which may be infinite, or None if it cannot be found."""
    # SymPy overflows on the huge integers that rational powers of rational numbers can lead to.
    with suppress_refusal(), suppress(OverflowError):
        try:
            mass = nested(density, space)
            if len(space) > 1:
                density, space = density.xreplace(point), {x: s.replaced(point) for x, s in space.items()}
                mass = integrate(density, density, space, Domain()).moment.value
            return float(approximate([mass], point, tolerance=1e-8, timeout=_SECONDS)[0])
        except Divergent:
            return math.inf
    return None


def fault(
    density: sp.Expr,
    variables: Sequence[sp.Symbol],
    supports: Sequence[Support],
    point: Point,
    *,
    sign_only: bool = False,
) -> str | None:
    """Say what is wrong with the density at this value of the parameters, if anything shows on a grid."""
    if density.has(sp.Integral, sp.Sum):
        return None
    values = grid(density, variables, supports, point)
    heights = floats(density, values)
    largest = np.max(np.abs(heights), where=np.isfinite(heights), initial=0.0)
    negative = heights < (-_ROUNDING * largest if _may_cancel(density) else 0)
    # Overflow gives nan too, mostly far out.
    offsets = [np.abs(values[x] - _origin(density, x, point)) for x in variables]
    near = np.logical_and.reduce([offset <= offset.min() + 12 for offset in offsets])
    undefined = ~np.isfinite(heights) & near & (not sign_only)
    for problem, where in (("negative", negative), ("not a finite real number", undefined)):
        if where.any():
            place = {x: values[x][int(np.argmax(where)) % len(values[x])] for x in variables}
            if _is_confirmed(density, point, place):
                return f"is {problem} at {describe_values(place)}"
    return None


def tail_fault(density: sp.Expr, space: Space, point: Point) -> str | None:
    """Say where a density of one real variable is proved negative, beyond the grid and the range of floats."""
    (x, support), *others = space.items()
    if others or support.discrete or not _may_cancel(density) or density.has(sp.Integral, sp.Sum):
        return None
    lo, hi = support.replaced(point).ends
    for side, start, end in ((1, lo, hi), (-1, hi, lo)):
        for distance in _TAILS if end.is_infinite else ():
            place = side * distance + (0 if start.is_infinite else start)
            if sign_of(density.xreplace(point | {x: place})) == -1:
                return f"is negative at {describe_values({x: place})}"
    return None


def _is_confirmed(density: sp.Expr, point: Point, place: dict[sp.Symbol, float]) -> bool:
    """Tell a fault of the formula from overflow and rounding, as with a covariate in the thousands."""
    if not np.isfinite(list(place.values())).all():
        return True
    height = precisely(density, point | {x: sp.Rational(value) for x, value in place.items()}, _CONFIRMING_DIGITS)
    return not 0 <= height < math.inf


def describe_space(space: Space) -> str:
    if len(space) == 1:
        return str(*space.values())
    return ", ".join(f"{x} in {support}" for x, support in space.items())


def describe_values(point: Mapping[sp.Symbol, Any]) -> str:
    return ", ".join(f"{symbol} = {float(value):.4g}" for symbol, value in point.items())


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
    values = grid(density, variables, supports, point)
    heights = np.nan_to_num(floats(density, values))
    peak = {symbol: array[[int(np.argmax(heights)) % len(array)]] for symbol, array in values.items()}
    # A variable that bounds another cannot go far out alone.
    ends = sp.Tuple(*(end for support in supports for end in support.ends))
    return all(has_light_ends(density, x, s, peak) for x, s in zip(variables, supports, strict=True) if not ends.has(x))
