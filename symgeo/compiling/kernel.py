"""Run one program over many rows: what is the same in every row once, and the rest in machine code or in NumPy."""

import struct
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from symgeo.compiling import jit
from symgeo.compiling.ir import can_write
from symgeo.compiling.loops import WIDTH, Mode, compile_loop
from symgeo.compiling.memory import empty_table
from symgeo.compiling.scalar import on_floats
from symgeo.compiling.source import define, function_source
from symgeo.compiling.threads import share_out
from symgeo.programs.floats import DOUBLE
from symgeo.programs.program import VARYING, Program

# NumPy's temporaries for this many rows stay in the cache, and its calls cost little beside the arithmetic.
_BLOCK_ROWS = 32_768
# A piece for a thread is about this many steps: many times the cost of starting one.
_PIECE_STEPS = 30_000_000
_MAX_COMPILED_STEPS = 50_000
_MANY_BYTES, _FLOATS_PER_PAGE = 2**22, 512


class Kernel:
    """A program whose varying inputs are columns of one length. A call may choose NumPy over machine code."""

    def __init__(self, program: Program, arity: int, mode: Mode) -> None:
        steps, self._mode = program.steps, mode
        columns = [node for node, step in enumerate(steps) if step.op == "input" and step.level == VARYING]
        used = {*program.outputs, *(arg for step in steps if step.level == VARYING for arg in step.args)}
        invariant = [node for node in sorted(used) if steps[node].level != VARYING and steps[node].op != "number"]
        self._positions = [steps[node].literal for node in columns]
        self._prepare = on_floats(program.part(invariant), arity)
        self._body = program.part(program.outputs, [*columns, *invariant])
        self._invariant_count = len(invariant)
        self._count = len(program.outputs) - (mode in ("checked", "weighted"))

    def values(self, inputs: Sequence[Any], rows: int, *, compiled: bool) -> tuple[np.ndarray, np.ndarray]:
        """The outputs (outputs, rows), and the flag of each row. Columns are contiguous; other inputs are floats."""
        padding = self._padding(rows, compiled)
        out, flags = empty_table(self._count, padding + rows), np.zeros(padding + rows, dtype=bool)
        if compiled and out.nbytes > _MANY_BYTES and "_loop" not in vars(self):
            # New memory can take as long to touch as the loop takes to compile, so a second core does that meanwhile.
            share_out(lambda task: out[task - 1, ::_FLOATS_PER_PAGE].fill(0) if task else self._loop, 1 + len(out))
        self._run(inputs, rows, compiled, lambda _: [out, flags[None]] if self._mode == "checked" else [out])
        return out[:, padding:], flags[padding:]

    def sums(self, inputs: Sequence[Any], rows: int, *, compiled: bool) -> np.ndarray:
        partial = np.zeros((self._pieces(rows, compiled), self._count, WIDTH))
        self._run(inputs, rows, compiled, lambda piece: [partial[piece]])
        with np.errstate(all="ignore"):
            return partial.sum(axis=(0, 2))

    def bound(self, inputs: Sequence[Any], rows: int) -> Callable[[Sequence[Any]], np.ndarray]:
        """`sums` in machine code, for many calls in which only the invariant inputs change. It spares the set-up."""
        if rows < WIDTH or (loop := self._loop) is None or self._pieces(rows, True) > 1:
            return lambda changed: self.sums(changed, rows, compiled=rows >= WIDTH)
        partial, invariant = np.zeros((self._count, WIDTH)), np.zeros(self._invariant_count)
        addresses = _addresses([inputs[position] for position in self._positions], [partial])
        place, ones, lock = invariant.ctypes.data, np.ones(WIDTH), threading.Lock()

        def sums(changed: Sequence[Any]) -> np.ndarray:
            with lock, np.errstate(all="ignore"):
                invariant[:] = self._prepare(*changed)
                partial.fill(0.0)
                loop(0, rows, addresses, place)
                return partial.dot(ones)

        return sums

    def _run(self, inputs: Sequence[Any], rows: int, compiled: bool, places: Callable[[int], Any]) -> None:
        """``places`` gives the tables whose lines a piece writes to."""
        if not rows:
            return
        padding, pieces = self._padding(rows, compiled), self._pieces(rows, compiled)
        columns = [inputs[position] for position in self._positions]
        if padding:
            columns = [np.concatenate([np.ones(padding), column]) for column in columns]
        invariant = np.array(self._prepare(*inputs), dtype=float)
        run = self._compiled_piece if compiled and self._loop else self._numpy_piece

        def work(piece: int) -> None:
            start, stop = (padding + rows * end // pieces for end in (piece, piece + 1))
            run(start, stop, columns, invariant, places(piece))

        share_out(work, pieces)

    def _padding(self, rows: int, compiled: bool) -> int:
        """The rows to put in front, so that there is a whole vector."""
        return max(0, WIDTH - rows) if compiled and rows else 0

    def _pieces(self, rows: int, compiled: bool) -> int:
        """They depend on the input alone, so that a sum is the same on any number of cores."""
        if compiled and rows and self._loop:
            return max(1, rows * (len(self._body.steps) + 20 * self._count) // _PIECE_STEPS)
        return max(1, -(-rows // _BLOCK_ROWS))

    @cached_property
    def _loop(self) -> Callable[..., None] | None:
        if len(self._body.steps) > _MAX_COMPILED_STEPS or not (can_write(self._body) and jit.available()):
            return None
        return compile_loop(self._body, len(self._positions), self._invariant_count, self._mode)

    @cached_property
    def _on_arrays(self) -> Callable[..., tuple[Any, ...]]:
        return on_arrays(self._body, len(self._positions) + self._invariant_count)

    def _compiled_piece(self, start: int, stop: int, columns: list[Any], invariant: np.ndarray, out: Any) -> None:
        self._loop(start, stop, _addresses(columns, out), invariant.tobytes())  # type: ignore[misc]

    def _numpy_piece(self, start: int, stop: int, columns: list[Any], invariant: np.ndarray, out: Any) -> None:
        with np.errstate(all="ignore"):
            values = self._on_arrays(*[column[start:stop] for column in columns], *invariant)
            if self._mode == "weighted":
                values = tuple(np.where(values[-1] != 0, values[-1] * value, 0) for value in values[:-1])
            for line, value in zip(chain(*out), values, strict=True):
                if self._mode in ("values", "checked"):
                    line[start:stop] = value
                else:
                    line[0] = np.add.reduce(value) if np.ndim(value) else value * (stop - start)


def _addresses(columns: Sequence[np.ndarray], tables: Sequence[np.ndarray]) -> bytes:
    """Where each column starts, and each line of the tables."""
    starts = [column.ctypes.data for column in columns]
    for table in tables:
        first, stride = table.ctypes.data, table.shape[1] * table.itemsize
        starts += range(first, first + len(table) * stride, stride)
    return struct.pack(f"{len(starts)}P", *starts)


def on_arrays(program: Program, arity: int) -> Callable[..., tuple[Any, ...]]:
    """The program as a NumPy function that broadcasts. Call it under ``np.errstate(all="ignore")``."""
    return define(function_source(program, arity), program, DOUBLE.function)


def contiguous(column: Any) -> np.ndarray:
    """The form in which a kernel takes a column; a copy only if need be."""
    array = np.ascontiguousarray(column, dtype=float)
    return array if array.flags.aligned else array.copy()
