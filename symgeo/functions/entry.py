"""What symgeo has to know about a function in order to read, expand and evaluate it."""

import pkgutil
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import sympy as sp

Column = Literal["floats", "scalar", "vector", "jax", "torch"]


def everywhere(*_: sp.Expr) -> sp.Expr:
    """The `Function.analytic` of a function that is analytic on the whole real line."""
    return sp.S.One


@dataclass(frozen=True)
class Function:
    """One row of the table. Every column may be left out.

    A column of routines holds ``"module:name"``, or ``"module"`` if the routine has the function's own name. The
    module is imported on first use.
    """

    name: str
    """The operation's name in a program."""
    sympy: Any = None
    """The SymPy class. Operations that arise only in stable forms have none."""
    typed: str = ""
    """The names that text may use."""
    _: KW_ONLY
    takes: tuple[str, ...] = ("v",)
    """The arguments in text, a letter for each: value, condition or tuple. A final * repeats the last letter."""
    limit: int | None = None
    """The largest constant argument in text, for a function that SymPy works out in full."""
    order: int | None = None
    """The position of an argument over which SymPy unrolls a sum."""
    analytic: Callable[..., sp.Expr] | None = None
    """From SymPy arguments, an expression such that the function is analytic in its last one where that is positive."""
    outside: Callable[..., Any] | None = None
    """From arrays or balls, whether the value is certainly not real."""
    bounds: tuple[sp.Expr, sp.Expr] = (-sp.oo, sp.oo)
    """Its infimum and supremum, if it has one argument and is real on the whole line."""
    direction: int = 0
    """1 or -1 if it is continuous and strictly rises or falls on the whole line. Its `bounds` are then its limits."""
    expansion: Callable[..., sp.Expr | None] | None = None
    """At infinity and where it is not analytic, for limits: see `expansions`."""
    spelling: Callable[..., sp.Basic | None] | None = None
    """The same in terms of other functions. A function with a spelling is no operation."""
    ball: Callable[..., Any] | None = None
    """On Arb's real balls."""
    precise: str | Callable[..., Any] | None = None
    """A method of an mpmath context, by default the one called `name`, or a function that takes the context first."""
    floats: str | None = None
    """On NumPy arrays. Without it, and where it gives nan inside the domain, Arb or mpmath does each element."""
    scalar: str | None = None
    """On Python floats. It may raise where IEEE arithmetic gives inf or nan."""
    vector: str | None = None
    """As arithmetic on vector registers. Without it, machine code calls the C library for each element."""
    ulps: int = 4
    """The error of the routines for floats, in units of 2**-53 of the value, beyond that of a rounded argument."""
    slope: Callable[..., Any] | None = None
    """From the value and the arguments, a bound on the derivative in the last. Without it, a difference is taken."""
    c: str | None = None
    """The name in C99's libm."""
    jax: str | None = None
    torch: str | None = None
    """Failing these three, a target looks in ``compiling/targets/routines``. JAX and PyTorch then take `vector`."""

    @property
    def rounds_argument(self) -> bool:
        """Whether its routine for floats may be no better than at a rounded argument. NumPy's own are better."""
        return self.floats is not None and not self.floats.startswith(("numpy", "operator"))

    def routine(self, column: Column) -> Callable[..., Any] | None:
        place = getattr(self, column)
        return None if place is None else pkgutil.resolve_name(place if ":" in place else f"{place}:{self.name}")
