"""Bates and Watts's (1980) relative curvatures of a nonlinear regression."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy
import sympy as sp

from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError
from symgeo.estimation.batch.predictors import has_normal_noise, predictor_of
from symgeo.estimation.likelihood.log_likelihood import Batch
from symgeo.estimation.likelihood.terms import Likelihood
from symgeo.simplify.domain import Domain, Range


@dataclass(frozen=True, repr=False)
class RegressionCurvatures(Displayed):
    """Root-mean-square curvatures of the surface of means, times the radius ``sqrt(F)`` of the region at ``level``.

    ``intrinsic`` belongs to the model and the design, and ``parameter_effects`` changes with the parameters in which
    the model is written. Bates and Watts trust Wald intervals where both are below about 0.3.
    """

    intrinsic: float
    parameter_effects: float
    level: float

    def _title(self) -> str:
        return "Bates and Watts's curvatures, times sqrt(F)"

    def _rows(self) -> Sequence[Row]:
        return [
            Row("intrinsic", self.intrinsic),
            Row("parameter effects", self.parameter_effects),
            Row("level", self.level),
        ]


def regression_curvatures(batch: Batch, point: np.ndarray, level: float) -> RegressionCurvatures:
    residual, params = _normal_residual(batch)
    count, freedom = len(params), batch.total - len(params)
    # The parameter effects are those of the user's own parameters, so these get no logarithmic coordinates.
    likelihood, plain = batch.likelihood, Domain(tuple((symbol, Range()) for symbol in batch.likelihood.params))
    mean = Likelihood(
        -residual, likelihood.columns, likelihood.params, plain, covariates=likelihood.covariates, order=2
    )
    places, terms = [likelihood.params.index(symbol) for symbol in params], mean.terms(batch.data, point)
    second = mean.layout.hessian[np.ix_(places, places)].ravel()
    columns = np.column_stack([mean.log_densities(batch.data, point), terms[:, places], terms[:, second]])
    columns = columns if batch.weights is None else columns * np.sqrt(batch.weights)[:, None]
    if freedom <= 0 or not np.isfinite(columns).all():
        raise SymgeoError(
            "The curvatures need more rows than parameters, and a mean with two finite derivatives in each."
        )
    residuals, velocities, accelerations = np.split(columns, [1, 1 + count], axis=1)
    tangent, triangle = np.linalg.qr(velocities)
    inverse = np.linalg.inv(triangle)
    radius = math.sqrt(
        count * float(np.vdot(residuals, residuals)) / freedom * scipy.special.fdtri(count, freedom, level)
    )
    faces = radius * inverse.T @ accelerations.reshape(-1, count, count) @ inverse
    along = np.tensordot(tangent.T, faces, 1)
    return RegressionCurvatures(
        _root_mean_square(faces - np.tensordot(tangent, along, 1)), _root_mean_square(along), level
    )


def _root_mean_square(faces: np.ndarray) -> float:
    """Average the squared curvature over all directions."""
    count = faces.shape[1]
    return math.sqrt((2 * (faces**2).sum() + (np.trace(faces, axis1=1, axis2=2) ** 2).sum()) / (count * (count + 2)))


def _normal_residual(batch: Batch) -> tuple[sp.Expr, list[sp.Symbol]]:
    """Return the response less its mean, and the parameters of that, if the noise is normal with one variance."""
    likelihood = batch.likelihood
    if has_normal_noise(likelihood) and batch.observed is batch and (predictor := predictor_of(likelihood)):
        residual = predictor.response - predictor.formula
        params = [symbol for symbol in likelihood.params if residual.has(symbol)]
        rest = likelihood.term.xreplace(dict.fromkeys([residual, -residual], sp.S.One))
        if not rest.has(*params, *likelihood.columns):
            return residual, params
    raise SymgeoError(
        "Bates and Watts's curvatures belong to an uncensored regression with normal noise of one variance, written as "
        "exp(-(y - mean)^2/(2*s^2))/(s*sqrt(2*pi)). For any other model see model.efron_curvature()."
    )
