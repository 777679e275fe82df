"""Settle the entries of a table that floats have left in doubt: in Arb, or by a limit, which many rows may share."""

import math
from collections import deque
from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp
from flint import arb

from symgeo.compiling.mending import Limit, Mender
from symgeo.runtime.deadline import suppress_refusal

_FIRST_ROWS, _ROWS_AT_ONCE = 4, 512
_KEPT_LIMITS = 16

OnColumns = Callable[[Sequence[np.ndarray], tuple[int, ...]], np.ndarray]
Compiler = Callable[[list[sp.Expr]], OnColumns]


class SecondPass:
    """Its methods change ``values`` and ``doubts`` (expressions, rows) in place. An input has all the rows, or one."""

    def __init__(self, mender: Mender, compiler: Compiler) -> None:
        self.mender, self._compiler = mender, compiler
        self._limits = deque[_SharedLimit](maxlen=_KEPT_LIMITS)

    def __call__(self, values: np.ndarray, doubts: np.ndarray, inputs: Sequence[np.ndarray]) -> None:
        for limit in list(self._limits):
            limit.settle(values, doubts, inputs)
        # One limit often serves every row, which then need not be sorted.
        self._settle(values, doubts, inputs, np.flatnonzero(doubts.any(axis=0))[:_FIRST_ROWS])
        rows = np.flatnonzero(doubts.any(axis=0))
        table = np.array([np.zeros(len(rows)), *(column[rows] for column in inputs if len(column) > 1)])
        _, first, place = np.unique(table, axis=1, return_index=True, return_inverse=True)
        distinct = rows[first]
        found, is_open, points = values[:, distinct], doubts[:, distinct], _at(inputs, distinct)
        for start in range(0, len(distinct), _ROWS_AT_ONCE):
            self._settle(found, is_open, points, np.arange(start, min(start + _ROWS_AT_ONCE, len(distinct))))
        values[:, rows] = found[:, place.ravel()]

    def _settle(self, values: np.ndarray, doubts: np.ndarray, inputs: Sequence[np.ndarray], rows: np.ndarray) -> None:
        if not (wanted := doubts[:, rows]).any():
            return
        balls = self.mender(_at(inputs, rows), wanted)
        is_found = wanted & np.not_equal(balls, np.array(None))
        lines, places = np.nonzero(is_found)
        values[lines, rows[places]] = [float(ball) if type(ball) is arb else math.nan for ball in balls[is_found]]
        doubts[lines, rows[places]] = False
        for row in rows.tolist():
            if open_lines := np.flatnonzero(doubts[:, row]).tolist():
                limit = _SharedLimit(self.mender.limit(inputs, row, open_lines), self._compiler)
                limit.write(values, doubts, inputs, np.array([row]))
                limit.settle(values, doubts, inputs)
                self._limits.appendleft(limit)


class _SharedLimit:
    def __init__(self, limit: Limit, compiler: Compiler) -> None:
        self._point, self._lines = [float(value) for value in limit.point], np.array([*limit.formulas])
        self._is_absent = np.array([[formula is None] for formula in limit.formulas.values()])
        self._formulas = compiler([sp.nan if formula is None else formula for formula in limit.formulas.values()])
        self._facts = compiler([sp.Piecewise((1, fact), (0, True), evaluate=False) for fact in limit.facts])

    def settle(self, values: np.ndarray, doubts: np.ndarray, inputs: Sequence[np.ndarray]) -> None:
        """Write the limit into the doubtful rows for which its proof holds."""
        is_alike = doubts[self._lines].any(axis=0)
        for column, own in zip(inputs, self._point, strict=True):
            is_alike &= np.isfinite(column) if math.isfinite(own) else np.isclose(column, own, equal_nan=True)
        if len(rows := np.flatnonzero(is_alike)):
            with suppress_refusal():  # the rows then get proofs of their own
                self.write(values, doubts, inputs, rows[(self._facts(_at(inputs, rows), rows.shape) == 1).all(axis=0)])

    def write(self, values: np.ndarray, doubts: np.ndarray, inputs: Sequence[np.ndarray], rows: np.ndarray) -> None:
        place = np.ix_(self._lines, rows)
        # At a pole with a sign on each side, the infinity of IEEE arithmetic stands.
        stands = ~doubts[place] | (self._is_absent & np.isinf(values[place]))
        values[place] = np.where(stands, values[place], self._formulas(_at(inputs, rows), rows.shape))
        doubts[place] = False


def _at(inputs: Sequence[np.ndarray], rows: np.ndarray) -> list[np.ndarray]:
    return [column[rows] if len(column) > 1 else column for column in inputs]
