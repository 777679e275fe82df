"""Expectations under a family: the order in which the ways to get one are tried."""

from collections.abc import Callable, Sequence
from functools import cached_property

import sympy as sp

from symgeo.families.exponential import ExponentialFamily
from symgeo.families.family import Family
from symgeo.integration.checking import Claim, converges, points_within, refuted
from symgeo.integration.conditions import open_conditions
from symgeo.integration.iterated import Derivation, integrate, nested
from symgeo.integration.last_resort import LastResort
from symgeo.integration.terms import Moment
from symgeo.quadrature.evaluation import Divergent
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.fractions import TooManyTerms
from symgeo.simplify.tidy import normal_form, size, tidy

__all__ = ["Divergent", "Expectations", "Moment", "is_closed", "is_nested"]

QUADRATURE = "quadrature"


def is_closed(expr: sp.Basic) -> bool:
    return not expr.has(sp.Integral, sp.Sum)


def is_nested(expr: sp.Basic) -> bool:
    return any(len(e.limits) > 1 or not is_closed(e.function) for e in expr.atoms(sp.Integral, sp.Sum))


class Expectations:
    """The expectations under one family, each derived once."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._space = family.space
        self._known: dict[sp.Expr, Moment] = {}
        self._stand_ins: dict[sp.Expr, Callable[[], sp.Expr]] = {}
        self._last_resort = LastResort()

    def offer(self, expr: sp.Expr, stand_in: Callable[[], sp.Expr]) -> None:
        """Name an expression with the same expectation, to try if the rules fail on this one."""
        self._stand_ins[expr] = stand_in

    def of(self, *factors: sp.Expr) -> Moment:
        """Return the expectation of a product. Raises `Divergent` if it has none."""
        return self.of_each([sp.Mul(*factors)])[0]

    def of_each(self, expressions: Sequence[sp.Expr]) -> list[Moment]:
        """Return several expectations, whose closed forms are checked together."""
        derived = {expr: self._derive(expr) for expr in dict.fromkeys(expressions) if expr not in self._known}
        wrong = refuted([claim for derivation in derived.values() for claim in derivation.claims])
        left = {}
        for expr, (moment, claims, is_complete) in derived.items():
            if wrong.intersection(claims):
                left[expr] = Moment(nested(expr * self._family.density, self._space), (), (QUADRATURE,))
            elif is_complete:
                self._known[expr] = self._shortened(moment)
            else:
                left[expr] = moment._replace(rules=(*moment.rules, QUADRATURE))
        self._check_convergence([moment for moment in left.values() if not is_nested(moment.value)])
        self._known.update(left)
        return [self._known[expr] for expr in expressions]

    @cached_property
    def exponential_family(self) -> ExponentialFamily | None:
        family = self._family
        sums = sp.Tuple(*(e for e in family.log_density.atoms(sp.log) if e.args[0].is_Add and e.has(*family.variables)))
        if family.params and sums.free_symbols.issuperset(family.params):
            return None  # a mixture, which is slow to take apart and is no exponential family
        try:
            return ExponentialFamily(self._family)
        except (TooManyTerms, ZeroDivisionError, RecursionError):
            return None

    def _derive(self, expr: sp.Expr) -> Derivation:
        family = self._family
        if not expr.has(*family.variables):
            return Derivation(Moment(expr), [], True)
        if len(self._space) > 2 and (moment := self._by_differentiation(expr)) is not None:
            return Derivation(moment, [], True)  # far cheaper than so many integrals in turn
        problem = (expr * family.density, family.density, self._space, family.domain)
        derivation = integrate(*problem)
        if derivation.is_complete:
            return derivation
        moment = self._by_differentiation(expr) or self._by_stand_in(expr)
        if moment is None:
            return integrate(*problem, self._last_resort.integrate)
        claim = Claim(nested(expr * family.density, self._space), moment.value, family.domain, moment.conditions)
        return Derivation(moment, [claim] if len(self._space) == 1 else [], True)

    def _by_differentiation(self, expr: sp.Expr) -> Moment | None:
        try:
            return None if self.exponential_family is None else self.exponential_family.expectation(expr)
        except (TooManyTerms, ZeroDivisionError):
            return None

    def _by_stand_in(self, expr: sp.Expr) -> Moment | None:
        if expr not in self._stand_ins:
            return None
        family, other = self._family, normal_form(self._stand_ins[expr](), self._family.region)
        if not other.has(*family.variables):
            raw = self._stand_ins[expr]()
            return Moment(other if raw.has(*family.variables) else raw, (), ("information identity",))
        try:
            derivation = integrate(other * family.density, family.density, self._space, family.domain)
        except Divergent:
            return None
        return derivation.moment if derivation.is_complete else self._by_differentiation(other)

    @cached_property
    def _mass(self) -> sp.Expr:
        """The mass as the rules write it, which is 1 by an identity that they may not know."""
        with suppress_refusal():
            mass = integrate(self._family.density, self._family.density, self._space, self._family.domain)
            return mass.moment.value if mass.is_complete else sp.S.One
        return sp.S.One

    def _shortened(self, moment: Moment) -> Moment:
        domain, value = self._family.domain, moment.value
        if moment.rules and self._mass != 1:
            value = min(value, normal_form(value / self._mass, domain), key=size)
        conditions = open_conditions(moment.conditions, domain) or moment.conditions
        return Moment(tidy(value, domain.constrained(conditions)), conditions, moment.rules)

    def _check_convergence(self, moments: list[Moment]) -> None:
        """Raise `Divergent` if a leftover integral diverges wherever it is tried."""
        points = (
            points_within(self._family.domain, [c for moment in moments for c in moment.conditions], 3)
            if moments
            else []
        )
        if not points or converges([moment.value for moment in moments], points[0]) is not False:
            return
        if any(all(converges([moment.value], point) is False for point in points) for moment in moments):
            raise Divergent("Quadrature finds that it diverges.")
