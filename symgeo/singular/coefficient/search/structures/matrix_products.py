"""Factor a matrix of generators, by splitting off one layer after another from the right."""

from collections.abc import Iterator
from itertools import permutations

from flint import fmpq_mpoly

from symgeo.algebra.polynomials import variables_of
from symgeo.singular.coefficient.proof.lemmas.hypotheses import Matrix, entries, transpose
from symgeo.singular.coefficient.proof.node import Node
from symgeo.singular.coefficient.search.structures.slices import as_text, axes_of, slices_of
from symgeo.singular.coefficient.search.structures.spans import Basis, centred, independent
from symgeo.singular.coefficient.witnesses.steps import RuleStep


def matrix_products(node: Node) -> Iterator[RuleStep]:
    polys = sorted(node.parts[0].generators, key=len)
    degrees = {poly.total_degree() for poly in polys}
    if len(degrees) > 1 or degrees == {1} or any(max(poly.degrees()) > 1 for poly in polys):
        return
    # A row that is minus the sum of the others, as in a stochastic matrix, would hide the rows.
    polys = [polys[j] for j in independent(polys)]
    axes = [list(axis) for axis in axes_of(slices_of(polys), len(polys)) if len(axis) > 1]
    for rows, columns in permutations([*axes, [frozenset(range(len(polys)))]], 2):
        is_grid = len(columns) > 1 and all(len(row & column) == 1 for row in rows for column in columns)
        if is_grid and (found := _factored([[polys[min(row & column)] for column in columns] for row in rows])):
            yield RuleStep("matrix-product", (tuple(map(as_text, found[0])), tuple(map(str, found[1]))))


def _factored(matrix: Matrix) -> tuple[list[Matrix], list[fmpq_mpoly]] | None:
    """Return factors whose product is the matrix up to constants and scales, and the generators that are left over."""
    if all(entry.total_degree() == 1 for entry in entries(matrix)):
        return [matrix], []
    held = [{i for entry in column for i in variables_of(entry)} for column in transpose(matrix)]
    own = [sorted(variables - set.intersection(*held)) for variables in held]
    chosen = [own[0][k] for k in independent([centred(matrix[0][0].derivative(i)) for i in own[0]])]
    if not chosen:
        return None
    left = [[row[0].derivative(i) for i in chosen] for row in matrix]
    basis, ring = Basis(left[0]), matrix[0][0].context()
    columns, residuals = [], []
    for entry, variables in zip(matrix[0], own, strict=True):
        column = [ring.constant(0)] * len(chosen)
        for i in variables:
            column = [a + c * ring.gen(i) for a, c in zip(column, basis.coefficients(entry.derivative(i)), strict=True)]
        columns.append([a + c for a, c in zip(column, basis.coefficients(basis.residual(entry, column)), strict=True)])
        residuals.append(basis.residual(entry, columns[-1]))
    regular = []
    if all(residuals):
        # All columns share a bias. It drops out of their differences, and makes the first column regular.
        first, *rest = ([a / r.leading_coefficient() for a in c] for c, r in zip(columns, residuals, strict=True))
        columns, regular = [[a - b for a, b in zip(c, first, strict=True)] for c in rest], [row[0] for row in matrix]
    inner = _factored(left)
    return None if inner is None or inner[1] else ([*inner[0], transpose(columns)], regular)
