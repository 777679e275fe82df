"""The slow and sure evaluation of expressions: for the rows that floats leave in doubt, and for ``digits=``."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from symgeo.algebra.balls import Balls, precision
from symgeo.algebra.polynomials import rational
from symgeo.errors import SymgeoError
from symgeo.programs.balls import NOT_REAL, SINGULAR, column, to_ball
from symgeo.programs.limits import NO_LIMIT, Approach
from symgeo.programs.lowering import lower
from symgeo.programs.refining import FIRST_LOSS, Refiner
from symgeo.quadrature.evaluation import evaluate
from symgeo.quadrature.formula import leftovers

_POINTS_AT_ONCE = 512
_EXACT_INPUT_BITS = 2**16


class Mender:
    """Expressions to ``bits`` right bits. If ``as_floats``, nothing is needed beyond the range of a float."""

    def __init__(
        self, expressions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol], bits: int, *, as_floats: bool
    ) -> None:
        self._expressions, self._symbols, self._bits, self._as_floats = expressions, symbols, bits, as_floats
        self._has_integrals = bool(leftovers(expressions))

    @cached_property
    def _refiner(self) -> Refiner:
        return Refiner(lower(self._expressions, self._symbols, for_balls=True), self._bits, self._as_floats)

    def __call__(self, inputs: Sequence[np.ndarray], wanted: np.ndarray) -> np.ndarray:
        """The values (expressions, points) that are ``wanted``: each a ball, `NOT_REAL` or `NO_LIMIT`.

        The inputs are columns of floats or of SymPy numbers, each with an item for every point or with just one.
        """
        out = np.empty(wanted.shape, dtype=object)
        for start in range(0, wanted.shape[1], _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            given = [values[part] if len(values) > 1 else values for values in inputs]
            out[:, part] = (self._by_quadrature if self._has_integrals else self._in_balls)(given, wanted[:, part])
        return out

    def at_first_try(self, inputs: Sequence[np.ndarray], count: int) -> np.ndarray | None:
        """All values as floats, if they are elementary and one attempt at a low precision finds them."""
        if not (self._refiner.is_elementary and all(np.isfinite(values).all() for values in inputs)):
            return None
        wanted = np.ones((len(self._expressions), count), dtype=bool)
        balls = self._refiner(inputs, wanted, losses=[FIRST_LOSS])
        return balls.astype(float) if all(type(ball) is arb for ball in balls.flat) else None

    def singular_arguments(self, point: Sequence[float]) -> list[int]:
        """The positions of the arguments in which a limit has to be taken at this point."""
        return Approach(self._refiner, [_exact(sp.Float(float(value))) for value in point]).moving

    def _in_balls(self, inputs: Sequence[np.ndarray], wanted: np.ndarray) -> np.ndarray:
        is_ordinary, columns = np.ones(wanted.shape[1], dtype=bool), []
        for values in inputs:
            is_finite = (
                np.array([v.is_finite is True for v in values]) if values.dtype == object else np.isfinite(values)
            )
            is_ordinary &= is_finite
            finite = np.where(is_finite, values, sp.S.One if values.dtype == object else 1.0)
            columns.append(lower(list(finite), [], for_balls=True) if values.dtype == object else finite)
        out = self._refiner(columns, wanted & is_ordinary)
        is_open = wanted & _each(lambda value: value is None or value is SINGULAR, out)
        for index in np.flatnonzero(is_open.any(axis=0)):
            point, lines = _point(inputs, index), is_open[:, index]
            found = Approach(self._refiner, [_exact(value) for value in point]).limits(lines)
            out[lines, index] = column(found)[lines]
            if any(value is None for value in out[lines, index]):
                raise self._refusal(point)
        return out

    def _by_quadrature(self, inputs: Sequence[np.ndarray], wanted: np.ndarray) -> np.ndarray:
        out, digits = np.empty(wanted.shape, dtype=object), math.ceil((self._bits - 10) * math.log10(2))
        for index, lines in enumerate(wanted.T):
            point = dict(zip(self._symbols, _point(inputs, index), strict=True))
            expressions = [self._expressions[line] for line in np.flatnonzero(lines).tolist()]
            estimates = evaluate(expressions, point, digits=digits, timeout=math.inf)
            out[lines, index] = column([to_ball(sp.Float(estimate.value, digits + 3)._mpf_) for estimate in estimates])
        return out

    def _refusal(self, point: Sequence[sp.Expr]) -> SymgeoError:
        place = ", ".join(f"{symbol} = {str(value)[:40]}" for symbol, value in zip(self._symbols, point, strict=True))
        return SymgeoError(
            f"Cannot find the value{f' at {place}' if place else ''}: too many digits cancel there, or its limit does "
            "not show. Simplify the expression, or give the value at that point with Piecewise."
        )


def has_value(values: np.ndarray) -> np.ndarray:
    return _each(lambda value: value is not NO_LIMIT, values)


def _each(test: Callable[[Any], bool], values: np.ndarray) -> np.ndarray:
    return np.frompyfunc(test, 1, 1)(values).astype(bool)


def _point(inputs: Sequence[np.ndarray], index: Any) -> list[sp.Expr]:
    items = [values[index if len(values) > 1 else 0] for values in inputs]
    return [item if isinstance(item, sp.Basic) else sp.Float(float(item)) for item in items]


def _exact(number: sp.Expr) -> Any:
    """A coordinate for `Approach`."""
    if number in (sp.oo, -sp.oo):
        return float(number)
    if number.is_Rational or number.is_Float:
        return rational(sp.Rational(number))
    with precision(_EXACT_INPUT_BITS):
        ball: arb = Balls({})(number)
    return ball if ball.is_finite() else NOT_REAL
