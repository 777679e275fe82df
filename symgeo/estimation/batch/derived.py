"""A function of the parameters at a maximum, with its standard error and its interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy

from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError
from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.batch.inference import Inference
from symgeo.estimation.batch.profile import profile_end
from symgeo.estimation.batch.quantities import Quantity
from symgeo.estimation.batch.valleys import retreat
from symgeo.estimation.likelihood.log_likelihood import Batch

_RETREAT = 0.025  # the log-likelihood given up to start a profile away from a limit, as a share of the deviance sought
_LEAST_SLOPE = 1e-6  # of a quantity beside its curvature, over one standard error, for it not to be stationary

IntervalKind = Literal["profile", "model", "sandwich"]


@dataclass(frozen=True, repr=False)
class Derived(Displayed):
    """A function of the parameters, with its standard error by the delta method and an interval of that ``kind``."""

    estimate: float
    stderr: float
    interval: tuple[float, float]
    level: float
    kind: IntervalKind

    def _title(self) -> str:
        return "Derived quantity"

    def _rows(self) -> Sequence[Row]:
        return [Row(key, value) for key, value in vars(self).items()]


@np.errstate(all="ignore")
def derived(
    batch: Batch, optimum: LocalMaximum, inference: Inference, quantity: Quantity, level: float, kind: IntervalKind
) -> Derived:
    errors, value = inference.errors, quantity.value(inference.point)
    gradient, hessian = quantity.derivatives(optimum.point)
    if not (math.isfinite(value) and np.isfinite(gradient).all()):
        raise SymgeoError("The quantity, or its derivative, is not a finite real number at the estimate.")
    stderr = float(errors.stderrs(gradient[None], "sandwich" if kind == "sandwich" else "model")[0])
    stderr = math.nan if errors.edge_weight(gradient) > 1 else stderr
    if not (freedom := errors.freedom(gradient)):
        return Derived(value, stderr, (math.nan, math.nan), level, kind)
    root = math.sqrt(scipy.special.chdtri(freedom, 1 - level))
    if kind != "profile" or not (gradient.any() or hessian.any()):
        return Derived(value, stderr, (value - root * stderr, value + root * stderr), level, kind)
    start = retreat(batch, optimum, _RETREAT * root**2).point if optimum.outcome == "edge" else optimum.point
    if math.isnan(stderr):
        # Go by the error that it would have if all else were known, or by how it moves on the way to a limit.
        stride = optimum.runaways * np.where(batch.likelihood.coordinates.bounded, 1.0, start)
        guess = min(math.hypot(*gradient * errors.units), math.hypot(*gradient))
        reach = max(root * guess, np.abs(quantity.derivatives(start)[0] * stride).max() / 4)
    else:
        bend = np.nan_to_num(np.abs(hessian * np.outer(errors.units, errors.units)).max())
        reach = root * (stderr if stderr > _LEAST_SLOPE * bend else bend)
    peak, open_side = batch.value(optimum.point), 0 if quantity.axis is None else optimum.runaways[quantity.axis]
    lo, hi = (
        side * math.inf if side == open_side else profile_end(batch, peak, start, quantity, root, side * float(reach))
        for side in (-1, 1)
    )
    return Derived(value, stderr, (min(lo, value), max(hi, value)), level, kind)
