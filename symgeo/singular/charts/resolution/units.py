"""Pull K back along a chart's maps, factor by factor, and take out the powers of the coordinates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.polynomials import exponents, factors, multiply_all, ring, to_expression, to_rational, variables_of
from symgeo.singular.charts.proof.field import NumberField
from symgeo.singular.charts.proof.maps import ChartPoint, Map, MonomialMap, Root, ShearMap


class UnitPullback:
    """Follows polynomials down a path of maps. ``values[i]`` are the variables before ``maps[i]``, in the last ones.

    A coordinate that is solved for by a root lives on as an extra variable, tied to the others by a relation. The
    extra variables come just before the field's generator, which stays last.
    """

    def __init__(
        self, maps: Sequence[Map], values: Sequence[ChartPoint], numbers: NumberField, origin: Sequence[fmpq]
    ) -> None:
        self._size = len(values[0])
        self._roots = [level for level, change in enumerate(maps) if isinstance(change, Root)]
        self._ring = ring(self._size + len(self._roots))
        self._maps, self._values, self._numbers, self._origin = maps, values, numbers, origin
        changes: list[Any] = list(maps)
        extra = [values[level][changes[level].index] for level in self._roots]
        self._symbols = [*values[-1][:-1], *extra, values[-1][-1]]
        self._relations = [self._relation(level, changes[level]) for level in self._roots]

    def split(self, poly: fmpq_mpoly) -> tuple[list[int], sp.Expr]:
        """Return the power of each coordinate in the pulled-back polynomial, and what is left."""
        rest, parts = self._follow(self._widen(poly), 0)
        powers = [0] * len(self._origin)
        for part, count in parts:
            found, numerator, denominator = self._without_coordinates(part)
            powers = [a + count * b for a, b in zip(powers, found, strict=True)]
            rest *= (self._written(numerator) / self._written(denominator)) ** count
        return powers, rest

    def _written(self, poly: fmpq_mpoly) -> sp.Expr:
        return to_expression(poly, self._symbols)

    def _widen(self, poly: fmpq_mpoly, renamed: dict[int, int] | None = None) -> fmpq_mpoly:
        places = [*range(self._size - 1), self._ring.nvars() - 1]
        return poly.compose(*(self._ring.gen((renamed or {}).get(place, place)) for place in places))

    def _slot(self, level: int) -> int:
        return self._size - 1 + self._roots.index(level)

    def _relation(self, level: int, root: Root) -> tuple[fmpq_mpoly, bool]:
        relation = self._widen(root.poly, {root.index: self._slot(level)}) - self._ring.gen(root.index)
        parts = self._follow(relation, level + 1)[1]
        return multiply_all([p for p, _ in parts if p.degrees()[self._slot(level)] > 0]), root.kind == "local"

    def _follow(self, poly: fmpq_mpoly, start: int) -> tuple[sp.Expr, list[tuple[fmpq_mpoly, int]]]:
        """Return the constants and denominators that arise from level `start` on, and the factors at the end."""
        rest, parts = to_rational(poly.leading_coefficient()), factors(poly)
        for level in range(start, len(self._maps)):
            if (change := self._maps[level]) is None:
                continue
            moved = []
            for part, count in parts:
                image, divisor = self._image(part, level, change)
                if divisor != 1 or image.leading_coefficient() != 1:
                    rest *= (to_rational(image.leading_coefficient()) / divisor) ** count
                moved += [(part, count)] if image == part else [(f, count * times) for f, times in factors(image)]
            variables = [part for part, _ in moved if len(part) == 1]
            parts = [(part, count) for part, count in moved if len(part) > 1]
            for variable in (v for position, v in enumerate(variables) if v not in variables[:position]):
                parts.append((variable, sum(count for part, count in moved if part == variable)))
        return rest, parts

    def _image(self, poly: fmpq_mpoly, level: int, change: MonomialMap | ShearMap | Root) -> tuple[fmpq_mpoly, sp.Expr]:
        if isinstance(change, MonomialMap):
            return change.image(poly), sp.S.One
        if isinstance(change, Root):
            if poly == self._widen(change.poly):
                return self._ring.gen(change.index), sp.S.One
            variables = list(self._ring.gens())
            variables[change.index] = variables[self._slot(level)]
            return poly.compose(*variables), sp.S.One
        embedding = None if change.embedding is None else self._widen(change.embedding)
        wide = replace(change, slope=self._widen(change.slope), offset=self._widen(change.offset), embedding=embedding)
        image, power = wide.cleared(poly)
        return image, to_expression(change.slope, self._values[level + 1]) ** power if power else sp.S.One

    def _without_coordinates(self, poly: fmpq_mpoly) -> tuple[list[int], fmpq_mpoly, fmpq_mpoly]:
        """Write a polynomial as a monomial times a fraction, using the relations where it vanishes only on a branch."""
        powers, denominator = [0] * len(self._origin), self._ring.constant(1)
        for index in range(len(self._origin)) if self._relations else variables_of(poly.term_content()):
            if index >= len(self._origin) or self._origin[index] != 0:
                continue
            while True:
                power = int(exponents(poly)[:, index].min())
                poly, powers[index] = poly / self._ring.gen(index) ** power, powers[index] + power
                if (reduced := self._divisible(poly, index)) is None:
                    break
                poly, denominator = reduced[0], denominator * reduced[1]
        return powers, poly, denominator

    def _divisible(self, poly: fmpq_mpoly, index: int) -> tuple[fmpq_mpoly, fmpq_mpoly] | None:
        """Return a multiple of a coordinate that equals ``poly * unit`` on the chart, and that unit; or None."""
        for relation, is_local in self._relations:
            on_divisor = relation.subs({index: 0})
            others = [f**n for f, n in factors(on_divisor) if is_local and not self._vanishes_at_origin(f)]
            unit = multiply_all([self._ring.constant(1), *others])
            quotient, remainder = divmod(poly.subs({index: 0}) * unit, on_divisor)
            if remainder.is_zero():
                return self._numbers.reduce(poly * unit - quotient * relation), unit
        return None

    def _vanishes_at_origin(self, poly: fmpq_mpoly) -> bool:
        point = [*self._origin, *[fmpq(0)] * (self._ring.nvars() - 1 - len(self._origin))]
        return self._numbers.sign(poly.subs(dict(enumerate(point)))) == 0
