"""Starts for a regression, from a global search for the least squares of its predictor.

The parameters that enter linearly are solved for at every trial of the others: Golub and Pereyra's variable
projection, with Kaufman's Jacobian. Many trials descend at once, and the best are mutated and descend again.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from symgeo.estimation.batch.newton_steps import LONGEST_STEP
from symgeo.estimation.batch.predictors import Predictor, has_normal_noise, likely_values, parameters_with_role, unwound
from symgeo.estimation.likelihood.log_likelihood import Batch
from symgeo.estimation.likelihood.terms import Likelihood
from symgeo.simplify.calculus import differentiate

_FIRST_TRIALS_PER_PARAMETER, _MUTANTS = 200, 24
_POPULATION, _FINALISTS = 24, 4
_MOST_FOR_MUTATION = 12  # nonlinear parameters. With more, as in a network, a few random starts descend for longer
_SHORT_DESCENT, _LONG_DESCENT = 20, 400
_WILD_SHARE, _WILD_DECADES = 0.15, 6  # of trial values that are drawn without regard to the parameter's role
_JITTER = 1e-3  # keeps two like terms from starting as one
_FIRST_DAMPING, _MOST_DAMPING = 1e-2, 1e8
_RANK = 1e-12
_SETTLED, _SAME_HEIGHT, _ROUNDING = 1e-11, 1e-7, 1e-14  # shares of the sum of squares, and of the response
_LEVEL = 1e-5  # likewise
_SIGN_DISTANCE = 10.0
_SUBSETS = 200
_MOST_GENERATIONS, _MOST_IDLE_GENERATIONS = 14, 6
_PROGRESS = 0.02  # of the sum of squares, for a generation not to count as idle
_IMAGE_SLACK = 1.1  # a minimum near rounding error and its image differ in height


class Solution(NamedTuple):
    """Values for the parameters of the predictor, by position, and what they leave of the response."""

    linear: dict[int, float]
    nonlinear: dict[int, float]
    residuals: np.ndarray


class _Formula:
    """A predictor as ``offset + sum(coefficient * basis function)``, with the derivatives that a descent needs."""

    def __init__(self, likelihood: Likelihood, predictor: Predictor) -> None:
        formula, params = predictor.formula, likelihood.params
        slopes = {i: differentiate(formula, symbol) for i, symbol in enumerate(params) if formula.has(symbol)}
        at_kinks = sp.Tuple(*(kink for kink in likelihood.kinks if kink.free_symbols <= formula.free_symbols))
        self.linear: list[int] = []
        for index, slope in slopes.items():
            if not (slope.has(params[index], *(params[i] for i in self.linear)) or at_kinks.has(params[index])):
                self.linear.append(index)
        self.nonlinear = [index for index in slopes if index not in self.linear]
        # Which parameters shape each basis function, such as the place and the width of a peak.
        self.shapes = np.array([[slopes[i].has(symbol) for symbol in params] for i in self.linear], bool)
        offset = formula.xreplace(dict.fromkeys((params[i] for i in self.linear), sp.S.Zero))
        self.parts = likelihood.kernel([predictor.response - offset, *(slopes[i] for i in self.linear)])
        self.response = likelihood.kernel([predictor.response])
        # A term's derivatives know how to pass a covariate of 0 under a power, but are in unconstrained coordinates.
        self.function = likelihood.with_term(formula, order=1)


_formula_of = lru_cache(maxsize=32)(_Formula)


class _Projection(NamedTuple):
    """For each trial: all parameters, the sum of squares, the residuals, and orthonormal basis functions."""

    points: np.ndarray
    squares: np.ndarray
    residuals: np.ndarray
    basis: np.ndarray


class _Problem:
    def __init__(self, batch: Batch, formula: _Formula) -> None:
        self.formula, self.columns, self.coordinates = formula, list(batch.data), batch.likelihood.coordinates
        self.likelihood = batch.likelihood
        self.roots = np.ones(batch.data.shape[1]) if batch.weights is None else np.sqrt(np.abs(batch.weights))
        self.lo, self.hi = np.array([(axis.lo, axis.hi) for axis in self.coordinates.axes]).T

    def project(self, points: np.ndarray) -> _Projection:
        """Fill in the linear parameters of each row of ``points``."""
        linear, points = self.formula.linear, unwound(self.likelihood, points).copy()
        parts = self.formula.parts.terms(self.columns, list(points.T[:, :, None])) * self.roots[:, None]
        sizes = np.sqrt(np.einsum("knp,knp->kp", parts, parts))
        valid = np.isfinite(sizes).all(axis=1) & ((self.lo < points) & (points < self.hi)).all(axis=1)
        parts[~valid], sizes = 0.0, np.where((sizes > 0) & valid[:, None], sizes, 1.0)[:, 1:]
        residuals, basis = parts[:, :, 0], parts[:, :, 1:]
        if linear:
            left, singular, right = np.linalg.svd(basis / sizes[:, None, :], full_matrices=False)
            kept = singular > _RANK * singular[:, :1]
            along = np.einsum("knp,kn->kp", left, residuals) * np.where(kept, 1 / singular, 0.0)
            points[:, linear] = self._inside(np.einsum("kpq,kp->kq", right, along) / sizes)
            residuals, basis = residuals - np.einsum("knp,kp->kn", basis, points[:, linear]), left * kept[:, None, :]
        squares = np.einsum("kn,kn->k", residuals, residuals)
        return _Projection(points, np.where(valid & np.isfinite(squares), squares, np.inf), residuals, basis)

    def resistant(self, point: np.ndarray) -> Solution:
        """Refit the linear part by Rousseeuw's least median of squares, which a cluster of outliers cannot drag."""
        linear, parts = self.formula.linear, self.formula.parts.terms(self.columns, point.tolist())
        subsets = parts[np.random.default_rng(0).integers(len(parts), size=(_SUBSETS, len(linear)))]
        fits = (np.linalg.pinv(subsets[:, :, 1:]) @ subsets[:, :, :1])[:, :, 0]
        residuals = parts[:, 0] - fits @ parts[:, 1:].T
        best = np.median(np.abs(residuals), axis=1).argmin()
        nonlinear = {index: point[index] for index in self.formula.nonlinear}
        return Solution(dict(zip(linear, self._inside(fits[best]), strict=True)), nonlinear, residuals[best])

    def _inside(self, values: np.ndarray) -> np.ndarray:
        """Reflect a linear parameter that leaves its range to just inside it."""
        lo, hi = self.lo[self.formula.linear], self.hi[self.formula.linear]
        inset = _JITTER * np.minimum(np.maximum(lo - values, values - hi) + _RANK, hi - lo)
        return np.where(values <= lo, lo + inset, np.where(values >= hi, hi - inset, values))

    def descend(self, points: np.ndarray, steps: int) -> _Projection:
        """Take Levenberg and Marquardt's steps from every point, each with its own damping."""
        now, free, bounded = self.project(points), self.formula.nonlinear, self.coordinates.bounded
        damping, scales = np.full(len(points), _FIRST_DAMPING), np.zeros((len(points), len(free)))
        live = np.flatnonzero(now.squares < np.inf) if free else np.empty(0, int)
        for _ in range(steps):
            if not len(live):
                break
            here, basis = now.points[live], now.basis[live]
            jacobian = self.formula.function.score_kernel.terms(self.columns, list(here.T[:, :, None]))[:, :, free]
            jacobian = np.nan_to_num(jacobian * self.roots[:, None], nan=0.0, posinf=0.0, neginf=0.0)
            jacobian -= basis @ (basis.swapaxes(1, 2) @ jacobian)
            scales[live] = np.fmax(scales[live] / 2, np.sqrt(np.einsum("knq,knq->kq", jacobian, jacobian)))
            units = np.where(scales[live] > 0, scales[live], 1.0)
            left, singular, right = np.linalg.svd(np.nan_to_num(jacobian / units[:, None, :]), full_matrices=False)
            along = np.einsum("knq,kn->kq", left, now.residuals[live]) * (singular > _RANK)
            moves = np.zeros_like(here)
            moves[:, free] = (
                np.einsum("kqr,kq->kr", right, along * singular / (singular**2 + damping[live, None])) / units
            )
            moves /= np.maximum(np.abs(moves * bounded).max(axis=1, keepdims=True) / LONGEST_STEP, 1.0)
            trial = self.project(np.array(list(map(self.coordinates.shift, here, moves))))
            # A long step that changes next to nothing is on an asymptote, and further out rounding would fake a fit.
            is_long = (np.abs(moves) > np.where(bounded, 1.0, np.abs(here)) / 2).any(axis=1)
            is_level = is_long & (np.abs(trial.squares / now.squares[live] - 1) < _LEVEL)
            better = (trial.squares < now.squares[live]) & ~is_level
            unsettled = ((along**2).sum(axis=1) > _SETTLED * now.squares[live]) & ~is_level
            for whole, part in zip(now, trial, strict=True):
                whole[live[better]] = part[better]
            damping[live] *= np.where(better, 0.2, 8.0)
            live = live[unsettled & (damping[live] < _MOST_DAMPING)]
        return now


def least_squares(part: Batch, whole: Batch, predictor: Predictor, initial: Mapping[str, float]) -> list[Solution]:
    """Return the lowest minima for ``part``, a sample of the ``whole``. Of equal ones, that nearest ``initial``."""
    likelihood = whole.likelihood
    formula = _formula_of(likelihood, predictor)
    if not formula.nonlinear and not predictor.is_location:
        return []
    problem, given = _Problem(part, formula), np.array([initial.get(name, np.nan) for name in likelihood.names])
    origin = np.array([axis.origin for axis in likelihood.coordinates.axes])
    response = formula.response.terms(list(whole.data), origin.tolist())[:, 0]
    if not np.isfinite(response).all():
        return []
    found = _evolved(problem, whole, response, origin, given) if formula.nonlinear else problem.project(origin[None])
    noise = _ROUNDING * np.sqrt(np.mean(response**2) * part.total * found.squares)
    solutions, remaining = list[Solution](), np.flatnonzero(found.squares < np.inf)
    while len(remaining) and len(solutions) < _FINALISTS:
        least = found.squares[remaining].min()
        tied = found.squares[remaining] <= least * (1 + _SAME_HEIGHT) + noise[remaining]
        chosen = min(remaining[tied], key=lambda row: _distance(found.points[row], given, formula.nonlinear))
        linear, nonlinear = (
            {i: found.points[chosen, i] for i in group} for group in (formula.linear, formula.nonlinear)
        )
        solutions.append(Solution(linear, nonlinear, found.residuals[chosen] / problem.roots))
        remaining = remaining[~tied]
    if solutions and formula.linear and predictor.is_location and not has_normal_noise(likelihood):
        solutions.append(problem.resistant(found.points[found.squares.argmin()]))
    return solutions


def _distance(point: np.ndarray, given: np.ndarray, nonlinear: list[int]) -> tuple[float, int, list[float]]:
    """Order equal minima: by distance from what was given, in ratios, then by plain signs and rising sizes."""
    terms = np.log(np.abs(point / given)) ** 2 + _SIGN_DISTANCE**2 * (point * given < 0)
    sizes = [float(f"{abs(value):.4g}") for value in point[nonlinear]]
    return round(float(terms[np.isfinite(terms)].sum()), 4), int((point < 0).sum()), sizes


def _evolved(
    problem: _Problem, whole: Batch, response: np.ndarray, origin: np.ndarray, given: np.ndarray
) -> _Projection:
    likelihood, free, generator = whole.likelihood, problem.formula.nonlinear, np.random.default_rng(0)
    pools = {i: likely_values(likelihood, i, whole.data, response) for i in free}
    periods = parameters_with_role(likelihood, "frequency")

    def drawn(count: int) -> np.ndarray:
        points = np.tile(origin, (count, 1))
        for index, pool in pools.items():
            values = generator.choice(pool, count)
            if index not in periods:
                wild = generator.choice([-1, 1, 1], count) * 10 ** generator.uniform(
                    -_WILD_DECADES, _WILD_DECADES, count
                )
                values = values + _JITTER * generator.normal(size=count) * np.fmin(np.abs(values), np.std(pool))
                values = np.where(generator.random(count) < _WILD_SHARE, wild, values)
            points[:, index] = values
        return points

    # The strongest period is tried whatever the sample says, since a weak one may show only in all the data.
    plain = np.tile(origin, (2, 1))
    plain[1, free] = [
        pools[i][0] if i in periods else likelihood.coordinates.axes[i].shift(origin[i], 1.0) for i in free
    ]
    led = np.where(np.isnan(given), drawn(_MUTANTS), given) if not np.isnan(given[free]).all() else plain[:0]
    led = led[np.argsort(problem.project(led).squares)[:1]] if len(led) else led
    if len(free) > _MOST_FOR_MUTATION:
        starts = np.tile(origin, (_FINALISTS, 1))
        starts[:, free] = np.transpose([generator.choice(_central(pools[i]), _FINALISTS) for i in free])
        starts[:, free] *= generator.uniform(0.5, 1.5, (_FINALISTS, len(free)))
        return problem.descend(led if len(led) else starts, _LONG_DESCENT)
    trials = drawn(_FIRST_TRIALS_PER_PARAMETER * len(free))
    trials = trials[np.argsort(problem.project(trials).squares)[:_POPULATION]]
    population = problem.descend(np.vstack([plain, trials]), _SHORT_DESCENT)
    points, squares = population.points, population.squares
    idle = 0
    for _ in range(_MOST_GENERATIONS):
        parents = points[_distinct(squares, _POPULATION // 2)]
        if not len(parents) or idle == min(2 * (len(free) - 1), _MOST_IDLE_GENERATIONS):
            break
        count = _POPULATION * _MUTANTS
        mutated = generator.random((count, len(origin))) < 1 / len(free)
        mutated[np.arange(count), generator.choice(free, count)] = True
        if len(shapes := [shape for shape in problem.formula.shapes if shape.any()]) > 1:
            mutated[: count // 2] = np.repeat(generator.choice(shapes, _POPULATION // 2), _MUTANTS, axis=0)
        mutants = np.where(
            mutated, drawn(count), np.repeat(np.resize(parents, (_POPULATION, len(origin))), _MUTANTS, axis=0)
        )
        best = problem.project(mutants).squares.reshape(_POPULATION, _MUTANTS).argmin(axis=1)
        offspring = problem.descend(mutants[best + _MUTANTS * np.arange(_POPULATION)], _SHORT_DESCENT)
        idle = 0 if offspring.squares.min() < (1 - _PROGRESS) * squares.min() else idle + 1
        points, squares = np.vstack([points, offspring.points]), np.concatenate([squares, offspring.squares])
    finalists = points[_distinct(squares, 2 * _FINALISTS)]
    found = problem.descend(np.vstack([led, plain[1:], finalists]), _LONG_DESCENT)
    return _with_images(problem, found, given)


def _central(pool: np.ndarray) -> np.ndarray:
    """Return the middle third of some values by size."""
    return pool[np.argsort(np.abs(pool))[len(pool) // 3 : 2 * len(pool) // 3 + 1]]


def _distinct(squares: np.ndarray, count: int) -> np.ndarray:
    order = np.argsort(squares)
    ordered = squares[order]
    return order[(ordered < np.inf) & np.append(True, ordered[1:] > ordered[:-1] * (1 + _JITTER))][:count]


def _with_images(problem: _Problem, found: _Projection, given: np.ndarray) -> _Projection:
    """Add the best minimum's images under changes of sign and swaps, as far as they are as low and nearer."""
    free, best = problem.formula.nonlinear, int(found.squares.argmin())
    point, pairs = found.points[best], [(i, j) for i in free for j in free if i < j]
    swaps = [[pair] for pair in pairs] + [
        [(i, j), (i + 1, j + 1)] for i, j in pairs if j > i + 1 and {i + 1, j + 1} <= set(free)
    ]
    for _ in range(2 * len(free)):
        images = np.tile(point, (len(free) + len(swaps), 1))
        images[np.arange(len(free)), free] *= -1
        for image, swap in zip(images[len(free) :], swaps, strict=True):
            for i, j in swap:
                image[[i, j]] = image[[j, i]]
        projected = problem.project(images)
        as_low = np.flatnonzero(projected.squares <= found.squares[best] * _IMAGE_SLACK)
        nearest = min([point, *projected.points[as_low]], key=lambda image: _distance(image, given, free))
        if nearest is point:
            break
        point = nearest
    image = problem.descend(point[None], _SHORT_DESCENT)
    return _Projection(*(np.concatenate(pair) for pair in zip(found, image, strict=True)))
