"""Compile generated code with Numba, which is imported on first need and may be absent."""

import importlib
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache
from inspect import isfunction
from typing import Any

import numpy as np

from symgeo.compiling.source import define, loop_source
from symgeo.errors import SymgeoError
from symgeo.functions import floats as special
from symgeo.functions.table import FUNCTIONS
from symgeo.programs.program import Program, Step

_VECTORISED = ("exp", "expm1", "log", "log1p", "tanh", "power_sign")
_KNOWN = {"input", "number", *(op for op, entry in FUNCTIONS.items() if entry.scalar)}


def _uninterruptible(function: Callable[..., Any], *args: Any) -> Any:
    """Call in another thread, where Ctrl-C stops the wait and not the work. A half-done import would stay broken."""
    pool = ThreadPoolExecutor(1)
    future = pool.submit(function, *args)
    try:
        return future.result()
    finally:
        pool.shutdown(wait=future.done())


@cache
def numba_available() -> bool:
    """Whether Numba is installed and imports. It refuses to, for one, beside a NumPy that is newer than it knows."""
    try:
        _uninterruptible(importlib.import_module, "numba")
    except ImportError:
        return False
    return True


def start_up_seconds() -> float:
    """Roughly what the next compilation costs before its own size counts."""
    return 0.15 if "symgeo.compiling.vectormath" in sys.modules else 1.0


def require_numba() -> None:
    if not numba_available():
        raise SymgeoError('The backend "numba" needs Numba. Run: pip install numba, or use backend="numpy".')


def compiles(step: Step, program: Program) -> bool:
    """Whether this step has a form in plain floats, which Numba can compile."""
    if step.op == "polygamma":
        order = program.steps[step.args[0]]
        return order.op == "number" and order.literal in range(special.MAX_POLYGAMMA_ORDER + 1)
    return step.op in _KNOWN


@lru_cache(maxsize=256)
def compile_loop(program: Program, columns: int, invariant: int, summed: bool) -> Callable[..., None]:
    """The function of `loop_source`, for a program whose steps all compile."""
    require_numba()
    return _uninterruptible(_compile_loop, program, columns, invariant, summed)


def _compile_loop(program: Program, columns: int, invariant: int, summed: bool) -> Callable[..., None]:
    from numba import njit, types

    from symgeo.compiling.vectormath import accumulate

    loop = define(
        loop_source(program, columns, invariant, summed=summed), program, _operations().get, accumulate=accumulate
    )
    given, out = types.Array(types.float64, 1, "C", readonly=True), types.Array(types.float64, 1 if summed else 2, "C")
    signature = types.void(types.intp, types.intp, out, *[given] * (1 + columns))
    return njit(signature, error_model="numpy", nogil=True)(loop)


@cache
def _operations() -> dict[str, Any]:
    from numba.extending import register_jitable

    from symgeo.compiling import vectormath

    for helper in (special.polygamma_positive, special.polygamma_negative, special.exp_remainder_small):
        register_jitable(error_model="numpy")(helper)
    plain: dict[str, Any] = {op: entry.routine("scalar") for op, entry in FUNCTIONS.items() if entry.scalar}
    return {
        **{op: vectormath.inline(routine) if isfunction(routine) else routine for op, routine in plain.items()},
        **{op: getattr(vectormath, op) for op in _VECTORISED},
        "floor": np.floor,
        "ceil": np.ceil,
    }
