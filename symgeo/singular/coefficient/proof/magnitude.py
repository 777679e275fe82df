"""Magnitudes: products of powers of ideals, which stand for functions up to bounded positive factors.

A factor (generators, e) stands for ``(sum |generator|)**e``. A negative e is a pole.
"""

import math
from collections.abc import Iterable
from functools import reduce
from itertools import product

from flint import fmpq, fmpq_mpoly

from symgeo.algebra.constants import sign_of
from symgeo.algebra.polynomials import TooLarge, factors, monic, power
from symgeo.algebra.realzeros import has_solution
from symgeo.algebra.taylor import Lift
from symgeo.errors import SymgeoError
from symgeo.verdict import Verdict

# No factor at all is a unit, and a factor without generators is zero.
Magnitude = list[tuple[list[fmpq_mpoly], fmpq]]

VANISHING: Magnitude = [([], fmpq(1))]
_MAX_GENERATORS = 5000


def raised(magnitude: Magnitude, exponent: fmpq | int) -> Magnitude:
    return [(generators, exponent * own) for generators, own in magnitude]


def is_bounded(magnitude: Magnitude) -> bool:
    return all(exponent >= 0 for _, exponent in magnitude)


class Magnitudes:
    """The arithmetic of magnitudes near the point of `lift`, or, if not `local`, near every point."""

    def __init__(self, lift: Lift, local: bool) -> None:
        self.lift, self.local = lift, local

    def sign_at_point(self, poly: fmpq_mpoly) -> int | None:
        return sign_of(self.lift.value_at_point(poly))

    def power(self, base: Magnitude, exponent: fmpq | int) -> Magnitude:
        """Raise to a power, and leave out the denominators that have no zero."""
        return [(ideal, e) for ideal, e in raised(base, exponent) if e >= 0 or not self._is_harmless(ideal)]

    def _is_harmless(self, denominator: list[fmpq_mpoly]) -> bool:
        if not denominator:
            raise SymgeoError("A denominator is zero everywhere. Check the formula.")
        # Where a constant denominator is 0, there is no problem to speak of.
        if not any(map(self.lift.arguments_of, denominator)):
            return True
        if self.local:
            return any(map(self.sign_at_point, denominator))
        return has_solution([(self.lift.widen(generator), "==") for generator in denominator]) is Verdict.FAILS

    def lowest_terms(self, magnitude: Magnitude) -> Magnitude:
        """Cancel what the numerator and the denominator have in common."""
        if is_bounded(magnitude):
            return magnitude
        if not all(generators for generators, _ in magnitude):
            return VANISHING
        merged: dict[str, tuple[list[fmpq_mpoly], fmpq]] = {}
        for generators, exponent in magnitude:
            common = reduce(fmpq_mpoly.gcd, wide := [self.lift.widen(generator) for generator in generators])
            pieces = [([factor], count) for factor, count in factors(common)]
            for ideal, count in [*pieces, ([monic(generator / common) for generator in wide], 1)]:
                name = str(sorted(map(str, ideal)))
                merged[name] = ideal, count * exponent + (merged[name][1] if name in merged else 0)
        return self.power([(ideal, e) for ideal, e in merged.values() if e and 1 not in ideal], 1)

    def sum(self, terms: Iterable[Magnitude]) -> Magnitude:
        """Add magnitudes, over their common denominator."""
        terms = [term for term in map(self.lowest_terms, terms) if all(generators for generators, _ in term)]
        poles: dict[str, tuple[list[fmpq_mpoly], fmpq]] = {}
        for ideal, exponent in (factor for term in terms for factor in term if factor[1] < 0):
            if (name := str(sorted(map(str, ideal)))) not in poles or exponent < poles[name][1]:
                poles[name] = ideal, exponent
        inverse = list(poles.values())
        numerators = [self.lowest_terms([*term, *raised(inverse, -1)]) for term in terms]
        return [*self._bounded_sum(numerators), *inverse]

    def _bounded_sum(self, terms: list[Magnitude]) -> Magnitude:
        """The sum of |f|^p and |g|^q is like ``(|f^(p/e)| + |g^(q/e)|)^e``, where e is a common divisor of p and q."""
        if len(terms) <= 1 or not all(terms):
            return min(terms, key=len, default=VANISHING)
        exponents = [exponent for term in terms for _, exponent in term]
        if not all(isinstance(exponent, fmpq) for exponent in exponents):
            raise SymgeoError("Cannot add powers with symbolic exponents. Give each term of the prior on its own.")
        common = fmpq(math.gcd(*(int(e.p) for e in exponents)) or 1, math.lcm(*(int(e.q) for e in exponents)))
        if sum(math.prod(len(generators) for generators, _ in term) for term in terms) > _MAX_GENERATORS:
            raise TooLarge(f"K is a sum of more than {_MAX_GENERATORS} squares. Give fewer generators.")
        ideals = ([[power(g, int((e / common).p)) for g in generators] for generators, e in term] for term in terms)
        return [([self.lift.multiply(choice) for ideal in ideals for choice in product(*ideal)], common)]

    def is_negligible(self, small: Magnitude, large: Magnitude) -> bool:
        """Tell whether the ratio of two magnitudes is shown to tend to 0 at the point."""
        ratio = self.lowest_terms([*small, *self.power(large, -1)])
        return is_bounded(ratio) and any(e and all(self.sign_at_point(g) == 0 for g in ideal) for ideal, e in ratio)
