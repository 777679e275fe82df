"""One pass over one variable, in any order: keep weighted values that stand for the data, and fit those."""

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from symgeo.compiling.sums import SumKernel
from symgeo.estimation.likelihood.log_likelihood import ModelLikelihood
from symgeo.estimation.online.cells.gauss import compressed, tabulated
from symgeo.estimation.online.cells.histogram import FEWEST_VALUES, binned
from symgeo.estimation.online.diagnostics import DRIFT, FEWEST_FOR_DRIFT, Reading, Tally, tally_for
from symgeo.estimation.online.fitting import Fitting
from symgeo.estimation.online.rows import Rows, joined, no_rows, require_finite
from symgeo.simplify.calculus import break_expressions

_CELLS, _FINE_CELLS = 512, 2048  # the second for kinks, and for laws with parameters enough to have narrow peaks
_EXACT_PER_CELL = 16  # so many distinct values for each cell are kept as they are
_MOST_HELD, _MOST_RECENT = (
    1 << 16,
    2 * FEWEST_VALUES,
)  # nodes before they are compressed, and values before they are binned
# Standard errors between the fit of the summary and that of a coarser one, to refuse and to ask for another pass.
_MOST_DOUBT, _SOME_DOUBT = 0.1, 0.02
_COARSE_CELLS = 128  # each is wider than a bin of the histogram, and so puts that to the test too
_SPREAD_NODES, _SPREAD_REACH, _SPREAD_POINTS = 24, 9, 128
_UNRESOLVED = (
    "The likelihood depends on finer detail of the data than their summary keeps. Call reread with a function that "
    "yields the data again, or use symgeo.fit."
)


@dataclass(frozen=True)
class CellState:
    n: int
    nodes: Rows  # in the order of the data, until there is a tally
    exact: bool  # whether the nodes are the data themselves
    tally: Tally | None
    recent: tuple[Rows, ...] = field(default=(), repr=False)  # short blocks, which are not yet among the nodes

    @property
    def drifted(self) -> bool:
        return self.tally is not None and self.tally.failed


class CellMethod:
    """The `Method` for data with one column."""

    most_waiting = 1 << 17

    def __init__(self, fitting: Fitting) -> None:
        self._fitting, likelihood = fitting, fitting.likelihood
        (self._support,), self._breaks = likelihood.family.supports, _fixed_breaks(likelihood)
        self._kinks = likelihood.kernel(likelihood.kinks) if likelihood.kinks else None
        self._cells = _FINE_CELLS if likelihood.kinks or likelihood.is_mixture or len(likelihood.names) > 2 else _CELLS
        self._most_exact = max(_EXACT_PER_CELL * self._cells, fitting.warmup or 0)

    def empty(self) -> CellState:
        return CellState(0, no_rows(1), True, None)

    def absorb(self, state: CellState, rows: Rows) -> CellState:
        if state.tally is None:
            rows = joined(state.nodes, rows) if state.n else rows
            if rows.n < FEWEST_FOR_DRIFT:
                require_finite(rows.data)
                return CellState(rows.n, joined(rows), True, None)
            state = replace(self.empty(), tally=tally_for(rows.data[:, : rows.n // 2]))
        assert state.tally is not None
        if rows.weights is None and 0 < rows.n < FEWEST_VALUES and state.n > self._most_exact:
            require_finite(rows.data)
            recent = (*state.recent, joined(rows))
            state = replace(state, n=state.n + rows.n, tally=state.tally.counted(rows), recent=recent)
            return state if sum(block.n for block in recent) < _MOST_RECENT else self._flushed(state, binning=True)
        tally, pieces, exact = state.tally, [state.nodes], state.exact
        for piece in rows.cut(rows.n // 2) if rows.n > state.n else [rows]:
            thinned = self._binned(piece) if state.n + rows.n > self._most_exact else None
            require_finite((thinned or piece).data)
            pieces.append(thinned or (tabulated(piece) if piece.n > _MOST_HELD else piece))
            tally = tally.counted(pieces[-1] if piece.weights is None else Rows(piece.data))
            exact &= thinned is None
        return self._bounded(CellState(state.n + rows.n, joined(*pieces), exact, tally, state.recent))

    def _flushed(self, state: CellState, *, binning: bool = False) -> CellState:
        if not state.recent:
            return state
        rows = joined(*state.recent)
        thinned = self._binned(rows) if binning else None
        nodes = joined(state.nodes, thinned or tabulated(rows))
        return self._bounded(replace(state, nodes=nodes, exact=state.exact and thinned is None, recent=()))

    def _binned(self, rows: Rows) -> Rows | None:
        # A bin may hide a narrow component of a mixture.
        smooth = not (self._support.discrete or self._breaks or self._kinks or self._fitting.likelihood.is_mixture)
        if not smooth or rows.weights is not None or rows.n < FEWEST_VALUES:
            return None
        return binned(rows.data[0], float(self._support.lo) if self._support.lo.is_number else -np.inf)

    def merge(self, first: CellState, second: CellState) -> CellState:
        if first.tally is None or second.tally is None:
            small, other = (second, first) if second.tally is None else (first, second)
            return self.absorb(other, small.nodes)
        first, second = self._flushed(first), self._flushed(second)
        assert first.tally is not None and second.tally is not None
        n, nodes = first.n + second.n, joined(first.nodes, second.nodes)
        unweighted = abs(nodes.total - n) < 1e-6 * n
        tally = first.tally.compared(second.tally, first.nodes, second.nodes if unweighted else first.nodes)
        return self._bounded(CellState(n, nodes, first.exact and second.exact, tally))

    def _bounded(self, state: CellState) -> CellState:
        return self.compact(state) if state.nodes.n > _MOST_HELD + self._most_exact else state

    def compact(self, state: CellState) -> CellState:
        state = self._flushed(state)
        if state.nodes.n <= (self._most_exact if state.exact else _EXACT_PER_CELL * self._cells // 2):
            return state
        table = tabulated(state.nodes)
        if state.exact and table.n <= self._most_exact:
            return replace(state, nodes=table)
        return replace(state, nodes=self._compressed(table, self._cells), exact=False)

    def _compressed(self, table: Rows, cells: int) -> Rows:
        return compressed(table, cells, self._changes(self._breaks, table, self._fitting.any_point))

    @staticmethod
    def _changes(kernel: SumKernel | None, table: Rows, point: np.ndarray) -> np.ndarray:
        """Return the indices at which one of the kernel's expressions has changed its sign."""
        if kernel is None:
            return np.empty(0, int)
        signs = np.sign(np.nan_to_num(kernel.terms(list(table.data), point.tolist())))
        return 1 + np.flatnonzero((signs[1:] != signs[:-1]).any(axis=1))

    def read(self, state: CellState) -> Reading:
        state, fitting = self._flushed(state), self._fitting
        notes = (DRIFT,) * (state.tally is not None and state.tally.drifted)
        if state.exact:
            table = tabulated(state.nodes) if state.nodes.n > self._most_exact else state.nodes
            rows = table if table.n <= self._most_exact else state.nodes
            return fitting.read(rows, fitting.maximum(rows)).noting(*notes)
        fine = tabulated((self.compact(state) if self._kinks else state).nodes)
        coarse = self._compressed(fine, _COARSE_CELLS if self._cells == _CELLS else self._cells // 2)
        optimum = fitting.maximum(fine)
        if self._kinks is None:
            error = fitting.batch(coarse).jet(optimum.point).gradient - fitting.batch(fine).jet(optimum.point).gradient
            reading = fitting.read(fine, optimum)
            doubt = fitting.doubt(reading, np.outer(error, error))
        else:  # the curvature at a kink is that of the model, which data with a gap there do not have
            fine, coarse = (_spread(t, self._changes(self._kinks, t, optimum.point)) for t in (fine, coarse))
            reading = fitting.read(fine, optimum := fitting.climb(fine, optimum.point))
            doubt = fitting.distance(reading, fitting.climb(coarse, optimum.point).point)
        return reading.noting(*notes)._replace(
            refusal=_UNRESOLVED * (doubt > _MOST_DOUBT), improvable=doubt > _SOME_DOUBT
        )


@lru_cache(maxsize=32)
def _fixed_breaks(likelihood: ModelLikelihood) -> SumKernel | None:
    """Return the expressions that vanish where the density jumps or bends, whatever the parameters."""
    fixed = [u for u in break_expressions(likelihood.term) if u.free_symbols == set(likelihood.columns)]
    return likelihood.kernel(fixed) if fixed else None


def _spread(table: Rows, kinks: np.ndarray) -> Rows:
    """Blur the nodes around each kink, whose estimate would otherwise stick to one of them.

    The blur covers a few cells, over which the nodes describe the data well. Ties and gaps in the data stay sharp.
    """
    values, weights, blurred = table.data[0], table.counts, np.zeros(table.n, bool)
    reach = _SPREAD_NODES + _SPREAD_REACH
    for kink in kinks[(kinks >= reach) & (kinks < table.n - reach)]:
        near = slice(kink - reach, kink + reach)
        if all(sizes.max() < 4 * sizes.mean() for sizes in (np.diff(values[near]), weights[near])):
            blurred[kink - _SPREAD_NODES : kink + _SPREAD_NODES] = True
    index = np.flatnonzero(blurred)
    radii = (values[index + _SPREAD_REACH] - values[index - _SPREAD_REACH]) / 2
    offsets = np.linspace(-1, 1, _SPREAD_POINTS + 2)[1:-1]
    shares = (1 - offsets**2) ** 2
    cloud = values[index, None] + radii[:, None] * offsets, np.outer(weights[index], shares / shares.sum())
    return joined(table.at(~blurred), Rows(cloud[0].reshape(1, -1), cloud[1].ravel()))
