"""Read the coefficient of one model at a truth in another, and never take a local value for the global one unasked."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeAlias

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.errors import SymgeoError
from symgeo.model import Model, family_of
from symgeo.reading.expressions import read_expression, read_expressions
from symgeo.reading.types import ExprLike, PointLike
from symgeo.runtime.deadline import Deadline, suppress_refusal
from symgeo.singular.charts.standard_form import StandardForm
from symgeo.singular.coefficient.learning_coefficient import resolve
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.coefficient import coefficient
from symgeo.singular.from_model.result import ModelCoefficient, Scope, least, regular
from symgeo.singular.from_model.true_point import read_model_at_truth
from symgeo.singular.monte_carlo.estimate import EstimatedCoefficient

CoefficientLike: TypeAlias = ExprLike | LearningCoefficient | StandardForm | Sequence[Model | PointLike | ExprLike]
"""A K, a result, a pair (lambda, m), or ``(model, at, ...)``."""


def as_result(given: Any, what: str) -> LearningCoefficient:
    """Read a result that is proved, or a pair that the user vouches for."""
    if isinstance(given, EstimatedCoefficient):
        raise SymgeoError(f"Cannot use an estimate as {what}. To use its numbers all the same, pass (lambda, m).")
    if isinstance(given, LearningCoefficient):
        return given
    pair = [given.learning_coefficient, given.multiplicity] if isinstance(given, StandardForm) else given
    pair = read_expressions(pair, what=what) if isinstance(pair, tuple | list) else []
    if len(pair) != 2 or not (pair[1].is_Integer and pair[1] > 0 and pair[0].is_number and sign_of(pair[0]) in (0, 1)):
        raise SymgeoError(f"Cannot use {given!r} as {what}. Give a proved result, or (lambda, m) such as ('3/4', 1).")
    return LearningCoefficient(pair[0], int(pair[1]), (pair[0], pair[0]))


def coefficient_of(entry: Any, scope: Scope, seconds: float, what: str) -> LearningCoefficient:
    if isinstance(entry, tuple | list) and len(entry) > 1 and isinstance(entry[0], Model):
        model, *others = (read_model_at_truth(family_of(entry[0]), at, 1) for at in entry[1:])
        if scope == "local":
            return least([coefficient(each, scope, seconds) for each in (model, *others)])
        return coefficient(model, scope, seconds, hints=[other.truth.point for other in others])
    if isinstance(entry, str | sp.Expr | int):
        if (K := read_expression(entry, what=what)) == 0:
            return regular(0)
        at = "global" if scope == "global" and K.xreplace(dict.fromkeys(K.free_symbols, sp.S.Zero)) != 0 else None
        deadline, is_final = Deadline(seconds), scope == "local" or at == "global"  # else it is only an upper bound
        entry = resolve(K, at=at, timeout=seconds if is_final else seconds / 2) if K.free_symbols else K
        seconds = deadline.left
    result = as_result(entry, what)
    if sp.Tuple(*result.bounds).free_symbols:
        raise SymgeoError(f"Cannot use {what}, which depends on symbols. Put in numbers for them.")
    if scope == "local":
        return result
    if isinstance(entry, StandardForm) and entry.centre is not None:
        return _at_most(result.bounds[1])
    if isinstance(result, ModelCoefficient):
        return result if result.scope == "global" else coefficient(result._model, scope, seconds)
    if result._record is None or (problem := result._proof().statement).point is None:
        return result
    return _over_zero_set(problem, result.bounds[1], seconds)


@lru_cache(maxsize=1_000)  # one table of results often scores many samples
def _over_zero_set(problem: Statement, at_most: sp.Expr, seconds: float) -> LearningCoefficient:
    """Solve the problem behind a local result again, on the whole zero set of its K."""
    function = list(problem.function) if isinstance(problem.function, tuple) else problem.function
    region = [*(side > 0 for side in problem.positive), *(side >= 0 for side in problem.nonnegative)]
    with suppress_refusal():  # K may be no rational function
        options: dict[str, Any] = {"prior": problem.prior, "constraints": region, "timeout": seconds}
        found = resolve(function, list(problem.variables), at="global", **options)
        if found.interrupted:
            raise KeyboardInterrupt
        return found if found.exact else replace(found, bounds=(found.bounds[0], min(found.bounds[1], at_most)))
    return _at_most(at_most)


def _at_most(local: sp.Expr) -> LearningCoefficient:
    return LearningCoefficient(None, None, (sp.S.Zero, local), ("Only a local value is known.",))
