"""What a statement holds. The answers steer the search and word the messages."""

import sympy as sp

from symgeo.singular.coefficient.proof.statement import Statement


def formulas_of(statement: Statement) -> sp.Tuple:
    s = statement
    return sp.Tuple(*s.summands, s.prior, *s.constraints, *s.tail, *(s.point or ()))


def constants_of(statement: Statement) -> tuple[sp.Symbol, ...]:
    return tuple(sorted(formulas_of(statement).free_symbols - {*statement.variables, *statement.unknowns}, key=str))


def has_rational_point(statement: Statement) -> bool:
    return all(value.is_Rational for value in statement.point or ())
