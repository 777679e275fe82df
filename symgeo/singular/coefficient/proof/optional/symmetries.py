"""The rules that use a symmetry of the node to reach fewer points or fewer coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra.polynomials import MAX_DEGREE, add_all, multiply, row_reduce, variables_of
from symgeo.singular.coefficient.proof.node import FREE, NEAR, Node
from symgeo.singular.coefficient.proof.steps import Outcome, read_index, read_integers, read_polynomial, require


def deepest_point(node: Node, weights: Any) -> Outcome:
    """Send to 0 the FREE coordinates that a scaling symmetry of the node contracts (Aoyagi's deepest point).

    The pole is constant along an orbit, and at the limit of the orbit it is no greater, because every neighbourhood
    of the limit holds points of the orbit.
    """
    weight = np.array(read_integers(weights, -MAX_DEGREE, MAX_DEGREE), dtype=np.int64)
    require(len(weight) == node.size, "there is a weight for each variable")
    fixed = [i for i, variable in enumerate(node.variables) if variable.tied or not variable.is_coordinate]
    fixed += [i for poly in node.nonzeros for i in variables_of(poly)]
    require(not weight[fixed].any() and (weight[node.mask(FREE)] >= 0).all(), "the orbits converge in the stratum")
    require(all(np.ptp(node.powers(poly) @ weight) == 0 for poly in node.polynomials()), "all is homogeneous")
    return Outcome([node.with_kind((i for i in node.of_kind(FREE) if weight[i]), NEAR)])


def take_slice(node: Node, indices: Any, data: Any) -> Outcome:
    """Set to 0 some NEAR coordinates that are transverse to symmetries of the node.

    Each symmetry is a vector field that preserves every part and constraint. Along the flows the node is constant, so
    by the flow box theorem it is the product of its slice and a box, near each point of the stratum.
    """
    cut = read_integers(indices, 0, node.size)
    require(isinstance(data, tuple) and len(data) == len(cut) > 0, "there is a field for each coordinate")
    require(all(node.variables[i].kind == NEAR for i in cut), "the slice holds the stratum")
    fields = [{read_index(i, node.size): read_polynomial(text, node.size) for i, text in field} for field in data]
    moved = (node.variables[i] for field in fields for i in field)
    require(all(v.is_coordinate and not v.tied and not v.is_divisor for v in moved), "only plain coordinates move")
    zero = node.ring.constant(0)
    speeds = (
        (node.restrict(field.get(i, zero)), i == own) for own, field in zip(cut, fields, strict=True) for i in cut
    )
    require(len(set(cut)) == len(cut) and all(speed == int(own) for speed, own in speeds), "the fields cross the slice")
    spaces = [*(part.generators for part in node.parts), *([constraint] for constraint in node.constraints)]
    require(all(preserves(fields, space) for space in spaces), "the fields are symmetries")
    return Outcome([node.mapped(lambda poly: poly.subs(dict.fromkeys(cut, 0)))])


def preserves(fields: Sequence[dict[int, fmpq_mpoly]], polys: Sequence[fmpq_mpoly]) -> bool:
    """Tell whether every vector field maps the linear span of the polynomials into itself."""
    terms = ([multiply(speed, p.derivative(i)) for i, speed in field.items()] for field in fields for p in polys)
    images = list(filter(None, map(add_all, terms)))
    return not images or len(row_reduce([*polys, *images])) == len(row_reduce(polys))
