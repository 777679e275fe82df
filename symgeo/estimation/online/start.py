"""The start of a run, when every observation is kept and the estimate is the batch fit."""

from dataclasses import dataclass

import numpy as np

from symgeo.estimation.batch.search import Search
from symgeo.estimation.likelihood.log_likelihood import Likelihood
from symgeo.estimation.likelihood.results import Estimate, reading_of
from symgeo.estimation.online.diagnostics import DRIFT, disagree, troubles_of

LONGEST_START = 65_536  # unless warmup asks for more
_FEWEST_FOR_DRIFT = 500


@dataclass(frozen=True)
class Start:
    data: np.ndarray
    due: int  # the n at which to see whether the start can end

    @property
    def n(self) -> int:
        return self.data.shape[1]


def read_start(search: Search, start: Start) -> Estimate:
    likelihood = search.likelihood
    optimum = search.maximum(start.data)
    few = start.n <= max(2, len(likelihood.names))  # so few often have no maximum, which is no news
    reading = reading_of(optimum.point, optimum.jet, start.n, ())
    if optimum.outcome == "lost" or (few and optimum.outcome == "edge"):
        reading = reading._replace(covariance=None, sandwich=None)
    if few:
        return reading
    found = troubles_of(optimum.outcome, start.n, reading.covariance, likelihood.coordinates.bounded)
    return reading._replace(troubles=(DRIFT,) * drifts(likelihood, start.data, optimum.point) + found)


def drifts(likelihood: Likelihood, data: np.ndarray, point: np.ndarray) -> bool:
    """Compare the second quarter of the data with the first, and the second half with the first."""
    n = data.shape[1]
    if n < _FEWEST_FOR_DRIFT:
        return False
    first, second, rest = (likelihood.jet(data[:, a:b], point) for a, b in ((0, n // 4), (n // 4, n // 2), (n // 2, n)))
    return disagree(first, second) or disagree(first.plus(second), rest)
