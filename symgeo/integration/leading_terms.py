"""The leading term of a function as ``T`` grows: a factor times the scale ``exp(g(T)) * T**p * log(T)**q``."""

import math
from contextlib import suppress
from typing import NamedTuple

import sympy as sp
from sympy.core.relational import Relational

from symgeo.functions.table import BOUNDED
from symgeo.integration.equivalents import AT_A_LARGE_ORDER, AT_A_LIMIT, T, Undecided
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.domain import Domain
from symgeo.simplify.partial import PartialDerivative
from symgeo.simplify.smoothness import is_continuous_where_finite, singularities
from symgeo.simplify.tidy import normal_form, size

_ANY = sp.Dummy(real=True)
_ZERO, _ONE = sp.S.Zero, sp.S.One
_MAX_DEPTH, _MAX_DIFFERENTIATED = 4, 3_000  # nested derivatives, and the size of all that is differentiated
_TINY = sp.Rational(1, 10**30)
_BOUNDED = (*BOUNDED, sp.asin, sp.acos, sp.atan2)  # where they are real
_STEPPED = (sp.floor, sp.ceiling, sp.frac, sp.Mod, sp.sign, sp.Heaviside, sp.Piecewise)
_SELF_SIMILAR = (sp.gamma, sp.loggamma, sp.polygamma, sp.besseli, sp.besselk)  # their derivatives are no simpler


class Leading(NamedTuple):
    """A function is ``(factor + o(1))`` times the scale. With no factor it is only bounded by a multiple of that."""

    factor: sp.Expr | None
    exponent: sp.Expr = _ZERO
    power: sp.Expr = _ZERO
    logs: sp.Expr = _ZERO

    def __mul__(self, other: "Leading") -> "Leading":  # type: ignore[override]
        factor = None if self.factor is None or other.factor is None else self.factor * other.factor
        return Leading(factor, *(a + b for a, b in zip(self[1:], other[1:], strict=True)))

    @property
    def scale(self) -> sp.Expr:
        return sp.exp(self.exponent) * T**self.power * sp.log(T) ** self.logs

    @property
    def bound(self) -> "Leading":
        return self._replace(factor=None)


CONSTANT, HARMONIC, _LOGARITHM = Leading(_ONE), Leading(_ONE, power=-_ONE), Leading(_ONE, logs=_ONE)


class Scales:
    """Leading terms that hold at each point of a region. Every method may raise `Undecided`."""

    def __init__(self, region: Domain) -> None:
        self._region = region
        self._depth = self._differentiated = 0
        self._known: dict[sp.Expr, Leading] = {}

    def compare(self, a: Leading, b: Leading) -> int:
        """Return 1 if the first scale outgrows the second, -1 if the second does, and 0 if they are the same."""
        exponent, power, logs = (normal_form(u - v, self._region) for u, v in zip(a[1:], b[1:], strict=True))
        return self._sign(self.steep(exponent).factor if exponent != 0 else power if power != 0 else logs)

    def steep(self, exponent: sp.Expr) -> Leading:
        """Return the leading term of an exponent, whose scale must outgrow a logarithm."""
        term = self.leading(exponent)
        if term.factor in (None, 0) or self.compare(term, _LOGARITHM) != 1:
            raise Undecided
        return term

    def leading(self, expr: sp.Expr) -> Leading:
        if expr not in self._known:
            self._known[expr] = self._leading(expr)
        return self._known[expr]

    def _leading(self, expr: sp.Expr) -> Leading:
        if expr.has(sp.nan, sp.zoo, sp.oo, -sp.oo) and not expr.has(sp.Piecewise, sp.Integral, sp.Sum):
            raise Undecided
        if not expr.has(T):
            return Leading(expr, -sp.exp(T) if expr == 0 else _ZERO)
        if expr == T:
            return Leading(_ONE, power=_ONE)
        if expr.is_Add:
            return self._sum(expr)
        if expr.is_Mul:
            return math.prod(map(self.leading, expr.args), start=CONSTANT)
        if expr.is_Pow and not expr.exp.has(T):
            return self._power_of(expr.base, expr.exp)
        if expr.is_Pow:
            side = self._sign(self.leading(expr.base).factor) or 1
            modulus = self._exponential(expr.exp * sp.log(side * expr.base))
            return modulus if side == 1 else modulus.bound
        if isinstance(expr, sp.exp):
            return self._exponential(expr.exp)
        if isinstance(expr, sp.log):
            return self._logarithm(expr.args[0])
        if expr.is_Piecewise:
            return self._last_case(expr)
        if isinstance(expr, PartialDerivative):
            return self._derivative_in_the_order(expr)
        if expr.func in AT_A_LARGE_ORDER and not expr.args[1].has(T) and self._limit(expr.args[0]) is sp.oo:
            return self.leading(AT_A_LARGE_ORDER[expr.func](*expr.args))
        if isinstance(expr, sp.Mod):
            return self.leading(expr.args[1]).bound
        if expr.is_Function and not any(argument.has(T) for argument in expr.args[:-1]):
            return self._function(expr)
        if isinstance(expr, _BOUNDED):
            return CONSTANT.bound
        raise Undecided

    def _sign(self, constant: sp.Expr | None) -> int:
        side = None if constant is None else self._region.strict_sign(constant)
        if side is None:
            raise Undecided
        return side

    def _limit(self, expr: sp.Expr) -> sp.Expr | None:
        """Return the limit, which may be infinite, or None if only a bound is known."""
        term = self.leading(expr)
        if (order := self.compare(term, CONSTANT)) < 1:
            return _ZERO if order else term.factor
        side = None if term.factor is None else self._region.strict_sign(term.factor)
        return side * sp.oo if side else None

    def _sum(self, expr: sp.Expr) -> Leading:
        best = self._largest([self.leading(term) for term in expr.args])
        if best.factor != 0 or (expr.has(*_SELF_SIMILAR) and best[1:] != CONSTANT[1:]):
            return best
        # The leading terms cancel.
        logarithm = sp.Dummy()
        apart = expr.xreplace({log: self._with_log_of_t(log) for log in expr.atoms(sp.log)}).xreplace(
            {sp.log(T): logarithm}
        )
        if apart.has(logarithm) and apart.is_polynomial(logarithm):
            coefficients = sp.collect(
                sp.expand(apart, power_base=False, power_exp=False, log=False), logarithm, evaluate=False
            )
            return self._largest(
                [self.leading(c * m.xreplace({logarithm: sp.log(T)})) for m, c in coefficients.items()]
            )
        for scale in dict.fromkeys((_ONE, best.scale)) if self.compare(best, CONSTANT) < 1 else (best.scale,):
            with suppress(Undecided):
                rest = self._from_slope(sp.Add(*(term / scale for term in expr.args)), _ZERO)
                if rest.factor != 0:
                    return rest * self.leading(scale)
        return best

    def _with_log_of_t(self, log: sp.Expr) -> sp.Expr:
        """Write ``log(c*T**p + ...)`` as ``log(c) + p*log(T)`` and a logarithm that tends to 0."""
        term = self.leading(inside := log.args[0])
        if (
            term.factor is None
            or term.power == 0
            or (term.exponent, term.logs) != (0, 0)
            or self._sign(term.factor) != 1
        ):
            return log
        return sp.log(term.factor) + term.power * sp.log(T) + sp.log(sp.expand_mul(inside / (term.factor * term.scale)))

    def _largest(self, terms: list[Leading]) -> Leading:
        """Return the leading term of a sum of these."""
        best = terms[0]
        for term in terms[1:]:
            try:
                order = self.compare(term, best)
            except Undecided:
                return math.prod(map(self._above_one, terms), start=CONSTANT.bound)
            if order == 1:
                best = term
            elif order == 0 and best.factor is not None and term.factor is not None:
                best = best._replace(factor=normal_form(best.factor + term.factor, self._region))
            elif order == 0:
                best = best.bound
        return best

    def _above_one(self, term: Leading) -> Leading:
        """Return a scale that bounds both the term and 1, whatever the signs of the constants are."""
        exponent = _ZERO
        if term.exponent != 0:
            growth = self.leading(term.exponent)
            if growth.factor is None:
                raise Undecided
            exponent = _ZERO if self._region.strict_sign(growth.factor) == -1 else (1 + growth.factor**2) * growth.scale
        return Leading(None, exponent, sp.Abs(term.power), sp.Abs(term.logs))

    def _from_slope(self, expr: sp.Expr, limit: sp.Expr | None) -> Leading:
        """By l'Hopital's rule, a function that tends to 0 or to infinity is like the integral of its slope's term.

        ``limit`` is the limit, provided that there is a finite one.
        """
        self._differentiated += size(expr)
        if self._depth == _MAX_DEPTH or self._differentiated > _MAX_DIFFERENTIATED or expr.has(*_STEPPED):
            raise Undecided
        self._depth += 1
        try:
            slope = self.leading(normal_form(differentiate(expr, T), self._region))
        finally:
            self._depth -= 1
        if normal_form(slope.exponent, self._region) != 0:
            self.steep(slope.exponent)
            integral = slope * self._power_of(differentiate(slope.exponent, T), -_ONE)
        elif self._sign(slope.power + 1):
            integral = slope * Leading(1 / (slope.power + 1), power=_ONE)
        elif self._sign(slope.logs + 1):
            integral = slope * Leading(1 / (slope.logs + 1), power=_ONE, logs=_ONE)
        else:
            raise Undecided
        if self.compare(integral, CONSTANT) == -1:
            return integral if limit == 0 else Leading(limit)
        if limit == 0:
            raise Undecided
        return integral

    def _power_of(self, base: sp.Expr, exponent: sp.Expr) -> Leading:
        term, region = self.leading(base), self._region
        is_exact = term.factor is not None and region.is_nonzero(term.factor)
        if is_exact or region.strict_sign(exponent) == 1:
            return Leading(None if term.factor is None else term.factor**exponent, *(e * exponent for e in term[1:]))
        if region.sign(exponent) != -1:
            raise Undecided
        return self._power_of(self._lower_bound(base), exponent).bound

    def _lower_bound(self, expr: sp.Expr) -> sp.Expr:
        """Return a positive function with a known leading term a multiple of which lies below the expression."""
        region = self._region
        if (factor := self.leading(expr).factor) is not None and region.strict_sign(factor) == 1:
            return expr
        if region.sign(expr - _TINY) == 1:
            return _ONE
        if isinstance(expr, sp.exp):
            return 1 / self.leading(1 / expr).scale
        if expr.is_Mul:
            return sp.Mul(*map(self._lower_bound, expr.args))
        if expr.is_Add and all(region.sign(term) == 1 for term in expr.args):
            return self._lower_bound(min(expr.args, key=sp.count_ops))
        raise Undecided

    def _exponential(self, exponent: sp.Expr) -> Leading:
        result = CONSTANT
        for summand in sp.Add.make_args(sp.expand_mul(exponent, deep=False)):
            weight, varying = summand.as_independent(T, as_Add=False)
            if isinstance(varying, sp.log):
                result *= self._power_of(varying.args[0], weight)
            elif (order := self.compare(term := self.leading(summand), CONSTANT)) == 0:
                result *= Leading(None if term.factor is None else sp.exp(term.factor))
            elif order == 1:
                result *= self._growing(summand)
        return result

    def _growing(self, exponent: sp.Expr) -> Leading:
        """Take the power of T out of a logarithm in an exponent, so that those of T**T and (T + 1)**-T cancel."""
        for log in (f for f in sp.Mul.make_args(exponent) if isinstance(f, sp.log)):
            if (parts := self._with_log_of_t(log)) != log:
                return self._exponential(sp.Add(*(exponent / log * part for part in sp.Add.make_args(parts))))
        return Leading(_ONE, exponent)

    def _logarithm(self, argument: sp.Expr) -> Leading:
        term = self.leading(argument)
        if term.factor is None:
            sides = (self._logarithm(e).bound for e in (term.scale, self._lower_bound(argument)) if e.has(T))
            return self._largest([CONSTANT.bound, *sides])
        if self._sign(term.factor) != 1:
            raise Undecided
        if (exponent := normal_form(term.exponent, self._region)) != 0:
            return self.steep(exponent)
        if term.power != 0:
            return Leading(term.power, logs=_ONE)
        if term.logs != 0:
            return Leading(None, logs=_TINY)
        return self.leading(argument - 1) if term.factor == 1 else Leading(sp.log(term.factor))

    def _last_case(self, cases: sp.Expr) -> Leading:
        """Return the term of the case that holds in the end, or a bound on all the cases that may."""
        possible = []
        for value, when in cases.args:
            holds = when.xreplace({relation: self._in_the_end(relation) for relation in when.atoms(Relational)})
            if holds is not sp.false:
                possible.append(self.leading(value))
            if holds is sp.true:
                break
        if not possible:
            raise Undecided
        return possible[0] if len(possible) == 1 else self._largest([term.bound for term in possible])

    def _in_the_end(self, relation: Relational) -> sp.Basic:
        try:
            side = self._sign(self.leading(relation.lhs - relation.rhs).factor)
        except Undecided:
            return relation
        return relation.func(side, 0) if side else relation

    def _derivative_in_the_order(self, expr: PartialDerivative) -> Leading:
        """Each derivative of a Bessel function or an incomplete gamma function in its order costs a logarithm."""
        if expr.function.func not in AT_A_LARGE_ORDER or expr.orders[-1]:
            raise Undecided
        logs = sum(sp.log(argument) ** 2 for argument in expr.point if argument.has(T))
        return self.leading(expr.function * (1 + logs) ** expr.orders[0]).bound

    def _staircase(self, expr: sp.Expr, limit: sp.Expr | None) -> Leading:
        if limit is None or not limit.is_Rational:
            return self._largest([self.leading(expr.args[0]), CONSTANT.bound])
        if not (side := self._sign(self.leading(expr.args[0] - limit).factor)):
            return CONSTANT.bound
        return self.leading(expr.func(limit + sp.Rational(side, 2 * limit.q)))

    def _function(self, expr: sp.Expr) -> Leading:
        *orders, u = expr.args
        if isinstance(expr, sp.loggamma):
            return self._logarithm(sp.gamma(u))
        if isinstance(expr, sp.Abs | sp.sign):
            term = self.leading(u)
            if isinstance(expr, sp.Abs):
                return term.bound if term.factor is None else term._replace(factor=sp.Abs(term.factor))
            side = None if term.factor is None else self._region.strict_sign(term.factor)
            return Leading(sp.Integer(side) if side else None)
        try:
            limit = self._limit(u)
        except Undecided:
            limit = None
        if isinstance(expr, sp.floor | sp.ceiling):
            return self._staircase(expr, limit)
        if (
            limit is None
            or not is_continuous_where_finite(expr)
            or (limit.is_infinite and isinstance(expr, sp.sin | sp.cos))
        ):
            is_entire = not singularities(expr.func(*orders, _ANY), self._region)
            if isinstance(expr, _BOUNDED) or (is_entire and self.compare(self.leading(u), CONSTANT) < 1):
                return CONSTANT.bound
            raise Undecided
        if isinstance(expr, _SELF_SIMILAR) and self._sign(limit) == -1:
            raise Undecided
        if (equivalent := AT_A_LIMIT.get((expr.func, limit))) is not None:
            return self.leading(equivalent(*expr.args))
        value = expr.func(*orders, limit)
        loci = (locus.xreplace({_ANY: limit}) for locus, _ in singularities(expr.func(*orders, _ANY), self._region))
        if value != 0 and limit.is_finite and all(map(self._region.is_nonzero, loci)):
            return Leading(value)
        return self._from_slope(expr, None if value.has(sp.oo, -sp.oo, sp.zoo, sp.nan) else value)
