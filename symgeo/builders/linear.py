"""The K of linear networks, with standard normal inputs and noise."""

import itertools
import string
from collections.abc import Sequence
from typing import Any

import sympy as sp

from symgeo.builders.arguments import check_size, read_count, read_counts, symbol_matrix
from symgeo.builders.ranks import with_intended_ranks
from symgeo.errors import SymgeoError
from symgeo.reading.expressions import read_matrix
from symgeo.reading.types import MatrixLike

Weights = Sequence[MatrixLike] | None

_MAX_PATHS = 200_000


def deep_linear(
    widths: Sequence[int], *, true_rank: int | None = None, weights: Weights = None, tolerance: float | None = None
) -> sp.Expr:
    """Return ``K = |W_L ... W_1 - T|**2 / 2`` for a linear network, in coordinates centred on true weights.

    The variables are the offsets from those weights: ``a1_1, a1_2, ...`` for the first layer, ``b1_1, ...`` for the
    second, numbered by row and column. So ``learning_coefficient(K)`` is the local value there.

    Parameters
    ----------
    widths : list of int
        The numbers of inputs, of units in each hidden layer, and of outputs.
    true_rank : int, default 0
        Every layer of the truth is an identity block of this rank, padded with zeros. That is the most degenerate
        point that gives a T of this rank.
    weights : list of matrices, optional
        Any true weights instead, from the first layer to the last. Layer k has ``widths[k]`` rows.
    tolerance : float, optional
        The coefficient depends only on the ranks of the layers and of their products, and rounding can raise those. So
        floats within rounding of a lower rank are refused, unless this says which singular values count as 0, relative
        to the norms of the layers. The truth is then the 0-1 weights with those ranks, which differ from the given ones
        by a change of basis in each layer. A layer within rounding of 0, beside the largest, counts as 0. With a
        tolerance of 0, floats are read as the decimals that they print as.

    Examples
    --------
    >>> deep_linear([1, 1, 1, 1])
    a1_1**2*b1_1**2*c1_1**2/2
    >>> deep_linear([1, 1, 1], weights=[[[2]], [[0]]])
    b1_1**2*(a1_1 + 2)**2/2
    """
    sizes = read_counts(widths, "widths", least=0, shortest=2)
    shapes = [(rows, columns) for columns, rows in itertools.pairwise(sizes)]
    check_size(sum(rows * columns for rows, columns in shapes))
    if sp.prod(sizes) > _MAX_PATHS:
        raise SymgeoError(f"The network has more than {_MAX_PATHS:,} paths from inputs to outputs. Make it smaller.")
    if weights is None and tolerance is not None:
        raise SymgeoError("tolerance= applies to weights=. Give those too, or leave it out.")
    if weights is None:
        rank = read_count(0 if true_rank is None else true_rank, "true_rank", least=0, most=min(sizes))
        truth = [sp.Matrix(rows, columns, lambda i, j: 1 if i == j < rank else 0) for rows, columns in shapes]
    elif true_rank is None:
        truth = with_intended_ranks(_read_weights(weights, shapes), weights, tolerance)
    else:
        raise SymgeoError("The weights fix the true rank. Give true_rank= or weights=, not both.")
    network = target = sp.eye(sizes[0])
    for stem, layer in zip(string.ascii_lowercase, truth, strict=False):
        network, target = (layer + symbol_matrix(stem, *layer.shape)) * network, layer * target
    return sp.Add(*(entry**2 / 2 for entry in network - target))


def reduced_rank(
    inputs: int,
    outputs: int,
    rank: int,
    *,
    true_rank: int | None = None,
    weights: Weights = None,
    tolerance: float | None = None,
) -> sp.Expr:
    """Return ``K = |B A - T|**2 / 2`` for reduced-rank regression.

    This is `deep_linear` with one hidden layer. Rank 0 gives K = 0.

    Parameters
    ----------
    inputs, outputs, rank : int
        A is ``rank`` by ``inputs``, and B is ``outputs`` by ``rank``.
    true_rank, weights, tolerance
        As for `deep_linear`. The weights are ``[A, B]``.

    Examples
    --------
    >>> import symgeo
    >>> tuple(symgeo.learning_coefficient(reduced_rank(2, 2, 2, true_rank=1)))
    (2, 2)
    """
    widths = [read_count(inputs, "inputs"), read_count(rank, "rank", least=0), read_count(outputs, "outputs")]
    return deep_linear(widths, true_rank=true_rank, weights=weights, tolerance=tolerance)


def _read_weights(weights: Any, shapes: list[tuple[int, int]]) -> list[sp.Matrix]:
    if not isinstance(weights, list | tuple) or len(weights) != len(shapes):
        raise SymgeoError(f"Give weights as a list of {len(shapes)} matrices, from the first layer to the last.")
    layers = [read_matrix(layer, what=f"the weights of layer {k + 1}") for k, layer in enumerate(weights)]
    for k, (layer, (rows, columns)) in enumerate(zip(layers, shapes, strict=True)):
        if layer.shape != (rows, columns) or layer.free_symbols or layer.has(sp.oo, -sp.oo):
            raise SymgeoError(
                f"Layer {k + 1} needs a {rows} x {columns} matrix of finite numbers: a row for each of its units."
            )
    return layers
