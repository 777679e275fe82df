"""The JSON form of a proof, version 1. Reading checks the form only; the verifier checks the mathematics."""

import json
import math
import re
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.printing.str import StrPrinter

from symgeo.algebra.numberfields import MAX_FIELD_DEGREE
from symgeo.errors import SymgeoError
from symgeo.reading.expressions import read_expression, read_symbols
from symgeo.singular.coefficient.formulation.nodes import LocalExpansion
from symgeo.singular.coefficient.proof.node import NodeText
from symgeo.singular.coefficient.proof.poles import Bounds, Pole
from symgeo.singular.coefficient.proof.statement import MAX_VARIABLES, Statement
from symgeo.singular.coefficient.proof.steps import Step
from symgeo.singular.coefficient.record import Entry, ProofRecord, RootEntry

FORMAT, VERSION = "symgeo learning coefficient", 1

_SIGNS = ("positive", "negative", "real")
_FRACTION = re.compile(r"\d{1,4000}(/[1-9]\d{0,4000})?", re.ASCII)


class BadCertificate(SymgeoError):
    def __init__(self, fault: str) -> None:
        super().__init__(f"The certificate is not valid: {fault}.")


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


def claim_of(bounds: Bounds, exact: bool) -> dict[str, Any]:
    return {"lower": _pole_data(bounds.lower), "upper": _pole_data(bounds.upper), "exact": exact}


def _pole_data(pole: Pole) -> list[Any]:
    return [str(pole.value) if pole.is_finite else "oo", pole.multiplicity]


def write(record: ProofRecord) -> str:
    """Return JSON text with one step on each line."""
    outcome = record.conclusion()
    head = {
        "format": FORMAT,
        "version": VERSION,
        "problem": _statement_data(record.statement),
        "claim": claim_of(outcome.bounds, outcome.exact),
        **record.posing._asdict(),
        "squares": record.squares,
        "roots": [{"role": root.role, "step": root.entry} for root in record.roots],
    }
    lines = [f" {json.dumps(key)}: {json.dumps(value)}," for key, value in head.items()]
    steps = ",\n".join(f"  {json.dumps(_entry_data(entry))}" for entry in record.entries)
    return "\n".join(["{", *lines, ' "steps": [', steps, " ]", "}", ""])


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
        "positive": texts(statement.constraints),
        "constants": {c.name: _SIGNS[0 if c.is_positive else 1 if c.is_negative else 2] for c in statement.constants},
        "tail": texts(statement.tail),
        "unknowns": texts(statement.unknowns),
        "algebraic": printer.algebraic,
    }


def _entry_data(entry: Entry) -> dict[str, Any]:
    return {
        "rule": entry.step.rule,
        "data": entry.step.data,
        "children": [index for index, _ in entry.children],
        "lower": _pole_data(entry.bounds.lower),
        "upper": _pole_data(entry.bounds.upper),
        "node": entry.node._asdict(),
    }


def read(data: Any) -> ProofRecord:
    """Return the record that parsed JSON describes, without the names and origins that only a replay gives."""
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise BadCertificate("it was not written by LearningCoefficient.certificate()")
    if _field(data, "version", int) != VERSION:
        raise BadCertificate(f"this symgeo reads version {VERSION} only; a newer release may read it")
    entries = tuple(_read_entry(step) for step in _field(data, "steps", list))
    roots = tuple(RootEntry(_field(r, "role", str), _field(r, "step", int), ()) for r in _field(data, "roots", list))
    return ProofRecord(
        _read_statement(_field(data, "problem", dict)),
        LocalExpansion(_field(data, "order", int), *(tuple(_items(data, key, str)) for key in ("inner", "images"))),
        _frozen(_field(data, "squares", list)),
        roots,
        entries,
    )


def _field(data: Any, key: str, kind: type) -> Any:
    if not isinstance(data, dict) or type(data.get(key)) is not kind:
        raise BadCertificate(f"the field '{key}' is missing or is not of type {kind.__name__}")
    return data[key]


def _items(data: Any, key: str, kind: type) -> list[Any]:
    items = _field(data, key, list)
    if any(type(item) is not kind for item in items):
        raise BadCertificate(f"the members of '{key}' must be of type {kind.__name__}")
    return list(items)


def _frozen(data: Any, depth: int = 0) -> Any:
    if isinstance(data, list) and depth < 6:
        return tuple(_frozen(item, depth + 1) for item in data)
    if type(data) not in (str, int):
        raise BadCertificate("a step holds something other than short lists of text and integers")
    return data


def read_fraction(text: Any) -> Fraction:
    if not isinstance(text, str) or not _FRACTION.fullmatch(text):
        raise BadCertificate("a number is not a non-negative fraction")
    return Fraction(text)


def _read_pole(data: Any, key: str) -> Pole:
    pair = _field(data, key, list)
    if len(pair) != 2 or type(pair[1]) is not int or not (pair[0] != "oo") <= pair[1] <= 10**6:
        raise BadCertificate(f"'{key}' is not a value with a multiplicity")
    return Pole(math.inf if pair[0] == "oo" else read_fraction(pair[0]), -pair[1])


def _read_entry(data: Any) -> Entry:
    node = NodeText(*(_frozen(_field(_field(data, "node", dict), key, list)) for key in NodeText._fields))
    step = Step(_field(data, "rule", str), _frozen(_field(data, "data", list)))
    children = tuple((index, ()) for index in _items(data, "children", int))
    return Entry(node, step, children, Bounds(_read_pole(data, "lower"), _read_pole(data, "upper")))


def _read_statement(data: dict[str, Any]) -> Statement:
    signs = _field(data, "constants", dict)
    if any(sign not in _SIGNS for sign in signs.values()):
        raise BadCertificate(f"a constant is none of {', '.join(_SIGNS)}")
    variables, unknowns = _items(data, "variables", str), _items(data, "unknowns", str)
    algebraic = _field(data, "algebraic", dict)
    plain = read_symbols([*variables, *unknowns, *signs, *algebraic])
    if not 0 < len(variables) <= MAX_VARIABLES:
        raise BadCertificate(f"it must have from 1 to {MAX_VARIABLES} variables")
    names = [sp.Symbol(s.name, **{signs[s.name]: True}) if signs.get(s.name, "real") != "real" else s for s in plain]
    roots = {sp.Symbol(name): _read_root(_items(algebraic, name, int)) for name in algebraic}

    def expression(text: str) -> sp.Expr:
        return read_expression(text, names, what="a formula of the certificate").xreplace(roots)

    def expressions(key: str) -> tuple[sp.Expr, ...]:
        return tuple(map(expression, _items(data, key, str)))

    point = None if data.get("at") == "global" else expressions("at")
    if point is not None and (
        len(point) != len(variables) or sp.Tuple(*point).free_symbols & set(plain[: len(variables) + len(unknowns)])
    ):
        raise BadCertificate("'at' must give a number for each variable")
    listed = isinstance(data.get("K"), list) and data["K"]
    return Statement(
        expressions("K") if listed else expression(_field(data, "K", str)),
        plain[: len(variables)],
        point,
        expression(_field(data, "prior", str)),
        expressions("positive"),
        expressions("tail"),
        plain[len(variables) : len(variables) + len(unknowns)],
    )


def _read_root(definition: list[int]) -> sp.Expr:
    """Read the index of a real root, followed by the coefficients of its polynomial from the highest down."""
    if not 2 < len(definition) <= MAX_FIELD_DEGREE + 2 or not definition[1]:
        raise BadCertificate("an algebraic number has no usable polynomial")
    poly = sp.Poly(definition[1:], sp.Dummy())
    if not 0 <= definition[0] < poly.count_roots():
        raise BadCertificate("an algebraic number is not a real root")
    return sp.CRootOf(poly, definition[0])
