"""Prove the limit of an expression at a point where it has no value, or where an argument is infinite.

The limit is taken in all the arguments at once. It comes from the limits of the parts where that is enough, and else
from a series in one quantity that vanishes or grows, which holds uniformly in the rest. It is a formula in the other
arguments. The facts that its proof used are kept, so that it serves every point at which those hold.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import sympy as sp
from flint import arb

from symgeo.algebra.balls import precision
from symgeo.algebra.polynomials import rational
from symgeo.functions.entry import everywhere
from symgeo.functions.table import BY_CLASS, analytic_margin
from symgeo.programs.balls import NOT_REAL
from symgeo.programs.expanding import ELEMENTARY, Expander, NoExpansion, holds
from symgeo.programs.lowering import lower
from symgeo.programs.operations import spelled_out
from symgeo.programs.refining import Refiner
from symgeo.programs.series import NoLimit, NotReal, TooFewTerms

_LENGTHS = (2, 4, 7, 11)
_SIGN_BITS = 64
_NEIGHBOURHOOD = sp.S.Half**60

Edges = tuple[sp.Basic, ...]
"""The conditions that chose a branch. The point is approached only from where they hold."""


class Unproved(Exception):
    """The limit may well exist, but no series shows it."""


class Limits:
    """The limits at one point. ``counts`` are symbols that take whole values only, and so need not move."""

    def __init__(self, point: Mapping[sp.Symbol, sp.Expr], counts: frozenset[sp.Symbol]) -> None:
        self._point, self._counts = dict(point), frozenset(symbol for symbol in counts if point[symbol].is_finite)
        self._found: dict[tuple[sp.Expr, Edges], sp.Expr | Exception] = {}
        self._expander = cache(lambda *way: Expander(self, *way))
        self._ball = cache(self._in_arb)
        self.facts: dict[sp.Basic, None] = {}
        """The comparisons that have been used. Beside them, only the infinite arguments matter."""

    def formula(self, expr: sp.Expr, edges: Edges = ()) -> sp.Expr:
        """An infinity, or a formula that has a value at the point. It may raise `NoLimit`, `NotReal`, `Unproved`."""
        if (expr, edges) not in self._found:
            self._found[expr, edges] = Unproved()  # which ends an argument that goes round in a circle
            try:
                self._found[expr, edges] = self._formula(expr, edges)
            except (NoLimit, NotReal, Unproved) as failure:
                self._found[expr, edges] = failure
        if isinstance(found := self._found[expr, edges], Exception):
            raise found
        return found

    def sign(self, coefficient: sp.Expr) -> int:
        formula = self.formula(coefficient)
        ball = self._ball(formula)
        sign = (ball > 0) - (ball < 0)
        self._use((sp.Eq, sp.Gt, sp.Lt)[sign], formula, 0)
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
        if not self._ball(formula := self.formula(coefficient)).is_finite():
            raise NoLimit
        if not formula.is_Symbol:
            self._use(sp.Lt, sp.Abs(formula, evaluate=False), sp.oo)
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
        if self._is_zero_beside(coefficient):  # an identity that has not been found
            raise Unproved
        return False

    def is_regular(self, call: sp.Expr) -> bool:
        """Arb encloses it all around the arguments, and so there is neither a pole nor a branch point."""
        routine, balls = BY_CLASS[type(call)].ball, [self._ball(self.formula(arg)) for arg in call.args]
        self._hold(call.free_symbols)
        with precision():
            around = balls[-1] + arb(0, float(_NEIGHBOURHOOD)) * (1 + abs(balls[-1]))
            return routine is not None and routine(*balls[:-1], around).is_finite()

    def _use(self, relation: type, left: sp.Expr, right: Any) -> None:
        if left.free_symbols:
            self.facts[relation(left, right, evaluate=False)] = None

    def _hold(self, symbols: set[sp.Symbol]) -> dict[sp.Symbol, sp.Expr]:
        for symbol in symbols:
            self._use(sp.Eq, symbol, self._point[symbol])
        return {symbol: self._point[symbol] for symbol in symbols}

    def _nearest_whole(self, expr: sp.Expr) -> sp.Integer:
        value = float(self._ball(self.formula(expr)))
        if not np.isfinite(value):
            raise Unproved
        return sp.Integer(round(value))

    def _in_arb(self, expr: sp.Expr) -> Any:
        """A ball, or whatever else `Refiner` gives where there is no value."""
        if expr.is_Rational:
            return arb(rational(expr))
        symbols = list(expr.free_symbols)
        if any(self._point[symbol].is_infinite for symbol in symbols):
            return None
        refiner = Refiner(lower([expr], symbols, for_balls=True), _SIGN_BITS, as_floats=False)
        inputs = [lower([self._point[symbol]], [], for_balls=True) for symbol in symbols]
        return refiner(inputs, np.ones((1, 1), dtype=bool))[0, 0]

    def _formula(self, expr: sp.Expr, edges: Edges) -> sp.Expr:
        if (ball := self._ball(expr)) is NOT_REAL:
            self._use(sp.Ne, expr, expr)
            raise NotReal
        if type(ball) is arb:
            return expr
        if expr.is_Symbol:
            return self._point[expr]
        if isinstance(expr, sp.Piecewise) and (branch := self._branch(expr, edges)):
            return self.formula(*branch)
        if (other := spelled_out(expr)) not in (None, expr) and not isinstance(expr, sp.zeta):
            return self.formula(other, edges)
        with suppress(NoLimit, Unproved):
            return self._from_parts(expr, edges)
        try:
            return self._from_series(expr, edges)
        except NoLimit:
            # SymPy would work out a factorial in full.
            kept = {part: part for part in expr.atoms(sp.Function, sp.Pow) if part.free_symbols <= self._counts}
            held = expr.xreplace(kept | self._hold(expr.free_symbols & self._counts))
            if held == expr or held.has(sp.nan, sp.zoo):
                raise
            return self.formula(held, edges)

    def _branch(self, piecewise: sp.Piecewise, edges: Edges) -> tuple[sp.Expr, Edges] | None:
        """The piece that the point lies in, if its conditions decide that."""
        with suppress(NoLimit, Unproved):
            for piece, condition in piecewise.args:
                if holds(condition, self._order):
                    return piece, (*edges, condition)
                edges = (*edges, sp.Not(condition))
            raise NotReal
        return None

    def _order(self, left: sp.Expr, right: sp.Expr) -> int | None:
        try:
            if left.is_infinite or right.is_infinite:
                ends = [z if (z := self.formula(end)).is_infinite else 0 * self.finite(z) for end in (left, right)]
                return 0 if ends[0] == ends[1] else int(sp.sign(ends[0] - ends[1]))
            sign = self.sign(left - right)
        except NotReal:
            return None
        if not (sign or self.is_zero(left - right)):  # 1/x > 0 holds all the way to infinity
            raise Unproved
        return sign

    def _from_parts(self, expr: sp.Expr, edges: Edges) -> sp.Expr:
        """Where the outermost operation is continuous."""
        if not (expr.is_Add or expr.is_Mul or expr.is_Pow or analytic_margin(expr) is not None):
            raise Unproved
        parts = [self.formula(part, edges) for part in expr.args]
        if any(part.is_infinite for part in parts):
            return self._from_infinite_parts(expr, parts)
        whole = expr.func(*map(self.finite, parts), evaluate=False)
        if expr.is_Pow:
            is_continuous = self.sign(parts[0]) > 0 or (expr.exp.is_Integer and (expr.exp > 0 or self.sign(parts[0])))
        else:
            is_continuous = expr.is_Add or expr.is_Mul or self.sign(analytic_margin(whole)) > 0
        if not is_continuous or parts == list(expr.args):
            raise Unproved
        return self.formula(whole)

    def _from_infinite_parts(self, expr: sp.Expr, parts: Sequence[sp.Expr]) -> sp.Expr:
        if expr.is_Add or expr.is_Mul:
            terms = (part if part.is_infinite else 0 * self.finite(part) for part in parts)
            if (total := sp.Add(*terms) if expr.is_Add else sp.oo * sp.prod(map(self.sign, parts))) is sp.nan:
                raise Unproved
            return total
        if expr.is_Pow and parts[1].is_infinite:
            return self.formula(sp.exp(expr.exp * sp.log(expr.base, evaluate=False), evaluate=False))
        # Only the limit of an argument matters, and so a new symbol can stand for it.
        far = {
            arg: sp.Dummy() for arg, part in zip(expr.args, parts, strict=True) if part.is_infinite and not arg.is_Atom
        }
        if not far or (expr.is_Pow and not self.sign(parts[1])):
            raise Unproved
        self._point |= {far[arg]: part for arg, part in zip(expr.args, parts, strict=True) if arg in far}
        return self.formula(expr.func(*[far.get(arg, arg) for arg in expr.args]))

    def _from_series(self, expr: sp.Expr, edges: Edges) -> sp.Expr:
        failure = NoLimit if expr.is_Pow and expr.base == 0 else Unproved
        for form, variable, centre in self._approaches(expr):
            try:
                return self._from_sides(form, variable, centre, edges)
            except NoLimit:
                failure = NoLimit
            except Unproved:
                pass
        raise failure

    def _approaches(self, expr: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Symbol, sp.Expr]]:
        """The expression in a variable, with the limit of that variable, which may depend on the others."""
        for symbol in sp.ordered(expr.free_symbols):
            if self._point[symbol].is_infinite:
                yield expr, symbol, self._point[symbol]
        zeros = list(dict.fromkeys(self._zeros(expr)))
        for zero in zeros:
            self._use(sp.Eq, zero, 0)
            yield from ((expr, *root) for root in self._roots(zero))
            if not zero.is_Symbol:  # sin(r)/r has its limit, whatever r is made of
                variable = sp.Dummy(nonnegative=zero.is_nonnegative, real=True)
                yield expr.subs(zero, variable), variable, sp.S.Zero
        # These come last, since no other point can share their proofs.
        for zero in zeros:
            if not (zero.is_Mul or any(self._roots(zero)) or self._is_zero_beside(zero)):
                for symbol in sp.ordered(zero.free_symbols):
                    yield expr, symbol, self._hold({symbol})[symbol]

    def _roots(self, zero: sp.Expr) -> Iterator[tuple[sp.Symbol, sp.Expr]]:
        """Solutions of ``zero = 0`` for one symbol that pass through the point."""
        for symbol in sp.ordered(zero.free_symbols):
            slope = zero.diff(symbol) if zero.is_polynomial(symbol) else symbol
            if not slope.has(symbol) and type(self._ball(slope)) is arb and self.sign(slope):
                yield symbol, self.finite(-zero.xreplace({symbol: 0}) / slope)
                continue
            for other in [sp.S.Zero, *sp.ordered(zero.free_symbols - {symbol})]:
                if self._seems_zero(symbol - other) and zero.xreplace({symbol: other}) == 0:
                    self._use(sp.Eq, symbol, other)
                    yield symbol, other

    def _zeros(self, expr: sp.Basic) -> Iterator[sp.Expr]:
        """The quantities that are 0 at the point, and may be why there is no value."""
        for part in sp.postorder_traversal(expr):
            entry = BY_CLASS.get(type(part))
            if type(part) in ELEMENTARY:
                yield from self._zeros(ELEMENTARY[type(part)](*part.args))
            elif part.is_Pow and not (part.exp.is_Integer and part.exp > 0):
                yield from filter(self._seems_zero, [*sp.Mul.make_args(part.base), part.base])
            elif entry and isinstance(part, sp.Expr) and entry.analytic is not everywhere:
                for z in part.args:  # the singular points of the table's functions are whole numbers up to 1
                    if type(ball := self._ball(z)) is arb and ball < 1.5 and ball.contains_integer():
                        yield from filter(self._seems_zero, [*sp.Mul.make_args(z), z - self._nearest_whole(z)])

    def _seems_zero(self, expr: sp.Expr) -> bool:
        """For the search. It seeks no limit, and records no fact."""
        return bool(expr.free_symbols) and type(ball := self._ball(expr)) is arb and ball.is_zero()

    def _is_zero_beside(self, expr: sp.Expr) -> bool:
        """At two points nearby. This proves nothing, and only chooses what to try, or how to fail."""
        steps = {symbol: _NEIGHBOURHOOD / (2 * j + 3) for j, symbol in enumerate(self._point)}
        points = ({z: value + side * steps[z] for z, value in self._point.items()} for side in (1, -1))
        return all(Limits(point, self._counts)._ball(expr) == 0 for point in points)

    def _from_sides(self, expr: sp.Expr, variable: sp.Symbol, centre: sp.Expr, edges: Edges) -> sp.Expr:
        if centre.is_infinite:
            sides, edges = [int(sp.sign(centre))], ()
        else:
            sides = [side for side in (1, -1) if centre != 0 or not (side * variable).is_nonpositive]
        limits = []
        for side in [side for side in sides if self._is_within(edges, variable, centre, side)] or sides:
            with suppress(NotReal):
                limits.append(self._from_side(expr, variable, centre, side))
        if not limits:
            raise NotReal
        first, last = limits[0], limits[-1]
        if first != last and (first.is_infinite or last.is_infinite or self.sign(first - last)):
            raise NoLimit
        return first

    def _is_within(self, edges: Sequence[sp.Basic], *way: Any) -> bool:
        """Whether this side may lie in the chosen branches. An equation excludes both sides, and so says nothing."""
        for edge in edges:
            with suppress(NoLimit, NoExpansion, TooFewTerms, Unproved):
                if not edge.has(sp.Eq) and not holds(edge, self._expander(*way, _LENGTHS[0]).order):
                    return False
        return True

    def _from_side(self, expr: sp.Expr, *way: Any) -> sp.Expr:
        for length in _LENGTHS:
            expander = self._expander(*way, length)
            try:
                return self.formula(expander.arithmetic.limit(expander.series(expr))[0])
            except NoExpansion:
                raise Unproved from None
            except TooFewTerms:
                if expander.arithmetic.is_rough and length > _LENGTHS[0]:
                    raise NoLimit from None
        raise Unproved
