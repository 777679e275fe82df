"""Make a monomial ideal principal by blowing up coordinate subspaces. The charts are counted, and made on demand."""

from collections.abc import Iterable, Sequence

import numpy as np

from symgeo.algebra.newton import Points, minimal_points
from symgeo.singular.charts.proof.maps import MonomialMap


class Principalisation:
    """Keeps the number of charts below each ideal met so far."""

    def __init__(self) -> None:
        self._counts: dict[Points, int] = {}

    def count(self, ideal: Sequence[Sequence[int]]) -> int:
        wanted = _compact(ideal)
        pending = [wanted]
        while pending:  # not recursive, since x**2 + y**2000 is a thousand blow-ups deep
            current = pending[-1]
            if current in self._counts or len(current) <= 1:
                self._counts.setdefault(pending.pop(), 1)
                continue
            centre = _centre(current)
            children = [_compact(_moved(current, centre, pivot)) for pivot in centre]
            if missing := [child for child in children if child not in self._counts]:
                pending += missing
            else:
                self._counts[current] = sum(self._counts[child] for child in children)
        return self._counts[wanted]

    def path(self, ideal: Sequence[Sequence[int]], index: int) -> list[MonomialMap]:
        """Return the blow-ups that lead to one chart."""
        path, current = [], _coprime(ideal)
        while len(current) > 1:
            centre = _centre(current)
            for pivot in centre:
                child = _coprime(_moved(current, centre, pivot))
                if index < (size := self.count(child)):
                    break
                index -= size
            path.append(MonomialMap(dict.fromkeys(centre, 1), pivot))
            current = child
        return path


def _centre(ideal: Points) -> list[int]:
    """Return all the generators that are variables; or else the two variables that best tell the first two apart.

    The former leaves fewer generators. The latter lowers the largest difference of exponents between the two, or the
    number of places where it occurs, until one divides the other.
    """
    variables = sorted(row.index(1) for row in ideal if sum(row) == 1)
    if len(variables) > 1:
        return variables
    difference = [a - b for a, b in zip(ideal[0], ideal[1], strict=True)]
    return sorted([difference.index(max(difference)), difference.index(min(difference))])


def _moved(ideal: Points, centre: Sequence[int], pivot: int) -> np.ndarray:
    points = np.array(ideal)
    points[:, pivot] = points[:, centre].sum(axis=1)
    return points


def _coprime(ideal: Iterable[Sequence[int]]) -> Points:
    """Drop redundant generators and the common factor, and keep the order of the rest."""
    points = np.array(ideal)
    if len(points) <= 1:
        return ()
    points -= points.min(axis=0)
    minimal = set(map(tuple, minimal_points(points).tolist()))
    return tuple(row for row in dict.fromkeys(map(tuple, points.tolist())) if row in minimal)


def _compact(ideal: Iterable[Sequence[int]]) -> Points:
    """Drop the unused variables too. That does not change the number of charts."""
    columns = [column for column in zip(*_coprime(ideal), strict=True) if any(column)]
    return tuple(zip(*columns, strict=True))
