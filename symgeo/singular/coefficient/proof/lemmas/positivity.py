"""Sections "Sums of non-negative terms" and "The worst point of a mixture" in docs/lemmas.md."""

import math
from dataclasses import replace
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from flint import fmpq_mpoly

from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import add_all, constant_term, exponents, multiply_all, substitute
from symgeo.singular.coefficient.proof.lemmas.hypotheses import (
    LinearSpan,
    Matrix,
    entries,
    is_one_ideal,
    read_matrix,
    read_row,
    require_coordinates,
    require_same_span,
)
from symgeo.singular.coefficient.proof.maps import with_generators
from symgeo.singular.coefficient.proof.node import FREE, NEAR, Node
from symgeo.singular.coefficient.proof.theorems import Cases, read_index, reduction, require


def monomial_signs(node: Node, powers: np.ndarray) -> np.ndarray:
    """Return the sign that each monomial in the NEAR coordinates keeps on the region, and 0 for the other rows."""
    sides = [(x in node.constraints) - (-x in node.constraints) for x in node.ring.gens()]
    return np.where(powers % 2, sides, 1).prod(axis=1) * ~powers[:, ~node.mask(NEAR)].any(axis=1)


@reduction
def positive_terms(node: Node, part: Any, sum_data: Any) -> Cases:
    """A sum of non-negative terms is comparable to its largest, so each term becomes a generator.

    Each sum is a linear combination of the generators. Its other terms are higher multiples of the non-negative ones.
    """
    index, near = read_index(part, len(node.parts)), node.mask(NEAR)
    generators, sums = list(node.parts[index].generators), read_row(sum_data)
    require(all(sums) and LinearSpan(generators).holds(sums), "the sums are combinations of the generators")
    for total in sums:
        powers = exponents(total)
        lowest = minimal_points(powers * near).tolist()
        terms = zip((powers * near).tolist(), monomial_signs(node, powers).tolist(), total.coeffs(), strict=True)
        require(all(sign * c > 0 for row, sign, c in terms if row in lowest), "the lowest terms are not negative")
        generators += [node.ring.term(1, tuple(row)) for row in lowest]
    return Cases([with_generators(node, index, generators)])


@reduction
def emptiest_point(node: Node, weight_data: Any, location_data: Any, degree: Any, point_data: Any) -> Cases:
    """The generators are moments of a mixture, whose worst point has all spare components empty and on true ones."""
    require(is_one_ideal(replace(node, constraints=())) and node.mask(FREE).all(), "K is one ideal, anywhere")
    generators, point = node.parts[0].generators, list(map(constant_term, read_row(point_data)))
    weights, locations = read_row(weight_data), read_matrix(location_data)
    require(len(weights) == len(locations) > 1 and len(point) == node.size, "the data has the right lengths")
    coordinates = [*weights[1:], *entries(locations)]
    require(add_all(weights) == 1 and all(c.total_degree() == 1 for c in coordinates), "the weights sum to 1")
    require_coordinates(node, coordinates, FREE)
    sides = [side / abs(side.leading_coefficient()) for side in (*weights, *(1 - weight for weight in weights))]
    require(all(side in node.constraints for side in sides[: len(weights)]), "no weight may be negative")
    require(all(c in sides or c(*point) > 0 for c in node.constraints), "no other constraint binds at the point")
    atoms = [(w(*point), tuple(b(*point) for b in row)) for w, row in zip(weights, locations, strict=True)]
    true = [place for mass, place in atoms if mass > 0]
    require(len(set(true)) == len(true) and all(m >= 0 and b in true for m, b in atoms), "the point is the emptiest")
    highest, dimension = read_index(degree, len(generators) + 1), len(locations[0])
    require(highest >= 2 * len(true), "the moments determine the true measure")
    require(math.comb(highest + dimension, highest) <= len(generators) + 1, "each moment has a generator")
    orders = (s for k in range(highest) for s in combinations_with_replacement(range(dimension), k + 1))
    moments = [moment(weights, [[row[i] for i in order] for row in locations]) for order in orders]
    require_same_span([m - m(*point) for m in moments], generators)
    shift = {i: node.ring.gen(i) + value for i, value in enumerate(point)}
    return Cases([node.mapped(lambda poly: substitute(poly, shift)).with_variables(shift, kind=NEAR)])


def moment(weights: list[fmpq_mpoly], factors: Matrix) -> fmpq_mpoly:
    return add_all([multiply_all([weight, *row]) for weight, row in zip(weights, factors, strict=True)])
