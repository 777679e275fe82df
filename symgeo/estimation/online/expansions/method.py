"""Keep the latest rows as they are. When there are many, expand them about the maximum of all the data so far.

Reading fits the kept rows together with the samples of the expansions, and refuses if their error is too large.
"""

from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.online.diagnostics import DRIFT, FEWEST_FOR_DRIFT, OUT_OF_REACH, UNRESOLVED, Reading, disagree
from symgeo.estimation.online.expansions.expansion import Expansion, expansion_at, sample_size
from symgeo.estimation.online.fitting import Fitting
from symgeo.estimation.online.rows import Rows, joined, no_rows, require_finite

MOST_EXPANSIONS = 12
_LEAST_KEPT, _KEPT_PER_SAMPLE = 1 << 15, 8
_MOST_DOUBT = 0.04  # the likely error, in standard errors; the promise is 0.1
_NEXT_TO_EDGE = 64
_NEAR = 16.0  # squared standard errors for each parameter, within which the last point of expansion serves again


@dataclass(frozen=True)
class ExpansionState:
    n: int
    expansions: tuple[Expansion, ...]
    recent: Rows
    doubt: float = 0.0  # the squared error from moving expansions, in standard errors of a single observation
    drifted: bool = False
    held: np.ndarray | None = None  # the one point of expansion while the data are read again
    fitted: int = 0  # the n at which the point of expansion was the batch fit of all the rows
    contested: bool = False  # whether that fit had a close rival

    @property
    def total(self) -> float:
        return sum(expansion.total for expansion in self.expansions) + self.recent.total

    @property
    def rows(self) -> Rows:
        return joined(*(expansion.rows for expansion in self.expansions), self.recent)

    def error(self, point: np.ndarray) -> np.ndarray:
        """Return the likely error of the gradient of `rows` at a point, as a covariance matrix."""
        return np.sum([expansion.error(point) for expansion in self.expansions], axis=0)


class ExpansionMethod:
    """The `Method` for rows of several columns: several variables, covariates, or censoring."""

    most_waiting = 4096

    def __init__(self, fitting: Fitting) -> None:
        self._fitting = fitting
        self._most_kept = max(_LEAST_KEPT, _KEPT_PER_SAMPLE * sample_size(fitting), fitting.warmup or 0)

    def empty(self) -> ExpansionState:
        return ExpansionState(0, (), no_rows(self._fitting.width))

    def again(self, state: object, reading: Reading) -> ExpansionState:
        drifted = DRIFT in reading.estimate.troubles
        contested = isinstance(state, ExpansionState) and state.contested
        return replace(self.empty(), drifted=drifted, held=reading.estimate.point, contested=contested)

    def batch_fit(self, rows: Rows, reading: Reading) -> ExpansionState:
        return self._expanded(ExpansionState(rows.n, (), rows, drifted=DRIFT in reading.estimate.troubles))

    def released(self, state: ExpansionState) -> ExpansionState:
        return replace(self._expanded(state) if state.recent.n else state, held=None)

    def absorb(self, state: ExpansionState, rows: Rows) -> ExpansionState:
        require_finite(rows.data[: len(self._fitting.likelihood.columns)])
        state = replace(state, n=state.n + rows.n, recent=joined(state.recent, rows))
        return self._expanded(state) if state.recent.n > self._most_kept else state

    def _expanded(self, state: ExpansionState) -> ExpansionState:
        expansions, point = list(state.expansions), state.held
        if point is None:
            optimum, drifted = self._maximum(state)
            state, point = replace(state, drifted=drifted), optimum.point
            if not expansions:
                state = replace(state, fitted=state.n, contested=self._fitting.is_contested(state.recent, optimum))
            if expansions and 2 * expansions[-1].total < optimum.jet.n:
                step = self._fitting.likelihood.coordinates.between(expansions[-1].point, point)
                point = (
                    expansions[-1].point if abs(step @ optimum.jet.information @ step) < _NEAR * len(step) else point
                )
        same = expansions and (expansions[-1].point == point).all()
        last = (expansions.pop() if same else expansion_at(self._fitting, point)).extended(state.recent)
        return self._fused(replace(state, expansions=(*expansions, last), recent=no_rows(self._fitting.width)))

    def _maximum(self, state: ExpansionState) -> tuple[LocalMaximum, bool]:
        """Return the maximum, and whether the data drift. Then, or after a close contest, another hill may lead."""
        fitting, rows = self._fitting, state.rows
        if not state.expansions:
            optimum = fitting.maximum(rows)
            return optimum, state.drifted or self._drifts(state, optimum.point)
        optimum = fitting.climb(rows, state.expansions[-1].point)
        drifted = state.drifted or self._drifts(state, optimum.point)
        if state.fitted < state.n and (optimum.outcome == "lost" or drifted or state.contested):
            other = fitting.maximum(rows)
            if optimum.outcome == "lost" or (other.outcome != "lost" and other.value > optimum.value + 1):
                optimum = other
        return optimum, drifted or self._drifts(state, optimum.point)

    def _drifts(self, state: ExpansionState, point: np.ndarray) -> bool:
        """Compare each expansion, and each half of the recent rows, with all that came before it."""
        if state.n < FEWEST_FOR_DRIFT or state.held is not None:
            return False
        parts = [expansion.rows for expansion in state.expansions] + list(state.recent.cut(state.recent.n // 2))
        before, *others = (self._fitting.batch(part).jet(point) for part in parts if part.n)
        kept = joined(*(expansion.sample.at(slice(None, None, 8)) for expansion in state.expansions), state.recent)
        weight = float(kept.counts @ kept.counts) / kept.total  # a row with a large weight is still one draw
        for jet in others:
            if disagree(before, jet, weight):
                return True
            before = before.plus(jet)
        return False

    def merge(self, first: ExpansionState, second: ExpansionState) -> ExpansionState:
        both = replace(
            first,
            n=first.n + second.n - second.recent.n,
            expansions=first.expansions + second.expansions,
            doubt=first.doubt + second.doubt,
            drifted=first.drifted or second.drifted,
            fitted=first.fitted if first.n else second.fitted,
            contested=first.contested or second.contested,
        )
        return self.absorb(self._fused(both), second.recent)

    def _fused(self, state: ExpansionState) -> ExpansionState:
        """While there are too many expansions, move the one that loses least by it to another's point."""
        fitting, expansions, doubt = self._fitting, list(state.expansions), state.doubt
        most = MOST_EXPANSIONS if state.held is None else 1
        if len(expansions) <= most:
            return state
        jet = fitting.batch(state.rows).jet(expansions[-1].point)
        sizes = np.sqrt(np.nan_to_num(np.abs(jet.scatter.diagonal()), posinf=0)) + 1e-300
        scatter = np.nan_to_num(jet.scatter / sizes / sizes[:, None])
        precision = np.linalg.pinv(scatter, 1e-12, hermitian=True) / sizes / sizes[:, None]

        def loss(pair: tuple[Expansion, Expansion]) -> float:
            step = fitting.likelihood.coordinates.between(pair[0].point, pair[1].point) * sizes
            return min(pair[0].total, pair[1].total) * abs(step @ scatter @ step)

        while len(expansions) > most:
            smaller, larger = sorted(min(combinations(expansions, 2), key=loss), key=lambda part: part.total)
            if (smaller.point != larger.point).any():
                lost = jet.n * abs(float(np.vdot(precision, smaller.error(larger.point))))
                doubt += lost if np.isfinite(lost) else np.inf
            expansions[expansions.index(larger)] = larger.plus(smaller.moved(larger.point))
            expansions.remove(smaller)
        return replace(state, expansions=tuple(expansions), doubt=doubt)

    def _holds_edge(self, state: ExpansionState, point: np.ndarray) -> bool:
        """Tell whether the rows next to an edge, which fix the estimate, are ones that no sample could have missed."""
        if self._fitting.edges is None:
            return True
        chances = np.concatenate([*(expansion.chances for expansion in state.expansions), np.ones(state.recent.n)])
        gaps = np.abs(self._fitting.edges.terms(self._fitting.columns(state.rows), point.tolist()))
        return bool((chances[np.argsort(gaps, axis=0)[:_NEXT_TO_EDGE]] > 0.5).all())

    def read(self, state: ExpansionState) -> Reading:
        fitting, (optimum, drifted) = self._fitting, self._maximum(state)
        reading = fitting.read(state.rows, optimum).noting(*[DRIFT] * drifted)
        is_fitted = state.fitted == state.n and fitting.distance(reading, state.expansions[0].point) < _MOST_DOUBT
        if not state.expansions or is_fitted:
            return reading
        if not self._is_within_reach(state, optimum, reading):
            return reading._replace(refusal=OUT_OF_REACH, rough=state.contested)
        return reading._replace(refusal=UNRESOLVED, rough=True) if fitting.is_rippled(reading, state.error) else reading

    def _is_within_reach(self, state: ExpansionState, optimum: LocalMaximum, reading: Reading) -> bool:
        if (covariance := reading.estimate.covariance) is None:
            # There is no maximum, unless the summary has missed it or a negative weight has run away.
            has_moved = DRIFT in reading.estimate.troubles and len(state.expansions) + state.recent.n > 1
            return not (has_moved or (state.rows.counts < 0).any())
        if np.isnan(covariance.diagonal()).any() and not self._holds_edge(state, optimum.point):
            return False
        error = state.error(optimum.point)
        doubt = np.hypot(self._fitting.doubt(reading, error), np.sqrt(state.doubt / state.total))
        # A parameter without a standard error is judged by its own score.
        scatter = np.abs(optimum.jet.scatter.diagonal())
        return bool(np.max([doubt, *np.sqrt(error.diagonal()[scatter > 0] / scatter[scatter > 0])]) <= _MOST_DOUBT)
