"""Limits on polynomials. A call into FLINT cannot be interrupted, so sizes are checked before it is made."""

import math
from collections.abc import Sequence

import numpy as np
import sympy as sp
from flint import fmpq_mpoly

from symgeo.errors import SymgeoError

MAX_TERMS = 500_000
MAX_DEGREE = 10_000
MAX_TERM_PRODUCTS = 50_000_000
_MAX_BITS = 100_000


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


def work_to_compose(powers: np.ndarray, arguments: Sequence[fmpq_mpoly], moved: list[int], limit: int) -> int:
    """Bound the products of terms that it takes to put `arguments` into monomials, and refuse if they are too many."""
    degree = int((powers @ np.array([max(int(a.total_degree()), 0) for a in arguments])).max())
    lengths = [max(len(arguments[i]), 1) for i in moved]
    work = sum(math.prod(map(_dense_size, row, (n - 1 for n in lengths))) for row in powers[:, moved].tolist())
    is_beyond = degree > MAX_DEGREE or work > MAX_TERM_PRODUCTS
    check_terms(math.inf if is_beyond else min(work, _dense_size(degree, len(arguments))) // 8, limit)
    return work
