"""Find vectors and a metric of which the generators are the inner products."""

from collections.abc import Iterator
from itertools import combinations

from flint import fmpq, fmpq_mat, fmpq_mpoly

from symgeo.algebra.polynomials import select_terms
from symgeo.singular.coefficient.proof.node import Node
from symgeo.singular.coefficient.search.structures.slices import as_text, slices_of
from symgeo.singular.coefficient.search.structures.spans import combined
from symgeo.singular.coefficient.witnesses.steps import RuleStep


def inner_products(node: Node) -> Iterator[RuleStep]:
    generators = node.parts[0].generators
    forms = [select_terms(g, node.powers(g), node.powers(g).sum(axis=1) == 2) for g in generators]
    # The squared lengths are left out: in a covariance matrix they are regular, through the noise.
    forms = [form if form and max(form.degrees()) == 1 else form * 0 for form in forms]
    slices = {holders: block for holders, block in slices_of(forms).items() if len(holders) > 1}
    blocks, shared = list(slices.values()), [left & right for left, right in combinations(slices, 2)]
    if len(blocks) < 3 or len(set(map(len, blocks))) > 1 or any(len(holders) != 1 for holders in shared):
        return
    index = dict(zip(combinations(range(len(blocks)), 2), map(min, shared), strict=True))

    def coefficient(poly: fmpq_mpoly, *variables: int) -> fmpq:
        return poly[tuple(int(i in variables) for i in range(node.size))]

    def pairing(i: int, j: int) -> fmpq_mat:
        form = forms[index[min(i, j), max(i, j)]]
        return fmpq_mat([[coefficient(form, x, y) for y in blocks[j]] for x in blocks[i]])

    def applied(matrix: fmpq_mat, vector: list[fmpq_mpoly]) -> list[fmpq_mpoly]:
        return [combined(row, vector) for row in matrix.tolist()]

    if not (pairing(0, 1).det() and pairing(2, 1).det() and pairing(2, 0).det()):
        return
    # In the basis of the first vector's own variables, the pairings round a triangle give the metric.
    metric = pairing(0, 1) * pairing(2, 1).inv() * pairing(2, 0)
    metric /= metric[0, 0] or 1
    offset = pairing(1, 0).solve(fmpq_mat([[coefficient(generators[index[0, 1]], y)] for y in blocks[1]]))
    rows = [[node.ring.gen(x) + c for x, c in zip(blocks[0], offset.entries(), strict=True)]]
    for j in range(1, len(blocks)):
        slopes = [forms[index[0, j]].derivative(x) + coefficient(generators[index[0, j]], x) for x in blocks[0]]
        rows.append(applied(metric.inv(), slopes))
    yield RuleStep("inner-products", (as_text(rows), as_text(metric.tolist()), tuple(index.values())))
