"""The moving frame of a one-parameter family, and the moments of the auxiliary density in that frame.

With l1 and l2 the derivatives of the log-density q, the frame is the tangent ``T = l1 / kappa1`` and the normal
``N = (l2 - Gamma l1) / kappa1^2``, where Gamma makes N orthogonal to T. Then E[T^2] = 1, E[N^2] = kappa2^2 and
E[N] = -1. The auxiliary density is ``r = q exp(b N)``.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp

from symgeo.compiling.lambdify import lambdify
from symgeo.compiling.scalar import scalar_function
from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.log_likelihood import ModelLikelihood
from symgeo.model import model_of
from symgeo.quadrature.evaluation import approximate
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.calculus import differentiate

# The moments of r are tabulated in b * kappa2, which (3.3) keeps below 1.
TILT_LOWEST, TILT_HIGHEST, TILTS_PER_UNIT = -2, 1, 64
_TILT_NODES = 13


class Frame(NamedTuple):
    """The geometry at one point, in the unconstrained coordinate."""

    kappa1: float
    kappa2: float
    kappa3: float
    e_connection: float
    m_connection: float


class Moments(NamedTuple):
    """Integrals of r, with M = N / kappa2 the unit normal. The first two omit their parts of order 0 and 1 in b."""

    t: float
    m: float
    tt: float
    tm: float
    mm: float


_FIRST_ORDER = [Moments(0.0, 0.0, 1.0, 0.0, 1.0)] * ((TILT_HIGHEST - TILT_LOWEST) * TILTS_PER_UNIT + 2)


class Frames:
    """Evaluates the derived curvatures and connections of a family."""

    def __init__(self, likelihood: ModelLikelihood) -> None:
        if len(likelihood.names) != 1:
            raise SymgeoError(
                f'method="ancillary" takes one parameter, and the model has {len(likelihood.names)}: '
                f'{", ".join(likelihood.names)}. Use method="jet", or give the others values with model.fix().'
            )
        if likelihood.covariates or likelihood.kinks or likelihood.margins:
            raise SymgeoError(
                'method="ancillary" takes no covariates, and no kink or support that moves with the parameter. '
                'Use method="jet".'
            )
        self.likelihood, self.axis = likelihood, likelihood.coordinates.axes[0]
        family = likelihood.family
        (self._symbol,) = family.params
        model = model_of(family)
        metric, curvature, torsion = (family.from_user(value) for value in model.curvatures())
        slope = likelihood.slopes[0]
        connections = [
            family.from_user(model.connection(alpha)[0, 0, 0]) / metric * slope + differentiate(slope, self._symbol)
            for alpha in (1, -1)
        ]
        self._geometry = lambdify(
            [self._symbol], [metric * slope**2, curvature, torsion, *connections], backend="numpy"
        )
        self._is_flat = curvature == 1
        self._is_uniform = not (curvature.has(self._symbol) or torsion.has(self._symbol))
        self.scores = scalar_function(family.symbols, likelihood.derivatives[:2])
        self.at = lru_cache(maxsize=4096)(self._frame_at)
        self._tilts_at = lru_cache(maxsize=64)(self._tabulate)

    def _frame_at(self, value: float) -> Frame | None:
        """Return None where the geometry does not exist, or floats cannot hold it."""
        if not self.likelihood.allows(np.array([value])):
            return None
        entries = [math.nan] * len(Frame._fields)
        with suppress_refusal():  # a leftover integral may diverge here
            entries = list(map(float, self._geometry(value)))
        metric, curvature, torsion, e_connection, m_connection = entries
        if not (all(map(math.isfinite, entries)) and metric > 0):
            return None
        return Frame(metric**0.5, max(curvature, 1.0) ** 0.5, max(torsion, 0.0) ** 0.5, e_connection, m_connection)

    def tilts(self, value: float) -> list[Moments]:
        """Return the moments of r near a point: exact if N is bounded, and otherwise to first order in b."""
        if self._is_flat or len(self.likelihood.family.variables) > 1:
            return _FIRST_ORDER
        # Where the curvatures are constant, as in a location or scale family, one table serves every point.
        return self._tilts_at(self.axis.origin if self._is_uniform else value)

    def _tabulate(self, value: float) -> list[Moments]:
        frame = self.at(value)
        if frame is None or not self._normal_is_bounded(value, frame):
            return _FIRST_ORDER
        middle, radius = (TILT_HIGHEST + TILT_LOWEST) / 2, (TILT_HIGHEST - TILT_LOWEST) / 2
        nodes = middle + radius * np.polynomial.chebyshev.chebpts1(_TILT_NODES)
        integrals = None
        with suppress_refusal():
            integrals = [self._integrals(value, frame, tilt) for tilt in nodes.tolist()]
        if integrals is None:  # N has a pole inside the support, so it is unbounded after all
            return _FIRST_ORDER
        tilts = TILT_LOWEST + np.arange(len(_FIRST_ORDER)) / TILTS_PER_UNIT
        series = np.polynomial.chebyshev.chebfit((nodes - middle) / radius, integrals, _TILT_NODES - 1)
        table = np.polynomial.chebyshev.chebval((tilts - middle) / radius, series).T
        table[:, 1] -= tilts
        table[:, :2] -= table[-TILT_LOWEST * TILTS_PER_UNIT, :2].copy()
        return [Moments(*row) for row in table.tolist()]

    def _integrals(self, value: float, frame: Frame, tilt: float) -> list[float]:
        family = self.likelihood.family
        (x,), (support,) = family.variables, family.supports
        first, second = self.likelihood.derivatives[:2]
        kappa1, kappa2, connection, c = _PLACEHOLDERS
        t, m = first / kappa1, (second - connection * first) / (kappa1**2 * kappa2)
        integrands = [family.density * sp.exp(c * m) * factor for factor in (t, m, t * t, t * m, m * m)]
        if (points := support.values()) is not None:
            totals = [sp.Add(*(integrand.xreplace({x: point}) for point in points)) for integrand in integrands]
        else:
            totals = [(sp.Sum if support.discrete else sp.Integral)(f, (x, *support.ends)) for f in integrands]
        point = {self._symbol: value, kappa1: frame.kappa1, kappa2: frame.kappa2, connection: frame.e_connection}
        return [float(estimate) for estimate in approximate(totals, {**point, c: tilt})]

    def _normal_is_bounded(self, value: float, frame: Frame) -> bool:
        """See whether N stops growing towards both ends of the support."""
        (support,) = self.likelihood.family.supports
        if support.values() is not None:
            return True
        for end, inward in ((float(support.lo), 1), (float(support.hi), -1)):
            if math.isfinite(end) and support.discrete:
                continue
            places = [-inward * 10.0**k if math.isinf(end) else end + inward * 10.0**-k for k in (9, 14)]
            scores = [self.scores(place, value) for place in places]
            near, far = (abs(normal_of(first, second, frame)) for first, second in scores)
            if not far <= 1.01 * near + 1e-6:
                return False
        return True


_PLACEHOLDERS = sp.symbols("kappa1 kappa2 connection tilt", cls=sp.Dummy, real=True)
frames_of = lru_cache(maxsize=32)(Frames)


def normal_of(first: float, second: float, frame: Frame) -> float:
    return (second - frame.e_connection * first) / frame.kappa1**2
