"""Recover the mean and covariance of a normal law from its exponent.

The exponent holds the inverse of the covariance. That gives the same ideal, but by far longer generators.
"""

import sympy as sp

from symgeo.algebra.balls import proved_sign
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.fractions import Field, Fraction
from symgeo.singular.from_model.generators.slots import Template, depends
from symgeo.singular.from_model.true_point import TruePoint


def quadratic_parts(exponent: sp.Expr, variables: list[sp.Symbol]) -> tuple[sp.Matrix, sp.Matrix] | None:
    """Return P and h where the exponent is -x'Px/2 + h'x plus a constant."""
    slopes = sp.Matrix([differentiate(exponent, x) for x in variables])
    precision = sp.Matrix([[-differentiate(slope, x) for x in variables] for slope in slopes])
    if not exponent.is_polynomial(*variables) or precision.has(*variables):
        return None
    return precision, slopes.xreplace(dict.fromkeys(variables, sp.S.Zero))


def mean_and_covariance(density: sp.Expr, truth: TruePoint) -> list[sp.Expr] | None:
    """Return the entries of both if the law is normal, unless it is a regression, whose own form is simpler."""
    variables = list(truth.variables)
    if any(support.discrete or support.ends != (-sp.oo, sp.oo) for support in truth.supports):
        return None
    varying = [factor for factor in sp.Mul.make_args(density) if depends(factor, variables)]
    if len(variables) < 2 or not all(isinstance(f, sp.exp) for f in varying):
        return None
    parts = quadratic_parts(sp.Add(*(factor.exp for factor in varying)), variables)
    if parts is None:
        return None
    precision, linear = parts
    field = Field([*precision, *linear])
    if not precision.is_diagonal() and all(len(field.fraction(entry).bottom) == 1 for entry in precision):
        return None
    size = len(variables)
    rows = [[field.fraction(e) for e in row] for row in sp.Matrix.hstack(precision, sp.eye(size), linear).tolist()]
    _solve(rows)
    return [field.quotient(entry) for i, row in enumerate(rows) for entry in row[size + i :]]


def normal_unit(unit: sp.Expr, weight: sp.Expr, truth: TruePoint) -> tuple[sp.Expr, Template] | None:
    """Write a product of exponentials in its mean and variance, if it is normal and both move, with its new weight."""
    variables = [x for x in truth.variables if unit.has(x)]
    if len(variables) != 1:
        return None
    (x,), exponent = variables, sp.Add(*(factor.exp for factor in sp.Mul.make_args(unit)))
    parts = quadratic_parts(exponent, variables)
    if parts is None or not depends(parts[0], truth.params) or proved_sign(parts[0][0], truth.point) != 1:
        return None
    variance = 1 / parts[0][0]
    field = Field([parts[1][0], variance, exponent])
    mean = field.quotient(field.fraction(parts[1][0] * variance))
    height = field.quotient(field.fraction(exponent.xreplace({x: mean})))
    if not depends(mean, truth.params):
        return None
    m, v = sp.Dummy("m", real=True), sp.Dummy("v", real=True)
    formula = sp.exp(-((x - m) ** 2) / (2 * v)) / sp.sqrt(v)
    constant, moving = variance.as_independent(*truth.params, as_Add=False)
    root = sp.sqrt(moving).replace(sp.Abs, lambda u: proved_sign(u, truth.point) * u) * sp.sqrt(constant)
    return weight * root * sp.exp(height), Template(formula, {m: mean, v: variance})


def _solve(rows: list[list[Fraction]]) -> None:
    """Gauss-Jordan elimination. The matrix is positive definite, so no pivot vanishes."""
    for i in range(len(rows)):
        rows[i] = [entry / rows[i][i] for entry in rows[i]]
        for j, row in enumerate(rows):
            if j != i:
                rows[j] = [entry - row[i] * other for entry, other in zip(row, rows[i], strict=True)]
