"""Local coefficients of mixtures with spare components, where the arguments about their fibre give them too."""

import contextlib
from dataclasses import replace

from symgeo.algebra.sizes import TooLarge
from symgeo.runtime.deadline import Deadline, OutOfTime
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.budget import Budget
from symgeo.singular.from_model.comparison import compare
from symgeo.singular.from_model.fibre.classes import rank_with_spares
from symgeo.singular.from_model.fibre.mixtures import as_mixture, dirichlet_exponent, identifiability
from symgeo.singular.from_model.fibre.normals import MAX_SPARE_BY_SKEWNESS, normal_bounds, shared_variance_bound
from symgeo.singular.from_model.local import described, local_coefficient
from symgeo.singular.from_model.result import ModelCoefficient, regular, with_value
from symgeo.singular.from_model.true_point import ModelAtTruth

_SHARE_FOR_STRUCTURE, _SHARE_FOR_CERTIFICATE = 0.5, 0.2
_MAX_SECONDS_FOR_CERTIFICATE = 12
_NOTE = "With three or more spare components, the cumulants up to the fourth leave these bounds."
_STEP = "The structure of the mixture bounds the volume of its spare components from both sides."


def coefficient_near(model: ModelAtTruth, budget: Budget) -> ModelCoefficient:
    """Return the local coefficient. Where it is known, the clock decides only whether it has a certificate."""
    known = None
    with contextlib.suppress(OutOfTime, TooLarge):
        known = budget.share(_SHARE_FOR_STRUCTURE).call(_from_structure, model)
    if known is None:
        return local_coefficient(model, budget)
    seconds = min(_SHARE_FOR_CERTIFICATE * budget.deadline.left, _MAX_SECONDS_FOR_CERTIFICATE)
    aside = Budget(Deadline(seconds), budget.progress)
    if not known.exact:
        found = described(known, compare(model, aside, straighten=True), model)
        return replace(found, notes=(_NOTE,), _steps=(_STEP, *found._steps))
    found = local_coefficient(model, aside)
    return found if found.exact else replace(with_value(found, known), _steps=(_STEP, *found._steps))


def _from_structure(model: ModelAtTruth) -> LearningCoefficient | None:
    truth, mixture = model.truth, as_mixture(model.density, model.family)
    if mixture is None or dirichlet_exponent(mixture, model.prior) != 0 or not mixture.is_inside(truth):
        return None
    if (measure := mixture.measure(truth.point)) is None or not (spare := len(mixture.own) - len(measure)):
        return None
    if (rank := rank_with_spares(mixture, model, measure)) is not None:
        are_empty = sum(share in truth.edges for share in mixture.shares) == spare
        return regular(rank) if are_empty else None  # K is at most the squares of the changes in those parameters
    clusters = list((mixture.clusters(truth.point) or {}).values())
    kind = identifiability(mixture, model, len(measure)) if len(clusters) == len(measure) else None
    if kind == "shared variance" and len(measure) == 1 and spare <= MAX_SPARE_BY_SKEWNESS:
        return shared_variance_bound(1, spare)
    return normal_bounds(clusters) if kind == "normal" else None
