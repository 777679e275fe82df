"""Real number fields Q(alpha), in which polynomials can be moved to an irrational point."""

from functools import reduce
from typing import Any, NamedTuple

from flint import arb, fmpq, fmpq_mpoly, fmpq_poly

from symgeo.algebra.polynomials import exponents
from symgeo.errors import SymgeoError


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

    def ball(self) -> arb:
        """Return a ball around the root, after checking that the polynomial and the interval define one."""
        roots = [root for root in isolated_real_roots(self.minimal) if not (root < self.low or root > self.high)]
        is_irreducible = [count for _, count in self.minimal.factor()[1]] == [1]
        if not (is_irreducible and len(roots) == 1 and self.low < roots[0] < self.high):
            raise SymgeoError("Cannot tell an algebraic number from its conjugates. Write it in a simpler form.")
        return roots[0]

    def equals(self, element: fmpq_poly, number: "RealRoot") -> bool:
        """Tell whether an element of this field is the given number."""
        self.ball(), number.ball()
        is_conjugate = (number.minimal(element) % self.minimal).is_zero()
        return is_conjugate and self.sign(element - number.low) > 0 > self.sign(element - number.high)


RATIONALS = RealRoot(fmpq_poly([0, 1]), fmpq(-1), fmpq(1))


def as_univariate(poly: fmpq_mpoly, index: int) -> fmpq_poly:
    """Convert a polynomial that involves only variable `index`."""
    by_power = dict(zip(exponents(poly)[:, index].tolist(), poly.coeffs(), strict=True))
    return fmpq_poly([by_power.get(k, 0) for k in range(max(by_power, default=0) + 1)])


def evaluate(poly: fmpq_poly, argument: Any) -> Any:
    """Put a polynomial in several variables, or a ball, into a polynomial in one."""
    return reduce(lambda total, coefficient: total * argument + coefficient, reversed(poly.coeffs()), 0 * argument)


def isolated_real_roots(poly: Any) -> list[arb]:
    """Return disjoint balls around the distinct real roots, from the left. Arb makes those exactly real."""
    roots = (poly // poly.gcd(poly.derivative())).complex_roots()
    return sorted((root.real for root, _ in roots if root.imag.is_zero()), key=lambda ball: ball.mid().fmpq())
