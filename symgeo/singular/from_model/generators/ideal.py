"""Generators of a model's ideal: the one that the differences p(x, w) - p(x, w0) generate, as x ranges over all values.

Each step replaces a function of x and w by simpler ones with the same ideal, until none depends on x.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import sympy as sp

from symgeo.singular.from_model.cells import MAX_OUTCOMES, Cell, cut, outcomes
from symgeo.singular.from_model.generators.exponentials import deciding_derivatives
from symgeo.singular.from_model.generators.gaussian import mean_and_covariance
from symgeo.singular.from_model.generators.immersion import identified_params, regular_contents, stripped
from symgeo.singular.from_model.generators.inner_expressions import depends, folded
from symgeo.singular.from_model.generators.log_linear import walsh_generators
from symgeo.singular.from_model.generators.moments import MomentKey, Truncation, truncate
from symgeo.singular.from_model.generators.nakayama import sufficient_forms
from symgeo.singular.from_model.generators.terms import decompose
from symgeo.singular.from_model.true_point import TruePoint

_ORDERS = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 14, 16, 20, 26, 32, 48)
_MAX_COEFFICIENTS = 500
_IMPATIENT_ORDER = 3
_FEW_VALUES = 8
_LISTING = "A variable with finitely many values gives one function for each."


class Task(NamedTuple):
    """A function whose ideal is part of the model's, and its series as far as they have been taken."""

    function: sp.Expr
    truth: TruePoint
    truncations: list[Truncation]
    is_density: bool = False


@dataclass
class Ideal:
    """The model's ideal is the sum of that of ``generators`` and those of the ``pending`` functions, at all times."""

    pending: list[Task]
    generators: list[sp.Expr] = field(default_factory=list)
    steps: list[str] = field(default_factory=list)
    is_normal: bool = False

    def record(self, step: str) -> None:
        if step not in self.steps:
            self.steps.append(step)


def complete(ideal: Ideal) -> None:
    """Work through the pending functions. Those that resist stay pending."""
    density, truth, _, is_density = ideal.pending[0]
    if is_density and (moments := mean_and_covariance(density, truth)) is not None:
        ideal.record("A normal law is a regular function of its mean and covariance.")
        ideal.pending, ideal.is_normal = [Task(entry, truth, []) for entry in moments], True
    elif is_density:
        ideal.pending = [Task(folded(density), truth, [], is_density)]
    seen, resisting = set(), 0
    while resisting < len(ideal.pending):
        task = ideal.pending[resisting]
        key = task.function, task.truth.variables, task.truth.supports
        parts = [] if key in seen else _simpler(task, ideal)
        seen.add(key)
        if parts is None:
            resisting += 1
        else:
            ideal.pending[resisting : resisting + 1] = [Task(function, truth, []) for function, truth in parts]


def _simpler(task: Task, ideal: Ideal) -> list[Cell] | None:
    function, truth = task.function, task.truth
    if not depends(function, truth.params):
        return []
    function = stripped(function, truth)
    if not depends(function, truth.variables):
        if (generator := truth.change(function)) not in ideal.generators:
            ideal.generators.append(generator)
        return []
    normalised = task.is_density and function == task.function
    parts = _outcomes(function, truth, _FEW_VALUES)
    if (task.is_density or not parts) and (params := identified_params(function, truth, normalised=normalised)):
        ideal.record("Parameters in which the derivatives are linearly independent functions of x are generators.")
        return [(w, truth) for w in params]
    if normalised and (walsh := walsh_generators(function, truth)) is not None:
        ideal.record("The Walsh coefficients of the ratios of the probabilities have the same ideal.")
        ideal.generators += walsh
        return []
    if parts:
        ideal.record(_LISTING)
        return parts
    if (pieces := cut(function, truth)) is not None:
        ideal.record(
            "The support is cut where the formula has a kink or a zero, which gives one function for each part."
        )
        return pieces
    if (contents := regular_contents(function, truth, normalised=normalised)) is not None:
        ideal.record("A regular function of inner expressions, such as a regression's mean, has their ideal.")
        return [(content, truth) for content in contents]
    derivatives = deciding_derivatives(function, truth)
    if _expand(function, task, ideal, impatient=derivatives is not None):
        return []
    if derivatives is not None:
        ideal.record("A linear differential equation in x shows that finitely many derivatives at x = 0 decide.")
        return [(derivative, truth) for derivative in derivatives()]
    if parts := _outcomes(function, truth, MAX_OUTCOMES):
        ideal.record(_LISTING)
    return parts


def _outcomes(function: sp.Expr, truth: TruePoint, limit: int) -> list[Cell] | None:
    """Go through the values of the first variable that has at most ``limit``, unless all together have too many."""
    counts = {x: len(values) for x, support in truth.space.items() if function.has(x) and (values := support.values())}
    x = next((x for x, count in counts.items() if count <= limit), None)
    return None if x is None or math.prod(counts.values()) > MAX_OUTCOMES else outcomes(function, truth, (x,))


def _expand(function: sp.Expr, task: Task, ideal: Ideal, *, impatient: bool) -> bool:
    """Raise the order of the series until it is proved to decide the ideal. Return whether it does.

    With another way in hand, an ``impatient`` call gives up on relations that spoil Prony's argument.
    """
    decomposition = decompose(function, task.truth)
    for order in _ORDERS:
        size = sum(math.comb(order + len(cluster.slots), order) for cluster in decomposition.clusters)
        if (order > 1 and size > _MAX_COEFFICIENTS) or (
            truncation := truncate(decomposition, order, task.truth)
        ) is None:
            break
        task.truncations.append(truncation)
        if impatient and order > _IMPATIENT_ORDER and truncation.is_entangled:
            break
        if (generators := _sufficient(truncation, task.truth, ideal)) is not None:
            ideal.generators += generators
            return True
    return False


def _sufficient(truncation: Truncation, truth: TruePoint, ideal: Ideal) -> list[sp.Expr] | None:
    clusters = truncation.decomposition.clusters
    dominating = [truncation.dominating_degree(source, truth) for source in range(len(clusters))]
    ends = [degree or truncation.prony_degree(source) for source, degree in enumerate(dominating)]
    unsettled = [source for source, end in enumerate(ends) if end is None]
    if any(all(truncation.whole_degrees(source).values()) for source in unsettled):
        return None
    forms = sufficient_forms(truncation, unsettled, truth) if unsettled else truncation.forms
    if forms is None and len(unsettled) < len(clusters):  # relations may tie the settled clusters to the others
        unsettled, ends, dominating = list(range(len(clusters))), [None] * len(clusters), [None] * len(clusters)
        forms = sufficient_forms(truncation, unsettled, truth)
    if forms is None:
        return None
    ideal.record("The coefficients along functions of x that are proved linearly independent lie in the ideal.")
    if any(dominating):
        ideal.record("Where units that are alike have weights of one sign, their spread bounds their higher moments.")
    if any(end and not degree for end, degree in zip(ends, dominating, strict=True)):
        ideal.record("By Prony's argument, H units that are alike need the moments of H degrees only.")
    if unsettled:
        ideal.record(f"By Nakayama's lemma, the terms past order {truncation.order} add nothing.")

    def is_implied(column: MomentKey) -> bool:
        return column.degree > 0 and (
            column.degree > (ends[column.source] or math.inf) or column.degree == dominating[column.source]
        )

    spreads = [cluster.spread(degree, truth) for cluster, degree in zip(clusters, dominating, strict=True) if degree]
    return [truncation.generator(form) for form in forms if not all(map(is_implied, form))] + spreads
