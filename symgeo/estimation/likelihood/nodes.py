"""Nodes for one density over many intervals at once, in logarithms so that far tails keep their digits.

The package ``quadrature`` gives checked totals. A search needs the nodes themselves, at which its compiled derivatives
are summed, and needs them ten times as fast.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

LogDensity = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes the numbers of k intervals and a (k, m) array of points in them."""

_ORDER = 16  # of the Clenshaw-Curtis rule, whose every other node gives a second rule to compare with
_FIRST_CUTS = np.array([-6.5, -4, -2.5, -1, 0, 1, 2.5, 4, 6.5])  # sinh(6.5) is the logarithm of 1e144
_BULK = 2.5  # beyond it a density that overflows to nan is taken as 0
_TOLERANCE = 1e-8  # on the coarser rule
_MOST_BISECTIONS = 45
_MOST_PANELS_PER_PIECE = 60
_FIRST_TERMS, _MOST_TERMS = 16, 1 << 13
_PROBES = np.unique(np.round(1.4 ** np.arange(60)))  # how far ahead of a sum that has faded to look for another peak
_NEGLIGIBLE = 40.0  # the logarithm of a ratio of masses


class Nodes(NamedTuple):
    """Points, the interval that each belongs to, and the logarithm of the mass that it stands for."""

    interval: np.ndarray
    x: np.ndarray
    log_mass: np.ndarray

    def totals(self, count: int) -> np.ndarray:
        """Return the logarithm of each interval's mass."""
        return _log_sums(self.interval, self.log_mass, count)


def _log_sums(groups: np.ndarray, logs: np.ndarray, count: int) -> np.ndarray:
    peaks = np.full(count, -np.finfo(float).max)
    np.maximum.at(peaks, groups, logs)
    return peaks + np.log(np.bincount(groups, np.exp(logs - peaks[groups]), count))


@cache
def _clenshaw_curtis(order: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes and weights on (0, 1)."""
    nodes = -np.cos(np.pi * np.arange(order + 1) / order)
    moments = np.eye(order + 1)[0]
    return (nodes + 1) / 2, np.linalg.solve(np.polynomial.legendre.legvander(nodes, order).T, moments)


def integral_nodes(log_density: LogDensity, lo: np.ndarray, hi: np.ndarray, cuts: np.ndarray, scale: float) -> Nodes:
    """Bisect panels of a double-exponential map until each is exact beside its interval's mass, or give nan.

    Each interval has a row of ``cuts``, where there may be peaks and kinks. A whole line needs one.
    """
    (places, fine), (_, coarse) = _clenshaw_curtis(_ORDER), _clenshaw_curtis(_ORDER // 2)
    ends = np.sort(np.column_stack([lo, np.clip(cuts, lo[:, None], hi[:, None]), hi]))
    owner, place = np.nonzero((ends[:, :-1] < ends[:, 1:]) & (lo < hi)[:, None])
    left, right = ends[owner, place], ends[owner, place + 1]
    piece = np.repeat(np.arange(len(owner)), len(_FIRST_CUTS) - 1)
    start, width = np.tile(_FIRST_CUTS[:-1], len(owner)), np.tile(np.diff(_FIRST_CUTS), len(owner))
    found, settled = [], np.full(len(lo), -np.inf)
    for depth in range(_MOST_BISECTIONS + 1):
        interval, t = owner[piece], start[:, None] + width[:, None] * places
        x, slope = _mapped(t, left[piece, None], right[piece, None], scale)
        logs = log_density(interval, x) + np.log(slope * width[:, None])
        logs[~(logs < np.inf) & (np.abs(t) > _BULK)] = -np.inf
        peak = np.maximum(logs.max(axis=1, initial=-np.inf), -np.finfo(float).max)
        shares = np.exp(logs - peak[:, None])
        mass, error = peak + np.log(shares @ fine), peak + np.log(np.abs(shares @ fine - shares[:, ::2] @ coarse))
        total = np.logaddexp(settled, _log_sums(interval, mass, len(lo)))
        rough = error > total[interval] + np.log(_TOLERANCE)
        if depth == _MOST_BISECTIONS or rough.sum() > _MOST_PANELS_PER_PIECE * len(owner):
            logs[rough], rough[:] = np.nan, False
        done = ~rough
        found.append((np.repeat(interval[done], _ORDER + 1), x[done].ravel(), (logs[done] + np.log(fine)).ravel()))
        if not rough.any():
            break
        settled = np.logaddexp(settled, _log_sums(interval[done], mass[done], len(lo)))
        piece, width = np.tile(piece[rough], 2), np.tile(width[rough] / 2, 2)
        start = np.concatenate([start[rough], start[rough] + width[: rough.sum()]])
    return Nodes(*map(np.concatenate, zip(*found, strict=True)))


def _mapped(t: np.ndarray, lo: np.ndarray, hi: np.ndarray, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """Return x(t), which runs through an interval with at least one finite end, and its derivative."""
    ratio, is_bounded = np.exp(np.sinh(t)), np.isfinite(hi - lo)
    share = np.minimum(ratio, 1 / ratio)
    distance = np.where(is_bounded, (hi - lo) * share / (1 + share), scale * ratio)
    from_lo = np.where(is_bounded, t < 0, np.isfinite(lo))
    slope = np.where(is_bounded, distance / (1 + share), distance) * np.cosh(t)
    return np.where(from_lo, lo + distance, hi - distance), slope


def sum_nodes(log_density: LogDensity, lo: np.ndarray, hi: np.ndarray, centre: np.ndarray, scale: float) -> Nodes:
    """Add the integers of closed intervals, outwards from ``centre``, until they fade. A long tail is integrated."""
    found, middle = [], np.clip(np.round(centre), lo, hi)
    for first, last, direction in ((middle, hi, 1), (middle - 1, lo, -1)):
        live = np.flatnonzero((direction * (last - first) >= 0) & (lo <= hi))
        settled, count = np.full(len(lo), -np.inf), 0
        while len(live) and count < _MOST_TERMS:
            x = first[live, None] + direction * np.arange(count, count := max(2 * count, _FIRST_TERMS))
            logs = np.where(direction * (last[live, None] - x) >= 0, log_density(live, x), -np.inf)
            found.append(Nodes(np.repeat(live, x.shape[1]), x.ravel(), logs.ravel()))
            settled = np.logaddexp(settled, found[-1].totals(len(lo)))
            ahead = x[:, -1:] + direction * np.minimum(_PROBES, np.abs(last[live, None] - x[:, -1:]))
            has_faded = np.nanmax(log_density(live, ahead), axis=1, initial=-np.inf) < settled[live] - _NEGLIGIBLE
            live = live[(direction * (last[live] - x[:, -1]) > 0) & ~has_faded]
        if len(live):
            ends = np.zeros((2, len(lo)))
            ends[:, live] = np.sort([first[live] + direction * (count - 0.5), last[live] + direction / 2], axis=0)
            found.append(integral_nodes(log_density, ends[0], ends[1], centre[:, None], max(scale, count)))
    return Nodes(*map(np.concatenate, zip(Nodes(np.empty(0, int), np.empty(0), np.empty(0)), *found, strict=True)))
