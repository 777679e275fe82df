"""Propose the next step. Only the size of an atlas depends on these rules, never its correctness."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import coefficients_in, exponents, factors, substitute_fraction, variables_of
from symgeo.singular.charts.proof.blow_ups import BlowUp, PatchStep, Split, Straighten
from symgeo.singular.charts.proof.patch import Patch
from symgeo.singular.charts.proof.sheets import Sheets, has_radical
from symgeo.singular.charts.proof.stratum import changes_sign
from symgeo.singular.charts.search.centres import balanced_weights, hitting_sets
from symgeo.verdict import Verdict

_MAX_CENTRES = 5
_MAX_PIECES = 6
_MAX_TERMS_TO_SHORTEN = 200
# What a step costs of the allowed depth when it is not the first choice.
_DETOUR = 3
_MAX_ELIMINATION_WORK = 20_000


class Hypersurface(NamedTuple):
    """An irreducible factor that is no coordinate, and the monomial beside it if it belongs to a generator."""

    poly: fmpq_mpoly
    cofactor: np.ndarray | None


class Moves:
    """The candidates for one patch that is no leaf."""

    def __init__(self, patch: Patch) -> None:
        self.patch, self.stratum = patch, patch.stratum
        self.near = sorted(index for index in self.stratum.near if index < self.stratum.dimension)
        self.divisors = {variables_of(factor.poly)[0] for factor in patch.factors if len(factor.poly) == 1}
        generators = sorted(patch.ideal, key=self._rank)
        self.cofactors = [exponents(generator.term_content())[0] for generator in generators]
        self.pieces = [
            Hypersurface(poly, cofactor)
            for generator, cofactor in zip(generators, self.cofactors, strict=True)
            for poly, _ in factors(generator)
            if len(poly) > 1
        ]
        hypersurfaces = sorted((factor.poly for factor in patch.factors if len(factor.poly) > 1), key=self._rank)
        self.pieces += [Hypersurface(poly, None) for poly in hypersurfaces]

    def __iter__(self) -> Iterator[tuple[PatchStep, int]]:
        """Yield steps, the most promising first, each with what it costs of the allowed depth."""
        if (step := next(self._obvious(), None)) is not None:
            yield step, 0
            return
        yield from ((step, 0) for step in self._implicit())
        yield from ((step, 0) for step in itertools.islice(self._shortening(), 1))
        splits = (step for piece in self.pieces for step in self._splits_for(piece))
        cost = 1
        if (step := next(splits, None)) is not None:
            yield step, 0
            cost = 1 + _DETOUR
        for step in dict.fromkeys(self._blow_ups()):
            yield step, cost
            cost = max(cost, _DETOUR)
        if cost == 1:
            yield from ((self._split_at(index), 0) for index in self._free_divisors()[:1])

    def _rank(self, poly: fmpq_mpoly) -> tuple[int, int]:
        return int(exponents(poly)[:, self.near].sum(axis=1).min()), len(poly)

    def _obvious(self) -> Iterator[PatchStep]:
        for generator in self.patch.ideal:
            if len(generator) == 1 and set(used := variables_of(generator)) <= set(self.stratum.free):
                yield self._split_at(used[0])
        for piece in self.pieces:
            if self.stratum.restrict(piece.poly).is_zero():
                degrees = piece.poly.degrees()
                slopes = {i: piece.poly.derivative(i) for i in self._replaceable(piece) if degrees[i] == 1}
                for index in sorted(slopes, key=lambda i: (len(slopes[i]), self._occurrences(i))):
                    if self.stratum.is_unit(slopes[index]):
                        yield Straighten.of(index, piece.poly)

    def _occurrences(self, index: int) -> int:
        return sum(int(piece.poly.degrees()[index]) for piece in self.pieces)

    def _replaceable(self, piece: Hypersurface) -> list[int]:
        """Return the near coordinates in a piece whose loss spoils no monomial."""
        spoiled = [c for c in self.cofactors if piece.cofactor is None or not (c >= piece.cofactor).all()]
        if piece.cofactor is not None:
            spoiled.append(piece.cofactor)
            if sum(other.cofactor is piece.cofactor for other in self.pieces) > 1:
                spoiled = self.cofactors
        protected = {*self.divisors, *self.stratum.hidden_in(piece.poly), *(i for c in spoiled for i in c.nonzero()[0])}
        return [index for index in variables_of(piece.poly) if index in self.near and index not in protected]

    def _is_alone(self, piece: Hypersurface, index: int) -> bool:
        others = (other.poly for other in self.pieces if other.poly != piece.poly)
        held = index in self.divisors or any(cofactor[index] for cofactor in self.cofactors)
        return not held and all(poly.degrees()[index] == 0 for poly in others)

    def _shortening(self) -> Iterator[PatchStep]:
        """Yield shears that make a coefficient a coordinate, if that leaves fewer terms in all."""
        polys = [piece.poly for piece in self.pieces]
        held = {*self.divisors, *(int(index) for cofactor in self.cofactors for index in cofactor.nonzero()[0])}
        for factor in self._coefficient_factors():
            for index in variables_of(factor):
                if index in self.near and index not in held and factor.degrees()[index] == 1:
                    offset, slope = coefficients_in(factor, index)
                    if self.stratum.is_unit(slope):
                        moved = (
                            substitute_fraction(p, index, self.stratum.variable(index) - offset, slope) for p in polys
                        )
                        if sum(map(len, moved)) < sum(map(len, polys)):
                            yield Straighten.of(index, factor)

    def _coefficient_factors(self) -> Iterator[fmpq_mpoly]:
        """Yield the factors that vanish on the stratum, of the pieces' coefficients in each near coordinate."""
        for piece in (piece for piece in self.pieces[:_MAX_PIECES] if len(piece.poly) <= _MAX_TERMS_TO_SHORTEN):
            for index in self.stratum.coordinates_of(piece.poly):
                for factor, _ in factors(coefficients_in(piece.poly, index)[-1]):
                    if (
                        len(factor) > 1
                        and self.stratum.restrict(factor).is_zero()
                        and not self.stratum.hidden_in(factor)
                    ):
                        yield factor

    def _implicit(self) -> Iterator[PatchStep]:
        for piece in self.pieces:
            if self.stratum.restrict(piece.poly).is_zero():
                for index in sorted(self._replaceable(piece), key=piece.poly.degrees().__getitem__):
                    if self._is_alone(piece, index) and self.stratum.is_unit(piece.poly.derivative(index)):
                        yield Straighten.of(index, piece.poly)
                        return

    def _splits_for(self, piece: Hypersurface) -> Iterator[PatchStep]:
        """Yield splits on where the piece vanishes, or else on where it stops being smooth."""
        if not self.stratum.restrict(piece.poly).is_zero():
            for obstacle in self.stratum.obstacles(piece.poly):
                yield from self._splits_on(obstacle, piece)
            return
        slopes = [self.stratum.restrict(piece.poly.derivative(index)) for index in self._replaceable(piece)]
        if not any(self.stratum.is_unit(slope) for slope in slopes):
            for slope in sorted(slopes, key=lambda poly: (poly.total_degree(), len(poly))):
                yield from self._splits_to_unit(slope)

    def _splits_to_unit(self, poly: fmpq_mpoly) -> Iterator[PatchStep]:
        for obstacle in self.stratum.obstacles(poly):
            yield from self._splits_on(obstacle, None)

    def _splits_on(self, poly: fmpq_mpoly, piece: Hypersurface | None) -> Iterator[PatchStep]:
        """Yield a split on an irreducible polynomial in the free coordinates, or on one that prepares for it."""
        used, degrees, held = self.stratum.coordinates_of(poly), poly.degrees(), self._free_divisors()
        slopes = {index: poly.derivative(index) for index in used if degrees[index] == 1}
        linear = sorted(slopes, key=lambda i: (i in held, len(slopes[i]), self._occurrences(i)))
        for index in linear:
            if self.stratum.is_unit(slopes[index]):
                yield self._split_at(index) if index in held else Split.of(index, poly)
        for index in linear:
            yield from self._splits_to_unit(slopes[index])
        if len(used) == 1:
            yield from (
                self._splits_to_unit(self.stratum.numbers.norm(poly)) if degrees[-1] else [Split.of(used[0], poly)]
            )
        elif not linear:
            yield from self._curved_splits(poly, piece)

    def _curved_splits(self, poly: fmpq_mpoly, piece: Hypersurface | None) -> Iterator[PatchStep]:
        """Yield sheets where the zeros form a hypersurface, or splits that cut out where they are singular."""
        used = sorted(self.stratum.coordinates_of(poly), key=poly.degrees().__getitem__)
        if piece is None or not (changes_sign(poly) or self.stratum.is_possible([(-poly, ">")]) is Verdict.HOLDS):
            yield from self._discriminant_splits(poly, used[0])
            return
        yield from map(self._split_at, self._free_divisors())
        solvable = [index for index in used if self._is_alone(piece, index)]
        if not solvable and len(used) == 2:
            solvable = used[:1]
            for other in (self.stratum.restrict(other.poly) for other in self.pieces if other.poly != piece.poly):
                if other.degrees()[used[0]] > 0 and _is_small(other, used[0]) and _is_small(poly, used[0]):
                    yield from self._splits_to_unit(self.stratum.numbers.reduce(poly.resultant(other, used[0])))
        for index in (index for index in solvable if has_radical(piece.poly, index)):
            needed = [coefficients_in(piece.poly, index)[-1], piece.poly.derivative(index)]
            if all(map(self.stratum.is_unit, needed)):
                yield Sheets.of(index, piece.poly)
            for obstacle in (obstacle for part in needed for obstacle in self.stratum.obstacles(part)):
                if obstacle != poly:
                    yield from self._splits_on(obstacle, None)
        solvable = [index for index in solvable if piece.poly.degrees()[index] == poly.degrees()[index]]
        yield from self._discriminant_splits(poly, (solvable or used)[0])
        if solvable and len(used) == 2:
            yield Sheets.of(solvable[0], piece.poly)

    def _discriminant_splits(self, poly: fmpq_mpoly, index: int) -> Iterator[PatchStep]:
        yield from self._splits_to_unit(coefficients_in(poly, index)[-1])
        if _is_small(poly, index):
            yield from self._splits_to_unit(self.stratum.numbers.reduce(poly.discriminant(index)))

    def _free_divisors(self) -> list[int]:
        held = {*self.divisors, *(int(index) for cofactor in self.cofactors for index in cofactor.nonzero()[0])}
        return [index for index in self.stratum.free if index in held]

    def _split_at(self, index: int) -> PatchStep:
        return Split.of(index, self.stratum.variable(index))

    def _blow_ups(self) -> Iterator[PatchStep]:
        vanishing = [piece for piece in self.pieces if self.stratum.restrict(piece.poly).is_zero()]
        in_ideal = [piece.poly for piece in vanishing if piece.cofactor is not None]
        polys = in_ideal or [piece.poly for piece in vanishing[:1]]
        if not polys:
            return
        points = self._support(polys)
        supports = [exponents(poly)[:, self.near] for poly in polys]
        centres = [dict.fromkeys(chosen, 1) for chosen in hitting_sets(points, supports)]
        weighted = [balanced_weights(self._support(polys[:1])), balanced_weights(points)]
        if in_ideal:
            mixed = {index for poly in self.patch.ideal if len(poly) > 1 for index in variables_of(poly)}
            linked = [poly for poly in self.patch.ideal if not mixed.isdisjoint(variables_of(poly))]
            weighted.append(balanced_weights(self._support(linked)))
        whole = weighted[-1]
        smaller = [centre for centre in centres if len(centre) < len(whole)]
        for centre in [*smaller, whole, *weighted[::-1], *centres][:_MAX_CENTRES]:
            if len(centre) > 1:
                order = sorted(centre, key=lambda position: (centre[position], position))
                yield BlowUp(tuple((self.near[position], centre[position]) for position in order))

    def _support(self, polys: Sequence[fmpq_mpoly]) -> np.ndarray:
        return minimal_points(np.vstack([exponents(poly)[:, self.near] for poly in polys]))


def _is_small(poly: fmpq_mpoly, index: int) -> bool:
    """Tell whether a variable can be eliminated quickly. A call into FLINT cannot be interrupted."""
    return bool(len(poly) * poly.degrees()[index] ** len(variables_of(poly)) <= _MAX_ELIMINATION_WORK)
