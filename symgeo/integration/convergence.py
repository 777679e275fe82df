"""The gate that an integral passes before quadrature gives it a value, and proofs that one is infinite.

Quadrature stops where the terms have become negligible, though they may grow again, and it adds up terms that only
cancel. So the ends of a single integral or sum must be proved to converge absolutely.
"""

from collections.abc import Iterator
from itertools import islice, product

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.integration.asymptotics import diverges, end_conditions, turns_far_out
from symgeo.integration.single import up_to_last_trial
from symgeo.integration.substitutions import U, branches
from symgeo.integration.support import Space, Support, innermost, region_of
from symgeo.integration.terms import linear_parts
from symgeo.quadrature.options import Divergent
from symgeo.simplify.domain import Domain, Range
from symgeo.simplify.smoothness import Fault, possible_zeros, singularities
from symgeo.simplify.tidy import normal_form

_FIRST_COUNTS = 4
_FAR = sp.Integer(10**12)
_MAX_BOXES = 9


class ProvedDivergent(Divergent):
    """The integral of the absolute value is infinite throughout the domain, by a proof and not by samples."""

    @classmethod
    def over(cls, x: sp.Symbol, support: Support) -> "ProvedDivergent":
        return cls(f"The {'sum' if support.discrete else 'integral'} over {x} diverges.")


def require_convergence(integrand: sp.Expr, density: sp.Expr, space: Space, domain: Domain) -> None:
    """Raise an error if the integral is proved to diverge, or if the ends of a single one are left undecided."""
    integrand, density = _without_normalisers(sp.Tuple(integrand, density), space, domain)
    (x, support), *others = space.items()
    if not others:
        conditions = end_conditions(integrand, x, up_to_last_trial(integrand, x, support).range, domain)
        if conditions is not None and all(domain.strict_sign(condition) == 1 for condition in conditions):
            if _has_a_pole(integrand, density, x, support, domain):
                raise ProvedDivergent.over(x, support)
            if turns_far_out(integrand, x, support.range, domain):
                raise SymgeoError(f"The integrand changes too far out for quadrature. Take log({x}) as the variable.")
            return
    refuse_divergent(integrand, density, space, domain)
    if not others:
        raise SymgeoError(
            f"The {'sum' if support.discrete else 'integral'} over {x} could not be proved to be real and to converge "
            f"absolutely at the ends of {support}, so it may have no value. Restrict its range with a condition."
        )


def _without_normalisers(expr: sp.Basic, space: Space, domain: Domain) -> sp.Basic:
    """A normaliser that is an integral is some positive number."""
    masses = (m for m in expr.atoms(sp.Integral, sp.Sum) if m.free_symbols.isdisjoint(space))
    return expr.xreplace({mass: sp.Dummy(positive=True) for mass in masses if domain.sign(mass.function) == 1})


def refuse_divergent(integrand: sp.Expr, density: sp.Expr, space: Space, domain: Domain) -> None:
    """Raise `ProvedDivergent` if the integral over one variable is infinite while the others lie in some box.

    By Tonelli's theorem any variable may go first, and any box of positive measure will do.
    """
    integrand, density = _without_normalisers(sp.Tuple(integrand, density), space, domain)
    for x in innermost(space):
        rest = [y for y in space if y != x]
        for parts in islice(product(*(_parts(space[y]) for y in rest)), _MAX_BOXES):
            region, support = region_of(dict(zip(rest, parts, strict=True)), domain), space[x]
            has_heavy_end = support.values() is None and diverges(integrand, x, support.range, region)
            if has_heavy_end or _has_a_pole(integrand, density, x, support, region):
                raise ProvedDivergent.over(x, support)
    if len(space) == 2 and _is_infinite_in_a_sector(integrand, space, domain):
        raise ProvedDivergent("The double integral of the absolute value diverges.")


def _is_infinite_in_a_sector(integrand: sp.Expr, space: Space, domain: Domain) -> bool:
    """Follow the rays y = c*x into the origin, and outwards. A singular point shows along no line of fixed x."""
    if any(s.discrete or domain.sign(s.lo) not in (0, -1) or domain.sign(s.hi - 3 / _FAR) != 1 for s in space.values()):
        return False
    (x, y), slope = space, sp.Dummy("slope", positive=True)
    reach = sp.oo if all(support.hi is sp.oo for support in space.values()) else 1 / _FAR
    sector = region_of({slope: Support(sp.Integer(2), sp.Integer(3))}, domain)
    return diverges(integrand.xreplace({y: slope * x}) * x, x, Range(sp.S.Zero, reach), sector)


def _parts(support: Support) -> list[Support]:
    """Return a stretch of a support near its middle, and one far out on each side that has no end."""
    lo, hi = support.ends
    if support.points is not None or not (lo.is_infinite or hi.is_infinite):
        return [support]
    middle = hi - 2 if hi.is_finite else sp.S.One if lo.is_infinite else lo + 1
    starts = [middle, *(middle + sp.sign(end) * _FAR for end in (hi, lo) if end.is_infinite)]
    return [support._replace(lo=start, hi=start + 1) for start in starts]


def _has_a_pole(integrand: sp.Expr, density: sp.Expr, x: sp.Symbol, support: Support, region: Domain) -> bool:
    def has_infinite_term(outcome: sp.Expr) -> bool:
        term = integrand.xreplace({x: outcome})
        is_infinite = term.has(sp.zoo) and not term.has(sp.Piecewise)
        return is_infinite and region.strict_sign(density.xreplace({x: outcome})) == 1

    if (values := support.values()) is not None:
        return any(map(has_infinite_term, values))
    places = _singular_places(integrand, x, support, region)
    if not support.discrete:
        return any(diverges(integrand, x, Range(place, place), region) for place in places)
    first = (support.lo + k for k in range(_FIRST_COUNTS) if _is_within(support.lo + k, support, region))
    ends = (end for end in support.ends if not end.is_infinite)
    return any(has_infinite_term(k) for k in (*ends, *first, *places) if k.is_integer)


def _singular_places(integrand: sp.Expr, x: sp.Symbol, support: Support, region: Domain) -> Iterator[sp.Expr]:
    """Yield those places inside the support that can be solved for, and where a pole or a logarithm may lie."""
    inside = Domain(region.ranges, region.positive).extended({x: support.range})
    loci = (locus for locus, fault in singularities(integrand, inside) if fault not in (Fault.KINK, Fault.UNKNOWN))
    for factor in dict.fromkeys(factor for locus in loci for factor in possible_zeros(locus, (x,), inside)):
        yield from (root for root in _roots(factor, x, support, region) if _is_within(root, support, region))


def _roots(g: sp.Expr, x: sp.Symbol, support: Support, region: Domain) -> list[sp.Expr]:
    """Return candidates for the zeros of g. Of those of a wave, a few at the start of the support are enough."""
    if isinstance(g, sp.sin | sp.cos) and (line := linear_parts(g.args[0], x, region)) is not None:
        slope, phase = line[0], line[1] + (sp.pi / 2 if isinstance(g, sp.cos) else 0)
        start = next((end for end in support.ends if not end.is_infinite), sp.S.Zero)
        turns = sp.floor((slope * start + phase) / sp.pi)
        roots = [((turns + k) * sp.pi - phase) / slope for k in (-1, 0, 1)] if turns.is_Integer else []
    else:
        roots = [branch.inverse.xreplace({U: sp.S.Zero}) for branch in branches(g, x, *support.ends, region) or ()]
    return [normal_form(root, region) for root in roots if root.is_real]


def _is_within(place: sp.Expr, support: Support, region: Domain) -> bool:
    gaps = zip((place - support.lo, support.hi - place), support.ends, strict=True)
    return place.is_finite is True and all(end.is_infinite or region.strict_sign(gap) == 1 for gap, end in gaps)
