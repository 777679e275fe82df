"""Arithmetic to any precision, in an mpmath context of our own so that no global setting changes."""

import operator
import threading
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from typing import Any

import mpmath
import numpy as np
from flint import arb

from symgeo.algebra.flint_precision import precision
from symgeo.functions.table import FUNCTIONS
from symgeo.programs.operations import SELF_EVALUATING

_OPERATORS = {"add", "sub", "mul", "neg", "abs", "lt", "le", "gt", "ge", "eq", "ne"}
_LOGICAL = {"logical_and", "logical_or", "logical_not", "where"}
_FAILURES = (ValueError, ArithmeticError, NotImplementedError, mpmath.libmp.NoConvergence)
# Reducing an angle takes as many bits of pi as the angle has.
_PERIODIC, _MAX_ANGLE_BITS = ("sin", "cos", "tan"), 100_000

_local = threading.local()


def precise(digits: int) -> "Precise":
    """The calling thread's arithmetic with at least this many digits. Contexts are slow to make, so they are kept."""
    digits = -(-digits // 10) * 10
    kept = _local.__dict__.setdefault("kept", {})
    if digits not in kept:
        if len(kept) > 16:
            kept.clear()
        kept[digits] = Precise(digits)
    kept[digits].context.dps = digits  # an interrupted mpmath call can leave another precision behind
    return kept[digits]


class Precise:
    """Operations on NumPy arrays of mpmath numbers. What is not real is nan, as it is for floats."""

    dtype: Any = object

    def __init__(self, digits: int) -> None:
        self.digits = digits
        self.context = mpmath.MPContext()
        self.context.dps = digits
        self.context.besselk = partial(_besselk, self.context, self.context.besselk)
        self.rounding = self.context.mpf(10) ** (3 - digits)
        self.function = cache(self._function)

    def number(self, literal: Fraction | str) -> Any:
        if isinstance(literal, str):
            return +getattr(self.context, literal)
        return self.context.mpf(literal.numerator) / literal.denominator

    def array(self, values: Any) -> np.ndarray:
        """Convert floats, or mpmath numbers of any context."""
        with np.errstate(all="ignore"):
            return np.asarray(np.frompyfunc(self.context.convert, 1, 1)(values), dtype=object)

    def floats(self, values: Any) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.asarray(values, dtype=float)

    def finite(self, values: Any) -> np.ndarray:
        return np.asarray(np.frompyfunc(self.context.isfinite, 1, 1)(values), dtype=bool)

    def scalar(self, op: str) -> Callable[..., Any]:
        """The operation on single numbers."""
        context, function = self.context, _routine(op, self.context)

        def guarded(*args: Any) -> Any:
            try:
                result = function(*args)
            except _FAILURES:
                return context.nan
            if type(result) is context.mpf:
                return result
            result = context.convert(result)
            return result.real if abs(result.imag) <= self.rounding * abs(result.real) else context.nan

        return guarded

    def _function(self, op: str) -> Callable[..., Any]:
        if op in _OPERATORS:
            return getattr(operator, op)
        if op in _LOGICAL:
            return getattr(np, op)
        scalar = self.scalar(op)
        return lambda *args: np.frompyfunc(scalar, len(args), 1)(*args)


def _besselk(mp: Any, series: Callable[..., Any], order: Any, z: Any, **options: Any) -> Any:
    """mpmath takes a slow limit at a whole order, so Arb goes first."""
    order, z = mp.convert(order), mp.convert(z)
    if type(order) is type(z) is mp.mpf and 0 < z < mp.inf:  # mpmath's own routines also pass complex numbers
        for bits in (mp.prec + 30, 4 * mp.prec + 100):
            with precision(bits):
                ball = arb(z).bessel_k(arb(order))
                if ball.is_finite() and ball.rel_accuracy_bits() >= mp.prec:
                    return mp.mpf(tuple(map(int, ball.mid().man_exp())))
    return series(order, z, **options)


def _routine(op: str, mp: Any) -> Callable[..., Any]:
    if op.startswith("partial_"):
        inner = _routine(op.removeprefix("partial_"), mp)
        return lambda *args: mp.diff(inner, args[: len(args) // 2], tuple(map(int, args[len(args) // 2 :])))
    named = SELF_EVALUATING.get(op) or FUNCTIONS[op].precise or op
    function = getattr(mp, named) if isinstance(named, str) else partial(named, mp)
    if op in ("div", "exp", "log", "sqrt", "power"):
        return function
    if op in _PERIODIC:
        return lambda z: function(z) if mp.mag(z) < _MAX_ANGLE_BITS else mp.nan
    # Some of mpmath's series never end when given nan.
    return lambda *args: mp.nan if any(map(mp.isnan, args)) else function(*args)
