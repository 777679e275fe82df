"""`ngboost_distribution`."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from symgeo.compiling.lambdify import Compiled, lambdify
from symgeo.distributions.model_law import ModelLaw, OfModel
from symgeo.errors import SymgeoError, import_extra
from symgeo.estimation.batch.fit import fit
from symgeo.model import Model
from symgeo.programs.logarithms import expit
from symgeo.reading.types import ExprLike
from symgeo.simplify.domain import Range

# About a logarithm or a logit, which have no unit. As a law nears a limit, as Student's does the normal, the
# information vanishes faster than the score, and the natural gradient would run off to infinity.
_LEAST_INFORMATION = 1e-4


def ngboost_distribution(model: Model | ExprLike) -> type:
    """Return a model of one variable as a distribution for NGBoost, with its exact score and Fisher metric.

    Parameters
    ----------
    model : Model or density
        Each parameter has a range of its own, and the support does not depend on them. The trees predict the
        logarithm of a parameter with one bound, and the logit of one with two.

    Returns
    -------
    type
        The ``Dist`` of an ``NGBRegressor``. What ``pred_dist`` returns has ``params``, ``logpdf``, ``cdf``, ``ppf``,
        ``mean``, ``median`` and ``sample``. ``predict`` gives the mean or, if some member of the family has none, the
        median. A trained regressor pickles.

    Examples
    --------
    >>> import ngboost, symgeo  # doctest: +SKIP
    >>> Cauchy = symgeo.ngboost_distribution("s/(pi*(s^2 + (x - mu)^2))")  # doctest: +SKIP
    >>> ngboost.NGBRegressor(Dist=Cauchy).fit(X, y).pred_dist(X).params["s"]  # doctest: +SKIP
    """
    return _distribution(model if isinstance(model, Model) else Model(model))


class _Geometry:
    """A model's score and metric in unconstrained coordinates, which NGBoost holds as an array (parameters, rows)."""

    def __init__(self, model: Model) -> None:
        self.law = law = ModelLaw(model)
        family = law.family
        if family.constants or not family.params:
            raise SymgeoError("NGBoost predicts every symbol but x. Give each constant a value, with Model.fix.")
        if family.moving_support:
            raise SymgeoError("The support moves with a parameter, so there is no Fisher metric. Fix that parameter.")
        ranges = [family.domain[symbol] for symbol in family.params]
        if family.domain.positive or not all(r.lo.is_number and r.hi.is_number and not r.integer for r in ranges):
            raise SymgeoError("NGBoost needs a real range for each parameter alone. Use Model.reparametrise.")
        free = [sp.Symbol(f"u{index}", real=True) for index in range(len(ranges))]
        images, inverses = zip(*map(_link, ranges, free, family.params), strict=True)
        self._floors = [0 if image in free else _LEAST_INFORMATION for image in images]
        self.values = lambdify(free, list(images))
        self.coordinates = lambdify(family.params, list(inverses))
        self._slopes = lambdify(free, sp.Array([image.diff(u) for image, u in zip(images, free, strict=True)]))
        self._score = law.compiled(sp.Array(list(family.from_user(model.score()))))
        self._fisher = law.compiled(family.from_user(model.fisher()))

    def score(self, x: np.ndarray, point: np.ndarray) -> np.ndarray:
        return self._score(x, *self.values(*point)) * self._slopes(*point)

    def metric(self, point: np.ndarray) -> np.ndarray:
        slopes, diagonal = self._slopes(*point), np.arange(len(point))
        metric = self._fisher(0, *self.values(*point)) * slopes[..., :, None] * slopes[..., None, :]
        metric[..., diagonal, diagonal] = np.maximum(metric[..., diagonal, diagonal], self._floors)
        return metric

    @cached_property
    def mean(self) -> Compiled | None:
        """The mean, if every member of the family has one."""
        mean = self.law.exact_expectation(self.law.x)
        return None if mean.has(sp.nan, sp.oo, -sp.oo, sp.Piecewise) else self.law.compiled(mean)


def _link(span: Range, free: sp.Symbol, value: sp.Symbol) -> tuple[sp.Expr, sp.Expr]:
    """Return the parameter in terms of a coordinate on the whole line, and the inverse."""
    low, high, _ = span
    if low.is_finite and high.is_finite:
        return low + (high - low) * expit(free), sp.log((value - low) / (high - value))
    if low.is_finite:
        return low + sp.exp(free), sp.log(value - low)
    return (high - sp.exp(-free), -sp.log(high - value)) if high.is_finite else (free, value)


class _Predicted:
    """The laws that NGBoost predicts for some rows. The methods have the names that its own distributions use."""

    geometry: _Geometry
    _params: np.ndarray

    @property
    def params(self) -> dict[str, np.ndarray]:
        return dict(zip(self.geometry.law.names, self._values, strict=True))

    @cached_property
    def _values(self) -> list[np.ndarray]:
        return self.geometry.values(*self._params)

    @classmethod
    def fit(cls, Y: np.ndarray) -> np.ndarray:
        law = cls.geometry.law
        estimate = fit(law.model, np.ravel(Y)).estimate
        return np.array(cls.geometry.coordinates(*[estimate[name] for name in law.names]))

    def logpdf(self, Y: Any) -> np.ndarray:
        return self.geometry.law.log_density(np.asarray(Y, float), self._values)

    def cdf(self, Y: Any) -> np.ndarray:
        return np.exp(self.geometry.law.log_tail(np.asarray(Y, float), self._values, upper=False))

    def ppf(self, probability: Any) -> np.ndarray:
        return self.geometry.law.quantile(probability, self._values)

    def mean(self) -> np.ndarray:
        return self.geometry.law.expectation(self.geometry.law.x, self._values)

    def median(self) -> np.ndarray:
        return self.ppf(0.5)

    def predict(self) -> np.ndarray:
        return self.median() if self.geometry.mean is None else self.geometry.mean(0, *self._values)

    def sample(self, m: int, rng: Any = None) -> np.ndarray:
        return self.geometry.law.sample((m, *self._params.shape[1:]), self._values, np.random.default_rng(rng))


@lru_cache(maxsize=32)
def _distribution(model: Model) -> type:
    distributions, scores = (import_extra(f"ngboost.{name}", "ngboost") for name in ("distns", "scores"))
    geometry = _Geometry(model)

    class ExactLogScore(scores.LogScore):  # type: ignore[name-defined]
        def score(self, Y: np.ndarray) -> np.ndarray:
            return -self.logpdf(Y)

        def d_score(self, Y: np.ndarray) -> np.ndarray:
            return -geometry.score(Y, self._params)

        def metric(self) -> np.ndarray:
            return geometry.metric(self._params)

    members = {"geometry": geometry, "n_params": len(model.params), "scores": [ExactLogScore]}
    bases = _Predicted, distributions.RegressionDistn
    return OfModel("SymgeoDistribution", bases, {**members, "_recipe": (_distribution, (model,))})
