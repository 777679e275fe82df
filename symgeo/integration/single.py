"""Integrate or sum over one variable: cut at the kinks, change variable, and apply a rule to each term."""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice

import sympy as sp

from symgeo.integration.pieces import Piece, Uncut, pieces
from symgeo.integration.proposals import ANGLE, centred, proposals, transformed
from symgeo.integration.rules import (
    abel,
    algebraic_poles,
    antiderivative,
    bessel,
    beta,
    dirichlet,
    gamma,
    gaussian,
    hypergeometric,
    poisson_kernel,
    residues,
    waves,
    zeta,
)
from symgeo.integration.substitutions import branches
from symgeo.integration.support import Support
from symgeo.integration.terms import Moment, Term, combined, linear_parts, terms
from symgeo.simplify.canonical import cancel
from symgeo.simplify.domain import Domain, Range
from symgeo.simplify.fractions import TooManyTerms
from symgeo.simplify.tidy import tidy

Rule = Callable[[Term], Moment | None]

INTEGRAL_RULES: tuple[Rule, ...] = (
    gaussian.integrate,
    gamma.integrate,
    beta.integrate,
    bessel.integrate_half_line,
    bessel.integrate_circle,
    antiderivative.integrate,
    residues.integrate,
    algebraic_poles.integrate,
    poisson_kernel.integrate,
    antiderivative.integrate_shifted,
    waves.integrate,
    zeta.integrate,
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
    values = support.values()
    if values is not None and (support.points or density.has(sp.Piecewise) or len(values) <= _SHORT_SUM):
        return _listed(integrand, density, x, values)
    try:
        return _by_cases(integrand, density, x, support.range, region, _MAX_CASES)
    except (TooManyTerms, ZeroDivisionError, RecursionError):
        return None


def _listed(summand: sp.Expr, density: sp.Expr, x: sp.Symbol, values: tuple[sp.Expr, ...]) -> Moment:
    summands = (summand.xreplace({x: value}) for value in values if density.xreplace({x: value}) != 0)
    total = sp.Add(*summands)
    return _DIVERGENT if total.has(sp.zoo) else Moment(total, (), (FINITE_SUM,))


def _by_cases(
    integrand: sp.Expr, density: sp.Expr, x: sp.Symbol, span: Range, region: Domain, cases: int
) -> Moment | None:
    try:
        found = [piece for piece in pieces((integrand, density), x, span, region) if 0 not in piece.expressions]
    except Uncut as uncut:
        if uncut.gap is None or not cases:
            return None
        # The order of two kinks depends on the parameters, so each order gets its own formula.
        regions = [region.constrained([side * uncut.gap]) for side in (1, -1)]
        above, below = (_by_cases(integrand, density, x, span, part, cases - 1) for part in regions)
        if above is None or below is None:
            return None
        values = tidy(above.value, regions[0]), tidy(below.value, regions[1])
        return combined(sp.Piecewise((values[0], uncut.gap >= 0), (values[1], True)), [above, below])
    return _total((_sum if span.integer else _integral)(piece, x, region) for piece in found)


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
        moment = _term_by_term(summand, x, Range(lo, hi, True), region, SUM_RULES)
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
        return Moment(integrand * (hi - lo), (), ("antiderivative",))
    density = density if density.has(x) else integrand
    # No substitution removes an error function, so if the best one fails the others will too.
    count = 1 if any(function.has(x) for function in density.atoms(sp.erf, sp.erfc)) else _MAX_CHARTS
    for g in islice(_standardising(density, x, lo, hi, region), count):
        if (moment := _in_chart(integrand, g, x, lo, hi, region)) is not None:
            return moment
    mixture = next((f for f in sp.Mul.make_args(density) if f.is_Add and f.has(x)), None)
    if mixture is None or (rest := integrand / mixture).has(mixture):
        return _in_chart(integrand, x, x, lo, hi, region)
    # Each component of a mixture may need a substitution of its own.
    components = (Piece((rest * part, density / mixture * part), lo, hi) for part in mixture.args)
    return _total(_integral(component, x, region) for component in components)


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
    return _total(
        _term_by_term(*transformed(integrand, branch, region), Range(branch.lo, branch.hi), region, INTEGRAL_RULES)
        for branch in branches(g, x, lo, hi, region) or ()
    )


def _term_by_term(expr: sp.Expr, t: sp.Symbol, span: Range, region: Domain, rules: tuple[Rule, ...]) -> Moment | None:
    found = terms(expr, (t,), region.extended({t: span})).items()
    return _total(_scaled(c, _apply(Term(powers, t, span.lo, span.hi, region), rules)) for powers, c in found)


def _multiplied_out(term: Term, rules: tuple[Rule, ...]) -> Moment | None:
    """Take apart a line that stayed whole because other terms have it to a fractional power."""
    powers, t = dict(term.powers), term.t
    base = next((base for base in term.bases(sp.Add) if powers[base] == 1), None)
    if base is None or (line := linear_parts(base, t, term.region)) is None:
        return None
    del powers[base]
    raised = {**powers, t: powers.get(t, sp.S.Zero) + 1}
    parts = (term._replace(powers=frozenset((b, e) for b, e in part.items() if e != 0)) for part in (raised, powers))
    return _total(_scaled(c, _apply(part, rules)) for c, part in zip(line, parts, strict=True))


def _scaled(coefficient: sp.Expr, moment: Moment | None) -> Moment | None:
    return None if moment is None else moment._replace(value=coefficient * moment.value)


@lru_cache(maxsize=20_000)
def _apply(term: Term, rules: tuple[Rule, ...]) -> Moment | None:
    moment = next(filter(None, (rule(term) for rule in rules)), None) or _multiplied_out(term, rules)
    return moment and moment._replace(conditions=tuple(cancel(c, term.region) for c in moment.conditions))
