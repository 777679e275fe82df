"""Turn the steps of a certificate into theorems. A fault here may fail a true certificate, but not pass a false one."""

from collections.abc import Mapping
from typing import Any

from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import Deadline, OutOfTime
from symgeo.singular.coefficient.proof.node import Node
from symgeo.singular.coefficient.proof.posing import Conclusion, Posing, verify
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.theorems import EMPTY, Bounds, InvalidStep, Pole, Reduction, Theorem, require
from symgeo.singular.coefficient.record import Entry, NodeText, ProofRecord, RootEntry, read_fraction, text_of
from symgeo.singular.coefficient.witnesses.posing import LocalExpansion, names_of
from symgeo.singular.coefficient.witnesses.steps import LEAVES, RuleStep, bound_leaf, reduce_node

_FIELDS = {"format", "version", "problem", "claim", "order", "inner", "images", "squares", "roots", "steps"}
# A leaf is retried with more time for z3, in case this machine is slower than the one that found the proof.
_PATIENCE = (0.5, 5.0, 50.0)


class BadCertificate(SymgeoError):
    def __init__(self, fault: str) -> None:
        super().__init__(f"The certificate is not valid: {fault}.")


class WrongRoots(BadCertificate):
    """The steps are about other nodes than those of the problem."""


def replay(data: Mapping[str, Any], deadline: Deadline) -> ProofRecord:
    """Return the proof in a parsed certificate, once all of it is checked."""
    require(set(data) == _FIELDS, "the certificate has the usual fields")
    steps = _Replay(data, deadline)
    verify(data["problem"], steps.prove)
    outcome = steps.record.conclusion()
    is_claimed = outcome.bounds == read_bounds(data["claim"]) and data["claim"]["exact"] in (False, outcome.exact)
    require(is_claimed, "its claim is what its steps prove")
    return steps.record


class _Replay:
    record: ProofRecord

    def __init__(self, data: Mapping[str, Any], deadline: Deadline) -> None:
        self.data, self.deadline = data, deadline
        self.entries = list(map(_read_entry, data["steps"]))
        self.nodes: dict[int, Node] = {}

    def prove(self, statement: Statement) -> tuple[Posing, list[Theorem], Conclusion]:
        expansion = LocalExpansion(*(_frozen(self.data[key]) for key in LocalExpansion._fields))
        record = ProofRecord(statement, expansion, _frozen(self.data["squares"]), (), ())
        posing = record.posed()
        roots = [RootEntry(root.role, self._start(root.role, root.node), names_of(root)) for root in posing.roots]
        # A child comes after its parent, so the nodes are found from the first step on, and the theorems from the last.
        applied = {index: self._applied(index) for index in range(len(self.entries)) if index in self.nodes}
        theorems: dict[int, Theorem] = {}
        for index, found in reversed(applied.items()):
            premises = [theorems[child] for child, _ in self.entries[index].children]
            theorems[index] = found if isinstance(found, Theorem) else found.theorem(premises)
        self.record = record._replace(roots=tuple(roots), entries=tuple(self.entries))
        return posing, [theorems[root.entry] for root in roots], self.record.conclusion()

    def _start(self, role: str, node: Node) -> int:
        """Return the first step of the proof about a root."""
        starts = [root["step"] for root in self.data["roots"] if root["role"] == role]
        if not starts:
            raise WrongRoots(f"the problem needs a proof about {role}")
        text = text_of(node)
        return self._assign(next((i for i in starts if self.entries[i].node == text), starts[0]), node, -1)

    def _assign(self, index: int, node: Node, parent: int) -> int:
        source, fault = ("the problem", WrongRoots) if parent < 0 else (f"step {parent}", BadCertificate)
        if type(index) is not int or not parent < index < len(self.entries):
            raise BadCertificate(f"{source} refers to a step that does not follow it")
        if self.entries[index].node != text_of(node):
            raise fault(f"the node of step {index} is not the one that {source} leads to")
        self.nodes[index] = node
        return index

    def _applied(self, index: int) -> Theorem | Reduction:
        rule = self.entries[index].step.rule
        try:
            return self._leaf(index) if rule in LEAVES else self._reduction(index)
        except (BadCertificate, OutOfTime):
            raise
        except SymgeoError as fault:
            raise BadCertificate(f"in step {index} ({rule[:20]!r}), {str(fault).rstrip('.')}") from None

    def _leaf(self, index: int) -> Theorem:
        _, step, children, claimed = self.entries[index]
        require(not children, "the rule has cases")
        for seconds in _PATIENCE:
            if (theorem := bound_leaf(self.nodes[index], step, min(seconds, self.deadline.left))).bounds.imply(claimed):
                return theorem
        raise OutOfTime if self.deadline.expired else InvalidStep("it is not shown that the bounds hold")

    def _reduction(self, index: int) -> Reduction:
        entry = self.entries[index]
        found, positions = reduce_node(self.nodes[index], entry.step), [position for position, _ in entry.children]
        require(len(positions) == len(found.children), f"all its {len(found.children)} cases are covered")
        pairs = zip(positions, found.children, strict=True)
        children = tuple((self._assign(position, child, index), origin) for position, (child, origin) in pairs)
        require(found.bounds([self.entries[p].bounds for p in positions]) == entry.bounds, "the bounds follow")
        self.entries[index] = entry._replace(children=children)
        return found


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
    return Entry(node, RuleStep(_frozen(data["rule"]), _frozen(data["data"])), children, read_bounds(data))
