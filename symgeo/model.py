"""The public front of a statistical model."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack

import sympy as sp

from symgeo.algebra.mpmath_precision import keeping_precision
from symgeo.display import Displayed, Row
from symgeo.errors import SymgeoError
from symgeo.families.building import as_declared, build
from symgeo.families.declarations import read_draft
from symgeo.families.designs import read_design
from symgeo.families.family import Family
from symgeo.families.sources import LogDensity
from symgeo.families.transformations import reparametrised, with_values
from symgeo.geometry import divergences, frenet_curvatures, functionals, tensors
from symgeo.geometry.design import Experiment, RowTensor, by_formula, row_fisher
from symgeo.geometry.frenet_curvatures import Curvatures
from symgeo.geometry.moments import Geometry
from symgeo.integration.conditions import as_relation
from symgeo.reading.types import (
    ConstraintsLike,
    DensityLike,
    DesignLike,
    DomainLike,
    ExprLike,
    ModelOptions,
    PointLike,
    SubstitutionLike,
    SupportLike,
    SymbolsLike,
)
from symgeo.runtime.deadline import Deadline, OutOfTime, call_with_limit
from symgeo.simplify.domain import Point

if TYPE_CHECKING:
    from symgeo.geometry.surface import Geodesic
    from symgeo.singular.charts.standard_form import StandardForm
    from symgeo.singular.from_model.result import ModelCoefficient

T = TypeVar("T")

_SECONDS = 120


@keeping_precision()
def _limited(function: Callable[..., T], *args: Any) -> T:
    deadline = Deadline(_SECONDS)
    try:
        return call_with_limit(_SECONDS, function, *args)
    except OutOfTime:
        if not deadline.expired:
            raise
        raise OutOfTime(
            f"This took over {_SECONDS} s. State support= and domain=, give values with at= or fix(), or ask about "
            "fewer parameters with params=, which takes the others as known."
        ) from None
    except RecursionError:
        raise SymgeoError("The formula nests too deeply to work with. Flatten it.") from None


class Model(Displayed):
    """A family of densities ``q(x; theta)``. Below, ``l`` is ``log q`` and its subscripts are derivatives.

    Each method that takes ``at={name: value}`` stays symbolic without it. An expectation with no closed form stays an
    ``Integral`` or a ``Sum``, which ``at`` evaluates to 15 digits. A result that holds on only part of the domain is a
    ``Piecewise``. Results use the symbols that the density came with. With covariates they are those of one row,
    unless ``design`` gives the covariates of all rows, as a frame, a dictionary of columns or an array.

    Parameters
    ----------
    density : str, Expr, list, dict or sympy.stats variable
        A formula, or the probabilities of the outcomes 0, 1, ..., or ``{outcome: probability}``.
    x : name, Symbol or a list of them, default "x"
    params : name, Symbol or a list of them, optional
        By default every other symbol that is not an integer, sorted by name. The rest stay as constants.
    support : (lo, hi), SymPy set, or a list with one for each variable, optional
        By default the one usual support that gives mass 1. ``"simplex"`` is for a vector of proportions.
    discrete : bool or list of bool
        Sum over the integers of the support, ends included.
    domain : dict, optional
        ``{name: (lo, hi) or SymPy set}``. An array may also be a ``"covariance"`` or a ``"simplex"``.
        A range that is left out is inferred.
    constraints : inequalities among the parameters, such as ``"p + q < 1"``
    covariates : name, Symbol or a list of them, optional
        The inputs of a regression. They need no law, and are any real numbers unless ``domain`` has them.
    normalise : bool
        Divide a kernel by its mass. Otherwise a mass other than 1 is an error.

    Examples
    --------
    >>> import symgeo
    >>> m = symgeo.Model("exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))")
    >>> m.fisher(), m.scalar_curvature()
    (Matrix([
    [s**(-2),      0],
    [      0, 2/s**2]]), -1)
    """

    _family: Family

    def __init__(
        self,
        density: DensityLike | LogDensity,
        x: SymbolsLike | None = None,
        params: SymbolsLike | None = None,
        *,
        support: SupportLike | None = None,
        discrete: bool | Sequence[bool] = False,
        domain: DomainLike | None = None,
        constraints: ConstraintsLike = (),
        covariates: SymbolsLike | None = None,
        normalise: bool = False,
    ) -> None:
        if not isinstance(normalise, bool):
            raise SymgeoError("normalise must be True or False.")
        draft = _limited(read_draft, density, x, params, support, discrete, domain, constraints, covariates)
        self._family = _limited(partial(build, draft, normalise=normalise))

    @classmethod
    def from_log_density(
        cls,
        log_density: ExprLike,
        x: SymbolsLike | None = None,
        params: SymbolsLike | None = None,
        **options: Unpack[ModelOptions],
    ) -> "Model":
        """Build a model from ``log q``.

        Parameters
        ----------
        log_density : str or Expr
        x, params, **options
            As for `Model`.

        Examples
        --------
        >>> Model.from_log_density("log(t) - t*x").density
        t*exp(-t*x)
        """
        return cls(LogDensity(log_density), x, params, **options)

    @property
    def density(self) -> sp.Expr:
        """The density on its support."""
        return self._family.shown([self._family.density])[0]

    @property
    def x(self) -> tuple[sp.Symbol, ...]:
        """The observed variables."""
        return self._family.shown(self._family.variables)

    @property
    def params(self) -> tuple[sp.Symbol, ...]:
        """The parameters, in the order of every index."""
        return self._family.shown(self._family.params)

    @property
    def constants(self) -> tuple[sp.Symbol, ...]:
        """The symbols that are neither observed, nor parameters, nor covariates."""
        return self._family.shown(s for s in self._family.constants if s not in self._family.covariates)

    @property
    def covariates(self) -> tuple[sp.Symbol, ...]:
        """The inputs that the density is conditional on."""
        return self._family.shown(self._family.covariates)

    @property
    def support(self) -> tuple[sp.Set, ...]:
        """The set of values of each observed variable."""
        return tuple(self._family.user_supports().values())

    @property
    def discrete(self) -> tuple[bool, ...]:
        """Whether each observed variable is summed over."""
        return tuple(support.discrete for support in self._family.supports)

    @property
    def domain(self) -> dict[sp.Symbol, sp.Set]:
        """The set of values of each parameter and constant."""
        return {self._restored(symbol): self._restored(span) for symbol, span in self._family.user_domain().items()}

    @property
    def constraints(self) -> tuple[sp.Basic, ...]:
        """The inequalities that hold beside `domain`."""
        return tuple(map(as_relation, self._family.shown(self._family.domain.positive)))

    def score(self) -> sp.Matrix:
        """Return the column of first derivatives ``l_i``.

        Examples
        --------
        >>> Model("t*exp(-t*x)").score()
        Matrix([[-x + 1/t]])
        """
        self._geometry.check([((i,),) for i in range(self._size)], {})
        return sp.Matrix(
            self._family.shown(frenet_curvatures.short_derivative(self._geometry, (i,)) for i in range(self._size))
        )

    def expect(self, expr: ExprLike, at: PointLike | None = None) -> sp.Expr:
        """Return ``E[expr]``.

        Parameters
        ----------
        expr : str or Expr
            It may bring new symbols, as ``exp(t*x)`` does. A condition gives its probability.
        at
            See `Model`.

        Examples
        --------
        >>> Model("t*exp(-t*x)").expect("x > 1")
        exp(-t)
        """
        return self._restored(_limited(functionals.expect, self._geometry, expr, at))

    def entropy(self, at: PointLike | None = None) -> sp.Expr:
        """Return ``-E[l]`` in nats.

        Parameters
        ----------
        at
            See `Model`.

        Examples
        --------
        >>> Model("t*exp(-t*x)").entropy()
        1 - log(t)
        """
        return self._restored(_limited(functionals.entropy, self._geometry, at))

    def kl(self, truth: "Model | PointLike", at: PointLike | None = None) -> sp.Expr:
        """Return ``E_truth[log(truth/model)]``, which is ``oo`` if it diverges or the model misses part of the truth.

        Parameters
        ----------
        truth : dict or Model
            ``{name: value or symbol}``, or a model whose symbols are matched with this one's by name.
        at
            See `Model`.

        Examples
        --------
        >>> Model("t*exp(-t*x)").kl({"t": 1})
        t - log(t) - 1
        """
        if isinstance(truth, Model):
            pair = divergences.pair_with_family(self._family, truth._family)
        else:
            pair = divergences.pair_with_values(self._family, truth)
        return self._restored(
            _limited(divergences.kl, pair, {} if at is None else pair.truth.read_point(at, partial=True))
        )

    def curvatures(self, at: PointLike | None = None) -> Curvatures:
        """Return the Frenet curvatures of a model with one parameter.

        Parameters
        ----------
        at
            See `Model`.

        Examples
        --------
        >>> Model("t*exp(-t*x)").curvatures().kappa1_sq
        t**(-2)
        """
        return _limited(frenet_curvatures.curvatures, self._geometry, self._point(at))

    def fisher(self, at: PointLike | None = None, *, design: DesignLike | None = None) -> sp.Matrix:
        """Return the ``(d, d)`` matrix ``g_ij = E[l_i l_j]``.

        Parameters
        ----------
        at, design
            See `Model`.

        Examples
        --------
        >>> Model("t*exp(-t*x)").fisher(at={"t": 2})
        Matrix([[1/4]])
        """
        return sp.Matrix(self._size, self._size, self._tensor(row_fisher, at, design, Experiment.fisher))

    def amari_chentsov(self, at: PointLike | None = None, *, design: DesignLike | None = None) -> sp.Array:
        """Return the ``(d, d, d)`` array ``T[i, j, k] = E[l_i l_j l_k]``.

        Parameters
        ----------
        at, design
            See `Model`.

        Examples
        --------
        >>> Model("t*exp(-t*x)").amari_chentsov()
        [[[-2/t**3]]]
        """
        return sp.Array(self._tensor(by_formula(tensors.amari_chentsov), at, design), (self._size,) * 3)

    def connection(
        self, alpha: ExprLike = 0, at: PointLike | None = None, *, design: DesignLike | None = None
    ) -> sp.Array:
        """Return the ``(d, d, d)`` array ``[i, j, k] = E[(l_ij + (1 - alpha)/2 l_i l_j) l_k]``, of the first kind.

        Parameters
        ----------
        alpha : number or symbol
            1 gives the exponential connection, -1 the mixture connection, and 0 that of Levi-Civita.
        at, design
            See `Model`.

        Examples
        --------
        >>> Model("t*exp(-t*x)").connection(-1)
        [[[-2/t**3]]]
        """
        return sp.Array(
            self._tensor(lambda geometry, point: functionals.connection(geometry, alpha, point), at, design),
            (self._size,) * 3,
        )

    def scalar_curvature(self, at: PointLike | None = None, *, design: DesignLike | None = None) -> sp.Expr:
        """Return the scalar curvature of the Fisher metric.

        Parameters
        ----------
        at, design
            See `Model`.

        Examples
        --------
        >>> Model("exp(-(x - mu)^2/(2*s^2))/(s*sqrt(2*pi))").scalar_curvature()
        -1
        """
        return self._tensor(by_formula(tensors.scalar_curvature), at, design, Experiment.scalar_curvature)[0]

    def efron_curvature(self, at: PointLike | None = None, *, design: DesignLike | None = None) -> sp.Expr:
        """Return ``gamma**2 = g^ik g^jl E[h_ij h_kl]``, with ``h_ij`` the residual of ``l_ij`` on 1 and the scores.

        Parameters
        ----------
        at, design
            See `Model`.

        Examples
        --------
        >>> Model("t*exp(-t*x)").efron_curvature()  # as in every full exponential family
        0
        """
        return self._tensor(by_formula(tensors.efron_curvature), at, design, Experiment.efron_curvature)[0]

    def bias(self, at: PointLike | None = None, *, design: DesignLike | None = None) -> sp.Matrix:
        """Return Cox and Snell's column ``b``, with ``E[mle] - theta = b/n + O(1/n**2)``, or ``b`` for a design.

        Parameters
        ----------
        at, design
            See `Model`.

        Examples
        --------
        >>> Model("t*exp(-t*x)").bias()
        Matrix([[t]])
        """
        return sp.Matrix(self._tensor(by_formula(tensors.bias), at, design, Experiment.bias))

    def jeffreys_prior(self, at: PointLike | None = None, *, design: DesignLike | None = None) -> sp.Expr:
        """Return ``sqrt(det g)``, not normalised.

        Parameters
        ----------
        at, design
            See `Model`.

        Examples
        --------
        >>> Model("t*exp(-t*x)").jeffreys_prior()
        1/t
        """
        return self._tensor(by_formula(tensors.jeffreys_prior), at, design, Experiment.jeffreys_prior)[0]

    def natural_gradient(self, objective: ExprLike | None = None, at: PointLike | None = None) -> sp.Matrix:
        """Return the column ``g**-1 * grad(objective)``.

        Parameters
        ----------
        objective : str or Expr, optional
            By default the log-density.
        at
            See `Model`.

        Examples
        --------
        >>> Model("t*exp(-t*x)").natural_gradient("log(t)")
        Matrix([[t]])
        """
        return self._restored(sp.Matrix(_limited(functionals.natural_gradient, self._regular(), objective, at)))

    def geodesic(
        self, start: PointLike, end: PointLike | None = None, *, velocity: PointLike | None = None, count: int = 51
    ) -> "Geodesic":
        """Return the geodesic from ``start`` to ``end``, or with a starting ``velocity``, for times from 0 to 1.

        The result has ``times``, ``points`` of shape ``(count, d)``, and ``length``.

        Parameters
        ----------
        start, end, velocity : dict or list
            Give ``end`` or ``velocity``. ``start`` also sets the constants.
        count : int
            The number of times.

        Examples
        --------
        >>> round(Model("t*exp(-t*x)").geodesic([1], [2]).length, 4)
        0.6931
        """
        from symgeo.geometry.geodesics import geodesic

        return _limited(geodesic, self._regular(), start, end, velocity, count)

    def distance(self, start: PointLike, end: PointLike) -> float:
        """Return the Fisher-Rao distance, as the length of `geodesic`, to about eight digits.

        Parameters
        ----------
        start, end
            As for `geodesic`.

        Examples
        --------
        >>> round(Model("t*exp(-t*x)").distance([1], [2]), 4)  # log(2)
        0.6931
        """
        return self.geodesic(start, end, count=2).length

    def fix(self, values: PointLike | None = None, /, **named: ExprLike) -> "Model":
        """Return the model with some symbols replaced by numbers.

        Parameters
        ----------
        values : dict, optional
            ``{name: number}``.
        **named
            The same, as keywords.

        Examples
        --------
        >>> Model("t*exp(-t*x)").fix(t=2).density
        2*exp(-2*x)
        """
        return model_of(with_values(self._family, self._point(values) | self._point(named)))

    def reparametrise(
        self, formulas: SubstitutionLike, params: SymbolsLike | None = None, *, domain: DomainLike | None = None
    ) -> "Model":
        """Return the model in new parameters.

        Parameters
        ----------
        formulas : dict
            A formula for each old parameter that changes. ``"log"`` and ``"logit"`` map its range to the real line,
            under a name such as ``log_s``.
        params, domain : optional
            Of the new parameters, as for `Model`.

        Examples
        --------
        >>> Model("t*exp(-t*x)").reparametrise({"t": "exp(r)"}).fisher()
        Matrix([[1]])
        """
        return model_of(_limited(reparametrised, self._family, formulas, params, domain))

    def learning_coefficient(
        self,
        at: PointLike,
        *,
        scope: Literal["local", "global"] = "local",
        prior: ExprLike = 1,
        timeout: float = 60,
        order: int = 4,
        progress: bool = False,
    ) -> "ModelCoefficient":
        """Return Watanabe's learning coefficient when the truth is the model at ``at``.

        Parameters
        ----------
        at : dict or list
            The true parameters, which may lie on the edge of the domain.
        scope : {"local", "global"}
            "local" is the value near ``at``. "global" is the least over all parameters that give the same law, which
            Bayesian asymptotics follow; the result's ``at`` is then a point that attains it.
        prior : formula
            The density of the prior, up to a constant. Its exponents may be symbols, as in ``w1^(alpha - 1)``.
        timeout : float
            Seconds, after which the result holds bounds.
        order : int
            Of the Taylor expansion of the divergence that the result shows.
        progress : bool
            As for `symgeo.learning_coefficient`.

        Examples
        --------
        >>> Model("exp(-(x - a*b)^2/2)/sqrt(2*pi)").learning_coefficient([0, 0]).multiplicity
        2
        """
        from symgeo.singular.coefficient.learning_coefficient import warn_if_inexact
        from symgeo.singular.from_model.coefficient import resolve_model

        result = resolve_model(
            self._family, at, scope=scope, prior=prior, timeout=timeout, order=order, progress=progress
        )
        warn_if_inexact(result)
        return result

    def standard_form(self, at: PointLike, *, prior: ExprLike = 1, timeout: float = 60) -> "StandardForm":
        """Return the charts that put the divergence from the model at ``at`` in standard form.

        Parameters
        ----------
        at, prior
            As for `learning_coefficient`.
        timeout : float
            Seconds, after which the call is refused.

        Examples
        --------
        >>> Model("t*exp(-t*x)").standard_form([1]).learning_coefficient
        1/2
        """
        from symgeo.singular.from_model.coefficient import standard_form

        return standard_form(self._family, at, prior=prior, timeout=timeout)

    @cached_property
    def _geometry(self) -> Geometry:
        return Geometry(self._family)

    @property
    def _size(self) -> int:
        return len(self._regular().family.params)

    def _regular(self) -> Geometry:
        if not self._family.params:
            raise SymgeoError("The model has no parameter, so it has no geometry. Put a symbol in the density.")
        return self._geometry

    def _point(self, at: PointLike | None) -> Point:
        return {} if at is None else _limited(partial(self._family.read_point, at, partial=True))

    def _tensor(
        self,
        of_row: RowTensor,
        at: PointLike | None,
        design: DesignLike | None = None,
        of_design: Callable[[Experiment], list[sp.Expr]] | None = None,
    ) -> list[sp.Expr]:
        """Return the entries for one row, or for a design, where by default they are summed."""

        def entries() -> list[sp.Expr]:
            point = self._point(at)
            if design is None:
                return of_row(self._regular(), point)
            experiment = Experiment(self._regular(), point, read_design(self._family, design, point))
            return experiment.total(of_row) if of_design is None else of_design(experiment)

        return list(self._restored(sp.Tuple(*_limited(entries))))

    def _restored(self, result: T) -> T:
        return self._family.layout.restore(result)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._family.key == other._family.key

    def __hash__(self) -> int:
        return hash(self._family.key)

    def __getstate__(self) -> dict[str, Family]:
        return {"_family": self._family}

    def _title(self) -> str:
        return "Model"

    def _rows(self) -> list[Row]:
        rows = [Row("density", self.density), Row("support", self._family.user_supports()), Row("params", self.params)]
        return [
            *rows,
            *([Row("covariates", self.covariates)] if self.covariates else []),
            Row("domain", self.domain),
            *([Row("constraints", self.constraints)] if self.constraints else []),
            *([Row("note", "a density on only part of this domain")] if self._family.is_loose else []),
        ]


def family_of(model: Model) -> Family:
    """Return the form of a model that the rest of the library computes with."""
    return model._family


def model_of(family: Family) -> Model:
    """Return the model of a family, with no inference and no checks."""
    model = Model.__new__(Model)
    model._family = family
    return model


def declared_model(density: DensityLike, x: SymbolsLike, params: SymbolsLike | None, **options: Any) -> Model:
    """Build a model that is normalised by construction. It needs ``support``; a range left out is the real line."""
    return model_of(as_declared(read_draft(density, x, params, **options)))


def curvatures(
    density: DensityLike,
    x: SymbolsLike | None = None,
    params: SymbolsLike | None = None,
    *,
    support: SupportLike | None = None,
    discrete: bool | Sequence[bool] = False,
    domain: DomainLike | None = None,
    at: PointLike | None = None,
    normalise: bool = False,
) -> Curvatures:
    """Derive the squared speed, curvature and torsion of a one-parameter density.

    These are the Frenet curvatures of Zhu and Rohwer. See `Curvatures`.

    Parameters
    ----------
    density, x, params, support, discrete, domain, normalise
        As for `Model`.
    at : dict, optional
        Values at which to evaluate the result.

    Examples
    --------
    >>> import symgeo
    >>> c = symgeo.curvatures("1/(pi*(1 + (x - mu)^2))")
    >>> c.kappa1_sq, c.kappa2_sq, c.kappa3_sq, c.efron_sq
    (1/2, 7/2, 20/7, 5/2)
    """
    model = Model(density, x, params, support=support, discrete=discrete, domain=domain, normalise=normalise)
    return model.curvatures(at)
