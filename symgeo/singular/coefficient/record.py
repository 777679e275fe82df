"""Proofs as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from symgeo.singular.coefficient.formulation.nodes import Conclusion, LocalExpansion, conclusion
from symgeo.singular.coefficient.proof.node import NodeText
from symgeo.singular.coefficient.proof.poles import Bounds
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.steps import Step

# A polynomial, and the weights and roots of the squares that sum to it.
SquaresText = tuple[str, tuple[tuple[str, str], ...]]


@dataclass(frozen=True, eq=False)
class Proof:
    """A step applied to a node. Each child comes with the index that its variables have in this node."""

    node: NodeText
    step: Step
    children: tuple[tuple["Proof", tuple[int, ...]], ...]
    bounds: Bounds


class Entry(NamedTuple):
    """A Proof whose children are positions, further on, in a list."""

    node: NodeText
    step: Step
    children: tuple[tuple[int, tuple[int, ...]], ...]
    bounds: Bounds


class RootEntry(NamedTuple):
    role: str
    entry: int
    names: tuple[str, ...]


class ProofRecord(NamedTuple):
    """All that is needed to replay a proof."""

    statement: Statement
    posing: LocalExpansion
    squares: tuple[SquaresText, ...]
    roots: tuple[RootEntry, ...]
    entries: tuple[Entry, ...]

    def conclusion(self) -> Conclusion:
        return conclusion([root.role for root in self.roots], [self.entries[root.entry].bounds for root in self.roots])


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
