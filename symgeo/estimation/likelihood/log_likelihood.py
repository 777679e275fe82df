"""A family's log-likelihood and its derivatives in unconstrained coordinates, compiled.

Data are float arrays of shape (variables, observations) throughout this package.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import sympy as sp

from symgeo.compiling.scalar import scalar_function
from symgeo.compiling.sums import SumKernel
from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.centring import find_centring
from symgeo.estimation.likelihood.jets import Jet, layout_of
from symgeo.estimation.likelihood.transforms import Axis, Coordinates, slope
from symgeo.families.family import Family
from symgeo.programs.logarithms import stabilise
from symgeo.simplify.calculus import differentiate

MOST_PARAMETERS = 20  # the number of sums grows as the cube
# Relative to the size of its terms. Cancellation in loggamma(nu + 1) - loggamma(nu) would fake a maximum at 1e30.
_ROUNDING = 1e-15
_HUGE = 1e40  # powers of a larger observation may overflow, although the derivatives themselves are modest
_STRIDE = 1e7


class NotFinite(Exception):
    """Data that were taken on trust hold a NaN or an infinity."""


def require_finite(data: np.ndarray) -> None:
    if not np.isfinite(data).all():
        raise NotFinite


class Likelihood:
    """Everything that the estimators compute from the formula of a density."""

    def __init__(self, family: Family) -> None:
        _require_estimable(family)
        self.family = family
        self.names = tuple(symbol.name for symbol in family.params)
        self.layout = layout_of(len(family.params))
        self.coordinates = Coordinates(Axis(*map(float, _ends(family, symbol))) for symbol in family.params)
        self._constraints = _joint_constraints(family)
        self.slopes = [sp.S.One * slope(symbol, *_ends(family, symbol)) for symbol in family.params]
        log_density = stabilise(family.log_density)
        self.centring = find_centring(family, log_density, self.slopes)
        if self.centring is not None:
            log_density = self.centring.applied(log_density)
        # Terms without a parameter, such as log(x!), do not move the maximum.
        self._log_density = sp.Add(*(term for term in sp.Add.make_args(log_density) if term.has(*family.params)))
        self.derivatives = self._differentiate()
        products = [
            (self.derivatives[i] * self.derivatives[j]).replace(sp.Pow, _primitive_power) for i, j in self.layout.pairs
        ]
        # The last entry is no part of a jet. It shows an infinite observation even if the derivatives stay finite.
        entries = [*self.derivatives, *products, sp.Add(*family.variables)]
        value = [
            self._log_density,
            sp.Add(*(sp.Abs(term, evaluate=False) for term in self._log_density.as_ordered_terms())),
        ]
        self.value_kernel = SumKernel(value, family.variables, family.params)
        self.jet_kernel = SumKernel(entries, family.variables, family.params)

    def _differentiate(self) -> list[sp.Expr]:
        found: dict[tuple[int, ...], sp.Expr] = {(): self._log_density.replace(sp.Pow, _as_exponential)}
        for index in self.layout.derivatives:
            symbol, factor = self.family.params[index[-1]], self.slopes[index[-1]]
            terms = sp.Add.make_args(differentiate(found[index[:-1]], symbol))
            found[index] = sp.Add(*(factor * term for term in terms)).replace(sp.Pow, _primitive_power)
        return [found[index] for index in self.layout.derivatives]

    def same_model(self, other: "Likelihood") -> bool:
        """The user's own symbols may differ, as they do between text and SymPy input."""
        return replace(self.family, user_symbols=()) == replace(other.family, user_symbols=())

    def allows(self, point: np.ndarray) -> bool:
        """Tell whether a point lies in the parameter domain."""
        if not self.coordinates.contains(point):
            return False
        return self._constraints is None or all(value > 0 for value in self._constraints(*point.tolist()))

    def jet(self, data: np.ndarray, point: np.ndarray) -> Jet:
        sums = self.jet_kernel(list(data), point.tolist())
        return Jet(data.shape[1], sums[:-1] if math.isfinite(sums[-1]) else sums[:-1] * np.nan, self.layout)

    def terms(self, data: np.ndarray, point: np.ndarray) -> np.ndarray:
        """Return what each observation adds to a jet, one row each."""
        return self.jet_kernel.terms(list(data), point.tolist())[:, :-1]

    def values_at(self, data: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Score each row of ``points`` as a start: its log-likelihood, less a wide margin for rounding, or -inf."""
        values, sizes = self.value_kernel.terms(list(data), list(points.T[:, :, None])).sum(axis=1).T
        values = values - 1e4 * _ROUNDING * sizes
        return np.where(np.isfinite(values), values, -np.inf)


likelihood_of = lru_cache(maxsize=32)(Likelihood)


@dataclass(frozen=True)
class Batch:
    """The log-likelihood of observations that are at hand, with weights if they stand for others."""

    likelihood: Likelihood
    data: np.ndarray
    weights: np.ndarray | None = None

    @cached_property
    def n(self) -> int:
        return self.data.shape[1] if self.weights is None else round(min(max(1.0, self.weights.sum()), 1e18))

    def value(self, point: np.ndarray) -> float:
        """Return the log-likelihood less its rounding error, or -inf outside the domain and where it is no number."""
        if not self.likelihood.allows(point):
            return -math.inf
        value, size = self._sum(self.likelihood.value_kernel, point).tolist()
        value -= _ROUNDING * abs(size)
        return value if math.isfinite(value) else -math.inf

    def rounding_error(self, point: np.ndarray) -> float:
        return _ROUNDING * abs(float(self._sum(self.likelihood.value_kernel, point)[1]))

    def jet(self, point: np.ndarray) -> Jet:
        return Jet(self.n, self._sum(self.likelihood.jet_kernel, point)[:-1], self.likelihood.layout)

    @cached_property
    def _columns(self) -> list[np.ndarray]:
        return list(self.data)

    @cached_property
    def _huge(self) -> np.ndarray:
        return np.flatnonzero((np.abs(self.data) > _HUGE).any(axis=0))

    def _sum(self, kernel: SumKernel, point: np.ndarray) -> np.ndarray:
        values = point.tolist()
        if self.weights is None and not len(self._huge):
            return kernel(self._columns, values)
        rows = kernel.terms(self._columns, values)
        overflowed = self._huge[~np.isfinite(rows[self._huge]).all(axis=1)]
        if len(overflowed):
            rows[overflowed] = self._extrapolated(kernel, self.data[:, overflowed], values)
        return rows.sum(axis=0) if self.weights is None else self.weights.dot(rows)

    def _extrapolated(self, kernel: SumKernel, data: np.ndarray, values: list[float]) -> np.ndarray:
        """In a power-law tail everything is linear in log|x|, so it follows from smaller x. Other tails give NaN."""
        sizes = np.abs(data).max(axis=0)
        near, middle, far = (kernel.terms(list(data / sizes * (_HUGE / _STRIDE**k)), values) for k in (2, 1, 0))
        rows = far + (far - middle) * (np.log(sizes / _HUGE) / math.log(_STRIDE))[:, None]
        rows[~(np.abs(near - 2 * middle + far) <= 1e-9 * (1 + np.abs(far)))] = np.nan
        if kernel is self.likelihood.jet_kernel:
            layout = self.likelihood.layout
            for i, j in layout.pairs:
                rows[:, layout.scatter[i, j]] = rows[:, i] * rows[:, j]
        return rows


def _primitive_power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """Write (2x - 2mu)^2 as 4 (x - mu)^2, which the kernel has at hand."""
    content, rest = base.primitive() if exponent.is_Integer else (sp.S.One, base)
    return content**exponent * rest**exponent


def _as_exponential(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """SymPy would differentiate (x/s)^k into x^3 (x/s)^(k - 3), which costs a power for each order and can overflow."""
    if not exponent.is_number and base.is_positive:
        return sp.exp(exponent * sp.log(base))
    if not exponent.is_number and base.is_nonnegative and exponent.is_positive:  # avoids 0 * log(0)
        return sp.Piecewise((0, sp.Eq(base, 0)), (sp.exp(exponent * sp.log(base)), True))
    return base**exponent


def _require_estimable(family: Family) -> None:
    if family.constants:
        names = [symbol.name for symbol in family.constants]
        raise SymgeoError(
            f"The model has no value for {', '.join(names)}, and an estimator needs numbers. "
            f"Give one, as in model.fix({{{names[0]!r}: 1}}), or list it in params= to estimate it."
        )
    if not 0 < len(family.params) <= MOST_PARAMETERS:
        raise SymgeoError(
            f"An estimator takes 1 to {MOST_PARAMETERS} parameters, and the model has {len(family.params)}. "
            "Choose which to estimate with params= and model.fix()."
        )
    if whole := [symbol.name for symbol in family.params if family.domain[symbol].integer]:
        raise SymgeoError(
            f"The parameter {whole[0]} is an integer, so the likelihood has no derivative in it. "
            f"Give it a value, as in model.fix({{{whole[0]!r}: 10}})."
        )
    if family.moving_support:
        raise SymgeoError(
            "The support moves with a parameter, so the maximum of the likelihood need not be a zero of the score, "
            "which this estimator looks for. Give that parameter a value with model.fix()."
        )
    if family.moving_kink:
        raise SymgeoError(
            "The density has a kink that moves with a parameter, and this estimator needs three derivatives. "
            "Give that parameter a value with model.fix(), or smooth the kink."
        )


def _ends(family: Family, symbol: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """An end that depends on other parameters is left to the joint constraints."""
    lo, hi = family.domain[symbol].lo, family.domain[symbol].hi
    return lo if lo.is_number else -sp.oo, hi if hi.is_number else sp.oo


def _joint_constraints(family: Family) -> Callable[..., tuple[float, ...]] | None:
    positive = list(family.domain.positive)
    for symbol in family.params:
        lo, hi = family.domain[symbol].lo, family.domain[symbol].hi
        positive += [gap for end, gap in ((lo, symbol - lo), (hi, hi - symbol)) if not end.is_number]
    return scalar_function(family.params, positive) if positive else None
