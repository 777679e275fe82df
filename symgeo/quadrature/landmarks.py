"""Locate the features of an integrand, for a batch of rows at once."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.programs.floats import DOUBLE
from symgeo.programs.lowering import lower
from symgeo.programs.precise import precise
from symgeo.programs.program import Program
from symgeo.quadrature.features import Features
from symgeo.quadrature.options import Inputs, QuadratureOptions, take

_OCTAVES = np.concatenate([np.arange(-330, -40, 10), np.arange(-40, -6), np.arange(-6, 6, 0.5), np.arange(6, 40)])
_DISTANCES = 2.0 ** np.concatenate([_OCTAVES, np.arange(40, 340, 10)])
_EVEN = np.linspace(0, 1, 131)[1:-1]
_ZOOM = np.linspace(0, 1, 33)
_MAX_PEAKS = 64
_FEW_ZEROS, _MAX_ZEROS = 4, 500
_REACH = 128  # widths of a peak, beyond which an exponential tail is negligible
_NARROW = 1 / 64  # of its distance from zero: beside such a peak the grid may hide another
_NEIGHBOURS = 2.0 ** np.arange(-50, 0, 0.5)
_MAX_ROUNDS = 4
_ZOOMS = 10
_RESOLUTION = 1e-14
_NOISE_DIGITS = 250
_TOO_MANY_JUMPS = "The integrand changes its formula too often to be integrated numerically. Bound the range."

LOWER, UPPER, UNNAMED = 0, 1, -1
"""Values of `Landmarks.anchor`. The breaks and then the centres of the features follow the two limits."""

Curve = Callable[[np.ndarray, np.ndarray], np.ndarray]


class Landmarks(NamedTuple):
    """The places at which to cut the range of each row, its ends included, in order of row and position."""

    row: np.ndarray
    position: np.ndarray
    width: np.ndarray
    """The finest scale on which the integrand may vary here, or inf."""
    anchor: np.ndarray
    """Which formula gave the position."""
    lost: np.ndarray
    """For each row: whether it has a peak that is too narrow to locate."""
    span: np.ndarray
    """For each row: the width of its widest peak, or the distance across its landmarks if that is more."""


class Survey:
    """The programs that find the landmarks of one integrand."""

    def __init__(self, features: Features, symbols: Sequence[sp.Symbol], x: sp.Symbol) -> None:
        self._features, self._breaks = features, len(features.breaks)
        self._places = lower([*features.breaks, *features.centres], symbols)
        self._switches = [lower([switch], [*symbols, x]) for switch in features.switches]
        self._bumps = [lower([bump], [*symbols, x]) for bump in features.bumps]

    def landmarks(self, inputs: Inputs, lo: np.ndarray, hi: np.ndarray, options: QuadratureOptions) -> Landmarks:
        arithmetic, count = options.arithmetic, len(lo)
        rough, every = [arithmetic.floats(values) for values in inputs], np.arange(count)
        grid = _grid(arithmetic.floats(lo), arithmetic.floats(hi))
        marks = [(every, lo, np.full(count, LOWER)), (every, hi, np.full(count, UPPER))]
        for index, place in enumerate(self._places.run(arithmetic, inputs), start=2):
            place = np.broadcast_to(place, count)
            inside = np.flatnonzero((lo < place) & (place < hi))
            marks.append((inside, place[inside], np.full(len(inside), index)))
        found = [_without_noise(bump, inputs, *_all_peaks(_curve(bump, rough), grid)) for bump in self._bumps]
        peaks = [np.concatenate(part) for part in zip(*found, (every[:0], grid[0, :0], grid[0, :0]), strict=True)]
        if self._features.has_periodic_jumps:
            grid = self._with_even_steps(peaks, arithmetic.floats(lo), arithmetic.floats(hi))
        for switch in self._switches:
            curve = _curve(switch, rough)
            row, place = _zeros(switch, inputs, curve, _with_turning_points(switch, inputs, curve, grid), options)
            marks.append((row, place, np.full(len(row), UNNAMED)))
        row, position, anchor = (np.concatenate(part) for part in zip(*marks, strict=True))
        return self._merged(row, position, anchor, peaks, count, options)

    def _with_even_steps(self, peaks: Inputs, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        """Return an even grid over all that has mass, which must be a bounded stretch."""
        rows, centres, widths = peaks
        first, last = np.full(len(lo), np.inf), np.full(len(lo), -np.inf)
        if self._features.has_light_tails:
            np.minimum.at(first, rows, centres - _REACH * widths)
            np.maximum.at(last, rows, centres + _REACH * widths)
        first, last = np.where(np.isfinite(lo), lo, first), np.where(np.isfinite(hi), hi, last)
        if not np.isfinite(last - first).all():
            raise SymgeoError(_TOO_MANY_JUMPS)
        return first[:, None] + (last - first)[:, None] * np.linspace(0, 1, 16 * _MAX_ZEROS + 2)[1:-1]

    def _merged(
        self,
        row: np.ndarray,
        position: np.ndarray,
        anchor: np.ndarray,
        peaks: Inputs,
        count: int,
        options: QuadratureOptions,
    ) -> Landmarks:
        """Let each peak, narrowest first, join a landmark within its width or else become one."""
        rough = options.arithmetic.floats(position).tolist()
        width = [np.inf] * len(row)
        members: list[list[int]] = [[] for _ in range(count)]
        for index, owner in enumerate(row.tolist()):
            members[owner].append(index)
        lost, added = np.zeros(count, dtype=bool), []
        for scale, owner, centre in sorted(zip(peaks[2].tolist(), peaks[0].tolist(), peaks[1].tolist(), strict=True)):
            is_blurred = scale <= _RESOLUTION * abs(centre)
            nearest = min(members[owner], key=lambda index: abs(rough[index] - centre))
            if abs(rough[nearest] - centre) <= max(scale, _RESOLUTION * abs(centre)):
                width[nearest] = min(width[nearest], min(scale, 1) * _RESOLUTION if is_blurred else scale)
                continue
            if is_blurred:
                lost[owner] = True
                options.troubles.append(
                    SymgeoError(f"The integrand has a singularity or a peak near {centre:.15g} too narrow to locate.")
                )
            members[owner].append(len(rough))
            rough.append(centre)
            width.append(scale)
            added.append(owner)
        position = np.concatenate([position, options.arithmetic.array(np.array(rough[len(row) :]))])
        row, anchor = np.append(row, added).astype(int), np.append(anchor, [UNNAMED] * len(added)).astype(int)
        widths = np.array(width)
        kept = np.flatnonzero((anchor < 2 + self._breaks) | np.isfinite(widths))
        kept = kept[np.argsort(position[kept], kind="stable")]
        kept = kept[np.argsort(row[kept], kind="stable")]
        row, position, span = row[kept], position[kept], np.zeros(count)
        # What happens at a neighbour reaches this far, however wide the peak here may be.
        gaps = options.arithmetic.floats(np.diff(position))
        gaps = np.where((row[1:] == row[:-1]) & (gaps > 0), gaps, np.inf)
        widths = np.minimum(widths[kept], np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps)))
        np.add.at(span, row[1:], np.where(np.isfinite(gaps), gaps, 0))
        np.maximum.at(span, peaks[0], peaks[2])
        return Landmarks(row, position, widths, anchor[kept], lost, span)


def _curve(program: Program, inputs: Inputs) -> Curve:
    def curve(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        (values,) = program.run(DOUBLE, [*[values[:, None] for values in take(inputs, rows)], points])
        return np.broadcast_to(values, points.shape)

    return curve


def _grid(lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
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


def _joined(grid: np.ndarray, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The grid with a line of further points for each of ``rows``, as far as they lie within it."""
    order = np.argsort(rows, kind="stable")
    rows, points = rows[order], points[order]
    slots = np.arange(len(rows)) - np.searchsorted(rows, rows)
    extra = np.full((len(grid), slots.max() + 1, points.shape[1]), np.nan)
    is_inside = (grid[rows, :1] < points) & (points < np.fmax.reduce(grid, axis=1)[rows, None])
    extra[rows, slots] = np.where(is_inside, points, np.nan)
    joined = np.sort(np.concatenate([grid, extra.reshape(len(grid), -1)], axis=1), axis=1)
    joined[:, 1:][joined[:, 1:] == joined[:, :-1]] = np.nan
    return np.sort(joined, axis=1)


def _around(centres: np.ndarray) -> np.ndarray:
    return centres[:, None] * (1 + np.concatenate([-_NEIGHBOURS, [0], _NEIGHBOURS]))


def _all_peaks(curve: Curve, grid: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Several narrow peaks within one cell of the grid look like one, so look again around each that is found."""
    found, known = _peaks(curve, grid), 0
    for _ in range(_MAX_ROUNDS):
        rows, centres, widths = found
        narrow = (widths < _NARROW * np.abs(centres)) & (widths > _RESOLUTION * np.abs(centres))
        if len(rows) <= known or not narrow.any():
            break
        grid = _joined(grid, rows[narrow], _around(centres[narrow]))
        found, known = _peaks(curve, grid), len(rows)
    return found


def _with_turning_points(program: Program, inputs: Inputs, curve: Curve, grid: np.ndarray) -> np.ndarray:
    """Two zeros within one cell show no change of sign, but the curve turns between them, and nears zero there."""
    for _ in range(_MAX_ROUNDS):
        values = curve(np.arange(len(grid)), grid)
        before, middle, after = values[:, :-2], values[:, 1:-1], values[:, 2:]
        dips = (np.abs(middle) < np.abs(before) * (1 - 1e-9)) & (np.abs(middle) <= np.abs(after))
        rows, cells = np.nonzero(dips & (np.sign(before) == np.sign(middle)) & (np.sign(middle) == np.sign(after)))
        if not len(rows):
            break
        left, right, side, every = (
            grid[rows, cells],
            grid[rows, cells + 2],
            np.sign(middle[rows, cells]),
            np.arange(len(rows)),
        )
        for _ in range(_ZOOMS):
            points = left[:, None] + (right - left)[:, None] * _ZOOM
            heights = np.fmin(side[:, None] * curve(rows, points), np.inf)
            best = heights.argmin(axis=1)
            left, right = points[every, np.maximum(best - 1, 0)], points[every, np.minimum(best + 1, len(_ZOOM) - 1)]
        crosses = heights[every, best] < 0
        candidates = rows[crosses], grid[rows, cells][crosses], points[every, best][crosses]
        crosses[crosses] = _truly_change_sign(program, inputs, *candidates)
        if not crosses.any():
            break
        grid = _joined(grid, rows[crosses], _around(points[every, best][crosses]))
    return grid


def _truly_change_sign(
    program: Program, inputs: Inputs, rows: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """Tell which changes of sign are not rounding, as they are where a formula is close to 0/0."""
    if not len(rows):
        return np.zeros(0, dtype=bool)
    fine = precise(2 * _NOISE_DIGITS)
    values = (program.run(fine, [*map(fine.array, take(inputs, rows)), fine.array(end)])[0] for end in (left, right))
    return (next(values) > 0) != (next(values) > 0)


def _zeros(program: Program, inputs: Inputs, curve: Curve, grid: np.ndarray, options: QuadratureOptions) -> Inputs:
    """The changes of sign on the grid, bisected to the full precision of the arithmetic."""
    values = curve(np.arange(len(grid)), grid)
    positive, known = values > 0, ~np.isnan(values) & ~np.isnan(grid)
    rows, cells = np.nonzero((positive[:, 1:] != positive[:, :-1]) & known[:, 1:] & known[:, :-1])
    if len(rows) > _FEW_ZEROS * len(grid):
        true = _truly_change_sign(program, inputs, rows, grid[rows, cells], grid[rows, cells + 1])
        rows, cells = rows[true], cells[true]
    if np.bincount(rows).max(initial=0) > _MAX_ZEROS:
        raise SymgeoError(_TOO_MANY_JUMPS)
    left, right = (options.arithmetic.array(grid[rows, cells + side]) for side in (0, 1))
    for _ in range(4 * options.arithmetic.digits if len(rows) else 0):
        middle = (left + right) / 2
        (value,) = program.run(options.arithmetic, [*take(inputs, rows), middle])
        like_left = (value > 0) == positive[rows, cells]
        left, right = np.where(like_left, middle, left), np.where(like_left, right, middle)
    return [rows, right]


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
    is_far = np.abs(grid[rows, cells]) > _DISTANCES[-3]
    true &= np.where((cells == 0) | (cells == last), is_level, True) & ~is_far & falls.any(axis=1)
    kept = np.flatnonzero(true)[: _MAX_PEAKS * len(grid)]
    rows = rows[kept]
    if not len(rows):
        return rows, grid[0, :0], grid[0, :0]
    centres, tops = _zoom(curve, rows, grid[rows, before[kept]], grid[rows, after[kept]])
    return rows, centres, _widths(curve, rows, centres, tops, grid[rows, 0], grid[rows, last[kept]])


def _without_noise(
    program: Program, inputs: Inputs, rows: np.ndarray, centres: np.ndarray, widths: np.ndarray
) -> Inputs:
    """Drop the blurred peaks that more digits show to be rounding, as where two huge exponents cancel in a tail."""
    kept = np.ones(len(rows), dtype=bool)
    for index in np.flatnonzero(widths <= _RESOLUTION * np.abs(centres))[:_MAX_PEAKS]:
        fine = precise(_NOISE_DIGITS)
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
        points = left[:, None] + (right - left)[:, None] * _ZOOM
        values = np.fmax(curve(rows, points), -np.inf)
        best = values.argmax(axis=1)
        before, after = np.maximum(best - 1, 0), np.minimum(best + 1, len(_ZOOM) - 1)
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
