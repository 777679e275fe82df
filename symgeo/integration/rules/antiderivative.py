"""Truncated kernels, by their antiderivatives: t**a * log(t)**j, and t**a * exp(c*t) with at most one logarithm."""

import sympy as sp

from symgeo.integration.terms import Moment, Term, combined, is_count, linear_parts
from symgeo.simplify.canonical import cancel

_RULES = ("antiderivative",)


def integrate(term: Term) -> Moment | None:
    t = term.t
    exponents = term.exponents(t, sp.log(t), sp.exp(t))
    if exponents is None or not is_count(exponents[1]):
        return None
    power, logs, rate = exponents[0], int(exponents[1]), exponents[2]
    if (logs or not is_count(power)) and term.region.sign(term.lo) not in (0, 1):
        return None
    if rate == 0:
        return _power(term, power + 1, logs)
    if is_count(power) and (logs == 0 or (logs == 1 and term.lo != 0 and term.region.sign(rate) == -1)):
        return _polynomial_times_exponential(term, int(power), rate, logs)
    if logs == 0 and term.region.sign(rate) == -1:
        conditions = (power + 1,) if term.lo == 0 else (-rate, term.lo) if term.hi.is_infinite else (term.lo,)
        return Moment(_incomplete_gamma(term, power + 1, -rate), conditions, _RULES)
    return None


def integrate_shifted(term: Term) -> Moment | None:
    """Take the same kernels in u = a*t + b, where u is positive, times a whole power of t."""
    t, region = term.t, term.region
    lines = {*term.bases(sp.Add), *(log.args[0] for log in term.bases(sp.log))}
    if len(lines) != 1 or (line := linear_parts(u := lines.pop(), t, region)) is None:
        return None
    exponents, (a, b) = term.exponents(u, sp.log(u), t, sp.exp(t)), line
    if u == t or exponents is None or not is_count(exponents[2]):
        return None
    if term.lo.is_infinite or (term.hi.is_infinite and region.sign(a) != 1):
        return None
    # Of two finite ends either may be the larger, so the sign of a need not be known.
    lo, hi = (end if end.is_infinite else cancel(a * end + b, region) for end in (term.lo, term.hi))
    if any(region.sign(end) != 1 for end in (lo, hi) if not end.is_infinite):
        return None
    power, logs, n, rate = exponents
    parts, weights = [], [sp.binomial(n, k) * (-b) ** (n - k) for k in range(n + 1)]
    for k in range(n + 1):
        powers = {t: sp.expand(power + k), sp.log(t): logs, sp.exp(t): cancel(rate / a, region)}
        if (part := integrate(Term(frozenset(powers.items()), t, lo, hi, region))) is None:
            return None
        parts.append(part)
    total = sp.Add(*(weight * part.value for weight, part in zip(weights, parts, strict=True)))
    assumed = Moment(total, tuple(a if end.is_infinite else end for end in (lo, hi)))
    return combined(total * sp.exp(-rate * b / a) / a ** (n + 1), [*parts, assumed])


def _power(term: Term, a: sp.Expr, logs: int) -> Moment:
    def antiderivative(end: sp.Expr) -> sp.Expr:
        if end == 0 or end.is_infinite:
            return sp.S.Zero
        if a == 0:
            return sp.log(end) ** (logs + 1) / (logs + 1)
        return end**a * sp.Add(
            *((-1) ** i * sp.ff(logs, i) * sp.log(end) ** (logs - i) / a ** (i + 1) for i in range(logs + 1))
        )

    conditions = [a for end in (term.lo,) if end == 0] + [-a for end in (term.lo, term.hi) if end.is_infinite]
    if term.lo != 0 and not is_count(a - 1) and term.region.strict_sign(a) != 1:
        conditions.append(term.lo)
    return Moment(antiderivative(term.hi) - antiderivative(term.lo), tuple(conditions), _RULES)


def _polynomial_times_exponential(term: Term, n: int, rate: sp.Expr, logs: int) -> Moment:
    coefficients = {n - i: (-1) ** i * sp.ff(n, i) / rate ** (i + 1) for i in range(n + 1)}
    ends = ((-1, term.lo), (1, term.hi))
    value = sp.Add(
        *(
            side * c * end**k * sp.exp(rate * end) * (sp.log(end) if logs else 1)
            for side, end in ends
            for k, c in coefficients.items()
            if not end.is_infinite
        )
    )
    if logs:
        value -= sp.Add(*(c * _incomplete_gamma(term, sp.Integer(k), -rate) for k, c in coefficients.items()))
    return Moment(value, tuple(-side * rate for side, end in ends if end.is_infinite), _RULES)


def _incomplete_gamma(term: Term, shape: sp.Expr, rate: sp.Expr) -> sp.Expr:
    if term.lo == 0:
        return sp.lowergamma(shape, rate * term.hi) / rate**shape
    tail = 0 if term.hi.is_infinite else sp.uppergamma(shape, rate * term.hi)
    return (sp.uppergamma(shape, rate * term.lo) - tail) / rate**shape
