"""Rational functions of the parameters that vanish on the whole fibre, and whose squares bound K below near it.

So their coefficient over their whole zero set is a lower bound on the model's, however few of them there are.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp

from symgeo.algebra.flint_precision import precision
from symgeo.algebra.polynomials import row_reduce, to_expression, to_polynomial
from symgeo.families.expectations import Expectations
from symgeo.families.probing import sample_points
from symgeo.integration.support import Support
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.calculus import expanded_log
from symgeo.simplify.domain import Point
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.activation import with_modulus
from symgeo.singular.from_model.budget import Budget
from symgeo.singular.from_model.cells import outcomes
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.gaussian import mean_and_covariance
from symgeo.singular.from_model.generators.inner_expressions import depends, folded
from symgeo.singular.from_model.generators.log_linear import walsh_generators
from symgeo.singular.from_model.generators.series import ParameterSeries, monomials
from symgeo.singular.from_model.generators.terms import weighted_terms
from symgeo.singular.from_model.reparametrising import in_tanh_coordinates
from symgeo.singular.from_model.spans import Spans
from symgeo.singular.from_model.true_point import ModelAtTruth, TruePoint
from symgeo.singular.from_model.witnesses import are_independent, proved_sign
from symgeo.singular.variables import degree_bound

_MAX_DEGREE = 40


class Equations(NamedTuple):
    """The functions, with the simplest first; what they are; and whether the fibre is all of their zero set."""

    functions: list[sp.Expr]
    kind: str
    is_complete: bool = False


class System(NamedTuple):
    """Equations for the engine, in new variables that vanish at the worst point known."""

    functions: list[sp.Expr]
    variables: list[sp.Symbol]
    prior: sp.Expr
    boundaries: list[sp.Expr]

    def relaxations(self, fewest: sp.Expr) -> Iterator["System"]:
        """Yield systems with ever more of the equations. The last alone has the boundaries far from the origin."""
        origin, variables = dict.fromkeys(self.variables, sp.S.Zero), frozenset(self.variables)
        on_edge = sp.Tuple(*(gap for gap in self.boundaries if gap.xreplace(origin) == 0)).free_symbols
        near = [gap for gap in self.boundaries if gap.free_symbols <= on_edge]
        degrees = [degree_bound(function, variables) for function in self.functions]
        for count in range(1, len(degrees) + 1):
            if count == len(degrees) or (count >= fewest and degrees[count] != degrees[count - 1]):
                yield self._replace(functions=self.functions[:count], boundaries=near)
        if near != self.boundaries:
            yield self

    def resolved(self, budget: Budget) -> LearningCoefficient:
        """Return the least coefficient over the whole zero set."""
        region = [sp.Ge(boundary, 0, evaluate=False) for boundary in self.boundaries]
        return budget.resolve(
            self.functions, variables=self.variables, prior=self.prior, at="global", constraints=region
        )


def centred(equations: Equations, model: ModelAtTruth) -> System:
    """Probabilities and moments are also combined so as to vanish to high orders, as central moments do."""
    model, functions, _ = in_tanh_coordinates(model, equations.functions)
    truth, system = model.truth, sp.Tuple(*functions)
    point, others = dict(truth.point), sp.Tuple(model.prior, *(gap for gap in truth.boundaries if not gap.is_Symbol))
    for w in (w for w in truth.params if w in truth.boundaries and w not in truth.edges and not others.has(w)):
        powers = [node.exp for node in system.atoms(sp.Pow) if node.base == w and node.exp.is_Integer]
        if powers and not system.xreplace({w**k: sp.Dummy() for k in powers}).has(w):  # a variance, or a mean 1/rate
            step = math.gcd(*powers) * (-1 if max(powers) < 0 else 1)
            if step > 1 and not any(_keeps_from_zero(function, w) for function in system):
                continue  # a power is no coordinate at 0
            system, point[w] = system.xreplace({w**k: w ** (k / step) for k in powers}), point[w] ** step
    variables = list(sp.symbols(f"z:{len(point)}", real=True))
    shift = {w: z + (value if value.is_Rational else 0) for z, (w, value) in zip(variables, point.items(), strict=True)}
    functions = list(system.xreplace(shift))
    with suppress_refusal():  # they may not be polynomials
        if equations.kind in ("probabilities", "moments"):
            reduced = row_reduce([to_polynomial(function, variables) for function in functions])
            functions = [to_expression(poly, variables) for poly in reduced]
    return System(functions, variables, model.prior.xreplace(shift), [gap.xreplace(shift) for gap in truth.boundaries])


def _keeps_from_zero(function: sp.Expr, w: sp.Symbol) -> bool:
    return function.free_symbols == {w} and bool(proved_sign(function, {w: sp.S.Zero}))


def equations_of(model: ModelAtTruth) -> Equations | None:
    truth, density = model.truth, model.density

    def changes(functions: list[sp.Expr]) -> list[sp.Expr]:
        return [change for change in dict.fromkeys(map(truth.change, functions)) if change != 0]

    if (walsh := walsh_generators(density, truth)) is not None:
        return Equations(walsh, "Walsh coefficients", is_complete=True)
    listed = outcomes(density, truth, truth.variables)
    if listed is not None and all(probability.is_rational_function(*truth.params) for probability, _ in listed):
        return Equations(changes([probability for probability, _ in listed]), "probabilities", is_complete=True)
    if model.family.conditional is None and (moments := mean_and_covariance(density, truth)) is not None:
        return Equations(changes(moments), "means and covariances", is_complete=True)
    lists = [_coefficients(function, model) for function in natural_parameters(model)]
    if natural := [c for level in itertools.zip_longest(*lists) for c in level if c is not None]:
        return Equations(changes(natural), "coefficients of the natural parameters")
    if density.is_rational_function(*truth.params, *truth.variables):
        values = [density.xreplace(sample) for sample in _whole_numbers(truth)]
        return Equations(
            changes([value / truth.at_point(value) for value in values if truth.at_point(value)]), "values"
        )
    return Equations(changes(moments), "moments") if (moments := _moments(model)) else None


def _whole_numbers(truth: TruePoint) -> list[Point]:
    """Return values of x, which are small integers where the supports allow."""
    space = {x: s._replace(discrete=True) if s == Support(-sp.oo, sp.oo) else s for x, s in truth.space.items()}
    return sample_points(space, len(truth.params) + 1)


def natural_parameters(model: ModelAtTruth) -> list[sp.Expr]:
    """Return the natural parameters of the variables whose law, given the rest, is exponential."""
    truth, family = model.truth, model.family
    if any(end.free_symbols for support in truth.supports for end in support.ends):
        return []
    moving = model.density.as_independent(*truth.params, as_Add=False)[1]
    logarithm, natural = expanded_log(folded(moving), family.region), list[sp.Expr]()
    with precision():
        if not Spans(truth.space).sign(truth.at_point(model.density)):
            return []
    for y in reversed(truth.variables):
        if any(function.has(y) for function in natural):
            continue
        terms = weighted_terms(logarithm, [y], truth.params)
        terms = {unit: weight for unit, weight in terms.items() if unit != 1 and depends(unit * weight, truth.params)}
        if any(unit.free_symbols != {y} for unit in terms):
            continue
        if are_independent([sp.S.One, *terms], truth.samples):
            natural += terms.values()
    return list(_without_scale(natural, truth))


def _without_scale(natural: list[sp.Expr], truth: TruePoint) -> Iterator[sp.Expr]:
    """Divide by a precision, which is a natural parameter itself, so that ``mean/variance`` becomes the mean."""
    scales = [f for f in natural if not depends(f, truth.variables) and proved_sign(f, truth.point) and f.is_Mul]
    for function in natural:
        if scales and sp.denom(scales[0]).free_symbols and function not in scales:
            function = sp.Add(*(term / scales[0] for term in sp.Add.make_args(function)))
        yield function


def _coefficients(function: sp.Expr, model: ModelAtTruth) -> list[sp.Expr]:
    """Return the values at finite inputs, and the first Taylor coefficients at 0 in inputs where it is entire."""
    truth = model.truth
    inputs = [x for x in truth.variables if function.has(x)]
    if counts := tuple(x for x in inputs if truth.space[x].discrete):
        return [c for value, _ in outcomes(function, truth, counts) or () for c in _coefficients(value, model)]
    if not inputs:
        return [function]
    if any(kink.has(*inputs) for kink in function.atoms(sp.Abs, sp.Max, sp.Min)):
        return _on_each_side(function, inputs, truth)
    everywhere = dict.fromkeys(inputs, Support(-sp.oo, sp.oo))
    with precision():
        ranges = {w: Support(*model.family.domain[w][:2]) for w in truth.params}
        if not Spans(everywhere | ranges).is_regular(function, {}, inputs):
            return []
    if function.is_polynomial(*inputs):
        return list(function.as_poly(*inputs, domain=sp.EXRAW).coeffs())
    found: list[sp.Expr] = []
    for order in range(1, _MAX_DEGREE):
        atoms = Atoms()
        jet = ParameterSeries(atoms, inputs, order)(function)
        found = [atoms.expression(jet[powers]) for powers in sorted(jet, key=sum)]
        if len(found) >= len(function.free_symbols & {*truth.params}):
            break
    return found


def _on_each_side(function: sp.Expr, inputs: list[sp.Symbol], truth: TruePoint) -> list[sp.Expr]:
    """Return the coefficients of a function that is a polynomial on either side of 0, as ReLU units are."""
    x, distance, found = inputs[0], sp.Dummy(positive=True), list[sp.Expr]()
    function = function.replace(lambda node: isinstance(node, sp.Max | sp.Min), with_modulus)
    for side, end in zip((-1, 1), truth.space[x].ends, strict=True):
        part = function.xreplace({x: side * distance})
        if len(inputs) == 1 and (end.is_infinite or proved_sign(end) == side) and part.is_polynomial(distance):
            found += part.as_poly(distance, domain=sp.EXRAW).coeffs()
    return found


def _moments(model: ModelAtTruth) -> list[sp.Expr]:
    """Return as many moments as there are parameters, if those and their variances are rational everywhere."""
    truth, grades = model.truth, (1,) * len(model.truth.variables)
    powers: list[tuple[int, ...]] = []
    for degree in itertools.count(1):
        powers += monomials(grades, degree)
        if len(powers) >= len(truth.params):
            break
    products = [sp.Mul(*map(sp.Pow, truth.variables, k)) for k in powers]
    means = Expectations(model.family).of_each([*products, *(x ** (2 * degree) for x in truth.variables)])
    if any(mean.conditions for mean in means):
        return []
    values = [mean.value.xreplace(model.constants) for mean in means]
    return values[: len(products)] if all(value.is_rational_function(*truth.params) for value in values) else []
