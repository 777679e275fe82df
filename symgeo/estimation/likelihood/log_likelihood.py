"""The likelihood of a model, and its sum over observations that are at hand."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.centring import find_centring
from symgeo.estimation.likelihood.differences import Differences
from symgeo.estimation.likelihood.jets import Jet, jet_of
from symgeo.estimation.likelihood.kernels import RowKernel, is_extreme
from symgeo.estimation.likelihood.terms import ROUNDING, Likelihood
from symgeo.families.family import Family
from symgeo.programs.logarithms import stabilise

_FEWEST_COMPILED = 8  # rows
_ROWS_AT_ONCE, _MOST_CHECKED = 1 << 14, 6


class ModelLikelihood(Likelihood):
    """The likelihood of a family. If ``centred``, a location may stand in for a parameter: see `Centring`."""

    def __init__(self, family: Family, order: int | None = None, centred: bool = True) -> None:
        _require_estimable(family)
        self.family, self._arguments = family, (family, order, centred)
        term = stabilise(family.interior_log_density)
        self.centring = find_centring(family, term) if centred else None
        super().__init__(
            term if self.centring is None else self.centring.applied(term),
            family.variables + family.covariates,
            family.params,
            family.domain.constrained(_real_where(family)),
            covariates=family.covariates,
            margins=[margin for margin in family.margins if margin.has(*family.params)],
            order=order,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return likelihood_of, self._arguments

    def require_density(self, point: np.ndarray, data: np.ndarray) -> None:
        """Refuse a point at which the formula is no density, for the least or the greatest of some covariate."""
        values = dict(zip(self.params, map(sp.Rational, point.tolist()), strict=True))
        self.family.check_point(values)
        if self.covariates and not self.family.is_proved:
            design = data[-len(self.covariates) :]
            for row in design.T[np.union1d(design.argmin(axis=1), design.argmax(axis=1))[:_MOST_CHECKED]].tolist():
                self.family.check_point(values | dict(zip(self.covariates, map(sp.Rational, row), strict=True)))

    def same_model(self, other: Self) -> bool:
        """The user's own symbols may differ, as they do between text and SymPy input."""
        return replace(self.family, user_symbols=()) == replace(other.family, user_symbols=())


@lru_cache(maxsize=32)
def likelihood_of(family: Family, order: int | None = None, centred: bool = True) -> ModelLikelihood:
    return ModelLikelihood(family, order, centred)


def _real_where(family: Family) -> list[sp.Expr]:
    """Return what must not be negative for the formula to be real at a row's covariates. `stabilise` would hide it."""
    calls = sp.ordered(family.density.atoms(sp.log, sp.Pow)) if family.covariates else ()
    bases = [call.args[0] for call in calls if isinstance(call, sp.log) or not call.exp.is_integer]
    everywhere = not family.density.has(sp.Piecewise)
    return [
        b
        for b in bases
        if everywhere and b.has(*family.covariates) and not b.has(*family.variables) and not b.is_nonnegative
    ]


def _require_estimable(family: Family) -> None:
    if names := [symbol.name for symbol in family.constants if symbol not in family.covariates]:
        raise SymgeoError(
            f"The model has no value for {', '.join(names)}, and an estimator needs numbers. Give one, as in "
            f"model.fix({{{names[0]!r}: 1}}), or list it in covariates= if the data hold it, or else in params=."
        )
    if not family.params:
        raise SymgeoError("The model has no parameters, so there is nothing to estimate. Put a symbol in the density.")
    if whole := [symbol.name for symbol in family.params if family.domain[symbol].integer]:
        raise SymgeoError(
            f"The parameter {whole[0]} is an integer, so the likelihood has no derivative in it. "
            f"Give it a value, as in model.fix({{{whole[0]!r}: 10}})."
        )


@dataclass(frozen=True, eq=False)
class Batch:
    """Rows of data under a likelihood. A row counts as often as its weight says."""

    likelihood: Likelihood
    data: np.ndarray
    weights: np.ndarray | None = None
    settings: tuple[float, ...] = ()  # the values of the likelihood's

    @cached_property
    def total(self) -> float:
        return float(self.data.shape[1] if self.weights is None else self.weights.sum())

    @cached_property
    def n(self) -> int:
        return round(min(max(1.0, self.total), 1e18))

    @cached_property
    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest value of each column, or nan if it holds one."""
        return self.data.min(axis=1, initial=np.inf), self.data.max(axis=1, initial=-np.inf)

    @property
    def observed(self) -> "Batch":
        """The rows whose values are known exactly."""
        return self

    def take(self, rows: np.ndarray, weights: np.ndarray | None) -> Self:
        return replace(self, data=self.data.take(rows, axis=1), weights=weights)

    def evaluate(self, point: np.ndarray) -> tuple[float, float]:
        """Return the sum of the terms that hold a parameter, and its rounding error."""
        likelihood = self.likelihood
        kernel = likelihood.jet_kernel if likelihood.has_value_in_jet else likelihood.value_kernel
        *_, value, size = self._sum(kernel, point).tolist()
        return value, ROUNDING * abs(size)

    def value(self, point: np.ndarray) -> float:
        """Return that sum less its rounding error, or -inf outside the domain and where it is no number."""
        if not self.likelihood.allows(point):
            return -math.inf
        value, error = self.evaluate(point)
        return value - error if math.isfinite(value - error) else -math.inf

    def log_likelihood(self, point: np.ndarray) -> float:
        """Return the log-likelihood with every constant."""
        observed = self.observed
        if (each := self.likelihood.fixed_constant) is not None:
            return self.evaluate(point)[0] + each * observed.total
        (constant,) = observed._sum(self.likelihood.constant_kernel, point)
        return self.evaluate(point)[0] + float(constant)

    def jet(self, point: np.ndarray) -> Jet:
        if self.likelihood.order == 1:
            return self._jet_by_differences(point)
        layout = self.likelihood.layout
        return Jet(self.n, self._sum(self.likelihood.jet_kernel, point)[: layout.size].copy(), layout)

    def scores(self, point: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Return the gradient of each row's term, without its weight."""
        return self.likelihood.score_kernel.rows(self.data[:, rows], [*point, *self.settings])

    def _jet_by_differences(self, point: np.ndarray) -> Jet:
        kernel, scatter = self.likelihood.score_kernel, np.zeros((len(point), len(point)))
        for first in range(0, self.data.shape[1], _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            scores = self.scores(point, rows)
            scatter += (scores.T if self.weights is None else scores.T * self.weights[rows]) @ scores
        if not np.isfinite(scatter).all():
            return jet_of(self.n, scatter[0], scatter, scatter)
        differences = Differences(self.likelihood.coordinates, point, scatter / self.total)
        hessian = differences.of_gradient(lambda moved: self._sum(kernel, moved))
        return jet_of(self.n, self._sum(kernel, point), -hessian, scatter)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _bound(self) -> dict[RowKernel, Callable[[Sequence[float]], np.ndarray]]:
        return {}

    def _sum(self, kernel: RowKernel, point: np.ndarray) -> np.ndarray:
        """The last sums are kept, since a jet is most often asked for where a value has just been."""
        if kernel not in self._bound:
            self._bound[kernel] = lru_cache(maxsize=1)(self._bind(kernel))
        return self._bound[kernel]((*point.tolist(), *self.settings))

    def _bind(self, kernel: RowKernel) -> Callable[[Sequence[float]], np.ndarray]:
        data, weights = self.data, self.weights
        if data.shape[1] >= _FEWEST_COMPILED and not is_extreme(*self.extremes):
            return kernel.bind(list(data), weights)
        data, weights = (
            (data, np.ones(data.shape[1])) if weights is None else (data[:, weights != 0], weights[weights != 0])
        )
        return lambda values: weights @ kernel.rows(data, values)
