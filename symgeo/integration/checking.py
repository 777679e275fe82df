"""Compare closed forms with quadrature at points of the domain."""

from typing import NamedTuple

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.integration.support import Support
from symgeo.quadrature.evaluation import Divergent, approximate
from symgeo.runtime.deadline import OutOfTime
from symgeo.simplify.domain import Domain, Point

_SECONDS = 1.5
_TOLERANCE = 1e-8
_MARGIN = sp.Rational(1, 3)


class Claim(NamedTuple):
    """An integral over one variable, and the value that a rule gave it on a region."""

    integral: sp.Expr
    value: sp.Expr
    region: Domain
    conditions: tuple[sp.Expr, ...]


def unevaluated(integrand: sp.Expr, x: sp.Symbol, support: Support) -> sp.Expr:
    if support.points is not None:
        return sp.Add(*(integrand.xreplace({x: point}) for point in support.points))
    constant, varying = integrand.as_independent(x, as_Add=False)
    return constant * (sp.Sum if support.discrete else sp.Integral)(varying, (x, support.lo, support.hi))


def refuted(claims: list[Claim]) -> set[Claim]:
    """Return the claims that quadrature contradicts. Those on one region share their nodes."""
    groups: dict[Domain, list[Claim]] = {}
    for claim in dict.fromkeys(claims):
        groups.setdefault(claim.region, []).append(claim)
    wrong = set()
    for region, group in groups.items():
        for point in points_within(region, [c for claim in group for c in claim.conditions], 2):
            wrong |= {claim for claim, verdict in zip(group, verdicts(group, point), strict=True) if verdict is False}
    return wrong


def points_within(region: Domain, conditions: list[sp.Expr], count: int) -> list[Point]:
    """Return points that meet the conditions, by a margin if possible, since quadrature is slow at their edge."""
    with_margin = region.constrained(c - _MARGIN for c in conditions).samples(count)
    return with_margin or region.constrained(conditions).samples(count)


def verdicts(claims: list[Claim], point: Point) -> list[bool | None]:
    """Tell whether each claim holds at a point. None means that quadrature could not say."""
    try:
        numbers = approximate(
            [e for c in claims for e in (c.integral, c.value)], point, tolerance=_TOLERANCE, timeout=_SECONDS
        )
    except OutOfTime:
        return [None] * len(claims)
    except SymgeoError:
        return [None] if len(claims) == 1 else [verdicts([claim], point)[0] for claim in claims]
    return [
        bool(abs(a.value - b.value) <= 100 * (a.error + b.error + _TOLERANCE * abs(b.value)) + 1e-11)
        for a, b in zip(numbers[::2], numbers[1::2], strict=True)
    ]


def converges(integrals: list[sp.Expr], point: Point) -> bool | None:
    """Tell whether integrals all converge at a point. None means that quadrature could not say."""
    try:
        approximate(integrals, point, tolerance=1e-5, timeout=_SECONDS)
    except Divergent:
        return False
    except SymgeoError:
        return None
    return True
