"""Expand an expression in an asymptotic series, as one symbol approaches its limit from one side."""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Protocol

import sympy as sp

from symgeo.functions import symbolic
from symgeo.functions.expansions import bounded
from symgeo.functions.table import BY_CLASS, analytic_margin
from symgeo.programs.logarithms import expit, log_abs, softplus
from symgeo.programs.operations import spelled_out
from symgeo.programs.series import (
    Coefficients,
    NotReal,
    Series,
    SeriesArithmetic,
    TooFewTerms,
    Unproved,
    constant,
    power_of_variable,
)

_MAX_MULTIPLIED_POWER = 4


def _chosen(first: sp.Expr, second: sp.Expr, lead: sp.Expr) -> sp.Expr:
    """Like the functions that it stands for, it is not real unless both are."""
    pieces = (first, sp.Gt(lead, 0, evaluate=False)), (second, sp.Le(lead, 0, evaluate=False))
    return sp.Piecewise(*pieces, evaluate=False)


ELEMENTARY: dict[type, Callable[..., sp.Expr]] = {
    log_abs: lambda z: sp.log(sp.Abs(z, evaluate=False), evaluate=False),
    softplus: lambda z: sp.log(1 + sp.exp(z)),
    expit: lambda z: 1 / (1 + sp.exp(-z)),
    sp.tan: lambda z: sp.sin(z) / sp.cos(z),
    sp.atan2: lambda y, x: 2 * sp.atan(y / (sp.sqrt(x**2 + y**2) + x)),
    sp.Max: lambda *args: reduce(lambda a, b: _chosen(a, b, a - b), args),
    sp.Min: lambda *args: reduce(lambda a, b: _chosen(a, b, b - a), args),
    sp.Mod: lambda a, b: a - b * sp.floor(a / b),
    sp.ceiling: lambda z: -sp.floor(-z, evaluate=False),
    sp.binomial: lambda n, k: symbolic.gamma(n + 1) / (symbolic.gamma(k + 1) * symbolic.gamma(n - k + 1)),
}
"""Functions that are expanded by way of others, although a program has them as they are."""


class Point(Coefficients, Protocol):
    def floor(self, coefficient: sp.Expr) -> sp.Integer: ...

    def is_regular(self, call: sp.Expr) -> bool:
        """Whether a special function is proved to be analytic at these arguments."""


def holds(condition: sp.Basic, sign: Callable[[sp.Expr, sp.Expr], int | None]) -> bool:
    """The truth of a condition, from the sign of ``left - right`` in each comparison, or None if that is not real."""
    if isinstance(condition, sp.And | sp.Or):
        return (all if isinstance(condition, sp.And) else any)(holds(part, sign) for part in condition.args)
    if isinstance(condition, sp.Not):
        return not holds(condition.args[0], sign)
    if condition.is_Relational:
        order = sign(*condition.args)
        return isinstance(condition, sp.Ne) if order is None else bool(condition.func(order, 0))
    return bool(condition) if condition in (sp.true, sp.false) else holds(condition.to_nnf(simplify=False), sign)


class Expander:
    """The series of expressions for ``variable = centre + side/X``, or ``side*X`` if the centre is infinite.

    With a ``phase``, ``X`` grows through just those values at which the first oscillation met is in that phase.
    """

    def __init__(
        self, point: Point, variable: sp.Symbol, centre: sp.Expr, side: int, phase: sp.Expr | None, length: int
    ) -> None:
        self._phase, self._cycles = phase, list[sp.Expr]()
        self._point, self._variable = point, variable
        self.arithmetic = SeriesArithmetic(point, length, has_two_sides=not centre.is_infinite)
        step = Series({power_of_variable(1 if centre.is_infinite else -1): sp.Integer(side)})
        self._start = step if centre.is_infinite else self.arithmetic.add(constant(centre), step)
        self.series = cache(self._series)

    def order(self, left: sp.Expr, right: sp.Expr) -> int | None:
        """The sign of ``left - right``, or None if that is not real."""
        if left.is_infinite or right.is_infinite:
            return int(sp.sign(left if left.is_infinite else -right))
        try:
            return self.arithmetic.sign(self.series(left - right))
        except NotReal:
            return None

    def _series(self, expr: sp.Expr) -> Series:
        arithmetic = self.arithmetic
        if isinstance(expr, bounded):
            return arithmetic.bound(self.series(expr.args[0]))
        if not self._varies(expr):
            return constant(self._point.finite(expr))
        if expr == self._variable:
            return self._start
        if isinstance(expr, sp.Piecewise):
            return self.series(next((piece for piece, test in expr.args if holds(test, self.order)), sp.nan))
        if (other := self._rewritten(expr)) is not None:
            return self.series(other)
        if expr.is_Add or expr.is_Mul:
            varying, fixed = sp.sift(expr.args, self._varies, binary=True)
            parts = [self.series(part) for part in (expr.func(*fixed), *varying)]
            return arithmetic.add(*parts) if expr.is_Add else reduce(arithmetic.multiply, parts)
        if expr.is_Pow:
            return self._power(*expr.args)
        if isinstance(expr, sp.exp | sp.log):
            return (arithmetic.exp if isinstance(expr, sp.exp) else arithmetic.log)(self.series(expr.args[0]))
        if isinstance(expr, sp.Abs | sp.sign):
            return self._by_sign(expr)
        if isinstance(expr, sp.sin | sp.cos) and self._is_in_phase(expr.args[0] / (2 * sp.pi)):
            return constant(expr.func(2 * sp.pi * self._phase))
        return self._floor(expr.args[0]) if isinstance(expr, sp.floor) else self._call(expr)

    def _is_in_phase(self, cycles: sp.Expr) -> bool:
        """Whether the phase is the fractional part of this number of cycles, which grows without a jump."""
        if self._phase is None or not self._limit(cycles)[0].is_infinite:
            return False
        self._cycles.append(cycles)
        return cycles == self._cycles[0]

    def _varies(self, expr: sp.Expr) -> bool:
        return self._variable in expr.free_symbols or expr.has(bounded)

    def _rewritten(self, expr: sp.Expr) -> sp.Expr | None:
        if type(expr) in ELEMENTARY:
            return ELEMENTARY[type(expr)](*expr.args)
        entry = BY_CLASS.get(type(expr))
        other = None if entry and entry.expansion else spelled_out(expr)
        return None if other == expr else other

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> Series:
        arithmetic, series = self.arithmetic, self.series(base)
        if self._varies(exponent):
            return arithmetic.exp(arithmetic.multiply(self.series(exponent), arithmetic.log(series)))
        if exponent.is_Integer and 0 < exponent <= _MAX_MULTIPLIED_POWER:
            return reduce(arithmetic.multiply, [series] * int(exponent))
        return arithmetic.power(series, self._point.finite(exponent))

    def _by_sign(self, call: sp.Abs | sp.sign) -> Series:
        arithmetic, series = self.arithmetic, self.series(call.args[0])
        size = series if isinstance(call, sp.Abs) else constant(sp.S.One)
        try:
            return arithmetic.multiply(constant(sp.Integer(arithmetic.sign(series))), size)
        except Unproved:
            return arithmetic.bound(size)

    def _floor(self, z: sp.Expr) -> Series:
        if self._is_in_phase(z):
            return self.series(z - self._phase)
        centre, _ = self._limit(z)
        if centre.is_infinite or centre is sp.nan:
            return self.arithmetic.add(self.series(z), self.series(bounded(1)))
        whole = self._point.floor(centre)
        return constant(whole - 1 if self.order(z, whole) == -1 else whole)

    def _limit(self, z: sp.Expr) -> tuple[sp.Expr, Series]:
        """Like `SeriesArithmetic.limit`, but nan if it is unknown: a bounded function can do without."""
        series = self.series(z)
        try:
            return self.arithmetic.limit(series)
        except Unproved:
            return sp.nan, Series({})

    def _call(self, call: sp.Expr) -> Series:
        entry = BY_CLASS.get(type(call))
        if entry is None:
            raise Unproved(call.func)
        centres, smalls = zip(*map(self._limit, call.args), strict=True)
        are_far = [centre.is_infinite or centre is sp.nan for centre in centres]
        expansion = None if any(are_far[:-1]) else entry.expansion
        if expansion and (other := expansion(centres[-1], self.arithmetic.length, *call.args)) is not None:
            return self.series(other)
        if centres[-1] == -sp.oo and entry.outside and analytic_margin(call) == call.args[-1]:
            raise NotReal
        if sp.nan in centres:
            raise TooFewTerms
        if any(are_far) or any(centre.is_Rational and entry.limit and abs(centre) > entry.limit for centre in centres):
            raise Unproved(call.func)
        at_centre = entry.sympy(*centres, evaluate=False)
        margin = analytic_margin(at_centre)
        if margin is None or self._point.sign(margin) <= 0:
            self._point.finite(at_centre)
            if not self._point.is_regular(at_centre):
                raise Unproved(call.func)
        places = [sp.Dummy() if small.monomials else centre for centre, small in zip(centres, smalls, strict=True)]
        moving = [triple for triple in zip(places, centres, smalls, strict=True) if triple[2].monomials]
        return self._taylor(entry.sympy(*places), moving)

    def _taylor(self, function: sp.Expr, moving: Sequence[tuple[sp.Expr, sp.Expr, Series]]) -> Series:
        """``moving`` has each symbol of the function that varies, its limit, and what it exceeds that by."""
        if not moving:
            if function.has(sp.nan, sp.zoo):  # SymPy's formula for a derivative has a removable singularity
                raise Unproved
            return constant(self._point.finite(function))
        (place, centre, small), *others = moving
        return self.arithmetic.taylor(
            lambda k: self._taylor(function.diff(place, k).subs(place, centre) / sp.factorial(k), others), small
        )
