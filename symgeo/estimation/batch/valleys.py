"""Follow a long, flat and curved valley, to tell a supremum at infinity from a maximum that is not unique.

Newton's method crawls in such a valley. So one parameter is moved by a factor at a time, and the others are maximised
again: a profile of the likelihood.
"""

import math

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum, climb, negligible_gain
from symgeo.estimation.likelihood.jets import inverse_root, scaled_spectrum
from symgeo.estimation.likelihood.log_likelihood import Batch

_STRIDE, _INWARD_STRIDE = 1.0, -2.5  # in the logarithm of the leading parameter
_MOST_STRIDES = 16
_SHARE = 0.05  # of the flattest direction, in scaled coordinates, that makes a parameter part of it
_RUNNING = 0.2  # its relative change, beside the leader's, for it to count as running away too
_REGULAR = 1e-11  # the least scaled curvature of the scores' scatter, at which no parameter is redundant
_DROP, _LEVEL, _ROUNDING_MARGIN = 1e-3, 1e-9, 10.0
_DRIFT, _STEADY = 0.05, 2.0  # over one stride: a move in standard errors, and a ratio of informations
_VAST_LOG_ERROR, _VAST_ERROR = 10.0, 10.0  # the second is a multiple of the parameter


def end_of_valley(batch: Batch, optimum: LocalMaximum) -> LocalMaximum:
    """Settle a climb that ended anywhere but at a regular maximum."""
    lead, outward, tangent = _direction(batch, optimum)
    held = np.arange(len(optimum.point)) == lead
    here = start = climb(batch, optimum.point, held=held)
    if not start.is_settled:
        return _as_edge(batch, optimum, optimum, tangent, lead, outward) if optimum.outcome == "edge" else optimum
    enough, gain, along = negligible_gain(batch.n), 0.0, tangent
    for _ in range(_MOST_STRIDES):
        ahead = _stride(batch, here.point, along, held, outward * _STRIDE)
        if not (gain := -math.inf if ahead.cause == "spike" else ahead.value - here.value) > 0:
            break
        here, along = ahead, _tangent(batch, ahead, held)
        if gain < enough:
            break
    falls = gain < -_DROP - _ROUNDING_MARGIN * batch.evaluate(here.point)[1]
    if here.value > start.value + enough:
        if falls:
            return climb(batch, here.point)
        if gain >= enough:
            return here._replace(outcome="lost", cause=None, heading=_heading(batch, here.point, along, lead, outward))
    elif optimum.outcome != "edge" and (falls or not _rises_from_within(batch, start, tangent, held, outward)):
        return optimum
    return _as_edge(batch, optimum, here, along, lead, outward)


def _as_edge(
    batch: Batch, optimum: LocalMaximum, here: LocalMaximum, tangent: np.ndarray, lead: int, outward: int
) -> LocalMaximum:
    heading = _heading(batch, here.point, tangent, lead, outward)
    if optimum.outcome == "edge":  # several parameters may run away, each on its own
        heading = tuple(new or old for new, old in zip(heading, optimum.heading, strict=True))
    return here._replace(outcome="edge", cause=None, heading=heading)


def overshot(batch: Batch, optimum: LocalMaximum) -> LocalMaximum:
    """A climb may leap so far along an asymptote that it seems to have arrived. Only a vast error gives it away."""
    if (root := inverse_root(optimum.jet.information)) is None:
        return optimum
    point, bounded = optimum.point, batch.likelihood.coordinates.bounded
    vague = (root * root).sum(axis=0) > np.where(bounded, _VAST_LOG_ERROR, _VAST_ERROR * point) ** 2
    for lead in np.flatnonzero(vague).tolist():
        held = np.arange(len(point)) == lead
        if not (bounded[lead] or batch.value(np.where(held, 0.0, point)) < optimum.value - _DROP):
            continue  # the estimate is just near 0
        tangent = _tangent(batch, optimum, held)
        ahead = {side: _stride(batch, point, tangent, held, side * _STRIDE).value for side in (1, -1)}
        outward = max(ahead, key=ahead.__getitem__) if bounded[lead] else 1
        if ahead[outward] > optimum.value - _LEVEL:
            return _as_edge(batch, optimum, optimum, tangent, lead, outward)
    return optimum


def unsettled_at_limit(batch: Batch, optimum: LocalMaximum, variances: np.ndarray) -> np.ndarray:
    """Flag the parameters whose estimate or information has no limit, by comparing with a point further in."""
    lead, outward, tangent = _direction(batch, optimum)
    inner = _stride(batch, optimum.point, tangent, np.arange(len(tangent)) == lead, -outward * _STRIDE)
    drifts = batch.likelihood.coordinates.between(inner.point, optimum.point)
    ratios = optimum.jet.information.diagonal() / inner.jet.information.diagonal()
    return (drifts**2 > _DRIFT**2 * variances) | (ratios > _STEADY) | (ratios < 1 / _STEADY)


def _rises_from_within(batch: Batch, start: LocalMaximum, tangent: np.ndarray, held: np.ndarray, outward: int) -> bool:
    """Tell whether the flat stretch is the far end of a slope, on which every parameter matters."""
    here = start
    for _ in range(_MOST_STRIDES):
        here = _stride(batch, here.point, tangent, held, outward * _INWARD_STRIDE)
        if here.outcome != "maximum":
            return False
        if here.value < start.value - _DROP:
            spread = here.jet.scatter - np.outer(here.jet.gradient, here.jet.gradient) / batch.total
            return bool(scaled_spectrum(spread)[0][0] > _REGULAR)
        tangent = _tangent(batch, here, held)
    return False


def _relative(batch: Batch, point: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Return a step as changes of logarithms."""
    return np.where(batch.likelihood.coordinates.bounded, step, step / np.where(point != 0, point, math.inf))


def _direction(batch: Batch, optimum: LocalMaximum) -> tuple[int, int, np.ndarray]:
    """Return the leading parameter, the sign of its logarithm's outward change, and the valley's tangent."""
    coordinates, point = batch.likelihood.coordinates, optimum.point
    _, directions, scales = scaled_spectrum(optimum.jet.information)
    flattest = directions[:, 0] / scales
    rates = np.abs(_relative(batch, point, flattest)) * (np.abs(directions[:, 0]) > _SHARE)
    if optimum.outcome == "edge":
        lead = int(np.where(np.array(optimum.heading) != 0, 1 + rates, 0).argmax())
        outward = optimum.heading[lead] if coordinates.bounded[lead] else 1
        return lead, outward, _tangent(batch, optimum, np.arange(len(point)) == lead)
    lead = int(rates.argmax())
    axis = coordinates.axes[lead]
    return lead, -1 if axis.bounded and point[lead] < axis.origin else 1, flattest


def _tangent(batch: Batch, optimum: LocalMaximum, held: np.ndarray) -> np.ndarray:
    """Return how the other parameters follow a unit step of the held one."""
    information, tangent = optimum.jet.information, held * 1.0
    inner = information[np.ix_(~held, ~held)]
    if inner.size and np.isfinite(information).all():
        scales = scaled_spectrum(inner)[2]
        pull = information[~held][:, held][:, 0] / scales
        tangent[~held] = -np.linalg.lstsq(inner / scales / scales[:, None], pull)[0] / scales
    return tangent


def _stride(batch: Batch, point: np.ndarray, tangent: np.ndarray, held: np.ndarray, length: float) -> LocalMaximum:
    """A valley may be straight in the parameters or in their logarithms, so both guesses are tried."""
    coordinates = batch.likelihood.coordinates
    tangent = tangent / _relative(batch, point, tangent)[held]
    rates = _relative(batch, point, tangent)
    running = np.abs(rates) > _RUNNING
    stretched = np.where(coordinates.bounded | ~running, length * tangent, point * np.expm1(length * rates))
    logarithmic = coordinates.shift(point, stretched)
    velocity = tangent * coordinates.slopes(point)
    straight = point + velocity * (logarithmic - point)[held] / velocity[held]
    alone = np.where(held, logarithmic, point)
    return climb(batch, max((logarithmic, straight, alone), key=batch.value), held=held)


def _heading(batch: Batch, point: np.ndarray, tangent: np.ndarray, lead: int, outward: int) -> tuple[int, ...]:
    rates = _relative(batch, point, tangent)
    rates = outward * rates / rates[lead]
    signs = np.where(batch.likelihood.coordinates.bounded, np.sign(rates), np.sign(point) * (rates > 0))
    return tuple(map(int, np.where(np.abs(rates) > _RUNNING, signs, 0)))
