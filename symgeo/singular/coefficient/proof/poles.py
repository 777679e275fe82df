"""Pairs (lambda, m), ordered so that the worse singularity is the smaller, and the rules that combine them.

The rules for sums and products are Watanabe's (*Algebraic Geometry and Statistical Learning Theory*). They follow from
Fubini's theorem, for the Laplace transform of the volume and for its Mellin transform.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from flint import fmpq


class Pole(NamedTuple):
    """The volume of ``K < t`` is of order ``t**value * log(1/t)**(multiplicity - 1)``."""

    value: Fraction | float
    negated_multiplicity: int

    @property
    def multiplicity(self) -> int:
        return -self.negated_multiplicity

    @property
    def is_finite(self) -> bool:
        return self.value != math.inf

    def data(self) -> list[str | int]:
        return [str(self.value) if self.is_finite else "oo", self.multiplicity]


# K has no zero on a region that is not empty; the region is empty; and the lower bound that always holds.
NO_ZERO = Pole(math.inf, -1)
EMPTY = Pole(math.inf, 0)
UNKNOWN = Pole(Fraction(0), -1)


class Bounds(NamedTuple):
    lower: Pole = UNKNOWN
    upper: Pole = EMPTY

    @property
    def exact(self) -> bool:
        return self.lower == self.upper


def pole(value: Any, multiplicity: int) -> Pole:
    """Make a pole from a rational value, or from an `Affine` one."""
    return Pole(Fraction(int(value.p), int(value.q)) if isinstance(value, fmpq) else value, -multiplicity)


def of_union(poles: Sequence[Pole]) -> Pole:
    return min(poles, default=EMPTY)


def of_product(poles: Sequence[Pole]) -> Pole:
    """Combine factors in separate variables: the least value wins, and ties add their multiplicities."""
    if EMPTY in poles:
        return EMPTY
    least = min(poles)
    if not least.is_finite:
        return NO_ZERO
    return Pole(least.value, sum(p.negated_multiplicity for p in poles if p.value == least.value))


def of_sum(poles: Sequence[Pole]) -> Pole:
    """Combine summands in separate variables: the values add, and so do the powers of the logarithm."""
    if not all(p.is_finite for p in poles):
        return max(poles)
    return Pole(sum(p.value for p in poles), sum(p.negated_multiplicity + 1 for p in poles) - 1)


def tightest(bounds: Sequence[Bounds]) -> Bounds:
    """Combine bounds on one and the same problem."""
    result = Bounds(max(b.lower for b in bounds), min(b.upper for b in bounds))
    if result.lower > result.upper:
        raise ArithmeticError(f"Two proved bounds contradict each other: {result}. This is a bug in symgeo.")
    return result
