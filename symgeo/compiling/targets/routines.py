"""Operations that JAX or PyTorch lacks, or has with too few digits, in terms of those that both have.

``ops`` gives the operations of the table as attributes. Every branch is computed, and `where` picks one.
"""

import math
from typing import Any

from numpy.polynomial.laguerre import laggauss

_FRACTION_FROM, _FRACTION_TERMS = 3, 40
_BESSEL_SERIES_TO, _BESSEL_TERMS = 25, 60
_LAGUERRE_NODES, _FAR_TAIL = 24, 1e-30


def gamma(ops: Any, z: Any) -> Any:
    return ops.gamma_sign(z) * ops.exp(ops.log_gamma_size(z))


def binomial(ops: Any, n: Any, k: Any) -> Any:
    # At a negative whole n two poles cancel, and the reflection in the upper index avoids them.
    reflected = (n < 0) & (n % 1 == 0) & (k % 1 == 0)
    n = ops.where(reflected, k - n - 1, n)
    top, left, right = n + 1, k + 1, n - k + 1
    size = ops.exp(ops.log_gamma_size(top) - ops.log_gamma_size(left) - ops.log_gamma_size(right))
    signs = (
        ops.gamma_sign(top) * ops.gamma_sign(left) * ops.gamma_sign(right) * ops.where(reflected, 1 - 2 * (k % 2), 1)
    )
    return ops.where((k < 0) & (k % 1 == 0), 0, signs * size)


def erfc_scaled(ops: Any, z: Any) -> Any:
    """Far out by Laplace's continued fraction (DLMF 7.9.1)."""
    fraction = z
    for k in range(_FRACTION_TERMS, 0, -1):
        fraction = z + k / 2 / fraction
    near = ops.erfc(z) * ops.exp(ops.maximum(z, 0) ** 2)
    return ops.where(z < _FRACTION_FROM, near, 1 / (math.sqrt(math.pi) * fraction))


def besseli_scaled(ops: Any, order: int, z: Any) -> Any:
    """The power series near 0, and Hankel's expansion beyond (DLMF 10.25.2 and 10.40.1)."""
    size, near, far = ops.abs(z), 1, 1
    for k in range(_BESSEL_TERMS, 0, -1):
        near = 1 + near * (z * z / (4 * k * (k + order)))
    for k in range(_BESSEL_SERIES_TO, 0, -1):
        far = 1 + far * (((2 * k - 1) ** 2 - 4 * order**2) / (8 * k) / size)
    near = near * ops.exp(-size) * (z / 2) ** order / math.factorial(order)
    return ops.where(size < _BESSEL_SERIES_TO, near, far * ops.sign(z) ** order / ops.sqrt(2 * math.pi * size))


def besseli(ops: Any, order: int, z: Any) -> Any:
    half = ops.exp(ops.abs(z) / 2)
    return ops.besseli_scaled(order, z) * half * half


def _log_gamma_tail(ops: Any, a: Any, z: Any, share: Any, other: Any) -> Any:
    """Where the library's value is about to underflow, the tail is its density times a Gauss-Laguerre integral."""
    rate, side = ops.abs(z - a), ops.sign(z - a)
    nodes, weights = (ops.vector(part.tolist()) for part in laggauss(_LAGUERRE_NODES))
    integral = (weights * ops.exp(-z[..., None] * ops.exp_remainder((side / rate)[..., None] * nodes))).sum(-1) / rate
    far = a * ops.log(z) - z - ops.log_gamma_size(a) + ops.log(integral)
    near = ops.where(share < 0.5, ops.log(share), ops.log1p(-other))
    return ops.where(a > 0, ops.where((share < _FAR_TAIL) & (z > 0) & (z < math.inf), far, near), math.nan)


def log_gamma_lower(ops: Any, a: Any, z: Any) -> Any:
    return _log_gamma_tail(ops, a, z, ops.special.gammainc(a, z), ops.special.gammaincc(a, z))


def log_gamma_upper(ops: Any, a: Any, z: Any) -> Any:
    return _log_gamma_tail(ops, a, z, ops.special.gammaincc(a, z), ops.special.gammainc(a, z))


def lowergamma(ops: Any, a: Any, z: Any) -> Any:
    return ops.exp(ops.log_gamma_lower(a, z) + ops.log_gamma_size(a))


def uppergamma(ops: Any, a: Any, z: Any) -> Any:
    return ops.exp(ops.log_gamma_upper(a, z) + ops.log_gamma_size(a))
