"""Find the inner expressions through which the parameters enter a formula.

In ``exp(-(x - a*b)**2/(2*s**2))/s`` they are ``-a*b`` and ``s``. The formula is then a template, with a slot for each.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from symgeo.simplify.fractions import Field, TooManyTerms, factors
from symgeo.simplify.tidy import size

Symbols = Collection[sp.Symbol]


class Template(NamedTuple):
    """A formula that gives back the original when each slot is replaced by its content."""

    formula: sp.Expr
    slots: dict[sp.Dummy, sp.Expr]


def depends(expr: sp.Basic, symbols: Symbols) -> bool:
    return not expr.free_symbols.isdisjoint(symbols)


def layers(expr: sp.Expr, params: Symbols) -> list[sp.Expr]:
    """Return the expression, then ever deeper parts of which it is a function, with no other use of the parameters."""
    moving = [argument for argument in expr.args if depends(argument, params)]
    if not moving or not all(isinstance(argument, sp.Expr) for argument in moving):
        return [expr]
    shared = _shared_end([layers(argument, params) for argument in moving])
    if shared:
        return [expr, *shared]
    inner = _bare(expr, params)
    return [expr] if inner is None else [expr, *layers(inner[0], params)]


def _bare(expr: sp.Expr, params: Symbols) -> tuple[sp.Expr, sp.Lambda] | None:
    """Strip from a sum or a product its fixed part, its common multiple or its common power."""
    if not (expr.is_Add or expr.is_Mul):
        return None
    fixed, moving = expr.as_independent(*params, as_Add=expr.is_Add)
    u = sp.Dummy()
    if moving != expr:
        return moving, sp.Lambda(u, expr.func(fixed, u))
    if expr.is_Add:
        content, primitive = expr.primitive()
        if primitive.could_extract_minus_sign():
            content, primitive = -content, -primitive
        return None if content == 1 else (primitive, sp.Lambda(u, content * u))
    powers = [factor.as_base_exp() for factor in expr.args]
    if not all(exponent.is_Integer for _, exponent in powers):
        return None
    common = math.gcd(*(int(k) for _, k in powers)) * (-1 if all(k < 0 for _, k in powers) else 1)
    return None if common == 1 else (sp.Mul(*(b ** (k // common) for b, k in powers)), sp.Lambda(u, u**common))


def _shared_end(chains: list[list[sp.Expr]]) -> list[sp.Expr]:
    shared = []
    for level in zip(*map(reversed, chains), strict=False):
        if len(set(level)) > 1:
            break
        shared.append(level[0])
    return shared[::-1]


def in_terms_of(expr: sp.Expr, slot_of: Mapping[sp.Expr, sp.Expr], params: Symbols) -> sp.Expr:
    """Replace the inner expressions by their slots, wherever `layers` would come to them."""
    if expr in slot_of:
        return slot_of[expr]
    if not depends(expr, params) or not expr.args:
        return expr
    inner = _bare(expr, params)
    if inner is not None and not slot_of.keys().isdisjoint(layers(inner[0], params)):
        return inner[1](in_terms_of(inner[0], slot_of, params))
    return expr.func(*(in_terms_of(argument, slot_of, params) for argument in expr.args))


def template(expr: sp.Expr, outer: Symbols, params: Symbols, beside: Collection[sp.Expr] = ()) -> Template:
    """Make a slot of each largest part that holds parameters and none of the variables ``outer``.

    Parts that are functions of one inner expression share a slot. So do the expressions ``beside``, where they can.
    """
    holders: dict[sp.Expr, sp.Dummy] = {}
    skeleton = _skeleton(expr, outer, params, holders)
    groups: dict[sp.Expr, list[list[sp.Expr]]] = {}
    for chain in (layers(part, params) for part in holders):
        groups.setdefault(chain[-1], []).append(chain)
    for chain in _chains_within(beside, groups, params):
        groups[chain[-1]].append(chain)
    slot_of = {core: (_shared_end(chains)[0], sp.Dummy("z", real=True)) for core, chains in groups.items()}
    fills = {
        holder: in_terms_of(part, dict([slot_of[layers(part, params)[-1]]]), params) for part, holder in holders.items()
    }
    return Template(skeleton.xreplace(fills), {slot: content for content, slot in slot_of.values()})


def _chains_within(exprs: Collection[sp.Expr], cores: Collection[sp.Expr], params: Symbols) -> Iterator[list[sp.Expr]]:
    for expr in exprs:
        if (chain := layers(expr, params))[-1] in cores:
            yield chain
        elif expr.is_Mul or expr.is_Pow or expr.is_Function:
            yield from _chains_within([a for a in expr.args if isinstance(a, sp.Expr)], cores, params)


def _skeleton(expr: sp.Expr, outer: Symbols, params: Symbols, holders: dict[sp.Expr, sp.Dummy]) -> sp.Expr:
    if not depends(expr, params):
        return expr
    if isinstance(expr, sp.Expr) and not depends(expr, outer):
        return holders.setdefault(expr, sp.Dummy(real=True))
    arguments = _like_terms(expr, outer) if expr.is_Add else list(expr.args)
    if expr.is_Add or expr.is_Mul:
        inner = [argument for argument in arguments if not depends(argument, outer)]
        arguments = [expr.func(*inner), *(argument for argument in arguments if argument not in inner)]
    return expr.func(*(_skeleton(argument, outer, params, holders) for argument in arguments))


def _like_terms(total: sp.Expr, outer: Symbols) -> list[sp.Expr]:
    """Return the terms of a sum, with a*x and b*x joined as (a + b)*x."""
    multiples: dict[sp.Expr, list[sp.Expr]] = {}
    for term in total.args:
        multiple, varying = term.as_independent(*outer, as_Add=False)
        multiples.setdefault(varying, []).append(multiple)
    return [sp.Add(*parts) * varying for varying, parts in multiples.items()]


@lru_cache(maxsize=1_000)
def folded(expr: sp.Basic) -> sp.Basic:
    """Undo expansion: factor the sums under functions and powers where that is shorter, so that slots show."""
    if not expr.args or not expr.free_symbols:
        return expr
    arguments = [folded(argument) for argument in expr.args]
    if expr.is_Mul:
        exponentials, others = sp.sift(arguments, lambda factor: isinstance(factor, sp.exp), binary=True)
        if len(exponentials) > 1:
            exponent = sp.Add(*(factor.exp for factor in exponentials))
            if (shorter := _factored(exponent)) != exponent:
                arguments = [sp.exp(shorter), *others]
    elif expr.is_Function or expr.is_Pow:
        arguments = [_factored(argument) if argument.is_Add else argument for argument in arguments]
    return expr if tuple(arguments) == expr.args else expr.func(*arguments)


def _factored(total: sp.Expr) -> sp.Expr:
    try:
        field = Field([total])
        fraction = field.fraction(total)
        number, parts = factors(fraction) if fraction else (sp.S.Zero, [])
    except (TooManyTerms, ZeroDivisionError):
        return total
    product = sp.Mul(number, *(field.expression(part) ** count for part, count in parts))
    return product if size(product) < size(total) else total
