"""The fibre of a network with one input and no biases, whose equations are power sums ``sum a*b**(d + Q*k)``.

By Prony's argument, the units at a point of the fibre form groups with equal ``b**Q``: one on each true unit, one at 0,
and others whose weights cancel. The ideal is the sum of one for each group, in variables of its own. A group that
cancels can shrink and move to 0, which can only lower the coefficient, so the first two kinds are enough.

A group on a true unit, which we put at 0, has two regular directions, and is otherwise no worse than the power sums
``sum a*y**(2 + k)`` of its spare units. Let t be the member nearest to 0, and fix the offsets y of the others from it.
For a set S of those, let N be the monic polynomial with roots at t and S, and D its largest value on the group. The
outer weights have a volume of order ``e**(|S| + 1)*min(1, e/D)/V`` at most, where V is the minor of the ``y**(1 + k)``
on S. As they are bounded, ``|N(0)|`` is at most of order ``e + D``, which confines t to a length ``(e + D)/prod |y|``.
The product is ``e**2`` times the bound that S gives for those power sums, and the best S gives their volume.
"""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.simplify.domain import Point
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.budget import Budget
from symgeo.singular.from_model.result import badness, least, of_sum, regular
from symgeo.singular.from_model.true_point import ModelAtTruth

Unit = tuple[sp.Expr, sp.Expr]
"""An outer and an inner weight."""

_SHARE_FOR_GROUP = 0.3


class Network(NamedTuple):
    """The units, the true ones, d and Q, and the equations that are in other parameters."""

    units: list[Unit]
    true_units: list[Unit]
    first: int
    step: int
    others: list[sp.Expr]

    def groupings(self) -> Iterator[tuple[int, ...]]:
        """Yield the numbers of spare units on each true one, in falling order. The rest are at 0."""
        spare = len(self.units) - len(self.true_units)
        sizes = itertools.combinations_with_replacement(range(spare, -1, -1), len(self.true_units))
        return (grouping for grouping in sizes if sum(grouping) <= spare)

    def point(self, grouping: tuple[int, ...]) -> Point:
        """Return the weights with that grouping at which the spare units have outer weight 0."""
        spares = [(sp.S.Zero, b) for (_, b), count in zip(self.true_units, grouping, strict=True) for _ in range(count)]
        values = itertools.chain(*self.true_units, *spares, itertools.repeat(sp.S.Zero))
        return dict(zip(itertools.chain(*self.units), values, strict=False))


def as_network(functions: list[sp.Expr], model: ModelAtTruth) -> Network | None:
    """Recognise twice as many power sums as units, in weights that are free."""
    truth, sums = model.truth, [sp.expand_mul(function) for function in functions]
    units = next(filter(None, map(_units, reversed(sums))), None)
    symbols = sp.flatten(units or [])
    if not units or len(set(symbols)) < len(symbols) or sp.Tuple(model.prior, *truth.boundaries).has(*symbols):
        return None
    degrees = sorted({_degree(total, units) for total in sums if total.has(*symbols)} - {-1})
    if len(degrees) < 2:
        return None
    first, step = degrees[0], degrees[1] - degrees[0]
    if not all(first + k * step in degrees for k in range(2 * len(units))):
        return None
    totals: dict[sp.Expr, sp.Expr] = {}
    for a, b in ((truth.point[a], truth.point[b]) for a, b in units):
        if not (b.is_Rational and sign_of(a) is not None) or (b == 0 and first == 0 and step > 1):
            return None
        place = abs(b) if step % 2 == 0 else b
        totals[place] = totals.get(place, 0) + a * (b / place if place else b) ** first
    true_units = [(a, b) for b, a in totals.items() if sign_of(a) != 0]
    others = [function for function in functions if not function.has(*symbols)]
    return Network(units, true_units, first, step, others) if all(sign_of(a) for a, _ in true_units) else None


def _units(total: sp.Expr) -> list[Unit]:
    """Read the units off a sum in which the inner weights have a degree above 1."""
    units = []
    for term in (term for term in sp.Add.make_args(total) if term.free_symbols):
        powers = term.as_powers_dict()
        pair = sorted(term.free_symbols, key=lambda symbol: powers[symbol] != 1)
        if len(pair) != 2 or powers[pair[0]] != 1 or powers[pair[1]] in (0, 1):
            return []
        units.append((pair[0], pair[1]))
    return units


def _degree(total: sp.Expr, units: list[Unit]) -> int:
    """Return k if the sum is a constant plus a non-zero multiple of ``sum a*b**k``, and else -1."""
    (a, b), moving = units[0], total.as_independent(*total.free_symbols, as_Add=True)[1]
    multiple, power = moving.coeff(a).as_coeff_exponent(b)
    is_sum = moving == sp.Add(*(multiple * a * b**power for a, b in units))
    return int(power) if is_sum and power.is_Integer and power >= 0 and multiple.is_number and sign_of(multiple) else -1


def by_groups(network: Network, budget: Budget) -> tuple[LearningCoefficient, tuple[int, ...]]:
    """Return the least coefficient of the power sums over their zero set, or bounds, and the worst grouping."""

    @functools.cache
    def group(count: int, first: int, step: int) -> LearningCoefficient:
        """The sums are homogeneous, so the origin is their worst zero."""
        units = list(zip(sp.symbols(f"a:{count}"), sp.symbols(f"b:{count}"), strict=True))
        sums = [sum(a * b ** (first + step * k) for a, b in units) for k in range(count)]
        return budget.share(_SHARE_FOR_GROUP).resolve(sums) if count else regular(0)

    spare, results = len(network.units) - len(network.true_units), {}
    for grouping in network.groupings():
        parts = [group(spare - sum(grouping), network.first, network.step), *(group(k, 2, 1) for k in grouping)]
        results[grouping] = of_sum([regular(2 * len(grouping)), *parts])
    return least(list(results.values())), min(results, key=lambda grouping: badness(results[grouping]))
