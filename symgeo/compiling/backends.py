"""Evaluate a flat list of expressions at arguments that broadcast: in floats, or to any precision."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from flint import arb

from symgeo.compiling.kernel import Kernel, contiguous
from symgeo.compiling.mending import Mender, has_value
from symgeo.compiling.nearby import limits_nearby
from symgeo.compiling.scalar import checked_on_floats
from symgeo.compiling.source import function_source
from symgeo.functions.floats import SMALLEST_TRUSTED
from symgeo.programs.floats import DOUBLE
from symgeo.programs.lowering import lower
from symgeo.programs.precise import precise
from symgeo.programs.program import Program
from symgeo.programs.rounding import with_flag
from symgeo.programs.triage import triage
from symgeo.quadrature.evaluation import tabulate
from symgeo.quadrature.formula import Formula, leftovers
from symgeo.quadrature.options import QuadratureOptions
from symgeo.runtime.deadline import Deadline, OutOfTime, call_with_limit, suppress_refusal

_SECONDS_PER_POINT = 60
_MENDING_SECONDS = 120
_FEW_ROWS, _MANY_LIMITS = 32, 100
_INTEGRAL_DIGITS = 12
_FLOAT_BITS = 60
_GUARD_BITS = 10
# A long program takes a second or so to compile, which a few rows would not repay.
_LONG_PROGRAM, _MANY_ROWS = 2_000, 4_096


class FloatBackend:
    """Machine code, or NumPy if ``backend`` is "numpy". Integrals and sums come first, and enter as further arguments.

    If ``careful``, the rows at which floats may lack eight right digits are done again in Arb.
    """

    def __init__(
        self, expressions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol], backend: str | None, *, careful: bool = True
    ) -> None:
        self.stand_ins = leftovers(expressions)
        self._given, self._arity, self._careful = expressions, len(symbols), careful
        self._may_compile, self._symbols = backend != "numpy", [*symbols, *self.stand_ins.values()]
        self._expressions = [e.xreplace(self.stand_ins) for e in expressions] if self.stand_ins else expressions
        # Most often the first argument is the data, and the others are parameters.
        self._usual = tuple(j == 0 for j in range(len(self._symbols)))
        self._program = self._lowered(self._usual)
        self._used = [j for j, symbol in enumerate(symbols) if any(symbol in e.free_symbols for e in self.stand_ins)]
        self._kernels: dict[tuple[bool, ...], Kernel] = {}
        if self.stand_ins:
            self._integrals = Formula(list(self.stand_ins), [symbols[j] for j in self._used])

    @property
    def source(self) -> str:
        """The steps for the values, without those that watch their rounding."""
        return function_source(self._program, len(self._symbols))

    def __call__(self, args: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
        """An array (expressions, *shape), from floats and float arrays."""
        rows = math.prod(shape)
        if not rows:
            return np.empty((len(self._expressions), *shape))
        integrals, troubles = self._tabulated(args) if self.stand_ins else ([], [])
        inputs = [_as_input(arg, shape) for arg in (*args, *integrals)]
        if shape:
            kernel = self._kernel(tuple(type(value) is not float for value in inputs))
            out, flags = kernel.values(inputs, rows, compiled=self._compiles(rows))
        else:
            values, flag = self._at_point(*inputs)
            out, flags = values[:, None], np.array([flag], dtype=bool)
        if troubles and np.isnan(out).any():  # an integral in a branch that is not taken may fail
            raise troubles[0]
        if self._careful and flags.any():
            flagged = np.flatnonzero(flags)
            if not self._mend_quickly(out, flagged, inputs):
                self._mend(out, flagged, inputs)
        return out.reshape(len(out), *shape)

    @cached_property
    def at_point(self) -> Callable[..., tuple[np.ndarray, bool]]:
        """The quick way for single floats: the values, and whether the ordinary call is needed instead."""
        return (lambda *_: (np.empty(0), True)) if self.stand_ins else self._at_point

    @cached_property
    def _at_point(self) -> Callable[..., tuple[np.ndarray, bool]]:
        return checked_on_floats(
            self._flagged(self._program), len(self._symbols) + len(self.stand_ins), compiled=self._compiles(1)
        )

    def _compiles(self, rows: int) -> bool:
        return self._may_compile and (rows >= _MANY_ROWS or len(self._program.steps) < _LONG_PROGRAM)

    def _kernel(self, varies: tuple[bool, ...]) -> Kernel:
        """There is one kernel for each choice of which arguments are arrays."""
        if varies not in self._kernels:
            program = self._program if varies == self._usual else self._lowered(varies[: len(self._symbols)])
            if self._careful:
                self._kernels[varies] = Kernel(self._flagged(program), len(varies), "checked")
            else:
                self._kernels[varies] = Kernel(program, len(varies), "values")
        return self._kernels[varies]

    def _lowered(self, varies: tuple[bool, ...]) -> Program:
        varying = [symbol for symbol, is_column in zip(self._symbols, varies, strict=True) if is_column]
        return lower(self._expressions, self._symbols, varying)

    def _flagged(self, program: Program) -> Program:
        return with_flag(program, self._arity, len(self.stand_ins))

    def _tabulated(self, args: Sequence[Any]) -> tuple[list[np.ndarray], list[Any]]:
        """The integrals and then their errors, and the reasons why any have failed."""
        inputs = [args[j] for j in self._used]
        batch = np.broadcast_shapes(*map(np.shape, inputs))
        columns = [np.ravel(value if np.size(value) == 1 else np.broadcast_to(value, batch)) for value in inputs]
        table, errors, troubles = _with_errors(self._integrals, columns, math.prod(batch))
        return [line.reshape(batch) for line in (*table, *errors)], troubles

    def _mend_quickly(self, out: np.ndarray, rows: np.ndarray, inputs: Sequence[Any]) -> bool:
        """Among a million rows a few lie next to a zero. For so few, Arb at once is quicker than a closer look."""
        if len(rows) > _FEW_ROWS or self.stand_ins:
            return False
        points = [np.array([value]) if type(value) is float else value[rows] for value in inputs]
        values = self._mender.at_first_try(points, len(rows))
        if values is not None:
            out[:, rows] = values
        return values is not None

    def _mend(self, out: np.ndarray, rows: np.ndarray, inputs: Sequence[Any]) -> None:
        """Look closer at these rows in floats, and give those still in doubt to Arb, each distinct point once."""
        inputs = [value if type(value) is float else value[rows] for value in inputs]
        count = len(self._symbols)
        values, doubts = triage(self._program, inputs[:count], [0.0] * self._arity + inputs[count:], len(rows))
        self._take_limits_nearby(values, doubts, inputs)
        hard = np.flatnonzero(doubts.any(axis=0))
        if len(hard):
            columns = [np.array([value]) if type(value) is float else value[hard] for value in inputs[: self._arity]]
            table = np.array([np.zeros(len(hard)), *(column for column in columns if len(column) > 1)])
            _, first, place = np.unique(table, axis=1, return_index=True, return_inverse=True)
            distinct = hard[first]
            points = [column[first] if len(column) > 1 else column for column in columns]
            values[:, hard] = self._in_arb(points, values[:, distinct], doubts[:, distinct])[:, place.ravel()]
        out[:, rows] = values

    def _take_limits_nearby(self, values: np.ndarray, doubts: np.ndarray, inputs: Sequence[Any]) -> None:
        """Settle the entries that are nan because of one argument that all rows share."""
        is_lost = doubts & np.isnan(values)
        rows = np.flatnonzero(is_lost.any(axis=0))
        if len(rows) < _MANY_LIMITS or self.stand_ins or any(e.has(sp.Eq, sp.Ne) for e in self._given):
            return
        given = [value if type(value) is float else value[rows] for value in inputs]
        blamed = self._mender.singular_arguments([np.ravel(value)[np.size(value) // 2] for value in given])
        if len(blamed) == 1 and type(given[blamed[0]]) is float:
            limits = np.full(values.shape, np.nan)
            with suppress_refusal():
                limits[:, rows] = limits_nearby(lambda args: self(args, rows.shape), given, blamed[0])
            is_found = is_lost & ~np.isnan(limits)
            values[is_found], doubts[is_found] = limits[is_found], False

    def _in_arb(self, points: Sequence[np.ndarray], values: np.ndarray, doubts: np.ndarray) -> np.ndarray:
        deadline = Deadline(_MENDING_SECONDS)
        try:
            balls = call_with_limit(deadline.left, self._mender, points, doubts)[doubts]
        except OutOfTime:
            if not deadline.expired:
                raise
            raise OutOfTime(
                f"Floats lose their digits at {values.shape[1]:,} of the points, and doing those again takes more than "
                f"{_MENDING_SECONDS} s. Simplify the expression, or pass fewer points in a call."
            ) from None
        mended = np.array([float(ball) if type(ball) is arb else math.nan for ball in balls])
        # At a pole with a sign on each side, the infinity of IEEE arithmetic stands.
        values[doubts] = np.where(has_value(balls) | np.isfinite(values[doubts]), mended, values[doubts])
        return values

    @cached_property
    def _mender(self) -> Mender:
        return Mender(self._given, self._symbols[: self._arity], _FLOAT_BITS, as_floats=True)


def _with_errors(integrals: Formula, columns: list[np.ndarray], rows: int) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """Like `tabulate`, which takes the rows that fail here, but with the error of each value."""
    options = QuadratureOptions(DOUBLE, _INTEGRAL_DIGITS, Deadline(_SECONDS_PER_POINT * (1 + rows / 100)))
    values, errors, sizes = map(np.array, options.within_time(integrals, columns, options))
    is_close = errors <= sizes * 10.0 ** (1 - _INTEGRAL_DIGITS)
    failed = ~(is_close & (sizes > SMALLEST_TRUSTED) & np.isfinite(sizes))
    troubles: list[Any] = []
    if (again := failed.any(axis=0)).any():
        given = [column[again] if len(column) > 1 else column for column in columns]
        values[:, again], troubles = tabulate(integrals, given, timeout=_SECONDS_PER_POINT)
        errors[:, again] = np.fmax(abs(values), np.where(failed, 0, sizes))[:, again] * 10.0**-_INTEGRAL_DIGITS
    if (is_zero := (errors == 0).any(axis=0)).any():
        # Only mpmath tells an integral that is 0 from one that has underflowed, whose logarithm is finite.
        rough = QuadratureOptions(precise(_INTEGRAL_DIGITS), 1, options.deadline)
        given = [rough.arithmetic.array(column[is_zero] if len(column) > 1 else column) for column in columns]
        errors[:, is_zero] += np.where(rough.within_time(integrals, given, rough).size == 0, 0, math.ulp(0))
    return values, np.where(np.isnan(values), 0, errors), troubles


def _as_input(arg: Any, shape: tuple[int, ...]) -> Any:
    """A float if it is the same in every row, and else a column."""
    if type(arg) is float:
        return arg
    if np.size(arg) == 1:
        return float(np.ravel(arg)[0])
    return contiguous(arg if arg.shape == shape else np.broadcast_to(arg, shape)).ravel()


class PreciseBackend:
    """Arb, at a working precision that rises until the digits asked for are certain. The results are mpmath's."""

    def __init__(self, expressions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol], digits: int | None) -> None:
        self._expressions, self._symbols, self._digits = expressions, symbols, digits
        self.stand_ins = leftovers(expressions)
        arguments = [*symbols, *self.stand_ins.values()]
        self._program = lower([expression.xreplace(self.stand_ins) for expression in expressions], arguments)
        self.source = function_source(self._program, len(arguments))
        self._menders: dict[int, Mender] = {}

    def __call__(self, args: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
        """An object array (expressions, *shape), from arrays of SymPy numbers."""
        digits, rows = self._digits or mpmath.mp.dps, math.prod(shape)
        bits, out = mpmath.libmp.dps_to_prec(digits), np.empty((len(self._expressions), rows), dtype=object)
        if bits not in self._menders:
            self._menders[bits] = Mender(self._expressions, self._symbols, bits + _GUARD_BITS, as_floats=False)
        columns = [np.broadcast_to(arg, shape).ravel() for arg in args]
        seconds = _SECONDS_PER_POINT * max(1, digits / 30) ** 2 * max(1, rows)
        balls = call_with_limit(seconds, self._menders[bits], columns, np.ones(out.shape, dtype=bool))
        for (line, row), ball in np.ndenumerate(balls):
            out[line, row] = _to_mpmath(ball, bits)
        for line, row in zip(*np.nonzero(~has_value(balls)), strict=True):
            with np.errstate(all="ignore"):
                value = self._program.run(DOUBLE, [np.float64(column[row]) for column in columns])[line]
            out[line, row] = mpmath.mpf(float(value) if np.isinf(value) else math.nan)
        return out.reshape(len(out), *shape)


def _to_mpmath(ball: Any, bits: int) -> Any:
    if type(ball) is not arb or not ball.is_finite():
        return mpmath.mpf(float(ball) if type(ball) is arb else math.nan)
    return mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(*map(int, ball.mid().man_exp()), bits, "n"))
