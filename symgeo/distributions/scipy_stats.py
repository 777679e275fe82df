"""`scipy_distribution`."""

from collections.abc import Callable
from functools import lru_cache, partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import stats

from symgeo.distributions.model_law import ModelLaw, OfModel
from symgeo.errors import SymgeoError
from symgeo.model import Model
from symgeo.reading.types import ExprLike

# SciPy passes parameters by name beside arguments of its own, and makes them attributes.
_TAKEN = frozenset({"x", "y", "self", "order", "method", "methods", "tol", "rng", "shape", "full_shape", "kind"})
_ATTRIBUTES = frozenset(dir(stats.Normal)) & frozenset(dir(stats.Uniform))


def scipy_distribution(model: Model | ExprLike) -> type:
    """Return a model of one variable as a class of ``scipy.stats`` random variables.

    Parameters
    ----------
    model : Model or density

    Returns
    -------
    type
        It takes each parameter and constant by name, as a number or an array. Its instances have ``pdf``, ``cdf``,
        ``icdf``, ``sample``, ``mean`` and the other methods of ``scipy.stats.Normal``. They come from symgeo's closed
        forms, or from its quadrature. A moment that does not exist is nan or infinite.

    Examples
    --------
    >>> import symgeo
    >>> Weibull = symgeo.scipy_distribution("k/s*(x/s)^(k - 1)*exp(-(x/s)^k)")
    >>> X = Weibull(k=2, s=3)
    >>> print(X.cdf(3).round(6), X.icdf(0.5).round(6), X.sample(5, rng=0).shape)
    0.632121 2.497664 (5,)
    """
    return _distribution(model if isinstance(model, Model) else Model(model))


@lru_cache(maxsize=32)
def _distribution(model: Model) -> type:
    law = ModelLaw(model)
    if taken := sorted((_TAKEN | _ATTRIBUTES).intersection(law.names)):
        raise SymgeoError(f"SciPy keeps the name {taken[0]} for itself. Give that symbol of the density another.")

    if not law.names:
        raise SymgeoError("SciPy needs a law with a parameter. Write one of the density's numbers as a symbol.")

    def by_name(function: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *args, **named: function(*args, [named[name] for name in law.names])

    formulas = _formulas(law)
    ranges = {symbol.name: _range(law, symbol) for symbol in law.symbols}
    ends = by_name(lambda values: law.ends(values)[0]), by_name(lambda values: law.ends(values)[1])
    base = _discrete(ranges, ends) if law.is_discrete else _continuous(ranges, ends, by_name(formulas["pdf"]))
    methods = {f"_{name}_formula": staticmethod(by_name(formula)) for name, formula in formulas.items()}

    def sample(_: Any, full_shape: tuple[int, ...], *, rng: np.random.Generator, **named: Any) -> np.ndarray:
        return by_name(lambda values: law.sample(full_shape, values, rng))(**named)

    def reduce(variable: Any) -> tuple[Any, ...]:
        return partial(
            variable.__class__, tol=variable.tol, **{name: getattr(variable, name) for name in law.names}
        ), ()

    members = {"_sample_formula": sample, "__reduce__": reduce, "_recipe": (_distribution, (model,))}
    return OfModel("SymgeoDistribution", (base,), methods | members)


def _formulas(law: ModelLaw) -> dict[str, Callable[..., Any]]:
    """Give SciPy everything that it would otherwise integrate itself, since it can miss a narrow peak."""
    density = "pmf" if law.is_discrete else "pdf"
    return {
        f"log{density}": law.log_density,
        density: lambda x, values: np.exp(law.log_density(x, values)),
        "logcdf": lambda x, values: law.log_tail(x, values, upper=False),
        "logccdf": lambda x, values: law.log_tail(x, values, upper=True),
        "cdf": lambda x, values: np.exp(law.log_tail(x, values, upper=False)),
        "ccdf": lambda x, values: np.exp(law.log_tail(x, values, upper=True)),
        "logcdf2": law.log_between,
        "icdf": law.quantile,
        "iccdf": lambda probability, values: law.quantile(probability, values, upper=True),
        "entropy": lambda values: law.expectation(-law.family.log_density, values),
        "moment_raw": lambda order, values: law.expectation(law.x ** int(order), values),
        "moment_central": lambda order, values: law.central_moment(int(order), values),
    }


def _range(law: ModelLaw, symbol: Any) -> dict[str, Any]:
    """An end that depends on other symbols is left to `Law`."""
    low, high, integer = law.family.domain[symbol]
    ends = float(low) if low.is_number else -np.inf, float(high) if high.is_number else np.inf
    return {"endpoints": ends, "inclusive": (integer, integer)}


def _continuous(ranges: dict[str, Any], ends: Any, density: Callable[..., Any]) -> type:
    support = {"endpoints": ends, "inclusive": (True, True)}
    description = {"__make_distribution_version__": "1.16.0", "parameters": ranges, "support": support}
    return stats.make_distribution(type("SymgeoDistribution", (), {**description, "pdf": staticmethod(density)})())


def _discrete(ranges: dict[str, Any], ends: Any) -> type:
    """``make_distribution`` takes a discrete law only in the form of SciPy's older classes."""

    class Description(stats.rv_discrete):
        def _shape_info(self) -> list[SimpleNamespace]:
            return [SimpleNamespace(name=name, **span) for name, span in ranges.items()]

        def _get_support(self, *_: Any, **named: Any) -> tuple[Any, Any]:
            return ends[0](**named), ends[1](**named)

    return stats.make_distribution(Description(name="SymgeoDistribution"))
