"""Run one program over many rows: what is the same in every row once, and the rest in NumPy or in one Numba loop."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import Any

import numpy as np

from symgeo.compiling import jit
from symgeo.compiling.scalar import on_floats
from symgeo.compiling.source import define, function_source, loop_source
from symgeo.compiling.threads import share_out
from symgeo.programs.floats import DOUBLE
from symgeo.programs.program import VARYING, Node, Program

# NumPy's temporaries for this many rows stay in the cache, and its calls cost little beside the arithmetic.
_BLOCK_ROWS = 32_768
# A piece for a thread is about this many elementary steps: a few times the cost of starting one.
_PIECE_STEPS = 4_000_000

# A rough model of cost, which only decides when compiling pays.
_STEP_SECONDS, _CALL_SECONDS, _COMPILE_SECONDS = 0.5e-9, 0.5e-6, 3e-3
_STEP_COSTS = {"input": 0, "number": 0, "add": 1, "sub": 1, "mul": 1, "neg": 1, "div": 2, "polygamma": 150}
_FUNCTION_COST = 8

_may_compile = ContextVar("may_compile", default=True)


@contextmanager
def without_numba() -> Iterator[None]:
    """Within this block, kernels that choose their own backend stay with the one they have."""
    token = _may_compile.set(False)
    try:
        yield
    finally:
        _may_compile.reset(token)


class Kernel:
    """A program whose varying inputs are columns of one length. ``backend`` is "numpy", "numba", or None to choose."""

    def __init__(self, program: Program, arity: int, backend: str | None, *, summed: bool) -> None:
        self._backend, self._summed = backend, summed
        steps = program.steps
        columns = [node for node, step in enumerate(steps) if step.op == "input" and step.level == VARYING]
        used = {*program.outputs, *(arg for step in steps if step.level == VARYING for arg in step.args)}
        invariant = [node for node in sorted(used) if steps[node].level != VARYING and steps[node].op != "number"]
        self._positions = [steps[node].literal for node in columns]
        self._prepare = on_floats(program.part(invariant), arity)
        self._body = program.part(program.outputs, [*columns, *invariant])
        self._invariant_count = len(invariant)
        self._cost = 1 + sum(_STEP_COSTS.get(step.op, _FUNCTION_COST) for step in self._body.steps)
        self._seconds_spent = 0.0
        # Steps that Numba lacks are left to NumPy, and reach the loop as further columns.
        self._exotic = [node for node, step in enumerate(self._body.steps) if not jit.compiles(step, self._body)]

    def __call__(self, inputs: Sequence[Any], rows: int) -> np.ndarray:
        """The sums (outputs,), or the values (outputs, rows). Columns are contiguous and other inputs are floats."""
        count = len(self._body.outputs)
        if not rows:
            return np.zeros(count if self._summed else (count, 0))
        columns = [inputs[position] for position in self._positions]
        invariant = np.array(self._prepare(*inputs), dtype=float)
        self.expect(rows)
        # The pieces depend on the input alone, so that a sum is the same on any number of cores.
        if self._backend == "numba":
            loop, pieces = self._loop, max(1, rows * self._cost // _PIECE_STEPS)
            columns += self._exotic_columns(columns, invariant, rows) if self._exotic else []
        else:
            loop, pieces = self._numpy_piece, -(-rows // _BLOCK_ROWS)
        out = np.empty((pieces, count) if self._summed else (count, rows))

        def work(piece: int) -> None:
            target = out[piece] if self._summed else out
            loop(rows * piece // pieces, rows * (piece + 1) // pieces, target, invariant, *columns)

        if pieces == 1:
            work(0)
            return out[0] if self._summed else out
        share_out(work, pieces)
        with np.errstate(all="ignore"):
            return out.sum(axis=0) if self._summed else out

    def expect(self, rows: int) -> None:
        """Move to Numba once NumPy would have taken as long as compiling does. That at most doubles the best time."""
        if self._backend is None and _may_compile.get():
            size = len(self._body.steps)
            self._seconds_spent += rows * self._cost * _STEP_SECONDS + size * _CALL_SECONDS
            if self._seconds_spent > jit.start_up_seconds() + size * _COMPILE_SECONDS * (1 + size / 1000):
                self._backend = "numba" if not self._exotic and jit.numba_available() else "numpy"

    @property
    def loop_source(self) -> str:
        return loop_source(*self._loop_layout, summed=self._summed)

    @cached_property
    def _loop_layout(self) -> tuple[Program, int, int]:
        """The loop's program, and how many columns and invariant values it takes."""
        body, count = self._body, len(self._positions)
        inputs: dict[int, Node] = {step.literal: node for node, step in enumerate(body.steps) if step.op == "input"}
        given = [inputs[position] for position in sorted(inputs)]
        given[count:count] = self._exotic
        return body.part(body.outputs, given), count + len(self._exotic), self._invariant_count

    @cached_property
    def _loop(self) -> Callable[..., None]:
        return jit.compile_loop(*self._loop_layout, self._summed)

    @cached_property
    def _on_arrays(self) -> Callable[..., tuple[Any, ...]]:
        source = function_source(self._body, len(self._positions) + self._invariant_count, in_place=True)
        return define(source, self._body, DOUBLE.function)

    def _numpy_piece(self, start: int, stop: int, out: np.ndarray, invariant: np.ndarray, *columns: np.ndarray) -> None:
        """The twin of the compiled loop."""
        with np.errstate(all="ignore"):
            for line, value in enumerate(self._on_arrays(*[column[start:stop] for column in columns], *invariant)):
                if not self._summed:
                    out[line, start:stop] = value
                else:
                    out[line] = np.add.reduce(value) if np.ndim(value) else value * (stop - start)

    def _exotic_columns(self, columns: list[np.ndarray], invariant: np.ndarray, rows: int) -> list[np.ndarray]:
        with np.errstate(all="ignore"):
            found = self._body.part(self._exotic).run(DOUBLE, [*columns, *invariant])
        return [contiguous(np.broadcast_to(values, rows)) for values in found]


def on_arrays(program: Program, arity: int) -> Callable[..., tuple[Any, ...]]:
    """The program as a NumPy function that broadcasts. Call it under ``np.errstate(all="ignore")``."""
    return define(function_source(program, arity), program, DOUBLE.function)


def contiguous(column: Any) -> np.ndarray:
    """The form in which a kernel takes a column; a copy only if need be."""
    array = np.ascontiguousarray(column, dtype=float)
    return array if array.flags.aligned else array.copy()
