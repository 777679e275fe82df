"""Bound the least coefficient over the fibre below, and look for a point at which the local one meets that bound."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import sympy as sp

from symgeo.algebra.sizes import TooLarge
from symgeo.errors import SymgeoError
from symgeo.runtime.deadline import OutOfTime, suppress_refusal
from symgeo.simplify.domain import Point
from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.budget import Budget, T
from symgeo.singular.from_model.fibre.classes import class_bound
from symgeo.singular.from_model.fibre.equations import Equations, centred, equations_of, natural_parameters
from symgeo.singular.from_model.fibre.layers import as_layer
from symgeo.singular.from_model.fibre.mixtures import (
    Identifiability,
    Mixture,
    as_mixture,
    dirichlet_exponent,
    identifiability,
)
from symgeo.singular.from_model.fibre.networks import as_network, by_groups
from symgeo.singular.from_model.fibre.normals import normal_bounds, shared_variance_bound
from symgeo.singular.from_model.fibre.points import Fibre
from symgeo.singular.from_model.fibre.spare_components import coefficient_near
from symgeo.singular.from_model.result import ModelCoefficient, badness, of_sum, regular, strength, with_value
from symgeo.singular.from_model.true_point import ModelAtTruth

_MAX_POINTS = 10
_MAX_IN_COMPONENT = 10
_SHARE_FOR_POINT, _SHARE_FOR_ZERO_SET, _SHARE_FOR_ALGEBRA, _SHARE_FOR_MOVE = 0.4, 0.7, 0.25, 0.1


def global_coefficient(model: ModelAtTruth, hints: Sequence[Point], budget: Budget) -> ModelCoefficient:
    """Return the least coefficient over the closed domain, or bounds. The ``hints`` give the true law too."""
    model.require_numeric_prior("scope='global'")
    if not all(map(model.has_true_law, hints)):
        raise SymgeoError("The points are not shown to give one and the same law. Give only one of them.")
    search = _FibreSearch(model, budget)
    search.run(hints)
    return search.result()


class _FibreSearch:
    """Holds a proved lower bound, and the local results at points of the fibre."""

    def __init__(self, model: ModelAtTruth, budget: Budget) -> None:
        self._model, self._budget = model, budget
        self._visited: list[tuple[Point, ModelCoefficient]] = []
        self._lower = LearningCoefficient(None, None, (sp.S.Zero, sp.oo))
        self._reason = "No lower bound over the whole fibre was found."
        self._is_final = False  # whether the other arguments are known to give less

    @property
    def _worst(self) -> tuple[Point, ModelCoefficient]:
        return min(self._visited, key=lambda pair: badness(pair[1]))

    @property
    def _is_settled(self) -> bool:
        """Whether a point attains the lower bound. A multiplicity of 1 there leaves no room for another."""
        if not (self._visited and self._lower.exact):
            return False
        worst = self._worst[1]
        return worst.bounds[1] == self._lower.value and self._lower.multiplicity in (1, worst.multiplicity)

    def _algebra(self, function: Callable[..., T], *args: Any) -> T:
        return self._budget.share(_SHARE_FOR_ALGEBRA).call(function, *args)

    def _visit(self, point: Point, share: float = _SHARE_FOR_POINT) -> ModelCoefficient:
        point = {w: point[w] for w in self._model.truth.params}
        known = next((result for other, result in self._visited if other == point), None)
        if known is None:
            known = coefficient_near(self._model.moved(point), self._budget.share(share))
            self._visited.append((point, known))
        return known

    def _try(self, point: Point) -> None:
        is_over = self._is_settled or self._budget.is_spent() or any(r.interrupted for _, r in self._visited)
        if not is_over and self._model.truth.allows(point):
            with suppress_refusal():  # the density need not be analytic there
                self._visit(point)

    def _raise_bound(self, bound: LearningCoefficient, reason: str) -> None:
        if strength(bound) > strength(self._lower):
            self._lower, self._reason = bound, reason

    def run(self, hints: Sequence[Point]) -> None:
        is_mixture = False
        with contextlib.suppress(OutOfTime, TooLarge):
            is_mixture = self._as_mixture()
        if self._is_final:
            return
        if not self._visited:
            self._visit(self._model.truth.point)
        for point in (self._model.truth.point, *hints):
            self._try(point)
        with contextlib.suppress(OutOfTime), suppress_refusal():  # a size, or a function, that the algebra refuses
            if not (self._is_settled or self._as_layer()):
                equations = self._algebra(equations_of, self._model)
                if equations is not None and equations.functions and not self._as_network(equations):
                    self._by_equations(equations, search=not is_mixture)
        point, worst = self._worst
        if self._budget.expired and not (self._is_settled or worst.exact or worst.interrupted):
            self._visited.append((point, coefficient_near(self._model.moved(point), self._budget)))  # with all the time

    def _by_equations(self, equations: Equations, *, search: bool) -> None:
        fibre = self._algebra(Fibre, self._model, equations)
        for move in (fibre.sparsest, partial(fibre.sparsest, backwards=True), fibre.zeroed) if search else ():
            with contextlib.suppress(OutOfTime):
                self._try(self._budget.share(_SHARE_FOR_MOVE).call(move, self._worst[0]))
        with contextlib.suppress(OutOfTime), suppress_refusal():  # the engine takes rational functions only
            self._over_zero_set(equations)
        expanded: list[Point] = []
        while search and not self._is_settled and (centre := self._worst[0]) not in expanded:
            expanded.append(centre)
            for point in self._budget.call(fibre.neighbours, centre)[:_MAX_POINTS]:
                if self._worst[0] == centre:
                    self._try(point)

    def _as_mixture(self) -> bool:
        """Use what is known of the fibre of a mixture. Return whether its worst points are among those tried."""
        model = self._model
        mixture = self._algebra(as_mixture, model.density, model.family)
        if mixture is None:
            return self._as_identifiable()
        if (measure := mixture.measure(model.truth.point)) is None:
            return False
        emptied, split = (model.truth.point | mixture.with_spares(measure, empty=empty) for empty in (True, False))
        exponent = dirichlet_exponent(mixture, model.prior)
        bound = (
            None
            if exponent is None
            else class_bound(mixture, model, measure, exponent, self._budget.share(_SHARE_FOR_ALGEBRA))
        )
        if bound is not None:
            self._raise_bound(bound, "The structure of latent classes bounds the coefficient on the whole fibre.")
        if not model.truth.allows(emptied):
            return False
        is_inside = mixture.is_inside(model.moved(emptied).truth)
        kind = self._algebra(identifiability, mixture, model, len(measure)) if is_inside else None
        deepest = self._visit(emptied, _SHARE_FOR_POINT if bound is None else _SHARE_FOR_MOVE)
        if kind and exponent is not None:
            self._by_identifiability(kind, mixture, deepest, exponent)
        if not self._is_final:
            self._try(split)
        return kind is not None or bound is not None

    def _by_identifiability(
        self, kind: Identifiability, mixture: Mixture, deepest: ModelCoefficient, exponent: sp.Expr
    ) -> None:
        """The prior is that power of the weights, and at ``deepest`` all spare components are empty on one true one."""
        clusters = list((mixture.clusters(deepest._model.truth.point) or {}).values())
        by_cumulants = "The mixture is identifiable, and the cumulants of its clusters bound K below."
        if kind == "strong":
            reason = "The mixture is strongly identifiable, so it is worst with empty components on true ones."
            self._raise_bound(deepest, reason)
        elif exponent < 0:
            return
        elif kind == "normal":
            self._raise_bound(normal_bounds(clusters), by_cumulants)
            self._is_final = exponent == 0 and deepest.bounds[1] < sp.oo
        elif kind == "shared variance":
            self._raise_bound(shared_variance_bound(len(clusters), len(mixture.own) - len(clusters)), by_cumulants)
        elif deepest.fisher_rank is not None:
            reason = "The mixture is identifiable, so the rank of the Fisher matrix is nowhere lower on the fibre."
            self._raise_bound(regular(deepest.fisher_rank), reason)

    def _as_identifiable(self) -> bool:
        """A mixture of one component that is identifiable has a single point in its fibre."""
        model, local = self._model, self._visit(self._model.truth.point)
        if model.truth.edges or local.unidentifiable or len(model.truth.params) > _MAX_IN_COMPONENT:
            return False
        if kind := self._algebra(identifiability, Mixture((), (model.truth.params,), model.density), model, 1):
            self._raise_bound(local, "The parameters are identifiable, so no other point gives this law.")
        return kind is not None

    def _as_layer(self) -> bool:
        """Return whether the arguments for a layer of tanh units are the best that we have."""
        model, share = self._model, self._budget.share(_SHARE_FOR_ALGEBRA)
        if not model.density.has(sp.tanh):
            return False
        layer = share.call(lambda: as_layer(natural_parameters(model), model))
        if layer is None or layer.is_plain:
            return False
        bound = self._with_others(layer.bound(share), list(map(model.truth.change, layer.others)), share)
        self._raise_bound(bound, "The units form clusters, which are independent because their poles differ.")
        for point in filter(model.has_true_law, (model.truth.point | point for point in layer.points())):
            self._try(point)
        return self._is_settled or bool(layer.true_units)

    def _with_others(self, bound: LearningCoefficient, others: list[sp.Expr], share: Budget) -> LearningCoefficient:
        """Add the bound from equations in other parameters, such as the noise."""
        if not others:
            return bound
        return of_sum([bound, centred(Equations(others, ""), self._model).resolved(share)])

    def _as_network(self, equations: Equations) -> bool:
        network = self._algebra(as_network, equations.functions, self._model)
        if network is None:
            return False
        share, truth = self._budget.share(_SHARE_FOR_ZERO_SET), self._model.truth
        bound, grouping = by_groups(network, share)
        bound = self._with_others(bound, network.others, share)
        self._raise_bound(bound, "The units of the network form groups, and each group was resolved on its zero set.")
        if Fibre(self._model, equations).holds(point := truth.point | network.point(grouping)):
            self._try(point)
        return True

    def _over_zero_set(self, equations: Equations) -> None:
        """Leave out equations and inequalities at first. That is far quicker, and often enough."""
        point, worst = self._worst
        share = self._budget.share(_SHARE_FOR_ZERO_SET)
        whole = share.call(centred, equations, self._model.moved(point))
        for system in whole.relaxations(fewest=2 * worst.bounds[0]):
            if self._is_settled or share.is_spent():
                return
            bound = system.resolved(share)
            self._raise_bound(bound, f"Some {equations.kind} bound K below, and were resolved on their zero set.")
            if not bound.exact:
                return

    def result(self) -> ModelCoefficient:
        worst = replace(self._worst[1], scope="global", _steps=(self._reason, *self._worst[1]._steps))
        if self._is_settled:
            return worst if worst.exact else with_value(worst, self._lower)
        note = (
            "The upper bound is the local one at the point `at`, but a worse point with the same law is not ruled out."
        )
        bounds, notes = (self._lower.bounds[0], worst.bounds[1]), (note, *worst.notes, *self._lower.notes)
        interrupted = self._lower.interrupted or any(result.interrupted for _, result in self._visited)
        return replace(
            worst, value=None, multiplicity=None, bounds=bounds, notes=notes, interrupted=interrupted, _record=None
        )
