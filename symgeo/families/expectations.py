"""Expectations under a family: the order in which the ways to get one are tried."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import sympy as sp

from symgeo.families.exponential import ExponentialFamily
from symgeo.families.family import Family
from symgeo.families.probing import as_values, floats
from symgeo.integration.asymptotics import end_conditions
from symgeo.integration.checking import Claim, convergence, nested, points_within, refuted
from symgeo.integration.conditions import open_conditions
from symgeo.integration.convergence import refuse_divergent, require_convergence
from symgeo.integration.iterated import Derivation, integrate
from symgeo.integration.support import Space, Support
from symgeo.integration.terms import Moment
from symgeo.quadrature.formula import leftovers
from symgeo.quadrature.options import Divergent
from symgeo.runtime.deadline import suppress_refusal
from symgeo.simplify.calculus import LARGE
from symgeo.simplify.domain import Domain, Point, Range
from symgeo.simplify.fractions import TooManyTerms
from symgeo.simplify.tidy import normal_form, size, tidy
from symgeo.verdict import Verdict

QUADRATURE = "quadrature"

_BOX = sp.Rational(1, 10**30)
MAX_EXACT_ARGUMENT = 60
_ELEMENTARY = (sp.log, sp.exp, sp.Abs, sp.sin, sp.cos, sp.sign, sp.Piecewise)


def is_closed(expr: sp.Basic) -> bool:
    return not expr.has(sp.Integral, sp.Sum)


def is_nested(expr: sp.Basic) -> bool:
    """Tell whether an integral or a sum lies within another, and depends on its variable."""
    return any(
        len(e.limits) > 1
        or any(e.variables[0] in inner.free_symbols for inner in e.function.atoms(sp.Integral, sp.Sum))
        for e in expr.atoms(sp.Integral, sp.Sum)
    )


def is_too_large(expr: sp.Expr, point: Point, limit: int = MAX_EXACT_ARGUMENT) -> bool:
    """Tell whether SymPy would work out a huge factorial, harmonic number or power at a point."""
    arguments = [a for f in expr.atoms(sp.Function) if not isinstance(f, _ELEMENTARY) for a in f.args]
    arguments += [power.exp for power in expr.atoms(sp.Pow)]
    # An error function in its tail is so near 1 that the exact form would be of no use in floats.
    arguments += [f.args[0] * MAX_EXACT_ARGUMENT / 3 for f in expr.atoms(sp.erf, sp.erfc)]
    arguments = [a for a in arguments if a.free_symbols and a.free_symbols <= point.keys()]
    values = as_values(point) if arguments else {}
    return any(abs(floats(a, values)[0]) > limit for a in arguments)


class Expectations:
    """The expectations under one family, each derived once."""

    def __init__(self, family: Family) -> None:
        self._family = family
        self._space = family.space
        self._known: dict[sp.Expr, Moment] = {}
        self._stand_ins: dict[sp.Expr, Callable[[], sp.Expr]] = {}
        self._integrable: set[sp.Expr] = set()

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
        is_integrable = expr in self._integrable
        derivation = integrate(
            expr * family.density, family.density, self._space, family.domain, is_integrable=is_integrable
        )
        if derivation.is_complete:
            return derivation
        moment = self._by_differentiation(expr) or self._by_stand_in(expr)
        if moment is None:
            return derivation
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

    def _where_convergent(self, unevaluated: dict[sp.Expr, Moment]) -> dict[sp.Expr, Moment]:
        """Return those single integrals that need further conditions. Raises `Divergent` if one has no value."""
        moments = list(unevaluated.values())
        points = points_within(self._family.domain, [c for m in moments for c in m.conditions], 3) if moments else []
        if not points or convergence([moment.value for moment in moments], points[0]) is Verdict.HOLDS:
            return {}
        narrowed = {}
        for expr, moment in unevaluated.items():
            if conditions := self._tail_conditions(moment):
                narrowed[expr] = moment._replace(conditions=moment.conditions + conditions)
            elif not self._family.is_loose and all(
                convergence([moment.value], point) is Verdict.FAILS for point in points
            ):
                raise Divergent("Quadrature finds that it diverges at every point tried.")
        return narrowed

    def require_convergence(self, value: sp.Expr, point: Point) -> None:
        """Pass each leftover integral through the gate that stands before quadrature."""
        domain = self._family.domain.fixed(point)
        if is_too_large(value, point, LARGE):
            # SymPy would work out huge factorials and powers, so the proof is made for a small box around the point.
            box = {s: Range(v - abs(v) * _BOX, v + abs(v) * _BOX) for s, v in point.items() if v != 0}
            domain, point = domain.extended(box), {s: v for s, v in point.items() if s not in box}
        for integrand, density, space in self._problems(value.xreplace(point)):
            require_convergence(integrand, density.xreplace(point), space, domain)

    def _problems(self, value: sp.Expr) -> Iterator[tuple[sp.Expr, sp.Expr, Space]]:
        """Yield the integrand, the density if that is known, and the ranges of each leftover integral."""
        for outermost in leftovers([value]):
            integrand = leftover = outermost
            space: Space = {}
            while leftover is not None:
                is_sum = isinstance(leftover, sp.Sum)
                space |= {x: Support(lo, hi, is_sum) for x, lo, hi in reversed(leftover.limits)}
                integrand = integrand.xreplace({leftover: leftover.function})
                inner = (f for f in sp.Mul.make_args(integrand) if isinstance(f, sp.Integral | sp.Sum))
                leftover = next((f for f in inner if f.variables[0] in self._space), None)
            # New variables come from cells, whose sum was proved to converge before it was cut.
            if all(x in self._space or not x.is_Dummy for x in space):
                yield integrand, self._family.density if space.keys() == self._space.keys() else sp.S.Zero, space

    def _tail_conditions(self, moment: Moment) -> tuple[sp.Expr, ...] | None:
        """Return the conditions under which the tails of the leftover integrals are light enough."""
        domain, conditions = self._family.domain.constrained(moment.conditions), []
        for integrand, density, space in self._problems(moment.value):
            refuse_divergent(integrand, density, space, self._family.domain)
            for x, support in space.items():
                conditions += end_conditions(integrand, x, support.range, domain) or []
        return open_conditions(conditions, domain)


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
