"""Bound the derivatives of all orders in the parameters, by the form of an expression.

The bounds hold up to a constant and a power of ``1 + size``, for the largest of a set of sizes. A size that is proved
finite, such as ``1/u``, also shows that the expression is analytic on the whole box of parameters.
"""

import sympy as sp

from symgeo.functions.symbolic import erfc
from symgeo.functions.table import analytic_margin
from symgeo.singular.from_model.generators.inner_expressions import depends
from symgeo.singular.from_model.intervals import Modulus
from symgeo.singular.from_model.spans import Spans
from symgeo.singular.from_model.tails.growth import NoBound
from symgeo.singular.from_model.tails.quadratics import is_positive_quadratic
from symgeo.singular.from_model.true_point import TruePoint

_WAVES = (sp.sin, sp.cos)
_SATURATING = (sp.tanh, sp.sech, sp.atan, sp.erf, sp.asinh)  # z**k times the k-th derivative is bounded
_LIKE_EXPONENTIALS = (sp.exp, sp.cosh, erfc, sp.gamma, sp.Abs, sp.besseli, sp.besselk)


class Derivatives:
    """Collects the ``sizes`` that the bounds which it gives depend on."""

    def __init__(self, truth: TruePoint, spans: Spans) -> None:
        self._truth, self._spans = truth, spans
        self.sizes: set[sp.Expr] = set()

    def _moves(self, expr: sp.Expr) -> bool:
        return depends(expr, self._truth.params)

    def _varies(self, expr: sp.Expr) -> bool:
        return depends(expr, self._truth.variables)

    def _modulus(self, expr: sp.Expr) -> sp.Expr:
        return Modulus(expr) if self._varies(expr) else sp.S.One

    def sign(self, expr: sp.Expr) -> int:
        """Return the sign at the true parameter, if it is proved to be one and the same for all x."""
        return self._spans.sign(expr.xreplace(self._truth.point))

    def envelope(self, product: sp.Expr) -> sp.Expr:
        """Return a bound on a product and on its derivatives."""
        factors = []
        for factor in sp.Mul.make_args(product):
            if self._moves(factor) and not self.sign(factor):
                factors.append(self._modulus(factor) + self.bound(factor))
            else:
                self.bound_logarithm(factor)
                factors.append(factor)
        return sp.Mul(*factors)

    def bound(self, expr: sp.Expr) -> sp.Expr:
        """Return a bound on the derivatives of order 1 and above."""
        if not self._moves(expr) or not self._varies(expr):
            return sp.Integer(self._moves(expr))
        if expr.is_Add:
            return sp.Add(*map(self.bound, expr.args))
        if expr.is_Mul:
            slopes = [self.bound(factor) for factor in expr.args]
            whole = [self._modulus(factor) + slope for factor, slope in zip(expr.args, slopes, strict=True)]
            return sp.Add(*(sp.Mul(slope, *whole[:k], *whole[k + 1 :]) for k, slope in enumerate(slopes)))
        if expr.is_Pow and expr.exp.is_Integer and expr.exp > 0:
            slope = self.bound(expr.base)
            return slope * (Modulus(expr.base) + slope) ** (expr.exp - 1)
        if expr.is_Pow or isinstance(expr, _LIKE_EXPONENTIALS):
            self.bound_logarithm(expr)
            base, exponent = expr.as_base_exp()
            return Modulus(expr) * (1 if self._moves(base) else self.bound(exponent) * self._modulus(sp.log(base)))
        if expr.is_Piecewise and not any(self._moves(when) for _, when in expr.args):
            return sp.Add(*(self.bound(value) for value, _ in expr.args))
        return self._of_call(expr)

    def _of_call(self, call: sp.Expr) -> sp.Expr:
        inner = call.args[-1]
        if isinstance(call, sp.log | sp.loggamma):
            self.bound_logarithm(inner if isinstance(call, sp.log) else sp.gamma(inner))
        elif isinstance(call, _SATURATING):
            self.sizes.add(self.bound(self._without_units(inner)))
        elif isinstance(call, (*_WAVES, sp.sinh)) or self._is_analytic_on_closure(call):
            self.sizes.add(self.bound(inner))
        else:
            raise NoBound
        return sp.cosh(inner) if isinstance(call, sp.sinh) else sp.S.One

    def _is_analytic_on_closure(self, call: sp.Expr) -> bool:
        margin = analytic_margin(call)
        if margin is None or any(argument.free_symbols for argument in call.args[:-1]):
            return False
        return self._spans(call.args[-1]).is_finite and self._spans(margin).lo > 0

    def _without_units(self, product: sp.Expr) -> sp.Expr:
        factors = sp.Mul.make_args(product)
        return sp.Mul(*(f for f in factors if self._varies(f) or not self._spans(f).is_clear_of_zero))

    def bound_logarithm(self, expr: sp.Expr) -> None:
        """Add sizes that bound the derivatives of ``log|expr|``."""
        if not self._moves(expr):
            return
        if not self._varies(expr):
            if not self._spans(expr).is_clear_of_zero:
                raise NoBound
        elif expr.is_Mul or isinstance(expr, sp.Abs):
            for factor in expr.args:
                self.bound_logarithm(factor)
        elif expr.is_Pow:
            self.bound_logarithm(expr.base)
            if self._moves(expr.base):
                self.sizes.add(self._modulus(expr.exp))
            if self._moves(expr.exp):
                self.sizes |= {self.bound(expr.exp), sp.log(expr.base)}
        elif expr.is_Piecewise and not any(self._moves(when) for _, when in expr.args):
            for value, _ in expr.args:
                self.bound_logarithm(value)
        elif not (self._of_sum(expr) if expr.is_Add else self._of_special(expr)):
            self.sizes.add(self.bound(expr) / Modulus(expr))

    def _of_special(self, call: sp.Expr) -> bool:
        inner = call.args[-1]
        if isinstance(call, sp.exp | sp.cosh | sp.sech) or (isinstance(call, sp.besseli) and call.order == 0):
            self.sizes.add(self.bound(inner))
        elif isinstance(call, erfc):
            self.sizes |= {self.bound(inner), inner}
        elif isinstance(call, sp.gamma):
            self.sizes |= {self.bound(inner), sp.log(inner), 1 / inner}
        elif isinstance(call, sp.besseli | sp.besselk):
            if call.order.free_symbols or self._spans(call.order).lo <= -1 or self.sign(inner) < 1:
                raise NoBound
            self.bound_logarithm(inner)
            self.sizes.add(inner)
        else:
            return False
        return True

    def _of_sum(self, total: sp.Expr) -> bool:
        """In a sum of terms of one sign, each term and so each of its derivatives is bounded by means of the sum."""
        if is_positive_quadratic(total, self._spans):
            return True
        if self._spans(total).is_finite and self._spans(total).is_clear_of_zero:
            return False  # the derivatives of the sum itself will do, and a term may vanish
        parts = [term.as_independent(*self._truth.params, as_Add=False) for term in total.args]
        signs = [self.sign(moving) for _, moving in parts]
        sides = {
            self._spans(fixed).side * (sign or self._spans(moving).side)
            for (fixed, moving), sign in zip(parts, signs, strict=True)
        }
        squares = [self._without_units(term) for term, sign in zip(total.args, signs, strict=True) if not sign]
        if sides not in ({1}, {-1}) or not all(
            square.is_Pow and square.exp.is_even and square.exp > 0 for square in squares
        ):
            return False
        if squares and not self._spans(total).is_clear_of_zero:
            return False
        self.sizes |= {self.bound(self._without_units(square.base)) for square in squares}
        for (_, moving), sign in zip(parts, signs, strict=True):
            if sign:
                self.bound_logarithm(moving)
        return True
