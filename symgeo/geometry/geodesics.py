"""Read the ends of a geodesic, and find the shortest one between the distributions that they name."""

from typing import Any

import numpy as np

from symgeo.errors import SymgeoError
from symgeo.geometry import tensors
from symgeo.geometry.aliases import aliases, turns_back, winds, with_free_angles
from symgeo.geometry.evaluation import MomentsAt
from symgeo.geometry.moments import Geometry
from symgeo.geometry.surface import Geodesic, Surface
from symgeo.reading.expressions import read_point
from symgeo.simplify.domain import Point

_MAX_POINTS = 1_000_000


def geodesic(geometry: Geometry, start: Any, end: Any, velocity: Any, count: Any) -> Geodesic:
    family = geometry.family
    if (end is None) == (velocity is None):
        raise SymgeoError("Give either the end of the geodesic or its velocity.")
    if isinstance(count, bool) or not isinstance(count, int) or not 2 <= count <= _MAX_POINTS:
        raise SymgeoError(f"count must be a whole number from 2 to {_MAX_POINTS:,}.")
    first = family.read_point(start)
    last = first if end is None else {c: first[c] for c in family.constants} | family.read_point(end, partial=True)
    if last.keys() != first.keys() or any(last[symbol] != first[symbol] for symbol in family.constants):
        raise SymgeoError("The end needs a value for each parameter, and the same constants as the start.")
    geometry = geometry.widened(with_free_angles(family))
    family = geometry.family
    first, last = ({family.from_user(symbol): value for symbol, value in point.items()} for point in (first, last))
    tensors.inverse_metric(MomentsAt(geometry, first))
    surface = Surface(geometry, first)

    def coordinates(point: Point) -> np.ndarray:
        return np.array([float(point[theta]) for theta in family.params])

    if velocity is not None:
        rates = read_point(velocity, map(family.to_user, family.params), what="velocity")
        return surface.shoot(coordinates(first), np.array([float(rate) for rate in rates.values()]), count)
    tensors.fisher(MomentsAt(geometry, last))
    ends = [e for e in aliases(family, last, first) if not winds(family, first, e)]
    ends = [e for e in ends if len(family.params) > 1 or not turns_back(family, first, e)]
    if not ends:
        raise SymgeoError(
            "The model turns back or winds round between these points, so the parameters do not identify it. Choose "
            "values on the same side of the turn, or take the angle itself as a parameter."
        )
    return surface.shortest(coordinates(first), [*map(coordinates, ends)], count)
