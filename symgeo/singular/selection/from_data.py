"""From data and a builder to a choice: fit each model, prove the coefficients, and apply singular BIC."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

import sympy as sp
from numpy.typing import ArrayLike

from symgeo.algebra.balls import Balls
from symgeo.algebra.flint_precision import precision
from symgeo.display import Row
from symgeo.errors import SymgeoError
from symgeo.estimation.batch.fit import fit
from symgeo.estimation.batch.result import Fit
from symgeo.families.family import Family
from symgeo.families.probing import sample_points
from symgeo.model import Model, family_of
from symgeo.reading.types import DataLike
from symgeo.runtime.deadline import read_timeout
from symgeo.simplify.domain import Point
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.coefficient import resolve_model
from symgeo.singular.from_model.fibre.mixtures import as_mixture
from symgeo.singular.from_model.result import Scope, read_scope
from symgeo.singular.selection.criterion import (
    MAX_MODELS,
    Order,
    SingularBIC,
    read_log_prior,
    read_submodels,
    resolved,
    scored,
    warn_if_undecided,
)
from symgeo.singular.selection.energy import read_size

Size = TypeVar("Size")

_CHECKED_VALUES = 8


@dataclass(frozen=True, repr=False)
class Selection(SingularBIC):
    """The result of `select_model`: singular BIC, with what was compared.

    Attributes
    ----------
    choice
        The size that singular BIC picks, or None if bounds leave that open. `best` is its index.
    sizes : tuple
    fits : tuple of Fit
    """

    sizes: tuple[Any, ...]
    fits: tuple[Fit, ...] = field(compare=False)

    @property
    def choice(self) -> Any:
        return None if self.best is None else self.sizes[self.best]

    def _name(self, index: int) -> Any:
        return self.sizes[index]

    def _rows(self) -> Sequence[Row]:
        return [Row("sizes", list(self.sizes)), *super()._rows()]


def select_model(
    builder: Callable[[Size], Model],
    sizes: Iterable[Size],
    data: DataLike,
    *,
    weights: ArrayLike | str | None = None,
    order: Order | None = None,
    scope: Scope = "global",
    prior: ArrayLike | None = None,
    timeout: float | None = 20,
) -> Selection:
    """Choose the number of components, classes, factors or units, or a rank, by singular BIC.

    Parameters
    ----------
    builder : function from a size to a Model
        A larger model must keep the names of a smaller one's parameters, and give its laws when the new parameters, or
        in a mixture the new weights, are 0. Those of `symgeo.builders` do.
    sizes : list
        The arguments for the builder, from the smallest model to the largest unless ``order`` is given.
    data, weights
        As for `fit`.
    order, scope, prior, timeout
        As for `singular_bic`. Indices refer to ``sizes``. A local value is that at which the new parameters are 0, or
        the new components are empty and lie on a true one.

    Returns
    -------
    Selection

    Examples
    --------
    >>> from symgeo.builders import mixture
    >>> poissons = lambda count: mixture("exp(-r)*r^x/x!", count, discrete=True)
    >>> result = select_model(poissons, [1, 2, 3], list(range(9)), weights=[30, 32, 19, 13, 14, 13, 11, 8, 5])
    >>> result.choice, result.coefficients[2]
    (2, ((1, 1), (7/4, 1), (5/2, 1)))
    """
    if not callable(builder) or not isinstance(sizes, Iterable) or isinstance(sizes, str):
        raise SymgeoError("Give a builder and a list of sizes, such as lambda k: mixture(density, k) and [1, 2, 3].")
    if not (sizes := tuple(itertools.islice(sizes, MAX_MODELS + 1))):
        raise SymgeoError("The list of sizes is empty. Give at least one.")
    within, log_prior = read_submodels(order, len(sizes)), read_log_prior(prior, len(sizes))
    scope, seconds, models = read_scope(scope), read_timeout(timeout), list(map(builder, sizes))
    if not all(isinstance(model, Model) for model in models):
        raise SymgeoError("The builder must return a Model. For a rank, use builders.reduced_rank_regression.")
    points = {(i, j): _embedded(models[j], models[i], sizes[j], sizes[i]) for i, row in enumerate(within) for j in row}
    fits = tuple(fit(model, data, unique=False, weights=weights) for model in models)
    n = float(read_size(fits[0].n))
    table = _at_generic_truths(models, points, within, scope, seconds)
    # A model holds its submodels, so its supremum is at least theirs.
    result = scored([max(fits[j].log_likelihood for j in row) for row in within], n, table, log_prior)
    selection = Selection(**{f.name: getattr(result, f.name) for f in fields(result)}, sizes=sizes, fits=fits)
    warn_if_undecided(selection)
    return selection


def _at_generic_truths(
    models: list[Model], points: dict[tuple[int, int], Any], within: list[list[int]], scope: Scope, seconds: float
) -> list[dict[int, LearningCoefficient]]:
    """Resolve each model at each truth, with two facts that hold for almost all laws of a model of dimension d.

    By Sard's theorem the Fisher matrix has rank d on their whole fibre, so the model's own coefficient is d/2. That of
    a larger model is no less, since of order e**-d balls of radius e around such laws are disjoint.
    """

    def entry(i: int, j: int) -> Any:
        if i == j and scope == "global":
            own = resolve_model(family_of(models[i]), points[i, i], timeout=seconds)
            if own.interrupted:
                raise KeyboardInterrupt
            if own.multiplicity == 1 and 2 * own.bounds[0] == own.fisher_rank:
                return tuple(own)
        return models[i], points[i, j]

    table = resolved(entry, within, scope, seconds)
    for row in table:
        for j, found in row.items():
            if not found.exact and found.bounds[0] < (floor := table[j][j].bounds[0]) <= found.bounds[1]:
                row[j] = replace(found, bounds=(floor, found.bounds[1]))
    return table


def _embedded(small: Model, large: Model, small_size: Any, large_size: Any) -> dict[str, sp.Expr]:
    """Return a point of the larger model that gives the law of the smaller at an arbitrary rational point."""
    inner, outer = family_of(small), family_of(large)
    truth = inner.domain.sample(0) or {}
    named = {w.name: truth[w] for w in inner.params if w in truth}
    for point in _completions({w: named[w.name] for w in outer.params if w.name in named}, outer):
        if outer.domain.violation(point, closed=True) is None and _agree(inner, truth, outer, point):
            return {w.name: value for w, value in point.items()}
    raise SymgeoError(
        f"Cannot find the model of size {small_size!r} within that of size {large_size!r}. List the sizes from the "
        "smallest, or give order=. For other nestings, call singular_bic with points of your own."
    )


def _completions(known: Point, family: Family) -> Iterator[Point]:
    if (mixture := as_mixture(family.density, family)) is not None:
        point = (family.domain.sample(0) or {}) | dict.fromkeys(mixture.weights, sp.S.Zero) | known
        if new := [w for w in mixture.weights if w not in known]:
            point[new[0]] = mixture.shares[-1].xreplace(point)
        if measure := mixture.measure(point):
            yield point | mixture.with_spares(measure, empty=True)
    yield dict.fromkeys(family.params, sp.S.Zero) | known


def _agree(inner: Family, truth: Point, outer: Family, point: Point) -> bool:
    """Check at a few values of x that the models are nested as the caller says."""
    if [x.name for x in inner.variables] != [x.name for x in outer.variables]:
        return False
    covariates = {t.name: value for t, value in truth.items() if t in inner.constants}
    point = point | {t: covariates.get(t.name, sp.S.One) for t in outer.constants}
    with precision():
        gaps = (
            Balls(truth | sample)(inner.density)
            - Balls(point | dict(zip(outer.variables, sample.values(), strict=True)))(outer.density)
            for sample in sample_points({x: s.replaced(truth) for x, s in inner.space.items()}, _CHECKED_VALUES)
        )
        return all(gap.is_finite() and gap.contains(0) for gap in gaps)
