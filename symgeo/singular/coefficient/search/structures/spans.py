"""Linear algebra on polynomials, for the search."""

from collections.abc import Sequence

from flint import fmpq, fmpq_mat, fmpq_mpoly

from symgeo.algebra.polynomials import add_all, constant_term
from symgeo.singular.coefficient.proof.lemmas.hypotheses import LinearSpan


def combined(weights: Sequence[fmpq_mpoly | fmpq], polys: Sequence[fmpq_mpoly]) -> fmpq_mpoly:
    return add_all([weight * poly for weight, poly in zip(weights, polys, strict=True)])


def independent(polys: Sequence[fmpq_mpoly]) -> list[int]:
    """Return the positions of the first polynomials that form a basis of the span."""
    span, chosen = LinearSpan([]), []
    for j, poly in enumerate(polys):
        if rest := span.remainder(poly):
            span.basis |= LinearSpan([rest]).basis
            chosen.append(j)
    return chosen


class Basis:
    """Writes a polynomial as a combination of given ones, a constant, and a residual that is linear in it."""

    def __init__(self, polys: list[fmpq_mpoly]) -> None:
        self.polys, self.pivots = polys, list(LinearSpan(map(centred, polys)).basis)
        self.inverse = fmpq_mat([[poly[pivot] for pivot in self.pivots] for poly in polys]).inv()

    def coefficients(self, poly: fmpq_mpoly) -> list[fmpq]:
        return (fmpq_mat([[poly[pivot] for pivot in self.pivots]]) * self.inverse).entries()

    def residual(self, poly: fmpq_mpoly, multipliers: Sequence[fmpq_mpoly | fmpq]) -> fmpq_mpoly:
        return centred(poly - combined(multipliers, self.polys))


def centred(poly: fmpq_mpoly) -> fmpq_mpoly:
    return poly - constant_term(poly)
