"""Sum the gradient and the Gauss-Newton information at a fixed point, and move it each time the data grow by a quarter.

This is the scheme of Zhu and Rohwer (1996) for m parameters. The gradient is the statistic along the tangent, and the
m by m information is the ancillary one, which carries the past to the next point. No step size is left to choose.
"""

from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from symgeo.estimation.likelihood.results import Estimate
from symgeo.estimation.online.diagnostics import (
    OUT_OF_REACH,
    Reading,
    Tally,
    drift_threshold,
    singular,
    tally_for,
)
from symgeo.estimation.online.fitting import Fitting
from symgeo.estimation.online.gauss_newton.predictors import Linearised, predictors_of, zero_sums
from symgeo.estimation.online.gauss_newton.reservoir import Reservoir
from symgeo.estimation.online.gauss_newton.training import Quadratic, trained
from symgeo.estimation.online.gauss_newton.transport import Carried, carried
from symgeo.estimation.online.rows import Rows, Start, joined, no_rows

_ROWS_PER_PARAMETER, _LEAST_ROWS = 32, 4096  # of the start and of the sample
_LONGEST_START, _MOST_NUMBERS = 1 << 15, 1 << 22
_ROWS_FOR_AXES = 512
_ROWS_AT_ONCE = 1 << 16
_GROWTH = 0.25  # of the data, from one move to the next
_MARGIN = 3.0  # by which a move must exceed chance to be a jump, since the summary has errors of its own
_NEGLIGIBLE = 1e-4  # of log-likelihood
_DAMPINGS = [0.0, *np.logspace(-10, 4, 29)]
# Doubt is the squared distance of a parameter from the batch fit, in standard errors, as estimated.
_MOST_DOUBT, _MOST_LINEAR_DOUBT, _MOST_SINGULAR_DOUBT, _GRAVE_DOUBT = 0.03**2, 0.08**2, 0.05, 1.0
_MOST_STEPS, _SHORT_GAIN = 12, 0.002  # in a move; a step that gains less, for each parameter, is left to the reading
_START_BEND = 0.02  # the log-likelihood, for each parameter, that the start's summary may be out by
# An axis is flat if, so many standard errors along it, the predictors bend nearly as much as they change.
_FLAT_REACH, _FLAT_SHARE = 4.0, 0.9
_SINGULAR = 1e-11  # a curvature of the information, once that is scaled to a unit diagonal
_ENOUGH_REGULAR = 8  # axes in a row, after which the shorter ones are not tried
_RESTLESS = (
    "The estimate has moved far since the earlier rows were summarised, so it may lie more than a standard error from "
    "the batch fit. Its predictions suffer less. For the batch fit call reread, or start again with it as initial."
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
        state = self._begun(start)
        if start.n < self._longest_start and not self._is_quadratic(state):
            return Start(start.rows, min(2 * start.n, self._longest_start), state.point)
        return self.released(state)

    def _is_quadratic(self, state: GaussNewtonState) -> bool:
        """Tell whether a summary would hold along random steps as long as the estimate's own error."""
        assert state.point is not None
        if self._predictors.kinked or not state.summary.sums.finite:
            return False
        point, sample, axes = state.point, state.sample.standing_for(state.total), Quadratic(state.summary.sums).errors
        local, steps = (
            self._predictors.linearised(sample.data, point),
            np.random.default_rng(0).normal(size=(8, len(axes))),
        )
        errors = [
            self._bend(sample, point, local, step) + abs(self._predictors.beyond_quadratic(sample, point, local, step))
            for step in steps @ axes
        ]
        return bool(np.mean(errors) < _START_BEND * self._size)

    def _begun(self, start: Start) -> GaussNewtonState:
        point = trained(self._likelihood, start.rows, self._fitting.initial, start.point)
        return self._summed(self.held_at(point), start.rows)

    def _summed(self, state: GaussNewtonState, rows: Rows) -> GaussNewtonState:
        sample = state.sample.extended(state.total, rows, self._sample_size, rows.generator(state.n + 1))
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
            if state.point is None or not state.summary.sums.finite:
                break
            sums, (step, gain) = state.summary.sums, self._step(state, state.point)
            point = self._coordinates.shift(state.point, step)
            if gain < _SHORT_GAIN * self._size * min(1, state.total / state.n):
                break
            # A row with a large weight is still one draw.
            weight = float(np.average(state.sample.rows.counts, weights=state.sample.standing_for(state.total).counts))
            chance = _MARGIN * growth * drift_threshold(self._size) * weight * (step @ sums.scatter @ step)
            jumped = state.jumped or (state.tally is not None and bool((step @ sums.gradient) ** 2 > chance))
            summary = carried(self._predictors, state.summary, state.sample.halves(state.total), (state.point, point))
            state = replace(state, point=point, summary=summary, jumped=jumped)
        return state

    def _step(self, state: GaussNewtonState, point: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the least damped Newton step along which the predictors and the law stay simple enough for it to gain.

        A coefficient that early rows have separated has next to no information, so its score's scatter damps it too.
        """
        sample, sums = state.sample.standing_for(state.total), state.summary.sums
        quadratic = Quadratic(sums, np.maximum(np.abs(sums.information.diagonal()), sums.scatter.diagonal()))
        local = self._predictors.linearised(sample.data, point)
        for step, gain in map(quadratic.step, _DAMPINGS):
            is_straight = self._bend(sample, point, local, step) <= gain
            if is_straight and self._predictors.beyond_quadratic(sample, point, local, step) > -gain / 2 - _NEGLIGIBLE:
                return step, gain
        return np.zeros(self._size), 0.0

    def _bend(self, rows: Rows, point: np.ndarray, local: Linearised, step: np.ndarray) -> float:
        """Return the sum of squares of what is not linear in the predictors' change, in units of one row's noise."""
        ahead, count = self._coordinates.shift(point, step), len(self._predictors.sums)
        if not self._likelihood.allows(ahead) or np.abs(step[self._coordinates.bounded]).max(initial=0) > 1:
            return np.inf
        error = (self._predictors.values(rows.data, ahead) - local.predictors - self._predictors.along(local, step))[
            :count
        ]
        return float(rows.counts @ np.abs(np.einsum("in,ijn,jn->n", error, local.information[:count, :count], error)))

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
            sample=larger.sample.plus(smaller.sample, self._sample_size),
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
        bend = self._bend(sample, state.point, self._predictors.linearised(sample.data, state.point), step)
        related = bool(bend <= abs(step @ state.summary.sums.information @ step) / 2)
        halves = state.sample.halves(state.total)
        return carried(self._predictors, state.summary, halves, (state.point, point), related=related)

    def compact(self, state: State) -> State:
        return state

    def read(self, state: State) -> Reading:
        """A parameter has no standard error if most of its nominal variance lies along flat axes."""
        kept = isinstance(state, Start)
        state = self._begun(state) if isinstance(state, Start) else state
        held, state = state, state if kept else self._moved(state)
        if state.point is None or not state.summary.sums.finite:
            return Reading(Estimate(self._fitting.any_point, None, None, state.total, ()), OUT_OF_REACH)
        (covariance, flat), (step, _) = self._spectrum(state), self._step(state, state.point)
        state = replace(
            state, point=(point := self._coordinates.shift(state.point, step)), summary=state.summary.shifted(step)
        )
        loose = (flat**2).sum(axis=0) > covariance.diagonal()
        blank = np.where(loose | loose[:, None], np.where(np.eye(self._size), np.inf, np.nan), 0)
        sandwich = covariance @ state.summary.sums.scatter @ covariance
        doubt = 0.0 if kept else self._doubt(state, covariance)
        if (
            not kept and held.due is None and held.point is not None
        ):  # the rows were all summed there, so the move bounds the error
            doubt = min(doubt, 2 * self._step(held, held.point)[1] / (self._size if len(flat) else 1))
        troubles = (_RESTLESS,) * (doubt > _GRAVE_DOUBT and not len(flat))
        troubles += (singular(len(flat), list(compress(self._likelihood.names, loose))),) if len(flat) else ()
        estimate = Estimate(point, covariance + blank, sandwich + blank, state.total, troubles)
        is_far = doubt > (_MOST_SINGULAR_DOUBT if len(flat) else _MOST_DOUBT)
        # With linear predictors the maximum is well defined, and the promise holds for shuffled rows too.
        refused = is_far and (state.ordered or (self._predictors.linear and doubt > _MOST_LINEAR_DOUBT))
        return Reading(estimate, OUT_OF_REACH * refused, flat, improvable=is_far)

    def _doubt(self, state: GaussNewtonState, covariance: np.ndarray) -> float:
        """What was lost with the turns of the tangents is noise if the rows are shuffled, but otherwise may add up."""
        sums, rough, lost = state.summary
        errors = np.array([sums.gradient, sums.gradient - rough.gradient]) @ covariance
        doubt = (errors**2 / (covariance.diagonal() + 1e-300)).max() + (lost if state.ordered else lost / state.total)
        return float(doubt) if np.isfinite(doubt) else np.inf

    def _spectrum(self, state: GaussNewtonState) -> tuple[np.ndarray, np.ndarray]:
        """Return the covariance along the regular axes, and the flat axes, each as long as its nominal error."""
        assert state.point is not None
        # Parameters of the law alone, such as a scale, bend nothing. They get axes of their own at first.
        sums, inner = state.summary.sums, np.isin(np.arange(self._size), self._predictors.inner)
        quadratic = Quadratic(sums._replace(information=sums.information * (inner == inner[:, None])))
        data = state.sample.typical[:, :_ROWS_FOR_AXES]
        local = self._predictors.linearised(data, state.point)
        axes = quadratic.errors
        flat, regular_in_a_row = quadratic.curvatures < _SINGULAR, 0
        for index in np.argsort(-np.abs(axes).max(axis=1)):
            bend = state.total / data.shape[1] * self._bend(Rows(data), state.point, local, _FLAT_REACH * axes[index])
            flat[index] |= not bend < (_FLAT_SHARE * _FLAT_REACH) ** 2
            regular_in_a_row = 0 if flat[index] else regular_in_a_row + 1
            if regular_in_a_row == _ENOUGH_REGULAR:
                break
        regular = axes[~flat]
        joint = Quadratic(
            sums._replace(gradient=regular @ sums.gradient, information=regular @ sums.information @ regular.T)
        )
        regular, is_singular = joint.errors @ regular, joint.curvatures < _SINGULAR
        return regular[~is_singular].T @ regular[~is_singular], np.vstack([axes[flat], regular[is_singular]])


def _next_move(n: int) -> int:
    return n + max(1, int(_GROWTH * n))
