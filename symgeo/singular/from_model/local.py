"""The learning coefficient of a model near one true parameter."""

from dataclasses import fields, replace
from typing import Any

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import Deadline, suppress_refusal
from symgeo.singular.coefficient.learning_coefficient import resolve
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.activation import regions
from symgeo.singular.from_model.comparison import Comparison, compare
from symgeo.singular.from_model.result import ModelCoefficient, least, regular
from symgeo.singular.from_model.tails.domination import Doubt
from symgeo.singular.from_model.true_point import ModelAtTruth

_MAX_UNKNOWNS = 120


def local_coefficient(model: ModelAtTruth, deadline: Deadline, progress: bool | None = False) -> ModelCoefficient:
    """Return the coefficient near the model's point: the least over its regions of activation."""
    parts = regions(model)
    if len(parts) == 1:
        return _on_one_region(parts[0], deadline, progress, may_be_flat=False)
    model.require_numeric_prior("a density with kinks")
    results = [
        _on_one_region(part, deadline.within(2 * deadline.left / (len(parts) - k + 1)), progress, may_be_flat=True)
        for k, part in enumerate(parts)
    ]
    worst = least(results)
    step = f"The density has {len(parts)} regions of activation at the point. This is the worst of them."
    return replace(worst, fisher_rank=None, unidentifiable=(), _steps=(step, *worst._steps), _model=model)


def _on_one_region(
    model: ModelAtTruth, deadline: Deadline, progress: bool | None, *, may_be_flat: bool
) -> ModelCoefficient:
    comparison, family = compare(model, deadline, straighten=True), model.family
    engine = Engine(comparison.model, deadline, progress)
    if comparison.doubt or comparison.ideal.pending:
        model.require_numeric_prior("a model that gets only bounds")
    if may_be_flat and not (comparison.generators or comparison.impossible or comparison.ideal.pending):
        found = regular(0)
    elif comparison.doubt is None:
        found = _threshold(comparison, engine, 1.0)
    else:
        found = _with_doubt(comparison, comparison.doubt, engine)
    return ModelCoefficient(
        **{field.name: getattr(found, field.name) for field in fields(found)},
        at={family.to_user(w): value for w, value in model.truth.point.items()},
        generators=tuple(family.to_user(g.xreplace(comparison.meanings)) for g in comparison.generators),
        fisher_rank=comparison.rank,
        unidentifiable=tuple(map(sp.ImmutableMatrix, comparison.kernel or ())),
        _steps=tuple(comparison.ideal.steps),
        _model=model,
    )


class Engine:
    """Resolves functions of the parameters at the model's point, in the user's symbols and within one deadline."""

    def __init__(self, model: ModelAtTruth, deadline: Deadline, progress: bool | None) -> None:
        self.model, self.deadline, self._progress = model, deadline, progress
        self.options = {
            "variables": self.for_user(list(model.truth.params)),
            "at": {self.for_user(w): value for w, value in model.truth.point.items()},
            "prior": self.for_user(model.prior),
            "constraints": [sp.Ge(edge, 0, evaluate=False) for edge in self.for_user(model.truth.edges)],
        }

    def for_user(self, value: Any) -> Any:
        return list(map(self.for_user, value)) if isinstance(value, list) else self.model.family.to_user(value)

    def resolve(self, function: Any, share: float, **extra: Any) -> LearningCoefficient:
        limits: dict[str, Any] = {"timeout": share * self.deadline.left, "progress": self._progress}
        return resolve(self.for_user(function), **(self.options | limits | extra))


def require_dependence(comparison: Comparison) -> None:
    if not (comparison.generators or comparison.impossible):
        raise SymgeoError("The density does not change with its parameters, so K is 0. Check the formula and params=.")


def _threshold(comparison: Comparison, engine: Engine, share: float) -> LearningCoefficient:
    if comparison.ideal.pending:
        return _from_incomplete(comparison, engine, share / 3)
    require_dependence(comparison)
    return engine.resolve(comparison.function, share)


def _from_incomplete(comparison: Comparison, engine: Engine, share: float) -> LearningCoefficient:
    """Bound the coefficient by cut series with unknown remainders, from low orders up. The bounds may meet."""
    lower, upper, interrupted = _rough_bounds(comparison, engine, share)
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
            found = engine.resolve(generators, share, tail=engine.for_user(tail), unknowns=unknowns)
            if found.exact:
                return found
            lower, upper, interrupted = max(lower, found.bounds[0]), min(upper, found.bounds[1]), found.interrupted
    note = "No finite set of generators was proved complete. estimate_learning_coefficient(model, at=...) estimates it."
    return LearningCoefficient(None, None, (lower, upper), (note,), interrupted)


def _rough_bounds(comparison: Comparison, engine: Engine, share: float) -> tuple[sp.Expr, sp.Expr, bool]:
    """K is at least the squares of the known generators and of the regular directions, and at most |w - w0|**2."""
    model, lower, upper, results = engine.model, sp.S.Zero, sp.oo, []
    if not comparison.impossible:
        results.append(engine.resolve([model.truth.change(w) for w in model.truth.params], share))
        upper = results[-1].bounds[1]
    if comparison.generators:
        results.append(engine.resolve(comparison.generators, share))
        lower = results[-1].bounds[0]
    if comparison.rank is not None and model.prior.is_polynomial():
        lower = max(lower, sp.Rational(comparison.rank, 2))
    return lower, upper, any(result.interrupted for result in results)


def _with_doubt(comparison: Comparison, doubt: Doubt, engine: Engine) -> LearningCoefficient:
    """Take the lower bound from the generators, and the upper one from a function that is at least K."""
    found, upper = _threshold(comparison, engine, 0.5), sp.oo
    if doubt.weights and not comparison.ideal.pending and not found.interrupted:
        with suppress_refusal():
            upper = engine.resolve(comparison.plus(doubt.weights), 1.0).bounds[1]
    note = f"K may be larger than the squares of the generators: {doubt.reason}."
    return LearningCoefficient(None, None, (found.bounds[0], upper), (*found.notes, note), found.interrupted)
