"""The real roots of a polynomial in one variable, and the number fields that hold them."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, pairwise
from typing import NamedTuple, cast

from flint import acb, fmpq, fmpq_poly

from symgeo.algebra.numberfields import RATIONALS, RealRoot, as_univariate, evaluate
from symgeo.algebra.polynomials import coefficients_in, ring
from symgeo.algebra.sizes import MAX_FIELD_DEGREE, TooLarge


class Extension(NamedTuple):
    """A field, with the generator of the old field and the new number written as its elements."""

    field: RealRoot
    old: fmpq_poly
    new: fmpq_poly


def root_counter(poly: fmpq_poly) -> Callable[[fmpq, fmpq], int]:
    """Return a function that counts the roots of a square-free polynomial between two non-roots (Sturm's theorem)."""
    chain = [poly, poly.derivative()]
    while chain[-1].degree() > 0:
        remainder = -(chain[-2] % chain[-1])
        chain.append(remainder / abs(remainder.leading_coefficient()))

    def sign_changes(x: fmpq) -> int:
        signs = [value > 0 for member in chain if (value := member(x))]
        return sum(left != right for left, right in pairwise(signs))

    return lambda low, high: sign_changes(low) - sign_changes(high)


def real_roots(minimal: fmpq_poly) -> list[RealRoot]:
    """Isolate the real roots of a monic irreducible polynomial, in increasing order."""
    roots_between = root_counter(minimal)
    bound = fmpq(2 + max(abs(c).ceil() for c in minimal.coeffs()))
    roots, pending = [], [(-bound, bound)]
    while pending:
        low, high = pending.pop()
        inside = roots_between(low, high)
        if inside == 1:
            roots.append(RealRoot(minimal, low, high))
        elif inside:
            pending += [((low + high) / 2, high), (low, (low + high) / 2)]
    return roots


def complex_roots(poly: fmpq_poly) -> list[tuple[acb, int]]:
    """Return balls around the roots, with their multiplicities. Only those of one multiplicity are surely disjoint."""
    return cast(list[tuple[acb, int]], poly.complex_roots())  # python-flint's stub leaves out the multiplicities


def adjoin_roots(field: RealRoot, coefficients: Sequence[fmpq_poly]) -> list[Extension]:
    """Return an extension for each real root of the non-zero polynomial ``sum coefficients[k] y^k`` over `field`."""
    if not any(coefficient % field.minimal for coefficient in coefficients):
        raise ValueError("Every number is a root of the zero polynomial.")
    if field.minimal.degree() * (len(coefficients) - 1) > MAX_FIELD_DEGREE:
        raise TooLarge(f"An algebraic number has degree above {MAX_FIELD_DEGREE}.")
    # All but finitely many shifts make y + shift*alpha generate the whole field.
    candidates = next(
        found for shift in count() if (found := _primitive_elements(field, coefficients, shift)) is not None
    )
    extensions = []
    for minimal, old, new in candidates:
        for root in real_roots(minimal):
            if root.sign(old - field.low) > 0 > root.sign(old - field.high):
                extensions.append(Extension(root if minimal.degree() > 1 else RATIONALS, old, new))
    return extensions


def field_of(numbers: Sequence[RealRoot]) -> tuple[RealRoot, list[fmpq_poly]]:
    """Return one field that holds some real algebraic numbers, and each number as an element of it."""
    field, elements = RATIONALS, list[fmpq_poly]()
    for minimal, low, high in numbers:
        if not (low and high):
            raise TooLarge("An algebraic number is too large, or too close to 0. Write it in a simpler form.")
        extensions = adjoin_roots(field, [fmpq_poly([c]) for c in minimal.coeffs()])
        field, old, new = next(e for e in extensions if e.field.sign(e.new - low) > 0 > e.field.sign(e.new - high))
        elements = [*(element(old) % field.minimal for element in elements), new]
    return field, elements


def _primitive_elements(
    field: RealRoot, coefficients: Sequence[fmpq_poly], shift: int
) -> list[tuple[fmpq_poly, fmpq_poly, fmpq_poly]] | None:
    alpha, gamma = ring(2).gens()
    terms = (evaluate(c, alpha) * (gamma - shift * alpha) ** k for k, c in enumerate(coefficients))
    equation = sum(terms, ring(2).constant(0))
    found = []
    for minimal in _irreducible_factors(as_univariate(evaluate(field.minimal, alpha).resultant(equation, 0), 1)):
        left = [fmpq_poly([c]) for c in field.minimal.coeffs()]
        common = _gcd(left, [as_univariate(c, 1) for c in coefficients_in(equation, 0)], minimal)
        if len(common) != 2:
            return None
        old = -common[0] * _inverse(common[1], minimal) % minimal
        found.append((minimal, old, (fmpq_poly([0, 1]) - shift * old) % minimal))
    return found


def _irreducible_factors(poly: fmpq_poly) -> Iterator[fmpq_poly]:
    monic = (factor / factor.leading_coefficient() for factor, _ in poly.factor()[1])
    yield from sorted(monic, key=lambda factor: (factor.degree(), factor.coeffs()))


def _inverse(element: fmpq_poly, minimal: fmpq_poly) -> fmpq_poly:
    return element.xgcd(minimal)[1]


def _gcd(left: list[fmpq_poly], right: list[fmpq_poly], minimal: fmpq_poly) -> list[fmpq_poly]:
    """Euclid's algorithm on lists of coefficients modulo `minimal`."""

    def trimmed(poly: list[fmpq_poly]) -> list[fmpq_poly]:
        poly = [c % minimal for c in poly]
        while poly and poly[-1].is_zero():
            poly.pop()
        return poly

    while right := trimmed(right):
        inverse = _inverse(right[-1], minimal)
        while len(left) >= len(right):
            quotient, gap = left[-1] * inverse % minimal, len(left) - len(right)
            left = trimmed(left[:gap] + [a - quotient * b for a, b in zip(left[gap:], right, strict=True)])
        left, right = right, left
    return left
