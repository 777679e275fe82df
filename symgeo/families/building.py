"""Turn a draft into a family: infer what is missing, and check that the result is a density."""

from dataclasses import replace
from itertools import pairwise

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.declarations import Draft
from symgeo.families.family import Family, assemble
from symgeo.families.find_domain import find_domains, narrowed, pruned
from symgeo.families.find_support import Candidate, find_support, limits_for
from symgeo.families.mass import check_sign, derived_mass, with_mass_one
from symgeo.integration.checking import converges
from symgeo.integration.pieces import Uncut, pieces
from symgeo.integration.support import Support
from symgeo.simplify.calculus import KINKS
from symgeo.simplify.domain import Domain, Range
from symgeo.simplify.tidy import size, tidy

# Of a formula whose support is to be inferred. A mixture of a hundred normals is within both.
_MAX_SIZE, _MAX_DEPTH = 5_000, 40


def build(draft: Draft, *, normalise: bool = False) -> Family:
    if draft.density.has(sp.Integral, sp.Sum):
        raise SymgeoError("The density holds an integral or a sum. Give its kernel alone, with normalise=True.")
    if None in draft.supports and (size(draft.density) > _MAX_SIZE or _depth(draft.density) > _MAX_DEPTH):
        raise SymgeoError("The density is too large to search for its support. Give support=.")
    candidate = find_support(draft, any_mass=normalise)
    return _without_candidate(draft, normalise) if candidate is None else _first_valid(draft, candidate, normalise)


def _depth(expr: sp.Basic) -> int:
    return 1 + max(map(_depth, expr.args), default=0)


def _first_valid(draft: Draft, candidate: Candidate, normalise: bool) -> Family:
    errors: dict[Domain, SymgeoError] = {}
    for domain in find_domains(draft, candidate):
        try:
            if domain not in errors:
                return _checked(draft, candidate.supports, domain, normalise)
        except SymgeoError as error:
            errors[domain] = error
    raise next(iter(errors.values()))


def as_declared(draft: Draft) -> Family:
    """Return the family of a draft that is complete and known to be normalised, with no inference and no checks."""
    return _family(draft, _given_supports(draft), draft.limits)


def _given_supports(draft: Draft) -> tuple[Support, ...]:
    return tuple(support for support in draft.supports if support is not None)


def _without_candidate(draft: Draft, normalise: bool) -> Family:
    """Run the checks on the likeliest candidate, so that the error says which one fails."""
    if None not in draft.supports:
        supports = _given_supports(draft)
        limits = limits_for(draft, supports)
        loose = [s for s, span in limits.ranges if s not in draft.declared and span == Range()]
        guess = limits.extended(dict.fromkeys(loose, Range(sp.S.Zero, sp.oo)))
        return _checked(draft, supports, pruned(guess), normalise)
    if (
        not normalise
        and not any(draft.discrete)
        and _has_mass_one(replace(draft, discrete=(True,) * len(draft.discrete)))
    ):
        raise SymgeoError(
            "The density has mass 1 on no usual interval, but sums to 1 over integers. Pass discrete=True."
        )
    kernel: Candidate | None = None if normalise else find_support(draft, any_mass=True)
    if kernel is not None:
        return _first_valid(draft, kernel, normalise)
    wanted = "a finite mass" if normalise else "mass 1"
    raise SymgeoError(
        f"No usual support, such as the real line, (0, oo) or (0, 1), gives the formula {wanted} without making it "
        "negative. Give support=, and domain= for the parameters; add normalise=True if it is only a kernel."
    )


def _has_mass_one(draft: Draft) -> bool:
    try:
        return find_support(draft, any_mass=False) is not None
    except SymgeoError:
        return False


def _family(draft: Draft, supports: tuple[Support, ...], domain: Domain) -> Family:
    params = draft.params
    if params is None:
        params = tuple(sorted((s for s, span in domain.ranges if not span.integer), key=lambda s: s.name))
    if counts := [str(s) for s in params if domain[s].integer]:
        raise SymgeoError(
            f"{', '.join(counts)} takes only integer values, so it has no derivative. Leave it out of params=."
        )
    return assemble(draft.density, draft.variables, params, supports, domain, draft.users)


def _checked(draft: Draft, supports: tuple[Support, ...], domain: Domain, normalise: bool) -> Family:
    family = _trimmed(_family(draft, supports, domain))
    mass = derived_mass(family)
    if mass.conditions:
        family = family.rebuilt(
            domain=narrowed(family.domain, mass.conditions, frozenset(s.name for s in draft.declared))
        )
        mass = derived_mass(family)
    check_sign(family)
    if not normalise:
        return with_mass_one(family, mass.value)
    total = tidy(mass.value, family.domain)
    # The variable of a leftover integral must not pass for the observed one.
    total = total.xreplace({x: sp.Symbol(f"{x.name}'", **x.assumptions0) for x in family.variables})
    if total.has(sp.Integral, sp.Sum) and not all(converges([total], point) for point in family.domain.samples(4)):
        raise SymgeoError("The mass of the kernel is not finite throughout the domain. Narrow support= or domain=.")
    return replace(family, density=family.density / total)


def _trimmed(family: Family) -> Family:
    """Shrink each support to where the density is not zero, and drop the cases that then never apply."""
    for x in family.variables:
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
    except Uncut:
        return density, support
    if not live or sp.Tuple(live[0].lo, live[-1].hi).has(*family.variables[family.variables.index(x) :]):
        return density, support
    formulas = {piece.expressions[0] for piece in live}
    is_whole = all(b.lo - a.hi == int(support.discrete) for a, b in pairwise(live))
    return formulas.pop() if len(formulas) == 1 and is_whole else density, support._replace(
        lo=live[0].lo, hi=live[-1].hi
    )
