"""Follow a long, flat and curved valley, to tell a supremum at infinity from a maximum that is not unique.

Newton's method crawls in such a valley. So one parameter is moved by a factor at a time, and the others are maximised
again: a profile of the likelihood.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum, climb, negligible_gain
from symgeo.estimation.batch.newton_steps import Objective
from symgeo.estimation.likelihood.jets import inverse_root, is_well_conditioned, scaled_spectrum

DRIFT = 0.05  # in standard errors: the least move over one stride that counts
_STRIDE, _INWARD_STRIDE = 1.0, -2.5  # in the logarithm of the leading parameter
_MOST_STRIDES = 16
_SHARE = 0.05  # of the flattest direction, in scaled coordinates, that makes a parameter part of it
_RUNNING = 0.2  # its relative change, beside the leader's, for it to count as running away too
_REGULAR = 1e-11  # the least scaled curvature, at which no parameter is redundant
_DROP, _FAR_DROP, _LEVEL, _ROUNDING_MARGIN = 1e-3, 0.1, 1e-9, 10.0
_STEADY, _PERSISTING = 2.0, 0.9  # ratios, over one stride, of informations and of moves
_VAST_LOG_ERROR, _VAST_ERROR = 10.0, 10.0  # the second is a multiple of the parameter


def end_of_valley(objective: Objective, optimum: LocalMaximum) -> LocalMaximum:
    """Settle a climb that ended anywhere but at a regular maximum."""
    lead, outward, tangent = _direction(objective, optimum)
    here = start = climb(objective, optimum.point, held=np.arange(len(tangent)) == lead)
    if not start.is_settled:
        return optimum
    enough, gain = negligible_gain(start.jet.n), 0.0
    for ahead in islice(_strides(objective, start, tangent, lead, outward * _STRIDE), _MOST_STRIDES):
        gain = -math.inf if ahead.cause == "spike" else ahead.value - here.value
        here = ahead if gain > 0 else here
        if not gain >= enough:
            break
    falls = gain < -_DROP - _ROUNDING_MARGIN * objective.evaluate(here.point)[1]
    if here.value > start.value + enough:
        if falls:
            return climb(objective, here.point, has_summit=True)
        if gain >= enough:
            return _as_edge(objective, here, lead, outward)._replace(outcome="lost")
    elif optimum.outcome != "edge" and (falls or not _rises_from_within(objective, start, tangent, lead, outward)):
        return optimum
    elif falls and (top := climb(objective, here.point, has_summit=True)).outcome == "maximum":
        return top  # a very flat summit had passed for an asymptote
    # Several parameters may run away, each on its own.
    return _as_edge(objective, here, lead, outward, optimum.runaways)


def _as_edge(
    objective: Objective, here: LocalMaximum, lead: int, outward: int, known: np.ndarray | int = 0
) -> LocalMaximum:
    """A parameter runs away with the leader if its move from stride to stride is real, and does not die away."""
    held, between = np.arange(len(here.point)) == lead, objective.likelihood.coordinates.between
    inner, innermost = islice(_strides(objective, here, _tangent(objective, here, held), lead, -outward * _STRIDE), 2)
    move, earlier = between(inner.point, here.point), between(innermost.point, inner.point)
    is_real = np.abs(_relative(objective, here.point, move)) > _RUNNING
    is_real |= move**2 * here.jet.information.diagonal() > DRIFT**2
    heading = np.sign(move) * (held | (is_real & (move / earlier > _PERSISTING)))
    return here._replace(outcome="edge", cause=None, heading=tuple(map(int, np.where(heading, heading, known))))


def overshot(objective: Objective, optimum: LocalMaximum) -> LocalMaximum:
    """A climb may leap so far along an asymptote that it seems to have arrived. Only a vast error gives it away."""
    if (root := inverse_root(optimum.jet.information)) is None:
        return optimum
    point, bounded = optimum.point, objective.likelihood.coordinates.bounded
    vague = (root * root).sum(axis=0) > np.where(bounded, _VAST_LOG_ERROR, _VAST_ERROR * point) ** 2
    if not (vague.any() and is_well_conditioned(optimum.jet.information, _REGULAR)):  # else it is on a ridge
        return optimum
    for lead in np.flatnonzero(vague).tolist():
        held = np.arange(len(point)) == lead
        if not (bounded[lead] or objective.value(np.where(held, 0.0, point)) < optimum.value - _DROP):
            continue  # the estimate is just near 0
        tangent = _tangent(objective, optimum, held)
        ahead = {side: _stride(objective, point, tangent, held, side * _STRIDE).value for side in (1, -1)}
        outward = max(ahead, key=ahead.__getitem__) if bounded[lead] else 1
        if ahead[outward] > optimum.value - _LEVEL:
            return _as_edge(objective, optimum, lead, outward)
    return optimum


def approach_to_limit(
    objective: Objective, optimum: LocalMaximum, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a stride's tangent in the parameters that it moves, and flag those whose information has no limit."""
    lead, outward, tangent = _direction(objective, optimum)
    inner = next(_strides(objective, optimum, tangent, lead, -outward * _STRIDE))
    moves = objective.likelihood.coordinates.between(inner.point, optimum.point) ** 2 > DRIFT**2 * variances
    ratios = optimum.jet.information.diagonal() / inner.jet.information.diagonal()
    return moves * tangent / _relative(objective, optimum.point, tangent)[lead], (ratios > _STEADY) | (
        ratios < 1 / _STEADY
    )


def retreat(objective: Objective, optimum: LocalMaximum, drop: float) -> LocalMaximum:
    """Go back from a limit, where rounding blurs the derivatives, as far as costs no more than ``drop``."""
    (lead, outward, tangent), last = _direction(objective, optimum), optimum
    for here in islice(_strides(objective, optimum, tangent, lead, -outward * _STRIDE), _MOST_STRIDES * 4):
        if not here.value > optimum.value - drop:
            break
        last = here
    return last


def _rises_from_within(objective: Objective, start: LocalMaximum, tangent: np.ndarray, lead: int, outward: int) -> bool:
    """Tell whether the flat stretch is the far end of a slope, on which every parameter matters."""
    for here in islice(_strides(objective, start, tangent, lead, outward * _INWARD_STRIDE), _MOST_STRIDES):
        if here.outcome != "maximum":
            return False
        if here.value < start.value - _DROP:
            spread = here.jet.scatter - np.outer(here.jet.gradient, here.jet.gradient) / here.jet.n
            if (is_regular := is_well_conditioned(spread, _REGULAR)) or here.value < start.value - _FAR_DROP:
                return is_regular
    return False


def _relative(objective: Objective, point: np.ndarray, step: np.ndarray) -> np.ndarray:
    """Return a step as changes of logarithms."""
    return np.where(objective.likelihood.coordinates.bounded, step, step / np.where(point != 0, point, math.inf))


def _direction(objective: Objective, optimum: LocalMaximum) -> tuple[int, int, np.ndarray]:
    """Return the leading parameter, the sign of its logarithm's outward change, and the valley's tangent."""
    coordinates, point = objective.likelihood.coordinates, optimum.point
    _, directions, scales = scaled_spectrum(optimum.jet.information)
    flattest = directions[:, 0] / scales
    rates = np.abs(_relative(objective, point, flattest)) * (np.abs(directions[:, 0]) > _SHARE)
    if optimum.outcome == "edge":
        lead = int(np.where(optimum.runaways, 1 + rates, 0).argmax())
        outward = optimum.heading[lead] if coordinates.bounded[lead] else 1
        return lead, outward, _tangent(objective, optimum, np.arange(len(point)) == lead)
    lead = int(rates.argmax())
    axis = coordinates.axes[lead]
    return lead, -1 if axis.bounded and point[lead] < axis.origin else 1, flattest


def _tangent(objective: Objective, optimum: LocalMaximum, held: np.ndarray) -> np.ndarray:
    """Return how the other parameters follow a unit step of the held one."""
    information, tangent = optimum.jet.information, held * 1.0
    inner = information[np.ix_(~held, ~held)]
    if inner.size and np.isfinite(information).all():
        scales = scaled_spectrum(inner)[2]
        pull = information[~held][:, held][:, 0] / scales
        tangent[~held] = -np.linalg.lstsq(inner / scales / scales[:, None], pull)[0] / scales
    return tangent


def _strides(
    objective: Objective, here: LocalMaximum, tangent: np.ndarray, lead: int, length: float
) -> Iterator[LocalMaximum]:
    held = np.arange(len(tangent)) == lead
    while True:
        yield (here := _stride(objective, here.point, tangent, held, length))
        tangent = _tangent(objective, here, held)


def _stride(
    objective: Objective, point: np.ndarray, tangent: np.ndarray, held: np.ndarray, length: float
) -> LocalMaximum:
    """A valley may be straight in the parameters or in their logarithms, so both guesses are tried."""
    coordinates = objective.likelihood.coordinates
    tangent = tangent / _relative(objective, point, tangent)[held]
    rates = _relative(objective, point, tangent)
    running = np.abs(rates) > _RUNNING
    stretched = np.where(coordinates.bounded | ~running, length * tangent, point * np.expm1(length * rates))
    logarithmic = coordinates.shift(point, stretched)
    velocity = tangent * coordinates.slopes(point)
    straight = point + velocity * (logarithmic - point)[held] / velocity[held]
    alone = np.where(held, logarithmic, point)
    return climb(objective, max((logarithmic, straight, alone), key=objective.value), held=held)
