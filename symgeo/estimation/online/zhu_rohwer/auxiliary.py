"""The auxiliary density of the ancillary method, for plotting."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from symgeo.compiling.lambdify import lambdify
from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.log_likelihood import ModelLikelihood
from symgeo.estimation.likelihood.observations import admission_of
from symgeo.estimation.online.runs import State
from symgeo.estimation.online.zhu_rohwer.frames import frames_of, normal_of
from symgeo.estimation.online.zhu_rohwer.state import AncillaryState
from symgeo.programs.logarithms import stabilise


def auxiliary_density(likelihood: ModelLikelihood, state: State, point: np.ndarray, places: Sequence[Any]) -> Any:
    """Return r at the places. During the start it is the fitted density."""
    admission = admission_of(likelihood)
    try:
        arrays = np.broadcast_arrays(*(np.asarray(place).astype(float, casting="same_kind") for place in places))
    except (TypeError, ValueError):
        arrays = ()
    if len(arrays) != len(admission.names):
        raise SymgeoError(f"auxiliary_density takes real numbers or arrays, one for {', '.join(admission.names)}.")
    data = np.array([array.ravel() for array in arrays])
    frame = frames_of(likelihood).at(float(point[0]))
    with np.errstate(all="ignore"):
        exponent = _log_density(likelihood)(*data, *point)
        if isinstance(state, AncillaryState) and frame is not None:
            first, second = likelihood.terms(data, point).T[:2]
            exponent = exponent + state.normal * normal_of(first, second, frame)
        return np.where(admission.valid(data), np.exp(exponent), 0.0).reshape(arrays[0].shape)[()]


@lru_cache(maxsize=32)
def _log_density(likelihood: ModelLikelihood) -> Callable[..., np.ndarray]:
    return lambdify(likelihood.family.symbols, stabilise(likelihood.family.log_density), backend="numpy")
