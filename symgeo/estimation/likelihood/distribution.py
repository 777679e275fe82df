"""The probability that a model of one variable gives to intervals, with its derivatives in the parameters."""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np
import sympy as sp
from scipy.optimize import brentq

from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood
from symgeo.estimation.likelihood.nodes import Nodes, integral_nodes, sum_nodes
from symgeo.estimation.likelihood.terms import Likelihood
from symgeo.estimation.likelihood.transforms import Axis, slope
from symgeo.families.expectations import distribution_function
from symgeo.programs.logarithms import stabilise
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.partial import PartialDerivative

_INTERVALS_AT_ONCE = 2048
_LEAST_SHARE = 1e-18  # of a node in its interval's mass
_NARROW, _SHORT = 1e-4, 1e-3  # the share of its tail that an interval holds, and its length in the data's scale
_DIFFERENCE = 1e-3  # in standard errors of one observation
_MOST_DOUBLINGS, _MOST_NEWTON_STEPS = 1100, 12
_LAST_MISS = 1e-7  # in the logarithm of a tail. One more step squares it


class Intervals(NamedTuple):
    """Closed intervals. ``data`` holds a typical value for each, and its covariates. ``scale`` is that of the data."""

    data: np.ndarray
    lo: np.ndarray
    hi: np.ndarray
    scale: float

    def take(self, rows: np.ndarray | slice) -> "Intervals":
        return Intervals(self.data[:, rows], self.lo[rows], self.hi[rows], self.scale)


class _Mixture(NamedTuple):
    """Terms whose exponentials add up to the probabilities of some intervals. ``shares`` add up to 1 in each."""

    likelihood: Likelihood
    data: np.ndarray
    interval: np.ndarray
    shares: np.ndarray


class Distribution:
    """Probabilities from the exact distribution function where the rules of integration reach, else by quadrature."""

    def __init__(self, likelihood: ModelLikelihood) -> None:
        family = likelihood.family
        if len(family.variables) > 1:
            raise SymgeoError("Censoring, truncation and quantiles need a model with one observed variable.")
        self.likelihood, (self.support,) = likelihood, family.supports
        self.is_discrete = self.support.discrete or self.support.points is not None
        (x,), lows, highs = family.variables, [self.support.lo], [self.support.hi]
        for margin in family.written_margins:
            if (rate := differentiate(margin, x)) != 0 and not rate.has(x):
                root = -margin.xreplace({x: 0}) / rate
                lows.append(sp.Piecewise((root, rate > 0), (-sp.oo, True)))
                highs.append(sp.Piecewise((root, rate < 0), (sp.oo, True)))
        self._lows, self._highs = likelihood.kernel(lows), likelihood.kernel(highs)

    @cached_property
    def _exact_tails(self) -> tuple[Likelihood, Likelihood] | None:
        """The logarithms of P(X <= x) and P(X > x), for x inside the support."""
        family, links = self.likelihood.family.core or (self.likelihood.family, {})
        if self.is_discrete or (above := distribution_function(family, upper=True)) is None:
            return None
        below = distribution_function(family, upper=False)
        if below is None or sp.Tuple(below, above).has(sp.hyper, sp.meijerg):
            return None
        below, above = (self.likelihood.family.from_user(sp.log(tail).xreplace(links)) for tail in (below, above))
        return self.likelihood.with_term(stabilise(below)), self.likelihood.with_term(stabilise(above))

    @cached_property
    def _has_exact_derivatives(self) -> bool:
        slopes = [differentiate(tail.term, symbol) for tail in self._exact_tails or () for symbol in tail.params]
        return bool(slopes) and not sp.Tuple(*slopes).has(PartialDerivative, sp.Derivative, sp.meijerg)

    def ends(self, data: np.ndarray, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of the support for each row."""
        columns, values = list(data), list(point)
        return self._lows.terms(columns, values).max(axis=1), self._highs.terms(columns, values).min(axis=1)

    def log_probabilities(self, intervals: Intervals, point: np.ndarray) -> np.ndarray:
        if self._exact_tails is not None:
            return self._from_tails(intervals, point)[0]
        parts = [self._nodes(part, point).totals(len(part.lo)) for _, part in _parts(intervals)]
        return np.concatenate([np.empty(0), *parts])

    def derivatives(
        self, intervals: Intervals, weights: np.ndarray, point: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient of each log-probability, and the weighted sum of their Hessians."""
        likelihood = self.likelihood
        # Differentiating under the integral would miss an end that moves, and the second derivative at a kink.
        by_differences = likelihood.margins or likelihood.kinks or (self._exact_tails and not likelihood.covariates)
        if by_differences and not self._has_exact_derivatives:
            return self._differences(intervals, weights, point)
        scores, hessian = np.zeros((len(weights), len(point))), np.zeros((len(point), len(point)))
        mixtures = (
            self._from_tails(intervals, point)[1] if self._has_exact_derivatives else self._from_nodes(intervals, point)
        )
        for term, data, interval, shares in mixtures:
            jet = Batch(term, data, weights[interval] * shares).jet(point)
            hessian += jet.scatter - jet.information
            for index, column in enumerate(term.scores(data, point).T):
                scores[:, index] += np.bincount(interval, shares * column, len(weights))
        return scores, hessian - (scores.T * weights) @ scores

    def expected_information(self, intervals: Intervals, weights: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return the weighted sum of the score's mean outer product over each interval."""
        mixtures = self._from_nodes(intervals, point)
        batches = (Batch(term, data, weights[interval] * shares) for term, data, interval, shares in mixtures)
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
        if not self.is_discrete and (root := self._quantile_by_newton(probability, row, scale, point)) is not None:
            return root

        def excess(x: float) -> float:
            tail, target = self.tail(x, probability, row, scale)
            share = math.exp(self.log_probabilities(tail, point)[0])
            return share - target if probability <= 0.5 else target - share

        near = far = float(row[0])
        step = -scale if excess(near) >= 0 else scale
        for _ in range(_MOST_DOUBLINGS):
            near, far, step = far, far + step, 2 * step
            if not math.isfinite(far) or math.isnan(miss := excess(far)):
                break
            if (miss >= 0) == (step > 0):
                # The root of a step function is its jump.
                precision = {"xtol": 1e-3} if self.support.discrete else {"xtol": 1e-300, "rtol": 1e-13}
                root = brentq(lambda x: excess(x) or 1e-300, near, far, maxiter=2000, **precision)
                return float(round(root) if self.support.discrete else root)
        return math.nan

    def _quantile_by_newton(self, probability: float, row: np.ndarray, scale: float, point: np.ndarray) -> float | None:
        """Solve for the logarithm of the tail. Steps go by ratios of the distance to an end, which suits power laws."""
        lo, hi = (float(end[0]) for end in self.ends(row[:, None], point))
        axis, x, inset = Axis(lo, hi), float(row[0]), min(scale, (hi - lo) / 2)
        x = x if lo < x < hi else lo + inset if x <= lo else hi - inset
        for _ in range(_MOST_NEWTON_STEPS):
            if not lo < x < hi:
                break
            tail, target = self.tail(x, probability, row, scale)
            log_tail = self.log_probabilities(tail, point)[0]
            miss, log_density = math.log(target) - log_tail, self.likelihood.log_densities([x, *row[1:]], point)
            step = miss * np.exp(log_tail - log_density) / slope(x, lo, hi) * (1 if probability <= 0.5 else -1)
            if not math.isfinite(step):
                break
            before, x = x, axis.shift(x, float(step))
            if abs(miss) < _LAST_MISS or x == before:
                return x
        return None

    def tail(self, x: float, probability: float, row: np.ndarray, scale: float) -> tuple[Intervals, float]:
        """Return the smaller tail at a quantile x, and the probability that it should have."""
        if probability <= 0.5:
            return Intervals(row[:, None], np.array([-np.inf]), np.array([x]), scale), probability
        lo = math.floor(x) + 1 if self.support.discrete else x
        return Intervals(row[:, None], np.array([lo], float), np.array([np.inf]), scale), 1 - probability

    def _nodes(self, intervals: Intervals, point: np.ndarray) -> Nodes:
        def log_density(rows: np.ndarray, x: np.ndarray) -> np.ndarray:
            return self.likelihood.log_densities([x, *intervals.data[1:, rows, None]], point)

        lo, hi = self.ends(intervals.data, point)
        lo, hi = np.maximum(lo, intervals.lo), np.minimum(hi, intervals.hi)
        if self.support.points is not None:
            rows, x = np.arange(len(lo)), np.tile(np.array(self.support.points, float), (len(lo), 1))
            logs = np.where((lo[:, None] <= x) & (x <= hi[:, None]), log_density(rows, x), -np.inf)
            return Nodes(np.repeat(rows, x.shape[1]), x.ravel(), logs.ravel())
        if self.support.discrete:
            return sum_nodes(log_density, np.ceil(lo), np.floor(hi), intervals.data[0], intervals.scale)
        return integral_nodes(log_density, lo, hi, intervals.data[0], intervals.scale)

    def _from_nodes(self, intervals: Intervals, point: np.ndarray) -> Iterator[_Mixture]:
        for first, part in _parts(intervals):
            nodes = self._nodes(part, point)
            shares = np.exp(nodes.log_mass - nodes.totals(len(part.lo))[nodes.interval])
            kept = ~(shares < _LEAST_SHARE)
            data = np.vstack([nodes.x[kept], part.data[1:, nodes.interval[kept]]])
            yield _Mixture(self.likelihood, data, first + nodes.interval[kept], shares[kept])

    def _from_tails(self, intervals: Intervals, point: np.ndarray) -> tuple[np.ndarray, list[_Mixture]]:
        """Take F(hi) - F(lo) below the median and S(lo) - S(hi) above it, so that neither cancels in a tail."""
        assert self._exact_tails is not None
        (below, above), (least, greatest) = self._exact_tails, self.ends(intervals.data, point)

        def at(tail: Likelihood, x: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            rows = np.flatnonzero(wanted & (least < x) & (x < greatest))
            logs = np.where((x <= least) == (tail is below), -np.inf, 0.0)
            data = np.vstack([x[rows], intervals.data[1:, rows]])
            if len(rows):
                logs[rows] = tail.log_densities(data, point)
            return logs, rows, data

        lo, hi = intervals.lo, intervals.hi
        is_short = (least < lo) & (lo < hi) & (hi < greatest) & (hi - lo < _SHORT * intervals.scale)
        is_upper = hi >= greatest
        is_upper |= at(above, lo, ~is_upper)[0] < -math.log(2)
        result, mixtures = np.empty(len(lo)), []
        for tail, wanted, ends in ((below, ~is_upper, (hi, lo)), (above, is_upper, (lo, hi))):
            if not wanted.any():
                continue
            larger, smaller = (at(tail, x, wanted) for x in ends)
            difference = larger[0] + np.log(-np.expm1(smaller[0] - larger[0]))
            result[wanted] = np.where(larger[0] == -np.inf, -np.inf, difference)[wanted]
            # Across a narrow interval the tails cancel, but the density hardly changes.
            is_narrow = (np.abs(smaller[0] - larger[0]) < _NARROW) & is_short & wanted
            if len(rows := np.flatnonzero(is_narrow)):
                data = np.vstack([lo[rows] / 2 + hi[rows] / 2, intervals.data[1:, rows]])
                result[rows] = self.likelihood.log_densities(data, point) + np.log(hi[rows] - lo[rows])
                mixtures.append(_Mixture(self.likelihood, data, rows, np.ones(len(rows))))
            for sign, (logs, rows, data) in ((1, larger), (-1, smaller)):
                shares = np.exp(logs[rows] - result[rows])
                if (kept := ~(shares < _LEAST_SHARE) & ~is_narrow[rows]).any():
                    mixtures.append(_Mixture(tail, data[:, kept], rows[kept], sign * shares[kept]))
        return result, mixtures

    def _differences(
        self, intervals: Intervals, weights: np.ndarray, point: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        coordinates = self.likelihood.coordinates
        sizes = np.nanmean(self.likelihood.scores(intervals.data, point) ** 2, axis=0) ** -0.5
        lengths = _DIFFERENCE * np.fmin(sizes, np.where(coordinates.bounded, 1.0, np.abs(point) + intervals.scale))
        middle, steps = self.log_probabilities(intervals, point), np.diag(lengths)

        def both_ways(step: np.ndarray) -> tuple[np.ndarray, float]:
            ahead, behind = (self.log_probabilities(intervals, coordinates.shift(point, s)) for s in (step, -step))
            return (ahead - behind) / 2, weights @ (ahead + behind - 2 * middle)

        rises, bends = zip(*map(both_ways, steps), strict=True)
        hessian = np.diag(bends)
        for i, j in combinations(range(len(point)), 2):
            hessian[i, j] = hessian[j, i] = (both_ways(steps[i] + steps[j])[1] - bends[i] - bends[j]) / 2
        return np.array(rises).T / lengths, hessian / np.outer(lengths, lengths)


distribution_of = lru_cache(maxsize=32)(Distribution)


def _parts(intervals: Intervals) -> Iterator[tuple[int, Intervals]]:
    for first in range(0, len(intervals.lo), _INTERVALS_AT_ONCE):
        yield first, intervals.take(slice(first, first + _INTERVALS_AT_ONCE))


def spread_of(values: np.ndarray) -> float:
    """Return a robust width of some numbers, which is positive even if they are all the same."""
    least, lower, upper, greatest = np.quantile(values, [0, 0.25, 0.75, 1])
    return float(upper - lower or greatest - least or abs(greatest) or 1.0)
