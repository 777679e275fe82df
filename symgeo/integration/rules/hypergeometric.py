"""Sums of x**n times a term whose ratio to the one before is rational in x, through their generating functions."""

from math import comb

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from symgeo.integration.terms import Moment, Term, is_count, linear_parts
from symgeo.simplify.canonical import cancel, product
from symgeo.simplify.domain import Domain

_RULES = ("generating function",)
_MAX_LEFT_OUT = 30


def add_up(term: Term) -> Moment | None:
    x, lo, hi, region = term.t, term.lo, term.hi, term.region
    powers = dict(term.powers)
    degree = int(powers.pop(x)) if is_count(powers.get(x, sp.S.NegativeOne)) else 0
    for base in term.bases(sp.gamma):
        if powers[base] == powers.get(base.args[0]):
            powers[sp.gamma(base.args[0] + 1)] = powers.pop(base) + powers.get(sp.gamma(base.args[0] + 1), 0)
            del powers[base.args[0]]
    ratio = _ratio(powers, x, region)
    if ratio is None or lo.is_infinite:
        return None
    z, upper, lower = ratio
    summand = sp.Mul(*(sp.exp(e * x) if base == sp.exp(x) else base**e for base, e in powers.items()))
    last = next((a for a in upper if not hi.is_infinite and sp.expand(a + hi) == 0), None)
    if not hi.is_infinite and last is None:
        if upper or lower:
            return None
        if z == 1:
            return Moment((sp.bernoulli(degree + 1, hi + 1) - sp.bernoulli(degree + 1, lo)) / (degree + 1), (), _RULES)
        head, tail = (_from(start, degree, summand, x, ratio, None, region) for start in (lo, hi + 1))
        return None if head is None or tail is None else Moment(head.value - tail.value, (), _RULES)
    # Where a factorial gives the series a natural start, sum from there and take off the first terms.
    starts = [1 - b for b in lower if is_count(gap := lo - 1 + b) and gap <= _MAX_LEFT_OUT]
    start = next((s for s in starts if not any((a + s).is_nonpositive and a != last for a in upper)), lo)
    whole = _from(start, degree, summand, x, ratio, last, region)
    if whole is None:
        return None
    left_out = sp.Add(*((x**degree * summand).xreplace({x: start + k}) for k in range(lo - start)))
    return whole._replace(value=whole.value - left_out)


Ratio = tuple[sp.Expr, list[sp.Expr], list[sp.Expr]]


def _ratio(powers: dict[sp.Expr, sp.Expr], x: sp.Symbol, region: Domain) -> Ratio | None:
    """Return z, a and b such that successive terms are in the ratio z * prod(x + a) / prod(x + b)."""
    z = sp.S.One
    counts: dict[sp.Expr, int] = {}
    for base, exponent in powers.items():
        if base == sp.exp(x):
            z *= sp.exp(exponent)
            continue
        line = linear_parts(base.args[0] if isinstance(base, sp.gamma) else base, x, region)
        if line is None or not exponent.is_Integer or (isinstance(base, sp.gamma) and not line[0].is_Integer):
            return None
        slope, offset = line
        if not isinstance(base, sp.gamma):
            shifts = [(offset / slope + 1, 1), (offset / slope, -1)]
        else:
            z *= slope ** (slope * exponent)
            shifts = [((offset + i) / slope, 1 if slope > 0 else -1) for i in range(min(slope, 0), max(slope, 0))]
        for shift, side in shifts:
            counts[sp.expand(shift)] = counts.get(sp.expand(shift), 0) + side * int(exponent)
    upper, lower = ([a for a, n in counts.items() for _ in range(side * n)] for side in (1, -1))
    return cancel(z, region), sorted(upper, key=sp.default_sort_key), sorted(lower, key=sp.default_sort_key)


def _from(
    start: sp.Expr, degree: int, summand: sp.Expr, x: sp.Symbol, ratio: Ratio, last: sp.Expr | None, region: Domain
) -> Moment | None:
    """Sum from ``start`` to where the series ends. Falling factorials in x only shift its parameters."""
    z, upper, lower = ratio
    upper = [a + start for a in sorted(upper, key=lambda a: a != last)]
    lower = [b + start for b in lower]
    if sp.S.One in lower:
        lower.remove(sp.S.One)
    else:
        upper.append(sp.S.One)
    value, conditions = sp.S.Zero, ()
    for j in range(degree + 1):
        series = _series([a + j for a in upper], [b + j for b in lower], z, last is not None, region)
        if series is None:
            return None
        weight = sp.Add(*(comb(degree, i) * start ** (degree - i) * stirling(i, j) for i in range(j, degree + 1)))
        rising = [sp.Mul(*(a + i for a in side for i in range(j))) for side in (upper, lower)]
        value += weight * z**j * rising[0] / rising[1] * series.value
        conditions = series.conditions
    return Moment(summand.xreplace({x: start}) * value, conditions, _RULES)


def _series(upper: list[sp.Expr], lower: list[sp.Expr], z: sp.Expr, ends: bool, region: Domain) -> Moment | None:
    """Return a hypergeometric function in closed form. When the series ``ends``, the first parameter ends it."""
    shape = len(upper), len(lower)
    if shape == (0, 0):
        return Moment(sp.exp(z))
    if shape == (1, 0):
        conditions = () if ends else (1 - z, 1 + z)
        return Moment(sp.nan if z == 1 else product(sp.S.One, {cancel(1 - z, region): -upper[0]}), conditions)
    if shape == (0, 1) and region.sign(z) == 1:
        return Moment(sp.gamma(lower[0]) * z ** ((1 - lower[0]) / 2) * sp.besseli(lower[0] - 1, 2 * sp.sqrt(z)))
    if shape in ((1, 1), (2, 1)) and 1 in upper and z != 1:
        return _tail(upper[1 - upper.index(1)] if shape == (2, 1) else None, lower[0] - 1, z, ends, region)
    if shape != (2, 1) or z != 1:
        return None
    (a, b), c = upper, lower[0]
    if ends and region.sign(c) != 1:
        # Vandermonde's sum, reflected so that the gamma functions have positive arguments.
        return Moment(sp.gamma(1 + b - c) * sp.gamma(1 - c + a) / (sp.gamma(1 + a + b - c) * sp.gamma(1 - c)))
    value = sp.gamma(c) * sp.gamma(c - a - b) / (sp.gamma(c - a) * sp.gamma(c - b))
    return Moment(value, () if ends else (c - a - b,))


def _tail(b: sp.Expr | None, k: sp.Expr, z: sp.Expr, ends: bool, region: Domain) -> Moment | None:
    """Return 1F1(1; k + 1; z) or 2F1(1, b; k + 1; z): the tail of an exponential or a binomial series from term k."""
    if k.is_number or region.strict_sign(k) != 1:
        return None  # from a fixed term on, the tail is the whole less a few terms
    if b is None:
        return Moment(k * z**-k * sp.exp(z) * sp.lowergamma(k, z), (z,)) if region.sign(z) == 1 else None
    scale = sp.S.One
    if ends:  # Pfaff's transformation
        scale, b, z = 1 / (1 - z), k + 1 - b, cancel(z / (z - 1), region)
    if any(region.sign(e) != 1 for e in (z, 1 - z, b - k)):
        return None
    whole = sp.gamma(k + 1) * sp.gamma(b - k) / sp.gamma(b)
    return Moment(scale * whole * z**-k * (1 - z) ** (k - b) * sp.betainc_regularized(k, b - k, 0, z), (z, 1 - z))
