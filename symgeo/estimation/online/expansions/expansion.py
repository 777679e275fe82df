"""The log-likelihood of many rows, from the sums of its derivatives at one point and a sample of the rows.

The sample is reweighted until its own sums are those of all the rows: the calibration of Deville and Särndal (1992).
Its weighted log-likelihood then agrees with the true one to second order, and has the model's own shape beyond. In an
exponential family the two agree everywhere. Elsewhere the residuals of the sample tell how large the error is.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from symgeo.estimation.online.fitting import Fitting
from symgeo.estimation.online.rows import Rows, joined

_NUMBERS_AT_ONCE = 1 << 21
_DEPENDENT = 1e-8  # a term is a combination of others if less than this share of it is new
_NEARLY_DEPENDENT, _PLAUSIBLE = 2e-2, 6.0


@dataclass(frozen=True, eq=False)
class Expansion:
    """A row of the sample was kept with its ``chances``. Those with the chance 1 stand for themselves alone.

    ``sums`` covers all other rows, kept or not: their total weight, and then what they add to a jet at the point.
    """

    fitting: Fitting = field(repr=False)
    point: np.ndarray
    sums: np.ndarray
    sample: Rows
    chances: np.ndarray

    @property
    def total(self) -> float:
        return float(self.sums[0] + self.sample.counts[self.chances == 1].sum())

    @cached_property
    def rows(self) -> Rows:
        """The sample, with weights that make it stand for all the rows."""
        weights = self.sample.counts / self.chances
        weights[self.chances < 1] *= self._calibration[0]
        return Rows(self.sample.data, weights)

    @cached_property
    def _drawn(self) -> Rows:
        return Rows(self.sample.data, self.sample.counts / self.chances).at(self.chances < 1)

    @cached_property
    def _calibration(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The factors on the drawn rows' weights, a basis of the terms they match, and the gradient left unmatched."""
        terms = _terms(self.fitting, self._drawn, self.point) * self._drawn.counts[:, None]
        first = 1 + len(self.point)
        if not (len(terms) and np.isfinite(terms).all() and np.isfinite(self.sums).all()):
            return np.ones(len(terms)), np.empty((len(terms), 0)), np.full(first - 1, np.inf if self.sums[0] else 0.0)
        sizes = np.abs(terms).max(axis=0) + 1e-300
        sizes *= np.maximum(np.linalg.norm(terms / sizes, axis=0), 1)
        sizes[~terms.any(axis=0)] = np.inf  # no weights can match a sum to which no drawn row adds
        scaled, factors, basis = terms / sizes, np.ones(len(terms)), np.empty((len(terms), 0))
        for columns in (slice(first), slice(first, None)):
            new = scaled[:, columns] - basis @ (basis.T @ scaled[:, columns])
            left, novelties, right = np.linalg.svd(new, full_matrices=False)
            gaps = right @ (self.sums / sizes - factors @ scaled)[columns]
            # By chance alone a gap is about as large as its novelty. A far larger one in a nearly dependent term is
            # the error of an earlier move, which matching it would magnify.
            safe = (columns.start is None) | (novelties > _NEARLY_DEPENDENT) | (np.abs(gaps) < _PLAUSIBLE * novelties)
            used = safe & (novelties > _DEPENDENT)
            factors = factors + left[:, used] @ (gaps[used] / novelties[used])
            basis = np.hstack([basis, left[:, used]])
        return factors, basis, (self.sums - factors @ terms)[1:first]

    def error(self, point: np.ndarray) -> np.ndarray:
        """Return the likely error of the gradient of `rows` at a point, as a covariance matrix."""
        factors, basis, unmatched = self._calibration
        if not self._drawn.n:
            return np.outer(unmatched, unmatched)
        scores = self.fitting.batch(self._drawn).scores(point) * self._drawn.counts[:, None]
        # Each residual is taken as if its row had been left out of the regression.
        freedom = np.maximum(1 - (basis * basis).sum(axis=1), 0.01)
        scales = np.maximum(np.abs(factors), 1) * np.sqrt(1 - self.chances[self.chances < 1]) / freedom
        residuals = (scores - basis @ (basis.T @ scores)) * scales[:, None]
        return residuals.T @ residuals + np.outer(unmatched, unmatched)

    def moved(self, point: np.ndarray) -> "Expansion":
        """Return the expansion about another point. Its gradient is out by about `error`."""
        if (point == self.point).all():
            return self
        weights = self._drawn.counts * self._calibration[0]
        return replace(self, point=point, sums=weights @ _terms(self.fitting, self._drawn, point))

    def plus(self, other: "Expansion") -> "Expansion":
        """Add an expansion about the same point."""
        sample, chances = joined(self.sample, other.sample), np.concatenate([self.chances, other.chances])
        return replace(self, sums=self.sums + other.sums, sample=sample, chances=chances)._thinned()

    def extended(self, rows: Rows) -> "Expansion":
        expansion, size = self, _NUMBERS_AT_ONCE // len(self.sums)
        for first in range(0, rows.n, size):
            piece = rows.at(slice(first, first + size))
            expansion = expansion.plus(
                replace(self, sums=np.zeros(len(self.sums)), sample=piece, chances=np.ones(piece.n))
            )
        return expansion

    def _thinned(self) -> "Expansion":
        """Keep rows in proportion to their importance, by the priority sampling of Duffield, Lund and Thorup (2007)."""
        size, weights = sample_size(self.fitting), self.sample.counts / self.chances
        if self.sample.n <= size:
            return self
        terms = _terms(self.fitting, self.sample, self.point)
        importance = weights * (1 + _leverages(terms, weights, len(self.point)) + self._nearness(weights))
        priorities = importance / self.sample.generator(int(self.sums[0]) % 2**63).random(len(weights))
        order = np.argpartition(-priorities, size)
        kept, threshold = np.sort(order[:size]), priorities[order[size]]
        chances = self.chances * np.fmin(1, importance / threshold)
        summed = self.chances == 1
        summed[kept[chances[kept] == 1]] = False
        sums = self.sums + self.sample.counts[summed] @ terms[summed]
        return replace(self, sums=sums, sample=joined(self.sample.at(kept)), chances=chances[kept])

    def _nearness(self, weights: np.ndarray) -> np.ndarray | float:
        """Favour the rows next to a kink or an end of the support, whose terms change abruptly with the point."""
        if self.fitting.edges is None:
            return 0.0
        distances = np.abs(self.fitting.edges.terms(self.fitting.columns(self.sample), self.point.tolist()))
        order, shares = np.argsort(distances, axis=0), np.empty(distances.shape)
        np.put_along_axis(shares, order, np.cumsum(weights[order], axis=0) / weights.sum(), axis=0)
        reach = 2 * np.sqrt(len(self.point) / weights.sum())  # the share of the rows that the estimate may yet cross
        return (4 * reach / (shares + reach) ** 2).mean(axis=1)


def sample_size(fitting: Fitting) -> int:
    return max(1024 if fitting.edges is None else 8192, 8 * fitting.likelihood.layout.size)


def expansion_at(fitting: Fitting, point: np.ndarray) -> Expansion:
    sums = np.zeros(1 + fitting.likelihood.layout.size)
    return Expansion(fitting, point, sums, Rows(np.empty((fitting.width, 0))), np.empty(0))


def _terms(fitting: Fitting, rows: Rows, point: np.ndarray) -> np.ndarray:
    terms = np.ones((1 + fitting.likelihood.layout.size, rows.n)).T
    if rows.n:
        terms[:, 1:] = fitting.terms(rows, point)
    return terms


def _leverages(terms: np.ndarray, weights: np.ndarray, dimension: int) -> np.ndarray:
    """Return how far each row's score and curvature lie out. A row that overflows gets infinity, and is kept.

    A row with a rare covariate may have a small score, and yet hold much of the information.
    """
    usable = np.abs(terms).max(axis=1) < 1e280  # leaves the sums room to grow
    (i, j), derivatives = np.triu_indices(dimension), np.where(usable[:, None], terms[:, 1:], 0)
    sizes = np.abs(derivatives[:, :dimension]).max(axis=0) + 1e-150
    scores, second = derivatives[:, :dimension] / sizes, derivatives[:, dimension : dimension + len(i)]
    precision = np.linalg.pinv((scores.T * weights) @ scores, 1e-12, hermitian=True) * weights.sum() / dimension
    curvatures = np.abs(np.nan_to_num(second / sizes[i] / sizes[j] @ (precision[i, j] * (2 - (i == j)))))
    curvatures *= weights.sum() / (weights @ curvatures + 1e-300)
    return np.where(usable, np.abs((scores @ precision * scores).sum(axis=1)) + np.nan_to_num(curvatures), np.inf)
