"""Turn SymPy expressions into a program that neither overflows nor cancels where it need not."""

from collections.abc import Collection, Sequence
from fractions import Fraction
from functools import reduce

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.functions.symbolic import partial
from symgeo.functions.table import BY_CLASS
from symgeo.programs.cancellation import exp_remainder, power_minus_one, side, without_cancellation
from symgeo.programs.log_sum_exp import Weights
from symgeo.programs.logarithms import expit, log_abs, softplus
from symgeo.programs.operations import NAMED_NUMBERS, own_operation, spelled_out, unsupported
from symgeo.programs.program import INVARIANT, VARYING, Builder, Node, Program
from symgeo.programs.scaling import Scaling, fraction
from symgeo.programs.unscaled import Unscaled

_MAX_MULTIPLIED_POWER = 64


def lower(
    expressions: Sequence[sp.Expr],
    symbols: Sequence[sp.Symbol],
    varying: Collection[sp.Symbol] = (),
    *,
    fast_division: bool = False,
    scaled: bool = True,
    for_balls: bool = False,
    minds_zeros: bool = False,
) -> Program:
    """The program with these outputs and inputs.

    What does not depend on the ``varying`` symbols is gathered into steps of its own. With ``fast_division``, quotients
    share reciprocals and powers share logarithms, which is faster and changes the last few bits. A program that is not
    ``scaled`` takes no care against overflow. Nor does one ``for_balls``, which runs on `BallArithmetic` alone.
    One that ``minds_zeros`` takes more steps, to keep a term whose weight is 0 from setting the scale of a sum.
    """
    builder = Builder(fast_division=fast_division)
    lowering = Lowering(symbols, varying, builder, scaled=scaled, for_balls=for_balls, minds_zeros=minds_zeros)
    try:
        return builder.finish([lowering.value(expression) for expression in expressions])
    except RecursionError:
        raise SymgeoError("The expression is nested too deeply to evaluate. Split it into parts.") from None


class Lowering:
    """The nodes of the expressions met so far."""

    def __init__(
        self,
        symbols: Sequence[sp.Symbol],
        varying: Collection[sp.Symbol],
        builder: Builder,
        *,
        scaled: bool,
        for_balls: bool,
        minds_zeros: bool,
    ) -> None:
        self.builder, self._for_balls = builder, for_balls
        self._scaling = (
            Scaling(builder, self.value, self.weights, self.rewritten, minds_zeros=minds_zeros)
            if scaled and not for_balls
            else Unscaled(builder, self.value, for_balls=for_balls)
        )
        self._multiples: dict[sp.Basic, tuple[Fraction, Node]] = {}
        self._rewritten: dict[sp.Basic, sp.Basic] = {}
        self._nodes = {
            symbol: self.builder.input(position, VARYING if symbol in varying else INVARIANT)
            for position, symbol in enumerate(symbols)
        }

    def rewritten(self, expression: sp.Basic) -> sp.Basic:
        """The form in which the outermost operation of an expression is evaluated."""
        if expression not in self._rewritten:
            other = without_cancellation(expression) if expression.is_Add else spelled_out(expression)
            if self._for_balls and expression.is_Mul and other is None:
                other = _with_one_exponential(expression)
            self._rewritten[expression] = expression if other is None or other == expression else self.rewritten(other)
        return self._rewritten[expression]

    def value(self, expression: sp.Basic) -> Node:
        if expression not in self._nodes:
            form = self.rewritten(expression)
            self._nodes[expression] = self._nodes[form] if form in self._nodes else self._lower(form)
        return self._nodes[expression]

    def weights(self, expression: sp.Expr) -> Weights:
        """The expression as a sum of rational multiples of nodes."""
        result: Weights = {}
        for term in sp.Add.make_args(self.rewritten(expression) if expression.is_Add else expression):
            weight, node = self._as_multiple(term)
            result[node] = result.get(node, Fraction(0)) + weight
        return result

    def _as_multiple(self, expression: sp.Expr) -> tuple[Fraction, Node]:
        """A rational factor and the rest, so that ``x - mu`` and ``2*mu - 2*x`` come to share their steps."""
        if expression not in self._multiples:
            self._multiples[expression] = self._factored(self.rewritten(expression))
        return self._multiples[expression]

    def _factored(self, form: sp.Expr) -> tuple[Fraction, Node]:
        build = self.builder
        if form.is_Rational and not self._scaling.grows(form):
            return fraction(form), build.one
        if form.is_Add:
            weights = {node: weight for node, weight in self.weights(form).items() if weight}
            common = weights[max(weights)] if weights else Fraction(1)
            if any(abs(weight) != abs(common) for weight in weights.values()):
                common /= abs(common)
            return common, build.combination({node: weight / common for node, weight in weights.items()})
        if form.is_Mul and not self._scaling.needs_scales(form):
            return self._product(form)
        if _is_whole_power(form):
            weight, node = self._as_multiple(form.base)
            if abs(weight) != 1:
                weight, node = Fraction(1), self.value(form.base)
            return weight ** int(form.exp), build.power(node, int(form.exp))
        return Fraction(1), self.value(form)

    def _lower(self, expression: sp.Basic) -> Node:
        build, kind = self.builder, type(expression)
        if expression.is_Rational or expression.is_Float:
            return build.number(fraction(expression))
        if expression in NAMED_NUMBERS:
            return build.number(NAMED_NUMBERS[expression])
        if expression in (sp.true, sp.false):
            return build.call("eq", build.one, build.one if expression else build.zero)
        if expression.is_Symbol:
            raise SymgeoError(f"The symbol {expression} has no value. Give it one.")
        if expression.is_Add:
            return build.combination(self.weights(expression))
        if expression.is_Mul and self._scaling.needs_scales(expression):
            return self._scaling.value(expression)
        if expression.is_Mul or _is_whole_power(expression):
            return build.multiple(*self._as_multiple(expression))
        if expression.is_Pow:
            return self._power(expression)
        if isinstance(expression, sp.log) and len(expression.args) == 1:
            return self._scaling.logarithm(expression.args[0])
        if isinstance(expression, log_abs):
            return self._scaling.log_size(expression.args[0])
        if isinstance(expression, expit | softplus):
            return self._logistic(expression)
        if isinstance(expression, power_minus_one):
            return self._scaling.minus_one(expression.args[0])
        if isinstance(expression, exp_remainder):
            return build.call("exp_remainder", self.value(expression.args[0]))
        if isinstance(expression, side):
            return self._side(self.value(expression.args[0]))
        if expression.is_Relational:
            return self._comparison(BY_CLASS[kind].name, *expression.args)
        if isinstance(expression, sp.Piecewise):
            return self._piecewise(expression)
        if isinstance(expression, sp.atan2):
            y, x = map(self.value, expression.args)  # a zero with a minus sign would choose the wrong side of the cut
            return build.call("atan2", build.call("where", build.decision("eq", y, build.zero), build.zero, y), x)
        if kind in (sp.Max, sp.Min, sp.And, sp.Or):
            op = BY_CLASS[kind].name
            return reduce(lambda left, right: build.call(op, left, right), map(self.value, expression.args))
        return build.call(*self._operation(expression))

    def _operation(self, call: sp.Basic) -> tuple[str, *tuple[Node, ...]]:
        if isinstance(call, partial):
            op, *args = self._operation(call.args[0])
            return f"partial_{op}", *args, *map(self.value, call.args[1:])  # type: ignore[return-value]
        if isinstance(call, sp.hyper | sp.meijerg):
            groups = (call.ap, call.bq) if isinstance(call, sp.hyper) else (call.an, call.aother, call.bm, call.bother)
            flat = [item for group in groups for item in (sp.Integer(len(group)), *group)]
            return type(call).__name__, *map(self.value, [*flat, call.argument])
        if isinstance(call, sp.CRootOf | sp.AlgebraicNumber) and call.is_real:
            return own_operation(call), self.builder.one
        if hasattr(call, "_numeric_value"):
            return own_operation(call.func), *map(self.value, call.args)
        if type(call) not in BY_CLASS:
            raise unsupported(call)
        return BY_CLASS[type(call)].name, *map(self.value, call.args)

    def _product(self, product: sp.Mul) -> tuple[Fraction, Node]:
        build, coefficient = self.builder, Fraction(1)
        above: list[Node] = []
        below: list[Node] = []
        for factor in product.args:
            is_divisor = factor.is_Pow and factor.exp == -1 and not build.fast_division
            weight, node = self._as_multiple(factor.base if is_divisor else factor)
            coefficient = coefficient / weight if is_divisor else coefficient * weight
            (below if is_divisor else above).append(node)
        levels = {build.level(node) for node in above if node != build.one}
        if VARYING in levels and len(levels) > 1 and coefficient.denominator == 1:
            # Among the invariant factors the coefficient costs nothing.
            above, coefficient = [*above, build.number(coefficient)], Fraction(1)
        numerator = build.product(above)
        return coefficient, build.call("div", numerator, build.product(below)) if below else numerator

    def _power(self, power: sp.Pow) -> Node:
        build, (base, exponent) = self.builder, power.args
        by_logarithm = (
            self._scaling.grows(base)
            or _is_near_one(base, exponent)
            or (not exponent.is_Number and (build.fast_division or self._is_rounded_column(base)))
        )
        if by_logarithm and not exponent.is_Integer:
            return self._scaling.value(power)
        if exponent.is_Rational and exponent.q == 2 and abs(exponent.p) <= _MAX_MULTIPLIED_POWER:
            return build.power(build.call("sqrt", self.value(base)), exponent.p)
        return build.call("power", self.value(base), self.value(exponent))

    def _is_rounded_column(self, base: sp.Expr) -> bool:
        """For a base such as ``x/s`` the power has no exact value to keep, and can share the logarithm."""
        return base.is_Mul and self.builder.level(self.value(base)) == VARYING

    def _side(self, z: Node) -> Node:
        build = self.builder
        if self._for_balls:
            return build.call("side", z)
        return build.call("where", build.call("gt", z, build.zero), build.one, build.number(-1))

    def _comparison(self, op: str, left: sp.Expr, right: sp.Expr) -> Node:
        if self._for_balls and isinstance(left, sp.Expr) and not sp.Tuple(left, right).has(sp.oo, -sp.oo):
            left, right = left - right, sp.S.Zero  # so that 1 - tanh(z) and its like lose nothing
        return self.builder.decision(op, self.value(left), self.value(right))

    def _piecewise(self, piecewise: sp.Piecewise) -> Node:
        result = self.builder.number("nan")
        for piece, condition in reversed(piecewise.args):
            node = self.value(piece)
            result = node if condition == sp.true else self.builder.call("where", self.value(condition), node, result)
        return result

    def _logistic(self, call: expit | softplus) -> Node:
        """One exponential and one division serve ``softplus`` and ``expit`` at both ``z`` and ``-z``."""
        if self._for_balls:
            grown = sp.exp(call.args[0])
            return self.value(sp.log(1 + grown) if isinstance(call, softplus) else 1 / (1 + 1 / grown))
        build, (weight, z) = self.builder, self._as_multiple(call.args[0])
        flipped, z = weight < 0, build.multiple(abs(weight), z)
        small = build.call("exp", build.call("neg", build.call("abs", z)))
        is_large = build.call("lt" if flipped else "gt", z, build.zero)
        if isinstance(call, softplus):
            linear = build.call("where", is_large, build.call("abs", z), build.zero)
            return build.call("add", linear, build.call("log1p", small))
        share = build.power(build.call("add", build.one, small), -1)
        return build.call("where", is_large, share, build.call("mul", small, share))


def _with_one_exponential(product: sp.Mul) -> sp.Expr | None:
    """Even Arb cannot hold ``exp(exp(10**6))``, which the derivative of a logarithm may have beside its reciprocal."""
    exponentials, rest = sp.sift(product.args, lambda factor: isinstance(factor, sp.exp), binary=True)
    return sp.Mul(*rest, sp.exp(sp.Add(*[factor.exp for factor in exponentials]))) if len(exponentials) > 1 else None


def _is_whole_power(expression: sp.Basic) -> bool:
    return expression.is_Pow and expression.exp.is_Integer and abs(expression.exp.p) <= _MAX_MULTIPLIED_POWER


def _is_near_one(base: sp.Expr, exponent: sp.Expr) -> bool:
    """``(1 + x/n)**n`` loses as many digits as ``n`` has, unless it goes through ``log1p``."""
    return base.is_Add and base.args[0] == 1 and not (exponent.is_Rational and abs(exponent) <= _MAX_MULTIPLIED_POWER)
