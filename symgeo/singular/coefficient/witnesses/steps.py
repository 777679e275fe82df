"""The steps that the search proposes and that certificates list, and the rule and witnesses that each stands for."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from flint import fmpq_mpoly

from symgeo.algebra.flint_precision import precision
from symgeo.algebra.polynomials import ring, variables_of
from symgeo.algebra.sizes import check_resultant, is_beyond_discriminant
from symgeo.singular.coefficient.proof import leaves, maps, strata
from symgeo.singular.coefficient.proof.lemmas import (
    inner_products,
    interior,
    last_layers,
    matrix_products,
    positivity,
    saddles,
)
from symgeo.singular.coefficient.proof.node import CONSTANT, FREE, FUNCTION, NEAR, Node
from symgeo.singular.coefficient.proof.theorems import Bounds, InvalidStep, Reduction, Theorem, read_index, require
from symgeo.singular.coefficient.witnesses.blocks import factor_blocks, summand_blocks
from symgeo.singular.coefficient.witnesses.terms import high_terms, in_surfaces

_TERM = r"(?:\d{1,4000}(?:/[1-9]\d{0,4000})?|x\d{1,5}(?:\^\d{1,4})?)(?:\*x\d{1,5}(?:\^\d{1,4})?)*+"
_POLYNOMIAL = re.compile(rf"-?{_TERM}(?: [-+] {_TERM})*+", re.ASCII)
_MAX_DEPTH, _MAX_CUTS = 1000, 60


class RuleStep(NamedTuple):
    """The name of a rule and its data: integers, polynomials as text, and tuples of these."""

    rule: str
    data: tuple[Any, ...] = ()


def read_polynomial(text: Any, size: int) -> fmpq_mpoly:
    """Read an expanded polynomial as FLINT prints it. Nothing else reaches FLINT's parser."""
    require(isinstance(text, str) and _POLYNOMIAL.fullmatch(text), "the data is an expanded polynomial")
    require(all(int(i) < size for i in re.findall(r"x(\d+)", text)), "the polynomial is in the node's variables")
    return fmpq_mpoly(text, ring(size))


def _decoded(data: Any, size: int) -> Any:
    if isinstance(data, tuple):
        return tuple(_decoded(entry, size) for entry in data)
    return read_polynomial(data, size) if isinstance(data, str) else data


def reduce_node(node: Node, step: RuleStep) -> Reduction:
    """Apply a step that has children."""
    require(step.rule in REDUCTIONS, "the rule exists")
    return REDUCTIONS[step.rule](node, *_decoded(step.data, node.size))


def bound_leaf(node: Node, step: RuleStep, seconds: float) -> Theorem:
    """Apply a step that has no children. Each question to z3 may take `seconds`."""
    return LEAVES[step.rule](node, *_decoded(step.data, node.size), seconds)


def _resultant(node: Node, first: int, second: int, y: int) -> Reduction:
    check_resultant(node.equations[first], node.equations[second])
    return strata.resultant(node, first, second, y)


def _drop(node: Node, part: int, kept: tuple[int, ...]) -> Reduction:
    others = (j for j in range(len(node.parts[part].generators)) if j not in kept)
    return maps.subtract(node, part, [(j, j, node.ring.constant(1)) for j in others])


def _truncate(node: Node, depth: int) -> Reduction:
    polys = (*node.generators(), *node.constraints)
    cuts = [high_terms(node, poly, read_index(depth, _MAX_DEPTH))[1] for poly in polys]
    require(0 < sum(map(len, cuts)) <= _MAX_CUTS, "there are a few remainders")
    return maps.truncate(node, cuts)


def _newton(node: Node, seconds: float) -> Theorem:
    # An equation in one unknown is about to be solved, which is much quicker than z3 on algebraic numbers.
    unknowns = (
        {*node.of_kind(FREE)} & {*variables_of(e)} for e in node.equations if not node.involves(e, CONSTANT, FUNCTION)
    )
    return leaves.newton_bounds(node, 0 if 1 in map(len, unknowns) else seconds)


def _crossing(node: Node, surfaces: tuple[fmpq_mpoly, ...], seconds: float) -> Theorem:
    """Keep too the coordinates that divide a constraint, if they cross the surfaces normally."""
    require(0 < len(surfaces) <= node.size + 20 and not any(s.is_constant() for s in surfaces), "there are surfaces")
    rewrite = partial(in_surfaces, node, surfaces)
    walls = {i for side in node.constraints for i in node.of_kind(NEAR) if node.powers(side)[:, i].all()}
    found = leaves.normal_crossing(node, surfaces, walls, rewrite, seconds)
    return (
        leaves.normal_crossing(node, surfaces, set(), rewrite, seconds) if walls and found.bounds == Bounds() else found
    )


def _discriminant(node: Node, seconds: float) -> Theorem:
    for index, side in enumerate(node.constraints):
        if not is_beyond_discriminant(side):
            with suppress(InvalidStep), precision():
                return leaves.no_real_branch(node, index, seconds)
    raise InvalidStep("it is not shown that a constraint has no real branch")


BOTH = RuleStep("both")
REDUCTIONS: dict[str, Callable[..., Reduction]] = {
    "both": strata.both,
    "product": lambda node: strata.as_product(node, factor_blocks(node)),
    "sum": lambda node: strata.as_sum(node, summand_blocks(node)),
    "split": strata.split,
    "resultant": _resultant,
    "deepest": strata.deepest_point,
    "slice": strata.take_slice,
    "row-reduce": maps.new_basis,
    "drop": _drop,
    "subtract": maps.subtract,
    "regular": maps.solve_regular,
    "truncate": _truncate,
    "coordinate": maps.new_coordinate,
    "blow-up": maps.blow_up,
    "change": maps.change_coordinates,
    "roots": maps.move_to_roots,
    "level": maps.level_coordinate,
    "positive-terms": positivity.positive_terms,
    "emptiest-point": positivity.emptiest_point,
    "clusters": last_layers.clusters,
    "interior": interior.into_interior,
    "linear-form": saddles.linear_form,
}
LEAVES: dict[str, Callable[..., Theorem]] = {
    "newton": _newton,
    "crossing": _crossing,
    "discriminant": _discriminant,
    "empty": leaves.empty_region,
    "matrix-product": matrix_products.matrix_product,
    "inner-products": inner_products.inner_products,
    "vandermonde": last_layers.vandermonde,
    "independent-units": last_layers.independent_units,
    "hessian": saddles.indefinite_hessian,
}
