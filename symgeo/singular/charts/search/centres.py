"""Candidates for the centre of a blow-up, from the exponents of the terms."""

import itertools
from collections.abc import Sequence

import numpy as np
from flint import fmpq

from symgeo.algebra.simplex import coprime_integers

_MAX_SETS = 3


def balanced_weights(points: np.ndarray) -> dict[int, int]:
    """Return the weights, least in the lexicographic order of their sizes, under which every point has order one."""
    rows, weights = points.tolist(), dict[int, fmpq]()
    while True:
        shares = []
        for row in rows:
            lacking = 1 - sum(row[index] * weight for index, weight in weights.items())
            rest = sum(power for index, power in enumerate(row) if index not in weights)
            if lacking > 0 and not rest:
                return {}
            shares.append(fmpq(lacking) / rest if lacking > 0 else fmpq(0))
        if (largest := max(shares)) == 0:
            return dict(zip(weights, coprime_integers(list(weights.values())), strict=True))
        tight = (row for row, share in zip(rows, shares, strict=True) if share == largest)
        weights = {index: largest for row in tight for index, power in enumerate(row) if power} | weights


def hitting_sets(points: np.ndarray, supports: Sequence[np.ndarray]) -> list[tuple[int, ...]]:
    """Return a few small sets of variables such that each of the points holds one of them.

    Sets in which every polynomial is homogeneous come first, since their divisor then leaves the pieces.
    """
    holds, found = points > 0, set()
    degrees = np.vstack(supports).max(axis=0)
    for first, leaning in itertools.product(np.flatnonzero(holds.any(axis=0)).tolist(), (1, -1)):
        chosen, tie_break = [first], leaning * degrees / (3 * degrees.max())
        while (missed := ~holds[:, chosen].any(axis=1)).any():
            chosen.append(int((holds[missed].sum(axis=0) + tie_break).argmax()))
        for index in list(chosen):
            if holds[:, [other for other in chosen if other != index]].any(axis=1).all():
                chosen.remove(index)
        found.add(tuple(sorted(chosen)))

    def rank(chosen: tuple[int, ...]) -> tuple[object, ...]:
        orders = [support[:, chosen].sum(axis=1) for support in supports]
        return any(np.ptp(order) for order in orders), len(chosen), -sum(order.min() for order in orders), chosen

    return sorted(found, key=rank)[:_MAX_SETS]
