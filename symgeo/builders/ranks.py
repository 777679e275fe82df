"""The ranks that weights given as floats are meant to have."""

import itertools
import math
import numbers
from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.singular.from_model.rounding import ROUNDING_ERRORS, has_floats

Run = tuple[int, int]
"""The positions of two rows of units, which stand for the product of the layers between them."""


def with_intended_ranks(layers: list[sp.Matrix], given: Sequence[Any], tolerance: Any) -> list[sp.Matrix]:
    """Return exact weights, from the ``layers`` that were read from the ``given`` ones."""
    if tolerance is not None and not (isinstance(tolerance, numbers.Real) and 0 <= float(tolerance) < 1):
        raise SymgeoError(f"tolerance is {tolerance!r}. Give a number from 0 to below 1, such as 1e-9.")
    if tolerance == 0 or (tolerance is None and not has_floats(given)) or 0 in map(len, layers):
        return layers
    arrays = [np.array(layer, dtype=float) for layer in layers]
    runs = list(itertools.combinations(range(len(layers) + 1), 2))
    if tolerance is not None:
        return _of_ranks({(i, j): _rank(arrays[i:j], float(tolerance)) for i, j in runs}, layers)
    for i, j in sorted(runs, key=lambda run: run[1] - run[0]):
        rounding = ROUNDING_ERRORS * max(map(_epsilon, arrays[i:j]))
        exact = reduce(lambda product, layer: layer * product, layers[i:j])
        if (rank := _rank(arrays[i:j], rounding)) < min(exact.shape) and rank < exact.to_DM().rank():
            what = f"Layer {j}" if j == i + 1 else f"The product of layers {i + 1} to {j}"
            raise SymgeoError(
                f"{what} is within rounding of rank {rank}, and the learning coefficient depends on that rank. Pass "
                f"tolerance={rounding:.0e} to use it, tolerance=0 to take the floats as exact, or give true_rank= or "
                "exact fractions."
            )
    return layers


def _epsilon(array: np.ndarray) -> float:
    """Numbers that single precision holds may have been computed in it."""
    single = array.astype(np.float32)
    is_single = np.all((single == array) | (single.astype(str).astype(float) == array)) and np.any(
        array != array.round(4)
    )
    return float(np.finfo(np.float32 if is_single else float).eps)


def _rank(arrays: list[np.ndarray], tolerance: float) -> int:
    scale = math.prod(np.linalg.norm(array, 2) for array in arrays)
    return int(np.linalg.matrix_rank(reduce(lambda product, array: array @ product, arrays), tol=tolerance * scale))


def _of_ranks(ranks: dict[Run, int], layers: list[sp.Matrix]) -> list[sp.Matrix]:
    """Return 0-1 weights with these ranks. In suitable bases a linear network is a sum of paths of single units."""
    widths = [layers[0].cols, *(layer.rows for layer in layers)]
    rank = (ranks | {(i, i): width for i, width in enumerate(widths)}).get
    paths: list[Run] = []
    for i, j in itertools.combinations_with_replacement(range(len(widths)), 2):
        count = rank((i, j), 0) - rank((i - 1, j), 0) - rank((i, j + 1), 0) + rank((i - 1, j + 1), 0)
        if count < 0:
            raise SymgeoError("No weights have the ranks that this tolerance gives. Try a smaller or a larger one.")
        paths += [(i, j)] * count
    units = [[k for k, (i, j) in enumerate(paths) if i <= level <= j] for level in range(len(widths))]
    return [sp.Matrix([[int(a == b) for a in before] for b in after]) for before, after in itertools.pairwise(units)]
