"""Refuse a point given in floats that lies within rounding of a more singular one."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.simplify.calculus import differentiate
from symgeo.singular.from_model.result import ModelCoefficient

ROUNDING_ERRORS = 64

_ROUNDING = ROUNDING_ERRORS * float(np.finfo(float).eps)


def has_floats(given: Any) -> bool:
    given = (
        list(given.values()) if isinstance(given, Mapping) else given.tolist() if hasattr(given, "tolist") else given
    )
    return any(map(has_floats, given)) if isinstance(given, list | tuple) else isinstance(given, float | sp.Float)


def require_clear_of_rounding(result: ModelCoefficient) -> None:
    """Floats are read as exact decimals, which may break a coincidence that the caller meant."""
    if (cause := _near_coincidence(result)) is not None:
        raise SymgeoError(
            f"At this point {cause} only within rounding, and the learning coefficient depends on which is meant. "
            "Give the values exactly, as text or fractions, such as '3/10'."
        )


def _near_coincidence(result: ModelCoefficient) -> str | None:
    truth = result._model.truth
    for (v, a), (w, b) in itertools.combinations(truth.point.items(), 2):
        if abs(a) != abs(b) and math.isclose(abs(a), abs(b), rel_tol=_ROUNDING):
            return f"{v} and {w} agree"
    for gap in (gap for gap in truth.boundaries if gap.is_Add and gap not in truth.edges):
        if truth.at_point(gap) <= _ROUNDING * sum(abs(truth.at_point(term)) for term in gap.args):
            return f"{gap} is 0"
    if result.generators and result.fisher_rank:
        slopes = np.array(
            [[differentiate(g, w).xreplace(result.at) for w in result.at] for g in result.generators], float
        )
        sizes = np.abs(slopes).max(axis=1, keepdims=True)
        if (
            np.linalg.matrix_rank(slopes / np.where(sizes, sizes, 1), tol=_ROUNDING) < result.fisher_rank
            and result.exact
        ):
            return "the Fisher matrix has a lower rank"
    return None
