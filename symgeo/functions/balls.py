"""Functions on Arb's balls that Arb lacks, or has in a form that fails for some arguments."""

from collections.abc import Callable
from typing import Any

from flint import acb, acb_series, arb, ctx

from symgeo.functions.precise import unflattened

_MAX_TERMS = 300_000
_LARGE_SHAPE = 30
_MAX_ZETA_ORDER = 1000


def binomial(n: arb, k: arb) -> arb:
    if n < 0 and n.is_integer() and k.is_integer():
        return (-1) ** k * binomial(k - n - 1, k) if k >= 0 else arb(0)
    return (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma()


def erfc(z: arb) -> arb:
    """Far out, Arb's bound on the slope is too coarse for any precision, so the two ends are used."""
    return z.lower().erfc().union(z.upper().erfc()) if z > 1000 else z.erfc()


def polygamma(order: arb, z: arb) -> arb:
    if order == 0:
        return z.digamma()
    if z < 0 and order.is_integer():  # Arb would step up to the positive numbers one by one
        part = z - z.floor()
        return polygamma(order, part) + (-1) ** order * (polygamma(order, 1 - z) - polygamma(order, 1 - part))
    return _real(acb(z).polygamma(acb(order))) if z > -_MAX_TERMS else arb.nan()


def zeta(order: arb, s: arb, a: arb) -> arb:
    """The derivative of this order in ``s`` of the Hurwitz zeta function."""
    if order == 0 and a == 1:
        return s.zeta()
    if not (a > -_MAX_TERMS and s > -_MAX_ZETA_ORDER):
        return arb.nan()
    n, cap = int(float(order)), ctx.cap
    ctx.cap = max(cap, n + 1)
    try:
        return _real(acb_series([acb(s), 1], prec=n + 1).zeta(acb(a))[n]) * arb.fac_ui(n)
    finally:
        ctx.cap = cap


def lowergamma(a: arb, z: arb) -> arb:
    """For a large shape Arb turns to quadrature, which can take minutes."""
    if not (a > _LARGE_SHAPE and z > 0):
        return z.gamma_lower(a)
    if z > a:
        return a.gamma() - z.gamma_upper(a)
    series = _series(lambda k: z / (a + 1 + k), arb(0))  # DLMF 8.7.1
    return z**a * (-z).exp() / a * series


def uppergamma(a: arb, z: arb) -> arb:
    return a.gamma() - lowergamma(a, z) if _LARGE_SHAPE < a < _MAX_TERMS and 0 < z < a else z.gamma_upper(a)


def beta_lower(a: arb, b: arb, x: arb) -> arb:
    """The incomplete beta function. For large shapes Arb's own series cancels, and takes minutes."""
    if not (a > 0 and b > 0 and a + b > _LARGE_SHAPE and x > 0 and x < 1):
        return x.beta_lower(a, b)
    y = 1 - x
    if _beta_terms(a, b, x, y) < _beta_terms(b, a, y, x):
        return _beta_series(a, b, x, y)
    return a.gamma() * b.gamma() * (a + b).rgamma() - _beta_series(b, a, y, x)


def beta_upper(a: arb, b: arb, x: arb) -> arb:
    return beta_lower(b, a, 1 - x)


def _beta_terms(a: arb, b: arb, x: arb, y: arb) -> arb:
    """Roughly how many terms `_beta_series` takes: up to the largest, and then until they are small."""
    surplus = b * x - a * y
    return surplus.max(arb(0)) / y + ctx.prec / (y + (-surplus).max(arb(0)) / (a + 1))


def _beta_series(a: arb, b: arb, x: arb, y: arb) -> arb:
    return x**a * y**b / a * _series(lambda k: x * (a + b + k) / (a + 1 + k), x)  # DLMF 8.17.8


def _series(ratio: Callable[[int], arb], last_ratio: arb) -> arb:
    """Sum positive terms from 1 on, whose ratios tend monotonically to ``last_ratio``. The rest is bounded."""
    total, term, rounding = arb(0), arb(1), arb(2) ** -ctx.prec
    for k in range(_MAX_TERMS):
        total, term = total + term, term * (factor := ratio(k))
        if term < total * rounding and (bound := factor.max(last_ratio)) < 1:
            return total + term / (1 - bound) * arb(0, 1)
    return arb.nan()


def hyper(*args: arb) -> arb:
    upper, lower = unflattened(args[:-1])
    return args[-1].hypgeom(upper, lower)


def ellipk(m: arb) -> arb:
    return _real(acb(m).elliptic_k())


def ellipe(*args: arb) -> arb:
    first: Any = acb(args[0])
    return _real(first.elliptic_e() if len(args) == 1 else first.elliptic_e_inc(acb(args[1])))


def _real(value: Any) -> arb:
    return value.real if value.imag.contains(0) else arb.nan()
