"""The constants and functions that typed text may use."""

from collections.abc import Callable
from typing import Any, NamedTuple

import sympy as sp

from symgeo.functions.table import FUNCTIONS as ENTRIES
from symgeo.reading import sizes

CONSTANTS = {
    **dict.fromkeys(("pi", "π", "Pi"), sp.pi),
    **dict.fromkeys(("e", "E"), sp.E),
    **dict.fromkeys(("oo", "inf", "Inf", "infinity", "∞"), sp.oo),
    **dict.fromkeys(("EulerGamma", "euler_gamma"), sp.EulerGamma),
    "Catalan": sp.Catalan,
    "GoldenRatio": sp.GoldenRatio,
    "True": sp.true,
    "False": sp.false,
}


class Spelling(NamedTuple):
    """``takes`` has a letter for each argument: value, condition or tuple. A final * repeats the last letter."""

    build: Callable[..., Any]
    takes: tuple[str, ...]

    def kinds_for(self, count: int) -> str | None:
        for kinds in self.takes:
            fixed = kinds.rstrip("*")
            if count == len(fixed) or (kinds != fixed and count > len(fixed)):
                return fixed.ljust(count, fixed[-1])
        return None


def _bounded(function: Callable[..., Any], limit: int, *, order: int | None = None) -> Callable[..., Any]:
    """Guard a function that SymPy works out in full at constant arguments, or for a constant ``order`` argument."""

    def build(*arguments: sp.Expr) -> Any:
        all_constant = all(argument.is_number for argument in arguments)
        for index, argument in enumerate(arguments):
            if all_constant or index == order:
                bound = sizes.MAX_ORDER if index == order else limit
                sizes.check_magnitude(argument, bound, f"an argument of {function.__name__}")
        return function(*arguments)

    return build


def _normal_cdf(z: sp.Expr) -> sp.Expr:
    return sp.erfc(-z / sp.sqrt(2)) / 2


def _real_cube_root(z: sp.Expr) -> sp.Expr:
    return sp.sign(z) * sp.cbrt(sp.Abs(z))


def _table() -> dict[str, Spelling]:
    table: dict[str, Spelling] = {}

    def add(names: str, build: Callable[..., Any], *takes: str) -> None:
        table.update(dict.fromkeys(names.split(), Spelling(build, takes or ("v",))))

    for entry in ENTRIES.values():
        build = _bounded(entry.sympy, entry.limit, order=entry.order) if entry.limit else entry.sympy
        add(entry.typed, build, *entry.takes)

    # Shorthands, and what is built with a check of its size.
    add("exp Exp", sizes.exponential)
    add("expm1", lambda z: sizes.exponential(z) - 1)
    add("ln", sp.log)
    add("log1p", lambda z: sp.log(1 + z))
    add("log2", lambda z: sp.log(z, 2))
    add("log10", lambda z: sp.log(z, 10))
    add("sqrt Sqrt", sp.sqrt)
    add("cbrt", _real_cube_root)
    add("pow power", sizes.power, "vv")
    add("square", lambda z: sizes.power(z, sp.Integer(2)))
    add("Rational", lambda p, q: p / q, "vv")
    add("sigmoid expit", lambda z: 1 / (1 + sizes.exponential(-z)))
    add("softplus", lambda z: sp.log(1 + sizes.exponential(z)))
    add("logit", lambda p: sp.log(p / (1 - p)))
    add("Phi Φ ndtr", _normal_cdf)
    for order in (0, 1):
        add(f"I{order} i{order} I_{order}", lambda z, order=order: table["iv"].build(sp.Integer(order), z))
        add(f"K{order} K_{order}", lambda z, order=order: table["kv"].build(sp.Integer(order), z))

    add("Piecewise", sp.Piecewise, "t*")
    add("where", lambda test, yes, no: sp.Piecewise((yes, test), (no, True)), "cvv")
    add("Integral", sp.Integral, "vt*")
    add("Sum", sp.Sum, "vt*")
    add("Product", sp.Product, "vt*")
    add("Matrix array", lambda rows: rows, "t")
    return table


FUNCTIONS = _table()

# Without brackets these are always a slip. Other function names, such as gamma and beta, also serve as symbols.
NEVER_SYMBOLS = frozenset({"exp", "log", "ln", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh", "erf", "erfc"})
