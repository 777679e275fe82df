"""Fit rows that are at hand by the method of Levenberg and Marquardt, from given or random weights."""

from collections.abc import Iterator, Mapping

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.estimation.batch.search import maximise
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood
from symgeo.estimation.online.gauss_newton.predictors import Predictors, Sums, predictors_of
from symgeo.estimation.online.rows import Rows

LEAST_CURVATURE, SINGULAR = 1e-13, 1e-11  # of the information, once it is scaled to a unit diagonal
_SHORTEST_STEP = 1e-3  # along an axis, in standard errors
_RANDOM_STARTS = 4
_TRIAL_ROWS, _TRIAL_STEPS = 8, 30  # rows for each parameter, and steps, on which the random starts compete
_MOST_TRIAL_ROWS = 8192
_MOST_SEARCHED, _SEARCHED_ROWS = 12, 512  # a curve with few parameters also gets the search of a batch fit
_MOST_STEPS = 100
_NEGLIGIBLE_GAIN = 1e-3  # of log-likelihood, for each parameter
_SOFTNESS, _FINAL_GAIN = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5), 1e-9  # the stages in which a rounded kink is sharpened


class Quadratic:
    """A quadratic log-likelihood on its principal axes, with each parameter scaled by the root of ``sizes``."""

    def __init__(self, sums: Sums, sizes: np.ndarray | None = None) -> None:
        sizes = np.abs(sums.information.diagonal()) if sizes is None else sizes
        self.scales = np.sqrt(np.where(sizes > 0, sizes, 1.0))
        curvatures, self.axes = np.linalg.eigh(sums.information / self.scales / self.scales[:, None])
        self.curvatures = np.maximum(np.abs(curvatures), LEAST_CURVATURE)
        slopes = self.axes.T @ (sums.gradient / self.scales)
        # Rounding would otherwise move a parameter that has no information, and a separated one would never stop.
        self._slopes = np.where(slopes**2 > _SHORTEST_STEP**2 * self.curvatures, slopes, 0)

    @property
    def errors(self) -> np.ndarray:
        """The principal axes, one in each row, and each as long as its standard error."""
        return (self.axes / np.sqrt(self.curvatures)).T / self.scales

    def step(self, damping: float) -> tuple[np.ndarray, float]:
        """Return a damped Newton step, and the gain that it promises."""
        lengths = self._slopes / (self.curvatures + damping)
        return self.axes @ lengths / self.scales, float(lengths @ (self._slopes - self.curvatures * lengths / 2))


def trained(
    likelihood: ModelLikelihood, rows: Rows, initial: Mapping[str, float], earlier: np.ndarray | None = None
) -> np.ndarray:
    """Return a maximum near ``initial``. Where that leaves weights of a predictor open, random values compete.

    Only then does an ``earlier`` fit to fewer rows, which may have followed their noise too far to be of use.
    """
    predictors = predictors_of(likelihood)
    starts = [start for start in _starts(likelihood, predictors, rows, initial) if likelihood.allows(start)]
    is_open = len(starts) > 1
    earlier = earlier if is_open else None
    if is_open:
        size = max(_TRIAL_ROWS * len(starts[0]), rows.n // 4)
        part, is_late = (
            rows.at(slice(None, None, max(1, rows.n // size))),
            size > _MOST_TRIAL_ROWS and earlier is not None,
        )
        starts = [] if is_late else [refined(predictors, part, start, _TRIAL_STEPS) for start in starts]
    if is_open and earlier is None and len(likelihood.names) <= _MOST_SEARCHED:
        part = rows.at(slice(None, None, 1 + rows.n // _SEARCHED_ROWS))
        starts.append(maximise(Batch(likelihood, part.data.copy(), part.weights), initial).point)
    starts += [] if earlier is None else [earlier]
    values = [predictors.log_likelihood(rows, start) for start in starts]
    if max(values, default=-np.inf) == -np.inf:
        raise SymgeoError("The data have no likelihood at the starting values. Give better ones with initial=.")
    return refined(predictors, rows, starts[int(np.argmax(values))], _MOST_STEPS if earlier is None else _TRIAL_STEPS)


def polished(predictors: Predictors, rows: Rows, point: np.ndarray) -> np.ndarray:
    """Finish a climb that collinear covariates or kinks may have stalled.

    It uses axes that undo the collinearity, and rounds the kinks, less at each stage.
    """
    sums = predictors.summed(rows, point, far=True)
    if not sums.finite:
        return point
    quadratic = Quadratic(sums)
    axes, negligible = quadratic.errors[quadratic.curvatures > SINGULAR], _FINAL_GAIN * min(1, rows.n / rows.total)
    if not predictors.kinked:
        return refined(predictors, rows, point, _TRIAL_STEPS, axes=axes, negligible=negligible)
    for softness in _SOFTNESS:
        point = refined(predictors.rounded(rows.data, point, softness), rows, point, axes=axes, negligible=negligible)
    return point


def refined(
    predictors: Predictors,
    rows: Rows,
    point: np.ndarray,
    steps: int = _MOST_STEPS,
    *,
    axes: np.ndarray | None = None,
    negligible: float = _NEGLIGIBLE_GAIN,
) -> np.ndarray:
    """Climb from a point. The damping is scaled as by Moré (1978), so that a unit that has gone quiet stays put."""
    likelihood, coordinates = predictors.likelihood, predictors.coordinates
    value, sizes, damping, idle = predictors.log_likelihood(rows, point), np.zeros(1), 1e-2, 0
    for _ in range(steps):
        sums = predictors.summed(rows, point, far=True)
        if idle == 2 or not np.isfinite(sums.information).all():
            break
        sums = sums if axes is None else sums.along(axes)
        sizes = np.maximum(sizes / 2, sums.information.diagonal())
        quadratic = Quadratic(sums, sizes)
        while damping < 1e8:
            step, promised = quadratic.step(damping)
            step = step if axes is None else step @ axes
            ahead = coordinates.shift(point, np.where(coordinates.bounded, step.clip(-1, 1), step))
            gain = predictors.log_likelihood(rows, ahead) - value if likelihood.allows(ahead) else -np.inf
            damping *= 0.2 if gain > 0.75 * promised else 1 if gain > 0.25 * promised else 4
            if gain > 0:
                break
        else:
            break
        point, value, damping = ahead, value + gain, max(damping, LEAST_CURVATURE)
        idle = idle + 1 if gain < negligible * len(point) * rows.total / rows.n else 0
    return point


def _starts(
    likelihood: ModelLikelihood, predictors: Predictors, rows: Rows, initial: Mapping[str, float]
) -> Iterator[np.ndarray]:
    """Draw weights for which each sum in a predictor is about 1 in size."""
    sizes = dict(zip(likelihood.columns, np.sqrt((rows.data**2).mean(axis=1)), strict=True))
    spreads = dict.fromkeys(likelihood.params, 0.0)
    for node in sp.ordered(sp.Tuple(*predictors.sums).atoms(sp.Add)):
        for term in node.args:
            factors = sp.Mul.make_args(term)
            size = np.prod([sizes.get(factor) or 1.0 for factor in factors]) * np.sqrt(len(node.args))
            spreads.update({factor: 1 / size for factor in factors if factor in spreads})
    inside = sp.Tuple(*predictors.sums).free_symbols
    spread = np.array([0 if p.name in initial or p not in inside else spreads[p] or 1 for p in likelihood.params])
    axes, generator = likelihood.coordinates.axes, np.random.default_rng(rows.n)
    centre = np.array([initial.get(name, axis.origin) for name, axis in zip(likelihood.names, axes, strict=True)])
    for _ in range(_RANDOM_STARTS if spread.any() else 1):
        yield likelihood.coordinates.shift(centre, spread * generator.normal(size=len(centre)))
