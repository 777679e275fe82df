"""Find the directions in which a large model's parameters have no standard error.

Near a singularity, such as a spare unit, the information need not be small enough to tell. What shows is that the
predictors bend within their own standard error.
"""

import numpy as np

from symgeo.estimation.online.gauss_newton.predictors import Predictors, Sums
from symgeo.estimation.online.gauss_newton.training import SINGULAR, Quadratic
from symgeo.estimation.online.rows import Rows

_REACH = 4.0  # standard errors along an axis, at which the bend of the predictors is compared with their change
# Much bend alone may be a curved valley in a regular model. A singular model also leaves its tangent space, which is
# the intrinsic curvature of Bates and Watts, or else bends out of all proportion.
_BENT, _INTRINSIC, _GROSS = 0.9, 0.2, 8.0
_NO_RESIDUAL, _VARIANCE_GROWTH = 1e-3, 1.5  # of the sandwich against the model's variance, and of that in a step
_ROWS_FOR_BENDS = 512
_ENOUGH_STRAIGHT = 8  # axes in a row, after which the shorter ones are not tried


def spectrum(predictors: Predictors, sums: Sums, sample: Rows, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the covariance along the regular axes, and the flat axes, each as long as its nominal error.

    The rows of the ``sample`` are in random order, with equal weights that add up to those of the data.
    """
    # Parameters of the law alone, such as a scale, bend nothing. They get axes of their own at first.
    inner = np.isin(np.arange(len(point)), predictors.inner)
    quadratic = Quadratic(sums._replace(information=sums.information * (inner == inner[:, None])))
    axes, flat = quadratic.errors, quadratic.curvatures < SINGULAR
    bends = _bends(predictors, sample, point, axes)
    if not (flat.any() or (bends > _GROSS).any()):
        curved = bends > _INTRINSIC
        flat[curved] = ~(_intrinsic_bends(predictors, sample, point, axes, curved) < _INTRINSIC)
    flat |= bends > _GROSS
    flat |= flat.any() & (bends > _BENT)
    regular = axes[~flat]
    joint = Quadratic(sums.along(regular))
    regular, is_singular = joint.errors @ regular, joint.curvatures < SINGULAR
    return regular[~is_singular].T @ regular[~is_singular], np.vstack([axes[flat], regular[is_singular]])


def runaways(predictors: Predictors, sums: Sums, sample: Rows, point: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Flag the parameters that have no maximum, as with separated classes.

    Their rows are fitted all but exactly, and Newton's step, which gains nothing, still takes their information away.
    """
    exact = (covariance @ sums.scatter @ covariance).diagonal() < _NO_RESIDUAL * covariance.diagonal()
    if not exact.any():
        return exact
    ends = point, predictors.coordinates.shift(point, covariance @ sums.gradient)
    before, after = (Quadratic(predictors.summed(sample, end, far=True)).errors for end in ends)
    return exact & ((after**2).sum(axis=0) > _VARIANCE_GROWTH * (before**2).sum(axis=0))


def _bends(predictors: Predictors, sample: Rows, point: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the bend along each axis, as a share of the change."""
    rows = Rows(sample.data[:, :_ROWS_FOR_BENDS])
    local, bends, straight_in_a_row = predictors.linearised(rows.data, point), np.zeros(len(axes)), 0
    for index in np.argsort(-np.abs(axes).max(axis=1)):
        squares = sample.total / rows.n * predictors.bend(rows, point, local, _REACH * axes[index])
        bends[index] = np.nan_to_num(np.sqrt(squares) / _REACH, nan=np.inf)
        straight_in_a_row = 0 if bends[index] > _BENT else straight_in_a_row + 1
        if straight_in_a_row == _ENOUGH_STRAIGHT:
            break
    return bends


def _intrinsic_bends(
    predictors: Predictors, sample: Rows, point: np.ndarray, axes: np.ndarray, chosen: np.ndarray
) -> np.ndarray:
    """Return the part of the bend along the chosen axes that no change of the weights could undo."""
    if not chosen.any():
        return np.empty(0)
    local, count = predictors.linearised(sample.data, point), len(predictors.sums)
    metric, squares = np.zeros(local.information.shape), []
    metric[range(count), range(count)] = np.abs(local.information[range(count), range(count)]) * sample.counts
    inverse = np.linalg.pinv(axes @ predictors.product(local, metric, local) @ axes.T, 1e-10, hermitian=True)
    for axis in axes[chosen]:
        rest = predictors.beyond_linear(sample, point, local, _REACH * axis)
        weighted = np.einsum("ijn,jn->in", metric, rest)
        along = axes @ predictors.pulled_back(local, weighted)
        squares.append(np.vdot(rest, weighted) - along @ inverse @ along)
    return np.sqrt(np.abs(squares)) / _REACH
