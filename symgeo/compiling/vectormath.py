"""``exp`` and ``log`` as inline arithmetic. A call into the C library would keep LLVM from vectorising a loop.

Importing this module imports Numba. The functions are within two units in the last place.
"""

import math
import struct
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic

inline = numba.njit(forceinline=True, error_model="numpy", fastmath={"contract"})

# Adding this rounds a float to a whole number, which then stands in the low bits of the sum.
_ROUNDER = 1.5 * 2.0**52
# log(2) in two parts, the first so short that its product with an exponent is exact.
_LOG2_HIGH = round(math.log(2) * 2**32) / 2**32
_LOG2_LOW = -4.2009150726810846e-11
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
_LOG_SERIES = tuple(2 / k for k in range(21, 1, -2))
_BITS_OF_ONE, _BITS_OF_ROOT_HALF, _BITS_OF_ROUNDER = struct.unpack("3q", struct.pack("3d", 1, 0.5**0.5, _ROUNDER))


def _reinterpret(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.bitcast(args[0], context.get_value_type(signature.return_type))


@intrinsic
def _bits(_context: Any, _value: Any) -> Any:
    return numba.int64(numba.float64), _reinterpret


@intrinsic
def _from_bits(_context: Any, _value: Any) -> Any:
    return numba.float64(numba.int64), _reinterpret


@intrinsic
def accumulate(_context: Any, _total: Any, _term: Any) -> Any:
    """The one addition that may be reordered. The flag on a whole loop would undo the stable rewrites."""

    def add(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.fadd(*args, flags=("reassoc", "contract", "nsz"))

    return numba.float64(numba.float64, numba.float64), add


@inline
def _power_of_two(k: float) -> float:
    return _from_bits((_bits(k + _ROUNDER) + 1023) << 52)


@inline
def _reduced(x: float, floor: float) -> tuple[float, float]:
    """A whole ``k`` and a small ``q`` with ``exp(x) = 2**k * (1 + q)``."""
    x = floor if x < floor else x
    x = 710.0 if x > 710.0 else x
    k = (x * (1 / math.log(2)) + _ROUNDER) - _ROUNDER
    r = (x - k * _LOG2_HIGH) - k * _LOG2_LOW
    c, s = _EXP_SERIES, r * r
    odd = ((((c[0] * s + c[2]) * s + c[4]) * s + c[6]) * s + c[8]) * s + c[10]
    even = ((((c[1] * s + c[3]) * s + c[5]) * s + c[7]) * s + c[9]) * s + c[11]
    return k, r + s * (even + r * odd)


@inline
def exp(x: float) -> float:
    k, q = _reduced(x, -746.0)
    half = (0.5 * k + _ROUNDER) - _ROUNDER  # two factors reach the subnormal and the largest floats
    return (1.0 + q) * _power_of_two(half) * _power_of_two(k - half)


@inline
def expm1(x: float) -> float:
    k, q = _reduced(x, -50.0)
    half = _power_of_two(k - 1.0)
    return q if k == 0 else 2.0 * (half * q + (half - 0.5))


@inline
def log(x: float) -> float:
    is_tiny = x < 2.0**-1000
    word = _bits(x * 2.0**100 if is_tiny else x) + (_BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    k = _from_bits(((word >> 52) & 0x7FF) + _BITS_OF_ROUNDER) - _ROUNDER - (1123.0 if is_tiny else 1023.0)
    f = _from_bits((word & (2**52 - 1)) + _BITS_OF_ROOT_HALF) - 1.0
    # log(1 + f) = 2 atanh(t) for t = f/(2 + f)
    t = f / (2.0 + f)
    c, z = _LOG_SERIES, t * t
    s = z * z
    even = (((c[0] * s + c[2]) * s + c[4]) * s + c[6]) * s + c[8]
    odd = (((c[1] * s + c[3]) * s + c[5]) * s + c[7]) * s + c[9]
    value = k * _LOG2_HIGH + (f - (t * (f - (z * odd + s * even)) - k * _LOG2_LOW))
    edge = -math.inf if x == 0 else math.nan if x < 0 else x
    return value if (x > 0) & (x < math.inf) else edge


@inline
def log1p(u: float) -> float:
    rounded = 1.0 + u
    lost = (u - (rounded - 1.0)) / rounded
    return log(rounded) + (lost if abs(lost) < 1 else 0.0)


@inline
def tanh(z: float) -> float:
    decay = expm1(-2.0 * abs(z))
    return math.copysign(decay / (2.0 + decay), z)


@inline
def power_sign(base: float, exponent: float) -> float:
    half = 0.5 * exponent
    parity = 1.0 if np.floor(half) == half else -1.0 if np.floor(exponent) == exponent else math.nan
    return parity if base < 0 else 1.0
