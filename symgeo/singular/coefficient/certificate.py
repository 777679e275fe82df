"""Write a proof as JSON. `replay.py` reads it."""

import json
from collections.abc import Sequence
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from symgeo.singular.coefficient.proof.statement import SIGNS, Statement
from symgeo.singular.coefficient.proof.theorems import Bounds
from symgeo.singular.coefficient.record import Entry, ProofRecord
from symgeo.singular.coefficient.witnesses.forms import constants_of

FORMAT, VERSION = "symgeo learning coefficient", 2


class _Printer(StrPrinter):
    """Prints text that the parser reads. A root of a polynomial gets a name, which `algebraic` defines."""

    def __init__(self) -> None:
        super().__init__({"order": "none"})
        self.algebraic: dict[str, list[int]] = {}

    def _print_ComplexRootOf(self, root: sp.CRootOf) -> str:
        definition = [int(root.index), *map(int, root.poly.all_coeffs())]
        known = (name for name, other in self.algebraic.items() if other == definition)
        name = next(known, f"algebraic_number_{len(self.algebraic)}")
        self.algebraic[name] = definition
        return name

    def _print_Dummy(self, symbol: sp.Dummy) -> str:
        return str(symbol.name)

    def _print_Exp1(self, constant: sp.Expr) -> str:
        return "exp(1)"


def write(record: ProofRecord) -> str:
    """Return JSON text with one step on each line."""
    outcome = record.conclusion()
    head = {
        "format": FORMAT,
        "version": VERSION,
        "problem": _statement_data(record.statement),
        "claim": {**_bounds_data(outcome.bounds), "exact": outcome.exact},
        **record.expansion._asdict(),
        "squares": record.squares,
        "roots": [{"role": root.role, "step": root.entry} for root in record.roots],
    }
    lines = [f" {json.dumps(key)}: {json.dumps(value)}," for key, value in head.items()]
    steps = ",\n".join(f"  {json.dumps(_entry_data(entry))}" for entry in record.entries)
    return "\n".join(["{", *lines, ' "steps": [', steps, " ]", "}", ""])


def write_phases(records: Sequence[ProofRecord]) -> str:
    """Return JSON text that holds a certificate for each sample of the exponents."""
    problem: dict[str, Any] = _statement_data(records[0].statement) | {"exponents": {}}
    head = json.dumps({"format": FORMAT, "version": VERSION, "problem": problem})
    return head.removesuffix("}") + ',\n"cases": [\n' + ",".join(map(write, records)) + "]}\n"


def sign_name(constant: sp.Symbol) -> str:
    return next((sign for sign in SIGNS if getattr(constant, f"is_{sign}")), "real")


def _statement_data(statement: Statement) -> dict[str, Any]:
    def texts(expressions: tuple[sp.Expr, ...]) -> list[str]:
        return [printer.doprint(expression) for expression in expressions]

    printer = _Printer()
    listed = isinstance(statement.function, tuple)
    return {
        "K": texts(statement.summands) if listed else texts(statement.summands)[0],
        "variables": texts(statement.variables),
        "at": "global" if statement.point is None else texts(statement.point),
        "prior": printer.doprint(statement.prior),
        "positive": texts(statement.positive),
        "nonnegative": texts(statement.nonnegative),
        "constants": {c.name: sign_name(c) for c in constants_of(statement)},
        "exponents": {symbol.name: str(value) for symbol, value in statement.exponents.items()},
        "tail": texts(statement.tail),
        "unknowns": texts(statement.unknowns),
        "algebraic": printer.algebraic,
    }


def _entry_data(entry: Entry) -> dict[str, Any]:
    return {
        "rule": entry.step.rule,
        "data": entry.step.data,
        "children": [index for index, _ in entry.children],
        **_bounds_data(entry.bounds),
        "node": entry.node._asdict(),
    }


def _bounds_data(bounds: Bounds) -> dict[str, Any]:
    return {key: [str(p.value) if p.is_finite else "oo", p.multiplicity] for key, p in bounds._asdict().items()}
