"""Climb from a point to the nearest maximum of a log-likelihood, by a safeguarded Newton method."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

import numpy as np

from symgeo.estimation.likelihood.jets import Jet, inverse_root
from symgeo.estimation.likelihood.terms import Likelihood

# "edge": the likelihood levels off towards an end of the domain. "lost": no isolated maximum was found.
Outcome = Literal["maximum", "edge", "lost"]
# Why a climb was lost, if that is known. "ridge": the top is flat. "spike": the likelihood has no bound.
Cause = Literal["ridge", "spike"]

# The decrement is the squared length of Newton's step in standard errors, and the bend is the relative change of the
# information along it. Near a regular maximum both vanish. On the way to an asymptote the bend stays near 1.
_FINAL_DECREMENT, _FINAL_BEND = 1e-6, 1e-5
_EDGE_BEND = 0.3
_NEGLIGIBLE_PER_ROW, _NEGLIGIBLE = 1e-7, (1e-6, 0.05)  # a gain not worth chasing to the edge, and limits on it
_ROUNDING_MARGIN = 1e3
_SMALL_DECREMENT = 1e-2  # below it, the gain may be smaller than the rounding error of the value
_SAME_MAXIMUM = 1.0  # in squared standard errors
_IDLE_GAIN, _MOST_IDLE_STEPS = 1e-7, 6
_MOST_CRAMPED_STEPS = 4  # that fall short in a row, before a kink is taken to be in the way
_CRAWL_GAIN, _CRAWL_STEPS = 1e-4, 30
_MOST_STEPS = 150
# Curvatures are those of the information scaled to a unit diagonal.
_LEAST_CURVATURE, _SADDLE_CURVATURE, _RIDGE_CURVATURE = 1e-10, -1e-6, 1e-4
_DAMPINGS = (1e-8, 1e-6, 1e-4, 3e-3, 0.1, 1.0)
# Lengths in logarithmic coordinates.
_RUNAWAY_STEP, _LONGEST_STEP, _LONG_JOURNEY, _LONGEST_JOURNEY = 0.05, 3.0, 8.0, 70.0
_RUNAWAY_GROWTH, _RUNAWAY_SHARE = 0.01, 1e-3  # of an unbounded parameter, and of the decrement
_NO_INFORMATION = 1e-4  # about a logarithm: so little that its sign is rounding error
_SPIKE_SLOPE = 0.05
_RESOLUTION = 5e-15  # a parameter that one observation fixes to this share of its size is fitted to rounding error
_HALVINGS = (0, 1, 2, 3, 5, 8, 12, 18, 26, 38, 54, 80, 120, 180, 270, 400, 600)
_MOST_DOUBLINGS = 64
_PROBE = 0.1  # the share of a step at which the turn of a valley is measured


class Objective(Protocol):
    """What a climb needs of a `Batch`."""

    @property
    def likelihood(self) -> Likelihood: ...

    def value(self, point: np.ndarray) -> float: ...

    def evaluate(self, point: np.ndarray) -> tuple[float, float]: ...

    def jet(self, point: np.ndarray) -> Jet: ...


class LocalMaximum(NamedTuple):
    """Where a climb ended. ``heading`` has 1 or -1 for each parameter that was running to an end of its range."""

    point: np.ndarray
    value: float
    jet: Jet
    outcome: Outcome
    cause: Cause | None = None
    heading: tuple[int, ...] = ()
    touches: bool = False  # a wall or a kink


class _Newton(NamedTuple):
    step: np.ndarray
    decrement: float
    root: np.ndarray  # of the inverse information


class _Move(NamedTuple):
    point: np.ndarray
    value: float
    length: float = 0.0  # as a share of the step that was asked for


def climb(
    objective: Objective, start: np.ndarray, *, held: np.ndarray | None = None, known: Sequence[LocalMaximum] = ()
) -> LocalMaximum:
    """Move all but the ``held`` parameters. A climb that is about to reach one of the ``known`` maxima returns it."""
    value = objective.value(start)
    if value == -math.inf or not (jet := objective.jet(start)).finite:
        layout = objective.likelihood.layout
        return LocalMaximum(start, -math.inf, Jet(1, np.full(layout.size, np.nan), layout), "lost")
    return _Climb(objective, start, value, jet, held).run(known)


class _Climb:
    def __init__(
        self, objective: Objective, start: np.ndarray, value: float, jet: Jet, held: np.ndarray | None
    ) -> None:
        self.objective, self.coordinates = objective, objective.likelihood.coordinates
        self.start, self.held = start, held
        self._arrive(start, value, jet)

    def _arrive(self, point: np.ndarray, value: float, jet: Jet) -> None:
        self.point, self.value, self.jet = point, value, jet
        self.gradient, self.information = jet.gradient, jet.information
        if self.held is not None:
            self.gradient = np.where(self.held, 0.0, self.gradient)
            self.information = np.where(self.held | self.held[:, None], np.eye(len(point)), self.information)
        self.newton = None
        if (root := inverse_root(self.information)) is not None:
            whitened = root.dot(self.gradient)
            self.newton = _Newton(whitened.dot(root), float(whitened.dot(whitened)), root)

    def run(self, known: Sequence[LocalMaximum]) -> LocalMaximum:
        idle, cramped, record, values = 0, 0, self.value, []
        for _ in range(_MOST_STEPS):
            before, information = self.newton, self.information
            if before is not None and (reached := self._reached(before, known)) is not None:
                return reached
            move = self._advance()
            if move.point is self.point or not (jet := self.objective.jet(move.point)).finite:
                break
            self._arrive(move.point, move.value, jet)
            if before is not None and self.newton is not None and self.newton.decrement < _NEGLIGIBLE[1]:
                bend = math.hypot(*before.root.dot(self.information - information).dot(before.root.T).flat)
                if (end := self._converged(self.newton, bend, before.decrement * move.length**2)) is not None:
                    return end
            idle, record = (0, self.value) if self.value > record + _IDLE_GAIN else (idle + 1, record)
            far = move.length != 1 and np.abs(self._journey() * self.coordinates.bounded).max() > _LONGEST_JOURNEY
            cramped = cramped + 1 if move.length < 1 and self.objective.likelihood.kinks else 0
            values.append(self.value)
            crawls = len(values) > _CRAWL_STEPS and self.value < values[-_CRAWL_STEPS] + _CRAWL_GAIN
            if idle == _MOST_IDLE_STEPS or cramped == _MOST_CRAMPED_STEPS or crawls or far:
                break
        return self._stalled()

    def _reached(self, newton: _Newton, known: Sequence[LocalMaximum]) -> LocalMaximum | None:
        for optimum in known:
            if optimum.outcome == "maximum" and self.value <= optimum.value <= self.value + newton.decrement:
                miss = self.coordinates.between(self.point, optimum.point) - newton.step
                if miss.dot(optimum.jet.information).dot(miss) < _SAME_MAXIMUM:
                    return optimum
        return None

    def _converged(self, newton: _Newton, bend: float, squared_length: float) -> LocalMaximum | None:
        """Judge by the ``bend`` along the last step, whose ``squared_length`` is in standard errors."""
        if newton.decrement < _FINAL_DECREMENT and bend**2 * newton.decrement <= _FINAL_BEND**2 * squared_length:
            top = self.coordinates.shift(self.point, newton.step)
            if self.objective.likelihood.walls and self.objective.value(top) == -math.inf:
                top = self.point
            return self._ended("maximum")._replace(point=top)
        if bend > _EDGE_BEND and (heading := self._runaways(newton)).any():
            # Stop short of an asymptote when the gain is negligible, and well before rounding error swamps it.
            rounding = _ROUNDING_MARGIN * self.objective.evaluate(self.point)[1]
            if newton.decrement < max(negligible_gain(self.jet.n), rounding):
                return self._at_edge(heading)
        return None

    def _at_edge(self, heading: np.ndarray) -> LocalMaximum:
        """Hold what runs away, and let the others finish."""
        self.held = heading != 0 if self.held is None else self.held | (heading != 0)
        self._arrive(self.point, self.value, self.jet)
        if self.newton is not None and not self.held.all():
            move = self._moved(self.newton.step, 1.0)
            if move.value > self.value - self.objective.evaluate(self.point)[1]:
                self._arrive(move.point, move.value, self.objective.jet(move.point))
        return self._ended("edge", heading=heading)

    def _runaways(self, newton: _Newton) -> np.ndarray:
        step, variances = newton.step, (newton.root**2).sum(axis=0)
        # Beside a barrier or a rounded kink, a parameter near 0 may well double without going anywhere.
        grows = (step * self.point > _RUNAWAY_GROWTH * self.point**2) & (not self.objective.likelihood.settings)
        moves = np.where(self.coordinates.bounded, np.abs(step) > _RUNAWAY_STEP, grows)
        return np.sign(step) * (moves & (step**2 > _RUNAWAY_SHARE * variances * newton.decrement))

    def _journey(self) -> np.ndarray:
        return self.coordinates.between(self.start, self.point)

    def _stalled(self) -> LocalMaximum:
        """Judge a point from which there is no further progress."""
        newton, journey, bounded = self.newton, self._journey(), self.coordinates.bounded
        far = np.abs(journey) > _LONG_JOURNEY * np.where(bounded, 1.0, np.abs(self.start) + 1)
        if (
            far & bounded & (self.gradient * np.sign(journey) > _SPIKE_SLOPE) & (np.abs(journey) > _LONGEST_JOURNEY)
        ).any():
            return self._ended("lost", "spike", np.sign(journey) * (far & bounded))
        if newton is not None and newton.decrement < 1:
            if newton.decrement < _SMALL_DECREMENT and (heading := self._runaways(newton) * far).any():
                return self._ended("edge", heading=heading)
            # Unless a wall or a kink is in the way, it is rounding error that stops the climb.
            top, kinks = self.coordinates.shift(self.point, newton.step), self.objective.likelihood.kinks
            if newton.decrement < _FINAL_DECREMENT or (not kinks and self._is_rounding(newton, top)):
                return self._ended("maximum")
        curvatures, directions, scales = scaled_spectrum(self.information + np.diag(bounded * _NO_INFORMATION))
        gain = ((self.gradient / scales).dot(directions) ** 2 / (np.abs(curvatures) + _RIDGE_CURVATURE)).sum()
        flat = curvatures[0] > -_RIDGE_CURVATURE and gain < _SMALL_DECREMENT**2
        return self._ended("lost", "ridge" if flat else None, np.sign(journey) * far)

    def _is_rounding(self, newton: _Newton, top: np.ndarray) -> bool:
        noise = _ROUNDING_MARGIN * self.objective.evaluate(self.point)[1] + value_noise(
            self.objective, self.point, self.jet
        )
        return newton.decrement < noise and self.objective.value(top) > -math.inf

    def _ended(self, outcome: Outcome, cause: Cause | None = None, heading: np.ndarray | None = None) -> LocalMaximum:
        if (
            not self.objective.likelihood.settings
            and (_sharpness(self.objective, self.point, self.jet) * _RESOLUTION > math.sqrt(self.jet.n)).any()
        ):
            journey = self._journey() * self.coordinates.bounded
            outcome, cause, heading = "lost", "spike", np.sign(journey) * (np.abs(journey) > _LONG_JOURNEY)
        signs = () if heading is None or not heading.any() else tuple(map(int, heading))
        return LocalMaximum(self.point, self.value, self.jet, outcome, cause, signs)

    def _advance(self) -> _Move:
        """Return a higher point, or the very same one if there is none."""
        newton = self.newton
        if newton is None:
            move = self._line_search(self._damped_steps()[0], math.inf)
        elif newton.decrement < _SMALL_DECREMENT and not self.objective.likelihood.kinks:
            ahead = self.coordinates.shift(self.point, newton.step)
            value = self.objective.value(ahead)
            as_high = value > self.value - _IDLE_GAIN or value > self.value - value_noise(
                self.objective, self.point, self.jet
            )
            if as_high and self._longest(newton.step) > 1:
                return _Move(ahead, value, 1.0)
            move = self._line_search(newton.step, newton.decrement)
        else:
            move = self._line_search(newton.step, newton.decrement)
        if (
            move.length >= 1
            or len(self.point) == 1
            or (newton is not None and move.value - self.value > newton.decrement / 4)
        ):
            return move
        # The quadratic model fails along the step. Trust it less in its flat directions, and follow the valley's turn.
        steps = self._damped_steps()
        best, best_step = move, steps[0]
        for step in steps[1:]:
            trial = self._moved(step, min(1.0, self._longest(step)))
            if trial.value > best.value:
                best, best_step = trial, step
            elif best is not move:
                break
        if best.point is self.point and len(steps) > 1:
            return self._line_search(steps[-1], math.inf)
        turned = self._turned(newton, move.length) if newton is not None and best_step is steps[0] else best
        return max(best, turned, key=lambda found: found.value)

    def _turned(self, newton: _Newton, length: float) -> _Move:
        """Search along a parabola, whose turn is the third derivative's correction to Newton's step."""
        share = _PROBE * min(1.0, 4 * length)
        probe = self.coordinates.shift(self.point, share * newton.step)
        if not length or self.objective.value(probe) == -math.inf:
            return _Move(self.point, self.value)
        surprise = self.objective.jet(probe).gradient - (1 - share) * self.gradient
        surprise = surprise if self.held is None else np.where(self.held, 0.0, surprise)
        return self._line_search(newton.step, newton.decrement, newton.root.dot(surprise).dot(newton.root) / share**2)

    def _damped_steps(self) -> list[np.ndarray]:
        """Return Newton's step with each curvature replaced by its size and a push off any saddle, ever more damped."""
        curvatures, directions, scales = scaled_spectrum(self.information, self.jet.scatter.diagonal())
        directions = directions / scales[:, None]
        slopes = self.gradient.dot(directions)
        sizes = np.maximum(np.abs(curvatures), _LEAST_CURVATURE)
        damped = sizes + np.array([0.0, *(damping for damping in _DAMPINGS if damping > sizes.min())])[:, None]
        pushed = np.copysign(np.maximum(np.abs(slopes), np.sqrt(sizes)), slopes)
        return list((np.where(curvatures < _SADDLE_CURVATURE, pushed, slopes) / damped).dot(directions.T))

    def _longest(self, step: np.ndarray) -> float:
        reach = max(map(abs, step[self.coordinates.bounded].tolist()), default=0.0)
        return _LONGEST_STEP / reach if reach else math.inf

    def _moved(self, step: np.ndarray, length: float, turn: np.ndarray | None = None) -> _Move:
        point = self.coordinates.shift(self.point, length * (step if turn is None else step + length * turn))
        return _Move(point, self.objective.value(point), length)

    def _line_search(self, step: np.ndarray, decrement: float, turn: np.ndarray | None = None) -> _Move:
        """Shrink the step ever faster until it gains. If it gains more than a parabola would, double it."""
        stay, longest = _Move(self.point, self.value), self._longest(step)
        longest = longest if turn is None else min(longest, math.sqrt(self._longest(turn)))
        if not math.isfinite(sum(step.tolist())):
            return stay
        for halvings in _HALVINGS:
            best = self._moved(step, min(1.0, longest) * 0.5**halvings, turn)
            if best.value > self.value:
                break
            if (best.point == self.point).all() or decrement * best.length < _IDLE_GAIN**2:
                return stay
        else:
            return stay
        gain = best.value - self.value
        ample = decrement == math.inf or gain > max(0.55 * decrement, _SMALL_DECREMENT)
        for _ in range(_MOST_DOUBLINGS if halvings > 3 or (ample and not halvings) else 0):
            if 2 * best.length > longest:
                break
            further = self._moved(step, 2 * best.length, turn)
            if not further.value > best.value + gain / 100:
                break
            best = further
        return best


def negligible_gain(n: int) -> float:
    return min(max(_NEGLIGIBLE_PER_ROW * n, _NEGLIGIBLE[0]), _NEGLIGIBLE[1])


def is_well_conditioned(matrix: np.ndarray, least: float) -> bool:
    """Tell whether every eigenvalue of a matrix scaled to a unit diagonal exceeds ``least``."""
    return inverse_root(matrix - np.diag(least * matrix.diagonal())) is not None


def scaled_spectrum(matrix: np.ndarray, spare: np.ndarray | float = 1.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the eigenvalues and eigenvectors of a matrix scaled to a unit diagonal, and the scales.

    ``spare`` stands in for the zeros of the diagonal.
    """
    sizes = np.where(matrix.diagonal() != 0, np.abs(matrix.diagonal()), spare)
    scales = np.sqrt(np.where(sizes > 0, sizes, 1.0))
    scaled = matrix / scales / scales[:, None]
    return *np.linalg.eigh(scaled if np.isfinite(scaled).all() else np.eye(len(scales))), scales


def _sharpness(objective: Objective, point: np.ndarray, jet: Jet) -> np.ndarray:
    """Return the size of each unbounded parameter, in standard errors with the others held."""
    return np.abs(point) * np.sqrt(np.abs(jet.information.diagonal())) * ~objective.likelihood.coordinates.bounded


def value_noise(objective: Objective, point: np.ndarray, jet: Jet) -> float:
    """Bound the error of a value that comes from rounding in residuals, which matters where they are tiny."""
    return _RESOLUTION * float(_sharpness(objective, point, jet).sum())
