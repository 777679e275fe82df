"""Newton polyhedra: the threshold of a product of monomial ideals."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat

from symgeo.algebra.simplex import Vector, coprime_integers, maximise

Points = tuple[tuple[int, ...], ...]


class NewtonThreshold(NamedTuple):
    """The threshold, its multiplicity, and coprime weights in the interior of the cone of those that attain it."""

    value: fmpq
    multiplicity: int
    weights: tuple[int, ...]


def minimal_points(points: np.ndarray) -> np.ndarray:
    """Drop every row of exponents that is a multiple of another, or repeats one."""
    remaining, kept = points, []
    while len(remaining) > 1:
        # Distinct rows of the least degree cannot be multiples of anything.
        degrees = remaining.sum(axis=1)
        kept += (lowest := sorted(set(map(tuple, remaining[degrees == degrees.min()].tolist()))))
        remaining = remaining[degrees > degrees.min()]
        for row in lowest:
            remaining = remaining[(remaining < row).any(axis=1)] if len(remaining) else remaining
    return np.array([*kept, *remaining], dtype=np.int64) if kept else points


def newton_threshold(ideals: Sequence[Any], volume: Vector, monomial: Vector = ()) -> NewtonThreshold | None:
    """Return the threshold at the origin of ``K = |x^monomial| prod_j (sum_mu |x^mu|)^power_j``.

    `ideals` lists the pairs (exponents mu, power). The measure is ``|x|^(volume - 1) dx``, with ``volume > 0``. The
    threshold is the least ratio of ``volume . w`` to the order of K along weights ``w >= 0``. Returns None if K does
    not vanish at the origin.

    >>> newton_threshold([([[2, 0], [0, 4]], 1)], [1, 1])
    NewtonThreshold(value=3/4, multiplicity=1, weights=(2, 1))
    """
    common = [fmpq(entry) for entry in monomial or [0] * len(volume)]
    proper = []
    for points, power in ideals:
        rows = minimal_points(np.asarray(points, dtype=np.int64).reshape(len(points), len(volume))).tolist()
        if len(rows) == 1:
            common = [entry + power * k for entry, k in zip(common, rows[0], strict=True)]
        elif power:
            proper.append((tuple(sorted(map(tuple, rows))), fmpq(power)))
    if proper:
        # An `Affine` volume notes its comparisons on a trace, so its threshold must not be remembered.
        solve = _threshold.__wrapped__ if any(hasattr(size, "trace") for size in volume) else _threshold
        return solve(tuple(proper), tuple(volume), tuple(common))
    ratios = [size / order if order else None for size, order in zip(volume, common, strict=True)]
    if (value := min((ratio for ratio in ratios if ratio is not None), default=None)) is None:
        return None
    weights = tuple(int(ratio == value) for ratio in ratios)
    return NewtonThreshold(value, sum(weights), weights)


@lru_cache(maxsize=4096)
def _threshold(ideals: tuple[tuple[Points, fmpq], ...], volume: Vector, monomial: Vector) -> NewtonThreshold:
    """Find the largest s for which ``volume`` lies in s times the polyhedron; the dual variables are the weights."""
    columns = [(j, point) for j, (points, _) in enumerate(ideals) for point in points]
    used = [i for i, order in enumerate(monomial) if order or any(point[i] for _, point in columns)]
    matrix = [[monomial[i], *(point[i] for _, point in columns)] for i in used]
    matrix += [[power, *(-int(j == owner) for owner, _ in columns)] for j, (_, power) in enumerate(ideals)]
    costs, limits = [1, *[0] * len(columns)], [*(volume[i] for i in used), *[fmpq(0)] * len(ideals)]
    sample = [getattr(limit, "sample", limit) for limit in limits]
    _, primal, dual = maximise(costs, matrix, sample) or (0, [], [])
    # Feasibility and strict complementarity prove the value, and determine the face of the optimal weights.
    spare = (fmpq_mat([sample]).transpose() - fmpq_mat(matrix) * fmpq_mat([primal]).transpose()).entries()
    excess = (fmpq_mat([dual]) * fmpq_mat(matrix) - fmpq_mat([costs])).entries()
    if not all(min(pair) == 0 < max(pair) for pair in zip([*primal, *spare], [*excess, *dual], strict=True)):
        raise ArithmeticError("The simplex method returned a point that fails the check of optimality.")
    tight = fmpq_mat([list(compress(row, primal)) for row in compress(matrix, dual)])
    trace = next((limit.trace for limit in limits if hasattr(limit, "trace")), None)
    weights = dict(zip(used, dual, strict=False))
    spread = coprime_integers([weights.get(i, 0) for i in range(len(volume))])
    value = trace.maximum(costs, matrix, limits, dual) if trace else primal[0]
    return NewtonThreshold(value, tight.nrows() - tight.rank() + 1, spread)
