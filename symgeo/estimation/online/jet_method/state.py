"""The jet method: sum derivatives at a fixed point, and move that point each time the data have doubled."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum, Outcome, climb
from symgeo.estimation.likelihood.jets import (
    Jet,
    covariance_of,
    cubic_step,
    empty_jet,
    inverse_root,
    newton_step,
    within_reach,
)
from symgeo.estimation.likelihood.log_likelihood import Batch, Likelihood, require_finite
from symgeo.estimation.likelihood.results import Estimate, reading_of
from symgeo.estimation.online.diagnostics import DRIFT, UNSETTLED, disagree, troubles_of
from symgeo.estimation.online.jet_method.sketch import Sketch, Surrogate, combined, influences, thinned

MOST_OUTLIERS = 256
_OUTLYING = 25.0  # an observation that alone moves the estimate by five standard errors is kept as it is
_SIFTED_AT_ONCE = 4096
_START_TOLERANCE = 0.06  # samples lost by the cubic, two standard errors from its centre
_MOST_DOUBT = 0.25  # squared standard errors
_HOPELESS = 1e300


@dataclass(frozen=True)
class JetState:
    """The state after the start. Every observation is in ``past``, ``block`` or ``outliers``, unless it overflowed."""

    n: int
    due: int  # the n of the next move
    point: np.ndarray
    covariance: np.ndarray  # at the last move, or zero; it decides what an outlier is
    past: Jet
    block: Jet  # since the last move
    outliers: np.ndarray
    sketch: Sketch
    outcome: Outcome
    drifted: bool
    doubt: float  # an estimate of the samples lost in long moves


class _Sifted(NamedTuple):
    jet: Jet
    outlying: list[int]
    overflowed: bool


class JetMethod:
    """The rules by which a JetState changes. Each returns a new one."""

    default_warmup = 4096
    most_waiting = 1 << 18

    def __init__(self, likelihood: Likelihood) -> None:
        self.likelihood = likelihood
        self._empty = empty_jet(likelihood.layout)

    def ready(self, data: np.ndarray, optimum: LocalMaximum) -> bool:
        """Tell whether a cubic describes this likelihood wherever the estimate is likely to go."""
        root = inverse_root(optimum.jet.information)
        if optimum.outcome != "maximum" or root is None:
            return False
        batch, coordinates = Batch(self.likelihood, data), self.likelihood.coordinates
        for step in (*(2 * root), *(-2 * root)):
            probe = coordinates.shift(optimum.point, step)
            if not self.likelihood.allows(probe):
                return False
            predicted = optimum.jet.shifted(coordinates.between(optimum.point, probe))
            error = root.dot(batch.jet(probe).gradient - predicted.gradient)
            if not batch.n * error.dot(error) < _START_TOLERANCE:
                return False
        return True

    def begin(self, data: np.ndarray, optimum: LocalMaximum, drifted: bool) -> JetState:
        n, covariance = data.shape[1], self._covariance(optimum.jet)
        jet, outlying, overflowed = self._sift(data, optimum.point, covariance, MOST_OUTLIERS)
        kept = np.delete(data, outlying, axis=1) if 0 < len(outlying) < n else data
        sketch = Sketch(np.ascontiguousarray(kept), np.ones(kept.shape[1]))
        return JetState(
            n=n,
            due=2 * n,
            point=optimum.point,
            covariance=covariance,
            past=jet,
            block=self._empty,
            outliers=data.take(outlying, axis=1),
            sketch=thinned(self.likelihood, sketch, optimum.point, covariance),
            outcome=optimum.outcome,
            drifted=drifted,
            doubt=_HOPELESS if overflowed else 0.0,
        )

    def absorb(self, stream: JetState, data: np.ndarray) -> JetState:
        """Take in observations, of which there must be no more than are due."""
        stream = self._with_block(stream, data)
        return self._moved(stream) if stream.n == stream.due else stream

    def read(self, stream: JetState) -> Estimate:
        if stream.block.n or stream.outliers.size:
            stream = self._moved(stream)
        return reading_of(stream.point, self._total(stream), stream.n, self.troubles(stream))

    def troubles(self, stream: JetState) -> tuple[str, ...]:
        """Return what was known to be wrong at the last move."""
        doubtful = stream.doubt > _MOST_DOUBT * stream.n and stream.outcome == "maximum"
        found = troubles_of(stream.outcome, stream.n, stream.covariance, self.likelihood.coordinates.bounded)
        return (DRIFT,) * stream.drifted + found + (UNSETTLED,) * doubtful

    def merge(self, first: JetState, second: JetState) -> JetState:
        larger, smaller = sorted([self._closed(first), self._closed(second)], key=lambda stream: -stream.n)
        larger, smaller = self._relocated([larger, smaller])
        shares = [s.sketch.shares * (s.n / s.sketch.shares.sum()) for s in (larger, smaller)]
        sketch = Sketch(np.hstack([larger.sketch.data, smaller.sketch.data]), np.concatenate(shares))
        n = larger.n + smaller.n
        both = replace(
            larger,
            n=n - smaller.outliers.shape[1],
            past=larger.past.plus(smaller.past),
            sketch=thinned(self.likelihood, sketch, larger.point, larger.covariance),
            drifted=larger.drifted or smaller.drifted or disagree(self._total(larger), self._total(smaller)),
            doubt=min(larger.doubt + smaller.doubt, _HOPELESS),
        )
        if smaller.outliers.size:
            both = self._with_block(both, smaller.outliers)
        return replace(both, due=2 * n, past=both.past.plus(both.block), block=self._empty)

    def _with_block(self, stream: JetState, data: np.ndarray) -> JetState:
        room = MOST_OUTLIERS - stream.outliers.shape[1]
        jet, outlying, overflowed = self._sift(data, stream.point, stream.covariance, room)
        if outlying:
            stream = replace(stream, outliers=np.hstack([stream.outliers, data[:, outlying]]))
        doubt = _HOPELESS if overflowed else stream.doubt
        return replace(stream, n=stream.n + data.shape[1], block=stream.block.plus(jet), doubt=doubt)

    def _sift(self, data: np.ndarray, point: np.ndarray, covariance: np.ndarray, room: int) -> _Sifted:
        """Sum the ordinary observations and list the first ``room`` outliers, which the sums themselves betray."""
        jet = self.likelihood.jet(data, point)
        if jet.finite and (not room or np.vdot(covariance, jet.scatter) <= _OUTLYING):
            return _Sifted(jet, [], False)
        if jet.n > _SIFTED_AT_ONCE:
            half = jet.n // 2
            first = self._sift(data[:, :half], point, covariance, room)
            second = self._sift(data[:, half:], point, covariance, room - len(first.outlying))
            outlying = first.outlying + [half + position for position in second.outlying]
            return _Sifted(first.jet.plus(second.jet), outlying, first.overflowed or second.overflowed)
        require_finite(data)
        terms = self.likelihood.terms(data, point)
        outlying = np.flatnonzero(~(influences(terms, self.likelihood, covariance) <= _OUTLYING))[:room].tolist()
        summed = (np.abs(terms) < 1e280).all(axis=1)  # leaves the sums room to grow
        summed[outlying] = False
        jet = Jet(int(summed.sum()), terms[summed].sum(axis=0), jet.layout)
        return _Sifted(jet, outlying, jet.n + len(outlying) < data.shape[1])

    def _closed(self, stream: JetState) -> JetState:
        # Leaving the outliers out would trim the two parts unequally, and that looks like drift.
        earlier = max(stream.due // 2 - stream.past.n, 0)
        before = self._with_outliers(stream.past, stream.outliers[:, :earlier], stream.point)
        since = self._with_outliers(stream.block, stream.outliers[:, earlier:], stream.point)
        drifted = stream.drifted or disagree(before, since)
        return replace(stream, past=stream.past.plus(stream.block), block=self._empty, drifted=drifted)

    def _total(self, stream: JetState) -> Jet:
        return self._with_outliers(stream.past, stream.outliers, stream.point)

    def _with_outliers(self, jet: Jet, outliers: np.ndarray, point: np.ndarray) -> Jet:
        return jet.plus(Batch(self.likelihood, outliers).jet(point)) if outliers.size else jet

    def _covariance(self, jet: Jet) -> np.ndarray:
        covariance = covariance_of(jet)
        if covariance is None or not np.isfinite(covariance).all():
            return np.zeros(jet.layout.hessian.shape)
        return covariance

    def _moved(self, stream: JetState) -> JetState:
        stream = self._closed(stream)
        total = self._total(stream)
        newton = newton_step(total) if total.finite else None
        if newton is not None and within_reach(total, newton):
            coordinates = self.likelihood.coordinates
            point = coordinates.shift(stream.point, cubic_step(total, newton))
            if self.likelihood.allows(point):
                past = stream.past.shifted(coordinates.between(stream.point, point))
                return replace(
                    stream, due=2 * stream.n, point=point, past=past, covariance=newton.covariance, outcome="maximum"
                )
        return replace(self._relocated([stream])[0], due=2 * stream.n)

    def _relocated(self, streams: list[JetState]) -> list[JetState]:
        """Re-expand closed streams about their joint maximum, however far away it is."""
        surrogates = [Surrogate(self.likelihood, s.sketch, s.outliers, s.point, s.past) for s in streams]
        batch = combined(self.likelihood, surrogates, np.hstack([stream.outliers for stream in streams]))
        optimum = climb(batch, streams[0].point)
        if optimum.outcome == "lost":
            optimum = self._fallback(batch, streams)
        covariance = self._covariance(optimum.jet)
        moved = []
        for stream, surrogate in zip(streams, surrogates, strict=True):
            past, lost = stream.past, 0.0
            if (stream.point != optimum.point).any():
                past, error = surrogate.jet_at(optimum.point)
                lost = batch.n * float(error.dot(covariance).dot(error))
                if not past.finite:
                    past, lost = self._empty, _HOPELESS
            doubt = stream.doubt + abs(lost) if abs(lost) < _HOPELESS - stream.doubt else _HOPELESS
            moved.append(
                replace(
                    stream, point=optimum.point, covariance=covariance, past=past, outcome=optimum.outcome, doubt=doubt
                )
            )
        return moved

    def _fallback(self, batch: Batch, streams: list[JetState]) -> LocalMaximum:
        """Climb from further out, where an outlier may no longer overflow. Failing that, stay."""
        coordinates, here = self.likelihood.coordinates, streams[0].point
        starts = [stream.point for stream in streams[1:]]
        if batch.value(here) == -np.inf or not batch.jet(here).finite:
            steps = [size * step for size in (3, -3, 10, -10, 30, -30) for step in np.diag(coordinates.bounded * 1.0)]
            starts += [max((coordinates.shift(here, step) for step in steps), key=batch.value)]
        for start in starts:
            if (optimum := climb(batch, start)).outcome != "lost":
                return optimum
        return LocalMaximum(here, batch.value(here), batch.jet(here), "lost")
