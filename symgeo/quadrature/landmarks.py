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
from symgeo.quadrature.peaks import (
    MAX_ROUNDS,
    NOISE_DIGITS,
    RESOLUTION,
    ZOOM,
    Curve,
    all_peaks,
    refined,
    search_grid,
    without_noise,
)

_FEW_ZEROS, _MAX_ZEROS = 4, 500
_TAIL_WIDTHS = {1: 128, 2: 16}  # widths of a peak, beyond which an exponential or a Gaussian tail is negligible
_ZOOMS = 10
_TOO_MANY_JUMPS = "The integrand changes its formula too often to be integrated numerically. Bound the range."


LOWER, UPPER, UNNAMED = 0, 1, -1
"""Values of `Landmarks.anchor`. The breaks and then the centres of the features follow the two limits."""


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
        self._ripples = [lower([ripple], [*symbols, x]) for ripple in features.ripples]

    def landmarks(self, inputs: Inputs, lo: np.ndarray, hi: np.ndarray, options: QuadratureOptions) -> Landmarks:
        arithmetic, count = options.arithmetic, len(lo)
        rough, every = [arithmetic.floats(values) for values in inputs], np.arange(count)
        grid = search_grid(arithmetic.floats(lo), arithmetic.floats(hi))
        marks = [(every, lo, np.full(count, LOWER)), (every, hi, np.full(count, UPPER))]
        for index, place in enumerate(self._places.run(arithmetic, inputs), start=2):
            place = np.broadcast_to(place, count)
            inside = np.flatnonzero((lo < place) & (place < hi))
            marks.append((inside, place[inside], np.full(len(inside), index)))

        def peaks_of(bump: Program, grid: np.ndarray) -> Inputs:
            return without_noise(bump, inputs, *all_peaks(_curve(bump, rough, options), grid))

        def zeros_of(switch: Program, grid: np.ndarray) -> Inputs:
            curve = _curve(switch, rough, options)
            return _zeros(switch, inputs, curve, _with_turning_points(switch, inputs, curve, grid), options)

        def nearest(find: Callable[[Program, np.ndarray], Inputs], wave: Program) -> Inputs:
            """A wave repeats what it does where there is mass. If that is nothing, a pole may still lie far out."""
            found = find(wave, near)
            return found if len(found[0]) or near is grid else find(wave, grid)

        peaks = _together([every[:0], grid[0, :0], grid[0, :0]], *(peaks_of(bump, grid) for bump in self._bumps))
        near = self._for_waves(grid, peaks, *map(arithmetic.floats, (lo, hi))) if self._features.has_waves else grid
        peaks = _together(peaks, *(nearest(peaks_of, ripple) for ripple in self._ripples))
        for switch in self._switches:
            row, place = nearest(zeros_of, switch)
            marks.append((row, place, np.full(len(row), UNNAMED)))
        row, position, anchor = (np.concatenate(part) for part in zip(*marks, strict=True))
        return self._merged(row, position, anchor, peaks, count, options)

    def _for_waves(self, grid: np.ndarray, peaks: Inputs, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        """Return a grid on the stretch that has mass. For jumps it is even, and the stretch must be bounded."""
        rows, centres, widths = peaks
        first, last = np.full(len(lo), np.inf), np.full(len(lo), -np.inf)
        if reach := _TAIL_WIDTHS.get(self._features.decay):
            np.minimum.at(first, rows, centres - reach * widths)
            np.maximum.at(last, rows, centres + reach * widths)
        first, last = np.where(np.isfinite(lo), lo, first), np.where(np.isfinite(hi), hi, last)
        is_found = np.all(np.isfinite(last - first) & (first < last))
        if not self._features.has_periodic_jumps:
            return search_grid(first, last) if is_found else grid
        if not is_found:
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
            is_blurred = scale <= RESOLUTION * abs(centre)
            nearest = min(members[owner], key=lambda index: abs(rough[index] - centre))
            if abs(rough[nearest] - centre) <= max(scale, RESOLUTION * abs(centre)):
                width[nearest] = min(width[nearest], min(scale, 1) * RESOLUTION if is_blurred else scale)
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


def _together(*peaks: Inputs) -> Inputs:
    return [np.concatenate(part) for part in zip(*peaks, strict=True)]


def _curve(program: Program, inputs: Inputs, options: QuadratureOptions) -> Curve:
    def curve(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        options.budget.spend(program, points.size, DOUBLE)
        (values,) = program.run(DOUBLE, [*[values[:, None] for values in take(inputs, rows)], points])
        return np.broadcast_to(values, points.shape)

    return curve


def _with_turning_points(program: Program, inputs: Inputs, curve: Curve, grid: np.ndarray) -> np.ndarray:
    """Two zeros within one cell show no change of sign, but the curve turns between them, and nears zero there."""
    for _ in range(MAX_ROUNDS):
        values = curve(np.arange(len(grid)), grid)
        before, middle, after = values[:, :-2], values[:, 1:-1], values[:, 2:]
        dips = (np.abs(middle) < np.abs(before) * (1 - 1e-9)) & (np.abs(middle) <= np.abs(after))
        rows, cells = np.nonzero(dips & (np.sign(before) == np.sign(middle)) & (np.sign(middle) == np.sign(after)))
        if not len(rows):
            break
        if len(rows) > 2 * _MAX_ZEROS * len(grid):
            raise SymgeoError(_TOO_MANY_JUMPS)
        left, right, side, every = (
            grid[rows, cells],
            grid[rows, cells + 2],
            np.sign(middle[rows, cells]),
            np.arange(len(rows)),
        )
        for _ in range(_ZOOMS):
            points = left[:, None] + (right - left)[:, None] * ZOOM
            heights = np.fmin(side[:, None] * curve(rows, points), np.inf)
            best = heights.argmin(axis=1)
            left, right = points[every, np.maximum(best - 1, 0)], points[every, np.minimum(best + 1, len(ZOOM) - 1)]
        crosses = heights[every, best] < 0
        candidates = rows[crosses], grid[rows, cells][crosses], points[every, best][crosses]
        crosses[crosses] = _truly_change_sign(program, inputs, *candidates)
        if not crosses.any():
            break
        grid = refined(grid, rows[crosses], points[every, best][crosses])
    return grid


def _truly_change_sign(
    program: Program, inputs: Inputs, rows: np.ndarray, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """Tell which changes of sign are not rounding, as they are where a formula is close to 0/0."""
    if not len(rows):
        return np.zeros(0, dtype=bool)
    fine = precise(2 * NOISE_DIGITS)
    values = (program.run(fine, [*map(fine.array, take(inputs, rows)), fine.array(end)])[0] for end in (left, right))
    return (next(values) > 0) != (next(values) > 0)


def _zeros(program: Program, inputs: Inputs, curve: Curve, grid: np.ndarray, options: QuadratureOptions) -> Inputs:
    """The changes of sign on the grid, bisected to the full precision of the arithmetic."""
    values = curve(np.arange(len(grid)), grid)
    positive, known = values > 0, ~np.isnan(values) & ~np.isnan(grid)
    rows, cells = np.nonzero((positive[:, 1:] != positive[:, :-1]) & known[:, 1:] & known[:, :-1])
    if _FEW_ZEROS * len(grid) < len(rows) <= 2 * _MAX_ZEROS * len(grid):
        true = _truly_change_sign(program, inputs, rows, grid[rows, cells], grid[rows, cells + 1])
        rows, cells = rows[true], cells[true]
    if np.bincount(rows).max(initial=0) > _MAX_ZEROS:
        raise SymgeoError(_TOO_MANY_JUMPS)
    left, right = (options.arithmetic.array(grid[rows, cells + side]) for side in (0, 1))
    for _ in range(4 * options.arithmetic.digits if len(rows) else 0):
        middle = (left + right) / 2
        options.budget.spend(program, len(middle), options.arithmetic)
        (value,) = program.run(options.arithmetic, [*take(inputs, rows), middle])
        like_left = (value > 0) == positive[rows, cells]
        left, right = np.where(like_left, middle, left), np.where(like_left, right, middle)
    return [rows, right]
