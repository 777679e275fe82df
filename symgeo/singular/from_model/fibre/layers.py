"""The fibre of a layer of tanh units with several inputs or outputs, or with biases.

Units that are not constant and differ by more than a sign have different poles. So they and all their derivatives are
independent of each other and of polynomials, and the ideal is the sum of one for each cluster of equal units and one
for the constant units. The weights of each true unit are regular. A sole spare unit with outer weights a then adds

- on a true unit, at the offset y, the products ``a_1*y_i*y_j`` and ``a_m*y_i`` for m > 1, after a linear change of a;
- among the constant units, the products of a with its inner weights, and with its bias unless the outputs have theirs.

Those are homogeneous, so they are worst at 0. Elsewhere it adds all of a, which is more. Two or more spare units add at
least 1/2, as the equations for one output and one input show (see `networks`).
"""

import itertools
from typing import NamedTuple

import sympy as sp

from symgeo.simplify.domain import Point
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.budget import Budget
from symgeo.singular.from_model.generators.terms import weighted_terms
from symgeo.singular.from_model.result import least, of_sum, regular
from symgeo.singular.from_model.true_point import ModelAtTruth

Vector = tuple[sp.Expr, ...]


class TanhUnit(NamedTuple):
    """A weight for each output; and one for each input, followed by the bias if there is one."""

    outer: Vector
    inner: Vector


class Layer(NamedTuple):
    """The units, the true ones, the number of inputs, whether the outputs have biases, and the remaining equations."""

    units: list[TanhUnit]
    true_units: list[TanhUnit]
    inputs: int
    has_offsets: bool
    others: list[sp.Expr]

    @property
    def is_plain(self) -> bool:
        """Whether it has one input, one output and no biases, for which `networks` proves more."""
        return not self.has_offsets and all(len(weights) == 1 for weights in self.units[0])

    def points(self) -> list[Point]:
        """Return the weights at which the spare units have no outer weights, and lie on a true unit or at 0."""
        idle = TanhUnit(*((sp.S.Zero,) * len(weights) for weights in self.units[0]))
        spares = [*(idle._replace(inner=unit.inner) for unit in self.true_units[:1]), idle]
        values = (sp.flatten([*self.true_units, *[spare] * len(self.units)]) for spare in spares)
        return [dict(zip(sp.flatten(self.units), each, strict=False)) for each in values]

    def bound(self, budget: Budget) -> LearningCoefficient:
        """Return a lower bound on the coefficient of the outputs over the fibre."""
        (a, y), spare = self.units[0], len(self.units) - len(self.true_units)
        parts = [regular(len(self.true_units) * (len(a) + len(y)) + len(a) * self.has_offsets)]
        if spare > 1:
            parts.append(LearningCoefficient(None, None, (sp.S.Half, sp.oo)))
        elif spare:
            constant = [u * v for u in a for v in (y[: self.inputs] if self.has_offsets else y)]
            squares = [a[0] * u * v for u, v in itertools.combinations_with_replacement(y, 2)]
            places = [constant, squares + [u * v for u in a[1:] for v in y]] if self.true_units else [constant]
            parts.append(least(list(map(budget.resolve, places))))
        return of_sum(parts)


def as_layer(natural: list[sp.Expr], model: ModelAtTruth) -> Layer | None:
    """Recognise natural parameters that are sums of the same tanh units, in weights that are distinct and free."""
    truth, system = model.truth, sp.Tuple(*natural)
    calls, inputs = list(sp.ordered(system.atoms(sp.tanh))), [x for x in truth.variables if system.has(x)]
    if not calls or not inputs or any(truth.space[x].discrete for x in inputs):
        return None
    others = [function for function in natural if not function.has(*inputs)]
    outer = [_weights(function, calls, inputs, model) for function in natural if function not in others]
    inner = [_weights(call.args[0], inputs, inputs, model) for call in calls]
    symbols = sp.flatten([*outer, *inner])
    if not all([*outer, *inner]) or len(set(map(len, outer))) > 1 or len(set(map(len, inner))) > 1:
        return None
    if len(set(symbols)) < len(symbols) or sp.Tuple(model.prior, *truth.boundaries, *others).has(*symbols):
        return None
    units = list(map(TanhUnit, zip(*outer, strict=True), inner))
    if not all(truth.point[w].is_Rational for w in symbols) or any(
        call.args[0] != sp.Add(*map(sp.Mul, weights, [*inputs, 1])) for call, weights in zip(calls, inner, strict=True)
    ):
        return None
    true_units = _merged([TanhUnit(*(tuple(truth.point[w] for w in weights) for weights in unit)) for unit in units])
    if not all(any(unit.inner[: len(inputs)]) for unit in true_units):
        return None
    return Layer(units, true_units, len(inputs), len(outer[0]) > len(calls), others)


def _merged(units: list[TanhUnit]) -> list[TanhUnit]:
    """Add up the units that are equal up to sign, and drop those that vanish."""
    totals: dict[Vector, sp.Matrix] = {}
    for a, b in (map(sp.Matrix, unit) for unit in units):
        if side := next((sp.sign(value) for value in b if value), 0):
            totals[tuple(side * b)] = totals.get(tuple(side * b), 0 * a) + side * a
    return [TanhUnit(tuple(a), b) for b, a in totals.items() if any(a)]


def _weights(total: sp.Expr, functions: list[sp.Expr], inputs: list[sp.Symbol], model: ModelAtTruth) -> Vector:
    """Return the parameters that multiply the functions, and then the constant one if any, up to a common number."""
    terms = weighted_terms(total, inputs, model.truth.params)
    if terms.keys() - {sp.S.One} != set(functions):
        return ()
    numbers, weights = zip(*(terms[f].as_coeff_Mul() for f in (*functions, sp.S.One) if f in terms), strict=True)
    return weights if len(set(numbers)) == 1 and set(weights) <= set(model.truth.params) else ()
