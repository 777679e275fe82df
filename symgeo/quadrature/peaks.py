"""Find the peaks of a curve, and their widths, for a batch of rows at once."""

from collections.abc import Callable

import numpy as np

from symgeo.programs.precise import precise
from symgeo.programs.program import Program
from symgeo.quadrature.options import Inputs, take

_OCTAVES = np.concatenate([np.arange(-330, -40, 10), np.arange(-40, -6), np.arange(-6, 6, 0.5), np.arange(6, 40)])
_DISTANCES = 2.0 ** np.concatenate([_OCTAVES, np.arange(40, 340, 10)])
_EVEN = np.linspace(0, 1, 131)[1:-1]
_MAX_PEAKS = 64
_NARROW = 1 / 64  # of its distance from zero: beside such a peak the grid may hide another
_NEIGHBOURS = 2.0 ** np.arange(-50, 0, 0.5)

ZOOM = np.linspace(0, 1, 33)
MAX_ROUNDS = 4
RESOLUTION = 1e-14
NOISE_DIGITS = 250
REACH = _DISTANCES[-3]
"""How far out, and how near to an end by its reciprocal, features are looked for."""

Curve = Callable[[np.ndarray, np.ndarray], np.ndarray]


def search_grid(lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
    """Increasing points strictly inside each range, dense near its ends and near zero. Lines are padded with nan."""
    lo, hi = lo[:, None], hi[:, None]
    parts = [lo + _DISTANCES, hi - _DISTANCES, lo + (hi - lo) * _EVEN]
    if np.any((lo < 0) & (hi > 0)):
        parts += [np.zeros_like(lo) + sign * _DISTANCES for sign in (1, -1)]
    points = np.concatenate(parts, axis=1)
    points = np.sort(np.where((lo < points) & (points < hi), points, np.nan), axis=1)
    points[:, 1:][points[:, 1:] == points[:, :-1]] = np.nan
    points.sort(axis=1)
    return points[:, : max(3, int(np.isfinite(points).sum(axis=1).max()))]


def refined(grid: np.ndarray, rows: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The grid with further points around a centre in each of ``rows``, as far as they lie within it."""
    order = np.argsort(rows, kind="stable")
    rows, points = rows[order], centres[order, None] * (1 + np.concatenate([-_NEIGHBOURS, [0], _NEIGHBOURS]))
    slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
    extra = np.full((len(grid), slots.max() + 1, points.shape[1]), np.nan)
    is_inside = (grid[rows, :1] < points) & (points < np.fmax.reduce(grid, axis=1)[rows, None])
    extra[rows, slots] = np.where(is_inside, points, np.nan)
    joined = np.sort(np.concatenate([grid, extra.reshape(len(grid), -1)], axis=1), axis=1)
    joined[:, 1:][joined[:, 1:] == joined[:, :-1]] = np.nan
    return np.sort(joined, axis=1)


def all_peaks(curve: Curve, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Several narrow peaks within one cell of the grid look like one, so look again around each that is found."""
    found, known = _peaks(curve, grid), 0
    for _ in range(MAX_ROUNDS):
        rows, centres, widths = found
        narrow = (widths < _NARROW * np.abs(centres)) & (widths > RESOLUTION * np.abs(centres))
        if not known < len(rows) < _MAX_PEAKS * len(grid) or not narrow.any():
            break
        grid = refined(grid, rows[narrow], centres[narrow])
        found, known = _peaks(curve, grid), len(rows)
    return found


def _peaks(curve: Curve, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The row, the place and the width of each local maximum, also one at an end of the range."""
    values = np.where(np.isnan(grid), np.nan, curve(np.arange(len(grid)), grid))
    padded = np.full((len(grid), grid.shape[1] + 2), -np.inf)
    padded[:, 1:-1] = np.fmax(values, -np.inf)
    rows, cells = np.nonzero((padded[:, 1:-1] > padded[:, :-2]) & (padded[:, 1:-1] >= padded[:, 2:]))
    # Rounding makes many small maxima on a plateau or a slope. A true one falls away before the curve passes it.
    heights = values[rows, cells][:, None]
    falls, rises = values[rows] < heights - 0.5, values[rows] > heights
    offsets = np.arange(grid.shape[1]) - cells[:, None]
    true = np.ones(len(rows), dtype=bool)
    for side, higher in ((offsets, rises), (-offsets, values[rows] >= heights)):
        true &= _first(side, falls) <= _first(side, higher)
    last = np.isfinite(grid).sum(axis=1)[rows] - 1
    before, after = np.maximum(cells - 1, 0), np.minimum(cells + 1, last)
    # A slope up to an end is a peak only if it levels off there; quadrature follows a singular end by itself.
    is_level = np.abs(values[rows, before] - values[rows, after]) < 1e-3
    is_far = np.abs(grid[rows, cells]) > REACH
    true &= np.where((cells == 0) | (cells == last), is_level, True) & ~is_far & falls.any(axis=1)
    kept = np.flatnonzero(true)[: _MAX_PEAKS * len(grid)]
    rows = rows[kept]
    if not len(rows):
        return rows, grid[0, :0], grid[0, :0]
    centres, tops = _zoom(curve, rows, grid[rows, before[kept]], grid[rows, after[kept]])
    return rows, centres, _widths(curve, rows, centres, tops, grid[rows, 0], grid[rows, last[kept]])


def without_noise(
    program: Program, inputs: Inputs, rows: np.ndarray, centres: np.ndarray, widths: np.ndarray
) -> Inputs:
    """Drop the blurred peaks that more digits show to be rounding, as where two huge exponents cancel in a tail."""
    kept = np.ones(len(rows), dtype=bool)
    for index in np.flatnonzero(widths <= RESOLUTION * np.abs(centres))[:_MAX_PEAKS]:
        fine = precise(NOISE_DIGITS)
        points = fine.array(centres[index] * np.array([1 - 1e-10, 1, 1 + 1e-10]))
        (values,) = program.run(fine, [*map(fine.array, take(inputs, rows[[index]])), points])
        left, middle, right = np.broadcast_to(values, 3)
        kept[index] = centres[index] == 0 or not (left + 0.5 > middle or right + 0.5 > middle)
    return [rows[kept], centres[kept], widths[kept]]


def _first(offsets: np.ndarray, marked: np.ndarray) -> np.ndarray:
    return np.where(marked & (offsets > 0), offsets, offsets.shape[1]).min(axis=1, initial=offsets.shape[1])


def _zoom(curve: Curve, rows: np.ndarray, left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    every = np.arange(len(rows))
    for _ in range(20):
        points = left[:, None] + (right - left)[:, None] * ZOOM
        values = np.fmax(curve(rows, points), -np.inf)
        best = values.argmax(axis=1)
        before, after = np.maximum(best - 1, 0), np.minimum(best + 1, len(ZOOM) - 1)
        left, right, top = points[every, before], points[every, after], values[every, best]
        if not np.any(top - np.minimum(values[every, before], values[every, after]) > 0.05):
            break
    return points[every, best], top


def _widths(
    curve: Curve, rows: np.ndarray, centres: np.ndarray, tops: np.ndarray, lo: np.ndarray, hi: np.ndarray
) -> np.ndarray:
    """The least distance at which the curve has fallen by one half."""
    distances = np.concatenate([_DISTANCES, _DISTANCES])
    points = centres[:, None] + np.concatenate([_DISTANCES, -_DISTANCES])
    fallen = (curve(rows, points) < tops[:, None] - 0.5) & (lo[:, None] <= points) & (points <= hi[:, None])
    widths = np.where(fallen, distances, np.inf).min(axis=1)
    return np.where(np.isfinite(widths), widths, np.minimum(hi - lo, np.maximum(np.abs(centres), 1)))
