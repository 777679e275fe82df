"""What an estimator reports at one moment."""

from typing import NamedTuple

import numpy as np


class Estimate(NamedTuple):
    """An estimate with its two covariances, which are in unconstrained coordinates and None if there are none."""

    point: np.ndarray
    covariance: np.ndarray | None
    sandwich: np.ndarray | None
    effective_n: float
    troubles: tuple[str, ...]
