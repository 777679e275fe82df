"""Fubini's condition: iterated integrals give the integral only if that of the absolute value is finite.

Each rule's conditions are those of absolute convergence in its own variable. What remains is to integrate, over the
other variables, a bound on each term, so that terms which cancel cannot hide a divergence.
"""

from collections.abc import Iterator
from functools import lru_cache

import sympy as sp

from symgeo.integration.asymptotics import convergence_conditions
from symgeo.integration.conditions import open_conditions
from symgeo.integration.single import integrate_over, integrate_term
from symgeo.integration.support import Space, Support, innermost, region_of
from symgeo.integration.terms import Moment, Term
from symgeo.simplify.domain import Domain, Range

Conditions = tuple[sp.Expr, ...]


def absolute_conditions(inner: Moment, space: Space, domain: Domain) -> Conditions | None:
    """Return conditions under which an inner integral of the absolute value is integrable over the rest of the space.

    None means that nothing is proved. A condition that is false throughout points to a divergence.
    """
    if all(support.values() is not None for support in space.values()):
        # A coefficient may be infinite at an outcome, though the integral that it multiplies is zero.
        coefficients = sp.Tuple(*(coefficient for coefficient, _ in inner.summands))
        poles = sp.Tuple(
            *(p for p in coefficients.atoms(sp.Pow) if p.exp.is_negative), *coefficients.atoms(sp.Function)
        )
        outcomes = ({x: value} for x, support in space.items() if poles.has(x) for value in support.values() or ())
        return None if any(poles.xreplace(outcome).has(sp.zoo) for outcome in outcomes) else ()
    conditions: list[sp.Expr] = []
    for coefficient, term in inner.summands:
        for bound in _bounds(term, tuple(space)):
            if bound is None or (own := _free_of(space, bound.conditions, region_of(space, domain))) is None:
                return None
            part = (coefficient * bound.value).as_independent(*space, as_Add=False)[1]
            if (outer := _converging(part, tuple(space.items()), domain)) is None:
                return None
            conditions += [*own, *outer]
    return tuple(dict.fromkeys(conditions))


def _bounds(term: Term | None, outer: tuple[sp.Symbol, ...]) -> Iterator[Moment | None]:
    """Yield functions of the outer variables, a multiple of whose sum bounds the integral of the term's modulus."""
    if term is None or not sp.Tuple(term.lo, term.hi, *term.powers).has(*outer):
        yield Moment(sp.S.One)
        return
    inside = term.region.extended({term.t: Range(term.lo, term.hi, term.discrete)})
    if any(inside.sign(log.args[0]) != 1 for _, exponent in term.powers for log in exponent.atoms(sp.log)):
        yield None  # a power of a number that may be negative
        return
    signed = {base for base, exponent in term.powers if not exponent.is_even and inside.sign(base) is None}
    if signed == {term.t} and (term.lo, term.hi) == (-sp.oo, sp.oo) and sp.exp(term.t) not in dict(term.powers):
        yield from (integrate_term(term._replace(**{end: sp.S.Zero})) for end in ("lo", "hi"))
        return
    # A product b of factors that change sign is below 1 + b**2.
    for step in (-1, 1) if signed else (0,):
        powers = ((base, exponent + step if base in signed else exponent) for base, exponent in term.powers)
        yield integrate_term(term._replace(powers=frozenset(power for power in powers if power[1] != 0)))


def _free_of(space: Space, conditions: Conditions, region: Domain) -> Conditions | None:
    remaining = open_conditions(conditions, region)
    return (sp.S.Zero,) if remaining is None else None if sp.Tuple(*remaining).has(*space) else remaining


@lru_cache(maxsize=2_000)
def _converging(part: sp.Expr, supports: tuple[tuple[sp.Symbol, Support], ...], domain: Domain) -> Conditions | None:
    space = dict(supports)
    (x, support), *others = supports
    by_tails = None if others else convergence_conditions(part, x, support.range, domain)
    if by_tails is not None and open_conditions(by_tails, domain) == ():
        return ()
    for x in innermost(space):
        rest = {other: support for other, support in supports if other != x}
        region = region_of(rest, domain)
        moment = integrate_over(part, part, x, space[x], region)
        if moment is None or (own := _free_of(rest, moment.conditions, region)) is None:
            continue
        if (outer := () if 0 in own else absolute_conditions(moment, rest, domain)) is not None:
            return (*own, *outer)
    return None if by_tails is None else open_conditions(by_tails, domain)
