"""Newton polyhedra: the threshold of a product of monomial ideals."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from symgeo.algebra.lp import Vector, maximise
from symgeo.algebra.polynomials import at_sample

Points = tuple[tuple[int, ...], ...]


class NewtonThreshold(NamedTuple):
    """The threshold, its multiplicity, and coprime weights in the interior of the cone of those that attain it."""

    value: fmpq
    multiplicity: int
    weights: tuple[int, ...]


def minimal_points(points: np.ndarray) -> np.ndarray:
    """Drop every row of exponents that is a multiple of another, or repeats one."""
    if len(points) <= 1:
        return points
    remaining, kept = points, []
    while len(remaining):
        # Distinct rows of the least degree cannot be multiples of anything.
        degrees = remaining.sum(axis=1)
        lowest = sorted(set(map(tuple, remaining[degrees == degrees.min()].tolist())))
        kept += lowest
        remaining = remaining[degrees > degrees.min()]
        for row in lowest:
            if len(remaining):
                remaining = remaining[(remaining < row).any(axis=1)]
    return np.array(kept, dtype=np.int64).reshape(len(kept), points.shape[1])


def coprime_integers(vector: Vector) -> tuple[int, ...]:
    """Scale a rational vector by a positive number, to integers with no common factor."""
    scale = math.lcm(*(int(entry.denominator) for entry in vector))
    integers = [int((entry * scale).numerator) for entry in vector]
    divisor = math.gcd(*integers) or 1
    return tuple(entry // divisor for entry in integers)


def newton_threshold(
    ideals: Sequence[tuple[np.ndarray | Sequence[Sequence[int]], fmpq | int]],
    volume: Vector,
    monomial: Vector | None = None,
) -> NewtonThreshold | None:
    """Return the threshold at the origin of ``K = |x^monomial| prod_j (sum_mu |x^mu|)^power_j``.

    `ideals` lists the pairs (exponents mu, power). The measure is ``|x|^(volume - 1) dx``, with ``volume > 0``. The
    threshold is the least ratio of ``volume . w`` to the order of K along weights ``w >= 0``. Returns None if K does
    not vanish at the origin.

    >>> newton_threshold([([[2, 0], [0, 4]], 1)], [1, 1])
    NewtonThreshold(value=3/4, multiplicity=1, weights=(2, 1))
    """
    common = [fmpq(entry) for entry in (monomial if monomial is not None else [0] * len(volume))]
    proper = []
    for points, power in ideals:
        rows = minimal_points(np.asarray(points, dtype=np.int64).reshape(len(points), len(volume))).tolist()
        if len(rows) == 1:
            common = [entry + power * k for entry, k in zip(common, rows[0], strict=True)]
        elif power:
            proper.append((tuple(sorted(map(tuple, rows))), fmpq(power)))
    if not proper:
        return _principal_threshold(common, volume)
    # An `Affine` volume has a trace, on which the comparisons must be noted each time.
    trace = next((size.trace for size in volume if hasattr(size, "trace")), None)
    return (_threshold if trace else _remembered_threshold)(tuple(proper), tuple(volume), tuple(common), trace)


def _principal_threshold(monomial: Vector, volume: Vector) -> NewtonThreshold | None:
    ratios = [size / fmpq(order) if order else None for size, order in zip(volume, monomial, strict=True)]
    value = min((ratio for ratio in ratios if ratio is not None), default=None)
    if value is None:
        return None
    weights = tuple(int(ratio == value) for ratio in ratios)
    return NewtonThreshold(value, sum(weights), weights)


def _threshold(
    ideals: tuple[tuple[Points, fmpq], ...], volume: Vector, monomial: Vector, trace: Any
) -> NewtonThreshold:
    """Find the largest s for which ``volume`` lies in s times the polyhedron; the dual variables are the weights."""
    columns = [(j, point) for j, (points, _) in enumerate(ideals) for point in points]
    used = [i for i, order in enumerate(monomial) if order or any(point[i] for _, point in columns)]
    matrix = [[monomial[i], *(point[i] for _, point in columns)] for i in used]
    matrix += [[power, *(-int(j == owner) for owner, _ in columns)] for j, (_, power) in enumerate(ideals)]
    costs, limits = [1, *[0] * len(columns)], [*(volume[i] for i in used), *[fmpq(0)] * len(ideals)]
    if (optimum := maximise(costs, matrix, [at_sample(limit) for limit in limits])) is None:
        raise ArithmeticError("The simplex method found no threshold for an ideal that vanishes at the origin.")
    value = trace.maximum(costs, matrix, limits, optimum.dual) if trace else optimum.value
    weights = dict(zip(used, optimum.dual, strict=False))
    spread = coprime_integers([weights.get(i, 0) for i in range(len(volume))])
    return NewtonThreshold(value, optimum.dual_dimension + 1, spread)


_remembered_threshold = lru_cache(maxsize=4096)(_threshold)
