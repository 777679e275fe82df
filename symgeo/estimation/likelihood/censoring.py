"""The log-likelihood of rows that are censored or truncated."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.distribution import Distribution, Intervals, distribution_of, spread_of
from symgeo.estimation.likelihood.jets import Jet, jet_of
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood
from symgeo.estimation.likelihood.observations import InvalidObservation, admission_of

_ROUNDING = 1e-14  # of the logarithm of a probability


@dataclass(frozen=True, eq=False, kw_only=True)
class CensoredBatch(Batch):
    """Row i lies in ``[lo[i], hi[i]]``, given that it is at least ``entry[i]``.

    Where the ends differ, ``data`` holds a typical value of the interval, from which a search may start.
    """

    model: ModelLikelihood  # unlike ``likelihood``, it never has its kinks rounded off
    lo: np.ndarray
    hi: np.ndarray
    entry: np.ndarray
    censored: np.ndarray = field(repr=False)

    @cached_property
    def observed(self) -> Batch:
        weights = None if self.weights is None else self.weights[~self.censored]
        return Batch(self.likelihood, self.data.compress(~self.censored, axis=1), weights, self.settings)

    def take(self, rows: np.ndarray, weights: np.ndarray | None) -> Self:
        ends = {name: getattr(self, name)[rows] for name in ("lo", "hi", "entry", "censored")}
        return replace(self, data=self.data.take(rows, axis=1), weights=weights, **ends)

    def evaluate(self, point: np.ndarray) -> tuple[float, float]:
        value, error = self.observed.evaluate(point)
        if not math.isfinite(value):
            return value, error
        intervals, weights, _, _ = self._intervals
        logs = self._distribution.log_probabilities(intervals, point)
        return value + float(weights @ logs), error + _ROUNDING * float(np.abs(weights) @ (1 + np.abs(logs)))

    def log_likelihood(self, point: np.ndarray) -> float:
        self._distribution.confirm(self._intervals[0], point)
        return super().log_likelihood(point)

    def jet(self, point: np.ndarray) -> Jet:
        intervals, weights, _, _ = self._intervals
        gradients, hessian = self._distribution.derivatives(intervals, weights, point, self.data)
        observed, scores = self.observed.jet(point), self._row_scores(gradients, point)
        scatter = (scores.T if self.weights is None else scores.T * self.weights) @ scores
        return jet_of(self.n, observed.gradient + weights @ gradients, observed.information - hessian, scatter)

    def scores(self, point: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        gradients, _ = self._distribution.derivatives(*self._intervals[:2], point, self.data)
        return self._row_scores(gradients, point)[rows]

    def _row_scores(self, gradients: np.ndarray, point: np.ndarray) -> np.ndarray:
        _, _, ranges, entries = self._intervals
        scores = np.zeros((self.data.shape[1], len(point)))
        scores[~self.censored], scores[self.censored] = self.observed.scores(point), gradients[ranges]
        scores[self.entry > -np.inf] -= gradients[entries]
        return scores

    @property
    def _distribution(self) -> Distribution:
        return distribution_of(self.model)

    @cached_property
    def _intervals(self) -> tuple[Intervals, np.ndarray, np.ndarray, np.ndarray]:
        """The distinct intervals, their weights, and which of them is each censored row's and each truncated row's."""
        late, weights = self.entry > -np.inf, np.ones(len(self.lo)) if self.weights is None else self.weights
        rows = np.concatenate([np.flatnonzero(self.censored), np.flatnonzero(late)])
        lo = np.concatenate([self.lo[self.censored], self.entry[late]])
        hi = np.concatenate([self.hi[self.censored], np.full(late.sum(), np.inf)])
        keys = np.vstack([lo, hi, self.data[1:, rows]])
        _, first, which = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        signed = np.bincount(which, np.concatenate([weights[self.censored], -weights[late]]), len(first))
        intervals = Intervals(self.data[:, rows[first]], lo[first], hi[first], spread_of(self.data[0]))
        return intervals, signed, which[: self.censored.sum()], which[self.censored.sum() :]


def censored_batch(
    likelihood: ModelLikelihood,
    data: np.ndarray,
    weights: np.ndarray | None,
    counted: np.ndarray,
    *,
    event: np.ndarray | None = None,
    upper: np.ndarray | None = None,
    entry: np.ndarray | None = None,
) -> Batch:
    """Check the options of `fit` on the ``counted`` rows, and turn them into intervals."""
    distribution, values = distribution_of(likelihood), data[0]
    support = distribution.support

    def require(holds: np.ndarray, reason: str, advice: str) -> None:
        if (broken := counted & ~holds).any():
            position = int(broken.argmax())
            raise SymgeoError(f"The row at position {position}, with the value {values[position]}, {reason}. {advice}")

    lo, hi = values, values if upper is None else upper
    require(
        ~np.isnan(lo) | np.isnan(hi),
        "has an upper end alone",
        "Give -inf as its value: to leave it out would bias the fit.",
    )
    if event is not None:
        advice = "Give the value that it is known to exceed, such as the time at which it was last seen."
        require(~np.isnan(lo) | (event != 0), "is censored at no value", advice)
    if (missing := counted & np.isnan(lo)).any():
        raise InvalidObservation(int(missing.argmax()), math.nan, "is NaN or missing")
    advice = "Give the value itself if it was observed, and inf if it has no upper end."
    require(hi >= lo, "has an upper end that is missing or below it", advice)
    if event is not None:
        require(np.isin(event, (0, 1)), "has an event other than 0 or 1", "Give 1 if it was observed, and 0 if not.")
        require((event == 1) | (hi == lo) | (hi == np.inf), "has event 0 and a finite upper end", "Give upper= alone.")
        lo = np.where(event == 1, lo, np.nextafter(lo, np.inf) if distribution.is_discrete else lo)
        hi = np.where(event == 1, hi, np.inf)
    entry = np.full(len(values), -np.inf) if entry is None else entry
    reaches = (entry <= hi) if distribution.is_discrete else (entry <= lo) | (entry < hi)
    require(reaches, "has an entry that is missing or above it", "Give -inf for no truncation.")
    censored, lo = lo < hi, np.maximum(lo, entry)
    least, greatest = distribution.ends(data, np.full(len(likelihood.params), np.nan))  # for any parameters
    if likelihood.family.period(likelihood.columns[0]) is not None:
        ends = np.array([values, hi, entry])
        inside = (np.isinf(ends) | ((least <= ends) & (ends <= greatest))).all(axis=0)
        require(inside, f"is outside the support {support}", "Give the model the support that the angles have.")
    low, high = np.maximum(lo, least), np.minimum(hi, greatest)
    if support.points is not None:
        points = np.sort(np.array([-np.inf, *support.points, np.inf], float))
        low, high = points[np.searchsorted(points[:-1], low)], points[np.searchsorted(points, high, "right") - 1]
    elif support.discrete:
        low, high = np.ceil(low), np.floor(high)
    possible = low <= high if distribution.is_discrete else low < high
    require(~censored | possible, f"is censored to a range outside the support {support}", "Correct it or the model.")
    entry = np.where(entry > least, entry, -np.inf)
    if not (counted & (censored | (entry > -np.inf))).any():
        return Batch(likelihood, data, weights)
    typical = _typical(low, high, values[counted & np.isfinite(values)])
    data = np.vstack([np.where(censored, np.round(typical) if support.discrete else typical, values), data[1:]])
    for end in (high, low):  # the middle may lie in a gap of the support
        data[0] = np.where(censored & ~admission_of(likelihood).valid(data), end, data[0])
    return CensoredBatch(likelihood, data, weights, model=likelihood, lo=lo, hi=hi, entry=entry, censored=censored)


def _typical(lo: np.ndarray, hi: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the middle of each interval, or a point near its one finite end."""
    centre, inset = (np.median(values), spread_of(values) / 4) if len(values) else (0.0, 1.0)
    has_lo, has_hi = np.isfinite(lo), np.isfinite(hi)
    return np.select([has_lo & has_hi, has_lo, has_hi], [lo / 2 + hi / 2, lo + inset, hi - inset], centre)
