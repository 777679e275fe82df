"""Recover a sum of squares from its expansion. Floats propose it, and exact arithmetic confirms it."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np
import scipy.linalg
from flint import fmpq, fmpq_mat, fmpq_mpoly

from symgeo.algebra.heuristics.gram import GramProblem
from symgeo.algebra.polynomials import add_all, exponents, from_terms, rational
from symgeo.runtime.deadline import Deadline

Squares = list[tuple[fmpq, fmpq_mpoly]]

_MAX_MONOMIALS = 400
_MAX_TERMS = 40_000
_MAX_COEFFICIENT_BITS = 400


def as_sum_of_squares(poly: fmpq_mpoly, deadline: Deadline) -> Squares | None:
    """Return pairs (c, f) with ``poly == sum(c*f**2)`` and every c positive, or None if none is found in time."""
    if poly.is_zero() or len(poly) > _MAX_TERMS or poly.leading_coefficient() < 0:
        return None
    if max(c.height_bits() for c in poly.coeffs()) > _MAX_COEFFICIENT_BITS:
        return None
    for monomials in _candidate_bases(exponents(poly)):
        for squares in _proposals(poly, monomials, deadline):
            if squares is not None and sum(c * f**2 for c, f in squares) == poly:
                return squares
        if deadline.expired:
            break
    return None


def _candidate_bases(powers: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the monomials whose squares appear, then those together with the ones that cancellation may hide."""
    terms = set(map(tuple, powers.tolist()))
    visible = powers[~(powers % 2).any(axis=1)] // 2
    if not 0 < len(visible) <= _MAX_MONOMIALS:
        return
    if terms <= _products(visible):
        yield visible
    # A hidden monomial lies midway between two visible ones, or is the partner of one in some term.
    random = np.random.default_rng(0)
    size = powers.shape[1]
    directions = np.vstack([np.eye(size, dtype=int), np.ones((1, size), int), random.integers(-3, 4, (200, size))]).T
    heights = visible @ directions
    sums = _sums(visible)
    found = set(map(tuple, (sums[~(sums % 2).any(axis=1)] // 2).tolist()))
    for monomial in visible:
        partners = powers[(powers >= monomial).all(axis=1)] - monomial
        partner_heights = partners @ directions
        in_hull = ((partner_heights >= heights.min(axis=0)) & (partner_heights <= heights.max(axis=0))).all(axis=1)
        found.update(map(tuple, partners[in_hull].tolist()))
    if len(visible) < len(found) <= _MAX_MONOMIALS and terms <= _products(wider := np.array(sorted(found))):
        yield wider


def _sums(monomials: np.ndarray) -> np.ndarray:
    return (monomials[:, None] + monomials[None]).reshape(-1, monomials.shape[1])


def _products(monomials: np.ndarray) -> set[tuple[int, ...]]:
    return set(map(tuple, _sums(monomials).tolist()))


def _proposals(poly: fmpq_mpoly, monomials: np.ndarray, deadline: Deadline) -> Iterator[Squares | None]:
    count, size = monomials.shape
    positions: dict[tuple[int, ...], int] = {}
    term_of = np.array([positions.setdefault(tuple(row), len(positions)) for row in _sums(monomials).tolist()])
    term_of = term_of.reshape(count, count)
    coefficients = [poly[term] for term in positions]
    basis = [from_terms(size, monomial[None], [fmpq(1)]) for monomial in monomials]

    # Often each term has one possible origin, and sharing the coefficients out evenly is already the answer.
    shares = [c / int(n) for c, n in zip(coefficients, np.bincount(term_of.ravel()), strict=True)]
    yield _complete_squares([[shares[term] for term in row] for row in term_of], basis)

    problem = GramProblem(term_of, [Fraction(int(c.p), int(c.q)) for c in coefficients], deadline)
    for factor in problem.factors():
        pivots = scipy.linalg.qr(factor, mode="r", pivoting=True)[1][: len(factor)]
        precise = problem.refined(factor)
        for rows in _rational_row_spaces(precise, pivots):
            span = [add_all([c * monomial for c, monomial in zip(row, basis, strict=True)]) for row in rows]
            gram = _exact_gram(poly, span, precise[:, pivots].T @ precise[:, pivots])
            yield None if gram is None else _complete_squares(gram, span)


def _rational_row_spaces(factor: np.ndarray, pivots: np.ndarray) -> Iterator[list[list[fmpq]]]:
    """Yield guesses at the reduced rows of the factor, which are rational though the factor itself is not."""
    matrix, square = (fmpq_mat([[rational(x) for x in row] for row in part]) for part in (factor, factor[:, pivots]))
    if square.det() == 0:
        return
    reduced = [[Fraction(int(x.p), int(x.q)) for x in row] for row in square.solve(matrix).tolist()]
    for digits in (1, 3, 5, 20):
        guess = [[x.limit_denominator(10**digits) for x in row] for row in reduced]
        miss = max(abs(x - y) for row, near in zip(reduced, guess, strict=True) for x, y in zip(row, near, strict=True))
        if miss * 10 ** (2 * digits) < Fraction(1, 10):
            yield [[rational(x) for x in row] for row in guess]


def _exact_gram(poly: fmpq_mpoly, span: list[fmpq_mpoly], approximate: np.ndarray) -> list[list[fmpq]] | None:
    """Solve ``poly == span.T @ gram @ span``, keeping the entries that this leaves free near ``approximate``."""
    pairs = list(combinations_with_replacement(range(len(span)), 2))
    gram = [[rational(Fraction(float(x))) for x in row] for row in approximate]
    products = [span[i] * span[j] * (1 if i == j else 2) for i, j in pairs]
    remainder = poly - sum(gram[i][j] * product for (i, j), product in zip(pairs, products, strict=True))
    # Eliminate on leading terms, which keeps the products sparse. Each pivot remembers how it was combined.
    pivots: dict[tuple[int, ...], tuple[fmpq_mpoly, dict[int, fmpq]]] = {}
    for index, product in enumerate([*products, remainder]):
        combination = {index: fmpq(1)}
        while not product.is_zero() and (lead := product.monomial(0)) in pivots:
            pivot, made_of = pivots[lead]
            ratio = product.leading_coefficient() / pivot.leading_coefficient()
            product = product - ratio * pivot
            for other, share in made_of.items():
                combination[other] = combination.get(other, 0) - ratio * share
        if not product.is_zero():
            pivots[product.monomial(0)] = product, combination
    if not product.is_zero():
        return None
    for index, (i, j) in enumerate(pairs):
        gram[i][j] = gram[j][i] = gram[i][j] - combination.get(index, 0)
    return gram


def _complete_squares(gram: list[list[fmpq]], basis: list[fmpq_mpoly]) -> Squares | None:
    """Factor the Gram matrix as L D L^T, or return None if it is not positive semi-definite."""
    squares = []
    for k, row in enumerate(gram):
        used = [j for j in range(k, len(gram)) if row[j] != 0]
        if not used:
            continue
        if row[k] <= 0:
            return None
        squares.append((row[k], add_all([row[j] / row[k] * basis[j] for j in used])))
        for i in used[1:]:
            for j in used[1:]:
                gram[i][j] -= row[i] * row[j] / row[k]
    return squares
