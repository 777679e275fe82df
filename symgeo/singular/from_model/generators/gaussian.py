"""Recover the mean and covariance of a normal law from its exponent.

The exponent holds the inverse of the covariance. That gives the same ideal, but by far longer generators.
"""

import itertools
import operator
from collections.abc import Sequence
from functools import reduce

import numpy as np
import sympy as sp
from flint import fmpq, fmpq_mat, fmpq_mpoly

from symgeo.algebra.polynomials import add_all, exponents, select_terms
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.fractions import Field, Fraction
from symgeo.singular.from_model.generators.inner_expressions import Template, depends
from symgeo.singular.from_model.true_point import TruePoint
from symgeo.singular.from_model.witnesses import proved_sign

Square = list[list[fmpq_mpoly]]

_MAX_DEGREE = 4


def precision_and_mean(exponent: sp.Expr, x: sp.Symbol, truth: TruePoint) -> tuple[sp.Expr, sp.Expr] | None:
    """Return p and m where the exponent is ``-p*(x - m)**2/2`` plus a constant, and p is positive at the point."""
    slope = differentiate(exponent, x)
    precision = -differentiate(slope, x)
    if not exponent.is_polynomial(x) or depends(precision, truth.variables) or proved_sign(precision, truth.point) < 1:
        return None
    return precision, slope.xreplace({x: sp.S.Zero}) / precision


def root_near(square: sp.Expr, truth: TruePoint) -> sp.Expr:
    """Return the square root near the point, with no absolute values."""
    constant, moving = square.as_independent(*truth.params, as_Add=False)
    return sp.sqrt(moving).replace(sp.Abs, lambda u: proved_sign(u, truth.point) * u) * sp.sqrt(constant)


def mean_and_covariance(density: sp.Expr, truth: TruePoint) -> list[sp.Expr] | None:
    """Return the entries of both if the law is normal, unless it is a regression, whose own form is simpler."""
    variables = list(truth.variables)
    if any(support.discrete or support.ends != (-sp.oo, sp.oo) for support in truth.supports):
        return None
    varying = [factor for factor in sp.Mul.make_args(density) if depends(factor, variables)]
    if len(variables) < 2 or not all(isinstance(f, sp.exp) for f in varying):
        return None
    exponent = sp.Add(*(factor.exp for factor in varying))
    field = Field([exponent])
    if [g for g in field.generators if depends(g, variables)] != sorted(variables, key=sp.default_sort_key):
        return None
    fraction, axes = field.fraction(exponent), [field.generators.index(x) for x in variables]
    top, bottom = fraction.top, fraction.bottom
    hessian = [[-top.derivative(i).derivative(j) for j in axes] for i in axes]
    if any(poly.degrees()[i] > 0 for poly in (bottom, *itertools.chain(*hessian)) for i in axes):
        return None

    def over_bottom(poly: fmpq_mpoly) -> Fraction:
        return field.whole(poly) / field.whole(bottom)

    coupling = [entry for i, row in enumerate(hessian) for entry in row[:i] if not entry.is_zero()]
    if coupling and all(len(over_bottom(entry).bottom) == 1 for entry in itertools.chain(*hessian)):
        return None
    linear = [over_bottom(top.derivative(i).subs(dict.fromkeys(axes, 0))) for i in axes]
    if (inverse := _polynomial_inverse(hessian, bottom)) is not None:
        covariance = [list(map(field.whole, row)) for row in inverse]
    else:
        covariance = _inverse([list(map(over_bottom, row)) for row in hessian], field)
    means = [reduce(Fraction.__add__, map(Fraction.__mul__, row, linear)) for row in covariance]
    return [field.quotient(entry) for i, row in enumerate(covariance) for entry in (*row[i:], means[i])]


def normal_unit(unit: sp.Expr, weight: sp.Expr, truth: TruePoint) -> tuple[sp.Expr, Template] | None:
    """Write a product of exponentials in its mean and variance, if it is normal and both move, with its new weight."""
    variables = [x for x in truth.variables if unit.has(x)]
    if len(variables) != 1:
        return None
    (x,), exponent = variables, sp.Add(*(factor.exp for factor in sp.Mul.make_args(unit)))
    parts = precision_and_mean(exponent, x, truth)
    if parts is None or not depends(parts[0], truth.params):
        return None
    variance, field = 1 / parts[0], Field([parts[1], exponent])
    mean = field.quotient(field.fraction(parts[1]))
    height = field.quotient(field.fraction(exponent.xreplace({x: mean})))
    if not depends(mean, truth.params):
        return None
    m, v = sp.Dummy("m", real=True), sp.Dummy("v", real=True)
    formula = sp.exp(-((x - m) ** 2) / (2 * v)) / sp.sqrt(v)
    return weight * root_near(variance, truth) * sp.exp(height), Template(formula, {m: mean, v: variance})


def _inverse(matrix: list[list[Fraction]], field: Field) -> list[list[Fraction]]:
    """Gauss-Jordan elimination. The matrix is positive definite, so no pivot vanishes."""
    size = len(matrix)
    rows = [row + list(map(field.fraction, sp.eye(size).row(i))) for i, row in enumerate(matrix)]
    for i in range(size):
        rows[i] = [entry / rows[i][i] for entry in rows[i]]
        for j, row in enumerate(rows):
            if j != i:
                rows[j] = [entry - row[i] * other for entry, other in zip(row, rows[i], strict=True)]
    return [row[size:] for row in rows]


def _polynomial_inverse(matrix: Square, divisor: fmpq_mpoly) -> Square | None:
    """Return the inverse of ``matrix/divisor`` if it is a polynomial of low degree, as a covariance often is.

    Its Taylor series is found about a simple point, and then checked. Elimination would swell.
    """
    context, size, rest = divisor.context(), len(matrix), divisor
    base = []
    for k in range(context.nvars()):
        base.append(next(value for value in itertools.count() if not rest.subs({k: value}).is_zero()))
        rest = rest.subs({k: base[-1]})
    there, back = ([z + side * value for z, value in zip(context.gens(), base, strict=True)] for side in (1, -1))
    leading = fmpq_mat([[entry(*base) for entry in row] for row in matrix])
    if leading.det() == 0:
        return None

    def cut(poly: fmpq_mpoly, degree: int, counted: np.ndarray | slice = slice(None)) -> fmpq_mpoly:
        powers = exponents(poly)
        return context.from_dict(select_terms(poly, powers, powers[:, counted].sum(axis=1) <= degree).to_dict())

    def residual(left: Square, right: Square, scalar: fmpq_mpoly) -> Square:
        product = _product(left, right)
        return [[scalar * int(i == j) - product[i][j] for j in range(size)] for i in range(size)]

    inverse, step = [[0 * divisor] * size] * size, leading.inv().tolist()
    for degree in range(_MAX_DEGREE + 1):
        jet, *jets = (
            cut(cut(poly, degree, np.equal(base, 0)).compose(*there), degree)
            for poly in (divisor, *itertools.chain(*matrix))
        )
        errors = residual([jets[k : k + size] for k in range(0, size**2, size)], inverse, jet)
        change = _product(step, [[cut(entry, degree) for entry in row] for row in errors])
        inverse = [list(map(fmpq_mpoly.__add__, *rows)) for rows in zip(inverse, change, strict=True)]
        guess = [[entry.compose(*back) for entry in row] for row in inverse]
        if all(entry.is_zero() for entry in itertools.chain(*residual(matrix, guess, divisor))):
            return guess
    return None


def _product(left: Sequence[Sequence[fmpq_mpoly | fmpq]], right: Square) -> Square:
    return [[add_all(list(map(operator.mul, row, column))) for column in zip(*right, strict=True)] for row in left]
