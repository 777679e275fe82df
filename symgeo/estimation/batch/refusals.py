"""Tell a user why the likelihood has no maximum, from where the search ended."""

import math

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.batch.inference import NEARLY_SINGULAR, describe_heading
from symgeo.estimation.batch.surfaces import contacts, walls_of
from symgeo.estimation.likelihood.jets import is_well_conditioned
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood

_COLLINEAR = 1e-10  # the least eigenvalue of the information, scaled to a unit diagonal
_LOST_DIGITS = 1e-3  # the rounding error of one row's log-density
_VAST = 1e75  # its fourth power overflows
_CERTAIN = -1e-3  # the log-likelihood of discrete data that are predicted without error


def may_be_collinear(optimum: LocalMaximum) -> bool:
    return optimum.outcome != "maximum" or not is_well_conditioned(optimum.jet.information, _COLLINEAR)


def has_lost_digits(batch: Batch, optimum: LocalMaximum) -> bool:
    return batch.evaluate(optimum.point)[1] > _LOST_DIGITS * batch.total


def _require_moderate_sizes(batch: Batch) -> None:
    """Without a regular maximum, overflow is the first suspect, since it would fake every other cause."""
    for name, column in zip(batch.likelihood.column_names, batch.data, strict=True):
        if (size := np.abs(column).max()) > _VAST or 0 < size < 1 / _VAST:
            raise SymgeoError(
                f"No maximum was found. {name} reaches the size {size:.3g}, whose powers in the derivatives of the "
                f"likelihood are beyond the range of floats. Give {name} in units that bring it nearer to 1, or "
                "correct that value if it is an error."
            )


def require_maximum(likelihood: ModelLikelihood, batch: Batch, optimum: LocalMaximum, unique: bool) -> None:
    if not (may_be_collinear(optimum) or has_lost_digits(batch, optimum)):
        return
    _require_moderate_sizes(batch)
    heading = describe_heading(batch, optimum)
    moving = f" as {heading}" if heading else f" in {', '.join(likelihood.names)}"
    if optimum.value == -math.inf:
        raise SymgeoError(
            f"No values of {', '.join(likelihood.names)} were found at which every observation is possible. Check the "
            "data against the model's support and domain, or give such values with initial=."
        )
    continuous = not all(support.discrete for support in likelihood.family.supports)
    responses = batch.data[: len(likelihood.family.variables)]
    constant = continuous and batch.observed is batch and not np.ptp(responses, axis=1).any()
    if optimum.cause == "spike" or (constant and may_be_collinear(optimum)):
        edges = [c.surface.expr for c in contacts(batch, optimum.point, walls_of(likelihood)) if c.surface.is_margin]
        cause = (
            f" where the edge of the support, {edges[0]} = 0, meets an observation, and has no interior maximum. Give "
            "the threshold a value with model.fix()"
            if edges and not constant
            else f"{moving}. The data are constant, or the model fits some of them exactly. Use a smaller model"
        )
        raise SymgeoError(
            f"The likelihood has no maximum: it grows without bound{cause}. If the data were rounded, give each row as "
            "the interval that it stands for, with upper=."
        )
    if unique and has_lost_digits(batch, optimum):
        raise SymgeoError(
            f"The terms of the log-density cancel beyond the digits of floats{moving}, so no maximum can be located. "
            "If the data vary little beside their size, fit a model with a location, or shift them."
        )
    if not unique or optimum.outcome == "maximum":
        return
    runs_free = any(
        sign and not bounded for sign, bounded in zip(optimum.heading, likelihood.coordinates.bounded, strict=False)
    )
    if not continuous or not batch.observed.data.size:
        certain = len(optimum.point) > 1 and batch.log_likelihood(optimum.point) > _CERTAIN
        if certain or (runs_free and optimum.outcome == "edge"):
            raise SymgeoError(
                f"The likelihood has no maximum, but keeps rising{moving}. The data are separated: the model can "
                "predict some outcomes with certainty. More data, or fewer parameters, would give a maximum. "
                "unique=False returns a point near the limit."
            )
    # A top that seemed flat, although the information is regular, is a narrow valley with some way still to go.
    is_smooth = not (likelihood.kinks or contacts(batch, optimum.point, walls_of(likelihood)))
    is_false_ridge = is_smooth and is_well_conditioned(optimum.jet.information, NEARLY_SINGULAR)
    if optimum.outcome == "lost" and (optimum.cause is None or is_false_ridge):
        raise SymgeoError(
            f"No maximum was found: the likelihood was still rising{moving}. The data may call for a limit of this "
            "model, or for fewer parameters. If you know where a maximum lies, give initial=."
        )
