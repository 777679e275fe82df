"""Climb to a maximum that lies against a wall or on a kink, where the score need not vanish.

A wall gets a logarithmic barrier and a kink is rounded off. Both are then sharpened in stages, each of which starts
from the maximum of the one before: the path-following of interior-point methods.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import sympy as sp

from symgeo.estimation.batch.ascent import LocalMaximum, climb
from symgeo.estimation.batch.interval_ends import onto_ends
from symgeo.estimation.batch.newton_steps import Objective
from symgeo.estimation.batch.surfaces import UNBOUNDED_EXPONENT, LikelihoodSurface, contacts, kinks_of, walls_of
from symgeo.estimation.likelihood.jets import scaled_spectrum
from symgeo.estimation.likelihood.kinks import rounded
from symgeo.estimation.likelihood.log_likelihood import Batch
from symgeo.estimation.likelihood.terms import Likelihood

SOFTNESS = (1e-1, 3e-3, 1e-4, 3e-6, 1e-7)  # the weight of a barrier, and the width of a kink as a share of its spread
_FINEST_BARRIER = 3e-9  # several rows share the load on a frontier, and one may bear very little of it
_JAMMED = 1e-3  # the gap to a wall, as a share of a usual one, at which a plain climb is taken to have run into it
_BARRIER_REACH = 0.1  # likewise, the gap beyond which a barrier fades, so that it pushes nothing off to infinity
_KINKS_SCANNED, _ROWS_SCANNED, _ROWS_CLIMBED, _MOST_SCANS = 4, 64, 4, 12
_MOST_ROWS_TO_SCAN = 20_000  # beyond, neighbouring kinks differ by a negligible part of a standard error
_GAIN, _RANK = 1e-7, 1e-14
_NEAR = 0.5  # in log-likelihood and in squared standard errors: a path so near a known maximum leads to it

View = Callable[[Batch], Objective]


def _itself(batch: Batch) -> Objective:
    return batch


def ascend(
    batch: Batch, start: np.ndarray, *, known: Sequence[LocalMaximum] = (), view: View = _itself
) -> LocalMaximum:
    """Return the nearest maximum of ``view(batch)``. It stays a hair's breadth off walls and kinks: see `snapped`."""
    # A plain climb is quicker if it gets through, which is unlikely once another has ended on a wall or a kink.
    touching = known and known[0].touches and _surfaces(batch)
    if touching and (optimum := _follow(batch, start, known, view)) is not None:
        return onto_ends(batch, optimum, view)
    optimum = onto_ends(batch, climb(view(batch), start, known=known, is_blocked=partial(_is_jammed, batch)), view)
    is_stuck = optimum.outcome == "lost" and optimum.value > -math.inf and _surfaces(batch)
    if is_stuck and (batch.likelihood.kinks or _is_jammed(batch, optimum.point)):
        return _follow(batch, start, known, view) or optimum
    return optimum


def _follow(
    batch: Batch,
    point: np.ndarray,
    known: Sequence[LocalMaximum] = (),
    view: View = _itself,
    stages: Sequence[float] = SOFTNESS,
) -> LocalMaximum | None:
    """Follow the maximum through the stages. Return None if the start lies on a wall."""
    objective, verdict, heights = view(batch), None, []
    if batch.data.shape[1] > _MOST_ROWS_TO_SCAN and not batch.likelihood.walls:
        stages = [softness for softness in stages if softness >= SOFTNESS[2]]
    if batch.likelihood.walls and batch.likelihood.covariates:
        stages = [*stages, _FINEST_BARRIER]
    for softness in stages:
        stage = climb(view(relaxed(batch, point, softness)), point, is_blocked=partial(_is_at_spike, batch))
        if stage.value == -math.inf:
            break
        point = stage.point
        # A late stage may be too stiff to settle, and then only sharpens what an earlier one found.
        if verdict is None or verdict.outcome == "lost" or stage.outcome != "lost" or stage.cause == "spike":
            verdict = stage
        if verdict.cause == "spike" or _is_at_spike(batch, point):
            verdict = verdict._replace(outcome="lost", cause="spike")
            break
        heights.append(objective.value(point))
        for other in known:
            miss = batch.likelihood.coordinates.between(point, other.point)
            near = other.outcome != "lost" and miss.dot(other.jet.scatter).dot(miss) < _NEAR
            if near and 0 <= other.value - heights[-1] < _NEAR:
                return other
    if verdict is None:
        return None
    gains = np.diff(heights[-3:])
    if len(gains) == 2 and gains[1] > max(gains[0] / 2, _NEAR):  # only the rounding holds the likelihood down
        verdict = verdict._replace(outcome="lost", cause="spike")
    touches = verdict.outcome != "lost" and bool(contacts(batch, point, _surfaces(batch)))
    return verdict._replace(point=point, value=objective.value(point), jet=objective.jet(point), touches=touches)


def _surfaces(batch: Batch) -> tuple[LikelihoodSurface, ...]:
    return walls_of(batch.likelihood) + kinks_of(batch.likelihood) if batch.observed.data.size else ()


def _is_jammed(batch: Batch, point: np.ndarray) -> bool:
    return any(wall.nearest(batch, point).relative_gap < _JAMMED for wall in _surfaces(batch))


def _is_at_spike(batch: Batch, point: np.ndarray) -> bool:
    touched = contacts(batch, point, walls_of(batch.likelihood))
    return any(contact.surface.is_margin and contact.exponent() < UNBOUNDED_EXPONENT for contact in touched)


def relaxed(batch: Batch, point: np.ndarray, softness: float, *, barriers: bool = True) -> Batch:
    """Return the batch with barriers and rounded kinks, of widths that suit the neighbourhood of ``point``."""
    settings = [softness * kink.nearest(batch, point).usual_gap for kink in kinks_of(batch.likelihood)]
    for wall in walls_of(batch.likelihood):
        # A constraint on the parameters alone is the same in every row, and should count about once.
        weight = softness if wall.moves_with_rows else softness / batch.observed.total
        settings += [weight * barriers, _BARRIER_REACH * wall.nearest(batch, point).usual_gap]
    return replace(batch, likelihood=_relaxed_likelihood(batch.likelihood), settings=tuple(settings))


@lru_cache(maxsize=32)
def _relaxed_likelihood(likelihood: Likelihood) -> Likelihood:
    widths = {kink: sp.Dummy("width", positive=True) for kink in likelihood.kinks}
    terms, settings = [rounded(likelihood.term, widths, likelihood.columns)], list(widths.values())
    for wall in likelihood.walls:
        weight, reach = sp.Dummy("weight", positive=True), sp.Dummy("reach", positive=True)
        terms += [weight * sp.log(wall, evaluate=False), -weight * sp.log(wall + reach, evaluate=False)]
        settings += [weight, reach]
    return Likelihood(
        sp.Add(*terms),
        likelihood.columns,
        likelihood.params,
        likelihood.domain,
        covariates=likelihood.covariates,
        margins=likelihood.margins,
        settings=settings,
        order=likelihood.order,
    )


def best_kink(batch: Batch, optimum: LocalMaximum) -> LocalMaximum:
    """Every observation near a kink may hold a local maximum of its own. Move among them while that gains."""
    kinks = kinks_of(batch.likelihood)
    if not 0 < len(kinks) <= _KINKS_SCANNED or not 0 < batch.observed.data.shape[1] <= _MOST_ROWS_TO_SCAN:
        return optimum
    if optimum.cause == "spike" or optimum.value == -math.inf:
        return optimum
    # A climb that never met a kink may be caught between two rows, which the rounded likelihood does not see.
    broad = _follow(batch, optimum.point) if not contacts(batch, optimum.point, kinks) else None
    if broad is not None and broad.outcome != "lost" and broad.value > optimum.value + _GAIN:
        optimum = broad
    for _ in range(_MOST_SCANS):
        starts = sorted(_onto_neighbours(batch, optimum.point), key=batch.value, reverse=True)[:_ROWS_CLIMBED]
        hopeful = [start for start in starts if batch.value(start) > optimum.value - _NEAR]
        found = filter(None, (_follow(batch, start, stages=SOFTNESS[2:]) for start in hopeful))
        best = max((other for other in found if other.cause != "spike"), key=lambda other: other.value, default=optimum)
        if not best.value > optimum.value + _GAIN * (1 + len(optimum.point)):
            break
        optimum = optimum._replace(point=best.point, value=best.value, jet=best.jet)
    return optimum


def _onto_neighbours(batch: Batch, point: np.ndarray) -> list[np.ndarray]:
    """Return the points that put a kink just beside each of the nearest rows, at the least cost in likelihood."""
    likelihood, data = batch.likelihood, batch.observed.data
    # Scores are taken at the rounded kink, since a jump has none. Their scatter stands in for the information.
    scatter = relaxed(batch, point, SOFTNESS[0]).jet(point).scatter
    if not np.isfinite(scatter).all():
        return []
    sizes, axes, scales = scaled_spectrum(scatter)
    axes = axes[:, sizes > _RANK] / scales[:, None]
    covariance = (axes / sizes[sizes > _RANK]) @ axes.T
    starts = []
    for kink in kinks_of(likelihood):
        gaps, normals = kink.gaps(data, point), kink.function.scores(data, point)
        directions = normals @ covariance
        variances = (directions * normals).sum(axis=1)
        distances, rows = np.unique(gaps / np.sqrt(variances), return_index=True)
        offset = SOFTNESS[2] * kink.nearest(batch, point).usual_gap
        for row in rows[np.argsort(np.abs(distances))[:_ROWS_SCANNED]]:
            if abs(gaps[row]) > offset and variances[row] > 0:
                shift = math.copysign(offset, gaps[row]) - gaps[row]
                starts.append(likelihood.coordinates.shift(point, directions[row] * shift / variances[row]))
    return starts


def snapped(batch: Batch, point: np.ndarray) -> np.ndarray:
    """Move a maximum exactly onto the walls and kinks that it touches, unless rounding makes that worse."""
    likelihood, best = batch.likelihood, point
    surfaces = [wall for wall in walls_of(likelihood) if wall.is_margin] + list(kinks_of(likelihood))
    if not (touched := contacts(batch, point, surfaces)):
        return point
    normals = np.array([contact.normal for contact in touched])
    scales = np.abs(normals).max(axis=0)
    scales[scales == 0] = 1.0
    inverse, floor = np.linalg.pinv(normals / scales) / scales[:, None], batch.value(point) - _GAIN
    # The last rounds leave a little room, in case the exact solution rounds to the wrong side.
    for room in (0.0, 0.0, 0.0, 1e-7, 1e-5, 1e-3):
        misses = [contact.surface.gaps(contact.row[:, None], point)[0] - room * contact.gap for contact in touched]
        point = likelihood.coordinates.shift(point, -inverse.dot(misses))
        if not room and batch.value(point) >= floor:
            best = point
        elif room and best is touched[0].point and batch.value(point) >= floor:
            return point
        if not np.isfinite(point).all():
            break
    return best
