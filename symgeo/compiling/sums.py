"""Sums of many expressions over the rows of a data set, in one pass."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from symgeo.compiling.kernel import Kernel, contiguous, on_arrays
from symgeo.programs.lowering import lower
from symgeo.programs.program import VARYING, Program, Step

# Below this, the hundred or so passes of a fit take less time in NumPy than compiling does.
_MANY_ROWS = 2048


class SumKernel:
    """Expressions in data and parameters. A nan or an infinity shows in the results, and nothing warns or raises.

    Rounding is not watched. Many rows run in machine code, unless ``backend`` is "numpy"; any other name compiles
    for few rows too.

    >>> x, mu = sp.symbols("x mu")
    >>> SumKernel([x - mu, (x - mu) ** 2, mu], [x], [mu])([np.array([1.0, 2.0, 6.0])], [2.0])
    array([ 3., 17.,  6.])
    """

    def __init__(
        self,
        expressions: Sequence[sp.Expr],
        data: Sequence[sp.Symbol],
        parameters: Sequence[sp.Symbol],
        *,
        backend: str | None = None,
    ) -> None:
        self._arity, self._backend = len(data) + len(parameters), backend
        exact = [sp.sympify(expression, strict=True) for expression in expressions]
        self._program = lower(exact, [*data, *parameters], data, fast_division=True)

    def __getstate__(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in ("_arity", "_backend", "_program")}

    def __call__(
        self, columns: Sequence[np.ndarray], values: Sequence[float], weights: np.ndarray | None = None
    ) -> np.ndarray:
        """The sum of each expression over the rows, with one 1-D array for each data symbol.

        A row of weight 0 counts for nothing, even if its terms are nan.
        """
        arrays = [contiguous(column) for column in (*columns, *([] if weights is None else [weights]))]
        rows = len(arrays[0])
        if any(array.shape != (rows,) for array in arrays):
            raise ValueError("the columns must be one-dimensional and of one length")
        kernel = self._kernel if weights is None else self._weighted_kernel
        inputs = [*arrays[: len(columns)], *map(float, values), *arrays[len(columns) :]]
        return kernel.sums(
            inputs, rows, compiled=rows >= _MANY_ROWS if self._backend is None else self._backend != "numpy"
        )

    def bind(
        self, columns: Sequence[np.ndarray], weights: np.ndarray | None = None
    ) -> Callable[[Sequence[float]], np.ndarray]:
        """The sums over fixed rows, as a function of a list of floats. It is compiled however few the rows are."""
        arrays, last = list(map(contiguous, columns)), [] if weights is None else [contiguous(weights)]
        if any(array.shape != (len(arrays[0]),) for array in (*arrays, *last)):
            raise ValueError("the columns must be one-dimensional and of one length")
        kernel = self._kernel if weights is None else self._weighted_kernel
        sums = kernel.bound([*arrays, *[0.0] * (self._arity - len(arrays)), *last], len(arrays[0]))
        return lambda values: sums([*arrays, *values, *last])

    def terms(self, columns: Sequence[Any], values: Sequence[Any]) -> np.ndarray:
        """The expressions before summing, on the last axis. The data and the parameters broadcast together."""
        inputs = [np.asarray(value, dtype=float)[()] for value in (*columns, *values)]
        out = np.empty((len(self._program.outputs), *np.broadcast_shapes(*[value.shape for value in inputs])))
        with np.errstate(all="ignore"):
            for line, value in enumerate(self._on_arrays(*inputs)):
                out[line] = value
        return out.transpose(*range(1, out.ndim), 0)

    @cached_property
    def _kernel(self) -> Kernel:
        return Kernel(self._program, self._arity, "sums")

    @cached_property
    def _weighted_kernel(self) -> Kernel:
        steps, outputs = self._program.steps, self._program.outputs
        program = Program((*steps, Step("input", (), self._arity, VARYING)), (*outputs, len(steps)))
        return Kernel(program, self._arity + 1, "weighted")

    @cached_property
    def _on_arrays(self) -> Callable[..., tuple[Any, ...]]:
        return on_arrays(self._program, self._arity)
