"""Polynomials over a real number field. The last variable of each ring stands for the field's generator."""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from flint import arb, fmpq, fmpq_mpoly, fmpq_poly

from symgeo.algebra.flint_precision import precision
from symgeo.algebra.numberfields import RATIONALS, RealRoot, as_univariate, evaluate, isolated_real_roots
from symgeo.algebra.polynomials import ring, to_rational
from symgeo.algebra.realroots import real_roots
from symgeo.algebra.solver import Condition

# The borders of tiles come from balls around roots, so these must not follow FLINT's global precision.
ROOT_BITS = 53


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
        with precision():
            return evaluate(as_univariate(constant, constant.context().nvars() - 1), self._ball).abs_lower().fmpq()

    @property
    def ceiling(self) -> fmpq:
        return abs(self.approximation) + self._ball.rad().fmpq()

    @property
    def approximation(self) -> fmpq:
        return self._ball.mid().fmpq()

    @cached_property
    def _ball(self) -> arb:
        with precision():
            return self.root.ball()

    @cached_property
    def expression(self) -> sp.Expr:
        minimal, low, _ = self.root
        rank = sum(root.sign(fmpq_poly([-low, 1])) < 0 for root in real_roots(minimal))
        return sp.rootof(sp.Poly([*map(to_rational, minimal.coeffs()[::-1])], sp.Symbol("x")), rank, radicals=True)


def root_intervals(poly: fmpq_poly) -> list[tuple[fmpq, fmpq]]:
    """Return disjoint intervals around the distinct real roots, from the left."""
    with precision(ROOT_BITS):
        balls = isolated_real_roots(poly)
    return [(x.mid().fmpq() - x.rad().fmpq(), x.mid().fmpq() + x.rad().fmpq()) for x in balls]
