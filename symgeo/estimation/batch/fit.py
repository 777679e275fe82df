"""The maximum-likelihood fit of data that are at hand."""

import warnings
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from symgeo.errors import SymgeoError, SymgeoWarning
from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.batch.inference import infer
from symgeo.estimation.batch.orthogonal import orthogonalised
from symgeo.estimation.batch.refusals import may_be_collinear, require_maximum
from symgeo.estimation.batch.result import Fit
from symgeo.estimation.batch.search import maximise
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood, likelihood_of
from symgeo.estimation.likelihood.tables import read_batch, read_initial
from symgeo.model import Model, family_of, model_of
from symgeo.reading.types import DataLike, ExprLike, PointLike
from symgeo.runtime.deadline import OutOfTime

# Another maximum is a rival if a test at 5% would keep it, and it lies 4 standard errors away or more.
_RIVAL_DROP, _RIVAL_DISTANCE = 1.92, 16.0
_COMPARED_ROWS, _SAME_LAW = 256, 1e-3


def fit(
    model: Model | ExprLike,
    data: DataLike,
    *,
    initial: PointLike | None = None,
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
        result = _fitted(model, likelihood, batch, start, unique)
    if result.boundary and unique:
        warnings.warn(result.notes[0], SymgeoWarning, stacklevel=2)
    return result


def _fitted(model: Model, likelihood: ModelLikelihood, batch: Batch, initial: Mapping[str, float], unique: bool) -> Fit:
    optimum, formulas = maximise(batch, initial), dict[sp.Symbol, sp.Expr]()
    if may_be_collinear(optimum) and (rewritten := orthogonalised(likelihood, batch, optimum.point)) is not None:
        likelihood, batch, formulas = rewritten
        optimum = maximise(batch, {name: value for name, value in initial.items() if name not in map(str, formulas)})
    require_maximum(likelihood, batch, optimum, unique)
    if optimum.outcome == "lost" and optimum.cause is None:
        optimum = optimum._replace(cause="ridge")
    inference = infer(batch, optimum)
    if inference.flat and unique:
        raise SymgeoError(
            f"The maximum is not unique: {', '.join(inference.flat)} cannot be identified from these data, since the "
            "information matrix is singular. Remove a redundant parameter, or give it a value with model.fix(). "
            "unique=False returns one of the maxima."
        )
    likelihood.require_density(optimum.point, batch.data)
    n = int(batch.total) if batch.total.is_integer() else batch.total
    height = batch.log_likelihood(inference.point)
    notes = (*inference.notes, *([] if formulas else _rival_note(batch, optimum) + _spurious_note(batch, optimum)))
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
                return [
                    f"Another maximum, at {_place(batch, point)}, has a log-likelihood only {max(drop, 0):.2f} lower. "
                    "Errors and intervals may miss it, and then understate the doubt."
                ]
    return []


def _spurious_note(batch: Batch, optimum: LocalMaximum) -> list[str]:
    cluster = "a narrow component on a cluster of rows that chance can explain"
    if optimum.is_spurious:
        return [f"Every maximum found has {cluster}. Its errors take it for real. Fewer components may do."]
    if optimum.passed_over is None:
        return []
    place = _place(batch, optimum.passed_over)
    return [f"A higher maximum, at {place}, was passed over as spurious: it has {cluster}. initial= can choose it."]


def _place(batch: Batch, point: np.ndarray) -> str:
    return ", ".join(f"{name} = {value:.6g}" for name, value in zip(batch.likelihood.names, point, strict=True))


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
