"""Prove that an integral or a sum converges or diverges at an end of its range, from the integrand's leading term.

The end is moved to ``T = oo``, where the integrand is compared with ``exp(g(T)) * T**p * log(T)**q``.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import sympy as sp
from sympy.core.relational import Relational

from symgeo.simplify.calculus import differentiate, with_gammas, without_hyperbolics
from symgeo.simplify.domain import Domain, Range
from symgeo.simplify.fractions import TooManyTerms
from symgeo.simplify.smoothness import is_locally_bounded
from symgeo.simplify.tidy import normal_form

T = sp.Dummy("T", positive=True)

_ZERO, _ONE = sp.S.Zero, sp.S.One
_MAX_DERIVATIVES = 3
_CONTINUOUS = (sp.sin, sp.cos, sp.atan, sp.asinh, sp.erf, sp.erfc, sp.gamma, sp.polygamma, sp.besseli)


class _Unknown(Exception):
    pass


class _Leading(NamedTuple):
    """A function is ``(factor + o(1))`` times the scale. With no factor it is only bounded by a multiple of that."""

    factor: sp.Expr | None
    exponent: sp.Expr = _ZERO
    power: sp.Expr = _ZERO
    logs: sp.Expr = _ZERO

    def __mul__(self, other: "_Leading") -> "_Leading":  # type: ignore[override]
        factor = None if self.factor is None or other.factor is None else self.factor * other.factor
        return _Leading(factor, *(a + b for a, b in zip(self[1:], other[1:], strict=True)))


_CONSTANT, _LOGARITHM, _HARMONIC = _Leading(_ONE), _Leading(_ONE, logs=_ONE), _Leading(_ONE, power=-_ONE)


def diverges(integrand: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> bool:
    """Tell whether the absolute value is proved to have an infinite integral or sum, throughout the region."""
    scales = _Scales(region)
    parts = _by_parity(integrand, x, region) if span.integer else [integrand]
    for term in (t for part in parts for t in _at_ends(part, x, span, region, drop_wave=True)):
        if term is not None and term.factor is not None and region.is_nonzero(term.factor):
            try:
                if scales.compare(term, _HARMONIC) >= 0:
                    return True
            except _Unknown:
                continue
    return False


def _by_parity(summand: sp.Expr, x: sp.Symbol, region: Domain) -> list[sp.Expr]:
    """Return the even terms and the odd ones, if their signs alternate."""
    powers = {p for p in summand.atoms(sp.Pow) if p.exp.has(x) and region.strict_sign(p.base) == -1}
    if not powers and not any(wave.has(x) and wave.has(sp.pi) for wave in summand.atoms(sp.sin, sp.cos)):
        return [summand]
    k = sp.Dummy("k", integer=True)
    plain = summand.xreplace({p: sp.Mul(sp.S.NegativeOne**p.exp, (-p.base) ** p.exp, evaluate=False) for p in powers})
    return [plain.xreplace({x: 2 * k + odd}).xreplace({k: x}) for odd in (0, 1)]


def _without_wave(integrand: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> sp.Expr:
    """Drop a factor such as sin(x), whose size has a positive mean, so that it cannot make a tail converge."""
    for factor in sp.Mul.make_args(integrand):
        wave, count = factor.as_base_exp()
        if isinstance(wave, sp.sin | sp.cos) and count.is_Integer and count > 0:
            slope = differentiate(wave.args[0], x)
            is_steady = wave.args[0].is_polynomial(x) and not slope.has(x)
            if is_steady and region.is_nonzero(sp.sin(slope) if span.integer else slope):
                return integrand / factor
    return integrand


def end_conditions(integrand: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> list[sp.Expr] | None:
    """Return expressions whose being positive proves absolute convergence at both ends, or None."""
    scales, conditions = _Scales(region), []
    for term in _at_ends(integrand, x, span, region):
        try:
            if term is None:
                return None
            exponent = normal_form(term.exponent, region)
            conditions.append(-term.power - 1 if exponent == 0 else -scales.steep(exponent).factor)  # type: ignore[operator]
        except _Unknown:
            return None
    return conditions


def convergence_conditions(integrand: sp.Expr, x: sp.Symbol, span: Range, region: Domain) -> list[sp.Expr] | None:
    """Return expressions whose being positive proves absolute convergence over the whole range, or None."""
    is_bounded = is_locally_bounded(integrand, x, region.extended({x: span}))
    return end_conditions(integrand, x, span, region) if is_bounded else None


def _at_ends(
    integrand: sp.Expr, x: sp.Symbol, span: Range, region: Domain, *, drop_wave: bool = False
) -> Iterator[_Leading | None]:
    """Yield the leading term, with the Jacobian, at each end that needs one. None stands for an unknown one."""
    integrand = without_hyperbolics(with_gammas(integrand), x).rewrite([sp.Max, sp.Min], sp.Piecewise)
    integrand = integrand.replace(
        lambda e: isinstance(e, sp.tan | sp.cot | sp.sec | sp.csc), lambda e: e.rewrite("sincos")
    )
    tail = _without_wave(integrand, x, span, region) if drop_wave else integrand
    for side, end in ((-1, span.lo), (1, span.hi)):
        if end.is_infinite or not span.integer:
            place, jacobian = (side * T, _ONE) if end.is_infinite else (end - side / T, T**-2)
            try:
                yield _Scales(region).leading((tail if end.is_infinite else integrand).xreplace({x: place}) * jacobian)
            except (_Unknown, TooManyTerms, RecursionError):
                yield None


class _Scales:
    def __init__(self, region: Domain) -> None:
        self._region = region
        self._derivatives = 0

    def compare(self, a: _Leading, b: _Leading) -> int:
        """Return 1 if the first scale outgrows the second, -1 if the second does, and 0 if they are the same."""
        exponent, power, logs = (normal_form(u - v, self._region) for u, v in zip(a[1:], b[1:], strict=True))
        return self._sign(self.steep(exponent).factor if exponent != 0 else power if power != 0 else logs)

    def steep(self, exponent: sp.Expr) -> _Leading:
        """Return the leading term of an exponent, whose scale must outgrow a logarithm."""
        term = self.leading(exponent)
        if term.factor is None or self.compare(term, _LOGARITHM) != 1:
            raise _Unknown
        return term

    def _sign(self, constant: sp.Expr | None) -> int:
        side = None if constant is None else self._region.strict_sign(constant)
        if side is None:
            raise _Unknown
        return side

    def leading(self, expr: sp.Expr) -> _Leading:
        if expr.has(sp.nan, sp.zoo, sp.oo, -sp.oo) and not expr.has(sp.Piecewise, sp.Integral, sp.Sum):
            raise _Unknown
        if not expr.has(T):
            return _Leading(expr)
        if expr == T:
            return _Leading(_ONE, power=_ONE)
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Mul:
            first, *others = map(self.leading, expr.args)
            for other in others:
                first *= other
            return first
        if expr.is_Pow and not expr.exp.has(T):
            return self._power_of(expr.base, expr.exp)
        if expr.is_Pow:
            if self._sign(self.leading(expr.base).factor) != 1:
                raise _Unknown
            return self._exponential(expr.exp * sp.log(expr.base))
        if isinstance(expr, sp.exp):
            return self._exponential(expr.exp)
        if isinstance(expr, sp.log):
            return self._logarithm(expr.args[0])
        if expr.is_Piecewise:
            return self._last_case(expr)
        if not expr.is_Function or any(argument.has(T) for argument in expr.args[:-1]):
            raise _Unknown
        return self._function(expr)

    def _sum(self, expr: sp.Expr) -> _Leading:
        best, *others = terms = [self.leading(term) for term in expr.args]
        for term in others:
            try:
                order = self.compare(term, best)
            except _Unknown:
                return math.prod(map(self._above_one, terms), start=_Leading(None))
            if order == 0:
                is_known = best.factor is not None and term.factor is not None
                best = best._replace(factor=normal_form(best.factor + term.factor, self._region) if is_known else None)  # type: ignore[operator]
            elif order == 1:
                best = term
        if best.factor != 0 or self._derivatives == _MAX_DERIVATIVES or self.compare(best, _CONSTANT) != 0:
            return best
        # The sum tends to 0, so by l'Hopital's rule it is the integral of the leading term of its derivative.
        self._derivatives += 1
        slope = self.leading(normal_form(differentiate(expr, T), self._region))
        self._derivatives -= 1
        if slope.factor is None or self.compare(slope._replace(logs=_ZERO), _HARMONIC) != -1:
            return best
        if slope.exponent == 0:
            return slope * _Leading(1 / (slope.power + 1), power=_ONE)
        return slope * self._power(self.leading(differentiate(slope.exponent, T)), -_ONE)

    def _above_one(self, term: _Leading) -> _Leading:
        """Return a scale that bounds both the term and 1, whatever the signs of the constants are."""
        exponent = _ZERO
        if term.exponent != 0:
            growth = self.leading(term.exponent)
            if growth.factor is None:
                raise _Unknown
            scale = sp.exp(growth.exponent) * T**growth.power * sp.log(T) ** growth.logs
            exponent = _ZERO if self._region.strict_sign(growth.factor) == -1 else (1 + growth.factor**2) * scale
        return _Leading(None, exponent, sp.Abs(term.power), sp.Abs(term.logs))

    def _power_of(self, base: sp.Expr, exponent: sp.Expr) -> _Leading:
        term, region = self.leading(base), self._region
        if term.factor is None and base.is_Add and all(region.sign(part) == 1 for part in (*base.args, -exponent)):
            # A sum of positive terms is at least any one of them.
            return self._power_of(min(base.args, key=sp.count_ops), exponent)._replace(factor=None)
        return self._power(term, exponent)

    def _power(self, base: _Leading, exponent: sp.Expr) -> _Leading:
        is_exact = base.factor is not None and self._region.is_nonzero(base.factor)
        if not is_exact and self._region.strict_sign(exponent) != 1:
            raise _Unknown
        return _Leading(None if base.factor is None else base.factor**exponent, *(e * exponent for e in base[1:]))

    def _exponential(self, exponent: sp.Expr) -> _Leading:
        result = _CONSTANT
        for summand in sp.Add.make_args(sp.expand_mul(exponent, deep=False)):
            weight, varying = summand.as_independent(T, as_Add=False)
            if isinstance(varying, sp.log):
                result *= self._power(self.leading(varying.args[0]), weight)
            elif (order := self.compare(term := self.leading(summand), _CONSTANT)) == 1:
                result *= _Leading(_ONE, summand)
            elif order == 0:
                result *= _Leading(None if term.factor is None else sp.exp(term.factor))
        return result

    def _logarithm(self, argument: sp.Expr) -> _Leading:
        term = self.leading(argument)
        if term.factor is None and self._region.sign(argument - 1) == 1:
            return (_LOGARITHM if term.exponent == 0 else self.steep(term.exponent))._replace(factor=None)
        if term.factor is None or self._sign(term.factor) != 1:
            raise _Unknown
        if (exponent := normal_form(term.exponent, self._region)) != 0:
            return self.steep(exponent)
        if term.power != 0 or term.logs != 0:
            return _Leading(term.power, logs=_ONE)
        return self.leading(argument - 1) if term.factor == 1 else _Leading(sp.log(term.factor))

    def _last_case(self, cases: sp.Expr) -> _Leading:
        for value, when in cases.args:
            sides = {r: self._sign(self.leading(r.lhs - r.rhs).factor) for r in when.atoms(Relational)}
            if 0 in sides.values():
                break
            if when.xreplace({relation: relation.func(side, 0) for relation, side in sides.items()}):
                return _Leading(_ZERO, -sp.exp(T)) if value == 0 else self.leading(value)
        raise _Unknown

    def _function(self, expr: sp.Expr) -> _Leading:
        u = expr.args[-1]
        term = self.leading(u)
        if isinstance(expr, sp.Abs):
            return term._replace(factor=None if term.factor is None else sp.Abs(term.factor))
        if isinstance(expr, sp.sign):
            side = None if term.factor is None else self._region.strict_sign(term.factor)
            return _Leading(sp.Integer(side) if side else None)
        if isinstance(expr, sp.loggamma):
            return self._logarithm(sp.gamma(u))
        order = self.compare(term, _CONSTANT)
        if order < 1 and isinstance(expr, _CONTINUOUS) and (order < 0 or term.factor is not None):
            limit = _ZERO if order < 0 else term.factor
            if not isinstance(expr, sp.gamma | sp.polygamma | sp.besseli) or self._sign(limit) == 1:
                value = expr.func(*expr.args[:-1], limit)
                return _Leading(value) if value != 0 else self._near_zero(expr, limit)
        side = self._region.strict_sign(term.factor) if order == 1 and term.factor is not None else None
        if isinstance(expr, sp.gamma) and side == 1:
            return self.leading(sp.sqrt(2 * sp.pi)) * self._exponential(u * sp.log(u) - sp.log(u) / 2 - u)
        if isinstance(expr, sp.erfc) and side == 1:
            return self.leading(sp.exp(-(u**2)) / (u * sp.sqrt(sp.pi)))
        if isinstance(expr, sp.erf | sp.erfc | sp.atan) and side:
            return _Leading(expr.func(side * sp.oo))
        if isinstance(expr, sp.sin | sp.cos | sp.erf | sp.erfc | sp.atan):
            return _Leading(None)
        raise _Unknown

    def _near_zero(self, function: sp.Expr, zero: sp.Expr) -> _Leading:
        """Return the leading term of an analytic function whose argument tends to one of its zeros."""
        slope = differentiate(function.func(*function.args[:-1], T), T).xreplace({T: zero})
        return _Leading(slope) * self.leading(function.args[-1] - zero)
