"""The learning coefficient and the standard form of a model at a true parameter."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from symgeo.algebra.mpmath_precision import keeping_precision
from symgeo.errors import SymgeoError
from symgeo.families.family import Family
from symgeo.reading.types import ExprLike, PointLike
from symgeo.runtime.deadline import Deadline, OutOfTime, read_timeout
from symgeo.simplify.domain import Point
from symgeo.singular.charts import standard_form as form
from symgeo.singular.from_model import kullback_leibler
from symgeo.singular.from_model.activation import regions
from symgeo.singular.from_model.budget import Budget, within_timeout
from symgeo.singular.from_model.comparison import compare
from symgeo.singular.from_model.curves import curve_generators
from symgeo.singular.from_model.fibre.minimum import global_coefficient
from symgeo.singular.from_model.fibre.spare_components import coefficient_near
from symgeo.singular.from_model.local import require_dependence
from symgeo.singular.from_model.result import ModelCoefficient, Scope, read_order, read_scope
from symgeo.singular.from_model.rounding import require_clear_of_rounding, rounding_of
from symgeo.singular.from_model.true_point import ModelAtTruth, read_model_at_truth


@keeping_precision()
def resolve_model(
    family: Family,
    at: PointLike,
    *,
    scope: Scope = "local",
    prior: ExprLike = 1,
    timeout: float | None = 60,
    order: int = 4,
    progress: bool | None = False,
) -> ModelCoefficient:
    """Do the work of `Model.learning_coefficient`, but give no warning for bounds."""
    order, seconds, scope = read_order(order), read_timeout(timeout), read_scope(scope)
    model = read_model_at_truth(family, at, prior)
    deadline = Deadline(seconds)
    result = replace(coefficient(model, scope, seconds, progress), _order=order)

    def result_at(point: Point) -> ModelCoefficient:
        named = {symbol.name: value for symbol, value in (model.constants | point).items()}
        return coefficient(read_model_at_truth(family, named, prior), scope, deadline.left, progress)

    if rounding := rounding_of(at):
        require_clear_of_rounding(result, model.truth, rounding, result_at)
    return result


def coefficient(
    model: ModelAtTruth, scope: Scope, seconds: float, progress: bool | None = False, hints: Sequence[Point] = ()
) -> ModelCoefficient:
    """Return the coefficient near the point or over its fibre. The ``hints`` are other points of that."""
    find = partial(global_coefficient, model, hints) if scope == "global" else partial(coefficient_near, model)
    return within_timeout(find, seconds, progress)


@keeping_precision()
def standard_form(
    family: Family, at: PointLike, *, prior: ExprLike = 1, timeout: float | None = 60
) -> form.StandardForm:
    """Do the work of `Model.standard_form`."""
    model, *others = regions(read_model_at_truth(family, at, prior))
    if others:
        raise SymgeoError("The density has a kink at this point, so K has no standard form. Call learning_coefficient.")
    budget = Budget(Deadline(read_timeout(timeout)), is_shared=False)
    comparison, options = compare(model, budget, straighten=False), model.options
    if budget.expired:
        raise OutOfTime
    if comparison.doubt or comparison.ideal.pending:
        reason = comparison.doubt.reason if comparison.doubt else "no finite set of generators was proved complete"
        raise SymgeoError(f"There is no standard form to give: {reason}. Call learning_coefficient for bounds.")
    require_dependence(comparison)
    if comparison.kernel == [] and not model.truth.edges:
        parts = kullback_leibler.hessian, kullback_leibler.whole
        fisher, K = (model.for_user(budget.call(part, model)) for part in parts)
        return form.regular_form(K, options["at"], fisher, prior=options["prior"], timeout=budget.deadline.left)
    function = comparison.function
    if comparison.kernel and len(comparison.kernel) == 1:
        function = (
            budget.call(curve_generators, comparison.generators, model.truth.point, comparison.kernel[0]) or function
        )
    return form.standard_form(model.for_user(function), **options, timeout=budget.deadline.left)
