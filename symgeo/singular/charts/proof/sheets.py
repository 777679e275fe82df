"""The step that solves a curved hypersurface in a stratum for one coordinate."""

from dataclasses import replace

from flint import fmpq, fmpq_mpoly, fmpq_poly

from symgeo.algebra.numberfields import as_univariate
from symgeo.algebra.polynomials import coefficients_in, factors, ring, variables_of, widen
from symgeo.algebra.solver import Condition
from symgeo.singular.charts.proof.blow_ups import OnPolynomial, PatchBranch, renamed, require
from symgeo.singular.charts.proof.field import root_intervals
from symgeo.singular.charts.proof.maps import Root
from symgeo.singular.charts.proof.patch import Patch
from symgeo.singular.charts.proof.stratum import Stratum

_MAX_CURVE_DEGREE = 16


class Sheets(OnPolynomial):
    """Split the stratum into the sheets of a smooth hypersurface, and last the rest.

    The equation is solved for a free coordinate. Its leading coefficient must be a unit, and so must its resultant with
    each other factor that holds this coordinate, which is then a unit on the sheets.
    Either it is a quadratic or a binomial whose derivative is a unit, or it is a plane curve whose discriminant is one.
    """

    def branches(self, patch: Patch) -> list[PatchBranch]:
        stratum, poly = patch.stratum, self.poly(patch.stratum)
        require(self.index in stratum.free and stratum.is_unit(coefficients_in(poly, self.index)[-1]))
        moving = [fact for fact in stratum.facts if fact.degrees()[self.index] > 0]
        facts = tuple(fact for fact in stratum.facts if fact not in moving)
        on_sheet, others = replace(stratum, near=(*stratum.near, self.index), facts=facts), self._others(patch, poly)
        apart = [(stratum.restrict(poly).resultant(fact, self.index), "!=") for fact in moving]
        if has_radical(poly, self.index) and stratum.is_unit(poly.derivative(self.index)):
            roots = self._radicals(poly)
        else:
            roots, others = self._ranked(poly, stratum), [*others, poly.derivative(self.index)]
        resultants = tuple(self._resultant(poly, other, stratum) for other in others)
        require(roots and all(map(on_sheet.is_unit, resultants)))
        sheet = replace(renamed(patch, on_sheet, self.index, poly, others), dropped=resultants)
        sheets = [
            PatchBranch(root, replace(sheet, openings=tuple(_on_stratum([*apart, *openings], stratum))))
            for root, openings in roots
        ]
        return [*sheets, PatchBranch(None, replace(patch, stratum=stratum.knowing([poly])))]

    def _radicals(self, poly: fmpq_mpoly) -> list[tuple[Root, list[Condition]]]:
        constant, linear, *_, leading = coefficients = coefficients_in(poly, self.index)
        is_even = len(coefficients) % 2
        opening = (linear**2 - 4 * constant * leading, ">" if is_even else "!=")
        return [(Root(self.index, poly, "radical", sign), [opening]) for sign in (1, -1)[: 1 + is_even]]

    def _others(self, patch: Patch, poly: fmpq_mpoly) -> list[fmpq_mpoly]:
        """Return the other factors that hold the coordinate. Their signs would be lost, so none may matter."""
        signed = (factor.poly for factor in (*patch.factors, *patch.signed_units) if factor.signs)
        require(all(other == poly or other.degrees()[self.index] == 0 for other in signed))
        found = [*(factor.poly for factor in patch.factors), *(f for g in patch.ideal for f, _ in factors(g))]
        return [other for other in found if other != poly and other.degrees()[self.index] > 0]

    def _resultant(self, poly: fmpq_mpoly, other: fmpq_mpoly, stratum: Stratum) -> fmpq_mpoly:
        """Eliminate the old coordinate from `other` and ``poly - v``, and put the new coordinate v in its place."""
        size, variables = stratum.size, ring(stratum.size).gens()
        wide = (widen(poly, size + 1) - ring(size + 1).gen(size)).resultant(widen(other, size + 1), self.index)
        return stratum.numbers.reduce(wide.compose(*variables, variables[self.index]))

    def _ranked(self, poly: fmpq_mpoly, stratum: Stratum) -> list[tuple[Root, list[Condition]]]:
        """The number of real roots is constant between the zeros of the discriminant, so one sample a gap tells."""
        curve = stratum.restrict(poly)
        others = [index for index in variables_of(curve) if index != self.index]
        require(len(others) == 1 and others[0] < stratum.dimension and curve.total_degree() <= _MAX_CURVE_DEGREE)
        base, cells = stratum.variable(others[0]), list[list[Condition]]()
        for low, high in _gaps(as_univariate(curve.resultant(curve.derivative(self.index), self.index), others[0])):
            count = len(root_intervals(as_univariate(curve.subs({others[0]: (low + high) / 2}), self.index)))
            cells += [[(base - low, ">"), (high - base, ">")]] * (count - len(cells))
        return [(Root(self.index, poly, "ranked", rank), cell) for rank, cell in enumerate(cells)]


def has_radical(poly: fmpq_mpoly, index: int) -> bool:
    middle = coefficients_in(poly, index)[1:-1]
    return len(middle) == 1 or (len(middle) > 1 and all(c.is_zero() for c in middle))


def _on_stratum(conditions: list[Condition], stratum: Stratum) -> list[Condition]:
    return [(stratum.numbers.reduce(stratum.restrict(poly)), relation) for poly, relation in conditions]


def _gaps(poly: fmpq_poly) -> list[tuple[fmpq, fmpq]]:
    """Return an interval inside each of the gaps that the real roots leave."""
    ends = [end for interval in root_intervals(poly) for end in interval]
    ends = [ends[0] - 4, *ends, ends[-1] + 4] if ends else [fmpq(-4), fmpq(4)]
    return [((7 * low + high) / 8, (low + 7 * high) / 8) for low, high in zip(ends[::2], ends[1::2], strict=True)]
