"""Proofs as the search builds them, and as a list of steps."""

from collections.abc import Sequence
from dataclasses import dataclass

from symgeo.singular.coefficient.proof.node import NodeText
from symgeo.singular.coefficient.proof.poles import Bounds
from symgeo.singular.coefficient.proof.replay import Entry
from symgeo.singular.coefficient.proof.replay import ProofRecord as ProofRecord
from symgeo.singular.coefficient.proof.steps import Step


@dataclass(frozen=True, eq=False)
class Proof:
    """A step applied to a node. Each child comes with the index that its variables have in this node."""

    node: NodeText
    step: Step
    children: tuple[tuple["Proof", tuple[int, ...]], ...]
    bounds: Bounds


def flatten(proofs: Sequence[Proof]) -> tuple[list[int], tuple[Entry, ...]]:
    """List each proof once, before its children. Also return the positions of the given ones."""
    finished: dict[Proof, None] = {}
    stack = [(proof, False) for proof in proofs]
    while stack:
        proof, children_done = stack.pop()
        if children_done:
            finished[proof] = None
        elif proof not in finished:
            stack += [(proof, True), *((child, False) for child, _ in proof.children)]
    position = {proof: index for index, proof in enumerate(reversed(finished))}
    entries = tuple(
        Entry(p.node, p.step, tuple((position[child], origin) for child, origin in p.children), p.bounds)
        for p in position
    )
    return [position[proof] for proof in proofs], entries
