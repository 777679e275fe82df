"""Run the `equations` of Zhu and Rohwer on any regular family of one parameter, in the frame of `frames`.

Lengths along the model are arc lengths, in which their rates of turning K and T are kappa2 and kappa3.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.likelihood.log_likelihood import Batch
from symgeo.estimation.likelihood.results import Estimate
from symgeo.estimation.online.diagnostics import BOUNDARY, FEWEST_FOR_DRIFT, Reading, drift_threshold, is_vague
from symgeo.estimation.online.fitting import Fitting
from symgeo.estimation.online.rows import Rows, Start, joined, no_rows
from symgeo.estimation.online.zhu_rohwer.equations import efficiency, newton_step, projection
from symgeo.estimation.online.zhu_rohwer.frames import TILT_LOWEST, TILTS_PER_UNIT, Frame, Moments, frames_of

_LONGEST_ARC = 0.5  # over which the osculating circle is trusted
_CELLS_PER_UNIT = 32  # the geometry is interpolated across cells this much shorter than an arc of length 1
_USUAL_START, _LONGEST_START = 64, 65_536
_HOPELESS = 1e300
_ASTRAY = (
    'The data are sorted or drifting, or the estimate has failed to settle, so method="ancillary" is not at their '
    'maximum-likelihood estimate: it needs independent draws from one distribution. Use method="jet".'
)


@dataclass(frozen=True)
class AncillaryState:
    """The state after the start: the estimate q, and the auxiliary density r about it."""

    n: int
    due: int  # the n at which the next block begins
    spacing: float
    cell: int
    offset: float  # the estimate's coordinate is cell * spacing + offset
    normal: float  # the paper's theta2
    effective_n: float
    squares: float  # the sum of T^2
    block_sum: float  # of T, since the block began
    block_squares: float
    drifted: bool
    unused_score: float  # the sum of T that steps too long for the osculating circle failed to use


class _Cell(NamedTuple):
    knot: float
    frame: Frame
    change: tuple[float, ...]  # of the frame, per unit of offset
    tilts: list[Moments]

    def frame_at(self, offset: float) -> Frame:
        return Frame(*(value + offset * change for value, change in zip(self.frame, self.change, strict=True)))


State = Start | AncillaryState


class AncillaryMethod:
    """The `Method` of the paper."""

    most_waiting = 128

    def __init__(self, fitting: Fitting) -> None:
        self._fitting, self.likelihood = fitting, (likelihood := fitting.likelihood)
        self._frames = frames_of(likelihood)
        self._axis = self._frames.axis
        self._cells: dict[tuple[float, int], _Cell | None] = {}

    def empty(self) -> Start:
        warmup = self._fitting.warmup
        return Start(no_rows(self._fitting.width), _USUAL_START if warmup is None else max(warmup, 1))

    def absorb(self, state: State, rows: Rows) -> State:
        if rows.weights is not None:
            raise SymgeoError('method="ancillary" takes one observation at a time, with no weights. Use method="jet".')
        while rows.n:
            piece, rows = rows.cut(state.due - state.n)
            if isinstance(state, Start):
                state = self._started(replace(state, rows=joined(state.rows, piece)))
            else:
                state = replace(self._stepped(state, zip(*piece.data.tolist(), strict=True)), n=state.n + piece.n)
                state = self._closed(state) if state.n == state.due else state
        return state

    def _started(self, start: Start) -> State:
        """The start doubles until its fit is a maximum at which the frame exists."""
        if start.n < start.due:
            return start
        state = self._begun(start.rows.data, self._fitting.maximum(start.rows))
        return replace(start, due=2 * start.n) if state.unused_score and start.n < _LONGEST_START else state

    def _begun(self, data: np.ndarray, optimum: LocalMaximum) -> AncillaryState:
        n, value = data.shape[1], float(optimum.point[0])
        frame = self._frames.at(value)
        length = 1 / frame.kappa1 if frame else 1.0
        width = min(length, 1.0) if self._axis.bounded else length
        spacing = 2.0 ** round(math.log2(width / _CELLS_PER_UNIT))
        cell, offset = self._located(spacing, value)
        squares = float(optimum.jet.scatter[0, 0]) * length * length
        sound = optimum.outcome == "maximum" and math.isfinite(squares) and self._cell(spacing, cell) is not None
        squares, unused_score = (squares, 0.0) if sound else (float(n), _HOPELESS)
        return AncillaryState(n, 2 * n, spacing, cell, offset, 0.0, float(n), squares, 0.0, 0.0, False, unused_score)

    def _stepped(self, state: AncillaryState, rows: Iterator[tuple[float, ...]]) -> AncillaryState:
        spacing, index, offset = state.spacing, state.cell, state.offset
        b, size, unused_score = state.normal, state.effective_n, state.unused_score
        total, squares, block_squares = state.block_sum, state.squares, state.block_squares
        cell = self._cell(spacing, index)
        if cell is None:
            return state
        scores, shift, bounded = self._frames.scores, self._axis.shift, self._axis.bounded
        knot, (k1, k2, k3, ge, gm), (dk1, dk2, dk3, dge, dgm), tilts = cell
        for row in rows:
            kappa1, kappa2 = k1 + offset * dk1, k2 + offset * dk2
            value = shift(knot, offset) if bounded else knot + offset
            first, second = scores(*row, value)
            if not math.isfinite(first + second):
                first, second = Batch(self.likelihood, np.array([row]).T).jet(np.array([value])).sums[:2].tolist()
            t = first / kappa1
            m = (second - (ge + offset * dge) * first) / kappa1 / kappa1 / kappa2
            if not abs(t) + abs(m) < 1e100:
                unused_score = _HOPELESS
                continue
            total, squares, block_squares = total + t, squares + t * t, block_squares + t * t
            size += 1
            along, across = _newton_step(t, m, b, kappa2, tilts, size)
            arc, b = projection(along, b + across, kappa2)
            b = max(b, TILT_LOWEST / kappa2)
            if abs(along) > _LONGEST_ARC:
                unused_score += size * abs(along)
            size = max(size * efficiency(min((k3 + offset * dk3) * abs(arc), 1.0)), 1.0)
            step = arc / kappa1
            # Follow the mixture connection, along which an exponential family's estimate is a running mean.
            step *= math.exp(max(-0.5, min(-0.5 * (gm + offset * dgm) * step, 0.5)))
            if bounded and abs(step) > 1:
                step, unused_score = math.copysign(1, step), unused_score + size * abs(arc)
            if 0 <= offset + step < spacing:
                offset += step
                continue
            cells, remainder = divmod(offset + step, spacing)
            if not abs(cells) < 1e15 or (cell := self._cell(spacing, index + int(cells))) is None:
                unused_score += size * abs(arc)
                continue
            index, offset = index + int(cells), remainder
            knot, (k1, k2, k3, ge, gm), (dk1, dk2, dk3, dge, dgm), tilts = cell
        state = replace(
            state, cell=index, offset=offset, normal=b, effective_n=size, unused_score=min(unused_score, _HOPELESS)
        )
        return replace(state, block_sum=total, squares=squares, block_squares=block_squares)

    def _closed(self, state: AncillaryState) -> AncillaryState:
        return replace(state, due=2 * state.n, block_sum=0.0, block_squares=0.0, drifted=_drifted(state))

    def read(self, state: State) -> Reading:
        if isinstance(state, Start):
            return self._fitting.read(state.rows, self._fitting.maximum(state.rows))
        frame, point = self.frame(state), np.array([self._value(state)])
        if frame is None:
            return Reading(Estimate(point, None, None, state.effective_n, ()), _ASTRAY)
        covariance = np.ones((1, 1)) / frame.kappa1 / frame.kappa1 / state.effective_n
        sandwich = covariance * (state.squares / state.n) / np.square(_observed_share(state, frame))
        troubles = (BOUNDARY,) * is_vague(state.n, covariance[0, self.likelihood.coordinates.bounded])
        unsettled = state.unused_score > 3 * math.sqrt(state.n) or state.effective_n < state.n / 4
        astray = _drifted(state) or state.unused_score == _HOPELESS or (unsettled and state.n >= FEWEST_FOR_DRIFT)
        return Reading(Estimate(point, covariance, sandwich, state.effective_n, troubles), _ASTRAY * astray)

    def merge(self, first: State, second: State) -> State:
        """Average the two auxiliary points, each weighted by the information that it has observed."""
        if isinstance(second, Start):
            return self.absorb(first, second.rows)
        if isinstance(first, Start):
            return self.absorb(second, first.rows)
        n, size = first.n + second.n, first.effective_n + second.effective_n
        both = replace(
            self._closed(first),
            n=n,
            due=2 * n,
            effective_n=size,
            normal=(first.effective_n * first.normal + second.effective_n * second.normal) / size,
            squares=first.squares + second.squares,
            unused_score=min(first.unused_score + second.unused_score, _HOPELESS),
        )
        one, other = self.read(first).estimate, self.read(second).estimate
        frames = self.frame(first), self.frame(second)
        if frames[0] is None or frames[1] is None or one.sandwich is None or other.sandwich is None:
            return replace(both, unused_score=_HOPELESS)
        weights = [c.effective_n * _observed_share(c, f) for c, f in ((first, frames[0]), (second, frames[1]))]
        gap = self._axis.between(self._value(first), self._value(second))
        step = gap * weights[1] / sum(weights)
        cell, offset = self._located(first.spacing, self._axis.shift(self._value(first), step))
        variance = max(one.sandwich[0, 0], other.sandwich[0, 0]) * min(first.n, second.n) * n / first.n / second.n
        differ = gap * gap > drift_threshold(1) * variance
        return replace(both, cell=cell, offset=offset, drifted=both.drifted or _drifted(second) or bool(differ))

    def frame(self, state: AncillaryState) -> Frame | None:
        cell = self._cell(state.spacing, state.cell)
        return None if cell is None else cell.frame_at(state.offset)

    def _value(self, state: AncillaryState) -> float:
        return self._axis.shift(self._knot(state.spacing, state.cell), state.offset)

    def _knot(self, spacing: float, index: int) -> float:
        return self._axis.shift(self._axis.origin, index * spacing)

    def _located(self, spacing: float, value: float) -> tuple[int, float]:
        index = math.floor(max(-1e300, min(self._axis.between(self._axis.origin, value) / spacing, 1e300)))
        knot = self._knot(spacing, index)
        offset = self._axis.between(knot, value) if self._axis.lo < knot < self._axis.hi else 0.0
        return index, max(0.0, min(offset, spacing))

    def _cell(self, spacing: float, index: int) -> _Cell | None:
        if (spacing, index) not in self._cells:
            if len(self._cells) > 4096:
                self._cells.clear()
            self._cells[spacing, index] = self._new_cell(spacing, index)
        return self._cells[spacing, index]

    def _new_cell(self, spacing: float, index: int) -> _Cell | None:
        knot = self._knot(spacing, index)
        left, right = self._frames.at(knot), self._frames.at(self._knot(spacing, index + 1))
        if left is None or right is None:
            return None
        change = tuple((after - before) / spacing for before, after in zip(left, right, strict=True))
        # The higher moments of r matter only to second order, so many cells share a table.
        anchor = self._knot(spacing, round(index / _CELLS_PER_UNIT) * _CELLS_PER_UNIT)
        return _Cell(knot, left, change, self._frames.tilts(anchor))


def _newton_step(t: float, m: float, b: float, kappa2: float, tilts: list[Moments], size: float) -> tuple[float, float]:
    """Apply equation 3.1 to an observation with unit tangent t and unit normal m, with r's moments interpolated."""
    row, above = divmod((max(TILT_LOWEST, min(b * kappa2, 1.0)) - TILT_LOWEST) * TILTS_PER_UNIT, 1)
    r = Moments(*[low + above * (high - low) for low, high in zip(tilts[int(row)], tilts[int(row) + 1], strict=True)])
    along, across = newton_step((t, m), (r.t, r.m + b * kappa2 - 1 / kappa2), (r.tt, r.tm, r.mm), size)
    return along, across / kappa2


def _observed_share(state: AncillaryState, frame: Frame) -> float:
    """Return the observed information as a share of the expected."""
    return max(1 - state.normal * frame.kappa2 * frame.kappa2, 1e-6)


def _drifted(state: AncillaryState) -> bool:
    """Each T is drawn at an estimate that has not seen it, so on honest data a block's sum is a martingale."""
    length = state.n - state.due // 2
    variance = max(state.block_squares, length * state.squares / state.n, length)
    unlikely = state.block_sum * state.block_sum > drift_threshold(1) * variance
    return state.drifted or unlikely
