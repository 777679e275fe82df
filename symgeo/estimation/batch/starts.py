"""Starting points for a climb, when nothing is known about what a parameter means.

Each takes trial values that the data suggest for a location, a scale, a rate or a shape. The combinations are scored
on a few observations, and the best of them are the starts. A regression begins from the least squares of its predictor.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property, lru_cache
from itertools import islice

import numpy as np

from symgeo.estimation.batch.ascent import climb
from symgeo.estimation.batch.least_squares import Solution, least_squares
from symgeo.estimation.batch.predictors import likely_values, parameters_with_role, predictor_of
from symgeo.estimation.batch.samples import drawn_rows, extreme_rows, sample_of
from symgeo.estimation.likelihood.log_likelihood import Batch
from symgeo.estimation.likelihood.transforms import Axis

_SCORED_ROWS, _SCORED_PER_PARAMETER = 32, 8
_LEAST_SQUARES_ROWS = 256
_COMBINATIONS_PER_PARAMETER, _MOST_COMBINATIONS = 256, 4096
_MOST_TRIED = 400  # of the best-scored combinations, in search of those that all the data allow
_REPEAT_PENALTY = 100.0  # on the rank of a combination that has all its values in common with an earlier start
_OFF_KINK = 1e-3 / math.pi
_TRIED_PERIODS = 3
_MOST_SWEPT = 60  # parameters
_POWERS_OF_TEN = [10.0 ** (k / 2) for k in range(-30, 31)]
_BEYOND = (0.05, 1.0, 4.0)  # how far a threshold may lie outside the data, in their spread

Trials = Sequence[Sequence[float]]


class Starts:
    """The starts for ``batch``, which is the ``whole`` or a sample of it."""

    def __init__(self, batch: Batch, whole: Batch, initial: Mapping[str, float]) -> None:
        self.batch, self.whole, self.initial, self.likelihood = batch, whole, initial, batch.likelihood
        self.axes = self.likelihood.coordinates.axes
        data = batch.data if batch.weights is None else batch.data.take(drawn_rows(batch, 1024), axis=1)
        ordered = np.sort(data[: len(data) - len(self.likelihood.covariates)])
        self.statistics = [_Statistics(column) for column in ordered]
        size = max(_SCORED_ROWS, _SCORED_PER_PARAMETER * len(self.axes))
        # Quantiles stand for a single variable much better than rows do for several.
        is_simple = len(data) == 1 and not self.likelihood.is_mixture
        self.scored = _spread(ordered if len(data) == 1 else data, size // 2 if is_simple else size)
        if self.likelihood.margins:
            self._score_extremes()

    def _score_extremes(self) -> None:
        self.scored = np.hstack([self.scored, self.batch.data[:, extreme_rows(self.batch)]])

    def from_least_squares(self) -> list[np.ndarray]:
        if (predictor := predictor_of(self.likelihood)) is None:
            return []
        part = sample_of(self.batch, max(_LEAST_SQUARES_ROWS, 20 * len(self.axes)))
        solutions = least_squares(part, self.whole, predictor, self.initial)
        complete = self._about_location if predictor.is_location else self._through_link
        return [start for solution in solutions for start in complete(solution)]

    def _about_location(self, solution: Solution) -> list[np.ndarray]:
        """The other parameters describe the residuals."""
        trials = self._usual([_Statistics(np.sort(solution.residuals))])
        return list(self._best(_pinned(trials, self._given | solution.linear | solution.nonlinear), 1))

    def _through_link(self, solution: Solution) -> Iterator[np.ndarray]:
        """The link is unknown, so only the nonlinear parameters, such as a period, are sure to carry over."""
        held, neutral = np.isin(np.arange(len(self.axes)), list(solution.nonlinear)), self.neutral()
        trials = [[solution.linear[i], neutral[i]] if i in solution.linear else t for i, t in enumerate(self.usual)]
        for start in self._best(_pinned(trials, solution.nonlinear), 1):
            yield climb(self.batch, start, held=held).point

    def from_periodogram(self) -> Iterator[np.ndarray]:
        """Hold the frequencies at the strongest peaks, until amplitudes and phases have been fitted to them."""
        data, indices = self.whole.data, parameters_with_role(self.likelihood, "frequency")
        peaks = [likely_values(self.likelihood, index, data, data[0]) for index in indices]
        for rank in range(_TRIED_PERIODS if indices else 0):
            start, held = self.neutral(), np.isin(np.arange(len(self.axes)), indices)
            start[held] = [values[(rank + place) % len(values)] for place, values in enumerate(peaks)]
            trials = _pinned(self.usual, {index: start[index] for index in indices})
            yield climb(self.batch, self._swept(start, trials), held=held).point

    def from_initial(self) -> list[np.ndarray]:
        if len(self.initial) == len(self.axes):
            return [np.array([self.initial[name] for name in self.likelihood.names])]
        if not self.initial:
            return []
        trials = _pinned(self.usual, self._given)
        start = np.array([self._given.get(index, value) for index, value in enumerate(self.neutral())])
        best = self._best(trials, 1)
        return list(best) if len(self.axes) < 4 else [self._swept(next(best, start), trials)]

    def from_trials(self, wanted: int) -> Iterator[np.ndarray]:
        if len(self.axes) > 3 or self.likelihood.covariates:
            # Among many parameters a random combination is seldom good, and may never be allowed.
            if self.likelihood.covariates:
                yield self.neutral()
            yield self._swept(self.neutral(), self.usual)
        for start in self._best(self.usual, wanted):
            yield self._swept(start, self.usual) if self.likelihood.covariates else start

    def from_wide_trials(self) -> list[np.ndarray]:
        """Try every order of magnitude, and heed the extreme observations."""
        self._score_extremes()
        wide = [
            _inside(axis, [*usual, *_unusual_values(axis, self.statistics)])
            for axis, usual in zip(self.axes, self.usual, strict=True)
        ]
        return [self._swept(start, wide) for start in (*self._best(self.usual, 1), *self._best(wide, 2))]

    def neutral(self) -> np.ndarray:
        """Return the origin of the coordinates, or some other point if the domain does not hold that."""
        origin = np.array([axis.origin for axis in self.axes])
        samples = [] if self.likelihood.allows(origin) else self.likelihood.domain.samples(1)
        return np.array([float(samples[0][symbol]) for symbol in self.likelihood.params]) if samples else origin

    @cached_property
    def _given(self) -> dict[int, float]:
        return {self.likelihood.names.index(name): value for name, value in self.initial.items()}

    @cached_property
    def usual(self) -> list[list[float]]:
        trials = self._usual(self.statistics)
        for index in range(len(trials) if self.likelihood.covariates and len(trials) <= _MOST_SWEPT else 0):
            trials[index] += likely_values(self.likelihood, index, self.batch.data, self.batch.data[0]).tolist()
        return trials

    def _usual(self, statistics: Sequence["_Statistics"]) -> list[list[float]]:
        trials = [_usual_values(axis, statistics, thresholds=bool(self.likelihood.margins)) for axis in self.axes]
        if not self.likelihood.kinks:
            return trials
        # The density may vanish, or have no derivative, where a kink meets an observation.
        offset, observations = _OFF_KINK * statistics[0].spread, statistics[0].quantiles
        return [[value + offset * (value in observations) for value in values] for values in trials]

    def _best(self, trials: Trials, wanted: int) -> Iterator[np.ndarray]:
        shape = tuple(len(values) for values in trials)
        values = np.array([value for values in trials for value in values])
        return islice(self._best_points(values[_choices(shape)].T), wanted)

    def _best_points(self, points: np.ndarray) -> Iterator[np.ndarray]:
        """Yield good points that are allowed and unlike each other. The very best tend to share one special value."""
        likelihood, values = self.likelihood, self.likelihood.values_at(self.scored, points)
        order = np.argsort(-values, kind="stable")
        points = points.T.take(order[: np.count_nonzero(values > -math.inf)], axis=1).T
        by_row = likelihood.covariates and likelihood.walls
        ranks, penalties = np.arange(1.0, len(points) + 1), _penalties(len(self.axes))
        for _ in range(min(len(points), _MOST_TRIED if by_row else len(points))):
            point = points[position := int(ranks.argmin())]
            ranks[position] = math.inf
            if self.batch.value(point) > -math.inf if by_row else likelihood.allows(point):
                yield point.copy()
                ranks *= penalties[(points == point).sum(axis=1)]

    def _swept(self, point: np.ndarray, trials: Trials) -> np.ndarray:
        """Improve a point one parameter at a time."""
        for _ in range(2 if len(point) <= _MOST_SWEPT else 0):
            for index, values in enumerate(trials):
                points = np.tile(point, (len(values) + 1, 1))
                points[1:, index] = values
                point = next(self._best_points(points), point)
        return point


def _pinned(trials: Trials, values: Mapping[int, float]) -> Trials:
    return [[values[index]] if index in values else others for index, others in enumerate(trials)]


@lru_cache(maxsize=16)
def _choices(shape: tuple[int, ...]) -> np.ndarray:
    """Return all combinations or some at random, as positions in lists of these lengths that are laid end to end."""
    size = min(_COMBINATIONS_PER_PARAMETER * sum(length > 1 for length in shape) + 1, _MOST_COMBINATIONS)
    lengths = np.array(shape)[:, None]
    if math.prod(shape) <= size:
        choices = np.indices(shape).reshape(len(shape), -1)
    else:
        choices = (np.random.default_rng(0).random((len(shape), size)) * lengths).astype(int)
    return choices + lengths.cumsum(axis=0) - lengths


@cache
def _penalties(dimension: int) -> np.ndarray:
    return _REPEAT_PENALTY ** np.linspace(0, 1, dimension + 1)


def _spread(data: np.ndarray, size: int) -> np.ndarray:
    n = data.shape[1]
    return data if n <= size else data.take(np.arange(n, 2 * n * size, 2 * n) // (2 * size), axis=1)


class _Statistics:
    """Robust sizes of one sorted column."""

    def __init__(self, column: np.ndarray) -> None:
        self.quantiles = _spread(column[None], 7)[0].tolist()
        middle = len(self.quantiles) // 2
        quartile = len(column) // 4
        spread = float(column[-1 - quartile] - column[quartile]) / 2 or float(column[-1] - column[0]) / 2
        self.size = abs(self.quantiles[middle]) or spread or 1.0
        self.spread = spread or self.size
        self.least, self.greatest = float(column[0]), float(column[-1])

    @property
    def magnitudes(self) -> list[float]:
        size, spread, ratio = self.size, self.spread, self.size / self.spread
        return [spread, 1 / spread, spread * spread, 1 / spread / spread, size, 1 / size, ratio, ratio * ratio]

    @property
    def thresholds(self) -> list[float]:
        """Values just and well outside the data."""
        below = [self.least - share * self.spread for share in _BEYOND]
        return [*below, *(self.greatest + share * self.spread for share in _BEYOND), 0.9 * self.least]

    @property
    def widths(self) -> list[float]:
        return [share * (self.greatest - self.least + self.spread) for share in (0.25, 0.6, 1.0, 3.0)]


def _usual_values(axis: Axis, statistics: Sequence[_Statistics], *, thresholds: bool) -> list[float]:
    locations = [value for column in statistics for value in column.quantiles]
    outside = [value for column in statistics for value in column.thresholds] if thresholds else []
    if not axis.bounded:
        return _inside(axis, [*locations, 0.0, 1.0, -1.0, *outside, *([0.1, -0.1] * thresholds)])
    if math.isfinite(axis.hi - axis.lo):
        steps = [0.0, 1.0, -1.0, 3.0, -3.0]
        return _inside(axis, [axis.shift(axis.origin, step) for step in steps] + locations + outside)
    distances = [1.0, 5.0] + [value for column in statistics for value in column.magnitudes]
    distances += [2.0, *(value for column in statistics for value in column.widths)] if thresholds else []
    return _inside(axis, _from_edges(axis, distances) + locations[1::2] + outside)


def _unusual_values(axis: Axis, statistics: Sequence[_Statistics]) -> list[float]:
    magnitudes = [value for column in statistics for value in column.magnitudes + column.widths if 0 < value < math.inf]
    sizes = [*magnitudes, *(abs(math.log(value)) for value in magnitudes), *_POWERS_OF_TEN]
    signed = [sign * size for size in sizes for sign in (1, -1)]
    return signed + _from_edges(axis, sizes)


def _from_edges(axis: Axis, distances: Sequence[float]) -> list[float]:
    return [axis.lo + distance for distance in distances] + [axis.hi - distance for distance in distances]


def _inside(axis: Axis, values: Sequence[float]) -> list[float]:
    return list(dict.fromkeys(value for value in values if axis.lo < value < axis.hi)) or [axis.origin]
