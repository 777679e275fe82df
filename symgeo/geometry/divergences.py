"""The Kullback-Leibler divergence from a true distribution to a model."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.expectations import Divergent, is_closed
from symgeo.families.family import Family
from symgeo.families.find_domain import pruned
from symgeo.families.transformations import bounds_on, with_constants
from symgeo.geometry.evaluation import compute
from symgeo.geometry.moments import Geometry
from symgeo.integration.conditions import as_relation
from symgeo.integration.support import Support
from symgeo.reading.expressions import read_point
from symgeo.simplify.calculus import expanded_log
from symgeo.simplify.domain import Domain, Point, Range


class Pair(NamedTuple):
    """The truth, as a family that has the model's symbols too, and the model's density and supports in its symbols."""

    truth: Family
    density: sp.Expr
    supports: tuple[Support, ...]


def pair_with_values(model: Family, values: Any) -> Pair:
    """Take as the truth the model with some symbols replaced. A new symbol inherits the range of the old one."""
    users = model.user_symbols[len(model.variables) :]
    if isinstance(values, list | tuple) and len(values) == len(model.params):
        values = dict(zip(users, values, strict=False))
    if not isinstance(values, Mapping):
        raise SymgeoError("truth must be a Model, or a dictionary of values or symbols such as {'mu': 0, 's': 's0'}.")
    given = read_point(values, users, partial=True, symbolic=True, what="truth")
    model.read_point({symbol: value for symbol, value in given.items() if value.is_number}, partial=True)
    joint, inner = with_constants(model, sp.Tuple(*given.values()))
    if inner.has(*joint.variables):
        raise SymgeoError("The values in truth cannot use the observed variables. Give numbers or other symbols.")
    true = dict(zip((joint.from_user(symbol) for symbol in given), inner, strict=True))
    ranges: dict[sp.Symbol, Range] = {}
    positive = [expr.xreplace(true) for expr in joint.domain.positive]
    for symbol, value in true.items():
        span = joint.domain[symbol].replaced(true)
        if value.is_Symbol and value not in (*model.symbols, *ranges) and not sp.Tuple(*span[:2]).free_symbols:
            ranges[value] = span
        else:
            positive += bounds_on(value, span)
    truth = joint.rebuilt(
        density=joint.density.xreplace(true),
        supports=tuple(support.replaced(true) for support in joint.supports),
        domain=pruned(joint.domain.extended(ranges).constrained(e for e in positive if e.free_symbols)),
    )
    return _paired(truth, model, {})


def pair_with_family(model: Family, truth: Family) -> Pair:
    """Match the observed variables by position, and the other symbols by name."""
    if [s.discrete for s in model.supports] != [s.discrete for s in truth.supports]:
        raise SymgeoError("The truth and the model must have the same number of observed variables, discrete alike.")
    shared = {symbol.name: symbol for symbol in truth.params + truth.constants}
    others = model.params + model.constants
    if (
        clashes := {x.name for x in truth.variables} & {s.name for s in others}
        | {x.name for x in model.variables} & shared.keys()
    ):
        raise SymgeoError(f"{min(clashes)} is observed in one model and a parameter of the other. Rename one of them.")
    domain = model.domain.renamed({s: shared[s.name] for s in others if s.name in shared})
    ranges = {s: span for s, span in domain.ranges if s.name not in shared}
    positive = [*domain.positive, *(e for s, span in domain.ranges if s.name in shared for e in bounds_on(s, span))]
    joint = truth.rebuilt(
        domain=pruned(truth.domain.extended(ranges).constrained(positive)),
        user_symbols=(*truth.user_symbols, *model.user_symbols[len(model.variables) :]),
    )
    return _paired(joint, model, dict(zip(model.variables, joint.variables, strict=True)))


def _paired(truth: Family, model: Family, variables: dict[sp.Symbol, sp.Symbol]) -> Pair:
    if truth.domain.sample(0) is None:
        raise SymgeoError("The truth and the model share a symbol, but no value of it. Rename it in one of them.")
    names = {symbol: variables.get(symbol, truth.from_user(symbol)) for symbol in model.symbols}
    return Pair(truth, model.density.xreplace(names), tuple(support.replaced(names) for support in model.supports))


def kl(pair: Pair, point: Point) -> sp.Expr:
    truth = pair.truth
    domain = truth.domain.fixed(point)
    margins = _margins(pair, truth.region.fixed(point), point)
    if margins is None:
        return sp.oo
    if point:
        # The order of the ends is known at the point, and the logarithms may need it.
        truth = truth.fixed(point)
    truth = truth.rebuilt(domain=truth.domain.constrained(map(truth.from_user, margins)))
    density = truth.from_user(pair.density.xreplace(point))
    ratio = truth.log_density - expanded_log(density, truth.region)
    try:
        (value,), _ = compute(lambda view: view.expectations([ratio]), Geometry(truth), {})
    except Divergent:
        return sp.oo
    if is_closed(value) and value.has(sp.oo):
        return sp.oo  # the model is zero on a part of the truth's support
    if not margins or not domain.ranges:
        return value
    inside = sp.And(*(sp.Ge(r.gts, r.lts) for r in (as_relation(pair.truth.to_user(m)) for m in margins)))
    return sp.Piecewise((value, inside), (sp.oo, True))


def _margins(pair: Pair, region: Domain, point: Point) -> list[sp.Expr] | None:
    """Return what must not be negative for the model's support to hold the truth's, or None if it never does."""
    margins = []
    for inner, outer in zip(pair.truth.supports, pair.supports, strict=True):
        inner, outer = inner.replaced(point), outer.replaced(point)
        if inner.points is not None or outer.points is not None:
            if not all(value in outer.as_set() for value in inner.values() or (sp.oo,)):
                return None
            continue
        for side, a, b in ((1, inner.lo, outer.lo), (-1, inner.hi, outer.hi)):
            known = 1 if a == b or b.is_infinite else region.sign(side * (a - b))
            if known == -1 or (a.is_infinite and not b.is_infinite):
                return None
            if known is None:
                margins.append(side * (a - b))
    if any(margin.has(*pair.truth.variables) for margin in margins):
        raise SymgeoError("It is unclear whether the model's support holds that of the truth. Give values with at=.")
    return margins
