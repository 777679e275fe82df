"""Replay a certificate through the rules of proof. This module does not import the search."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from flint import fmpq_mpoly

from symgeo.algebra.polynomials import rational
from symgeo.errors import SymgeoError
from symgeo.reading.expressions import read_timeout
from symgeo.runtime.deadline import Deadline, OutOfTime, call_with_limit
from symgeo.singular.coefficient.certificate import BadCertificate, claim_of, read, read_fraction
from symgeo.singular.coefficient.formulation.magnitude import SumOfSquares
from symgeo.singular.coefficient.formulation.nodes import pose
from symgeo.singular.coefficient.proof.blow_ups import MAX_ORDER
from symgeo.singular.coefficient.proof.node import Node
from symgeo.singular.coefficient.proof.rules import LEAVES, bound_leaf, reduce_node
from symgeo.singular.coefficient.proof.steps import read_polynomial, require
from symgeo.singular.coefficient.record import Entry, ProofRecord
from symgeo.singular.coefficient.result import LearningCoefficient, result_of

MAX_CERTIFICATE_BYTES = 500_000_000
# A leaf is retried with more time for z3, in case this machine is slower than the one that found the proof.
_PATIENCE = (0.5, 5.0, 50.0)


def verify_certificate(certificate: Any, *, timeout: float | None = 600) -> LearningCoefficient:
    """Check a certificate step by step, and return the result that it proves.

    Every node is computed afresh from the stated problem, and every hypothesis of every step is checked again.
    Read the certificate's ``problem`` field, or the first lines of the result's ``explain()``, to see that it is
    about the K that you mean.

    Parameters
    ----------
    certificate : str, bytes, dict or pathlib.Path
        What `LearningCoefficient.certificate` returned, as text or parsed, or the path of a file that holds it.
    timeout : float or None, optional
        Seconds for the check.

    Raises
    ------
    SymgeoError
        If the certificate is damaged or a step is wrong. The message names the step.

    Examples
    --------
    >>> import symgeo
    >>> text = symgeo.learning_coefficient("(x^2 - y^3)^2").certificate()
    >>> tuple(verify_certificate(text))
    (5/12, 1)
    """
    seconds = read_timeout(timeout)
    data = _parsed(certificate)
    try:
        record = call_with_limit(seconds, _replay, data, Deadline(seconds))
    except OutOfTime:
        raise SymgeoError("The time ran out before the certificate was checked. Allow a longer timeout.") from None
    except (ArithmeticError, RecursionError, ValueError, TypeError, LookupError) as fault:
        raise BadCertificate(f"it cannot be replayed ({type(fault).__name__})") from fault
    return result_of(record, "The certificate proves bounds only.")


def _parsed(certificate: Any) -> Any:
    try:
        if isinstance(certificate, os.PathLike):
            with Path(certificate).open("rb") as file:
                certificate = file.read(MAX_CERTIFICATE_BYTES + 1)
        if isinstance(certificate, Mapping):
            certificate = json.dumps(dict(certificate))
        if not isinstance(certificate, str | bytes):
            raise BadCertificate(f"it is of type {type(certificate).__name__}. Give JSON text or a pathlib.Path")
        if len(certificate) > MAX_CERTIFICATE_BYTES:
            raise BadCertificate(f"it is longer than {MAX_CERTIFICATE_BYTES:,} bytes")
        return json.loads(certificate)
    except OSError as fault:
        raise SymgeoError(f"Cannot read the certificate: {fault}.") from None
    except (ValueError, TypeError, RecursionError):
        raise BadCertificate("it is not JSON. To name a file, pass a pathlib.Path") from None


def _replay(data: Any, deadline: Deadline) -> ProofRecord:
    record = read(data)
    if not 3 <= record.posing.order <= MAX_ORDER:
        raise BadCertificate(f"the order of its series must be from 3 to {MAX_ORDER}")
    listed = dict(record.squares)

    def find_squares(poly: fmpq_mpoly) -> SumOfSquares | None:
        size, found = poly.context().nvars(), listed.get(str(poly))
        return found and [(rational(read_fraction(c)), read_polynomial(f, size)) for c, f in found]  # type: ignore[return-value]

    posed = pose(record.statement, record.posing, find_squares).roots
    if [root.role for root in posed] != [root.role for root in record.roots]:
        raise BadCertificate(f"the problem needs proofs about {', '.join(root.role for root in posed)}")
    nodes: dict[int, Node] = {}
    for root, claimed in zip(posed, record.roots, strict=True):
        _assign(nodes, record, claimed.entry, root.node, -1)
    entries = []
    for index, entry in enumerate(record.entries):
        try:
            require(index in nodes, "the step belongs to the proof")
            entries.append(_check(nodes, record, index, deadline))
        except (BadCertificate, OutOfTime):
            raise
        except SymgeoError as fault:
            raise BadCertificate(f"in step {index} ({entry.step.rule[:20]!r}), {str(fault).rstrip('.')}") from None
    outcome = record.conclusion()
    if data.get("claim") != claim_of(outcome.bounds, outcome.exact):
        raise BadCertificate("its claim is not what its steps prove")
    roots = tuple(claimed._replace(names=root.names) for root, claimed in zip(posed, record.roots, strict=True))
    return record._replace(roots=roots, entries=tuple(entries))


def _assign(nodes: dict[int, Node], record: ProofRecord, index: int, node: Node, parent: int) -> None:
    """Check that a step is about `node`. It must come after its parent, so that no proof leans on itself."""
    source = "the problem" if parent < 0 else f"step {parent}"
    if not parent < index < len(record.entries):
        raise BadCertificate(f"{source} refers to a step that does not follow it")
    if record.entries[index].node != node.text:
        raise BadCertificate(f"the node of step {index} is not the one that {source} leads to")
    nodes[index] = node


def _check(nodes: dict[int, Node], record: ProofRecord, index: int, deadline: Deadline) -> Entry:
    node, entry = nodes.pop(index), record.entries[index]
    if entry.step.rule in LEAVES:
        require(not entry.children, "a leaf has no children")
        found = (bound_leaf(node, entry.step, min(seconds, deadline.left)) for seconds in _PATIENCE)
        if not any(b.lower >= entry.bounds.lower and b.upper <= entry.bounds.upper for b in found):
            if deadline.expired:
                raise OutOfTime
            require(False, "the bounds hold")
        return entry
    reduction = reduce_node(node, entry.step)
    positions = [position for position, _ in entry.children]
    require(len(positions) == len(reduction.children), f"all its {len(reduction.children)} cases are covered")
    for position, (child, _) in zip(positions, reduction.children, strict=True):
        _assign(nodes, record, position, child, index)
    require(reduction.bounds([record.entries[p].bounds for p in positions]) == entry.bounds, "the bounds follow")
    return entry._replace(children=tuple(zip(positions, (origin for _, origin in reduction.children), strict=True)))
