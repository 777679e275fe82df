"""Read the arguments of `standard_form`."""

import re
from dataclasses import dataclass
from typing import Any

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.reading.expressions import (
    is_list,
    read_conditions,
    read_expression,
    read_expressions,
    read_matrix,
    read_point,
    read_symbols,
    sorted_symbols,
)
from symgeo.singular.charts.blow_up import MAX_VARIABLES
from symgeo.singular.variables import declared_names, default_variables


@dataclass(frozen=True)
class Request:
    """What the user asked for, in their own symbols. ``point`` is None if it was left out or is global."""

    function: sp.Expr
    variables: tuple[sp.Symbol, ...]
    point: dict[sp.Symbol, sp.Expr] | None = None
    prior: sp.Expr = sp.S.One
    constraints: tuple[Any, ...] = ()
    assumptions: tuple[Any, ...] = ()
    is_global: bool = False

    @property
    def inequalities(self) -> tuple[Any, ...]:
        """The constraints, and the declared sign of each variable, which SymPy may already have used."""
        signed = (w if w.is_nonnegative else -w for w in self.variables if w.is_nonnegative or w.is_nonpositive)
        return (*self.constraints, *(sp.Ge(side, 0, evaluate=False) for side in signed))

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        parts = [self.function, self.prior, *self.constraints, *self.assumptions, *(self.point or {}).values()]
        return sorted_symbols([*self.variables, *parts])


def read_request(source: Any, variables: Any, prior: Any, at: Any, constraints: Any) -> Request:
    names = () if variables is None else declared_names(variables)
    constraints, word = () if constraints is None else constraints, at.strip().lower() if isinstance(at, str) else None
    if _is_matrix(source):
        function, chosen = _quadratic_form(read_matrix(source, names, what="K"), variables)
    else:
        function = _read_function(source, names)
        known = sorted_symbols(function)
        if variables is None:
            others = [read_expression(prior, known, what="the prior"), *read_conditions(constraints, known)]
            chosen = default_variables(function, sorted_symbols([function, *others]), at)
        else:
            chosen = read_symbols(variables, known)
    if len(chosen) > MAX_VARIABLES:
        raise SymgeoError(
            f"K has {len(chosen)} variables, and the limit is {MAX_VARIABLES}. Call learning_coefficient."
        )
    function = read_expression(function, chosen, what="K") if set(chosen) - function.free_symbols else function
    if not function.free_symbols & set(chosen):
        raise SymgeoError(f"K = {function} depends on no variable. Check K, and variables= if you gave it.")
    symbols = sorted_symbols([function, *chosen])
    at, is_global = [0] * len(chosen) if word == "origin" else at, word == "global"
    conditions = [c for c in read_conditions(constraints, symbols) if not isinstance(c, sp.Ne)]
    on_variables = tuple(condition for condition in conditions if condition.free_symbols & set(chosen))
    if sp.false in conditions:
        raise SymgeoError("A constraint never holds. Check it, and the assumptions on its symbols.")
    return Request(
        function,
        chosen,
        None if at is None or is_global else _read_centre(at, chosen, symbols),
        read_expression(prior, symbols, what="the prior"),
        on_variables,
        tuple(condition for condition in conditions if condition not in on_variables),
        is_global,
    )


def _is_matrix(source: Any) -> bool:
    if isinstance(source, str):
        return re.match(r"\s*(Matrix\s*\()?\s*\[\s*\[", source) is not None
    if len(getattr(source, "shape", ())) == 2:
        return bool(source.shape[1] > 1 or source.shape[0] == 1)
    return isinstance(source, list | tuple) and any(not isinstance(row, str) and is_list(row) for row in source)


def _read_function(source: Any, names: Any) -> sp.Expr:
    if not is_list(source):
        return read_expression(source, names, what="K")
    squares = [generator**2 for generator in read_expressions(source, names, what="the generators")]
    return read_expression(sp.Add(*squares), what="the generators")


def _quadratic_form(matrix: sp.Matrix, variables: Any) -> tuple[sp.Expr, tuple[sp.Symbol, ...]]:
    size = matrix.rows
    if not matrix.is_square:
        raise SymgeoError(f"The matrix is {size} x {matrix.cols}. Give a square one, or a flat list of generators.")
    chosen = sp.symbols(f"w1:{size + 1}") if variables is None else read_symbols(variables)
    if len(chosen) != size or {s.name for s in chosen} & {s.name for s in matrix.free_symbols}:
        raise SymgeoError(f"Name {size} variables with variables=, one for each row, and none that is in the matrix.")
    terms = []
    for i in range(size):
        terms.append(matrix[i, i] * chosen[i] ** 2)
        for j in range(i):
            if matrix[i, j] != matrix[j, i] and sp.simplify(matrix[i, j] - matrix[j, i]) != 0:
                raise SymgeoError(
                    f"The matrix is not symmetric: entry ({i}, {j}) is {matrix[i, j]} and entry ({j}, {i}) is "
                    f"{matrix[j, i]}. Give (A + A.T)/2."
                )
            terms.append(2 * matrix[i, j] * chosen[i] * chosen[j])
    return sp.Add(*terms), chosen


def _read_centre(at: Any, variables: tuple[sp.Symbol, ...], known: tuple[sp.Symbol, ...]) -> dict[sp.Symbol, sp.Expr]:
    point = read_point(at, variables, symbolic=True)
    point = {variable: read_expression(value, known, what="at") for variable, value in point.items()}
    if set(sorted_symbols(point.values())) & set(variables):
        raise SymgeoError("The values in at= hold a variable of K. Give numbers, or constants, or 'global'.")
    return point
