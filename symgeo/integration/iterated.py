"""Integrate over several variables, one at a time, leaving unevaluated only those that no rule can do."""

from itertools import chain
from typing import NamedTuple

import sympy as sp

from symgeo.integration.asymptotics import convergence_conditions
from symgeo.integration.cells import in_cells
from symgeo.integration.checking import Claim, convergence, nested, unevaluated
from symgeo.integration.conditions import open_conditions, where_defined
from symgeo.integration.convergence import refuse_divergent
from symgeo.integration.fubini import Conditions, absolute_conditions
from symgeo.integration.pieces import without_flat_kinks
from symgeo.integration.single import FINITE_SUM, integrate_over
from symgeo.integration.support import Space, Subintegral, Support, innermost, region_of
from symgeo.integration.terms import Moment, combined
from symgeo.quadrature.options import Divergent
from symgeo.simplify.calculus import LARGE
from symgeo.simplify.domain import Domain, Range
from symgeo.simplify.smoothness import possible_zeros, with_visible_kinks
from symgeo.simplify.tidy import normal_form, size, tidy
from symgeo.verdict import Verdict

_NEARBY = 100  # large integers that are this close are written with the same symbol


class Derivation(NamedTuple):
    """A result, the steps that it rests on, and whether every variable was integrated out."""

    moment: Moment
    claims: list[Claim]
    is_complete: bool


def integrate(
    integrand: sp.Expr, density: sp.Expr, space: Space, domain: Domain, *, is_integrable: bool = False
) -> Derivation:
    """Integrate over the space, the last variable first where possible. ``density`` guides the substitutions.

    Absolute convergence in several variables is proved, unless the caller vouches for it with ``is_integrable``.
    """
    integrand, density = (without_flat_kinks(with_visible_kinks(e), domain) for e in (integrand, density))
    if stand_ins := _large_integers(density, space):
        return _with_stand_ins(stand_ins, integrand, density, space, domain, is_integrable)
    # By Tonelli's theorem an integrand of one sign needs no more than the rules' own conditions.
    is_integrable = is_integrable or len(space) == 1 or region_of(space, domain).sign(integrand / density) is not None
    moment, claims, is_complete = _in_turn(integrand, density, space, domain, is_integrable)
    if not is_complete and len(space) == 1:
        moment, claims, is_complete = _by_cells(integrand, density, space, domain) or (moment, claims, False)
    conditions = moment.conditions
    if any(domain.sign(condition) == 1 for condition in conditions):
        defined = where_defined(density, integrand, space, domain)
        conditions = tuple(condition for condition in conditions if defined.strict_sign(condition) != 1)
    return Derivation(Moment(moment.value, conditions, moment.rules), claims, is_complete)


def _in_turn(integrand: sp.Expr, density: sp.Expr, space: Space, domain: Domain, is_integrable: bool) -> Derivation:
    claims: list[Claim] = []
    steps: list[Moment] = []
    while space and integrand != 0:
        counts = []
        for x in innermost(space):
            rest = {other: support for other, support in space.items() if other != x}
            region = region_of(rest, domain)
            moment = _step(integrand, density, x, space, region)
            if moment is None or any(condition.has(*space) for condition in moment.conditions):
                counts += [k for k in rest if moment and _fails_only_at_first(moment, k, rest, domain)]
                continue
            absolute = () if is_integrable or steps else absolute_conditions(moment, rest, domain)
            if absolute is None:
                continue
            needed = open_conditions(absolute, domain)
            if needed is not None or (needed := _by_modulus(integrand, density, space, domain)) is not None:
                break
        else:
            if counts:
                parts = _first_apart(integrand, density, counts[0], space)
                return _added(parts, domain, is_integrable or bool(steps), steps, claims)
            left = tidy(integrand, region_of(space, domain)) if steps else integrand
            return Derivation(combined(nested(left, space), steps), claims, False)
        if moment.rules != (FINITE_SUM,):
            claims.append(Claim(unevaluated(integrand, x, space[x]), moment.value, region, moment.conditions))
        marginal = integrate_over(density, density, x, space[x], region) if rest else None
        integrand, space = moment.value, rest
        density = integrand if marginal is None else normal_form(marginal.value, region)
        steps += [moment, Moment(integrand, needed)]
    return Derivation(combined(integrand, steps), claims, True)


def _added(
    parts: list[Subintegral], domain: Domain, is_integrable: bool, steps: list[Moment], claims: list[Claim]
) -> Derivation:
    """Return the sum of several integrals, which also rests on some earlier steps and claims."""
    moments, more, are_complete = zip(*(_in_turn(*part, domain, is_integrable) for part in parts), strict=True)
    total = combined(sp.Add(*(moment.value for moment in moments)), [*steps, *moments])
    return Derivation(total, [*claims, *chain(*more)], all(are_complete))


def _by_cells(integrand: sp.Expr, density: sp.Expr, space: Space, domain: Domain) -> Derivation | None:
    """Add up the cells of a staircase or a wave, which is sound once the whole converges absolutely."""
    ((x, support),) = space.items()
    if (parts := in_cells(integrand, density, x, support, domain)) is None:
        return None
    needed = convergence_conditions(integrand, x, support.range, domain)
    if needed is None or (conditions := open_conditions(needed, domain)) is None:
        return None
    return _added(parts, domain.constrained(conditions), True, [Moment(sp.S.One, conditions)], [])


def _by_modulus(integrand: sp.Expr, density: sp.Expr, space: Space, domain: Domain) -> Conditions | None:
    """Return Fubini's condition from the absolute value itself, where the bounds on the terms diverge."""
    refuse_divergent(integrand, density, space, domain)
    region, powers = region_of(space, domain), (f.as_base_exp() for f in sp.Mul.make_args(integrand / density))
    modulus = sp.Mul(*((b if region.sign(b) == 1 else sp.Abs(b, evaluate=False)) ** e for b, e in powers))
    whole = _in_turn(modulus * density, density, space, domain, True)
    if whole.is_complete:
        return whole.moment.conditions
    _refuse_unless_convergent(integrand, density, space, domain)
    return None


def _fails_only_at_first(moment: Moment, k: sp.Symbol, space: Space, domain: Domain) -> bool:
    """Tell whether the conditions on the other variables all hold once a count is past its first value."""
    lo, hi, discrete, points = space[k]
    if not discrete or points is not None or not lo.is_Integer or domain.strict_sign(hi - lo) != 1:
        return False
    region = region_of({**space, k: Support(lo + 1, hi, True)}, domain)
    return all(region.strict_sign(condition) == 1 for condition in moment.conditions if condition.has(*space))


def _first_apart(integrand: sp.Expr, density: sp.Expr, k: sp.Symbol, space: Space) -> list[Subintegral]:
    first = {k: space[k].lo}
    others = {x: support.replaced(first) for x, support in space.items() if x != k}
    later = {**space, k: space[k]._replace(lo=space[k].lo + 1)}
    return [
        Subintegral(integrand.xreplace(first), density.xreplace(first), others),
        Subintegral(integrand, density, later),
    ]


def _step(integrand: sp.Expr, density: sp.Expr, x: sp.Symbol, space: Space, region: Domain) -> Moment | None:
    support, counts = space[x], tuple(k for k in space if k != x and space[k].discrete)
    moment = integrate_over(integrand, density, x, support, region)
    if moment is None:
        return None
    conditions = open_conditions(moment.conditions, region)
    if conditions is None:
        if integrand == density and not any(factor.is_Add for factor in sp.Mul.make_args(density)):
            raise Divergent(f"The {'sum' if support.discrete else 'integral'} over {x} diverges.")
        _refuse_unless_convergent(integrand, density, {x: support}, region)
        return None
    value = normal_form(moment.value, region)
    if moment.rules == (FINITE_SUM,) and size(value) > 3 * size(moment.value):
        value = moment.value  # a common denominator would only make it longer
    if value.has(sp.nan, sp.zoo):
        return None
    return moment._replace(value=value, conditions=conditions + _off_resonance(value, integrand, counts, region))


def _off_resonance(value: sp.Expr, integrand: sp.Expr, counts: tuple[sp.Symbol, ...], region: Domain) -> Conditions:
    """A rule may divide by something such as k - 3, whose zero has weight when k is still to be summed over."""

    def zeros(expr: sp.Expr) -> list[sp.Expr]:
        denominators = (power.base for power in sp.ordered(expr.atoms(sp.Pow)) if power.exp.is_negative)
        return [zero for base in denominators for zero in possible_zeros(base, counts, region) if zero.is_polynomial()]

    if not counts or value.has(sp.Piecewise):
        return ()
    return tuple(zero**2 for zero in zeros(value) if zero not in zeros(integrand) and zero.free_symbols <= set(counts))


def _refuse_unless_convergent(integrand: sp.Expr, density: sp.Expr, space: Space, domain: Domain) -> None:
    """Terms that diverge one by one may still cancel, and then the integral is left to quadrature."""
    refuse_divergent(integrand, density, space, domain)
    if Verdict.any(convergence([nested(integrand, space)], point) for point in domain.samples(1)) is not Verdict.HOLDS:
        raise Divergent("It diverges term by term, and quadrature finds no value.")


def _large_integers(density: sp.Expr, space: Space) -> dict[sp.Expr, sp.Expr]:
    """Return formulas in new symbols for the large counts of a discrete law, whose factorials are out of reach."""
    counts = [x for x, support in space.items() if support.discrete]
    functions = density.atoms(sp.binomial, sp.factorial, sp.gamma, sp.beta) if counts else ()
    found = {abs(n) for f in functions if f.has(*counts) for n in f.atoms(sp.Integer) if abs(n) > LARGE}
    symbols: dict[sp.Expr, sp.Expr] = {}
    for number in sorted(found):
        if all(number - known > _NEARBY for known in symbols):
            symbols[number] = sp.Dummy("n", integer=True, positive=True)
    return symbols


def _with_stand_ins(
    symbols: dict[sp.Expr, sp.Expr],
    integrand: sp.Expr,
    density: sp.Expr,
    space: Space,
    domain: Domain,
    is_integrable: bool,
) -> Derivation:
    """Derive the formula for every large count, and put the numbers back if only arithmetic is left to do on them."""
    formulas = {
        side * (number + offset): side * (symbol + offset)
        for number, symbol in symbols.items()
        for offset in range(-_NEARBY, _NEARBY + 1)
        for side in (1, -1)
    }
    wider = Domain(tuple((n, Range(sp.Integer(2 * _NEARBY), sp.oo, True)) for n in symbols.values()))
    wider = wider.extended(dict(domain.ranges)).constrained(domain.positive)
    general = integrand.xreplace(formulas), density.xreplace(formulas)
    supports = {x: support.replaced(formulas) for x, support in space.items()}
    moment, claims, is_complete = integrate(*general, supports, wider, is_integrable=is_integrable)
    numbers = {symbol: number for number, symbol in symbols.items()}
    powers = (power.exp for power in moment.value.atoms(sp.Pow) if power.base.is_number)
    if not is_complete or sp.Tuple(*moment.value.atoms(sp.Function), *powers).has(*numbers):
        return Derivation(Moment(nested(integrand, space)), [], False)
    conditions = tuple(condition.xreplace(numbers) for condition in moment.conditions)
    return Derivation(Moment(moment.value.xreplace(numbers), conditions, moment.rules), claims, True)
