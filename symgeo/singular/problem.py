"""The question that a user asks, read and checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.errors import SymgeoError
from symgeo.reading.expressions import (
    is_list,
    read_conditions,
    read_expression,
    read_expressions,
    read_point,
    read_symbols,
    sorted_symbols,
)
from symgeo.singular.variables import declared_names, default_variables, degree_bound

MAX_VARIABLES = 1000


@dataclass(frozen=True)
class Statement:
    """K, or generators whose squares sum to K; a point, or None for the whole zero set; and a weighted region.

    The region is where every constraint is positive. With a `tail`, the true K is only known to lie between the
    given one and that plus the squares of the tail. The `unknowns` stand for arbitrary analytic functions.
    """

    function: sp.Expr | tuple[sp.Expr, ...]
    variables: tuple[sp.Symbol, ...]
    point: tuple[sp.Expr, ...] | None
    prior: sp.Expr
    constraints: tuple[sp.Expr, ...]
    tail: tuple[sp.Expr, ...] = ()
    unknowns: tuple[sp.Symbol, ...] = ()

    @property
    def summands(self) -> tuple[sp.Expr, ...]:
        return self.function if isinstance(self.function, tuple) else (self.function,)

    @property
    def constants(self) -> tuple[sp.Symbol, ...]:
        symbols = sorted_symbols([*self.summands, self.prior, *self.constraints, *self.tail])
        return tuple(symbol for symbol in symbols if symbol not in {*self.variables, *self.unknowns})

    @property
    def is_rational(self) -> bool:
        return all(value.is_Rational for value in self.point or ())

    def at_point(self, expression: sp.Expr) -> sp.Expr:
        return expression.xreplace(dict(zip(self.variables, self.point or (), strict=False)))

    def place(self) -> str:
        if self.point is None:
            return "its zero set"
        return describe_briefly(self.variables, self.point) if any(self.point) else "the origin"


def describe_briefly(variables: Sequence[sp.Symbol], values: Sequence[sp.Expr]) -> str:
    pairs = [
        f"{variable} = {value}" for variable, value in zip(variables, values, strict=True) if value or len(values) < 9
    ]
    return ", ".join(pairs) + (", the others 0" if len(pairs) < len(values) else "")


def read_statement(
    function: Any, variables: Any, prior: Any, at: Any, constraints: Any, tail: Any = (), unknowns: Any = ()
) -> Statement:
    """Read the arguments of `learning_coefficient`, and check that K vanishes at the point."""
    names = [*(() if variables is None else declared_names(variables)), *unknowns]
    summands = read_expressions(function, names, what="K")
    if not summands:
        raise SymgeoError("The list of generators is empty. Give at least one.")
    known = sorted_symbols(summands)
    prior = read_expression(prior, [*names, *known], what="the prior")
    conditions = read_conditions(() if constraints is None else constraints, [*names, *known, *prior.free_symbols])
    known = tuple(s for s in sorted_symbols([*summands, prior, *conditions]) if s not in unknowns)
    if variables is None:
        symbols = default_variables(sp.Add(*(g**2 for g in summands)) if is_list(function) else summands[0], known, at)
    else:
        symbols = read_symbols(variables, known)
    for summand in (*summands, prior):
        if unevaluated := summand.atoms(sp.Sum, sp.Integral, sp.Product, sp.Derivative, sp.Limit):
            raise SymgeoError(f"Cannot expand {unevaluated.pop()}. Work it out first, for example with .doit().")
    if not 0 < len(symbols) <= MAX_VARIABLES:
        raise SymgeoError(f"K has {len(symbols)} variables. Give from 1 to {MAX_VARIABLES}.")
    sides = [side for condition in conditions for side in positive_sides(condition)]
    # SymPy has already used the sign of a symbol that was declared with one, so the region must respect it.
    sides += [s if s.is_nonnegative else -s for s in symbols if s.is_nonnegative or s.is_nonpositive]
    statement = Statement(
        tuple(summands) if is_list(function) else summands[0],
        symbols,
        _read_place(at, symbols),
        prior,
        tuple(sides),
        tuple(read_expressions(tail, [*symbols, *known], what="the tail")),
        tuple(unknowns),
    )
    statement = _with_signed_constants(statement)
    if at is None and (centre := _centre_of_quadratic(statement)):
        statement = replace(statement, point=centre)
    _check_point(statement)
    return statement


def _read_place(at: Any, symbols: tuple[sp.Symbol, ...]) -> tuple[sp.Expr, ...] | None:
    word = at.strip().lower() if isinstance(at, str) else None
    if word == "global":
        return None
    if at is None or word == "origin":
        return (sp.S.Zero,) * len(symbols)
    return tuple(read_point(at, symbols).values())


def positive_sides(condition: Any) -> list[sp.Expr]:
    """Return expressions that are all positive where an inequality holds, apart from a set of no volume."""
    if isinstance(condition, sp.Ne):
        return []
    if condition is sp.false:
        raise SymgeoError("A constraint can never hold. Check the inequalities.")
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


def _with_signed_constants(statement: Statement) -> Statement:
    """Read a constraint such as ``c > 0`` on a symbolic constant as a fact about it."""
    signed = {}
    for constant in statement.constants:
        for side, sign in ((constant, "positive"), (-constant, "negative")):
            if side in statement.constraints:
                signed[constant] = sp.Symbol(constant.name, **{sign: True})
    if not signed:
        return statement
    summands = tuple(summand.xreplace(signed) for summand in statement.summands)
    return replace(
        statement,
        function=summands if isinstance(statement.function, tuple) else summands[0],
        prior=statement.prior.xreplace(signed),
        constraints=tuple(side.xreplace(signed) for side in statement.constraints),
        tail=tuple(term.xreplace(signed) for term in statement.tail),
    )


def _centre_of_quadratic(statement: Statement) -> tuple[sp.Expr, ...] | None:
    if not any(map(statement.at_point, statement.summands)):
        return None
    variables, listed = statement.variables, isinstance(statement.function, tuple)
    if not all(degree_bound(summand, frozenset(variables)) <= (1 if listed else 2) for summand in statement.summands):
        return None
    equations = statement.summands if listed else [statement.summands[0].diff(variable) for variable in variables]
    for solution in sp.linsolve([sp.expand(equation) for equation in equations], variables):
        return tuple(statement.at_point(value) for value in solution)
    return None


def _check_point(statement: Statement) -> None:
    if statement.point is None:
        return
    for summand in statement.summands:
        value = statement.at_point(summand)
        # An undefined value may be a removable singularity, which the expansion decides.
        if not value.has(sp.nan) and (value.has(sp.zoo, sp.oo, -sp.oo) or sign_of(value) != 0):
            subject = f"The generator {summand}" if isinstance(statement.function, tuple) else "K"
            raise SymgeoError(
                f"{subject} is {value} at {statement.place()}, not 0. Pass a zero of K as at=, or at='global'."
            )
    for side in statement.constraints:
        value = statement.at_point(side)
        if not value.has(sp.nan, sp.zoo) and sign_of(value) == -1:
            raise SymgeoError(
                f"The constraint {side} >= 0 fails at {statement.place()}. Choose another point with at=."
            )
