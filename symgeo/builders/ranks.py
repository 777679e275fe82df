"""The ranks that weights given as floats are meant to have."""

import itertools
import numbers
import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.singular.from_model.rounding import rounding_of

Stretch = tuple[int, int]
"""The positions of two rows of units, which stand for the product of the layers between them."""


def with_intended_ranks(layers: list[sp.Matrix], given: Sequence[Any], tolerance: Any) -> list[sp.Matrix]:
    """Return exact weights, from the ``layers`` that were read from the ``given`` ones."""
    if tolerance is not None and not (isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < 1):
        raise SymgeoError(f"tolerance is {tolerance!r}. Give a number from 0 to below 1, such as 1e-9.")
    roundings = list(map(rounding_of, given))
    if tolerance == 0 or (tolerance is None and not any(roundings)) or 0 in map(len, layers):
        return layers
    arrays = _normalised(layers, [min(rounding, float(tolerance or 1)) for rounding in roundings])
    widths = [layers[0].cols, *(layer.rows for layer in layers)]
    ranks = {(i, i): width for i, width in enumerate(widths)}
    for i, j in sorted(itertools.combinations(range(len(widths)), 2), key=lambda stretch: stretch[1] - stretch[0]):
        # Frobenius's inequality: a product of invertible layers is invertible, however badly it is conditioned.
        forced = ranks[i, j - 1] + ranks[i + 1, j] - ranks[i + 1, j - 1] if j > i + 1 else 0
        rounding = float(tolerance or max(roundings[i:j]))
        ranks[i, j] = rank = max(forced, _rank(arrays[i:j], rounding)) if rounding else _exact_rank(layers[i:j])
        if tolerance is None and rank < min(widths[i : j + 1]) and rank < _exact_rank(layers[i:j]):
            what = f"Layer {j}" if j == i + 1 else f"The product of layers {i + 1} to {j}"
            raise SymgeoError(
                f"{what} is within rounding of rank {rank}, and the learning coefficient depends on that rank. Pass "
                f"tolerance={rounding:.2e} to use it, tolerance=0 to take the floats as exact, or give true_rank= or "
                "exact fractions."
            )
    return layers if tolerance is None else _of_ranks(ranks, widths)


def _normalised(layers: list[sp.Matrix], roundings: list[float]) -> list[np.ndarray]:
    """Scale each layer to norm 1. One that is mere rounding error beside the largest becomes 0."""
    arrays = [np.array(layer, dtype=float) for layer in layers]
    norms = [np.linalg.norm(array, 2) for array in arrays]
    return [
        array / norm if norm > rounding * max(norms) else 0 * array
        for array, norm, rounding in zip(arrays, norms, roundings, strict=True)
    ]


def _rank(arrays: list[np.ndarray], tolerance: float) -> int:
    return int(np.linalg.matrix_rank(reduce(operator.matmul, reversed(arrays)), tol=tolerance))


def _exact_rank(layers: list[sp.Matrix]) -> int:
    return int(reduce(operator.matmul, reversed(layers)).to_DM().rank())


def _of_ranks(ranks: dict[Stretch, int], widths: list[int]) -> list[sp.Matrix]:
    """Return 0-1 weights with these ranks. In suitable bases a linear network is a sum of paths of single units."""
    rank = ranks.get
    paths: list[Stretch] = []
    for i, j in itertools.combinations_with_replacement(range(len(widths)), 2):
        count = rank((i, j), 0) - rank((i - 1, j), 0) - rank((i, j + 1), 0) + rank((i - 1, j + 1), 0)
        paths += [(i, j)] * count
    units = [[k for k, (i, j) in enumerate(paths) if i <= level <= j] for level in range(len(widths))]
    return [sp.Matrix([[int(a == b) for a in before] for b in after]) for before, after in itertools.pairwise(units)]
