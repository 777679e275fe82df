"""Profile-likelihood intervals for any smooth function of the parameters.

The function is drawn towards a target by a quadratic penalty. Wherever the penalised maximum then lies, it is exactly
a point of the profile, so neither a constrained optimiser nor a change of parameters is needed.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from symgeo.estimation.batch.edges import ascend
from symgeo.estimation.batch.quantities import Quantity
from symgeo.estimation.likelihood.jets import Jet, jet_of
from symgeo.estimation.likelihood.log_likelihood import Batch
from symgeo.estimation.likelihood.terms import Likelihood

_SLACK = 0.03  # the width of the penalty, as a share of the distance from the estimate
_TOLERANCE = 2e-3  # on the root of the deviance, before a last step by Newton's method
_GROWTH = 3.0
_MOST_TRIALS = 60
_FLAT_TRIALS, _FLAT_GAIN = 4, 1e-3  # the profile has levelled off if so many longer steps add so little to the root
_RESISTED, _MOST_PUSHES = 0.3, 4  # the share of a step below which the quantity resists, and how often to push harder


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
        return jet_of(
            jet.n, jet.gradient - miss * gradient, jet.information + pull + miss * hessian, jet.scatter + pull
        )


@np.errstate(all="ignore")
def profile_end(batch: Batch, top: np.ndarray, quantity: Quantity, root: float, reach: float) -> float:
    """Return the value at which the deviance from the maximum ``top`` is ``root**2``, on the side of ``reach``.

    ``reach`` is a first guess of the distance. The result is infinite if the profile never falls so far, the last
    value that the quantity can take if it stops short, and nan if a constrained maximum is not found.
    """
    centre, peak, side = quantity.value(top), batch.value(top), math.copysign(1.0, reach)
    point, inner, inner_root, outer = top, 0.0, 0.0, math.inf
    distance, slope, slack, pushes, idle = abs(reach), root / abs(reach), _SLACK, 0, 0
    for _ in range(_MOST_TRIALS):
        width = slack * distance
        target = centre + side * (distance + root * slope * width * width)
        found = ascend(batch, point, view=partial(_Penalised, quantity=quantity, target=target, width=width))
        reached = side * (quantity.value(found.point) - centre)
        unbounded = found.cause == "spike"  # and so only as low as the climb happened to leave it
        height = 0.0 if unbounded else math.sqrt(max(2 * (peak - batch.value(found.point)), 0.0))
        if found.value == -math.inf or not math.isfinite(reached + height):
            return math.nan
        # The penalty's pull balances the slope of the profile, which is thus known without differences.
        pull = (side * (target - centre) - reached) / (width * width)
        slope = max(pull, 0.0) / height if height else 0.0
        step = (root - height) / slope if slope else math.inf
        if abs(height - root) < _TOLERANCE and abs(step) < reached:
            return math.nan if found.outcome == "lost" and found.cause is None else centre + side * (reached + step)
        if height > root:
            outer = min(outer, reached)
        elif reached - inner < _RESISTED * (distance - inner) and outer == math.inf:
            inner, slack, pushes = max(inner, reached), slack / 10, pushes + 1
            if pushes > _MOST_PUSHES:
                return centre + side * inner
            slope = 0.0
            continue
        else:
            idle = idle + 1 if unbounded or _FLAT_GAIN < height < inner_root + _FLAT_GAIN else 0
            inner, inner_root, point = reached, height, point if unbounded else found.point
            if outer == math.inf and (idle == _FLAT_TRIALS or inner > abs(reach) * _GROWTH**25):
                return side * math.inf
        if outer - inner < _TOLERANCE**2 * inner:  # the profile jumps across the level
            return centre + side * inner
        distance = min(reached + step, _GROWTH * max(reached, distance))
        if not inner < distance < outer:
            distance = (inner + outer) / 2 if outer < math.inf else _GROWTH * inner
    return math.nan
