"""A model's own K, and its Taylor expansion about the true parameter."""

from dataclasses import replace
from typing import Any

import sympy as sp

from symgeo.families.expectations import Expectations, is_closed
from symgeo.integration.checking import nested
from symgeo.quadrature.evaluation import evaluate
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.domain import Domain
from symgeo.singular.from_model.generators.atoms import Atoms
from symgeo.singular.from_model.generators.inner_expressions import depends
from symgeo.singular.from_model.generators.series import ParameterSeries, Powers, require_analytic
from symgeo.singular.from_model.generators.terms import weighted_terms
from symgeo.singular.from_model.true_point import ModelAtTruth


def _under_truth(model: ModelAtTruth) -> Expectations:
    truth, family = model.truth, model.family
    fixed: dict[str, Any] = {"params": (), "constants": (), "domain": Domain(), "user_symbols": family.variables}
    return Expectations(replace(family, density=truth.at_point(model.density), supports=truth.supports, **fixed))


def whole(model: ModelAtTruth) -> sp.Expr:
    """Return K itself. A part with no closed form is an Integral or a Sum."""
    truth = model.truth
    log_density = model.log_density
    terms = weighted_terms(truth.at_point(log_density) - log_density, truth.variables, truth.params)
    fixed = [unit for unit in terms if not depends(unit, truth.params)]
    means = {unit: mean.value for unit, mean in zip(fixed, _under_truth(model).of_each(fixed), strict=True)}
    rest = sp.Add(*(weight * unit for unit, weight in terms.items() if unit not in means))
    left = nested(rest * truth.at_point(model.density), truth.space) if rest != 0 else rest
    return sp.Add(left, *(terms[unit] * mean for unit, mean in means.items()))


def _coefficients(model: ModelAtTruth, order: int) -> dict[Powers, sp.Expr]:
    """Return the Taylor coefficients of K = -E[log(p/p0)]. Those with no closed form hold an Integral or a Sum."""
    truth, log_density, atoms = model.truth, model.log_density, Atoms()
    require_analytic(log_density, truth.point)
    offsets = [sp.Dummy(real=True) for _ in truth.params]
    shift = {w: truth.point[w] + offset for w, offset in zip(truth.params, offsets, strict=True)}
    jet = ParameterSeries(atoms, offsets, order)(log_density.xreplace(shift))
    # The score has mean zero, so the series starts at degree 2.
    parts = {
        powers: [term.as_independent(*truth.variables, as_Add=False) for term in sp.Add.make_args(atoms.expression(c))]
        for powers, c in jet.items()
        if sum(powers) > 1
    }
    functions = list(dict.fromkeys(function for terms in parts.values() for _, function in terms))
    means = dict(zip(functions, _under_truth(model).of_each(functions), strict=True))
    return {powers: -sp.Add(*(c * means[f].value for c, f in terms)) for powers, terms in parts.items()}


def _in_numbers(values: dict[Powers, sp.Expr]) -> dict[Powers, sp.Expr]:
    """Put numbers for the coefficients that have no closed form."""
    left = [powers for powers, value in values.items() if not is_closed(value)]
    estimates = evaluate([values[powers] for powers in left], {}) if left else []
    return {**values, **{powers: estimate.value for powers, estimate in zip(left, estimates, strict=True)}}


def taylor_polynomial(model: ModelAtTruth, order: int) -> sp.Expr:
    offsets = [w - value for w, value in model.truth.point.items()]
    values = _in_numbers(_coefficients(model, order))
    return sp.Add(*(sp.Mul(sp.expand(c), *map(sp.Pow, offsets, powers)) for powers, c in values.items()))


def hessian(model: ModelAtTruth) -> sp.Matrix:
    """Return the Fisher matrix."""
    truth, log_density = model.truth, model.log_density
    scores = sp.Matrix([truth.at_point(differentiate(log_density, w)) for w in truth.params])
    means = _under_truth(model).of_each(list(scores * scores.T))
    return sp.Matrix(len(scores), len(scores), [mean.value for mean in means])
