"""Mark the spurious maxima of a mixture, where a narrow component sits on rows that chance has put together."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.batch.edges import ascend
from symgeo.estimation.batch.residuals import residuals_of, scales_of
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood

_CHANCE_GAIN = 5.0  # beside log(n)
_NARROW = 0.2  # a component's standard deviation, as a share of that of all the rows
_VANISHED, _AS_GIVEN = 1e30, 3.0  # factors on a component's scale


def judged_ascent(
    batch: Batch, start: np.ndarray, initial: Mapping[str, float], known: Sequence[LocalMaximum] = ()
) -> LocalMaximum:
    """Climb, and mark the end if it is spurious. A scale near the one in ``initial`` is the user's choice."""
    likelihood, optimum = batch.likelihood, ascend(batch, start, known=known)
    if not likelihood.is_mixture or any(optimum is other for other in known):
        return optimum
    is_discrete = isinstance(likelihood, ModelLikelihood) and likelihood.family.supports[0].discrete
    if is_discrete or optimum.outcome == "edge" or optimum.cause is not None or optimum.value == -math.inf:
        return optimum
    ratios = np.array([initial.get(name, math.nan) for name in likelihood.names]) / optimum.point
    scales = [index for index in scales_of(likelihood) if not 1 / _AS_GIVEN < ratios[index] < _AS_GIVEN]
    widths = [_cluster_width(batch, optimum.point, index) for index in scales]
    return optimum._replace(cluster_width=min(widths, default=math.inf))


def _cluster_width(batch: Batch, point: np.ndarray, scale: int) -> float:
    """Return the relative width of a scale's component, if it is narrow and gains no more than chance may, or inf.

    Among n rows, some k lie so near a location with d parameters that they gain g, with a probability of about
    ``n^d exp(-g (k - d)/k)``.
    """
    likelihood, rows = batch.likelihood, batch.observed
    weights = np.ones(rows.data.shape[1]) if rows.weights is None else rows.weights
    without = np.where(np.arange(len(point)) == scale, point * _VANISHED, point)
    gains = likelihood.log_densities(rows.data, point) - likelihood.log_densities(rows.data, without)
    shares = -np.expm1(-gains.clip(0)) * weights.clip(0)
    # Under censoring, a component that holds no observed row may hold the others.
    if not (0 if rows is batch else 1) < (count := shares.sum()) < batch.total / 2:
        return math.inf
    gain = weights @ gains + batch.total * math.log1p(-count / batch.total)  # the others take over its weight
    residual = next((residual for residual in residuals_of(likelihood) if residual.scale == scale), None)
    freedom = 1 if residual is None else len(residual.params)
    if not gain * max(1 - freedom / count, 0) < _CHANCE_GAIN + freedom * math.log(batch.total):
        return math.inf
    if residual is not None:
        values = residual.kernel.terms(list(rows.data), point.tolist())[:, 0]
    else:  # as with Weibull's law, where a component near 0 is not narrow for that
        values = np.log(rows.data[0]) if (rows.data[0] > 0).all() else rows.data[0]
    own, whole = (np.cov(values, aweights=counts, ddof=0) for counts in (shares, weights.clip(0)))
    return width if (width := float(np.sqrt(own / whole))) < _NARROW else math.inf
