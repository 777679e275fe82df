"""Maxima at which an edge of the support lies on the end of an interval, as for Pareto's law on income brackets.

A probability has a kink there. Along the kink that end cuts nothing off, so the likelihood without it is the same, and
is smooth.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum, climb
from symgeo.estimation.batch.newton_steps import Objective
from symgeo.estimation.batch.surfaces import Contact, independent, walls_of
from symgeo.estimation.likelihood.censoring import CensoredBatch
from symgeo.estimation.likelihood.jets import Jet, jet_of
from symgeo.estimation.likelihood.log_likelihood import Batch

_NEAR, _BESIDE, _TOUCHING = 1e-2, 1e-6, 1e-9  # gaps, as shares of a usual one
_NEWTON_STEPS = 8


def end_contacts(batch: Batch, point: np.ndarray, reach: float = _TOUCHING) -> list[Contact]:
    """Return the end of an interval that is nearest to each edge of the support, if it lies within ``reach``."""
    if not isinstance(batch, CensoredBatch) or not batch.likelihood.margins:
        return []
    values = np.concatenate([*np.where(batch.censored, [batch.lo, batch.hi], np.inf), batch.entry])
    ends = np.vstack([values, np.tile(batch.data[1:], 3)])[:, np.isfinite(values)]
    found = []
    for edge in walls_of(batch.likelihood) if ends.size else ():
        if edge.is_margin:
            nearest, typical = (edge.nearest(Batch(batch.likelihood, rows), point) for rows in (ends, batch.data))
            found.append(nearest._replace(usual_gap=typical.usual_gap))
    return independent([contact for contact in found if contact.relative_gap < reach])


def onto_ends(batch: Batch, optimum: LocalMaximum, view: Callable[[Batch], Objective]) -> LocalMaximum:
    """If a climb has stopped beside such kinks, return the maximum on them, or else the one beyond."""
    near = end_contacts(batch, optimum.point, _NEAR) if optimum.value > -math.inf else []
    if not near:
        return optimum
    assert isinstance(batch, CensoredBatch)
    objective, beyond = view(batch), []
    for held in (some for count in range(len(near), 0, -1) for some in combinations(near, count)):
        kinks = _Kinks(view(reduce(_without_end, held, batch)), held)
        top = climb(kinks, kinks.placed(optimum.point), held=kinks.pivots)
        point = kinks.placed(top.point)
        beside = [kinks.placed(point, side * gaps) for gaps in _BESIDE * np.eye(len(held)) for side in (1, -1)]
        if (value := objective.value(point)) > max(*map(objective.value, beside), optimum.value - _BESIDE):
            return top._replace(point=point, value=value, jet=kinks.smooth.jet(point), touches=True)
        beyond += [start for start in beside if objective.value(start) > optimum.value]
    return climb(objective, max(beyond, key=objective.value)) if beyond and optimum.outcome == "lost" else optimum


def _without_end(batch: CensoredBatch, contact: Contact) -> CensoredBatch:
    is_alike = (batch.data[1:] == contact.row[1:, None]).all(axis=0)

    def opened(ends: np.ndarray, infinity: float) -> np.ndarray:
        return np.where(is_alike & (ends == contact.row[0]), infinity, ends)

    return replace(batch, lo=opened(batch.lo, -np.inf), hi=opened(batch.hi, np.inf), entry=opened(batch.entry, -np.inf))


class _Kinks:
    """The objective along some kinks, where as many parameters, the pivots, follow from the others."""

    def __init__(self, smooth: Objective, contacts: Sequence[Contact]) -> None:
        self.smooth, self.likelihood, self._contacts = smooth, smooth.likelihood, contacts
        normals = np.array([contact.normal for contact in contacts])
        choices = combinations(places := range(normals.shape[1]), len(contacts))
        self.pivots = np.isin(places, max(choices, key=lambda chosen: abs(np.linalg.det(normals[:, chosen]))))

    def placed(self, point: np.ndarray, relative_gaps: np.ndarray | float = 0.0) -> np.ndarray:
        """Move the pivots until the edges are so far from the ends."""
        wanted, last = relative_gaps * np.array([contact.usual_gap for contact in self._contacts]), math.inf
        for _ in range(_NEWTON_STEPS):
            misses = wanted - [contact.surface.gaps(contact.row[:, None], point)[0] for contact in self._contacts]
            if not 0 < (miss := np.abs(misses).max()) < last:
                break
            point, last = self.likelihood.coordinates.shift(point, self._frame(point)[1] @ misses), miss
        return point

    def value(self, point: np.ndarray) -> float:
        return self.smooth.value(self.placed(point))

    def evaluate(self, point: np.ndarray) -> tuple[float, float]:
        return self.smooth.evaluate(self.placed(point))

    def jet(self, point: np.ndarray) -> Jet:
        point = self.placed(point)
        jet, (normals, inverse) = self.smooth.jet(point), self._frame(point)
        tangent, curvature = np.eye(len(point)) - inverse @ normals, jet.information
        for contact, force in zip(self._contacts, jet.gradient @ inverse, strict=True):
            curvature -= force * Batch(contact.surface.function, contact.row[:, None]).jet(point).information
        return jet_of(jet.n, jet.gradient @ tangent, tangent.T @ curvature @ tangent, tangent.T @ jet.scatter @ tangent)

    def _frame(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradients of the gaps as rows, and as columns the steps of the pivots that open each gap by 1."""
        normals = np.array([contact._replace(point=point).normal for contact in self._contacts])
        return normals, np.linalg.pinv(np.nan_to_num(normals * self.pivots, posinf=0, neginf=0))
