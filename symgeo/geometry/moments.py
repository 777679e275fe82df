"""Moments of the derivatives of a log-density, from which every geometric quantity is built."""

from collections.abc import Sequence

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.expectations import Divergent, Expectations, Moment
from symgeo.families.family import Family
from symgeo.geometry.regularity import Indices, check_derivative
from symgeo.quadrature.evaluation import evaluate
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.domain import Point

Key = tuple[Indices, ...]
"""A product of derivatives: ``((0, 0), (1,))`` stands for l_00 * l_1."""


class Geometry:
    """The derivatives of one family's log-density, and their moments, each derived once."""

    def __init__(self, family: Family) -> None:
        self.family = family
        self.expectations = Expectations(family)
        self._regular: set[Indices] = set()
        self._latest: tuple[object, dict[sp.Expr, sp.Expr]] = (None, {})

    def derivative(self, indices: Indices) -> sp.Expr:
        expr = self.family.log_density
        for index in sorted(indices):
            expr = differentiate(expr, self.family.params[index])
        return expr

    def product(self, key: Key) -> sp.Expr:
        result = sp.Mul(*map(self.derivative, key))
        if [len(indices) for indices in key] == [1, 1] and not (self.family.moving_support or self.family.moving_kink):
            self.expectations.offer(result, lambda: -self.derivative(key[0] + key[1]))
        return result

    def check(self, keys: Sequence[Key], point: Point) -> None:
        """Raise an error unless the derivatives exist, in general or at a point."""
        for indices in dict.fromkeys(tuple(sorted(indices)) for key in keys for indices in key):
            if point or indices not in self._regular:
                check_derivative(self.family, indices, self.derivative, point)
            if not point:
                self._regular.add(indices)

    def moment(self, *key: Indices) -> Moment:
        self.check([key], {})
        try:
            return self.expectations.of(self.product(key))
        except Divergent:
            raise self.divergence(key) from None

    def numbers(self, values: Sequence[sp.Expr], point: Point, digits: int) -> dict[sp.Expr, sp.Expr]:
        """Return rational approximations at a point. Those of the latest point are kept, as formulas share them."""
        key, known = self._latest
        if key != (point, digits):
            _, known = self._latest = (dict(point), digits), {}
        if pending := [value for value in dict.fromkeys(values) if value not in known]:
            estimates = evaluate(pending, point, digits=digits)
            known.update({value: sp.Rational(e.value) for value, e in zip(pending, estimates, strict=True)})
        return {value: known[value] for value in values}

    def divergence(self, key: Key) -> SymgeoError:
        names = [",".join(str(self.family.params[i]) for i in sorted(indices)) for indices in key]
        formula = " * ".join(f"l_{name}" if name.isalnum() else f"l_({name})" for name in names)
        cause = ""
        if self.family.moving_support or self.family.moving_kink:
            cause = f" The {'support' if self.family.moving_support else 'kink of the density'} moves with a parameter."
        return Divergent(
            f"The moment E[{formula}] of the derivatives of the log-density l diverges, so this quantity does not "
            f"exist.{cause} Those that need only lower moments, such as the Fisher matrix, may."
            if sum(map(len, key)) > 2
            else f"The Fisher information does not exist: E[{formula}] diverges, where l is the log-density.{cause}"
        )
