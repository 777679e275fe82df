"""Read off a formula the expressions in its parameters at whose zeros it may stop being a density."""

from collections.abc import Iterator, Sequence
from itertools import islice, product

import sympy as sp

from symgeo.functions.table import BY_CLASS, analytic_margin
from symgeo.integration.support import Support
from symgeo.simplify.calculus import differentiate, exponent_of, with_gammas
from symgeo.simplify.domain import Domain
from symgeo.simplify.fractions import Field, TooManyTerms, factors
from symgeo.simplify.matrices import determinant

_MAX_CORNERS = 16


def requirements(density: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """Return what must be positive for the formula to be real: radicands, arguments of log and gamma, and the like."""
    found = []
    for node in sp.ordered(with_gammas(density).atoms(sp.Pow, sp.log, sp.gamma, sp.loggamma, sp.zeta)):
        if not (node.is_Pow and node.exp.is_Integer):
            found.append(node.args[0] - 1 if isinstance(node, sp.zeta) else node.args[0])
    for call in sp.ordered(density.atoms(sp.Function)):
        is_partial = len(call.args) == 1 and (entry := BY_CLASS.get(type(call))) is not None and entry.outside
        if is_partial and (margin := analytic_margin(call)) is not None and margin not in found:
            found.append(margin)  # as of asin and LambertW
    bound = {symbol for part in density.atoms(sp.Integral, sp.Sum) for symbol in part.variables}
    return [e for e in found if e.free_symbols and not e.has(*variables, *bound) and Domain().sign(e) != 1]


def remainders(density: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """Return the factors of the form ``1 - w1 - w2 - ...``, which weight the last component of a mixture."""
    sums = (e for e in sp.ordered(density.atoms(sp.Add)) if len(e.args) > 2 and not e.has(*variables))
    remaining = [e for e in sums if (1 - e).is_Add and all(term.is_Symbol for term in (1 - e).args)]
    factors = {factor.as_base_exp()[0] for term in density.atoms(sp.Mul) for factor in term.args}
    cases = {value for node in density.atoms(sp.Piecewise) for value, _ in node.args}
    return [e for e in remaining if e in factors or e in cases]


def orderings(density: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """Return ``b - a`` for each probability ``F(b) - F(a)`` in a table, as in an ordinal regression."""
    found = []
    for value in (value for node in sp.ordered(density.atoms(sp.Piecewise)) for value, _ in node.args):
        if value.is_Add and len(value.args) == 2 and not value.has(*variables):
            first, second = (term.free_symbols for term in value.args)
            if len(first - second) == len(second - first) == 1:
                (a,), (b,) = first - second, second - first
                if value.xreplace({a: b}) == 0:
                    rise = value.xreplace(dict.fromkeys(first | second, sp.S.Half) | {b: sp.S.One})
                    found.append(b - a if Domain().sign(rise) == 1 else a - b)
    return found


def definiteness(density: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """Return the leading minors that make a quadratic exponent in several variables fall in every direction."""
    exponent = -exponent_of(density)
    hessian = sp.Matrix([[differentiate(differentiate(exponent, x), y) for x in variables] for y in variables])
    if len(variables) < 2 or hessian.has(*variables) or 0 in hessian.diagonal():
        return []
    try:
        return [determinant(hessian[:k, :k], Domain()) for k in range(1, len(variables) + 1)]
    except TooManyTerms:
        return []


def boundaries(density: sp.Expr, variables: Sequence[sp.Symbol], supports: Sequence[Support]) -> list[sp.Expr]:
    """Return irreducible polynomials in the parameters, at whose zeros the density may change sign or blow up."""
    found = [
        *requirements(density, variables),
        *orderings(density, variables),
        *_signed_parts(density, variables, supports),
    ]
    found += [power.base for power in sp.ordered(density.atoms(sp.Pow)) if power.exp.is_negative]
    found += [s.hi - s.lo for s in supports if not (s.lo.is_infinite or s.hi.is_infinite)]
    polynomials = (
        p for e in dict.fromkeys(found) for p in irreducible_factors(e.as_independent(*variables, as_Add=False)[0])
    )
    return list(dict.fromkeys(p for p in polynomials if p.free_symbols and p.is_polynomial()))


def irreducible_factors(expr: sp.Expr) -> list[sp.Expr]:
    if expr.is_Atom or expr.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        return [expr] if expr.is_Symbol else []
    if expr.is_Mul or expr.is_Pow:
        return [p for part in (expr.args if expr.is_Mul else [expr.base]) for p in irreducible_factors(part)]
    try:
        field = Field([expr])
        fraction = field.fraction(expr)
        return [field.expression(part) for part, _ in factors(fraction)[1] if len(part) <= 200] if fraction else []
    except (TooManyTerms, ZeroDivisionError):
        return []


def _signed_parts(expr: sp.Expr, variables: Sequence[sp.Symbol], supports: Sequence[Support]) -> Iterator[sp.Expr]:
    """Yield the constant factors of a product, the weights of a mixture, and the extreme values of a sum."""
    if not expr.has(*variables):
        yield expr
    elif expr.is_Piecewise:
        for value, _ in expr.args:
            yield from _signed_parts(value, variables, supports)
    elif expr.is_Mul or expr.is_Add or expr.is_Pow:
        for part in [expr.base] if expr.is_Pow else expr.args:
            yield from _signed_parts(part, variables, supports)
        if expr.is_Add:
            yield from _extremes(expr, variables, supports)


def _extremes(expr: sp.Expr, variables: Sequence[sp.Symbol], supports: Sequence[Support]) -> Iterator[sp.Expr]:
    waves = [wave for wave in sp.ordered(expr.atoms(sp.sin, sp.cos, sp.tanh, sp.erf)) if wave.has(*variables)]
    choices = dict.fromkeys(waves[:1], (sp.S.NegativeOne, sp.S.One)) or {
        x: (*(end for end in support.ends if not end.is_infinite), *_turning_points(expr, x, support))
        for x, support in zip(variables, supports, strict=True)
        if expr.has(x)
    }
    if expr.is_rational_function(*choices):
        for corner in islice(product(*choices.values()), _MAX_CORNERS):
            yield expr.xreplace(dict(zip(choices, corner, strict=True)))


def _turning_points(expr: sp.Expr, x: sp.Symbol, support: Support) -> list[sp.Expr]:
    """Return the rational points of the support at which a short polynomial turns, whatever its parameters are."""
    if len(expr.args) > _MAX_CORNERS or not expr.is_polynomial(x):
        return []
    lines = [f for f in irreducible_factors(differentiate(expr, x)) if f.free_symbols == {x} and sp.degree(f) == 1]
    roots = [x - line / line.coeff(x) for line in lines]
    return [
        root for root in roots if (root - support.lo).is_extended_positive and (support.hi - root).is_extended_positive
    ]
