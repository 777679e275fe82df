"""Look for higher maxima where a kernel is narrow beside the data, so that any cluster of rows may hold one.

A residual, such as ``x - m`` or ``y - a - b*t``, is made to vanish at one row after another, or at as many rows at a
time as it has parameters. The best of these points are climbed.
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum, climb
from symgeo.estimation.batch.edges import ascend
from symgeo.estimation.batch.residuals import Residual, residuals_of
from symgeo.estimation.batch.samples import CONTENDING, drawn_rows, sample_of
from symgeo.estimation.batch.spurious import judged_ascent
from symgeo.estimation.likelihood.censoring import CensoredBatch
from symgeo.estimation.likelihood.log_likelihood import Batch

_PROBED_ROWS, _MIXTURE_ROWS = 32, 4096
_SCORED_TERMS, _FEWEST_TRIALS, _MOST_TRIALS, _COSTLY_TRIALS = 20_000_000, 64, 4096, 192
_ZOOM = 4  # each window of rows around the best point is so many times smaller than the last
_CLIMBED, _MOST_ROUNDS = 12, 8
_NARROW, _DISCORD = 3.0, 1.5
_GAIN, _CONVEX = 1e-6, 1e-9
_NARROWINGS = (0.1, 0.01)  # of a component's scale
_ADDED_SHARE = 0.05


def other_maxima(batch: Batch, optimum: LocalMaximum, initial: Mapping[str, float]) -> list[LocalMaximum]:
    """Return the maxima that are met by scanning around ``optimum``, and around each higher one in turn."""
    likelihood, found = batch.likelihood, list[LocalMaximum]()
    if optimum.cause == "spike" or optimum.value == -math.inf or not residuals_of(likelihood):
        return found
    if likelihood.is_mixture and batch.data.shape[1] > 2 * _MIXTURE_ROWS:
        part = sample_of(batch, _MIXTURE_ROWS)
        base = ascend(part, optimum.point)
        # All the rows may put first what is second in a sample, or what chance can explain there.
        rivals = [o for o in other_maxima(part, base, initial) if abs(o.value - base.value) > _GAIN]
        tops = {other.is_spurious: other for other in sorted(rivals, key=lambda other: other.value)}.values()
        return [judged_ascent(batch, top.point, initial) for top in tops if top.value > base.value - CONTENDING]
    for seed in range(_MOST_ROUNDS):
        for start in _starts(batch, optimum, seed):
            if (other := judged_ascent(batch, start, initial, [optimum, *found])).outcome == "maximum":
                found.append(other)
        floor = -math.inf if optimum.is_spurious else optimum.value + _GAIN
        if not (higher := [other for other in found if other.value > floor and not other.is_spurious]):
            break
        optimum = max(higher, key=lambda other: other.value)
    return found


def _starts(batch: Batch, optimum: LocalMaximum, seed: int) -> Iterator[np.ndarray]:
    likelihood, point = batch.likelihood, optimum.point
    for residual in residuals_of(likelihood):
        if not (likelihood.is_mixture or _is_rippled(batch, optimum, residual)):
            continue
        trials = _through_rows(batch, point, residual, seed)
        if not len(trials):
            continue
        if residual.scale is None:
            yield from _best(batch, trials, _CLIMBED)
            continue
        # Probabilities cost far more than densities, so a component is tried as if each row had its typical value.
        yield from _best(Batch(likelihood, batch.data, batch.weights), trials, 1)
        for share in _NARROWINGS:
            trials[:, residual.scale] = point[residual.scale] * share**residual.power
            held = np.isin(np.arange(len(point)), [*residual.params, residual.scale])  # until the weights suit it
            yield climb(batch, _best_addition(batch, point, trials), held=held).point


def _best(batch: Batch, trials: np.ndarray, count: int) -> np.ndarray:
    values = np.array(list(map(batch.value, trials)))
    return trials[np.argsort(-values)[: min(count, np.isfinite(values).sum())]]


def _best_addition(batch: Batch, point: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Return the trial whose law gains most when a little of it is added, since its own weights may not suit it."""
    likelihood = batch.likelihood
    changes = likelihood.log_densities(batch.data, trials.T[:, :, None]) - likelihood.log_densities(batch.data, point)
    gains = np.average(np.log1p(_ADDED_SHARE * np.expm1(changes)), axis=1, weights=batch.weights)
    return trials[np.nan_to_num(gains, nan=-np.inf).argmax()]


def _is_rippled(batch: Batch, optimum: LocalMaximum, residual: Residual) -> bool:
    """Tell whether one row locates the kernel to less than the residuals' spread, and its logarithm is not concave."""
    likelihood, point, index = batch.likelihood, optimum.point, residual.params[0]
    rows = batch.data.take(drawn_rows(batch, _PROBED_ROWS), axis=1)
    misses, slopes, *_ = residual.kernel.terms(list(rows), point.tolist()).T
    ordered, axis = sorted(misses.tolist()), likelihood.coordinates.axes[index]
    spread = (ordered[-1 - _PROBED_ROWS // 8] - ordered[_PROBED_ROWS // 8]) / 4
    least, most = sorted(matrix[index, index] for matrix in (optimum.jet.information, optimum.jet.scatter))
    step = np.sqrt(batch.total / most)
    width = abs(axis.shift(point[index], step) - point[index]) * np.sqrt(slopes.dot(slopes) / _PROBED_ROWS)
    # Where the two informations agree, as they do if the model is right, the kernel has to be much narrower.
    if not (width < spread / (_NARROW if most < _DISCORD * least else 1) and ordered[0] < 0 < ordered[-1]):
        return False
    steps = np.outer([-step, 0.0, step], np.arange(len(point)) == index)
    left, middle, right = (likelihood.log_densities(rows, likelihood.coordinates.shift(point, s)) for s in steps)
    return bool((left + right - 2 * middle > _CONVEX * (1 + np.abs(middle))).any())


def _through_rows(batch: Batch, point: np.ndarray, residual: Residual, seed: int) -> np.ndarray:
    """Return points at which the residual vanishes in some rows. If those are too many, nearer ones are preferred."""
    data, size = batch.data, len(residual.params)
    if isinstance(batch, CensoredBatch):  # a probability rises steeply just inside the ends of its interval
        ends, which = np.unique(np.append(batch.lo, batch.hi), return_index=True)
        data = np.hstack([data, np.vstack([ends, np.tile(data[1:], 2)[:, which]])])
    table = residual.kernel.terms(list(data), point.tolist())
    table = table[np.isfinite(table).all(axis=1)]
    count = min(max(_SCORED_TERMS // batch.data.shape[1], _FEWEST_TRIALS), _MOST_TRIALS)
    count = count if residual.scale is None and batch.observed is batch else min(count, _COSTLY_TRIALS)
    table, generator = table[np.argsort(np.abs(table[:, 0]))], np.random.default_rng(seed)
    subsets, window = [np.empty((0, size), int)], len(table)
    while window >= size:
        if size == 1:
            subsets.append(np.argsort(table[:window, 0])[:: math.ceil(window / count), None])
        else:
            subsets.append(generator.integers(window, size=(min(count, window**size), size)))
        window = 0 if window**size <= count or residual.scale is not None else window // _ZOOM
    equations = np.unique(table[np.sort(np.vstack(subsets))], axis=0)
    trials = np.tile(point, (len(equations), 1))
    trials[:, residual.params] -= (np.linalg.pinv(equations[:, :, 1:]) @ equations[:, :, :1])[:, :, 0]
    return trials
