"""Climb from a point to the nearest maximum of a log-likelihood, and judge what the climb has found."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np

from symgeo.estimation.batch.newton_steps import (
    IDLE_GAIN,
    RESOLUTION,
    SMALL_DECREMENT,
    Iterate,
    Newton,
    Objective,
    sharpness,
)
from symgeo.estimation.likelihood.jets import Jet, scaled_spectrum

# "edge": the likelihood levels off towards an end of the domain. "lost": no isolated maximum was found.
Ending = Literal["maximum", "edge", "lost"]
# Why a climb was lost, if that is known. "ridge": the top is flat. "spike": the likelihood has no bound.
Cause = Literal["ridge", "spike"]

# The decrement is the squared length of Newton's step in standard errors, and the bend is the relative change of the
# information along it. Near a regular maximum both vanish. On the way to an asymptote the bend stays near 1.
_FINAL_DECREMENT, _FINAL_BEND = 1e-6, 1e-5
_MANY_ROWS, _MOST_SLACK = 1e4, 100.0
_EDGE_BEND = 0.3
_NEGLIGIBLE_PER_ROW, _NEGLIGIBLE = 1e-7, (1e-6, 0.05)  # a gain not worth chasing to the edge, and limits on it
_ROUNDING_MARGIN = 1e3
_SAME_MAXIMUM = 1.0  # in squared standard errors
# A climb gives up after so many steps in all, without gain, with an obstacle in the way, or with less than _CRAWL_GAIN.
_MOST_STEPS, _MOST_IDLE_STEPS, _MOST_CRAMPED_STEPS, _MOST_CRAWLING_STEPS = 150, 6, 4, 30
_CRAWL_GAIN = 1e-4
_RIDGE_CURVATURE, _RIDGE_GAIN = 1e-4, 1e-4  # the first is of the information scaled to a unit diagonal
_RUNAWAY_STEP, _LONG_JOURNEY, _LONGEST_JOURNEY = 0.05, 8.0, 70.0  # in a logarithmic coordinate
_RUNAWAY_GROWTH, _RUNAWAY_SHARE = 0.01, 1e-3  # of an unbounded parameter, and of the decrement
_NO_INFORMATION = 1e-4  # about a logarithm: so little that its sign is rounding error
_SPIKE_SLOPE, _PIT_SLOPE = 0.05, 1e3  # in a logarithmic coordinate; the second is for each row


class LocalMaximum(NamedTuple):
    """Where a climb ended. ``heading`` has 1 or -1 for each parameter that was running to an end of its range."""

    point: np.ndarray
    value: float
    jet: Jet
    outcome: Ending
    cause: Cause | None = None
    heading: tuple[int, ...] = ()
    touches: bool = False  # a wall or a kink
    others: tuple[np.ndarray, ...] = ()  # the other maxima that a search has met, but for spurious ones
    cluster_width: float = math.inf  # of a mixture's component on rows that chance may have put together
    passed_over: np.ndarray | None = None  # the highest spurious maximum, if it is higher than this one

    @property
    def is_spurious(self) -> bool:
        return self.cluster_width < math.inf

    @property
    def runaways(self) -> np.ndarray:
        """The heading on the way to a limit, and otherwise zeros."""
        return np.array(self.heading) if self.outcome == "edge" else np.zeros(len(self.point), int)

    @property
    def is_settled(self) -> bool:
        return self.outcome != "lost" or self.cause == "ridge"


def climb(
    objective: Objective,
    start: np.ndarray,
    *,
    held: np.ndarray | None = None,
    known: Sequence[LocalMaximum] = (),
    is_blocked: Callable[[np.ndarray], bool] = lambda _: False,
    has_summit: bool = False,
) -> LocalMaximum:
    """Move all but the ``held`` parameters. A climb that is about to reach one of the ``known`` maxima returns it.

    One whose steps are cut short again and again gives up, if there are kinks or its point ``is_blocked`` by a wall.
    One that is known to have a summit ahead does not stop where the gains become negligible.
    """
    value, likelihood = objective.value(start), objective.likelihood
    if value == -math.inf or not (jet := objective.jet(start)).finite:
        return LocalMaximum(
            start, -math.inf, Jet(1, np.full(likelihood.layout.size, np.nan), likelihood.layout), "lost"
        )
    here, records, cramped = Iterate(objective, start, value, jet, held), [value], 0
    for _ in range(_MOST_STEPS):
        if (reached := _reached(here, known)) is not None:
            return reached
        move = here.advance()
        if move.point is here.point or not (jet := objective.jet(move.point)).finite:
            break
        before, here = here, Iterate(objective, move.point, move.value, jet, held)
        if (end := _converged(before, here, move.length, start)) and not (has_summit and end.outcome == "edge"):
            return end
        records.append(max(records[-1], here.value))
        cramped = cramped + 1 if move.length < 1 else 0
        far = move.length != 1 and _gone_far(here, start).any()
        idle = _gain(records, _MOST_IDLE_STEPS) < IDLE_GAIN or _gain(records, _MOST_CRAWLING_STEPS) < _CRAWL_GAIN
        if far or idle or (cramped >= _MOST_CRAMPED_STEPS and (likelihood.kinks or is_blocked(here.point))):
            break
    return _stalled(here, start)


def negligible_gain(n: int) -> float:
    return min(max(_NEGLIGIBLE_PER_ROW * n, _NEGLIGIBLE[0]), _NEGLIGIBLE[1])


def _gain(records: list[float], steps: int) -> float:
    return records[-1] - records[-1 - steps] if len(records) > steps else math.inf


def _journey(here: Iterate, start: np.ndarray) -> np.ndarray:
    return here.coordinates.between(start, here.point)


def _gone_far(here: Iterate, start: np.ndarray) -> np.ndarray:
    """Flag the logarithms that have run a very long way, unless it was out of a pit, as beside a gross outlier."""
    is_gentle = np.abs(here.gradient) < _PIT_SLOPE * here.jet.n
    return here.coordinates.bounded & (np.abs(_journey(here, start)) > _LONGEST_JOURNEY) & is_gentle


def _reached(here: Iterate, known: Sequence[LocalMaximum]) -> LocalMaximum | None:
    if (newton := here.newton) is None:
        return None
    for optimum in known:
        if optimum.outcome == "maximum" and here.value <= optimum.value <= here.value + newton.decrement:
            miss = here.coordinates.between(here.point, optimum.point) - newton.step
            if miss.dot(optimum.jet.information).dot(miss) < _SAME_MAXIMUM:
                return optimum
    return None


def _converged(before: Iterate, here: Iterate, length: float, start: np.ndarray) -> LocalMaximum | None:
    """Judge by the bend along the last step, which was ``length`` times Newton's."""
    last, newton, objective = before.newton, here.newton, here.objective
    if last is None or newton is None or not newton.decrement < _NEGLIGIBLE[1]:
        return None
    bend = math.hypot(*last.root.dot(here.information - before.information).dot(last.root.T).flat)
    # A last step may be longer where rows are many, since a standard error then spans less of the likelihood's bend.
    slack = min(max(here.jet.n / _MANY_ROWS, 1.0), _MOST_SLACK)
    is_straight = bend * math.sqrt(newton.decrement) <= slack * _FINAL_BEND * length * math.sqrt(last.decrement)
    if newton.decrement < slack**2 * _FINAL_DECREMENT and is_straight:
        top = here.coordinates.shift(here.point, newton.step)
        if objective.likelihood.walls and objective.value(top) == -math.inf:
            return _ended(here, start, "maximum") if newton.decrement < _FINAL_DECREMENT else None
        return _ended(here, start, "maximum")._replace(point=top, value=here.value + newton.decrement / 2)
    if not (bend > _EDGE_BEND and (heading := _runaways(here, newton)).any()):
        return None
    # Stop short of an asymptote when the gain is negligible, and well before rounding error swamps it.
    if newton.decrement < max(negligible_gain(here.jet.n), _ROUNDING_MARGIN * here.rounding_error):
        return _ended(_finished(here, heading != 0), start, "edge", heading=heading)
    return None


def _finished(here: Iterate, running: np.ndarray) -> Iterate:
    """Hold what runs away, and let the others take their last step."""
    held = running if here.held is None else here.held | running
    rest = Iterate(here.objective, here.point, here.value, here.jet, held)
    if rest.newton is None or held.all():
        return here
    move = rest.moved(rest.newton.step, 1.0)
    if not move.value > here.value - here.rounding_error:
        return here
    return Iterate(here.objective, move.point, move.value, here.objective.jet(move.point), held)


def _runaways(here: Iterate, newton: Newton) -> np.ndarray:
    """Return the direction of each parameter that Newton's step moves towards an end of its range, or 0."""
    step, variances = newton.step, (newton.root**2).sum(axis=0)
    # Beside a barrier or a rounded kink, a parameter near 0 may well double without going anywhere.
    grows = (step * here.point > _RUNAWAY_GROWTH * here.point**2) & (not here.objective.likelihood.settings)
    moves = np.where(here.coordinates.bounded, np.abs(step) > _RUNAWAY_STEP, grows)
    return np.sign(step) * (moves & (step**2 > _RUNAWAY_SHARE * variances * newton.decrement))


def _stalled(here: Iterate, start: np.ndarray) -> LocalMaximum:
    """Judge a point from which there is no further progress."""
    newton, journey, bounded = here.newton, _journey(here, start), here.coordinates.bounded
    heading = np.sign(journey) * (np.abs(journey) > _LONG_JOURNEY * np.where(bounded, 1.0, np.abs(start) + 1))
    is_steep = here.gradient * heading > _SPIKE_SLOPE
    if newton is not None:  # on the side of a valley, the slope is gone once the other parameters have settled
        is_steep &= newton.step * heading > _SPIKE_SLOPE * (newton.root**2).sum(axis=0)
    if (_gone_far(here, start) & is_steep).any():
        return _ended(here, start, "lost", "spike", heading * bounded)
    if newton is not None and newton.decrement < 1:
        if newton.decrement < SMALL_DECREMENT and (running := _runaways(here, newton) * (heading != 0)).any():
            return _ended(here, start, "edge", heading=running)
        if newton.decrement < _FINAL_DECREMENT or _is_stopped_by_rounding(here, newton):
            return _ended(here, start, "maximum")
    curvatures, directions, scales = scaled_spectrum(here.information + np.diag(bounded * _NO_INFORMATION))
    gain = ((here.gradient / scales).dot(directions) ** 2 / (np.abs(curvatures) + _RIDGE_CURVATURE)).sum()
    is_flat = curvatures[0] > -_RIDGE_CURVATURE and gain < _RIDGE_GAIN
    return _ended(here, start, "lost", "ridge" if is_flat else None, heading)


def _is_stopped_by_rounding(here: Iterate, newton: Newton) -> bool:
    """Tell that neither a kink nor a wall is in the way, and that the gain would drown in the error of the value."""
    if here.objective.likelihood.kinks or here.moved(newton.step, 1.0).value == -math.inf:
        return False
    return newton.decrement < _ROUNDING_MARGIN * here.rounding_error + here.noise


def _ended(
    here: Iterate, start: np.ndarray, outcome: Ending, cause: Cause | None = None, heading: np.ndarray | None = None
) -> LocalMaximum:
    # If one observation fixes a parameter to its last digits, only rounding error has kept the likelihood finite.
    is_exact = max(sharpness(here.objective, here.point, here.jet).tolist()) * RESOLUTION > math.sqrt(here.jet.n)
    if is_exact and not here.objective.likelihood.settings:
        journey = _journey(here, start) * here.coordinates.bounded
        outcome, cause, heading = "lost", "spike", np.sign(journey) * (np.abs(journey) > _LONG_JOURNEY)
    signs = () if heading is None or not heading.any() else tuple(map(int, heading))
    return LocalMaximum(here.point, here.value, here.jet, outcome, cause, signs)
