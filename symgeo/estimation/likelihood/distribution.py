"""The log-probabilities of many intervals, with derivatives in the parameters, as fast as a search needs them."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import sympy as sp

from symgeo.compiling.sums import SumKernel
from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.differences import Differences
from symgeo.estimation.likelihood.law import Law
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood
from symgeo.estimation.likelihood.nodes import Nodes, integral_nodes, sum_nodes
from symgeo.estimation.likelihood.terms import Likelihood
from symgeo.programs.logarithms import stabilise
from symgeo.quadrature.features import find_features
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.partial import PartialDerivative

_INTERVALS_AT_ONCE = 1024
_MISSING_MASS, _CONFIRMED = 1e-6, 8
_LEAST_SHARE = 1e-18  # of a term in its interval's mass
_NARROW = 1e-4  # the share of its tail that an interval holds
_FLAT = 1e-2  # the change of the log-density across an interval
_CANCELLED = math.log(1e-6)  # a tail that is written as a difference
_SIMPSON = np.array([1, 4, 1]) / 6


class Intervals(NamedTuple):
    """Closed intervals. ``data`` holds a typical value for each, and its covariates. ``scale`` is that of the data."""

    data: np.ndarray
    lo: np.ndarray
    hi: np.ndarray
    scale: float

    def take(self, rows: np.ndarray) -> "Intervals":
        return Intervals(self.data[:, rows], self.lo[rows], self.hi[rows], self.scale)


class _Terms(NamedTuple):
    """Terms whose exponentials add up to the probabilities of some intervals. ``shares`` add up to 1 in each."""

    likelihood: Likelihood
    data: np.ndarray
    interval: np.ndarray
    shares: np.ndarray


class Distribution:
    """Probabilities from the exact tails of a `Law` where they keep their digits, and else by quadrature."""

    def __init__(self, likelihood: ModelLikelihood) -> None:
        family, centring = likelihood.family, likelihood.centring
        if len(family.variables) > 1:
            raise SymgeoError("Censoring, truncation and quantiles need a model with one observed variable.")
        self.law = Law(family if centring is None else replace(family, density=centring.applied(family.density)))
        self.likelihood, self.support, self.is_discrete = likelihood, self.law.support, self.law.is_discrete

    def ends(self, data: np.ndarray, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of the support for each row."""
        low, high, _ = np.broadcast_arrays(*self.law.ends([*point, *data[1:]]), data[0])
        return low, high

    def log_probabilities(self, intervals: Intervals, point: np.ndarray) -> np.ndarray:
        logs, _ = self._from_tails(intervals, point)
        for rows in _batches(np.isnan(logs)):
            logs[rows] = self._nodes(intervals.take(rows), point).totals(len(rows))
        return logs

    def confirm(self, intervals: Intervals, point: np.ndarray) -> None:
        """Refuse probabilities that are wrong at an estimate.

        Quadrature is right if an interval and its two sides hold all of the mass. It also checks some exact tails.
        """
        exact = self._from_tails(intervals, point)[0]
        is_sampled = np.arange(len(exact)) % (1 + len(exact) // _CONFIRMED) == 0
        for rows in _batches(np.isnan(exact) | is_sampled):
            part, top = intervals.take(rows), np.full(len(rows), np.inf)
            below, above = (np.nextafter(part.lo, -top), np.nextafter(part.hi, top)) if self.is_discrete else part[1:3]
            thirds = part, part._replace(lo=-top, hi=below), part._replace(lo=above, hi=top)
            logs = np.array([self._nodes(third, point).totals(len(rows)) for third in thirds])
            is_whole = np.abs(np.exp(logs).sum(axis=0) - 1) < _MISSING_MASS
            differs = (np.abs(np.exp(exact[rows]) - np.exp(logs[0])) > 10 * _MISSING_MASS) & is_whole
            if np.where(np.isnan(exact[rows]), ~is_whole, differs).any():
                raise SymgeoError(
                    "The probabilities of the censored or truncated rows cannot be had in floats: the fitted law has a "
                    "peak or a tail that they do not resolve. If the data vary little beside their size, shift them. "
                    "If they span many powers of ten, fit a model of their logarithms."
                )

    def derivatives(
        self, intervals: Intervals, weights: np.ndarray, point: np.ndarray, sample: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient of each log-probability, and the weighted sum of their Hessians.

        A ``sample`` of rows shows how long the steps should be, where differences are needed.
        """
        # Differentiating under the integral would miss an end that moves, and the second derivative at a kink.
        is_irregular, (logs, parts) = (
            self.likelihood.margins or self.likelihood.kinks,
            self._from_tails(intervals, point),
        )
        if (parts and not self._has_exact_derivatives) or (is_irregular and np.isnan(logs).any()):
            differences = self._differences(intervals.data if sample is None else sample, intervals.scale, point)
            return differences.of_values(partial(self.log_probabilities, intervals), weights)
        scores, hessian = np.zeros((len(weights), len(point))), np.zeros((len(point), len(point)))
        for term, data, interval, shares in chain(parts, self._from_nodes(intervals, np.isnan(logs), point)):
            jet = Batch(term, data, weights[interval] * shares).jet(point)
            hessian += jet.scatter - jet.information
            for index, column in enumerate(term.scores(data, point).T):
                scores[:, index] += np.bincount(interval, shares * column, len(weights))
        return scores, hessian - (scores.T * weights) @ scores

    def expected_information(self, intervals: Intervals, weights: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return the weighted sum of the score's mean outer product over each interval."""
        parts = self._from_nodes(intervals, weights != 0, point)
        batches = (Batch(term, data, weights[interval] * shares) for term, data, interval, shares in parts)
        return np.sum([batch.jet(point).scatter for batch in batches], axis=0)

    def outline(
        self, data: np.ndarray, scale: float, point: np.ndarray, levels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and some quantiles for each row's covariates, to the accuracy of a plot."""
        top = np.full(data.shape[1], np.inf)
        nodes, means, quantiles = self._nodes(Intervals(data, -top, top, scale), point), [], []
        for row in range(len(top)):
            x, which = np.unique(nodes.x[own := nodes.interval == row], return_inverse=True)
            masses = np.bincount(which, np.exp(nodes.log_mass[own]))
            reached = np.cumsum(masses)
            steps = x[np.minimum(np.searchsorted(reached, levels), len(x) - 1)]
            means.append(x @ masses)
            quantiles.append(steps if self.is_discrete else np.interp(levels, reached - masses / 2, x))
        return np.array(means), np.array(quantiles)

    def quantile(self, probability: float, row: np.ndarray, scale: float, point: np.ndarray) -> float:
        """Return the least x with ``P(X <= x) >= probability``. The search starts from the value in ``row``."""
        return float(self.law.quantile(probability, [*point, *row[1:]], near=row[0]))

    def tail(self, x: float, probability: float, row: np.ndarray, scale: float) -> tuple[Intervals, float]:
        """Return the smaller tail at a quantile x of a continuous law, and the probability that it should have."""
        lo, hi = (-np.inf, x) if probability <= 0.5 else (x, np.inf)
        return Intervals(row[:, None], np.array([lo]), np.array([hi]), scale), min(probability, 1 - probability)

    @cached_property
    def _tails(self) -> list[Likelihood]:
        """The logarithms of the law's exact tails, if it has any."""
        return [self.likelihood.with_term(stabilise(sp.log(tail))) for tail in self.law.exact_tails or ()]

    @cached_property
    def _has_exact_derivatives(self) -> bool:
        slopes = [differentiate(tail.term, symbol) for tail in self._tails for symbol in tail.params]
        return bool(slopes) and not sp.Tuple(*slopes).has(PartialDerivative, sp.Derivative, sp.meijerg)

    @cached_property
    def _least_trusted(self) -> list[float]:
        return [_CANCELLED if _may_cancel(tail) else -math.inf for tail in self.law.exact_tails or ()]

    def _from_tails(self, intervals: Intervals, point: np.ndarray) -> tuple[np.ndarray, list[_Terms]]:
        """Take F(hi) - F(lo) below the median and S(lo) - S(hi) above it. The result is nan where digits are lost."""
        result, parts = np.full(len(intervals.lo), np.nan), list[_Terms]()
        if not self._tails:
            return result, parts
        (least, greatest), lo, hi = self.ends(intervals.data, point), intervals.lo, intervals.hi
        if self.is_discrete:
            least, lo, hi = least - 1, np.ceil(lo) - 1, np.floor(hi)

        def tail_at(upper: bool, x: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            rows = np.flatnonzero(wanted & (least < x) & (x < greatest))
            logs = np.where((x <= least) == upper, 0.0, -np.inf)
            data = np.vstack([x[rows], intervals.data[1:, rows]])
            if len(rows):
                logs[rows] = self._tails[upper].log_densities(data, point)
            return logs, rows, data

        is_upper = hi >= greatest
        is_upper |= tail_at(True, lo, ~is_upper)[0] < -math.log(2)
        for upper, wanted, ends in ((False, ~is_upper, (hi, lo)), (True, is_upper, (lo, hi))):
            if not wanted.any():
                continue
            larger, smaller = (tail_at(upper, x, wanted) for x in ends)
            logs = larger[0] + np.log(-np.expm1(smaller[0] - larger[0]))
            is_sound = wanted & (larger[0] - smaller[0] > _NARROW) & (logs > self._least_trusted[upper])
            result[is_sound] = logs[is_sound]
            for sign, (tail, rows, data) in ((1, larger), (-1, smaller)):
                shares = np.exp(tail[rows] - logs[rows])
                if (kept := is_sound[rows] & (shares > _LEAST_SHARE)).any():
                    parts.append(_Terms(self._tails[upper], data[:, kept], rows[kept], sign * shares[kept]))
        rows = np.flatnonzero(np.isnan(result) & (least < lo) & (hi < greatest))
        if len(rows) and not self.is_discrete:
            result[rows], terms = self._by_simpson(intervals.take(rows), point)
            parts.append(terms._replace(interval=rows[terms.interval]))
        return result, parts

    def _by_simpson(self, intervals: Intervals, point: np.ndarray) -> tuple[np.ndarray, _Terms]:
        """Across a narrow interval the tails cancel, but the density hardly changes. Other intervals get nan."""
        (_, *covariates), lo, hi, _ = intervals
        data = np.array(np.broadcast_arrays([lo, lo / 2 + hi / 2, hi], *covariates))
        logs = self.likelihood.log_densities(data, point)
        rows, masses = np.flatnonzero(np.ptp(logs, axis=0) < _FLAT), _SIMPSON[:, None] * np.exp(logs - logs[1])
        result = np.full(len(lo), np.nan)
        result[rows] = (logs[1] + np.log(masses.sum(axis=0) * (hi - lo)))[rows]
        shares = (masses / masses.sum(axis=0))[:, rows].ravel()
        return result, _Terms(self.likelihood, data[:, :, rows].reshape(len(data), -1), np.tile(rows, 3), shares)

    @cached_property
    def _landmarks(self) -> SumKernel:
        features = find_features([self.law.family.density], self.law.x, discrete=False)
        return self.likelihood.kernel([*features.breaks, *features.centres] or [sp.S.Zero])

    def _nodes(self, intervals: Intervals, point: np.ndarray) -> Nodes:
        def log_density(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
            return self.likelihood.log_densities([x, *intervals.data[1:, rows, None]], point)

        (lo, hi), typical = self.ends(intervals.data, point), intervals.data[0]
        lo, hi = np.maximum(lo, intervals.lo), np.minimum(hi, intervals.hi)
        if self.support.points is not None:
            rows, x = np.arange(len(lo)), np.tile(np.array(self.support.points, float), (len(lo), 1))
            logs = np.where((lo[:, None] <= x) & (x <= hi[:, None]), log_density(rows, x), -np.inf)
            return Nodes(np.repeat(rows, x.shape[1]), x.ravel(), logs.ravel())
        if self.support.discrete:
            return sum_nodes(log_density, np.ceil(lo), np.floor(hi), typical, intervals.scale)
        centre = np.where(np.isinf(lo) & np.isinf(hi), typical, np.nan)
        cuts = np.column_stack([centre, self._landmarks.terms(list(intervals.data), list(point))])
        return integral_nodes(log_density, lo, hi, cuts, intervals.scale)

    def _from_nodes(self, intervals: Intervals, wanted: np.ndarray, point: np.ndarray) -> Iterator[_Terms]:
        for rows in _batches(wanted):
            nodes = self._nodes(intervals.take(rows), point)
            shares = np.exp(nodes.log_mass - nodes.totals(len(rows))[nodes.interval])
            kept = ~(shares < _LEAST_SHARE)
            interval = rows[nodes.interval[kept]]
            data = np.vstack([nodes.x[kept], intervals.data[1:, interval]])
            yield _Terms(self.likelihood, data, interval, shares[kept])

    def _differences(self, sample: np.ndarray, scale: float, point: np.ndarray) -> Differences:
        scores = self.likelihood.scores(sample, point)
        scores = scores[np.isfinite(scores).all(axis=1)]
        shows_flat_directions = len(np.unique(scores.sum(axis=1))) > 2 * len(point)
        scatter = scores.T @ scores / max(len(scores), 1)
        return Differences(self.likelihood.coordinates, point, scatter, scale, 1e-12 if shows_flat_directions else 1)


distribution_of = lru_cache(maxsize=32)(Distribution)


def _batches(wanted: np.ndarray) -> list[np.ndarray]:
    rows = np.flatnonzero(wanted)
    return [rows[first : first + _INTERVALS_AT_ONCE] for first in range(0, len(rows), _INTERVALS_AT_ONCE)]


def _may_cancel(tail: sp.Expr) -> bool:
    if tail.is_Piecewise:
        return any(_may_cancel(value) for value, _ in tail.args)
    if tail.is_Add:  # programs take 1 - exp(u) and 1 - b^u by expm1
        return not (tail.is_nonnegative or isinstance(1 - tail, sp.exp | sp.Pow))
    return tail.is_Mul and any(map(_may_cancel, tail.args))


def spread_of(values: np.ndarray) -> float:
    """Return a robust width of some numbers, which is positive even if they are all the same."""
    least, lower, upper, greatest = np.quantile(values, [0, 0.25, 0.75, 1])
    return float(upper - lower or greatest - least or abs(greatest) or 1.0)
