"""Functions of single floats, where the overhead of NumPy would cost more than the arithmetic."""

from collections.abc import Callable, Sequence

import numpy as np
import sympy as sp

from symgeo.compiling.jit import compiles
from symgeo.compiling.source import define, function_source
from symgeo.functions.table import FUNCTIONS
from symgeo.programs.floats import DOUBLE
from symgeo.programs.lowering import lower
from symgeo.programs.program import Program

ScalarFunction = Callable[..., tuple[float, ...]]


def scalar_function(args: Sequence[sp.Symbol], expressions: Sequence[sp.Expr]) -> ScalarFunction:
    """A function from floats to a tuple of floats. Like NumPy, it gives nan or inf and never raises."""
    return on_floats(lower(expressions, args), len(args))


def on_floats(program: Program, arity: int) -> ScalarFunction:
    source = function_source(program, arity)
    exotic = {step.op for step in program.steps if not compiles(step, program)}
    fast = define(source, program, lambda op: _by_numpy(op) if op in exotic else FUNCTIONS[op].routine("scalar"))

    def function(*args: float) -> tuple[float, ...]:
        try:
            return fast(*args)
        except (ArithmeticError, ValueError):
            # The math module raises where IEEE arithmetic goes on, for one in a branch that is not taken.
            with np.errstate(all="ignore"):
                return tuple(map(float, program.run(DOUBLE, [np.float64(arg) for arg in args])))

    return function


def _by_numpy(op: str) -> Callable[..., float]:
    """Any operation on single floats, slowly."""

    def function(*args: float) -> float:
        with np.errstate(all="ignore"):
            return float(DOUBLE.function(op)(*map(np.float64, args)))

    return function
