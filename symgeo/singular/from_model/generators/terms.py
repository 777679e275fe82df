"""Write a function of x and w as a sum of weights A(w) times units T(x; z(w)), and gather the units that are alike.

Units that are one function of their slots near the point form a cluster. The components of a mixture that sit on one
true component are a cluster, and so are the hidden units of a network that share their true weights up to sign.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import sympy as sp

from symgeo.algebra.balls import Balls
from symgeo.algebra.flint_precision import precision
from symgeo.algebra.sizes import TooLarge
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.gaussian import normal_unit
from symgeo.singular.from_model.generators.inner_expressions import Symbols, Template, depends, in_terms_of, template
from symgeo.singular.from_model.generators.series import ParameterSeries, Powers, require_analytic
from symgeo.singular.from_model.true_point import TruePoint
from symgeo.singular.from_model.witnesses import proved_sign

_MAX_TERMS = 20_000
_MAX_SLOTS_SEARCHED = 8


class Member(NamedTuple):
    """One unit of a cluster: its weight, and how far its slots are from their values at the point."""

    weight: sp.Expr
    offsets: tuple[sp.Expr, ...]


@dataclass
class Cluster:
    """Units with one shape, which is the unit as a function of x and the offsets, less its value at offset zero."""

    shape: sp.Expr
    slots: tuple[sp.Dummy, ...]
    slopes: list[float]
    members: list[Member]
    variances: list[sp.Dummy]

    @property
    def grades(self) -> Powers:
        """A normal unit's variance acts like the square of its mean. Counted so, their moments come out whole."""
        return tuple(2 if slot in self.variances and len(self.members) > 1 else 1 for slot in self.slots)

    @property
    def window(self) -> int:
        """The number of degrees below it of whose moments each moment is a combination."""
        return len(self.members) * max(self.grades)

    def moment(self, powers: Powers) -> sp.Expr:
        """Return the sum over the members of weight * offsets**powers."""
        return sp.Add(*(sp.Mul(weight, *map(sp.Pow, offsets, powers)) for weight, offsets in self.members))

    def spread(self, degree: int, truth: TruePoint) -> sp.Expr:
        """Return a function within constant factors of the sum of |weight| * |offsets|**degree, for an even degree."""
        terms = []
        for weight, offsets in self.members:
            small = sp.Mul(*(factor for factor in sp.Mul.make_args(weight) if not proved_sign(factor, truth.point)))
            terms += [truth.side(small) * small * offset**degree for offset in offsets]
        return sp.Add(*terms)

    def at(self, offsets: list[sp.Expr]) -> sp.Expr:
        return self.shape.xreplace(dict(zip(self.slots, offsets, strict=True)))

    @cached_property
    def parity(self) -> int | None:
        """Return 1 if the shape is proved odd in the offsets, and 0 if even."""
        mirrored = self.at([-slot for slot in self.slots])
        return next((k for k in (1, 0) if _vanishes(self.shape - (-1) ** k * mirrored)), None)

    @cached_property
    def supports(self) -> list[tuple[int, ...]]:
        """Return sets of slots whose products generate an ideal that holds the weighted sum of the members."""
        count = len(self.slots)
        if count > _MAX_SLOTS_SEARCHED:
            return [(i,) for i in range(count)]
        found: list[tuple[int, ...]] = []
        for size in range(1, count + 1):
            for chosen in itertools.combinations(range(count), size):
                alone = self.at([slot if i in chosen else sp.S.Zero for i, slot in enumerate(self.slots)])
                if (
                    not any(set(smaller) <= set(chosen) for smaller in found)
                    and alone != 0
                    and not self._cancels(alone)
                ):
                    found.append(chosen)
        return found

    def _cancels(self, part: sp.Expr) -> bool:
        """Tell whether a part of the shape drops out of the sum, as a gate between two equal experts does."""
        formal: dict[sp.Expr, sp.Expr] = {}
        for offset in (offset for member in self.members for offset in member.offsets if offset not in formal):
            formal[offset] = sp.Dummy(real=True)
            formal[-offset] = -formal[offset]
        fills = (dict(zip(self.slots, map(formal.get, member.offsets), strict=True)) for member in self.members)
        terms = (member.weight * part.xreplace(fill) for member, fill in zip(self.members, fills, strict=True))
        is_shared = len(formal) < 2 * len(self.members) * len(self.slots)
        return is_shared and _vanishes(sp.Add(*terms))


class Decomposition(NamedTuple):
    """F(x, w) - F(x, w0) is the sum of change * base over ``bases``, plus that of weight * shape over all members."""

    bases: dict[sp.Expr, sp.Expr]
    clusters: list[Cluster]


def weighted_terms(expr: sp.Expr, variables: Symbols, params: Symbols) -> dict[sp.Expr, sp.Expr]:
    """Return {unit: weight}, where the weights are free of the observed variables."""
    if not depends(expr, variables):
        return {sp.S.One: expr}
    if expr.is_Mul:
        return reduce(_product, (weighted_terms(factor, variables, params) for factor in expr.args))
    if expr.is_Add and (depends(expr, params) or all(depends(term, variables) for term in expr.args)):
        return _collected([pair for term in expr.args for pair in weighted_terms(term, variables, params).items()])
    if expr.is_Pow and expr.exp.is_Integer and expr.exp > 1 and depends(expr, params):
        terms = weighted_terms(expr.base, variables, params)
        if not any(depends(unit, params) for unit in terms):
            return reduce(_product, [terms] * int(expr.exp))
    if isinstance(expr, sp.exp):
        fixed, varying = expr.exp.as_independent(*variables, as_Add=True)
        return {sp.exp(varying): sp.exp(fixed)}
    return {expr: sp.S.One}


def _product(left: dict[sp.Expr, sp.Expr], right: dict[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
    if len(left) * len(right) > _MAX_TERMS:
        raise TooLarge(f"Multiplying out the density gives more than {_MAX_TERMS:,} terms.")
    return _collected([(u * v, a * b) for u, a in left.items() for v, b in right.items()])


def _collected(pairs: list[tuple[sp.Expr, sp.Expr]]) -> dict[sp.Expr, sp.Expr]:
    weights: dict[sp.Expr, list[sp.Expr]] = {}
    for unit, weight in pairs:
        weights.setdefault(unit, []).append(weight)
    return {unit: sp.Add(*parts) for unit, parts in weights.items()}


def decompose(function: sp.Expr, truth: TruePoint) -> Decomposition:
    changes: list[tuple[sp.Expr, sp.Expr]] = []
    clusters: list[Cluster] = []
    terms = _without_common_constant(function, truth)
    all_exponential = all(isinstance(f, sp.exp) for unit in terms for f in sp.Mul.make_args(unit))
    for unit, whole_weight in terms.items():
        normal = normal_unit(unit, whole_weight, truth) if all_exponential else None
        weight, (formula, contents) = normal or _with_normaliser(unit, whole_weight, truth)
        centre = {slot: truth.at_point(content) for slot, content in contents.items()}
        require_analytic(formula, centre)
        base = formula.xreplace(centre)
        if depends(weight, truth.params):
            changes.append((base, truth.change(weight)))
        if contents:
            shape = formula.xreplace({slot: value + slot for slot, value in centre.items()}) - base
            offsets = {slot: truth.change(content) for slot, content in contents.items()}
            variances = list(contents)[1:] if normal else []
            _join(clusters, shape, weight, offsets, variances, truth)
    return Decomposition({base: change for base, change in _collected(changes).items() if change != 0}, clusters)


def _without_common_constant(function: sp.Expr, truth: TruePoint) -> dict[sp.Expr, sp.Expr]:
    """Return the terms, divided by the irrational factor, such as 1/sqrt(2*pi), of the first that has parameters."""
    terms = weighted_terms(function, truth.variables, truth.params)
    first = next((w for unit, w in terms.items() if depends(unit * w, truth.params)), sp.S.One)
    constant = sp.Mul(*(f for f in sp.Mul.make_args(first) if f.is_number and not f.is_Rational and proved_sign(f)))
    return {unit: sp.Add(*(term / constant for term in sp.Add.make_args(weight))) for unit, weight in terms.items()}


def _with_normaliser(unit: sp.Expr, weight: sp.Expr, truth: TruePoint) -> tuple[sp.Expr, Template]:
    """Move into the unit those factors of the weight, such as 1/s, that are functions of its slots."""
    if not depends(unit, truth.params):
        return weight, Template(unit, {})
    movable, kept = sp.sift(
        sp.Mul.make_args(sp.factor_terms(weight) if weight.is_Add and weight.has(sp.exp) else weight),
        lambda f: depends(f, truth.params) and proved_sign(f, truth.point) != 0,
        binary=True,
    )
    own, others = sp.sift(movable, lambda f: isinstance(f, sp.exp) and f.free_symbols <= unit.free_symbols, binary=True)
    movable = [sp.exp(sp.Add(*(factor.exp for factor in own))), *others] if own else others
    formula, contents = template(unit, truth.variables, truth.params, movable)
    slot_of = {content: slot for slot, content in contents.items()}
    together = in_terms_of(sp.Mul(*movable), slot_of, truth.params)
    if not depends(together, truth.params):
        return sp.Mul(*kept), Template(formula * together, contents)
    for factor in movable:
        if depends(rewritten := in_terms_of(factor, slot_of, truth.params), truth.params):
            kept.append(factor)
        else:
            formula *= rewritten
    return sp.Mul(*kept), Template(formula, contents)


def _join(
    clusters: list[Cluster],
    shape: sp.Expr,
    weight: sp.Expr,
    offsets: dict[sp.Dummy, sp.Expr],
    variances: list[sp.Dummy],
    truth: TruePoint,
) -> None:
    """Add a unit to the cluster whose shape is proved to be its own up to signs, or to a new one."""
    slope_of = _slopes(shape, list(offsets), truth)
    slots = sorted(offsets, key=lambda slot: abs(slope_of[slot]))
    slopes = [slope_of[slot] for slot in slots]
    for cluster in clusters:
        if len(slopes) != len(cluster.slopes):
            continue
        pairs = list(zip(slopes, cluster.slopes, strict=True))
        if not all(math.isclose(abs(own), abs(other)) for own, other in pairs):
            continue
        for side in (1, -1):
            flips = [-1 if side * own * other < 0 else 1 for own, other in pairs]
            if _vanishes(shape - side * cluster.at([flip * slot for flip, slot in zip(flips, slots, strict=True)])):
                flipped = tuple(flip * offsets[slot] for flip, slot in zip(flips, slots, strict=True))
                cluster.members.append(Member(side * weight, flipped))
                return
    clusters.append(
        Cluster(shape, tuple(slots), slopes, [Member(weight, tuple(offsets[slot] for slot in slots))], variances)
    )


def _slopes(shape: sp.Expr, slots: list[sp.Dummy], truth: TruePoint) -> dict[sp.Dummy, float]:
    """Return rough derivatives, summed over a few values of x. They only suggest which slots correspond."""
    atoms = Atoms()
    jet = ParameterSeries(atoms, slots, 1)(shape)
    slopes = dict.fromkeys(slots, 0.0)
    with precision():
        for powers, coefficient in jet.items():
            if any(powers):
                values = (atoms.value(coefficient, Balls(sample)) for sample in truth.samples[:4])
                slopes[slots[powers.index(1)]] = sum(float(value) / (k + math.pi) for k, value in enumerate(values))
    return slopes


def _vanishes(expr: sp.Expr) -> bool:
    return Atoms().is_zero(expr)
