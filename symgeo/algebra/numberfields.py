"""Real number fields Q(alpha), in which polynomials can be moved to an irrational point."""

from typing import NamedTuple

from flint import fmpq, fmpq_mpoly, fmpq_poly

from symgeo.algebra.polynomials import exponents

MAX_FIELD_DEGREE = 96


class RealRoot(NamedTuple):
    """The only root between `low` and `high` of a monic irreducible polynomial. Its field's elements are fmpq_poly."""

    minimal: fmpq_poly
    low: fmpq
    high: fmpq

    def sign(self, element: fmpq_poly) -> int:
        """Return the sign of ``element(root)``."""
        element = element % self.minimal
        low, high = self.low, self.high
        while not element.is_constant():
            radius = max(abs(low), abs(high))
            slope = fmpq_poly([abs(c) for c in element.derivative().coeffs()])(radius)
            if abs(element(low)) > slope * (high - low):
                break
            middle = (low + high) / 2
            low, high = (low, middle) if self.minimal(low) * self.minimal(middle) < 0 else (middle, high)
        return (element(low) > 0) - (element(low) < 0)

    def lies_between(self, element: fmpq_poly, low: fmpq, high: fmpq) -> bool:
        return self.sign(element - low) > 0 > self.sign(element - high)


RATIONALS = RealRoot(fmpq_poly([0, 1]), fmpq(-1), fmpq(1))


def as_univariate(poly: fmpq_mpoly, index: int) -> fmpq_poly:
    """Convert a polynomial that involves only variable `index`."""
    by_power = dict(zip(exponents(poly)[:, index].tolist(), poly.coeffs(), strict=True))
    return fmpq_poly([by_power.get(k, 0) for k in range(max(by_power, default=0) + 1)])


def evaluate(poly: fmpq_poly, argument: fmpq_mpoly) -> fmpq_mpoly:
    result = argument.context().constant(0)
    for coefficient in reversed(poly.coeffs()):
        result = result * argument + coefficient
    return result
