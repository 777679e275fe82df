"""The lemma on matrix products: deep linear networks, reduced-rank regression and topic models."""

from collections.abc import Sequence
from functools import cache, reduce
from operator import mul
from typing import Any

from symgeo.singular.coefficient.proof.lemmas.hypotheses import (
    LinearSpan,
    at_origin,
    constant_term,
    entries,
    is_one_ideal,
    read_matrix,
    read_row,
    require_coordinates,
    require_same_span,
    times,
)
from symgeo.singular.coefficient.proof.node import FREE, NEAR, Node
from symgeo.singular.coefficient.proof.poles import EMPTY, Bounds, pole
from symgeo.singular.coefficient.proof.steps import require

_Path = tuple[int, tuple[int, ...]]  # a codimension, and the ranks that have it


def matrix_product(node: Node, factor_texts: Any, regular_texts: Any, seconds: float) -> Bounds:
    """The generators are the entries of a matrix product: take Schur complements, and count over sequences of ranks.

    The factors are listed from left to right. At a point, further generators may be coordinates of their own.
    """
    require(is_one_ideal(node) and isinstance(factor_texts, tuple) and len(factor_texts) > 1, "K is one product")
    (generators, order, _), is_global = node.parts[0], bool(node.of_kind(FREE))
    factors, regular = [read_matrix(texts, node.size) for texts in factor_texts], read_row(regular_texts, node.size)
    coordinates = [*entries(*factors), *regular]
    require_coordinates(node, coordinates, FREE if is_global else NEAR)
    product, span = reduce(times, factors), LinearSpan(generators)
    target = [[span.remainder(entry) for entry in row] for row in product]
    require(all(entry.is_constant() for entry in entries(target)), "the product is compared with a constant")
    differences = [entry - value for entry, value in zip(entries(product), entries(target), strict=True)]
    require_same_span([*differences, *regular], generators)
    rows, *hidden, columns = [len(product), *map(len, factors[1:]), len(product[0])]
    rank = left = right = at_origin(target).rank()
    if is_global:
        require(not regular and all(c.total_degree() == 1 for c in coordinates), "the factors take every value")
        require(rank <= min(hidden), "K has a zero")
        is_exact = True
    else:
        require(not any(map(constant_term, generators)), "K is 0 at the point")
        values = list(map(at_origin, factors))
        left, right = reduce(mul, values[:-1]).rank(), reduce(mul, values[1:]).rank()
        # Otherwise the Schur complements are not all 0 at the point, which is then no worse than if they were.
        is_exact = [value.rank() for value in values] == [left, *[left + right - rank] * (len(values) - 2), right]
    widths = [rows - left, *(width - (left + right - rank) for width in hidden), columns - right]
    codimension, multiplicity = zero_product(widths)
    value = pole((len(regular) + rows * columns - widths[0] * widths[-1] + codimension) / order, multiplicity)
    return Bounds(value, value if is_exact or 0 in widths else EMPTY)


def zero_product(widths: Sequence[int]) -> tuple[int, int]:
    """Return the threshold and multiplicity of the norm of a product of matrices of these widths, at 0.

    The partial products have ranks ``widths[0] = r_0 >= r_1 >= ... >= r_L = 0`` in codimension
    ``sum (r_(j-1) - r_j) (widths[j] - r_j)``. The cheapest such sequences form a distributive lattice, and the
    multiplicity is the length of its longest chain. By Birkhoff's theorem that is the number of its members that
    are the least one with some given rank in some given place.

    >>> zero_product([4, 4, 4, 4])
    (11, 3)
    """
    last = len(widths) - 1

    @cache
    def before(j: int, rank: int) -> _Path:
        if j == 1:
            return (widths[0] - rank) * (widths[1] - rank), (rank,)
        earlier = ((r, *before(j - 1, r)) for r in range(rank, min(widths[:j]) + 1))
        return min((cost + (r - rank) * (widths[j] - rank), (*path, rank)) for r, cost, path in earlier)

    @cache
    def after(j: int, rank: int) -> _Path:
        if j == last - 1:
            return rank * widths[last], ()
        later = ((r, *after(j + 1, r)) for r in range(min(rank, widths[j + 1]) + 1))
        return min((cost + (rank - r) * (widths[j + 1] - r), (r, *path)) for r, cost, path in later)

    halves = ((before(j, r), after(j, r)) for j in range(1, last) for r in range(min(widths[: j + 1]) + 1))
    costs = {start + end: first + second for (first, start), (second, end) in halves}
    least = min(costs.values())
    return least, list(costs.values()).count(least)
