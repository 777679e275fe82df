"""Different values of the parameters that name one distribution, as an angle does after a full turn.

A distance lies between distributions, so a path may end at any alias of its end.
"""

from collections.abc import Callable, Iterator
from itertools import islice, product

import numpy as np
import sympy as sp
from sympy.functions.elementary.trigonometric import TrigonometricFunction

from symgeo.compiling.lambdify import lambdify
from symgeo.families.family import Family
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.domain import Point, Range
from symgeo.simplify.tidy import normal_form

_MAX_PROPOSALS = 4_096
_OUTCOMES = 8
_CELLS, _ZOOMS = 500, 4


def with_free_angles(family: Family) -> Family:
    """Give the whole line to each parameter whose range holds a full period, so that a path may cross the cut."""
    free = {}
    for theta in family.params:
        lo, hi, _ = family.domain[theta]
        if (half := _half_period(family, theta)) is None or theta in sp.Tuple(*family.domain.positive).free_symbols:
            continue
        periods = (period for period in (half, 2 * half) if family.domain.sign(hi - lo - period) in (0, 1))
        if (lo, hi) != Range()[:2] and any(_is_symmetry(family, {theta: theta + period}) for period in periods):
            free[theta] = Range()
    return family.rebuilt(domain=family.domain.extended(free)) if free else family


def aliases(family: Family, end: Point, start: Point) -> list[Point]:
    """Return the end, and its images near the start under changes of sign and turns of angles that change nothing."""
    choices = [list(_images(family, theta, end, start)) for theta in family.params]
    maps = [dict(zip(family.params, images, strict=True)) for images in islice(product(*choices), _MAX_PROPOSALS)]
    if len(maps) == 1:
        return [end]
    # Floats only pick the maps that are worth a proof.
    kernel = family.log_density.xreplace(dict.fromkeys(family.log_density.atoms(sp.Integral, sp.Sum), sp.S.One))
    images = np.array([[float(image.xreplace(end)) for image in chosen.values()] for chosen in maps])
    values = _at_outcomes(family, kernel, end)(images)
    alike = np.flatnonzero(np.isclose(values, values[0], rtol=1e-6, atol=1e-6, equal_nan=True).all(axis=1))
    points = (
        end | {theta: e.xreplace(end) for theta, e in maps[k].items()} for k in alike if _is_symmetry(family, maps[k])
    )
    return [point for point in points if family.domain.violation(point) is None]


def _images(family: Family, theta: sp.Symbol, end: Point, start: Point) -> Iterator[sp.Expr]:
    """Yield the parameter itself, and then its images that lie within a period of the start."""
    yield theta
    half, lo = _half_period(family, theta), family.domain[theta].lo
    for side in (1,) if family.domain.sign(lo) in (0, 1) and half is None else (1, -1):
        turns = (
            [0]
            if half is None or not np.isfinite(float(abs(half.xreplace(end))))
            else int(float((start[theta] - side * end[theta]) / half.xreplace(end)) // 1) + np.arange(-1, 3)
        )
        yield from (image for n in turns if (image := side * theta + int(n) * (half or 0)) != theta)


def _half_period(family: Family, theta: sp.Symbol) -> sp.Expr | None:
    """Return half the common period of the waves in a parameter. A count in a frequency is taken as 1."""
    counts = {x: sp.S.One for x, support in family.space.items() if support.discrete}
    slopes = [abs(differentiate(wave.args[0], theta).xreplace(counts)) for wave in _waves(family) if wave.has(theta)]
    if not slopes or not all(s.free_symbols <= set(family.constants) and (s / slopes[0]).is_Rational for s in slopes):
        return None
    return sp.pi * sp.ilcm(1, *((slope / slopes[0]).q for slope in slopes)) / slopes[0]


def _waves(family: Family) -> list[sp.Expr]:
    return list(sp.ordered(family.density.atoms(TrigonometricFunction)))


def winds(family: Family, start: Point, end: Point) -> bool:
    """Tell whether an angle that is not linear in its parameters, which do nothing else, makes over half a turn."""
    outside = family.density.xreplace(dict.fromkeys(_waves(family), sp.Dummy())).free_symbols
    for angle in (wave.args[0] for wave in _waves(family)):
        turn = sp.expand(angle.xreplace(end) - angle.xreplace(start))
        is_bent = any(differentiate(angle, p).has(*family.params) for p in family.params if p not in outside)
        if is_bent and turn.is_number and abs(float(turn)) > np.pi:
            return True
    return False


def _is_symmetry(family: Family, images: Point) -> bool:
    parts = sp.Tuple(family.density, *(end for support in family.supports for end in support.ends))
    before, after = (_with_open_angles(e) for e in (parts, parts.xreplace(images)))
    return all(_are_equal(a, b, family) for a, b in zip(before, after, strict=True))


def _are_equal(a: sp.Expr, b: sp.Expr, family: Family) -> bool:
    if a.is_Piecewise and b.is_Piecewise and [when for _, when in a.args] == [when for _, when in b.args]:
        return all(_are_equal(u.expr, v.expr, family) for u, v in zip(a.args, b.args, strict=True))
    return a == b or normal_form(a - b, family.region) == 0


def _with_open_angles(expr: sp.Basic) -> sp.Basic:
    """SymPy takes multiples of pi out of an angle once it is multiplied out."""
    return expr.replace(lambda e: isinstance(e, TrigonometricFunction), lambda e: e.func(sp.expand(e.args[0])))


def turns_back(family: Family, start: Point, end: Point) -> bool:
    """Tell whether a curve retraces its steps between two points, which shows as a score that reverses for all x."""
    (theta,) = family.params
    scores = _at_outcomes(family, differentiate(family.log_density, theta), start)

    def reverses(lo: float, hi: float, zooms: int) -> bool:
        grid = np.linspace(lo, hi, _CELLS)
        signs = np.sign(np.nan_to_num(scores(grid[:, None])))
        grid, signs = grid[signs.any(axis=1)], signs[signs.any(axis=1)]
        products = signs[1:] * signs[:-1]
        cells = np.flatnonzero((products <= 0).all(axis=1) & products.any(axis=1))
        return any(not zooms or reverses(grid[cell], grid[cell + 1], zooms - 1) for cell in cells)

    lo, hi = float(start[theta]), float(end[theta])
    return reverses(lo, hi - (hi - lo) * 1e-9, _ZOOMS)


def _at_outcomes(family: Family, expr: sp.Expr, point: Point) -> Callable[[np.ndarray], np.ndarray]:
    """Return an expression as a function from rows of parameters to rows of values at a few outcomes."""
    lists = {x: values for x, support in family.space.items() if (values := support.replaced(point).values())}
    samples = family.region.fixed(point).samples(_OUTCOMES)
    count = max([len(samples), *map(len, lists.values())])
    columns = [
        [float(lists[x][j % len(lists[x])] if x in lists else samples[j % len(samples)][x]) for j in range(count)]
        for x in family.variables
    ]
    constants = {symbol: point[symbol] for symbol in family.constants}
    function = lambdify([*family.variables, *family.params], expr.xreplace(constants), backend="numpy")
    return lambda rows: np.broadcast_to(function(*map(np.array, columns), *rows.T[..., None]), (len(rows), count))
