"""Expectations under a family: the order in which the ways to get one are tried."""

from collections.abc import Callable, Sequence
from functools import cached_property

import sympy as sp

from symgeo.families.exponential import ExponentialFamily
from symgeo.families.family import Family
from symgeo.integration.asymptotics import end_conditions
from symgeo.integration.checking import Claim, convergence, nested, points_within, refuted
from symgeo.integration.conditions import open_conditions
from symgeo.integration.divergence import refuse_divergent
from symgeo.integration.iterated import Derivation, integrate
from symgeo.integration.last_resort import LastResort
from symgeo.integration.support import Space, Support
from symgeo.integration.terms import Moment
from symgeo.quadrature.evaluation import Divergent
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.domain import Domain, Point
from symgeo.simplify.fractions import TooManyTerms
from symgeo.simplify.tidy import normal_form, size, tidy
from symgeo.verdict import Verdict

__all__ = ["Divergent", "Expectations", "Moment", "distribution_function", "is_closed", "is_nested"]

QUADRATURE = "quadrature"


def is_closed(expr: sp.Basic) -> bool:
    return not expr.has(sp.Integral, sp.Sum)


def is_nested(expr: sp.Basic) -> bool:
    """Tell whether an integral or a sum lies within another, and depends on its variable."""
    return any(
        len(e.limits) > 1
        or any(e.variables[0] in inner.free_symbols for inner in e.function.atoms(sp.Integral, sp.Sum))
        for e in expr.atoms(sp.Integral, sp.Sum)
    )


class Expectations:
    """The expectations under one family, each derived once."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._space = family.space
        self._known: dict[sp.Expr, Moment] = {}
        self._stand_ins: dict[sp.Expr, Callable[[], sp.Expr]] = {}
        self._integrable: set[sp.Expr] = set()
        self._last_resort = LastResort()

    def vouch_for(self, expr: sp.Expr) -> None:
        """Name an expression whose absolute value the caller bounds by other expectations that it asks for."""
        self._integrable.add(expr)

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
            if wrong.intersection(claims) or not self._is_possible(moment.value):
                left[expr] = Moment(nested(expr * self._family.density, self._space), (), (QUADRATURE,))
            elif is_complete:
                self._known[expr] = self._shortened(moment)
            else:
                left[expr] = moment._replace(rules=(*moment.rules, QUADRATURE))
        single = {expr: moment for expr, moment in left.items() if not is_nested(moment.value)}
        self._known.update(left | self._where_convergent(single))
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

    def _is_possible(self, value: sp.Expr) -> bool:
        """An expectation is free of the observed variables, and of roots and logarithms of negative numbers."""
        radicands = [p.base for p in value.atoms(sp.Pow) if not p.exp.is_integer and not p.exp.has(*self._space)]
        radicands += [log.args[0] for log in value.atoms(sp.log)]
        is_real = not value.has(sp.I) and not any(e.is_number and Domain().sign(e) == -1 for e in radicands)
        return is_real and value.free_symbols.isdisjoint(self._space)

    def _derive(self, expr: sp.Expr) -> Derivation:
        family = self._family
        if not expr.has(*family.variables):
            return Derivation(Moment(expr), [], True)
        if len(self._space) > 2 and (moment := self._by_differentiation(expr)) is not None:
            return Derivation(moment, [], True)  # far cheaper than so many integrals in turn
        problem = (expr * family.density, family.density, self._space, family.domain)
        derivation = integrate(*problem, is_integrable=expr in self._integrable)
        if derivation.is_complete:
            return derivation
        moment = self._by_differentiation(expr) or self._by_stand_in(expr)
        if moment is None:
            return integrate(*problem, self._last_resort.integrate, is_integrable=expr in self._integrable)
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
        return Moment(_folded(value, domain.constrained(conditions)), conditions, moment.rules)

    def _where_convergent(self, leftovers: dict[sp.Expr, Moment]) -> dict[sp.Expr, Moment]:
        """Return those single integrals that need further conditions. Raises `Divergent` if one has no value."""
        moments = list(leftovers.values())
        points = points_within(self._family.domain, [c for m in moments for c in m.conditions], 3) if moments else []
        if not points or convergence([moment.value for moment in moments], points[0]) is Verdict.HOLDS:
            return {}
        narrowed = {}
        for expr, moment in leftovers.items():
            if conditions := self._tail_conditions(moment):
                narrowed[expr] = moment._replace(conditions=moment.conditions + conditions)
            elif all(convergence([moment.value], point) is Verdict.FAILS for point in points):
                raise Divergent("Quadrature finds that it diverges at every point tried.")
        return narrowed

    def refuse_divergent(self, value: sp.Expr, point: Point) -> None:
        """Raise `ProvedDivergent` if a leftover integral provably diverges, where quadrature may see nothing."""
        for part in sp.Add.make_args(value):
            integrand, space = self._unwrapped(part)
            density = self._family.density if len(space) == len(self._space) else sp.S.Zero
            supports = {x: support.replaced(point) for x, support in space.items()}
            if space:
                refuse_divergent(
                    integrand.xreplace(point), density.xreplace(point), supports, self._family.domain.fixed(point)
                )

    def _unwrapped(self, value: sp.Expr) -> tuple[sp.Expr, Space]:
        """Return the integrand and the ranges of a multiple of a leftover integral."""
        space: Space = {}
        while True:
            factors = (f for f in sp.Mul.make_args(value) if isinstance(f, sp.Integral | sp.Sum))
            leftover = next((f for f in factors if f.variables[0] in self._space), None)
            if leftover is None:
                return value, space
            space |= {x: Support(lo, hi, self._space[x].discrete) for x, lo, hi in reversed(leftover.limits)}
            value = value.xreplace({leftover: leftover.function})

    def _tail_conditions(self, moment: Moment) -> tuple[sp.Expr, ...] | None:
        """Return the conditions under which the tails of a leftover integral are light enough."""
        self.refuse_divergent(moment.value, {})
        integrand, space = self._unwrapped(moment.value)
        if len(space) != 1:
            return None
        ((x, support),) = space.items()
        domain = self._family.domain.constrained(moment.conditions)
        conditions = end_conditions(integrand, x, support.range, domain)
        return None if conditions is None else open_conditions(conditions, domain)


def _folded(value: sp.Expr, domain: Domain) -> sp.Expr:
    """Return a short form, with a lone case distinction brought to the front."""
    if len(value.atoms(sp.Piecewise)) != 1 or not is_closed(value):
        return tidy(value, domain)
    cases = sp.piecewise_fold(value)
    if not cases.is_Piecewise:
        return cases
    solved = ((e.subs(*when.args) if isinstance(when, sp.Eq) else e, when) for e, when in cases.args)
    return sp.Piecewise(*((tidy(e, domain), when) for e, when in solved))


def distribution_function(family: Family, *, upper: bool = False) -> sp.Expr | None:
    """Return P(X <= x), or P(X > x) if ``upper``, for x in the support. None means that the rules do not reach it.

    Each tail is derived as an integral of its own, so that it keeps its digits where it is small.
    """
    direct = _tail(family, upper)
    if direct is not None or (other := _tail(family, not upper)) is None:
        return direct
    return 1 - other


def _tail(family: Family, upper: bool) -> sp.Expr | None:
    ((x, support),) = family.space.items()
    if (values := support.values()) is not None and (support.points or family.density.has(sp.Piecewise)):
        steps = (sp.Piecewise((family.density.xreplace({x: v}), v > x if upper else v <= x), (0, True)) for v in values)
        return sp.Add(*steps)
    limit = sp.Dummy("limit", **x.assumptions0)
    is_last_apart = support.discrete and not support.hi.is_infinite
    span = support._replace(hi=support.hi - 1).range if is_last_apart else support.range
    domain = family.domain.extended({limit: span})
    part = support._replace(lo=limit + int(support.discrete)) if upper else support._replace(hi=limit)
    with suppress_refusal():
        moment, claims, is_complete = integrate(family.density, family.density, {x: part}, domain)
        if is_complete and not moment.conditions and not refuted(claims):
            value = _folded(moment.value, domain)
            value = min(value, _folded(value.rewrite(sp.erfc), domain), key=size).xreplace({limit: x})
            return sp.Piecewise((value, x < support.hi), (int(not upper), True)) if is_last_apart else value
    return None
