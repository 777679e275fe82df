"""The fibre of a finite mixture.

If the mixing measure is identifiable, a point of the fibre splits true components and adds others of weight 0. Suppose
that the components and their first two derivatives are independent too ("strongly identifiable", after Chen). With
the regular directions taken out, K is then within constant factors of

    (sum of |offset|**2 over split components + sum of weight*|offset|**2 over empty ones at a true component)**2
    + sum of weight**2 over the other empty ones,

whatever the positive weights are, and whichever true component each is near. The points with all spare components
empty and at true ones are limits of those of every other kind. The coefficient is lower semicontinuous, so they are the
worst.
"""

import itertools
from dataclasses import dataclass
from typing import Literal

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.algebra.flint_precision import precision
from symgeo.families.family import Family
from symgeo.integration.support import Support
from symgeo.simplify.calculus import differentiate, expanded_log, with_gammas
from symgeo.simplify.domain import Point
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.inner_expressions import depends
from symgeo.singular.from_model.generators.terms import weighted_terms
from symgeo.singular.from_model.spans import Spans
from symgeo.singular.from_model.tails.growth import outgrows
from symgeo.singular.from_model.true_point import ModelAtTruth, TruePoint
from symgeo.singular.from_model.witnesses import proved_sign

Location = tuple[sp.Expr, ...]
Identifiability = Literal["strong", "normal", "shared variance", "plain"]
"""How a mixture is identifiable: strongly; as normal laws are, with free variances or one for all; or otherwise."""

_MAX_PERMUTED = 4
_FAR = sp.Dummy("t", positive=True)


@dataclass(frozen=True)
class Mixture:
    """Copies of ``component``, each in its ``own`` parameters. The last has the weight that the others leave."""

    weights: tuple[sp.Symbol, ...]
    own: tuple[tuple[sp.Symbol, ...], ...]
    component: sp.Expr

    @property
    def shares(self) -> tuple[sp.Expr, ...]:
        return (*self.weights, 1 - sp.Add(*self.weights))

    def is_inside(self, truth: TruePoint) -> bool:
        """Tell whether the point lies on no edge of the domain but those where a component is empty."""
        return all(edge in self.shares or 1 - edge in self.weights for edge in truth.edges)

    def measure(self, point: Point) -> dict[Location, sp.Expr] | None:
        """Return the weight of each distinct component, or None if it cannot be decided which those are."""
        if (clusters := self.clusters(point)) is None:
            return None
        return {location: sp.Add(*shares) for location, shares in clusters.items() if any(shares)}

    def clusters(self, point: Point) -> dict[Location, list[sp.Expr]] | None:
        """Return the weights of the components at each place, empty ones included."""
        found: dict[Location, list[sp.Expr]] = {}
        for share, symbols in zip(self.shares, self.own, strict=True):
            weight, location = share.xreplace(point), tuple(point[w] for w in symbols)
            gaps = {other: sign_of(sum((a - b) ** 2 for a, b in zip(location, other, strict=True))) for other in found}
            if sign_of(weight) is None or None in gaps.values():
                return None
            location = next((other for other, gap in gaps.items() if gap == 0), location)
            found.setdefault(location, []).append(weight if sign_of(weight) else sp.S.Zero)
        return found

    def with_spares(self, measure: dict[Location, sp.Expr], *, empty: bool) -> Point:
        """Put the spare components on the first true one, with no weight or with equal shares of its weight."""
        (location, weight), *others = measure.items()
        copies = len(self.own) - len(others)
        shares = [sp.S.Zero] * (copies - 1) + [weight] if empty else [weight / copies] * copies
        placed = [(location, share) for share in shares] + others
        point = {w: share for w, (_, share) in zip(self.weights, placed, strict=False)}
        for symbols, (place, _) in zip(self.own, placed, strict=True):
            point |= dict(zip(symbols, place, strict=True))
        return point


def as_mixture(density: sp.Expr, family: Family) -> Mixture | None:
    """Recognise a mixture of copies of one family, with weights that cover the simplex."""
    weights = []
    for w in family.params:
        if family.domain[w][:2] == (0, 1) and not differentiate(density, w).has(w):
            lost = density.free_symbols - density.xreplace({w: sp.S.Zero}).free_symbols
            weights += [w] if len(lost) > 1 else []
    vertices = [{w: sp.Integer(w == chosen) for w in weights} for chosen in (*weights, None)]
    parts = [density.xreplace(vertex) for vertex in vertices]
    if not weights or any(differentiate(density, w).has(*weights) for w in weights):
        return None
    if len(weights) > 1 and 1 - sp.Add(*weights) not in family.domain.positive:
        return None
    common = set.intersection(*(part.free_symbols for part in parts))
    own = [tuple(w for w in family.params if part.has(w) and w not in common) for part in parts]
    if len({len(symbols) for symbols in own}) > 1 or len({*sp.flatten(own)}) < len(own) * len(own[0]):
        return None
    for k, part in enumerate(parts):
        for order in itertools.permutations(own[k]) if len(own[k]) <= _MAX_PERMUTED else [own[k]]:
            names = dict(zip(order, own[0], strict=True))
            if all(family.domain[w] == family.domain[v] for w, v in names.items()) and part.xreplace(names) == parts[0]:
                own[k] = order
                break
        else:
            return None
    return Mixture(tuple(weights), tuple(own), parts[0])


def identifiability(mixture: Mixture, model: ModelAtTruth, count: int) -> Identifiability | None:
    """Say what is proved about a mixing measure with so many components, inside the ranges of their parameters."""
    truth, family = model.truth, model.family
    params = [w for w in truth.params if mixture.component.has(w)]
    ranges = {w: Support(*family.domain[w][:2]) for w in params}
    ends = [end for support in (*ranges.values(), *truth.supports) for end in support.ends]
    if any(end.free_symbols for end in ends) or any(gap not in mixture.shares for gap in family.domain.positive):
        return None
    has_shared = len(params) > len(mixture.own[0])
    if not has_shared and _is_location_family(mixture.component, params, truth):
        return "strong"
    if not mixture.weights and _is_location_scale_family(mixture.component, ranges, truth):
        return "plain"
    logarithm = expanded_log(mixture.component, family.region)
    terms = weighted_terms(sp.expand(logarithm, power_exp=False, power_base=False, log=False), truth.variables, params)
    natural = {unit: weight for unit, weight in terms.items() if unit != 1 and depends(unit * weight, params)}
    statistics = {x: [unit for unit in natural if unit.free_symbols == {x}] for x in truth.variables}
    with precision():
        if sum(map(len, statistics.values())) < len(natural) or not _is_injective(list(natural.values()), ranges):
            return None
        if Spans(truth.space | ranges).sign(with_gammas(mixture.component)) < 1:
            return None
        if not all(_are_rich(units, x, truth, count) for x, units in statistics.items() if units):
            return None
    if len(natural) > len(params):
        return "plain"
    if not has_shared and all(len(units) <= 1 for units in statistics.values()):
        return "strong"
    square = next((unit**2 for unit in natural if unit**2 in natural), None)
    if square is None or len(natural) > 2:
        return "plain"
    if not has_shared:
        return "normal"
    if natural[square].has(*mixture.own[0]):
        return "plain"
    # With fewer spare components than true ones, some true one is alone, and it fixes the variance.
    return "strong" if len(mixture.own) < 2 * count else "shared variance"


def _is_location_family(component: sp.Expr, params: list[sp.Symbol], truth: TruePoint) -> bool:
    """Shifts of any density, and their derivatives, are independent: take Fourier transforms near 0."""
    if len(params) != len(truth.variables) or any(support != Support(-sp.oo, sp.oo) for support in truth.supports):
        return False
    shifted = component.xreplace({x: x + w for x, w in zip(truth.variables, params, strict=True)})
    return Atoms().is_zero(shifted - component.xreplace(dict.fromkeys(params, sp.S.Zero)))


def _is_location_scale_family(density: sp.Expr, ranges: dict[sp.Symbol, Support], truth: TruePoint) -> bool:
    """No law is fixed by an increasing affine map other than the identity."""
    if len(ranges) != 2 or truth.supports != (Support(-sp.oo, sp.oo),):
        return False
    (x,), (m, s) = truth.variables, sorted(ranges, key=lambda w: ranges[w].lo == 0)
    standard = density.xreplace({m: sp.S.Zero, s: sp.S.One})
    return ranges[s].lo == 0 and Atoms().is_zero(s * density.xreplace({x: m + s * x}) - standard)


def _is_injective(functions: list[sp.Expr], ranges: dict[sp.Symbol, Support]) -> bool:
    """Tell whether the functions determine the parameters one after another, each through a derivative of one sign."""
    spans, left = Spans(ranges), set(ranges)

    def determines(function: sp.Expr) -> sp.Symbol | None:
        if len(unknown := function.free_symbols & left) != 1 or not spans.is_regular(function, {}, ranges):
            return None
        (w,) = unknown
        slope = differentiate(function, w)
        return w if spans.sign(slope) or spans.sign(sp.factor(slope)) else None

    while found := next(filter(None, map(determines, functions)), None):
        left.remove(found)
    return not left


def _are_rich(statistics: list[sp.Expr], x: sp.Symbol, truth: TruePoint, count: int) -> bool:
    """Tell whether exponentials of the statistics tell apart all measures near one with so many components.

    One statistic needs infinitely many values, or ``2*count + 1`` consecutive integers, which determine the moments of
    order ``2*count``. Several must grow at different rates, as in Teicher's argument.
    """
    support = truth.space[x]
    if len(statistics) == 1 and support.discrete:
        return statistics == [x] and support.points is None and bool(support.hi - support.lo >= 2 * count)
    if len(statistics) == 1:
        is_analytic = Spans(truth.space).is_regular(statistics[0], {}, [x])
        return is_analytic and any(proved_sign(differentiate(statistics[0], x), sample) for sample in truth.samples)
    far = [sp.S.One, *(statistic.xreplace({x: _FAR}) for statistic in statistics)]
    pairs = itertools.combinations(far, 2)
    return support.hi is sp.oo and all(outgrows(b, a, _FAR) or (a != 1 and outgrows(a, b, _FAR)) for a, b in pairs)


def dirichlet_exponent(mixture: Mixture, prior: sp.Expr) -> sp.Expr | None:
    """Return k if the prior is the product of all weights to the power k, times a positive analytic function."""
    powers = dict.fromkeys(mixture.shares, sp.S.Zero)
    for factor in sp.Mul.make_args(prior):
        base, exponent = factor.as_base_exp()
        if isinstance(factor, sp.exp) and exponent.is_polynomial():
            continue
        for part in sp.Mul.make_args(base) if factor.free_symbols else ():
            if part not in powers:
                return None
            powers[part] += exponent
    return powers[mixture.weights[0]] if len(set(powers.values())) == 1 else None
