"""The rules that show a region to be empty: by z3, or in the plane by a discriminant."""

from typing import Any

from flint import fmpq, fmpq_mpoly, fmpq_poly

from symgeo.algebra.numberfields import as_univariate
from symgeo.algebra.polynomials import variables_of
from symgeo.algebra.realroots import root_counter
from symgeo.algebra.realzeros import has_solution
from symgeo.singular.coefficient.proof.node import NEAR, Node
from symgeo.singular.coefficient.proof.poles import EMPTY, Bounds
from symgeo.singular.coefficient.proof.steps import read_index, require
from symgeo.verdict import Verdict

# The resultant cannot be interrupted. At these sizes it takes a few seconds.
_MAX_DEGREE_PRODUCT = 800
_MAX_TERMS = 400
_MAX_BITS = 200


def empty_region(node: Node, inverse_radius: Any, seconds: float) -> Bounds:
    """Show that the constraints fail together everywhere within a radius of the stratum (0: at any distance)."""
    conditions = [*((c, ">") for c in node.constraints), *((p, "!=") for p in node.nonzeros), *node.facts()]
    if scale := read_index(inverse_radius, 10**9):
        used = {i for constraint in node.constraints for i in variables_of(constraint)}
        near = [node.ring.gen(i) for i in node.of_kind(NEAR) if i in used]
        conditions += [(fmpq(1, scale) + sign * x, ">") for x in near for sign in (1, -1)]
    return Bounds(EMPTY, EMPTY) if has_solution(conditions, seconds=seconds) is Verdict.FAILS else Bounds()


def no_real_branch(node: Node, seconds: float) -> Bounds:
    require(node.size == len(node.of_kind(NEAR)) == 2, "the node is a point of the plane")
    return Bounds(EMPTY, EMPTY) if any(map(is_negative_around_origin, node.constraints)) else Bounds()


def is_negative_around_origin(poly: fmpq_mpoly) -> bool:
    """Return True if it is shown that the polynomial is at most 0 near the origin, because it has no real branch.

    In a strip ``|y| < height``, the number of real roots in y changes only at an x where two roots meet or one crosses
    an edge. So one x on each side of 0, closer than all of those, speaks for its side.
    """
    degrees = poly.degrees()
    y = int(degrees[1] < degrees[0])
    x = 1 - y
    if not 0 < degrees[0] * degrees[1] <= _MAX_DEGREE_PRODUCT or len(poly) > _MAX_TERMS:
        return False
    if max(c.height_bits() for c in poly.coeffs()) > _MAX_BITS or not (axis := poly.subs({x: 0})):
        return False
    height = _below_nonzero_roots(as_univariate(axis, y))
    events = [poly.resultant(poly.derivative(y), y), poly.subs({y: height}), poly.subs({y: -height})]
    if not all(events):
        return False
    width = min(_below_nonzero_roots(as_univariate(event, x)) for event in events)
    lines = (as_univariate(poly.subs({x: side}), y) for side in (width, -width))
    return all(line(0) < 0 and root_counter(line)(-height, height) == 0 for line in lines)


def _below_nonzero_roots(poly: fmpq_poly) -> fmpq:
    """Return a radius r > 0 such that the lowest term outweighs all the others on ``0 < |z| <= r``."""
    sizes = [abs(c) for c in poly.coeffs()]
    lowest = next(k for k, size in enumerate(sizes) if size)
    others, radius = fmpq_poly([0, *sizes[lowest + 1 :]]), fmpq(1, 2)
    while others(radius) >= sizes[lowest]:
        radius /= 16
    return radius
