"""Proposals that simplify a node without branching."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from flint import fmpq_mat, fmpq_mpoly

from symgeo.algebra.heuristics.coordinates import simpler_coordinates
from symgeo.algebra.implicit import independent_columns, solve_to_order
from symgeo.algebra.polynomials import coefficients_in, rational, row_reduce, substitute, variables_of
from symgeo.algebra.sizes import TooLarge
from symgeo.runtime.deadline import Deadline
from symgeo.singular.coefficient.proof.leaves import initial_form
from symgeo.singular.coefficient.proof.node import FREE, FUNCTION, NEAR, Node
from symgeo.singular.coefficient.proof.theorems import Pole
from symgeo.singular.coefficient.search.factors import burden_of
from symgeo.singular.coefficient.witnesses.steps import RuleStep
from symgeo.singular.coefficient.witnesses.terms import high_terms

_EXACT_ORDER = 8  # the highest degree at which an implicit function is tested for being a polynomial
_SMALL = 3000  # terms of a node on which trial substitutions are affordable
_LONG = 100  # terms of a node that is worth truncating
_LOOK_AHEAD = 4  # shears that gain nothing themselves and are still followed by a second one
_CHANGE_SECONDS = 8


def _order(node: Node, poly: fmpq_mpoly) -> int:
    return int(node.powers(poly)[:, node.mask(NEAR)].sum(axis=1).min())


def combinations(node: Node) -> Iterator[RuleStep]:
    """Combine generators where that shortens them or raises their orders."""
    for index, part in enumerate(node.parts):
        generators = [generator for generator in part.generators if len(generator) > 1]
        if len(generators) < 2:
            continue
        terms = sum(map(len, part.generators))
        if len({row.tobytes() for g in part.generators for row in node.powers(g)}) < terms:
            basis = row_reduce(part.generators)
            gain = sum(_order(node, g) for g in basis) - sum(_order(node, g) for g in part.generators)
            if len(basis) < len(part.generators) or gain > 0 or (gain == 0 and sum(map(len, basis)) < terms):
                yield RuleStep("row-reduce", (index,))
        if terms <= _SMALL and (moves := _divisions(list(part.generators))):
            yield RuleStep("subtract", (index, moves))


def _divisions(generators: list[fmpq_mpoly]) -> tuple[tuple[int, int, str], ...]:
    moves = []
    for target in range(len(generators)):
        for source, divisor in enumerate(generators):
            if source != target and len(divisor) > 1 and divisor.total_degree() < generators[target].total_degree():
                quotient, remainder = divmod(generators[target], divisor)
                if len(remainder) < len(generators[target]):
                    generators[target] = remainder
                    moves.append((target, source, str(quotient)))
    return tuple(moves)


def regular_block(node: Node, order: int | None = None, isolated: bool = False) -> Iterator[RuleStep]:
    """Eliminate at once the generators with independent linear terms: to `order`, or else only if that is exact.

    With `isolated`, only for coordinates that occur in one generator, which changes no other.
    """
    if not node.parts or not node.parts[0].order or len(node.parts[0].generators) < 2:
        return
    generators = node.parts[0].generators
    elsewhere = [*(g for part in node.parts[1:] for g in part.generators), *node.constraints]
    blocked = {i for poly in elsewhere for i in variables_of(poly)}
    rows = [j for j, g in enumerate(generators) if len(g) > 1 and _order(node, g) == 1]
    near, slopes = node.mask(NEAR), {}
    for j in rows:
        powers = node.powers(generators[j])
        for term in np.flatnonzero(powers[:, near].sum(axis=1) == 1):
            i = int(np.flatnonzero(powers[term] * near)[0])
            slopes[j, i] = generators[j].coefficient(int(term))
            if powers[term].sum() > 1:
                blocked.add(i)
    if isolated:
        blocked.update(np.flatnonzero(sum(node.powers(g).any(axis=0) for g in generators) > 1).tolist())
    burden = burden_of(node)
    columns = sorted(
        {i for _, i in slopes if i not in blocked and not node.variables[i].is_divisor}, key=lambda i: (burden[i], i)
    )
    if not columns:
        return
    jacobian = fmpq_mat([[slopes.get((j, i), 0) for i in columns] for j in rows])
    columns = [columns[k] for k in independent_columns(jacobian)]
    rows = [rows[k] for k in independent_columns(jacobian.transpose())]
    others = {i for j, generator in enumerate(generators) if j not in rows for i in variables_of(generator)}
    if order is None and not others.isdisjoint(columns):
        block = fmpq_mat([[slopes.get((j, i), 0) for i in columns] for j in rows])
        if solve_to_order([generators[j] for j in rows], columns, block, _EXACT_ORDER, _SMALL // 10).residuals:
            return
    yield RuleStep("regular", (tuple(rows), tuple(columns), order or _EXACT_ORDER))


def shears(node: Node) -> Iterator[RuleStep]:
    """Look for a shift ``y -> y - q`` that shortens the node, or that lets a second shift do so."""
    polys = [*node.generators(), *node.constraints]
    if sum(map(len, polys)) > _SMALL:
        return
    level = []
    for y, shift, shifted in _shifts(node, polys):
        step = RuleStep("coordinate", (y, str(node.ring.gen(y) + shift)))
        if sum(map(len, shifted)) < sum(map(len, polys)):
            yield step
        elif sum(map(len, shifted)) == sum(map(len, polys)):
            level.append((step, shifted))
    for step, shifted in level[:_LOOK_AHEAD]:
        if any(sum(map(len, again)) < sum(map(len, polys)) for _, _, again in _shifts(node, shifted)):
            yield step


def contact_shears(node: Node, polys: list[fmpq_mpoly], weights: np.ndarray, degree: int) -> Iterator[RuleStep]:
    """Look for a shift of at most `degree` that shortens the initial forms, so that they show the true singularity."""
    forms = [initial_form(node, poly, weights) for poly in polys]
    if sum(map(len, forms)) <= _SMALL:
        for y, shift, shifted in _shifts(node, forms):
            is_fit = node.variables[y].kind == NEAR and weights[y] and shift.total_degree() <= degree
            if is_fit and sum(map(len, shifted)) < sum(map(len, forms)):
                yield RuleStep("coordinate", (y, str(node.ring.gen(y) + shift)))


def _shifts(node: Node, polys: list[fmpq_mpoly]) -> Iterator[tuple[int, fmpq_mpoly, list[fmpq_mpoly]]]:
    """Yield (y, q, the shifted polynomials) for shifts that complete a power of y, wholly or at the lowest order."""
    fixed = {i for poly in (*node.equations, *node.nonzeros) for i in variables_of(poly)}
    degrees = [poly.degrees() for poly in polys]
    for y in node.of_kind(NEAR, FREE):
        holders = [poly for poly, degree in zip(polys, degrees, strict=True) if degree[y] > 0]
        if y in fixed or node.variables[y].is_divisor or not holders or min(map(len, holders)) == 1:
            continue
        *_, below, top = coefficients = coefficients_in(min(holders, key=len), y)
        lowest = node.ring.term(top.coefficient(len(top) - 1), top.monomial(len(top) - 1))
        for divisor in (top, lowest)[: len(top)]:
            shift = below // (divisor * (len(coefficients) - 1))
            if node.variables[y].kind == NEAR:
                shift -= node.restrict(shift)
            if shift and not node.involves(node.restrict(shift), FUNCTION):
                with suppress(TooLarge):
                    yield y, shift, [substitute(poly, {y: node.ring.gen(y) - shift}, _SMALL) for poly in polys]


def sub_ideal(node: Node, goal: Pole) -> Iterator[RuleStep]:
    """Keep the generators of lowest order, just enough of them that they could reach the goal."""
    if len(node.parts) == 1 and node.parts[0].order and goal.is_finite:
        orders = [_order(node, generator) for generator in node.parts[0].generators]
        needed = int(rational(goal.value) * node.parts[0].order) + 1
        highest = sorted(orders)[:needed][-1]
        if highest < max(orders):
            yield RuleStep("drop", (0, tuple(j for j, order in enumerate(orders) if order <= highest)))


def truncation(node: Node, depth: int) -> Iterator[RuleStep]:
    """Forget the high terms of a long node at a point, if they are most of it."""
    polys = [*node.generators(), *node.constraints]
    terms = sum(map(len, polys))
    if terms > _LONG and node.of_kind(NEAR) and len(node.of_kind(NEAR)) <= 3 and not node.of_kind(FREE):
        cuts = [high_terms(node, poly, depth) for poly in polys]
        if 2 * sum(int(marked.sum()) - len(monomials) for marked, monomials in cuts) > terms:
            yield RuleStep("truncate", (depth,))


def density(node: Node) -> float:
    """Return the length of the longest polynomial, per variable. Poor coordinates make it large."""
    return max(map(len, node.polynomials()), default=0) / max(node.size, 1)


def shortening_change(node: Node, deadline: Deadline) -> RuleStep | None:
    """Look for coordinates, not near the present ones, in which the node is short."""
    if node.equations or node.nonzeros or node.size < 3 or any(v.is_divisor for v in node.variables):
        return None
    if node.size not in (len(node.of_kind(NEAR)), len(node.of_kind(FREE))):
        return None
    images = simpler_coordinates(node.polynomials(), deadline.within(_CHANGE_SECONDS))
    return RuleStep("change", (tuple(range(node.size)), tuple(map(str, images)))) if images else None
