"""Carry a value that may overflow as ``mantissa * exp(scale)``.

Scales add in a product, and the largest is taken out of a sum, so only the final quotient has to fit in a float.
A scale is a rational combination of nodes, and so equal scales above and below a fraction bar cancel exactly.
"""

from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import NamedTuple

import sympy as sp

from symgeo.functions.symbolic import beta_lower, beta_upper, erfc, partial
from symgeo.programs.cancellation import excess_over_one, exp_remainder, power_minus_one
from symgeo.programs.log_sum_exp import Shares, Weights, combined, only
from symgeo.programs.program import CONSTANT, Builder, Node

_LOG_TAILS = {
    sp.lowergamma: "log_gamma_lower",
    sp.uppergamma: "log_gamma_upper",
    beta_lower: "log_beta_lower",
    beta_upper: "log_beta_upper",
}
_EXPONENTIAL = (
    *_LOG_TAILS,
    sp.exp,
    sp.cosh,
    sp.sinh,
    sp.gamma,
    sp.binomial,
    sp.besseli,
    sp.besselk,
    sp.erfc,
    erfc,
    power_minus_one,
    exp_remainder,
)
_HIGH_POWER = _HIGH_ORDER = 8
_HUGE_BITS = 600


class Scaled(NamedTuple):
    mantissa: Node
    scale: Weights


def fraction(number: sp.Number) -> Fraction:
    exact = sp.Rational(number)
    return Fraction(exact.p, exact.q)


class Scaling:
    """Scaled forms of expressions. The three callables lead back to the plain forms of their parts."""

    def __init__(
        self,
        builder: Builder,
        plain: Callable[[sp.Basic], Node],
        weights: Callable[[sp.Expr], Weights],
        rewritten: Callable[[sp.Basic], sp.Basic],
        *,
        minds_zeros: bool,
    ) -> None:
        self._build, self._call, self._minds_zeros = builder, builder.call, minds_zeros
        self._plain, self._weights, self._rewritten = plain, weights, rewritten
        self._growing: dict[sp.Basic, bool] = {}
        self._scaled: dict[sp.Basic, Scaled] = {}
        self._shares = Shares(builder)

    def grows(self, expression: sp.Basic) -> bool:
        """Whether ordinary arguments can take the expression out of the range of a float."""
        if expression not in self._growing:
            self._growing[expression] = self._grows(self._rewritten(expression))
        return self._growing[expression]

    def needs_scales(self, product: sp.Mul) -> bool:
        """Whether one factor can overflow while another makes up for it."""
        growing = sum(map(self.grows, product.args))
        return growing > 1 or (growing == 1 and any(map(_is_high_power, product.args)))

    def value(self, expression: sp.Expr) -> Node:
        mantissa, scale = self._split(expression)
        is_zero = self._zero_test(mantissa) if any(node in self._shares.of for node in scale) else None
        return self._weighted(mantissa, self._shares.exp(scale), is_zero)

    def logarithm(self, expression: sp.Expr, *, absolute: bool = False) -> Node:
        return self._build.combination(self._log_weights(expression, absolute))

    def log_size(self, expression: sp.Expr) -> Node:
        return self.logarithm(expression, absolute=True)

    def minus_one(self, power: sp.Expr) -> Node:
        mantissa, scale = self._split(power, force=True)
        near = self._call("expm1", self._build.combination(scale))
        if mantissa == self._build.one:
            return near
        far = self._call("sub", self._plain(power), self._build.one)
        return self._call("where", self._call("eq", mantissa, self._build.one), near, far)

    def _grows(self, form: sp.Basic) -> bool:
        if form.is_Rational:
            return abs(abs(form.p).bit_length() - form.q.bit_length()) > _HUGE_BITS
        if form.is_Add or form.is_Mul or isinstance(form, sp.Abs):
            return any(map(self.grows, form.args))
        if form.is_Pow:
            return not form.exp.is_Number or self.grows(form.base)
        if isinstance(form, sp.Piecewise):
            return any(self.grows(piece) for piece, _ in form.args)
        if isinstance(form, partial):
            return isinstance(form.args[0], sp.besseli | sp.besselk) and form.args[-1] == 0
        return isinstance(form, _EXPONENTIAL)

    def _split(self, expression: sp.Expr, *, force: bool = False) -> Scaled:
        if not (force or self.grows(expression) or _is_high_power(expression)):
            return Scaled(self._plain(expression), {})
        if force and expression.is_Pow and not self.grows(expression):
            return self._real_power(*expression.args)
        if expression not in self._scaled:
            self._scaled[expression] = self._split_form(self._rewritten(expression))
        return self._scaled[expression]

    def _split_form(self, form: sp.Expr) -> Scaled:
        if form.is_Rational:
            bits = abs(form.p).bit_length() - form.q.bit_length()
            log_two = self._call("log", self._build.number(2))
            return Scaled(self._build.number(fraction(form) / Fraction(2) ** bits), only(log_two, bits))
        if form.is_Mul:
            return self._product(map(self._split, form.args))
        if form.is_Add:
            return self._sum([self._split(term) for term in form.args])
        if form.is_Pow:
            base, exponent = form.args
            if not (exponent.is_Integer and self.grows(base)):
                return self._real_power(base, exponent)
            mantissa, scale = self._split(base)
            return Scaled(self._build.power(mantissa, int(exponent)), combined((int(exponent), scale)))
        if isinstance(form, sp.Piecewise):
            return self._piecewise(form)
        if isinstance(form, sp.Abs):
            mantissa, scale = self._split(form.args[0])
            return Scaled(self._call("abs", mantissa), scale)
        if isinstance(form, power_minus_one):
            return self._split_minus_one(form.args[0])
        if isinstance(form, sp.exp):
            return Scaled(self._build.one, self._weights(form.exp))
        return self._special(form)

    def _special(self, form: sp.Expr) -> Scaled:
        call, build = self._call, self._build
        function, orders = (form.args[0], form.args[1:]) if isinstance(form, partial) else (form, ())
        args = [self._plain(arg) for arg in (*function.args, *orders)]
        z = args[len(function.args) - 1]
        if isinstance(function, sp.besseli | sp.besselk):
            return self._bessel(function, args, is_derivative=bool(orders))
        if type(form) in _LOG_TAILS:
            return self._tail(form, args)
        if isinstance(form, sp.gamma):
            sign = build.one if form.args[0].is_positive else call("gamma_sign", z)
            return Scaled(sign, only(call("log_gamma_size", z)))
        if isinstance(form, exp_remainder):
            cap, excess = build.number(2), call("maximum", z, build.zero)
            decay = call("exp", call("neg", excess))
            near = build.product([call("exp_remainder", call("minimum", z, cap)), decay])
            far = call("sub", build.one, build.product([call("add", build.one, z), decay]))
            return Scaled(call("where", call("lt", z, cap), near, far), only(excess))
        if isinstance(form, sp.binomial):
            return self._binomial(*args)
        if isinstance(form, sp.erfc | erfc):
            # The exponent has the very steps of that in the normal density, so that it cancels to the last bit.
            exponent = build.combination(self._weights(-(form.args[0] ** 2)))
            return Scaled(call("erfc_scaled", z), only(call("where", call("gt", z, build.zero), exponent, build.zero)))
        size = call("abs", z)
        decay = call("expm1", build.combination(only(size, -2)))
        if isinstance(form, sp.cosh):
            return Scaled(build.combination({decay: Fraction(1, 2), build.one: Fraction(1)}), only(size))
        return Scaled(build.product([build.number(Fraction(-1, 2)), call("sign", z), decay]), only(size))

    def _bessel(self, function: sp.Expr, args: list[Node], *, is_derivative: bool) -> Scaled:
        call, name, order = self._call, type(function).__name__, function.args[0]
        growth = only(call("abs", args[1]), 1 if name == "besseli" else -1)
        if is_derivative or (order.is_Number and abs(order) <= _HIGH_ORDER):
            return Scaled(call(f"{'partial_' * is_derivative}{name}_scaled", *args), growth)
        sign = call("besseli_sign", *args) if name == "besseli" else self._build.one
        return Scaled(sign, growth | only(call(f"log_{name}_scaled", *args)))

    def _tail(self, form: sp.Expr, args: list[Node]) -> Scaled:
        """The regularised tail times the complete function, so that a division by that cancels exactly."""
        shapes = form.args[:-1]
        gammas = [*((1, shape) for shape in shapes), *[(-1, sp.Add(*shapes))] * (len(shapes) > 1)]
        logs = [(sign, only(self._call("log_gamma_size", self._plain(shape)))) for sign, shape in gammas]
        return Scaled(self._build.one, combined((1, only(self._call(_LOG_TAILS[type(form)], *args))), *logs))

    def _binomial(self, n: Node, k: Node) -> Scaled:
        """The gamma functions serve where none has a pole, and the plain value elsewhere."""
        call, build = self._call, self._build
        top, left, right = (call("add", node, build.one) for node in (n, k, call("sub", n, k)))
        inside = call("gt", call("minimum", top, call("minimum", left, right)), build.zero)
        logs = [(sign, only(call("log_gamma_size", node))) for sign, node in ((1, top), (-1, left), (-1, right))]
        outside = call("binomial", call("where", inside, build.zero, n), call("where", inside, build.zero, k))
        return Scaled(outside, only(call("where", inside, build.combination(combined(*logs)), build.zero)))

    def _product(self, factors: Iterable[Scaled]) -> Scaled:
        mantissas, scales = zip(*factors, strict=True)
        return Scaled(self._build.product(mantissas), combined(*[(1, scale) for scale in scales]))

    def _sum(self, terms: list[Scaled]) -> Scaled:
        groups: dict[frozenset[tuple[Node, Fraction]], list[Node]] = {}
        for mantissa, scale in terms:
            groups.setdefault(frozenset(scale.items()), []).append(mantissa)
        ordered = sorted(groups, key=lambda key: (len(key), sorted(key)))
        if len(ordered) == 1:
            return Scaled(self._total(groups[ordered[0]]), dict(ordered[0]))
        # What all the scales share stays symbolic, so that it can still cancel further up.
        shared = frozenset.intersection(*ordered)
        weights = [self._total(groups[key]) for key in ordered]
        are_zero = [self._zero_test(weight) for weight in weights]
        largest = self._shares.largest([dict(key - shared) for key in ordered], are_zero)
        parts = list(map(self._weighted, weights, [share for _, share in self._shares.of[largest]], are_zero))
        return Scaled(self._total(parts), combined((1, dict(shared)), (1, only(largest))))

    def _zero_test(self, weight: Node) -> Node | None:
        may_vanish = self._minds_zeros and self._build.level(weight) != CONSTANT
        return self._call("eq", weight, self._build.zero) if may_vanish else None

    def _weighted(self, weight: Node, share: Node, is_zero: Node | None) -> Node:
        """The share of a term whose weight is 0 may overflow."""
        if is_zero is not None:
            share = self._call("where", is_zero, self._call("minimum", share, self._build.one), share)
        return self._build.product([weight, share])

    def _total(self, nodes: list[Node]) -> Node:
        return self._build.combination(combined(*[(1, only(node)) for node in nodes]))

    def _real_power(self, base: sp.Expr, exponent: sp.Expr) -> Scaled:
        call, build = self._call, self._build
        mantissa, power = self._split(base).mantissa, self._plain(exponent)
        if mantissa == build.one or base.is_nonnegative:
            sign = build.one
        elif exponent.is_Integer:
            sign = call("sign", mantissa) if exponent % 2 else build.one
        else:
            sign = call("power_sign", mantissa, power)
        logarithm = self._log_weights(base, absolute=True)
        if exponent.is_Rational:
            return Scaled(sign, combined((fraction(exponent), logarithm)))
        log_base = build.combination(logarithm)
        scale = build.product([power, log_base])
        if not (base.is_number or exponent.is_nonzero):
            is_zero = call("eq", log_base, build.number("ninf"))
            is_one = call("logical_and", is_zero, build.decision("eq", power, build.zero))  # 0**0
            scale = call("where", is_one, build.zero, scale)
        return Scaled(sign, only(scale))

    def _split_minus_one(self, power: sp.Expr) -> Scaled:
        call, build = self._call, self._build
        mantissa, weights = self._split(power, force=True)
        scale = build.combination(weights)
        excess = call("maximum", scale, build.zero)
        near = build.product([call("sign", scale), call("neg", call("expm1", call("neg", call("abs", scale))))])
        if mantissa != build.one:
            above = build.product([mantissa, call("exp", call("minimum", scale, build.zero))])
            far = call("sub", above, call("exp", call("neg", excess)))
            near = call("where", call("eq", mantissa, build.one), near, far)
        return Scaled(near, only(excess))

    def _piecewise(self, piecewise: sp.Piecewise) -> Scaled:
        mantissa, scale = self._build.number("nan"), self._build.zero
        for piece, condition in reversed(piecewise.args):
            test, part = self._plain(condition), self._split(piece)
            # A piece that is zero must stay zero, however large the other factors of a product are.
            size = self._build.number("ninf") if piece == 0 else self._build.combination(part.scale)
            mantissa, scale = self._call("where", test, part.mantissa, mantissa), self._call("where", test, size, scale)
        return Scaled(mantissa, only(scale))

    def _log_weights(self, expression: sp.Expr, absolute: bool) -> Weights:
        call, build, form = self._call, self._build, self._rewritten(expression)
        if absolute and form.is_Mul and self.grows(form):
            return combined(*[(1, self._log_weights(factor, True)) for factor in form.args])
        mantissa, scale = self._split(form)
        if absolute and form.is_Pow and scale and not form.exp.is_Integer:
            return scale
        if mantissa == build.one:
            return scale
        if scale and self._is_sign(mantissa):
            # The logarithm of a rounded 1 would seem to have an error, which matters beside a tiny scale.
            is_real = build.decision("gt", call("abs", mantissa) if absolute else mantissa, build.zero)
            return combined((1, scale), (1, only(call("where", is_real, build.zero, call("log", mantissa)))))
        size = call("abs", mantissa) if absolute and not form.is_nonnegative else mantissa
        excess = excess_over_one(expression)
        if excess is None:
            return combined((1, scale), (1, only(call("log", size))))
        if isinstance(excess, sp.exp | sp.Pow) and not absolute and scale and form == expression:
            sign, exponent = self._split(excess)
            if exponent and (isinstance(excess, sp.exp) or not excess.exp.is_Number):
                return self._shares.log_one_plus(sign, exponent)
        small = self._plain(excess)
        if not scale and (excess.is_nonnegative or (form == expression and form.is_Add and not absolute)):
            return only(call("log1p", small))
        is_near = call("lt", call("abs", small), build.number(Fraction(1, 2)))
        if not build.fast_division:
            far = build.combination(combined((1, scale), (1, only(call("log", size)))))
            return only(call("where", is_near, call("log1p", small), far))
        # One logarithm serves both ranges: log(1 + u) = log(w) + (u - (w - 1))/w for w = 1 + u rounded.
        rounded = call("add", build.one, small)
        lost = call("div", call("sub", small, call("sub", rounded, build.one)), rounded)
        rest = call("where", is_near, lost, build.combination(scale))
        return only(call("add", call("log", call("where", is_near, rounded, size)), rest))

    def _is_sign(self, node: Node) -> bool:
        op, args, _, _ = self._build.step(node)
        return (
            node == self._build.one or op.endswith("_sign") or (op in ("mul", "div") and all(map(self._is_sign, args)))
        )


def _is_high_power(expression: sp.Expr) -> bool:
    return expression.is_Pow and expression.exp.is_Rational and abs(expression.exp.p) > _HIGH_POWER * expression.exp.q
