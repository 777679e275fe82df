"""Check a certificate: pose its problem afresh, and apply the rule of each step again."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from flint import fmpq_mpoly

from symgeo.algebra.polynomials import rational
from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import Deadline, OutOfTime
from symgeo.singular.coefficient.proof.comparison import SumOfSquares
from symgeo.singular.coefficient.proof.node import Node, NodeText
from symgeo.singular.coefficient.proof.poles import EMPTY, Bounds, Pole
from symgeo.singular.coefficient.proof.posing import Conclusion, LocalExpansion, RootNode, conclusion, pose
from symgeo.singular.coefficient.proof.reading import read_statement
from symgeo.singular.coefficient.proof.rules import LEAVES, bound_leaf, reduce_node
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.steps import Step, read_fraction, read_polynomial, require

FORMAT, VERSION = "symgeo learning coefficient", 2
_FIELDS = {"format", "version", "problem", "claim", "order", "inner", "images", "squares", "roots", "steps"}
# A leaf is retried with more time for z3, in case this machine is slower than the one that found the proof.
_PATIENCE = (0.5, 5.0, 50.0)

# A polynomial, and the weights and roots of the squares that sum to it.
SquaresText = tuple[str, tuple[tuple[str, str], ...]]


class BadCertificate(SymgeoError):
    def __init__(self, fault: str) -> None:
        super().__init__(f"The certificate is not valid: {fault}.")


class WrongRoots(BadCertificate):
    """The steps are about other nodes than those of the problem."""


class Entry(NamedTuple):
    """A step applied to a node. A child is a later position in the list, and the index that its variables have here."""

    node: NodeText
    step: Step
    children: tuple[tuple[int, tuple[int, ...]], ...]
    bounds: Bounds


class RootEntry(NamedTuple):
    role: str
    entry: int
    names: tuple[str, ...]


class ProofRecord(NamedTuple):
    """A proof as plain data."""

    statement: Statement
    posing: LocalExpansion
    squares: tuple[SquaresText, ...]
    roots: tuple[RootEntry, ...]
    entries: tuple[Entry, ...]

    def conclusion(self) -> Conclusion:
        return conclusion([root.role for root in self.roots], [self.entries[root.entry].bounds for root in self.roots])

    def claim(self) -> dict[str, Any]:
        outcome = self.conclusion()
        return {"lower": outcome.bounds.lower.data(), "upper": outcome.bounds.upper.data(), "exact": outcome.exact}

    def posed(self) -> list[RootNode]:
        """Pose the statement again, with the sums of squares that are on record."""
        listed = dict(self.squares)

        def find_squares(poly: fmpq_mpoly) -> SumOfSquares | None:
            size, found = poly.context().nvars(), listed.get(str(poly), ())
            return [(rational(read_fraction(c)), read_polynomial(f, size)) for c, f in found] or None

        return pose(self.statement, self.posing, find_squares).roots


def parse(text: str | bytes) -> Any:
    """Parse JSON. A key that comes twice is refused, since a person and a program might read different values."""

    def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(dict(pairs)) < len(pairs):
            raise BadCertificate("a field appears twice")
        return dict(pairs)

    return json.loads(text, object_pairs_hook=fields)


def replay(data: Mapping[str, Any], deadline: Deadline) -> ProofRecord:
    """Return the proof in a parsed certificate, once all of it is checked."""
    require(set(data) == _FIELDS, "the certificate has the usual fields")
    posing = LocalExpansion(*(_frozen(data[key]) for key in LocalExpansion._fields))
    claimed = tuple(map(_read_entry, data["steps"]))
    record = ProofRecord(read_statement(data["problem"]), posing, _frozen(data["squares"]), (), claimed)
    posed, nodes, roots, entries = record.posed(), dict[int, Node](), [], []
    if [root.role for root in posed] != [root["role"] for root in data["roots"]]:
        raise WrongRoots(f"the problem needs proofs about {', '.join(root.role for root in posed)}")
    for root, index in zip(posed, (root["step"] for root in data["roots"]), strict=True):
        _assign(nodes, claimed, index, root.node, -1)
        roots.append(RootEntry(root.role, index, root.names))
    for index, entry in enumerate(claimed):
        try:
            entries.append(_check(nodes, claimed, index, deadline))
        except (BadCertificate, OutOfTime):
            raise
        except SymgeoError as fault:
            raise BadCertificate(f"in step {index} ({entry.step.rule[:20]!r}), {str(fault).rstrip('.')}") from None
    record = record._replace(roots=tuple(roots), entries=tuple(entries))
    require(data["claim"] == record.claim(), "its claim is what its steps prove")
    return record


def _frozen(data: Any) -> Any:
    require(type(data) in (str, int, list), "a step holds only text, integers and lists")
    return tuple(map(_frozen, data)) if type(data) is list else data


def read_bounds(data: Mapping[str, Any]) -> Bounds:
    poles = []
    for text, multiplicity in (data["lower"], data["upper"]):
        value = EMPTY.value if text == "oo" else read_fraction(text)
        require(type(multiplicity) is int and multiplicity >= (text != "oo") and value >= 0, "a bound is a pole")
        poles.append(Pole(value, -multiplicity))
    return Bounds(*poles)


def _read_entry(data: Mapping[str, Any]) -> Entry:
    node = NodeText(*(_frozen(data["node"][key]) for key in NodeText._fields))
    children = tuple((index, ()) for index in data["children"])
    return Entry(node, Step(_frozen(data["rule"]), _frozen(data["data"])), children, read_bounds(data))


def _assign(nodes: dict[int, Node], entries: tuple[Entry, ...], index: int, node: Node, parent: int) -> None:
    """Check that a step is about `node`. It must come after its parent, so that no proof leans on itself."""
    source, fault = ("the problem", WrongRoots) if parent < 0 else (f"step {parent}", BadCertificate)
    if type(index) is not int or not parent < index < len(entries):
        raise BadCertificate(f"{source} refers to a step that does not follow it")
    if entries[index].node != node.text:
        raise fault(f"the node of step {index} is not the one that {source} leads to")
    nodes[index] = node


def _check(nodes: dict[int, Node], entries: tuple[Entry, ...], index: int, deadline: Deadline) -> Entry:
    require(index in nodes, "the step belongs to the proof")
    node, entry = nodes.pop(index), entries[index]
    if entry.step.rule in LEAVES:
        found = (bound_leaf(node, entry.step, min(seconds, deadline.left)) for seconds in _PATIENCE)
        holds = any(b.lower >= entry.bounds.lower and b.upper <= entry.bounds.upper for b in found)
        if not holds and deadline.expired:
            raise OutOfTime
        require(holds and not entry.children, "the bounds hold")
        return entry
    reduction, positions = reduce_node(node, entry.step), [position for position, _ in entry.children]
    require(len(positions) == len(reduction.children), f"all its {len(reduction.children)} cases are covered")
    for position, (child, _) in zip(positions, reduction.children, strict=True):
        _assign(nodes, entries, position, child, index)
    require(reduction.bounds([entries[p].bounds for p in positions]) == entry.bounds, "the bounds follow")
    return entry._replace(children=tuple(zip(positions, (origin for _, origin in reduction.children), strict=True)))
