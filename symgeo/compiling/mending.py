"""The slow and sure evaluation of expressions: for the rows that floats leave in doubt, and for ``digits=``."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import arb

from symgeo.errors import SymgeoError
from symgeo.programs.balls import NOT_REAL, SINGULAR, column, to_ball
from symgeo.programs.limits import Limits
from symgeo.programs.lowering import lower
from symgeo.programs.refining import FIRST_LOSS, Refiner
from symgeo.programs.series import NotReal, Unproved
from symgeo.quadrature.evaluation import evaluate
from symgeo.quadrature.formula import leftovers

_CANCELS = "too many digits cancel there"
_UNDECIDED = "no series or bound holds on every approach, and no two approaches are shown to differ"


class Limit(NamedTuple):
    """The limits at ``point``, and at any other with the same infinite arguments where the ``facts`` hold."""

    point: list[sp.Expr]
    formulas: dict[int, sp.Expr | None]
    """By the position of the expression. None at a pole that has no one sign."""
    facts: list[sp.Basic]


class Mender:
    """Expressions to ``bits`` right bits. If ``as_floats``, nothing is needed beyond the range of a float.

    Inputs are columns of floats or of SymPy numbers, each with an item for every point or with just one.
    """

    def __init__(
        self, expressions: Sequence[sp.Expr], symbols: Sequence[sp.Symbol], bits: int, *, as_floats: bool
    ) -> None:
        self._expressions, self._symbols, self._bits, self._as_floats = expressions, symbols, bits, as_floats
        self._has_integrals = bool(leftovers(expressions))

    @cached_property
    def _refiner(self) -> Refiner:
        return Refiner(lower(self._expressions, self._symbols, for_balls=True), self._bits, self._as_floats)

    def __call__(self, inputs: Sequence[np.ndarray], wanted: np.ndarray) -> np.ndarray:
        """The values (expressions, points) that are ``wanted``: a ball, `NOT_REAL`, or None if it takes a limit."""
        if self._has_integrals:
            return self._by_quadrature(inputs, wanted)
        is_ordinary, columns = np.ones(wanted.shape[1], dtype=bool), []
        for values in inputs:
            is_exact = values.dtype == object
            is_finite = np.array([v.is_finite is True for v in values], bool) if is_exact else np.isfinite(values)
            is_ordinary &= is_finite
            finite = np.where(is_finite, values, sp.S.One if is_exact else 1.0)
            columns.append(lower(list(finite), [], for_balls=True) if is_exact else finite)
        out = self._refiner(columns, wanted & is_ordinary)
        out[out == SINGULAR] = None
        return out

    def at_first_try(self, inputs: Sequence[np.ndarray], count: int) -> np.ndarray | None:
        """All values as floats, if they are elementary and one attempt at a low precision finds them."""
        if not (self._refiner.is_elementary and all(np.isfinite(values).all() for values in inputs)):
            return None
        wanted = np.ones((len(self._expressions), count), dtype=bool)
        balls = self._refiner(inputs, wanted, losses=[FIRST_LOSS])
        return balls.astype(float) if all(type(ball) is arb for ball in balls.flat) else None

    def limit(self, inputs: Sequence[np.ndarray], index: int, lines: Sequence[int]) -> Limit:
        """Of the expressions at the positions ``lines``, at one of the points."""
        point = _point(inputs, index)
        exact = [sp.Rational(value) if value.is_Float else value for value in point]
        limits = Limits(dict(zip(self._symbols, exact, strict=True)))
        formulas: dict[int, sp.Expr | None] = {}
        for line in lines:
            try:
                formulas[line] = limits.decide(self._expressions[line])
            except NotReal:
                formulas[line] = sp.nan
            except Unproved as failure:
                if limits.ball(self._expressions[line]) is None and all(value.is_finite for value in point):
                    raise self._refusal(point, _CANCELS) from None
                reason = f"{failure.args[0]} has no known expansion there" if failure.args else _UNDECIDED
                raise self._refusal(point, f"its limit is not proved, since {reason}") from None
            except RecursionError:
                raise self._refusal(point, "its limit is not proved, since it is nested too deeply") from None
        return Limit(point, formulas, list(limits.facts))

    def value_of(self, formula: sp.Expr, point: Sequence[sp.Expr]) -> Any:
        """One of the formulas of a `Limit`, at its point."""
        finite = [column([value if value.is_finite else sp.S.One]) for value in point]
        mender = Mender([formula], self._symbols, self._bits, as_floats=self._as_floats)
        if (value := mender(finite, np.ones((1, 1), dtype=bool))[0, 0]) is None:
            raise self._refusal(point, _CANCELS)
        return value

    def _by_quadrature(self, inputs: Sequence[np.ndarray], wanted: np.ndarray) -> np.ndarray:
        out, digits = np.full(wanted.shape, NOT_REAL), math.ceil((self._bits - 10) * math.log10(2))
        for index in np.flatnonzero(wanted.any(axis=0)).tolist():
            point, lines = dict(zip(self._symbols, _point(inputs, index), strict=True)), wanted[:, index]
            expressions = [self._expressions[line] for line in np.flatnonzero(lines).tolist()]
            estimates = evaluate(expressions, point, digits=digits, timeout=math.inf)
            out[lines, index] = column([to_ball(sp.Float(estimate.value, digits + 3)._mpf_) for estimate in estimates])
        return out

    def _refusal(self, point: Sequence[sp.Expr], reason: str) -> SymgeoError:
        place = ", ".join(f"{symbol} = {str(value)[:40]}" for symbol, value in zip(self._symbols, point, strict=True))
        return SymgeoError(
            f"Cannot find the value{f' at {place}' if place else ''}: {reason}. "
            "Simplify the expression, or give the value at that point with Piecewise."
        )


def _point(inputs: Sequence[np.ndarray], index: int) -> list[sp.Expr]:
    items = [values[index if len(values) > 1 else 0] for values in inputs]
    return [item if isinstance(item, sp.Basic) else sp.Float(float(item)) for item in items]
