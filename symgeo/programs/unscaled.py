"""What stands in for `Scaling` where overflow is no concern, as in Arb."""

from collections.abc import Callable

import sympy as sp

from symgeo.programs.cancellation import excess_over_one
from symgeo.programs.program import Builder, Node

# `Scaling` has logarithms of their own for these.
_TAILS = (sp.lowergamma, sp.uppergamma, sp.betainc_regularized)


class Unscaled:
    """Every step is an identity, and has no switch between ranges that a ball might leave undecided."""

    def __init__(self, builder: Builder, plain: Callable[[sp.Basic], Node], *, for_balls: bool) -> None:
        self._build, self._plain, self._for_balls = builder, plain, for_balls

    def grows(self, expression: sp.Basic) -> bool:
        return False

    def needs_scales(self, product: sp.Mul) -> bool:
        return False

    def value(self, power: sp.Pow) -> Node:
        return self._build.call("power", *map(self._plain, power.args))

    def logarithm(self, expression: sp.Expr) -> Node:
        call = self._build.call
        for factor in sp.Mul.make_args(expression):
            if isinstance(factor, sp.exp):
                rest = sp.Mul(*[other for other in sp.Mul.make_args(expression) if other is not factor])
                return call("add", self._plain(factor.exp), self.logarithm(rest))
        direct, excess = call("log", self._plain(expression)), excess_over_one(expression, _TAILS)
        if excess is None:
            return direct
        near = call("log1p", self._plain(excess))
        return call("either", direct, near) if self._for_balls else near

    def log_size(self, expression: sp.Expr) -> Node:
        return self._build.call("log", self._build.call("abs", self._plain(expression)))

    def minus_one(self, power: sp.Expr) -> Node:
        call, build, (base, exponent) = self._build.call, self._build, power.as_base_exp()
        if base is sp.E:
            return call("expm1", self._plain(exponent))
        near = call("expm1", call("mul", self._plain(exponent), self.logarithm(base)))
        return call(
            "where", call("gt", self._plain(base), build.zero), near, call("sub", self._plain(power), build.one)
        )
