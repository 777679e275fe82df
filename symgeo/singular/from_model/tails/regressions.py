"""Normal and logistic regressions that are linear in fixed functions of the inputs need only the variances of those.

Given the inputs, K is at most a multiple of the squared change in the mean or in the log-odds, plus that in a variance.
That change is in the ideal for each input. It lies in a space of finite dimension, so its coordinates in a basis of the
space are in the ideal too.
"""

import sympy as sp

from symgeo.integration.support import Support
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.gaussian import precision_and_mean, root_near
from symgeo.singular.from_model.generators.inner_expressions import depends
from symgeo.singular.from_model.generators.series import is_analytic
from symgeo.singular.from_model.generators.terms import weighted_terms
from symgeo.singular.from_model.intervals import Modulus
from symgeo.singular.from_model.spans import Spans
from symgeo.singular.from_model.tails.envelopes import is_integrable, logarithm
from symgeo.singular.from_model.true_point import TruePoint


def is_tame_regression(density: sp.Expr, truth: TruePoint) -> bool:
    """Tell whether the density is such a regression, with inputs of a fixed law that gives finite variances."""
    for y in reversed(truth.variables):
        if (parts := _as_regression(density, y, truth)) is None:
            continue
        predictor, marginal = parts
        inputs = {x: support for x, support in truth.space.items() if x != y}
        terms, spans = weighted_terms(predictor, list(inputs), truth.params), Spans(inputs)
        is_linear = all(not depends(u, truth.params) and is_analytic(w, truth.point) for u, w in terms.items())
        if is_linear and Atoms().is_zero(truth.change(marginal)):
            measure = logarithm(truth.at_point(marginal), spans, {})
            return all(is_integrable(2 * sp.log(1 + Modulus(u)) + measure, (), spans, {}) for u in terms if u != 1)
    return False


def _as_regression(density: sp.Expr, y: sp.Symbol, truth: TruePoint) -> tuple[sp.Expr, sp.Expr] | None:
    """Return the mean or the log-odds of a response, and a constant multiple of the density of the other variables."""
    rest, own = density.as_independent(y, as_Add=False)
    if len(values := truth.space[y].values() or ()) == 2:
        first, second = (own.xreplace({y: value}) for value in values)
        odds = sp.powsimp(sp.factor(second / first))
        return (odds.exp, rest * sp.factor(first + second)) if isinstance(odds, sp.exp) else None
    factors = sp.Mul.make_args(own)
    if truth.space[y] != Support(-sp.oo, sp.oo) or not all(isinstance(factor, sp.exp) for factor in factors):
        return None
    exponent = sp.Add(*(factor.exp for factor in factors))
    if (parts := precision_and_mean(exponent, y, truth)) is None or not is_analytic(parts[0], truth.point):
        return None
    mean = sp.expand_mul(parts[1])
    return mean, rest * sp.exp(sp.expand(exponent.xreplace({y: mean}))) / root_near(parts[0], truth)
