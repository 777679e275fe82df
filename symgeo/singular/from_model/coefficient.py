"""The learning coefficient and the standard form of a model at a true parameter."""

from dataclasses import replace

from symgeo.algebra.mpmath_precision import keeping_precision
from symgeo.errors import SymgeoError
from symgeo.families.family import Family
from symgeo.reading.types import ExprLike, PointLike
from symgeo.runtime.deadline import Deadline, call_with_limit, read_timeout
from symgeo.singular.charts import standard_form as form
from symgeo.singular.from_model import divergence
from symgeo.singular.from_model.activation import regions
from symgeo.singular.from_model.comparison import compare
from symgeo.singular.from_model.curves import curve_generators
from symgeo.singular.from_model.fibre.minimum import global_coefficient
from symgeo.singular.from_model.fibre.spares import coefficient_near
from symgeo.singular.from_model.local import Engine, require_dependence
from symgeo.singular.from_model.result import ModelCoefficient, Scope, read_order, read_scope
from symgeo.singular.from_model.rounding import has_floats, require_clear_of_rounding
from symgeo.singular.from_model.true_point import read_model_at_truth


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
    order, deadline = read_order(order), Deadline(read_timeout(timeout))
    model = read_model_at_truth(family, at, prior)
    find = global_coefficient if read_scope(scope) == "global" else coefficient_near
    result = replace(find(model, deadline, progress), _order=order)
    if has_floats(at):
        require_clear_of_rounding(result)
    return result


@keeping_precision()
def standard_form(
    family: Family, at: PointLike, *, prior: ExprLike = 1, timeout: float | None = 60
) -> form.StandardForm:
    """Do the work of `Model.standard_form`."""
    model, *others = regions(read_model_at_truth(family, at, prior))
    if others:
        raise SymgeoError("The density has a kink at this point, so K has no standard form. Call learning_coefficient.")
    engine = Engine(model, Deadline(read_timeout(timeout)), False)
    comparison, options = compare(model, engine.deadline, straighten=False), engine.options
    if comparison.doubt or comparison.ideal.pending:
        reason = comparison.doubt.reason if comparison.doubt else "no finite set of generators was proved complete"
        raise SymgeoError(f"There is no standard form to give: {reason}. Call learning_coefficient for bounds.")
    require_dependence(comparison)
    if comparison.kernel == [] and not model.truth.edges:
        fisher = engine.for_user(call_with_limit(engine.deadline.left, divergence.hessian, model))
        K = engine.for_user(call_with_limit(engine.deadline.left, divergence.whole, model))
        return form.regular_form(K, options["at"], fisher, prior=options["prior"], timeout=engine.deadline.left)
    function = comparison.function
    if comparison.kernel and len(comparison.kernel) == 1:
        problem = comparison.generators, model.truth.point, comparison.kernel[0]
        function = call_with_limit(engine.deadline.left, curve_generators, *problem) or function
    return form.standard_form(engine.for_user(function), **options, timeout=engine.deadline.left)
