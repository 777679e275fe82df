"""One pass over one variable, in any order: keep weighted values that stand for the data, and fit those."""

from dataclasses import dataclass, field, replace

import numpy as np

from symgeo.estimation.online.cells.gauss import tabulated
from symgeo.estimation.online.cells.histogram import FEWEST_VALUES, binned
from symgeo.estimation.online.cells.resolution import Cells
from symgeo.estimation.online.diagnostics import DRIFT, FEWEST_FOR_DRIFT, Reading, Tally, tally_for
from symgeo.estimation.online.expansions.method import ExpansionState
from symgeo.estimation.online.fitting import Fitting
from symgeo.estimation.online.rows import Rows, joined, no_rows, require_finite

_EXACT_PER_CELL = 16  # so many distinct values for each cell are kept as they are
_MOST_HELD = 1 << 16  # nodes, before they are compressed
_MOST_RECENT = 2 * FEWEST_VALUES  # values, before they are binned


@dataclass(frozen=True)
class CellState:
    n: int
    nodes: Rows  # in the order of the data, until there is a tally
    exact: bool  # whether the nodes are the data themselves
    tally: Tally | None
    recent: tuple[Rows, ...] = field(default=(), repr=False)  # short blocks, which are not yet among the nodes
    refit: ExpansionState | None = None  # the same rows read again, which gives the readings until others come

    @property
    def drifted(self) -> bool:
        return self.tally is not None and self.tally.failed


class CellMethod:
    """The `Method` for data with one column."""

    most_waiting = _MOST_RECENT

    def __init__(self, fitting: Fitting) -> None:
        self._fitting, (self._support,) = fitting, fitting.likelihood.family.supports
        self._cells = Cells(fitting)
        self._most_exact = max(_EXACT_PER_CELL * self._cells.count, fitting.warmup or 0)
        self._most_held = _MOST_HELD + self._most_exact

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
            grown = CellState(state.n + rows.n, state.nodes, state.exact, state.tally.counted(rows), recent)
            return grown if sum(block.n for block in recent) < _MOST_RECENT else self._flushed(grown, binning=True)
        # The test for drift needs blocks no longer than all that came before.
        parts = rows.cut(rows.n // 2) if rows.n > state.n else [rows]
        thinned = self._binned(rows, len(parts)) if state.n + rows.n > self._most_exact else []
        for part in thinned or parts:
            require_finite(part.data)
        pieces, tally = thinned or [*map(_shortened, parts)], state.tally
        for part in pieces if rows.weights is None else (Rows(part.data) for part in parts):
            tally = tally.counted(part)
        exact = state.exact and not thinned
        return self._bounded(CellState(state.n + rows.n, joined(state.nodes, *pieces), exact, tally, state.recent))

    def _flushed(self, state: CellState, *, binning: bool = False) -> CellState:
        if not state.recent:
            return state
        rows = joined(*state.recent)
        thinned = self._binned(rows, 1) if binning else []
        nodes = joined(state.nodes, *(thinned or [_shortened(rows)]))
        return self._bounded(replace(state, nodes=nodes, exact=state.exact and not thinned, recent=()))

    def _binned(self, rows: Rows, parts: int) -> list[Rows]:
        if not self._cells.allow_bins or rows.weights is not None or rows.n < parts * FEWEST_VALUES:
            return []
        return binned(rows.data[0], float(self._support.lo) if self._support.lo.is_number else -np.inf, parts)

    def merge(self, first: CellState, second: CellState) -> CellState:
        if first.tally is None or second.tally is None:
            small, other = (second, first) if second.tally is None else (first, second)
            return self.absorb(other, small.nodes) if small.n else other
        first, second = self._flushed(first), self._flushed(second)
        assert first.tally is not None and second.tally is not None
        n, nodes = first.n + second.n, joined(first.nodes, second.nodes)
        unweighted = abs(nodes.total - n) < 1e-6 * n
        tally = first.tally.compared(second.tally, first.nodes, second.nodes if unweighted else first.nodes)
        return self._bounded(CellState(n, nodes, first.exact and second.exact, tally))

    def _bounded(self, state: CellState) -> CellState:
        return self.compact(state) if state.nodes.n > self._most_held else state

    def compact(self, state: CellState) -> CellState:
        """Return the form that is read and saved. Data that are still held whole stay so."""
        state = self._flushed(state)
        if state.nodes.n <= (self._most_exact if state.exact else _EXACT_PER_CELL * self._cells.count // 2):
            return state
        table = tabulated(state.nodes)
        if state.exact and table.n <= self._most_exact:
            return replace(state, nodes=table)
        if state.exact and state.nodes.n <= self._most_held:
            return state
        return replace(state, nodes=self._cells.compressed(table), exact=False)

    def read(self, state: CellState) -> Reading:
        state, fitting = self.compact(state), self._fitting
        notes = (DRIFT,) * (state.tally is not None and state.tally.drifted)
        if state.exact:
            return fitting.read(state.nodes, fitting.maximum(state.nodes)).noting(*notes)
        return self._cells.read(tabulated(state.nodes), state.n).noting(*notes)


def _shortened(rows: Rows) -> Rows:
    """Many values are sorted before they join the nodes, which is quicker while they have no weights."""
    return tabulated(rows) if rows.n > _MOST_HELD else rows
