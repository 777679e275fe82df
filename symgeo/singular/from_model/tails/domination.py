"""Prove that K is at most a multiple of the squares of the generators, by dominating the density on a box.

A function F(x, w) that lies in the ideal for each x is at most ``|generators|`` times its derivatives in w up to some
order, as a resolution of the ideal shows. So one of two integrals must be bounded, for w and w' in a box at the point:

- ``K <= integral of max(p0, p)*log(p/p0)**2/2``, so that of ``p(w)`` times the squared derivatives of ``log p(w')``;
- ``K <= integral of (p - p0)**2/p``, so that of the squared derivatives of ``p(w')`` over ``p(w)``.

The second suits a component of weight 0. If such a component is too heavy, K is at most the squares plus its weight.
"""

from collections.abc import Iterable
from typing import NamedTuple

import sympy as sp

from symgeo.algebra.flint_precision import precision
from symgeo.functions.symbolic import erfc
from symgeo.simplify.calculus import with_gammas
from symgeo.singular.from_model.cells import narrowed, without_kinks
from symgeo.singular.from_model.generators.inner_expressions import depends, folded
from symgeo.singular.from_model.generators.terms import weighted_terms
from symgeo.singular.from_model.spans import Spans, halves
from symgeo.singular.from_model.tails.derivatives import Derivatives
from symgeo.singular.from_model.tails.envelopes import is_integrable, logarithm
from symgeo.singular.from_model.tails.growth import NoBound
from symgeo.singular.from_model.tails.regressions import is_tame_regression
from symgeo.singular.from_model.tails.responses import (
    SizedDensity,
    on_a_box,
    standardised,
    summed_as_poisson,
    with_power_tail,
)
from symgeo.singular.from_model.true_point import TruePoint

_MAX_BISECTIONS = 5


class Doubt(NamedTuple):
    """Why K may exceed the squares. If ``weights`` are given, it is at most a multiple of the squares plus these."""

    reason: str
    weights: tuple[sp.Expr, ...] = ()


def first_doubt(doubts: Iterable[Doubt | None]) -> Doubt | None:
    """Combine the findings on the parts of a support. It stops at a doubt that leaves no upper bound."""
    found = None
    for doubt in filter(None, doubts):
        if not doubt.weights:
            return doubt
        found = doubt if found is None else found._replace(weights=(*found.weights, *doubt.weights))
    return found


def doubt_about_tails(density: sp.Expr, truth: TruePoint) -> Doubt | None:
    """Return None if the part of K that comes from this cell is proved comparable to the sum of squares."""
    density, truth = on_a_box(with_gammas(density), truth)
    plain = _without_cancellation(density)
    with precision():
        doubt = _by_bisection(plain, truth, _MAX_BISECTIONS)
        if doubt is not None and (shorter := folded(plain)) != plain:
            doubt = _by_bisection(shorter, truth, _MAX_BISECTIONS) and doubt
        return None if doubt is None or is_tame_regression(density, truth) else doubt


def _without_cancellation(density: sp.Expr) -> sp.Expr:
    return density.replace(lambda node: node.is_Add and len(node.args) == 2, _as_tail).replace(sp.erfc, erfc)


def _as_tail(total: sp.Expr) -> sp.Expr:
    """Write a distribution function, or its complement, in a form that shows how small it gets."""
    constant, rest = total.as_coeff_Add()
    side, part = (rest / constant).as_coeff_Mul() if constant else (0, rest)
    if side in (1, -1) and isinstance(part, sp.erf):
        return constant * erfc(-side * part.args[0])
    if side == -sp.S.Half and isinstance(part, sp.erfc):
        return constant * erfc(-part.args[0]) / 2
    if side in (1, -1) and isinstance(part, sp.tanh):
        return 2 * constant / (1 + sp.exp(-2 * side * part.args[0]))
    return sp.together(total) if side == -1 and part.has(sp.exp) and sp.denom(part).is_Add else total


def _by_bisection(density: sp.Expr, truth: TruePoint, depth: int) -> Doubt | None:
    """A bounded variable enters the bounds on the others by its range, so a narrower one may prove more."""
    if not depends(density, truth.params):
        return None
    doubt = _Domination(density, truth).doubt()
    bounded = [
        x
        for x, support in truth.space.items()
        if density.has(x) and all(end.is_number and end.is_finite for end in support.ends)
    ]
    if doubt is None or not depth or not bounded or len(truth.variables) < 2:
        return doubt
    x = next((x for x in bounded if truth.space[x].discrete), bounded[depth % len(bounded)])
    parts = (narrowed(density, truth, x, half) for half in halves(truth.space[x]))
    cells = ((_without_cancellation(without_kinks(*part)), part[1]) for part in parts)
    finer = first_doubt(_by_bisection(*cell, depth - 1) for cell in cells)
    return doubt if finer and not finer.weights else finer


class _Domination:
    """The density is ``measure * sum(weight*unit)``, where the measure has no parameters."""

    def __init__(self, density: sp.Expr, truth: TruePoint) -> None:
        self._truth = truth
        self._measure, self._moving = density.as_independent(*truth.params, as_Add=False)
        self._terms = weighted_terms(self._moving, truth.variables, truth.params)
        self._primed = {w: sp.Dummy(real=True) for w in truth.params}
        self._point = truth.point | {self._primed[w]: value for w, value in truth.point.items()}
        box = truth.spans().balls
        self._spans = Spans(truth.space, box | {self._primed[w]: ball for w, ball in box.items()})

    def _sign(self, expr: sp.Expr) -> int:
        return self._spans.sign(expr.xreplace(self._point))

    def _log(self, product: sp.Expr) -> sp.Expr:
        return logarithm(product, self._spans, self._point)

    def doubt(self) -> Doubt | None:
        if self._logarithm_is_dominated():
            return None
        live = [unit for unit, weight in self._terms.items() if self._sign(weight) == 1 == self._sign(unit)]
        rest = {unit: weight for unit, weight in self._terms.items() if unit not in live}
        if not live or not all(self._truth.side(w) == 1 == self._spans(u).side for u, w in rest.items()):
            if not self._sign(self._moving):
                return Doubt(f"{self._moving.xreplace(self._point)} may vanish inside the support")
            return Doubt("the score is not shown to have finite moments near the point")
        heavy = [unit for unit in self._terms if not self._is_square_integrable(unit, live)]
        if not heavy:
            return None
        if any(unit in live for unit in heavy):
            return Doubt("the score is not shown to have finite moments near the point")
        moving = (unit for unit in heavy if depends(unit, self._truth.params))  # the others are parts of a density
        droppable = not any(self._sign(rest[u]) for u in heavy) and all(self._converges(u, frozenset()) for u in moving)
        return Doubt(
            f"the ratio of {heavy[0].xreplace(self._point)} to the density is not shown to be square-integrable",
            tuple(rest[unit] for unit in heavy) if droppable else (),
        )

    def _at_another_parameter(self, sizes: Iterable[sp.Expr]) -> frozenset[sp.Expr]:
        return frozenset(size.xreplace(self._primed) for size in sizes)

    def _logarithm_is_dominated(self) -> bool:
        derivatives = Derivatives(self._truth, self._spans)
        try:
            derivatives.bound_logarithm(self._moving)
        except NoBound:
            return False
        sizes = self._at_another_parameter(derivatives.sizes)
        return all(self._converges(unit, sizes) for unit in self._terms)

    def _is_square_integrable(self, unit: sp.Expr, live: list[sp.Expr]) -> bool:
        """Each unit of positive weight is a lower bound on the density, within the domain."""
        derivatives = Derivatives(self._truth, self._spans)
        try:
            square = 2 * self._log(derivatives.envelope(unit).xreplace(self._primed))
        except NoBound:
            return False
        sizes, measure = self._at_another_parameter(derivatives.sizes), self._log(self._measure)
        floors = [unit] if unit in live else [*live, *([sp.Add(*live)] if len(live) > 1 else [])]
        return any(
            is_integrable(square + self._log(1 / floor) + measure, sizes, self._spans, self._point) for floor in floors
        )

    def _converges(self, unit: sp.Expr, sizes: frozenset[sp.Expr]) -> bool:
        spans, variables = self._spans, self._truth.variables
        if is_integrable(self._log(unit) + self._log(self._measure), sizes, spans, self._point):
            return True
        if len(variables) < 2:
            return False
        responses = [y for y in variables if not self._measure.has(y) or self._truth.space[y].discrete]
        responses = [y for y in responses if not spans(y).is_finite] or [variables[-1]]
        measure, own = self._measure.as_independent(*responses, as_Add=False)
        integrand = SizedDensity(own * unit, sizes)
        for y in reversed(responses):
            integrand = standardised(integrand, y, spans)
        exponent, sizes = self._log(integrand.density), integrand.sizes
        for y in responses:
            exponent, sizes = summed_as_poisson(exponent, sizes, y, spans)
            exponent = with_power_tail(exponent, y, spans)
        return is_integrable(exponent + self._log(measure), sizes, spans, self._point)
