"""Read the data again, where one pass has not reached their batch fit."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.estimation.online.cells.method import CellState
from symgeo.estimation.online.diagnostics import OrderMatters, Reading
from symgeo.estimation.online.expansions.method import ExpansionState
from symgeo.estimation.online.gauss_newton.method import GaussNewtonMethod, GaussNewtonState
from symgeo.estimation.online.rows import Rows
from symgeo.estimation.online.runs import Run, Runner, State

_MOST_PASSES = 12
# So many numbers are gathered for a batch fit: in place of passes, and where passes are of no use.
GATHERED, _GATHERED_IN_NEED = 1 << 22, 1 << 25
_NO_MAXIMUM = (
    "Reading the data again has not reached a maximum that their summary can vouch for. Give starting values with "
    "initial=, or use symgeo.fit, which holds all the rows."
)


def may_need_passes(run: Run) -> bool:
    """Tell, without a reading, whether any of the rows that came in one call have been summarised unchecked."""
    state = run.state
    if isinstance(state, ExpansionState):
        return bool(state.expansions) and state.fitted < state.n
    return not state.exact if isinstance(state, CellState) else isinstance(state, GaussNewtonState)


@np.errstate(all="ignore")
def settled(runner: Runner, run: Run, one_pass: Callable[[Run], Run], all_rows: Callable[[], Rows]) -> Run:
    """Return the run at its batch fit: that of ``all_rows``, or of passes that each sum at the last estimate."""
    state = run.state
    if runner.settings.method == "ancillary" or not state.n or not (reading := runner.inner_reading(state)).in_doubt:
        return run
    is_large = isinstance(runner.method, GaussNewtonMethod)
    method: Any = runner.method if is_large else runner.expansions
    numbers, first = state.n * runner.fitting.width, reading
    for _ in range(_MOST_PASSES):
        gathers = numbers <= (_GATHERED_IN_NEED if reading.rough else 0 if is_large else GATHERED)
        if gathers:
            _require_same(run.state, first, (rows := all_rows()).n, rows.total)
            state = method.batch_fit(rows, reading)
        else:
            state = one_pass(Run(method.again(state, reading))).state
            assert isinstance(state, ExpansionState | GaussNewtonState)
            _require_same(run.state, first, state.n, state.total)
        reading = runner.inner_reading(state)
        if gathers or not reading.in_doubt:
            break
    if reading.refusal:
        raise OrderMatters(_NO_MAXIMUM)
    state = method.released(state)
    if isinstance(run.state, CellState):  # the cells stay, since only they can take further data in any order
        state = replace(run.state, refit=state)
    return Run(state, run.skipped, tuple(r for r in run.records if r[0] < state.n) + runner.last_record(state))


def _require_same(state: State, reading: Reading, n: int, total: float) -> None:
    if n != state.n:
        raise SymgeoError(
            f"The data had {state.n:,} valid rows, and {n:,} when read again. Each pass must yield all the rows that "
            "the estimator has taken in."
        )
    if not math.isclose(total, earlier := reading.estimate.effective_n, rel_tol=1e-4):
        raise SymgeoError(
            f"The rows weighed {earlier:,.6g} in all, and {total:,.6g} when read again. Give reread the same weights."
        )
