"""Find the maximum of a batch's likelihood with no starting value.

Nothing is known about what a parameter means. So each takes trial values that the data suggest for a location, a
scale, a rate or a shape; the combinations are scored on a few observations; and the best of them start a climb.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum, climb
from symgeo.estimation.likelihood.log_likelihood import Batch, Likelihood
from symgeo.estimation.likelihood.transforms import Axis

_SCORED_OBSERVATIONS = 32
_EXPLORED_OBSERVATIONS = 1024
_MOST_COMBINATIONS = 4096
_POWERS_OF_TEN = [10.0 ** (k / 2) for k in range(-30, 31)]


class Search:
    """Searches the growing data of one run.

    The wide search sees only a part of the data, which stays the same while they grow by a few percent. Its result is
    kept, so that reading the estimate after every observation costs one short climb each time.
    """

    def __init__(self, likelihood: Likelihood, initial: Mapping[str, float]) -> None:
        self.likelihood, self.initial = likelihood, initial
        self._explored: tuple[bytes, list[LocalMaximum]] = b"", []

    def maximum(self, data: np.ndarray) -> LocalMaximum:
        """Return the highest maximum found. Among equal ones, that reached from ``initial`` wins."""
        n = data.shape[1]
        spare_bits = max(n.bit_length() - 6, 0)
        part = _spread(data[:, : n >> spare_bits << spare_bits], _EXPLORED_OBSERVATIONS)
        if self._explored[0] != (key := part.tobytes()):
            self._explored = key, _contenders(self._explore(part))
        contenders = self._explored[1]
        if part.shape == data.shape:
            return contenders[0]
        whole = Batch(self.likelihood, data)
        best = _highest([climb(whole, optimum.point) for optimum in contenders])
        if best.outcome == "maximum" or best.outcome == contenders[0].outcome == "edge":
            return best
        # The rest of the data may hold what the part lacked, such as a rare outcome or a gross outlier.
        starts = self._starts(data, thorough=True)
        return _highest([best, *(climb(whole, start) for start in starts[:2])])

    def _explore(self, data: np.ndarray) -> list[LocalMaximum]:
        batch = Batch(self.likelihood, data)
        optima: list[LocalMaximum] = []
        for start in self._starts(data):
            if not any(_same_hill(batch, start, optimum) for optimum in optima):
                optima.append(climb(batch, start))
        if not any(optimum.outcome == "maximum" for optimum in optima):
            optima += [climb(batch, start) for start in self._starts(data, thorough=True)]
        return optima or [climb(batch, _any_point(self.likelihood))]

    def _starts(self, data: np.ndarray, *, thorough: bool = False) -> list[np.ndarray]:
        likelihood, axes = self.likelihood, self.likelihood.coordinates.axes
        ordered = np.sort(data)
        statistics = [_Statistics(column) for column in ordered]
        scored = _spread(ordered if len(data) == 1 else data, _SCORED_OBSERVATIONS)
        usual = [_usual_values(axis, statistics) for axis in axes]
        if thorough:
            extremes = np.concatenate([data.argmin(axis=1), data.argmax(axis=1)])
            scored = np.hstack([scored, data[:, extremes]])
            wide = [_unusual_values(axis, statistics) for axis in axes]
            starts = _best_combinations(likelihood, scored, usual, 1) + _best_combinations(likelihood, scored, wide, 2)
            return [_swept(likelihood, scored, start, wide) for start in starts]
        starts = _best_combinations(likelihood, scored, usual, 3 if len(axes) < 3 else 2 * len(axes))
        if not self.initial:
            return starts
        names, initial = likelihood.names, self.initial
        pinned = [[initial[name]] if name in initial else values for name, values in zip(names, usual, strict=True)]
        return _best_combinations(likelihood, scored, pinned, 1) + starts


def _spread(data: np.ndarray, size: int) -> np.ndarray:
    n = data.shape[1]
    return data if n <= size else data.take((2 * np.arange(size) + 1) * n // (2 * size), axis=1)


def _same_hill(batch: Batch, start: np.ndarray, optimum: LocalMaximum) -> bool:
    """Tell whether the line from a start to a known maximum crosses no valley, which says enough in a plane."""
    if optimum.outcome != "maximum" or len(start) > 2:
        return False
    line = start + np.arange(17)[:, None] / 16 * (optimum.point - start)
    rises = np.diff(batch.likelihood.values_at(_spread(batch.data, 4 * _SCORED_OBSERVATIONS), line)) > 0
    return not (rises[1:] > rises[:-1]).any()


def _highest(optima: Sequence[LocalMaximum]) -> LocalMaximum:
    """A spike of unbounded height, as in a mixture, loses to any real maximum."""
    best, *others = [optimum for optimum in optima if optimum.outcome != "lost"] or optima
    for optimum in others:
        # Further along the same asymptote is no better.
        margin = 0.1 + 1e-4 * optimum.jet.n if optimum.outcome == best.outcome == "edge" else 1e-3
        if optimum.value > best.value + margin:
            best = optimum
    return best


def _contenders(optima: Sequence[LocalMaximum]) -> list[LocalMaximum]:
    """Return the distinct maxima that more data could put first."""
    chosen = [_highest(optima)]
    for optimum in optima:
        close = optimum.outcome != "lost" and optimum.value > chosen[0].value - 20
        if close and all(abs(optimum.value - other.value) > 1e-2 for other in chosen):
            chosen.append(optimum)
    return chosen


class _Statistics:
    """Robust sizes of one sorted column."""

    def __init__(self, column: np.ndarray) -> None:
        self.quantiles = _spread(column[None], 7)[0].tolist()
        middle = len(self.quantiles) // 2
        quartile = len(column) // 4
        spread = float(column[-1 - quartile] - column[quartile]) / 2 or float(column[-1] - column[0]) / 2
        self.size = abs(self.quantiles[middle]) or spread or 1.0
        self.spread = spread or self.size

    @property
    def magnitudes(self) -> list[float]:
        size, spread, ratio = self.size, self.spread, self.size / self.spread
        return [spread, 1 / spread, spread * spread, 1 / spread / spread, size, 1 / size, ratio, ratio * ratio]


def _usual_values(axis: Axis, statistics: Sequence[_Statistics]) -> list[float]:
    locations = [value for column in statistics for value in column.quantiles]
    if not axis.bounded:
        return _inside(axis, [*locations, 0.0, 1.0, -1.0])
    if math.isfinite(axis.hi - axis.lo):
        steps = [0.0, 1.0, -1.0, 3.0, -3.0]
        return _inside(axis, [axis.shift(axis.origin, step) for step in steps] + locations)
    distances = [1.0, 5.0] + [value for column in statistics for value in column.magnitudes]
    return _inside(axis, _from_edges(axis, distances) + locations[1::2])


def _unusual_values(axis: Axis, statistics: Sequence[_Statistics]) -> list[float]:
    magnitudes = [value for column in statistics for value in column.magnitudes if 0 < value < math.inf]
    sizes = [*magnitudes, *(abs(math.log(value)) for value in magnitudes), *_POWERS_OF_TEN]
    signed = [sign * size for size in sizes for sign in (1, -1)]
    return _inside(axis, _usual_values(axis, statistics) + signed + _from_edges(axis, sizes))


def _from_edges(axis: Axis, distances: Sequence[float]) -> list[float]:
    return [axis.lo + distance for distance in distances] + [axis.hi - distance for distance in distances]


def _inside(axis: Axis, values: Sequence[float]) -> list[float]:
    return list(dict.fromkeys(value for value in values if axis.lo < value < axis.hi)) or [axis.origin]


def _best_combinations(
    likelihood: Likelihood, scored: np.ndarray, trials: Sequence[Sequence[float]], wanted: int
) -> list[np.ndarray]:
    shape = [len(values) for values in trials]
    if math.prod(shape) <= _MOST_COMBINATIONS:
        choices = np.indices(shape).reshape(len(shape), -1)
    else:
        choices = np.random.default_rng(0).integers(0, shape, (_MOST_COMBINATIONS, len(shape))).T
    points = np.array([np.take(values, chosen) for values, chosen in zip(trials, choices, strict=True)]).T
    return _best_points(likelihood, scored, points, wanted)


def _best_points(likelihood: Likelihood, scored: np.ndarray, points: np.ndarray, wanted: int) -> list[np.ndarray]:
    values = likelihood.values_at(scored, points)
    best: list[np.ndarray] = []
    for position in np.argsort(-values, kind="stable"):
        if len(best) == wanted or values[position] == -math.inf:
            break
        if likelihood.allows(points[position]):
            best.append(points[position].copy())
    return best


def _swept(
    likelihood: Likelihood, scored: np.ndarray, point: np.ndarray, trials: Sequence[Sequence[float]]
) -> np.ndarray:
    """Improve a point one parameter at a time."""
    for _ in range(2):
        for index, values in enumerate(trials):
            points = np.tile(point, (len(values) + 1, 1))
            points[1:, index] = values
            point = (_best_points(likelihood, scored, points, 1) or [point])[0]
    return point


def _any_point(likelihood: Likelihood) -> np.ndarray:
    sample = likelihood.family.domain.samples(1)[0]
    return np.array([float(sample[symbol]) for symbol in likelihood.family.params])
