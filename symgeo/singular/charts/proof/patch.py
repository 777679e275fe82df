"""A patch: what remains to be made monomial in a neighbourhood of a stratum.

Near the stratum, and up to factors that do not vanish on it, K is ``prod(f**order) * sum(g**2 for g in ideal)`` and the
measure is ``prod(|f|**weight)``, with the products over `Patch.factors`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import exponents, factors, from_terms, monic, multiply_all, select_terms
from symgeo.algebra.solver import Condition
from symgeo.singular.charts.proof.stratum import Stratum, Stuck

FUNCTION_BIT, PRIOR_BIT = 1, 2


class PatchFactor(NamedTuple):
    """A hypersurface. `signs` has the bit of each quantity that it divides an odd number of times."""

    poly: fmpq_mpoly
    order: int = 0
    weight: fmpq = fmpq(0)
    signs: int = 0


@dataclass(frozen=True)
class Patch:
    """Once `simplified`, the factors that are units stand apart in `signed_units`, kept only for their signs.

    Each of the `quantities` whose sign matters has a bit. The first `claims` must be shown positive: K, the prior and
    the bases of roots. The others are inequalities that may be assumed. `negated` marks a negative constant factor.
    `dropped` lists the units that were removed: the tile has to be small enough that they do not vanish on it.
    `openings` are conditions for a point of the stratum to exist on a sheet; a patch that has them must be a leaf.
    """

    stratum: Stratum
    factors: tuple[PatchFactor, ...]
    ideal: tuple[fmpq_mpoly, ...] = ()
    signed_units: tuple[PatchFactor, ...] = ()
    negated: int = 0
    claims: int = 2
    quantities: int = 2
    dropped: tuple[fmpq_mpoly, ...] = ()
    openings: tuple[Condition, ...] = ()

    def mapped(self, image: Callable[[fmpq_mpoly], fmpq_mpoly], stratum: Stratum) -> "Patch":
        """Apply a change of coordinates that keeps signs to every polynomial."""
        moved = tuple(factor._replace(poly=image(factor.poly)) for factor in (*self.factors, *self.signed_units))
        return replace(self, stratum=stratum, factors=moved, ideal=tuple(map(image, self.ideal)), signed_units=())

    def with_factors(self, *extra: PatchFactor) -> "Patch":
        return replace(self, factors=(*self.factors, *extra))

    def simplified(self) -> "Patch":
        """Return the same problem with units dropped, generators reduced, and common factors taken out."""
        dropped = list(self.dropped)
        ideal, common = _simplify_ideal(self.ideal, self.stratum, dropped)
        pieces, negated = _irreducible([*self.factors, *self.signed_units, *(PatchFactor(f, 2) for f in common)])
        kept, signed = [], []
        for piece in pieces:
            if not self.stratum.is_unit(piece.poly):
                kept.append(piece)
                continue
            dropped.append(piece.poly)
            value = self.stratum.restrict(piece.poly)
            if piece.signs and self.stratum.coordinates_of(value):
                signed.append(PatchFactor(value, signs=piece.signs))
            elif piece.signs and self.stratum.numbers.sign(value) < 0:
                negated ^= piece.signs
        return replace(
            self,
            factors=tuple(kept),
            ideal=ideal,
            signed_units=tuple(signed),
            negated=self.negated ^ negated,
            dropped=tuple(dropped),
        )

    def key(self) -> str:
        """Return text that is equal for patches with the same resolutions."""
        stratum = self.stratum
        problem = self.factors, self.ideal, self.signed_units, self.negated, self.claims, self.quantities, self.openings
        return str((sorted(stratum.near), stratum.depends, stratum.facts, stratum.numbers, problem))


def _irreducible(pieces: Iterable[PatchFactor]) -> tuple[list[PatchFactor], int]:
    """Factor and merge the pieces, and return also the bits whose sign that changed."""
    merged: dict[str, PatchFactor] = {}
    negated = 0
    for piece in pieces:
        if piece.poly.is_zero():
            raise Stuck("a factor is zero everywhere")
        negated ^= piece.signs * (piece.poly.leading_coefficient() < 0)
        for poly, count in factors(piece.poly):
            _, order, weight, signs = merged.get(name := str(poly), PatchFactor(poly))
            signs ^= piece.signs * (count % 2)
            merged[name] = PatchFactor(poly, order + count * piece.order, weight + count * piece.weight, signs)
    return [merged[name] for name in sorted(merged) if any(merged[name][1:])], negated


def _simplify_ideal(
    ideal: Iterable[fmpq_mpoly], stratum: Stratum, dropped: list[fmpq_mpoly]
) -> tuple[tuple[fmpq_mpoly, ...], list[fmpq_mpoly]]:
    """Return new generators, none if the ideal is principal, and the common factors that were taken out."""
    generators = sorted((g for g in ideal if not g.is_zero()), key=len)
    common, settled = [], []
    while generators:
        divisor = reduce(lambda a, b: a if a.is_constant() else a.gcd(b), generators)
        if not divisor.is_constant():
            common.append(divisor)
            generators = [generator / divisor for generator in generators]
        if (unit := next((g for g in generators if stratum.is_unit(g)), None)) is not None:
            dropped.append(unit)
            return (), common
        generators = settled = [g if g in settled else _without_units(g, stratum, dropped) for g in generators]
        generators = _reduced(generators, stratum)
        if generators == settled:
            break
    return tuple(generators), common


def _without_units(generator: fmpq_mpoly, stratum: Stratum, dropped: list[fmpq_mpoly]) -> fmpq_mpoly:
    kept = []
    for poly, count in factors(generator):
        if stratum.is_unit(poly):
            dropped.append(poly)
        else:
            kept.append(poly**count)
    return multiply_all([generator.context().constant(1), *kept])


def _reduced(generators: list[fmpq_mpoly], stratum: Stratum) -> list[fmpq_mpoly]:
    """Subtract multiples of generators from one another wherever that leaves fewer terms."""
    monomials = [exponents(generator)[0] for generator in generators if len(generator) == 1]
    minimal = minimal_points(np.array(monomials)) if monomials else np.zeros((0, stratum.size), np.int64)
    others = []
    for generator in (generator for generator in generators if len(generator) > 1):
        powers = exponents(generator)
        outside = np.all(np.any(powers[:, None, :] < minimal[None, :, :], axis=2), axis=1)
        if outside.any():
            others.append(select_terms(generator, powers, outside))
    others.sort(key=len)
    for index in range(len(others)):
        for divisor in (g for position, g in enumerate(others) if position != index and not g.is_zero()):
            if len(divisor) <= 2 * len(others[index]) and len(rest := others[index] % divisor) < len(others[index]):
                others[index] = stratum.numbers.reduce(rest)
    kept = [from_terms(stratum.size, row[None, :], [fmpq(1)]) for row in minimal]
    return sorted([*kept, *(monic(g) for g in others if not g.is_zero())], key=lambda g: (len(g), str(g)))
