"""Derivatives that have no formula, such as that of the zeta function, in a form that SymPy can evaluate."""

from typing import Any

import sympy as sp

from symgeo.quadrature.evaluation import evaluate


class PartialDerivative(sp.Subs):
    """``Subs(Derivative(f(u), u), u, point)`` with a numerical value. SymPy's own recurses without end."""

    @classmethod
    def of(cls, kind: Any, orders: list[int], point: tuple[sp.Expr, ...]) -> sp.Expr:
        slots = sp.symbols(f"_u:{len(point)}")
        counts = [(slot, order) for slot, order in zip(slots, orders, strict=True) if order]
        return cls(sp.Derivative(kind(*slots), *counts), slots, [sp.expand(value) for value in point])

    @property
    def orders(self) -> list[int]:
        return [self.expr.variables.count(slot) for slot in self.variables]

    @property
    def function(self) -> sp.Expr:
        """The function itself at the point."""
        return self.expr.expr.func(*self.point, evaluate=False)

    def raised(self, index: int) -> sp.Expr:
        """Return the derivative in one more argument."""
        orders = [order + (i == index) for i, order in enumerate(self.orders)]
        return self.of(self.expr.expr.func, orders, tuple(self.point))

    def _eval_derivative(self, symbol: sp.Symbol) -> sp.Expr:
        return sp.Add(*(self.raised(i) * value.diff(symbol) for i, value in enumerate(self.point)))

    def _eval_subs(self, old: sp.Expr, new: sp.Expr) -> sp.Expr:
        return self.func(self.expr, self.variables, self.point._subs(old, new))

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        if self.free_symbols:
            return None
        # With numbers in it, the function might turn into another, as lowergamma(1/2, 2) does.
        point = {sp.Symbol(f"_v{index}"): value for index, value in enumerate(self.point)}
        general = self.of(self.expr.expr.func, self.orders, tuple(point))
        return evaluate([general], point, digits=prec * 3 // 10 + 1)[0].value

    def _hashable_content(self) -> tuple[sp.Basic, ...]:
        # Subs compares its points by name, which would confuse symbols that differ only in their assumptions.
        return self.args

    def doit(self, **hints: Any) -> sp.Expr:
        return self

    evalf = n = sp.Expr.evalf

    def _sympystr(self, printer: Any) -> str:
        if len(self.point) > 1:
            return printer._print_Subs(self)
        primes = "'" * self.orders[0]
        return f"{self.expr.expr.func.__name__}{primes}({printer._print(self.point[0])})"
