"""The section "Inner products" in docs/lemmas.md: factor analysis, Boltzmann machines and latent classes."""

import math
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
from flint import fmpq_mat

from symgeo.algebra.newton import minimal_points
from symgeo.algebra.polynomials import constant_term, exponents
from symgeo.singular.coefficient.proof.lemmas.hypotheses import (
    at_origin,
    entries,
    ideal_at_origin,
    monomial_pole,
    read_matrix,
    require_coordinates,
    times,
    transpose,
)
from symgeo.singular.coefficient.proof.node import FREE, NEAR, Node
from symgeo.singular.coefficient.proof.theorems import EMPTY, UNKNOWN, Bounds, leaf, read_integers, require

_MAX_SUBSETS = 200_000


@leaf
def inner_products(node: Node, row_data: Any, metric_data: Any, pair_indices: Any, seconds: float) -> Bounds:
    """The generators are inner products of distinct vectors: sort these by length, and take angles as coordinates.

    `pair_indices` names the generator of each pair of rows, in lexicographic order.
    """
    if is_global := node.mask(FREE).all():
        node = node.with_variables(range(node.size), kind=NEAR)
    generators, order, _ = ideal_at_origin(node)
    rows, metric = read_matrix(row_data), read_matrix(metric_data)
    count, dimension, near = len(rows), len(rows[0]), node.mask(NEAR)
    indices = read_integers(pair_indices, 0, len(generators))
    require(len(indices) == math.comb(count, 2) > 0, "each pair of rows has a generator")
    require(all(entry.is_constant() for entry in entries(metric)), "the metric is constant")
    require(_is_positive_definite(at_origin(metric)), "the metric is positive definite")
    others = [g for j, g in enumerate(generators) if j not in indices]
    regular = [g for g in others if node.powers(g)[:, near].sum(axis=1).min() < 2]
    require(not any(map(constant_term, regular)), "K is 0 at the point")
    require_coordinates(node, [*entries(rows), *regular])
    blocks = np.array([[any(entry.degrees()[i] for entry in row) for row in rows] for i in range(node.size)])
    require(all(entry.total_degree() == 1 for entry in entries(rows)), "the rows are affine")
    require((blocks.sum(axis=0) == dimension).all(), "each row has variables of its own")

    if is_global:
        # The origin is then a worst zero, if each other generator is regular everywhere through variables of its own.
        terms = (row for g in others for row in node.powers(g) if row[~blocks.any(axis=1)].any())
        require(others == regular and all(row.sum() == 1 for row in terms), "the other generators are always regular")

    rank, gram = at_origin(rows).rank(), times(times(rows, metric), transpose(rows))
    for (i, j), index in zip(combinations(range(count), 2), indices, strict=True):
        product = gram[i][j] - constant_term(gram[i][j])
        scale = generators[index][product.monomial(0)] / product.leading_coefficient()
        error = exponents(generators[index] - scale * product)
        is_small = (
            not (rank or is_global) and (error @ blocks[:, [i, j]]).all() and (error[:, near].sum(axis=1) > 2).all()
        )
        require(scale and (is_small or not len(error)), "each generator is an inner product, up to smaller terms")

    solved = len(regular) + count * rank - math.comb(rank, 2)
    monomials, volume = _sorted_by_length(count - rank, dimension - rank)
    lower = upper = monomial_pole(monomials, volume, solved, order)
    if higher := [node.powers(g) @ blocks for g in others if g not in regular]:
        # Such a generator is at most a sum of products of the lengths of the rows.
        lengths = minimal_points(np.vstack(higher)[:, ::-1].cumsum(axis=1)[:, ::-1]).tolist()
        monomials += [[*row, *[0] * (len(volume) - count)] for row in lengths]
        upper = EMPTY if rank or not all(map(any, lengths)) else monomial_pole(monomials, volume, solved, order)
    return Bounds(lower if not rank or _has_two_bases(at_origin(rows), dimension - rank + 1) else UNKNOWN, upper)


def _is_positive_definite(matrix: fmpq_mat) -> bool:
    corners = (fmpq_mat([row[:n] for row in matrix.tolist()[:n]]) for n in range(1, matrix.nrows() + 1))
    return matrix == matrix.transpose() and all(corner.det() > 0 for corner in corners)


def _sorted_by_length(count: int, dimension: int) -> tuple[list[list[int]], list[int]]:
    """Return the inner products as monomials, and the volume, where vector j has the length ``u_0 u_1 ... u_j``.

    The further variables are cosines. Only the first ``dimension - 1`` vectors can be orthogonal to all the later ones.
    """
    pairs = [(i, j) for i, j in combinations(range(count), 2) if i < dimension - 1 or i + 1 == j == dimension]
    cosines = [(i, j) for i, j in pairs if i < dimension - 1]
    monomials = [[(m <= i) + (m <= j) for m in range(count)] + [int(c == (i, j)) for c in cosines] for i, j in pairs]
    return monomials, [dimension * (count - m) for m in range(count)] + [1] * len(cosines)


def _has_two_bases(matrix: fmpq_mat, removed: int) -> bool:
    """Tell whether two disjoint bases of the row space are left, whichever `removed` rows are taken away."""
    rows, rank, places = matrix.tolist(), matrix.rank(), range(matrix.nrows())
    if len(rows) < removed + 2 * rank or math.comb(len(rows), removed) > _MAX_SUBSETS:
        return False

    @cache
    def spans(chosen: frozenset[int]) -> bool:
        return fmpq_mat([rows[i] for i in chosen]).rank() == rank

    rests = (frozenset(kept) for kept in combinations(places, len(rows) - removed))
    return all(any(spans(b) and spans(rest - b) for b in map(frozenset, combinations(rest, rank))) for rest in rests)
