"""Put the core of a density in its place for inference, and carry what is found back to the density."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.boundaries import requirements
from symgeo.families.declarations import Draft
from symgeo.families.family import Family
from symgeo.families.find_support import natural_ends
from symgeo.families.layout import Layout
from symgeo.families.links import Links, contract
from symgeo.families.narrowing import bounds_on, narrowed
from symgeo.integration.conditions import open_conditions
from symgeo.integration.support import Support
from symgeo.simplify.domain import Domain, Range


class Core(NamedTuple):
    draft: Draft
    links: Links


def core_of(draft: Draft, normalise: bool) -> Core | None:
    """Return the draft in links, or None if it has none. In a joint law they may use all variables but the last.

    That will not do for a kernel, whose mass would then be taken for each value of the others, and not once.
    """
    ends = [end for support in draft.supports if support is not None for end in support.ends]
    ends += [end for _, span in draft.limits.ranges for end in (span.lo, span.hi)]
    if draft.covariates and draft.discrete[-1]:  # a number of trials
        ends += [end for end in natural_ends(draft.density, draft.variables[-1], True) if end in draft.covariates]
    held = sp.Tuple(*ends).free_symbols | {s for s, span in draft.limits.ranges if span.integer} - set(draft.covariates)
    *inputs, last = draft.variables
    density, links = contract(draft.density, {last, *held}, {*inputs, *draft.covariates})
    if inputs and (normalise or not held.isdisjoint(inputs) or not _inputs_stand_apart(draft, density, links)):
        density, links = contract(draft.density, {*draft.variables, *held}, draft.covariates)
    if not links:
        return None
    kept = (density.free_symbols | held) - set(draft.variables)
    ranges = [(s, span) for s, span in draft.limits.ranges if s in kept] + [(link, Range()) for link in links]
    # A sign that the core cannot see is no matter of convention if a link can see it.
    shared = kept.intersection(sp.Tuple(*links.values()).free_symbols) - set(draft.covariates)
    signed = {s for s in shared if density.has(sp.Abs) and density.xreplace({s: -s}) == density}
    small = replace(
        draft,
        density=density,
        params=None,
        limits=Domain(tuple(ranges), tuple(e for e in draft.limits.positive if e.free_symbols <= kept)),
        declared=(draft.declared | signed) & kept,
        users=draft.users | {link.name: link for link in links},
        covariates=tuple(t for t in draft.covariates if t in kept),
        layout=Layout(tuple(b for b in draft.layout.blocks if {s.name for s in kept}.issuperset(b.names))),
    )
    return Core(small, links)


def _inputs_stand_apart(draft: Draft, core: sp.Expr, links: Links) -> bool:
    """Tell whether the inputs keep a law to themselves, so that links may vary with them and leave the mass at 1."""
    *inputs, last = draft.variables
    for x, support in zip(inputs, draft.supports, strict=False):
        if not core.has(x) and (support is None or (support.hi - support.lo).is_infinite):
            return False
    varying = [link for link, formula in links.items() if formula.has(*inputs)]
    # A sum of the inputs, or what they leave of a count, is more likely an end of the last variable's support.
    if draft.supports[-1] is None and (draft.discrete[-1] or any(links[u].free_symbols <= {*inputs} for u in varying)):
        return False
    parts = [e for f in sp.Mul.make_args(core) for e in (sp.Add.make_args(f.exp) if isinstance(f, sp.exp) else [f])]
    is_response = all(any(e.has(link) and e.has(last) for e in parts) for link in varying)
    return is_response and not any(e.has(*inputs) and e.has(last, *links) for e in parts)


def pulled_back(draft: Draft, core: Core, small: Family) -> tuple[sp.Expr, tuple[Support, ...], Domain]:
    """Return the density, the supports and the domain on which the links lie in the domain of the core."""
    plain = {symbol: sp.Symbol(symbol.name, real=True) for symbol in small.symbols}
    values = {symbol: core.links.get(real, real) for symbol, real in plain.items()}
    supports = tuple(support.replaced(values) for support in small.supports)
    ends, formulas = sp.Tuple(*(end for support in supports for end in support.ends)), sp.Tuple(*core.links.values())
    if ends.has(*draft.variables) and formulas.has(*draft.variables):
        raise SymgeoError("Both the support and the links vary with the inputs, so the core does not settle the mass.")
    ranges, needed = {}, [e.xreplace(values) for e in small.domain.positive]
    for symbol, span in small.domain.ranges:
        if plain[symbol] in core.links:
            needed += bounds_on(values[symbol], span.replaced(values))
        else:
            ranges[plain[symbol]] = span.replaced(values)
    if any(span.integer for symbol, span in small.domain.ranges if plain[symbol] in core.links):
        raise SymgeoError("A formula stands where the density needs a whole number. Give support=.")
    needed += [e for f in core.links.values() for e in requirements(f, (*draft.variables, *draft.covariates))]
    domain = draft.limits.extended(ranges)
    # A symbol that is used elsewhere too, as in a mean, may need its sign.
    uses = Counter(symbol for part in (core.draft.density, *formulas) for symbol in part.free_symbols)
    scales = {symbol for symbol in draft.limits.symbols if uses[symbol] == 1} - {*draft.declared, *draft.covariates}
    for condition in (part for e in needed for part in _factors(e, scales)):
        domain = _meeting(domain, condition, draft, supports)
    is_same = small.density.xreplace(plain) == core.draft.density
    return draft.density if is_same else small.density.xreplace(values), supports, domain


def _factors(condition: sp.Expr, scales: set[sp.Symbol]) -> list[sp.Expr]:
    """Split a positive product: the base of a root must be positive, and so is each of a product of ``scales``."""
    factors = sp.Mul.make_args(condition)
    powers = [f for f in factors if f.is_Pow and not f.exp.is_integer]
    roots, rest = [f.base for f in powers], [f for f in factors if f not in powers]
    bases = [f.as_base_exp()[0] for f in rest]
    if scales.issuperset(bases):
        return roots + bases
    return [*roots, sp.Mul(*rest)]


def _meeting(domain: Domain, condition: sp.Expr, draft: Draft, supports: tuple[Support, ...]) -> Domain:
    region = domain.extended({x: support.range for x, support in zip(draft.variables, supports, strict=True)})
    left = () if region.sign(condition) == 1 else open_conditions([condition], region)
    if left is None or any(e.has(*draft.variables) for e in left):
        raise SymgeoError(f"The formula is a density only where {str(condition)[:200]} > 0. Check it, and domain=.")
    if any(e.has(*draft.covariates) for e in left):
        return domain.constrained(left)
    return narrowed(domain, left, frozenset(s.name for s in draft.declared))
