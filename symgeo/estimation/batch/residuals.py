"""The residuals in a density, such as ``x - m`` or ``y - a - b*t``, and the scales of a mixture's components."""

import math
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from symgeo.compiling.sums import SumKernel
from symgeo.estimation.batch.predictors import locations_in, nodes_of
from symgeo.estimation.likelihood.terms import Likelihood
from symgeo.simplify.calculus import differentiate


class Residual(NamedTuple):
    """``kernel`` gives it with its slopes in ``params``. In a mixture, its component's width is ``scale**power``."""

    params: list[int]
    kernel: SumKernel
    scale: int | None
    power: int


def scales_of(likelihood: Likelihood) -> list[int]:
    """Return the positions of the parameters that may be any positive number."""
    return [index for index, axis in enumerate(likelihood.coordinates.axes) if (axis.lo, axis.hi) == (0, math.inf)]


@lru_cache(maxsize=32)
def residuals_of(likelihood: Likelihood) -> list[Residual]:
    found, nodes = [], nodes_of(likelihood.term)
    scales = {likelihood.params[index] for index in scales_of(likelihood) if likelihood.is_mixture}
    for location, node in locations_in(likelihood).items():
        miss = location.response - location.formula
        own = [symbol for symbol in likelihood.params if miss.has(symbol)]
        kernel = likelihood.kernel([miss, *(differentiate(miss, symbol) for symbol in own)])
        # The scale is the positive parameter that stands nearest to the residual in the formula.
        others = scales - set(own)
        holders = [outer for outer in nodes if outer.free_symbols & others and outer.has(node)]
        scale, power = None, 1
        if holders:
            nearest = min(holders, key=lambda outer: len(nodes_of(outer)))
            symbol = min(nearest.free_symbols & others, key=sp.default_sort_key)
            scale, power = likelihood.params.index(symbol), -1 if nearest.as_coeff_exponent(symbol)[1] > 0 else 1
        found.append(Residual(list(map(likelihood.params.index, own)), kernel, scale, power))
    return found
