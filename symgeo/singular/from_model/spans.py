"""The ranges of expressions, which prove statements about all x of a support at once."""

from collections.abc import Collection, Iterator, Mapping
from functools import reduce

import sympy as sp
from flint import arb
from sympy.core.relational import Relational

from symgeo.algebra.balls import Balls
from symgeo.functions import symbolic
from symgeo.functions.table import BY_CLASS, analytic_margin
from symgeo.integration.support import Support
from symgeo.simplify.calculus import KINKS, gamma_form
from symgeo.singular.from_model.intervals import IMAGES, LINE, Modulus, Span

_MAX_PIECES = 200
_MAX_DEGREE = 12
_JUMPS = (sp.Piecewise, sp.sign, sp.Heaviside, sp.floor, sp.ceiling, sp.Mod)


class Spans:
    """The ranges of expressions, as variables cover their supports and other symbols their ``balls`` or ``spans``.

    Use it within `precision`. An expression is taken to be real where it is evaluated; `is_regular` proves that.
    """

    def __init__(
        self,
        space: Mapping[sp.Symbol, Support],
        balls: Mapping[sp.Symbol, arb] | None = None,
        spans: Mapping[sp.Symbol, Span] | None = None,
    ) -> None:
        self.space, self.balls, self.given = dict(space), dict(balls or {}), dict(spans or {})
        self._constant = Balls({}, self.balls)
        self._known: dict[sp.Expr, Span] = dict(self.given)

    def __call__(self, expr: sp.Expr) -> Span:
        if expr not in self._known:
            self._known[expr] = self._evaluate(expr)
        return self._known[expr]

    def symbol(self, span: Span) -> sp.Dummy:
        """Return a new symbol that stands for any value in the closure of a span."""
        symbol = sp.Dummy(real=True)
        self.given[symbol] = self._known[symbol] = Span(span.lo, span.hi)
        return symbol

    def variables_of(self, expr: sp.Basic) -> list[sp.Symbol]:
        symbols = expr.free_symbols
        return [x for x in self.space if x in symbols]

    def _evaluate(self, expr: sp.Expr) -> Span:
        if expr in self.space:
            support = self.space[expr]
            lo, hi = (LINE if end.is_infinite else self(end) for end in support.ends)
            return Span(lo.lo, hi.hi, not support.discrete, not support.discrete)
        if expr.free_symbols <= self.balls.keys() and (ball := self._constant(expr)).is_finite():
            return Span.of(ball)
        if expr.is_Add:
            return self._linear(expr) or reduce(Span.__add__, map(self, expr.args))
        if expr.is_Mul:
            return reduce(Span.__mul__, map(self, expr.args))
        if expr.is_Pow:
            base = self(expr.base)
            return base.power(int(expr.exp)) if expr.exp.is_Integer else base.real_power(self(expr.exp))
        if expr.is_Piecewise:
            return Span.around(end for value in self._branches(expr) for end in self(value).ends)
        if (formula := gamma_form(expr)) is not None:
            return self(formula)
        if expr.func in IMAGES:
            return IMAGES[expr.func](*map(self, expr.args))
        if (entry := BY_CLASS.get(expr.func)) and entry.direction and entry.ball:
            limits = [arb(float(end)) if end.is_infinite else self._constant(end) for end in entry.bounds]
            return self(expr.args[0]).mapped(entry.ball, *limits[:: entry.direction])
        if not expr.is_Function or not all(isinstance(argument, sp.Expr) for argument in expr.args):
            return LINE
        image = Span.of(Balls({}, {argument: self(argument).ball for argument in expr.args})(expr))
        return self._bessel(expr) if isinstance(expr, sp.besseli | sp.besselk) and not image.sign else image

    def _bessel(self, expr: sp.Expr) -> Span:
        if isinstance(expr, sp.besseli) and expr.order == 0:
            return Span(arb(1), IMAGES[sp.cosh](self(expr.argument)).hi)
        return LINE.exp() if self(expr.argument).sign > 0 and self(expr.order).lo > -1 else LINE

    def _linear(self, total: sp.Expr) -> Span | None:
        """Put in the ends of the last variable as formulas, where they are irrational or depend on other variables."""
        x = next(reversed(self.variables_of(total)), None)
        if x is None or all(end.is_Number for end in self.space[x].ends):
            return None
        rest, term = total.as_independent(x, as_Add=True)
        if not (slope := term / x).is_Rational:
            return None
        ends = [LINE if end.is_infinite else self(rest + slope * end) for end in self.space[x].ends]
        lo, hi = ends if slope > 0 else reversed(ends)
        is_open = not self.space[x].discrete
        return Span(lo.lo, hi.hi, lo.lo_open or is_open, hi.hi_open or is_open)

    def _branches(self, expr: sp.Piecewise) -> list[sp.Expr]:
        values = []
        for value, when in expr.args:
            when = when.xreplace({relation: self.decided(relation) for relation in when.atoms(Relational)})
            values += [] if when is sp.false else [value]
            if when is sp.true:
                break
        return values

    def decided(self, relation: Relational) -> sp.Basic:
        """Return true or false if that is proved for all x, and else the relation."""
        gap = self(relation.lhs - relation.rhs)
        signs = [gap.sign] if gap.sign or gap.lo == gap.hi else [0, gap.side] if gap.side else [-1, 0, 1]
        outcomes = {relation.func(sp.Integer(sign), 0) for sign in signs}
        return outcomes.pop() if len(outcomes) == 1 else relation

    def sign(self, expr: sp.Expr) -> int:
        """Return 1 or -1 if that is the proved sign for all x, and else 0.

        Zero is then not approached on any compact part of the support. So supports are bisected as needed, but not
        along a continuous variable with a jump, where the limit at a cut may differ from the value.
        """
        if sign := self(expr).sign:
            return sign
        if expr.is_Mul:
            return int(sp.prod(map(self.sign, expr.args)))
        if expr.is_Pow and expr.exp.is_Integer:
            return self.sign(expr.base) ** abs(int(expr.exp))
        if isinstance(expr, Modulus | sp.Abs):
            return abs(self.sign(expr.args[0]))
        if _has_no_real_root(expr):
            return int(sp.sign(expr.xreplace(dict.fromkeys(expr.free_symbols, sp.S.Zero))))
        jumping = sp.Tuple(*expr.atoms(*_JUMPS)).free_symbols
        variables = [x for x in self.variables_of(expr) if self.space[x].discrete or x not in jumping]
        pending, signs = [self.space], set()
        for step in range(_MAX_PIECES if variables else 0):
            space = pending.pop(0)
            if sign := Spans(space, self.balls, self.given)(expr).sign:
                signs.add(sign)
            else:
                x = variables[step % len(variables)]
                pending += [{**space, x: half} for half in halves(space[x], whole=True)]
            if len(signs) > 1 or not pending:
                return signs.pop() if len(signs) == 1 else 0
        return 0

    def is_regular(
        self, expr: sp.Expr, point: Mapping[sp.Symbol, sp.Expr], smooth_in: Collection[sp.Symbol] = ()
    ) -> bool:
        """Tell whether, near the point, an expression is proved finite for all x, and analytic in some variables."""
        return all(
            margin is not None and self.sign(margin.xreplace(point)) > 0
            for node in set(sp.preorder_traversal(expr))
            for margin in _margins(node, not node.free_symbols.isdisjoint(smooth_in))
        )


def _has_no_real_root(expr: sp.Expr) -> bool:
    """Intervals cannot show this on an unbounded support, where the terms of a polynomial tend to oo and -oo."""
    poly = expr.as_poly(*expr.free_symbols) if len(expr.free_symbols) == 1 and _is_expanded(expr) else None
    return poly is not None and not poly.is_zero and poly.count_roots() == 0


def _is_expanded(expr: sp.Expr) -> bool:
    powers = (term.as_coeff_Mul(rational=True)[1].as_base_exp() for term in sp.Add.make_args(expr))
    return all(base == 1 or (base.is_Symbol and k in range(_MAX_DEGREE + 1)) for base, k in powers)


def _margins(node: sp.Basic, smooth: bool) -> Iterator[sp.Expr | None]:
    """Yield what must be positive for one operation to be locally bounded, or analytic. None stands for unknown."""
    if isinstance(node, (*KINKS, *_JUMPS, Modulus)):
        yield from [None] if smooth else []
    elif not node.free_symbols or isinstance(node, symbolic.erfc):
        return
    elif node.is_Pow and node.exp.is_Integer:
        yield from [Modulus(node.base)] if node.exp < 0 else []
    elif node.is_Pow:
        yield from [] if not smooth and node.exp.is_Rational and node.exp > 0 else [node.base]
    elif (formula := gamma_form(node)) is not None:
        yield from (gamma.args[0] for gamma in formula.atoms(sp.gamma))
    elif node.is_Function and isinstance(node, sp.Expr):
        yield analytic_margin(node)


def halves(support: Support, *, whole: bool = False) -> list[Support]:
    """Cut a support in two, if its ends are numbers. With ``whole``, the point between open halves is a third part."""
    lo, hi = support.ends
    if support.points is not None:
        middle = len(support.points) // 2
        parts = support.points[:middle], support.points[middle:]
        return [Support(part[0], part[-1], True, part) for part in parts if part]
    if lo.free_symbols or hi.free_symbols or lo == hi:
        return [support]
    if lo.is_infinite or hi.is_infinite:
        middle = lo + abs(lo) + 1 if lo.is_finite else hi - abs(hi) - 1 if hi.is_finite else sp.S.Zero
    else:
        middle = sp.floor((lo + hi) / 2) if support.discrete else (lo + hi) / 2
    if support.discrete:
        return [support._replace(hi=middle), support._replace(lo=middle + 1)]
    cut = [Support(middle, middle, True)] if whole else []
    return [support._replace(hi=middle), *cut, support._replace(lo=middle)]
