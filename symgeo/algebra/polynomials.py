"""Polynomials with rational coefficients, on FLINT, and their conversion to and from SymPy."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache, reduce
from itertools import chain, compress, count
from typing import Any

import numpy as np
import sympy as sp
from flint import fmpq, fmpq_mat, fmpq_mpoly, fmpq_mpoly_ctx

from symgeo.algebra import sizes
from symgeo.algebra.sizes import MAX_TERMS
from symgeo.errors import SymgeoError


@cache
def ring(size: int) -> fmpq_mpoly_ctx:
    """Return the ring of polynomials in ``x0, ..., x{size-1}``. Terms are listed from the highest degree down."""
    return fmpq_mpoly_ctx.get(tuple(f"x{i}" for i in range(size)), "deglex")


def rational(number: Any) -> fmpq:
    """Convert an integer, a Fraction or a SymPy Rational."""
    return fmpq(int(number.numerator), int(number.denominator))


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
    return poly if chosen.all() else from_terms(powers.shape[1], powers[chosen], compress(poly.coeffs(), chosen))


def without_multiples(poly: fmpq_mpoly, monomials: np.ndarray) -> fmpq_mpoly:
    """Leave out the multiples of some monomials, given as rows of exponents of the first variables."""
    powers = exponents(poly)
    absorbed = np.zeros(len(powers), dtype=bool)
    for row in monomials:
        absorbed |= (powers[:, : len(row)] >= row).all(axis=1)
    return select_terms(poly, powers, ~absorbed)


def monomial(powers: np.ndarray) -> fmpq_mpoly:
    return ring(len(powers)).term(1, tuple(powers.tolist()))


def constant_term(poly: fmpq_mpoly) -> fmpq:
    return poly[(0,) * poly.context().nvars()]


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
    if len(moved) <= 1:
        return substitute_fraction(poly, moved[0], images[moved[0]], context.constant(1), limit) if moved else poly
    arguments = [images.get(i, context.gen(i)) for i in range(context.nvars())]
    if sizes.is_quick_to_compose(exponents(poly), arguments, moved, limit):
        return poly.compose(*arguments)
    # Horner's rule in one variable keeps each call into FLINT short, so that a time limit can end the work.
    result = context.constant(0)
    for coefficient in reversed(coefficients_in(poly, moved[0])):
        result = result * images[moved[0]] + substitute(coefficient, images, limit)
    return result


def factors(poly: fmpq_mpoly) -> list[tuple[fmpq_mpoly, int]]:
    """Return monic factors with their multiplicities. They are irreducible, unless the polynomial is too large."""
    pairs = [] if poly.is_constant() else [(poly, 1)] if sizes.is_left_whole(poly) else poly.factor()[1]
    found = [(monic(factor), int(times)) for factor, times in pairs]
    return found if len(found) == 1 else sorted(found, key=lambda pair: (len(pair[0]), str(pair[0])))


def row_reduce(polys: Sequence[fmpq_mpoly]) -> list[fmpq_mpoly]:
    """Return the reduced basis of the linear span, with the terms of lowest degree as pivots."""
    rows = [dict(zip(map(tuple, exponents(poly).tolist()), poly.coeffs(), strict=True)) for poly in polys]
    columns = sorted({term for row in rows for term in row}, key=lambda term: (sum(term), term))
    sizes.check_terms(len(rows) * len(columns) // 8, MAX_TERMS)
    matrix, rank = fmpq_mat([[row.get(term, 0) for term in columns] for row in rows]).rref()
    basis = ({term: c for term, c in zip(columns, row, strict=True) if c} for row in matrix.tolist()[:rank])
    return [polys[0].context().from_dict(terms) for terms in basis]


def to_polynomial(expression: sp.Expr, symbols: Sequence[sp.Symbol]) -> fmpq_mpoly:
    """Expand a SymPy polynomial with rational coefficients. ``symbols[i]`` becomes variable i."""
    variables = dict(zip(symbols, ring(len(symbols)).gens(), strict=True))

    @cache
    def expand(term: sp.Expr) -> fmpq_mpoly:
        if term.is_Rational or term in variables:
            return ring(len(symbols)).constant(rational(term)) if term.is_Rational else variables[term]
        if term.is_Add or term.is_Mul:
            return (add_all if term.is_Add else multiply_all)(list(map(expand, term.args)))
        if term.is_Pow and term.exp.is_Integer and term.exp >= 0:
            return power(expand(term.base), int(term.exp))
        raise SymgeoError(f"{term} is not a polynomial in {', '.join(map(str, symbols))} with rational coefficients.")

    return expand(expression)


def add_all(polys: Sequence[fmpq_mpoly]) -> fmpq_mpoly:
    """Add in a balanced tree, which keeps a sum of many terms from taking quadratic time."""
    half = len(polys) // 2
    return sum(polys[1:], polys[0]) if half <= 4 else add_all(polys[:half]) + add_all(polys[half:])


def multiply_all(polys: Sequence[fmpq_mpoly], limit: int = MAX_TERMS) -> fmpq_mpoly:
    return reduce(lambda left, right: multiply(left, right, limit), polys)


def to_expression(poly: fmpq_mpoly, symbols: Sequence[sp.Expr]) -> sp.Expr:
    """Write a polynomial in SymPy, with ``symbols[i]`` for variable i."""
    terms = zip(exponents(poly).tolist(), map(to_rational, poly.coeffs()), strict=True)
    return sp.Add(*(sp.Mul(c, *(symbols[i] ** k for i, k in enumerate(row) if k)) for row, c in terms))
