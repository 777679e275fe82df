"""Kernels for the derivatives of a log-likelihood, which hold for data of any size."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symgeo.compiling.sums import SumKernel
from symgeo.programs.floats import DOUBLE, Floats
from symgeo.programs.program import Program, Step

_EXTREME = 1e30  # powers of a larger or smaller size may overflow, although the derivatives themselves are modest


class _WideFloats(Floats):
    """Long doubles, for their range. Special functions have arguments without a unit, for which doubles do."""

    def by_mpmath(self, op: str) -> Callable[..., Any]:
        return lambda *args: self.array(DOUBLE.function(op)(*map(DOUBLE.array, args)))[()]


_WIDE = _WideFloats(np.longdouble)


class RowKernel(SumKernel):
    """Gives ``first``, the products of some ``pairs`` of those, and then ``last``.

    A product is one step on two results. As an expression it would be derived and computed anew, with higher powers.
    """

    def __init__(
        self,
        first: Sequence[sp.Expr],
        data: Sequence[sp.Symbol],
        parameters: Sequence[sp.Symbol],
        pairs: Sequence[tuple[int, int]] = (),
        last: Sequence[sp.Expr] = (),
    ) -> None:
        super().__init__([*first, *last], data, parameters)
        steps, outputs = self._program.steps, self._program.outputs
        factors = [(outputs[i], outputs[j]) for i, j in pairs]
        products = [Step("mul", (a, b), None, max(steps[a].level, steps[b].level)) for a, b in factors]
        places = range(len(steps), len(steps) + len(pairs))
        self._program: Program = Program((*steps, *products), (*outputs[: len(first)], *places, *outputs[len(first) :]))

    def rows(self, data: np.ndarray, values: Sequence[float]) -> np.ndarray:
        """Return `terms` for a table of data, without overflow on the way where its sizes are extreme."""
        if not is_extreme(data.min(axis=1, initial=0), data.max(axis=1, initial=0)):
            return self.terms(list(data), values)
        with np.errstate(all="ignore"):
            lines = self._program.run(_WIDE, [_WIDE.array(value) for value in (*data, *values)])
            return np.array([np.broadcast_to(line, data.shape[1]) for line in lines], float).T


def is_extreme(least: np.ndarray, greatest: np.ndarray) -> bool:
    """Tell from the range of each column whether one holds a huge value, or only tiny ones."""
    return any(size > _EXTREME or 0 < size < 1 / _EXTREME for size in np.maximum(-least, greatest).tolist())
