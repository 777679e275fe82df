"""The batch fit of the rows that a method has kept, which is what every reading rests on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from symgeo.compiling.sums import SumKernel
from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.batch.edges import ascend
from symgeo.estimation.batch.inference import infer
from symgeo.estimation.batch.search import maximise
from symgeo.estimation.likelihood.censoring import censored_batch
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood
from symgeo.estimation.likelihood.results import Estimate
from symgeo.estimation.online.diagnostics import BOUNDARY, UNSETTLED, Reading, is_vague, singular
from symgeo.estimation.online.rows import Rows

_DIFFERENCE = 1e-4  # the step for differences of a censored row's score, in standard errors of one observation
_PROBE_REACH = 3.0  # standard errors from the estimate, at which the slope of a summary is checked
_MOST_SLOPE_ERROR = 0.1  # as a share of that slope
_LOST_DIGITS = 1e-3  # the rounding error of one row's log-density, at which a maximum may be made by rounding
_SAME_HEIGHT, _CLOSE_HEIGHT = 0.01, 20.0  # of two maxima, in log-likelihood


@dataclass(frozen=True, eq=False)
class Fitting:
    """A likelihood with an estimator's options. Rows have its columns, and then one for each name in ``censoring``."""

    likelihood: ModelLikelihood
    initial: dict[str, float]
    warmup: int | None
    censoring: tuple[str, ...]

    @property
    def width(self) -> int:
        return len(self.likelihood.columns) + len(self.censoring)

    @property
    def any_point(self) -> np.ndarray:
        return np.array([axis.origin for axis in self.likelihood.coordinates.axes])

    @property
    def inner_initial(self) -> dict[str, float]:
        centring = self.likelihood.centring
        return centring.inward(self.initial) if centring else self.initial

    @property
    def initial_point(self) -> np.ndarray:
        return np.array([*map(self.inner_initial.get, self.likelihood.names, self.any_point)])

    @cached_property
    def edges(self) -> SumKernel | None:
        """The expressions that vanish at a moving kink or a moving end of the support."""
        found = [*self.likelihood.kinks, *self.likelihood.margins]
        return self.likelihood.kernel(found) if found else None

    def columns(self, rows: Rows) -> list[np.ndarray]:
        return list(rows.data[: len(self.likelihood.columns)])

    def batch(self, rows: Rows, checked: np.ndarray | None = None) -> Batch:
        if not self.censoring:
            return Batch(self.likelihood, rows.data, rows.weights)
        data, ends = np.split(rows.data, [len(self.likelihood.columns)])
        options = dict(zip(self.censoring, ends, strict=True))
        checked = np.ones(rows.n, bool) if checked is None else checked
        return censored_batch(self.likelihood, data, rows.weights, checked, **options)

    def maximum(self, rows: Rows) -> LocalMaximum:
        return maximise(self.batch(rows), self.inner_initial)

    def climb(self, rows: Rows, start: np.ndarray) -> LocalMaximum:
        return ascend(self.batch(rows), start)

    def is_contested(self, rows: Rows, optimum: LocalMaximum) -> bool:
        """Tell whether further rows could put another maximum first. One of the same height is a relabelling."""
        batch = self.batch(rows)
        return any(
            _SAME_HEIGHT < batch.value(optimum.point) - batch.value(other) < _CLOSE_HEIGHT for other in optimum.others
        )

    def terms(self, rows: Rows, point: np.ndarray) -> np.ndarray:
        """Return what each row adds to a jet, for a weight of 1."""
        if not self.censoring:
            return self.likelihood.terms(rows.data, point)
        batch, coordinates, (i, j) = self.batch(rows), self.likelihood.coordinates, np.triu_indices(len(point))
        scores, second = batch.scores(point), []
        for index, step in enumerate(np.diag(_DIFFERENCE / np.sqrt(np.nanmean(scores**2, axis=0)).clip(1e-100))):
            behind, ahead = coordinates.shift(point, -step), coordinates.shift(point, step)
            second.append((batch.scores(ahead) - batch.scores(behind)) / coordinates.between(behind, ahead)[index])
        return np.hstack([scores, np.array(second)[i, :, j].T, scores[:, i] * scores[:, j]])

    def read(self, rows: Rows, optimum: LocalMaximum) -> Reading:
        few = rows.total <= max(2, len(optimum.point))  # so few often have no maximum, which is no news
        is_ridge = optimum.cause == "ridge"
        batch = self.batch(rows)
        is_lost = (optimum.outcome == "lost" and not is_ridge) or (
            optimum.outcome == "maximum" and batch.evaluate(optimum.point)[1] > _LOST_DIGITS * rows.total
        )
        if is_lost or (few and optimum.outcome != "maximum"):
            return Reading(Estimate(optimum.point, None, None, rows.total, () if few else (UNSETTLED,)))
        found, axes = infer(batch, optimum), np.eye(len(optimum.point))
        covariance, sandwich = (found.errors.covariance(axes, kind) for kind in ("model", "sandwich"))
        loose = found.errors.are_open(axes)
        covariance[loose, loose] = sandwich[loose, loose] = np.inf
        vague = is_vague(rows.total, covariance.diagonal()[self.likelihood.coordinates.bounded & ~(loose & is_ridge)])
        flat = found.errors.free * found.errors.units
        troubles = (BOUNDARY,) * (not few and (vague or bool(found.boundary)))
        troubles += (singular(len(flat), found.flat),) if found.flat and not few else ()
        return Reading(Estimate(found.point, covariance, sandwich, rows.total, troubles), flat=flat, notes=found.notes)

    def distance(self, reading: Reading, point: np.ndarray) -> float:
        """Return how many standard errors a parameter is from its estimate, at the most."""
        if reading.estimate.covariance is None:
            return 0.0
        step = self.likelihood.coordinates.between(reading.estimate.point, point)
        return float(np.sqrt(np.nan_to_num(step**2 / reading.estimate.covariance.diagonal())).max())

    def is_rippled(self, reading: Reading, error_at: Callable[[np.ndarray], np.ndarray]) -> bool:
        """Tell whether a summary loses the slope of the likelihood beside its maximum, where a higher one may then lie.

        ``error_at`` gives the covariance of the gradient's error at a point.
        """
        point, covariance, sandwich = reading.estimate[:3]
        if covariance is None or sandwich is None:
            return False
        for index in np.flatnonzero((covariance.diagonal() > 0) & np.isfinite(covariance.diagonal())):
            variance = covariance[index, index]
            reach = _PROBE_REACH * np.sqrt(np.fmax(sandwich[index, index] / variance, 1))
            step = reach * np.nan_to_num(covariance[index], posinf=0) / np.sqrt(variance)
            for probe in (self.likelihood.coordinates.shift(point, side * step) for side in (1, -1)):
                # The error is infinite where the probe puts a row outside the support.
                if _MOST_SLOPE_ERROR * reach < self.doubt(reading, error_at(probe)) < np.inf:
                    return True
        return False

    @staticmethod
    def doubt(reading: Reading, error: np.ndarray) -> float:
        """Return how many standard errors a parameter may be out, given the covariance of the gradient's error."""
        if reading.estimate.covariance is None:
            return 0.0
        known = np.isfinite(reading.estimate.covariance.diagonal())
        covariance, error = (matrix[np.ix_(known, known)] for matrix in (reading.estimate.covariance, error))
        ratios = (covariance @ error @ covariance).diagonal() / covariance.diagonal()
        return float(np.sqrt(np.abs(ratios).max(initial=0))) if np.isfinite(ratios).all() else np.inf
