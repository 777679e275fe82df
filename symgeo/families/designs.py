"""Read a design: the values of a model's covariates, row by row."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from operator import itemgetter
from typing import Any

import numpy as np
import sympy as sp
from flint import fmpq

from symgeo.algebra.simplex import maximise
from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.families.family import Family
from symgeo.families.narrowing import bounds_on
from symgeo.reading.expressions import read_expression
from symgeo.simplify.domain import Domain, Point

Design = list[tuple[Point, int]]
"""The distinct rows, each with the number of times that it occurs."""

_MAX_CELLS = 2_000_000
_MAX_COMPARED = 200
_DATE = re.compile(r"[0-9]+[-/][0-9]+[-/][0-9]+|[0-9]{4}-[0-9]{2}")


def read_design(family: Family, source: Any, point: Point) -> Design:
    """Read a column for each covariate that has no value in the point, and check each row against the domain."""
    covariates = [symbol for symbol in family.covariates if symbol not in point]
    if not covariates:
        raise SymgeoError("design= needs covariates that have no value yet. Name them in Model, with covariates=.")
    columns = _columns(family, source, [symbol.name for symbol in covariates])
    if {column.shape for column in columns} != {(columns[0].size,)} or not columns[0].size:
        raise SymgeoError("Give design= one column for each covariate, all of one length, and at least one row.")
    if columns[0].size * len(columns) > _MAX_CELLS:
        raise SymgeoError(
            f"The design has more than {_MAX_CELLS:,} values. Only fisher, amari_chentsov and connection may be added "
            "up over parts of it."
        )
    try:
        counts = Counter(zip(*(column.tolist() for column in columns), strict=True))
    except TypeError:
        raise SymgeoError("The design has a list where a number is needed. Give rows of equal length.") from None
    exact = {cell: _value(family, cell) for cell in {cell for row in counts for cell in row}}
    design = [(dict(zip(covariates, map(exact.get, row), strict=True)), count) for row, count in counts.items()]
    rest = family.domain.fixed(point)
    limits = Domain(tuple(pair for pair in rest.ranges if pair[0] in covariates), rest.positive)
    for row, _ in design:
        if (violated := limits.violation(row)) is not None:
            raise SymgeoError(
                f"The row {describe_point(row)} of the design is outside the model's domain, which needs {violated}. "
                "Check the design, and the point."
            )
        family.check_point(point | {symbol: value for symbol, value in row.items() if value.is_number})
    _check_compatible(rest, [row for row, _ in design])
    return design


def _check_compatible(domain: Domain, rows: list[Point]) -> None:
    """Raise an error if no value of the symbols that are left meets the constraints in every row."""
    shared = [e for e in domain.positive if not e.free_symbols <= rows[0].keys()]
    if not any(e.has(*rows[0]) for e in shared):
        return
    if len(rows) > _MAX_COMPARED:  # the rows that are extreme in a covariate constrain the most
        numeric = [row for row in rows if all(value.is_number for value in row.values())] or rows[:1]
        extremes = [pick(numeric, key=itemgetter(t)) for t in rows[0] for pick in (min, max)]
        rows = [*extremes, *rows[:: len(rows) // _MAX_COMPARED]]
    free = Domain(tuple(pair for pair in domain.ranges if pair[0] not in rows[0]))
    needed = [*shared, *(gap for symbol, span in free.ranges for gap in bounds_on(symbol, span))]
    if _contradict(list(dict.fromkeys(e.xreplace(row) for e in needed for row in rows)), free):
        listing = " and ".join(f"{e} > 0" for e in shared)[:200]
        raise SymgeoError(f"No values of the parameters give {listing} in every row. Check the design.")


def _contradict(positive: list[sp.Expr], domain: Domain) -> bool:
    """Tell whether some positive multiples of the expressions add up to a number that is not positive."""
    forms: list[dict[sp.Expr, fmpq]] = []
    for expr in (e for e in positive if e.free_symbols and not e.has(sp.nan, sp.zoo)):
        form: dict[sp.Expr, fmpq] = defaultdict(fmpq)
        forms.append(form)
        for term in sp.Add.make_args(sp.expand_mul(expr)):
            number, rest = term.as_independent(*term.free_symbols, as_Add=False) if term.free_symbols else (term, 1)
            if not number.is_Rational and not number.is_real:
                return False
            exact = number if number.is_Rational else sp.Rational(float(number))
            form[sp.S(rest)] += fmpq(exact.p, exact.q)
    unknowns = {rest for form in forms for rest in form}
    if not forms or len(unknowns) > _MAX_COMPARED:
        return False
    # A term that is known to be positive may be left over with a negative weight. Any other must cancel.
    sides = [(rest, side) for rest in unknowns for side in ((1,) if domain.strict_sign(rest) == 1 else (1, -1))]
    matrix = [[side * form[rest] for form in forms] for rest, side in sides]
    return maximise([1] * len(forms), matrix, [0] * len(matrix)) is None


def _columns(family: Family, source: Any, names: list[str]) -> list[np.ndarray]:
    headings = list(getattr(source, "columns", getattr(getattr(source, "dtype", None), "names", None) or ()))
    if headings != list(range(len(headings))):  # a frame made from an array has the headings 0, 1, ...
        source = {name: source[name] for name in headings}
    if not isinstance(source, Mapping):
        table = np.array(source, dtype=object)
        if table.shape[1:] != (len(names),) and not (table.ndim == len(names) == 1):
            raise SymgeoError(f"The design has shape {table.shape}. Give rows with a value for {', '.join(names)}.")
        return list(table.reshape(-1, len(names)).T)
    given = {str(name): column for name, column in family.layout.unpack(source).items()}
    if missing := [name for name in names if name not in given]:
        raise SymgeoError(f"The design has no column {', '.join(missing)}. Give one for each covariate.")
    return [np.array(given[name], dtype=object) for name in names]


def _value(family: Family, cell: Any) -> sp.Expr:
    if isinstance(cell, str) and _DATE.fullmatch(cell):
        raise SymgeoError(f"The design holds the date {cell}. Convert dates to numbers, in a unit of your choice.")
    value = read_expression(int(cell) if isinstance(cell, bool | np.bool_) else cell, what="a value of the design")
    if value.is_infinite or {s.name for s in value.free_symbols} & {s.name for s in family.symbols}:
        raise SymgeoError(f"Cannot use {value} in the design. Give finite numbers, or symbols that the model lacks.")
    return value
