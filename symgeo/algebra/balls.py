"""Ball arithmetic, which can prove that a number is not zero."""

import operator
from collections.abc import Mapping
from functools import reduce

import sympy as sp
from flint import arb

from symgeo.algebra.polynomials import rational
from symgeo.functions.table import BY_CLASS

_CONSTANTS = {sp.pi: arb.pi, sp.E: arb.const_e, sp.EulerGamma: arb.const_euler, sp.Catalan: arb.const_catalan}


class Balls:
    """The values of expressions at one point. What is not real, or not known to FLINT, is NaN."""

    def __init__(self, point: Mapping[sp.Symbol, sp.Expr], spans: Mapping[sp.Symbol, arb] | None = None) -> None:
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
