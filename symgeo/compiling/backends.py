"""Evaluate a flat list of expressions at arguments that broadcast: in floats, or to any precision."""

import math
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import Any

import mpmath
import numpy as np
import sympy as sp

from symgeo.compiling.kernel import Kernel, contiguous, on_arrays
from symgeo.compiling.scalar import ScalarFunction, on_floats
from symgeo.compiling.source import define, function_source
from symgeo.errors import SymgeoError, SymgeoWarning
from symgeo.programs.lowering import lower
from symgeo.programs.precise import Precise, precise
from symgeo.programs.program import Program
from symgeo.programs.rounding import with_alarm
from symgeo.quadrature.evaluation import evaluate, tabulate
from symgeo.quadrature.formula import Formula, leftovers
from symgeo.runtime.deadline import Deadline, call_with_limit

_SECONDS_PER_POINT = 60
_MENDING_SECONDS = 5
_MANY_ROWS = 2048
_DOUBLINGS = 6
_FLOAT_DIGITS = 15


class FloatBackend:
    """NumPy or Numba. Integrals and sums are worked out first, and enter the program as further arguments.

    If ``careful``, points at which cancellation has taken the digits are done again in mpmath.
    """

    def __init__(
        self, expressions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol], backend: str | None, *, careful: bool = True
    ) -> None:
        self.stand_ins = leftovers(expressions)
        self._given, self._arity, self._careful = expressions, len(symbols), careful
        self._backend, self._symbols = backend, [*symbols, *self.stand_ins.values()]
        self._expressions = [e.xreplace(self.stand_ins) for e in expressions] if self.stand_ins else expressions
        self._program = self._lowered(())
        self._used = [j for j, symbol in enumerate(symbols) if any(symbol in e.free_symbols for e in self.stand_ins)]
        self._integrals = Formula(list(self.stand_ins), [symbols[j] for j in self._used])
        self._kernels: dict[tuple[bool, ...], Kernel] = {}

    @property
    def source(self) -> str:
        """The code for the values, without the steps that watch their rounding."""
        if self._backend == "numba":
            program = lower(self._expressions, self._symbols, self._symbols)
            return Kernel(program, len(self._symbols), self._backend, summed=False).loop_source
        return function_source(lower(self._expressions, self._symbols), len(self._symbols))

    def __call__(self, args: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
        """An array (expressions, *shape), from floats and float arrays."""
        out = self._with_integrals(args, shape) if self.stand_ins else self._run(args, shape)
        count = len(self._expressions)
        if len(out) > count and (out[count].any() if shape else out[count]):
            self._mend(out.reshape(len(out), -1), args, shape)
        return out[:count]

    def _mend(self, out: np.ndarray, args: Sequence[Any], shape: tuple[int, ...]) -> None:
        """Recompute the columns whose last line holds an alarm, each distinct point once."""
        rows = np.flatnonzero(out[-1])
        table = np.array([np.broadcast_to(arg, shape).flat[rows] for arg in args]).reshape(len(args), len(rows))
        points, first, place = np.unique(table.T, axis=0, return_index=True, return_inverse=True)
        values, left = out[:-1, rows[first]], len(points)
        deadline = Deadline(_MENDING_SECONDS)
        for index, point in enumerate(points.tolist()):
            if (seconds := deadline.left) <= 0:
                break
            with suppress(SymgeoError):
                values[:, index] = self._precise.at([sp.Float(value) for value in point], _FLOAT_DIGITS, seconds)
                left -= 1
        out[:-1, rows] = values[:, place.ravel()]
        if left:
            message = (
                f"Cancellation may have left fewer than eight good digits at {left:,} of the points, which could not "
                f"be recomputed in {_MENDING_SECONDS} s. Pass fewer points in a call, or compile with digits=15."
            )
            warnings.warn(message, SymgeoWarning, stacklevel=4)

    def _with_integrals(self, args: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
        inputs = [args[j] for j in self._used]
        batch = np.broadcast_shapes(*map(np.shape, inputs))
        if not math.prod(shape):
            return np.empty((len(self._expressions), *shape))
        columns = [np.ravel(value if np.size(value) == 1 else np.broadcast_to(value, batch)) for value in inputs]
        table, troubles = tabulate(self._integrals, columns, timeout=_SECONDS_PER_POINT)
        out = self._run([*args, *[line.reshape(batch) if batch else float(line[0]) for line in table]], shape)
        if troubles and np.isnan(out).any():  # an integral in a branch that is not taken may fail
            raise troubles[0]
        return out

    def _run(self, args: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
        if not shape:
            return np.array(self._on_floats(*args), dtype=float)
        rows = math.prod(shape)
        if rows < _MANY_ROWS and self._backend != "numba":
            out = np.empty((len(self._program.outputs), *shape))
            with np.errstate(all="ignore"):
                for line, value in enumerate(self._on_arrays(*map(np.float64, args))):
                    out[line] = value
            return out
        varies = tuple(np.size(arg) != 1 for arg in args)
        inputs = [
            contiguous(np.broadcast_to(arg, shape)).ravel() if is_column else float(np.ravel(arg)[0])
            for arg, is_column in zip(args, varies, strict=True)
        ]
        out = self._kernel(varies)(inputs, rows)
        return out.reshape(len(out), *shape)

    def _kernel(self, varies: tuple[bool, ...]) -> Kernel:
        """There is one kernel for each choice of which arguments are arrays."""
        if varies not in self._kernels:
            varying = [symbol for symbol, is_column in zip(self._symbols, varies, strict=True) if is_column]
            self._kernels[varies] = Kernel(self._lowered(varying), len(varies), self._backend, summed=False)
        return self._kernels[varies]

    def _lowered(self, varying: Sequence[sp.Symbol]) -> Program:
        program = lower(self._expressions, self._symbols, varying)
        return with_alarm(program, self._arity) if self._careful else program

    @cached_property
    def _precise(self) -> "PreciseBackend":
        return PreciseBackend(self._given, self._symbols[: self._arity], _FLOAT_DIGITS)

    @cached_property
    def _on_floats(self) -> ScalarFunction:
        return on_floats(self._program, len(self._symbols))

    @cached_property
    def _on_arrays(self) -> Callable[..., tuple[Any, ...]]:
        return on_arrays(self._program, len(self._symbols))


class PreciseBackend:
    """mpmath, at a working precision that doubles until the digits asked for stop changing."""

    def __init__(self, expressions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol], digits: int | None) -> None:
        self._expressions, self._symbols, self._digits = expressions, symbols, digits
        self.stand_ins = leftovers(expressions)
        arguments = [*symbols, *self.stand_ins.values()]
        self._program = lower([expression.xreplace(self.stand_ins) for expression in expressions], arguments)
        self.source = function_source(self._program, len(arguments), exact=True)
        self._functions: dict[Precise, Callable[..., tuple[Any, ...]]] = {}

    def __call__(self, args: Sequence[Any], shape: tuple[int, ...]) -> np.ndarray:
        """An object array (expressions, *shape), from arrays of SymPy numbers."""
        digits = self._digits or mpmath.mp.dps
        bits, out = mpmath.libmp.dps_to_prec(digits), np.empty((len(self._expressions), *shape), dtype=object)
        seconds = _SECONDS_PER_POINT * max(1, digits / 30) ** 2
        spread = [np.broadcast_to(arg, shape) for arg in args]
        for index in np.ndindex(shape):
            for line, value in enumerate(self.at([arg[index] for arg in spread], digits, seconds)):
                out[(line, *index)] = mpmath.mp.make_mpf(mpmath.libmp.mpf_pos(value._mpf_, bits, "n"))
        return out

    def at(self, point: list[sp.Expr], digits: int, seconds: float) -> Sequence[Any]:
        return call_with_limit(seconds, self._by_quadrature if self.stand_ins else self._settled, point, digits)

    def _by_quadrature(self, point: list[sp.Expr], digits: int) -> list[Any]:
        estimates = evaluate(
            self._expressions, dict(zip(self._symbols, point, strict=True)), digits=digits, timeout=math.inf
        )
        return [precise(digits + 5).context.convert(estimate.value) for estimate in estimates]

    def _settled(self, point: list[sp.Expr], digits: int) -> Sequence[Any]:
        inputs = lower(point, [])
        values = self._at_precision(inputs, digits + 10)
        for doubling in range(1, _DOUBLINGS):
            earlier, values = values, self._at_precision(inputs, (digits + 10) << doubling)
            moving = [_is_moving(new, old, digits) for new, old in zip(values, earlier, strict=True)]
            # Zero, infinity and nan are also what total cancellation gives, so they have to last.
            plain = (0 < abs(v) < math.inf or e.is_Atom for v, e in zip(values, self._expressions, strict=True))
            if not any(moving) and all(plain):
                return values
        # What is still moving is zero, if it has fallen along with the rounding error.
        for is_moving, new, old in zip(moving, values, earlier, strict=True):
            if is_moving and old and not abs(new) * 10**digits <= abs(old) < math.inf:
                raise SymgeoError(f"The expression is too sensitive to rounding at {tuple(point)}. Give more digits.")
        return [new * 0 if is_moving else new for is_moving, new in zip(moving, values, strict=True)]

    def _at_precision(self, inputs: Program, digits: int) -> list[Any]:
        arithmetic = precise(digits)
        values = self._function(arithmetic)(*inputs.run(arithmetic, []))
        return [arithmetic.context.convert(np.asarray(value)[()]) for value in values]

    def _function(self, arithmetic: Precise) -> Callable[..., tuple[Any, ...]]:
        if arithmetic not in self._functions:
            if len(self._functions) > 4 * _DOUBLINGS:
                self._functions = {}
            names = {"named": arithmetic.number, "ratio": lambda p, q: arithmetic.number(Fraction(p, q))}
            self._functions[arithmetic] = define(self.source, self._program, arithmetic.function, **names)
        return self._functions[arithmetic]


def _is_moving(new: Any, old: Any, digits: int) -> bool:
    if abs(new) < math.inf and abs(old) < math.inf:
        return bool(abs(new - old) * 10**digits > abs(new))
    return str(new) != str(old)
