"""The steps of a resolution. Each checks that it applies, and covers its patch with the patches that it returns.

Steps hold plain data, so that a resolution pickles and can be replayed.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from flint import fmpq, fmpq_mpoly, fmpq_poly

from symgeo.algebra.numberfields import as_univariate, evaluate
from symgeo.algebra.polynomials import coefficients_in, exponents, factors, multiply_all, ring, variables_of
from symgeo.algebra.realroots import adjoin_roots
from symgeo.singular.charts.proof.field import NumberField
from symgeo.singular.charts.proof.maps import Map, MonomialMap, Root, ShearMap
from symgeo.singular.charts.proof.patch import Patch, PatchFactor
from symgeo.singular.charts.proof.stratum import Stratum, Stuck

Terms = tuple[tuple[tuple[int, ...], int, int], ...]


class PatchBranch(NamedTuple):
    map: Map
    patch: Patch


class PatchStep:
    def branches(self, patch: Patch) -> list[PatchBranch]:
        raise NotImplementedError

    def take(self, patch: Patch) -> list[PatchBranch]:
        """Return the simplified patches that this step covers a patch with, or raise Stuck."""
        require(not patch.openings)
        return [PatchBranch(change, child.simplified()) for change, child in self.branches(replace(patch, dropped=()))]


@dataclass(frozen=True)
class BlowUp(PatchStep):
    """Blow up near coordinates, with weights. In each chart the earlier ratios are near and the later ones free."""

    centre: tuple[tuple[int, int], ...]

    def branches(self, patch: Patch) -> list[PatchBranch]:
        weights, stratum = dict(self.centre), patch.stratum
        require(len(weights) == len(self.centre) > 1 and min(weights.values()) > 0)
        require(all(index in stratum.near and index < stratum.dimension for index in weights))
        maps = [MonomialMap(weights, pivot, sign) for pivot in weights for sign in (1, -1)[: 2 - weights[pivot] % 2]]
        return [PatchBranch(chart, self._chart(patch, chart)) for chart in maps]

    def _chart(self, patch: Patch, chart: MonomialMap) -> Patch:
        order, stratum = list(chart.weights), patch.stratum
        kept = [index for index in stratum.near if index == chart.pivot or index not in order]
        stratum = replace(
            stratum,
            near=(*kept, *order[: order.index(chart.pivot)]),
            depends=tuple(used if used.isdisjoint(order) else used | {chart.pivot} for used in stratum.depends),
        )
        # An even power reaches each point twice, so the chart keeps the side on which its divisor is positive.
        halved = chart.weights[chart.pivot] % 2 == 0
        volume = fmpq(sum(chart.weights.values()) - 1)
        divisor = PatchFactor(stratum.variable(chart.pivot), 0, volume, halved << patch.quantities)
        return replace(patch.mapped(chart.image, stratum).with_factors(divisor), quantities=patch.quantities + halved)


@dataclass(frozen=True)
class OnPolynomial(PatchStep):
    """A step that is given by a polynomial, and the coordinate that it replaces."""

    index: int
    terms: Terms

    @classmethod
    def of(cls, index: int, poly: fmpq_mpoly) -> Self:
        rows = zip(exponents(poly).tolist(), poly.coeffs(), strict=True)
        return cls(index, tuple((tuple(row), int(c.p), int(c.q)) for row, c in rows))

    def poly(self, stratum: Stratum) -> fmpq_mpoly:
        poly = ring(stratum.size).from_dict({row: fmpq(p, q) for row, p, q in self.terms})
        require(self.index in stratum.coordinates_of(poly) and self.index not in stratum.hidden_in(poly))
        return poly


class Straighten(OnPolynomial):
    """Make a polynomial that vanishes on the stratum a coordinate, in place of a near one.

    Its derivative must be a unit. Unless it is linear, nothing else may hold the old coordinate.
    """

    def branches(self, patch: Patch) -> list[PatchBranch]:
        stratum, poly = patch.stratum, self.poly(patch.stratum)
        require(self.index in stratum.near and stratum.restrict(poly).is_zero())
        require(stratum.is_unit(poly.derivative(self.index)))
        used = {*stratum.coordinates_of(poly), *stratum.hidden_in(poly)}
        stratum = replace(stratum, depends=tuple(s | used if self.index in s else s for s in stratum.depends))
        if poly.degrees()[self.index] > 1:
            return [PatchBranch(Root(self.index, poly), renamed(patch, stratum, self.index, poly))]
        offset, slope = coefficients_in(poly, self.index)
        shear = ShearMap(self.index, slope, offset, stratum.numbers, stratum.numbers)
        return [PatchBranch(shear, patch.mapped(shear.image, stratum))]


class Split(OnPolynomial):
    """Split the stratum into the zeros of a polynomial in the free coordinates, and last the rest.

    The polynomial must be linear in one coordinate with a unit slope, or rational in that coordinate alone.
    """

    def branches(self, patch: Patch) -> list[PatchBranch]:
        stratum, poly = patch.stratum, self.poly(patch.stratum)
        require(stratum.restrict(poly) == poly)
        rest = PatchBranch(None, replace(patch, stratum=stratum.knowing([poly])))
        return [*(self._on_zeros(patch, shear) for shear in self._shears(poly, stratum)), rest]

    def _shears(self, poly: fmpq_mpoly, stratum: Stratum) -> list[ShearMap]:
        old, size = stratum.numbers, stratum.size
        if poly.degrees()[self.index] == 1:
            offset, slope = coefficients_in(poly, self.index)
            require(stratum.is_unit(slope))
            return [ShearMap(self.index, slope, offset, old, old)]
        require(variables_of(poly) == [self.index] and factors(poly) == [(poly, 1)])
        shears = []
        for root, *images in adjoin_roots(old.root, [fmpq_poly([c]) for c in as_univariate(poly, self.index).coeffs()]):
            embedding, value = (evaluate(image, stratum.variable(size - 1)) for image in images)
            shears.append(ShearMap(self.index, ring(size).constant(1), -value, NumberField(root), old, embedding))
        require(shears)
        return shears

    def _on_zeros(self, patch: Patch, shear: ShearMap) -> PatchBranch:
        old = patch.stratum
        stratum = replace(old, near=(*old.near, self.index), facts=(), numbers=shear.numbers)
        used = {*old.coordinates_of(shear.slope), *old.coordinates_of(shear.offset)}
        stratum = replace(stratum, depends=tuple(s | used if self.index in s else s for s in old.depends))
        return PatchBranch(shear, patch.mapped(shear.image, stratum.knowing(shear.cleared(f)[0] for f in old.facts)))


def renamed(
    patch: Patch, stratum: Stratum, index: int, equation: fmpq_mpoly, units: Sequence[fmpq_mpoly] = ()
) -> Patch:
    """Put a coordinate in place of the factor `equation`, and drop `units`. No other factor may hold it."""

    def image(poly: fmpq_mpoly) -> fmpq_mpoly:
        parts = [poly.context().constant(poly.leading_coefficient())]
        for factor, count in (pair for pair in factors(poly) if pair[0] not in units):
            require(factor == equation or factor.degrees()[index] == 0)
            parts.append((stratum.variable(index) if factor == equation else factor) ** count)
        return multiply_all(parts)

    return patch.mapped(image, stratum)


def require(condition: object) -> None:
    if not condition:
        raise Stuck("the step does not apply")
