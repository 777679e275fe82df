"""Derivatives in unconstrained coordinates by central differences, where there is no formula or it costs too much."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from symgeo.estimation.likelihood.jets import scaled_spectrum
from symgeo.estimation.likelihood.transforms import Coordinates

Function = Callable[[np.ndarray], np.ndarray]

# Steps in standard errors of one observation, and the longest as a share of a parameter's size.
_SCORE_STEP, _LONGEST_SCORE_STEP = 1e-5, 1e-4
_VALUE_STEP = 1e-3
_MOST_CHANGE, _SHORTENING, _MOST_SHORTENINGS = 1e-2, 16, 12


class Differences:
    """Steps follow the principal axes of the scores, so that a flat direction keeps its digits beside a steep one.

    ``scatter`` is the mean outer product of the score. No direction is taken to be flatter than ``flattest``.
    """

    def __init__(
        self, coordinates: Coordinates, point: np.ndarray, scatter: np.ndarray, unit: float = 1, flattest: float = 1e-15
    ) -> None:
        self._coordinates, self._point, self._scatter, self._flattest = coordinates, point, scatter, flattest
        self._sizes = np.where(coordinates.bounded, 1.0, np.maximum(np.abs(point), unit))

    def of_gradient(self, gradient: Function) -> np.ndarray:
        """Return the Hessian."""
        steps = self._steps(_SCORE_STEP, _LONGEST_SCORE_STEP)
        rises = np.array([np.subtract(*self._both_ways(gradient, step)) / 2 for step in steps])
        along, inverse = rises @ steps.T, np.linalg.inv(steps)
        return inverse @ (along + along.T) @ inverse.T / 2

    def of_values(self, values: Function, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the gradient of each value, and the weighted sum of their Hessians."""
        middle, steps = values(self._point), self._steps(_VALUE_STEP, _VALUE_STEP)
        allowed = _MOST_CHANGE * np.sqrt(1 + np.abs(middle))

        def along(step: np.ndarray) -> tuple[np.ndarray, float]:
            """Shorten the step in place until no value changes much, as one beside an edge would."""
            for attempt in range(_MOST_SHORTENINGS, -1, -1):
                ahead, behind = self._both_ways(values, step) - middle
                if not (attempt and (np.fmax(np.abs(ahead), np.abs(behind)) > allowed).any()):
                    break
                step /= _SHORTENING
            return (ahead - behind) / 2, weights @ (ahead + behind)

        rises, bends = zip(*map(along, steps), strict=True)
        hessian, inverse = np.diag(bends), np.linalg.inv(steps)
        for i, j in combinations(range(len(steps)), 2):
            bend = weights @ (self._both_ways(values, steps[i] + steps[j]) - middle).sum(axis=0)
            hessian[i, j] = hessian[j, i] = (bend - bends[i] - bends[j]) / 2
        return (inverse @ np.array(rises)).T, inverse @ hessian @ inverse.T

    def _steps(self, length: float, longest: float) -> np.ndarray:
        least = (length / longest / self._sizes) ** 2  # a curvature that keeps each coordinate within the longest step
        curvatures, directions, scales = scaled_spectrum(self._scatter + np.diag(least))
        return length * directions.T / np.sqrt(np.maximum(curvatures, self._flattest))[:, None] / scales

    def _both_ways(self, function: Function, step: np.ndarray) -> np.ndarray:
        return np.array([function(self._coordinates.shift(self._point, side * step)) for side in (1, -1)])
