"""The maximum-likelihood fit of data that are at hand."""

import math
import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symgeo.errors import SymgeoError, SymgeoWarning
from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.batch.inference import NEARLY_SINGULAR, describe_heading, infer
from symgeo.estimation.batch.orthogonal import orthogonalised
from symgeo.estimation.batch.result import Fit
from symgeo.estimation.batch.search import maximise
from symgeo.estimation.batch.surfaces import contacts, walls_of
from symgeo.estimation.likelihood.jets import is_well_conditioned
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood, likelihood_of
from symgeo.estimation.likelihood.tables import read_batch, read_initial
from symgeo.model import Model, family_of, model_of
from symgeo.reading.types import ExprLike
from symgeo.runtime.deadline import OutOfTime

_COLLINEAR = 1e-10  # the least eigenvalue of the information, scaled to a unit diagonal
_LOST_DIGITS = 1e-3  # the rounding error of one row's log-density
_VAST = 1e75  # its fourth power overflows
_CERTAIN = -1e-3  # the log-likelihood of discrete data that are predicted without error
# Another maximum is a rival if a test at 5% would keep it, and it lies 4 standard errors away or more.
_RIVAL_DROP, _RIVAL_DISTANCE = 1.92, 16.0
_COMPARED_ROWS, _SAME_LAW = 256, 1e-3


def fit(
    model: Model | ExprLike,
    data: Any,
    *,
    initial: Any = None,
    weights: ArrayLike | str | None = None,
    event: ArrayLike | str | None = None,
    upper: ArrayLike | str | None = None,
    entry: ArrayLike | str | None = None,
    unique: bool = True,
) -> Fit:
    """Fit a model by maximum likelihood. No starting values are needed, and the order of the rows does not matter.

    Parameters
    ----------
    model : Model, str or SymPy expression
        A density is read as by ``Model(density)``.
    data : array, frame or dict of columns
        Columns are matched by name. Those of an array are the observed variables, then the covariates.
    initial : dict, optional
        Values for some or all parameters, from which to search as well. Among maxima of equal height, such as the
        labellings of a mixture, the one that they lead to wins.
    weights : array or name of a column, optional
        How many times each row counts: any number from 0 up.
    event : array or name of a column, optional
        1 if the row was observed, and 0 if it is known only to exceed its value.
    upper : array or name of a column, optional
        The row lies between its value and this. Equal ends mean that it was observed, and either may be infinite.
    entry : array or name of a column, optional
        The row would not be in the data had it been below this.
    unique : bool
        With False, accept a maximum that is not unique or is not reached, as in a model that is too large.

    Returns
    -------
    Fit

    Raises
    ------
    SymgeoError
        If the likelihood has no maximum or no unique one. The message names the parameters and the cause.

    Warns
    -----
    SymgeoWarning
        If the likelihood is highest at an end of the domain.

    Examples
    --------
    >>> import numpy as np, symgeo
    >>> life = 1000 * np.random.default_rng(0).weibull(1.5, 200)
    >>> r = symgeo.fit("k/s*(x/s)^(k - 1)*exp(-(x/s)^k)", np.minimum(life, 1200), event=life < 1200)
    >>> round(r.estimate["k"], 2), round(r.stderr["k"], 2)
    (1.54, 0.12)
    >>> [round(end) for end in r.quantile(0.1).interval]
    [197, 313]
    """
    if not isinstance(unique, bool):
        raise SymgeoError(f"unique must be True or False, and is {unique!r}.")
    model = as_model(model)
    likelihood = likelihood_of(family_of(model), None, False)
    start = read_initial(likelihood, initial)
    with np.errstate(all="ignore"):
        batch = read_batch(likelihood, data, weights=weights, event=event, upper=upper, entry=entry)
    result = fit_batch(model, batch, start, unique)
    if result.boundary and unique:
        warnings.warn(result.notes[0], SymgeoWarning, stacklevel=2)
    return result


@np.errstate(all="ignore")
def fit_batch(model: Model, batch: Batch, initial: Mapping[str, float] | None = None, unique: bool = True) -> Fit:
    """Fit data that have been read and checked. The batch's likelihood is that of the model, and is not centred."""
    likelihood, optimum = batch.likelihood, maximise(batch, initial)
    assert isinstance(likelihood, ModelLikelihood)
    formulas: dict[sp.Symbol, sp.Expr] = {}
    is_doubtful = _may_be_collinear(optimum)
    if is_doubtful and (rewritten := orthogonalised(likelihood, batch, optimum.point)) is not None:
        likelihood, batch, formulas = rewritten
        others = {name: value for name, value in (initial or {}).items() if name not in map(str, formulas)}
        optimum = maximise(batch, others)
    if is_doubtful or _has_lost_digits(batch, optimum):
        _require_maximum(likelihood, batch, optimum, unique)
    if optimum.outcome == "lost" and optimum.cause is None:
        optimum = optimum._replace(cause="ridge")
    inference = infer(batch, optimum)
    if inference.flat and unique:
        raise SymgeoError(
            f"The maximum is not unique: {', '.join(inference.flat)} cannot be identified from these data, since the "
            "information matrix is singular. Remove a redundant parameter, or give it a value with model.fix(). "
            "unique=False returns one of the maxima."
        )
    likelihood.family.check_point(dict(zip(likelihood.params, map(sp.Rational, optimum.point.tolist()), strict=True)))
    n = int(batch.total) if batch.total.is_integer() else batch.total
    height = batch.log_likelihood(inference.point)
    notes = (*inference.notes, *([] if formulas else _rival_note(batch, optimum)))
    return Fit(model, height, n, inference.boundary, notes, likelihood, batch, optimum, inference, formulas)


def _rival_note(batch: Batch, optimum: LocalMaximum) -> list[str]:
    """Describe another law that the data support about as well. A relabelled mixture is the same law."""
    likelihood, rows = batch.likelihood, batch.data[:, :: 1 + batch.data.shape[1] // _COMPARED_ROWS]
    metrics = optimum.jet.scatter, optimum.jet.information
    for point in sorted(optimum.others, key=batch.value, reverse=True):
        step, drop = likelihood.coordinates.between(optimum.point, point), optimum.value - batch.value(point)
        if drop < _RIVAL_DROP and max(step @ matrix @ step for matrix in metrics) > _RIVAL_DISTANCE:
            changes = likelihood.log_densities(rows, point) - likelihood.log_densities(rows, optimum.point)
            if np.abs(changes).max() > _SAME_LAW:
                place = ", ".join(f"{name} = {value:.6g}" for name, value in zip(likelihood.names, point, strict=True))
                return [
                    f"Another maximum, at {place}, has a log-likelihood only {max(drop, 0):.2f} lower. Errors and "
                    "intervals may miss it, and then understate the doubt."
                ]
    return []


def _may_be_collinear(optimum: LocalMaximum) -> bool:
    return optimum.outcome != "maximum" or not is_well_conditioned(optimum.jet.information, _COLLINEAR)


def _has_lost_digits(batch: Batch, optimum: LocalMaximum) -> bool:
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


def _require_maximum(likelihood: ModelLikelihood, batch: Batch, optimum: LocalMaximum, unique: bool) -> None:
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
    if optimum.cause == "spike" or (constant and _may_be_collinear(optimum)):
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
    if unique and _has_lost_digits(batch, optimum):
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


_model_of_text = lru_cache(maxsize=32)(Model)


def as_model(source: Model | ExprLike) -> Model:
    """Return the model to estimate. For a builder's joint law, it is that of the response given the inputs."""
    try:
        model = source if isinstance(source, Model) else (_model_of_text if isinstance(source, str) else Model)(source)
    except OutOfTime:
        raise
    except SymgeoError as error:
        raise SymgeoError(f"{error} Options of a density go to symgeo.Model, and the Model to the estimator.") from None
    conditional = family_of(model).conditional
    return model if conditional is None else model_of(conditional)
