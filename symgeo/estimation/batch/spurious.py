"""Mark the spurious maxima of a mixture, where a narrow component sits on rows that chance has put together."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.batch.edges import ascend
from symgeo.estimation.batch.residuals import residuals_of, scales_of
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood

_CHANCE_GAIN = 5.0  # beside log(n)
_NARROW = 0.15  # a component's standard deviation, as a share of that of the components that it lies on
_VANISHED, _AS_GIVEN = 70.0, math.log(3)  # changes of the logarithm of a component's scale
_HOST, _ROUNDING = 0.2, 1e-9  # the first is a share of the rest of the density, where a component lies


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
    given = np.array([initial.get(name, math.nan) for name in likelihood.names])
    distances = np.abs(likelihood.coordinates.between(optimum.point, given))
    components = _components(batch.observed, optimum.point)
    judged = [scale for scale in components if not distances[scale] < _AS_GIVEN]
    widths = [_cluster_width(batch, optimum.point, scale, components) for scale in judged]
    return optimum._replace(cluster_width=min(widths, default=math.inf))


def _components(rows: Batch, point: np.ndarray) -> dict[int, np.ndarray]:
    """For each scale, return the log-density that each row loses when it grows vast, and its component vanishes."""
    likelihood, coordinates = rows.likelihood, rows.likelihood.coordinates
    places = {index for residual in residuals_of(likelihood) for index in residual.params}
    logarithms = [index for index in np.flatnonzero(~coordinates.bounded).tolist() if index not in places]
    heights, steps = likelihood.log_densities(rows.data, point), _VANISHED * np.eye(len(point))
    return {
        scale: (heights - likelihood.log_densities(rows.data, coordinates.shift(point, steps[scale]))).clip(0)
        for scale in scales_of(likelihood) + logarithms
    }


def _cluster_width(batch: Batch, point: np.ndarray, scale: int, components: Mapping[int, np.ndarray]) -> float:
    """Return the relative width of a scale's component, if it is narrow and gains no more than chance may, or inf.

    Among n rows, some k lie so near a location with d parameters that they gain g, with a probability of about
    ``n^d exp(-g (k - d)/k)``.
    """
    rows, shares = batch.observed, -np.expm1(-components[scale])
    weights = np.ones(rows.data.shape[1]) if rows.weights is None else rows.weights.clip(0)
    # Under censoring, a component that holds no observed row may hold the others.
    if not (0 if rows is batch else 1) < (count := weights @ shares) < batch.total / 2:
        return math.inf
    gain = weights @ components[scale] + batch.total * math.log1p(-count / batch.total)  # the rest get its weight
    residual = next((residual for residual in residuals_of(batch.likelihood) if residual.scale == scale), None)
    freedom = 1 if residual is None else len(residual.params)
    if not gain * max(1 - freedom / count, 0) < _CHANCE_GAIN + freedom * math.log(batch.total):
        return math.inf
    if residual is not None:
        values = residual.kernel.terms(list(rows.data), point.tolist())[:, 0]
    else:  # as with Weibull's law, where a component near 0 is not narrow for that
        values = np.log(rows.data[0]) if (rows.data[0] > 0).all() else rows.data[0]
    # A far cluster must not make the others seem narrow, so only the components that share these rows count.
    others = [-np.expm1(-losses) for losses in components.values()]
    overlap = weights * shares
    hosts = [o for o in others if (shares + o < 1 + _ROUNDING).all() and overlap @ o > _HOST * (overlap @ (1 - shares))]
    around = np.max([shares, *hosts], axis=0) if hosts else 1.0
    own, whole = (np.cov(values, aweights=weights * part, ddof=0) for part in (shares, around))
    return width if (width := float(np.sqrt(own / whole))) < _NARROW else math.inf
