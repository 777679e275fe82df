"""See a large density as a small one, its core, whose parameters are links: a mean, a linear predictor, a scale.

A regression with any mean is the normal law at ``u = mean``. Whatever holds for all values of the links in the core's
domain holds for the density, so inference and checks need only look at the core.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import count
from typing import NamedTuple

import sympy as sp

Links = dict[sp.Symbol, sp.Expr]

_MAX_TRIES = 40


class _Share(NamedTuple):
    """The part ``piece`` of an argument: ``multiple * cofactor * piece`` in a sum, ``piece**multiple`` in a product."""

    node: sp.Expr
    cofactor: sp.Expr
    piece: sp.Expr
    multiple: sp.Rational
    argument: sp.Expr


Group = list[list[_Share]]
"""Pieces that always occur together and in proportion, each with its occurrences."""


def contract(
    density: sp.Expr, variables: Collection[sp.Symbol], inputs: Collection[sp.Symbol] = ()
) -> tuple[sp.Expr, Links]:
    """Return the core, and the formula of each link. Links are free of the variables, and may share ``inputs``.

    >>> y, t, a, b = sp.symbols("y t a b")
    >>> contract(sp.exp(y * (a + b * t) - sp.exp(a + b * t)), [y], [t])
    (exp(u1*y - exp(u1)), {u1: a + b*t})
    """
    taken, links = {symbol.name for symbol in density.free_symbols}, Links()
    fresh = (sp.Symbol(name, real=True) for k in count(1) if (name := f"u{k}") not in taken)
    for link in fresh:
        if (found := _largest_link(density, link, set(variables), set(inputs))) is None:
            break
        density, formula = found
        links[link] = formula.xreplace(links)
    return density, {link: formula for link, formula in links.items() if density.has(link)}


def _largest_link(
    density: sp.Expr, link: sp.Symbol, variables: set[sp.Symbol], inputs: set[sp.Symbol]
) -> tuple[sp.Expr, sp.Expr] | None:
    symbols: dict[sp.Basic, frozenset[sp.Symbol]] = {}
    _collect_symbols(density, symbols)
    exponents = {node.exp for node in symbols if isinstance(node, sp.exp)}
    groups = [
        (g, frozenset().union(*(symbols[s[0].argument] for s in g)) - variables) for g in _groups(symbols, variables)
    ]
    groups = [(group, used) for group, used in groups if len(used) > 1]
    groups.sort(key=lambda pair: (-len(pair[1]), not _is_location(pair[0], variables), pair[0][0][0].node.is_Mul))
    for group, used in groups[:_MAX_TRIES]:
        if (merged := _merged(density, group, link)) is None:
            continue
        # A part whose parameters occur elsewhere too may be what normalises the rest. In a regression, a
        # location never is, and a predictor under exp seldom.
        nodes = [share.node for share in group[0]]
        is_predictor = len(group) > 1 and any(node in exponents and not symbols[node] & variables for node in nodes)
        if (used & inputs and (is_predictor or _is_location(group, variables))) or not (used - inputs or used) & merged[
            0
        ].free_symbols:
            return merged
    return None


def _is_location(group: Group, variables: set[sp.Symbol]) -> bool:
    """Tell whether the group is only ever added to a multiple of a variable."""
    nodes = [share.node for share in group[0]]
    return all(node.is_Add and any(term.as_coeff_Mul()[1] in variables for term in node.args) for node in nodes)


def _collect_symbols(expr: sp.Basic, symbols: dict[sp.Basic, frozenset[sp.Symbol]]) -> frozenset[sp.Symbol]:
    if expr not in symbols:
        parts = [_collect_symbols(argument, symbols) for argument in expr.args]
        symbols[expr] = frozenset([expr] if expr.is_Symbol else ()).union(*parts)
    return symbols[expr]


def _groups(symbols: dict[sp.Basic, frozenset[sp.Symbol]], variables: set[sp.Symbol]) -> list[Group]:
    occurrences = defaultdict(list)
    for node in symbols:
        if node.is_Add or node.is_Mul:
            for share in _shares(node, symbols, variables):
                occurrences[node.func, share.piece].append(share)
    groups = defaultdict(list)
    for shares in occurrences.values():
        groups[tuple((s.node, s.cofactor, s.multiple / shares[0].multiple) for s in shares)].append(shares)
    return list(groups.values())


def _shares(
    node: sp.Expr, symbols: dict[sp.Basic, frozenset[sp.Symbol]], variables: set[sp.Symbol]
) -> Iterator[_Share]:
    for argument in node.args:
        if node.is_Mul and symbols[argument] and not symbols[argument] & variables:
            base, exponent = argument.as_base_exp()
            multiple, rest = exponent.as_coeff_Mul(rational=True)
            yield _Share(node, sp.S.One, argument if multiple == 1 else base**rest, multiple, argument)
        elif node.is_Add:
            multiple, factors = argument.as_coeff_mul()
            observed = [factor for factor in factors if symbols.get(factor, frozenset()) & variables]
            others = [factor for factor in factors if factor not in observed]
            if any(symbols.get(factor) for factor in others):
                yield _Share(node, sp.Mul(*observed), sp.Mul(*others), multiple, argument)


def _merged(density: sp.Expr, group: Group, link: sp.Symbol) -> tuple[sp.Expr, sp.Expr] | None:
    """Return the density with the link in place of the group, and the link's formula."""
    first = group[0]
    unit = min(range(len(first)), key=lambda k: abs(first[k].multiple))
    scale = -1 if all(shares[unit].multiple < 0 for shares in group) else 1
    ratios = [share.multiple / first[unit].multiple * scale for share in first]
    if first[0].node.is_Add:
        formula = sp.Add(*(scale * shares[unit].multiple * shares[0].piece for shares in group))
    elif all(ratio.is_Integer for ratio in ratios):
        formula = sp.Mul(*(shares[unit].argument ** scale for shares in group))
    else:
        return None
    dropped: dict[sp.Basic, set[sp.Expr]] = defaultdict(set)
    added = defaultdict(list)
    for k, (share, ratio) in enumerate(zip(first, ratios, strict=True)):
        dropped[share.node].update(shares[k].argument for shares in group)
        added[share.node].append(ratio * share.cofactor * link if share.node.is_Add else link**ratio)
    done: dict[sp.Basic, sp.Basic] = {}

    def rewritten(node: sp.Basic) -> sp.Basic:
        if node not in done:
            kept = [rewritten(argument) for argument in node.args if argument not in dropped.get(node, ())]
            is_same = node not in added and kept == list(node.args)
            done[node] = node if is_same else node.func(*kept, *added.get(node, ()))
        return done[node]

    return rewritten(density), formula
