"""Judge whether the first rows fix the estimate well enough to be summarised there."""

import numpy as np

from symgeo.estimation.online.gauss_newton.predictors import Predictors, Sums
from symgeo.estimation.online.gauss_newton.training import Quadratic
from symgeo.estimation.online.rows import Rows

_TRIALS = 8
_MOST_BEND = 0.02  # the log-likelihood, for each parameter, that a network's summary may be out by
_MOST_NOISE = 0.05  # the standard errors by which one move may put a coefficient of linear predictors out


def is_quadratic(predictors: Predictors, sums: Sums, sample: Rows, point: np.ndarray, weights: np.ndarray) -> bool:
    """Tell whether a summary would hold along random steps as long as the estimate's own error.

    The steps come from a wild bootstrap, so they allow for overdispersion, and for the rows' own ``weights``.
    """
    if predictors.kinked or not sums.finite:
        return False
    local, axes, generator = predictors.linearised(sample.data, point), Quadratic(sums).errors, np.random.default_rng(0)
    covariance, sizes = axes.T @ axes, np.sqrt(sample.counts * weights)

    def shaken(score: np.ndarray) -> np.ndarray:
        return covariance @ predictors.pulled_back(local, score * sizes * generator.choice([-1, 1], sample.n))

    def bend(step: np.ndarray) -> float:
        return predictors.bend(sample, point, local, step) + abs(
            predictors.beyond_quadratic(sample, point, local, step)
        )

    def noise(step: np.ndarray) -> float:
        score = predictors.linearised(sample.data, predictors.coordinates.shift(point, step)).score
        rest = score - local.score + np.einsum("ijn,jn->in", local.information, predictors.along(local, step))
        return np.sqrt(shaken(rest) ** 2 / covariance.diagonal()).max()

    steps = (shaken(local.score) for _ in range(_TRIALS))
    error, most = (noise, _MOST_NOISE) if predictors.linear else (bend, _MOST_BEND * len(point))
    return bool(np.mean([error(step) for step in steps]) < most)
