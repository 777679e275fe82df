"""`lambdify`, and the callable that it returns."""

import importlib
import numbers
import textwrap
from decimal import Decimal
from typing import Any, Literal, get_args

import numpy as np
import sympy as sp

from symgeo.compiling.backends import FloatBackend, PreciseBackend
from symgeo.compiling.flattening import Entries, Group, read_function
from symgeo.compiling.source import function_source
from symgeo.compiling.targets.differentiable import Differentiable
from symgeo.errors import SymgeoError
from symgeo.reading.expressions import read_expression
from symgeo.reading.types import Compilable, SymbolsLike

Backend = Literal["numpy", "mpmath", "jax", "torch", "numba"]

_ARRAY_LIBRARIES = ("jax", "torch")
_MAX_DIGITS = 10_000


def lambdify(
    args: SymbolsLike, expr: Compilable, *, backend: Backend | None = None, digits: int | None = None
) -> "Compiled":
    """Turn an expression, a matrix or a result into a fast function of numbers and arrays.

    Wherever the true value is a finite float, the result has at least eight right digits, or the call raises an
    error. That includes limits at removable singularities and at infinite arguments. Integrals and sums are evaluated
    by quadrature.

    Parameters
    ----------
    args : Symbol, str or list
        The arguments, in order, such as ``"x, mu"``. They are matched to the symbols of ``expr`` by name.
    expr : expression, str, Matrix, Array, list, dict, Curvatures or Chart
        What to compute.
    backend : {None, "numpy", "mpmath", "jax", "torch", "numba"}
        None compiles to machine code, and so does "numba". "numpy" compiles nothing. "jax" and "torch" take and return
        the arrays of those libraries, and can be differentiated, but do not check their rounding.
    digits : int, optional
        Significant digits, for mpmath, which this selects. The default is ``mpmath.mp.dps`` at each call.

    Returns
    -------
    Compiled
        A function whose arguments broadcast. Batch axes come first, so a matrix gives the shape ``(..., d, d)``.
        A list gives a list, and a result such as a `Chart` a tuple with named items. A value that is not real is nan.
        The function pickles, and its ``source`` is the generated code.

    Examples
    --------
    >>> import symgeo
    >>> f = symgeo.lambdify("x, mu", "exp(x - mu)/(1 + exp(x - mu))")
    >>> f([-800, 0, 800], 0)
    array([0. , 0.5, 1. ])
    >>> symgeo.lambdify("x", "sin(x)/x")([0, float("inf")])
    array([1., 0.])
    >>> symgeo.lambdify("s", "[[1/s^2, 0], [0, 2/s^2]]")([1, 2, 4]).shape
    (3, 2, 2)
    """
    if not (backend is None or isinstance(backend, str)) or backend not in (None, *get_args(Backend)):
        raise SymgeoError(f'backend is {backend!r}. Give "numpy", "mpmath", "jax" or "torch", or leave it out.')
    if digits is not None:
        if isinstance(digits, bool) or not isinstance(digits, numbers.Integral) or not 1 <= int(digits) <= _MAX_DIGITS:
            raise SymgeoError(f"digits is {digits!r}. Give a whole number from 1 to {_MAX_DIGITS:,}.")
        if backend not in (None, "mpmath"):
            raise SymgeoError(f'The backend "{backend}" has the digits of a float. Use backend="mpmath" with digits.')
        backend, digits = "mpmath", int(digits)
    try:
        return _compiled(args, expr, backend, digits)
    except RecursionError:
        raise SymgeoError("The expression is nested too deeply to compile. Split it into parts.") from None


def _compiled(args: Any, expr: Any, backend: str | None, digits: int | None) -> "Compiled":
    return (CompiledForArrays if backend in _ARRAY_LIBRARIES else Compiled)(*read_function(args, expr), backend, digits)


class Compiled:
    """A function made by `lambdify`. Arguments go by position or by name."""

    def __init__(
        self,
        symbols: tuple[sp.Symbol, ...],
        expressions: list[sp.Expr],
        layout: Entries | Group,
        backend: str | None,
        digits: int | None,
    ) -> None:
        self._recipe = symbols, expressions, layout, backend, digits
        self._names, self._layout = [symbol.name for symbol in symbols], layout
        self._convert = _exact if backend == "mpmath" else _floats
        self._is_flat_list = layout == Group(list, tuple(Entries(j, ()) for j in range(len(expressions))))
        self._backend: FloatBackend | PreciseBackend = (
            PreciseBackend(expressions, symbols, digits)
            if backend == "mpmath"
            else FloatBackend(expressions, symbols, backend)
        )
        is_quick = backend != "mpmath" and not self._backend.stand_ins
        self._are_quick = frozenset((float, np.float64) if is_quick else ()).issuperset

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._recipe

    def __repr__(self) -> str:
        return f"<compiled function of ({', '.join(self._names)})>"

    @property
    def source(self) -> str:
        """The generated code, under a comment that says what its arguments stand for."""
        meanings = [*self._names, *(f"{leftover}, by quadrature" for leftover in self._backend.stand_ins)]
        legend = [f"# argument {j}: {textwrap.shorten(repr(text)[1:-1], 400)}\n" for j, text in enumerate(meanings)]
        return "".join(legend) + self._backend.source

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        if named or len(args) != len(self._names):
            args = self._in_order(args, named)
        if args and self._are_quick(map(type, args)):
            flat, is_flagged = self._backend.at_point(args)  # type: ignore[union-attr]
            if not is_flagged:  # with single floats, each microsecond counts
                return [*flat.flat] if self._is_flat_list else self._layout.build(flat)
        values = [self._convert(arg, name) for arg, name in zip(args, self._names, strict=True)]
        shapes = {value.shape for value in values if type(value) is not float}
        try:
            shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes) if shapes else ()
        except ValueError:
            listing = ", ".join(f"{name} {np.shape(value)}" for name, value in zip(self._names, values, strict=True))
            raise SymgeoError(f"The shapes of the arguments do not broadcast together: {listing}.") from None
        return self._layout.build(self._backend(values, shape))

    def _in_order(self, args: tuple[Any, ...], named: dict[str, Any]) -> tuple[Any, ...]:
        rest = self._names[len(args) :]
        if len(args) > len(self._names) or set(named) != set(rest):
            given = f"{len(args)} by position" + (f" and {', '.join(named)} by name" if named else "")
            raise SymgeoError(f"This function takes ({', '.join(self._names)}), but got {given}. Give each once.")
        return (*args, *[named[name] for name in rest])


class CompiledForArrays(Compiled):
    """A function made by `lambdify` that takes and returns the arrays of JAX or PyTorch."""

    def __init__(
        self, symbols: tuple[sp.Symbol, ...], expressions: list[sp.Expr], layout: Entries | Group, backend: Any, _: Any
    ) -> None:
        self._recipe = symbols, expressions, layout, backend, None
        self._names, self._layout = [symbol.name for symbol in symbols], layout
        self._target = importlib.import_module(f"symgeo.compiling.targets.{backend}")
        self._function = Differentiable(backend, symbols, expressions)
        self._evaluate = self._target.evaluator(self._function)

    @property
    def source(self) -> str:
        """The program, as Python code in the names of symgeo's operations."""
        return function_source(self._function.program, len(self._names))

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        args = self._in_order(args, named)
        try:
            np.broadcast_shapes(*[arg.shape if hasattr(arg, "shape") else np.shape(arg) for arg in args])
            arrays = self._target.as_arrays(args)
        except (TypeError, ValueError) as fault:
            raise SymgeoError(f"The arguments are not real arrays that broadcast together: {fault}") from None
        return self._layout.build(self._evaluate(*arrays), self._target.namespace)


def _floats(value: Any, name: str) -> Any:
    """A float, or a float array with at least one axis."""
    try:
        if type(value) in (float, int):
            return float(value)
        array = np.asarray(value)
        if array.dtype.kind == "O" and not any(isinstance(item, str | bytes) for item in array.flat):
            array = np.array([float(item) for item in array.flat]).reshape(array.shape)
        if array.dtype.kind in "biuf":
            array = array.astype(float, copy=False)
            if type(value) is not np.ndarray and isinstance(value, np.ma.MaskedArray):  # np.ma is slow to import
                array = np.where(np.ma.getmaskarray(value), np.nan, array)
            return array if array.ndim else float(array)
    except (TypeError, ValueError, OverflowError):
        pass
    raise SymgeoError(f"The value of {name} is not a real number in the range of a float, or an array of them.")


def _exact(value: Any, name: str) -> np.ndarray:
    """An object array of SymPy numbers. A float keeps its binary value; text such as "0.1" or "pi/3" is exact."""
    try:
        items = np.asarray(value, dtype=object)
    except ValueError:
        raise SymgeoError(f"The value of {name} is not a real number, or an array of them.") from None
    exact = np.empty(items.shape, dtype=object)
    for index, item in np.ndenumerate(items):
        if hasattr(item, "_mpf_") and not isinstance(item, sp.Basic):
            item = sp.Float._new(item._mpf_, max(53, item._mpf_[3]))
        elif isinstance(item, float | np.floating):
            item = sp.Float(float(item))
        elif not isinstance(item, sp.Float):
            item = read_expression(str(item) if isinstance(item, Decimal) else item, what=f"the value of {name}")
        if item.free_symbols:
            raise SymgeoError(f"The value of {name} holds symbols. Give a number.")
        exact[index] = item
    return exact
