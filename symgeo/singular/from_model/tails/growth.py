"""The leading behaviour of an expression as one variable tends to infinity, uniformly in its other symbols.

Only leading terms are followed, with intervals for their coefficients. Where they cancel, little can be proved.
"""

from collections.abc import Iterable
from functools import reduce
from typing import NamedTuple

import sympy as sp
from flint import arb

from symgeo.algebra.flint_precision import precision
from symgeo.functions.symbolic import erfc
from symgeo.functions.table import BOUNDED, BY_CLASS
from symgeo.integration.support import Support
from symgeo.simplify.calculus import gamma_form
from symgeo.singular.from_model.intervals import Modulus, Span
from symgeo.singular.from_model.spans import Spans

Scale = tuple[sp.Rational, sp.Rational, sp.Rational]

MOMENTS = 2**40
"""The order up to which moments are proved finite. It must exceed the orders to which the generators vanish."""

_CONSTANT: Scale = (sp.S.Zero, sp.S.Zero, sp.S.Zero)
_LOGARITHM: Scale = (sp.S.Zero, sp.S.One, sp.S.Zero)
_ZERO, _ONE, _FRACTION = Span.of(0), Span.of(1), Span.of(0, 1)
_LARGE = sp.Integer(2) ** 64
_SLIGHT = Span.of(-(arb(2) ** -200), arb(2) ** -200)


class NoBound(Exception):
    """The rules do not prove the bound that was asked for."""


class _Growth(NamedTuple):
    """``(size + o(1)) * t**p * log(t)**q * log(log(t))**r``, times ``exp(exponent)`` if there is one."""

    size: Span
    scale: Scale = _CONSTANT
    exponent: "_Growth | None" = None

    def times(self, factor: Span) -> "_Growth":
        return self._replace(size=self.size * factor)


def falls_like_a_logarithm(
    expr: sp.Expr, t: sp.Symbol, sizes: Iterable[sp.Expr] = (), others: Spans | None = None
) -> bool:
    """Tell whether ``expr + MOMENTS*log|size|`` is proved to stay below ``-c*log(t)`` for large t, with c > 0.

    That is for each of the sizes, for a size of 1, and for all values that ``others`` gives to the other symbols.
    """
    with precision():
        rates = _Rates(t, others or Spans({}))
        try:
            mass = rates.of(sp.Add(*(rates.by_stirling(term) for term in sp.Add.make_args(expr))))
            logs = (_log_of_scale(rates.of(size)).times(Span.of(MOMENTS)) for size in sizes)
            return _falls(mass) and all(_falls(_plus(mass, log)) for log in logs)
        except NoBound:
            return False


def outgrows(larger: sp.Expr, smaller: sp.Expr, t: sp.Symbol) -> bool:
    """Tell whether ``smaller/larger`` is proved to tend to 0."""
    with precision():
        rates = _Rates(t, Spans({}))
        try:
            return rates.of(larger).size.is_clear_of_zero and _compare(rates.of(larger), rates.of(smaller)) == 1
        except NoBound:
            return False


def _falls(growth: _Growth) -> bool:
    return growth.size.hi < 0 and _compare(growth, _Growth(_ONE, _LOGARITHM)) in (0, 1)


class _Rates:
    def __init__(self, t: sp.Symbol, others: Spans) -> None:
        self._t, self._known = t, dict[sp.Expr, _Growth]()
        self._spans = Spans({t: Support(_LARGE, sp.oo)}, others.balls, others.given)

    def by_stirling(self, term: sp.Expr) -> sp.Expr:
        """Return a term up to O(1), with multiples of t*log(t) in plain sight, since those often cancel."""
        t = self._t
        for node in sp.Mul.make_args(term):
            if isinstance(node, sp.loggamma | sp.log) and (line := self._line(node.args[0])):
                (a, b), multiple = line, term / node
                if isinstance(node, sp.loggamma) and not multiple.has(t):
                    return sp.expand_mul(multiple * ((a * t + b - sp.S.Half) * sp.log(t) + a * t * (sp.log(a) - 1)))
                if isinstance(node, sp.log) and self._line(multiple, rising=False):
                    return sp.expand_mul(multiple * (sp.log(t) + sp.log(a)))
        return term

    def _line(self, expr: sp.Expr, *, rising: bool = True) -> tuple[sp.Expr, sp.Expr] | None:
        if not expr.is_polynomial(self._t) or (slope := expr.diff(self._t)).has(self._t):
            return None
        return (slope, expr.xreplace({self._t: sp.S.Zero})) if not rising or self._spans(slope).lo > 0 else None

    def of(self, expr: sp.Expr) -> _Growth:
        if expr not in self._known:
            try:
                growth = self._leading(expr)
            except NoBound:
                growth = _constant(self._spans(expr))
            if not growth.size.is_clear_of_zero and _trend(growth) != -1 and self._spans(expr).is_finite:
                growth = growth if _trend(growth) == 0 else _constant(self._spans(expr))
            self._known[expr] = growth
        return self._known[expr]

    def _leading(self, expr: sp.Expr) -> _Growth:
        t = self._t
        if expr == t:
            return _Growth(_ONE, (sp.S.One, sp.S.Zero, sp.S.Zero))
        if not expr.has(t):
            return _constant(self._spans(expr))
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Mul:
            return reduce(_times, map(self.of, expr.args))
        if expr.is_Pow and expr.exp.is_Rational:
            return _power(self.of(expr.base), expr.exp)
        if expr.is_Pow:
            return _exp(_times(self.of(expr.exp), self._logarithm(expr.base)))
        if isinstance(expr, sp.log):
            return self._logarithm(expr.args[0])
        if (formula := gamma_form(expr)) is not None:
            return self.of(formula)
        if not expr.is_Function or expr.is_Piecewise or any(argument.has(t) for argument in expr.args[:-1]):
            raise NoBound
        return self._call(expr, self.of(expr.args[-1]))

    def _sum(self, total: sp.Expr) -> _Growth:
        growth = reduce(_plus, map(self.of, total.args))
        if growth.size.is_clear_of_zero or _trend(growth) != 0:
            return growth
        if total.is_rational_function(self._t) and (expanded := sp.expand(total)) != total:
            return self.of(expanded)
        constant, rest = total.as_independent(self._t, as_Add=True)
        gap = self._less_one(-rest / constant) if self._spans(constant).is_clear_of_zero else None
        return growth if gap is None else gap.times(self._spans(-constant))

    def _less_one(self, expr: sp.Expr) -> _Growth | None:
        """Return the growth of ``expr - 1``, if the form of the expression shows that this tends to 0."""
        gap = None
        if isinstance(expr, sp.exp):
            gap = self.of(expr.exp)
        elif expr.is_Add and expr.as_independent(self._t, as_Add=True)[0] == 1:
            gap = self.of(expr - 1)
        elif expr.is_Pow and (inner := self._less_one(expr.base)):
            gap = _times(self.of(expr.exp), inner)
        elif expr.is_Mul and all(gaps := [self._less_one(factor) for factor in expr.args]):
            gap = reduce(_plus, filter(None, gaps))
        return gap if gap and _trend(gap) == -1 else None

    def _logarithm(self, expr: sp.Expr) -> _Growth:
        if gap := self._less_one(expr):
            return gap
        growth = self.of(expr)
        if growth.size.lo > 0:
            return _plus(_log_of_scale(growth), _Growth(growth.size.log()))
        if self._spans(expr).lo > 0 and _trend(growth) == 1:
            return _log_of_scale(growth).times(_FRACTION)
        raise NoBound

    def _call(self, call: sp.Expr, inner: _Growth) -> _Growth:
        if isinstance(call, sp.exp):
            return _exp(inner)
        if isinstance(call, sp.Abs | Modulus):
            return inner._replace(size=abs(inner.size))
        trend = _trend(inner)
        if trend == -1 and isinstance(call, sp.sin | sp.tanh | sp.sinh | sp.atan | sp.asinh):  # slope 1 at 0
            return inner
        if trend == -1 and isinstance(call, sp.gamma | sp.loggamma):
            return self.of(1 / call.args[0] if isinstance(call, sp.gamma) else -sp.log(call.args[0]))
        if trend == -1 and isinstance(call, sp.besseli) and self._spans(call.order).lo > -1:
            return self.of((call.argument / 2) ** call.order / sp.gamma(call.order + 1))
        if trend in (-1, 0):
            limit = self._spans.symbol((inner.size if trend == 0 else _ZERO) + _SLIGHT)
            return _constant(self._spans(call.func(*call.args[:-1], limit)))
        if trend is None:
            raise NoBound
        return self._at_infinity(call, inner)

    def _at_infinity(self, call: sp.Expr, inner: _Growth) -> _Growth:
        """The argument has an unbounded scale. It tends to infinity only if its size is clear of zero."""
        side, modulus = inner.size.side * inner.size.is_clear_of_zero, inner._replace(size=abs(inner.size))
        if isinstance(call, sp.erfc | erfc):
            positive = inner._replace(size=inner.size.maximum(_ZERO))
            return _Growth(Span.of(2)) if side < 0 else _exp(_times(positive, positive).times(-_ONE))
        if isinstance(call, sp.cosh) or (isinstance(call, sp.besseli) and (call.order == 0 or side > 0)):
            return _exp(modulus)
        if isinstance(call, sp.sech) or (isinstance(call, sp.besselk) and side > 0):
            return _exp(modulus.times(-_ONE))
        if isinstance(call, sp.sinh):
            return _exp(modulus).times(Span.of(side) if side else Span.of(-1, 1))
        if isinstance(call, sp.asinh):
            return _log_of_scale(inner).times(Span.of(side) if side else Span.of(-1, 1))
        if side and call.func in BOUNDED and (BY_CLASS[call.func].direction or isinstance(call, sp.sign)):
            return _Growth(self._spans(call.func(side * sp.oo)))
        if side > 0 and isinstance(call, sp.loggamma | sp.gamma):
            stirling = _times(inner, _log_of_scale(inner))
            return _exp(stirling) if isinstance(call, sp.gamma) else stirling
        raise NoBound


def _constant(size: Span) -> _Growth:
    if not size.is_finite:
        raise NoBound
    return _Growth(size)


def _trend(growth: _Growth) -> int | None:
    return _compare(growth, _Growth(_ONE))


def _compare(left: _Growth, right: _Growth) -> int | None:
    """Return 1, 0 or -1 as the first scale is larger than the second, the same, or smaller; None if that varies."""
    if left.exponent is None and right.exponent is None:
        return 0 if left.scale == right.scale else 1 if left.scale > right.scale else -1
    gap = _plus(_log_of_scale(left), _log_of_scale(right).times(-_ONE))
    return gap.size.side if gap.size.is_clear_of_zero and _trend(gap) == 1 else None


def _plus(left: _Growth, right: _Growth) -> _Growth:
    order = _compare(left, right)
    if order is not None:
        return left._replace(size=left.size + right.size) if order == 0 else left if order > 0 else right
    # Either term may be the larger, so the sum is a bounded multiple of the larger exponential.
    size = left.size | right.size | (left.size + right.size)
    return _Growth(size, exponent=_maximum(_log_of_scale(left), _log_of_scale(right)))


def _maximum(left: _Growth, right: _Growth) -> _Growth:
    order = _compare(left, right)
    if order is None:
        return _plus(left.times(_FRACTION), right.times(_FRACTION))
    larger, smaller = (left, right) if order >= 0 else (right, left)
    return larger._replace(size=larger.size.maximum(_ZERO if order else smaller.size))


def _times(left: _Growth, right: _Growth) -> _Growth:
    exponents = [growth.exponent for growth in (left, right) if growth.exponent is not None]
    (p, q, r), (dp, dq, dr) = left.scale, right.scale
    return _Growth(left.size * right.size, (p + dp, q + dq, r + dr), reduce(_plus, exponents) if exponents else None)


def _power(base: _Growth, power: sp.Rational) -> _Growth:
    k, (p, q, r) = _number(power), base.scale
    size = base.size.power(int(power)) if power.is_Integer else base.size.real_power(k)
    return _Growth(_constant(size).size, (p * power, q * power, r * power), base.exponent and base.exponent.times(k))


def _exp(growth: _Growth) -> _Growth:
    trend = _trend(growth)
    return _Growth(_ONE, exponent=growth) if trend in (1, None) else _Growth(_ONE if trend else growth.size.exp())


def _log_of_scale(growth: _Growth) -> _Growth:
    """Return the growth of the logarithm, with the size left out."""
    (p, q, r), zero, one = growth.scale, sp.S.Zero, sp.S.One
    if p != 0 or q != 0:
        own = _Growth(_number(p), _LOGARITHM) if p != 0 else _Growth(_number(q), (zero, zero, one))
    elif r != 0:
        own = _Growth(_ZERO, (zero, zero, one))
    else:
        return growth.exponent or _Growth(_ZERO)
    return own if growth.exponent is None else _plus(growth.exponent, own)


def _number(value: sp.Rational) -> Span:
    return Span.of(arb(int(value.p)) / int(value.q))
