"""A log-likelihood to second order about a point: sums of its derivatives, which add across blocks of data."""

import math
from functools import cache
from itertools import combinations_with_replacement
from operator import mul
from typing import NamedTuple

import numpy as np

_MOST_IN_PYTHON = 3  # rows, for which a call into NumPy costs more than the arithmetic
_LEAST_PIVOT = 1e-14  # as a share of its diagonal entry


class JetLayout:
    """Where each distinct entry of the symmetric tensors sits in a flat vector of sums.

    Only saved states of version 1 hold sums of ``order`` 3.
    """

    def __init__(self, dimension: int, order: int = 2) -> None:
        self.dimension = dimension
        self.pairs = list(combinations_with_replacement(range(dimension), 2))
        self.derivatives = [i for k in range(order) for i in combinations_with_replacement(range(dimension), k + 1)]
        self.size = len(self.derivatives) + len(self.pairs)
        self.upper, places = np.triu_indices(dimension), np.empty((dimension, dimension), np.intp)
        places[self.upper] = places.T[self.upper] = np.arange(len(self.pairs))
        self.hessian, self.scatter = dimension + places, len(self.derivatives) + places


layout_of = cache(JetLayout)


class Jet(NamedTuple):
    """Sums over ``n`` observations of the derivatives, and of the score's outer product."""

    n: int
    sums: np.ndarray
    layout: JetLayout

    @property
    def gradient(self) -> np.ndarray:
        return self.sums[: self.layout.dimension]

    @property
    def information(self) -> np.ndarray:
        return -self.sums[self.layout.hessian]

    @property
    def scatter(self) -> np.ndarray:
        return self.sums[self.layout.scatter]

    @property
    def finite(self) -> bool:
        return all(map(math.isfinite, self.sums.tolist()))

    def plus(self, other: "Jet") -> "Jet":
        return Jet(self.n + other.n, self.sums + other.sums, self.layout)


def jet_of(n: int, gradient: np.ndarray, information: np.ndarray, scatter: np.ndarray) -> Jet:
    layout = layout_of(len(gradient))
    return Jet(n, np.concatenate([gradient, -information[layout.upper], scatter[layout.upper]]), layout)


def inverse_root(matrix: np.ndarray) -> np.ndarray | None:
    """Return W with ``W.T @ W`` the inverse of a positive definite matrix, or None for any other matrix."""
    if len(matrix) <= _MOST_IN_PYTHON:
        return _small_inverse_root(matrix.tolist())
    try:
        factor = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
    pivots = zip(factor.diagonal().tolist(), matrix.diagonal().tolist(), strict=True)
    if not all(_LEAST_PIVOT * entry < root * root < math.inf for root, entry in pivots):
        return None
    return np.linalg.inv(factor.T).T  # an upper triangle needs no pivoting, which would mix the scales


def _small_inverse_root(rows: list[list[float]]) -> np.ndarray | None:
    """Each row of Cholesky's factor follows from the inverse so far, and gives one more row of that."""
    inverse: list[list[float]] = []
    for index, row in enumerate(rows):
        factor = [sum(map(mul, line, row)) for line in inverse]
        pivot = row[index] - sum(map(mul, factor, factor))
        if not 0 <= _LEAST_PIVOT * row[index] < pivot < math.inf:
            return None
        scale = pivot**-0.5
        earlier = [-scale * sum(map(mul, factor, column)) for column in zip(*inverse, strict=True)]
        inverse.append([*earlier[:index], scale, *[0.0] * (len(rows) - index - 1)])
    return np.array(inverse).reshape(len(rows), len(rows))


def is_well_conditioned(matrix: np.ndarray, least: float) -> bool:
    """Tell whether every eigenvalue of a matrix scaled to a unit diagonal exceeds ``least``."""
    lowered = matrix.copy()
    lowered.flat[:: len(matrix) + 1] *= 1 - least
    return inverse_root(lowered) is not None


def scaled_spectrum(matrix: np.ndarray, spare: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the eigenvalues and eigenvectors of a matrix scaled to a unit diagonal, and the scales.

    ``spare`` stands in for the zeros of the diagonal.
    """
    sizes = np.where(matrix.diagonal() != 0, np.abs(matrix.diagonal()), spare)
    scales = np.sqrt(np.where(sizes > 0, sizes, 1.0))
    scaled = matrix / scales / scales[:, None]
    return *np.linalg.eigh(scaled if np.isfinite(scaled).all() else np.eye(len(scales))), scales
