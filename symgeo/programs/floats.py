"""Hardware arithmetic on NumPy arrays. SciPy is imported when an operation first needs it."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from typing import Any

import mpmath
import numpy as np

from symgeo.functions.entry import Function
from symgeo.functions.table import FUNCTIONS
from symgeo.programs.balls import nearest_float
from symgeo.programs.operations import SELF_EVALUATING
from symgeo.programs.precise import precise

_GUARDED_DIGITS = 30
_IN_ANY_PRECISION = ("power_sign", "gamma_sign", "exp_remainder")


class Floats:
    """Operations in one floating-point type. Run them under ``np.errstate(all="ignore")``."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        self.digits = int(np.finfo(dtype).precision)
        self.rounding = 64 * np.finfo(dtype).eps
        self.function = cache(self._function)
        self.number = cache(self._number)

    def array(self, values: Any) -> np.ndarray:
        """Convert floats or mpmath numbers."""
        values = np.asarray(values)
        with np.errstate(all="ignore"):
            leading = values.astype(float)
            if values.dtype != object or self.dtype is np.float64:
                return values.astype(self.dtype)
            rest = np.asarray(values - leading.astype(object), dtype=float)
            return leading.astype(self.dtype) + np.where(np.isfinite(leading), rest, 0)

    def floats(self, values: Any) -> np.ndarray:
        return np.asarray(values, dtype=float)

    def finite(self, values: Any) -> np.ndarray:
        return np.isfinite(values)

    def _number(self, literal: Fraction | str) -> Any:
        if self.dtype is np.float64 and not isinstance(literal, str) and abs(literal) < 2**1023:
            return np.float64(float(literal))
        return self.array(precise(_GUARDED_DIGITS).number(literal))[()]

    def _function(self, op: str) -> Callable[..., Any]:
        entry = FUNCTIONS.get(op, Function(op))
        routine = entry.routine("floats")
        if routine and (op in _IN_ANY_PRECISION or not entry.rounds_argument):
            return routine
        if self.dtype is not np.float64:
            return self.by_mpmath(op)
        if op in SELF_EVALUATING:
            return np.vectorize(partial(_in_floats, SELF_EVALUATING[op]), otypes=[float])
        has_ball = FUNCTIONS.get(op.removeprefix("partial_"), entry).ball is not None
        slow = np.vectorize(partial(self._by_arb, op), otypes=[float]) if has_ball else self.by_mpmath(op)
        return partial(_patched, entry, routine, slow) if routine else slow

    def _by_arb(self, op: str, *args: float) -> float:
        return self.by_mpmath(op)(*args) if any(map(math.isinf, args)) else nearest_float(op, *args)

    def by_mpmath(self, op: str) -> Callable[..., Any]:
        """The operation, element by element in mpmath: slow, but defined for every argument."""

        def slow(*args: Any) -> Any:
            arithmetic = precise(_GUARDED_DIGITS)
            return self.array(arithmetic.function(op)(*map(arithmetic.array, args)))[()]

        return slow


DOUBLE = Floats(np.float64)
EXTENDED = Floats(np.longdouble)


def _in_floats(function: Callable[..., float], *args: float) -> float:
    try:
        return function(mpmath.fp, *map(float, args)) if all(map(math.isfinite, args)) else math.nan
    except (ArithmeticError, ValueError):
        return math.nan


def _patched(entry: Function, fast: Callable[..., Any], slow: Callable[..., Any], *args: Any) -> Any:
    """Hand the elements beyond the range of a fast routine, for which it gives nan, to a slow one."""
    values = fast(*args)
    if not np.isnan(values).any():
        return values
    values, *spread = np.broadcast_arrays(values, *args)
    redo = np.isnan(values) & np.logical_and.reduce([np.isfinite(arg) for arg in spread])
    if entry.outside:
        redo &= ~entry.outside(*spread)
    values = values.copy()
    values[redo] = slow(*[arg[redo] for arg in spread])
    return values[()]
