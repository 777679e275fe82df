"""Pass from a function to inner expressions that have the same ideal.

If F = f(y, u_1, ..., u_k), and the derivatives of f in the u are independent functions of y, then F - F0 and the u - u0
generate one ideal. This takes a regression from its density to its mean, whatever the noise and the link.
"""

from collections.abc import Iterator

import sympy as sp
from flint import arb

from symgeo.algebra.balls import Balls, are_independent, precision, proved_sign
from symgeo.simplify.calculus import KINKS, differentiate
from symgeo.simplify.domain import Point
from symgeo.singular.from_model.generators.series import is_analytic
from symgeo.singular.from_model.generators.slots import depends, in_terms_of, layers, template
from symgeo.singular.from_model.generators.terms import weighted_terms
from symgeo.singular.from_model.true_point import TruePoint

_MAX_TRIED_DIRECTLY = 16


def stripped(function: sp.Expr, truth: TruePoint) -> sp.Expr:
    """Return the deepest single expression of which the function is a regular function."""
    slot = sp.Dummy(real=True)
    for inner in reversed(layers(function, truth.params)[1:]):
        formula = in_terms_of(function, {inner: slot}, truth.params)
        if not depends(formula, truth.params) and _is_immersion(formula, {slot: inner}, None, truth):
            return inner
    return function


def regular_contents(function: sp.Expr, truth: TruePoint, *, normalised: bool) -> list[sp.Expr] | None:
    """Return the inner expressions that are free of one observed variable, if the function is regular in them.

    The constant that makes a ``normalised`` function a density is determined by the others, and is left out.
    """
    present = [x for x in truth.variables if function.has(x)]
    if len(present) == 1:
        units = weighted_terms(function, present, truth.params)
        if sum(depends(unit, truth.params) for unit in units) > 1:
            return None  # a series gives a mixture simpler generators
    additive = _as_sum(function, truth)
    for response in reversed(present):
        if not any(end.has(response) for support in truth.supports for end in support.ends):
            formula, contents = template(additive, [response], truth.params)
            if _is_immersion(formula, contents, response, truth):
                varying = formula.as_independent(*truth.variables, as_Add=True)[1]
                droppable = normalised and additive != function
                return [
                    content
                    for slot, content in contents.items()
                    if varying.has(slot) or depends(content, truth.variables) or not droppable
                ]
    return None


def identified_params(function: sp.Expr, truth: TruePoint, *, normalised: bool) -> list[sp.Symbol] | None:
    """Return the function's parameters, if its derivatives in them are proved to be linearly independent.

    The constant of a ``normalised`` function need not be looked at, if they are independent of the function too.
    """
    if normalised:
        function = function.as_independent(*truth.variables, as_Add=False)[1]
    params = [w for w in truth.params if function.has(w)]
    if len(params) > _MAX_TRIED_DIRECTLY or not is_analytic(function, truth.point):
        return None
    columns = [differentiate(function, w) for w in params] + [function] * normalised
    repeats = 3 if normalised and any(support.discrete for support in truth.supports) else 1
    samples = truth.first_samples(repeats * len(columns) + 6)
    rows = (list(map(Balls({**truth.point, **sample}), columns)) for sample in samples)
    with precision():
        return params if are_independent(rows, len(columns)) else None


def _as_sum(function: sp.Expr, truth: TruePoint) -> sp.Expr:
    """Take the logarithm of a product that is not zero, which leaves its ideal as it is."""
    terms = []
    for factor in sp.Mul.make_args(function):
        base, exponent = factor.as_base_exp()
        if not depends(factor, truth.params) and not factor.has(*KINKS):
            continue  # such a factor has isolated zeros at most
        sides = {proved_sign(base, {**truth.point, **sample}) for sample in _distinct_samples(base, truth)}
        if sides not in ({1}, {-1}) or (base is function and not function.is_Function):
            return function
        terms.append(exponent * sp.log(sides.pop() * base))
    return sp.Add(*terms)


def _distinct_samples(expr: sp.Basic, truth: TruePoint, besides: sp.Symbol | None = None) -> list[Point]:
    used = [x for x in truth.variables if x != besides and expr.has(x)]
    return list({tuple(sample[x] for x in used): sample for sample in truth.samples}.values())


def _is_immersion(
    formula: sp.Expr, contents: dict[sp.Dummy, sp.Expr], response: sp.Symbol | None, truth: TruePoint
) -> bool:
    """Tell whether the derivatives in the slots are independent functions of the response, at every sample of x."""
    if not is_analytic(formula, {slot: truth.at_point(content) for slot, content in contents.items()}):
        return False
    slopes = [differentiate(formula, slot) for slot in contents]

    def rows(sample: Point) -> Iterator[list[arb]]:
        for varied in [{}] if response is None else truth.alone(response, sample).first_samples(8 + 2 * len(slopes)):
            yield list(map(Balls({**truth.point, **contents, **sample, **varied}), slopes))

    samples = _distinct_samples(sp.Tuple(formula, *contents.values()), truth, response)
    with precision():
        return all(are_independent(rows(sample), len(slopes)) for sample in samples)
