"""A few rows that stand for a batch in a search."""

from functools import cache

import numpy as np

from symgeo.estimation.batch.predictors import parameters_with_role
from symgeo.estimation.likelihood.log_likelihood import Batch

CONTENDING = 20.0  # how far below the best a maximum may lie, and yet come first with more data
_RARE_ROWS, _PEAK_ROWS = 32, 8


def sample_of(batch: Batch, size: int) -> Batch:
    """Return about ``size`` rows, whatever the order of the batch, with those that alone can fix some parameter."""
    likelihood, data = batch.likelihood, batch.data
    if data.shape[1] <= size:
        return batch
    rows = [drawn := drawn_rows(batch, size)]
    if likelihood.margins:
        rows.append(extreme_rows(batch))
    for column in data[len(data) - len(likelihood.covariates) :]:
        usual = np.median(column[drawn])
        if np.count_nonzero(column[drawn] != usual) < _RARE_ROWS:  # as with the dummy of a rare category
            rare = np.flatnonzero(column != usual)
            rows.append(rare[:: 1 + len(rare) // (2 * _RARE_ROWS)])
    if likelihood.covariates and parameters_with_role(likelihood, "offset"):  # a narrow peak may fall between rows
        order = np.argpartition(data[0], [_PEAK_ROWS, -_PEAK_ROWS])
        rows += [order[:_PEAK_ROWS], order[-_PEAK_ROWS:]]
    return batch.take(np.concatenate(rows), None)


def extreme_rows(batch: Batch) -> np.ndarray:
    return np.concatenate([batch.data.argmin(axis=1), batch.data.argmax(axis=1)])


def drawn_rows(batch: Batch, size: int) -> np.ndarray:
    """Draw one row from each of ``size`` runs of equal weight. An even stride would resonate with periodic data."""
    if batch.weights is None:
        return (_strata(size) * batch.data.shape[1]).astype(int)
    cumulative = np.cumsum(np.maximum(batch.weights, 0.0))
    return np.searchsorted(cumulative, _strata(size) * cumulative[-1])


@cache
def _strata(size: int) -> np.ndarray:
    return (np.arange(size) + np.random.default_rng(0).uniform(0.01, 0.99, size)) / size
