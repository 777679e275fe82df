"""Take apart what is to be compiled into a flat list of expressions, and put the numbers back in the same form."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.reading.arrays import ARRAYS
from symgeo.reading.expressions import is_list, read_expression, read_expressions, read_matrix, read_symbols
from symgeo.runtime.deadline import suppress_refusal

_MAX_DEPTH = 32


class Values(tuple):
    """The parts of a compiled result: a tuple whose items are also attributes."""

    def __new__(cls, items: Sequence[Any] = (), names: Sequence[str] = ()) -> "Values":
        values = super().__new__(cls, items)
        values.__dict__.update(zip(names, items, strict=False))
        return values

    def __repr__(self) -> str:
        return f"Values({', '.join(f'{name}={value!r}' for name, value in self.__dict__.items())})"


@dataclass(frozen=True)
class Entries:
    """A scalar, a matrix or an array: a run of the flat list."""

    start: int
    shape: tuple[int, ...]

    def build(self, flat: Any, namespace: Any = np) -> Any:
        """``flat`` has the expressions on its first axis. The result has the batch axes first."""
        if not self.shape:
            return flat[self.start]
        entries = flat[self.start : self.start + math.prod(self.shape)]
        return (namespace.moveaxis(entries, 0, -1) if flat.ndim > 1 else entries).reshape(*flat.shape[1:], *self.shape)


@dataclass(frozen=True)
class Group:
    """A list, a tuple or a dictionary of parts, or the named parts of a result."""

    kind: type
    parts: tuple["Entries | Group", ...]
    names: tuple[Any, ...] = ()

    def build(self, flat: Any, namespace: Any = np) -> Any:
        items = [part.build(flat, namespace) for part in self.parts]
        if self.kind is dict:
            return dict(zip(self.names, items, strict=True))
        return Values(items, self.names) if self.kind is Values else self.kind(items)


def read_function(args: Any, expr: Any) -> tuple[tuple[sp.Symbol, ...], list[sp.Expr], Entries | Group]:
    """Return the arguments, the flat list of expressions, and the form of the result."""
    symbols = read_symbols(args, symbols_in(expr), what="the arguments")
    expressions: list[sp.Expr] = []
    layout = take_apart(expr, symbols, expressions)
    if missing := sorted({str(symbol) for entry in expressions for symbol in entry.free_symbols - set(symbols)}):
        raise SymgeoError(
            f"The expression depends on {', '.join(missing)}, which the arguments "
            f"({', '.join(symbol.name for symbol in symbols)}) leave out. Add them, or substitute values first."
        )
    return symbols, expressions, layout


def symbols_in(source: Any, depth: int = 0) -> Iterator[sp.Symbol]:
    """The symbols of the SymPy objects in ``source``, so that arguments given by name can be those very symbols."""
    if hasattr(source, "_numeric_form") and not isinstance(source, type):
        source = source._numeric_form()
    if isinstance(source, sp.Basic | sp.MatrixBase | sp.NDimArray):
        yield from (symbol for symbol in source.free_symbols if isinstance(symbol, sp.Symbol))
    elif isinstance(source, list | tuple | Mapping) and depth < _MAX_DEPTH:
        for item in source.values() if isinstance(source, Mapping) else source:
            yield from symbols_in(item, depth + 1)


def take_apart(source: Any, symbols: Sequence[sp.Symbol], flat: list[sp.Expr], depth: int = 0) -> Entries | Group:
    """Append the expressions of ``source`` to ``flat``, and return where they went."""
    if depth > _MAX_DEPTH:
        raise SymgeoError(f"The lists to compile nest more than {_MAX_DEPTH} deep. Flatten them.")
    is_result = hasattr(source, "_numeric_form") and not isinstance(source, type)
    if is_result:
        source = source._numeric_form()
    if isinstance(source, sp.MatrixExpr):
        source = source.as_explicit()
    if isinstance(source, str) and is_list(source):
        source = _read_list(source, symbols)
    if isinstance(source, Mapping):
        parts = tuple(take_apart(item, symbols, flat, depth + 1) for item in source.values())
        return Group(Values if is_result else dict, parts, tuple(source))
    if _is_rows(source):
        source = np.array(source, dtype=object)
    if isinstance(source, list | tuple | sp.Tuple):
        parts = tuple(take_apart(item, symbols, flat, depth + 1) for item in source)
        return Group(list if isinstance(source, list) else tuple, parts)
    block = Entries(len(flat), tuple(map(int, source.shape)) if hasattr(source, "tolist") else ())
    flat.extend(
        _entry(item, symbols) for item in (np.array(source.tolist(), dtype=object).flat if block.shape else [source])
    )
    return block


def _entry(source: Any, symbols: Sequence[sp.Symbol]) -> sp.Expr:
    """A SymPy expression is taken as it is: unlike typed input, it may hold nan, or bind a name that is also free."""
    if not isinstance(source, sp.Expr) or source.is_Matrix or source.has(*ARRAYS):
        return read_expression(source, symbols)
    declared = {symbol.name: symbol for symbol in symbols}
    namesakes = {
        s: declared[s.name] for s in source.free_symbols - set(symbols) if type(s) is sp.Symbol and s.name in declared
    }
    return source.xreplace(namesakes) if namesakes else source


def _read_list(text: str, symbols: Sequence[sp.Symbol]) -> Any:
    items = read_expressions(text, symbols)
    with suppress_refusal():
        return read_matrix(text, symbols)
    return items


def _is_rows(source: Any) -> bool:
    if not isinstance(source, list) or not source:
        return False
    if not all(isinstance(row, list) and row and len(row) == len(source[0]) for row in source):
        return False
    return not any(is_list(item) or isinstance(item, Mapping) for row in source for item in row)
