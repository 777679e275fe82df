"""Sum the gradient and the Gauss-Newton information at a fixed point, and move it each time the data grow by a quarter.

This is the scheme of Zhu and Rohwer (1996) for m parameters. The gradient is the statistic along the tangent, and the
m by m information is the ancillary one, which carries the past to the next point. No step size is left to choose.
"""

from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from symgeo.estimation.likelihood.results import Estimate
from symgeo.estimation.online.diagnostics import OUT_OF_REACH, Reading, Tally, singular, tally_for
from symgeo.estimation.online.fitting import Fitting
from symgeo.estimation.online.gauss_newton.predictors import Linearised, Sums, predictors_of, zero_sums
from symgeo.estimation.online.gauss_newton.training import Quadratic, trained
from symgeo.estimation.online.rows import Rows, Start, joined, no_rows

_START_PER_PARAMETER, _LONGEST_START, _MOST_NUMBERS = 32, 1 << 18, 1 << 22
_SAMPLE_PER_PARAMETER, _LEAST_SAMPLE, _PROBES = 16, 2048, 512
_ROWS_AT_ONCE = 1 << 16
_DAMPINGS = [0.0, *np.logspace(-10, 4, 29)]
# Doubt is the squared distance from the batch fit in standard errors, for each parameter, as estimated.
_MOST_DOUBT, _GRAVE_DOUBT = 0.01, 2.0
_START_BEND = 0.02  # the log-likelihood, for each parameter, that the start's summary may be out by
# An axis is flat if, so many standard errors along it, the predictors bend nearly as much as they change.
_FLAT_REACH, _FLAT_SHARE = 4.0, 0.9
_SINGULAR = 1e-11  # a curvature of the information, once that is scaled to a unit diagonal
_ENOUGH_REGULAR = 8  # axes in a row, after which the shorter ones are not tried
_RESTLESS = (
    "The estimate has moved far since the earlier rows were summarised, so it may lie more than a standard error from "
    "the batch fit. Its predictions suffer less. For the batch fit call reread, or start again with it as initial."
)


class Reservoir(NamedTuple):
    """A random sample of the rows: those with the least keys, in the order of the keys."""

    data: np.ndarray
    keys: np.ndarray

    def plus(self, other: "Reservoir", size: int) -> "Reservoir":
        keys = np.concatenate([self.keys, other.keys])
        order = np.argsort(keys)[:size]
        return Reservoir(np.hstack([self.data, other.data])[:, order], keys[order])


@dataclass(frozen=True)
class GaussNewtonState:
    n: int
    total: float  # of the weights
    due: int | None  # the n of the next move, or None while the data are read again at a fixed point
    point: np.ndarray | None  # None while the data are only sampled
    sums: Sums
    sample: Reservoir
    probes: Reservoir  # a row's columns, and below them the point at which it was summed
    tally: Tally | None  # None if the order cannot matter

    drifted = False


State = Start | GaussNewtonState


class GaussNewtonMethod:
    """The `Method` for networks, and for more parameters than have their second derivatives derived."""

    most_waiting = 1024

    def __init__(self, fitting: Fitting) -> None:
        self._fitting, self._likelihood = fitting, fitting.likelihood
        self._predictors, self._coordinates = predictors_of(fitting.likelihood), fitting.likelihood.coordinates
        self._size, self._width = len(fitting.likelihood.names), fitting.width
        self._sample_size = max(
            _LEAST_SAMPLE, min(_SAMPLE_PER_PARAMETER * self._size, _MOST_NUMBERS // 4 // self._width)
        )
        self._longest_start = min(_LONGEST_START, _MOST_NUMBERS // self._width)

    def empty(self) -> Start:
        usual = min(max(4096, _START_PER_PARAMETER * self._size), self._longest_start)
        return Start(no_rows(self._width), max(self._fitting.warmup or usual, 1))

    def held_at(self, point: np.ndarray | None) -> GaussNewtonState:
        """Return an empty state whose point does not move."""
        sample, probes = (Reservoir(np.empty((self._width + k, 0)), np.empty(0)) for k in (0, self._size))
        return GaussNewtonState(0, 0.0, None, point, zero_sums(self._size), sample, probes, None)

    def again(self, state: State, reading: Reading) -> GaussNewtonState:
        """After a pass in an adverse order, the sample is a better guide than the estimate."""
        assert isinstance(state, GaussNewtonState)
        if state.point is None or (state.tally is not None and state.tally.drifted):
            return self.held_at(trained(self._likelihood, Rows(state.sample.data), self._fitting.initial))
        return self.held_at(reading.estimate.point)

    def released(self, state: GaussNewtonState) -> GaussNewtonState:
        tally = tally_for(state.sample.data).counted(Rows(state.sample.data))
        return replace(state, due=state.n + max(1, state.n // 4), tally=tally)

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
        """Keep the rows until the predictors are nearly linear within the estimate's error, or there is no room."""
        start = replace(start, rows=joined(start.rows, rows))
        if start.n < start.due:
            return start
        state = self._begun(start)
        if start.n < self._longest_start and not self._is_linear(state):
            return Start(start.rows, min(2 * start.n, self._longest_start), state.point)
        return self.released(state)

    def _is_linear(self, state: GaussNewtonState) -> bool:
        """Tell whether a summary would hold along random steps as long as the estimate's own error."""
        assert state.point is not None
        if not np.isfinite(state.sums.information).all():
            return False
        data, root = state.sample.data[:, :_LEAST_SAMPLE], self._quadratic(state).errors.T
        local, steps = (
            self._predictors.linearised(data, state.point),
            np.random.default_rng(0).normal(size=(8, self._size)),
        )
        bend = np.mean([self._bend(data, state.point, local, root @ step) for step in steps])
        return bool(state.total * bend < _START_BEND * self._size)

    def _begun(self, start: Start) -> GaussNewtonState:
        point = trained(self._likelihood, start.rows, self._fitting.initial, start.point)
        return self._summed(self.held_at(point), start.rows)

    def _summed(self, state: GaussNewtonState, rows: Rows) -> GaussNewtonState:
        keys = rows.generator(state.n + 1).exponential(size=rows.n) / rows.counts
        best = np.argsort(keys)[: self._sample_size]
        sample = state.sample.plus(Reservoir(rows.data[:, best], keys[best]), self._sample_size)
        state = replace(state, n=state.n + rows.n, total=state.total + rows.total, sample=sample)
        if state.point is None:
            return state
        best = best[:_PROBES]
        probes = Reservoir(np.vstack([rows.data[:, best], np.tile(state.point[:, None], len(best))]), keys[best])
        return replace(
            state,
            sums=state.sums.plus(self._predictors.summed(rows, state.point)),
            probes=state.probes.plus(probes, _PROBES),
            tally=state.tally and state.tally.counted(Rows(rows.data)),
        )

    def _moved(self, state: GaussNewtonState) -> GaussNewtonState:
        """Take the least damped Newton step along which the predictors stay linear enough for it to gain."""
        state = replace(state, due=state.due and state.n + max(1, state.n // 4))
        if not np.isfinite(state.sums.information).all():
            return state
        assert state.point is not None
        point, data = state.point, state.sample.data[:, :_LEAST_SAMPLE]
        quadratic, local = self._quadratic(state), self._predictors.linearised(data, point)
        for damping in _DAMPINGS:
            step, gain = quadratic.step(damping)
            if state.total * self._bend(data, point, local, step) <= gain:
                return replace(state, point=self._coordinates.shift(point, step), sums=state.sums.shifted(step))
        return state

    def _quadratic(self, state: GaussNewtonState) -> Quadratic:
        return Quadratic(state.sums, np.abs(state.sums.information.diagonal()))

    def _bend(self, data: np.ndarray, point: np.ndarray, local: Linearised, step: np.ndarray) -> float:
        """Return the mean square of what is not linear in the predictors' change, in units of one row's noise."""
        ahead, count = self._coordinates.shift(point, step), len(self._predictors.sums)
        if not self._likelihood.allows(ahead) or np.abs(step[self._coordinates.bounded]).max(initial=0) > 1:
            return np.inf
        error = (self._predictors.values(data, ahead) - local.predictors - self._predictors.along(local, step))[:count]
        return float(np.abs(np.einsum("in,ijn,jn->n", error, local.information[:count, :count], error)).mean())

    def _doubt(self, state: GaussNewtonState, point: np.ndarray) -> float:
        """Compare the probes' scores at a point with what their summaries make of them."""
        data, origins = np.split(state.probes.data, [self._width])
        steps = point[:, None] - origins
        for index in np.flatnonzero(self._coordinates.bounded):
            steps[index] = [self._coordinates.axes[index].between(start, point[index]) for start in origins[index]]
        then, now = self._predictors.linearised(data, origins), self._predictors.linearised(data, point)
        change = self._predictors.along(then, steps)
        if self._predictors.kinked:
            error = (now.predictors - then.predictors - change)[: len(self._predictors.sums)]
            error = np.einsum("ijn,jn->in", then.information[:, : len(error)], error)
        else:
            error = now.score - then.score + np.einsum("ijn,jn->in", then.information, change)
        if not np.isfinite(error).all():
            return np.inf
        noise = now.score @ now.score.T / data.shape[1]
        sizes = np.sqrt(noise.diagonal()[:, None]) + 1e-300
        error, precision = error / sizes, np.linalg.pinv(noise / sizes / sizes.T, 1e-10, hermitian=True)
        return state.total * float(np.sqrt(np.abs((error * (precision @ error)).sum(axis=0))).mean()) ** 2 / self._size

    def merge(self, first: State, second: State) -> State:
        if isinstance(second, Start):
            return self.absorb(first, second.rows)
        if isinstance(first, Start):
            return self.absorb(second, first.rows)
        larger, smaller = sorted([first, second], key=lambda state: -state.total)
        tally = larger.tally
        if tally is not None and smaller.tally is not None and larger.point is not None:
            tally = tally.compared(smaller.tally, Rows(larger.sample.data), Rows(smaller.sample.data))
            smaller = self._carried(smaller, larger.point, alike=not tally.drifted)
        both = replace(
            larger,
            n=first.n + second.n,
            total=first.total + second.total,
            sums=larger.sums.plus(smaller.sums),
            sample=larger.sample.plus(smaller.sample, self._sample_size),
            probes=larger.probes.plus(smaller.probes, _PROBES),
            tally=tally,
        )
        return both if both.due is None else self._moved(both)

    def _carried(self, state: GaussNewtonState, point: np.ndarray, *, alike: bool) -> GaussNewtonState:
        """Move a shard's sums to another's point.

        Two networks may compute nearly one function with quite different weights. What the shard has learnt is then
        carried by its predictions at the rows of its sample.
        """
        state = self._moved(state)
        assert state.point is not None
        if not alike or self._doubt(state, point) <= max(_GRAVE_DOUBT, 4 * self._doubt(state, state.point)):
            return replace(state, sums=state.sums.shifted(self._coordinates.between(state.point, point)))
        data, sums = state.sample.data, zero_sums(self._size)
        theirs, ours = (self._predictors.linearised(data, place) for place in (state.point, point))
        weights = np.full(data.shape[1], state.total / data.shape[1])
        self._predictors.add(sums, ours, weights)
        gradient = zero_sums(self._size)
        self._predictors.add(gradient, ours._replace(score=ours.score - theirs.score), weights, scatter=False)
        probes = state.probes.data.copy()
        probes[self._width :] = point[:, None]
        return replace(state, sums=sums._replace(gradient=gradient.gradient), probes=state.probes._replace(data=probes))

    def compact(self, state: State) -> State:
        return state

    def read(self, state: State) -> Reading:
        kept = isinstance(state, Start)
        state = self._begun(state) if isinstance(state, Start) else state
        if state.point is None or not all(np.isfinite(part).all() for part in state.sums):
            return Reading(Estimate(self._fitting.any_point, None, None, state.total, ()), OUT_OF_REACH)
        state = self._moved(state)
        assert state.point is not None
        reading, shortfall = self._reading(state, state.point)
        doubt = 0.0 if kept else self._doubt(state, state.point) + shortfall
        if doubt > _MOST_DOUBT and state.tally is not None and state.tally.drifted:
            return reading._replace(refusal=OUT_OF_REACH)
        return reading._replace(improvable=doubt > _MOST_DOUBT).noting(*[_RESTLESS] * (doubt > _GRAVE_DOUBT))

    def _reading(self, state: GaussNewtonState, point: np.ndarray) -> tuple[Reading, float]:
        """Return the reading, and the doubt that a damped step has left.

        A parameter has no standard error if most of its nominal variance lies along flat axes.
        """
        covariance, flat = self._spectrum(state)
        loose = (flat**2).sum(axis=0) > covariance.diagonal()
        blank = np.where(loose | loose[:, None], np.where(np.eye(self._size), np.inf, np.nan), 0)
        troubles = (singular(len(flat), list(compress(self._likelihood.names, loose))),) if len(flat) else ()
        sandwich = covariance @ state.sums.scatter @ covariance
        reading = Reading(Estimate(point, covariance + blank, sandwich + blank, state.total, troubles), flat=flat)
        return reading, float(state.sums.gradient @ covariance @ state.sums.gradient) / self._size

    def _spectrum(self, state: GaussNewtonState) -> tuple[np.ndarray, np.ndarray]:
        """Return the covariance along the regular axes, and the flat axes, each as long as its nominal error."""
        assert state.point is not None
        if not np.isfinite(state.sums.information).all():
            return np.zeros((self._size, self._size)), np.eye(self._size)
        quadratic, data = self._quadratic(state), state.sample.data[:, :_PROBES]
        local = self._predictors.linearised(data, state.point)
        axes = quadratic.errors
        flat, regular_in_a_row = quadratic.curvatures < _SINGULAR, 0
        for index in np.argsort(-np.abs(axes).max(axis=1)):
            bend = state.total * self._bend(data, state.point, local, _FLAT_REACH * axes[index])
            flat[index] |= not bend < (_FLAT_SHARE * _FLAT_REACH) ** 2
            regular_in_a_row = 0 if flat[index] else regular_in_a_row + 1
            if regular_in_a_row == _ENOUGH_REGULAR:
                break
        return axes[~flat].T @ axes[~flat], axes[flat]
