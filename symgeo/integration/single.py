"""Integrate or sum over one variable: cut at the kinks, change variable, and apply a rule to each term."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice

import sympy as sp

from symgeo.integration.conditions import essential_part, open_conditions
from symgeo.integration.pieces import Piece, pieces, substituted
from symgeo.integration.proposals import ANGLE, centred, proposals, straightening, transformed
from symgeo.integration.rules import (
    abel,
    algebraic_poles,
    antiderivative,
    bessel,
    beta,
    biquadratic,
    dirichlet,
    gamma,
    gaussian,
    hypergeometric,
    poisson_kernel,
    residues,
    stieltjes,
    voigt,
    waves,
    zeta,
)
from symgeo.integration.substitutions import Unsolved, branches, solved
from symgeo.integration.support import Support
from symgeo.integration.terms import Moment, Term, combined, is_count, linear_parts, terms
from symgeo.simplify.calculus import differentiate
from symgeo.simplify.canonical import cancel
from symgeo.simplify.domain import Domain, Range
from symgeo.simplify.fractions import TooManyTerms
from symgeo.simplify.tidy import normal_form, tidy

Rule = Callable[[Term], Moment | None]

INTEGRAL_RULES: tuple[Rule, ...] = (
    gaussian.integrate,
    gamma.integrate,
    beta.integrate,
    bessel.integrate_half_line,
    bessel.integrate_truncated,
    bessel.integrate_circle,
    antiderivative.integrate,
    biquadratic.integrate,
    residues.integrate,
    algebraic_poles.integrate,
    poisson_kernel.integrate,
    antiderivative.integrate_shifted,
    waves.integrate,
    zeta.integrate,
    voigt.integrate,
    beta.integrate_incomplete,
    stieltjes.integrate,
)
SUM_RULES: tuple[Rule, ...] = (dirichlet.add_up, hypergeometric.add_up, abel.add_up)

FINITE_SUM = "finite sum"

_DIVERGENT = Moment(sp.nan, (sp.S.Zero,))
_MAX_PROPOSALS = 14
_MAX_CHARTS = 3
_MAX_CASES = 2
_SHORT_SUM, _LONG_SUM = 6, 12


@lru_cache(maxsize=2_000)
def integrate_over(
    integrand: sp.Expr, density: sp.Expr, x: sp.Symbol, support: Support, region: Domain
) -> Moment | None:
    """Return the integral or sum over x, or None if no rule gives it.

    ``density`` is the factor of the integrand that suggests substitutions, and ``region`` has the other symbols.
    """
    support = up_to_last_trial(density, x, support)
    values = support.values()
    if values is not None and (support.points or density.has(sp.Piecewise) or len(values) <= _SHORT_SUM):
        return _listed(integrand, density, x, values)
    try:
        return _by_cases(integrand, density, x, support.range, region, _MAX_CASES)
    except (TooManyTerms, ZeroDivisionError, RecursionError):
        return None


def up_to_last_trial(density: sp.Expr, x: sp.Symbol, support: Support) -> Support:
    """End an endless sum where a factor ``binomial(n, x)`` becomes zero for good."""
    for factor in sp.Mul.make_args(density) if support.discrete and support.hi is sp.oo else ():
        is_count = isinstance(factor, sp.binomial) and factor.args[1] == x and not factor.args[0].has(x)
        if is_count and (n := factor.args[0]).is_integer and n.is_nonnegative and (n - support.lo).is_nonnegative:
            return support._replace(hi=n)
    return support


def _listed(summand: sp.Expr, density: sp.Expr, x: sp.Symbol, values: tuple[sp.Expr, ...]) -> Moment:
    summands = [substituted(summand, {x: value}) for value in values if density.xreplace({x: value}) != 0]
    if any(part.has(sp.zoo) for part in summands):
        return _DIVERGENT
    return Moment(sp.Add(*summands), (), (FINITE_SUM,), tuple((part, None) for part in summands))


def _by_cases(
    integrand: sp.Expr, density: sp.Expr, x: sp.Symbol, span: Range, region: Domain, cases: int
) -> Moment | None:
    """Where the order of two kinks or the sign of a slope depends on other symbols, each case gets its own formula."""
    try:
        found = [piece for piece in pieces((integrand, density), x, span, region) if 0 not in piece.expressions]
        return _total((_sum if span.integer else _integral)(piece, x, region) for piece in found)
    except Unsolved as unsolved:
        gap, is_slope = unsolved.gap, unsolved.is_slope
    if gap is None or not cases:
        return None
    if region.sign(gap) is None and region.is_nonzero(gap / (plain := essential_part(gap, region))):
        gap = plain
    results = {}
    for side in (1, -1) if region.sign(gap) is None else (1,):
        part = region.constrained([side * gap])
        if (moment := _by_cases(integrand, density, x, span, part, cases - 1)) is None:
            return None
        if (conditions := open_conditions(moment.conditions, part)) is not None:
            results[side] = moment._replace(value=tidy(moment.value, part), conditions=conditions)
    if not results:
        return _DIVERGENT
    value, *others = (moment.value for moment in results.values())
    if others and normal_form(value - others[0], region) != 0:
        value = sp.Piecewise((value, gap > 0 if is_slope else gap >= 0), (others[0], True))
    assumed = min(results) * gap if not others else gap**2 if is_slope else sp.S.One
    return combined(value, [*results.values(), Moment(value, (assumed,))])


def _total(moments: Iterator[Moment | None]) -> Moment | None:
    parts = []
    for moment in moments:
        if moment is None:
            return None
        parts.append(moment)
    return combined(sp.Add(*(part.value for part in parts)), parts)


def _sum(piece: Piece, x: sp.Symbol, region: Domain) -> Moment | None:
    (summand, density), lo, hi = piece
    if lo.is_infinite:
        k = sp.Dummy("k", integer=True)
        halves = [(-k, sp.S.One, sp.oo), (k, sp.S.Zero, sp.oo)] if hi.is_infinite else [(-k, -hi, sp.oo)]
        return _total(_sum(Piece((summand.xreplace({x: e}), sp.S.One), a, b), k, region) for e, a, b in halves)
    if _listed(summand, density, x, (lo,)) is _DIVERGENT:
        return _DIVERGENT
    values = Support(lo, hi, True).values()
    if values is None or len(values) > _SHORT_SUM:
        moment = _term_by_term(summand, x, Range(lo, hi, True), region)
        # A long sum written out in symbols is no closed form that anyone could use.
        is_unwieldy = values is None or len(values) > _LONG_SUM or summand.has(sp.polygamma)
        if moment is not None or values is None or (is_unwieldy and summand.free_symbols != {x}):
            return moment
    return _listed(summand, density, x, values)


def _integral(piece: Piece, x: sp.Symbol, region: Domain) -> Moment | None:
    (integrand, density), lo, hi = piece
    if not (lo.is_infinite or hi.is_infinite) and (moved := centred(integrand, density, x, hi - lo, region)):
        (integrand, density), x, lo, hi = moved, ANGLE, -sp.pi, sp.pi
    if not integrand.has(x) and not (lo.is_infinite or hi.is_infinite):
        return Moment(integrand * (hi - lo), (), ("antiderivative",), ((integrand * (hi - lo), None),))
    density = density if density.has(x) else integrand
    mixture = next((f for f in sp.Mul.make_args(density) if f.is_Add and f.has(x)), None)
    # No substitution removes an error function, so if the best one fails the others will too.
    has_erf = any(function.has(x) for function in density.atoms(sp.erf, sp.erfc))
    for g in islice(_standardising(density, x, lo, hi, region), 1 if has_erf else _MAX_CHARTS):
        if (moment := _in_chart(integrand, g, x, lo, hi, region)) is not None:
            return moment
        if has_erf and mixture is None:
            return None
    if mixture is None or (rest := integrand / mixture).has(mixture):
        if (moment := _in_own_chart(integrand, x, lo, hi, region)) is None:
            _ask_for_cases(density, x, lo, hi, region)
        return moment
    # Each component of a mixture may need a substitution of its own.
    components = (Piece((rest * part, density / mixture * part), lo, hi) for part in mixture.args)
    return _total(_integral(component, x, region) for component in components)


def _in_own_chart(integrand: sp.Expr, x: sp.Symbol, lo: sp.Expr, hi: sp.Expr, region: Domain) -> Moment | None:
    """Try x itself, and then what removes a root from the integrand or straightens a wave in it."""
    for g in islice(straightening(integrand, x, region), _MAX_CHARTS):
        if branches(g, x, lo, hi, region) is not None and (moment := _in_chart(integrand, g, x, lo, hi, region)):
            return moment
    return None


def _ask_for_cases(density: sp.Expr, x: sp.Symbol, lo: sp.Expr, hi: sp.Expr, region: Domain) -> None:
    """Raise `Unsolved` if the likeliest substitution turns at a point that may lie on either side of an end."""
    if moving := (lo.free_symbols | hi.free_symbols) - density.free_symbols:
        try:
            solved(next(proposals(density, x, -sp.oo, sp.oo, region)), x, lo, hi, region)
        except Unsolved as unsolved:
            if unsolved.gap is not None and unsolved.gap.has(*moving):
                raise


def _standardising(density: sp.Expr, x: sp.Symbol, lo: sp.Expr, hi: sp.Expr, region: Domain) -> Iterator[sp.Expr]:
    """Yield the substitutions under which the rules know the density itself."""
    tried = set()
    for g in proposals(density, x, lo, hi, region):
        if g not in tried and branches(g, x, lo, hi, region) is not None:
            tried.add(g)
            if _in_chart(density, g, x, lo, hi, region) is not None:
                yield g
            if len(tried) == _MAX_PROPOSALS:
                return


@lru_cache(maxsize=2_000)
def _in_chart(integrand: sp.Expr, g: sp.Expr, x: sp.Symbol, lo: sp.Expr, hi: sp.Expr, region: Domain) -> Moment | None:
    found = branches(g, x, lo, hi, region) or ()
    moment = _total(_term_by_term(*transformed(integrand, b, region), Range(b.lo, b.hi), region) for b in found)
    return moment and combined(moment.value, [moment, *(Moment(moment.value, b.assumed) for b in found)])


def _term_by_term(expr: sp.Expr, t: sp.Symbol, span: Range, region: Domain) -> Moment | None:
    found = terms(expr, (t,), region.extended({t: span})).items()
    return _total(_scaled(c, Term(powers, t, span.lo, span.hi, region, span.integer)) for powers, c in found)


def _multiplied_out(term: Term) -> Moment | None:
    """Take apart a line that stayed whole because other terms have it to a fractional power."""
    powers, t = dict(term.powers), term.t
    base = next((base for base in term.bases(sp.Add) if powers[base] == 1), None)
    if base is None or (line := linear_parts(base, t, term.region)) is None:
        return None
    del powers[base]
    raised = {**powers, t: powers.get(t, sp.S.Zero) + 1}
    parts = (term._replace(powers=frozenset((b, e) for b, e in part.items() if e != 0)) for part in (raised, powers))
    return _total(_scaled(c, part) for c, part in zip(line, parts, strict=True))


def _by_parts(term: Term) -> Moment | None:
    """On a bounded range, a power of t times the logarithm or arctangent of a polynomial leaves a rational function."""
    t, region, ends = term.t, term.region, (term.lo, term.hi)
    outer = next(iter(term.bases(sp.log) + term.bases(sp.atan)), None)
    if outer is None or term.discrete or any(end.is_infinite for end in ends) or not outer.args[0].is_polynomial(t):
        return None
    if (exponents := term.exponents(outer, t)) is None or exponents[0] != 1 or not is_count(exponents[1]):
        return None
    if outer.func is sp.log and any(region.strict_sign(outer.args[0].xreplace({t: end})) != 1 for end in ends):
        return None
    primitive = t ** (exponents[1] + 1) / (exponents[1] + 1)
    rest = _term_by_term(primitive * differentiate(outer, t), t, Range(*ends), region)
    if rest is None or rest.value.has(sp.nan):
        return None
    lower, upper = ((primitive * outer).xreplace({t: end}) for end in ends)
    return rest._replace(value=upper - lower - rest.value)


def _scaled(coefficient: sp.Expr, term: Term) -> Moment | None:
    moment = integrate_term(term)
    return moment and moment._replace(value=coefficient * moment.value, summands=((coefficient, term),))


def integrate_term(term: Term) -> Moment | None:
    return _apply(term, SUM_RULES if term.discrete else INTEGRAL_RULES)


@lru_cache(maxsize=20_000)
def _apply(term: Term, rules: tuple[Rule, ...]) -> Moment | None:
    moment = next(filter(None, (rule(term) for rule in rules)), None) or _multiplied_out(term) or _by_parts(term)
    return moment and moment._replace(conditions=tuple(cancel(c, term.region) for c in moment.conditions))
