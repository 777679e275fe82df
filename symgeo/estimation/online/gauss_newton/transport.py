"""Carry sums from one point to another, along the model and not along its coordinates.

This is Zhu and Rohwer's projection for m parameters. Sums taken at a point measure the predictors along the tangents
there. So the change of the predictors, and the new tangents, are regressed on the old tangents over a sample of the
rows. The information shrinks by the squared cosines of the angles between the two tangent spaces: the paper's discount.
"""

from typing import NamedTuple

import numpy as np

from symgeo.estimation.online.gauss_newton.predictors import Linearised, Predictors, Sums
from symgeo.estimation.online.gauss_newton.training import Quadratic
from symgeo.estimation.online.rows import Rows

_LEAST_SEEN = 0.05  # a direction is regressed on if the sample has this share of the information along it


class Carried(NamedTuple):
    """Sums at a point, with the means to tell how far their moves have taken them from the true ones."""

    sums: Sums
    rough: Sums  # the same, but carried by half of the sample, so that the difference shows the error of sampling
    lost: float = 0.0  # the discount, in rows

    def plus(self, other: "Carried") -> "Carried":
        return Carried(self.sums.plus(other.sums), self.rough.plus(other.rough), self.lost + other.lost)

    def shifted(self, step: np.ndarray) -> "Carried":
        return Carried(self.sums.shifted(step), self.rough.shifted(step), self.lost)


class _Products(NamedTuple):
    """Sums over the sample, with J the tangents, W the law's information and u its score. Primes mark new values."""

    before: np.ndarray  # J W J
    turned: np.ndarray  # J W J'
    after: np.ndarray  # J W' J
    turn: np.ndarray  # (J' - J) W (J' - J)
    change: np.ndarray  # J (u - u')
    crossings: np.ndarray  # the weight of what crosses a kink


def carried(
    predictors: Predictors,
    summary: Carried,
    halves: tuple[Rows, Rows],
    points: tuple[np.ndarray, np.ndarray],
    *,
    related: bool = True,
) -> Carried:
    """Move a summary from the first point to the second. Together the ``halves`` of the sample stand for its rows.

    Directions that the sample does not see keep their sums if the points are ``related``. Otherwise, as for networks
    whose units are in another order, they lose them.
    """
    half, other = (_products(predictors, rows, *points) for rows in halves)
    whole, total = _Products(*map(np.add, half, other)), halves[0].total + halves[1].total
    step, axes = predictors.coordinates.between(*points), Quadratic(summary.sums).errors
    if not all(np.isfinite(part).all() for part in whole):
        return summary.shifted(step)._replace(lost=summary.lost + total)
    seen = _seen(axes, whole.before)
    along = axes @ (whole.turned - whole.before).T @ seen.T
    squared_sines = (((axes @ whole.turn) * axes).sum(axis=1) - (along * along).sum(axis=1)).clip(0, 1)
    return Carried(
        _projected(summary.sums, whole, seen, step, related),
        _projected(summary.rough, half, np.sqrt(2) * _seen(axes, 2 * half.before), step, related),
        summary.lost + float(total * squared_sines.mean() + whole.crossings),
    )


def _seen(axes: np.ndarray, information: np.ndarray) -> np.ndarray:
    """Return the axes of a sample's information, if it is not far below that of all the rows, which has ``axes``."""
    shares, directions = np.linalg.eigh(axes @ information @ axes.T)
    return (directions[:, shares > _LEAST_SEEN] / np.sqrt(shares[shares > _LEAST_SEEN])).T @ axes


def _projected(sums: Sums, sample: _Products, seen: np.ndarray, step: np.ndarray, related: bool) -> Sums:
    growths, directions = np.linalg.eigh(seen @ sample.after @ seen.T)  # of the law's information
    seen, identity = directions.T @ seen, np.eye(len(step))
    duals = seen @ sample.before
    unseen = related * (identity - seen.T @ duals)
    tangents = unseen + seen.T @ (seen @ sample.turned)
    scaled = tangents + (seen.T * (np.sqrt(np.abs(growths)) - 1)) @ (duals @ tangents)
    gradient = sums.shifted(unseen @ step + seen.T @ (seen @ sample.change)).gradient
    return Sums(tangents.T @ gradient, scaled.T @ sums.information @ scaled, scaled.T @ sums.scatter @ scaled)


def _products(predictors: Predictors, rows: Rows, start: np.ndarray, end: np.ndarray) -> _Products:
    old, new, crossings = predictors.linearised(rows.data, start), predictors.linearised(rows.data, end), 0.0
    if predictors.kinked:  # the score jumps, so its mean change stands for its own, and the jumps count as lost
        count = len(predictors.sums)
        shift = predictors.change(old, new.predictors, predictors.coordinates.between(start, end))
        score = old.score - np.einsum("ijn,jn->in", old.information, shift)
        crossings = rows.total * ((new.score - score)[:count] ** 2).sum() / ((old.score[:count] ** 2).sum() + 1e-300)
        new = new._replace(score=score, information=old.information)
    turn = old._replace(jacobians=[after - before for before, after in zip(old.jacobians, new.jacobians, strict=True)])

    def product(left: Linearised, law: Linearised, right: Linearised) -> np.ndarray:
        return predictors.product(left, law.information * rows.counts, right)

    change = predictors.pulled_back(old, (old.score - new.score) * rows.counts)
    products = product(old, old, old), product(old, old, new), product(old, new, old), product(turn, old, turn)
    return _Products(*products, change, np.array(crossings))
