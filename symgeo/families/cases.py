"""Turn the conditions written into a density into ends of its support, case by case where they can be either end."""

from itertools import pairwise

import sympy as sp

from symgeo.families.family import Family
from symgeo.families.narrowing import narrowed
from symgeo.integration.pieces import pieces
from symgeo.integration.substitutions import Unsolved
from symgeo.integration.support import Support
from symgeo.simplify.calculus import KINKS, differentiate


def cases(family: Family) -> list[Family]:
    """Split the domain where a written condition changes from a lower end of the support to an upper one.

    The condition ``1 + c*x > 0`` gives a family for c > 0 and one for c < 0. Match their symbols by name.
    """
    for margin in family.written_margins:
        x = next((v for v in reversed(family.variables) if margin.has(v)), None)
        slope = sp.S.Zero if x is None else differentiate(margin, x)
        if not slope.has(*family.variables) and family.domain.sign(slope) is None:
            domains = (narrowed(family.domain, [side * slope]) for side in (1, -1))
            return [case for domain in domains for case in cases(_shrunk(family.rebuilt(domain=domain)))]
    return [family]


def trimmed(family: Family) -> Family:
    """Shrink each support to where the density is not zero, and drop the conditions that then always hold."""
    family = _shrunk(family)
    if len(parts := cases(family)) == 1:
        return family
    supports = []
    for index, support in enumerate(family.supports):
        los, his = ({family.from_user(part.supports[index].ends[side]) for part in parts} for side in (0, 1))
        lo, hi = (ends.pop() if len(ends) == 1 else end for ends, end in zip((los, his), support.ends, strict=True))
        supports.append(support._replace(lo=lo, hi=hi))
    return family.rebuilt(supports=tuple(supports))


def _shrunk(family: Family) -> Family:
    for index in range(len(family.variables)):
        x = family.variables[index]
        density, support = _live_part(family, x)
        if (density, support) != (family.density, family.space[x]):
            family = family.rebuilt(density=density, supports=tuple({**family.space, x: support}.values()))
    return family


def _live_part(family: Family, x: sp.Symbol) -> tuple[sp.Expr, Support]:
    density, support = family.density, family.space[x]
    if support.values() is not None:
        return density, support
    if not density.has(*KINKS):
        starts_at_zero = support.discrete and support.lo.is_Integer and density.xreplace({x: support.lo}) == 0
        return density, support._replace(lo=support.lo + 1) if starts_at_zero else support
    region = family.domain.extended({v: s.range for v, s in family.space.items() if v != x})
    try:
        live = [piece for piece in pieces((density,), x, support.range, region) if piece.expressions[0] != 0]
    except Unsolved:
        return density, support
    if not live or sp.Tuple(live[0].lo, live[-1].hi).has(*family.variables[family.variables.index(x) :]):
        return density, support
    formulas = {piece.expressions[0] for piece in live}
    is_whole = all(b.lo - a.hi == int(support.discrete) for a, b in pairwise(live))
    return formulas.pop() if len(formulas) == 1 and is_whole else density, support._replace(
        lo=live[0].lo, hi=live[-1].hi
    )
