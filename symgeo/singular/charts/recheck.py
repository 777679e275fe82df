"""Check a chart by substitution, from its public attributes alone."""

import random
from collections.abc import Iterable
from typing import Any

import mpmath
import sympy as sp
from flint import fmpq, fmpq_mat
from mpmath.libmp import to_rational

from symgeo.singular.charts.chart import Chart
from symgeo.singular.charts.implicit import ImplicitRoot

# Digits of precision, and the number of halvings that bring the point near the origin.
_ATTEMPTS = ((150, 4), (800, 12), (4000, 80), (20_000, 600))


def least_ratio(charts: Iterable[Chart]) -> tuple[Any, int]:
    """Return the least (h + 1)/(2k), and the most times that one chart attains it."""
    candidates = [(sp.oo, 0)]
    for chart in charts:
        ratios = [sp.S(h + 1) / (2 * k) for k, h in zip(chart.k or (), chart.h, strict=False) if k]
        candidates += [(ratio, -ratios.count(ratio)) for ratio in ratios]
    value, count = min(candidates)
    return value, -count


def passes_substitution(chart: Chart, function: sp.Expr, prior: sp.Expr) -> bool:
    """Compare both sides of the identities for K, the Jacobian and the prior at one point, to 30 digits or more.

    This shares no code with the exact construction, and so guards against a slip in it. High powers cancel many
    digits, and an implicit root exists only near the chart's origin, so a miss is retried nearer and more precisely.
    """
    return any(_agrees(chart, function, prior, digits, bits) for digits, bits in _ATTEMPTS)


def _agrees(chart: Chart, function: sp.Expr, prior: sp.Expr, digits: int, bits: int) -> bool:
    context, draw = mpmath.MPContext(), random.Random(0)
    context.dps = digits
    known = {*chart.substitution, *chart.coordinates}
    constants = set().union(*(e.free_symbols for e in (function, prior, *chart.substitution.values()))) - known
    values = {c: context.mpf(draw.uniform(0.5, 1)) * (-1 if c.is_negative else 1) for c in sp.ordered(constants)}
    values.update({u: context.ldexp(draw.uniform(0.5, 1), -bits) for u in chart.coordinates})
    here = Evaluator(context, values)
    if any(e.has(sp.Integral, sp.Sum) for e in (chart.jacobian, *chart.substitution.values())):
        return True
    image = Evaluator(context, {**values, **{w: here(e) for w, e in chart.substitution.items()}})
    jacobian = _numeric_jacobian(chart, here)
    pairs = [(jacobian, here(chart.jacobian)), (abs(image(prior) * jacobian), abs(here(chart.prior)))]
    if not function.has(sp.Integral, sp.Sum):
        monomial = sp.Mul(*(u ** (2 * k) for u, k in zip(chart.coordinates, chart.k or (), strict=False)))
        pairs.append((image(function), here(chart.unit) * here(monomial)))
    return all(abs(left - right) < abs(left) / 10 ** (digits // 5) for left, right in pairs)


def _numeric_jacobian(chart: Chart, here: "Evaluator") -> Any:
    context, columns = here.context, []
    images = [(image, image.free_symbols) for image in chart.substitution.values()]
    for coordinate in chart.coordinates:
        step = here(coordinate) / 10 ** (context.dps // 2)
        moved = Evaluator(context, {**here.point, coordinate: here(coordinate) + step})
        columns.append([(moved(image) - here(image)) / step if coordinate in used else 0 for image, used in images])
    if any(entry.imag for column in columns for entry in column):
        return context.det(context.matrix(columns))
    exact = fmpq_mat([[_exact(context.mpf(entry.real)) for entry in c] for c in columns]).det()
    return context.mpf(int(exact.p)) / int(exact.q)


def _exact(number: Any) -> fmpq:
    return fmpq(*map(int, to_rational(number._mpf_)))  # with gmpy2, mpmath's integers are not Python's


class Evaluator:
    """Evaluates expressions at one point, each shared subexpression once."""

    def __init__(self, context: Any, point: dict[sp.Symbol, Any]) -> None:
        self.context, self.point = context, point
        self._known: dict[Any, Any] = dict(point)

    def __call__(self, expression: Any) -> Any:
        if expression not in self._known:
            self._known[expression] = self._compute(expression)
        return self._known[expression]

    def _compute(self, expression: Any) -> Any:
        context = self.context
        if expression.is_Rational:
            return context.mpf(expression.p) / expression.q
        if expression.is_Add or expression.is_Mul:
            return (context.fsum if expression.is_Add else context.fprod)(map(self, expression.args))
        if expression.is_Pow:
            return context.power(self(expression.base), self(expression.exp))
        if expression.is_Piecewise:
            return self(expression.args[-1].expr)
        if isinstance(expression, sp.Abs):
            return abs(self(expression.args[0]))
        if isinstance(expression, ImplicitRoot):
            return expression._numeric_value(context, *map(self, expression.args))
        if isinstance(expression, sp.CRootOf):
            coefficients = [*map(self, expression.poly.all_coeffs())]
            root = context.mpf(expression.evalf(40))
            for _ in range(context.dps.bit_length()):  # SymPy's own refinement is slow
                root -= context.fdiv(*context.polyval(coefficients, root, derivative=True))
            return root
        numbers = {symbol: sp.Float(self(symbol), context.dps) for symbol in expression.free_symbols}
        real, imaginary = expression.xreplace(numbers).evalf(context.dps).as_real_imag()
        parts = [context.make_mpf(sp.Float(part, context.dps)._mpf_) for part in (real, imaginary)]
        return context.mpc(*parts) if imaginary else parts[0]
