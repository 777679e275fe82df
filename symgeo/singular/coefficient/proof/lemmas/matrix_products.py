"""The section "Matrix products" in docs/lemmas.md: deep linear networks, reduced-rank regression and topic models."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, reduce
from operator import le, mul
from typing import Any

from flint import fmpq_mat

from symgeo.algebra.polynomials import constant_term
from symgeo.singular.coefficient.proof.lemmas.hypotheses import (
    LinearSpan,
    at_origin,
    entries,
    is_one_ideal,
    read_matrix,
    read_row,
    require_coordinates,
    require_same_span,
    times,
)
from symgeo.singular.coefficient.proof.node import FREE, NEAR, Node
from symgeo.singular.coefficient.proof.theorems import EMPTY, Bounds, leaf, pole, require

# A basis vector that the factors carry from its first layer to its last, and then send to 0.
Strand = tuple[int, int]
# For each layer, the strands that span a subspace of it.
_Subspaces = tuple[frozenset[int], ...]


@leaf
def matrix_product(node: Node, factor_data: Any, regular_data: Any, seconds: float) -> Bounds:
    """The generators are the entries of a matrix product: take Schur complements, and count over sequences of ranks.

    The factors are listed from left to right. At a point, further generators may be coordinates of their own.
    """
    require(is_one_ideal(replace(node, constraints=())), "K is a power of one ideal, with no prior")
    require(isinstance(factor_data, tuple) and len(factor_data) > 1, "there are several factors")
    (generators, order, _), is_global = node.parts[0], bool(node.of_kind(FREE))
    factors, regular = [read_matrix(rows) for rows in factor_data], read_row(regular_data)
    coordinates = [*entries(*factors), *regular]
    require_coordinates(node, coordinates, FREE if is_global else NEAR)
    product, span = reduce(times, factors), LinearSpan(generators)
    target = [[span.remainder(entry) for entry in row] for row in product]
    require(all(entry.is_constant() for entry in entries(target)), "the product is compared with a constant")
    differences = [entry - value for entry, value in zip(entries(product), entries(target), strict=True)]
    require_same_span([*differences, *regular], generators)
    widths, rank = [*map(len, factors), len(product[0])], at_origin(target).rank()
    if is_global:
        require(not regular and all(c.total_degree() == 1 for c in coordinates), "the factors take every value")
        require(rank <= min(widths), "K has a zero")
        strands = [(j, j) for j, width in enumerate(widths) for _ in range(width - rank)]
    else:
        require(not any(map(constant_term, generators)), "K is 0 at the point")
        strands = [strand for strand in _strands(list(map(at_origin, factors))) if strand != (0, len(factors))]
    codimension, most, fewest = zero_product(strands, len(factors))
    value = (len(regular) + rank * (widths[0] + widths[-1] - rank) + codimension) / order
    return Bounds(pole(value, most), EMPTY if node.constraints else pole(value, fewest))


def _strands(factors: Sequence[fmpq_mat]) -> list[Strand]:
    """Return Gabriel's normal form of a chain of linear maps, which the ranks of its partial products determine."""
    widths = [*(factor.nrows() for factor in factors), factors[-1].ncols()]

    @cache
    def rank(first: int, last: int) -> int:
        if first < 0 or last > len(factors):
            return 0
        return widths[first] if first == last else reduce(mul, factors[first:last]).rank()

    spans = ((i, j) for j in range(len(widths)) for i in range(j + 1))
    return [(i, j) for i, j in spans for _ in range(rank(i, j) - rank(i - 1, j) - rank(i, j + 1) + rank(i - 1, j + 1))]


def zero_product(strands: Sequence[Strand], depth: int) -> tuple[int, int, int]:
    """Return the threshold of a product of `depth` matrices at a zero, and two bounds on its multiplicity.

    The strands are sorted by their last layers. The multiplicity is the length of the longest nested chain among the
    cheapest invariant subspaces. Their dimensions then rise too, which gives the first bound.

    >>> zero_product([(j, j) for j in range(4) for _ in range(4)], 3)
    (11, 3, 3)
    """
    layers = [[s for s, (first, last) in enumerate(strands) if first <= j <= last] for j in range(depth + 1)]
    found = list(_invariant_subspaces(layers, (frozenset(layers[0]),), 0))
    least = min(cost for cost, _ in found)
    cheapest = [spaces for cost, spaces in found if cost == least]
    return least, _longest_chain([tuple(map(len, spaces)) for spaces in cheapest]), _longest_chain(cheapest)


def _invariant_subspaces(layers: list[list[int]], spaces: _Subspaces, cost: int) -> Iterator[tuple[int, _Subspaces]]:
    """Extend `spaces` down to 0 in the last layer, once for each falling sequence of dimensions, with its cost.

    It is never worse to take the strands that end soonest. There are fewer sequences than the product has terms.
    """
    layer, before = layers[len(spaces)], spaces[-1]
    carried, others = before.intersection(layer), [s for s in layer if s not in before]
    if len(spaces) + 1 < len(layers):
        for extra in range(min(len(others), len(before) - len(carried)) + 1):
            space = carried.union(others[:extra])
            step = (len(before) - len(space)) * (len(layer) - len(space))
            yield from _invariant_subspaces(layers, (*spaces, space), cost + step)
    elif not carried:
        yield cost + len(before) * len(layer), spaces


def _longest_chain(members: Sequence[tuple[Any, ...]]) -> int:
    """Order tuples entry by entry. Each member is listed after those below it."""
    heights: list[int] = []
    for member in members:
        below = (height for height, other in zip(heights, members, strict=False) if all(map(le, other, member)))
        heights.append(1 + max(below, default=0))
    return max(heights)
