"""AssumedSigns of expressions in symbolic constants."""

from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.quadrature.evaluation import approximate, evaluate

_JUMPS = (sp.Piecewise, sp.Heaviside, sp.sign, sp.floor, sp.ceiling, sp.DiracDelta)
_ERROR_MARGIN = 1000


class AssumedSigns:
    """Decides signs of expressions in constants, and records what it had to assume.

    A constant with no assumptions of its own is taken to be positive, but only where a sign depends on it.
    """

    def __init__(self, conditions: Iterable[Any] = ()) -> None:
        self.assumptions = list(conditions)

    def of(self, value: sp.Expr) -> int | None:
        """Return -1, 0 or 1, or None if the sign is undecided."""
        if not value.free_symbols:
            return _sign_by_quadrature(value) if value.has(sp.Integral, sp.Sum) else sign_of(value)
        if (sign := sign_of(value)) is not None:
            return sign
        for positive in ((), tuple(sp.ordered(s for s in value.free_symbols if self._may_be_positive(s)))):
            if (sign := self._given(value, positive)) is not None:
                self.assumptions.extend(s > 0 for s in positive if (s > 0) not in self.assumptions)
                return sign
        return None

    def at(self, function: sp.Expr, point: Mapping[sp.Symbol, sp.Expr]) -> int | None:
        """Return the sign of a function at a point, or None unless it is visibly continuous there."""
        if function.has(*_JUMPS):
            return None
        value = function.xreplace(point)
        return None if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) or value.is_real is False else self.of(value)

    def _may_be_positive(self, symbol: sp.Symbol) -> bool:
        positive = {symbol: sp.Dummy(positive=True)}
        return symbol.is_real is None and all(known.xreplace(positive) is not sp.false for known in self.assumptions)

    def _given(self, value: sp.Expr, positive: tuple[sp.Symbol, ...]) -> int | None:
        strict = [c.gts - c.lts for c in self.assumptions if isinstance(c, sp.StrictGreaterThan | sp.StrictLessThan)]
        dummies = {symbol: sp.Dummy(positive=True) for symbol in [*positive, *strict] if symbol.is_Symbol}
        sign = 1
        for factor in sp.Mul.make_args(sp.factor(value)):
            base, power = factor.as_base_exp()
            quotients = [factor, *(sp.cancel(base / known) ** power for known in strict if power.is_Integer)]
            found = next(filter(None, (sign_of(q.xreplace(dummies)) for q in quotients)), None)
            if found is None:
                return None
            sign *= found
        return sign


def _sign_by_quadrature(value: sp.Expr) -> int | None:
    for integrate in (approximate, evaluate):
        (estimate,) = integrate([value], {})
        if abs(estimate.value) > _ERROR_MARGIN * estimate.error:
            return int(sp.sign(estimate.value))
    return None
