"""Polynomials with rational coefficients, on FLINT, and their conversion to and from SymPy."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import chain, compress, count
from typing import Any

import numpy as np
import sympy as sp
from flint import fmpq, fmpq_mat, fmpq_mpoly, fmpq_mpoly_ctx

from symgeo.algebra import sizes
from symgeo.algebra.sizes import MAX_DEGREE as MAX_DEGREE
from symgeo.algebra.sizes import MAX_TERMS
from symgeo.algebra.sizes import TooLarge as TooLarge
from symgeo.errors import SymgeoError

MAX_TERMS_TO_FACTOR = 30_000
MAX_DEGREE_TO_FACTOR = 300
_QUICK_TO_FACTOR = 40
_QUICK_TO_COMPOSE = 100_000


@cache
def ring(size: int) -> fmpq_mpoly_ctx:
    """Return the ring of polynomials in ``x0, ..., x{size-1}``. Terms are listed from the highest degree down."""
    return fmpq_mpoly_ctx.get(tuple(f"x{i}" for i in range(size)), "deglex")


def rational(number: Any) -> fmpq:
    """Convert an integer, a Fraction or a SymPy Rational."""
    return fmpq(int(number.numerator), int(number.denominator))


def at_sample(number: Any) -> Any:
    """Return a rational as it is, and an `Affine` number at its sample: for choices on which no result depends."""
    return getattr(number, "sample", number)


def to_rational(number: fmpq) -> sp.Rational:
    return sp.Rational(int(number.numerator), int(number.denominator))


def exponents(poly: fmpq_mpoly) -> np.ndarray:
    """Return the exponents as an integer array of shape (terms, variables), in the order of ``poly.coeffs()``."""
    shape = len(poly), poly.context().nvars()
    return np.fromiter(chain.from_iterable(poly.monoms()), np.int64, shape[0] * shape[1]).reshape(shape)


def from_terms(size: int, powers: np.ndarray, coefficients: Iterable[fmpq]) -> fmpq_mpoly:
    """Build a polynomial from distinct rows of exponents and their coefficients."""
    return ring(size).from_dict(dict(zip(map(tuple, powers.tolist()), coefficients, strict=True)))


def select_terms(poly: fmpq_mpoly, powers: np.ndarray, chosen: np.ndarray) -> fmpq_mpoly:
    """Keep the terms that the Boolean array `chosen` marks. `powers` is ``exponents(poly)``."""
    if chosen.all():
        return poly
    coefficients = poly.coeffs()
    return from_terms(powers.shape[1], powers[chosen], (coefficients[i] for i in np.flatnonzero(chosen)))


def without_multiples(poly: fmpq_mpoly, monomials: np.ndarray) -> fmpq_mpoly:
    """Leave out the multiples of some monomials, given as rows of exponents of the first variables."""
    powers = exponents(poly)
    absorbed = np.zeros(len(powers), dtype=bool)
    for row in monomials:
        absorbed |= (powers[:, : len(row)] >= row).all(axis=1)
    return select_terms(poly, powers, ~absorbed)


def variables_of(poly: fmpq_mpoly) -> list[int]:
    return list(compress(count(), poly.degrees())) if poly else []


def monic(poly: fmpq_mpoly) -> fmpq_mpoly:
    return poly / poly.leading_coefficient()


def widen(poly: fmpq_mpoly, size: int) -> fmpq_mpoly:
    """Move a polynomial to a ring with more variables."""
    return poly if poly.context().nvars() == size else poly.project_to_context(ring(size))


def multiply(left: fmpq_mpoly, right: fmpq_mpoly, limit: int = MAX_TERMS) -> fmpq_mpoly:
    """Multiply, or raise TooLarge if the product could have far more than `limit` terms."""
    sizes.check_product(left, right, limit)
    product = left * right
    sizes.check_terms(len(product), limit)
    return product


def power(base: fmpq_mpoly, exponent: int, limit: int = MAX_TERMS) -> fmpq_mpoly:
    """Raise to a power, with the checks of `multiply`."""
    sizes.check_exponent(exponent)
    if exponent <= 1:
        return base**exponent
    half = power(base, exponent // 2, limit)
    square = multiply(half, half, limit)
    return multiply(square, base, limit) if exponent % 2 else square


def digits(poly: fmpq_mpoly, base: fmpq_mpoly) -> list[fmpq_mpoly]:
    """Return the remainders of repeated division: ``poly == sum(digits[k] * base**k)``."""
    result = []
    while not poly.is_zero():
        poly, remainder = divmod(poly, base)
        result.append(remainder)
    return result


def coefficients_in(poly: fmpq_mpoly, index: int) -> list[fmpq_mpoly]:
    """Return the coefficients of the powers of one variable, from the constant one up."""
    return digits(poly, poly.context().gen(index))


def substitute_fraction(
    poly: fmpq_mpoly, index: int, numerator: fmpq_mpoly, denominator: fmpq_mpoly, limit: int = MAX_TERMS
) -> fmpq_mpoly:
    """Put ``numerator/denominator`` for a variable of degree d, and multiply by ``denominator**d``."""
    if poly.degrees()[index] <= 0:
        return poly
    *lower, result = coefficients_in(poly, index)
    scale = poly.context().constant(1)
    for coefficient in reversed(lower):
        scale = multiply(scale, denominator, limit)
        result = multiply(result, numerator, limit) + multiply(coefficient, scale, limit)
    return result


def substitute(poly: fmpq_mpoly, images: Mapping[int, fmpq_mpoly], limit: int = MAX_TERMS) -> fmpq_mpoly:
    """Replace several variables at once by polynomials of the same ring."""
    context, degrees = poly.context(), poly.degrees()
    moved = [i for i in images if degrees[i] > 0]
    if not moved:
        return poly
    if len(moved) == 1:
        return substitute_fraction(poly, moved[0], images[moved[0]], context.constant(1), limit)
    arguments = [images.get(i, context.gen(i)) for i in range(context.nvars())]
    if sizes.work_to_compose(exponents(poly), arguments, moved, limit) <= _QUICK_TO_COMPOSE:
        return poly.compose(*arguments)
    # Horner's rule in one variable keeps each call into FLINT short, so that a time limit can end the work.
    result = context.constant(0)
    for coefficient in reversed(coefficients_in(poly, moved[0])):
        result = result * images[moved[0]] + substitute(coefficient, images, limit)
    return result


def factors(poly: fmpq_mpoly) -> list[tuple[fmpq_mpoly, int]]:
    """Return monic factors with their multiplicities, in a fixed order.

    They are irreducible over the rationals, unless the polynomial is too large to factor; it is then returned whole.
    """
    if poly.is_constant():
        return []
    if poly.total_degree() == 1 or len(poly) > MAX_TERMS_TO_FACTOR or poly.total_degree() > MAX_DEGREE_TO_FACTOR:
        return [(monic(poly), 1)]
    if len(poly) > _QUICK_TO_FACTOR and (linear := [i for i, degree in enumerate(poly.degrees()) if degree == 1]):
        # a*y + b is irreducible when a and b are coprime, and a gcd is far quicker than factoring.
        slope = min((poly.derivative(i) for i in linear), key=len)
        if slope.gcd(poly).is_constant():
            return [(monic(poly), 1)]
    found = [(monic(factor), int(times)) for factor, times in poly.factor()[1]]
    return found if len(found) == 1 else sorted(found, key=lambda pair: (len(pair[0]), str(pair[0])))


def row_reduce(polys: Sequence[fmpq_mpoly]) -> list[fmpq_mpoly]:
    """Return the reduced basis of the linear span, with the terms of lowest degree as pivots."""
    rows = [dict(zip(map(tuple, exponents(poly).tolist()), poly.coeffs(), strict=True)) for poly in polys]
    columns = sorted({term for row in rows for term in row}, key=lambda term: (sum(term), term))
    sizes.check_terms(len(rows) * len(columns) // 8, MAX_TERMS)
    matrix, rank = fmpq_mat([[row.get(term, 0) for term in columns] for row in rows]).rref()
    context = polys[0].context()
    return [
        context.from_dict({term: c for term, c in zip(columns, row, strict=True) if c})
        for row in matrix.tolist()[:rank]
    ]


def to_polynomial(expression: sp.Expr, symbols: Sequence[sp.Symbol]) -> fmpq_mpoly:
    """Expand a SymPy polynomial with rational coefficients. ``symbols[i]`` becomes variable i."""
    context = ring(len(symbols))
    known: dict[sp.Expr, fmpq_mpoly] = dict(zip(symbols, context.gens(), strict=True))

    def convert(term: sp.Expr) -> fmpq_mpoly:
        if term not in known:
            known[term] = expand(term)
        return known[term]

    def expand(term: sp.Expr) -> fmpq_mpoly:
        if term.is_Rational:
            return context.constant(rational(term))
        if term.is_Add:
            return add_all([convert(argument) for argument in term.args])
        if term.is_Mul:
            return multiply_all([convert(argument) for argument in term.args])
        if term.is_Pow and term.exp.is_Integer and term.exp >= 0:
            return power(convert(term.base), int(term.exp))
        names = ", ".join(map(str, symbols))
        raise SymgeoError(f"{term} is not a polynomial in {names} with rational coefficients.")

    return convert(expression)


def add_all(polys: Sequence[fmpq_mpoly]) -> fmpq_mpoly:
    """Add in a balanced tree, which keeps a sum of many terms from taking quadratic time."""
    if len(polys) <= 8:
        return sum(polys[1:], polys[0])
    half = len(polys) // 2
    return add_all(polys[:half]) + add_all(polys[half:])


def multiply_all(polys: Sequence[fmpq_mpoly], limit: int = MAX_TERMS) -> fmpq_mpoly:
    product = polys[0]
    for poly in polys[1:]:
        product = multiply(product, poly, limit)
    return product


def to_expression(poly: fmpq_mpoly, symbols: Sequence[sp.Expr]) -> sp.Expr:
    """Write a polynomial in SymPy, with ``symbols[i]`` for variable i."""
    terms = (
        sp.Mul(to_rational(coefficient), *(symbols[i] ** k for i, k in enumerate(row) if k))
        for row, coefficient in zip(exponents(poly).tolist(), poly.coeffs(), strict=True)
    )
    return sp.Add(*terms)
