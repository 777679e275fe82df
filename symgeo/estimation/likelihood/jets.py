"""A log-likelihood to second or third order about a point: sums of its derivatives, which add across blocks of data."""

import math
from functools import cache
from itertools import combinations_with_replacement, permutations
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri

# The fourth derivative of one observation is taken as this many times its squared information, as for a Cauchy
# location. It stands in where symmetry makes the third derivative vanish.
_TYPICAL_FOURTH = 3.0
_MOST_SAMPLES_LOST = 0.5
_MOST_BEND = 0.25
_LEAST_PIVOT = 1e-14  # as a share of its diagonal entry


class Layout:
    """Where each distinct entry of the symmetric tensors sits in a flat vector of sums."""

    def __init__(self, dimension: int, order: int = 3) -> None:
        self.dimension = dimension
        singles, self.pairs, triples = (
            list(combinations_with_replacement(range(dimension), k)) if k <= order else [] for k in (1, 2, 3)
        )
        self.derivatives = singles + self.pairs + triples
        self.size = len(self.derivatives) + len(self.pairs)
        self.hessian = self._positions(self.pairs, dimension)
        self.third = self._positions(triples, dimension + len(self.pairs)) if triples else None
        self.scatter = self._positions(self.pairs, len(self.derivatives))

    def _positions(self, indices: list[tuple[int, ...]], first: int) -> np.ndarray:
        positions = np.empty((self.dimension,) * len(indices[0]), dtype=np.intp)
        for position, index in enumerate(indices, first):
            for permuted in permutations(index):
                positions[permuted] = position
        return positions


layout_of = cache(Layout)


class Jet(NamedTuple):
    """Sums over ``n`` observations of the derivatives, and of the score's outer product."""

    n: int
    sums: np.ndarray
    layout: Layout

    @property
    def gradient(self) -> np.ndarray:
        return self.sums[: self.layout.dimension]

    @property
    def information(self) -> np.ndarray:
        return -self.sums[self.layout.hessian]

    @property
    def third(self) -> np.ndarray:
        return self.sums[self.layout.third]

    @property
    def scatter(self) -> np.ndarray:
        return self.sums[self.layout.scatter]

    @property
    def finite(self) -> bool:
        return all(map(math.isfinite, self.sums.tolist()))

    def plus(self, other: "Jet") -> "Jet":
        return Jet(self.n + other.n, self.sums + other.sums, self.layout)

    def shifted(self, step: np.ndarray) -> "Jet":
        """Re-expand the same cubic about the point ``step`` away."""
        hessian, change = self.sums[self.layout.hessian], self.third.dot(step)
        sums = self.sums.copy()
        sums[: self.layout.dimension] += (hessian + 0.5 * change).dot(step)
        sums[self.layout.hessian] = hessian + change
        return Jet(self.n, sums, self.layout)


def jet_of(n: int, gradient: np.ndarray, information: np.ndarray, scatter: np.ndarray) -> Jet:
    upper = np.triu_indices(len(gradient))
    return Jet(n, np.concatenate([gradient, -information[upper], scatter[upper]]), layout_of(len(gradient), 2))


def empty_jet(layout: Layout) -> Jet:
    return Jet(0, np.zeros(layout.size), layout)


def inverse_root(matrix: np.ndarray) -> np.ndarray | None:
    """Return W with ``W.T @ W`` the inverse of a positive definite matrix, or None for any other matrix."""
    factor, failed = dpotrf(matrix, lower=True)
    pivots = zip(factor.diagonal().tolist(), matrix.diagonal().tolist(), strict=True)
    if failed or not all(_LEAST_PIVOT * entry < root * root < math.inf for root, entry in pivots):
        return None
    return dtrtri(factor, lower=True)[0]


def covariance_of(jet: Jet) -> np.ndarray | None:
    """Return the inverse of the observed information, if that is positive definite."""
    root = inverse_root(jet.information)
    return None if root is None else root.T.dot(root)


class Newton(NamedTuple):
    """The step to the top of a jet's quadratic part."""

    step: np.ndarray
    decrement: float  # the squared length of the step, in standard errors
    bend: float  # the relative change of the information along the step
    covariance: np.ndarray


def newton_step(jet: Jet) -> Newton | None:
    """Return None unless the jet is concave."""
    covariance = covariance_of(jet)
    if covariance is None:
        return None
    gradient = jet.gradient
    step = covariance.dot(gradient)
    change = covariance.dot(jet.third.dot(step))
    bend = math.sqrt(abs(np.vdot(change, change.T)))
    return Newton(step, float(step.dot(gradient)), bend, covariance)


def cubic_step(jet: Jet, newton: Newton) -> np.ndarray:
    """Return the step to the top of the cubic. Each round of the iteration gains a factor of the bend."""
    third, step, half = jet.third, newton.step, 0.5 * newton.covariance
    rounds = math.ceil(math.log(1e-7) / math.log(min(max(newton.bend, 1e-7), _MOST_BEND))) - 1
    for _ in range(rounds):
        step = newton.step + half.dot(third.dot(step).dot(step))
    return step


def within_reach(jet: Jet, newton: Newton) -> bool:
    """Tell whether the fourth-order term, which a jet lacks, can be neglected along the step."""
    relative_error = (newton.bend * newton.bend + _TYPICAL_FOURTH * newton.decrement / jet.n) / 6
    samples_lost = jet.n * newton.decrement * relative_error * relative_error
    return newton.bend < _MOST_BEND and samples_lost < _MOST_SAMPLES_LOST
