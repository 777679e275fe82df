"""Covariances, intervals and the table of results, from a reading."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.log_likelihood import ModelLikelihood
from symgeo.estimation.likelihood.results import Estimate
from symgeo.estimation.online.runs import Run, Runner


@dataclass(frozen=True, repr=False)
class Summary(Displayed):
    """The results of an OnlineEstimator at one moment. ``stderr`` and ``interval`` use the covariance ``kind``."""

    method: str
    n: int
    skipped: int
    effective_n: float
    estimate: dict[str, Any]
    stderr: dict[str, Any]
    interval: dict[str, tuple[Any, Any]]
    level: float
    kind: str
    warnings: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def _title(self) -> str:
        return "On-line maximum-likelihood estimate"

    def _rows(self) -> Sequence[Row]:
        return [
            Row("method", self.method),
            Row("n", self.n, "n"),
            Row("skipped", self.skipped),
            *([Row("effective n", self.effective_n)] if self.method == "ancillary" else []),
            Row("estimate", self.estimate),
            Row("stderr", self.stderr),
            Row("interval", self.interval),
            Row("level", self.level),
            Row("covariance", self.kind),
            *([Row("warnings", self.warnings)] if self.warnings else []),
            *([Row("notes", self.notes)] if self.notes else []),
        ]


def summarise(runner: Runner, run: Run, reading: Estimate, level: float, kind: str) -> Summary:
    likelihood = runner.likelihood
    errors = runner.standard_errors(reading._replace(covariance=_unconstrained(reading, kind)))
    return Summary(
        method=runner.settings.method,
        n=run.state.n,
        skipped=run.skipped,
        effective_n=reading.effective_n,
        estimate=named(likelihood, reading.point, complete=True),
        stderr=named(likelihood, errors),
        interval=intervals(likelihood, reading, level, kind),
        level=float(level),
        kind=kind,
        warnings=reading.troubles,
    )


def named(likelihood: ModelLikelihood, values: np.ndarray, *, complete: bool = False) -> dict[str, Any]:
    """Return values by name, with the entries of an array gathered. ``complete`` adds the end of a simplex."""
    return likelihood.family.layout.pack(dict(zip(likelihood.names, values.tolist(), strict=True)), complete=complete)


def covariance(likelihood: ModelLikelihood, reading: Estimate, kind: str) -> np.ndarray:
    matrix = _unconstrained(reading, kind)
    if matrix is None:
        return np.where(np.eye(len(reading.point), dtype=bool), np.inf, np.nan)
    slopes = likelihood.coordinates.slopes(reading.point)
    with np.errstate(all="ignore"):
        return (matrix + matrix.T) / 2 * np.outer(slopes, slopes)


def intervals(likelihood: ModelLikelihood, reading: Estimate, level: float, kind: str) -> dict[str, tuple[Any, Any]]:
    if not (isinstance(level, numbers.Real) and 0 < float(level) < 1):
        raise SymgeoError(f"level must be a number between 0 and 1, such as 0.95, and is {level!r}.")
    matrix, axes = _unconstrained(reading, kind), likelihood.coordinates.axes
    variances = np.full(len(axes), np.inf) if matrix is None else np.abs(matrix.diagonal())
    radii = -NormalDist().inv_cdf((1 - float(level)) / 2) * np.sqrt(variances)
    ends = [
        (axis.shift(value, -r), axis.shift(value, r)) if math.isfinite(r) else (axis.lo, axis.hi) if r > 0 else (r, r)
        for axis, value, r in zip(axes, reading.point.tolist(), radii.tolist(), strict=True)
    ]
    lower, upper = (named(likelihood, side) for side in np.array(ends).T)
    return {name: (lower[name], upper[name]) for name in lower}


def _unconstrained(reading: Estimate, kind: str) -> np.ndarray | None:
    if not isinstance(kind, str) or kind not in ("model", "sandwich"):
        raise SymgeoError(f'kind must be "model" or "sandwich", and is {kind!r}.')
    return reading.covariance if kind == "model" else reading.sandwich
