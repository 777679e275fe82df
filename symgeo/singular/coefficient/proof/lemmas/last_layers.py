"""Sections "Power sums" and "Independent units" in docs/lemmas.md: generators ``A V``, where A is a last layer."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mpoly

from symgeo.algebra.newton import minimal_points, newton_threshold
from symgeo.algebra.polynomials import constant_term, exponents, power, select_terms
from symgeo.algebra.sizes import MAX_DEGREE
from symgeo.singular.coefficient.proof.lemmas.hypotheses import (
    LinearSpan,
    Matrix,
    entries,
    ideal_at_origin,
    monomial_pole,
    read_matrix,
    read_row,
    require_coordinates,
    require_same_span,
    times,
)
from symgeo.singular.coefficient.proof.maps import with_generators
from symgeo.singular.coefficient.proof.node import NEAR, Node
from symgeo.singular.coefficient.proof.theorems import Bounds, Cases, leaf, pole, read_integers, reduction, require

_MAX_REMOVALS = 250  # ways to remove monomials from a unit, each of which costs a linear program


def _read_power_sums(
    node: Node, layer_data: Any, point_data: Any, degrees: Any
) -> tuple[Matrix, list[fmpq_mpoly], range]:
    """Require generators ``A V``, less its value, with ``V[h][k] = b_h^degrees[k]`` and degrees in equal steps."""
    layer, points = read_matrix(layer_data), read_row(point_data)
    powers = read_integers(degrees, 0, MAX_DEGREE)
    require(len(powers) > 1 and powers[0] < powers[1], "the degrees rise")
    steps = range(powers[0], powers[-1] + 1, powers[1] - powers[0])
    require(powers == list(steps) and (steps.start or steps.step == 1), "the steps are equal")
    require_coordinates(node, [*entries(layer), *points])
    sums = entries(times(layer, [[power(b, k) for k in powers] for b in points]))
    require_same_span([total - constant_term(total) for total in sums], ideal_at_origin(node).generators)
    return layer, points, steps


@reduction
def clusters(node: Node, layer_data: Any, point_data: Any, degrees: Any) -> Cases:
    """The generators are weighted power sums: by Hermite interpolation, points with different limits come apart."""
    layer, points, powers = _read_power_sums(node, layer_data, point_data, degrees)
    places, generators, needed = [power(b, powers.step) for b in points], [], 0
    for centre in dict.fromkeys(map(constant_term, places)):
        own = [h for h, place in enumerate(places) if constant_term(place) == centre]
        table = [
            [power(points[h], powers.start) * power(places[h] - centre, k) for k in range(len(own) + 1)] for h in own
        ]
        moments = times([[row[h] for h in own] for row in layer], table)
        count = len(own) + any(map(constant_term, entries(moments)))  # a true atom is one more point
        generators += [moment - constant_term(moment) for row in moments for moment in row[:count]]
        needed += count
    require(needed <= len(powers), "there is a power sum for each point and each true atom")
    return Cases([with_generators(node, 0, generators)])


@leaf
def vandermonde(node: Node, layer_data: Any, point_data: Any, degrees: Any, seconds: float) -> Bounds:
    """The generators are weighted power sums: take divided differences, starting with the points farthest apart."""
    layer, points, powers = _read_power_sums(node, layer_data, point_data, degrees)
    require(not any(map(constant_term, [*entries(layer), *points])), "the weights and the points are near 0")
    first, step, order = powers.start, powers.step, node.parts[0].order
    outputs, units, sums, regular = len(layer), len(points), len(powers), 0
    if first == 0:
        # The sums of the weights are coordinates, and one point serves as the origin for the others.
        first, units, sums, regular = 1, units - 1, sums - 1, outputs
    # Point h has the size u_0 ... u_h. The further variables are the lengths of the columns of A, after elimination.
    rank = min(units, sums)
    sizes = [[(first + step * (k - m)) * (m <= k) for m in range(units)] for k in range(rank)]
    monomials = [[*size, *(int(j == k) for j in range(rank))] for k, size in enumerate(sizes)]
    value = monomial_pole(monomials, [units - m for m in range(units)] + [outputs] * rank, regular, order)
    return Bounds(value, value)


@leaf
def independent_units(node: Node, layer_data: Any, feature_data: Any, weights: Any, seconds: float) -> Bounds:
    """Each unit seldom lies near the span of the earlier ones, so the last layer can be integrated out.

    The entries of ``A V`` are lowest forms of generators, and row h of V holds distinct monomials in its own variables.
    `weights` has an integer for each column of V: they show how large the thresholds of those monomials are.
    """
    generators, order, _ = ideal_at_origin(replace(node, constraints=()))  # a larger region has a lower pole
    layer, features = read_matrix(layer_data), read_matrix(feature_data)
    shares = read_integers(weights, 0, 2**31)
    require(len(shares) == len(features[0]), "each feature has a weight")
    require(all(len(entry) == 1 for entry in entries(layer, features)), "the entries are monomials")
    require_coordinates(node, entries(layer))
    in_layer = sum(exponents(entry)[0] for entry in entries(layer))
    forms = [lowest_form(node, g) for g in generators if (node.powers(g) @ in_layer).all()]
    require(LinearSpan(forms).holds(entries(times(layer, features))), "the product is among the generators")
    units = [np.vstack([exponents(feature) for feature in row]) for row in features]
    owners = sum(unit.any(axis=0) for unit in units) + in_layer
    require((owners <= node.mask(NEAR)).all(), "the layer and the units have coordinates of their own")
    thresholds = []
    for earlier, unit in enumerate(units):
        load = int((np.array(shares) @ unit).max())
        require(load and len(np.unique(unit, axis=0)) == len(unit), "the features of a unit are distinct")
        require(unit.any(axis=1).all(), "the features are 0 at the point")
        threshold = fmpq(sum(sorted(shares, reverse=True)[earlier:]), load)
        if threshold <= len(layer) and math.comb(len(minimal_points(unit)) + earlier, earlier) <= _MAX_REMOVALS:
            threshold = _after_removals(frozenset(map(tuple, unit[:, unit.any(axis=0)].tolist())), earlier)
        thresholds.append(threshold)
    value = sum((min(threshold, fmpq(len(layer))) for threshold in thresholds), fmpq(0))
    require(value > 0, "the bound is positive")
    return Bounds(pole(value / order, 1 if min(thresholds) > len(layer) else node.size))


@lru_cache(maxsize=4096)
def _after_removals(monomials: frozenset[tuple[int, ...]], count: int) -> fmpq:
    """Return the least threshold that is left when any `count` monomials are removed."""
    if len(monomials) <= count:
        return fmpq(0)
    rows = np.array(list(monomials))
    threshold = newton_threshold([(rows, 1)], [1] * rows.shape[1])
    assert threshold is not None
    if not count:
        return threshold.value
    # The threshold stays as it is until a monomial on the face that gives it is removed.
    orders = rows @ np.array(weights := threshold.weights, dtype=object)
    require(min(weights) >= 0 and 0 < sum(weights) == threshold.value * orders.min(), "the weights give the threshold")
    return min(_after_removals(monomials - {tuple(row)}, count - 1) for row in rows[orders == orders.min()].tolist())


def lowest_form(node: Node, poly: fmpq_mpoly) -> fmpq_mpoly:
    degrees = node.powers(poly) @ node.mask(NEAR)
    return select_terms(poly, node.powers(poly), degrees == degrees.min())
