"""Points and intervals to try. The caller checks whatever it takes from here."""

import random

import sympy as sp
from flint import arb, fmpq

# An enclosure is short, so that z3 can work with it: its middle has this many bits, and its radius is a share of that.
MIDDLE_BITS, _RADIUS = 136, fmpq(1, 10**25)
_LARGEST = 10**300


def sample_points(size: int, count: int) -> list[list[fmpq]]:
    """Return a fixed sequence of rational points of several magnitudes, starting with the origin."""
    source = random.Random(size)
    points = [[fmpq(0)] * size]
    for attempt in range(count - 1):
        low, denominator = (1 if attempt % 4 == 0 else -97), (101, 13, 1009)[attempt % 3]
        points.append([fmpq(source.randint(low, 97), denominator) for _ in range(size)])
    return points


def short_interval(ball: arb) -> tuple[fmpq, fmpq]:
    """Return an interval about the middle of a ball. It is empty unless the ball is of moderate size."""
    if not 1 / arb(_LARGEST) < abs(ball) < _LARGEST:
        return fmpq(0), fmpq(0)
    mantissa, exponent = map(int, ball.mid().man_exp())
    step = fmpq(2) ** (mantissa.bit_length() + exponent - MIDDLE_BITS)
    middle = (ball.mid().fmpq() / step + fmpq(1, 2)).floor() * step
    return middle - abs(middle) * _RADIUS, middle + abs(middle) * _RADIUS


def is_algebraic(constant: sp.Expr) -> bool:
    """Tell whether a constant is built from rationals by arithmetic, radicals and roots of polynomials."""
    if constant.is_Add or constant.is_Mul:
        return all(map(is_algebraic, constant.args))
    if constant.is_Pow:
        return constant.exp.is_Rational and is_algebraic(constant.base)
    if isinstance(constant, sp.sin | sp.cos):
        return (constant.args[0] / sp.pi).is_Rational
    return constant.is_Rational or constant is sp.GoldenRatio or isinstance(constant, sp.CRootOf)
