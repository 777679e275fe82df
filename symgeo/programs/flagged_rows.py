"""A closer look at flagged rows, still in floats, which spares most of them the cost of Arb.

The flag of `rounding` is cheap and so is pessimistic. Here each value carries its own error, which is 0 for an exact
one. So 0, inf or nan can be certain: ``log(0)``, ``exp(-inf)`` and ``log(-1)`` are, and ``0*inf`` is not.
"""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial, reduce
from operator import and_, or_
from typing import Any, NamedTuple

import numpy as np

from symgeo.functions.entry import Function
from symgeo.functions.table import COMPARISONS, FUNCTIONS, STEPWISE
from symgeo.programs.error_bounds import ROUNDING, SMALLEST_NORMAL, TOLERANCE, is_float
from symgeo.programs.floats import DOUBLE
from symgeo.programs.program import DECISIVE, Program

_UNDERFLOW = 2.0**-1074
_EXACT_WHOLE = 2.0**53
_WITH_POLES = ("div", "gamma", "polygamma", "zeta")
_AT_JUMP: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(("floor", "ceil"), lambda z, _: z % 1 == 0),
    **dict.fromkeys(("gamma", "log_gamma_size"), lambda z, _: z == -np.inf),
    "sign": lambda z, _: z == 0,
    **dict.fromkeys(("sqrt", "log"), lambda z, _: (z == 0) & np.signbit(z)),  # approached from where it is not real
    "power": lambda base, exponent: (base == 0) & ((exponent == 0) | np.signbit(base)),
    "atan2": lambda y, x: (y == 0) | (np.isinf(y) & np.isinf(x)),
}
# So many floats, over all the steps, are held at once.
_MAX_CELLS = 4_000_000


class _Estimate(NamedTuple):
    value: Any
    error: Any
    """Infinite or nan if nothing is known."""
    is_limit: Any = False
    """Whether it rests on an infinity, and so is only approached."""
    may_jump: Any = False
    """Whether the limit may differ from it, as for ``exp(-1/0)`` and ``sign(1/inf)``."""

    @property
    def has_sign(self) -> Any:
        """Whether it is exact, or certainly finite and of its sign."""
        return (self.error == 0) | (self.error < abs(self.value))

    @property
    def is_nan(self) -> Any:
        return np.isnan(self.value) & (self.error == 0)

    @property
    def is_extreme(self) -> Any:
        """Whether it is exactly zero or infinite."""
        return ((self.value == 0) | np.isinf(self.value)) & (self.error == 0)

    @property
    def ends(self) -> tuple[Any, Any]:
        reach = np.where(self.error == 0, 0, self.error + 2 * ROUNDING * abs(self.value))
        return self.value - reach, self.value + reach


def triage(program: Program, inputs: Sequence[Any], errors: Sequence[Any], rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The outputs (outputs, rows), and whether each is in doubt. Inputs and errors are floats and columns."""
    values, doubts = np.empty((len(program.outputs), rows)), np.empty((len(program.outputs), rows), dtype=bool)
    block = max(256, _MAX_CELLS // (1 + len(program.steps)))
    with np.errstate(all="ignore"):
        for part in (slice(start, start + block) for start in range(0, rows, block)):
            given = [
                _Estimate(*(value[part] if np.ndim(value) else np.float64(value) for value in pair))
                for pair in zip(inputs, errors, strict=True)
            ]
            for line, (value, error, _, may_jump) in enumerate(_run(program, given)):
                is_right = (error == 0) | (error < TOLERANCE * (abs(value) + SMALLEST_NORMAL))
                values[line, part], doubts[line, part] = value, ~is_right | may_jump
    return values, doubts


def _run(program: Program, inputs: Sequence[_Estimate]) -> list[_Estimate]:
    nodes: list[_Estimate] = []
    for op, args, literal, _ in program.steps:
        if op == "input":
            nodes.append(inputs[literal]._replace(is_limit=np.isinf(inputs[literal].value)))
        elif op == "number":
            nodes.append(_number(literal))
        else:
            operands = [nodes[arg] for arg in args]
            value, error, *_ = _step(op, literal == DECISIVE, operands)
            nodes.append(_Estimate(value, error, *_marks(op, literal == DECISIVE, value, operands)))
    return [nodes[node] for node in program.outputs]


def _marks(op: str, is_decisive: bool, y: Any, args: list[_Estimate]) -> tuple[Any, Any]:
    """`is_limit` and `may_jump` for the result of a step."""
    a, b = args[0], args[-1]
    if op == "where":
        yes = args[1]
        return np.where(a.value, yes.is_limit, b.is_limit), a.may_jump | np.where(a.value, yes.may_jump, b.may_jump)
    is_limit, may_jump = reduce(or_, (arg.is_limit for arg in args)), reduce(or_, (arg.may_jump for arg in args))
    if op in COMPARISONS:
        return False, may_jump | (is_decisive & is_limit & (a.value == b.value) & np.isfinite(a.value))
    if op in _WITH_POLES:
        may_jump = may_jump | (np.isinf(y) & np.isfinite(b.value))
    if op == "power":  # at an odd pole, IEEE arithmetic goes by the sign of the zero
        may_jump = may_jump | ((a.value == 0) & (b.value < 0) & (b.value % 2 == 1))
    if op in _AT_JUMP:
        may_jump = may_jump | (is_limit & _AT_JUMP[op](a.value, b.value))
    return is_limit | np.isinf(y), may_jump


def _number(literal: Fraction | str) -> _Estimate:
    value = DOUBLE.number(literal)
    return _Estimate(value, np.float64(0) if is_float(literal) else _rounding(value))


def _rounding(value: Any, ulps: float = 1) -> Any:
    return ulps * ROUNDING * abs(value) + _UNDERFLOW


def _step(op: str, is_decisive: bool, args: list[_Estimate]) -> _Estimate:
    a, b, y = args[0], args[-1], DOUBLE.function(op)(*[arg.value for arg in args])
    if op in ("neg", "abs", "logical_not"):
        return _Estimate(y, a.error)
    if op == "where":
        return _Estimate(y, np.where(a.value, args[1].error, b.error) + a.error)
    if op in ("logical_and", "logical_or"):
        decides = [(arg.error == 0) & (arg.value == (op == "logical_or")) for arg in args]
        return _Estimate(y, np.where(decides[0] | decides[1], 0, a.error + b.error))
    any_nan = reduce(or_, (arg.is_nan for arg in args))
    if op in COMPARISONS:
        is_sure = (not is_decisive) | any_nan | _are_ordered(a, b)
        return _Estimate(y, np.where(is_sure, 0, np.inf))
    if op in ("maximum", "minimum"):
        error = np.where(_are_ordered(a, b), np.where(y == a.value, a.error, b.error), a.error + b.error)
    else:
        error = _ARITHMETIC.get(op, partial(_function, FUNCTIONS.get(op, Function(op))))(y, *args)
    return _Estimate(y, np.where(any_nan & np.isnan(y), 0, error))


def _are_ordered(a: _Estimate, b: _Estimate) -> Any:
    return (a.error + b.error == 0) | (abs(a.value - b.value) > a.error + b.error)


def _sum(y: Any, a: _Estimate, b: _Estimate, *, sign: int) -> Any:
    is_exact = (y - a.value == sign * b.value) & (y - sign * b.value == a.value)
    error = a.error + b.error + np.where(is_exact, 0, _rounding(y))
    stays_infinite = np.isinf(y) & (np.isinf(a.value) | np.isinf(b.value)) & np.isfinite(a.error + b.error)
    return np.where(stays_infinite, 0, error)


def _product(y: Any, a: _Estimate, b: _Estimate) -> Any:
    is_whole = (a.value == np.floor(a.value)) & (b.value == np.floor(b.value)) & (abs(y) < _EXACT_WHOLE)
    is_exact = is_whole & (a.error + b.error == 0)
    error = a.error * (abs(b.value) + b.error) + abs(a.value) * b.error + _rounding(y)
    return np.where(is_exact | _stays_extreme(y, a, b), 0, error)


def _quotient(y: Any, a: _Estimate, b: _Estimate) -> Any:
    error = (a.error + abs(y) * b.error) / np.maximum(abs(b.value) - b.error, 0) + _rounding(y)
    return np.where(_stays_extreme(y, a, b), 0, error)


def _stays_extreme(y: Any, a: _Estimate, b: _Estimate) -> Any:
    return ~np.isnan(y) & ((a.is_extreme & b.has_sign) | (b.is_extreme & a.has_sign))


_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "add": partial(_sum, sign=1),
    "sub": partial(_sum, sign=-1),
    "mul": _product,
    "div": _quotient,
}


def _function(entry: Function, y: Any, *args: _Estimate) -> Any:
    """The error is how far the value moves when each argument goes to the ends of its interval."""
    routine, values = DOUBLE.function(entry.name), [arg.value for arg in args]
    is_stepwise, is_outside = entry.name in STEPWISE, _is_outside(entry, args)
    error = np.where(np.isnan(y), np.nan, 0) if is_stepwise else _rounding(y, entry.ulps)
    for position, arg in enumerate(args):
        if position == len(args) - 1 and entry.rounds_argument and not is_stepwise:
            arg = arg._replace(error=arg.error + np.where(np.isinf(arg.value), 0, ROUNDING * abs(arg.value)))
        if np.any(arg.error != 0):
            low, high = (routine(*values[:position], end, *values[position + 1 :]) for end in arg.ends)
            error = error + np.where(np.isfinite(arg.error), np.maximum(abs(low - y), abs(high - y)), np.inf)
    if is_stepwise:
        error = np.where(error == 0, 0, np.inf)
    if entry.name == "power":
        error = np.where(np.isinf(values[0]) | np.isinf(values[1]), np.inf, error)  # 1**inf and inf**0 are limits
    is_extreme = _is_special_point(entry.name, args) & reduce(and_, (arg.has_sign for arg in args))
    return np.where((is_extreme & ((y == 0) | np.isinf(y))) | (is_outside & np.isnan(y)), 0, error)


def _is_special_point(op: str, args: Sequence[_Estimate]) -> Any:
    """Whether a zero or an infinity from this operation is exact, and so no underflow or overflow."""
    first, last = args[0], args[-1]
    if op == "power":
        return first.is_extreme | (last.is_extreme & (abs(abs(first.value) - 1) > first.error))
    if len(args) > 1 and not op.startswith(("log_", "bessel")):
        return False  # uppergamma(200, 0) overflows
    whole = (last.error == 0) & (last.value == np.floor(last.value))
    if op in ("log_gamma_size", "loggamma"):
        return whole & (last.value <= 2) | last.is_extreme
    return last.is_extreme | (whole & (abs(last.value) == 1) & (op in ("log", "log1p", "atanh")))


def _is_outside(entry: Function, args: Sequence[_Estimate]) -> Any:
    if entry.name in ("power", "power_sign"):
        base, exponent = args
        return (base.ends[1] < 0) & (abs(exponent.value - np.round(exponent.value)) > exponent.error)
    if entry.outside is None:
        return False
    low, high = (entry.outside(*[arg.value for arg in args[:-1]], end) for end in args[-1].ends)
    return low & high & reduce(and_, (arg.error <= TOLERANCE * abs(arg.value) for arg in args[:-1]), args[-1].has_sign)
