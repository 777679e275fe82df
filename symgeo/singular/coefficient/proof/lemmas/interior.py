"""The section "Constraints that a symmetry crosses" in docs/lemmas.md: non-negative factorisations."""

from dataclasses import replace
from typing import Any

from flint import fmpq_mpoly

from symgeo.algebra.polynomials import add_all, constant_term, multiply
from symgeo.singular.coefficient.proof.lemmas.hypotheses import LinearSpan, read_row
from symgeo.singular.coefficient.proof.node import NEAR, Node
from symgeo.singular.coefficient.proof.theorems import Cases, reduction, require


@reduction
def into_interior(node: Node, speed_data: Any) -> Cases:
    """A symmetry of K and of the prior carries the point into the interior of the region, so the constraints can go."""
    speeds = read_row(speed_data)
    require(len(speeds) == node.size > 0 and node.mask(NEAR).all(), "each variable is near 0 and has a speed")
    require(not any(s and v.is_divisor for s, v in zip(speeds, node.variables, strict=True)), "no divisor moves")

    def rate(poly: fmpq_mpoly) -> fmpq_mpoly:
        return add_all([multiply(speed, poly.derivative(i)) for i, speed in enumerate(speeds)])

    require(all(LinearSpan(p.generators).holds(map(rate, p.generators)) for p in node.parts), "the flow is a symmetry")
    require(all(constant_term(rate(c)) > 0 == constant_term(c) for c in node.constraints), "the flow enters the region")
    return Cases([replace(node, constraints=())])
