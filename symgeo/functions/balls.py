"""Functions on Arb's balls that Arb lacks, or has in a form that fails for some arguments."""

from typing import Any

from flint import acb, acb_series, arb, ctx

from symgeo.functions.precise import unflattened

_MAX_TERMS = 300_000
_LARGE_SHAPE = 200


def binomial(n: arb, k: arb) -> arb:
    if n < 0 and n.is_integer() and k.is_integer():
        return (-1) ** k * binomial(k - n - 1, k) if k >= 0 else arb(0)
    return (n + 1).gamma() * (k + 1).rgamma() * (n - k + 1).rgamma()


def polygamma(order: arb, z: arb) -> arb:
    return z.digamma() if order == 0 else _real(acb(z).polygamma(acb(order)))


def zeta(order: arb, s: arb, a: arb) -> arb:
    """The derivative of this order in ``s`` of the Hurwitz zeta function."""
    n, cap = int(float(order)), ctx.cap
    ctx.cap = max(cap, n + 1)
    try:
        return _real(acb_series([acb(s), 1], prec=n + 1).zeta(acb(a))[n]) * arb.fac_ui(n)
    finally:
        ctx.cap = cap


def beta_lower(a: arb, b: arb, x: arb) -> arb:
    """The incomplete beta function. For two large shapes Arb's own series cancels, and takes minutes."""
    if not (a > 0 and b > 0 and a + b > _LARGE_SHAPE and x > 0 and x < 1):
        return x.beta_lower(a, b)
    lower_terms, upper_terms = (float(b * x - a * (1 - x)) + ctx.prec) / float(1 - x), ctx.prec / max(float(x), 1e-300)
    if lower_terms < upper_terms + float((a * (1 - x) - b * x) / x):
        return _beta_series(a, b, x, 1 - x)
    return a.gamma() * b.gamma() * (a + b).rgamma() - _beta_series(b, a, 1 - x, x)


def beta_upper(a: arb, b: arb, x: arb) -> arb:
    return beta_lower(b, a, 1 - x)


def _beta_series(a: arb, b: arb, x: arb, y: arb) -> arb:
    """DLMF 8.17.8, whose terms are positive, with a geometric bound on the rest."""
    total, term, rounding = arb(0), arb(1), arb(2) ** -ctx.prec
    for k in range(_MAX_TERMS):
        ratio = x * (a + b + k) / (a + 1 + k)
        total, term = total + term, term * ratio
        if term < total * rounding and ratio.max(x) < 1:
            return x**a * y**b / a * (total + term / (1 - ratio.max(x)) * arb(0, 1))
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
