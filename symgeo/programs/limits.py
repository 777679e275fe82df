"""Prove the limit of an expression at a point where it has no value, or where an argument is infinite.

The limit is taken in all the arguments at once. It comes from the limits of the parts where that is enough, else from a
series in one quantity that vanishes or grows, which holds uniformly in the rest, and else from a bound. It is a formula
in the other arguments. The facts that its proof used are kept, so that it serves every point at which those hold.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import sympy as sp

from symgeo.functions.table import analytic_margin
from symgeo.programs.balls import NOT_REAL
from symgeo.programs.expanding import holds
from symgeo.programs.logarithms import log_abs
from symgeo.programs.neighbourhood import LENGTHS, Edges, Neighbourhood
from symgeo.programs.operations import spelled_out
from symgeo.programs.paths import limits_on_paths
from symgeo.programs.series import NotReal, Unproved
from symgeo.programs.squeezing import squeezed


class Limits(Neighbourhood):
    """The limits at one point."""

    def __init__(self, point: Mapping[sp.Symbol, sp.Expr]) -> None:
        super().__init__(point)
        self._found: dict[tuple[sp.Expr, Edges], sp.Expr | Exception] = {}

    def decide(self, expr: sp.Expr, edges: Edges = ()) -> sp.Expr | None:
        """Like `formula`, but nan where there is shown to be no limit, and None if that is at a pole."""
        expr = expr.replace(lambda part: isinstance(part, sp.Derivative | sp.Subs), spelled_out)  # for substitutions
        try:
            return self.formula(expr, edges)
        except Unproved:
            if simpler := self._unwrapped(expr, edges):
                return self.decide(*simpler)
            first, divides_by_zero = None, False
            for limit in limits_on_paths(self, self._with_whole_numbers(expr), edges):
                if limit is None:
                    divides_by_zero = True
                elif first is None:
                    first = limit
                elif self.differ(first, limit):
                    return None if first.is_infinite and limit.is_infinite else sp.nan
            above, below = expr.as_numer_denom()
            is_pole = self.has_value(above) and self.has_value(below) and self.sign(above) and not self.sign(below)
            if is_pole or (divides_by_zero and first is None):
                return first
            raise

    def formula(self, expr: sp.Expr, edges: Edges = ()) -> sp.Expr:
        if (expr, edges) not in self._found:
            self._found[expr, edges] = Unproved()  # which ends an argument that goes round in a circle
            try:
                self._found[expr, edges] = self._formula(expr, edges)
            except (NotReal, Unproved) as failure:
                self._found[expr, edges] = failure
        if isinstance(found := self._found[expr, edges], Exception):
            raise found
        return found

    def _formula(self, expr: sp.Expr, edges: Edges) -> sp.Expr:
        if self.ball(expr) is NOT_REAL:
            self.use(sp.Ne, expr, expr)
            raise NotReal
        if self.has_value(expr):
            return expr
        if expr.is_Symbol:
            return self.point[expr]
        if simpler := self._unwrapped(expr, edges):
            return self.formula(*simpler)
        with suppress(Unproved):
            return self._from_parts(expr, edges)
        try:
            return self._from_series(expr, edges)
        except Unproved:
            for restricted in (self._without_zero_logarithms, self._with_whole_numbers):
                if (other := restricted(expr)) != expr:
                    with suppress(Unproved):
                        return self.formula(other, edges)
            if (limit := squeezed(self, expr)) is None:
                raise
            return limit

    def _unwrapped(self, expr: sp.Expr, edges: Edges) -> tuple[sp.Expr, Edges] | None:
        """A function's spelling, or the piece that the point lies in, if the conditions decide that."""
        if not isinstance(expr, sp.Piecewise):
            other = spelled_out(expr)
            return None if other in (None, expr) or isinstance(expr, sp.zeta) else (other, edges)
        with suppress(Unproved):
            for piece, condition in expr.args:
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
        self.point |= {far[arg]: part for arg, part in zip(expr.args, parts, strict=True) if arg in far}
        return self.formula(expr.func(*[far.get(arg, arg) for arg in expr.args]))

    def _from_series(self, expr: sp.Expr, edges: Edges) -> sp.Expr:
        reasons: tuple[type, ...] = ()
        for form, variable, centre in self._approaches(expr):
            try:
                return self._from_sides(form, variable, centre, edges)
            except Unproved as failure:
                reasons += failure.args
        raise Unproved(*reasons)

    def _approaches(self, expr: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Symbol, sp.Expr]]:
        """The expression in a variable, with the limit of that variable, which may depend on the others."""
        for symbol in sp.ordered(expr.free_symbols):
            if self.point[symbol].is_infinite:
                yield expr, symbol, self.point[symbol]
        zeros = list(dict.fromkeys(self.zeros(expr)))
        for zero in zeros:
            self.use(sp.Eq, zero, 0)
            yield from ((expr, *root) for root in self.roots(zero))
            if not zero.is_Symbol:  # sin(r)/r has its limit, whatever r is made of
                is_flat = self.is_zero_beside(zero)
                variable = sp.Dummy(nonnegative=None if is_flat else zero.is_nonnegative, real=True)
                form = expr.subs(zero, variable)
                others = (part for part in form.atoms(sp.Function, sp.Max, sp.Min) if not part.has(variable))
                if not (is_flat and any(map(self.is_zero_beside, others))):  # 0/0 all around
                    yield form, variable, sp.S.Zero
        # These come last, since no other point can share their proofs.
        for zero in zeros:
            if not (zero.is_Mul or any(self.roots(zero)) or self.is_zero_beside(zero)):
                for symbol in sp.ordered(zero.free_symbols):
                    yield expr, symbol, self.hold({symbol})[symbol]

    def _from_sides(self, expr: sp.Expr, variable: sp.Symbol, centre: sp.Expr, edges: Edges) -> sp.Expr:
        if centre.is_infinite:
            sides, edges = [int(sp.sign(centre))], ()
        else:
            sides = [side for side in (1, -1) if centre != 0 or not (side * variable).is_nonpositive]
        limits = []
        for side in [side for side in sides if self._is_within(edges, variable, centre, side)] or sides:
            with suppress(NotReal):
                limits.append(self.along(expr, variable, centre, side, None))
        if not limits:
            raise NotReal
        if self.differ(limits[0], limits[-1]):
            raise Unproved
        return limits[0]

    def _is_within(self, edges: Edges, variable: sp.Symbol, centre: sp.Expr, side: int) -> bool:
        """Whether this side may lie in the chosen branches. An equation excludes both sides, and so says nothing."""
        order = self.expander(variable, centre, side, None, LENGTHS[0]).order
        for edge in edges:
            with suppress(Unproved):
                if not edge.has(sp.Eq) and not holds(edge, order):
                    return False
        return True

    def _with_whole_numbers(self, expr: sp.Expr) -> sp.Expr:
        """A symbol that is declared whole can approach a finite value only by taking it."""
        whole = {symbol for symbol in expr.free_symbols if symbol.is_integer and self.point[symbol].is_finite}
        # SymPy would work out a factorial in full.
        kept = {part: part for part in expr.atoms(sp.Function, sp.Pow) if part.free_symbols <= whole}
        held = expr.xreplace(kept | self.hold(whole))
        return expr if held.has(sp.nan, sp.zoo) else held

    def _without_zero_logarithms(self, expr: sp.Expr) -> sp.Expr:
        """The convention that ``0*log(0)`` is 0, for an expression that is linear in the logarithm.

        The weight must be exactly 0. The argument must have a value, so that it vanishes like a power, or else depend
        on an infinite symbol and not on the weight. Then the term tends to 0 on any straight line on which the finite
        symbols arrive first, and so dropping it cannot change a limit that exists.
        """
        weights: dict[sp.Expr, sp.Expr] = {}
        for weight, part in self._linear_terms(expr):
            weights[part] = weights.get(part, 0) + weight
        kept = []
        for part, weight in weights.items():
            is_far = any(self.point[z].is_infinite for z in part.free_symbols) and not weight.has(*part.free_symbols)
            is_slow = isinstance(part, log_abs) and (is_far or self.has_value(part.args[0]))
            if not (is_slow and self.has_value(weight) and self.is_zero(weight)):
                kept.append(weight * part)
        return sp.Add(*kept) if len(kept) < len(weights) else expr

    def _linear_terms(self, expr: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr]]:
        """Weights and parts, whose products add up to the expression. The logarithm of a product is split."""
        singular = [factor for factor in sp.Mul.make_args(expr) if not self.has_value(factor)]
        if singular and expr.is_Add:
            for term in expr.args:
                yield from self._linear_terms(term)
        elif len(singular) == 1 and expr.is_Mul:
            rest = sp.Mul(*[factor for factor in expr.args if factor is not singular[0]])
            yield from ((rest * weight, part) for weight, part in self._linear_terms(singular[0]))
        elif singular and isinstance(expr, sp.log | log_abs):
            product = expr.args[0] if self.has_value(expr.args[0]) else sp.together(expr.args[0])
            for factor in sp.Mul.make_args(product):
                base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
                yield exponent, log_abs(base)
        else:
            yield sp.S.One, expr
