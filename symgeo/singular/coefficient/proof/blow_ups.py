"""The two changes of coordinates that a resolution is made of. Each checks its own hypotheses."""

from dataclasses import replace
from typing import Any

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra.polynomials import (
    MAX_DEGREE,
    TooLarge,
    coefficients_in,
    from_terms,
    substitute_fraction,
    variables_of,
)
from symgeo.singular.coefficient.proof.node import FREE, FUNCTION, MAX_NODE_TERMS, NEAR, ZERO, Node, Variable
from symgeo.singular.coefficient.proof.steps import Outcome, read_index, read_integers, read_polynomial, require


def tie(node: Node, moved: list[int], sources: list[int]) -> Node:
    """An unknown function of the `moved` coordinates comes to depend on those in which they are now written."""
    if not any(node.variables[i].tied for i in moved):
        return node
    variables = (v._replace(tied=True) if i in sources and v.is_coordinate else v for i, v in enumerate(node.variables))
    return replace(node, variables=tuple(variables))


def _varies_with_functions(node: Node, poly: fmpq_mpoly) -> bool:
    """Tell whether unknown functions enter the value or the gradient of a polynomial on the stratum."""
    return node.involves(node.restrict(poly), FUNCTION)


def new_coordinate(node: Node, index: Any, text: Any) -> Outcome:
    """Take ``unit*y + rest`` as a coordinate in place of y (inverse function theorem)."""
    y, poly = read_index(index, node.size), read_polynomial(text, node.size)
    require(node.variables[y].is_coordinate and poly.degrees()[y] == 1, "the polynomial is linear in a coordinate")
    rest, unit = coefficients_in(poly, y)
    require(node.is_unit(unit) and not _varies_with_functions(node, poly), "the coefficient is a unit")
    require(node.variables[y].kind == FREE or node.restrict(rest).is_zero(), "the new coordinate is 0 on the stratum")
    node = tie(node.with_divisors_as_parts([y]), [y], variables_of(poly))
    # Denominators are cleared by powers of the unit; a constraint needs an even power to keep its sign.
    signed = tuple(c * unit if c.degrees()[y] % 2 else c for c in node.constraints)
    numerator = node.ring.gen(y) - rest
    changed = replace(node, constraints=signed)
    return Outcome([changed.mapped(lambda p: substitute_fraction(p, y, numerator, unit, MAX_NODE_TERMS))])


def blow_up(node: Node, groups: Any, weights: Any) -> Outcome:
    """Blow up the common zeros of some NEAR coordinates, with weights: one step of Hironaka's resolution.

    The chart of x_i puts ``x_i = t^w_i`` and ``x_j = t^w_j x_j``; an even w_i needs a second chart with ``-t^w_i``.
    The charts of earlier groups cover the points where one of their ratios is not 0, so those ratios stay NEAR.
    """
    require(isinstance(groups, tuple), "the centre is a list of groups")
    centre = [i for group in groups for i in read_integers(group, 0, node.size)]
    weight = np.array(read_integers(weights, 0, MAX_DEGREE), dtype=np.int64)
    require(len(weight) == node.size and centre and sorted(centre) == np.flatnonzero(weight).tolist(), "weights fit")
    require(all(node.variables[i].kind == NEAR for i in centre), "the centre holds the stratum")
    order = sum((int(weight[i]) * node.variables[i].order for i in centre), ZERO)
    volume = sum((int(weight[i]) * (node.variables[i].prior + 1) for i in centre), ZERO)
    divisor = Variable(NEAR, order, volume - 1, any(node.variables[i].tied for i in centre))
    children, earlier = [], set[int]()
    for group in groups:
        variables = node.with_kind(set(centre) - earlier, FREE).variables
        for i in group:
            for sign in (1,) if weight[i] % 2 else (1, -1):
                children.append(_chart(node, i, sign, weight, (*variables[:i], divisor, *variables[i + 1 :])))
        earlier.update(group)
    return Outcome(children)


def _chart(node: Node, i: int, sign: int, weight: np.ndarray, variables: tuple[Variable, ...]) -> Node:
    def pull_back(poly: fmpq_mpoly) -> fmpq_mpoly:
        powers, coefficients = node.powers(poly).copy(), poly.coeffs()
        if sign < 0:
            coefficients = [-c if odd else c for c, odd in zip(coefficients, (powers[:, i] % 2).tolist(), strict=True)]
        powers[:, i] = powers @ weight
        if powers[:, i].max() > 100 * MAX_DEGREE:
            raise TooLarge("A blow-up gives too high a degree.")
        return from_terms(node.size, powers, coefficients)

    return node.mapped(pull_back, variables)
