"""The hypotheses that several lemmas share, and the reading of their witnesses."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_mpoly

from symgeo.algebra.newton import newton_threshold
from symgeo.algebra.polynomials import add_all, constant_term, exponents, multiply
from symgeo.singular.coefficient.proof.node import FREE, NEAR, Node, Part
from symgeo.singular.coefficient.proof.theorems import NO_ZERO, Pole, pole, require

Matrix = list[list[fmpq_mpoly]]


def is_one_ideal(node: Node) -> bool:
    """Tell whether K is a power of one ideal, with no prior and no condition on the points."""
    conditions = node.constraints or node.equations or node.nonzeros or node.relations
    plain = len(node.parts) == 1 and not conditions and not any(variable.is_divisor for variable in node.variables)
    return plain and node.parts[0].order > 0 and not node.parts[0].prior


def ideal_at_origin(node: Node) -> Part:
    require(is_one_ideal(node) and not node.of_kind(FREE), "K is a power of one ideal, at a point, with no prior")
    return node.parts[0]


def read_row(data: Any) -> list[fmpq_mpoly]:
    require(isinstance(data, tuple) and all(isinstance(p, fmpq_mpoly) for p in data), "the data are polynomials")
    return list(data)


def read_matrix(data: Any) -> Matrix:
    rows = list(map(read_row, data))
    require(rows and all(len(row) == len(rows[0]) > 0 for row in rows), "the data is a matrix")
    return rows


def entries(*matrices: Matrix) -> list[fmpq_mpoly]:
    return [entry for matrix in matrices for row in matrix for entry in row]


def transpose(matrix: Matrix) -> Matrix:
    return [list(column) for column in zip(*matrix, strict=True)]


def times(left: Matrix, right: Matrix) -> Matrix:
    require(len(left[0]) == len(right), "the matrices can be multiplied")
    return [[add_all(list(map(multiply, row, column))) for column in transpose(right)] for row in left]


def at_origin(matrix: Matrix) -> fmpq_mat:
    return fmpq_mat([list(map(constant_term, row)) for row in matrix])


def require_coordinates(node: Node, polys: Sequence[fmpq_mpoly], kind: str = NEAR) -> None:
    """Require known and independent gradients at the origin: the polynomials are then part of a chart."""
    gradients, own = fmpq_mat(len(polys), node.size), node.mask(kind)
    for j, poly in enumerate(polys):
        powers = exponents(poly)
        low = np.flatnonzero(powers[:, own].sum(axis=1) <= 1)
        require(not powers[low][:, ~own].any(), "the values and gradients are rational")
        for term, i in np.argwhere(powers[low]).tolist():
            gradients[j, i] = poly.coefficient(int(low[term]))
    require(gradients.rank() == len(polys), "the polynomials of the witness are independent coordinates")


class LinearSpan:
    """The linear span of some polynomials, as a basis with distinct leading monomials."""

    def __init__(self, polys: Iterable[fmpq_mpoly]) -> None:
        self.basis: dict[tuple[int, ...], fmpq_mpoly] = {}
        for poly in polys:
            if rest := self.remainder(poly):
                self.basis[rest.monomial(0)] = rest / rest.leading_coefficient()

    def remainder(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        while poly and poly.monomial(0) in self.basis:
            poly = poly - poly.leading_coefficient() * self.basis[poly.monomial(0)]
        return poly

    def holds(self, polys: Iterable[fmpq_mpoly]) -> bool:
        return not any(map(self.remainder, polys))


def require_same_span(left: Sequence[fmpq_mpoly], right: Sequence[fmpq_mpoly]) -> None:
    require(
        LinearSpan(left).holds(right) and LinearSpan(right).holds(left),
        "the witness spans the same space",
    )


def monomial_pole(monomials: list[list[int]], volume: list[int], regular: int, order: fmpq) -> Pole:
    """Return the pole of monomials and `regular` further coordinates, for the measure ``|u|^(volume - 1) du``."""
    if not monomials:
        return pole(regular / order, 1)
    threshold = newton_threshold([(monomials, 1)], volume)
    return NO_ZERO if threshold is None else pole((threshold.value + regular) / order, threshold.multiplicity)
