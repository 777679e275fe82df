"""Functions of the parameters, with two derivatives in unconstrained coordinates."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sympy as sp

from symgeo.estimation.likelihood.distribution import Distribution
from symgeo.estimation.likelihood.log_likelihood import Batch
from symgeo.estimation.likelihood.terms import Likelihood
from symgeo.estimation.likelihood.transforms import Coordinates

_DIFFERENCE = 1e-5  # for the slope of a density, as a share of the data's scale or of the way to an end


class Quantity(NamedTuple):
    value: Callable[[np.ndarray], float]
    derivatives: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    axis: int | None = None  # if it is one of the coordinates


def coordinate(coordinates: Coordinates, index: int, origin: np.ndarray) -> Quantity:
    """One unconstrained coordinate, measured from ``origin``."""
    size, axis = len(origin), coordinates.axes[index]
    derivatives = np.eye(size)[index], np.zeros((size, size))
    return Quantity(lambda point: axis.between(float(origin[index]), float(point[index])), lambda _: derivatives, index)


def formula(likelihood: Likelihood, expr: sp.Expr, row: np.ndarray) -> Quantity:
    """An expression in the parameters, and in the covariates of one ``row`` of data."""
    batch, kernel = Batch(likelihood.with_term(expr), row[:, None]), likelihood.kernel([expr])

    def derivatives(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        jet = batch.jet(point)
        return jet.gradient, -jet.information

    return Quantity(lambda point: float(kernel(list(row[:, None]), point.tolist())[0]), derivatives)


def quantile(distribution: Distribution, probability: float, row: np.ndarray, scale: float) -> Quantity:
    """The root q of ``P(X <= q) = probability``, differentiated implicitly."""
    likelihood, found = distribution.likelihood, dict[bytes, float]()

    def value(point: np.ndarray) -> float:
        if (key := point.tobytes()) not in found:
            last = next(filter(math.isfinite, reversed(found.values())), row[0])
            found[key] = distribution.quantile(probability, np.append(last, row[1:]), scale, point)
        return found[key]

    def derivatives(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x, (lo, hi) = value(point), distribution.ends(row[:, None], point)
        step = _DIFFERENCE * min(scale, x - lo[0], hi[0] - x)
        tail, share = distribution.tail(x, probability, row, scale)
        (score,), hessian = distribution.derivatives(tail, np.ones(1), point)
        around = np.vstack([x + step * np.array([0, -1, 1]), np.repeat(row[1:, None], 3, axis=1)])
        middle, left, right = likelihood.log_densities(around, point)
        ratio = share * np.exp(-middle) * (1 if probability > 0.5 else -1)
        gradient = ratio * score
        cross = np.outer(likelihood.scores(around[:, :1], point)[0], gradient)
        bend = np.nan_to_num((right - left) / (2 * step), posinf=0.0, neginf=0.0) * np.outer(gradient, gradient)
        return gradient, ratio * (hessian + np.outer(score, score)) - cross - cross.T - bend

    return Quantity(value, derivatives)
