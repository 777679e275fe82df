"""Take an integrand apart into terms, each a constant times a product of powers of a few bases."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from symgeo.simplify.canonical import Canonical, Powers, cancel, product
from symgeo.simplify.domain import Domain
from symgeo.simplify.fractions import Fraction, factors

Monomial = frozenset[tuple[sp.Expr, sp.Expr]]


class Term(NamedTuple):
    """A product of powers to integrate, or sum, over ``t`` from ``lo`` to ``hi``.

    A factor ``exp(c*m)`` has the base ``exp(m)`` and the exponent ``c``.
    """

    powers: Monomial
    t: sp.Symbol
    lo: sp.Expr
    hi: sp.Expr
    region: Domain
    discrete: bool = False

    def exponents(self, *bases: sp.Expr) -> list[sp.Expr] | None:
        """Return the exponent of each base, or None if the term has some other base."""
        powers = dict(self.powers)
        return [powers.get(base, sp.S.Zero) for base in bases] if powers.keys() <= set(bases) else None

    def bases(self, kind: type) -> list[sp.Expr]:
        return sorted((base for base, _ in self.powers if isinstance(base, kind)), key=sp.default_sort_key)


class Moment(NamedTuple):
    """The value of an integral wherever every one of ``conditions`` is positive, and the rules that gave it.

    ``summands`` are the terms that were integrated, each with its coefficient, before any of them cancelled.
    """

    value: sp.Expr
    conditions: tuple[sp.Expr, ...] = ()
    rules: tuple[str, ...] = ()
    summands: tuple[tuple[sp.Expr, Term | None], ...] = ()

    @property
    def method(self) -> str:
        return ", ".join(self.rules)


def combined(value: sp.Expr, parts: list[Moment]) -> Moment:
    """Return a value that was computed from some moments, with all their conditions and rules."""
    conditions = dict.fromkeys(condition for part in parts for condition in part.conditions)
    rules = dict.fromkeys(rule for part in parts for rule in part.rules)
    return Moment(value, tuple(conditions), tuple(rules), tuple(s for part in parts for s in part.summands))


def is_count(exponent: sp.Expr) -> bool:
    return bool(exponent.is_Integer and exponent >= 0)


def linear_parts(expr: sp.Expr, t: sp.Symbol, region: Domain) -> tuple[sp.Expr, sp.Expr] | None:
    """Return (a, b) for a*t + b, or None."""
    coefficients = polynomial_coefficients(expr, t, region)
    return (coefficients[1], coefficients[0]) if coefficients is not None and len(coefficients) == 2 else None


def completed_square(expr: sp.Expr, t: sp.Symbol, region: Domain) -> tuple[sp.Expr, sp.Expr, sp.Expr] | None:
    """Return (a, m, v) for a*((t - m)**2 + v), if neither a nor v can be negative."""
    coefficients = polynomial_coefficients(expr, t, region)
    if coefficients is None or len(coefficients) != 3:
        return None
    c, b, a = coefficients
    centre, spread = cancel(-b / (2 * a), region), cancel(c / a - b**2 / (4 * a**2), region)
    return (a, centre, spread) if region.sign(a) == region.sign(spread) == 1 else None


def polynomial_coefficients(expr: sp.Expr, t: sp.Symbol, region: Domain) -> list[sp.Expr] | None:
    """Return the coefficients of a polynomial in ``t``, lowest first, or None."""
    found = {}
    for monomial, coefficient in terms(expr, (t,), region).items():
        powers = dict(monomial)
        degree = powers.pop(t, sp.S.Zero)
        if powers or not is_count(degree):
            return None
        found[int(degree)] = coefficient
    return [found.get(degree, sp.S.Zero) for degree in range(max(found, default=0) + 1)]


@lru_cache(maxsize=2_000)
def terms(expr: sp.Expr, variables: tuple[sp.Symbol, ...], region: Domain) -> dict[Monomial, sp.Expr]:
    """Return the coefficient of each product of powers that depends on the variables."""
    form = Canonical([expr], region)
    gathered: dict[Monomial, list[sp.Expr]] = {}
    for coefficient, powers in _products(form, form.fraction(expr), variables):
        constant, monomial = _separated(powers, variables, region)
        gathered.setdefault(monomial, []).append(coefficient * constant)
    sums = ((m, parts[0] if len(parts) == 1 else cancel(sp.Add(*parts), region)) for m, parts in gathered.items())
    return {monomial: coefficient for monomial, coefficient in sums if coefficient != 0}


def _products(
    form: Canonical, fraction: Fraction, variables: tuple[sp.Symbol, ...]
) -> Iterator[tuple[sp.Expr, Powers]]:
    """Put each transcendental product over its own lowest denominator, so that divergent terms do not cancel."""
    field = form.field
    moving = [i for i, (base, unit) in enumerate(form.powers) if base.has(*variables) or unit.has(*variables)]
    transcendental = [i for i in moving if field.generators[i] not in variables]
    raised = {side * base for base, _ in form.powers if base.is_Add for side in (1, -1)}
    for group in field.split(fraction.top, transcendental):
        reduced = field.whole(group) / field.whole(fraction.bottom)
        spread = field.fraction(sp.S.One)
        for part, count in factors(field.whole(reduced.top))[1]:
            varies = len(part) > 1 and any(part.degrees()[i] for i in moving)
            if varies and not (raised and len(part) <= 6 and form.expression(part) in raised):
                spread *= field.whole(part) ** count
        number, shared = form.factored(reduced / spread)
        for piece in field.split(spread.top, moving):
            exponents = [n if i in moving else 0 for i, n in enumerate(piece.monoms()[0])]
            powers = dict(shared)
            for base, exponent in form.monomial(exponents).items():
                powers[base] = powers.get(base, sp.S.Zero) + exponent
            yield number * form.expression(piece / field.monomial(exponents)), powers


def _separated(powers: Powers, variables: tuple[sp.Symbol, ...], region: Domain) -> tuple[sp.Expr, Monomial]:
    fixed: Powers = {}
    varying: Powers = {}
    for base, exponent in powers.items():
        if not exponent.has(*variables):
            (varying if base.has(*variables) else fixed)[base] = exponent
        elif base.has(*variables):
            varying[base**exponent] = sp.S.One
        else:
            for monomial, coefficient in terms(exponent, variables, region).items():
                if monomial:
                    key = sp.exp(product(sp.S.One, dict(monomial)), evaluate=False)
                    varying[key] = varying.get(key, sp.S.Zero) + coefficient * sp.log(base)
                else:
                    fixed[base] = coefficient
    exponents = ((base, cancel(e, region)) for base, e in varying.items())
    return product(sp.S.One, fixed), frozenset((base, e) for base, e in exponents if e != 0)
