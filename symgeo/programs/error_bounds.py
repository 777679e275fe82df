"""A running bound on rounding error, which flags the rows where a program's floats may have lost their digits.

This is Wilkinson's running error analysis, arranged to cost few steps. A node's error is at most
``2**-53 * factor * scale``. The factor is known when the program is written, and the scale is computed beside the
value. An underflow adds to the scale, and an overflow makes it infinite or nan. `triage` looks closer at flagged rows.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from operator import or_
from typing import Any, NamedTuple

from symgeo.functions.entry import Function, everywhere
from symgeo.functions.table import COMPARISONS, FUNCTIONS, STEPWISE
from symgeo.programs.program import DECISIVE, Builder, Node, Program

ROUNDING = 2.0**-53
TOLERANCE = 2.0**-28
"""The relative error that leaves eight right digits."""
SMALLEST_NORMAL = 2.0**-1022

# A slope is measured across little more than the error itself. A longer step could span a period of the function.
_PROBE = 2.0**-46
# A function is taken to be linear across the error of its argument, if that is below this part of the argument.
_LINEAR = 2.0**-10
_MAX_FACTOR = 2.0**60


def _operator(op: str, *, reflected: bool = False) -> Callable[["_Term", Any], "_Term"]:
    return lambda self, other: self.call(op, *((other, self) if reflected else (self, other)))


class _Term:
    """A node with the operators of a number, which write further steps."""

    def __init__(self, build: Builder, node: Node) -> None:
        self.build, self.node = build, node

    def call(self, op: str, *args: Any) -> "_Term":
        nodes = [arg.node if isinstance(arg, _Term) else self.build.number(_literal(arg)) for arg in args]
        return _Term(self.build, self.build.call(op, *nodes))

    def where(self, yes: Any, no: Any) -> "_Term":
        return self.call("where", self, yes, no)

    def __abs__(self) -> "_Term":
        return self.call("abs", self)

    def __invert__(self) -> "_Term":
        return self.call("logical_not", self)

    __add__, __sub__, __mul__, __truediv__ = map(_operator, ("add", "sub", "mul", "div"))
    __radd__, __rsub__, __rmul__, __rtruediv__ = (_operator(op, reflected=True) for op in ("add", "sub", "mul", "div"))
    __lt__, __gt__, __ge__, __and__, __or__ = map(_operator, ("lt", "gt", "ge", "logical_and", "logical_or"))


def _literal(number: float) -> Fraction | str:
    return "inf" if number == math.inf else Fraction(number)


class _Bounded(NamedTuple):
    value: _Term
    scale: _Term
    """At least the size of the value. For a truth value with a factor, whether it is in doubt."""
    factor: float
    """0 for an exact value."""
    is_tight: bool = True
    """Whether the scale is the size itself, short of an underflow."""
    is_nonnegative: bool = False

    @property
    def size(self) -> _Term:
        return self.value if self.is_nonnegative else abs(self.value)

    @property
    def error(self) -> Any:
        return self.scale * (ROUNDING * (self.factor + 1)) if self.factor else 0


def with_flag(program: Program, exact_inputs: int, rounded_inputs: int = 0) -> Program:
    """The program with a further output, which is true where another is not finite or may lack eight right digits.

    The exact inputs are followed by rounded ones, and then by the errors of those.
    """
    build, nodes = Builder(), list[_Bounded]()
    for op, args, literal, level in program.steps:
        if op == "input":
            value = _Term(build, build.input(literal, level))
            if literal < exact_inputs:
                nodes.append(_Bounded(value, abs(value), 0))
            else:
                error = _Term(build, build.input(literal + rounded_inputs, level))
                nodes.append(_Bounded(value, abs(value) + error / ROUNDING, 1, False))
        elif op == "number":
            nodes.append(_number(_Term(build, build.number(literal)), literal))
        else:
            operands = [nodes[arg] for arg in args]
            value = _Term(build, build.call(op, *[operand.value.node for operand in operands]))
            node = _bounded(op, literal == DECISIVE, value, operands)
            nodes.append(node._replace(factor=min(node.factor, _MAX_FACTOR)))
    outputs = [nodes[node] for node in program.outputs]
    kept = [
        node.scale * (ROUNDING * node.factor / TOLERANCE) < node.size + SMALLEST_NORMAL
        for node in outputs
        if node.factor
    ]
    flag = (~reduce(_Term.__and__, kept)).node if kept else build.call("ne", build.one, build.one)
    return build.finish([*(node.value.node for node in outputs), flag])


def is_float(literal: Fraction | str) -> bool:
    """Whether a float holds this number exactly."""
    if isinstance(literal, str):
        return literal in ("inf", "ninf", "nan")
    return abs(literal) < 2**1023 and float(literal) == literal


def _number(value: _Term, literal: Fraction | str) -> _Bounded:
    is_nonnegative = not isinstance(literal, str) and literal >= 0
    size = value if is_nonnegative else abs(value)
    scale, factor = (size, 0) if is_float(literal) else (size + SMALLEST_NORMAL, 1)
    return _Bounded(value, scale, factor, True, is_nonnegative)


def _bounded(op: str, is_decisive: bool, y: _Term, args: list[_Bounded]) -> _Bounded:
    a, b = args[0], args[-1]
    if op in ("neg", "abs"):
        return a._replace(value=y, is_nonnegative=op == "abs")
    if op in ("add", "sub"):
        return _sum(y, a, b, is_nonnegative=op == "add" and a.is_nonnegative and b.is_nonnegative)
    if op == "mul":
        return _product(y, a, b)
    if op == "div":
        return _quotient(y, a, b)
    if op == "where":
        return _choice(y, *args)
    if op in ("maximum", "minimum"):
        picked = y.call("eq", y, a.value).where(*(arg.scale if arg.factor else arg.size for arg in args))
        scale = (abs(a.value - b.value) > a.error + b.error).where(picked, a.scale + b.scale)
        return _Bounded(y, scale, max(a.factor, b.factor), False)
    if op in COMPARISONS:
        if not (is_decisive and (a.factor or b.factor)):
            return _Bounded(y, y, 0)
        return _Bounded(y, ~(abs(a.value - b.value) - (a.error + b.error) >= 0), 1)
    if op.startswith("logical"):
        doubts = [arg.scale for arg in args if arg.factor]
        return _Bounded(y, reduce(or_, doubts) if doubts else y, bool(doubts))
    if op in STEPWISE:
        return _stepwise(op, y, args)
    return _function(FUNCTIONS.get(op, Function(op)), y, args)


def _sum(y: _Term, a: _Bounded, b: _Bounded, *, is_nonnegative: bool) -> _Bounded:
    if not (a.factor or b.factor):
        return _Bounded(y, abs(y), 1, True, is_nonnegative)
    is_tight = is_nonnegative and a.is_tight and b.is_tight
    return _Bounded(y, a.scale + b.scale, max(a.factor, b.factor) + 1, is_tight, is_nonnegative)


def _product(y: _Term, a: _Bounded, b: _Bounded) -> _Bounded:
    is_nonnegative = a is b or (a.is_nonnegative and b.is_nonnegative)
    if a.is_tight or b.is_tight:
        scale, factor = a.scale * b.scale + SMALLEST_NORMAL, a.factor + b.factor + 1
    else:
        # The term of second order is all that remains when both factors have cancelled to 0.
        scale = a.scale * (b.size + b.error) + (a.size * b.scale + SMALLEST_NORMAL)
        factor = max(a.factor, b.factor) + 1
    return _Bounded(y, scale, factor, a.is_tight and b.is_tight, is_nonnegative)


def _quotient(y: _Term, a: _Bounded, b: _Bounded) -> _Bounded:
    reciprocal, is_nonnegative = abs(1 / b.value), a.is_nonnegative and b.is_nonnegative
    if b.is_tight:
        scale = a.scale * (b.scale * reciprocal * reciprocal if b.factor else reciprocal) + SMALLEST_NORMAL
        return _Bounded(y, scale, a.factor + b.factor + 1, a.is_tight, is_nonnegative)
    scale = (a.scale + abs(y) * b.scale) * _if_linear(b, b.size, reciprocal) + SMALLEST_NORMAL
    return _Bounded(y, scale, max(a.factor, b.factor) + 1, False, is_nonnegative)


def _if_linear(arg: _Bounded, reach: _Term, slope: Any) -> _Term:
    return (arg.scale * (ROUNDING * arg.factor / _LINEAR) > reach).where(math.inf, slope)


def _choice(y: _Term, test: _Bounded, yes: _Bounded, no: _Bounded) -> _Bounded:
    scale = test.value.where(yes.scale, no.scale)
    scale, factor = test.scale.where(math.inf, scale) if test.factor else scale, max(test.factor, yes.factor, no.factor)
    return _Bounded(y, scale, factor, yes.is_tight and no.is_tight, yes.is_nonnegative and no.is_nonnegative)


def _stepwise(op: str, y: _Term, args: list[_Bounded]) -> _Bounded:
    *fixed, last = args
    if not last.factor:
        return _Bounded(y, abs(y), 0)
    low, high = (
        y.call(op, *[arg.value for arg in fixed], z) for z in (last.value - last.error, last.value + last.error)
    )
    return _Bounded(y, y.call("eq", low, high).where(abs(y), math.inf), 1)


def _function(entry: Function, y: _Term, args: list[_Bounded]) -> _Bounded:
    is_nonnegative = entry.name in ("exp", "sqrt")
    if entry.name == "sqrt" and args[0].is_tight:
        # The root of -0.0 is -0.0, and a negative scale would hide every other error.
        return _Bounded(y, args[0].scale / abs(y) if args[0].factor else y, args[0].factor + 1, True, True)
    factor, size = max(4, *(arg.factor for arg in args)), y if is_nonnegative else abs(y)
    scale = (size * (entry.ulps / factor) if entry.ulps > factor else size) + SMALLEST_NORMAL
    is_tight = entry.ulps <= factor
    if entry.name == "atan2":  # nan if an argument is infinite, where the angle may have no limit
        scale = scale + (args[0].scale - args[0].scale)
    for position, arg in enumerate(args):
        if arg.factor or (position == len(args) - 1 and entry.rounds_argument):
            carried = _carried(entry, y, args, position)
            if not arg.is_tight:
                carried = _if_linear(arg, arg.size + 1 if entry.analytic is everywhere else arg.size, carried)
            scale, is_tight = scale + carried, False
    return _Bounded(y, scale, factor, is_tight, is_nonnegative)


def _carried(entry: Function, y: _Term, args: list[_Bounded], position: int) -> _Term:
    """What the error of one argument adds to the scale: by a formula for the slope, or else by a difference."""
    values, scale = [arg.value for arg in args], args[position].scale
    if entry.name == "power":
        base, exponent = values
        return abs(y) * (scale * abs(y.call("log", abs(base))) if position else scale / abs(base) * abs(exponent))
    if entry.slope and position == len(args) - 1:
        return scale * abs(entry.slope(y, *values))
    values[position] = values[position] + scale * _PROBE
    # The last term is nan after an overflow, which the difference would not show.
    return abs(y.call(entry.name, *values) - y) * (1 / _PROBE) + (scale - scale)
