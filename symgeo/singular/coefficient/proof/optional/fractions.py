"""Posing with denominators: magnitudes with poles, and bounds where K has no value."""

import math
from collections.abc import Iterable, Sequence
from functools import reduce

import sympy as sp
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.lift import NotAnalytic, PolynomialLift
from symgeo.algebra.polynomials import factors, monic, power
from symgeo.algebra.realzeros import has_solution
from symgeo.errors import SymgeoError
from symgeo.singular.coefficient.proof.comparison import VANISHING, Comparer, Factored, Magnitude, raised
from symgeo.singular.coefficient.proof.node import FREE, FUNCTION, Node, Variable
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.steps import require
from symgeo.singular.coefficient.witnesses.rewriting import grouped_factors
from symgeo.verdict import Verdict


def is_bounded(magnitude: Magnitude) -> bool:
    return all(exponent >= 0 for _, exponent in magnitude)


class RationalComparer(Comparer):
    """Keeps magnitudes in lowest terms."""

    def of_k(self, statement: Statement) -> tuple[Magnitude, Magnitude]:
        smaller, larger = map(self.lowest_terms, super().of_k(statement))
        if self.local and not is_bounded(larger):
            raise NotAnalytic("A denominator of K may vanish at the point. Cancel it, or fix its sign.")
        return smaller, larger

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
        return self.power(self.cancelled(magnitude), 1)

    def cancelled(self, magnitude: Magnitude) -> Magnitude:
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
        return [(ideal, e) for ideal, e in merged.values() if e and 1 not in ideal]

    def sum(self, terms: Iterable[Magnitude]) -> Magnitude:
        """Add magnitudes, over their common denominator."""
        terms = [term for term in map(self.lowest_terms, terms) if all(generators for generators, _ in term)]
        poles: dict[str, tuple[list[fmpq_mpoly], fmpq]] = {}
        for ideal, exponent in (factor for term in terms for factor in term if factor[1] < 0):
            if (name := str(sorted(map(str, ideal)))) not in poles or exponent < poles[name][1]:
                poles[name] = ideal, exponent
        inverse = list(poles.values())
        numerators = [self.lowest_terms([*term, *raised(inverse, -1)]) for term in terms]
        return [*super().sum(numerators), *inverse]

    def _fraction(self, expression: sp.Expr) -> tuple[fmpq_mpoly, fmpq_mpoly]:
        """Return two polynomials whose ratio is a positive bounded multiple of the expression."""
        has_fraction = any(term.exp.is_negative for term in expression.atoms(sp.Pow))
        fraction = expression.as_numer_denom() if has_fraction else (expression, sp.S.One)
        top, bottom = map(self.lift.widen, list(map(self.lift.polynomial, fraction)))
        if not self.local and self.lift.truncated:
            raise NotAnalytic(f"at='global' needs polynomials or their ratios, not {expression}. Give a point as at=.")
        if not bottom:
            raise SymgeoError("A denominator is zero everywhere. Check the formula.")
        if (self.local or not self.lift.arguments_of(bottom)) and (sign := self.sign_at_point(bottom)):
            return top * sign, bottom**0
        return top / (common := top.gcd(bottom)), bottom / common

    def with_sign_of(self, expression: sp.Expr) -> fmpq_mpoly:
        return self.lift.multiply(self._fraction(expression))

    def _absolute_expanded(self, expression: sp.Expr) -> Magnitude:
        top, bottom = self._fraction(expression)
        return [([top], fmpq(1)), *self.power([([bottom], fmpq(1))], -1)] if top else VANISHING

    def _factored(self, expression: sp.Expr) -> Factored:
        top, bottom = self._fraction(expression)
        found = [*factors(top), *((factor, -count) for factor, count in factors(bottom))]
        return top.leading_coefficient() / bottom.leading_coefficient(), found, self.lift.widen

    def _factors(self, expression: sp.Expr) -> Sequence[sp.Expr]:
        parts = grouped_factors(expression)
        require(tuple(parts) == sp.Mul.make_args(expression) or sp.Mul(*parts) == expression, "the factors are right")
        return parts


def above_graph(node: Node, size: Magnitude, lift: PolynomialLift) -> Node:
    """Return the node of a new coordinate t, on the part of the region where t exceeds a function of this magnitude."""
    unknowns = [Variable(FUNCTION)] * len(lift.unknowns)
    height = lift.new_function(())
    scale = math.lcm(*(int((exponent / 2).q) for _, exponent in size))
    sides = {True: [height**0], False: [power(height, scale)]}
    for ideal, exponent in size:
        norm = lift.add([power(generator, 2) for generator in ideal])
        sides[exponent > 0].append(power(norm, abs(int((scale * exponent / 2).p))))
    above = (*node.constraints, height, lift.multiply(sides[False]) - lift.multiply(sides[True]))
    return Node((*node.variables, *unknowns, Variable(FREE, fmpq(1))), node.parts, above)
