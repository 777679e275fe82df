"""The result of `fit`."""

import math
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import sympy as sp

import symgeo
from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError
from symgeo.estimation.batch import quantities
from symgeo.estimation.batch.ascent import LocalMaximum
from symgeo.estimation.batch.bates_watts import RegressionCurvatures, regression_curvatures
from symgeo.estimation.batch.derived import Derived, IntervalKind, derived
from symgeo.estimation.batch.inference import Inference
from symgeo.estimation.batch.quantities import Quantity
from symgeo.estimation.likelihood.distribution import distribution_of, spread_of
from symgeo.estimation.likelihood.log_likelihood import Batch, ModelLikelihood
from symgeo.model import Model, model_of
from symgeo.reading.expressions import read_expression, read_point
from symgeo.reading.types import ExprLike, ParameterValue, PointLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_REPEATED_ROWS = 1_000_000

CovarianceKind = Literal["model", "sandwich"]


@dataclass(frozen=True, repr=False)
class FitSummary(Displayed):
    """The table of a `Fit`, with each entry of an array on its own."""

    n: float
    estimate: dict[str, float]
    stderr: dict[str, float]
    interval: dict[str, tuple[float, float]]
    level: float
    kind: IntervalKind
    log_likelihood: float
    aic: float
    bic: float
    notes: tuple[str, ...]

    def _title(self) -> str:
        return "Maximum-likelihood fit"

    def _rows(self) -> Sequence[Row]:
        return [Row(key.replace("_", " "), value) for key, value in vars(self).items() if value != ()]


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Displayed):
    """A maximum-likelihood fit, as `symgeo.fit` returns it. It keeps a copy of the data, for profile intervals.

    Attributes
    ----------
    model : Model
    log_likelihood : float
        With every constant of the density.
    n : int or float
        The number of rows, or the sum of their weights.
    boundary : tuple of str
        The parameters that lie at an end of the domain, or run to one.
    notes : tuple of str
        Whatever makes this fit other than a regular maximum.

    Examples
    --------
    >>> r = symgeo.fit("t*exp(-t*x)", [1, 2, 3, 2])
    >>> r.n, round(r.estimate["t"], 3), round(r.stderr["t"], 3)
    (4, 0.5, 0.25)
    """

    model: Model
    log_likelihood: float
    n: float
    boundary: tuple[str, ...]
    notes: tuple[str, ...]
    likelihood: ModelLikelihood = field(repr=False)
    batch: Batch = field(repr=False)
    optimum: LocalMaximum = field(repr=False)
    inference: Inference = field(repr=False)
    formulas: Mapping[sp.Symbol, sp.Expr] = field(repr=False)  # for parameters that the likelihood has recombined

    @property
    def estimate(self) -> dict[str, ParameterValue]:
        """The value of each parameter: a float, or an array for a vector or a matrix."""
        return self._packed(self._values)

    @property
    def stderr(self) -> dict[str, ParameterValue]:
        """The standard errors from the information. They are nan where theory gives none, and `notes` says why."""
        return self._packed(self._stderrs("model"))

    @property
    def aic(self) -> float:
        """Akaike's criterion ``2*d - 2*log_likelihood``, for d free parameters. Smaller is better."""
        return 2 * len(self.likelihood.params) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """Schwarz's criterion ``d*log(n) - 2*log_likelihood``. For singular models, see `symgeo.singular_bic`."""
        return math.log(self.n) * len(self.likelihood.params) - 2 * self.log_likelihood

    def covariance(self, kind: CovarianceKind = "model") -> np.ndarray:
        """Return the ``(d, d)`` covariance of the estimate, in the order of ``model.params``.

        Parameters
        ----------
        kind : {"model", "sandwich"}
            With H the information and J the summed outer product of the score, "model" is ``H^-1``, and "sandwich" is
            ``H^-1 J H^-1``, which also holds if the model is wrong.

        Examples
        --------
        >>> r = symgeo.fit("t*exp(-t*x)", [1, 2, 3, 2])
        >>> r.covariance()  # t^2/n
        array([[0.0625]])
        """
        _require_choice(kind, ("model", "sandwich"))
        return self.inference.errors.covariance(self._gradients[: len(self._point)], kind)

    def confidence_interval(
        self, level: float = 0.95, *, kind: IntervalKind = "profile"
    ) -> dict[str, tuple[ParameterValue, ParameterValue]]:
        """Return each parameter's interval, as ``{name: (lo, hi)}``.

        Parameters
        ----------
        level : float
            The coverage, between 0 and 1.
        kind : {"profile", "model", "sandwich"}
            From the profile likelihood, or Wald's from that `covariance`. The Wald interval of a bounded parameter is
            symmetric in its logarithm or logit, and so stays in the domain.

        Examples
        --------
        >>> r = symgeo.fit("t*exp(-t*x)", [1, 2, 3, 2])
        >>> [round(end, 2) for end in r.confidence_interval()["t"]]
        [0.16, 1.16]
        """
        intervals = self._intervals(level, kind)
        lows, highs = (self._packed({name: ends[side] for name, ends in intervals.items()}) for side in (0, 1))
        return {name: (lows[name], highs[name]) for name in lows}

    def derive(
        self, expr: ExprLike, at: PointLike | None = None, *, level: float = 0.95, kind: IntervalKind = "profile"
    ) -> Derived:
        """Return a function of the parameters, with its ``estimate``, ``stderr`` and ``interval``.

        Parameters
        ----------
        expr : str or Expr
            In the parameters and the covariates.
        at : dict, optional
            The values of those covariates.
        level, kind
            As for `confidence_interval`.

        Examples
        --------
        >>> r = symgeo.fit("t*exp(-t*x)", [1, 2, 3, 2])
        >>> mean = r.derive("1/t")
        >>> round(mean.estimate, 3), round(mean.stderr, 3)
        (2.0, 1.0)
        """
        likelihood = self.likelihood
        known = {s.name: s for s in likelihood.params + likelihood.covariates} | self._dependent_entries
        expr = read_expression(expr, list(known))
        if unknown := sorted(s.name for s in expr.free_symbols if s.name not in known):
            raise SymgeoError(f"The expression holds {', '.join(unknown)}. Write it in {', '.join(known)}.")
        expr = expr.xreplace({symbol: known[symbol.name] for symbol in expr.free_symbols})
        row = self._row(at, [symbol for symbol in likelihood.covariates if expr.has(symbol)])
        return self._derived(quantities.formula(likelihood, expr, row), level, kind)

    def quantile(
        self, probability: float, at: PointLike | None = None, *, level: float = 0.95, kind: IntervalKind = "profile"
    ) -> Derived:
        """Return a quantile of the fitted distribution, with its error and interval.

        A discrete quantile moves in jumps, so its error and interval are nan.

        Parameters
        ----------
        probability : float
            Of a value below the quantile, between 0 and 1.
        at, level, kind
            As for `derive`. ``at`` must give every covariate.

        Examples
        --------
        >>> r = symgeo.fit("t*exp(-t*x)", [1, 2, 3, 2])
        >>> round(r.quantile(0.5, kind="model").estimate, 3)  # log(2)/t
        1.386
        """
        probability, distribution = _read_share(probability, "probability"), distribution_of(self.likelihood)
        row, scale = self._row(at, self.likelihood.covariates), spread_of(self.batch.data[0])
        quantity = quantities.quantile(distribution, probability, row, scale)
        if not distribution.is_discrete:
            return self._derived(quantity, level, kind)
        with np.errstate(all="ignore"):
            return Derived(
                quantity.value(self._point), math.nan, (math.nan, math.nan), _read_share(level, "level"), kind
            )

    def bias_corrected(self) -> dict[str, ParameterValue]:
        """Return the estimate less Cox and Snell's bias, which is then of order ``1/n**2``.

        Examples
        --------
        >>> r = symgeo.fit("t*exp(-t*x)", [1, 2, 3, 2])
        >>> round(r.bias_corrected()["t"], 3)  # t*(1 - 1/n)
        0.375
        """
        likelihood, errors = self.likelihood, self.inference.errors
        if self.batch.observed is not self.batch or likelihood.kinks or len(errors.fixed) or len(errors.free):
            raise SymgeoError("Cox and Snell's bias holds at a regular maximum, without censoring or truncation.")
        point = self._point - _bias(model_of(likelihood.family), self.batch, self._point)
        if not likelihood.allows(point):
            raise SymgeoError("The correction leaves the domain, so n is too small for it. Use the estimate as it is.")
        return self._packed(self._entries_at(point))

    def curvatures(self, level: float = 0.95) -> RegressionCurvatures:
        """Return Bates and Watts's intrinsic and parameter-effects curvatures, for a regression with normal noise.

        Parameters
        ----------
        level : float
            The coverage of the confidence region, by whose radius they are scaled.

        Examples
        --------
        >>> line = symgeo.Model("exp(-(y - b*t)^2/2)/sqrt(2*pi)", "y", covariates="t")
        >>> c = symgeo.fit(line, {"t": [1, 2, 3], "y": [2, 5, 6]}).curvatures()
        >>> c.intrinsic, c.parameter_effects  # a mean that is linear in b has neither
        (0.0, 0.0)
        """
        if len(self.inference.errors.free):
            raise SymgeoError("The curvatures need a unique maximum inside the domain, and this fit has none.")
        return regression_curvatures(self.batch, self._point, _read_share(level, "level"))

    def summary(self, level: float = 0.95, *, kind: IntervalKind = "profile") -> FitSummary:
        """Return the results as a frozen table. With ``kind="sandwich"`` the standard errors are sandwich ones too.

        Parameters
        ----------
        level, kind
            As for `confidence_interval`.

        Examples
        --------
        >>> r = symgeo.fit("t*exp(-t*x)", [1, 2, 3, 2])
        >>> round(r.summary().aic, 2)
        15.55
        """
        intervals, errors = self._intervals(level, kind), self._stderrs("sandwich" if kind == "sandwich" else "model")
        criteria = self.log_likelihood, self.aic, self.bic
        return FitSummary(self.n, dict(self._values), errors, intervals, float(level), kind, *criteria, self.notes)

    def plot(self) -> tuple["Axes", "Axes"]:
        """Draw `symgeo.plot.fit` and `symgeo.plot.qq` side by side, and return their axes.

        Examples
        --------
        >>> left, right = symgeo.fit("t*exp(-t*x)", [1, 2, 3, 2]).plot()
        """
        return symgeo.plot.fit_and_qq(self)

    def _title(self) -> str:
        return "Maximum-likelihood fit"

    def _rows(self) -> Sequence[Row]:
        rows = [Row("n", self.n, "n"), Row("estimate", self._values), Row("stderr", self._stderrs("model"))]
        return [*rows, Row("log likelihood", self.log_likelihood), *([Row("notes", self.notes)] if self.notes else [])]

    @property
    def _point(self) -> np.ndarray:
        return self.inference.point

    @cached_property
    def _dependent_entries(self) -> dict[str, sp.Expr]:
        """What is reported but is no coordinate: recombined parameters, and the end of each probability vector."""
        params = {symbol.name: symbol for symbol in self.likelihood.params}
        blocks = [
            b for b in self.likelihood.family.layout.blocks if b.kind == "simplex" and set(b.names) <= set(params)
        ]
        ends = {list(block.indices)[-1]: 1 - sp.Add(*map(params.__getitem__, block.names)) for block in blocks}
        return {symbol.name: formula for symbol, formula in self.formulas.items()} | ends

    def _dependent_quantities(self) -> dict[str, Quantity]:
        row = self.batch.data[:, 0]
        return {name: quantities.formula(self.likelihood, expr, row) for name, expr in self._dependent_entries.items()}

    def _entries_at(self, point: np.ndarray) -> dict[str, float]:
        others = {name: quantity.value(point) for name, quantity in self._dependent_quantities().items()}
        return dict(zip(self.likelihood.names, point.tolist(), strict=True)) | others

    @cached_property
    def _values(self) -> dict[str, float]:
        return self._entries_at(self._point)

    @cached_property
    def _gradients(self) -> np.ndarray:
        own = zip(self.likelihood.names, np.diag(self.likelihood.coordinates.slopes(self._point)), strict=True)
        others = {name: quantity.derivatives(self._point)[0] for name, quantity in self._dependent_quantities().items()}
        return np.array(list((dict(own) | others).values()))

    def _stderrs(self, kind: CovarianceKind) -> dict[str, float]:
        return dict(zip(self._values, self.inference.errors.stderrs(self._gradients, kind).tolist(), strict=True))

    def _packed(self, entries: Mapping[str, float]) -> dict[str, Any]:
        packed = self.likelihood.family.layout.pack(entries, complete=False)
        return {name: value for name, value in packed.items() if name in self.likelihood.names or name not in entries}

    def _row(self, at: PointLike | None, needed: Sequence[sp.Symbol]) -> np.ndarray:
        """Return a row with the covariates ``at``, and with the response of the row of data that is most like it."""
        likelihood, data = self.likelihood, self.batch.data
        if isinstance(at, Mapping):
            at = {str(name): value for name, value in likelihood.family.layout.unpack(at).items()}
        given = {} if at is None else read_point(at, likelihood.covariates, partial=True)
        if missing := [symbol.name for symbol in needed if symbol not in given]:
            raise SymgeoError(f"This depends on the covariates {', '.join(missing)}. Give their values with at=.")
        if (violated := likelihood.family.domain.violation(given, closed=True)) is not None:
            raise SymgeoError(f"at is outside the model's domain, which needs {violated}. Choose other values.")
        row, places = np.median(data, axis=1), [likelihood.columns.index(symbol) for symbol in given]
        if given:
            row[places] = [float(value) for value in given.values()]
            row[0] = data[0, np.sum([np.abs(data[i] - row[i]) / spread_of(data[i]) for i in places], axis=0).argmin()]
        return row

    def _intervals(self, level: float, kind: IntervalKind) -> dict[str, tuple[float, float]]:
        coordinates, others = self.likelihood.coordinates, self._dependent_quantities()
        origin = np.where(coordinates.bounded, self.optimum.point, 0.0)

        def interval(index: int) -> tuple[float, float]:
            axis = coordinates.axes[index]
            lo, hi = self._derived(quantities.coordinate(coordinates, index, origin), level, kind).interval
            ends = {-math.inf: axis.lo, math.inf: axis.hi}
            lo, hi = (s if math.isnan(s) else ends.get(s, axis.shift(float(origin[index]), s)) for s in (lo, hi))
            return lo, hi

        return {
            name: self._derived(others[name], level, kind).interval if name in others else interval(index)
            for index, name in enumerate(self._values)
        }

    def _derived(self, quantity: Quantity, level: float, kind: IntervalKind) -> Derived:
        _require_choice(kind, ("profile", "model", "sandwich"))
        return derived(self.batch, self.optimum, self.inference, quantity, _read_share(level, "level"), kind)


def _bias(model: Model, batch: Batch, point: np.ndarray) -> np.ndarray:
    at = {name: sp.Rational(repr(value)) for name, value in zip(batch.likelihood.names, point.tolist(), strict=True)}
    if not batch.likelihood.covariates:
        return np.array(model.bias(at=at), float).ravel() / batch.total
    rows = batch.data[-len(batch.likelihood.covariates) :].T
    if batch.weights is not None:
        if (batch.weights % 1).any() or batch.total > _MOST_REPEATED_ROWS:
            raise SymgeoError(
                f"The bias of a regression needs whole weights that add up to {_MOST_REPEATED_ROWS:,} at most."
            )
        rows = np.repeat(rows, batch.weights.astype(int), axis=0)
    return np.array(model.bias(at=at, design=rows), float).ravel()


def _require_choice(kind: object, choices: tuple[str, ...]) -> None:
    if not isinstance(kind, str) or kind not in choices:
        raise SymgeoError(f"kind must be {' or '.join(map(repr, choices))}, and is {kind!r}.")


def _read_share(value: object, name: str) -> float:
    if not (isinstance(value, numbers.Real) and 0 < float(value) < 1):
        raise SymgeoError(f"{name} must be a number between 0 and 1, such as 0.95, and is {value!r}.")
    return float(value)
