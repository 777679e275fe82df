"""Signs of expressions in symbolic constants, and of functions near a point."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import sympy as sp
from flint import arb

from symgeo.algebra.balls import Balls, is_nonzero
from symgeo.algebra.constants import sign_of, strict_sign
from symgeo.algebra.flint_precision import precision
from symgeo.algebra.lift import continuous_value
from symgeo.algebra.polynomials import to_polynomial
from symgeo.algebra.solver import Condition
from symgeo.functions.table import analytic_margin
from symgeo.quadrature.evaluation import approximate, evaluate
from symgeo.runtime.deadline import suppress_refusal
from symgeo.singular.charts.chart import within
from symgeo.singular.charts.proof.questions import decide
from symgeo.singular.charts.regular.inert import InertIntegral, InertSum
from symgeo.verdict import Verdict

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
            if (sign := self._given(value, positive)) is not None and self._may_be_positive(*positive):
                self.assumptions.extend(s > 0 for s in positive if (s > 0) not in self.assumptions)
                return sign
        return None

    def at(self, function: sp.Expr, point: Mapping[sp.Symbol, sp.Expr]) -> int | None:
        """Return the sign of a function at a point, or None unless it is shown to stay near its value there."""
        if (limit := continuous_value(function, point, self.of)) is not None:
            return self.of(limit)
        with precision():
            centre = Balls({})
            ball = Balls({}, {w: centre(value) + arb(0, 2.0**-_NEARBY_BITS) for w, value in point.items()})(function)
            is_steady = is_nonzero(ball) and ball.rel_accuracy_bits() > _NEARBY_BITS // 2
            return None if not is_steady else 1 if ball > 0 else -1

    def _may_be_positive(self, *symbols: sp.Symbol) -> bool:
        positive = {symbol: sp.Dummy(positive=True) for symbol in symbols}
        if any(s.is_real is not None for s in symbols) or sp.false in (c.xreplace(positive) for c in self.assumptions):
            return False
        return not symbols or not _are_contradictory([*self.assumptions, *(symbol > 0 for symbol in symbols)])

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


def proved_sign(value: sp.Expr) -> int | None:
    """Return the sign that an expression has at all real values of its symbols. This may take z3 a long time."""
    not_positive = sp.Le(sp.Mul(*value.as_numer_denom()), 0, evaluate=False)
    return strict_sign(value) or (1 if _are_contradictory([not_positive]) else None)


def is_positive_everywhere(
    function: sp.Expr, variables: Iterable[sp.Symbol], sign: Callable[[sp.Expr], int | None] = strict_sign
) -> bool:
    """Tell whether a function is shown to be continuous and positive, also at 0 if a variable has a declared sign."""
    anywhere = {
        w: sp.Dummy(real=True, nonnegative=w.is_nonnegative or None, nonpositive=w.is_nonpositive or None)
        for w in variables
    }
    value = continuous_value(function, anywhere, sign)
    return value is not None and sign(value) == 1


def steady_conditions(units: Iterable[sp.Expr], point: Mapping[sp.Symbol, sp.Expr]) -> list[Any]:
    """Keep each factor of the units real and within a half of its value at the point, unless plainly positive."""
    parts = dict.fromkeys(part for unit in units for part in sp.Mul.make_args(unit) if part.has(*point))
    doubtful = [part for part in parts if not is_positive_everywhere(part, point)]
    margins = (analytic_margin(call) for call in sp.Tuple(*doubtful).atoms(sp.Function) if call.has(*point))
    real = [sp.Ge(margin, 0, evaluate=False) for margin in margins if margin is not None and _may_be_negative(margin)]
    return [*(within(part / part.xreplace(point) - 1, sp.S.Half) for part in doubtful), *sp.ordered(real)]


def doubtful_radicands(expressions: Iterable[sp.Basic], variables: Iterable[sp.Symbol]) -> list[sp.Expr]:
    """Return the bases of the roots in some expressions, but for those that are plainly not negative."""
    bases = {power.base for power in sp.Tuple(*expressions).atoms(sp.Pow) if not power.exp.is_integer}
    return [base for base in sp.ordered(bases) if base.has(*variables) and _may_be_negative(base)]


def _may_be_negative(value: sp.Expr) -> bool:
    return not isinstance(value, sp.Abs) and strict_sign(value + sp.Dummy(positive=True)) != 1


def _are_contradictory(inequalities: list[Any]) -> bool:
    """Tell whether those between polynomials are proved to have no common solution."""
    symbols, conditions = list(sp.ordered(sp.Tuple(*inequalities).free_symbols)), list[Condition]()
    for inequality in (inequality for inequality in inequalities if hasattr(inequality, "gts")):
        with suppress_refusal():
            side = to_polynomial(inequality.gts - inequality.lts, symbols)
            conditions.append((side, ">=" if isinstance(inequality, sp.Ge | sp.Le) else ">"))
    return decide(conditions) is Verdict.FAILS


def _sign_by_quadrature(value: sp.Expr) -> int | None:
    """Confirm the sign of a pivot of a Fisher matrix, which the caller of `regular_form` has proved definite."""
    for integrate in (approximate, evaluate):
        (estimate,) = integrate([value], {})
        if abs(estimate.value) > _ERROR_MARGIN * estimate.error:
            return int(sp.sign(estimate.value))
    return None
