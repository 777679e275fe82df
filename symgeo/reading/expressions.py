"""The one door for user input: text, numbers and SymPy objects go in, checked exact SymPy objects come out."""

import math
import numbers
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import Any

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.matrices.expressions.matexpr import MatrixElement

from symgeo.errors import SymgeoError
from symgeo.reading import sizes
from symgeo.reading.arrays import ARRAYS, flattened
from symgeo.reading.parser import is_condition, parse
from symgeo.reading.tokens import MAX_NESTING, Unreadable, name_key, split_entry
from symgeo.runtime.deadline import OutOfTime, call_with_limit

Names = Iterable[sp.Symbol | str]

_READING_SECONDS = 30
_MAX_NAME_LENGTH = 200
_SIMPLE_DENOMINATOR = 10_000


def read_expression(source: Any, names: Names = (), *, what: str = "the expression") -> sp.Expr:
    """Return one exact expression. Declared ``names`` win over constants, and declared Symbols are reused."""
    value = _read(source, _declared(names), what)
    while isinstance(value, tuple) and len(value) == 1:
        value = value[0]
    return _as_expression(value, what)


def read_expressions(source: Any, names: Names = (), *, what: str = "the expression") -> list[sp.Expr]:
    """Return a flat list of expressions, from a list, a matrix, text with commas, or one expression."""
    return [_as_expression(item, what) for item in _flat(_read(source, _declared(names), what))]


def is_list(source: Any) -> bool:
    """Tell whether the user gave several expressions, or a list of one."""
    if not isinstance(source, str):
        return _as_items(source) is not None
    text = source.strip()
    depth, enclosed, comma_depths = 0, True, set()
    for character in text[:-1]:
        depth += (character in "([{") - (character in ")]}")
        enclosed &= depth > 0
        if character == ",":
            comma_depths.add(depth)
    return 0 in comma_depths or (enclosed and (text.startswith("[") or 1 in comma_depths))


def read_conditions(source: Any, names: Names = (), *, what: str = "the constraints") -> list[Any]:
    """Return the conditions that must all hold, with chains such as 0 <= a <= 1 taken apart."""
    conditions: list[Any] = []
    for item in _flat(_read(source, _declared(names), what)):
        if not is_condition(item):
            raise SymgeoError(f"Cannot use {_shown(item)} in {what}: write an inequality, such as 'a >= 0'.")
        conditions.extend(part for part in sp.ordered(sp.And.make_args(item)) if part is not sp.true)
    return conditions


def read_matrix(source: Any, names: Names = (), *, what: str = "the matrix") -> sp.Matrix:
    """Return a matrix from rows: nested lists, an array, a SymPy matrix, or text such as [[2, 1], [1, 2]]."""
    rows = _read(source, _declared(names), what)
    if not (isinstance(rows, tuple) and rows and all(isinstance(r, tuple) and len(r) == len(rows[0]) for r in rows)):
        raise SymgeoError(f"Cannot read {what}: give rows of equal length, such as [[2, 1], [1, 2]].")
    return sp.Matrix([[_as_expression(entry, what) for entry in row] for row in rows])


def read_symbols(spec: Any, known: Iterable[sp.Symbol] = (), *, what: str = "the variables") -> tuple[sp.Symbol, ...]:
    """Return symbols from a Symbol, a name, "a, b", or a list. A name in ``known`` gives that very symbol."""
    by_name = {name_key(symbol.name): symbol for symbol in known}
    if isinstance(spec, str):
        items = [spec] if name_key(spec) in by_name else re.findall(r"(?:\[[0-9, ]+\]|[^\s,])+", spec)
    elif isinstance(spec, set | frozenset):
        items = sorted(spec, key=str)
    else:
        items = [spec] if (listed := _as_items(spec)) is None else list(_flat(tuple(listed)))
    symbols: dict[str, sp.Symbol] = {}
    for item in items:
        name = _name_of(item, what)
        key = name_key(name)
        if key in symbols:
            raise SymgeoError(f"{key} appears twice in {what}. Name each one once.")
        symbols[key] = by_name.get(key, item if isinstance(item, sp.Symbol) else sp.Symbol(name))
    return tuple(symbols.values())


def read_point(
    at: Any, symbols: Iterable[sp.Symbol], *, partial: bool = False, symbolic: bool = False, what: str = "at"
) -> dict[sp.Symbol, sp.Expr]:
    """Return exact values for ``symbols``, in their order, from {name: value} or a sequence.

    With ``partial`` a mapping may leave symbols out; with ``symbolic`` the values may contain symbols.
    """
    symbols = tuple(symbols)
    listing = ", ".join(symbol.name for symbol in symbols)
    if isinstance(at, Mapping | sp.Dict):
        given = dict(zip(read_symbols(list(at.keys()), symbols, what=what), at.values(), strict=False))
        if unknown := [symbol.name for symbol in given if symbol not in symbols]:
            raise SymgeoError(f"{what} names {', '.join(unknown)}, but the symbols are {listing}. Use those names.")
    else:
        values = read_expressions(at, symbols if symbolic else (), what=what)
        if len(values) != len(symbols):
            raise SymgeoError(f"{what} has {len(values)} value(s). Give one for each of {listing}.")
        given = dict(zip(symbols, values, strict=True))
    if not partial and (missing := [symbol.name for symbol in symbols if symbol not in given]):
        raise SymgeoError(f"{what} has no value for {', '.join(missing)}. Give one for each of {listing}.")
    point = {}
    for symbol in (symbol for symbol in symbols if symbol in given):
        role = f"the value of {symbol.name} in {what}"
        value = read_expression(given[symbol], symbols if symbolic else (), what=role)
        if value.is_infinite or value.is_extended_real is False or (value.free_symbols and not symbolic):
            raise SymgeoError(f"Cannot use {_shown(value)} as {role}: give a finite real number.")
        point[symbol] = value
    return point


def sorted_symbols(expressions: Any) -> tuple[sp.Symbol, ...]:
    """Return the free symbols of one or several expressions, sorted by name."""
    several = [expressions] if hasattr(expressions, "free_symbols") else expressions
    return tuple(sorted({s for expr in several for s in expr.free_symbols}, key=lambda s: split_entry(s.name)))


def _declared(names: Names) -> dict[str, sp.Symbol | None]:
    """Map each name to its Symbol, or to None where only the name was given."""
    return {_name_of(name, "the names"): name if isinstance(name, sp.Symbol) else None for name in names}


def _name_of(item: Any, what: str) -> str:
    if isinstance(item, sp.Symbol):
        return str(item.name)
    if isinstance(item, sp.IndexedBase | sp.Indexed | sp.MatrixSymbol | MatrixElement):
        return str(item)
    if isinstance(item, str) and len(item) <= _MAX_NAME_LENGTH and item.isprintable() and re.match(r"[^\W\d]", item):
        return item
    raise SymgeoError(f"Cannot use {_shown(item)} in {what}: give a name such as 'mu', or a SymPy Symbol.")


def _read(source: Any, declared: dict[str, sp.Symbol | None], what: str) -> Any:
    try:
        if isinstance(source, int | float | sp.Atom):
            return _convert(source, declared, 0)
        return call_with_limit(_READING_SECONDS, _convert, source, declared, 0)
    except Unreadable as fault:
        problem = str(fault)
        if isinstance(source, str) and fault.position is not None:
            problem += f".\n{_pointer(source, fault.position)}"
    except OutOfTime:
        raise OutOfTime(f"Cannot read {what} in the time allowed. Shorten it.") from None
    except RecursionError:
        problem = "it nests too deeply. Flatten it"
    except (TypeError, ValueError, ArithmeticError, NotImplementedError):
        problem = "a part of it has no real value. Check for a division by zero or a root of a negative number"
    raise SymgeoError(f"Cannot read {what}: {problem}" + ("" if "\n" in problem else "."))


def _convert(source: Any, declared: dict[str, sp.Symbol | None], depth: int) -> Any:
    if depth > MAX_NESTING:
        raise RecursionError
    if isinstance(source, str):
        parsed = parse(source, {name: sp.Symbol(name) if s is None else s for name, s in declared.items()})
        return _checked(parsed, declared)
    if (items := _as_items(source)) is not None:
        return tuple(_convert(item, declared, depth + 1) for item in items)
    if isinstance(source, sp.Poly):
        source = source.as_expr()
    if not isinstance(source, sp.Basic):
        source = _exact_number(source)
    return _checked(source, declared)


def _checked(source: Any, declared: dict[str, sp.Symbol | None]) -> Any:
    """Return an expression, or tuples of them, in scalars, exact numbers and the declared symbols."""
    if isinstance(source, tuple):
        return tuple(_checked(item, declared) for item in source)
    atoms = _inspect(source)
    if atoms is None:
        source = flattened(source)
        if source.is_Matrix:
            return _checked(tuple(map(tuple, source.tolist())), declared)
        if (atoms := _inspect(source)) is None:
            raise Unreadable("it holds an array where one number is needed. Give the array an index")
    replacements = {}
    for atom in atoms:
        if atom.is_Float:
            replacements[atom] = _exact_number(atom)
        elif declared.get(atom.name) not in (None, atom):
            replacements[atom] = declared[atom.name]
    return source.xreplace(replacements) if replacements else source


def _as_items(source: Any) -> list[Any] | None:
    if isinstance(source, list | tuple | range | sp.Tuple):
        return list(source)
    if isinstance(source, sp.Basic) and not isinstance(source, sp.MatrixBase | sp.NDimArray):
        return None
    if hasattr(source, "tolist") and getattr(source, "shape", ()) != ():
        return source.tolist()
    return None


def _flat(value: Any) -> Iterable[Any]:
    if isinstance(value, tuple | list):
        for item in value:
            yield from _flat(item)
    else:
        yield value


def _exact_number(number: Any) -> sp.Expr:
    if getattr(number, "shape", None) == () and not isinstance(number, numbers.Number):
        number = number.item()
    if isinstance(number, bool) or not isinstance(number, numbers.Real | Decimal | sp.Float):
        raise Unreadable(f"it is of type {type(number).__name__}. Give text, a number or a SymPy expression")
    if isinstance(number, numbers.Rational):
        return sp.Rational(int(number.numerator), int(number.denominator))
    value = float(number)
    if isinstance(number, float) or (isinstance(number, sp.Float) and sp.Float(value) == number):
        if not math.isfinite(value):
            return sp.Float(value)
        # Python's 1/3 arrives as a float. Any other float means the shortest decimal that gives it.
        simple = Fraction(value).limit_denominator(_SIMPLE_DENOMINATOR)
        exact = simple if float(simple) == value and abs(value) < _SIMPLE_DENOMINATOR else Fraction(repr(value))
        return sp.Rational(exact.numerator, exact.denominator)
    return sp.nan if math.isnan(value) else parse(str(number), {})


def _inspect(root: sp.Basic) -> list[Any] | None:
    """Check the size and the contents of an expression. Return its symbols and floats, or None if it holds arrays."""
    floats: list[sp.Float] = []
    symbols: dict[str, sp.Symbol] = {}
    level, visited = [root], 0
    for _ in range(4 * MAX_NESTING):
        visited += len(level)
        if visited > sizes.MAX_NODES:
            raise Unreadable(f"it has more than {sizes.MAX_NODES:,} parts. Shorten it")
        for node in level:
            if isinstance(node, sp.Symbol):
                if symbols.setdefault(node.name, node) != node:
                    raise Unreadable(f"two different symbols are named {node.name}. Use one Symbol for both")
            elif node.is_Float:
                floats.append(node)
            elif isinstance(node, (*ARRAYS, sp.IndexedBase)):
                return None
            else:
                _check_node(node)
        level = [argument for node in level for argument in node.args]
        if not level:
            return [*floats, *symbols.values()]
    raise RecursionError


def _check_node(node: sp.Basic) -> None:
    if node.is_Rational:
        sizes.check_digits(node)
    elif node.is_Pow:
        sizes.check_magnitude(node.exp, sizes.MAX_EXPONENT, "an exponent")
    elif node is sp.nan or node is sp.zoo or isinstance(node, sp.AccumBounds):
        raise Unreadable("a part of it is undefined. Check for NaN, a division by zero or log(0)")
    elif node is sp.I:
        raise Unreadable("a part of it is not real. Check for a root or a logarithm of a negative number")
    elif isinstance(node, AppliedUndef):
        raise Unreadable(f"{node.func} is an undefined function. Write out its formula")


def _as_expression(value: Any, what: str) -> sp.Expr:
    if isinstance(value, sp.Expr) and not value.is_Matrix:
        return value
    found = "a list" if isinstance(value, tuple) else "a condition" if is_condition(value) else _shown(value)
    raise SymgeoError(f"Cannot read {what}: it is {found}. Give one formula, with no '=' and with points as decimals.")


def _shown(value: Any) -> str:
    text = repr(value) if not isinstance(value, int) or abs(value) < 10**60 else "a huge integer"
    return text if len(text) <= 60 else text[:57] + "..."


def _pointer(text: str, position: int) -> str:
    start = max(0, position - 40)
    excerpt = "".join(c if c.isprintable() else " " for c in text[start : position + 30])
    return f"    {excerpt}\n    {' ' * (position - start)}^"
