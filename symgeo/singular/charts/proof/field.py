"""Polynomials over a real number field. The last variable of each ring stands for the field's generator."""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from flint import fmpq, fmpq_mpoly, fmpq_poly

from symgeo.algebra.numberfields import RATIONALS, RealRoot, as_univariate, evaluate
from symgeo.algebra.polynomials import ring, to_rational
from symgeo.algebra.realroots import real_roots
from symgeo.algebra.realzeros import Condition

_ACCURACY = fmpq(1, 2**200)


@dataclass(frozen=True)
class NumberField:
    root: RealRoot = RATIONALS

    @property
    def degree(self) -> int:
        return int(self.root.minimal.degree())

    def relation(self, size: int) -> fmpq_mpoly:
        return evaluate(self.root.minimal, ring(size).gen(size - 1))

    def reduce(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        return poly if poly.degrees()[-1] < self.degree else poly % self.relation(poly.context().nvars())

    def norm(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        """Return the product of the conjugates, which has rational coefficients."""
        size = poly.context().nvars()
        return self.relation(size).resultant(poly, size - 1)

    def conditions(self, size: int) -> list[Condition]:
        """Return the conditions that single out the generator."""
        if self.degree == 1:
            return []
        generator = ring(size).gen(size - 1)
        return [(self.relation(size), "=="), (generator - self.root.low, ">"), (self.root.high - generator, ">")]

    def sign(self, constant: fmpq_mpoly) -> int:
        return self.root.sign(as_univariate(constant, constant.context().nvars() - 1))

    def floor(self, constant: fmpq_mpoly) -> fmpq:
        """Return a positive lower bound on the size of a non-zero element, or 0 if it is too small to tell."""
        element = as_univariate(constant, constant.context().nvars() - 1)
        slope = fmpq_poly([abs(c) for c in element.derivative().coeffs()])(self.ceiling)
        return max(abs(element(self.approximation)) - slope * _ACCURACY, fmpq(0))

    @property
    def ceiling(self) -> fmpq:
        return abs(self.approximation) + _ACCURACY

    @cached_property
    def approximation(self) -> fmpq:
        minimal, low, high = self.root
        if self.degree == 1:
            return -minimal[0]
        while high - low > _ACCURACY:
            middle = (low + high) / 2
            low, high = (middle, high) if (minimal(middle) > 0) == (minimal(low) > 0) else (low, middle)
        return low

    @cached_property
    def expression(self) -> sp.Expr:
        minimal, low, _ = self.root
        rank = sum(root.sign(fmpq_poly([-low, 1])) < 0 for root in real_roots(minimal))
        return sp.rootof(sp.Poly([*map(to_rational, minimal.coeffs()[::-1])], sp.Symbol("x")), rank, radicals=True)
