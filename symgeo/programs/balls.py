"""Ball arithmetic for programs, on NumPy arrays of objects. Run it under `algebra.balls.precision`.

A number is one of Arb's balls, or a fraction while that stays short, or `Undefined`. A truth value is None if open.
"""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import product
from typing import Any

import flint
import numpy as np
from flint import arb, fmpq

from symgeo.algebra.flint_precision import precision
from symgeo.functions.entry import Function
from symgeo.functions.table import COMPARISONS, FUNCTIONS, STEPWISE
from symgeo.programs.precise import precise

_NAMED: dict[str, Callable[[], Any]] = {
    "pi": arb.pi,
    "e": arb.const_e,
    "euler": arb.const_euler,
    "catalan": arb.const_catalan,
    "phi": lambda: (1 + arb(5).sqrt()) / 2,
    "inf": arb.pos_inf,
    "ninf": arb.neg_inf,
}
_ON_FRACTIONS: dict[str, Callable[..., Any]] = {
    "abs": abs,
    "maximum": max,
    "minimum": min,
    "sign": lambda z: (z > 0) - (z < 0),
    "floor": fmpq.floor,
    "ceil": fmpq.ceil,
}
# mpmath would take too long over an argument whose size has more bits than this.
_MAX_MPMATH_BITS = 10_000
_FLOAT_ATTEMPTS = (96, 384)


class Undefined:
    """What stands for a value that no precision can give. Arithmetic passes it on."""

    def _passed_on(self, other: Any = None) -> Any:
        if isinstance(other, np.ndarray):
            return NotImplemented
        return other if other is NOT_REAL else self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _passed_on


NOT_REAL, SINGULAR = Undefined(), Undefined()
"""Outside a function's real domain, and exactly at a pole."""


class BallArithmetic:
    """With ``fractions``, rational steps are exact. With ``ties``, numbers that still overlap are taken as equal."""

    def __init__(self, *, fractions: bool, ties: bool) -> None:
        self._fractions, self._ties = fractions, ties
        self.function = cache(self._function)

    def number(self, literal: Fraction | str) -> np.ndarray:
        if literal == "nan":
            return column([NOT_REAL])
        value = _NAMED[literal]() if isinstance(literal, str) else fmpq(literal.numerator, literal.denominator)
        return column([arb(value) if type(value) is fmpq and not self._fractions else value])

    def _function(self, op: str) -> Callable[..., Any]:
        if op in ("add", "sub", "neg") or (op == "mul" and not self._fractions):
            return getattr(operator, op)
        scalar: Callable[..., Any]
        if op in COMPARISONS:
            scalar = partial(self._compare, getattr(operator, op))
        else:
            scalar = _OWN.get(op) or partial(self._call, FUNCTIONS.get(op, Function(op)), _routine(op))
        return lambda *args: np.frompyfunc(scalar, len(args), 1)(*args)

    def _compare(self, relation: Callable[[Any, Any], bool], a: Any, b: Any) -> bool | None:
        if a is NOT_REAL or b is NOT_REAL:
            return relation is operator.ne
        if a is SINGULAR or b is SINGULAR:
            return None
        if type(a) is not type(b):
            a, b = arb(a), arb(b)
        order = -1 if a < b else 1 if a > b else 0 if a == b or self._is_tie(a - b) else None
        return None if order is None else relation(order, 0)

    def _is_tie(self, difference: arb) -> bool:
        return self._ties and is_negligible(difference)

    def _call(self, entry: Function, routine: Callable[..., Any], *args: Any) -> Any:
        kinds = set(map(type, args))
        if Undefined in kinds:
            return NOT_REAL if any(arg is NOT_REAL for arg in args) else SINGULAR
        if kinds == {fmpq} and entry.name in _ON_FRACTIONS:
            return fmpq(_ON_FRACTIONS[entry.name](*args))
        balls = [arb(arg) for arg in args] if fmpq in kinds else list(args)
        if not all(ball.is_finite() for ball in balls):
            return routine(*balls) if entry.name in ("exp", "abs", "maximum", "minimum") else arb.nan()
        if self._ties and entry.name in (*STEPWISE, "sqrt", "power", "asin", "acos", "acosh"):
            whole = (balls[0].mid() + 0.5).floor()
            if self._is_tie(balls[0] - whole) and balls[0].contains(whole):
                balls[0] = whole if entry.name in STEPWISE or whole else balls[0].nonnegative_part()
        if entry.name == "exp" and balls[0] > arb((1, 8 * flint.ctx.prec)):
            return arb.pos_inf()  # beyond any number that Arb can hold at this precision
        if entry.outside and entry.outside(*balls):
            return NOT_REAL
        value = routine(*balls)
        if type(value) is Undefined or value.is_finite():
            return value
        # The table's poles lie at whole numbers up to 1. But a special function may only have lacked precision.
        is_final = self._ties or entry.c or entry.vector
        return SINGULAR if is_final and balls[-1].is_integer() and balls[-1] <= 1 else value


def column(items: Sequence[Any]) -> np.ndarray:
    return np.fromiter(items, dtype=object, count=len(items))


def is_negligible(ball: arb) -> bool:
    """Whether a ball lies so close around zero, for the working precision, that it is taken for zero."""
    return ball.contains(0) and ball.rad() < arb(2) ** -(flint.ctx.prec // 2)


def _multiply(a: Any, b: Any) -> Any:
    value = a * b
    return arb(value) if type(value) is fmpq and value.height_bits() > 4 * flint.ctx.prec else value


def _divide(a: Any, b: Any) -> Any:
    if type(a) is Undefined or type(b) is Undefined:
        return a * b
    return SINGULAR if b == 0 else a / b


def _power(base: arb, exponent: arb) -> Any:
    if base.is_zero():
        return base if exponent > 0 else arb(1) if exponent.is_zero() else SINGULAR if exponent < 0 else arb.nan()
    if base < 0 and not exponent.contains_integer():
        return NOT_REAL
    if base.contains(0) and base >= 0 and exponent > 0:
        return (base.upper() ** exponent).union(arb(0))
    return base**exponent


def _where(test: bool | None, yes: Any, no: Any) -> Any:
    return arb.nan() if test is None else yes if test else no


def _either(a: Any, b: Any) -> Any:
    """The better of two enclosures of one number."""
    if type(a) is Undefined or type(b) is Undefined:
        return a if type(a) is Undefined else b
    return a if a.is_finite() and not b.rad() < a.rad() else b


_OWN: dict[str, Callable[..., Any]] = {
    "mul": _multiply,
    "div": _divide,
    "where": _where,
    "either": _either,
    "side": lambda z: fmpq(1 if type(z) is not Undefined and arb(z).mid() > 0 else -1),
    "logical_not": lambda a: None if a is None else not a,
    "logical_and": lambda a, b: False if a is False or b is False else a and b,
    "logical_or": lambda a, b: True if a or b else None if a is None else b,
}


def nearest_float(op: str, *args: float) -> float:
    """A function that Arb has, at floats; nan if a moderate precision does not find it."""
    if all(map(math.isfinite, args)):
        for bits in _FLOAT_ATTEMPTS:
            with precision(bits):
                value = _routine(op)(*map(arb, args))
                if value.is_finite() and value.rel_accuracy_bits() > 56:
                    return float(value)
    return math.nan


def _routine(op: str) -> Callable[..., Any]:
    if op == "power":
        return _power
    entry = FUNCTIONS.get(op.removeprefix("partial_"))
    if entry is None or entry.ball is None:
        return partial(_by_mpmath, op)
    return partial(derivative, entry.ball) if op.startswith("partial_") else entry.ball


def derivative(function: Callable[..., arb], *args: arb) -> arb:
    """A partial derivative by central differences. The arguments are followed by the order in each.

    The error of the differences is estimated from two steps, and not proved.
    """
    point, orders = args[: len(args) // 2], [int(float(order)) for order in args[len(args) // 2 :]]
    bits, total = flint.ctx.prec, sum(orders)

    def difference(step: arb, middle: Sequence[arb]) -> arb:
        value = arb(0)
        for shifts in product(*(range(order + 1) for order in orders)):
            weight = math.prod((-1) ** k * math.comb(order, k) for order, k in zip(orders, shifts, strict=True))
            moved = (z + (order / 2 - k) * step for z, order, k in zip(middle, orders, shifts, strict=True))
            value += weight * function(*moved)
        return value / step**total

    # Differences would magnify the radii, so the ends of the balls are tried instead.
    middle, upper = [z.mid() for z in point], [z.upper() for z in point]
    with flint.ctx.workprec(bits * (total + 3) // 2):
        step = arb(2) ** -(bits // 2)
        value = difference(step, middle)
        return value + (difference(2 * step, upper) - value) * arb(0, 2)


def _by_mpmath(op: str, *args: arb) -> Any:
    """For a function that Arb lacks. The radius is estimated from a second value, and not proved."""
    sizes = [ball.abs_upper() for ball in args if not ball.is_zero()]
    if not all(arb(2) ** -_MAX_MPMATH_BITS < size < arb(2) ** _MAX_MPMATH_BITS for size in sizes):
        return arb.nan()
    arithmetic = precise(flint.ctx.dps + 10)
    points = [[ball.mid() for ball in args], [ball.upper() for ball in args]]
    values = [
        arithmetic.scalar(op)(*[arithmetic.context.mpf(tuple(map(int, end.man_exp()))) for end in point])
        for point in points[: 1 if all(ball.is_exact() for ball in args) else 2]
    ]
    if not all(map(arithmetic.context.isfinite, values)):
        return arb.nan()
    first, last = (to_ball(value._mpf_) for value in (values[0], values[-1]))
    return first * arb(1, (1, -flint.ctx.prec)) + (last - first) * arb(0, 2)


def to_ball(number: tuple[int, int, int, int]) -> arb:
    """From the tuple in which mpmath and SymPy keep a finite float."""
    sign, mantissa, exponent, _ = number
    return arb((int(-mantissa if sign else mantissa), int(exponent)))
