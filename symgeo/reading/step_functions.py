"""Functions that step or bend, at constants. SymPy decides those in floats, which give a hidden 0 a sign."""

from collections.abc import Callable
from functools import cmp_to_key
from math import floor
from typing import Any

import sympy as sp
from sympy.core.relational import Relational

from symgeo.algebra.constants import enclosure, sign_of
from symgeo.reading.tokens import Unreadable

_STEPS = (sp.sign, sp.Abs, sp.Heaviside, sp.floor, sp.ceiling, sp.Max, sp.Min, sp.atan2, Relational)


def decided(build: Callable[..., Any], *arguments: Any) -> Any:
    """Return ``build(*arguments)``. If that is a step or a comparison, its constants get proved signs or are refused.

    >>> decided(sp.sign, sp.sinh(sp.log(6) - sp.log(2) - sp.log(3)))
    0
    """
    if not all(isinstance(a, sp.Expr) for a in arguments) or not any(map(_constants, arguments)):
        return build(*arguments)
    step = build(*(sp.Dummy() for _ in arguments))
    if not step.has(*_STEPS):
        # A root, a logarithm or a quotient also turns on the sign of a constant in which terms may cancel.
        may_cancel = [step.has(sp.Pow, sp.log) and _is_constant(a) and a.has(sp.Add) for a in arguments]
        return build(*(_without_hidden_zeros(a) if flag else a for a, flag in zip(arguments, may_cancel, strict=True)))
    values = [_without_hidden_zeros(argument) for argument in arguments]
    numbers = [value for value in values if _is_constant(value)]
    if isinstance(step, Relational) and _is_constant(gap := values[0] - values[1]):
        return build(sp.Integer(_sign(gap)), sp.S.Zero)
    if isinstance(step, sp.Max | sp.Min) and len(numbers) > 1:
        extreme = (max if isinstance(step, sp.Max) else min)(numbers, key=cmp_to_key(_compare))
        return build(extreme, *(value for value in values if value not in numbers))
    if isinstance(step, sp.floor | sp.ceiling) and numbers:
        return _floor(values[0]) if isinstance(step, sp.floor) else -_floor(-values[0])
    return build(*values)


def _is_constant(expr: sp.Basic) -> bool:
    return bool(expr.is_number) and not expr.has(sp.oo, -sp.oo, sp.zoo, sp.nan)


def _constants(expr: sp.Basic) -> list[sp.Expr]:
    """Return the largest parts that are irrational constants, or may be."""
    if isinstance(expr, sp.Expr) and _is_constant(expr):
        return [] if expr.is_Rational else [expr]
    return [constant for argument in expr.args for constant in _constants(argument)]


def _sign(constant: sp.Expr) -> int:
    side = sign_of(constant)
    if side is None:
        raise _undecided(constant)
    return side


def _compare(a: sp.Expr, b: sp.Expr) -> int:
    return _sign(a - b)


def _undecided(constant: sp.Expr) -> Unreadable:
    return Unreadable(f"the sign of {str(constant)[:80]} matters, and it is too close to 0 to tell. Simplify it")


def _without_hidden_zeros(expr: sp.Expr) -> sp.Expr:
    zeros = {}
    for constant in _constants(expr):
        side = _sign(constant)
        if side == 0:
            zeros[constant] = sp.S.Zero
        elif constant.is_zero or (constant.is_negative if side > 0 else constant.is_positive):
            raise _undecided(constant)  # SymPy would go on acting on its own wrong sign
    return expr.xreplace(zeros)


def _floor(constant: sp.Expr) -> sp.Integer:
    low, high = (None, None) if constant.is_Rational else enclosure(constant)
    if low is None or high is None or high - low >= 1:
        if not constant.is_Rational:
            raise Unreadable(f"the whole part of {str(constant)[:80]} cannot be told. Type it as a number")
        return sp.Integer(floor(constant))
    above = sp.Integer(int(high.floor()))
    return above if _sign(constant - above) >= 0 else above - 1
