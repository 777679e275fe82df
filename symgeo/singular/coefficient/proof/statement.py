"""What a certificate is about."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import sympy as sp

MAX_VARIABLES = 1000
# All that is assumed of a symbolic constant is one of these.
SIGNS = ("positive", "negative", "nonnegative", "nonpositive", "real")


@dataclass(frozen=True)
class Statement:
    """K, or generators whose squares sum to K; a point, or None for the whole zero set; a prior; and a region.

    With a `tail`, the true K is only known to lie between the given one and that plus the squares of the tail. The
    `unknowns` stand for arbitrary analytic functions. `exponents` has values for the symbols in the prior's exponents.
    """

    function: sp.Expr | tuple[sp.Expr, ...]
    variables: tuple[sp.Symbol, ...]
    point: tuple[sp.Expr, ...] | None
    prior: sp.Expr
    positive: tuple[sp.Expr, ...] = ()
    nonnegative: tuple[sp.Expr, ...] = ()
    tail: tuple[sp.Expr, ...] = ()
    unknowns: tuple[sp.Symbol, ...] = ()
    exponents: dict[sp.Symbol, Any] = field(default_factory=dict, hash=False)
    is_piece: bool = False  # of a region, which may then be empty for some values of the constants

    @property
    def summands(self) -> tuple[sp.Expr, ...]:
        return self.function if isinstance(self.function, tuple) else (self.function,)

    @property
    def constraints(self) -> tuple[sp.Expr, ...]:
        return *self.positive, *self.nonnegative

    @property
    def formulas(self) -> sp.Tuple:
        return sp.Tuple(*self.summands, self.prior, *self.constraints, *self.tail, *(self.point or ()))

    @property
    def constants(self) -> tuple[sp.Symbol, ...]:
        return tuple(sorted(self.formulas.free_symbols - {*self.variables, *self.unknowns}, key=str))

    @property
    def is_rational(self) -> bool:
        return all(value.is_Rational for value in self.point or ())

    @property
    def is_polynomial(self) -> bool:
        """Whether all is built from rational numbers and the variables by sums, products and whole powers."""
        variables = set(self.variables)
        return all(
            part.is_Rational
            or part.is_Add
            or part.is_Mul
            or part in variables
            or (part.is_Pow and part.exp.is_Integer and part.exp.p > 0)
            for formula in self.formulas
            for part in sp.preorder_traversal(formula)
        )

    def at_point(self, expression: sp.Expr) -> sp.Expr:
        return expression.xreplace(dict(zip(self.variables, self.point or (), strict=False)))

    def mapped(self, change: Callable[[sp.Expr], sp.Expr]) -> "Statement":
        """Apply `change` to every formula but the point."""
        function = tuple(map(change, self.function)) if isinstance(self.function, tuple) else change(self.function)
        positive, nonnegative, tail = (tuple(map(change, f)) for f in (self.positive, self.nonnegative, self.tail))
        return replace(
            self, function=function, prior=change(self.prior), positive=positive, nonnegative=nonnegative, tail=tail
        )


def constant_symbol(name: str, sign: str) -> sp.Symbol:
    return sp.Symbol(name) if sign == "real" else sp.Symbol(name, **{sign: True})
