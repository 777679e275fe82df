"""Limits in a parameter, for many rows at once: Box-Cox at ``lambda = 0``, or a truncation at ``b = inf``.

The checked function is called just beside the parameter's value, at two distances on each side. A value on which all
agree is the limit. The other rows go to `programs.limits`, which takes a millisecond for each.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_AGREEMENT = 2.0**-33
# Beside 0 and infinity, and relative to any other value.
_FAR_DISTANCES, _NEAR_DISTANCES = (2.0**-150, 2.0**-200), (2.0**-44, 2.0**-50)
_ORDINARY = 2.0**40


def limits_nearby(function: Callable[[list[Any]], np.ndarray], inputs: Sequence[Any], position: int) -> np.ndarray:
    """The limits (outputs, rows) in the float at ``position``, and nan where none shows."""
    centre = inputs[position]
    if math.isinf(centre):
        sides = [[math.copysign(1 / distance, centre) for distance in _FAR_DISTANCES]]
    else:
        distances = [centre * distance for distance in _NEAR_DISTANCES] if centre else _FAR_DISTANCES
        sides = [[centre + sign * distance for distance in distances] for sign in (1, -1)]
    values = np.array([[function([*inputs[:position], z, *inputs[position + 1 :]]) for z in side] for side in sides])
    is_real = ~np.isnan(values).all(axis=1, keepdims=True)  # a side may lie outside the domain
    limits = np.where(is_real[0, 0], values[0, -1], values[-1, -1])
    with np.errstate(all="ignore"):
        has_settled = ((abs(values - limits) <= _AGREEMENT * abs(limits)) | ~is_real).all(axis=(0, 1))
    for size in (abs(value) for j, value in enumerate(inputs) if j != position):
        # Beside an extreme argument, these distances may not be small.
        has_settled &= (size == 0) | ((size > 1 / _ORDINARY) & (size < _ORDINARY))
    return np.where(has_settled & np.isfinite(limits), limits, np.nan)
