"""What an estimator reports at one moment."""

from typing import NamedTuple

import numpy as np

from symgeo.estimation.likelihood.jets import Jet, covariance_of


class Estimate(NamedTuple):
    """An estimate with its two covariances, which are in unconstrained coordinates and None if there are none."""

    point: np.ndarray
    covariance: np.ndarray | None
    sandwich: np.ndarray | None
    effective_n: float
    troubles: tuple[str, ...]


def reading_of(point: np.ndarray, jet: Jet, n: int, troubles: tuple[str, ...]) -> Estimate:
    covariance = covariance_of(jet)
    sandwich = None if covariance is None else covariance.dot(jet.scatter).dot(covariance)
    return Estimate(point, covariance, sandwich, float(n), troubles)
