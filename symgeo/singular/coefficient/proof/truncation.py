"""The rule that forgets high terms, so that long polynomials do not swell under further steps."""

from typing import Any

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import add_all, ring, select_terms, widen
from symgeo.singular.coefficient.proof.node import FUNCTION, NEAR, Node, Variable
from symgeo.singular.coefficient.proof.steps import Outcome, read_index, require

_MAX_DEPTH = 1000
_MAX_REMAINDERS = 60


def high_terms(node: Node, poly: fmpq_mpoly, depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Mark the terms that are multiples of ``lowest monomial * x_i**depth``, and return the divisors that occur."""
    powers = node.powers(poly) * node.mask(NEAR)
    steps = depth * np.eye(node.size, dtype=np.int64)[node.of_kind(NEAR)]
    marked, used = np.zeros(len(powers), dtype=bool), []
    for row in minimal_points((minimal_points(powers)[:, None] + steps[None]).reshape(-1, node.size)):
        if (fresh := (powers >= row).all(axis=1) & ~marked).any():
            marked |= fresh
            used.append(powers[fresh].min(axis=0))
    return marked, np.array(used, dtype=np.int64).reshape(len(used), node.size)


def truncate(node: Node, depth: Any) -> Outcome:
    """Replace high terms by unknown multiples of monomials that divide them. The true node is one such choice."""
    require(not node.relations and read_index(depth, _MAX_DEPTH) > 0, "the node can take remainders")
    cuts = {id(poly): high_terms(node, poly, depth) for poly in (*node.generators(), *node.constraints)}
    count = sum(len(monomials) for _, monomials in cuts.values())
    require(0 < count <= _MAX_REMAINDERS, "there are a few remainders")
    size = node.size + count
    unknowns = iter(ring(size).gens()[node.size :])

    def shorten(poly: fmpq_mpoly) -> fmpq_mpoly:
        if id(poly) not in cuts:
            return widen(poly, size)
        marked, monomials = cuts.pop(id(poly))
        remainders = [next(unknowns) * widen(node.ring.term(1, tuple(row)), size) for row in monomials.tolist()]
        return add_all([widen(select_terms(poly, node.powers(poly), ~marked), size), *remainders])

    variables = [variable._replace(tied=variable.is_coordinate) for variable in node.variables]
    return Outcome([node.mapped(shorten, [*variables, *[Variable(FUNCTION)] * count])])
