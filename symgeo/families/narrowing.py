"""Put conditions into a domain, as simply as they can be written."""

from collections.abc import Iterable

import sympy as sp

from symgeo.errors import SymgeoError
from symgeo.integration.conditions import essential_part, open_conditions
from symgeo.simplify.domain import Domain, Range


def pruned(domain: Domain) -> Domain:
    """Drop the constraints that the ranges imply, and write the others as simply as the ranges allow."""
    box = Domain(domain.ranges)
    kept = open_conditions((e for e in domain.positive if box.sign(e) != 1), box)
    return box.constrained(domain.positive if kept is None else kept)


def bounds_on(value: sp.Expr, span: Range) -> list[sp.Expr]:
    """Return what must be positive for a value to lie in a range."""
    gaps = [gap for gap, end in ((value - span.lo, span.lo), (span.hi - value, span.hi)) if not end.is_infinite]
    return [gap + int(span.integer) for gap in gaps]


def narrowed(domain: Domain, conditions: Iterable[sp.Expr], declared: frozenset[str] = frozenset()) -> Domain:
    """Add conditions under which the formula is a density, as ends of ranges where they can be."""
    for condition in conditions:
        if domain.sign(condition) == 1:
            continue  # it fails on a null set at most, which the check at each point sees
        condition = essential_part(condition, domain)
        (symbol, *others), roots = condition.free_symbols, real_roots(condition)
        if not others and symbol.name in declared:
            raise SymgeoError(f"The formula is a density only where {condition} > 0. Narrow the domain of {symbol}.")
        if others or len(roots) != 1 or sp.degree(condition) != 1 or domain[symbol].integer:
            domain = domain.constrained([condition])
        else:
            end = "lo" if condition.coeff(symbol) > 0 else "hi"
            domain = domain.extended({symbol: domain[symbol]._replace(**{end: roots[0]})})
    return domain


def real_roots(polynomial: sp.Expr) -> list[sp.Expr]:
    """Return the zeros of a polynomial in one symbol, if it is a line or a parabola."""
    if len(polynomial.free_symbols) != 1 or not polynomial.is_polynomial():
        return []
    (symbol,) = polynomial.free_symbols
    if (line := polynomial.as_coeff_Add())[1].as_coeff_Mul()[1] == symbol:
        return [-line[0] / line[1].as_coeff_Mul()[0]]
    coefficients = sp.Poly(polynomial, symbol).all_coeffs()
    if len(coefficients) == 2:
        return [-coefficients[1] / coefficients[0]]
    return [root for root in sp.roots(coefficients) if root.is_real] if len(coefficients) == 3 else []
