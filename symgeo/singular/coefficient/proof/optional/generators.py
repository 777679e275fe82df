"""The rules that change the generators of a part."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from flint import fmpq_mpoly

from symgeo.algebra.polynomials import multiply, row_reduce
from symgeo.singular.coefficient.proof.node import MAX_NODE_TERMS, Node
from symgeo.singular.coefficient.proof.steps import Outcome, read_index, read_integers, read_polynomial, require


def _with_generators(node: Node, index: int, generators: Sequence[fmpq_mpoly]) -> Outcome:
    parts = (p._replace(generators=tuple(generators)) if j == index else p for j, p in enumerate(node.parts))
    return Outcome([replace(node, parts=tuple(parts))])


def new_basis(node: Node, part: Any) -> Outcome:
    """Replace the generators of a part by another basis of their span: the pole depends on the ideal alone."""
    index = read_index(part, len(node.parts))
    return _with_generators(node, index, row_reduce(node.parts[index].generators))


def drop(node: Node, part: Any, kept: Any) -> Outcome:
    """Keep only some generators of a part. By monotonicity, a smaller K has a lower pole."""
    index = read_index(part, len(node.parts))
    generators, _, prior = node.parts[index]
    chosen = [generators[j] for j in read_integers(kept, 0, len(generators))]
    require(chosen and not prior, "the part is in K alone and keeps a generator")
    return _with_generators(node, index, chosen)._replace(lower_only=True)


def subtract(node: Node, part: Any, moves: Any) -> Outcome:
    """For each (target, source, multiplier) in turn, subtract a multiple of one generator from another."""
    index = read_index(part, len(node.parts))
    generators = list(node.parts[index].generators)
    require(isinstance(moves, tuple) and all(isinstance(m, tuple) and len(m) == 3 for m in moves), "moves are triples")
    for first, second, text in moves:
        target, source = read_integers((first, second), 0, len(generators))
        require(target != source, "the two generators differ")
        generators[target] -= multiply(read_polynomial(text, node.size), generators[source], MAX_NODE_TERMS)
    return _with_generators(node, index, generators)
