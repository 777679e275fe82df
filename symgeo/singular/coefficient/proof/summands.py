"""Ways to write an analytic expression as a sum whose terms can be shown non-negative one by one."""

from collections.abc import Callable

import sympy as sp

from symgeo.algebra.constants import sign_of
from symgeo.algebra.taylor import ARGUMENT, Lift, is_analytic

_MAX_FLATNESS = 12


def _at_point(expression: sp.Expr, lift: Lift) -> sp.Expr:
    return expression.xreplace(dict(zip(lift.symbols, lift.point, strict=True)))


def _is_defined(value: sp.Expr) -> bool:
    return not value.has(sp.nan, sp.zoo, sp.oo, -sp.oo)


def _terms(expression: sp.Expr, lift: Lift) -> list[sp.Expr]:
    """Return the terms of a sum, with constant factors multiplied through."""
    terms = []
    for term in sp.Add.make_args(expression):
        constant, rest = term.as_independent(*(term.free_symbols & lift.varying), as_Add=False)
        terms += [constant * inner for inner in _terms(rest, lift)] if rest.is_Add else [term]
    return terms


def separate_groups(expression: sp.Expr, lift: Lift) -> list[sp.Expr]:
    """Split a sum that vanishes at the point into sums that do so too and share no variable."""
    if not expression.is_Add or expression.free_symbols & lift.varying - set(lift.symbols):
        return [expression]
    groups: list[tuple[set[sp.Symbol], list[sp.Expr]]] = []
    for term in _terms(expression, lift):
        if symbols := term.free_symbols & lift.varying:
            touching = [group for group in groups if not group[0].isdisjoint(symbols)]
            merged = symbols.union(*(own for own, _ in touching)), [t for _, terms in touching for t in terms] + [term]
            groups = [*(group for group in groups if group[0].isdisjoint(symbols)), merged]
    if len(groups) < 2 or not _is_defined(total := _at_point(expression, lift)) or sign_of(total) != 0:
        return [expression]
    return [group - _at_point(group, lift) for group in (sp.Add(*terms) for _, terms in groups)]


def convex_terms(expression: sp.Expr, lift: Lift, tends_to_zero: Callable[[sp.Expr], bool]) -> list[sp.Expr]:
    """Return simpler terms such that, if none is negative, the expression is comparable to their sum.

    A term F(u) that lies above its tangent is the tangent plus a positive multiple of an even power of ``u - u0``.
    In a divergence the tangents cancel. Any other F(u) is F(u0) plus a positive multiple of its linear term.
    Both need u to tend to its value u0 at the point.
    """
    by_argument: dict[sp.Expr, sp.Expr] = {}
    rest = []
    for term in _terms(expression, lift):
        constant, factor = term.as_independent(*(term.free_symbols & lift.varying), as_Add=False)
        if factor.is_Function and len(factor.args) == 1 and factor.free_symbols & lift.varying:
            by_argument[factor.args[0]] = by_argument.get(factor.args[0], 0) + constant * factor.func(ARGUMENT)
        else:
            rest.append(term)
    pieces = []
    for argument, function in by_argument.items():
        centre = _at_point(argument, lift)
        if not _is_defined(centre) or centre.free_symbols & lift.varying:
            return []
        if not all(is_analytic(call, centre) for call in function.atoms(sp.Function) if call.has(ARGUMENT)):
            return []
        if not tends_to_zero(argument - centre):
            return []
        value, slope = function.subs(ARGUMENT, centre), function.diff(ARGUMENT).subs(ARGUMENT, centre)
        if (order := _order_above_tangent(function, centre)) is not None:
            pieces.append((argument - centre) ** order)
            rest += [value, slope * (argument - centre)]
        elif sign := sign_of(slope):
            pieces.append(sign * (argument - centre))
            rest.append(value)
        else:
            return []
    return [*pieces, sp.Add(*rest)] if pieces else []


def _order_above_tangent(function: sp.Expr, centre: sp.Expr) -> int | None:
    derivative = function.diff(ARGUMENT)
    for order in range(2, _MAX_FLATNESS):
        derivative = derivative.diff(ARGUMENT)
        if (sign := sign_of(derivative.subs(ARGUMENT, centre))) != 0:
            return order if sign == 1 and order % 2 == 0 else None
    return None
