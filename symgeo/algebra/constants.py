"""Real constants in SymPy form: their signs, rational enclosures, and the number field of the algebraic ones."""

from collections.abc import Sequence

import sympy as sp
from flint import arb, fmpq, fmpq_poly

from symgeo.algebra.balls import BITS, Balls, is_nonzero, precision
from symgeo.algebra.numberfields import RATIONALS, RealRoot
from symgeo.algebra.polynomials import rational
from symgeo.algebra.realroots import adjoin_roots, isolated_real_roots
from symgeo.errors import SymgeoError

_PRECISIONS = (BITS, 8 * BITS)
# An enclosure is short, so that z3 can work with it: its middle has this many bits, and its radius is a share of that.
_MIDDLE_BITS, _RADIUS = 136, fmpq(1, 10**25)
_LARGEST = 10**300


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
        ball = arb.nan() if constant.free_symbols else _ball(constant)
        if is_nonzero(ball) and 1 / arb(_LARGEST) < abs(ball) < _LARGEST:
            mantissa, exponent = map(int, ball.mid().man_exp())
            step = fmpq(2) ** (mantissa.bit_length() + exponent - _MIDDLE_BITS)
            middle = (ball.mid().fmpq() / step + fmpq(1, 2)).floor() * step
            low, high = middle - abs(middle) * _RADIUS, middle + abs(middle) * _RADIUS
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
        if is_nonzero(ball) and ball.rel_accuracy_bits() > _MIDDLE_BITS:
            break
    if not ball.is_finite() and (number.has(sp.nan) or number.is_real is False):
        raise SymgeoError(f"The constant {number} is not a finite real number. Check the point and the formula.")
    return ball


def _root_ball(root: sp.CRootOf) -> arb:
    """SymPy numbers the real roots of an irreducible polynomial first, from the left."""
    real = isolated_real_roots(fmpq_poly([rational(c) for c in reversed(root.poly.all_coeffs())]))
    return real[root.index] if root.index < len(real) else arb.nan()


def is_algebraic(constant: sp.Expr) -> bool:
    """Tell whether a constant is built from rationals by arithmetic, radicals and roots of polynomials."""
    if constant.is_Add or constant.is_Mul:
        return all(map(is_algebraic, constant.args))
    if constant.is_Pow:
        return constant.exp.is_Rational and is_algebraic(constant.base)
    if isinstance(constant, sp.sin | sp.cos):
        return (constant.args[0] / sp.pi).is_Rational
    return constant.is_Rational or constant is sp.GoldenRatio or isinstance(constant, sp.CRootOf)


def common_field(numbers: Sequence[sp.Expr]) -> tuple[RealRoot, list[fmpq_poly]]:
    """Return one field that holds the given real algebraic numbers, and each number as an element of it."""
    field = RATIONALS
    elements: list[fmpq_poly] = []
    for number in numbers:
        minimal = sp.minimal_polynomial(number, polys=True).all_coeffs()[::-1]
        low, high = enclosure(number)
        extensions = adjoin_roots(field, [fmpq_poly([rational(c)]) for c in minimal])
        matches = [e for e in extensions if low and high and e.field.lies_between(e.new, low, high)]
        if len(matches) != 1:
            raise SymgeoError(f"Cannot tell {number} from its conjugates. Write it in a simpler form.")
        field, old, new = matches[0]
        elements = [*(element(old) % field.minimal for element in elements), new]
    return field, elements
