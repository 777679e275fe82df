"""A family as plain JSON data, for saved estimators. Reading one back runs no code and repeats no inference."""

from typing import Any

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.families.family import Family, assemble
from symgeo.integration.support import Support
from symgeo.reading.expressions import read_expression, read_symbols
from symgeo.simplify.domain import Domain, Range

_VERSION = 1


def to_record(family: Family) -> dict[str, Any]:
    return {
        "version": _VERSION,
        "density": str(family.density),
        "params": [symbol.name for symbol in family.params],
        "variables": [
            {
                "name": x.name,
                "lo": str(s.lo),
                "hi": str(s.hi),
                "discrete": s.discrete,
                "points": s.points and [*map(str, s.points)],
            }
            for x, s in family.space.items()
        ],
        "domain": [
            {"name": symbol.name, "lo": str(span.lo), "hi": str(span.hi), "integer": span.integer}
            for symbol, span in family.domain.ranges
        ],
        "positive": [str(expr) for expr in family.domain.positive],
    }


def from_record(record: Any) -> Family:
    """Rebuild a family. Its user's symbols are plain ones with the same names."""
    try:
        if record["version"] != _VERSION:
            raise SymgeoError(f"The saved model has format {record['version']!r}, which needs a newer symgeo.")
        return _from_record(record)
    except (KeyError, TypeError, ValueError, AttributeError):
        raise SymgeoError("The saved model is damaged: a field is missing or has the wrong type.") from None


def _from_record(record: dict[str, Any]) -> Family:
    users = {s.name: s for s in read_symbols([entry["name"] for entry in (*record["variables"], *record["domain"])])}
    symbols = {name: sp.Symbol(name, real=True) for name in users}

    def read(text: str) -> sp.Expr:
        expr = read_expression(text, symbols.values(), what="the saved model")
        if not expr.free_symbols <= set(symbols.values()):
            raise ValueError
        return expr

    supports = tuple(
        Support(
            read(e["lo"]), read(e["hi"]), bool(e["discrete"]), tuple(map(read, e["points"])) if e["points"] else None
        )
        for e in record["variables"]
    )
    ranges = {symbols[e["name"]]: Range(read(e["lo"]), read(e["hi"]), bool(e["integer"])) for e in record["domain"]}
    return assemble(
        read(record["density"]),
        tuple(symbols[entry["name"]] for entry in record["variables"]),
        tuple(symbols[name] for name in record["params"]),
        supports,
        Domain(tuple(ranges.items()), tuple(map(read, record["positive"]))),
        users,
    )
