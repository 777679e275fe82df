"""Real constants in SymPy form: their signs, rational enclosures, and the number field of the algebraic ones."""

from collections.abc import Sequence

import sympy as sp
from flint import arb, fmpq, fmpq_poly

from symgeo.algebra.balls import Balls, is_nonzero
from symgeo.algebra.flint_precision import BITS, precision
from symgeo.algebra.guesses import MIDDLE_BITS, is_algebraic, short_interval
from symgeo.algebra.numberfields import RealRoot, isolated_real_roots
from symgeo.algebra.polynomials import rational
from symgeo.algebra.realroots import field_of
from symgeo.errors import SymgeoError

_PRECISIONS = (BITS, 8 * BITS)


def sign_of(constant: sp.Expr) -> int | None:
    """Return -1, 0 or 1 if that is the proved sign for all real values of the symbols, and otherwise None.

    A number is shown to be non-zero by Arb's balls alone, and to be zero by an exact identity alone.

    >>> sign_of(sp.pi - 3), sign_of(sp.sinh(sp.log(6) - sp.log(2) - sp.log(3))), sign_of(sp.Symbol("c"))
    (1, 0, None)
    """
    if constant.is_Rational:
        return int(sp.sign(constant))
    if (sign := strict_sign(constant)) is not None:
        return sign
    if sp.expand(sp.expand_log(constant, factor=True)) == 0 or sp.simplify(constant, doit=False) == 0:
        return 0
    return 0 if is_algebraic(constant) and sp.minimal_polynomial(constant).is_Symbol else None


def enclosure(constant: sp.Expr) -> tuple[fmpq | None, fmpq | None]:
    """Return the ends of an open interval that holds the constant. None is an infinite end."""
    with precision():
        low, high = short_interval(ball := arb.nan() if constant.free_symbols else _ball(constant))
        if low < ball < high:
            return low, high
    sign = strict_sign(constant)
    return (fmpq(0) if sign == 1 else None), (fmpq(0) if sign == -1 else None)


def strict_sign(constant: sp.Expr) -> int | None:
    """Return -1 or 1 as `sign_of` does, and None without the search for an identity."""
    if constant.free_symbols:
        masked = _without_numbers(constant)
        return 1 if masked.is_positive else -1 if masked.is_negative else None
    ball = _ball(constant)
    return None if not is_nonzero(ball) else 1 if ball > 0 else -1


def _without_numbers(term: sp.Expr) -> sp.Expr:
    """Put symbols of their proved signs for the irrational numbers, which SymPy would judge in floating point."""
    if term.is_Rational or term.is_Symbol:
        return term if term.is_real else sp.Dummy(real=True)
    if not term.free_symbols:
        sign = strict_sign(term)
        return sp.Dummy(real=True, positive=sign == 1 or None, negative=sign == -1 or None)
    if term.is_Add:
        number, rest = term.as_independent(*term.free_symbols)
        return sp.Add(*map(_without_numbers, (number, *sp.Add.make_args(rest))))
    is_plain = all(isinstance(argument, sp.Expr) for argument in term.args)
    return term.func(*map(_without_numbers, term.args)) if is_plain else sp.Dummy()


def _ball(number: sp.Expr) -> arb:
    """Return a ball around a number, which is NaN if Arb cannot evaluate it."""
    for bits in _PRECISIONS:
        with precision(bits):
            ball = Balls({}, {root: _root_ball(root) for root in number.atoms(sp.CRootOf)})(number)
        if is_nonzero(ball) and ball.rel_accuracy_bits() > MIDDLE_BITS:
            break
    if not ball.is_finite() and (number.has(sp.nan) or number.is_real is False):
        raise SymgeoError(f"The constant {number} is not a finite real number. Check the point and the formula.")
    return ball


def _root_ball(root: sp.CRootOf) -> arb:
    """SymPy numbers the real roots of an irreducible polynomial first, from the left."""
    real = isolated_real_roots(_as_flint(root.poly))
    return real[root.index] if root.index < len(real) else arb.nan()


def common_field(numbers: Sequence[sp.Expr]) -> tuple[RealRoot, list[fmpq_poly]]:
    """Return one field that holds the given real algebraic numbers, and each number as an element of it."""
    roots = [RealRoot._make([_as_flint(sp.minimal_polynomial(n, polys=True)), *enclosure(n)]) for n in numbers]
    field, elements = field_of(roots)
    with precision(_PRECISIONS[-1]):
        if not all(field.equals(element, root) for element, root in zip(elements, roots, strict=True)):
            raise ArithmeticError("A number field does not hold the numbers for which it was made.")
    return field, elements


def _as_flint(poly: sp.Poly) -> fmpq_poly:
    return fmpq_poly([rational(c) for c in reversed(poly.all_coeffs())])
