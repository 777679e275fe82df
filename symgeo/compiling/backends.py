"""Evaluate a flat list of expressions at arguments that broadcast: in floats, or to any precision."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import mpmath
import numpy as np
import sympy as sp
from flint import arb

from symgeo.compiling.kernel import Kernel, contiguous
from symgeo.compiling.mending import Mender
from symgeo.compiling.scalar import FlaggedFunction, checked_on_floats
from symgeo.compiling.second_pass import SecondPass
from symgeo.compiling.source import function_source
from symgeo.functions.floats import SMALLEST_TRUSTED
from symgeo.programs.error_bounds import with_flag
from symgeo.programs.flagged_rows import triage
from symgeo.programs.floats import DOUBLE
from symgeo.programs.lowering import lower
from symgeo.programs.precise import precise
from symgeo.programs.program import Program
from symgeo.quadrature.evaluation import tabulate
from symgeo.quadrature.formula import Formula, leftovers
from symgeo.quadrature.options import QuadratureOptions
from symgeo.runtime.deadline import Deadline, OutOfTime, call_with_limit

_SECONDS_PER_POINT = 60
_MENDING_SECONDS = 120
_FEW_ROWS = 32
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
            values, flag = self.at_point(inputs)
            out, flags = values[:, None], np.array([flag], dtype=bool)
        if troubles and np.isnan(out).any():  # an integral in a branch that is not taken may fail
            raise troubles[0]
        if self._careful and flags.any():
            self._mend(out, np.flatnonzero(flags), inputs)
        return out.reshape(len(out), *shape)

    @cached_property
    def at_point(self) -> FlaggedFunction:
        """The quick way for single floats, with the integrals among them. A flagged point needs the ordinary call."""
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

    def _mend(self, out: np.ndarray, rows: np.ndarray, inputs: Sequence[Any]) -> None:
        """Look closer at these rows in floats, and give those still in doubt a second pass."""
        inputs = [value if type(value) is float else value[rows] for value in inputs]
        points, count = [np.atleast_1d(value) for value in inputs[: self._arity]], len(self._symbols)
        # Among a million rows a few lie next to a zero. For so few, Arb at once is quicker than a closer look.
        is_few = len(rows) <= _FEW_ROWS and not self.stand_ins
        if not is_few or (values := self._second_pass.mender.at_first_try(points, len(rows))) is None:
            values, doubts = triage(self._program, inputs[:count], [0.0] * self._arity + inputs[count:], len(rows))
            if doubts.any():
                self._within_time(values, doubts, points)
        out[:, rows] = values

    def _within_time(self, values: np.ndarray, doubts: np.ndarray, points: Sequence[np.ndarray]) -> None:
        deadline, count = Deadline(_MENDING_SECONDS), doubts.any(axis=0).sum()
        try:
            call_with_limit(deadline.left, self._second_pass, values, doubts, points)
        except OutOfTime:
            if not deadline.expired:
                raise
            raise OutOfTime(
                f"Floats lose their digits at {count:,} of the points, and doing those again takes more than "
                f"{_MENDING_SECONDS} s. Simplify the expression, or pass fewer points in a call."
            ) from None

    @cached_property
    def _second_pass(self) -> SecondPass:
        symbols = self._symbols[: self._arity]
        mender = Mender(self._given, symbols, _FLOAT_BITS, as_floats=True)
        return SecondPass(mender, lambda expressions: FloatBackend(expressions, symbols, "numpy"))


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
        for place, ball in np.ndenumerate(call_with_limit(seconds, self._balls, self._menders[bits], columns, rows)):
            out[place] = _to_mpmath(ball, bits)
        return out.reshape(len(out), *shape)

    def _balls(self, mender: Mender, columns: Sequence[np.ndarray], rows: int) -> np.ndarray:
        balls = mender(columns, np.ones((len(self._expressions), rows), dtype=bool))
        for row in range(rows):
            if lines := [line for line, ball in enumerate(balls[:, row]) if ball is None]:
                point, formulas, _ = mender.limit(columns, row, lines)
                for line, formula in formulas.items():
                    balls[line, row] = self._pole(point, line) if formula is None else mender.value_of(formula, point)
        return balls

    def _pole(self, point: Sequence[sp.Expr], line: int) -> arb:
        """Where there is no limit, an infinity of IEEE arithmetic stands."""
        with np.errstate(all="ignore"):
            value = self._program.run(DOUBLE, [np.float64(number) for number in point])[line]
        return arb(float(value) if np.isinf(value) else math.nan)


def _to_mpmath(ball: Any, bits: int) -> Any:
    if type(ball) is not arb or not ball.is_finite():
        return mpmath.mpf(float(ball) if type(ball) is arb else math.nan)
    return mpmath.mp.make_mpf(mpmath.libmp.from_man_exp(*map(int, ball.mid().man_exp()), bits, "n"))
