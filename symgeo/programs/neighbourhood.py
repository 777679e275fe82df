"""What a proof of a limit may ask about the surroundings of a point, and the record of what it has asked."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from symgeo.algebra.flint_precision import precision
from symgeo.algebra.polynomials import rational
from symgeo.functions.entry import everywhere
from symgeo.functions.table import BY_CLASS
from symgeo.programs.balls import NOT_REAL
from symgeo.programs.expanding import ELEMENTARY, Expander
from symgeo.programs.lowering import lower
from symgeo.programs.refining import Refiner
from symgeo.programs.series import TooFewTerms, Unproved

LENGTHS = (2, 4, 7, 11)
_SIGN_BITS = 64
_NEIGHBOURHOOD = sp.S.Half**60

Edges = tuple[sp.Basic, ...]
"""The conditions that chose a branch. The point is approached only from where they hold."""


class Neighbourhood(ABC):
    """The signs and zeros of expressions at a point. Where one has no value, its limit counts."""

    def __init__(self, point: Mapping[sp.Symbol, sp.Expr]) -> None:
        self.point = dict(point)
        self.expander = cache(lambda *way: Expander(self, *way))
        self.ball = cache(self._in_arb)
        self.facts: dict[sp.Basic, None] = {}
        """The comparisons that have been used. Beside them, only the infinite arguments matter."""

    @abstractmethod
    def formula(self, expr: sp.Expr, edges: Edges = ()) -> sp.Expr:
        """The limit: an infinity, or a formula that has a value at the point. It may raise `NotReal` or `Unproved`."""

    def along(self, expr: sp.Expr, *way: Any) -> sp.Expr:
        """The limit by a series. The ``way`` is the variable, centre, side and phase of an `Expander`."""
        for length in LENGTHS:
            expander = self.expander(*way, length)
            with suppress(TooFewTerms):
                return self.formula(expander.arithmetic.limit(expander.series(expr))[0])
        raise Unproved

    def differ(self, first: sp.Expr, second: sp.Expr) -> bool:
        return first != second and bool(first.is_infinite or second.is_infinite or self.sign(first - second))

    def has_value(self, expr: sp.Expr) -> bool:
        return type(self.ball(expr)) is arb

    def sign(self, coefficient: sp.Expr) -> int:
        formula = self.formula(coefficient)
        ball = self.ball(formula)
        sign = (ball > 0) - (ball < 0)
        self.use((sp.Eq, sp.Gt, sp.Lt)[sign], formula, 0)
        return sign

    def is_zero(self, coefficient: sp.Expr) -> bool:
        return not self.sign(coefficient) and self.formula(coefficient) == coefficient

    def floor(self, coefficient: sp.Expr) -> sp.Integer:
        whole = self._nearest_whole(coefficient)
        whole -= int(self.sign(coefficient - whole) < 0)
        if self.sign(coefficient - whole) < 0 or self.sign(coefficient - whole - 1) >= 0:
            raise Unproved
        return whole

    def finite(self, coefficient: sp.Expr) -> sp.Expr:
        if not self.ball(formula := self.formula(coefficient)).is_finite():
            raise Unproved
        if not formula.is_Symbol:
            self.use(sp.Lt, sp.Abs(formula, evaluate=False), sp.oo)
        return coefficient

    def vanishes(self, coefficient: sp.Expr) -> bool:
        if coefficient.is_Rational or self.sign(coefficient):
            return coefficient == 0
        if coefficient.is_Mul:
            return any(map(self.vanishes, coefficient.args))
        signed = {z: self.sign(z) * sp.Dummy(positive=True) for z in coefficient.free_symbols if self.sign(z)}
        plain = sp.expand(coefficient.xreplace(signed).rewrite(sp.erfc, sp.erf), func=True)
        if plain == 0 or sp.expand(sp.numer(sp.together(plain.rewrite(sp.exp)))) == 0:
            return True
        if self.is_zero_beside(coefficient):  # an identity that has not been found
            raise Unproved
        return False

    def is_regular(self, call: sp.Expr) -> bool:
        """Arb encloses it all around the arguments, and so there is neither a pole nor a branch point."""
        routine, balls = BY_CLASS[type(call)].ball, [self.ball(self.formula(arg)) for arg in call.args]
        self.hold(call.free_symbols)
        with precision():
            around = balls[-1] + arb(0, float(_NEIGHBOURHOOD)) * (1 + abs(balls[-1]))
            return routine is not None and routine(*balls[:-1], around).is_finite()

    def use(self, relation: type, left: sp.Expr, right: Any) -> None:
        if left.free_symbols:
            self.facts[relation(left, right, evaluate=False)] = None

    def hold(self, symbols: set[sp.Symbol]) -> dict[sp.Symbol, sp.Expr]:
        for symbol in symbols:
            self.use(sp.Eq, symbol, self.point[symbol])
        return {symbol: self.point[symbol] for symbol in symbols}

    def _nearest_whole(self, expr: sp.Expr) -> sp.Integer:
        value = float(self.ball(self.formula(expr)))
        if not np.isfinite(value):
            raise Unproved
        return sp.Integer(round(value))

    def _in_arb(self, expr: sp.Expr) -> Any:
        """A ball, or whatever else `Refiner` gives where there is no value."""
        if expr.is_Rational:
            return arb(rational(expr))
        if expr.has(sp.I):  # SymPy has taken the root of a negative coefficient
            return NOT_REAL
        symbols = list(expr.free_symbols)
        if any(self.point[symbol].is_infinite for symbol in symbols):
            return None
        refiner = Refiner(lower([expr], symbols, for_balls=True), _SIGN_BITS, as_floats=False)
        inputs = [lower([self.point[symbol]], [], for_balls=True) for symbol in symbols]
        return refiner(inputs, np.ones((1, 1), dtype=bool))[0, 0]

    def roots(self, zero: sp.Expr) -> Iterator[tuple[sp.Symbol, sp.Expr]]:
        """Solutions of ``zero = 0`` for one symbol that pass through the point."""
        for symbol in sp.ordered(zero.free_symbols):
            slope = zero.diff(symbol) if zero.is_polynomial(symbol) else symbol
            if not slope.has(symbol) and self.has_value(slope) and self.sign(slope):
                yield symbol, self.finite(-zero.xreplace({symbol: 0}) / slope)
                continue
            for other in [sp.S.Zero, *sp.ordered(zero.free_symbols - {symbol})]:
                if self.seems_zero(symbol - other) and zero.xreplace({symbol: other}) == 0:
                    self.use(sp.Eq, symbol, other)
                    yield symbol, other

    def zeros(self, expr: sp.Basic) -> Iterator[sp.Expr]:
        """The quantities that are 0 at the point, and may be why there is no value."""
        for part in sp.postorder_traversal(expr):
            entry = BY_CLASS.get(type(part))
            if type(part) in ELEMENTARY:
                yield from self.zeros(ELEMENTARY[type(part)](*part.args))
            elif part.is_Pow and not (part.exp.is_Integer and part.exp > 0):
                yield from filter(self.seems_zero, [*sp.Mul.make_args(part.base), part.base])
            elif entry and isinstance(part, sp.Expr) and entry.analytic is not everywhere:
                for z in part.args:  # the singular points of the table's functions are whole numbers up to 1
                    if type(ball := self.ball(z)) is arb and ball < 1.5 and ball.contains_integer():
                        yield from filter(self.seems_zero, [*sp.Mul.make_args(z), z - self._nearest_whole(z)])

    def seems_zero(self, expr: sp.Expr) -> bool:
        """For the search. It seeks no limit, and records no fact."""
        return bool(expr.free_symbols) and type(ball := self.ball(expr)) is arb and ball.is_zero()

    def is_zero_beside(self, expr: sp.Expr) -> bool:
        """At two points nearby. This proves nothing, and only chooses what to try, or how to fail."""
        steps = {symbol: _NEIGHBOURHOOD / (2 * j + 3) for j, symbol in enumerate(self.point)}
        points = ({z: value + side * steps[z] for z, value in self.point.items()} for side in (1, -1))
        return all(type(self)(point).ball(expr) == 0 for point in points)
