"""Hardware arithmetic on NumPy arrays. SciPy is imported when an operation first needs it."""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from functools import cache, partial
from typing import Any

import mpmath
import numpy as np

from symgeo.programs import special
from symgeo.programs.operations import SELF_EVALUATING
from symgeo.programs.precise import precise

_OPERATORS = {name: getattr(operator, name) for name in "add sub mul neg lt le gt ge eq ne".split()}  # noqa: SIM905
_NUMPY = """
    abs sqrt exp expm1 log log1p power sign floor ceil mod maximum minimum where logical_and logical_or logical_not
    sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh
"""
SCIPY_NAMES = {
    "gamma": "gamma",
    "log_gamma_size": "gammaln",
    "erf": "erf",
    "erfc": "erfc",
    "erfi": "erfi",
    "erfinv": "erfinv",
    "besseli": "iv",
    "besselk": "kv",
    "besselj": "jv",
    "bessely": "yv",
    "ei": "expi",
    "ellipk": "ellipk",
}
"""Operations that are one function of ``scipy.special``."""

_GUARDED_DIGITS = 30


def _power_sign(base: Any, exponent: Any) -> Any:
    negative = base < 0
    return np.where(negative, np.power(-1.0, exponent), 1.0) if np.any(negative) else np.float64(1)


def _gamma_sign(z: Any) -> Any:
    floor = np.floor(z)
    return np.where((z < 0) & (floor != z) & (floor % 2 == 1), -1.0, 1.0)


def _exp_remainder(z: Any) -> Any:
    return np.where(np.abs(z) < 0.5, special.exp_remainder_small(z), np.expm1(z) - z)


_ELEMENTARY: dict[str, Callable[..., Any]] = {
    **_OPERATORS,
    **{name: getattr(np, name) for name in _NUMPY.split()},
    "div": np.divide,
    "power_sign": _power_sign,
    "gamma_sign": _gamma_sign,
    "exp_remainder": _exp_remainder,
}


class Floats:
    """Operations in one floating-point type. Run them under ``np.errstate(all="ignore")``."""

    max_depth = 100.0
    """How far quadrature follows an integrand towards a singularity or infinity, as the logarithm of a distance."""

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
        return self.array(precise(_GUARDED_DIGITS).number(literal))[()]

    def _function(self, op: str) -> Callable[..., Any]:
        if op in _ELEMENTARY:
            return _ELEMENTARY[op]
        if self.dtype is not np.float64:
            return self.by_mpmath(op)
        if op in SELF_EVALUATING:
            return np.vectorize(partial(_in_floats, SELF_EVALUATING[op]), otypes=[float])
        return _from_scipy(op) or self.by_mpmath(op)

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


def _patched(op: str, values: Any, trusted: Any, *args: Any) -> Any:
    """Hand the elements outside the range of a fast routine to mpmath."""
    if np.all(trusted):
        return values
    values, trusted, *spread = np.broadcast_arrays(values, trusted, *args)
    redo = ~trusted & np.logical_and.reduce([~np.isnan(arg) for arg in spread])
    values = values.copy()
    values[redo] = DOUBLE.by_mpmath(op)(*[arg[redo] for arg in spread])
    return values[()]


def _polygamma(order: Any, x: Any) -> Any:
    if np.size(order) != 1 or order not in range(special.MAX_POLYGAMMA_ORDER + 1):
        return DOUBLE.by_mpmath("polygamma")(order, x)
    whole = int(np.ravel(order)[0])
    values = special.polygamma_positive(whole, x)
    if np.all(x > 0):
        return values
    return np.where(x > 0, values, np.where(x == np.floor(x), np.nan, special.polygamma_negative(whole, x)))


def _zeta(order: Any, s: Any, a: Any) -> Any:
    return _patched("zeta", special.zeta_positive(int(order), s, a), (s > 0) & (a > 0), order, s, a)


def _from_scipy(op: str) -> Callable[..., Any] | None:
    if op in ("polygamma", "zeta"):
        return _polygamma if op == "polygamma" else _zeta
    import scipy.special as sc

    def checked(function: Callable[..., Any]) -> Callable[..., Any]:
        def patched(*args: Any) -> Any:
            values = function(*args)
            return _patched(op, values, ~np.isnan(values) | (args[-1] < 0), *args)

        return patched

    composed: dict[str, Callable[..., Any]] = {
        "loggamma": lambda z: np.where(z >= 0, sc.gammaln(z), np.nan),
        "erfc_scaled": lambda z: np.where(z > 0, sc.erfcx(np.abs(z)), sc.erfc(z)),
        "binomial": checked(sc.binom),
        "besseli_scaled": checked(sc.ive),
        "besselk_scaled": checked(sc.kve),
        "lowergamma": checked(lambda a, z: sc.gammainc(a, z) * sc.gamma(a)),
        "uppergamma": checked(lambda a, z: sc.gammaincc(a, z) * sc.gamma(a)),
        "si": lambda z: sc.sici(z)[0],
    }
    return getattr(sc, SCIPY_NAMES[op]) if op in SCIPY_NAMES else composed.get(op)
