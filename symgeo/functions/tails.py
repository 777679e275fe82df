"""Logarithms of incomplete gamma and beta functions and of Bessel functions, on NumPy arrays.

SciPy serves where its values are in range and accurate. Beyond that, a tail is its density times a Gauss-Laguerre
integral, and a Bessel function is Debye's expansion (DLMF 10.41). Where neither applies, the result is nan.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy
from numpy.polynomial import Polynomial, laguerre

from symgeo.functions.floats import SMALLEST_TRUSTED, exp_remainder

_LAGUERRE_NODES = 24
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_STIRLING_FROM = 15
_DEBYE_TERMS, _DEBYE_FROM = 10, 50
# SciPy's incomplete gamma function cuts its series short from about this shape on, at four deviations from the mean.
_LARGE_SHAPE, _DEVIATIONS = 1000, 4
# Below this shape a regularised tail is tiny without being far out.
_TINY_SHAPE = 1e-200


def _replaced(values: Any, where: Any, function: Callable[..., Any], *args: Any) -> Any:
    """``values``, with ``function(*args)`` worked out and put in only at the places ``where``."""
    if not np.any(where):
        return values
    values, where, *spread = np.broadcast_arrays(values, where, *args)
    values = values.astype(float)
    values[where] = function(*[arg[where] for arg in spread])
    return values[()]


@cache
def _laguerre_rule() -> tuple[np.ndarray, np.ndarray]:
    return laguerre.laggauss(_LAGUERRE_NODES)


def _log_decaying_integral(rate: Any, exponent: Callable[[Any], Any]) -> Any:
    """The logarithm of the integral of ``exp(-rate*t + exponent(t))`` over ``t > 0``, for a gentle ``exponent``."""
    return np.log(
        sum(weight * np.exp(exponent(node / rate)) for node, weight in zip(*_laguerre_rule(), strict=True)) / rate
    )


def _log_gamma_density(a: Any, z: Any) -> Any:
    """``log(z**a * exp(-z)/|Gamma(a)|)``, without the cancellation of its terms for a large ``a``."""
    log_ratio = np.where(z > a / 2, np.log1p((z - a) / a), np.log(z) - np.log(a))
    excess = np.where(z > 2 * a, z - a - a * log_ratio, a * exp_remainder(log_ratio))
    stirling = np.log(a / (2 * math.pi)) / 2 - np.polyval(_STIRLING[::-1], 1 / (a * a)) / a
    return np.where(a > _STIRLING_FROM, stirling - excess, a * np.log(z) - z - scipy.special.gammaln(a))


def _far_gamma_tail(a: Any, z: Any) -> Any:
    """The logarithm of the smaller of the two regularised tails."""
    side = np.sign(z - a)
    integral = _log_decaying_integral(abs(z - a), lambda t: -z * exp_remainder(side * t))
    return np.where(abs(a) < _TINY_SHAPE, np.nan, _log_gamma_density(a, z) + integral)


def _log_gamma_tail(a: Any, z: Any, tail: Any, other: Any, is_smaller: Any) -> Any:
    """``other`` gives the complement, which holds the digits of a tail near 1."""
    share = tail(a, z)
    values = _replaced(np.log(share), share > 0.9, lambda a, z: np.log1p(-other(a, z)), a, z)
    is_far = (a > _LARGE_SHAPE) & (abs(z - a) > _DEVIATIONS * np.sqrt(z))
    is_inside = (z > 0) & (z < math.inf)
    is_beyond = (share < SMALLEST_TRUSTED) | ((a <= 0) & (z > 100))
    values = _replaced(values, is_inside & is_smaller & (is_far | is_beyond), _far_gamma_tail, a, z)
    return _replaced(
        values, is_inside & ~is_smaller & is_far, lambda a, z: np.log1p(-np.exp(_far_gamma_tail(a, z))), a, z
    )


def log_gamma_lower(a: Any, z: Any) -> Any:
    """``log(lowergamma(a, z)/Gamma(a))``."""
    return _log_gamma_tail(a, z, scipy.special.gammainc, scipy.special.gammaincc, z < a)


def log_gamma_upper(a: Any, z: Any) -> Any:
    """``log(uppergamma(a, z)/|Gamma(a)|)``."""
    return _log_gamma_tail(a, z, scipy.special.gammaincc, scipy.special.gammainc, z > a)


def lowergamma(a: Any, z: Any) -> Any:
    return np.where(a > 0, _times_gamma(log_gamma_lower(a, z), a), np.nan)


def uppergamma(a: Any, z: Any) -> Any:
    return _times_gamma(log_gamma_upper(a, z), a)


def _times_gamma(log_share: Any, a: Any) -> Any:
    values = np.exp(log_share + scipy.special.gammaln(a))
    return np.where((a > _LARGE_SHAPE) & (values > 0) & (values < math.inf), np.nan, values)  # the two have cancelled


def _far_beta_tail(a: Any, b: Any, x: Any, y: Any) -> Any:
    """The logarithm of the regularised integral up to ``x``, far below the mean. ``y`` is ``1 - x``."""
    n = a + b
    density = _log_gamma_density(a, n * x) + _log_gamma_density(b, n * y) - _log_gamma_density(n, n)

    def exponent(t: Any) -> Any:
        # -n*log(y + x*exp(-t)) - n*x*t, arranged so that nothing cancels
        return -n * np.log1p(x * exp_remainder(-y * t) + y * exp_remainder(x * t))

    return np.where(b < _TINY_SHAPE, np.nan, density + _log_decaying_integral(a * y - b * x, exponent))


def log_beta_lower(a: Any, b: Any, x: Any) -> Any:
    """The logarithm of the regularised incomplete beta function, from 0 to ``x``."""
    share = scipy.special.betainc(a, b, x)
    values = _replaced(np.log(share), share > 0.9, lambda *args: np.log1p(-scipy.special.betaincc(*args)), a, b, x)
    return _replaced(values, (share < SMALLEST_TRUSTED) & (x > 0), _far_beta_tail, a, b, x, 1 - x)


def log_beta_upper(a: Any, b: Any, x: Any) -> Any:
    """The same from ``x`` to 1."""
    share = scipy.special.betaincc(a, b, x)
    values = _replaced(np.log(share), share > 0.9, lambda *args: np.log1p(-scipy.special.betainc(*args)), a, b, x)
    return _replaced(values, (share < SMALLEST_TRUSTED) & (x < 1), _far_beta_tail, b, a, 1 - x, x)


def beta_lower(a: Any, b: Any, x: Any) -> Any:
    return np.exp(log_beta_lower(a, b, x) + _log_beta(a, b))


def beta_upper(a: Any, b: Any, x: Any) -> Any:
    return np.exp(log_beta_upper(a, b, x) + _log_beta(a, b))


def _log_beta(a: Any, b: Any) -> Any:
    """SciPy subtracts logarithms of gamma functions, which cancel if one shape is far above the other."""
    n = a + b
    stable = _log_gamma_density(n, n) - _log_gamma_density(a, a) - _log_gamma_density(b, b)
    return stable - a * np.log1p(b / a) - b * np.log1p(a / b)


@cache
def _debye_polynomials() -> list[np.ndarray]:
    """``U_k(p)/p**k``, as coefficients of powers of ``p**2`` from the highest down."""
    p, terms = Polynomial([0, 1]), [Polynomial([1])]
    for _ in range(_DEBYE_TERMS):
        terms.append(p**2 * (1 - p**2) * terms[-1].deriv() / 2 + ((1 - 5 * p**2) * terms[-1]).integ() / 8)
    return [term.coef[k::2][::-1] for k, term in enumerate(terms)]


def _debye(order: Any, z: Any, sign: int) -> Any:
    """``log(I*exp(-z))`` for the sign 1, and ``log(K*exp(z))`` for -1. The series is in ``1/hypot(order, z)``."""
    radius = np.hypot(order, z)
    square, series = (order / radius) ** 2, 0
    for coefficients in reversed(_debye_polynomials()[1:]):
        series = (series + np.polyval(coefficients, square)) * sign / radius
    angle = np.where(z > order * 1e-8, np.arcsinh(order / z), np.log(order + radius) - np.log(z))
    exponent = order * (order / (radius + z) - angle)
    return sign * exponent + np.log1p(series) - (np.log(radius) + math.log(2 * math.pi**sign)) / 2


def _log_bessel(order: Any, z: Any, sign: int, scaled: Callable[..., Any]) -> Any:
    def near_zero(order: Any, z: Any) -> Any:
        leading = order * (np.log(z) - math.log(2))
        if sign > 0:
            return leading - scipy.special.gammaln(order + 1) + z * z / (4 * (order + 1)) - z
        return scipy.special.gammaln(order) - math.log(2) - leading - z * z / (4 * np.maximum(order - 1, 1)) + z

    is_usual = (order >= 0) & (z > 0) & (z < math.inf)
    is_large = is_usual & (np.hypot(order, z) > _DEBYE_FROM)
    values = _replaced(
        np.where(z == math.inf, -math.inf, np.nan), is_large, lambda order, z: _debye(order, z, sign), order, z
    )
    values = _replaced(values, ~is_large & (z < math.inf), lambda *args: np.log(abs(scaled(*args))), order, z)
    is_lost = ~is_large & (abs(values) > -math.log(SMALLEST_TRUSTED)) & (z > 0) & (z < math.inf)
    return _replaced(np.where(is_lost, np.nan, values), is_lost & (order > 0.5), near_zero, order, z)


def log_besseli_scaled(order: Any, z: Any) -> Any:
    """``log|besseli(order, z)| - |z|``."""
    return _log_bessel(np.where(order % 1 == 0, abs(order), order), abs(z), 1, scipy.special.ive)


def log_besselk_scaled(order: Any, z: Any) -> Any:
    """``log(besselk(order, z)) + z``."""
    return _log_bessel(abs(order), z, -1, scipy.special.kve)


def besseli_sign(order: Any, z: Any) -> Any:
    signs = np.where(z < 0, np.power(-1.0, order), 1.0)
    is_mixed = (order < -1) & (order % 1 != 0) & (z >= 0) & (z < 1e8)
    return _replaced(signs, is_mixed, lambda order, z: np.sign(scipy.special.ive(order, z)), order, z)


def besseli(order: Any, z: Any) -> Any:
    def by_logarithm(order: Any, z: Any) -> Any:
        return besseli_sign(order, z) * np.exp(log_besseli_scaled(order, z) + abs(z))

    values = scipy.special.iv(order, z)
    return _replaced(values, (abs(values) < SMALLEST_TRUSTED) | (order > _DEBYE_FROM), by_logarithm, order, z)


def besselk(order: Any, z: Any) -> Any:
    values = scipy.special.kv(order, z)
    is_lost = ~(values > SMALLEST_TRUSTED) | (abs(order) > _DEBYE_FROM)
    return _replaced(values, is_lost, lambda order, z: np.exp(log_besselk_scaled(order, z) - z), order, z)
