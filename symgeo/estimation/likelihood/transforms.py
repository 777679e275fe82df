"""Unconstrained coordinates: a parameter itself, the log of its distance from a bound, or a logit.

Points are always held as parameter values, and only steps are unconstrained. A round trip through a logarithm would
cost a location near 1e9 the digits that its standard error needs.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symgeo.simplify.domain import Range

_LONGEST_STEP = 700.0  # exp overflows beyond this


@dataclass(frozen=True)
class Axis:
    """The open range of one parameter."""

    lo: float
    hi: float

    @property
    def bounded(self) -> bool:
        return self.lo > -math.inf or self.hi < math.inf

    @property
    def origin(self) -> float:
        """The value whose coordinate is 0."""
        if self.lo == -math.inf:
            return 0.0 if self.hi == math.inf else self.hi - 1
        return self.lo + 1 if self.hi == math.inf else (self.lo + self.hi) / 2

    def shift(self, value: float, step: float) -> float:
        lo, hi = self.lo, self.hi
        if lo == -math.inf and hi == math.inf:
            return value + step
        step = max(-_LONGEST_STEP, min(step, _LONGEST_STEP))
        if hi == math.inf:
            return lo + (value - lo) * math.exp(step)
        if lo == -math.inf:
            return hi - (hi - value) * math.exp(-step)
        below, above = (value - lo) * math.exp(step / 2), (hi - value) * math.exp(-step / 2)
        if below < above:
            return lo + (hi - lo) * (below / (below + above))
        return hi - (hi - lo) * (above / (below + above))

    def between(self, start: float, end: float) -> float:
        """Return the step that leads from one value of the range to another."""
        if not self.bounded:
            return end - start
        step = 0.0
        if self.lo > -math.inf:
            step += _log_ratio(end - self.lo, start - self.lo)
        if self.hi < math.inf:
            step -= _log_ratio(self.hi - end, self.hi - start)
        return step


def ends_of(span: Range) -> tuple[sp.Expr, sp.Expr]:
    """Return the ends of a parameter's axis. One that depends on other symbols is left to the constraints."""
    return span.lo if span.lo.is_number else -sp.oo, span.hi if span.hi.is_number else sp.oo


def slope(value: Any, lo: Any, hi: Any) -> Any:
    """Return d(value)/d(coordinate), for floats or SymPy expressions."""
    if float(lo) == -math.inf:
        return 1 if float(hi) == math.inf else hi - value
    return value - lo if float(hi) == math.inf else (value - lo) * (hi - value) / (hi - lo)


def _log_ratio(top: float, bottom: float) -> float:
    ratio = top / bottom
    return math.log(ratio) if 0 < ratio < math.inf else math.log(top) - math.log(bottom)


class Coordinates:
    """One axis for each parameter."""

    def __init__(self, axes: Iterable[Axis]) -> None:
        self.axes = tuple(axes)
        self.bounded = np.array([axis.bounded for axis in self.axes])

    def contains(self, point: np.ndarray) -> bool:
        return all(axis.lo < value < axis.hi for axis, value in zip(self.axes, point.tolist(), strict=True))

    def slopes(self, point: np.ndarray) -> np.ndarray:
        return np.array([slope(x, axis.lo, axis.hi) for axis, x in zip(self.axes, point.tolist(), strict=True)], float)

    def shift(self, point: np.ndarray, step: np.ndarray) -> np.ndarray:
        return np.array(list(map(Axis.shift, self.axes, point.tolist(), step.tolist())))

    def between(self, start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return np.array(list(map(Axis.between, self.axes, start.tolist(), end.tolist())))
