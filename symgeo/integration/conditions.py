"""The conditions under which an integral converges, each an expression that must be positive."""

from collections.abc import Iterable

import sympy as sp

from symgeo.simplify.canonical import factor_powers, product
from symgeo.simplify.domain import Domain


def open_conditions(conditions: Iterable[sp.Expr], domain: Domain) -> tuple[sp.Expr, ...] | None:
    """Return the fewest conditions that the domain leaves open, or None if one of them is false throughout."""
    kept: list[sp.Expr] = []
    for condition in conditions:
        side = domain.sign(condition)
        if side in (0, -1):
            return None
        if side == 1:
            continue
        condition = essential_part(condition, domain)
        if not any(domain.sign(condition - other) in (0, 1) for other in kept):
            kept = [other for other in kept if domain.sign(other - condition) != 1] + [condition]
    return tuple(kept)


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
    summands = sp.Add.make_args(condition)
    greater = sp.Add(*(term for term in summands if not term.could_extract_minus_sign()))
    smaller = greater - condition
    return sp.Lt(smaller, greater, evaluate=False) if greater.is_number else sp.Gt(greater, smaller, evaluate=False)


def restricted(value: sp.Expr, conditions: tuple[sp.Expr, ...]) -> sp.Expr:
    """Return the value where the conditions hold. Elsewhere the result is undefined, and substitution gives nan."""
    return sp.Piecewise((value, sp.And(*map(as_relation, conditions))), evaluate=False) if conditions else value
