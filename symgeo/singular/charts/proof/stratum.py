"""A stratum: the set on which some coordinates are zero, and some polynomials in the others are not."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from flint import fmpq, fmpq_mpoly

from symgeo.algebra.guesses import sample_points
from symgeo.algebra.numberfields import as_univariate
from symgeo.algebra.polynomials import exponents, factors, ring, variables_of
from symgeo.algebra.realroots import real_roots
from symgeo.algebra.solver import Condition
from symgeo.singular.charts.proof.field import NumberField
from symgeo.singular.charts.proof.questions import decide, solution
from symgeo.verdict import Verdict

_SIMPLE_VALUES = [fmpq(n, d) for n, d in [(0, 1), (1, 1), (-1, 1), (1, 2), (-1, 2), (2, 1), (-2, 1)]]


class Stuck(Exception):
    """A step does not apply here, or a question about real zeros is undecided."""


@dataclass(frozen=True)
class Stratum:
    """The ring has `dimension` coordinates, then the remainders of analytic functions, then the field's generator.

    The variables in `near`, oldest first, are zero on the stratum; the other coordinates are free, except that the
    polynomials in `facts` do not vanish. Each remainder is near, and `depends` lists the coordinates it varies with.
    """

    dimension: int
    near: tuple[int, ...]
    depends: tuple[frozenset[int], ...] = ()
    facts: tuple[fmpq_mpoly, ...] = ()
    numbers: NumberField = field(default_factory=NumberField)

    @property
    def size(self) -> int:
        return self.dimension + len(self.depends) + 1

    @property
    def free(self) -> list[int]:
        return [index for index in range(self.dimension) if index not in self.near]

    def variable(self, index: int) -> fmpq_mpoly:
        return ring(self.size).gen(index)

    def coordinates_of(self, poly: fmpq_mpoly) -> list[int]:
        return [index for index in variables_of(poly) if index < self.dimension]

    def hidden_in(self, poly: fmpq_mpoly) -> frozenset[int]:
        """Return the coordinates on which a polynomial depends through remainders."""
        degrees = poly.degrees()[self.dimension : -1]
        return frozenset().union(*(used for used, degree in zip(self.depends, degrees, strict=True) if degree > 0))

    def restrict(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        degrees = poly.degrees()
        zeros: dict[int | str, int] = {index: 0 for index in self.near if degrees[index] > 0}
        return poly.subs(zeros) if zeros else poly

    def knowing(self, polys: Iterable[fmpq_mpoly]) -> "Stratum":
        """Return the part of the stratum on which these polynomials do not vanish."""
        facts = list(self.facts)
        for poly in map(self.restrict, polys):
            if poly.is_zero():
                raise Stuck("a stratum is empty")
            facts += [f for f, _ in factors(poly) if self.coordinates_of(f) and f not in facts]
        return replace(self, facts=tuple(facts))

    def is_unit(self, poly: fmpq_mpoly) -> bool:
        """Tell whether a polynomial is proved not to vanish anywhere on the stratum."""
        value = self.restrict(poly)
        return not value.is_zero() and not self.obstacles(value)

    def obstacles(self, poly: fmpq_mpoly) -> list[fmpq_mpoly]:
        """Return the factors of the restriction that may vanish."""
        return [factor for factor, _ in factors(self.restrict(poly)) if not self._is_nonzero(factor)]

    def _is_nonzero(self, irreducible: fmpq_mpoly) -> bool:
        used = self.coordinates_of(irreducible)
        if not used or irreducible in self.facts or is_definite(irreducible):
            return True
        degrees = irreducible.degrees()
        if degrees[-1] > 0:
            if self.has_nonzero_norm(irreducible):
                return True
            return len(used) > 1 and self.is_possible([(irreducible, "==")]) is Verdict.FAILS
        if any(degree % 2 for degree in degrees):
            return False
        if len(used) == 1:
            return not real_roots(as_univariate(irreducible, used[0]))
        return not changes_sign(irreducible) and self.is_possible([(irreducible, "==")]) is Verdict.FAILS

    def has_nonzero_norm(self, poly: fmpq_mpoly) -> bool:
        return not self.obstacles(self.numbers.norm(poly))

    def is_possible(self, conditions: Sequence[Condition]) -> Verdict:
        """Decide whether some point of the stratum meets the conditions."""
        return decide([*conditions, *((f, "!=") for f in self.facts), *self.numbers.conditions(self.size)])

    def sample(self, conditions: Sequence[Condition]) -> list[fmpq] | None:
        """Return simple rational coordinates of a point of the stratum that meets some "!=" and ">" conditions."""
        conditions = [*conditions, *((fact, "!=") for fact in self.facts)]
        point: list[fmpq] | None = self._avoiding([poly for poly, _ in conditions])
        if point is None or self._meets(conditions, point):
            return point
        point = solution([*conditions, *self.numbers.conditions(self.size)])
        if point is None or not self._meets(conditions, point := point[: self.dimension]):
            return None
        for index in range(self.dimension):
            simpler = ([*point[:index], value, *point[index + 1 :]] for value in _SIMPLE_VALUES)
            point = next((other for other in simpler if self._meets(conditions, other)), point)
        return point

    def _avoiding(self, polys: list[fmpq_mpoly]) -> list[fmpq] | None:
        if any(poly.is_zero() for poly in polys):
            return None
        point = [fmpq(0)] * self.dimension
        for index in sorted({index for poly in polys for index in self.coordinates_of(poly)}):
            values = [*_SIMPLE_VALUES, *map(fmpq, range(3, 3 + sum(int(poly.degrees()[index]) for poly in polys)))]
            point[index] = next(v for v in values if not any(poly.subs({index: v}).is_zero() for poly in polys))
            polys = [poly.subs({index: point[index]}) for poly in polys]
        return point

    def _meets(self, conditions: Sequence[Condition], point: Sequence[fmpq]) -> bool:
        signs = ((self.numbers.sign(poly.subs(dict(enumerate(point)))), relation) for poly, relation in conditions)
        return all(sign > 0 if relation == ">" else sign != 0 for sign, relation in signs)


def changes_sign(poly: fmpq_mpoly) -> bool:
    """Tell whether a few samples show both signs."""
    values = [poly(*point) for point in _samples(poly.context().nvars())]
    return min(values) < 0 < max(values)


@cache
def _samples(size: int) -> list[list[fmpq]]:
    return sample_points(size, 24)


def is_definite(poly: fmpq_mpoly) -> bool:
    """Tell whether a polynomial is a constant plus even monomials, all of one sign."""
    powers = exponents(poly)
    return not powers[-1].any() and not (powers % 2).any() and len({c > 0 for c in poly.coeffs()}) == 1
