"""Tempered sequential Monte Carlo on exp(-n K), up to n near 1e26.

At such n the mass lies in thin, curved valleys and on scales far below the box. So a move multiplies coordinates by
random factors, in a chart where the functions that vanish along the valley stand in for some of the parameters.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

GROUPS = 8
LAST_LOG_N = 60.0
_NOISE_ALLOWED = 0.05
_BANK = 12
_NEWTON_STEPS = 7
_STIFF = 8.0
_FLAT = 1e-4


class Target(Protocol):
    """A K and a prior on a box around the origin. Points are columns, so ``w`` has shape (d, particles)."""

    dimension: int
    radius: float
    spread: float
    valley_count: int

    def energy(self, w: Floats) -> Floats:
        """Return K."""

    def log_prior(self, w: Floats) -> Floats:
        """Return the log prior, which is -inf where a constraint fails."""

    def valleys(self, w: Floats, rows: list[int]) -> tuple[Floats, Floats]:
        """Return some of the functions that vanish with K, (rows, particles), and their (rows, d, particles) slopes."""

    def rounding(self, w: Floats) -> float:
        """Return the typical floating-point error of K at these points."""


@dataclass(frozen=True)
class Stage:
    """The mean of n K at one temperature, in each independent group. Here n is relative to the largest K."""

    log_n: float
    means: Floats

    @property
    def is_stuck(self) -> bool:
        """Whether a group has stopped moving, so that its n K grows without end and cooling would stall."""
        return bool(self.means.max() > 4 * max(self.means.min(), 0) + 3)


class Population:
    """Independent groups of particles, kept in one array."""

    def __init__(self, target: Target, start: Floats, rng: np.random.Generator) -> None:
        self.target, self.rng, self.w = target, rng, start
        self.energy, self.log_prior = target.energy(start), target.log_prior(start)
        self.n = 0.0
        factors = _random_factors(len(start), _BANK * start.shape[1], rng)
        # With the inverse of each beside it, a uniform choice from the bank is a reversible move.
        self._bank = np.hstack([factors, 1 / factors, factors[:, : start.shape[1]]])

    def stages(self, sweeps: int) -> Iterator[Stage]:
        """Cool the particles until rounding errors would show, with so many sweeps of moves at each temperature."""
        unit = 1 / float(np.quantile(self.energy, 0.95))
        self._resample(self.log_prior)
        log_n = 0.0
        while log_n <= LAST_LOG_N:
            n = unit * np.exp(log_n)
            self._resample(-(n - self.n) * self.energy)
            self.n = n
            if not n * self.target.rounding(self.w) < _NOISE_ALLOWED:
                return
            means = np.mean([self._sweep() for _ in range(sweeps)], axis=0)
            yield Stage(log_n, means)
            log_n += 0.8 / np.sqrt(max(float(means.mean()), 0.7))

    def distance_from_origin(self) -> float:
        """Return how far off the particles are, if they lie on a quadric that misses the origin, and else 0."""
        terms = np.vstack([self.w, self.w**2]).T
        if len(terms) < 2 * terms.shape[1]:  # so few lie on some quadric anyway
            return 0.0
        misses = terms @ np.linalg.lstsq(terms, np.ones(len(terms)), rcond=_FLAT)[0] - 1
        return float(np.abs(self.w).max(axis=0).min()) if np.abs(misses).max() < _FLAT**0.5 else 0.0

    def _resample(self, log_weights: Floats) -> None:
        grouped = log_weights.reshape(GROUPS, -1)
        size = grouped.shape[1]
        totals = np.cumsum(np.exp(grouped - grouped.max(axis=1, keepdims=True)), axis=1)
        marks = (np.arange(size) + self.rng.random((GROUPS, 1))) / size * totals[:, -1:]
        chosen = np.concatenate([g * size + np.searchsorted(totals[g], marks[g]) for g in range(GROUPS)])
        self.w, self.energy, self.log_prior = self.w[:, chosen], self.energy[chosen], self.log_prior[chosen]

    def _sweep(self) -> Floats:
        self._shift()
        rows, columns = self._chart()
        for _ in range(2 if rows else 4):
            factors = self._factors()
            self._accept(self.w * factors, np.log(np.abs(factors.prod(axis=0))))
        if rows:
            self._slide(rows, columns)
        return self.n * self.energy.reshape(GROUPS, -1).mean(axis=1)

    def _accept(self, proposal: Floats, log_jacobian: Floats | float) -> None:
        energy, log_prior = self.target.energy(proposal), self.target.log_prior(proposal)
        gain = self.n * (self.energy - energy) + log_prior - self.log_prior + log_jacobian
        inside = np.abs(proposal).max(axis=0) <= self.target.radius
        taken = inside & np.isfinite(gain) & (gain > -self.rng.standard_exponential(len(gain)))
        self.w = np.where(taken, proposal, self.w)
        self.energy = np.where(taken, energy, self.energy)
        self.log_prior = np.where(taken, log_prior, self.log_prior)

    def _shift(self) -> None:
        """Add a step to one coordinate, on any scale from the box down to the narrowest valley."""
        d, count = self.w.shape
        narrowest = min(-1.0, np.log(float(self.energy.mean()) + 1e-300) / 2)
        depth = np.minimum(1.5 * self.rng.random(count), 1.0)
        steps = self.target.radius * np.exp(narrowest * depth) * self.rng.standard_normal(count)
        proposal = self.w.copy()
        proposal[self.rng.integers(d, size=count), np.arange(count)] += steps
        self._accept(proposal, 0.0)

    def _factors(self) -> Floats:
        count = self.w.shape[1]
        first = self.rng.integers(2 * _BANK * count)
        return self._bank[:, first : first + count].copy()

    def _chart(self) -> tuple[list[int], list[int]]:
        """Choose, at one particle, the valley functions that are stiff and the parameters that they replace."""
        if not self.target.valley_count:
            return [], []
        point = self.w[:, [self.rng.integers(self.w.shape[1])]]
        values, slopes = self.target.valleys(point, list(range(self.target.valley_count)))
        size = np.maximum(np.abs(values), 0.3 * np.abs(values).mean())
        stiffness = np.nan_to_num(slopes[:, :, 0] * point.T / size, posinf=0.0, neginf=0.0)
        rows: list[int] = []
        columns: list[int] = []
        while np.abs(stiffness).max(initial=0.0) > _STIFF:
            scores = np.abs(stiffness) * self.rng.uniform(0.4, 1.0, stiffness.shape)
            row, column = divmod(int(scores.argmax()), len(point))
            stiffness = stiffness - np.outer(stiffness[:, column], stiffness[row]) / stiffness[row, column]
            stiffness[row], stiffness[:, column] = 0.0, 0.0
            rows.append(row)
            columns.append(column)
        return rows, columns

    def _slide(self, rows: list[int], columns: list[int]) -> None:
        """Make a multiplicative move in the chart where the functions ``rows`` replace the parameters ``columns``."""
        factors = self._factors()
        across = np.where(self.rng.random(factors.shape[1]) < 0.3, factors[columns], 1.0)
        others = np.delete(factors, columns, axis=0)
        across = np.where((others == 1).all(axis=0), factors[columns], across)
        factors[columns] = 1.0
        values, slopes = self.target.valleys(self.w, rows)
        there, arrived, volume = self._solve(self.w * factors, values * across, rows, columns)
        # Newton's method may change sheets. The move counts only if the opposite move leads back.
        back, returned, _ = self._solve(np.where(arrived, there / factors, self.w), values, rows, columns)
        miss = np.abs(back - self.w)[columns] <= 1e-3 * np.abs(self.w[columns])
        log_jacobian = np.log(np.abs(factors.prod(axis=0) * across.prod(axis=0)))
        log_jacobian += np.log(np.abs(_determinants(slopes[:, columns]) / volume))
        self._accept(there, np.where(arrived & returned & miss.all(axis=0), log_jacobian, -np.inf))

    def _solve(
        self, w: Floats, levels: Floats, rows: list[int], columns: list[int]
    ) -> tuple[Floats, NDArray[np.bool_], Floats]:
        """Move ``columns`` until the valley functions equal ``levels``. Return the points, success and Jacobians."""
        count = w.shape[1]
        solved, volume, active = np.zeros(count, dtype=bool), np.ones(count), np.arange(count)
        tolerance = 0.02 * np.abs(levels).mean(axis=0)
        for _ in range(_NEWTON_STEPS):
            values, slopes = self.target.valleys(w[:, active], rows)
            residuals, slopes = values - levels[:, active], slopes[:, columns]
            determinants = _determinants(slopes)
            done = np.abs(residuals).max(axis=0) <= tolerance[active]
            usable = np.isfinite(determinants) & (determinants != 0)
            solved[active[done & usable]] = True
            volume[active] = determinants
            # Finished points take the step too, which all but removes the error that the tolerance allows.
            w[np.ix_(columns, active[usable])] -= _solutions(slopes[:, :, usable], residuals[:, usable])
            active = active[usable & ~done]
            active = active[np.abs(w[:, active]).max(axis=0) < 4 * self.target.radius]
            if not len(active):
                break
        return w, solved, volume


def _random_factors(d: int, count: int, rng: np.random.Generator) -> Floats:
    """Draw columns t**q, for small integer weights q on one coordinate or on several."""
    kind, draws = rng.random(count), rng.random((d, count))
    single = draws == draws.max(axis=0)
    weights = np.where(kind < 0.35, single, single | (draws > rng.random(count))).astype(float)
    weights *= np.where(kind > 0.7, rng.choice([-1.0, 1.0, 1.0, 2.0, 3.0], size=(d, count)), 1.0)
    log_t = rng.standard_normal(count) * np.exp(rng.uniform(-1.5, 0.7, count))
    flipped = (rng.random(count) < 0.15) & (np.abs(weights) % 2 == 1)
    return np.where(flipped, -1.0, 1.0) * np.exp(weights * log_t)


def _determinants(matrices: Floats) -> Floats:
    return matrices[0, 0] if len(matrices) == 1 else np.linalg.det(matrices.transpose(2, 0, 1))


def _solutions(matrices: Floats, right: Floats) -> Floats:
    if len(matrices) == 1:
        return right / matrices[0]
    return np.asarray(np.linalg.solve(matrices.transpose(2, 0, 1), right.T[:, :, None]), dtype=float)[:, :, 0].T
