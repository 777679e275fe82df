"""Integrate over several variables, one at a time, leaving unevaluated only those that no rule can do."""

from collections.abc import Callable
from typing import NamedTuple

import sympy as sp

from symgeo.integration.checking import Claim, converges, unevaluated
from symgeo.integration.conditions import open_conditions
from symgeo.integration.single import FINITE_SUM, integrate_over
from symgeo.integration.support import Support
from symgeo.integration.terms import Moment, combined
from symgeo.quadrature.evaluation import Divergent
from symgeo.simplify.domain import Domain
from symgeo.simplify.tidy import normal_form, size, tidy

Fallback = Callable[[sp.Expr, sp.Symbol, Support, Domain], Moment | None]
Space = dict[sp.Symbol, Support]


class Derivation(NamedTuple):
    """A result, the steps that it rests on, and whether every variable was integrated out."""

    moment: Moment
    claims: list[Claim]
    is_complete: bool


def integrate(
    integrand: sp.Expr, density: sp.Expr, space: Space, domain: Domain, fallback: Fallback | None = None
) -> Derivation:
    """Integrate over the space, the last variable first where possible. ``density`` guides the substitutions."""
    space = dict(space)
    claims: list[Claim] = []
    steps: list[Moment] = []
    while space and integrand != 0:
        for x in _innermost(space):
            region = region_of({other: support for other, support in space.items() if other != x}, domain)
            moment = _step(integrand, density, x, space[x], region, fallback)
            if moment is not None and not any(c.has(*space) for c in moment.conditions):
                break
        else:
            left = tidy(integrand, region_of(space, domain)) if steps else integrand
            return Derivation(combined(nested(left, space), steps), claims, False)
        support = space.pop(x)
        if moment.rules != (FINITE_SUM,):
            claims.append(Claim(unevaluated(integrand, x, support), moment.value, region, moment.conditions))
        marginal = integrate_over(density, density, x, support, region) if space else None
        integrand = moment.value
        density = integrand if marginal is None else normal_form(marginal.value, region)
        steps.append(moment)
    return Derivation(combined(integrand, steps), claims, True)


def region_of(space: Space, domain: Domain) -> Domain:
    return domain.extended({x: support.range for x, support in space.items()})


def nested(integrand: sp.Expr, space: Space) -> sp.Expr:
    for x, support in reversed(space.items()):
        integrand = unevaluated(integrand, x, support)
    return integrand


def _innermost(space: Space) -> list[sp.Symbol]:
    """Return the variables on which no other support depends, the last first."""
    ends = [end for support in space.values() for end in support.ends]
    return [x for x in reversed(space) if not any(end.has(x) for end in ends)]


def _step(
    integrand: sp.Expr, density: sp.Expr, x: sp.Symbol, support: Support, region: Domain, fallback: Fallback | None
) -> Moment | None:
    moment = integrate_over(integrand, density, x, support, region)
    if moment is None:
        return fallback(integrand, x, support, region) if fallback else None
    conditions = open_conditions(moment.conditions, region)
    if conditions is None:
        # Terms that diverge one by one may still cancel.
        points = [] if integrand == density else region.samples(1)
        if not any(converges([unevaluated(integrand, x, support)], point) for point in points):
            raise Divergent(f"The {'sum' if support.discrete else 'integral'} over {x} diverges.")
        return None
    value = normal_form(moment.value, region)
    if moment.rules == (FINITE_SUM,) and size(value) > 3 * size(moment.value):
        value = moment.value  # a common denominator would only make it longer
    return None if value.has(sp.nan, sp.zoo) else Moment(value, conditions, moment.rules)
