"""The rules of proof. The search and the verifier both go through this module, and nothing else yields a bound.

All rest on three lemmas: the pole is the same for comparable K, and so depends only on the ideal of the generators; it
is the least over the pieces of a finite cover; and it is kept by a change of variables that carries its Jacobian.
"""

import pkgutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from symgeo.singular.coefficient.proof.node import NEAR, Node
from symgeo.singular.coefficient.proof.normal import normalise
from symgeo.singular.coefficient.proof.poles import EMPTY, Bounds, Pole, tightest
from symgeo.singular.coefficient.proof.steps import Outcome, Step, read_polynomial, require

# Two proofs about one node, of which one has the better lower bound and the other the better upper bound.
BOTH = Step("both")
# Where each rule is. A module is loaded when a step first names it, so a proof rests only on the rules that it uses.
_REDUCTIONS = {
    "product": "separation:as_product",
    "sum": "separation:as_sum",
    "split": "rules:split",
    "row-reduce": "optional.generators:new_basis",
    "drop": "optional.generators:drop",
    "subtract": "optional.generators:subtract",
    "coordinate": "blow_ups:new_coordinate",
    "blow-up": "blow_ups:blow_up",
    "change": "optional.coordinates:change_coordinates",
    "resultant": "optional.equations:resultant",
    "roots": "optional.equations:move_to_roots",
    "deepest": "optional.symmetries:deepest_point",
    "slice": "optional.symmetries:take_slice",
    "regular": "optional.remainders:solve_regular",
    "level": "optional.remainders:level_coordinate",
    "truncate": "optional.remainders:truncate",
    "positive-terms": "lemmas.positivity:positive_terms",
    "emptiest-point": "lemmas.positivity:emptiest_point",
    "clusters": "lemmas.last_layers:clusters",
    "interior": "lemmas.interior:into_interior",
    "linear-form": "lemmas.saddles:linear_form",
}
LEAVES = {
    "newton": "leaves:newton_bounds",
    "crossing": "optional.crossings:normal_crossing",
    "discriminant": "optional.regions:no_real_branch",
    "empty": "optional.regions:empty_region",
    "matrix-product": "lemmas.matrix_products:matrix_product",
    "inner-products": "lemmas.inner_products:inner_products",
    "vandermonde": "lemmas.last_layers:vandermonde",
    "independent-units": "lemmas.last_layers:independent_units",
    "hessian": "lemmas.saddles:indefinite_hessian",
}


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


@cache
def rule_named(name: str) -> Callable[..., Any]:
    return pkgutil.resolve_name(f"{__package__}.{(_REDUCTIONS | LEAVES)[name]}")


def _checked(table: dict[str, str], step: Step, fixed_arguments: int) -> Callable[..., Any]:
    require(step.rule in table, "the rule exists")
    rule = rule_named(step.rule)
    require(len(step.data) + fixed_arguments == rule.__code__.co_argcount, "the rule has its data")
    return rule


def split(node: Node, text: Any) -> Outcome:
    """Treat apart the points of the stratum at which a polynomial is zero, and the others."""
    poly = read_polynomial(text, node.size)
    require(
        not node.involves(poly, NEAR) and not node.is_uncertain(poly), "the polynomial is a function on the stratum"
    )
    return Outcome([replace(node, nonzeros=(*node.nonzeros, poly)), replace(node, equations=(*node.equations, poly))])
