"""Undo a change of coordinates that is still visible, as in ``(x + y^2)^2 * (y - x)^4``."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import sympy as sp
from flint import fmpq_mat, fmpq_mpoly

from symgeo.algebra.implicit import independent_columns, polynomial_inverse, pull_back
from symgeo.algebra.polynomials import ring, substitute, to_expression, to_polynomial
from symgeo.singular.coefficient.proof.blow_ups import read_images
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.proof.steps import InvalidStep, require

_MAX_VARIABLES = 24


def _is_term(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> bool:
    """Tell whether an expression is a rational multiple of a monomial."""
    if not isinstance(expression, sp.Expr):
        return False
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(expression) if not factor.is_Rational)
    return all(base in variables and exponent.is_Integer and exponent > 0 for base, exponent in powers)


def _flat_part(expression: sp.Expr, statement: Statement) -> tuple[fmpq_mpoly, list[sp.Expr]]:
    """Return the sum of the monomials in a sum, in coordinates about the point, and its other terms."""
    variables, terms = statement.variables, sp.Add.make_args(expression)
    flat = to_polynomial(sp.Add(*(term for term in terms if _is_term(term, variables))), variables)
    moved = {
        i: to_polynomial(variables[i] + value, variables) for i, value in enumerate(statement.point or ()) if value
    }
    return substitute(flat, moved), [term for term in terms if not _is_term(term, variables)]


def inner_coordinates(statement: Statement) -> tuple[str, ...]:
    """Propose as coordinates the innermost polynomials of K that occur most, or nothing if those are the variables."""
    size, counts = len(statement.variables), Counter[tuple[bool, str]]()
    if size > _MAX_VARIABLES:
        return ()
    pending, origin = list(statement.summands), [0] * size
    while pending:
        flat, others = _flat_part(pending.pop(), statement)
        pending += [argument for term in others for argument in term.args if argument.free_symbols]
        if flat := flat - flat(*origin):
            counts[bool(others), str(flat / flat.leading_coefficient())] += 1
    ranked = sorted(counts, key=lambda key: (key[0], -counts[key], len(key[1]), key[1]))
    candidates = [*(fmpq_mpoly(text, ring(size)) for _, text in ranked[: 10 * size]), *ring(size).gens()]
    slopes = fmpq_mat([[candidate.derivative(i)(*origin) for candidate in candidates] for i in range(size)])
    chosen = [candidates[j] for j in independent_columns(slopes)]
    if all(len(candidate) == 1 for candidate in chosen):
        return ()
    # Where it can, each new coordinate takes the place of a variable that it contains, and so its name.
    places: dict[int, str] = {}
    for candidate in sorted(chosen, key=len):
        vacant = [i for i in range(size) if i not in places]
        places[next((i for i in vacant if candidate.derivative(i)(*origin)), vacant[0])] = str(candidate)
    return tuple(places[i] for i in range(size))


def in_inner_coordinates(statement: Statement, texts: tuple[str, ...]) -> Statement:
    """Return the statement in which the given polynomials, about the point, are the variables."""
    variables = statement.variables
    inner = read_images(texts, list(range(len(variables))), len(variables))
    inverse = polynomial_inverse(inner)
    require(inverse or statement.point is not None, "the change of coordinates is global")

    def rewrite(expression: sp.Expr) -> sp.Expr:
        if expression.free_symbols.isdisjoint(variables):
            return expression
        flat, others = _flat_part(expression, statement)
        outer = substitute(flat, dict(enumerate(inverse))) if inverse else pull_back(flat, inner)
        if outer is None:
            raise InvalidStep("the problem is no polynomial in the new coordinates")
        require(len(outer) <= 4 * len(flat) + 30, "the new coordinates keep the problem short")
        require(all(term.is_Mul or term.is_Pow or term.is_Function or term.is_Atom for term in others), "it is plain")
        return sp.Add(
            to_expression(outer, variables), *(t.func(*map(rewrite, t.args)) if t.args else t for t in others)
        )

    summands = tuple(map(rewrite, statement.summands))
    return replace(
        statement,
        function=summands if isinstance(statement.function, tuple) else summands[0],
        point=statement.point and (sp.S.Zero,) * len(variables),
        prior=rewrite(statement.prior),
        constraints=tuple(map(rewrite, statement.constraints)),
        tail=tuple(map(rewrite, statement.tail)),
    )
