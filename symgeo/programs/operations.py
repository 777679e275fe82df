"""Which SymPy functions a program can hold: each is an operation, or is spelled out in terms of others."""

import itertools
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import sympy as sp
from sympy.codegen import cfunctions

from symgeo.errors import SymgeoError


class erfc(sp.Function):
    """SymPy's ``erfc`` without its rule ``erfc(-z) = 2 - erfc(z)``, which cancels in the left tail."""


class zeta_derivative(sp.Function):
    """The n-th derivative in s of the Hurwitz zeta function, as a function of ``(n, s, a)``."""


class partial(sp.Function):
    """A derivative with no formula: the function at its arguments, then the order in each argument."""


_SAME_NAME = """
    exp sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh sign floor gamma loggamma polygamma
    erf erfc erfi erfinv besseli besselk besselj bessely lowergamma uppergamma expint polylog lerchphi airyai airybi
    binomial legendre hermite chebyshevt chebyshevu gegenbauer jacobi appellf1 fresnels fresnelc
"""

OPERATIONS: dict[type, str] = {getattr(sp, name): name for name in _SAME_NAME.split()} | {
    erfc: "erfc",
    zeta_derivative: "zeta",
    cfunctions.expm1: "expm1",
    sp.Abs: "abs",
    sp.ceiling: "ceil",
    sp.Mod: "mod",
    sp.Ei: "ei",
    sp.Si: "si",
    sp.Ci: "ci",
    sp.Shi: "shi",
    sp.Chi: "chi",
    sp.LambertW: "lambertw",
    sp.elliptic_k: "ellipk",
    sp.elliptic_e: "ellipe",
    sp.elliptic_f: "ellipf",
    sp.assoc_laguerre: "laguerre",
    sp.betainc: "betainc",
    sp.Eq: "eq",
    sp.Ne: "ne",
    sp.Lt: "lt",
    sp.Le: "le",
    sp.Gt: "gt",
    sp.Ge: "ge",
    sp.Not: "logical_not",
}

CHAINS: dict[type, str] = {sp.Max: "maximum", sp.Min: "minimum", sp.And: "logical_and", sp.Or: "logical_or"}
"""Functions of any number of arguments, and the operation that joins two."""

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


def _gamma(z: sp.Expr) -> sp.Expr:
    return sp.gamma(z, evaluate=False)


def _harmonic(n: sp.Expr, order: sp.Expr = sp.S.One) -> sp.Expr:
    if order == 1:
        return sp.polygamma(0, n + 1) + sp.EulerGamma
    return zeta_derivative(0, order, 1) - zeta_derivative(0, order, n + 1)


def _heaviside(z: sp.Expr, middle: sp.Expr = sp.S.Half) -> sp.Expr:
    return sp.Piecewise((0, z < 0), (1, z > 0), (middle, sp.Eq(z, 0)))


_SPELLINGS: dict[type, Callable[..., sp.Basic]] = {
    sp.cot: lambda z: sp.cos(z) / sp.sin(z),
    sp.sec: lambda z: 1 / sp.cos(z),
    sp.csc: lambda z: 1 / sp.sin(z),
    sp.coth: lambda z: 1 / sp.tanh(z),
    sp.sech: lambda z: 1 / sp.cosh(z),
    sp.csch: lambda z: 1 / sp.sinh(z),
    sp.acot: lambda z: sp.atan(1 / z, evaluate=False),
    sp.asec: lambda z: sp.acos(1 / z),
    sp.acsc: lambda z: sp.asin(1 / z),
    sp.acoth: lambda z: sp.atanh(1 / z),
    sp.asech: lambda z: sp.acosh(1 / z),
    sp.acsch: lambda z: sp.asinh(1 / z),
    sp.sinc: lambda z: sp.Piecewise((1, sp.Eq(z, 0)), (sp.sin(z) / z, True)),
    sp.frac: lambda z: z - sp.floor(z),
    sp.factorial: lambda n: _gamma(n + 1),
    sp.beta: lambda a, b=None: _gamma(a) * _gamma(a if b is None else b) / _gamma(a + (a if b is None else b)),
    sp.RisingFactorial: lambda a, k: sp.binomial(a + k - 1, k, evaluate=False) * _gamma(k + 1),
    sp.FallingFactorial: lambda a, k: sp.binomial(a, k, evaluate=False) * _gamma(k + 1),
    sp.betainc_regularized: lambda a, b, lo, hi: sp.betainc(a, b, lo, hi) / sp.beta(a, b),
    sp.digamma: lambda z: sp.polygamma(0, z),
    sp.trigamma: lambda z: sp.polygamma(1, z),
    sp.harmonic: _harmonic,
    sp.zeta: lambda s, a=sp.S.One: zeta_derivative(0, s, a),
    sp.erfcinv: lambda z: sp.erfinv(1 - z, evaluate=False),
    sp.laguerre: lambda n, z: sp.assoc_laguerre(n, 0, z, evaluate=False),
    sp.li: lambda z: sp.Ei(sp.log(z)),
    sp.Heaviside: _heaviside,
    sp.KroneckerDelta: lambda i, j: sp.Piecewise((1, sp.Eq(i, j)), (0, True)),
    sp.DiracDelta: lambda z, *_: sp.Piecewise((0, sp.Ne(z, 0))),
    sp.ITE: lambda test, yes, no: (test & yes) | (~test & no),
    sp.re: lambda z: z,
    sp.im: lambda z: sp.S.Zero,
    sp.conjugate: lambda z: z,
    sp.arg: lambda z: sp.Piecewise((0, z >= 0), (sp.pi, z < 0)),
    sp.UnevaluatedExpr: lambda z: z,
    cfunctions.log1p: lambda z: sp.log(1 + z),
}


def spelled_out(expression: sp.Basic) -> sp.Basic | None:
    """The expression with its outermost function put in terms of operations, or None if it needs no spelling."""
    if isinstance(expression, sp.Subs):
        inner = expression.expr
        inner = _derivative(inner) if isinstance(inner, sp.Derivative) else inner
        return inner.xreplace(dict(zip(expression.variables, expression.point, strict=True)))
    if isinstance(expression, sp.Derivative):
        return _derivative(expression)
    if isinstance(expression, sp.Product) and all((hi - lo).is_Integer for _, lo, hi in expression.limits):
        return expression.doit(deep=False)
    spelling = _SPELLINGS.get(type(expression))
    return None if spelling is None else spelling(*expression.args)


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
            if type(function) in OPERATIONS:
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
