"""Functions on NumPy arrays that SciPy lacks, or has only in a slow form. Beyond their range they give nan."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy  # loads scipy.special on first use

# B_2k/(2k)! for k = 1, 2, ...: the coefficients of the Euler-Maclaurin formula.
_BERNOULLI = tuple(
    numerator / (denominator * math.factorial(2 * k))
    for k, (numerator, denominator) in enumerate(
        [(1, 6), (-1, 30), (1, 42), (-1, 30), (5, 66), (-691, 2730), (7, 6), (-3617, 510), (43867, 798)], start=1
    )
)
MAX_POLYGAMMA_ORDER = 8
_ZETA_TERMS = 20
SMALLEST_TRUSTED = 1e-280
"""SciPy's special functions underflow early, or lose digits before they do."""


def polygamma_positive(order: int, x: Any, log: Callable[[Any], Any] = np.log) -> Any:
    """The polygamma function of order 0 to 8 at ``x > 0``: steps of the recurrence, then the asymptotic series."""
    shift = 10 + order
    head: Any = 0.0
    for step in range(shift):
        inverse = 1.0 / (x + (shift - 1 - step))
        power = inverse
        for _ in range(order):
            power = power * inverse
        head = head + power
    inverse = 1.0 / (x + shift)
    power, factorial = 1.0, 1.0
    for k in range(order):
        power, factorial = power * inverse, factorial * (k + 1)
    tail, term, rising = 0.5 * inverse, inverse * inverse, order + 1.0
    for k in range(len(_BERNOULLI)):
        tail = tail + _BERNOULLI[k] * rising * term
        term, rising = term * inverse * inverse, rising * (order + 2 * k + 2) * (order + 2 * k + 3)
    if order == 0:
        return log(x + shift) - tail - head
    return (factorial if order % 2 else -factorial) * (head + power * (tail + 1.0 / order))


def polygamma_negative(order: int, x: Any) -> Any:
    """The same at ``x < 0``, off the poles: by the reflection formula, whose remainder has period 1."""
    part = x - np.floor(x)
    mirrored = polygamma_positive(order, 1 - x) - polygamma_positive(order, np.ceil(x) - x)
    return polygamma_positive(order, part) + (-mirrored if order % 2 else mirrored)


def zeta_positive(order: int, s: Any, a: Any) -> Any:
    """The derivative of this order in ``s`` of the Hurwitz zeta function, for ``s > 0`` and ``a > 0``."""
    total = sum((-np.log(a + k)) ** order * (a + k) ** -s for k in reversed(range(_ZETA_TERMS)))
    edge = a + _ZETA_TERMS
    # The rest of the sum is edge**-s times a factor, of which ``factor`` holds the Taylor coefficients in s.
    factor = [edge * (-1.0) ** j / (s - 1) ** (j + 1) for j in range(order + 1)]
    factor[0] = factor[0] + 0.5
    rising = [1.0] + [0.0] * order
    for k in range(2 * len(_BERNOULLI) - 1):
        rising = [((s + k) * rising[j] + (rising[j - 1] if j else 0.0)) / edge for j in range(order + 1)]
        if k % 2 == 0:
            factor = [old + _BERNOULLI[k // 2] * new for old, new in zip(factor, rising, strict=True)]
    rest = sum(math.perm(order, j) * factor[j] * (-np.log(edge)) ** (order - j) for j in range(order + 1))
    return total + rest * edge**-s


def exp_remainder_small(z: Any) -> Any:
    """``exp(z) - 1 - z`` for ``|z| < 1/2``, by its Taylor series."""
    total = 1.0 + z / 19
    for k in range(16):
        total = 1.0 + total * z / (18 - k)
    return total * z * z / 2


def power_sign(base: Any, exponent: Any) -> Any:
    if np.all(base >= 0):
        return np.float64(1)
    return np.where(base < 0, np.power(-1.0, exponent), np.where(base >= 0, 1.0, np.nan))


def gamma_sign(z: Any) -> Any:
    floor = np.floor(z)
    return np.where((z < 0) & (floor != z) & (floor % 2 == 1), -1.0, 1.0)


def exp_remainder(z: Any) -> Any:
    return np.where(np.abs(z) < 0.5, exp_remainder_small(z), np.expm1(z) - z)


def polygamma(order: Any, x: Any) -> Any:
    if np.size(order) != 1 or order not in range(MAX_POLYGAMMA_ORDER + 1):
        return np.nan * (order + x)
    whole = int(np.ravel(order)[0])
    values = polygamma_positive(whole, x)
    if np.all(x > 0):
        return values
    return np.where(x > 0, values, np.where(x == np.floor(x), np.nan, polygamma_negative(whole, x)))


def zeta(order: Any, s: Any, a: Any) -> Any:
    return np.where((s > 0) & (a > 0), zeta_positive(int(order), s, a), np.nan)


def loggamma(z: Any) -> Any:
    return np.where(z >= 0, scipy.special.gammaln(z), np.nan)


def erfc_scaled(z: Any) -> Any:
    """``erfc(z)``, times ``exp(z**2)`` where ``z > 0``."""
    return np.where(z > 0, scipy.special.erfcx(np.abs(z)), scipy.special.erfc(z))


def erfc_scaled_large(z: Any) -> Any:
    """The same for ``z > 25``, by its asymptotic series."""
    total, ratio = 1.0, 0.5 / (z * z)
    for k in range(15, 0, -2):
        total = 1 - total * k * ratio
    return total / z / math.sqrt(math.pi)


def erfc(z: Any) -> Any:
    values = scipy.special.erfc(z)
    return np.where(z > 25, scipy.special.erfcx(z) * np.exp(-z * z), values) if np.any(z > 25) else values


def gamma(z: Any) -> Any:
    return _unless_tiny(scipy.special.gamma(z), z)


def binomial(n: Any, k: Any) -> Any:
    """SciPy multiplies out for a small whole ``k``, and otherwise subtracts large logarithms."""
    return np.where(
        (abs(n) + abs(k) < 1000) | ((k == np.floor(k)) & (k < 20) & (n > 1)), scipy.special.binom(n, k), np.nan
    )


def besselj(order: Any, z: Any) -> Any:
    return _unless_tiny(scipy.special.jv(order, z), z)


def bessely(order: Any, z: Any) -> Any:
    """SciPy gives 0 for a high order at a large ``z``."""
    return _unless_tiny(scipy.special.yv(order, z), z)


def besseli_scaled(order: Any, z: Any) -> Any:
    return _unless_tiny(scipy.special.ive(order, z), z)


def _unless_tiny(values: Any, z: Any) -> Any:
    return np.where((abs(values) < SMALLEST_TRUSTED) & (z != 0), np.nan, values)


def si(z: Any) -> Any:
    return scipy.special.sici(z)[0]
