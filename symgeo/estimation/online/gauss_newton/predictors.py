"""Split a density into a small law and a few predictors, which hold nearly all the parameters.

In ``exp(-(y - f)^2/(2 s^2))/s`` with f a network, the predictors are f and s. With u the score of the law in them, W
its information and J their Jacobian, a row has the gradient ``J' u`` and the Gauss-Newton information ``J' W J``. That
omits u times the second derivatives of the predictors, whose mean is 0.
"""

from collections.abc import Sequence
from copy import copy
from functools import cached_property, lru_cache
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
import sympy as sp

from symgeo.compiling.kernel import on_arrays
from symgeo.compiling.sums import SumKernel
from symgeo.errors import SymgeoError
from symgeo.estimation.likelihood.kinks import moving_kinks, rounded
from symgeo.estimation.likelihood.log_likelihood import ModelLikelihood
from symgeo.estimation.online.rows import Rows
from symgeo.families.family import Family
from symgeo.families.links import contract
from symgeo.programs.adjoint import with_gradients
from symgeo.programs.logarithms import expit, softplus, stabilise
from symgeo.programs.lowering import lower
from symgeo.simplify.calculus import differentiate, expanded_log
from symgeo.simplify.domain import Range

MOST_PREDICTORS = 32
_ROWS_AT_ONCE = 4096
_ACTIVATIONS = (sp.tanh, expit, softplus, sp.Max, sp.erf, sp.atan)


class Sums(NamedTuple):
    """Sums over rows, in unconstrained coordinates."""

    gradient: np.ndarray
    information: np.ndarray
    scatter: np.ndarray

    @property
    def finite(self) -> bool:
        return all(np.isfinite(part).all() for part in self)

    def plus(self, other: "Sums") -> "Sums":
        return Sums(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))

    def shifted(self, step: np.ndarray) -> "Sums":
        return self._replace(gradient=self.gradient - self.information @ step)

    def along(self, axes: np.ndarray) -> "Sums":
        """Return the sums in the coordinates whose unit steps are the rows of ``axes``."""
        return Sums(axes @ self.gradient, axes @ self.information @ axes.T, axes @ self.scatter @ axes.T)


class Linearised(NamedTuple):
    """The k predictors and the law at n rows."""

    predictors: np.ndarray  # (k, n)
    score: np.ndarray  # (k, n)
    information: np.ndarray  # (k, k, n)
    jacobians: list[np.ndarray]  # for each predictor, a line for each of its parameters


class _Law:
    """The log-density as a function of some columns, the predictors, and the widths of any kinks that were rounded."""

    def __init__(
        self,
        term: sp.Expr,
        columns: list[sp.Symbol],
        predictors: list[sp.Symbol],
        slopes: list[sp.Expr],
        widths: Sequence[sp.Symbol] = (),
    ) -> None:
        self._term, self._columns, self._predictors, self._slopes = term, columns, predictors, slopes
        self.kinks = () if widths else moving_kinks(term, columns, predictors)
        self.pairs = list(combinations_with_replacement(range(len(predictors)), 2))
        first = [slope * differentiate(term, symbol) for symbol, slope in zip(predictors, slopes, strict=True)]
        # At a kink the second derivative is not a function, and the score's square has the same mean.
        second = [
            first[i] * first[j] if self.kinks else -slopes[j] * differentiate(first[i], predictors[j])
            for i, j in self.pairs
        ]
        self.value, self.derivatives = (SumKernel(e, columns + predictors, widths) for e in ([term], first + second))

    @cached_property
    def gaps(self) -> SumKernel:
        return SumKernel(self.kinks, self._columns + self._predictors, [])

    @cached_property
    def rounded(self) -> "_Law":
        widths = {kink: sp.Dummy("width", positive=True) for kink in self.kinks}
        term = rounded(self._term, widths, self._columns)
        return _Law(term, self._columns, self._predictors, self._slopes, list(widths.values()))


class Predictors:
    """Evaluates the predictors and the law."""

    def __init__(self, likelihood: ModelLikelihood) -> None:
        family, columns, params = likelihood.family, likelihood.columns, likelihood.params
        law, sums = contract(family.density, family.variables, family.covariates)
        bare = [index for index, symbol in enumerate(params) if symbol in law.free_symbols]
        if len(sums) + len(bare) > MOST_PREDICTORS or likelihood.margins:
            raise SymgeoError(
                f"With {len(params)} parameters, one pass needs a regression or a classifier: a law whose support does "
                f"not move, and which depends on at most {MOST_PREDICTORS} sums or single parameters. Use symgeo.fit."
            )
        self.likelihood, self.coordinates = likelihood, likelihood.coordinates
        self.sums, self._bare = list(sums.values()), bare
        inputs = [*columns, *params]
        program = lower(self.sums, inputs, columns, fast_division=True, scaled=False)
        adjoint, entries = with_gradients(program, range(len(columns), len(inputs)))
        self._forward, self._adjoint = on_arrays(program, len(inputs)), on_arrays(adjoint, len(inputs))
        self.indices = [np.array(entry, int) - len(columns) for entry in entries] + [np.array([i]) for i in bare]
        self.inner = np.concatenate([np.empty(0, int), *self.indices[: len(sums)]])  # the parameters of the sums

        factors = (part.as_independent(*params)[1] for total in self.sums for part in sp.Add.make_args(total))
        self.linear = all(factor.is_Atom for factor in factors)
        self._read = [index for index, symbol in enumerate(columns) if symbol in law.free_symbols]
        symbols = [*sums, *(params[index] for index in bare)]
        term = stabilise(expanded_log(law, family.region.extended(dict.fromkeys(sums, Range(-sp.oo, sp.oo)))))
        slopes = [sp.S.One] * len(sums) + [likelihood.slopes[index] for index in bare]
        term = term.as_independent(*symbols, as_Add=True)[1]
        self._law = _Law(term, [columns[index] for index in self._read], symbols, slopes)
        self._widths: list[float] = []

    @property
    def kinked(self) -> bool:
        return bool(self._law.kinks)

    def rounded(self, data: np.ndarray, point: np.ndarray, softness: float) -> "Predictors":
        """Return a copy whose law has each kink rounded off, over this share of the rows' usual distance from it."""
        gaps = np.abs(self._law.gaps.terms([*data[self._read], *self.values(data, point)], []))
        smooth = copy(self)
        smooth._law, smooth._widths = self._law.rounded, (softness * np.median(gaps, axis=0) + 1e-150).tolist()
        return smooth

    def values(self, data: np.ndarray, point: np.ndarray) -> np.ndarray:
        return _stacked([*self._forward(*data, *point), *point[self._bare]], data.shape[1])

    def log_likelihood(self, rows: Rows, point: np.ndarray) -> float:
        """Return the log-likelihood without its constant terms, or -inf where it is no number."""
        value = rows.counts @ self._terms(rows, self.values(rows.data, point))
        return float(value) if np.isfinite(value) else -np.inf

    def linearised(self, data: np.ndarray, point: np.ndarray) -> Linearised:
        n, k, count = data.shape[1], len(self.indices), len(self.sums)
        outputs = self._adjoint(*data, *point)
        predictors = _stacked([*outputs[:count], *point[self._bare]], n)
        ends = np.cumsum([len(index) for index in self.indices[:count]], dtype=int)
        jacobians = np.split(_stacked(outputs[count:], n), ends)[:count]
        if self.coordinates.bounded[self.inner].any():
            slopes = self.coordinates.slopes(point)[:, None]
            jacobians = [lines * slopes[index] for lines, index in zip(jacobians, self.indices, strict=False)]
        derivatives = self._law.derivatives.terms([*data[self._read], *predictors], self._widths).T
        information = np.empty((k, k, n))
        for (i, j), entry in zip(self._law.pairs, derivatives[k:], strict=True):
            information[i, j] = information[j, i] = entry
        return Linearised(predictors, derivatives[:k], information, jacobians + [np.ones((1, n))] * len(self._bare))

    def along(self, local: Linearised, step: np.ndarray) -> np.ndarray:
        """Return the change of the predictors along a step, to first order."""
        return np.array([step[index] @ lines for lines, index in zip(local.jacobians, self.indices, strict=True)])

    def change(self, local: Linearised, predictors: np.ndarray, step: np.ndarray) -> np.ndarray:
        """Return the change to the ``predictors`` at the end of a step. Single parameters change by their steps."""
        count = len(self.sums)
        return np.vstack(
            [(predictors - local.predictors)[:count], np.outer(step[self._bare], np.ones(predictors.shape[1]))]
        )

    def beyond_linear(self, rows: Rows, point: np.ndarray, local: Linearised, step: np.ndarray) -> np.ndarray:
        """Return what a step changes in the predictors beyond the first order."""
        after = self.values(rows.data, self.coordinates.shift(point, step))
        return self.change(local, after, step) - self.along(local, step)

    def bend(self, rows: Rows, point: np.ndarray, local: Linearised, step: np.ndarray) -> float:
        """Return the sum of its squares, in units of one row's noise. It is infinite for a step that goes too far."""
        is_long = np.abs(step[self.coordinates.bounded]).max(initial=0) > 1
        if is_long or not self.likelihood.allows(self.coordinates.shift(point, step)):
            return np.inf
        rest = self.beyond_linear(rows, point, local, step)
        return float(rows.counts @ np.abs(np.einsum("in,ijn,jn->n", rest, local.information, rest)))

    def beyond_quadratic(self, rows: Rows, point: np.ndarray, local: Linearised, step: np.ndarray) -> float:
        """Return what a step gains in log-likelihood beyond the law's first two derivatives."""
        after = self.values(rows.data, self.coordinates.shift(point, step))
        change = self.change(local, after, step)
        promised = (change * (local.score - np.einsum("ijn,jn->in", local.information, change) / 2)).sum(axis=0)
        return float(rows.counts @ (self._terms(rows, after) - self._terms(rows, local.predictors) - promised))

    def _terms(self, rows: Rows, predictors: np.ndarray) -> np.ndarray:
        return self._law.value.terms([*rows.data[self._read], *predictors], self._widths)[:, 0]

    def pulled_back(self, local: Linearised, score: np.ndarray) -> np.ndarray:
        """Return the summed gradient for a score in the predictors."""
        gradient = np.zeros(len(self.coordinates.axes))
        for index, lines, values in zip(self.indices, local.jacobians, score, strict=True):
            gradient[index] += lines @ values
        return gradient

    def product(self, left: Linearised, information: np.ndarray, right: Linearised) -> np.ndarray:
        """Sum the outer products of two Jacobians about an information. They are matrix products, which BLAS takes."""
        total = np.zeros((len(self.coordinates.axes),) * 2)
        for i, j in np.argwhere(information.any(axis=2)):
            if left is right and i == j and (information[i, i] >= 0).all():
                scaled = left.jacobians[i] * np.sqrt(information[i, i])
                block = scaled @ scaled.T  # half the work of a general product
            elif len(self.indices[i]) < len(self.indices[j]):
                block = (left.jacobians[i] * information[i, j]) @ right.jacobians[j].T
            else:
                block = left.jacobians[i] @ (right.jacobians[j] * information[i, j]).T
            total[np.ix_(self.indices[i], self.indices[j])] += block
        return total

    def summed(self, rows: Rows, point: np.ndarray, *, far: bool = False) -> Sums:
        """With ``far``, the information is one that also leads uphill far from the maximum, and there is no scatter."""
        total = zero_sums(len(point))
        for first in range(0, rows.n, _ROWS_AT_ONCE):
            piece = rows.at(slice(first, first + _ROWS_AT_ONCE))
            local = self.linearised(piece.data, point)
            if far:
                count, diagonal = len(self.sums), np.arange(len(self.indices))
                local.information[:count, count:] = local.information[count:, :count] = 0
                local.information[diagonal, diagonal] = np.abs(local.information[diagonal, diagonal])
            else:
                scores = np.zeros((len(point), piece.n))
                for index, lines, score in zip(self.indices, local.jacobians, local.score, strict=True):
                    scores[index] += lines * (np.sqrt(piece.counts) * score)
                total.scatter[:] += scores @ scores.T
            total.gradient[:] += self.pulled_back(local, local.score * piece.counts)
            total.information[:] += self.product(local, local.information * piece.counts, local)
        return total


predictors_of = lru_cache(maxsize=8)(Predictors)


@lru_cache(maxsize=32)
def is_network(family: Family) -> bool:
    """Tell whether a regression has several hidden units. Its information is then often singular."""
    if not family.covariates or family.margins:
        return False
    formulas = sp.Tuple(*map(stabilise, contract(family.density, family.variables, family.covariates)[1].values()))
    units = [
        unit for unit in formulas.atoms(*_ACTIVATIONS) if unit.has(*family.params) and unit.has(*family.covariates)
    ]
    return len(units) > 1


def zero_sums(size: int) -> Sums:
    return Sums(np.zeros(size), np.zeros((size, size)), np.zeros((size, size)))


def _stacked(lines: Sequence[np.ndarray | float], n: int) -> np.ndarray:
    out = np.empty((len(lines), n))
    for position, line in enumerate(lines):
        out[position] = line
    return out
