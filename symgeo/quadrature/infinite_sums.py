"""Sums over ranges of integers that may be huge or infinite.

A range is cut at its landmarks into *runs*. The terms near both ends of a run are added one by one. Those in between
are negligible, or are given by an integral with Gregory's end corrections, or alternate and are averaged.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.quadrature.landmarks import Landmarks
from symgeo.quadrature.options import Divergent, Inputs, Integrand, QuadratureOptions, Totals, take

_MAX_TERMS = 40_000
_MAX_POINTS = 50_000  # in one evaluation, to bound memory

Integrator = Callable[[Inputs, np.ndarray, np.ndarray, QuadratureOptions], Totals]


class _Runs(NamedTuple):
    row: np.ndarray
    first: np.ndarray
    last: np.ndarray

    def select(self, chosen: np.ndarray) -> "_Runs":
        return _Runs(self.row[chosen], self.first[chosen], self.last[chosen])


def add_up(
    summand: Integrand,
    integrator: Integrator | None,
    inputs: Inputs,
    marks: Landmarks,
    name: str,
    options: QuadratureOptions,
) -> Totals:
    """Sum over each row's range. ``integrator`` integrates the summand, if that is smooth."""
    runs, count = _runs(marks, options), len(marks.lost)
    pending, terms = np.arange(len(runs.row)), 5 * options.digits
    known, sums = len(options.troubles), None
    while True:
        found = _sum_runs(summand, integrator, inputs, runs.select(pending), terms, options)
        if sums is None:
            sums = found
        sums[..., pending] = found
        value, error, size = (options.add_by_row(part, runs.row, count) for part in sums)
        failing = (sums[1] > size[:, runs.row] * options.tolerance * 4).any(axis=0)
        pending, terms = np.flatnonzero(failing), terms * 4
        if not len(pending) or terms > _MAX_TERMS or any(isinstance(t, Divergent) for t in options.troubles[known:]):
            break
    if not options.arithmetic.finite(value).all():
        options.troubles.append(SymgeoError(f"A term of the sum over {name} is not a finite real number."))
    elif len(pending):
        options.troubles.append(SymgeoError(f"The sum over {name} diverges, or converges too slowly to evaluate."))
    # Far out, the arithmetic cannot tell one integer from the next.
    distances = options.arithmetic.floats(abs(marks.position))
    is_blurred = np.isfinite(distances) & (distances > 10.0 ** min(options.arithmetic.digits, 300))
    error[:, [*marks.row[is_blurred], *np.flatnonzero(marks.lost)]] = options.arithmetic.number("inf")
    return Totals(value, error + size * options.arithmetic.rounding, size)


def _runs(marks: Landmarks, options: QuadratureOptions) -> _Runs:
    """Each cut falls just after a landmark; one at the lower limit falls just before it."""
    arithmetic, floor = options.arithmetic, options.arithmetic.function("floor")
    is_first = np.append(True, marks.row[1:] != marks.row[:-1])
    row, position = marks.row, marks.position
    cut = np.where(is_first, -floor(-position) - 1, floor(position))
    chosen = np.flatnonzero(~is_first[1:] & (cut[1:] > cut[:-1]))
    runs = _Runs(row[chosen], cut[chosen] + 1, cut[chosen + 1])
    whole = ~arithmetic.finite(runs.first) & ~arithmetic.finite(runs.last)
    zeros = options.zeros(len(whole))
    halves = runs._replace(last=np.where(whole, zeros - 1, runs.last)), runs._replace(first=zeros).select(whole)
    return _Runs(*map(np.concatenate, zip(*halves, strict=True)))


def _sum_runs(
    summand: Integrand,
    integrator: Integrator | None,
    inputs: Inputs,
    runs: _Runs,
    count: int,
    options: QuadratureOptions,
) -> np.ndarray:
    """The value, error and size of each run from ``count`` terms at each end: an array (3, summands, runs)."""
    length = options.arithmetic.floats(runs.last - runs.first) + 1
    count = int(min(count, length.max(initial=1)))
    terms = _end_terms(summand, inputs, runs, length, count, options)
    sums = terms.sum(axis=(-1, -2))
    gaps = np.flatnonzero(length > 2 * count)
    if not len(gaps):
        return sums
    bound = _tail_bound(terms[2][:, gaps], options).sum(axis=-1)
    sums[1][:, gaps] += bound
    scale = options.add_by_row(sums[2], runs.row, runs.row.max() + 1)[:, runs.row[gaps]]
    gaps = gaps[(bound > scale * options.tolerance).any(axis=0)]
    if len(gaps):
        wide, rest = runs.select(gaps), terms[:, :, gaps]
        other = _alternating(rest, length[gaps], options)
        if integrator is not None:
            other = _better(other, _gregory(integrator, take(inputs, wide.row), wide, rest, options))
        sums[..., gaps] = _better(sums[..., gaps], other)
    return sums


def _better(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.where(second[1] < first[1], second, first)


def _end_terms(
    summand: Integrand, inputs: Inputs, runs: _Runs, length: np.ndarray, count: int, options: QuadratureOptions
) -> np.ndarray:
    """Terms counted inwards from both ends: an array (3, summands, runs, 2, count), zero where there is none."""
    ends = np.stack([runs.first, runs.last], axis=1)
    available = np.stack([length, length - count], axis=1) * 1.0
    available[~options.arithmetic.finite(ends)] = 0
    run, end, step = np.nonzero(np.arange(count) < available[..., None])
    points = ends[run, end] + options.arithmetic.array((step * (1 - 2 * end)).astype(float))
    parts = []
    for start in range(0, max(1, len(points)), _MAX_POINTS):
        chosen = slice(start, start + _MAX_POINTS)
        parts.append(np.stack(summand([*take(inputs, runs.row[run[chosen]]), points[chosen]], options)))
    terms = options.zeros(3, parts[0].shape[1], len(length), 2, count)
    terms[:, :, run, end, step] = np.concatenate(parts, axis=-1)
    return terms


def _tail_bound(sizes: np.ndarray, options: QuadratureOptions) -> np.ndarray:
    """What follows the terms, if blocks of them go on shrinking as the last two did.

    Blocks of doubling length suit a power law. The last two quarters notice one that has only just come into sight.
    """
    second, third, fourth = (part.sum(axis=-1) for part in np.array_split(sizes, 4, axis=-1)[1:])
    bounds = []
    for earlier, later in ((second, third + fourth), (third, fourth)):
        bound = options.arithmetic.function("div")(later * later, earlier - later)
        bounds.append(np.where(later == 0, later, np.where(later < earlier, bound, options.arithmetic.number("inf"))))
    return bounds[0] + bounds[1]


@cache
def _gregory_coefficients(count: int) -> list[Fraction]:
    """The Taylor coefficients of ``1/log(1 + t) - 1/t``."""
    series = [Fraction(1)]
    for n in range(1, count + 1):
        series.append(-sum((series[n - k] * Fraction((-1) ** k, k + 1) for k in range(1, n + 1)), Fraction(0)))
    return series[1:]


def _gregory(
    integrator: Integrator, inputs: Inputs, runs: _Runs, terms: np.ndarray, options: QuadratureOptions
) -> np.ndarray:
    """The sum from a term onwards is the integral from there, plus a series in the differences of the terms."""
    order = options.digits
    direct = terms.shape[-1] - order
    sums = terms[..., :direct].sum(axis=(-1, -2)) + np.stack(
        integrator(inputs, runs.first + direct, runs.last - direct, options)
    )
    differences = terms[0][..., direct:]
    for k, coefficient in enumerate(_gregory_coefficients(order)):
        correction = differences[..., 0] * options.arithmetic.number(coefficient)
        sums[0] += correction.sum(axis=-1)
        if k >= order - 2:
            sums[1] += abs(correction).sum(axis=-1)
        differences = np.diff(differences)
    return sums


def _alternating(terms: np.ndarray, length: np.ndarray, options: QuadratureOptions) -> np.ndarray:
    """Euler's averages of the partial sums of an infinite run, where its terms alternate and shrink."""
    values, sums = terms[0].sum(axis=-2), terms.sum(axis=(-1, -2))
    count = values.shape[-1]
    late = values[..., count // 2 :]
    applies = (late[..., 1:] * late[..., :-1] < 0).all(axis=-1) & (abs(late[..., -1]) < abs(late[..., 0]) * 0.9)
    averages = np.cumsum(values, axis=-1)[..., -2 * options.digits :]
    while averages.shape[-1] > 2:
        averages = (averages[..., 1:] + averages[..., :-1]) / 2
    sums[0] = averages.sum(axis=-1) / 2
    change = abs(averages[..., 1] - averages[..., 0])
    sums[1] = np.where(applies & (length == math.inf), sums[1] + change, options.arithmetic.number("inf"))
    return sums
