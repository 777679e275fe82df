"""What the JAX and PyTorch targets share: a program on the library's arrays, and the programs of its derivatives.

The library never differentiates a program. It would multiply the nan of a branch that is not taken by zero, and undo
the scaling that keeps the tails finite. Each derivative is instead derived in SymPy, and lowered like the value.
Programs run in double precision, whatever the type of the arguments: in a tail, a score is often the small difference
of two large terms.
"""

import importlib
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from types import ModuleType
from typing import Any, Literal

import sympy as sp

from symgeo.compiling.targets import routines
from symgeo.compiling.targets.closed_forms import WITH_ORDER, lower_for, written_out
from symgeo.errors import SymgeoError
from symgeo.functions.table import FUNCTIONS
from symgeo.programs.expanding import ELEMENTARY
from symgeo.programs.floats import DOUBLE
from symgeo.programs.logarithms import stabilise

Library = Literal["jax", "torch"]
_TITLES = {"jax": "JAX", "torch": "PyTorch"}
_SPECIAL = {"jax": "jax.scipy.special", "torch": "torch.special"}


class ArrayOperations:
    """The operations of the table in one library, on arrays of the type of ``like``. Each is also an attribute."""

    def __init__(self, library: Library, namespace: ModuleType, like: Any) -> None:
        self._library, self._namespace, self._like = library, namespace, like
        self.special = importlib.import_module(_SPECIAL[library])

    def number(self, literal: Fraction | str) -> float:
        return float(DOUBLE.number(literal))

    def array(self, value: Any) -> Any:
        if not isinstance(value, int | float):
            return value
        largest = float(self._namespace.finfo(self._like.dtype).max)
        if largest < abs(value) < math.inf:
            raise SymgeoError(f"The constant {value:g} does not fit in {self._like.dtype}. Use double precision.")
        return self._namespace.full_like(self._like, value)

    def vector(self, values: Sequence[float]) -> Any:
        return self._namespace.stack([self.array(value) for value in values])

    def function(self, op: str) -> Callable[..., Any]:
        entry = FUNCTIONS[op]
        composed: Any = getattr(routines, op, None) or entry.routine("vector")
        routine = entry.routine(self._library) or partial(composed, self)
        if op in WITH_ORDER:
            return lambda order, z: routine(int(order), self.array(z))
        return lambda *args: routine(*map(self.array, args))

    __getattr__ = function

    def apply(self, op: str, *args: Any) -> Any:
        return self.function(op)(*args)

    def where_needed(self, test: Any, rare: Callable[[], Any], usual: Any) -> Any:
        return self.apply("where", test, rare(), usual)


class Differentiable:
    """Expressions of some symbols, as a program. `derivative` gives the same for their derivatives."""

    def __init__(self, library: Library, symbols: Sequence[sp.Symbol], expressions: Sequence[sp.Expr]) -> None:
        self.library, self._symbols, self._expressions = library, symbols, expressions
        self._derivatives: dict[int, Differentiable] = {}
        self.program = lower_for(_TITLES[library], expressions, symbols, self._has)

    def _has(self, op: str) -> bool:
        return op in FUNCTIONS and bool(
            getattr(entry := FUNCTIONS[op], self.library) or entry.vector or hasattr(routines, op)
        )

    def values(self, namespace: ModuleType, args: Sequence[Any], like: Any) -> Any:
        """Return the expressions along the first axis. ``like`` is a scalar with the type and device of the result."""
        operations = ArrayOperations(self.library, namespace, like)
        outputs = map(operations.array, self.program.run(operations, args))
        shape = namespace.broadcast_shapes(*[arg.shape for arg in args])
        return namespace.stack([namespace.broadcast_to(output, shape) for output in outputs])

    def derivative(self, position: int) -> "Differentiable":
        if position not in self._derivatives:
            real = {symbol: sp.Dummy(real=True) for symbol in self._symbols if not symbol.is_real}
            symbols = [real.get(symbol, symbol) for symbol in self._symbols]
            slopes = [_slope(expression.xreplace(real), symbols[position]) for expression in self._expressions]
            try:
                self._derivatives[position] = Differentiable(self.library, symbols, slopes)
            except SymgeoError as error:
                raise SymgeoError(f"Cannot differentiate in argument {position + 1}: {error}") from None
        return self._derivatives[position]


def _is_slope_of_jump(part: sp.Basic) -> bool:
    if isinstance(part, sp.Derivative | sp.Subs):
        return isinstance(part.expr, sp.floor | sp.ceiling | sp.sign) or part.expr == 0
    return isinstance(part, sp.DiracDelta)


def _slope(expression: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """A jump has the slope 0, as in both libraries. Joining ``x**a/x`` keeps a power's slope finite at 0."""
    smooth = stabilise(written_out(expression)).replace(sp.Mod, ELEMENTARY[sp.Mod])
    slope = smooth.diff(symbol).replace(_is_slope_of_jump, lambda _: sp.S.Zero)
    return sp.powsimp(slope, combine="exp", deep=False)
