"""Proofs as the search builds them, and as plain data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from flint import fmpq_mpoly

from symgeo.algebra.numberfields import RealRoot, evaluate
from symgeo.algebra.polynomials import rational, ring
from symgeo.singular.coefficient.proof.node import CONSTANT, ROOT, Node, Variable
from symgeo.singular.coefficient.proof.posing import Conclusion, Posing, conclusion
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.theorems import Bounds, require
from symgeo.singular.coefficient.witnesses.estimating import SumOfSquares
from symgeo.singular.coefficient.witnesses.posing import LocalExpansion, pose
from symgeo.singular.coefficient.witnesses.steps import RuleStep, read_polynomial

# A polynomial, and the weights and roots of the squares that sum to it.
SquaresText = tuple[str, tuple[tuple[str, str], ...]]


class NodeText(NamedTuple):
    """Each variable is (kind, order, prior, remark); each part is (order, prior, generators)."""

    variables: tuple[tuple[str, str, str, str], ...]
    parts: tuple[tuple[str, str, tuple[str, ...]], ...]
    constraints: tuple[str, ...]
    equations: tuple[str, ...]
    nonzeros: tuple[str, ...]
    relations: tuple[str, ...]


def _variable_text(variable: Variable, field: RealRoot) -> tuple[str, str, str, str]:
    remark = "tied" if variable.tied else ""
    if variable.kind == ROOT:
        remark = f"{evaluate(field.minimal, ring(1).gen(0))} = 0 in ({field.low}, {field.high})"
    elif variable.kind == CONSTANT:
        low, high = variable.low, variable.high
        remark = f"({'-oo' if low is None else low}, {'oo' if high is None else high})"
    return variable.kind, str(variable.order), str(variable.prior), remark


def text_of(node: Node) -> NodeText:
    """Return a node as plain data, which identifies it."""
    return NodeText(
        tuple(_variable_text(variable, node.field) for variable in node.variables),
        tuple((str(part.order), str(part.prior), tuple(map(str, part.generators))) for part in node.parts),
        *(tuple(map(str, polys)) for polys in node.conditions),
    )


class Entry(NamedTuple):
    """A step applied to a node. A child is a later position in the list, and the index that its variables have here."""

    node: NodeText
    step: RuleStep
    children: tuple[tuple[int, tuple[int, ...]], ...]
    bounds: Bounds


class RootEntry(NamedTuple):
    role: str
    entry: int
    names: tuple[str, ...]


class ProofRecord(NamedTuple):
    """A proof as plain data."""

    statement: Statement
    expansion: LocalExpansion
    squares: tuple[SquaresText, ...]
    roots: tuple[RootEntry, ...]
    entries: tuple[Entry, ...]

    def conclusion(self) -> Conclusion:
        return conclusion([root.role for root in self.roots], [self.entries[root.entry].bounds for root in self.roots])

    def posed(self) -> Posing:
        """Pose the statement again, with the sums of squares that are on record."""
        listed = dict(self.squares)

        def find_squares(poly: fmpq_mpoly) -> SumOfSquares | None:
            size, found = poly.context().nvars(), listed.get(str(poly), ())
            return [(rational(read_fraction(c)), read_polynomial(f, size)) for c, f in found] or None

        return pose(self.statement, self.expansion, find_squares)


@dataclass(frozen=True, eq=False)
class Proof:
    """A step applied to a node. Each child comes with the index that its variables have in this node."""

    node: NodeText
    step: RuleStep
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


def read_fraction(text: Any) -> Fraction:
    require(re.fullmatch(r"-?\d{1,4000}(/[1-9]\d{0,4000})?", text, re.ASCII), "a number is a fraction")
    return Fraction(text)
