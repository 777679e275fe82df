"""Climb from a point to the nearest maximum of a batch's log-likelihood, by a safeguarded Newton method."""

import math
from typing import Literal, NamedTuple

import numpy as np

from symgeo.estimation.likelihood.jets import Jet, Newton, covariance_of, cubic_step, newton_step
from symgeo.estimation.likelihood.log_likelihood import Batch

# "edge": the likelihood levels off towards the edge of the domain. "lost": it has no bound, or no top was found.
Outcome = Literal["maximum", "edge", "lost"]

# The decrement is the squared length of Newton's step in standard errors, and the bend is the relative change of the
# information along it. Near a regular maximum both vanish. On the way to an asymptote the bend stays near 1.
_FINAL_DECREMENT, _FINAL_BEND = 1e-4, 1e-2
_CUBIC_BEND, _EDGE_BEND = 0.25, 0.3
_EDGE_DECREMENT_PER_ROW = 1e-4
_NEGLIGIBLE_PER_ROW, _NEGLIGIBLE = 1e-7, (1e-6, 0.05)  # a gain not worth chasing to the edge, and limits on it
_ROUNDING_MARGIN = 1e3
_BLIND_DECREMENT = 1e-2  # below it, the gain may be smaller than the rounding error of the value
_IDLE_GAIN = 1e-7
_LEAST_CURVATURE, _SADDLE_CURVATURE = 1e-10, -1e-6  # of the information scaled to a unit diagonal
_MOST_STEPS = 150
_MOST_IDLE_STEPS = 6
_LONGEST_STEP = 3.0  # in a logarithmic coordinate
_LONGEST_JOURNEY = 70.0
_HALVINGS = (0, 1, 2, 3, 5, 8, 12, 18, 26, 38, 54, 80, 120, 180, 270, 400, 600)
_MOST_DOUBLINGS = 64


class LocalMaximum(NamedTuple):
    """Where a climb ended."""

    point: np.ndarray
    value: float
    jet: Jet
    outcome: Outcome


def climb(batch: Batch, start: np.ndarray) -> LocalMaximum:
    coordinates = batch.likelihood.coordinates
    point, value, jet = start, batch.value(start), batch.jet(start)
    if value == -math.inf or not jet.finite:
        return LocalMaximum(point, -math.inf, jet, "lost")
    idle = 0
    for _ in range(_MOST_STEPS):
        newton = newton_step(jet)
        if newton is not None and newton.decrement < _FINAL_DECREMENT and newton.bend < _FINAL_BEND:
            return _finish(batch, LocalMaximum(point, value, jet, "maximum"), newton)
        if newton is not None and _levels_off(batch, point, newton):
            return _rest_at_edge(batch, LocalMaximum(point, value, jet, "edge"), newton)
        ahead, higher = _advance(batch, point, value, jet, newton)
        jet_ahead = jet if ahead is point else batch.jet(ahead)
        idle = 0 if higher > value + _IDLE_GAIN else idle + 1
        if ahead is point or not jet_ahead.finite or idle == _MOST_IDLE_STEPS:
            return LocalMaximum(point, value, jet, _stalled(newton))
        point, value, jet = ahead, higher, jet_ahead
        if np.abs(coordinates.between(start, point)[coordinates.bounded]).max(initial=0) > _LONGEST_JOURNEY:
            break
    return LocalMaximum(point, value, jet, "lost")


def _levels_off(batch: Batch, point: np.ndarray, newton: Newton) -> bool:
    """Stop short of an asymptote when the gain is negligible, and well before rounding error swamps it."""
    if not (newton.bend > _EDGE_BEND and newton.decrement < _EDGE_DECREMENT_PER_ROW * batch.n):
        return False
    negligible = float(np.clip(_NEGLIGIBLE_PER_ROW * batch.n, *_NEGLIGIBLE))
    return newton.decrement < max(negligible, _ROUNDING_MARGIN * batch.rounding_error(point))


def _rest_at_edge(batch: Batch, optimum: LocalMaximum, newton: Newton) -> LocalMaximum:
    """Hold the coordinate that runs away, and let the others finish."""
    coordinates = batch.likelihood.coordinates
    free = np.arange(len(newton.step)) != np.argmax(np.abs(newton.step) * coordinates.bounded)
    step = np.zeros(len(free))
    step[free] = np.linalg.solve(optimum.jet.information[np.ix_(free, free)], optimum.jet.gradient[free])
    point = coordinates.shift(optimum.point, step)
    value = batch.value(point)
    if value > optimum.value - batch.rounding_error(point) and covariance_of(jet := batch.jet(point)) is not None:
        return LocalMaximum(point, value, jet, "edge")
    return optimum


def _stalled(newton: Newton | None) -> Outcome:
    """Judge a point from which rounding allows no further progress."""
    if newton is None or not newton.decrement < 1:
        return "lost"
    return "edge" if newton.bend > _EDGE_BEND else "maximum"


def _finish(batch: Batch, optimum: LocalMaximum, newton: Newton) -> LocalMaximum:
    coordinates = batch.likelihood.coordinates
    top = coordinates.shift(optimum.point, cubic_step(optimum.jet, newton))
    if not batch.likelihood.allows(top):
        return optimum._replace(outcome="edge")
    jet = optimum.jet.shifted(coordinates.between(optimum.point, top))
    return LocalMaximum(top, optimum.value + newton.decrement / 2, jet, "maximum")


def _advance(
    batch: Batch, point: np.ndarray, value: float, jet: Jet, newton: Newton | None
) -> tuple[np.ndarray, float]:
    """Return a higher point and its value, or the very same ``point`` if there is none."""
    if newton is None:
        return _line_search(batch, point, value, _uphill(jet))
    if newton.bend < _CUBIC_BEND:
        step = cubic_step(jet, newton)
        ahead = batch.likelihood.coordinates.shift(point, step)
        higher = batch.value(ahead)
        if (higher > value or (newton.decrement < _BLIND_DECREMENT and higher > value - 1)) and (ahead != point).any():
            return ahead, higher
    straight = _line_search(batch, point, value, newton.step, stretch=newton.decrement > 1)
    if straight[1] - value > newton.decrement / 4:
        return straight
    # A straight line soon leaves a narrow curved valley, which the third derivative can follow.
    turn = 0.5 * newton.covariance.dot(jet.third.dot(newton.step).dot(newton.step))
    return max(straight, _line_search(batch, point, value, newton.step, turn), key=lambda found: found[1])


def _uphill(jet: Jet) -> np.ndarray:
    """Return Newton's step with each curvature replaced by its size, and a push away from any saddle."""
    information = jet.information
    sizes = np.abs(np.diag(information))
    sizes = np.where(sizes > 0, sizes, np.diag(jet.scatter))
    scales = np.sqrt(np.where(sizes > 0, sizes, 1.0))
    scaled = information / scales / scales[:, None]
    if not np.isfinite(scaled).all():
        return jet.gradient / scales**2
    curvatures, directions = np.linalg.eigh(scaled)
    magnitudes = np.maximum(np.abs(curvatures), _LEAST_CURVATURE)
    lengths = directions.T.dot(jet.gradient / scales) / magnitudes
    pushed = np.copysign(np.maximum(np.abs(lengths), magnitudes**-0.5), lengths)
    return directions.dot(np.where(curvatures < _SADDLE_CURVATURE, pushed, lengths)) / scales


def _line_search(
    batch: Batch,
    point: np.ndarray,
    value: float,
    step: np.ndarray,
    turn: np.ndarray | float = 0.0,
    *,
    stretch: bool = True,
) -> tuple[np.ndarray, float]:
    """Shrink the step ever faster until it gains, then double it while that gains more."""
    coordinates = batch.likelihood.coordinates
    if not np.isfinite(step).all():
        return point, value
    reach = float(np.abs(step[coordinates.bounded]).max(initial=0))
    longest = _LONGEST_STEP / reach if reach else math.inf
    for halvings in _HALVINGS:
        length = min(1.0, longest) * 0.5**halvings
        best = coordinates.shift(point, length * (step + length * turn))
        highest = batch.value(best)
        if highest > value:
            break
        if (best == point).all():
            return point, value
    else:
        return point, value
    for _ in range(_MOST_DOUBLINGS if halvings > 3 or (stretch and halvings == 0) else 0):
        length *= 2
        further = coordinates.shift(point, length * (step + length * turn))
        if length > longest or not (higher := batch.value(further)) > highest:
            break
        best, highest = further, higher
    return best, highest
