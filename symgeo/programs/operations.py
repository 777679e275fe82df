"""What a program holds beside the table of functions: named numbers, derivatives, and self-evaluating functions."""

import itertools
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.functions.symbolic import partial, zeta_derivative
from symgeo.functions.table import BY_CLASS

NAMED_NUMBERS: dict[sp.Basic, str] = {
    sp.pi: "pi",
    sp.E: "e",
    sp.EulerGamma: "euler",
    sp.Catalan: "catalan",
    sp.GoldenRatio: "phi",
    sp.oo: "inf",
    -sp.oo: "ninf",
    sp.nan: "nan",
    sp.zoo: "nan",
}

_MAX_NESTED = 32
"""Each indicator of a product adds a level of nesting. With more, it stays a plain product."""

SELF_EVALUATING: dict[str, Callable[..., Any]] = {}
"""The operations of `own_operation` met so far. Each takes an mpmath context and then its arguments."""


@cache
def own_operation(source: type | sp.Expr) -> str:
    """Name an operation for a Function class with a ``_numeric_value(context, *args)``, or for an algebraic number."""
    name = f"own_{next(_serial_numbers)}"
    if isinstance(source, type):
        SELF_EVALUATING[name] = source._numeric_value  # type: ignore[attr-defined]
    else:
        SELF_EVALUATING[name] = lambda context, _: context.convert(_digits_of(source, context.dps + 5))
    return name


_serial_numbers = itertools.count()
_digits_of = lru_cache(maxsize=256)(sp.N)


def spelled_out(expression: sp.Basic) -> sp.Basic | None:
    """The expression with its outermost function put in terms of operations, or None if it needs no spelling."""
    if isinstance(expression, sp.Subs):
        inner = expression.expr
        inner = _derivative(inner) if isinstance(inner, sp.Derivative) else inner
        point = dict(zip(expression.variables, expression.point, strict=True))
        # A function that is differentiated must stay as it is, even where SymPy has a formula for its value.
        calls = [derivative.args[0] for derivative in inner.atoms(partial)]
        return inner.xreplace(point | {f: f.func(*[z.xreplace(point) for z in f.args], evaluate=False) for f in calls})
    if isinstance(expression, sp.Derivative):
        return _derivative(expression)
    if isinstance(expression, sp.Product) and all((hi - lo).is_Integer for _, lo, hi in expression.limits):
        return expression.doit(deep=False)
    if (
        expression.is_Mul
        and 0 < sum(isinstance(f, sp.Heaviside | sp.Piecewise) for f in expression.args) <= _MAX_NESTED
    ):
        return _with_indicator_outside(expression)
    entry = BY_CLASS.get(type(expression))
    return entry.spelling(*expression.args) if entry and entry.spelling else None


def _with_indicator_outside(product: sp.Mul) -> sp.Expr | None:
    """``(x > 0)*log(x)`` is 0 at a negative ``x``, where the other factor is not real. At nan it stays nan."""
    for position, factor in enumerate(product.args):
        steps = spelled_out(factor) if isinstance(factor, sp.Heaviside) else factor
        pieces = [pair.args for pair in steps.args] if isinstance(steps, sp.Piecewise) else []
        if any(value == 0 for value, _ in pieces) and all(value.is_Number for value, _ in pieces):
            rest = sp.Mul(*product.args[:position], *product.args[position + 1 :])
            # The pieces share `rest` as it stands, which may hold further indicators.
            products = [(value and sp.Mul(value, rest, evaluate=value == 1), test) for value, test in pieces]
            missing = [(sp.nan, sp.Ne(z, z, evaluate=False)) for z in sp.ordered(factor.free_symbols)]
            return sp.Piecewise(*missing, *products, evaluate=False)
    return None


def _derivative(derivative: sp.Derivative) -> sp.Expr:
    function, orders = derivative.expr, dict.fromkeys(derivative.variables, 0)
    for variable in derivative.variables:
        orders[variable] += 1
    if isinstance(function, sp.re | sp.conjugate):
        return function.args[0].diff(*derivative.variables)
    if isinstance(function, sp.im | sp.sign | sp.floor | sp.ceiling):
        return sp.S.Zero
    if function.is_Function and all(sum(arg.has(v) for arg in function.args) == 1 for v in orders):
        counts = [orders.get(arg, 0) for arg in function.args]
        if sum(counts) == derivative.derivative_count:
            if isinstance(function, sp.zeta) and sum(counts) == counts[0]:
                return zeta_derivative(counts[0], *(*function.args, 1)[:2])
            if type(function) in BY_CLASS and not BY_CLASS[type(function)].spelling:
                return partial(function, *counts)
    done = derivative.doit(deep=False)
    if done == derivative:
        raise unsupported(derivative)
    return done


def unsupported(expression: sp.Basic) -> SymgeoError:
    if expression is sp.I:
        return SymgeoError("The expression holds the imaginary unit, and symgeo evaluates real expressions only.")
    return SymgeoError(
        f"Cannot evaluate {str(expression)[:200]}: symgeo has no numerical routine for {type(expression).__name__}. "
        "Write it in terms of elementary or standard special functions."
    )
