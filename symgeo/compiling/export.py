"""`export`: an expression as source code in another language."""

from typing import Literal

from symgeo.compiling.flattening import Entries, read_function
from symgeo.compiling.targets import c
from symgeo.compiling.targets.closed_forms import lower_for
from symgeo.errors import SymgeoError
from symgeo.reading.types import Compilable, SymbolsLike

_MOST_FORMULAS_SHOWN = 12


def export(args: SymbolsLike, expr: Compilable, *, language: Literal["c"] = "c", name: str = "f") -> str:
    """Return the text of one C99 file that computes an expression, and needs only libm.

    The code is the stable program of `lambdify`, without its second look at doubtful points.

    Parameters
    ----------
    args : Symbol, str or list
        The arguments, in order.
    expr : expression, str, Matrix, Array, list, dict, Curvatures or Chart
        One expression gives ``double f(double, ...)``. Anything else gives ``void f(double, ..., double out[n])``,
        which stores the entries in row-major order.
    language : {"c"}
    name : str
        The name of the C function.

    Examples
    --------
    >>> import symgeo
    >>> print(symgeo.export("x, s", "log(1 + x^2/s)", name="loss"))
    /*
    ...
    double loss(double x_, double s_)
    ...
    """
    if language not in ("c", "C"):
        raise SymgeoError(f'language is {language!r}. symgeo writes "c"; for JAX and PyTorch, use lambdify.')
    symbols, expressions, layout = read_function(args, expr)
    if not expressions:
        raise SymgeoError("There is nothing to export. Give at least one expression.")
    is_scalar = layout == Entries(0, ())
    shown = expressions[:_MOST_FORMULAS_SHOWN]
    remarks = [f"Returns {shown[0]}"] if is_scalar else [f"out[{index}] = {entry}" for index, entry in enumerate(shown)]
    program = lower_for("C", expressions, symbols, c.has)
    return c.source(program, name, [symbol.name for symbol in symbols], remarks, is_scalar=is_scalar)
