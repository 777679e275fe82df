"""The rules that take a node apart, or pass to fewer points or fewer coordinates.

Watanabe's rules for sums and products follow from Fubini's theorem, for the volume's Laplace and Mellin transforms.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra.polynomials import add_all, multiply, row_reduce, variables_of
from symgeo.algebra.sizes import MAX_DEGREE
from symgeo.singular.coefficient.proof.node import FREE, FUNCTION, NEAR, ZERO, Node
from symgeo.singular.coefficient.proof.theorems import EMPTY, NO_ZERO, Cases, Pole, read_integers, reduction, require


@reduction
def both(node: Node) -> Cases:
    """Take the better lower bound and the better upper bound of two proofs."""
    return Cases([node, node], None)


@reduction
def split(node: Node, poly: fmpq_mpoly) -> Cases:
    """Treat apart the points of the stratum at which a polynomial is zero, and the others (cover)."""
    require(not node.involves(poly, NEAR) and not node.is_uncertain(poly), "it is a function on the stratum")
    return Cases([replace(node, nonzeros=(*node.nonzeros, poly)), replace(node, equations=(*node.equations, poly))])


@reduction
def resultant(node: Node, first: int, second: int, y: int) -> Cases:
    """Add the resultant of two equations, which vanishes wherever they do, since it lies in their ideal."""
    left, right = node.equations[first], node.equations[second]
    require(left.degrees()[y] > 0 and right.degrees()[y] > 0, "both equations involve the variable")
    return Cases([replace(node, equations=(*node.equations, left.resultant(right, y)))])


@reduction
def as_product(node: Node, blocks: Sequence[set[int]]) -> Cases:
    """K is a product in separate variables: the least value wins, and ties add their multiplicities (Watanabe)."""
    return Cases(_pieces(node, blocks), of_product)


@reduction
def as_sum(node: Node, blocks: Sequence[set[int]]) -> Cases:
    """K is a sum in separate variables: the values add, and so do the multiplicities less 1 (Watanabe)."""
    (whole,), priors = [p for p in node.parts if p.order], [p for p in node.parts if not p.order]
    require(not whole.prior and not any(variable.order for variable in node.variables), "K is a sum")
    supports = [(g, support(node, [g])) for g in whole.generators]
    summands = [whole._replace(generators=tuple(g for g, own in supports if own & block)) for block in blocks]
    require(sum(len(s.generators) for s in summands) == len(supports), "each generator is in one block")
    pieces = _pieces(replace(node, parts=(*summands, *priors)), blocks, untied(node))
    require(all(s in piece.parts for s, piece in zip(summands, pieces, strict=True)), "each block has a summand")
    return Cases(pieces, of_sum)


def of_product(poles: Sequence[Pole]) -> Pole:
    if EMPTY in poles or not (least := min(poles)).is_finite:
        return EMPTY if EMPTY in poles else NO_ZERO
    return Pole(least.value, sum(p.negated_multiplicity for p in poles if p.value == least.value))


def of_sum(poles: Sequence[Pole]) -> Pole:
    if not all(p.is_finite for p in poles):
        return max(poles)
    return Pole(sum(p.value for p in poles), sum(p.negated_multiplicity + 1 for p in poles) - 1)


def support(node: Node, polys: Iterable[fmpq_mpoly]) -> set[int]:
    """Return the variables other than constants: those may be shared between the pieces."""
    return {i for poly in polys for i in variables_of(poly) if node.variables[i].kind in (NEAR, FREE, FUNCTION)}


def untied(node: Node) -> list[int]:
    """Modulo a coordinate that is a generator of the sum K, the unknown functions in K do not depend on it."""
    rest = replace(node, parts=tuple(part for part in node.parts if not part.order))
    own = (g for part in node.parts if part.order for g in part.generators if node.is_monomial(g))
    is_shared = any(node.involves(poly, FUNCTION) for poly in rest.polynomials())
    return [] if is_shared else [variables_of(g)[0] for g in own if g.total_degree() == 1]


def _pieces(node: Node, blocks: Sequence[set[int]], loose: Collection[int] = ()) -> list[Node]:
    home = dict.fromkeys(range(node.size), 0) | {i: k for k, block in enumerate(blocks) for i in block}

    def owner(variables: Iterable[int]) -> int:
        found = {home[i] for i in variables} or {0}
        require(len(found) == 1 < len(blocks), "the variables fall into separate blocks")
        return found.pop()

    owner(i for i, v in enumerate(node.variables) if v.kind == FUNCTION or (v.tied and i not in loose))
    owned = [[(part, owner(support(node, part.generators))) for part in node.parts]]
    owned += [[(poly, owner(support(node, [poly]))) for poly in polys] for polys in node.conditions]
    pieces = []
    for k in range(len(blocks)):
        variables = node.with_variables((i for i in home if home[i] != k), order=ZERO, prior=ZERO).variables
        groups: Any = (tuple(item for item, own in group if own == k) for group in owned)
        pieces.append(Node(variables, node.field, *groups))
    return pieces


@reduction
def deepest_point(node: Node, weights: Any) -> Cases:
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
    return Cases([node.with_variables((i for i in node.of_kind(FREE) if weight[i]), kind=NEAR)])


@reduction
def take_slice(node: Node, indices: Any, data: Any) -> Cases:
    """Set to 0 some NEAR coordinates that are transverse to symmetries of the node.

    Each symmetry is a vector field that preserves every part and constraint. Along the flows the node is constant, so
    by the flow box theorem it is the product of its slice and a box, near each point of the stratum.
    """
    cut = read_integers(indices, 0, node.size)
    require(all(node.variables[i].kind == NEAR for i in cut), "the slice holds the stratum")
    fields: list[dict[int, fmpq_mpoly]] = list(map(dict, data))
    moved = (node.variables[i] for field in fields for i in read_integers(tuple(field), 0, node.size))
    require(all(v.is_coordinate and not v.tied and not v.is_divisor for v in moved), "only plain coordinates move")
    speeds = [[node.restrict(field[i]) if i in field else 0 for i in cut] for field in fields]
    require(speeds == np.eye(len(cut), dtype=int).tolist(), "the fields cross the slice")
    spaces = [*(part.generators for part in node.parts), *([constraint] for constraint in node.constraints)]
    require(all(preserves(fields, space) for space in spaces), "the fields are symmetries")
    return Cases([node.mapped(lambda poly: poly.subs(dict.fromkeys(cut, 0)))])


def preserves(fields: Sequence[dict[int, fmpq_mpoly]], polys: Sequence[fmpq_mpoly]) -> bool:
    """Tell whether every vector field maps the linear span of the polynomials into itself."""
    terms = ([multiply(speed, p.derivative(i)) for i, speed in field.items()] for field in fields for p in polys)
    images = list(filter(None, map(add_all, terms)))
    return not images or len(row_reduce([*polys, *images])) == len(row_reduce(polys))
