"""Which symbols of K are its variables."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from symgeo.reading.expressions import is_list, read_expressions, read_symbols, sorted_symbols


def degree_bound(expression: sp.Expr, variables: frozenset[sp.Symbol]) -> float:
    """Return a bound on the total degree without expanding: infinity for anything but a polynomial."""
    if expression.is_Atom:
        return int(expression in variables)
    if expression.is_Add or expression.is_Mul:
        return (max if expression.is_Add else sum)(degree_bound(part, variables) for part in expression.args)
    if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
        return degree_bound(expression.base, variables) * int(expression.exp)
    return float("inf") if expression.free_symbols & variables else 0


def declared_names(variables: Any) -> list[Any]:
    """Return the Symbols that the user passed, and bare names for the rest, so that those keep K's own symbols."""
    given = variables if isinstance(variables, list | tuple | set | frozenset | sp.MatrixBase) else [variables]
    objects = {item for item in given if isinstance(item, sp.Symbol)}
    return [symbol if symbol in objects else symbol.name for symbol in read_symbols(variables)]


def evident_constants(function: sp.Expr, prior: sp.Expr, at: Any) -> set[str]:
    """Return the names in the prior's exponents that are not in K, and those in the values of a named point."""
    powers = [power for power in prior.atoms(sp.Pow) if not power.exp.is_number and not power.base.is_number]
    found = {*sorted_symbols([p.exp for p in powers])} - {*sorted_symbols([function, *(p.base for p in powers)])}
    if not isinstance(at, Mapping):
        return {symbol.name for symbol in found}
    placed = read_symbols(list(at), what="at")
    found |= set(sorted_symbols(read_expressions(list(at.values()), what="at")))
    return {symbol.name for symbol in found} - {symbol.name for symbol in placed}


def default_variables(function: sp.Expr, symbols: tuple[sp.Symbol, ...], at: Any) -> tuple[sp.Symbol, ...]:
    """Return every symbol, except for those declared positive that are the coefficients of a quadratic."""
    if isinstance(at, Mapping):
        placed = read_symbols(list(at), symbols, what="at")
        return tuple(symbol for symbol in symbols if symbol in placed or not symbol.is_positive)
    if at is not None and is_list(at) and len(read_expressions(at, what="at")) == len(symbols):
        return symbols
    others = frozenset(symbol for symbol in symbols if not symbol.is_positive)
    is_form = all(1 <= degree_bound(term, others) <= 2 for term in sp.Add.make_args(function))
    return tuple(symbol for symbol in symbols if symbol in others or not is_form)
