"""From a user's problem to the statement that is proved about it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.errors import SymgeoError
from symgeo.reading.expressions import read_expressions
from symgeo.singular.coefficient.proof.statement import MAX_VARIABLES, Statement
from symgeo.singular.problem import Problem, describe_briefly, positive_sides
from symgeo.singular.variables import degree_bound


def statement_of(problem: Problem, tail: Any = (), unknowns: Sequence[sp.Symbol] = ()) -> Statement:
    """Fill in the point, and check that K vanishes there."""
    if unevaluated := sp.Tuple(problem.function, problem.prior).atoms(
        sp.Sum, sp.Integral, sp.Product, sp.Derivative, sp.Limit
    ):
        raise SymgeoError(f"Cannot expand {unevaluated.pop()}. Work it out first, for example with .doit().")
    variables = problem.variables
    if not 0 < len(variables) <= MAX_VARIABLES:
        raise SymgeoError(f"K has {len(variables)} variables. Give from 1 to {MAX_VARIABLES}.")
    point = problem.point or dict.fromkeys(variables, sp.S.Zero)
    statement = Statement(
        problem.generators or problem.function,
        variables,
        None if problem.is_global else tuple(point.values()),
        problem.prior,
        tuple(side for c in (*problem.inequalities, *problem.assumptions) for side in positive_sides(c)),
        tuple(read_expressions(tail, problem.symbols, what="the tail")),
        tuple(unknowns),
    )
    statement = _with_signed_constants(statement)
    if problem.point is None and not problem.is_global and (centre := _centre_of_quadratic(statement)):
        statement = replace(statement, point=centre)
    _check_point(statement)
    return statement


def place_of(statement: Statement) -> str:
    if statement.point is None:
        return "its zero set"
    return describe_briefly(statement.variables, statement.point) if any(statement.point) else "the origin"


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
        point=statement.point and tuple(value.xreplace(signed) for value in statement.point),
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
                f"{subject} is {value} at {place_of(statement)}, not 0. Pass a zero of K as at=, or at='global'."
            )
    for side in statement.constraints:
        value = statement.at_point(side)
        if not value.has(sp.nan, sp.zoo) and sign_of(value) == -1:
            raise SymgeoError(
                f"The constraint {side} >= 0 fails at {place_of(statement)}. Choose another point with at=."
            )
