"""Find combinations of the generators whose lowest terms are all non-negative."""

from collections.abc import Iterator

import numpy as np
from flint import fmpq, fmpq_mat, fmpq_mpoly

from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import exponents
from symgeo.algebra.simplex import maximise
from symgeo.singular.coefficient.proof.lemmas.hypotheses import LinearSpan
from symgeo.singular.coefficient.proof.lemmas.positivity import monomial_signs
from symgeo.singular.coefficient.proof.node import NEAR, Node
from symgeo.singular.coefficient.search.structures.spans import combined
from symgeo.singular.coefficient.witnesses.steps import RuleStep

_MAX_TERMS = 20_000
_MAX_COMBINED = 60  # generators among which a linear program looks for a combination


def positive_sums(node: Node) -> Iterator[RuleStep]:
    for index, part in enumerate(node.parts):
        polys = [generator for generator in part.generators if len(generator) > 1]
        if not polys or sum(map(len, polys)) > _MAX_TERMS:
            continue
        # A sum needs two lowest terms of known sign to tell more than a row reduction does.
        if sum(np.count_nonzero(monomial_signs(node, node.powers(poly))) for poly in polys) < 2:
            continue
        sums = [total for poly in polys if (total := _positive_combination(node, [poly]))]
        if not sums and 1 < len(polys) <= _MAX_COMBINED and (total := _positive_combination(node, polys)):
            sums = [total]
        if sums:
            yield RuleStep("positive-terms", (index, tuple(map(str, sums))))


def _positive_combination(node: Node, polys: list[fmpq_mpoly]) -> fmpq_mpoly | None:
    """Cancel the lowest terms that cannot be made positive, until only the others are left."""
    near = node.mask(NEAR)
    while polys := list(LinearSpan(polys).basis.values()):
        powers = np.vstack([exponents(poly) for poly in polys])
        minimal = set(map(tuple, minimal_points(powers * near).tolist()))
        is_lowest = [tuple(row) in minimal for row in (powers * near).tolist()]
        lowest = sorted(set(map(tuple, powers[is_lowest].tolist())))
        signs = monomial_signs(node, np.array(lowest)).tolist()
        table = [[(sign or 1) * poly[term] for poly in polys] for term, sign in zip(lowest, signs, strict=True)]
        cancelled = [row for row, sign in zip(table, signs, strict=True) if not sign]
        if not cancelled:
            weights = in_cone(table)
            cancelled = [row for row in table if not sum(map(fmpq.__mul__, row, weights))]
            if not cancelled:
                return combined(weights, polys) if len(lowest) > 1 else None
        kernel, nullity = fmpq_mat(cancelled).numer_denom()[0].nullspace()
        polys = [combined(list(map(fmpq, column)), polys) for column in kernel.transpose().tolist()[:nullity]]
    return None


def in_cone(table: list[list[fmpq]]) -> list[fmpq]:
    """Return x with ``table x >= 0``, and with strict inequality in as many rows as possible."""
    width = len(table[0])
    optimum = maximise([0] * (2 * width), [[*(-c for c in row), *row] for row in table], [0] * len(table))
    assert optimum is not None
    return [up - down for up, down in zip(optimum.primal[:width], optimum.primal[width:], strict=True)]
