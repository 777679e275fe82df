"""Rational functions on the whole line, with rational coefficients and irreducible factors of any degree.

The integral is ``-2 pi`` times the imaginary part of the sum of the residues above the axis. A residue is a polynomial
in its pole, so the only irrational numbers needed are the imaginary parts of the power sums of those poles.
"""

from functools import lru_cache
from itertools import combinations

import sympy as sp
from flint import fmpq_poly, fmpz_poly
from mpmath import MPContext

from symgeo.algebra.polynomials import rational, to_rational
from symgeo.integration.terms import Moment, Term, polynomial_coefficients

_MAX_DEGREE = 8  # the power sums of a factor of degree n have degree up to binomial(n, n/2)


def integrate(term: Term) -> Moment | None:
    if (term.lo, term.hi) != (-sp.oo, sp.oo) or (parts := _as_fraction(term)) is None:
        return None
    top, bottom = parts
    poles = [(factor / factor.leading_coefficient(), count) for factor, count in bottom.factor()[1]]
    if top.degree() > bottom.degree() - 2 or any(factor.degree() > _MAX_DEGREE for factor, _ in poles):
        return None
    if any(_as_sympy(factor).count_roots() for factor, _ in poles):
        return None
    value = sp.Add(
        *(
            to_rational(coefficient) * _upper_power_sum(tuple(factor.numer().coeffs()), power)
            for factor, count in poles
            for power, coefficient in enumerate(_residue(top, bottom, factor, count).coeffs())
            if power and coefficient
        )
    )
    return Moment(-2 * sp.pi * value, (), ("residues",))


def _as_fraction(term: Term) -> tuple[fmpq_poly, fmpq_poly] | None:
    top = bottom = fmpq_poly([1])
    for base, exponent in term.powers:
        coefficients = polynomial_coefficients(base, term.t, term.region) if exponent.is_Integer else None
        if coefficients is None or not all(c.is_Rational for c in coefficients):
            return None
        power = fmpq_poly([rational(c) for c in coefficients]) ** abs(int(exponent))
        top, bottom = (top * power, bottom) if exponent > 0 else (top, bottom * power)
    return top, bottom


def _residue(top: fmpq_poly, bottom: fmpq_poly, factor: fmpq_poly, count: int) -> fmpq_poly:
    """Return the residue at a root of ``factor`` as a polynomial in that root, by Hermite's reduction."""
    block, slope = factor**count, factor.derivative()
    part, inverse_slope = top * (bottom // block).xgcd(block)[1] % block, slope.xgcd(factor)[1]
    for order in range(count - 1, 0, -1):
        exact = part * inverse_slope % factor
        part = (part - exact * slope) // factor + exact.derivative() / order
    return part * inverse_slope % factor


def _as_sympy(poly: fmpq_poly | fmpz_poly) -> sp.Poly:
    return sp.Poly([to_rational(c) for c in reversed(fmpq_poly(poly).coeffs())], sp.Symbol("z"))


@lru_cache(maxsize=256)
def _upper_power_sum(coefficients: tuple[int, ...], power: int) -> sp.Expr:
    """Return the imaginary part of the sum of ``root**power`` over the roots above the axis, as a real root."""
    degree, lead = len(coefficients) - 1, int(coefficients[-1])
    halves = list(combinations(range(degree), degree // 2))
    context = MPContext()
    context.prec = 100 + len(halves) * (power * (2 + int(max(map(abs, coefficients))).bit_length()) + degree)
    roots = context.polyroots([int(c) for c in reversed(coefficients)], maxsteps=500, extraprec=context.prec)
    # Times the leading coefficient the roots are algebraic integers. So the signed sums over all ways to halve them,
    # which come in opposite pairs, are the roots of a polynomial with integer coefficients.
    powers = [(lead * root) ** power for root in roots]
    product = [context.mpc(1)]
    for half in halves:
        signed = (2 * sum(powers[i] for i in half) - sum(powers)) * context.j
        product = [high - signed * low for high, low in zip([0, *product], [*product, 0], strict=True)]
    wanted = sum(2 * value.imag for value, root in zip(powers, roots, strict=True) if root.imag > 0)
    candidates = (factor for factor, _ in fmpz_poly([int(context.nint(c.real)) for c in product]).factor()[1])
    minimal = min(candidates, key=lambda f: abs(context.polyval([int(c) for c in reversed(f.coeffs())], wanted)))
    nearest = min(_as_sympy(minimal).real_roots(), key=lambda root: abs(context.mpf(str(root.evalf(30))) - wanted))
    return nearest / (2 * lead**power)
