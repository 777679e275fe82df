"""Functions of single floats, where the overhead of NumPy would cost more than the arithmetic."""

import ctypes
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from symgeo.compiling import jit
from symgeo.compiling.ir import can_write, is_plain
from symgeo.compiling.loops import compile_point
from symgeo.compiling.source import define, function_source
from symgeo.functions.table import FUNCTIONS
from symgeo.programs.floats import DOUBLE
from symgeo.programs.lowering import lower
from symgeo.programs.program import Program

ScalarFunction = Callable[..., tuple[float, ...]]
FlaggedFunction = Callable[[Sequence[float]], tuple[np.ndarray, Any]]


def scalar_function(args: Sequence[sp.Symbol], expressions: Sequence[sp.Expr]) -> ScalarFunction:
    """A function from floats to a tuple of floats, unchecked. Like NumPy, it gives nan or inf and never raises."""
    return on_floats(lower(expressions, args), len(args))


def on_floats(program: Program, arity: int) -> ScalarFunction:
    """The program in plain Python."""
    exotic = {step.op for step in program.steps if not is_plain(step, program)}

    def find(op: str) -> Callable[..., float]:
        return (op not in exotic and FUNCTIONS[op].routine("scalar")) or _by_numpy(op)

    fast = define(function_source(program, arity), program, find)

    def function(*args: float) -> tuple[float, ...]:
        try:
            return fast(*args)
        except (ArithmeticError, ValueError):
            # The math module raises where IEEE arithmetic goes on, for one in a branch that is not taken.
            with np.errstate(all="ignore"):
                return tuple(map(float, program.run(DOUBLE, [np.float64(arg) for arg in args])))

    return function


def checked_on_floats(program: Program, arity: int, *, compiled: bool) -> FlaggedFunction:
    """For a program whose last output is a flag: a function from a list of floats to the others, and the flag."""
    if not (compiled and len(program.outputs) > 1 and can_write(program) and jit.available()):
        plain = on_floats(program, arity)
        return lambda args: (np.array((values := plain(*map(float, args)))[:-1], dtype=float), values[-1])
    run, pack, as_array = compile_point(program, arity), struct.Struct(f"{arity}d").pack, np.frombuffer
    outputs: Any = ctypes.c_double * (len(program.outputs) - 1)
    return lambda args: (as_array(out := outputs()), run(pack(*args), out))


def _by_numpy(op: str) -> Callable[..., float]:
    """Any operation on single floats, slowly."""

    def function(*args: float) -> float:
        with np.errstate(all="ignore"):
            return float(DOUBLE.function(op)(*map(np.float64, args)))

    return function
