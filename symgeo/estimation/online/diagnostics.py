"""An estimator's warnings and refusals, and the tests for drift in its data."""

import math
import sys
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from symgeo.errors import SymgeoError, SymgeoWarning
from symgeo.estimation.likelihood.jets import Jet, inverse_root
from symgeo.estimation.likelihood.results import Estimate
from symgeo.estimation.online.rows import Rows

DRIFT = (
    "The data seem sorted or drifting: one part of them disagrees with another far beyond chance. The estimate is the "
    "fit of all of them together. If they are not draws from one distribution, fit the parts apart, or add a covariate."
)
BOUNDARY = (
    "The estimate runs to the boundary of the parameter domain, or the data cannot tell it from the boundary. The "
    "standard error of that parameter means little. Give it a value with model.fix(), or use the limiting model."
)
UNSETTLED = (
    "The estimate has failed to settle at a maximum of the likelihood. Look for constant data, gross outliers, and "
    "parameters that duplicate each other."
)
OUT_OF_REACH = (
    "One pass over these data, in this order, cannot give their maximum-likelihood estimate: it lies too far from "
    "where the earlier rows were summarised. Call reread with a function that yields the data again, or pass them all "
    "to a new estimator as one array, or shuffle them."
)
UNRESOLVED = (
    "The likelihood depends on finer detail of the data than their summary keeps. Call reread with a function that "
    "yields the data again, or use symgeo.fit."
)

FEWEST_FOR_DRIFT = 500
_FEWEST_TO_DETERMINE = 1000
_FEWEST_COMPARED = 16
_MOST_NAMED = 12
_RARITY = 11.0
_FALSE_ALARMS = 1e-7
_LEVELS = np.arange(1, 8) / 8
_LUMPS = 0.005  # the share by which a summary's distribution function may differ from that of its data


class OrderMatters(SymgeoError):
    """One pass over the data, in the order in which they came, cannot give their estimate."""


class Reading(NamedTuple):
    """What a method makes of its state. With a ``refusal``, the estimate is only a place to start again from."""

    estimate: Estimate
    refusal: str = ""
    flat: np.ndarray | None = None  # the directions that have no standard error, one in each row
    notes: tuple[str, ...] = ()  # what is worth knowing, and no cause for a warning
    improvable: bool = False  # whether another pass would bring the estimate nearer to the batch fit
    rough: bool = False  # whether the likelihood has detail that passes may not resolve, as a fit of all the rows does

    @property
    def in_doubt(self) -> bool:
        return bool(self.refusal) or self.improvable

    def noting(self, *troubles: str) -> "Reading":
        return self._replace(estimate=self.estimate._replace(troubles=troubles + self.estimate.troubles))


def warn(message: str) -> None:
    """Attribute the warning to the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("symgeo", "contextlib"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, SymgeoWarning, stacklevel=level)


def is_vague(n: float, variances: np.ndarray) -> bool:
    """With a standard error of 1/2 in a logarithm, the boundary itself is within two standard errors."""
    return n >= _FEWEST_TO_DETERMINE and bool((variances > 0.25).any())


def singular(directions: int, names: Sequence[str]) -> str:
    listed = ", ".join(names[:_MOST_NAMED]) + f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return (
        f"The information is singular, or nearly so. {directions} direction(s), which flat_directions gives, have no "
        f"standard error, and so neither have {listed or 'some sums of parameters'}. Predictions are unaffected. "
        "If a covariate lies far from 0, centre it."
    )


def drift_threshold(dimension: int) -> float:
    """A chi-squared variable exceeds this less than once in ten million times."""
    return dimension + 2 * math.sqrt(dimension * _RARITY) + 2 * _RARITY


def disagree(first: Jet, second: Jet, weight: float) -> bool:
    """Tell whether two groups of observations have different mean scores at their joint maximum.

    The variances come from the data, so a wrong model raises no alarm. The difference must stand out against each
    group's own variance, which one outlier cannot fake, and against the pooled one, which a quiet spell cannot.
    ``weight`` is that of a typical row.
    """
    if min(first.n, second.n) < _FEWEST_COMPARED * max(weight, 1):
        return False
    difference = first.gradient / first.n - second.gradient / second.n
    one, other = weight * first.scatter, weight * second.scatter
    return _stands_out(difference, one / first.n**2 + other / second.n**2) and _stands_out(
        difference, (one + other) / (first.n * second.n)
    )


def _stands_out(difference: np.ndarray, variance: np.ndarray) -> bool:
    # The scores may be linearly dependent, as on data with two distinct values.
    variance.flat[:: len(difference) + 1] = variance.diagonal() * (1 + 1e-8) + 1e-300
    root = inverse_root(variance)
    if root is None:
        return False
    standardised = root.dot(difference)
    return bool(standardised.dot(standardised) > drift_threshold(len(difference)))


class Tally(NamedTuple):
    """A test for drift that needs no model: it counts the rows up to some edges, in blocks that double in length.

    The arrays have a line for each column. The last edge is infinite, so that its count is that of all the rows.
    """

    edges: np.ndarray
    before: np.ndarray
    since: np.ndarray
    failed: bool = False

    @property
    def drifted(self) -> bool:
        return self.failed or _differ(self.before, self.since)

    def counted(self, rows: Rows) -> "Tally":
        since = self.since + _counts(rows, self.edges)
        if since[0, -1] < self.before[0, -1]:
            return self._replace(since=since)
        return Tally(self.edges, self.before + since, 0 * since, self.failed or _differ(self.before, since))

    def compared(self, other: "Tally", ours: Rows, theirs: Rows) -> "Tally":
        """Return the tally of a merge, given rows that represent the two shards."""
        differ = _differ(_counts(ours, self.edges), _counts(theirs, self.edges))
        return self._replace(failed=self.failed or other.drifted or differ)


def tally_for(data: np.ndarray) -> Tally:
    """Return an empty tally whose edges are quantiles of these data."""
    ordered = np.sort(data[:, :: 1 + data.shape[1] // 1024])
    edges = np.column_stack([ordered[:, (_LEVELS * ordered.shape[1]).astype(int)], np.full(len(data), np.inf)])
    return Tally(edges, np.zeros(edges.shape), np.zeros(edges.shape))


def _counts(rows: Rows, edges: np.ndarray) -> np.ndarray:
    def count(flags: np.ndarray) -> float:
        return float(np.count_nonzero(flags) if rows.weights is None else (flags * rows.weights).sum())

    return np.array([[count(column <= edge) for edge in line] for column, line in zip(rows.data, edges, strict=True)])


def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    """Compare two distribution functions, by the bound of Dvoretzky, Kiefer and Wolfowitz."""
    n, m = first[0, -1], second[0, -1]
    if min(n, m) < _FEWEST_COMPARED:
        return False
    allowed = math.sqrt(math.log(2 * len(first) / _FALSE_ALARMS) / 2 * (1 / n + 1 / m)) + _LUMPS
    return bool(np.abs(first / n - second / m).max() > allowed)
