"""Write one chart of a measured tree in SymPy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import sympy as sp

from symgeo.algebra.polynomials import to_expression, to_rational
from symgeo.singular.charts.chart import (
    Chart,
    fresh_coordinates,
    plain_number,
    pulled_back,
    pulled_back_prior,
    readable,
    within,
)
from symgeo.singular.charts.proof.blow_ups import Split
from symgeo.singular.charts.proof.leaves import Leaf
from symgeo.singular.charts.proof.maps import ChartPoint, Map, MonomialMap, Root, ShearMap
from symgeo.singular.charts.proof.sheets import Sheets
from symgeo.singular.charts.proof.tiles import BORDER
from symgeo.singular.charts.proof.tree import PatchTree
from symgeo.singular.charts.resolution.germ import Germ
from symgeo.singular.charts.resolution.presentation import Presentation
from symgeo.singular.charts.resolution.units import UnitPullback
from symgeo.singular.problem import Problem


@dataclass(frozen=True)
class ChartAssembler:
    """`box` has the exponent of the bound on each variable of the first patch."""

    problem: Problem
    form: Presentation
    germ: Germ
    box: dict[int, int]

    def region(self) -> Any:
        box = (within(z, _two(self.box[i])) for i, z in enumerate(self.form.inverse))
        return sp.And(*box, *self._other_conditions())

    def chart(self, path: Sequence[PatchTree], leaf: Leaf, toric: Sequence[MonomialMap]) -> Chart:
        """`path` runs from the root to the node of `leaf`, and `toric` are the blow-ups from there on."""
        problem, stratum, origin = self.problem, path[-1].patch.stratum, leaf.origin or ()
        u = fresh_coordinates(stratum.dimension, problem.symbols)
        unknowns = [sp.Dummy() for _ in stratum.depends]
        maps = [*(_with_radius(parent, child) for parent, child in pairwise(path)), *toric]
        values = [
            [*(c + to_rational(v) for c, v in zip(u, origin, strict=True)), *unknowns, stratum.numbers.expression]
        ]
        jacobian = self.germ.jacobian
        for change in reversed(maps):
            old, determinant = (values[0], 1) if change is None else change.lift(values[0])
            values.insert(0, old)
            jacobian *= determinant
        substitution, remainders = self._substitution(values[0], unknowns)
        conditions = [within(values[0][i], _two(self.box[i])) for i in range(stratum.dimension)]
        bounds = path[-1].ranges | path[-1].radii  # implied by the rest, but they show how far each coordinate goes
        conditions += [within(values[len(path) - 1][i], _two(bounds[i])) for i in range(stratum.dimension)]
        for level, change in enumerate(maps):
            parent, child = path[level : level + 2] if level + 1 < len(path) else (None, None)
            conditions += _borders(parent, child, change, values[level], values[level + 1])
        conditions = [pulled_back(c, remainders) for c in _without_redundant(conditions)]
        conditions += [pulled_back(condition, substitution) for condition in self._other_conditions()]
        orders, weights = _exponents(leaf, toric)
        unit = self._unit(UnitPullback(maps, values, stratum.numbers, origin), values[-1], orders, substitution)
        jacobian = jacobian.xreplace(remainders)
        prior = pulled_back_prior(problem.prior, substitution, jacobian)
        k = tuple(plain_number(sp.Rational(order, 2)) for order in orders)
        h = tuple(plain_number(to_rational(weight)) for weight in weights)
        return Chart(u, substitution, jacobian, sp.And(*conditions), prior, h, k, unit.xreplace(remainders))

    def _other_conditions(self) -> list[Any]:
        conditions = [*self.germ.conditions, *self.problem.inequalities]
        for index, (error, scale) in enumerate(self.germ.remainders, len(self.problem.variables)):
            bound = _two(self.box[index]) * scale
            conditions.append(sp.Le(sp.Abs(error, evaluate=False), bound, evaluate=False))
        return conditions

    def _substitution(self, first: ChartPoint, unknowns: list[sp.Dummy]) -> tuple[dict[Any, Any], dict[Any, Any]]:
        """Return the variables and the remainders in the chart's coordinates."""
        variables, point = self.problem.variables, self.problem.point or {}
        local = dict(zip(variables, first, strict=False))
        images = zip(variables, self.form.images or variables, strict=True)
        substitution = {w: point.get(w, 0) + image.xreplace(local) for w, image in images}
        remainders: dict[Any, Any] = {}
        # A variable may hold a remainder, but never one that depends on it; so each round settles one more.
        for _ in unknowns:
            for unknown, (error, scale) in zip(unknowns, self.germ.remainders, strict=True):
                if unknown not in remainders and not (size := scale.xreplace(substitution)).has(*unknowns):
                    quotient = error.xreplace(substitution) / size
                    vanishes = sp.Or(*(sp.Eq(factor.as_base_exp()[0], 0) for factor in sp.Mul.make_args(size)))
                    remainders[unknown] = sp.Piecewise((0, vanishes), (quotient, True))
            substitution = {w: image.xreplace(remainders) for w, image in substitution.items()}
        return substitution, remainders

    def _unit(
        self, pullback: UnitPullback, last: ChartPoint, orders: list[int], substitution: dict[Any, Any]
    ) -> sp.Expr:
        unit, powers = self.form.scale.xreplace(substitution), [-order for order in orders]
        for poly, (_, count) in zip(self.germ.powers, self.form.powers, strict=True):
            found, rest = pullback.split(poly)
            unit, powers = unit * rest**count, [a + count * b for a, b in zip(powers, found, strict=True)]
        pairs = zip(self.form.squares, self.germ.generators, strict=True)
        terms = [(weight.xreplace(substitution), *pullback.split(g)) for (weight, _), g in pairs if not g.is_zero()]
        summands = [
            sp.Mul(weight, rest**2, *(c ** (a + 2 * b) for c, a, b in zip(last, powers, found, strict=False)))
            for weight, found, rest in terms or [(sp.S.One, [0] * len(powers), sp.S.One)]
        ]
        return unit * sp.Add(*summands)


def _two(exponent: int) -> sp.Rational:
    return sp.Integer(2) ** exponent


def _with_radius(parent: PatchTree, child: PatchTree) -> Map:
    if isinstance(child.map, Root):
        return replace(child.map, radius=_two((parent.cuts | parent.radii)[child.map.index]))
    return child.map


def _exponents(leaf: Leaf, toric: Sequence[MonomialMap]) -> tuple[list[int], list[Any]]:
    """Return the order of K and of the measure along each coordinate, after the last blow-ups."""
    rows = [[order + 2 * power for order, power in zip(leaf.orders, row, strict=True)] for row in leaf.ideal]
    rows, volume = rows or [list(leaf.orders)], [weight + 1 for weight in leaf.weights]
    moved: list[list[Any]] = [*rows, volume]
    for change in toric:
        for row in moved:
            row[change.pivot] = sum(row[index] for index in change.weights)
    return [min(column) for column in zip(*rows, strict=True)], [size - 1 for size in volume]


def _borders(
    parent: PatchTree | None, child: PatchTree | None, change: Map, old: ChartPoint, new: ChartPoint
) -> Iterator[Any]:
    """Yield the conditions that tell a branch from its siblings."""
    if isinstance(change, MonomialMap):
        cuts = parent.cuts if parent else dict.fromkeys(change.weights, 0)
        for index, weight in change.weights.items():
            if index != change.pivot:
                yield within(new[index], _two(weight * (cuts[change.pivot] - cuts[index])))
            elif weight % 2 == 0:
                yield sp.Ge(new[index], 0, evaluate=False)
    if isinstance(change, Root):
        yield from change.existence(old, new)
    if parent is None or not isinstance(parent.step, Split | Sheets):
        return
    border, index = _two(parent.cuts[BORDER]), parent.step.index
    if child is not parent.children[-1]:
        yield within(new[index], border)
        return
    shears = [c.map for c in parent.children if isinstance(c.map, ShearMap) and c.map.embedding is not None]
    distances = [old[index] + to_expression(s.offset, [*old[:-1], s.numbers.expression]) for s in shears]
    for distance in distances or [to_expression(parent.step.poly(parent.patch.stratum), old)]:
        yield sp.Ge(sp.Abs(distance, evaluate=False), readable(border), evaluate=False)


def _simplest_bound(inner: sp.Expr, bound: sp.Rational) -> tuple[sp.Expr, sp.Rational]:
    coefficient, inner = inner.as_coeff_Mul()
    base, power = inner.as_base_exp()
    bound /= abs(coefficient)
    if power.is_Integer and power > 1 and (root := sp.root(bound, power)).is_Rational:
        return base, root
    return inner, bound


def _without_redundant(conditions: list[Any]) -> list[Any]:
    """Drop each bound on an absolute value that follows from the bounds on single coordinates."""
    bounds = [_simplest_bound(c.lhs.args[0], c.rhs.doit()) for c in conditions if isinstance(c, sp.Le)]
    tightest = dict(sorted(bounds, key=lambda bound: -bound[1]))

    def size(expression: sp.Expr, may_look_up: bool = True) -> Any:
        own = sp.oo
        if expression.is_Rational:
            return abs(expression)
        if expression.is_Add or expression.is_Mul:
            own = expression.func(*map(size, expression.args))
        elif expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
            own = size(expression.base) ** expression.exp
        return min(own, tightest.get(expression, sp.oo)) if may_look_up else own

    needed = [within(inner, bound) for inner, bound in tightest.items() if size(inner, False) > bound]
    return [*needed, *(condition for condition in conditions if not isinstance(condition, sp.Le))]
