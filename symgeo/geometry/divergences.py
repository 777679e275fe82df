"""The Kullback-Leibler divergence from a true distribution to a model."""

from collections.abc import Iterator, Mapping
from itertools import islice, product
from typing import Any, NamedTuple

import sympy as sp

from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.families.expectations import is_closed
from symgeo.families.family import Family
from symgeo.families.narrowing import bounds_on, pruned
from symgeo.families.screening import mass_at
from symgeo.families.transformations import with_constants
from symgeo.geometry.evaluation import check_range, compute
from symgeo.geometry.moments import Geometry
from symgeo.integration.checking import nested
from symgeo.integration.conditions import as_relation
from symgeo.integration.convergence import ProvedDivergent
from symgeo.integration.iterated import integrate
from symgeo.integration.single import up_to_last_trial
from symgeo.integration.support import Support, region_of
from symgeo.quadrature.constant_integrals import with_own_quadrature
from symgeo.quadrature.options import Divergent
from symgeo.reading.expressions import read_point
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.calculus import KINKS, expanded_log
from symgeo.simplify.domain import Point, Range
from symgeo.simplify.tidy import tidy

_MAX_CELLS = 256
_DIGITS = 15
_MASS_TOLERANCE = 1e-7


class TruthAndModel(NamedTuple):
    """The truth, as a family that has the model's symbols too, and the model's density and supports in its symbols."""

    truth: Family
    density: sp.Expr
    supports: tuple[Support, ...]


def pair_with_values(model: Family, values: Any) -> TruthAndModel:
    """Take as the truth the model with some symbols replaced. A new symbol inherits the range of the old one."""
    users = model.user_symbols[len(model.variables) :]
    if isinstance(values, list | tuple) and len(values) == len(model.params):
        values = dict(zip(users, values, strict=False))
    if not isinstance(values, Mapping):
        raise SymgeoError("truth must be a Model, or a dictionary of values or symbols such as {'mu': 0, 's': 's0'}.")
    given = read_point(model.layout.unpack(values), users, partial=True, symbolic=True, what="truth")
    numbers = {symbol: value for symbol, value in given.items() if value.is_number}
    model.read_point(numbers, partial=True, closed=True)
    is_on_the_edge = model.domain.violation({model.from_user(s): value for s, value in numbers.items()}) is not None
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
        density=_with_powers_of_zero(joint.density.xreplace(true)),
        supports=tuple(support.replaced(true) for support in joint.supports),
        domain=pruned(joint.domain.extended(ranges).constrained(e for e in positive if e.free_symbols)),
    )
    if is_on_the_edge and not _has_mass_one(truth):
        raise SymgeoError(
            f"The truth {describe_point(numbers)} lies on the edge of the domain, outside the model, and the formula "
            "gives no density there. Give the truth as a Model."
        )
    return _paired(truth, model, {})


def _with_powers_of_zero(density: sp.Expr) -> sp.Expr:
    """On the edge of the domain, a factor such as ``0**x`` is 1 at x = 0 and 0 beyond."""
    return density.replace(
        lambda node: node.is_Pow and node.base == 0,
        lambda node: sp.Piecewise((1, sp.Eq(node.exp, 0)), (0, True)),
    )


def _has_mass_one(family: Family) -> bool:
    if family.density == 0 or family.density.has(sp.nan, sp.zoo):
        return False
    with suppress_refusal():
        mass = integrate(family.density, family.density, family.space, family.domain).moment
        if is_closed(mass.value):
            return not mass.conditions and tidy(mass.value, family.domain) == 1
        masses = (mass_at(family.density, family.space, point) for point in family.domain.samples(3))
        return all(mass is not None and abs(mass - 1) < _MASS_TOLERANCE for mass in masses)
    return False


def pair_with_family(model: Family, truth: Family) -> TruthAndModel:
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


def _paired(truth: Family, model: Family, variables: dict[sp.Symbol, sp.Symbol]) -> TruthAndModel:
    if truth.domain.sample(0) is None:
        raise SymgeoError("The truth and the model share a symbol, but no value of it. Rename it in one of them.")
    names = {symbol: variables.get(symbol, truth.from_user(symbol)) for symbol in model.symbols}
    return TruthAndModel(
        truth, model.density.xreplace(names), tuple(support.replaced(names) for support in model.supports)
    )


def kl(pair: TruthAndModel, point: Point) -> sp.Expr:
    """Return the divergence. It is ``oo`` only by a proof: of a heavy tail, or of mass where the model has none."""
    # The order of the ends is known at the point, and the logarithms may need it.
    truth = pair.truth.fixed(point) if point else pair.truth
    density = truth.from_user(pair.density.xreplace(point)).rewrite([sp.Heaviside, sp.Max, sp.Min], sp.Piecewise)
    supports = [s.replaced(point).replaced({e: truth.from_user(e) for e in pair.truth.symbols}) for s in pair.supports]
    supports = [up_to_last_trial(density, x, s) for x, s in zip(truth.variables, supports, strict=True)]
    margins = _margins(truth, supports)
    if margins is None or (margins and (sp.Tuple(*margins).has(*truth.variables) or not _has_mass_throughout(truth))):
        inside = sp.And(*(_contains(support, x) for support, x in zip(supports, truth.variables, strict=True)))
        density, margins = density * sp.Piecewise((1, inside), (0, True)), []
    if any(truth.domain.strict_sign(margin) == -1 for margin in margins):
        return sp.oo
    inside = sp.And(*(sp.Ge(r.gts, r.lts) for r in (as_relation(truth.to_user(m)) for m in margins)))
    narrowed = truth.rebuilt(domain=truth.domain.constrained(m + 1 if m.is_integer else m for m in margins))
    value = _within_support(Geometry(narrowed), with_own_quadrature(narrowed.from_user(density)))
    return sp.Piecewise((value, inside), (sp.oo, True))


def _within_support(truth: Geometry, density: sp.Expr) -> sp.Expr:
    """Return the divergence from a model that is zero only where its formula says so."""
    family, covered = truth.family, _covered(density)
    missed = sp.S.Zero
    if covered != 1:
        if any(covered.xreplace(cell) == 0 and _can_occur(family, cell) for cell in _first_outcomes(family)):
            return sp.oo
        missed = _mean(truth, 1 - covered)
        if (missed.is_Float and missed > 0) or family.domain.strict_sign(family.from_user(missed)) == 1:
            return sp.oo
    ratio = family.log_density - expanded_log(density, family.region)
    # Where a logarithm is infinite, the truth has no mass. The limits of a normaliser stay as they are.
    ratio = ratio.xreplace({-sp.oo: sp.S.Zero, **{mass: mass for mass in ratio.atoms(sp.Integral, sp.Sum)}})
    try:
        value = _mean(truth, ratio)
    except ProvedDivergent:
        return sp.oo
    except Divergent:
        value = nested(ratio * family.density, family.space)
        value = family.to_user(value) if value.free_symbols else _by_quadrature(truth, value)
    return sp.Piecewise((check_range(value, "The divergence"), sp.Eq(missed, 0)), (sp.oo, True))


def _mean(truth: Geometry, expr: sp.Expr) -> sp.Expr:
    return compute(lambda view: view.expectations([expr]), truth, {})[0][0]


def _by_quadrature(truth: Geometry, integral: sp.Expr) -> sp.Expr:
    try:
        return sp.Float(truth.numbers([integral], {}, _DIGITS)[integral], _DIGITS + 1)
    except ProvedDivergent:
        return sp.oo
    except Divergent as error:
        raise Divergent(f"The divergence seems to be infinite, but that is not proved. {error}") from None


def _covered(density: sp.Expr) -> sp.Expr:
    """Return 0 in the cases in which the density is written as 0, and 1 in the others."""
    if density.is_Piecewise:
        return sp.Piecewise(*((_covered(value), when) for value, when in density.args))
    if density.is_Add and density.has(sp.Piecewise):
        return 1 - sp.Mul(*(1 - _covered(term) for term in density.args))
    return sp.Mul(*map(_covered, density.args)) if density.is_Mul else sp.Integer(int(density != 0))


def _contains(support: Support, x: sp.Symbol) -> sp.Basic:
    if (values := support.values()) is not None and (support.points or not x.is_integer):
        return sp.Or(*(sp.Eq(x, value) for value in values))
    is_whole = sp.Eq(x, sp.floor(x)) if support.discrete else True
    return sp.And(is_whole, support.lo.is_infinite or x >= support.lo, support.hi.is_infinite or x <= support.hi)


def _first_outcomes(family: Family) -> Iterator[Point]:
    """Yield the outcomes of a finite table, or else the first of a count, up to a limit."""
    choices = [s.values() or ([s.lo] if s.discrete and not s.lo.is_infinite else []) for s in family.supports]
    if not any(end.has(*family.variables) for support in family.supports for end in support.ends):
        yield from (dict(zip(family.variables, c, strict=True)) for c in islice(product(*choices), _MAX_CELLS))


def _can_occur(family: Family, cell: Point) -> bool:
    return family.domain.strict_sign(family.density.xreplace(cell)) == 1


def _has_mass_throughout(truth: Family) -> bool:
    """Tell whether every part of the declared support has mass, as it has under an analytic density."""
    if not any(support.discrete for support in truth.supports) and not truth.density.has(*KINKS):
        return True
    if len(truth.variables) == 1 and (values := truth.supports[0].values()) and truth.density.has(sp.Piecewise):
        return all(_can_occur(truth, {truth.variables[0]: value}) for value in values)
    return region_of(truth.space, truth.domain).strict_sign(truth.density) == 1


def _margins(truth: Family, supports: list[Support]) -> list[sp.Expr] | None:
    """Return what must not be negative for the model's supports to hold the truth's, or None for unlike lists."""
    margins = []
    for inner, outer in zip(truth.supports, supports, strict=True):
        if outer.points is not None or (inner.points is not None and not all(v.is_integer for v in inner.points)):
            if not set(inner.values() or (sp.oo,)) <= set(outer.values() or ()):
                return None
            continue
        for side, a, b in ((1, inner.lo, outer.lo), (-1, inner.hi, outer.hi)):
            if not b.is_infinite and truth.region.sign(margin := side * (a - b)) not in (0, 1):
                margins.append(-sp.oo if a.is_infinite else margin)
    return margins
