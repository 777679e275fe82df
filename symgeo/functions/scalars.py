"""Operations on single Python floats that the ``math`` module lacks."""

import math

from symgeo.functions.floats import erfc_scaled_large, exp_remainder_small, polygamma_negative, polygamma_positive


def where(test: bool, yes: float, no: float) -> float:
    return yes if test else no


def maximum(a: float, b: float) -> float:
    return a if (a > b) | (a != a) else b


def minimum(a: float, b: float) -> float:
    return a if (a < b) | (a != a) else b


def sign(z: float) -> float:
    return 1.0 if z > 0 else -1.0 if z < 0 else z


def logical_and(a: float, b: float) -> bool:
    """Truth values that were worked out before a loop reach it as floats."""
    return (a != 0) & (b != 0)


def logical_or(a: float, b: float) -> bool:
    return (a != 0) | (b != 0)


def floor(z: float) -> float:
    return float(math.floor(z))


def ceil(z: float) -> float:
    return float(math.ceil(z))


def power_sign(base: float, exponent: float) -> float:
    return math.pow(-1.0, exponent) if base < 0 else 1.0 if base >= 0 else base


def gamma_sign(z: float) -> float:
    return -1.0 if z < 0 and z % 2 > 1 else 1.0


def loggamma(z: float) -> float:
    return math.lgamma(z) if z >= 0 else math.nan


def polygamma(order: float, x: float) -> float:
    if x > 0:
        return float(polygamma_positive(int(order), x))
    return float(polygamma_negative(int(order), x)) if x % 1 > 0 else math.nan


def exp_remainder(z: float) -> float:
    return exp_remainder_small(z) if abs(z) < 0.5 else math.expm1(z) - z


def erfc_scaled(z: float) -> float:
    """``erfc(z)``, times ``exp(z**2)`` where ``z > 0``."""
    if z <= 0:
        return math.erfc(z)
    if z < 25:
        leading = z - z % 2.0**-20  # its square is exact
        return math.erfc(z) * math.exp(leading * leading) * math.exp((z - leading) * (z + leading))
    return erfc_scaled_large(z)
