"""Pass from a function to inner expressions that have the same ideal.

If F = f(y, u_1, ..., u_k), and the derivatives of f in the u are independent functions of y, then F - F0 and the u - u0
generate one ideal. This takes a regression from its density to its mean, whatever the noise and the link.
"""

import itertools
from collections.abc import Iterator

import sympy as sp

from symgeo.algebra.flint_precision import precision
from symgeo.families.probing import sample_points
from symgeo.integration.support import Support
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.domain import Point
from symgeo.singular.from_model.cells import outcomes
from symgeo.singular.from_model.generators.inner_expressions import depends, in_terms_of, layers, template
from symgeo.singular.from_model.generators.series import is_analytic
from symgeo.singular.from_model.generators.terms import weighted_terms
from symgeo.singular.from_model.spans import Spans
from symgeo.singular.from_model.true_point import TruePoint
from symgeo.singular.from_model.witnesses import are_independent, proved_sign

_MAX_TRIED_DIRECTLY = 16
_TRIES = 6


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
    return params if are_independent(columns, (truth.point | sample for sample in samples)) else None


def _as_sum(function: sp.Expr, truth: TruePoint) -> sp.Expr:
    """Take the logarithm of a product, which leaves its ideal as it is where no factor is zero."""
    terms = []
    for factor in sp.Mul.make_args(function):
        base, exponent = factor.as_base_exp()
        sides = {proved_sign(base, {**truth.point, **sample}) for sample in truth.samples[:_TRIES]}
        if not depends(factor, truth.params) and _is_rarely_zero(factor, truth):
            continue
        if (
            not depends(factor, truth.params)
            or sides not in ({1}, {-1})
            or (base is function and not function.is_Function)
        ):
            return function
        terms.append(exponent * sp.log(sides.pop() * base))
    return sp.Add(*terms)


def _is_rarely_zero(factor: sp.Expr, truth: TruePoint) -> bool:
    """Tell whether a function of x alone is proved to vanish on a null set at most."""
    with precision():
        spans = Spans(truth.space)
        if spans.sign(factor):
            return True
        used = spans.variables_of(factor)
        if any(truth.space[x].discrete for x in used) or not spans.is_regular(factor, {}, used):
            return False
    return any(proved_sign(factor, sample) for sample in truth.samples[:_TRIES])


def _is_immersion(
    formula: sp.Expr, contents: dict[sp.Dummy, sp.Expr], response: sp.Symbol | None, truth: TruePoint
) -> bool:
    """Tell whether the derivatives in the slots are proved independent, at each x that the contents depend on.

    Along a continuous variable in which they are analytic, one value shows it for a dense set, and that is enough.
    Other variables are listed, or else a determinant is proved never to vanish.
    """
    centre = {slot: truth.at_point(content) for slot, content in contents.items()}
    if not is_analytic(formula, centre):
        return False
    slopes = sp.Tuple(*(differentiate(formula, slot).xreplace(centre) for slot in contents))
    tied = {x for y, s in truth.space.items() for end in s.ends if end.free_symbols for x in (y, *end.free_symbols)}
    inputs = [x for x in truth.variables if x in tied or any(content.has(x) for content in contents.values())]
    if not _has_witness(slopes, response, truth):
        return False
    with precision():
        continuous = [x for x in inputs if not truth.space[x].discrete]
        is_smooth = not slopes.has(*continuous) or Spans(truth.space).is_regular(slopes, {}, continuous)
    every = tuple(
        x for x in inputs if (slopes.has(x) or x in tied) and x != response and not (is_smooth and x in continuous)
    )
    if not every:
        return True
    if (listed := outcomes(slopes, truth, every)) is not None:
        return all(_has_witness(at_value, response, where) for at_value, where in listed)
    return not tied and _has_nonzero_minor(slopes, list(centre.values()), every, inputs, truth)


def _has_witness(slopes: sp.Tuple, response: sp.Symbol | None, truth: TruePoint) -> bool:
    """Tell whether the slopes are independent functions of the response, at some value of the other variables."""

    def varied(sample: Point) -> Iterator[Point]:
        space = {y: support.replaced(sample) for y, support in truth.space.items() if y == response}
        responses = sample_points(space, 8 + 2 * len(slopes) if space else 1)
        return filter(truth.is_witness, (sample | values for values in responses))

    return any(are_independent(slopes, varied(sample)) for sample in truth.samples[:_TRIES])


def _has_nonzero_minor(
    slopes: sp.Tuple, centres: list[sp.Expr], every: tuple[sp.Symbol, ...], inputs: list[sp.Symbol], truth: TruePoint
) -> bool:
    """Look for values of the responses at which the slopes have a determinant that is not zero for any x."""
    responses = [y for y in truth.variables if y not in inputs]
    on_line = [y for y in responses if truth.space[y] == Support(-sp.oo, sp.oo)]
    others = {x: truth.samples[0][x] for x in inputs if x not in every}
    shifts = [sp.S.Zero, *(side * centre for centre in centres for side in (1, -1) if on_line)]
    for shift, first in itertools.product(shifts, range(2)):
        rows = [
            slopes.xreplace({y: sample[y] + (shift if y in on_line else 0) for y in responses}).xreplace(others)
            for sample in truth.samples[first : first + len(slopes)]
        ]
        minor = sp.factor_terms(sp.expand_mul(sp.Matrix(rows).det(method="berkowitz"))) if len(rows) > 1 else rows[0][0]
        with precision():
            spans = Spans(truth.space)
            if spans.sign(minor) and spans.is_regular(sp.Tuple(*rows), {}):
                return True
    return False
