"""What a certificate is about."""

from dataclasses import dataclass

import sympy as sp

MAX_VARIABLES = 1000


@dataclass(frozen=True)
class Statement:
    """K, or generators whose squares sum to K; a point, or None for the whole zero set; and a weighted region.

    The region is where every constraint is positive. With a `tail`, the true K is only known to lie between the
    given one and that plus the squares of the tail. The `unknowns` stand for arbitrary analytic functions.
    """

    function: sp.Expr | tuple[sp.Expr, ...]
    variables: tuple[sp.Symbol, ...]
    point: tuple[sp.Expr, ...] | None
    prior: sp.Expr
    constraints: tuple[sp.Expr, ...]
    tail: tuple[sp.Expr, ...] = ()
    unknowns: tuple[sp.Symbol, ...] = ()

    @property
    def summands(self) -> tuple[sp.Expr, ...]:
        return self.function if isinstance(self.function, tuple) else (self.function,)

    @property
    def constants(self) -> tuple[sp.Symbol, ...]:
        parts = sp.Tuple(*self.summands, self.prior, *self.constraints, *self.tail, *(self.point or ()))
        return tuple(sorted(parts.free_symbols - {*self.variables, *self.unknowns}, key=str))

    @property
    def is_rational(self) -> bool:
        return all(value.is_Rational for value in self.point or ())

    def at_point(self, expression: sp.Expr) -> sp.Expr:
        return expression.xreplace(dict(zip(self.variables, self.point or (), strict=False)))
