"""Limits on polynomials. A call into FLINT cannot be interrupted, so sizes are checked before it is made."""

import math
from collections.abc import Sequence, Sized

import numpy as np
import sympy as sp
from flint import fmpq_mpoly

from symgeo.errors import SymgeoError

MAX_TERMS = 500_000
MAX_DEGREE = 10_000
MAX_TERM_PRODUCTS = 50_000_000
MAX_FIELD_DEGREE = 96
MAX_NODE_TERMS = 60_000  # of a polynomial that a step of a proof makes
MAX_ORDER, MAX_SERIES_TERMS, MAX_REMAINDERS = 200, 4000, 200  # of an implicit function
MAX_VARIABLES = 1000
# Larger expansions give up their exact shape, and keep only their jet and the monomials of the rest.
MAX_EXACT_TERMS = 3000
# Each further generator in a lower bound costs a pass over its terms, and few add anything.
MAX_STAND_INS = 40
_MAX_BITS, _MAX_GENERATORS, _MAX_UNKNOWNS = 100_000, 5000, 400
_MAX_TERMS_TO_FACTOR, _MAX_DEGREE_TO_FACTOR = 30_000, 300
_QUICK_TO_FACTOR, _QUICK_TO_COMPOSE = 40, 100_000
# Beyond these sizes z3 decides nothing, and it can overrun its time limit.
_MAX_TERMS_FOR_Z3, _MAX_DEGREE_FOR_Z3 = 3000, 64


class TooLarge(SymgeoError):
    """A polynomial would exceed the limits on size."""


def _dense_size(degree: int, variables: int) -> int:
    return math.comb(degree + variables, variables)


def check_terms(count: float, limit: int) -> None:
    if count > limit:
        raise TooLarge(f"Expanding gives more than {limit:,} terms. Keep squares and products unexpanded, or simplify.")


def check_exponent(exponent: int) -> None:
    if exponent > MAX_DEGREE:
        raise TooLarge(f"A polynomial is raised to the power {exponent}; the limit is {MAX_DEGREE}.")


def check_power_of_number(base: sp.Expr, exponent: sp.Expr) -> None:
    """SymPy works out at once the power of a number, and of the numbers in a product."""
    numbers = (factor.as_base_exp()[0] for factor in sp.Mul.make_args(base))
    bits = sum(max(abs(n.p), n.q).bit_length() - 1 for n in numbers if n.is_Rational)
    if exponent.is_Rational and abs(exponent.p) > exponent.q and bits * abs(exponent) > _MAX_BITS:
        raise TooLarge(f"Cannot read a power of more than {_MAX_BITS:,} bits.")


def check_product(left: fmpq_mpoly, right: fmpq_mpoly, limit: int) -> None:
    degree, work = int(left.total_degree() + right.total_degree()), len(left) * len(right)
    if degree > MAX_DEGREE:
        raise TooLarge(f"A polynomial has degree {degree}; the limit is {MAX_DEGREE}.")
    if work > 8 * limit:
        used = sum(a > 0 or b > 0 for a, b in zip(left.degrees(), right.degrees(), strict=True))
        check_terms(math.inf if work > MAX_TERM_PRODUCTS else _dense_size(degree, used) // 8, limit)


def is_quick_to_compose(powers: np.ndarray, arguments: Sequence[fmpq_mpoly], moved: list[int], limit: int) -> bool:
    """Tell whether few products of terms put `arguments` into the monomials. Refuse if they are far too many."""
    degree = int((powers @ np.array([max(int(a.total_degree()), 0) for a in arguments])).max())
    lengths = [max(len(arguments[i]), 1) for i in moved]
    work = sum(math.prod(map(_dense_size, row, (n - 1 for n in lengths))) for row in powers[:, moved].tolist())
    is_beyond = degree > MAX_DEGREE or work > MAX_TERM_PRODUCTS
    check_terms(math.inf if is_beyond else min(work, _dense_size(degree, len(arguments))) // 8, limit)
    return work <= _QUICK_TO_COMPOSE


def is_left_whole(poly: fmpq_mpoly) -> bool:
    """Tell whether a polynomial is too large to factor, or is evidently irreducible."""
    if len(poly) > _MAX_TERMS_TO_FACTOR or not 1 < poly.total_degree() <= _MAX_DEGREE_TO_FACTOR:
        return True
    # a*y + b is irreducible when a and b are coprime, and a gcd is far quicker than factoring.
    linear = [i for i, degree in enumerate(poly.degrees()) if degree == 1] if len(poly) > _QUICK_TO_FACTOR else []
    return bool(linear) and min(map(poly.derivative, linear), key=len).gcd(poly).is_constant()


def is_beyond_z3(polys: Sequence[fmpq_mpoly]) -> bool:
    return sum(map(len, polys)) > _MAX_TERMS_FOR_Z3 or max(p.total_degree() for p in polys) > _MAX_DEGREE_FOR_Z3


def is_beyond_discriminant(poly: fmpq_mpoly) -> bool:
    """Tell whether the discriminant of a polynomial in two variables would take more than a few seconds."""
    return math.prod(poly.degrees()) > 800 or len(poly) > 400 or max(c.height_bits() for c in poly.coeffs()) > 200


def check_resultant(left: fmpq_mpoly, right: fmpq_mpoly) -> None:
    degree = int(left.total_degree() * right.total_degree())
    others = sum(a > 0 or b > 0 for a, b in zip(left.degrees(), right.degrees(), strict=True)) - 1
    if degree > 400 or max(degree ** min(others, 4), len(left) * len(right)) > 40_000:
        raise TooLarge("A resultant is too large.")


def check_generators(count: int) -> None:
    if count > _MAX_GENERATORS:
        raise TooLarge(f"K is a sum of more than {_MAX_GENERATORS} squares. Give fewer generators.")


def check_unknowns(count: int) -> None:
    if count > _MAX_UNKNOWNS:
        raise TooLarge(f"The expansion needs more than {_MAX_UNKNOWNS} remainders and constants.")


def has_many_remainders(monomials: Sized, residuals: Sized, generators: Sized) -> bool:
    """Tell whether unknown multiples of the monomials in each generator are far more than those of the residuals."""
    return len(monomials) > len(residuals) and len(monomials) * len(generators) > 12
