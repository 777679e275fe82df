"""Functions as arithmetic on vector registers, several times faster than a call into the C library for each element.

They run once, to write machine code: ``m`` is a `compiling.ir.Writer`, and the arguments stand for registers.
Those that touch no bits also serve JAX and PyTorch, where these lack the function.
``exp`` and ``log`` are within two units in the last place.
"""

import math
import struct
from typing import Any

from symgeo.functions import floats

# Adding this rounds a float to a whole number, which then stands in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
# log(2) in two parts, the first so short that its product with an exponent is exact.
_LOG2_HIGH = round(math.log(2) * 2**32) / 2**32
_LOG2_LOW = -4.2009150726810846e-11
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
_LOG_SERIES = tuple(2 / k for k in range(21, 1, -2))
_BITS_OF_ONE, _BITS_OF_ROOT_HALF, _BITS_OF_ROUNDER = struct.unpack("3q", struct.pack("3d", 1, 0.5**0.5, _ROUNDER))


def _polynomial(coefficients: tuple[float, ...], z: Any) -> Any:
    """Horner's rule in two halves, which the processor can work on at once. The highest power comes first."""
    square, (odd, even) = z * z, coefficients[:2]
    for k in range(2, len(coefficients), 2):
        odd, even = odd * square + coefficients[k], even * square + coefficients[k + 1]
    return odd * z + even


def _power_of_two(m: Any, k: Any) -> Any:
    return m.from_bits((m.bits(k + _ROUNDER) + 1023) << 52)


def _reduced(m: Any, x: Any, floor: float) -> tuple[Any, Any]:
    """A whole ``k`` and a small ``q`` with ``exp(x) = 2**k * (1 + q)``."""
    x = m.where(x < floor, floor, x)
    x = m.where(x > 710, 710, x)
    k = (x * (1 / math.log(2)) + _ROUNDER) - _ROUNDER
    r = (x - k * _LOG2_HIGH) - k * _LOG2_LOW
    return k, r + r * r * _polynomial(_EXP_SERIES, r)


def exp(m: Any, x: Any) -> Any:
    k, q = _reduced(m, x, -746)
    half = (0.5 * k + _ROUNDER) - _ROUNDER  # two factors reach the subnormal and the largest floats
    return (1 + q) * _power_of_two(m, half) * _power_of_two(m, k - half)


def expm1(m: Any, x: Any) -> Any:
    k, q = _reduced(m, x, -50)
    half = _power_of_two(m, k - 1)
    return m.where(k == 0, q, 2 * (half * q + (half - 0.5)))


def log(m: Any, x: Any) -> Any:
    is_tiny = x < 2.0**-1000
    word = m.bits(m.where(is_tiny, x * 2.0**100, x)) + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    k = m.from_bits((word >> 52) + _BITS_OF_ROUNDER) - m.where(is_tiny, _ROUNDER + 1123, _ROUNDER + 1023)
    f = m.from_bits((word & (2**52 - 1)) + _BITS_OF_ROOT_HALF) - 1
    # log(1 + f) = 2 atanh(t) for t = f/(2 + f)
    t = f / (2 + f)
    square = t * t
    value = k * _LOG2_HIGH + (f - (t * (f - square * _polynomial(_LOG_SERIES, square)) - k * _LOG2_LOW))
    return m.where(x > 0, m.where(x < math.inf, value, x), m.where(x == 0, -math.inf, math.nan))


def log1p(m: Any, u: Any) -> Any:
    rounded = 1 + u
    lost = (u - (rounded - 1)) / rounded
    return m.apply("log", rounded) + m.where(abs(lost) < 1, lost, 0)


def power(m: Any, base: Any, exponent: Any) -> Any:
    """The C library serves where the logarithm is large and lacks digits, and where the result may be exact."""
    logarithm, twice = exponent * m.apply("log", base), 2 * exponent
    is_rare = m.apply("logical_not", abs(logarithm) < 16) | (m.apply("floor", twice) == twice)
    return m.where_needed(is_rare, lambda: m.from_library("pow", base, exponent), m.apply("exp", logarithm))


def tanh(m: Any, z: Any) -> Any:
    decay = m.apply("expm1", -2 * abs(z))
    return m.where(z > 0, -decay, decay) / (2 + decay)


def sign(m: Any, z: Any) -> Any:
    return m.where(z > 0, 1, m.where(z < 0, -1, z))


def maximum(m: Any, a: Any, b: Any) -> Any:
    return m.where((a > b) | (a != a), a, b)


def minimum(m: Any, a: Any, b: Any) -> Any:
    return m.where((a < b) | (a != a), a, b)


def _parity(m: Any, n: Any) -> Any:
    half = 0.5 * n
    return m.where(m.apply("floor", half) == half, 1, m.where(m.apply("floor", n) == n, -1, math.nan))


def power_sign(m: Any, base: Any, exponent: Any) -> Any:
    return m.where(base >= 0, 1, m.where(base < 0, _parity(m, exponent), base))


def gamma_sign(m: Any, z: Any) -> Any:
    floor = m.apply("floor", z)
    return m.where((z < 0) & (floor != z), _parity(m, floor), 1)


def loggamma(m: Any, z: Any) -> Any:
    return m.where(z >= 0, m.apply("log_gamma_size", z), math.nan)


def polygamma(m: Any, order: float, x: Any) -> Any:
    def positive(z: Any) -> Any:
        return floats.polygamma_positive(int(order), z, lambda shifted: m.apply("log", shifted))

    def reflected() -> Any:
        part = x - m.apply("floor", x)
        mirrored = positive(1 - x) - positive(m.apply("ceil", x) - x)
        return m.where(part > 0, positive(part) + (-mirrored if order % 2 else mirrored), math.nan)

    return m.where_needed(x <= 0, reflected, positive(x))


def exp_remainder(m: Any, z: Any) -> Any:
    return m.where(abs(z) < 0.5, floats.exp_remainder_small(z), m.apply("expm1", z) - z)


def erfc_scaled(m: Any, z: Any) -> Any:
    positive = m.where(z > 0, z, 0)
    leading = m.from_bits(m.bits(positive) & -(2**27))  # its square is exact
    rest = m.apply("exp", (positive - leading) * (positive + leading))
    near = m.apply("erfc", z) * m.apply("exp", leading * leading) * rest
    return m.where_needed(z > 25, lambda: floats.erfc_scaled_large(z), near)
