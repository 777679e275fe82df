"""Bounds on polynomials over the free coordinates of a tile. Every bound is a power of two, kept as its exponent."""

from dataclasses import dataclass

from flint import fmpq, fmpq_mpoly

from symgeo.algebra.flint_precision import precision
from symgeo.algebra.numberfields import as_univariate
from symgeo.algebra.polynomials import exponents, factors, variables_of
from symgeo.algebra.realroots import complex_roots
from symgeo.singular.charts.proof.field import ROOT_BITS
from symgeo.singular.charts.proof.questions import decide
from symgeo.singular.charts.proof.stratum import Stratum, Stuck, is_definite
from symgeo.verdict import Verdict

# z3 is asked about numbers of at most this many bits.
_MAX_BITS = 4096


def ceil_log(number: fmpq | int) -> int:
    """Return the least e with ``|number| <= 2**e``."""
    size = abs(fmpq(number))
    guess = int(size.p).bit_length() - int(size.q).bit_length()
    return guess if size <= fmpq(2) ** guess else guess + 1


def floor_log(number: fmpq | int) -> int:
    return -ceil_log(1 / fmpq(number))


@dataclass(frozen=True)
class Extent:
    """A set that holds a tile: ``|x_i| <= 2**ranges[i]``, and ``|fact| >= 2**floor`` for each fact of the stratum."""

    stratum: Stratum
    ranges: dict[int, int]
    floors: tuple[int, ...] = ()

    def upper(self, poly: fmpq_mpoly, generator: fmpq | None = None) -> int:
        """Bound a polynomial from above. `generator` replaces the bound on the field's generator."""
        return max(size for size, _ in self._terms(poly, generator)) + ceil_log(len(poly))

    def lower(self, poly: fmpq_mpoly) -> int:
        """Bound from below the absolute value of a unit that holds no near variable."""
        return floor_log(poly.leading_coefficient()) + sum(count * self._least(f) for f, count in factors(poly))

    def shrink(self, radii: dict[int, int], tail: fmpq_mpoly, bound: int) -> None:
        """Lower `radii` until ``|tail| <= 2**bound``. Each term of `tail` must hold a near variable.

        The oldest one gives way, since the radius of a younger one is a border between tiles.
        """
        for size, row in self._terms(tail):
            near = [index for index in self.stratum.near if row[index]]
            excess = size + sum(row[i] * (radii[i] - self.ranges[i]) for i in near) + ceil_log(len(tail)) - bound
            if excess > 0:
                radii[near[0]] += -excess // row[near[0]]

    def keep_nonzero(self, radii: dict[int, int], unit: fmpq_mpoly) -> None:
        """Lower `radii` until a unit stays at least half as far from zero as it is on the stratum."""
        value = self.stratum.restrict(unit)
        if value != unit and not is_definite(unit):
            self.shrink(radii, unit - value, self.lower(value) - 1)

    def floors_of(self, stratum: Stratum, known: list[tuple[fmpq_mpoly, int]]) -> tuple[int, ...]:
        """Return floors for the facts of a stratum, each of which divides a polynomial whose floor is known."""
        return tuple(
            max(floor - self.upper(poly / fact) for poly, floor in known if (poly % fact).is_zero())
            for fact in stratum.facts
        )

    def _terms(self, poly: fmpq_mpoly, generator: fmpq | None = None) -> list[tuple[int, list[int]]]:
        used = set(variables_of(poly))
        ranges = [(index, size) for index, size in self.ranges.items() if index in used]
        if poly.degrees()[-1] > 0:
            ranges.append((-1, ceil_log(generator or self.stratum.numbers.ceiling)))
        rows = zip(exponents(poly).tolist(), poly.coeffs(), strict=True)
        return [(ceil_log(c) + sum(row[index] * size for index, size in ranges), row) for row, c in rows]

    def _least(self, irreducible: fmpq_mpoly) -> int:
        stratum, used = self.stratum, self.stratum.coordinates_of(irreducible)
        if irreducible in stratum.facts:
            return self.floors[stratum.facts.index(irreducible)]
        if not used and (floor := stratum.numbers.floor(irreducible)):
            return floor_log(floor)
        if irreducible.degrees()[-1] > 0:
            if not stratum.has_nonzero_norm(irreducible):
                return self._least_by_z3(irreducible, used)
            conjugates = 1 + max(map(abs, stratum.numbers.root.minimal.coeffs()))
            others = (stratum.numbers.degree - 1) * self.upper(irreducible, conjugates)
            return self.lower(stratum.numbers.norm(irreducible)) - others
        if is_definite(irreducible):
            return floor_log(irreducible.coeffs()[-1])
        if len(used) == 1:
            return distance_floor(irreducible, used[0], 0)
        return self._least_by_z3(irreducible, used)

    def _least_by_z3(self, poly: fmpq_mpoly, used: list[int]) -> int:
        stratum, sizes = self.stratum, [*(self.ranges[i] for i in used), *self.floors]
        if max(map(abs, sizes)) > _MAX_BITS:
            raise Stuck("the tiles are too small to bound a unit")
        region = stratum.numbers.conditions(stratum.size)
        region += [(fmpq(4) ** self.ranges[i] - stratum.variable(i) ** 2, ">=") for i in used]
        region += [(f**2 - fmpq(4) ** floor, ">=") for f, floor in zip(stratum.facts, self.floors, strict=True)]
        for floor in (-(4**power) for power in range(8)):
            small = [(fmpq(2) ** floor - poly, ">"), (fmpq(2) ** floor + poly, ">")]
            if decide([*small, *region]) is Verdict.FAILS:
                return floor
        raise Stuck("no lower bound was found for a unit")


def distance_floor(monic: fmpq_mpoly, index: int, radius: int) -> int:
    """Bound a monic polynomial in one variable from below, at real points ``2**radius`` or more from its real roots."""
    with precision(ROOT_BITS):
        roots = complex_roots(as_univariate(monic, index))
        return sum(n * (radius if r.imag.is_zero() else floor_log(r.imag.abs_lower().fmpq())) for r, n in roots)
