"""Arithmetic to any precision, in an mpmath context of our own so that no global setting changes."""

import operator
import threading
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from typing import Any

import mpmath
import numpy as np

from symgeo.programs.operations import SELF_EVALUATING

_OPERATORS = {"add", "sub", "mul", "neg", "abs", "lt", "le", "gt", "ge", "eq", "ne"}
_LOGICAL = {"logical_and", "logical_or", "logical_not", "where"}
_ALIASES = {"mod": "fmod", "log": "ln"}
_FAILURES = (ValueError, ArithmeticError, NotImplementedError, mpmath.libmp.NoConvergence)
# Beyond 2**80 an exponent is slow to apply, and its result is zero or infinite for every purpose.
_MAX_EXPONENT_BITS = 80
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
    max_depth = 2.0**14
    """How far quadrature follows an integrand towards a singularity or infinity, as the logarithm of a distance."""

    def __init__(self, digits: int) -> None:
        self.digits = digits
        self.context = mpmath.MPContext()
        self.context.dps = digits
        self.rounding = self.context.mpf(10) ** (3 - digits)
        self.function = cache(self._function)
        self._scalars = _Scalars(self.context)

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
        context, function = self.context, self._scalars.find(op)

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


class _Scalars:
    """The operations that mpmath lacks, or defines otherwise at the edges of their domains."""

    def __init__(self, context: Any) -> None:
        self.mp = context

    def find(self, op: str) -> Callable[..., Any]:
        if op.startswith("partial_"):
            return self._partial(self.find(op.removeprefix("partial_")))
        own = partial(SELF_EVALUATING[op], self.mp) if op in SELF_EVALUATING else getattr(self, op, None)
        function = own or getattr(self.mp, _ALIASES.get(op, op))
        if op in ("div", "exp", "log", "sqrt", "power", "power_sign"):
            return function
        if op in _PERIODIC:
            return lambda z: function(z) if self.mp.mag(z) < _MAX_ANGLE_BITS else self.mp.nan
        # Some of mpmath's series never end when given nan.
        return lambda *args: self.mp.nan if any(map(self.mp.isnan, args)) else function(*args)

    def _partial(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def derivative(*args: Any) -> Any:
            half = len(args) // 2
            return self.mp.diff(function, args[:half], tuple(map(int, args[half:])))

        return derivative

    def div(self, a: Any, b: Any) -> Any:
        return a / b if b else a * self.mp.inf

    def exp(self, z: Any) -> Any:
        if self.mp.mag(z) > _MAX_EXPONENT_BITS:
            return self.mp.inf if z > 0 else self.mp.zero
        return self.mp.exp(z)

    def expm1(self, z: Any) -> Any:
        return self.exp(z) - 1 if abs(z) > 1 else self.mp.expm1(z)

    def exp_remainder(self, z: Any) -> Any:
        return self.exp(z) - 1 - z if abs(z) > 1 else z * z / 2 * self.mp.hyp1f1(1, 3, z)

    def power(self, base: Any, exponent: Any) -> Any:
        if not base and exponent < 0:
            return self.mp.inf
        if self.mp.mag(exponent) > _MAX_EXPONENT_BITS and base > 0:
            return self.exp(exponent * self.mp.ln(base))
        return base**exponent

    def power_sign(self, base: Any, exponent: Any) -> Any:
        return (-self.mp.one) ** exponent if base < 0 else self.mp.one

    def maximum(self, a: Any, b: Any) -> Any:
        return max(a, b)

    def minimum(self, a: Any, b: Any) -> Any:
        return min(a, b)

    def cosh(self, z: Any) -> Any:
        return (self.exp(z) + self.exp(-z)) / 2

    def sinh(self, z: Any) -> Any:
        return (self.expm1(z) - self.expm1(-z)) / 2

    def tanh(self, z: Any) -> Any:
        return self.mp.sign(z) if abs(z) > self.mp.prec else self.mp.tanh(z)

    def gamma_sign(self, z: Any) -> Any:
        return -1 if z < 0 and not self.mp.isint(z) and self.mp.floor(z) % 2 else 1

    def log_gamma_size(self, z: Any) -> Any:
        return self.mp.inf if self.mp.isnpint(z) else self.mp.loggamma(z).real

    def loggamma(self, z: Any) -> Any:
        return self.log_gamma_size(z) if z >= 0 else self.mp.nan

    def polygamma(self, order: Any, z: Any) -> Any:
        return self.mp.psi(int(order), z) if self.mp.isint(order) else self.mp.nan

    def zeta(self, order: Any, s: Any, a: Any) -> Any:
        # mpmath bounds the absolute error, and the value is about a**-s.
        extra = int(min(s * self.mp.mag(a + int(order)), 20_000)) if s > 0 and a > 0 else 0
        with self.mp.extraprec(max(0, extra)):
            return self.mp.zeta(s, a, int(order))

    def erfc(self, z: Any) -> Any:
        return self.erfc_scaled(z) * self.exp(-z * z) if z > 0 else self.erfc_scaled(z)

    def erfc_scaled(self, z: Any) -> Any:
        """``erfc(z)``, times ``exp(z**2)`` where ``z > 0``."""
        mp = self.mp
        if z <= 0:
            return 2 if z < -mp.prec else mp.erfc(z)
        if mp.mag(z) > min(mp.prec, _MAX_EXPONENT_BITS // 2):
            return mp.hyp2f0(1, 0.5, -1 / (z * z)) / (z * mp.sqrt(mp.pi))
        return mp.erfc(z) * mp.exp(mp.fmul(z, z, exact=True))

    def besseli_scaled(self, order: Any, z: Any) -> Any:
        if z > 2**60:
            return self.mp.hyp2f0(0.5 + order, 0.5 - order, 1 / (2 * z)) / self.mp.sqrt(2 * self.mp.pi * z)
        return self.besseli(order, z) * self.mp.exp(-abs(z))

    def besseli(self, order: Any, z: Any) -> Any:
        return self.mp.besseli(abs(order) if self.mp.isint(order) else order, z)

    def besselk_scaled(self, order: Any, z: Any) -> Any:
        if z > 2**60:
            return self.mp.hyp2f0(0.5 + order, 0.5 - order, -1 / (2 * z)) * self.mp.sqrt(self.mp.pi / (2 * z))
        return self.mp.besselk(order, z) * self.mp.exp(z)

    def lowergamma(self, a: Any, z: Any) -> Any:
        return self.mp.gammainc(a, 0, z)

    def uppergamma(self, a: Any, z: Any) -> Any:
        return self.mp.gammainc(a, z)

    def lambertw(self, z: Any, branch: Any = 0) -> Any:
        return self.mp.lambertw(z, int(branch))

    def hyper(self, *args: Any) -> Any:
        return self.mp.hyper(*_groups(args[:-1]), args[-1])

    def meijerg(self, *args: Any) -> Any:
        groups = _groups(args[:-1])
        return self.mp.meijerg(groups[:2], groups[2:], args[-1])


def _groups(flat: tuple[Any, ...]) -> list[list[Any]]:
    """Lists from their items in a row, each list after its length."""
    groups = []
    while flat:
        end = 1 + int(flat[0])
        groups.append(list(flat[1:end]))
        flat = flat[end:]
    return groups
