"""Estimate a location itself, where the model writes it as a parameter times a function of the others.

With ``exp(a + b x)`` in the density and data near 1e6, a and b lie along a ridge too narrow for floats. The location
-a/b does not, so it takes the place of a inside the estimator, and readings are turned back at the end.
"""

import math
from collections.abc import Mapping

import numpy as np
import sympy as sp

from symgeo.compiling.scalar import scalar_function
from symgeo.estimation.likelihood.results import Estimate
from symgeo.estimation.likelihood.transforms import ends_of, slope
from symgeo.families.family import Family
from symgeo.integration.support import Support
from symgeo.simplify.calculus import KINKS, differentiate


class Centring:
    """The parameter ``symbol`` is replaced by ``factor * symbol``."""

    def __init__(self, family: Family, symbol: sp.Symbol, factor: sp.Expr) -> None:
        self.symbol, self.original, self._family = symbol, symbol / factor, family
        self._factor = scalar_function(family.params, [factor])
        gradient = [
            slope(other, *ends_of(family.domain[other])) * differentiate(self.original, other)
            for other in family.params
        ]
        self._original = scalar_function(family.params, [self.original, *gradient])

    def applied(self, log_density: sp.Expr) -> sp.Expr:
        (x,) = self._family.variables
        return log_density.xreplace({self.symbol: sp.S.Zero, x: x - self.symbol})

    def inward(self, initial: Mapping[str, float]) -> dict[str, float]:
        """A starting value of the replaced parameter means something only beside all the others."""
        others = {name: value for name, value in initial.items() if name != self.symbol.name}
        if len(initial) < len(self._family.params):
            return others
        (factor,) = self._factor(*(initial[symbol.name] for symbol in self._family.params))
        return {**others, self.symbol.name: factor * initial[self.symbol.name]}

    def outward(self, reading: Estimate) -> Estimate:
        index, point = self._family.params.index(self.symbol), reading.point.copy()
        jacobian = np.eye(len(point))
        point[index], *jacobian[index] = self._original(*point.tolist())
        covariance, sandwich = (
            None if matrix is None else jacobian @ matrix @ jacobian.T
            for matrix in (reading.covariance, reading.sandwich)
        )
        return reading._replace(point=point, covariance=covariance, sandwich=sandwich)


def find_centring(family: Family, log_density: sp.Expr) -> Centring | None:
    """Look for a free parameter p and a factor f, free of p and x, with dl/dp = -f dl/dx."""
    plain = family.supports == (Support(-sp.oo, sp.oo),) and not (family.covariates or family.margins)
    if not plain or len(family.params) < 2 or log_density.has(*KINKS):
        return None
    (x,) = family.variables
    tied = sp.Tuple(*family.domain.positive, *(end for _, span in family.domain.ranges for end in span[:2]))
    for symbol in family.params:
        if family.domain[symbol][:2] != (-sp.oo, sp.oo) or tied.has(symbol):
            continue
        ratio = -differentiate(log_density, symbol) / differentiate(log_density, x)
        if _seems_a_varying_factor(family, symbol, ratio):
            factor = sp.cancel(ratio)
            if not factor.has(x, symbol) and family.domain.sign(factor) in (1, -1):
                return Centring(family, symbol, factor)
    return None


def _seems_a_varying_factor(family: Family, symbol: sp.Symbol, ratio: sp.Expr) -> bool:
    """A quick test in floats, which spares most models the algebra."""
    if ratio.is_number:
        return False
    evaluate, samples = scalar_function(family.symbols, [ratio]), family.domain.samples(2)
    one, other = ([float(sample[name]) for name in family.params] for sample in (samples[0], samples[-1]))
    moved = [value + 0.3 * (name == symbol) for name, value in zip(family.params, one, strict=True)]
    (first,), (same,), (different,) = evaluate(0.37, *one), evaluate(-0.81, *moved), evaluate(0.37, *other)
    return math.isclose(first, same, rel_tol=1e-6) and not math.isclose(first, different, rel_tol=1e-6)
