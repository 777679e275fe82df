"""Read the question that `learning_coefficient` and `standard_form` both answer: K, a point, a prior and a region."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import sympy as sp

from symgeo.algebra.constants import strict_sign
from symgeo.algebra.polynomials import to_polynomial
from symgeo.algebra.solver import is_impossible
from symgeo.errors import SymgeoError
from symgeo.functions.table import BY_CLASS, analytic_margin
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
from symgeo.reading.types import ExprLike, MatrixLike
from symgeo.runtime.deadline import suppress_refusal
from symgeo.singular.variables import declared_names, default_variables, evident_constants

LossLike: TypeAlias = ExprLike | Sequence[ExprLike] | MatrixLike
"""K itself; generators whose squares sum to it; or the matrix of a quadratic form."""


@dataclass(frozen=True)
class Problem:
    """What the user asked, in their own symbols.

    `point` is None if it was left out or is global. `constraints` hold a variable, and `assumptions` only constants.
    If K was given as a list, `function` is the sum of the squares of the `generators`.
    """

    function: sp.Expr
    variables: tuple[sp.Symbol, ...]
    point: dict[sp.Symbol, sp.Expr] | None = None
    prior: sp.Expr = sp.S.One
    constraints: tuple[Any, ...] = ()
    assumptions: tuple[Any, ...] = ()
    is_global: bool = False
    generators: tuple[sp.Expr, ...] = ()

    @property
    def inequalities(self) -> tuple[Any, ...]:
        """The constraints, and the declared sign of each variable, which SymPy may already have used."""
        signed = (w if w.is_nonnegative else -w for w in self.variables if w.is_nonnegative or w.is_nonpositive)
        return (*self.constraints, *(sp.Ge(side, 0, evaluate=False) for side in signed))

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        parts = [self.function, self.prior, *self.constraints, *self.assumptions, *(self.point or {}).values()]
        return sorted_symbols([*self.variables, *parts])


def read_problem(
    source: Any, variables: Any, prior: Any, at: Any, constraints: Any, unknowns: Sequence[sp.Symbol] = ()
) -> Problem:
    """Read the user's arguments. The `unknowns` are symbols in K that are neither variables nor constants."""
    names = [*(() if variables is None else declared_names(variables)), *unknowns]
    generators: list[sp.Expr] = []
    if _is_matrix(source):
        function, variables = _quadratic_form(read_matrix(source, names, what="K"), variables)
        names += variables
    elif not is_list(source):
        function = read_expression(source, names, what="K")
    elif generators := read_expressions(source, names, what="K"):
        function = sp.Add(*(generator**2 for generator in generators))
    else:
        raise SymgeoError("The list of generators is empty. Give at least one.")
    names += sorted_symbols(function)
    prior = read_expression(prior, names, what="the prior")
    conditions = read_conditions(() if constraints is None else constraints, [*names, *prior.free_symbols])
    known = tuple(s for s in sorted_symbols([function, prior, *conditions]) if s not in unknowns)
    if variables is None:
        constants = evident_constants(function, prior, at)
        chosen = default_variables(function, tuple(s for s in known if s.name not in constants), at)
    else:
        chosen = read_symbols(variables, known)
    if sp.false in conditions:
        raise SymgeoError("A constraint never holds. Check it, and the assumptions on its symbols.")
    conditions = [kept for condition in conditions for kept in _without_unequal(condition, chosen)]
    on_variables = tuple(condition for condition in conditions if condition.free_symbols & set(chosen))
    assumptions = tuple(condition for condition in conditions if condition not in on_variables)
    _check_constants(sp.Tuple(function, *generators, prior, *on_variables), {*chosen, *unknowns}, assumptions)
    word = at.strip().lower() if isinstance(at, str) else None
    at = [0] * len(chosen) if word == "origin" else None if word == "global" else at
    return Problem(
        function,
        chosen,
        None if at is None else _read_centre(at, chosen, (*known, *chosen)),
        prior,
        on_variables,
        assumptions,
        word == "global",
        tuple(generators),
    )


def _check_constants(formulas: sp.Basic, varying: set[sp.Symbol], assumptions: Sequence[Any]) -> None:
    """Refuse a term such as sqrt(c) if no allowed value of the constants makes it real."""
    if formulas.free_symbols <= varying:
        return
    terms = sp.preorder_traversal(formulas)
    for term in terms:
        if isinstance(term, sp.Piecewise):
            terms.skip()  # A case has to be real only where it applies.
        is_cut = len(term.args) == 1 and term.func in BY_CLASS and BY_CLASS[term.func].outside
        margin = term.base if term.is_Pow and not term.exp.is_integer else analytic_margin(term) if is_cut else None
        is_constant = margin is not None and margin.free_symbols and margin.free_symbols.isdisjoint(varying)
        if is_constant and _is_negative(margin, assumptions):
            raise SymgeoError(f"{term} is not real for any allowed value of its constants. Check the constraints.")


def _is_negative(constant: sp.Expr, assumptions: Sequence[Any]) -> bool:
    """Tell whether the declared signs of the symbols and the polynomial assumptions rule out ``constant >= 0``."""
    symbols = sorted_symbols([constant, *assumptions])
    sides = [
        (constant, ">="),
        *((c, ">" if c.is_positive else ">=") for s in symbols for c in (s, -s) if c.is_nonnegative),
    ]
    inequalities = (c for c in assumptions if hasattr(c, "gts"))
    sides += [(side, ">" if c.rel_op in ("<", ">") else ">=") for c in inequalities for side in positive_sides(c)]
    conditions = []
    for side, relation in sides:
        with suppress_refusal():
            conditions.append((to_polynomial(sp.Mul(*side.as_numer_denom()), symbols), relation))
    return strict_sign(constant) == -1 or is_impossible(conditions)


def _without_unequal(condition: Any, variables: Sequence[sp.Symbol]) -> list[Any]:
    """``u != 0`` seldom leaves out any volume, but with a kink or a jump it can."""
    if not isinstance(condition, sp.Ne):
        return [condition]
    gap = condition.lhs - condition.rhs
    return [] if _is_nowhere_flat(gap, variables) else [sp.Gt(gap**2, 0, evaluate=False)]


def _is_nowhere_flat(term: sp.Expr, variables: Sequence[sp.Symbol]) -> bool:
    """Tell whether a term is shown to be constant on no open set, unless it is so everywhere."""
    varying = [part for part in term.args if part.has(*variables)]
    keeps_slope = term.is_Add or term.is_Mul or term.is_Pow or analytic_margin(term) is not None
    if len(varying) == 1 and keeps_slope and not isinstance(term, sp.sign):
        return _is_nowhere_flat(varying[0], variables)
    calls = (call for call in term.atoms(sp.Function, sp.Max, sp.Min) if call.has(*variables))
    exponents = (power.exp for power in term.atoms(sp.Pow) if power.base.has(*variables))
    is_entire = all(analytic_margin(call) == 1 for call in calls) and all(e.is_Integer and e > 0 for e in exponents)
    return is_entire or bool(term.is_rational_function(*variables))


def _is_matrix(source: Any) -> bool:
    if isinstance(source, str):
        return re.match(r"\s*(Matrix\s*\()?\s*\[\s*\[", source) is not None
    if len(getattr(source, "shape", ())) == 2:
        return bool(source.shape[1] > 1 or source.shape[0] == 1)
    return isinstance(source, list | tuple) and any(not isinstance(row, str) and is_list(row) for row in source)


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


def positive_sides(condition: Any) -> list[sp.Expr]:
    """Return expressions that are all positive where an inequality holds, apart from a set of no volume."""
    if not isinstance(condition, sp.Ge | sp.Gt | sp.Le | sp.Lt):
        raise SymgeoError(
            f"Cannot use {condition} as a constraint: give inequalities that must all hold. "
            "Solve an equation for one variable and substitute it; treat the cases of an 'or' one at a time."
        )
    if condition.gts is sp.oo or condition.lts is -sp.oo:
        return []
    return _without_absolute_values(condition.gts - condition.lts)


def _without_absolute_values(side: sp.Expr) -> list[sp.Expr]:
    """Write ``c - |u| > 0`` as two inequalities."""
    for term in sp.Add.make_args(side):
        coefficient, factor = term.as_coeff_Mul()
        if coefficient < 0 and isinstance(factor, sp.Abs):
            cases = (side - term + sign * coefficient * factor.args[0] for sign in (1, -1))
            return [each for case in cases for each in _without_absolute_values(case)]
    return [side]


def describe_briefly(variables: Sequence[sp.Symbol], values: Sequence[sp.Expr]) -> str:
    pairs = [
        f"{variable} = {value}" for variable, value in zip(variables, values, strict=True) if value or len(values) < 9
    ]
    return ", ".join(pairs) + (", the others 0" if len(pairs) < len(values) else "")
