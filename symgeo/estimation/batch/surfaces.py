"""Walls and kinks as surfaces in the space of parameters, one for each row, and the density's behaviour at them."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from symgeo.compiling.scalar import scalar_function
from symgeo.estimation.likelihood.log_likelihood import Batch
from symgeo.estimation.likelihood.terms import Likelihood
from symgeo.simplify.calculus import differentiate

# At an edge of the support the density goes as gap^(exponent - 1). Below 1 the likelihood has no bound, and from 2
# up the estimate is asymptotically normal (Smith 1985). The limits allow for the error of measuring the exponent.
UNBOUNDED_EXPONENT, REGULAR_EXPONENT = 0.99, 1.99
# At a kink the root of the density goes as |gap|^roughness, and the information is finite above 1/2. A jump has 0.
REGULAR_ROUGHNESS = 0.52
# Gaps, as shares of a usual one.
_TOUCHING_WALL, _TOUCHING_KINK = 1e-4, 3e-6  # the first is divided by n, as the spacing of the data is
_MEASURED_AT = ((1e-5, 1e-7), (1e-2, 1e-3))  # the second pair serves data that have too few digits for the first
_NEWTON_STEPS = 6
_MOST_CONTACTS, _USUAL_ROWS = 1000, 1024
_DEPENDENT = 1e-9


class LikelihoodSurface:
    """The zeros of an expression in the columns and the parameters."""

    def __init__(self, likelihood: Likelihood, expr: sp.Expr, *, is_kink: bool) -> None:
        self.likelihood, self.expr, self.is_kink = likelihood, expr, is_kink
        self.function = likelihood.with_term(expr)
        self.is_margin, self.moves_with_rows = expr in likelihood.margins and not is_kink, expr.has(*likelihood.columns)
        # An end of the support of one variable lies nearest to the least or the greatest value.
        x, *others = likelihood.columns
        self._is_end = self.is_margin and self.moves_with_rows and not others and not differentiate(expr, x).has(x)
        self._kernel = likelihood.kernel([expr, sp.Add(*(abs(term) for term in sp.Add.make_args(expr)))])

    def gaps(self, data: np.ndarray, point: np.ndarray) -> np.ndarray:
        return self._kernel.terms(list(data), point.tolist())[:, 0]

    def nearest(self, batch: Batch, point: np.ndarray) -> "Contact":
        data = batch.observed.data if self.moves_with_rows else batch.data[:, :1]
        if self._is_end and data.shape[1] > _USUAL_ROWS:
            data = np.hstack([data[:, :: data.shape[1] // _USUAL_ROWS], [[data.min(), data.max()]]])
        gaps, sizes = self._kernel.terms(list(data), point.tolist()).T
        distances = np.abs(gaps)
        row = int(distances.argmin())
        usual = float(np.median(distances[:: 1 + len(gaps) // _USUAL_ROWS])) if self.moves_with_rows else 0.0
        mean = float(distances.mean()) if self.moves_with_rows else 0.0
        # With many ties most rows may lie on the surface.
        usual = usual if usual > _TOUCHING_WALL * mean else mean or float(sizes[row]) or 1.0
        return Contact(self, data[:, row], point, float(gaps[row]), usual)

    def size_at(self, row: np.ndarray, point: np.ndarray) -> float:
        """Return the gap that a change of the row's value by its own size would make."""
        index, evaluate = self._crossing
        return abs(float(row[index]) * evaluate(*row.tolist(), *point.tolist())[1])

    def log_density_at(self, row: np.ndarray, point: np.ndarray, gap: float) -> tuple[float, float]:
        """Move one value of the row until it has about this gap. Return the gap reached, and the log-density."""
        index, evaluate = self._crossing
        values = [*row.tolist(), *point.tolist()]
        for _ in range(_NEWTON_STEPS):
            reached, rate, log_density = evaluate(*values)
            if not rate or abs(reached - gap) < abs(gap) / 10:
                break
            values[index] += (gap - reached) / rate
        return reached, log_density

    @cached_property
    def _crossing(self) -> tuple[int, Callable[..., tuple[float, ...]]]:
        likelihood = self.likelihood
        column = next(symbol for symbol in likelihood.columns if self.expr.has(symbol))
        outputs = [self.expr, differentiate(self.expr, column), likelihood.term + likelihood.constant]
        return likelihood.columns.index(column), scalar_function(likelihood.columns + likelihood.params, outputs)


class Contact(NamedTuple):
    """One row's surface, seen from a point near it."""

    surface: LikelihoodSurface
    row: np.ndarray
    point: np.ndarray
    gap: float
    usual_gap: float

    @property
    def relative_gap(self) -> float:
        return abs(self.gap) / self.usual_gap

    @property
    def normal(self) -> np.ndarray:
        return self.surface.function.scores(self.row[:, None], self.point)[0]

    def exponent(self) -> float:
        """Return the exponent of the density at an edge of the support, or inf if it vanishes faster than any power."""
        # Near 0 the density may change on the scale of the observation itself, as Pareto's does.
        scale = min(self.usual_gap, self.surface.size_at(self.row, self.point) or math.inf)
        for shares in _MEASURED_AT:
            gaps = [share * scale for share in shares]
            (far, outer), (near, inner) = (self.surface.log_density_at(self.row, self.point, gap) for gap in gaps)
            if 0 < 2 * near < far:
                return 1 + (outer - inner) / math.log(far / near) if math.isfinite(outer - inner) else math.inf
        return math.inf

    def roughness(self) -> float:
        """Return the power of the gap by which the root of the density varies across a kink, where it may vanish."""
        far, near = _MEASURED_AT[0]
        gaps = self.usual_gap * np.outer([far, near], [-1, -0.1, 0.1, 1])
        logs = np.array([[self.surface.log_density_at(self.row, self.point, gap)[1] for gap in row] for row in gaps])
        variations = np.ptp(np.exp((logs - logs.max()) / 2), axis=1)
        smooth = not variations[1] > _DEPENDENT * far
        return math.inf if smooth else math.log(variations[0] / variations[1] or 1.0) / math.log(far / near)


@lru_cache(maxsize=32)
def walls_of(likelihood: Likelihood) -> tuple[LikelihoodSurface, ...]:
    return tuple(LikelihoodSurface(likelihood, wall, is_kink=False) for wall in likelihood.walls)


@lru_cache(maxsize=32)
def kinks_of(likelihood: Likelihood) -> tuple[LikelihoodSurface, ...]:
    return tuple(LikelihoodSurface(likelihood, kink, is_kink=True) for kink in likelihood.kinks)


def contacts(batch: Batch, point: np.ndarray, surfaces: Sequence[LikelihoodSurface]) -> list[Contact]:
    """Return the surfaces that a point touches, nearest first, and as many as have independent normals."""
    found = []
    for surface in surfaces if batch.observed.data.size else ():
        nearest = surface.nearest(batch, point)
        reach = _TOUCHING_KINK if surface.is_kink else _TOUCHING_WALL / (batch.n if surface.is_margin else 1)
        if nearest.relative_gap < reach:
            found += near_rows(batch, nearest, reach * nearest.usual_gap) if surface.moves_with_rows else [nearest]
    return independent(sorted(found, key=lambda contact: contact.relative_gap))


def near_rows(batch: Batch, nearest: Contact, reach: float) -> list[Contact]:
    """Return the contacts of the distinct rows within ``reach``, nearest first."""
    data = batch.observed.data
    gaps = nearest.surface.gaps(data, nearest.point)
    rows = np.flatnonzero(np.abs(gaps) < reach)
    rows = rows[np.unique(data[:, rows], axis=1, return_index=True)[1]]
    rows = rows[np.argsort(np.abs(gaps[rows]))[: _MOST_CONTACTS if nearest.surface.likelihood.covariates else 1]]
    return [nearest._replace(row=data[:, row], gap=float(gaps[row])) for row in rows]


def independent(candidates: Sequence[Contact]) -> list[Contact]:
    """Keep each contact whose normal is no combination of those before it."""
    normals = np.array([contact.normal for contact in candidates])
    if len(candidates) < 2:
        return list(candidates)
    sizes = np.abs(normals).max(axis=0)
    normals, kept = normals / np.where(sizes > 0, sizes, 1.0), []
    for index, contact in enumerate(candidates):
        if (length := np.linalg.norm(normals[index])) > _DEPENDENT:
            unit = normals[index] / length
            normals = normals - np.outer(normals @ unit, unit)
            kept.append(contact)
    return kept
