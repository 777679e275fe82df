"""Find quickly, in floating point, where a formula cannot be a density."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

import numpy as np
import sympy as sp

from symgeo.families.probing import (
    EXTREME_SIZE,
    FINE_SIZE,
    GRID_SIZE,
    Probe,
    Values,
    as_rows,
    as_values,
    centres,
    describe_values,
    floats,
    grid,
    origin,
    precisely,
)
from symgeo.integration.checking import nested
from symgeo.integration.iterated import integrate
from symgeo.integration.support import Space, Support
from symgeo.quadrature.evaluation import approximate
from symgeo.quadrature.options import Divergent
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.domain import Domain, Point

MASS_TOLERANCE = 1e-6

_NEAR = 12  # beyond this distance, a value that is not finite is most likely overflow
_CONFIRMING_DIGITS = (30, 60)
_MAX_TERMS, _MAX_CENTRES = 1024, 8
_ROUGH_ERROR = 1e-3
_SLIGHT = 0.1  # a mass below this need only be known to this share of itself
# The double exponential rule of Takahasi and Mori: the exponent at each node, and its slope times the step.
_STEP = 1 / 32
_EXPONENTS, _WEIGHTS = (np.pi / 2 * f(np.arange(-176, 177) * _STEP) for f in (np.sinh, np.cosh))


class Screen:
    """The heights of a density on a grid of observations, with a row for each of some values of the parameters."""

    def __init__(self, density: sp.Expr, space: Space, points: Sequence[Probe], *, fine: bool = False) -> None:
        # An integral in a density is the mass of its kernel, which is positive if the kernel is.
        self._density = density.xreplace(dict.fromkeys(density.atoms(sp.Integral, sp.Sum), sp.S.One))
        self._space, self._points, self._rows = space, points, as_rows(points)
        self._may_cancel = may_cancel(density)
        size = GRID_SIZE if not self._may_cancel else FINE_SIZE if fine else EXTREME_SIZE
        values = grid(self._density, space, self._rows, size)
        rows = np.empty((len(points), 1))
        _, self._all, *places = np.broadcast_arrays(rows, floats(self._density, values), *(values[x] for x in space))
        self._places = dict(zip(space, places, strict=True))
        self._ordinary = slice(GRID_SIZE if len(space) == 1 else None)
        self.heights = self._all[:, self._ordinary]

    def faults(self, *, sign_only: bool = False) -> Iterator[str | None]:
        """Say for each point what is wrong with the density, if anything shows."""
        # A height that underflows keeps its sign.
        negative = np.signbit(self._all) & ~np.isnan(self._all) if self._may_cancel else self._all < 0
        undefined = ~np.isfinite(self.heights) & (not sign_only)
        for x, places in self._places.items() if undefined.any() else ():
            offsets = np.abs(places[:, self._ordinary] - origin(self._density, x, self._rows))
            undefined &= offsets <= offsets.min(axis=1, keepdims=True) + _NEAR
        for row, is_suspect in enumerate(negative.any(axis=1) | undefined.any(axis=1)):
            yield self._confirmed(row, negative[row], undefined[row]) if is_suspect else None

    def far_fault(self) -> str | None:
        """Say where the density at the first point is negative, so far out that a sum underflows in floats."""
        for column in np.flatnonzero(self._all[0, GRID_SIZE:EXTREME_SIZE] == 0) if len(self._space) == 1 else ():
            if self._is_negative({**self._points[0], **(place := self._place(0, GRID_SIZE + column))}):
                return f"is negative at {describe_values(place)}"
        return None

    def _confirmed(self, row: int, negative: np.ndarray, undefined: np.ndarray) -> str | None:
        """Tell a fault of the formula from overflow and rounding, as with a covariate in the thousands."""
        heights = self._all[row]
        if negative.any():
            place = self._place(row, np.argmin(np.where(negative, heights, np.inf)))
            if np.mean(heights < 0) > 1 / 2 or self._is_negative({**self._points[row], **place}):
                return f"is negative at {describe_values(place)}"
        if undefined.any():
            place = self._place(row, np.argmax(undefined))
            if not all(map(math.isfinite, place.values())) or not (
                0 <= precisely(self._density, {**self._points[row], **place}, _CONFIRMING_DIGITS[0]) < math.inf
            ):
                return f"is not a finite real number at {describe_values(place)}"
        return None

    def _place(self, row: int, column: np.intp) -> dict[sp.Symbol, float]:
        return {x: float(places[row, column]) for x, places in self._places.items()}

    def _is_negative(self, point: Probe) -> bool:
        """Rounding may leave a negative value too, but not the same one with twice the digits."""
        if not all(math.isfinite(point[x]) for x in self._space):
            return True
        heights = (precisely(self._density, point, digits) for digits in _CONFIRMING_DIGITS)
        return bool((rough := next(heights)) < 0 and abs(rough - next(heights)) < -rough / 2)

    def plausible(self) -> Iterator[bool]:
        """Say for each point whether no fault shows, and the density may have a finite mass."""
        columns = np.argmax(np.nan_to_num(self.heights), axis=1)[:, None]
        peaks = self._rows | {x: np.take_along_axis(places, columns, axis=1) for x, places in self._places.items()}
        # A variable that bounds another cannot go far out alone.
        bounding = {symbol for support in self._space.values() for end in support.ends for symbol in end.free_symbols}
        light = np.full(len(self._points), True)
        for x in self._space.keys() - bounding:
            light &= has_light_ends(self._density, x, self._space[x], peaks)
        return (bool(is_light) and fault is None for is_light, fault in zip(light, self.faults(), strict=True))


def may_cancel(density: sp.Expr) -> bool:
    return any(factor.is_Add or factor.is_Piecewise for factor in sp.Mul.make_args(density))


def has_light_ends(density: sp.Expr, x: sp.Symbol, support: Support, rows: Values) -> np.ndarray:
    """Tell for each row whether the density may be real and integrable at both ends in x."""
    places, scales = [], []
    for side, end in ((-1, support.lo), (1, support.hi)):
        if end.is_infinite:
            scales += [1e4, 1e8] if support.discrete else [1e25, 1e50]
            places += [np.array([side * scale]) for scale in scales[-2:]]
        elif not support.discrete:
            scales += [1e-25, 1e-50] if end == 0 else [1e-5, 1e-10]
            places += [floats(end, rows) - side * scale for scale in scales[-2:]]
    if not places:
        return np.array(True)
    values = rows | {x: np.concatenate(np.broadcast_arrays(*places), axis=-1)}
    with np.errstate(all="ignore"):
        masses = np.abs(floats(density, values) * scales)
    near, far = masses[..., ::2], masses[..., 1::2]
    fails = np.isinf(far) | ((far > 0.999 * near) & (far > 0))
    # Out there a density that is not real looks like one that overflows, but the base of its power does not.
    powers = (factor for factor in sp.Mul.make_args(density) if factor.is_Pow and not factor.exp.is_integer)
    for power in powers if support.hi.is_infinite and not support.discrete else ():
        if power.base.is_Add and power.base.has(x) and power.base.is_polynomial(x):
            fails = fails | (floats(power.base, values)[..., -1:] < 0)
    return ~np.any(fails, axis=-1)


def mass_at(density: sp.Expr, space: Space, point: Point) -> float | None:
    """Return the mass at a point, which may be infinite, or None if it cannot be found."""
    if density.is_Add and len(space) > 1:  # the components of a mixture are much quicker one by one
        masses = [mass_at(term, space, point) for term in density.args]
        if None not in masses and math.inf not in masses:
            return sum(filter(None, masses))
    # SymPy overflows on the huge integers that rational powers of rational numbers can lead to.
    with suppress_refusal(), suppress(OverflowError):
        try:
            mass = nested(density, space)
            if len(space) > 1:
                density, space = density.xreplace(point), {x: s.replaced(point) for x, s in space.items()}
                mass = integrate(density, density, space, Domain()).moment.value
            return float(approximate([mass], point, tolerance=MASS_TOLERANCE / 100)[0])
        except Divergent:
            return math.inf
    return None


def screened_mass(density: sp.Expr, space: Space, point: Probe) -> float | None:
    """Return the mass as `mass_at` does, or sooner by one fixed rule, to choose what the proper checks are run on.

    Such a rule can miss a narrow component of a mixture, so there it is not believed if it finds too little.
    """
    if len(space) == 1 and (mass := rough_mass(density, space, point)) is not None:
        formulas = [formula for formula, _ in density.args] if density.is_Piecewise else [density]
        if mass >= 1 or not any(map(may_cancel, formulas)):
            return mass
    exact = {s: sp.Rational(f"{value:.6g}") if isinstance(value, float) else value for s, value in point.items()}
    return mass_at(density, space, exact)


def rough_mass(density: sp.Expr, space: Space, point: Probe) -> float | None:
    """Return the mass of one variable by a fixed rule, as 1 if it is within its error of that, or None if it fails."""
    ((x, support),) = space.items()
    mass, error = (_rough_sum if support.discrete else _rough_integral)(density, x, support, as_values(point))
    if not error <= (_ROUGH_ERROR if mass > _SLIGHT else _SLIGHT) * mass:
        return None
    return 1.0 if abs(mass - 1) < MASS_TOLERANCE + 10 * error else mass


def _rough_sum(density: sp.Expr, x: sp.Symbol, support: Support, values: Values) -> tuple[float, float]:
    lo, hi = (floats(end, values)[0] for end in support.ends)
    if support.points is not None or not -math.inf < lo <= hi:
        return 0.0, math.inf
    counts = lo + np.arange(min(hi - lo + 1, _MAX_TERMS))
    terms = np.broadcast_to(floats(density, values | {x: counts}), counts.shape)
    if counts[-1] >= hi:
        return terms.sum(), 0.0
    return terms.sum(), _MAX_TERMS * abs(terms[-2:]).sum() if terms.any() else math.inf


@np.errstate(all="ignore")
def _rough_integral(density: sp.Expr, x: sp.Symbol, support: Support, values: Values) -> tuple[float, float]:
    """Return the mass and its error, by the double exponential rule between the centres of the formula."""
    lo, hi = (floats(end, values)[0] for end in support.ends)
    places = np.ravel([*_jumps(density, x, values), *centres(density, x, values)])[:_MAX_CENTRES]
    inner = [place for place in places if lo < place < hi]
    cuts = sorted({lo, hi, *(inner or [0.0] * (math.isinf(lo) and math.isinf(hi)))})
    if len(cuts) < 2:
        return 0.0, math.inf
    nodes, weights = map(np.array, zip(*(_rule(a, b) for a, b in pairwise(cuts)), strict=True))
    terms = floats(density, values | {x: nodes}) * weights
    if not terms.any():  # by underflow, unless a written condition holds nowhere
        live = sp.Or(*(when for formula, when in density.args if formula != 0)) if density.is_Piecewise else sp.true
        return 0.0, math.inf if live is sp.true or floats(live, values | {x: nodes}).any() else 0.0
    # Where the nodes end, or round to an end of the support, the last term stands for what is lost.
    is_lost = np.pad(~np.isfinite(terms), ((0, 0), (1, 1)), constant_values=True)
    terms[is_lost[:, 1:-1]] = 0
    lost = np.abs(terms[is_lost[:, :-2] | is_lost[:, 2:]]).sum()
    return terms.sum(), abs(terms.sum() - 2 * terms[:, ::2].sum()) + lost


def _jumps(density: sp.Expr, x: sp.Symbol, values: Values) -> Iterator[np.ndarray]:
    """Yield where each written condition changes, if it is linear in x. If not, the place does no harm."""
    for relation in sp.ordered(density.atoms(sp.Lt, sp.Le, sp.Gt, sp.Ge)):
        if relation.has(x):
            left, right = (floats(side, values | {x: np.array([0.0, 1.0])}) for side in relation.args)
            at_zero, at_one = left - right
            yield np.array([at_zero / (at_zero - at_one)])


def _rule(lo: float, hi: float) -> tuple[np.ndarray, np.ndarray]:
    growth = np.exp(_EXPONENTS)
    if math.isinf(lo) or math.isinf(hi):
        return hi - growth if math.isinf(lo) else lo + growth, growth * _WEIGHTS * _STEP
    return lo + (hi - lo) / (1 + growth), (hi - lo) / (2 + growth + 1 / growth) * _WEIGHTS * _STEP
