"""Integrals that stay unevaluated, and the comparison of closed forms with their quadrature."""

from typing import NamedTuple

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.integration.support import Space, Support
from symgeo.quadrature.evaluation import approximate
from symgeo.quadrature.options import Divergent, TooMuchWork
from symgeo.runtime.deadline import OutOfTime
from symgeo.simplify.domain import Domain, Point
from symgeo.simplify.smoothness import with_visible_kinks
from symgeo.verdict import Verdict

_WORK = 2e8  # operations on floats, which take about a second
_TOLERANCE = 1e-8
_MARGIN = sp.Rational(1, 3)


class Claim(NamedTuple):
    """An integral over one variable, and the value that a rule gave it on a region."""

    integral: sp.Expr
    value: sp.Expr
    region: Domain
    conditions: tuple[sp.Expr, ...]


def unevaluated(integrand: sp.Expr, x: sp.Symbol, support: Support) -> sp.Expr:
    integrand = with_visible_kinks(integrand)
    if support.points is not None:
        return sp.Add(*(integrand.xreplace({x: point}) for point in support.points))
    # SymPy would lift a case in x out of an inner integral, and with it the inner variable.
    inner = {part: _without_cases(part, x) for part in integrand.atoms(sp.Integral, sp.Sum) if part.has(sp.Piecewise)}
    constant, varying = integrand.xreplace(inner).as_independent(x, as_Add=False)
    return constant * (sp.Sum if support.discrete else sp.Integral)(varying, (x, support.lo, support.hi))


def nested(integrand: sp.Expr, space: Space) -> sp.Expr:
    for x, support in reversed(space.items()):
        integrand = unevaluated(integrand, x, support)
    return integrand


def _without_cases(expr: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """Write each case distinction that has x with step functions."""

    def as_steps(*cases: sp.Tuple) -> sp.Expr:
        total = sp.S.Zero
        for value, when in reversed(cases):
            total = value * _indicator(when) + total * (1 - _indicator(when))
        return total

    return expr.replace(lambda node: node.is_Piecewise and node.has(x), lambda node: as_steps(*node.args))


def _indicator(condition: sp.Basic) -> sp.Expr:
    if isinstance(condition, sp.Eq | sp.Ne):
        differs = sp.sign(condition.lhs - condition.rhs) ** 2
        return differs if isinstance(condition, sp.Ne) else 1 - differs
    if condition.is_Relational:
        return sp.Heaviside(condition.gts - condition.lts, int(isinstance(condition, sp.Ge | sp.Le)))
    if isinstance(condition, sp.And):
        return sp.Mul(*map(_indicator, condition.args))
    if isinstance(condition, sp.Or):
        return 1 - sp.Mul(*(1 - _indicator(part) for part in condition.args))
    return sp.Integer(bool(condition)) if condition.is_Atom else _indicator(sp.to_nnf(condition))


def refuted(claims: list[Claim]) -> set[Claim]:
    """Return the claims that quadrature contradicts. Those on one region share their nodes.

    A rule is a proof, and this only guards against a slip in one, so a claim stands where quadrature finds no value.
    """
    groups: dict[Domain, list[Claim]] = {}
    for claim in dict.fromkeys(claims):
        groups.setdefault(claim.region, []).append(claim)
    wrong = set()
    for region, group in groups.items():
        for point in points_within(region, [c for claim in group for c in claim.conditions], 2):
            wrong |= {claim for claim, v in zip(group, _verdicts(group, point), strict=True) if v is Verdict.FAILS}
    return wrong


def points_within(region: Domain, conditions: list[sp.Expr], count: int) -> list[Point]:
    """Return points that meet the conditions, by a margin if possible, since quadrature is slow at their edge."""
    with_margin = region.constrained(c - _MARGIN for c in conditions).samples(count)
    return with_margin or region.constrained(conditions).samples(count)


def _verdicts(claims: list[Claim], point: Point) -> list[Verdict]:
    """Tell whether each claim agrees with quadrature at a point."""
    try:
        numbers = approximate(
            [e for c in claims for e in (c.integral, c.value)], point, tolerance=_TOLERANCE, work=_WORK
        )
    except OutOfTime:
        raise
    except TooMuchWork:
        return [Verdict.UNKNOWN] * len(claims)
    except SymgeoError as error:
        if len(claims) > 1:
            return [_verdicts([claim], point)[0] for claim in claims]
        return [Verdict.FAILS if isinstance(error, Divergent) else Verdict.UNKNOWN]
    return [
        Verdict.of(bool(abs(a.value - b.value) <= 100 * (a.error + b.error + _TOLERANCE * abs(b.value)) + 1e-11))
        for a, b in zip(numbers[::2], numbers[1::2], strict=True)
    ]


def convergence(integrals: list[sp.Expr], point: Point) -> Verdict:
    """Tell whether quadrature finds that integrals all converge at a point. This is evidence, and no proof."""
    try:
        approximate(integrals, point, tolerance=1e-5, work=_WORK)
    except OutOfTime:
        raise
    except SymgeoError as error:
        return Verdict.FAILS if isinstance(error, Divergent) else Verdict.UNKNOWN
    return Verdict.HOLDS
