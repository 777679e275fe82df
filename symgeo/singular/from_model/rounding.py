"""Floats are read as exact decimals, which may break a coincidence that the caller meant. Refuse where that matters."""

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.domain import Point
from symgeo.singular.from_model.result import ModelCoefficient
from symgeo.singular.from_model.true_point import TruePoint

# The relative error of a short computation: 64 units in the last place, or a few in the types that have few places.
_DOUBLE, _SINGLE, _HALF, _BRAIN = 2.0**-46, 2.0**-17, 2.0**-8, 2.0**-6


def rounding_of(given: Any) -> float:
    """Return the relative error that the floats in a nested input may carry, or 0 if it has none."""
    if "float16" in (dtype := str(getattr(given, "dtype", ""))):
        return _BRAIN if "bfloat16" in dtype else _HALF
    if isinstance(given, Mapping):
        given = list(given.values())
    elif hasattr(given, "tolist"):
        given = given.tolist()
    elif isinstance(given, sp.Basic) and given.args:
        given = given.args
    if isinstance(given, list | tuple):
        return max(map(rounding_of, given), default=0.0)
    if not isinstance(given, float | sp.Float):
        return 0.0
    with np.errstate(all="ignore"):
        value, single = float(given), np.float32(given)
    # A long number that single precision holds, or prints, may have been computed in it.
    return _SINGLE if value in (float(single), float(str(single))) and value != float(f"{value:.6g}") else _DOUBLE


def require_clear_of_rounding(
    result: ModelCoefficient, truth: TruePoint, rounding: float, result_at: Callable[[Point], ModelCoefficient]
) -> None:
    """Refuse a result at a point that lies within rounding of a more singular one."""
    causes, meant = _coincidences(truth.point, rounding)
    other = result
    if causes:
        with suppress_refusal():  # the caller cannot have meant a point that has no coefficient
            other = result_at(meant)
    is_same = (other.bounds, other.multiplicity) == (result.bounds, result.multiplicity)
    if cause := _near_degeneracy(other, truth, rounding) if is_same else causes[0]:
        raise SymgeoError(
            f"At this point {cause} only within rounding, and the learning coefficient depends on which is meant. "
            "Give the values exactly, as text or fractions, such as '3/10'."
        )


def _coincidences(point: Point, rounding: float) -> tuple[list[str], Point]:
    """Say which values nearly agree up to sign, or are nearly simple fractions, and return the point that is so."""
    meant = {w: _simplest(value, rounding) for w, value in point.items()}
    causes = [f"{w} is {meant[w]}" for w in sorted(point, key=lambda w: meant[w] != 0) if meant[w] != point[w]]
    for v, w in itertools.combinations(point, 2):
        if abs(point[v]) != abs(point[w]) and math.isclose(abs(point[v]), abs(point[w]), rel_tol=rounding):
            causes.insert(0, f"{v} and {w} agree")
            meant[w] = sp.sign(meant[w]) * abs(meant[v])
    return causes, meant


def _simplest(value: sp.Expr, rounding: float) -> sp.Expr:
    """Return a fraction within rounding of a value, if one is too simple to be there by chance, and else the value."""
    simple = value.limit_denominator(int(rounding**-0.25)) if value.is_Rational else value
    return simple if abs(value - simple) <= rounding * (abs(simple) or 1) else value


def _near_degeneracy(result: ModelCoefficient, truth: TruePoint, rounding: float) -> str | None:
    for gap in (gap for gap in truth.boundaries if gap.is_Add and gap not in truth.edges):
        if truth.at_point(gap) <= rounding * sum(abs(truth.at_point(term)) for term in gap.args):
            return f"{gap} is 0"
    if not (result.exact and result.generators and result.fisher_rank):
        return None
    slopes = np.array([[differentiate(g, w).xreplace(result.at) for w in result.at] for g in result.generators], float)
    relative = slopes * [abs(float(value)) or 1 for value in result.at.values()]  # so that units do not matter
    rank = max(_rank(slopes, rounding), _rank(relative, rounding))
    return "the Fisher matrix has a lower rank" if rank < result.fisher_rank else None


def _rank(rows: np.ndarray, rounding: float) -> int:
    sizes = np.abs(rows).max(axis=1, keepdims=True)
    return int(np.linalg.matrix_rank(rows / np.where(sizes, sizes, 1), tol=rounding))
