"""The stabilising rewrites must not change a value: random expressions against plain mpmath."""

import random

import mpmath
import numpy as np
import pytest
import sympy as sp

from symgeo import lambdify
from symgeo.compiling.sums import SumKernel

x, a = sp.symbols("x a", real=True)
POINTS = [(0.75, 2.0), (-1.25, 3.0), (2.5, -0.375), (-0.5, -2.0), (0.0, 1.5), (3.0, 0.0)]
UNARY = [
    *(sp.exp, sp.log, sp.sqrt, sp.cosh, sp.sinh, sp.tanh, sp.erf, sp.erfc, sp.gamma, sp.Abs, sp.cos),
    *(lambda z: 1 + z, lambda z: 1 - z, lambda z: 1 / z, lambda z: z**9, lambda z: sp.exp(-z), lambda z: z / 3),
    lambda z: 1 / (1 + sp.exp(z)),
    lambda z: sp.besseli(1, z),
]
BINARY = [
    *(sp.Add, sp.Add, sp.Mul, sp.Mul, sp.Pow, lambda u, v: u - v, lambda u, v: u / v, lambda u, v: u * v - u),
    lambda u, v: sp.Piecewise((u, x > a), (v, True)),
]


def grow(rng, depth):
    if depth == 0:
        return rng.choice([x, a, x, a, x - a, x / 2])
    if rng.random() < 0.5:
        return rng.choice(UNARY)(grow(rng, depth - 1))
    return rng.choice(BINARY)(grow(rng, depth - 1), grow(rng, rng.randrange(depth)))


class _Awkward(Exception):
    """A part of the expression is not real, or so large or so near a singularity that floats cannot be blamed."""


def plain_value(expression, point, context):
    if expression.is_Symbol:
        return context.mpf(point[expression == a])
    if expression.is_Atom:
        value = context.convert(expression.evalf(context.dps)) if expression.is_real else context.nan
    elif isinstance(expression, sp.Piecewise):
        at = dict(zip((x, a), map(sp.Rational, point), strict=True))
        return plain_value(next(piece for piece, test in expression.args if test.xreplace(at)), point, context)
    else:
        args = [plain_value(arg, point, context) for arg in expression.args]
        name = {"Add": "fsum", "Mul": "fprod", "Pow": "power", "Abs": "fabs"}.get(type(expression).__name__)
        try:
            function = getattr(context, name or type(expression).__name__)
            value = function(args) if name in ("fsum", "fprod") else function(*args)
        except (ValueError, ArithmeticError, AttributeError):
            raise _Awkward from None
    if type(value) is not context.mpf or not abs(value) < 1e4 or 0 < abs(value) < 1e-4:
        raise _Awkward
    return value


def disagreements(seed):
    rng, context = random.Random(seed), mpmath.MPContext()
    context.dps = 60
    expression = grow(rng, rng.randrange(2, 5))
    expression = expression.diff(x) if seed % 3 == 0 else expression
    if expression.has(sp.I, sp.zoo, sp.nan, sp.re, sp.Derivative):
        return
    f, kernel = (
        lambdify([x, a], expression, backend=None if seed % 2 else "numpy"),
        SumKernel([expression], [x], [a], backend="numpy"),
    )
    for point in POINTS:
        try:
            truth = float(plain_value(expression, point, context))
        except _Awkward:
            continue
        values = [f(*point), f([point[0]], point[1])[0], kernel([np.array([point[0]])], [point[1]])[0]]
        if values != pytest.approx([truth] * 3, rel=1e-9, abs=1e-11):
            yield expression, point, truth, values


def test_rewrites_keep_values():
    assert [found for seed in range(100) for found in disagreements(seed)] == []
