"""A family as plain JSON data, for saved estimators. Reading one back runs no code and repeats no inference.

An expression is a tree, ``[head, *arguments]``, with ``["Symbol", name]`` and ``["Rational", p, q]`` as leaves. Unlike
text, that gives back the very same expression, whatever the symbols are called.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any, get_args

import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair
from sympy.functions.special.hyper import TupleArg

from symgeo.errors import SymgeoError
from symgeo.families.family import Family, assemble
from symgeo.families.layout import Block, Kind, Layout
from symgeo.functions.table import FUNCTIONS
from symgeo.integration.support import Support
from symgeo.reading.expressions import read_expression
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.domain import Domain, Range

_VERSION = 2
_CONSTANTS = (sp.pi, sp.E, sp.EulerGamma, sp.Catalan, sp.GoldenRatio, sp.I, sp.oo, -sp.oo, sp.true, sp.false)
_UNEVALUATED = (sp.Add, sp.Mul, sp.Pow, sp.Function, sp.Max, sp.Min, sp.Rel)
_HEADS: dict[str, Any] = {
    **{type(constant).__name__: constant for constant in _CONSTANTS},
    **{entry.sympy.__name__: entry.sympy for entry in FUNCTIONS.values() if entry.sympy},
    **{name: head for name, head in vars(sp).items() if isinstance(head, type) and issubclass(head, _UNEVALUATED)},
    **{head.__name__: head for head in (sp.And, sp.Or, sp.Not, sp.Tuple, sp.Sum, sp.Integral, ExprCondPair, TupleArg)},
}
_LARGEST_ARRAY = 1_000_000


def to_record(family: Family) -> dict[str, Any]:
    return {
        "version": _VERSION,
        "density": _tree(family.density),
        "params": [symbol.name for symbol in family.params],
        "covariates": [symbol.name for symbol in family.covariates],
        "variables": [
            {
                "name": x.name,
                "lo": _tree(s.lo),
                "hi": _tree(s.hi),
                "discrete": s.discrete,
                "points": s.points and [*map(_tree, s.points)],
            }
            for x, s in family.space.items()
        ],
        "domain": [
            {"name": symbol.name, "lo": _tree(span.lo), "hi": _tree(span.hi), "integer": span.integer}
            for symbol, span in family.domain.ranges
        ],
        "positive": [*map(_tree, family.domain.positive)],
        "arrays": [[block.name, block.shape, block.kind, block.start] for block in family.layout.blocks],
        "proved": family.is_proved,
    }


def from_record(record: Any) -> Family:
    """Rebuild a family. Its user's symbols are plain ones with the same names."""
    try:
        if record["version"] not in (1, _VERSION):
            raise SymgeoError(f"The saved model has format {record['version']!r}, which needs a newer symgeo.")
        return _family(record, _expression) if record["version"] == _VERSION else _from_text(record)
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError):
        raise SymgeoError("The saved model is damaged: a field is missing or has the wrong type.") from None


def _tree(expr: sp.Basic) -> list[Any]:
    if expr.is_Symbol:
        return ["Symbol", expr.name]
    if expr.is_Rational:
        return ["Rational", expr.p, expr.q]
    if _HEADS.get(name := type(expr).__name__) not in (type(expr), expr):
        raise SymgeoError(f"A model with {name} cannot be saved. Write it with standard functions, or pickle it.")
    return [name, *map(_tree, expr.args)]


def _expression(tree: Any, symbols: dict[str, sp.Symbol]) -> sp.Basic:
    match tree:
        case ["Symbol", str(name)]:
            return symbols[name] if name in symbols else sp.Symbol(name)  # the second is bound by a Sum
        case ["Rational", int(p), int(q)] if q > 0:
            return sp.Rational(p, q)
        case [str(name), *branches]:
            head, args = _HEADS[name], [_expression(branch, symbols) for branch in branches]
            if not isinstance(head, type):
                return head
            if args and head not in (sp.Function, sp.Rel):
                return head(*args, evaluate=False) if issubclass(head, _UNEVALUATED) else head(*args)
    raise ValueError


def _family(record: dict[str, Any], parse: Callable[[Any, dict[str, sp.Symbol]], sp.Basic]) -> Family:
    names = [entry["name"] for entry in (*record["variables"], *record["domain"])]
    symbols = {name: sp.Symbol(name, real=True) for name in names}
    if len(symbols) < len(names):
        raise ValueError

    def read(source: Any, symbols: dict[str, sp.Symbol] = symbols) -> sp.Expr:
        expr = parse(source, symbols)
        if not (isinstance(expr, sp.Expr) and expr.free_symbols <= set(symbols.values())):
            raise ValueError
        return expr

    supports = tuple(
        Support(
            read(e["lo"]), read(e["hi"]), bool(e["discrete"]), tuple(map(read, e["points"])) if e["points"] else None
        )
        for e in record["variables"]
    )
    ranges = {symbols[e["name"]]: Range(read(e["lo"]), read(e["hi"]), bool(e["integer"])) for e in record["domain"]}
    family = assemble(
        sp.S.One,
        tuple(symbols[entry["name"]] for entry in record["variables"]),
        tuple(symbols[name] for name in record["params"]),
        supports,
        Domain(tuple(ranges.items()), tuple(map(read, record["positive"]))),
        {name: sp.Symbol(name) for name in names},
        covariates=tuple(symbols[name] for name in record.get("covariates", ())),
        layout=Layout(tuple(_block(*entry) for entry in record.get("arrays", ()))),
        is_proved=bool(record.get("proved")),
    )
    # The density is read last, in symbols that have their assumptions, so that SymPy does not rearrange it.
    return replace(family, density=read(record["density"], {symbol.name: symbol for symbol in family.symbols}))


def _block(name: str, shape: list[int], kind: Kind, start: list[int]) -> Block:
    if not (kind in get_args(Kind) and 0 < sp.prod(shape) <= _LARGEST_ARRAY and len(start) in (0, len(shape))):
        raise ValueError
    return Block(str(name), tuple(map(int, shape)), kind, tuple(map(int, start)))


def _from_text(record: dict[str, Any]) -> Family:
    """Read version 1, which has text for expressions.

    Text does not tell a symbol named pi from the number, so of the two readings the one that is a density is taken.
    """
    if "pi" not in [entry["name"] for entry in (*record["variables"], *record["domain"])]:
        return _family(record, _parsed)
    for density in (record["density"], record["density"].replace("sqrt(pi)", "sqrt(acos(-1))")):
        family = _family({**record, "density": density}, _parsed)
        with suppress_refusal():
            family.check_point(family.domain.samples(1)[0])
            return family
    raise SymgeoError("The saved model does not tell its symbol pi from the number. Fit the data again.")


def _parsed(text: str, symbols: dict[str, sp.Symbol]) -> sp.Basic:
    """Names such as ``\\mu``, which text cannot hold, are read under an alias."""
    odd = sorted((name for name in symbols if not name.isidentifier()), key=len, reverse=True)
    aliases = {name: sp.Symbol(f"alias_{index}_", real=True) for index, name in enumerate(odd)}
    text = re.sub("|".join(map(re.escape, odd)), lambda found: aliases[found[0]].name, text) if odd else text
    known = [aliases.get(name, symbol) for name, symbol in symbols.items()]
    return read_expression(text, known, what="the saved model").xreplace({a: symbols[n] for n, a in aliases.items()})
