"""Profile-likelihood intervals for any smooth function of the parameters.

The function is drawn towards a target by a quadratic penalty. Wherever the penalised maximum then lies, it is exactly
a point of the profile, so neither a constrained optimiser nor a change of parameters is needed.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.batch.edges import ascend
from symgeo.estimation.batch.quantities import Quantity
from symgeo.estimation.batch.valleys import end_of_valley
from symgeo.estimation.likelihood.jets import Jet, jet_of, scaled_spectrum
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood
from symgeo.estimation.likelihood.terms import Likelihood
from symgeo.runtime.deadline import suppress_refusal

_SLACK = 0.03  # the width of the penalty, as a share of the stretch in which the end is sought
_TOLERANCE = 2e-3  # on the root of the deviance, before a last step by Newton's method
_NARROWEST = 1e-6  # bracket, as a share of the distance
_GROWTH, _FURTHEST = 3.0, 1e12  # of the distance: in one trial, and in all
_MOST_TRIALS = 60
_FEWEST_ROWS = 10_000  # a climb chases a limit the further the fewer the rows, and a profile needs no finer heights
_FLATTEST = 1e-6  # of the scatter of the scores, scaled to a unit diagonal
_FLAT_TRIALS, _FLAT_GAIN = 3, 1e-3  # the profile has levelled off if so many longer steps add so little to the root


@dataclass(frozen=True)
class _Penalised:
    batch: Batch
    quantity: Quantity
    target: float
    width: float

    @property
    def likelihood(self) -> Likelihood:
        return self.batch.likelihood

    def _miss(self, point: np.ndarray) -> float:
        return (self.quantity.value(point) - self.target) / self.width

    def value(self, point: np.ndarray) -> float:
        value = self.batch.value(point)
        miss = self._miss(point) if value > -math.inf else math.inf
        return value - miss * miss / 2 if math.isfinite(miss) else -math.inf

    def evaluate(self, point: np.ndarray) -> tuple[float, float]:
        return self.value(point), self.batch.evaluate(point)[1]

    def jet(self, point: np.ndarray) -> Jet:
        jet, miss = self.batch.jet(point), self._miss(point)
        gradient, hessian = (derivative / self.width for derivative in self.quantity.derivatives(point))
        pull = np.outer(gradient, gradient)
        n = max(jet.n, _FEWEST_ROWS)
        return jet_of(n, jet.gradient - miss * gradient, jet.information + pull + miss * hessian, jet.scatter + pull)


@np.errstate(all="ignore")
def profile_end(batch: Batch, peak: float, start: np.ndarray, quantity: Quantity, root: float, reach: float) -> float:
    """Return the value at which the deviance from ``peak`` is ``root**2``, going from ``start`` by about ``reach``.

    The result is infinite if the profile never falls so far, the last value that the quantity can take if it stops
    short, and nan if a constrained maximum is not found.
    """
    centre, side = quantity.value(start), math.copysign(1.0, reach)

    def height_at(point: np.ndarray) -> float:
        return math.sqrt(max(2 * (peak - batch.value(point)), 0.0))

    def tried(last: np.ndarray, target: float, width: float) -> tuple[LocalMaximum, float, float]:
        """Return a point of the profile, how far the quantity has gone, and the root of the deviance there."""
        view = partial(_Penalised, quantity=quantity, target=centre + side * target, width=width)
        found = ascend(batch, last, view=view)
        if found.outcome == "lost" and found.cause != "spike" and found.jet.finite and not batch.likelihood.kinks:
            found = end_of_valley(view(batch), found)
        reached = side * (quantity.value(found.point) - centre) if found.value > -math.inf else math.nan
        height = 0.0 if found.cause == "spike" else height_at(found.point)  # a spike is as high as one likes
        return found, reached, height

    # The end lies between the distances ``inner`` and ``outer``.
    point, inner, outer, is_sure = start, 0.0, math.inf, True
    first = highest = height_at(start)
    distance, slope, idle = abs(reach), root / abs(reach), 0
    for _ in range(_MOST_TRIALS):
        width = _SLACK * min(distance, outer - inner)
        target = distance + min(root * slope * width, 1.0) * width
        found, reached, height = tried(point, target, width)
        if not math.isfinite(reached + height):
            return math.nan
        # The penalty's pull balances the slope of the profile, which is thus known without differences.
        slope = max(target - reached, 0.0) / (width * width * height) if height else 0.0
        step = (root - height) / slope if slope and height > highest - _FLAT_GAIN else math.inf
        if abs(height - root) < _TOLERANCE and abs(step) < reached:
            return centre + side * (reached + step) if _is_top(found) and _is_law(batch, found.point) else math.nan
        # The profile lies nowhere above the penalised maximum plus the penalty. That also finds a wall or a cliff.
        excess = 0.0 if found.cause == "spike" else height**2 + ((target - reached) / width) ** 2 - root**2
        if excess > 0 and (bound := target - width * math.sqrt(excess)) < outer:
            outer, is_sure = bound, _is_top(found)
        if height < root:
            is_level = found.cause == "spike" or (first + _FLAT_GAIN < highest and height < highest + _FLAT_GAIN)
            idle = idle + 1 if is_level else 0
            inner, highest = max(inner, reached), max(highest, height)
            point = found.point if found.outcome == "maximum" else point  # far out in a valley is no place to start
        if outer == math.inf and (idle == _FLAT_TRIALS or inner > abs(reach) * _FURTHEST):
            return side * math.inf
        if outer - inner < _NARROWEST * (inner + abs(reach)):
            return centre + side * inner if is_sure and _is_law(batch, found.point) else math.nan
        distance = min(reached + step, _GROWTH * max(reached, distance))
        if not inner < distance < outer or (idle and outer == math.inf):
            distance = (inner + outer) / 2 if outer < math.inf else _GROWTH * max(inner, target)
    return math.nan


def _is_law(batch: Batch, point: np.ndarray) -> bool:
    """On a loose domain the formula may be positive at every row, and yet negative between them."""
    if not (isinstance(batch.likelihood, ModelLikelihood) and batch.likelihood.family.is_loose):
        return True
    with suppress_refusal():
        batch.likelihood.require_density(point, batch.data)
        return True
    return False


def _is_top(found: LocalMaximum) -> bool:
    """Only the height matters to a profile, so a climb that is lost in a valley will do if its slope is gone."""
    if found.outcome != "lost" or not found.jet.finite:
        return found.outcome != "lost"
    sizes, directions, scales = scaled_spectrum(found.jet.scatter)
    return bool((((found.jet.gradient / scales) @ directions) ** 2 / (np.abs(sizes) + _FLATTEST)).sum() < _FLAT_GAIN)
