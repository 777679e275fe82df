"""Sum the gradient and the Gauss-Newton information at a fixed point, and move it each time the data grow by a quarter.

This is the scheme of Zhu and Rohwer (1996) for m parameters. The gradient is the statistic along the tangent, and the
m by m information is the ancillary one, which carries the past to the next point. No step size is left to choose.
"""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from symgeo.estimation.likelihood.results import Estimate
from symgeo.estimation.online.diagnostics import (
    BOUNDARY,
    OUT_OF_REACH,
    Reading,
    Tally,
    drift_threshold,
    singular,
    tally_for,
)
from symgeo.estimation.online.fitting import Fitting
from symgeo.estimation.online.gauss_newton.flatness import runaways, spectrum
from symgeo.estimation.online.gauss_newton.predictors import is_network, predictors_of, zero_sums
from symgeo.estimation.online.gauss_newton.reservoir import Reservoir
from symgeo.estimation.online.gauss_newton.start import is_quadratic
from symgeo.estimation.online.gauss_newton.training import Quadratic, polished, refined, trained
from symgeo.estimation.online.gauss_newton.transport import Carried, carried
from symgeo.estimation.online.rows import Rows, Start, joined, no_rows

_ROWS_PER_PARAMETER, _LEAST_ROWS = 32, 4096  # of the start and of the sample
_LONGEST_START, _MOST_NUMBERS = 1 << 18, 1 << 22
_LONG_START = 1 << 15  # beyond which only a regular model goes on, since more rows make no other quadratic
_LARGEST_SAMPLE = 1 << 16
_ROWS_AT_ONCE = 1 << 16
_GROWTH = 0.25  # of the data, from one move to the next
_MARGIN = 3.0  # by which a move must exceed chance to be a jump, since the summary has errors of its own
_NEGLIGIBLE = 1e-4  # of log-likelihood
_DAMPINGS = [0.0, *np.logspace(-10, 4, 29)]
_MOST_STEPS, _SHORT_GAIN = 12, 0.002  # in a move; a step that gains less, for each parameter, is left to the reading
# Doubt is the squared distance of the worst parameter from the batch fit, in standard errors, as estimated.
_WORST_OVER_MEAN = 25.0
_MOST_DOUBT, _MOST_LINEAR_DOUBT, _MOST_SINGULAR_DOUBT, _PROMISED = 0.03**2, 0.06**2, 0.05, 0.1**2
_MOST_NETWORK_DOUBT = 0.02 * _WORST_OVER_MEAN  # at which about 5% of the information is lost
_TOO_COARSE = (
    "One pass has not kept enough of these data to vouch for their maximum-likelihood estimate. Call reread with a "
    "function that yields the data again, or pass them all to a new estimator as one array."
)
_SHORT_OF_BATCH = (
    "One pass has given up some of the information, so a weight may lie {:.2g} standard errors from the batch fit. "
    "Predictions suffer less. For the batch fit, call reread."
)


@dataclass(frozen=True)
class GaussNewtonState:
    n: int
    total: float  # of the weights
    due: int | None  # the n of the next move, or None while the data are read again at a fixed point
    point: np.ndarray | None  # None while the data are only sampled
    summary: Carried
    sample: Reservoir
    tally: Tally | None  # None if the order cannot matter
    jumped: bool = False  # whether new rows have ever moved the point beyond chance
    fitted: int = 0  # the n at which the point was the batch fit of all the rows

    drifted = False  # a jump may be a trend that the model has, so it is no cause for a warning

    @property
    def ordered(self) -> bool:
        return self.tally is not None and (self.jumped or self.tally.drifted)


State = Start | GaussNewtonState


class GaussNewtonMethod:
    """The `Method` for networks, and for more parameters than have their second derivatives derived."""

    most_waiting = 1024

    def __init__(self, fitting: Fitting) -> None:
        self._fitting, self._likelihood = fitting, fitting.likelihood
        self._predictors, self._coordinates = predictors_of(fitting.likelihood), fitting.likelihood.coordinates
        self._size, self._width = len(fitting.likelihood.names), fitting.width
        self._longest_start = min(_LONGEST_START, _MOST_NUMBERS // self._width)
        self._sample_size = min(max(_LEAST_ROWS, _ROWS_PER_PARAMETER * self._size), self._longest_start)

    def empty(self) -> Start:
        return Start(no_rows(self._width), self._fitting.warmup or self._sample_size)

    def held_at(self, point: np.ndarray | None) -> GaussNewtonState:
        """Return an empty state whose point does not move."""
        sums, sample = zero_sums(self._size), Reservoir(no_rows(self._width), np.empty(0), np.empty(0))
        return GaussNewtonState(0, 0.0, None, point, Carried(sums, sums), sample, None)

    def again(self, state: State, reading: Reading) -> GaussNewtonState:
        """After a refusal, the sample is a better guide than the estimate."""
        assert isinstance(state, GaussNewtonState)
        point = reading.estimate.point
        if state.point is None or reading.refusal:
            point = trained(self._likelihood, state.sample.standing_for(state.total), self._fitting.initial)
        return self.held_at(point)

    def batch_fit(self, rows: Rows, reading: Reading) -> GaussNewtonState:
        return self._begun(Start(rows, rows.n), exactly=True)

    def released(self, state: GaussNewtonState) -> GaussNewtonState:
        data = state.sample.typical
        due, tally = _next_move(state.n), tally_for(data).counted(Rows(data))
        return replace(self._moved(state), due=due, tally=tally)

    def absorb(self, state: State, rows: Rows) -> State:
        order, first = rows.generator(state.n).permutation(rows.n), 0  # rows that are at hand have no adverse order
        while first < rows.n:
            size = _ROWS_AT_ONCE if state.due is None else min(state.due - state.n, _ROWS_AT_ONCE)
            piece, first = joined(rows.at(np.sort(order[first : first + size]))), first + size
            state = self._started(state, piece) if isinstance(state, Start) else self._summed(state, piece)
            if isinstance(state, GaussNewtonState) and state.n == state.due:
                state = self._moved(state)
        return state

    def _started(self, start: Start, rows: Rows) -> State:
        """Keep the rows until the log-likelihood is nearly quadratic within its error, or there is no room."""
        start = replace(start, rows=joined(start.rows, rows))
        if start.n < start.due:
            return start
        state = self._begun(start, exactly=start.n >= self._longest_start)
        if start.n < self._longest_start and self._needs_more(state):
            return Start(start.rows, min(2 * start.n, self._longest_start), state.point)
        return self.released(state)

    def _needs_more(self, state: GaussNewtonState) -> bool:
        assert state.point is not None
        sums, sample = state.summary.sums, state.sample.standing_for(state.total)
        if is_quadratic(self._predictors, sums, sample, state.point, state.sample.rows.counts):
            return False
        return state.n < _LONG_START or (sums.finite and not len(self._spectrum(state)[1]))

    def _begun(self, start: Start, *, exactly: bool) -> GaussNewtonState:
        """Linear predictors have no error but that of the sample, so theirs is as large as the start had to be."""
        predictors, rows = self._predictors, start.rows
        if start.point is not None and rows.n > _LONG_START:
            point = refined(predictors, rows, start.point)
        else:
            point = trained(self._likelihood, rows, self._fitting.initial, start.point)
        if exactly and (predictors.kinked or not is_network(self._likelihood.family)):  # spare units would run away
            point = polished(predictors, rows, point)
        state = self._summed(self.held_at(point), rows, min(rows.n, _LARGEST_SAMPLE) * predictors.linear)
        return replace(state, fitted=rows.n * exactly)

    def _summed(self, state: GaussNewtonState, rows: Rows, size: int = 0) -> GaussNewtonState:
        size = max(size, self._sample_size, state.sample.rows.n)
        sample = state.sample.extended(state.total, rows, size, rows.generator(state.n + 1))
        state = replace(state, n=state.n + rows.n, total=state.total + rows.total, sample=sample)
        if state.point is None:
            return state
        sums, tally = self._predictors.summed(rows, state.point), state.tally and state.tally.counted(Rows(rows.data))
        return replace(state, summary=state.summary.plus(Carried(sums, sums)), tally=tally)

    def _moved(self, state: GaussNewtonState, growth: float = _GROWTH) -> GaussNewtonState:
        """Go to the maximum of the summary by Newton's method, carrying it along.

        ``growth`` is the weight of the rows since the last move, as a share of that before it.
        """
        state = replace(state, due=state.due and _next_move(state.n))
        for _ in range(_MOST_STEPS):
            if state.point is None or not state.summary.sums.finite or self._is_on_kinks(state):
                break
            sums, (step, gain) = state.summary.sums, self._step(state, state.point)
            point = self._coordinates.shift(state.point, step)
            if gain < _SHORT_GAIN * self._size * min(1, state.total / state.n):
                break
            weight = state.sample.typical_weight(state.total)
            chance = _MARGIN * growth * drift_threshold(self._size) * weight * (step @ sums.scatter @ step)
            jumped = state.jumped or (state.tally is not None and bool((step @ sums.gradient) ** 2 > chance))
            summary = carried(self._predictors, state.summary, state.sample.halves(state.total), (state.point, point))
            state = replace(state, point=point, summary=summary, jumped=jumped)
        return state

    def _is_on_kinks(self, state: GaussNewtonState) -> bool:
        """The score of a kinked law need not vanish at its batch fit, and a step from there would only lose."""
        return self._predictors.kinked and state.fitted == state.n

    def _step(self, state: GaussNewtonState, point: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the least damped Newton step along which the predictors and the law stay simple enough for it to gain.

        A coefficient that early rows have separated has next to no information, so its score's scatter damps it too.
        """
        sample, sums = state.sample.standing_for(state.total), state.summary.sums
        quadratic = Quadratic(sums, np.maximum(np.abs(sums.information.diagonal()), sums.scatter.diagonal()))
        local = self._predictors.linearised(sample.data, point)
        for step, gain in map(quadratic.step, _DAMPINGS):
            is_straight = self._predictors.bend(sample, point, local, step) <= gain
            if is_straight and self._predictors.beyond_quadratic(sample, point, local, step) > -gain / 2 - _NEGLIGIBLE:
                return step, gain
        return np.zeros(self._size), 0.0

    def merge(self, first: State, second: State) -> State:
        if isinstance(second, Start):
            return self.absorb(first, second.rows)
        if isinstance(first, Start):
            return self.absorb(second, first.rows)
        larger, smaller = sorted([first, second], key=lambda state: -state.total)
        tally, summary = larger.tally, smaller.summary
        if tally is not None and smaller.tally is not None and larger.point is not None:
            tally = tally.compared(smaller.tally, Rows(larger.sample.typical), Rows(smaller.sample.typical))
            summary = self._carried(smaller, larger.point)
        both = replace(
            larger,
            n=first.n + second.n,
            total=first.total + second.total,
            summary=larger.summary.plus(summary),
            sample=larger.sample.plus(
                smaller.sample, max(self._sample_size, min(first.sample.rows.n, second.sample.rows.n))
            ),
            tally=tally,
            jumped=first.jumped or second.jumped,
        )
        return both if both.due is None else self._moved(both, max(smaller.total / larger.total, _GROWTH / 8))

    def _carried(self, state: GaussNewtonState, point: np.ndarray) -> Carried:
        """Move a shard's summary to another's point. Two networks may compute one function with unrelated weights."""
        assert state.point is not None
        if not state.summary.sums.finite:
            return state.summary
        sample, step = state.sample.standing_for(state.total), self._coordinates.between(state.point, point)
        bend = self._predictors.bend(sample, state.point, self._predictors.linearised(sample.data, state.point), step)
        related = bool(bend <= abs(step @ state.summary.sums.information @ step) / 2)
        halves = state.sample.halves(state.total)
        return carried(self._predictors, state.summary, halves, (state.point, point), related=related)

    def read(self, state: State) -> Reading:
        """A parameter has no standard error if most of its nominal variance lies along flat axes."""
        state = held = self._begun(state, exactly=True) if isinstance(state, Start) else state
        state = state if state.fitted == state.n else self._moved(state)
        kinked = self._predictors.kinked
        if state.point is None or not state.summary.sums.finite:
            return Reading(Estimate(self._fitting.any_point, None, None, state.total, ()), OUT_OF_REACH, rough=kinked)
        covariance, flat = self._spectrum(state)
        step = np.zeros(self._size) if self._is_on_kinks(state) else self._step(state, state.point)[0]
        point, sample = self._coordinates.shift(state.point, step), state.sample.standing_for(state.total)
        running = runaways(self._predictors, state.summary.sums, sample, state.point, covariance)
        bread = self._rounded_covariance(sample, point) if kinked and not len(flat) else covariance
        doubt = self._doubt(replace(state, summary=state.summary.shifted(step)), held, covariance, len(flat))
        loose = (flat**2).sum(axis=0) > covariance.diagonal()
        blank = np.where((open_ := loose | running) | open_[:, None], np.where(np.eye(self._size), np.inf, np.nan), 0)
        sandwich = bread @ state.summary.sums.scatter @ bread
        # It is not known which weight lies furthest from the batch fit, so each one's variance allows for that.
        added = blank + covariance * (0 if len(flat) else min(doubt, _MOST_NETWORK_DOUBT))
        troubles = (BOUNDARY,) * bool((running & ~loose).any()) + self._troubles(doubt, len(flat), loose)
        estimate = Estimate(point, covariance + added, sandwich + added, state.total, troubles)
        is_far = doubt > (_MOST_SINGULAR_DOUBT if len(flat) else _MOST_DOUBT)
        return Reading(estimate, self._refusal(state, doubt, len(flat)) * is_far, flat, improvable=is_far, rough=kinked)

    def _troubles(self, doubt: float, flats: int, loose: np.ndarray) -> tuple[str, ...]:
        sentences = [singular(flats, list(compress(self._likelihood.names, loose)))] if flats else []
        sentences += [_SHORT_OF_BATCH.format(np.sqrt(doubt))] if doubt > _PROMISED else []
        return (" ".join(sentences),) if sentences else ()

    def _refusal(self, state: GaussNewtonState, doubt: float, flats: int) -> str:
        """A singular network has no one batch fit to be near to, and is there to predict."""
        if state.ordered:
            return OUT_OF_REACH
        if self._predictors.linear:
            return _TOO_COARSE * (doubt > _MOST_LINEAR_DOUBT)
        return _TOO_COARSE * (doubt > _MOST_NETWORK_DOUBT and not flats)

    def _doubt(self, state: GaussNewtonState, held: GaussNewtonState, covariance: np.ndarray, flats: int) -> float:
        """What was lost with the turns of the tangents is noise if the rows are shuffled, but otherwise may add up."""
        if state.fitted == state.n:
            return 0.0
        sums, rough, lost = state.summary
        errors = np.array([sums.gradient, sums.gradient - rough.gradient]) @ covariance
        dispersion = state.sample.typical_weight(state.total) * np.vdot(covariance, sums.scatter) / (self._size - flats)
        noise = _WORST_OVER_MEAN * dispersion / state.total
        doubt = (errors**2 / (covariance.diagonal() + 1e-300)).max() + lost * max(noise, state.ordered)
        if held.due is None and held.point is not None:  # the rows were all summed there, so the move bounds the error
            doubt = min(doubt, 2 * self._step(held, held.point)[1] / (self._size if flats else 1))
        # At the maximum as many rows lie on kinks as there are parameters, and no sum tells which.
        doubt += self._predictors.kinked * self._size * state.total / state.n * noise
        return float(doubt) if np.isfinite(doubt) else np.inf

    def _spectrum(self, state: GaussNewtonState) -> tuple[np.ndarray, np.ndarray]:
        assert state.point is not None
        data = state.sample.typical
        sample = Rows(data, np.full(data.shape[1], state.total / data.shape[1]))
        return spectrum(self._predictors, state.summary.sums, sample, state.point)

    def _rounded_covariance(self, sample: Rows, point: np.ndarray) -> np.ndarray:
        """The curvature at a kink depends on the true density there. Rounding finds it, as in Powell's sandwich."""
        smooth = self._predictors.rounded(sample.data, point, (self._size / sample.n) ** (1 / 3) / 2)
        axes = Quadratic(smooth.summed(sample, point)).errors
        return axes.T @ axes


def _next_move(n: int) -> int:
    return n + max(1, int(_GROWTH * n))
