"""Functions beside their singular points and at infinity, in terms of simpler ones: the table's ``expansion``.

Each takes the limit of the last argument, the number of terms wanted, and the arguments. That limit is a SymPy
expression, an infinity, or nan if it is unknown. The result is None at a limit for which it has nothing to say.
Remainders hold uniformly while the other arguments stay bounded. The sources are in the DLMF.
"""

from collections.abc import Callable
from typing import TypeAlias

import sympy as sp

from symgeo.functions import symbolic

Expansion: TypeAlias = sp.Expr | None


class bounded(sp.Function):
    """``O(z)``: anything whose size is at most a constant times that of ``z``."""


def _series(coefficient: Callable[[int], sp.Expr], small: sp.Expr, terms: int) -> sp.Expr:
    return sp.Add(*[coefficient(k) * small**k for k in range(terms)], bounded(small**terms))


def _is_far(at: sp.Expr) -> bool:
    return at in (sp.oo, -sp.oo, sp.nan)


def _is_gamma_pole(at: sp.Expr) -> bool:
    return at == -sp.oo or (at.is_Integer and at <= 0)


def wave(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    return bounded(1) if _is_far(at) else None


def sinh(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    return (sp.exp(z) - sp.exp(-z)) / 2 if _is_far(at) else None


def cosh(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    return (sp.exp(z) + sp.exp(-z)) / 2 if _is_far(at) else None


def tanh(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    return bounded(1) if at is sp.nan else 1 - 2 / (1 + sp.exp(2 * z)) if _is_far(at) else None


def atan(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    return bounded(1) if at is sp.nan else sp.sign(at) * sp.pi / 2 - sp.atan(1 / z) if _is_far(at) else None


def asin(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    return 2 * sp.atan(z / (1 + sp.sqrt(1 - z**2))) if at in (1, -1, sp.oo, -sp.oo) else None


def acos(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    return sp.pi / 2 - sp.asin(z) if at in (1, -1, sp.oo, -sp.oo) else None


def asinh(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    return sp.sign(at) * sp.log(abs(z) + sp.sqrt(z**2 + 1)) if at.is_infinite else None


def acosh(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    return sp.log(z + sp.sqrt(z**2 - 1)) if at in (1, sp.oo, -sp.oo) else None


def atanh(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    return (sp.log(1 + z) - sp.log(1 - z)) / 2 if at in (1, -1, sp.oo, -sp.oo) else None


def lambertw(at: sp.Expr, terms: int, z: sp.Expr, *branch: sp.Expr) -> Expansion:
    if branch or at not in (0, sp.oo):
        return None
    if at == 0:
        return z * _series(lambda k: (-k - 1) ** k / sp.factorial(k + 1), z, terms)
    return sp.log(z) - sp.log(sp.log(z)) + bounded(sp.log(sp.log(z)) / sp.log(z))


def _stirling(z: sp.Expr, terms: int) -> sp.Expr:
    tail = sum(sp.bernoulli(2 * k) / (2 * k * (2 * k - 1) * z ** (2 * k - 1)) for k in range(1, terms // 2 + 1))
    return (z - sp.S.Half) * sp.log(z) - z + (sp.log(2) + sp.log(sp.pi)) / 2 + tail


def loggamma(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    if at == sp.oo:
        return _stirling(z, terms) + bounded(z**-terms)
    return sp.loggamma(z + 1) - sp.log(z) if at == 0 else None


def gamma(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    if at == sp.oo:
        return sp.exp(sp.loggamma(z), evaluate=False)
    return sp.pi / (sp.sin(sp.pi * z) * symbolic.gamma(1 - z)) if _is_gamma_pole(at) else None


def polygamma(at: sp.Expr, terms: int, order: sp.Expr, z: sp.Expr) -> Expansion:
    w = sp.Dummy()
    if order.is_Integer and at == sp.oo:
        return _stirling(w, terms).diff(w, order + 1).xreplace({w: z}) + bounded(z ** -(terms + order + 1))
    if order.is_Integer and _is_gamma_pole(at):
        poles = sp.pi * (sp.cos(sp.pi * w) / sp.sin(sp.pi * w)).diff(w, order)
        return (-1) ** order * sp.polygamma(order, 1 - z) - poles.xreplace({w: z})
    return None


def lowergamma(at: sp.Expr, terms: int, a: sp.Expr, z: sp.Expr) -> Expansion:
    if at == 0:
        return z**a * _series(lambda k: 1 / (sp.factorial(k) * (a + k)), -z, terms)
    return symbolic.gamma(a) - sp.uppergamma(a, z, evaluate=False)


def uppergamma(at: sp.Expr, terms: int, a: sp.Expr, z: sp.Expr) -> Expansion:
    if at == sp.oo:
        return z ** (a - 1) * sp.exp(-z) * _series(lambda k: sp.ff(a - 1, k), 1 / z, terms)
    return sp.gamma(a) - sp.lowergamma(a, z, evaluate=False) if at == 0 else None


def beta_lower(at: sp.Expr, terms: int, a: sp.Expr, b: sp.Expr, z: sp.Expr) -> Expansion:
    if at == 0:
        return z**a * _series(lambda k: sp.rf(1 - b, k) / (sp.factorial(k) * (a + k)), z, terms)
    return symbolic.beta(a, b) - symbolic.beta_lower(b, a, 1 - z) if at == 1 else None


def beta_upper(at: sp.Expr, terms: int, a: sp.Expr, b: sp.Expr, z: sp.Expr) -> Expansion:
    return symbolic.beta_lower(b, a, 1 - z)


def zeta(at: sp.Expr, terms: int, s: sp.Expr, *shift: sp.Expr) -> Expansion:
    if at == sp.oo and shift:
        return shift[0] ** (1 - s) * (1 / (s - 1) + 1 / (2 * shift[0]) + bounded(shift[0] ** -2))
    if at == sp.oo:
        return sp.Add(*[sp.Integer(k) ** -s for k in range(1, terms + 1)], bounded(sp.Integer(terms + 1) ** -s))
    return 1 / (s - 1) + sp.EulerGamma + bounded(s - 1) if at == 1 and not shift else None


def erfc(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    if at == sp.oo:
        return sp.exp(-(z**2)) / (z * sp.sqrt(sp.pi)) * _series(lambda k: sp.rf(sp.S.Half, k), -(z**-2), terms)
    return 2 - symbolic.erfc(-z) if at == -sp.oo else wave(at, terms, z)


def erf(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    return 1 - symbolic.erfc(z) if _is_far(at) else None


def _hankel(order: sp.Expr, small: sp.Expr, terms: int) -> sp.Expr:
    half = sp.S.Half
    return _series(lambda k: sp.rf(half - order, k) * sp.rf(half + order, k) / sp.factorial(k), small / 2, terms)


def _bessel_near_zero(order: sp.Expr, z: sp.Expr, sign: int, terms: int) -> sp.Expr:
    series = _series(lambda k: 1 / (sp.factorial(k) * sp.gamma(order + k + 1)), sign * z**2 / 4, terms)
    return (z / 2) ** order * series


def besseli(at: sp.Expr, terms: int, order: sp.Expr, z: sp.Expr) -> Expansion:
    if at.is_infinite:
        return sp.sign(at) ** order * sp.exp(abs(z)) / sp.sqrt(2 * sp.pi * abs(z)) * _hankel(order, 1 / abs(z), terms)
    return _bessel_near_zero(order, z, 1, terms) if at == 0 else None


def besselj(at: sp.Expr, terms: int, order: sp.Expr, z: sp.Expr) -> Expansion:
    if at.is_infinite:
        return sp.sign(at) ** order * bounded(1) / sp.sqrt(abs(z))
    return _bessel_near_zero(order, z, -1, terms) if at == 0 else None


def besselk(at: sp.Expr, terms: int, order: sp.Expr, z: sp.Expr) -> Expansion:
    if at == sp.oo:
        return sp.exp(-z) * sp.sqrt(sp.pi / (2 * z)) * _hankel(order, -1 / z, terms)
    if at != 0:
        return None
    rest = bounded(z**2 * sp.log(z))
    if order == 0:
        return -sp.log(z / 2) - sp.EulerGamma + rest
    size = abs(order)
    return sp.gamma(size) / 2 * (z / 2) ** -size * (1 + rest + bounded(z ** (2 * size) * sp.log(z)))


def ei(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    if at == 0:
        return sp.EulerGamma + sp.log(abs(z)) + z * _series(lambda k: 1 / ((k + 1) * sp.factorial(k + 1)), z, terms)
    return sp.exp(z) / z * _series(sp.factorial, 1 / z, terms) if at.is_infinite else None


def expint(at: sp.Expr, terms: int, order: sp.Expr, z: sp.Expr) -> Expansion:
    if at == 0 and order.is_Integer and order > 0:  # the square root keeps it from being real below 0
        return -sp.Ei(-sp.Pow(sp.sqrt(z), 2, evaluate=False)) if order == 1 else _expint_step(order - 1, z)
    return z ** (order - 1) * sp.uppergamma(1 - order, z, evaluate=False) if at in (0, sp.oo) else None


def _expint_step(order: sp.Expr, z: sp.Expr) -> sp.Expr:
    return (sp.exp(-z) - z * sp.expint(order, z)) / order


def si(at: sp.Expr, terms: int, z: sp.Expr) -> Expansion:
    if at == 0:
        return z * _series(lambda k: 1 / ((2 * k + 1) * sp.factorial(2 * k + 1)), -(z**2), terms)
    return sp.sign(at) * sp.pi / 2 + bounded(1) / z if at.is_infinite else None


def polylog(at: sp.Expr, terms: int, s: sp.Expr, z: sp.Expr) -> Expansion:
    return z * _series(lambda k: sp.Integer(k + 1) ** -s, z, terms) if at == 0 else None
