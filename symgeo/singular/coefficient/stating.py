"""From a user's problem to the statement that is proved about it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.algebra.lift import continuous_value
from symgeo.algebra.sizes import MAX_VARIABLES
from symgeo.errors import SymgeoError
from symgeo.reading.expressions import read_expressions
from symgeo.singular.coefficient.certificate import sign_name
from symgeo.singular.coefficient.proof.statement import SIGNS, Statement, constant_symbol
from symgeo.singular.coefficient.witnesses.forms import constants_of
from symgeo.singular.coefficient.witnesses.rewriting import value_at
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
    conditions = [(c, side) for c in (*problem.inequalities, *problem.assumptions) for side in positive_sides(c)]
    statement = Statement(
        problem.generators or problem.function,
        variables,
        None if problem.is_global else tuple(point.values()),
        problem.prior,
        tuple(side for condition, side in conditions if isinstance(condition, sp.Gt | sp.Lt)),
        tuple(side for condition, side in conditions if isinstance(condition, sp.Ge | sp.Le)),
        tuple(read_expressions(tail, problem.symbols, what="the tail")),
        tuple(unknowns),
    )
    statement = _in_plain_symbols(statement).mapped(_without_cases)
    if problem.point is None and not problem.is_global and (centre := _centre_of_quadratic(statement)):
        statement = replace(statement, point=centre)
    _check_point(statement)
    return statement


def _without_cases(formula: sp.Expr) -> sp.Expr:
    """Write each Piecewise and Heaviside with sign(), at which the region can be cut. No value changes."""

    def in_signs(*cases: Any) -> sp.Expr:
        *earlier, (total, otherwise) = cases
        if otherwise is not sp.true:
            raise SymgeoError("A Piecewise has no value where its conditions fail. End it with a case (value, True).")
        for value, condition in reversed(earlier):
            total = value * (share := _indicator(sp.to_nnf(condition, simplify=False))) + total * (1 - share)
        return total

    if not formula.has(sp.Piecewise, sp.Heaviside):
        return formula
    stepless = formula.replace(sp.Heaviside, lambda u, middle: in_signs((0, u < 0), (1, u > 0), (middle, sp.true)))
    return stepless.replace(sp.Piecewise, in_signs)


def _indicator(condition: Any) -> sp.Expr:
    if condition in (sp.true, sp.false):
        return sp.Integer(condition is sp.true)
    if isinstance(condition, sp.And):
        return sp.Mul(*map(_indicator, condition.args))
    if isinstance(condition, sp.Or):
        return 1 - sp.Mul(*(1 - _indicator(part) for part in condition.args))
    if not condition.is_Relational:
        raise SymgeoError(f"Cannot use the condition {condition} in a Piecewise. Write it with inequalities.")
    sign = sp.sign(side := condition.lhs - condition.rhs)
    # SymPy takes the signs of irrational numbers out in floating point.
    if sign.args != (side,) and any(part.is_number and not part.is_Rational for part in sp.preorder_traversal(side)):
        raise SymgeoError(f"Cannot use the condition {condition} in a Piecewise. Solve it for a variable.")
    shares = {-1: (sign**2 - sign) / 2, 0: 1 - sign**2, 1: (sign**2 + sign) / 2}
    return sp.Add(*(share for value, share in shares.items() if condition.func(value, 0)))


def place_of(statement: Statement) -> str:
    if statement.point is None:
        return "its zero set"
    return describe_briefly(statement.variables, statement.point) if any(statement.point) else "the origin"


def _in_plain_symbols(statement: Statement) -> Statement:
    """Keep no more of the symbols' assumptions than a certificate can state, and read ``c >= 0`` or ``c > 1`` as one.

    A variable has none: its sign is among the constraints, and would not survive a change of coordinates.
    """
    plain = {symbol: sp.Symbol(symbol.name) for symbol in (*statement.variables, *statement.unknowns)}
    for c in constants_of(statement):
        gaps = [[side - own for side in statement.constraints if (side - own).is_number] for own in (c, -c)]
        strict = [own in statement.positive or -1 in map(sign_of, gap) for own, gap in zip((c, -c), gaps, strict=True)]
        stated = [*strict, c in statement.nonnegative, -c in statement.nonnegative, True]
        signs = (sign for sign, holds in zip(SIGNS, stated, strict=True) if holds or sign == sign_name(c))
        plain[c] = constant_symbol(c.name, next(signs))
    statement = statement.mapped(lambda formula: formula.xreplace(plain))
    return replace(
        statement,
        variables=tuple(map(plain.get, statement.variables)),
        unknowns=tuple(map(plain.get, statement.unknowns)),
        point=statement.point and tuple(value.xreplace(plain) for value in statement.point),
        nonnegative=tuple(side for side in statement.nonnegative if not _is_implied(side)),
    )


def _is_implied(side: sp.Expr) -> bool:
    return (side.is_Symbol or (-side).is_Symbol) and bool(side.is_nonnegative)


def _centre_of_quadratic(statement: Statement) -> tuple[sp.Expr, ...] | None:
    if not any(value_at(summand, statement.place) for summand in statement.summands):
        return None
    variables, listed = statement.variables, isinstance(statement.function, tuple)
    if not all(degree_bound(summand, frozenset(variables)) <= (1 if listed else 2) for summand in statement.summands):
        return None
    equations = statement.summands if listed else [statement.summands[0].diff(variable) for variable in variables]
    for solution in sp.linsolve([sp.expand(equation) for equation in equations], variables):
        return tuple(value.xreplace(statement.place) for value in solution)
    return None


def _value_at_point(formula: sp.Expr, statement: Statement) -> sp.Expr:
    """Return NaN where there may be a jump: the value there says nothing of the values around."""
    sides = (continuous_value(jump.args[0], statement.place, sign_of) for jump in formula.atoms(sp.sign))
    is_clear = all(side is not None and (side.free_symbols or sign_of(side)) for side in sides)
    return value_at(formula, statement.place) if is_clear else sp.nan


def _check_point(statement: Statement) -> None:
    if statement.point is None:
        return
    for summand in statement.summands:
        value = _value_at_point(summand, statement)
        if symbolic := [power.exp for power in value.atoms(sp.Pow) if power.base == 0]:
            raise SymgeoError(f"K has the exponent {symbolic[0]}. Put in a number: only the prior's may be symbols.")
        # An undefined value may be a removable singularity, which the expansion decides.
        if not value.has(sp.nan) and (value.has(sp.zoo, sp.oo, -sp.oo) or sign_of(value) != 0):
            subject = f"The generator {summand}" if isinstance(statement.function, tuple) else "K"
            raise SymgeoError(
                f"{subject} is {value} at {place_of(statement)}, not 0. Pass a zero of K as at=, or at='global'."
            )
    for side in statement.constraints:
        value = _value_at_point(side, statement)
        if not value.has(sp.nan, sp.zoo) and sign_of(value) == -1:
            raise SymgeoError(
                f"The constraint {side} >= 0 fails at {place_of(statement)}. Choose another point with at=."
            )
