"""Find a Gram factor numerically: a matrix F for which the squares of ``F @ monomials`` add up to a polynomial.

Nothing here is trusted. `squares` turns a factor into an exact identity, or discards it.
"""

from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np
import scipy.linalg
import scipy.sparse

from symgeo.runtime.deadline import Deadline

_MAX_SYSTEM = 2_500
_MAX_STEPS = 150
_FRACTION_BITS = 256


class GramProblem:
    """``term_of[i, j]`` is the position, among ``coefficients``, of the product of monomials i and j."""

    def __init__(self, term_of: np.ndarray, coefficients: list[Fraction], deadline: Deadline) -> None:
        self.term_of, self.coefficients, self.deadline = term_of, coefficients, deadline
        self.target = np.array([float(c) for c in coefficients])
        squares = np.abs(self.target[np.diag(term_of)])
        self.scale = np.sqrt(np.where(squares > 0, squares, np.median(squares[squares > 0])))
        self.size_of_term = np.zeros(len(coefficients))
        np.maximum.at(self.size_of_term, term_of, np.outer(self.scale, self.scale))
        self.weights = np.outer(self.scale, self.scale) / self.size_of_term[term_of]

    def factors(self) -> Iterator[np.ndarray]:
        """Yield factors of full row rank that fit to rounding error, with columns divided by ``scale``."""
        count = len(self.scale)
        random = np.random.default_rng(0)
        for rank in sorted({min(rank, count) for rank in (2, 3, 5, 7, 10, 17, 26, 40)}):
            if min(rank * count, len(self.target)) > _MAX_SYSTEM:
                return
            factor, error = self._fit(random.normal(size=(rank, count)) / np.sqrt(rank))
            if error > 1e-7:
                continue
            _, values, directions = np.linalg.svd(factor, full_matrices=False)
            gaps = np.flatnonzero(values[1:] < values[:-1] / 8) + 1
            for kept in (*gaps, rank):
                truncated, error = self._fit(values[:kept, None] * directions[:kept])
                if error < 1e-12:
                    yield truncated

    def refined(self, factor: np.ndarray) -> np.ndarray:
        """Return the unscaled factor as Fractions, after Newton steps on exact residuals."""
        unit = 1 << _FRACTION_BITS
        to_fixed = np.frompyfunc(lambda value: int(Fraction(value) * unit), 1, 1)
        jacobian = self._jacobian(factor)
        solve = _damped_solver(jacobian, 1e-11)
        fixed, last = to_fixed(factor * self.scale), np.inf
        while not self.deadline.expired:
            sums = np.zeros(len(self.target), object)
            np.add.at(sums, self.term_of, fixed.T @ fixed)
            misses = [float(Fraction(total, unit**2) - c) for total, c in zip(sums, self.coefficients, strict=True)]
            residual = np.array(misses) / self.size_of_term
            error = float(np.linalg.norm(residual))
            if error < 1e-60 or error > last / 10:
                break
            fixed, last = fixed - to_fixed(solve(residual).reshape(factor.shape) * self.scale), error
        return fixed * Fraction(1, unit)

    def _residual(self, factor: np.ndarray) -> np.ndarray:
        products = factor.T @ factor * self.weights
        return np.bincount(self.term_of.ravel(), products.ravel()) - self.target / self.size_of_term

    def _jacobian(self, factor: np.ndarray) -> scipy.sparse.csr_array:
        rank, count = factor.shape
        entries = 2 * self.weights[None] * factor[:, None, :]
        rows = np.broadcast_to(self.term_of, entries.shape)
        columns = np.broadcast_to(np.arange(rank * count).reshape(rank, count, 1), entries.shape)
        shape = len(self.target), rank * count
        return scipy.sparse.csr_array((entries.ravel(), (rows.ravel(), columns.ravel())), shape=shape)

    def _fit(self, factor: np.ndarray) -> tuple[np.ndarray, float]:
        """Levenberg-Marquardt, which gives up when twelve steps gain little."""
        residual = self._residual(factor)
        errors, damping = [float(np.linalg.norm(residual))], 1.0
        while errors[-1] > 1e-14 and len(errors) < _MAX_STEPS and not self.deadline.expired:
            if len(errors) > 12 and errors[-1] > 0.8 * errors[-12]:
                break
            solve = _damped_solver(self._jacobian(factor), max(damping * errors[-1], 1e-11))
            trial = factor - solve(residual).reshape(factor.shape)
            trial_residual = self._residual(trial)
            if np.linalg.norm(trial_residual) < errors[-1]:
                factor, residual, damping = trial, trial_residual, damping / 3
            else:
                damping *= 8
            errors.append(float(np.linalg.norm(residual)))
        return factor, errors[-1]


def _damped_solver(jacobian: scipy.sparse.csr_array, damping: float) -> Callable[[np.ndarray], np.ndarray]:
    """Return the map from a residual to its damped least-squares step, through the smaller normal equations."""
    is_wide = jacobian.shape[0] < jacobian.shape[1]
    normal = (jacobian @ jacobian.T if is_wide else jacobian.T @ jacobian).toarray()
    normal[np.diag_indices_from(normal)] += damping * max(1.0, normal.max())
    cholesky = scipy.linalg.cho_factor(normal, check_finite=False)
    if is_wide:
        return lambda residual: jacobian.T @ scipy.linalg.cho_solve(cholesky, residual, check_finite=False)
    return lambda residual: scipy.linalg.cho_solve(cholesky, jacobian.T @ residual, check_finite=False)
