"""An estimator's warnings, and the test for drift in its data."""

import math

import numpy as np

from symgeo.estimation.batch.ascent import Outcome
from symgeo.estimation.likelihood.jets import Jet, inverse_root

DRIFT = (
    "The data seem sorted or drifting: one part of them disagrees with another far beyond chance. A one-pass estimate "
    "and its standard errors need independent draws from one distribution. Shuffle the data, or fit the parts apart."
)
BOUNDARY = (
    "The estimate runs to the boundary of the parameter domain, or the data cannot tell it from the boundary. The "
    "standard error of that parameter means little. Give it a value with model.fix(), or use the limiting model."
)
UNSETTLED = (
    "The estimate has failed to settle at a maximum of the likelihood, so it may be far from the batch fit or heading "
    "for the boundary of the domain. Look for constant data, sorted or drifting data, gross outliers, and parameters "
    "that duplicate each other."
)
TROUBLES = (DRIFT, BOUNDARY, UNSETTLED)


_FEWEST_TO_DETERMINE = 1000
_FEWEST_COMPARED = 16
_RARITY = 11.0


def troubles_of(outcome: Outcome, n: int, covariance: np.ndarray | None, bounded: np.ndarray) -> tuple[str, ...]:
    """With a standard error of 1/2 in a logarithm, the boundary itself is within two standard errors."""
    if outcome == "lost":
        return (UNSETTLED,)
    vague = n >= _FEWEST_TO_DETERMINE and covariance is not None and (covariance.diagonal()[bounded] > 0.25).any()
    return (BOUNDARY,) if outcome == "edge" or vague else ()


def drift_threshold(dimension: int) -> float:
    """A chi-squared variable exceeds this less than once in ten million times."""
    return dimension + 2 * math.sqrt(dimension * _RARITY) + 2 * _RARITY


def disagree(first: Jet, second: Jet) -> bool:
    """Tell whether two groups of observations, expanded about one point, have different mean scores.

    The variances come from the data, so a wrong model raises no alarm. The difference must stand out against each
    group's own variance, which one outlier cannot fake, and against the pooled one, which a quiet spell cannot.
    """
    if min(first.n, second.n) < _FEWEST_COMPARED:
        return False
    difference = first.gradient / first.n - second.gradient / second.n
    one, other = first.scatter, second.scatter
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
