"""The groups of variables in which a node is a product or a sum."""

from collections.abc import Iterable

from symgeo.singular.coefficient.proof.node import FUNCTION, Node
from symgeo.singular.coefficient.proof.strata import support, untied


def factor_blocks(node: Node) -> list[set[int]]:
    return _blocks(node, [support(node, part.generators) for part in node.parts])


def summand_blocks(node: Node) -> list[set[int]]:
    """Return the variables of each summand, or nothing if K is not a single sum."""
    sums = [part for part in node.parts if part.order]
    if len(sums) != 1 or sums[0].prior or any(variable.order for variable in node.variables):
        return []
    links = [support(node, [generator]) for generator in sums[0].generators]
    priors = [support(node, part.generators) for part in node.parts if not part.order]
    blocks = _blocks(node, [*links, *priors], untied(node))
    return blocks if all(links) and all(any(link <= block for link in links) for block in blocks) else []


def _blocks(node: Node, links: list[set[int]], loose: Iterable[int] = ()) -> list[set[int]]:
    """Return the classes of variables that `links`, the conditions and the unknown functions hold together."""
    tied = {i for i, variable in enumerate(node.variables) if variable.tied}.difference(loose)
    links = [*links, *(support(node, [poly]) for polys in node.conditions for poly in polys)]
    links += [tied.union(node.of_kind(FUNCTION)), *({i} for i, v in enumerate(node.variables) if v.is_divisor)]
    blocks: list[set[int]] = []
    for link in filter(None, links):
        touching = [block for block in blocks if not block.isdisjoint(link)]
        blocks = [*(block for block in blocks if block.isdisjoint(link)), link.union(*touching)]
    return sorted(blocks, key=min)
