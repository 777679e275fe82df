"""Moments of the derivatives of a log-density, from which every geometric quantity is built."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import sympy as sp
from mpmath import mag

from symgeo.errors import SymgeoError
from symgeo.families.expectations import Expectations, is_closed, is_nested
from symgeo.families.family import Family
from symgeo.geometry.regularity import (
    Indices,
    branch_points,
    check_derivative,
    check_removable,
    rough_places,
    vanishes_at,
)
from symgeo.integration.asymptotics import tends_to_zero
from symgeo.integration.checking import nested
from symgeo.quadrature.constant_integrals import with_own_quadrature
from symgeo.quadrature.evaluation import approximate, evaluate
from symgeo.quadrature.options import Divergent
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.calculus import KINKS, differentiate
from symgeo.simplify.domain import Point
from symgeo.simplify.smoothness import Singularity, possible_zeros, with_visible_kinks

_MASS_TOLERANCE = 1e-7
_MAX_BITS = 10**6

Key = tuple[Indices, ...]
"""A product of derivatives: ``((0, 0), (1,))`` stands for l_00 * l_1."""


class Geometry:
    """The derivatives of one family's log-density, and their moments, each derived once."""

    def __init__(self, family: Family) -> None:
        self.family = family = replace(family, density=with_own_quadrature(with_visible_kinks(family.density)))
        self.expectations = Expectations(family)
        self._regular: set[Indices] = set()
        self._latest: tuple[object, dict[sp.Expr, sp.Expr]] = (None, {})
        self._wider: Geometry | None = None

    def widened(self, family: Family) -> "Geometry":
        """Return the geometry of this family with further constants. The latest is kept, with what it derived."""
        if family == self.family:
            return self
        wider = self._wider
        if wider is None or wider.family != family:
            wider = self._wider = Geometry(family)
        return wider

    def derivative(self, indices: Indices) -> sp.Expr:
        expr = self.family.log_density
        for index in sorted(indices):
            expr = differentiate(expr, self.family.params[index])
        return expr

    def _at_every_count(self, indices: Indices) -> sp.Expr:
        """The derivative of ``x**b`` in b is 0 at a count of 0, where its formula is 0*log(0)."""
        derivative, family = self.derivative(indices), self.family
        powers = (power for power in family.density.atoms(sp.Pow) if power.exp.has(*family.params))
        counts = [x for x, support in family.space.items() if support.discrete]
        return with_zero_log_zero(derivative, family) if any(p.base.has(*counts) for p in powers) else derivative

    def product(self, key: Key) -> sp.Expr:
        result = sp.Mul(*(self._at_every_count(indices) for indices in key))
        if [len(indices) for indices in key] == [1, 1]:
            # By Cauchy and Schwarz, the diagonal of the Fisher matrix bounds its other entries.
            self.expectations.vouch_for(result)
            if not (self.family.moving_support or self._has_moving_kink):
                self.expectations.offer(result, lambda: -self._at_every_count(key[0] + key[1]))
        return result

    @cached_property
    def rough_places(self) -> list[Singularity]:
        return rough_places(self.family)

    @cached_property
    def branch_points(self) -> list[sp.Expr]:
        return branch_points(self.family)

    @property
    def _has_moving_kink(self) -> bool:
        return any(place.locus.has(*self.family.variables) for place in self.rough_places)

    def check(self, keys: Sequence[Key], point: Point) -> None:
        """Raise an error unless the derivatives exist, in general or at a point."""
        for indices in dict.fromkeys(tuple(sorted(indices)) for key in keys for indices in key):
            if point or indices not in self._regular:
                check_derivative(self.family, self.rough_places, indices, self.derivative, point)
            if not point:
                self._regular.add(indices)
        if point and any(vanishes_at(radicand, point) for radicand in self.branch_points):
            check_removable(self.family, self.derivative, point, max(len(indices) for key in keys for indices in key))

    def numbers(self, values: Sequence[sp.Expr], point: Point, digits: int) -> dict[sp.Expr, sp.Expr]:
        """Return rational approximations at a point. Those of the latest point are kept, as formulas share them."""
        key, known = self._latest
        if key != (point, digits):
            _, known = self._latest = (dict(point), digits), {}
        if pending := [value for value in dict.fromkeys(values) if value not in known]:
            for value in pending:
                self.expectations.require_convergence(value, point)
            self._check_mass(pending, point)
            guarded = [self._without_empty_cells(value) for value in pending]
            estimates = evaluate(guarded, point, digits=digits)
            known.update({value: _as_fraction(e.value) for value, e in zip(pending, estimates, strict=True)})
        return {value: known[value] for value in values}

    def _without_empty_cells(self, value: sp.Expr) -> sp.Expr:
        """An outcome of probability zero adds nothing to a sum, even where its term is 0*log(0)."""
        family = self.family

        def guarded(summand: sp.Expr, *limits: sp.Tuple) -> sp.Expr:
            counts = tuple(x for x, _, _ in limits)
            known = summand.free_symbols.union(counts, family.domain.symbols)
            zeros = [zero for zero in possible_zeros(family.density, counts, family.region) if is_closed(zero)]
            is_empty = sp.Or(*(sp.Eq(zero, 0) for zero in zeros if zero.free_symbols <= known and not zero.has(*KINKS)))
            return sp.Sum(sp.Piecewise((0, is_empty), (summand, True)), *limits)

        return value.replace(sp.Sum, guarded)

    def _check_mass(self, values: Sequence[sp.Expr], point: Point) -> None:
        """Quadrature that misses a narrow peak of the density also misses a part of its mass."""
        family, total = self.family, 1.0
        if any(map(is_nested, values)) if len(family.variables) > 1 else not all(map(is_closed, values)):
            with suppress_refusal():
                total = float(approximate([nested(family.density, family.space)], point)[0])
        if abs(total - 1) > _MASS_TOLERANCE:
            raise SymgeoError(
                f"Quadrature finds a mass of {total:.9g} at this point, so it misses a narrow peak of the density. "
                "Write each peak in terms of its centre, as in (x - m)^2, and not multiplied out."
            )

    def divergence(self, key: Key) -> SymgeoError:
        names = [",".join(str(self.family.params[i]) for i in sorted(indices)) for indices in key]
        formula = " * ".join(f"l_{name}" if name.isalnum() else f"l_({name})" for name in names)
        cause = ""
        if self.family.moving_support or self._has_moving_kink:
            cause = f" The {'support' if self.family.moving_support else 'kink of the density'} moves with a parameter."
        return Divergent(
            f"The moment E[{formula}] of the derivatives of the log-density l diverges, so this quantity does not "
            f"exist.{cause} Those that need only lower moments, such as the Fisher matrix, may."
            if sum(map(len, key)) > 2
            else f"The Fisher information does not exist: E[{formula}] diverges, where l is the log-density.{cause}"
        )


def with_zero_log_zero(expr: sp.Expr, family: Family) -> sp.Expr:
    """Give a product such as ``x*log(x)`` the value 0 at the end of a count, where that is its limit."""
    counts = [(x, *support.ends) for x, support in family.space.items() if support.discrete]
    counts += [limit for normaliser in sp.ordered(expr.atoms(sp.Sum)) for limit in normaliser.limits]
    ends = [(x, end, side) for x, lo, hi in counts for end, side in ((lo, 1), (hi, -1))]

    def continued(product: sp.Expr) -> sp.Expr:
        zeros = [
            sp.Eq(x, end)
            for x, end, side in ends
            if not end.is_infinite
            and x in product.free_symbols
            and product.xreplace({x: end}).has(sp.nan)
            and tends_to_zero(product, x, end, side, family.region)
        ]
        return sp.Piecewise((0, sp.Or(*zeros)), (product, True))

    expr = expr.replace(lambda node: node.is_Mul and node.has(sp.log), continued)
    for x, end, _ in ends:
        # One distinction serves for all, as SymPy would combine the cases of many in every way.
        if x in expr.free_symbols and not end.is_infinite and (at_end := sp.Eq(x, end)) in expr.atoms(sp.Eq):
            there, elsewhere = (expr.xreplace({at_end: holds}) for holds in (sp.true, sp.false))
            expr = sp.Piecewise((there.xreplace({x: end}), at_end), (elsewhere, True))
    return expr


def _as_fraction(number: sp.Expr) -> sp.Expr:
    if number.is_Float and abs(mag(number)) > _MAX_BITS:
        raise SymgeoError(
            f"An expectation is of the size 2^{mag(number)}, too extreme to work with. Choose another point."
        )
    return sp.Rational(number)
