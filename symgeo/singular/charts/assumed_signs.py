"""AssumedSigns of expressions in symbolic constants."""

from collections.abc import Iterable, Mapping
from typing import Any

import sympy as sp
from flint import arb

from symgeo.algebra.balls import Balls, is_nonzero, precision
from symgeo.algebra.constants import sign_of
from symgeo.functions.table import analytic_margin
from symgeo.quadrature.evaluation import approximate, evaluate
from symgeo.singular.charts.regular.inert import InertIntegral, InertSum

_NEARBY_BITS = 100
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
            return _sign_by_quadrature(value) if value.has(InertIntegral, InertSum) else sign_of(value)
        if (sign := sign_of(value)) is not None:
            return sign
        for positive in ((), tuple(sp.ordered(s for s in value.free_symbols if self._may_be_positive(s)))):
            if (sign := self._given(value, positive)) is not None:
                self.assumptions.extend(s > 0 for s in positive if (s > 0) not in self.assumptions)
                return sign
        return None

    def at(self, function: sp.Expr, point: Mapping[sp.Symbol, sp.Expr]) -> int | None:
        """Return the sign of a function at a point, or None unless it is shown to stay near its value there."""
        if self._is_continuous(function, point):
            return self.of(function.xreplace(point))
        with precision():
            centre = Balls({})
            ball = Balls({}, {w: centre(value) + arb(0, 2.0**-_NEARBY_BITS) for w, value in point.items()})(function)
            is_steady = is_nonzero(ball) and ball.rel_accuracy_bits() > _NEARBY_BITS // 2
            return None if not is_steady else 1 if ball > 0 else -1

    def _is_continuous(self, term: sp.Expr, point: Mapping[sp.Symbol, sp.Expr]) -> bool:
        if term.is_Atom or term.free_symbols.isdisjoint(point):
            return True
        if not all(isinstance(part, sp.Expr) and self._is_continuous(part, point) for part in term.args):
            return False
        if isinstance(term, sp.Add | sp.Mul | sp.Abs | sp.Max | sp.Min):
            return True
        if term.is_Pow:
            is_root_or_power = term.exp.is_Rational and term.exp > 0
            return is_root_or_power or self.of(term.base.xreplace(point)) in ((-1, 1) if term.exp.is_Integer else (1,))
        margin = None if sp.Tuple(*term.args[:-1]).has(*point) else analytic_margin(term)
        return margin is not None and self.of(margin.xreplace(point)) == 1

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
    """Confirm the sign of a pivot of a Fisher matrix, which the caller of `regular_form` has proved definite."""
    for integrate in (approximate, evaluate):
        (estimate,) = integrate([value], {})
        if abs(estimate.value) > _ERROR_MARGIN * estimate.error:
            return int(sp.sign(estimate.value))
    return None
