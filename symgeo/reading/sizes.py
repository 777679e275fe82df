"""Limits on the size of input, and arithmetic that refuses to build a huge number.

SymPy evaluates eagerly and inside C code, so each check has to come before the operation.
"""

from collections.abc import Iterable

import sympy as sp

from symgeo.reading.tokens import Unreadable

MAX_NODES = 2_000_000
MAX_DIGITS = 3_000
MAX_EXPONENT = 100_000
MAX_ORDER = 100  # of a special function that SymPy unrolls into a sum

_MAX_BITS = MAX_DIGITS * 10 // 3


def too_many_digits() -> Unreadable:
    return Unreadable(f"it needs a number of more than {MAX_DIGITS:,} digits. Rescale it, or use a symbol")


def check_digits(number: sp.Rational) -> None:
    if _bits(number) > _MAX_BITS:
        raise too_many_digits()


def check_magnitude(value: sp.Expr, limit: float, role: str) -> None:
    """Refuse a finite constant larger than ``limit``. Anything with a symbol in it passes."""
    if not value.is_number:
        return
    size = abs(value) if value.is_Rational else abs(value.evalf(5))
    if size.is_Number and size.is_finite and size > limit:
        raise Unreadable(f"{role} is larger than the limit of {limit:,}. Rescale it, or use a symbol")


def product(factors: list[sp.Expr]) -> sp.Expr:
    if sum(_constant_bits(factor) for factor in factors) > 2 * _MAX_BITS:
        raise too_many_digits()
    return sp.Mul(*factors)


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    if base is sp.E:
        return exponential(exponent)
    check_magnitude(exponent, MAX_EXPONENT, "an exponent")
    constant = exponent.as_coeff_Add()[0]
    if constant.is_Rational and _constant_bits(base) * abs(constant) > _MAX_BITS:
        raise too_many_digits()
    for factor in sp.Mul.make_args(base):
        if factor.is_Pow:
            check_magnitude(factor.exp * exponent, MAX_EXPONENT, "an exponent")
    if exponent.has(sp.log):
        _check_logarithms([exponent, exponent * sp.log(base)])
    return sp.Pow(base, exponent)


def exponential(argument: sp.Expr) -> sp.Expr:
    check_magnitude(argument, 10**18, "the argument of exp")
    _check_logarithms([argument])
    return sp.exp(argument)


def _check_logarithms(exponents: Iterable[sp.Expr]) -> None:
    """SymPy turns exp(n*log(b)) into b**n at once."""
    for exponent in exponents:
        for term in sp.Add.make_args(exponent):
            multiple, rest = term.as_coeff_Mul()
            bits = sum(_constant_bits(logarithm.args[0]) for logarithm in rest.atoms(sp.log))
            if multiple.is_Rational and bits * abs(multiple) > _MAX_BITS:
                raise too_many_digits()


def _bits(number: sp.Rational) -> int:
    return max(abs(number.p), number.q).bit_length() - 1


def _constant_bits(expr: sp.Expr) -> int:
    """Count the bits of the numbers that are multiplied out when ``expr`` is multiplied or raised to a power."""
    bases = (factor.base if factor.is_Pow else factor for factor in sp.Mul.make_args(expr))
    return sum(_bits(base) for base in bases if base.is_Rational)
