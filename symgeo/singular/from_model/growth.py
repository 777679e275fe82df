"""The leading behaviour of an expression as one variable tends to infinity.

Only leading terms are followed, so where they cancel the answer is "unknown". That is quick, and never wrong.
"""

from functools import reduce
from typing import NamedTuple

import sympy as sp
from flint import arb
from sympy.core.relational import Relational

from symgeo.algebra.balls import Balls, is_nonzero, precision
from symgeo.simplify.calculus import gamma_form

Scale = tuple[sp.Expr, sp.Expr, sp.Expr]

_CONSTANT: Scale = (sp.S.Zero, sp.S.Zero, sp.S.Zero)
_LOGARITHM: Scale = (sp.S.Zero, sp.S.One, sp.S.Zero)
_ARGUMENT = sp.Dummy()


class _Unknown(Exception):
    """The leading terms do not decide."""


class _Growth(NamedTuple):
    """``(size + o(1)) * t**p * log(t)**q * log(log(t))**r``, times ``exp(exponent)`` if there is one.

    An exponent is known only to leading order, and then only the sign of ``size`` counts.
    """

    size: arb
    scale: Scale = _CONSTANT
    exponent: "_Growth | None" = None

    def times(self, factor: arb | int) -> "_Growth":
        return self._replace(size=self.size * factor)


def falls_like_a_logarithm(expr: sp.Expr, t: sp.Symbol) -> bool:
    """Tell whether the expression is proved to stay below ``-c*log(t)`` for some c > 0 and all large t."""
    with precision(128):
        try:
            growth = _of(expr, t)
            return bool(growth.size < 0) and _compare(growth, _Growth(arb(1), _LOGARITHM)) >= 0
        except _Unknown:
            return False


def is_finally_zero(expr: sp.Expr, t: sp.Symbol) -> bool:
    """Tell whether the expression's branch for all large t is proved to be 0."""
    with precision(128):
        try:
            return bool(_last_branch(expr, t) == 0)
        except _Unknown:
            return False


def _of(expr: sp.Expr, t: sp.Symbol) -> _Growth:
    if expr == t:
        return _Growth(arb(1), (sp.S.One, sp.S.Zero, sp.S.Zero))
    if not expr.has(t):
        return _Growth(_finite(Balls({})(expr)))
    if expr.is_Add or expr.is_Mul:
        return reduce(_plus if expr.is_Add else _times, (_of(part, t) for part in expr.args))
    if expr.is_Pow and not expr.exp.has(t):
        return _power(_of(expr.base, t), expr.exp)
    if expr.is_Pow:
        return _exp(_times(_of(expr.exp, t), _log(_of(expr.base, t))))
    if expr.is_Piecewise:
        return _of(_last_branch(expr, t), t)
    if (formula := gamma_form(expr)) is not None:
        return _of(formula, t)
    if not expr.is_Function or any(argument.has(t) for argument in expr.args[:-1]):
        raise _Unknown
    return _of_function(expr, _of(expr.args[-1], t))


def _of_function(expr: sp.Expr, inner: _Growth) -> _Growth:
    if isinstance(expr, sp.exp | sp.log):
        return _exp(inner) if isinstance(expr, sp.exp) else _log(inner)
    if isinstance(expr, sp.Abs):
        return inner._replace(size=abs(inner.size))
    trend = _trend(inner)
    if trend < 0 and isinstance(expr, sp.sin | sp.tanh | sp.sinh | sp.atan):
        return inner
    if trend <= 0:
        outer = expr.func(*expr.args[:-1], _ARGUMENT)
        return _Growth(_finite(Balls({}, {_ARGUMENT: arb(0) if trend else inner.size})(outer)))
    if isinstance(expr, sp.sin | sp.cos):
        return _Growth(arb(0, 1))
    side = 1 if _nonzero(inner.size) > 0 else -1
    if isinstance(expr, sp.tanh | sp.erf | sp.sign | sp.atan):
        return _Growth(side * (arb.pi() / 2 if isinstance(expr, sp.atan) else arb(1)))
    if isinstance(expr, sp.erfc):
        return _exp(_times(inner, inner).times(-1)) if side > 0 else _Growth(arb(2))
    if isinstance(expr, sp.cosh | sp.sech):
        return _exp(inner.times(side if isinstance(expr, sp.cosh) else -side))
    if side > 0 and isinstance(expr, sp.sinh | sp.besseli | sp.besselk):
        return _exp(inner.times(-1 if isinstance(expr, sp.besselk) else 1))
    if side > 0 and isinstance(expr, sp.loggamma | sp.gamma):
        stirling = _times(inner, _log(inner))
        return _exp(stirling) if isinstance(expr, sp.gamma) else stirling
    raise _Unknown


def _last_branch(expr: sp.Piecewise, t: sp.Symbol) -> sp.Expr:
    sides = {r: _nonzero(_of(r.lhs - r.rhs, t).size) > 0 for r in expr.atoms(Relational)}
    return expr.xreplace({relation: relation.func(1 if above else -1, 0) for relation, above in sides.items()})


def _finite(ball: arb) -> arb:
    if not ball.is_finite():
        raise _Unknown
    return ball


def _nonzero(ball: arb) -> arb:
    if not is_nonzero(ball):
        raise _Unknown
    return ball


def _trend(growth: _Growth) -> int:
    return _compare(growth, _Growth(arb(1)))


def _compare(left: _Growth, right: _Growth) -> int:
    """Return 1, 0 or -1 as the first scale is larger than the second, the same, or smaller."""
    if left.exponent is None and right.exponent is None:
        return 0 if left.scale == right.scale else 1 if left.scale > right.scale else -1
    gap = _plus(_log(left._replace(size=arb(1))), _log(right._replace(size=arb(1))).times(-1))
    return 1 if _nonzero(gap.size) > 0 else -1


def _plus(left: _Growth, right: _Growth) -> _Growth:
    if left.exponent is not None and right.exponent is not None and left.size * right.size > 0:
        try:
            _compare(left, right)
        except _Unknown:  # two of one sign, whose exponents agree to leading order
            if _compare(left.exponent, right.exponent) == 0:
                size = left.exponent.size.max(right.exponent.size)
                return left._replace(exponent=left.exponent._replace(size=size))
    order = _compare(left, right)
    return left._replace(size=left.size + right.size) if order == 0 else left if order > 0 else right


def _times(left: _Growth, right: _Growth) -> _Growth:
    exponents = [growth.exponent for growth in (left, right) if growth.exponent is not None]
    (p, q, r), (dp, dq, dr) = left.scale, right.scale
    return _Growth(left.size * right.size, (p + dp, q + dq, r + dr), reduce(_plus, exponents) if exponents else None)


def _power(base: _Growth, power: sp.Expr) -> _Growth:
    k, (p, q, r) = Balls({})(power), base.scale
    size = _finite(base.size ** (int(power) if power.is_Integer else k))
    return _Growth(size, (p * power, q * power, r * power), base.exponent and base.exponent.times(k))


def _exp(growth: _Growth) -> _Growth:
    trend = _trend(growth)
    return _Growth(arb(1), exponent=growth) if trend > 0 else _Growth(arb(1) if trend else growth.size.exp())


def _log(growth: _Growth) -> _Growth:
    if not growth.size > 0:
        raise _Unknown
    (p, q, r), zero, one = growth.scale, sp.S.Zero, sp.S.One
    if p != 0 or q != 0:
        own = _Growth(Balls({})(p), _LOGARITHM) if p != 0 else _Growth(Balls({})(q), (zero, zero, one))
    else:
        own = _Growth(growth.size.log()) if r == 0 else _Growth(arb(0), (zero, zero, one))
    return own if growth.exponent is None else _plus(growth.exponent, own)
