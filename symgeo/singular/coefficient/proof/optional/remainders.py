"""The rules that bring in functions: implicit ones, and the unknown remainders of series."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from flint import fmpq_mat, fmpq_mpoly

from symgeo.algebra.implicit import solve_to_order
from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import (
    TooLarge,
    add_all,
    digits,
    exponents,
    ring,
    substitute,
    variables_of,
    widen,
    without_multiples,
)
from symgeo.singular.coefficient.proof.blow_ups import tie
from symgeo.singular.coefficient.proof.node import FREE, FUNCTION, MAX_NODE_TERMS, MAX_ORDER, NEAR, Node, Variable
from symgeo.singular.coefficient.proof.steps import Outcome, read_index, read_integers, require
from symgeo.singular.coefficient.witnesses.terms import high_terms

_MAX_DEPTH = 1000
_MAX_REMAINDERS, _MAX_CUTS = 200, 60


def level_coordinate(node: Node, equation: Any, index: Any) -> Outcome:
    """Take an equation as a NEAR coordinate. The coordinate that it replaces stays on, as an implicit function."""
    poly, x = node.equations[read_index(equation, len(node.equations))], read_index(index, node.size)
    require(node.variables[x].kind == FREE and not node.of_kind(FUNCTION), "there is no implicit function yet")
    require(node.is_unit(poly.derivative(x)), "the derivative is a unit")
    node, size = node.with_divisors_as_parts([x]), node.size + 1
    variables = [v._replace(tied=v.is_coordinate and i in variables_of(poly)) for i, v in enumerate(node.variables)]
    variables[x] = Variable(FUNCTION)
    node = node.mapped(lambda p: widen(p, size), [*variables, Variable(NEAR, tied=True)])
    poly, level = widen(poly, size), node.ring.gen(size - 1)
    expanded = node.mapped(lambda p: add_all([digit * level**k for k, digit in enumerate(digits(p, poly))]))
    return Outcome([replace(expanded, equations=node.equations, nonzeros=node.nonzeros, relations=(poly - level,))])


def solve_regular(node: Node, rows: Any, columns: Any, order: Any) -> Outcome:
    """Take generators with independent linear terms as coordinates, and eliminate `columns` from the others.

    The implicit function theorem gives a solution, which is found to `order`. By Hadamard's lemma the error lies in the
    ideal of the residuals, so each other generator gains unknown multiples of their monomials.
    """
    require(node.parts and not node.relations, "there is a part, and no implicit function yet")
    part, others = node.parts[0], replace(node, parts=node.parts[1:])
    chosen, pivots = read_integers(rows, 0, len(part.generators)), read_integers(columns, 0, node.size)
    require(len(chosen) == len(pivots) > 0, "there is a coordinate for each generator")
    elsewhere = {i for poly in others.polynomials() for i in variables_of(poly)}
    plain = all(node.variables[i].kind == NEAR and not node.variables[i].is_divisor for i in pivots)
    require(plain and not elsewhere.intersection(pivots), "the coordinates occur in this part only")
    equations = [part.generators[j] for j in chosen]
    require(all(node.restrict(equation).is_zero() for equation in equations), "the generators vanish on the stratum")
    slopes = [[node.restrict(equation.derivative(i)) for i in pivots] for equation in equations]
    require(all(slope.is_constant() for row in slopes for slope in row), "the Jacobian is constant")
    jacobian = fmpq_mat([[slope.leading_coefficient() for slope in row] for row in slopes])
    require(jacobian.det(), "the Jacobian is invertible")
    sources = [i for equation in equations for i in variables_of(equation)]
    node = tie(node, pivots, sources)
    rest = [generator for j, generator in enumerate(part.generators) if j not in chosen]
    affected = [j for j, generator in enumerate(rest) if set(variables_of(generator)).intersection(pivots)]
    if affected:
        # A remainder depends on the variables of the generator and on those of the implicit function.
        sources += [i for j in affected for i in variables_of(rest[j])]
        values, residuals = checked_solution(equations, pivots, jacobian, read_index(order, MAX_ORDER), MAX_NODE_TERMS)
        require(all(node.restrict(value).is_zero() for value in values.values()), "the solution meets the stratum")
        rest = [substitute(generator, values, MAX_NODE_TERMS) for generator in rest]
        if residuals:
            node, rest = _with_remainders(node, rest, affected, residuals, sources)
    generators = (*(node.ring.gen(i) for i in pivots), *rest)
    return Outcome([replace(node, parts=(part._replace(generators=generators), *node.parts[1:]))])


def checked_solution(
    equations: Sequence[fmpq_mpoly], unknowns: Sequence[int], jacobian: fmpq_mat, order: int, limit: int
) -> tuple[dict[int, fmpq_mpoly], list[fmpq_mpoly]]:
    """Return approximate values for the unknowns, and what is left of the equations when they are put in."""
    values = solve_to_order(equations, unknowns, jacobian, order, limit).values
    used = {i for value in values.values() for i in variables_of(value)}
    allowed = {i for equation in equations for i in variables_of(equation)}.difference(unknowns)
    require(list(values) == list(unknowns) and used <= allowed, "the values are functions of the other variables")
    return values, list(filter(None, (substitute(equation, values, limit) for equation in equations)))


def _with_remainders(
    node: Node, generators: list[fmpq_mpoly], affected: list[int], residuals: list[fmpq_mpoly], tied: list[int]
) -> tuple[Node, list[fmpq_mpoly]]:
    monomials = minimal_points(np.vstack([exponents(residual) for residual in residuals]) * node.mask(NEAR))
    if len(monomials) > len(residuals) and len(monomials) * len(affected) > 12:
        factors = residuals
    else:
        factors = [node.ring.term(1, tuple(row)) for row in monomials.tolist()]
    count = len(factors) * len(affected)
    if count > _MAX_REMAINDERS:
        raise TooLarge("The implicit function leaves too many remainders.")
    size = node.size + count
    variables = [v._replace(tied=True) if i in tied and v.is_coordinate else v for i, v in enumerate(node.variables)]
    unknowns = iter(ring(size).gens()[node.size :])
    generators = [widen(generator, size) for generator in generators]
    for j in affected:
        for factor in factors:
            generators[j] += next(unknowns) * widen(factor, size)
    return node.mapped(lambda p: widen(p, size), [*variables, *[Variable(FUNCTION)] * count]), generators


def truncate(node: Node, depth: Any) -> Outcome:
    """Replace high terms by unknown multiples of monomials that divide them. The true node is one such choice."""
    require(not node.relations and read_index(depth, _MAX_DEPTH) > 0, "the node can take remainders")
    cuts = {id(poly): high_terms(node, poly, depth) for poly in (*node.generators(), *node.constraints)}
    count = sum(len(monomials) for _, monomials in cuts.values())
    require(0 < count <= _MAX_CUTS, "there are a few remainders")
    size = node.size + count
    unknowns = iter(ring(size).gens()[node.size :])

    def shorten(poly: fmpq_mpoly) -> fmpq_mpoly:
        if id(poly) not in cuts:
            return widen(poly, size)
        _, monomials = cuts.pop(id(poly))
        remainders = [next(unknowns) * widen(node.ring.term(1, tuple(row)), size) for row in monomials.tolist()]
        return add_all([widen(without_multiples(poly, monomials), size), *remainders])

    variables = [variable._replace(tied=variable.is_coordinate) for variable in node.variables]
    return Outcome([node.mapped(shorten, [*variables, *[Variable(FUNCTION)] * count])])
