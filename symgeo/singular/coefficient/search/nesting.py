"""Undo a change of coordinates that is still visible, as in ``(x + y^2)^2 * (y - x)^4``."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache

import sympy as sp
from flint import fmpq, fmpq_mat, fmpq_mpoly

from symgeo.algebra.implicit import independent_columns
from symgeo.algebra.lift import Lift
from symgeo.algebra.polynomials import constant_term, exponents, monic, ring, variables_of
from symgeo.algebra.sizes import TooLarge
from symgeo.singular.coefficient.proof.statement import Statement
from symgeo.singular.coefficient.witnesses.rewriting import is_multiplied_out, is_term

_CANDIDATES_PER_VARIABLE = 10


def inner_coordinates(statement: Statement) -> Iterator[tuple[str, ...]]:
    """Propose polynomials in K as the coordinates, unless they are the variables themselves."""
    size = len(statement.variables)
    lift = Lift(statement.variables, statement.point or (sp.S.Zero,) * size, 1)
    with suppress(TooLarge):
        arguments = _arguments_of_functions(statement, lift)
        if 0 < len(arguments) < size and len(_independent(arguments)) == len(arguments):
            yield from _as_coordinates(arguments, size)
    with suppress(TooLarge):
        yield from _as_coordinates(_innermost_sums(statement, lift)[: _CANDIDATES_PER_VARIABLE * size], size)


def _arguments_of_functions(statement: Statement, lift: Lift) -> list[fmpq_mpoly]:
    """Return the largest polynomials of which an analytic K is a function, such as the logits of a network."""
    variables, found = set(statement.variables), {}
    if not sp.Tuple(*statement.summands).has(sp.Function):
        return []
    pending = list(statement.summands)
    while pending:
        expression = pending.pop()
        if not is_multiplied_out(expression, variables):
            pending += expression.args
        elif not (poly := lift.polynomial(expression)).is_constant():
            # The scale is kept, since series do not know how exp(x) and exp(-x) are related.
            found[str(_centred(poly))] = poly - constant_term(poly)
    return list(found.values())


def _innermost_sums(statement: Statement, lift: Lift) -> list[fmpq_mpoly]:
    """Rank the sums of monomials in K: those that stand alone and occur most come first."""
    polys: dict[str, fmpq_mpoly] = {}
    counts = Counter[tuple[bool, str]]()

    @cache
    def read(expression: sp.Expr) -> tuple[list[tuple[bool, str]], list[sp.Expr]]:
        terms, others = sp.sift(sp.Add.make_args(expression), lambda term: is_term(term, lift.varying), binary=True)
        flat = _centred(lift.polynomial(sp.Add(*terms)))
        found = [(bool(others), flat)] if flat else []
        if flat and exponents(flat).sum(axis=1).min() > 1:
            # These monomials are no part of a coordinate, so their variables have been left as they were.
            found = [(False, flat.context().gen(i)) for i in variables_of(flat)]
        polys.update((str(poly), poly) for _, poly in found)
        arguments = [argument for term in others for argument in term.args if not argument.is_number]
        return [(is_mixed, str(poly)) for is_mixed, poly in found], arguments

    pending = list(statement.summands)
    while pending:
        keys, arguments = read(pending.pop())
        counts.update(keys)
        pending += arguments
    return [polys[text] for _, text in sorted(counts, key=lambda key: (key[0], -counts[key], len(key[1]), key[1]))]


def _centred(poly: fmpq_mpoly) -> fmpq_mpoly:
    poly = poly - constant_term(poly)
    return poly and monic(poly)


def _gradient(poly: fmpq_mpoly) -> dict[int, fmpq]:
    return {i: slope for i in variables_of(poly) if (slope := constant_term(poly.derivative(i)))}


def _independent(polys: Sequence[fmpq_mpoly]) -> list[fmpq_mpoly]:
    """Return the first polynomials whose gradients at the origin are independent."""
    slopes = fmpq_mat(polys[0].context().nvars(), len(polys))
    for j, poly in enumerate(polys):
        for i, slope in _gradient(poly).items():
            slopes[i, j] = slope
    return [polys[j] for j in independent_columns(slopes)]


def _as_coordinates(candidates: list[fmpq_mpoly], size: int) -> Iterator[tuple[str, ...]]:
    chosen = _independent([*candidates, *ring(size).gens()])
    if any(len(poly) > 1 for poly in chosen):
        # Where it can, each new coordinate takes the place of a variable that it contains, and so its name.
        places: dict[int, str] = {}
        for poly in sorted(chosen, key=len):
            places[next(i for i in (*_gradient(poly), *range(size)) if i not in places)] = str(poly)
        yield tuple(places[i] for i in range(size))
