"""The learning coefficient of a model near one true parameter."""

from dataclasses import fields, replace
from typing import Any

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import suppress_refusal
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.activation import regions
from symgeo.singular.from_model.budget import Budget
from symgeo.singular.from_model.comparison import Comparison, compare
from symgeo.singular.from_model.result import ModelCoefficient, least, regular
from symgeo.singular.from_model.tails.domination import Doubt
from symgeo.singular.from_model.true_point import ModelAtTruth

_MAX_UNKNOWNS = 120
_SHARE_FOR_BOUND = 0.4


def local_coefficient(model: ModelAtTruth, budget: Budget) -> ModelCoefficient:
    """Return the coefficient near the model's point: the least over its regions of activation."""
    parts = regions(model)
    if len(parts) == 1:
        return _on_one_region(parts[0], budget, may_be_flat=False)
    model.require_numeric_prior("a density with kinks")
    results = [
        _on_one_region(part, budget.share(2 / (len(parts) - k + 1)), may_be_flat=True) for k, part in enumerate(parts)
    ]
    worst = least(results)
    step = f"The density has {len(parts)} regions of activation at the point. This is the worst of them."
    return replace(worst, fisher_rank=None, unidentifiable=(), _steps=(step, *worst._steps), _model=model)


def _on_one_region(model: ModelAtTruth, budget: Budget, *, may_be_flat: bool) -> ModelCoefficient:
    comparison = compare(model, budget, straighten=True)
    if comparison.doubt or comparison.ideal.pending:
        model.require_numeric_prior("a model that gets only bounds")
    if may_be_flat and not (comparison.generators or comparison.impossible or comparison.ideal.pending):
        found = regular(0)
    elif comparison.doubt is None:
        found = _threshold(comparison, budget)
    else:
        found = _with_doubt(comparison, comparison.doubt, budget)
    return described(found, comparison, model)


def described(found: LearningCoefficient, comparison: Comparison, model: ModelAtTruth) -> ModelCoefficient:
    """Add to a coefficient what lies behind it, in the user's symbols."""
    family = model.family
    return ModelCoefficient(
        **{field.name: getattr(found, field.name) for field in fields(found)},
        at={family.to_user(w): value for w, value in model.truth.point.items()},
        generators=tuple(family.to_user(g.xreplace(comparison.meanings)) for g in comparison.generators),
        fisher_rank=comparison.rank,
        unidentifiable=tuple(map(sp.ImmutableMatrix, comparison.kernel or ())),
        _steps=tuple(comparison.ideal.steps),
        _model=model,
    )


def _resolved(function: Any, model: ModelAtTruth, budget: Budget, **extra: Any) -> LearningCoefficient:
    return budget.resolve(model.for_user(function), **model.options, **extra)


def require_dependence(comparison: Comparison) -> None:
    if not (comparison.generators or comparison.impossible):
        raise SymgeoError("The density does not change with its parameters, so K is 0. Check the formula and params=.")


def _threshold(comparison: Comparison, budget: Budget) -> LearningCoefficient:
    if comparison.ideal.pending:
        return _from_incomplete(comparison, budget)
    require_dependence(comparison)
    return _resolved(comparison.function, comparison.model, budget)


def _from_incomplete(comparison: Comparison, budget: Budget) -> LearningCoefficient:
    """Bound the coefficient by cut series with unknown remainders, from low orders up. The bounds may meet."""
    model, (lower, upper, interrupted) = comparison.model, _rough_bounds(comparison, budget)
    for cuts in zip(*(task.truncations for task in comparison.ideal.pending), strict=False):
        generators, tail, unknowns = list(comparison.generators), [], []
        for cut in cuts:
            tail += (remainder := cut.remainder())
            for linear_form in cut.forms:
                unknowns += (fresh := [sp.Dummy(real=True) for _ in remainder])
                generators.append(cut.generator(linear_form) + sp.Add(*map(sp.Mul, fresh, remainder)))
        if interrupted or len(unknowns) > _MAX_UNKNOWNS or comparison.impossible:
            break
        if generators:
            share = budget.share(_SHARE_FOR_BOUND)
            found = _resolved(generators, model, share, tail=model.for_user(tail), unknowns=unknowns)
            if found.exact:
                return found
            lower, upper, interrupted = max(lower, found.bounds[0]), min(upper, found.bounds[1]), found.interrupted
    note = "No finite set of generators was proved complete. estimate_learning_coefficient(model, at=...) estimates it."
    return LearningCoefficient(None, None, (lower, upper), (note,), interrupted)


def _rough_bounds(comparison: Comparison, budget: Budget) -> tuple[sp.Expr, sp.Expr, bool]:
    """K is at least the squares of the known generators and of the regular directions, and at most |w - w0|**2."""
    model, lower, upper, results = comparison.model, sp.S.Zero, sp.oo, []
    if not comparison.impossible:
        offsets = list(map(model.truth.change, model.truth.params))
        results.append(_resolved(offsets, model, budget.share(_SHARE_FOR_BOUND)))
        upper = results[-1].bounds[1]
    if comparison.generators:
        results.append(_resolved(comparison.generators, model, budget.share(_SHARE_FOR_BOUND)))
        lower = results[-1].bounds[0]
    if comparison.rank is not None and model.prior.is_polynomial():
        lower = max(lower, sp.Rational(comparison.rank, 2))
    return lower, upper, any(result.interrupted for result in results)


def _with_doubt(comparison: Comparison, doubt: Doubt, budget: Budget) -> LearningCoefficient:
    """Take the lower bound from the generators, and the upper one from a function that is at least K."""
    found, upper = _threshold(comparison, budget.share(_SHARE_FOR_BOUND)), sp.oo
    if doubt.weights and not comparison.ideal.pending and not found.interrupted:
        with suppress_refusal():
            larger = _resolved(comparison.plus(doubt.weights), comparison.model, budget)
            if found.exact and (larger.value, larger.multiplicity) == tuple(found):
                return replace(found, _record=None)  # K lies between two functions, and a certificate covers only one
            upper = larger.bounds[1]
    note = f"K may be larger than the squares of the generators: {doubt.reason}."
    return LearningCoefficient(None, None, (found.bounds[0], upper), (*found.notes, note), found.interrupted)
