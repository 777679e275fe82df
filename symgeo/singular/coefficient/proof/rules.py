"""The rules of proof. The search and the verifier both go through this module, and nothing else yields a bound.

All rest on three lemmas: the pole is the same for comparable K, and so depends only on the ideal of the generators; it
is the least over the pieces of a finite cover; and it is kept by a change of variables that carries its Jacobian.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.plane import is_negative_around_origin
from symgeo.algebra.polynomials import MAX_DEGREE, TooLarge, add_all, multiply, row_reduce, variables_of
from symgeo.singular.coefficient.proof import blow_ups, separation, truncation
from symgeo.singular.coefficient.proof.crossings import Crossing
from symgeo.singular.coefficient.proof.leaves import newton_bounds, region_is_empty
from symgeo.singular.coefficient.proof.lemmas.rules import LEMMA_LEAVES, LEMMA_REDUCTIONS
from symgeo.singular.coefficient.proof.node import FREE, MAX_NODE_TERMS, NEAR, Node
from symgeo.singular.coefficient.proof.normal import normalise
from symgeo.singular.coefficient.proof.poles import EMPTY, Bounds, Pole, tightest
from symgeo.singular.coefficient.proof.steps import Outcome, Step, read_index, read_integers, read_polynomial, require

# Two proofs about one node, of which one has the better lower bound and the other the better upper bound.
BOTH = Step("both")
_MAX_RESULTANT_SIZE = 40_000


class Reduction(NamedTuple):
    """The children of a step in normal form, each with the index that its variables had in the parent."""

    children: list[tuple[Node, tuple[int, ...]]]
    combine: Callable[[Sequence[Pole]], Pole] | None
    lower_only: bool = False

    def bounds(self, children: Sequence[Bounds]) -> Bounds:
        if self.combine is None:
            return tightest(children)
        upper = EMPTY if self.lower_only else self.combine([b.upper for b in children])
        return Bounds(self.combine([b.lower for b in children]), upper)


def reduce_node(node: Node, step: Step, on_child: Callable[[Node], None] = lambda child: None) -> Reduction:
    """Apply a rule that has children. `on_child` is called before the work on each, and may raise to stop it."""
    if step == BOTH:
        return Reduction([(node, tuple(range(node.size)))] * 2, None)
    outcome = _checked(_REDUCTIONS, step, 1)(node, *step.data)
    children = []
    for child in outcome.children:
        on_child(child)
        children.append(normalise(child))
    return Reduction(children, outcome.combine, outcome.lower_only)


def bound_leaf(node: Node, step: Step, seconds: float) -> Bounds:
    """Apply a rule that has no children. Each question to z3 may take `seconds`."""
    return _checked(LEAVES, step, 2)(node, *step.data, seconds)


def _checked(table: dict[str, Callable[..., Any]], step: Step, fixed_arguments: int) -> Callable[..., Any]:
    require(step.rule in table, "the rule exists")
    rule = table[step.rule]
    require(len(step.data) + fixed_arguments == rule.__code__.co_argcount, "the rule has its data")
    return rule


def _split(node: Node, text: Any) -> Outcome:
    """Treat apart the points of the stratum at which a polynomial is zero, and the others."""
    poly = read_polynomial(text, node.size)
    require(
        not node.involves(poly, NEAR) and not node.is_uncertain(poly), "the polynomial is a function on the stratum"
    )
    return Outcome([replace(node, nonzeros=(*node.nonzeros, poly)), replace(node, equations=(*node.equations, poly))])


def _resultant(node: Node, first: Any, second: Any, index: Any) -> Outcome:
    """Add the resultant of two equations, which vanishes wherever they do."""
    left, right = (node.equations[read_index(i, len(node.equations))] for i in (first, second))
    y = read_index(index, node.size)
    require(left.degrees()[y] > 0 and right.degrees()[y] > 0, "both equations involve the variable")
    degree, others = int(left.total_degree() * right.total_degree()), len({*variables_of(left * right)}) - 1
    if degree ** min(others, 4) > _MAX_RESULTANT_SIZE or degree > 400 or len(left) * len(right) > _MAX_RESULTANT_SIZE:
        raise TooLarge("A resultant is too large.")
    return Outcome([replace(node, equations=(*node.equations, left.resultant(right, y)))])


def _deepest_point(node: Node, weights: Any) -> Outcome:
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


def _slice(node: Node, indices: Any, data: Any) -> Outcome:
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


def _with_generators(node: Node, index: int, generators: Sequence[fmpq_mpoly]) -> Outcome:
    parts = (p._replace(generators=tuple(generators)) if j == index else p for j, p in enumerate(node.parts))
    return Outcome([replace(node, parts=tuple(parts))])


def _row_reduce(node: Node, part: Any) -> Outcome:
    """Replace the generators of a part by another basis of their span: the pole depends on the ideal alone."""
    index = read_index(part, len(node.parts))
    return _with_generators(node, index, row_reduce(node.parts[index].generators))


def _drop(node: Node, part: Any, kept: Any) -> Outcome:
    """Keep only some generators of a part. By monotonicity, a smaller K has a lower pole."""
    index = read_index(part, len(node.parts))
    generators, _, prior = node.parts[index]
    chosen = [generators[j] for j in read_integers(kept, 0, len(generators))]
    require(chosen and not prior, "the part is in K alone and keeps a generator")
    return _with_generators(node, index, chosen)._replace(lower_only=True)


def _subtract(node: Node, part: Any, moves: Any) -> Outcome:
    """For each (target, source, multiplier) in turn, subtract a multiple of one generator from another."""
    index = read_index(part, len(node.parts))
    generators = list(node.parts[index].generators)
    require(isinstance(moves, tuple) and all(isinstance(m, tuple) and len(m) == 3 for m in moves), "moves are triples")
    for first, second, text in moves:
        target, source = read_integers((first, second), 0, len(generators))
        require(target != source, "the two generators differ")
        generators[target] -= multiply(read_polynomial(text, node.size), generators[source], MAX_NODE_TERMS)
    return _with_generators(node, index, generators)


def _normal_crossing(node: Node, texts: Any, seconds: float) -> Bounds:
    require(isinstance(texts, tuple) and 0 < len(texts) <= node.size + 20, "the data is a short list of surfaces")
    surfaces = [read_polynomial(text, node.size) for text in texts]
    require(not any(surface.is_constant() for surface in surfaces), "no surface is constant")
    return Crossing(node, surfaces).bounds(seconds)


def _empty_region(node: Node, inverse_radius: Any, seconds: float) -> Bounds:
    scale = read_index(inverse_radius, 10**9)
    return Bounds(EMPTY, EMPTY) if region_is_empty(node, fmpq(1, scale) if scale else None, seconds) else Bounds()


def _no_real_branch(node: Node, seconds: float) -> Bounds:
    require(node.size == len(node.of_kind(NEAR)) == 2, "the node is a point of the plane")
    return Bounds(EMPTY, EMPTY) if any(map(is_negative_around_origin, node.constraints)) else Bounds()


_REDUCTIONS: dict[str, Callable[..., Outcome]] = {
    "product": separation.as_product,
    "sum": separation.as_sum,
    "split": _split,
    "resultant": _resultant,
    "deepest": _deepest_point,
    "slice": _slice,
    "row-reduce": _row_reduce,
    "drop": _drop,
    "subtract": _subtract,
    "coordinate": blow_ups.new_coordinate,
    "change": blow_ups.change_coordinates,
    "level": blow_ups.level_coordinate,
    "roots": blow_ups.move_to_roots,
    "truncate": truncation.truncate,
    "regular": blow_ups.solve_regular,
    "blow-up": blow_ups.blow_up,
    **LEMMA_REDUCTIONS,
}
LEAVES: dict[str, Callable[..., Bounds]] = {
    "newton": newton_bounds,
    "crossing": _normal_crossing,
    "discriminant": _no_real_branch,
    "empty": _empty_region,
    **LEMMA_LEAVES,
}
