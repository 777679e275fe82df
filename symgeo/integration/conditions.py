"""The conditions under which a formula holds, each an expression that must be positive."""

from collections.abc import Iterable

import sympy as sp

from symgeo.simplify.canonical import factor_powers, product
from symgeo.simplify.domain import Domain
from symgeo.simplify.signs import vanishing_factors


def open_conditions(conditions: Iterable[sp.Expr], domain: Domain) -> tuple[sp.Expr, ...] | None:
    """Return the fewest conditions that the domain leaves open, or None if one of them is false throughout."""
    kept: list[sp.Expr] = []
    for condition in conditions:
        if domain.strict_sign(condition) == 1:
            continue
        side = domain.sign(condition)
        if side in (0, -1):
            return None
        parts = [] if side == 1 else [essential_part(condition, domain)]
        # A factor that cannot change sign may still be zero.
        for factor in vanishing_factors(condition):
            if not domain.constrained([*parts, *kept]).is_nonzero(factor):
                parts.append(factor * (domain.sign(factor) or factor))
        for part in parts:
            if not any(domain.sign(part - other) in (0, 1) for other in kept):
                kept = [other for other in kept if domain.sign(other - part) != 1] + [part]
    return tuple(kept)


def where_defined(density: sp.Expr, integrand: sp.Expr, variables: Iterable[sp.Symbol], domain: Domain) -> Domain:
    """Return the domain without the zeros of the denominators that are free of the variables."""
    variables = tuple(variables)
    # The only formula of a density must be defined, whatever condition stands beside it.
    density = density.replace(lambda e: e.is_Piecewise and len(_formulas(e)) == 1, lambda e: _formulas(e)[0])
    both = sp.Tuple(density, integrand).replace(lambda e: e.is_Piecewise, lambda _: sp.Dummy())
    denominators = (power.base for power in sp.ordered(both.atoms(sp.Pow)) if power.exp.is_negative)
    zeros = (f for d in denominators for f in vanishing_factors(d) if f.free_symbols <= set(domain.symbols))
    return domain.constrained(f**2 for f in zeros if not f.has(*variables) and not domain.is_nonzero(f))


def _formulas(cases: sp.Expr) -> list[sp.Expr]:
    return [value for value, _ in cases.args if value != 0]


def essential_part(expr: sp.Expr, domain: Domain) -> sp.Expr:
    """Return the factors that decide the sign of an expression. A line in one symbol gets the slope 1 or -1."""
    number, powers = factor_powers(expr, domain)
    side, undecided = sp.sign(number), {}
    for base, exponent in powers.items():
        known = domain.sign(product(sp.S.One, {base: exponent}))
        if known is None:
            undecided[base] = sp.S.One if exponent.is_Integer else exponent
        else:
            side *= known
    result = product(side, undecided)
    constant, varying = result.as_coeff_Add()
    slope, rest = varying.as_coeff_Mul()
    return constant / abs(slope) + sp.sign(slope) * rest if slope != 0 else result


def as_relation(condition: sp.Expr) -> sp.Basic:
    """Return ``condition > 0`` with its negative terms moved across."""
    if condition.is_Pow and condition.exp == 2:
        return sp.Ne(*as_relation(condition.base).args, evaluate=False)
    summands = sp.Add.make_args(condition)
    greater = sp.Add(*(term for term in summands if not term.could_extract_minus_sign()))
    smaller = greater - condition
    return sp.Lt(smaller, greater, evaluate=False) if greater.is_number else sp.Gt(greater, smaller, evaluate=False)


def restricted(value: sp.Expr, conditions: tuple[sp.Expr, ...]) -> sp.Expr:
    """Return the value where the conditions hold. Elsewhere the result is undefined, and substitution gives nan."""
    cases = value.args if value.is_Piecewise and value.args[-1].cond is sp.true else [(value, sp.true)]
    holds = sp.And(*map(as_relation, conditions))
    return sp.Piecewise(*((e, when & holds) for e, when in cases), evaluate=False) if conditions else value
