"""Watanabe's rules for products and sums in separate variables."""

from collections.abc import Iterable
from dataclasses import replace

from flint import fmpq_mpoly

from symgeo.algebra.polynomials import variables_of
from symgeo.singular.coefficient.proof.node import FUNCTION, ZERO, Node, Part
from symgeo.singular.coefficient.proof.poles import of_product, of_sum
from symgeo.singular.coefficient.proof.steps import Outcome, require


def _support(node: Node, polys: Iterable[fmpq_mpoly]) -> set[int]:
    """Return the variables other than constants: those may be shared between the pieces."""
    used = {i for poly in polys for i in variables_of(poly)}
    return {i for i in used if node.variables[i].is_coordinate or node.variables[i].kind == FUNCTION}


def _blocks(node: Node, links: list[set[int]], untied: Iterable[int] = ()) -> list[set[int]]:
    """Return the classes of variables that `links`, the conditions and the unknown functions hold together."""
    tied = {i for i, variable in enumerate(node.variables) if variable.tied}.difference(untied)
    links = [
        *links,
        *(_support(node, [p]) for p in (*node.constraints, *node.equations, *node.nonzeros, *node.relations)),
    ]
    links += [tied.union(node.of_kind(FUNCTION)), *({i} for i, v in enumerate(node.variables) if v.is_divisor)]
    blocks: list[set[int]] = []
    for link in filter(None, links):
        touching = [block for block in blocks if not block.isdisjoint(link)]
        blocks = [*(block for block in blocks if block.isdisjoint(link)), link.union(*touching)]
    return sorted(blocks, key=min)


def _belongs(node: Node, polys: Iterable[fmpq_mpoly], block: set[int], blocks: list[set[int]]) -> bool:
    support = _support(node, polys)
    return support <= block if support else block is blocks[0]


def _piece(node: Node, parts: Iterable[Part], block: set[int], blocks: list[set[int]]) -> Node:
    variables = (v if i in block else v._replace(order=ZERO, prior=ZERO) for i, v in enumerate(node.variables))
    constraints, equations, nonzeros, relations = (
        tuple(poly for poly in polys if _belongs(node, [poly], block, blocks))
        for polys in (node.constraints, node.equations, node.nonzeros, node.relations)
    )
    own = tuple(part for part in parts if _belongs(node, part.generators, block, blocks))
    return Node(tuple(variables), own, constraints, equations, nonzeros, node.field, relations)


def factor_blocks(node: Node) -> list[set[int]]:
    return _blocks(node, [_support(node, part.generators) for part in node.parts])


def as_product(node: Node) -> Outcome:
    blocks = factor_blocks(node)
    require(len(blocks) > 1, "K is a product in separate variables")
    return Outcome([_piece(node, node.parts, block, blocks) for block in blocks], of_product)


def summand_blocks(node: Node) -> list[set[int]]:
    """Return the variables of each summand, or nothing if K is not a single sum."""
    sums = [part for part in node.parts if part.order]
    if len(sums) != 1 or sums[0].prior or any(variable.order for variable in node.variables):
        return []
    links = [_support(node, [generator]) for generator in sums[0].generators]
    if not all(links):
        return []
    # Modulo a coordinate that is a generator, the unknown functions in the other generators do not depend on it.
    rest = replace(node, parts=tuple(part for part in node.parts if not part.order))
    untied = [variables_of(g)[0] for g in sums[0].generators if node.is_monomial(g) and g.total_degree() == 1]
    if any(node.involves(poly, FUNCTION) for poly in rest.polynomials()):
        untied = []
    blocks = _blocks(node, [*links, *(_support(node, part.generators) for part in rest.parts)], untied)
    return blocks if all(any(link <= block for link in links) for block in blocks) else []


def as_sum(node: Node) -> Outcome:
    blocks = summand_blocks(node)
    require(len(blocks) > 1, "K is a sum in separate variables")
    (whole,) = (part for part in node.parts if part.order)
    priors = [part for part in node.parts if not part.order]
    supports = [_support(node, [generator]) for generator in whole.generators]
    children = []
    for block in blocks:
        own = tuple(g for g, support in zip(whole.generators, supports, strict=True) if support <= block)
        children.append(_piece(node, [whole._replace(generators=own), *priors], block, blocks))
    return Outcome(children, of_sum)
