"""One step uphill: Newton's where the quadratic model holds, and otherwise a damped or a curved one."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from symgeo.estimation.likelihood.jets import Jet, inverse_root, scaled_spectrum
from symgeo.estimation.likelihood.terms import Likelihood

IDLE_GAIN = 1e-7
SMALL_DECREMENT = 1e-2  # below it, the gain may be smaller than the rounding error of the value
RESOLUTION = 5e-15  # of a parameter, as a share of its size
_FAIR_GAIN, _AMPLE_GAIN = 0.25, 0.55  # as shares of the decrement, of which a parabola gains half
_LEAST_AMPLE_GAIN = 1e-4
_WORTH_DOUBLING = 0.01  # as a share of the first gain
# Curvatures are those of the information scaled to a unit diagonal.
_LEAST_CURVATURE, _SADDLE_CURVATURE = 1e-10, -1e-6
_DAMPINGS = (1e-8, 1e-6, 1e-4, 3e-3, 0.1, 1.0)
LONGEST_STEP = 3.0  # in a logarithmic coordinate
_HALVINGS, _PLAIN_HALVINGS = (0, 1, 2, 3, 5, 8, 12, 18, 26, 38, 54, 80, 120, 180, 270, 400, 600), 3
_MOST_DOUBLINGS = 64
_PROBE = 0.1  # the share of a step at which the turn of a valley is measured


class Objective(Protocol):
    """What a climb needs of a `Batch`."""

    @property
    def likelihood(self) -> Likelihood: ...

    def value(self, point: np.ndarray) -> float: ...

    def evaluate(self, point: np.ndarray) -> tuple[float, float]: ...

    def jet(self, point: np.ndarray) -> Jet: ...


class Newton(NamedTuple):
    step: np.ndarray
    decrement: float  # the squared length of the step, in standard errors
    root: np.ndarray  # of the inverse information


class Move(NamedTuple):
    point: np.ndarray
    value: float
    length: float = 0.0  # as a share of the step that was asked for


def sharpness(objective: Objective, point: np.ndarray, jet: Jet) -> np.ndarray:
    """Return the size of each unbounded parameter, in standard errors with the others held."""
    return np.abs(point) * np.sqrt(np.abs(jet.information.diagonal())) * ~objective.likelihood.coordinates.bounded


def value_noise(objective: Objective, point: np.ndarray, jet: Jet) -> float:
    """Bound the error of a value that comes from rounding in residuals, which matters where they are tiny."""
    return RESOLUTION * float(sharpness(objective, point, jet).sum())


def _is_ample(gain: float, decrement: float) -> bool:
    """Tell whether a step has gained more than a parabola would, as on the way to an inflection or an asymptote."""
    return gain > max(_AMPLE_GAIN * decrement, _LEAST_AMPLE_GAIN)


class Iterate:
    """A point with the quadratic model of the objective there, in the parameters that are not ``held``."""

    def __init__(
        self, objective: Objective, point: np.ndarray, value: float, jet: Jet, held: np.ndarray | None
    ) -> None:
        self.objective, self.coordinates = objective, objective.likelihood.coordinates
        self.point, self.value, self.jet, self.held = point, value, jet, held
        self.gradient, self.information = jet.gradient, jet.information
        if held is not None:
            self.gradient = np.where(held, 0.0, self.gradient)
            self.information = np.where(held | held[:, None], np.eye(len(point)), self.information)
        self.newton = None
        if (root := inverse_root(self.information)) is not None:
            whitened = root.dot(self.gradient)
            self.newton = Newton(whitened.dot(root), float(whitened.dot(whitened)), root)

    @property
    def noise(self) -> float:
        return value_noise(self.objective, self.point, self.jet)

    @property
    def rounding_error(self) -> float:
        return self.objective.evaluate(self.point)[1]

    def advance(self) -> Move:
        """Return a higher point, or the very same one if there is none."""
        if (newton := self.newton) is None:
            move = self._line_search(self._damped_steps()[0], math.inf)
            return move if move.length >= 1 else self._detour(move)
        is_close = newton.decrement < SMALL_DECREMENT and not self.objective.likelihood.kinks
        if is_close and self._longest(newton.step) > 1:
            move = self.moved(newton.step, 1.0)
            loss = self.value - move.value
            if (loss < IDLE_GAIN or loss < self.noise) and not _is_ample(-loss, newton.decrement):
                return move
        move = self._line_search(newton.step, newton.decrement)
        return (
            move if move.length >= 1 or move.value - self.value > _FAIR_GAIN * newton.decrement else self._detour(move)
        )

    def _detour(self, move: Move) -> Move:
        """The quadratic model has failed. Trust it less in its flat directions, or follow the turn of a valley."""
        if len(self.point) == 1:
            return move
        best, damped = move, self._damped_steps()[1:]
        for step in damped:
            trial = self.moved(step, min(1.0, self._longest(step)))
            if trial.value > best.value:
                best = trial
            elif best is not move:
                break
        if best.point is self.point and damped:
            return self._line_search(damped[-1], math.inf)
        if best is not move or self.newton is None:
            return best
        return max(move, self._turned(self.newton, move.length), key=lambda found: found.value)

    def _turned(self, newton: Newton, length: float) -> Move:
        """Search along a parabola, whose turn is the third derivative's correction to Newton's step."""
        share = _PROBE * min(1.0, length / _FAIR_GAIN)
        probe = self.coordinates.shift(self.point, share * newton.step)
        if not length or self.objective.value(probe) == -math.inf:
            return Move(self.point, self.value)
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
        return LONGEST_STEP / reach if reach else math.inf

    def moved(self, step: np.ndarray, length: float, turn: np.ndarray | None = None) -> Move:
        point = self.coordinates.shift(self.point, length * (step if turn is None else step + length * turn))
        return Move(point, self.objective.value(point), length)

    def _line_search(self, step: np.ndarray, decrement: float, turn: np.ndarray | None = None) -> Move:
        """Shrink the step ever faster until it gains. If it gains more than a parabola would, double it."""
        stay, longest = Move(self.point, self.value), self._longest(step)
        longest = longest if turn is None else min(longest, math.sqrt(self._longest(turn)))
        if not math.isfinite(sum(step.tolist())):
            return stay
        for halvings in _HALVINGS:
            best = self.moved(step, min(1.0, longest) * 0.5**halvings, turn)
            if best.value > self.value:
                break
            if (best.point == self.point).all() or decrement * best.length < IDLE_GAIN**2:
                return stay
        else:
            return stay
        gain = best.value - self.value
        ample = decrement == math.inf or _is_ample(gain, decrement)
        for _ in range(_MOST_DOUBLINGS if halvings > _PLAIN_HALVINGS or (ample and not halvings) else 0):
            if 2 * best.length > longest:
                break
            further = self.moved(step, 2 * best.length, turn)
            if not further.value > best.value + _WORTH_DOUBLING * gain:
                break
            best = further
        return best
