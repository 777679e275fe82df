"""Ball arithmetic, which can prove that a number is not zero and that functions are linearly independent."""

import operator
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce

import flint
import sympy as sp
from flint import arb

from symgeo.algebra.polynomials import rational
from symgeo.functions.table import BY_CLASS

Values = Mapping[sp.Symbol, sp.Expr]

BITS = 384
_LOCK = threading.RLock()
_CONSTANTS = {sp.pi: arb.pi, sp.E: arb.const_e, sp.EulerGamma: arb.const_euler, sp.Catalan: arb.const_catalan}


@contextmanager
def precision(bits: int = BITS) -> Iterator[None]:
    """Set FLINT's working precision, which is one for the process, and put it back afterwards."""
    with _LOCK, flint.ctx.workprec(bits):
        yield


def _renew_lock() -> None:
    """After a fork, the thread that held it may be gone."""
    global _LOCK
    _LOCK = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_renew_lock)


class Balls:
    """The values of expressions at one point. What is not real, or not known to FLINT, is NaN."""

    def __init__(self, point: Values, spans: Mapping[sp.Symbol, arb] | None = None) -> None:
        self._point = point
        self._known: dict[sp.Expr, arb] = dict(spans or {})

    def __call__(self, expr: sp.Expr) -> arb:
        if expr not in self._known:
            self._known[expr] = self._evaluate(expr)
        return self._known[expr]

    def _evaluate(self, expr: sp.Expr) -> arb:
        if expr.is_Rational:
            return arb(rational(expr))
        if expr in self._point:
            return self(self._point[expr])
        if expr in _CONSTANTS:
            return _CONSTANTS[expr]()
        if expr.is_Add or expr.is_Mul:
            return reduce(operator.add if expr.is_Add else operator.mul, map(self, expr.args))
        if expr.is_Pow:
            return self(expr.base) ** (int(expr.exp) if expr.exp.is_Integer else self(expr.exp))
        if expr.func in BY_CLASS and (function := BY_CLASS[expr.func].ball):
            return function(*map(self, expr.args))
        if isinstance(expr, sp.hyper):
            return self(expr.argument).hypgeom([self(a) for a in expr.ap], [self(b) for b in expr.bq])
        plain = expr.xreplace(self._point) if expr is not sp.GoldenRatio else expr.rewrite(sp.sqrt)
        if plain == expr and expr.func in BY_CLASS and (spelling := BY_CLASS[expr.func].spelling):
            plain = spelling(*expr.args)
        return arb.nan() if plain is None or plain == expr else self(plain)


def is_nonzero(ball: arb) -> bool:
    return ball.is_finite() and not ball.contains(0)


def proved_sign(expr: sp.Expr, point: Values | None = None) -> int:
    """Return 1 or -1 where that is the proved sign at the point, and 0 otherwise."""
    with precision():
        ball = Balls(point or {})(expr)
        return 0 if not is_nonzero(ball) else 1 if ball > 0 else -1


def are_independent(samples: Iterator[Sequence[arb]], count: int) -> bool:
    """Tell whether ``count`` functions are proved linearly independent by their values, one row for each point."""
    basis: list[tuple[int, list[arb]]] = []
    while len(basis) < count:
        row = list(next(samples, ()))
        if not row:
            return False
        for column, earlier in basis:
            row = [entry - row[column] * other for entry, other in zip(row, earlier, strict=True)]
            row[column] = arb(0)
        candidates = [column for column, entry in enumerate(row) if is_nonzero(entry)]
        if candidates and all(entry.is_finite() for entry in row):
            column = max(candidates, key=lambda j: row[j].abs_lower())
            basis.append((column, [entry / row[column] for entry in row]))
    return True
