"""Read off a formula the expressions in its parameters at whose zeros it may stop being a density."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice, product

import sympy as sp
from sympy.solvers.solveset import invert_real

from symgeo.families.narrowing import real_roots
from symgeo.families.probing import roots_of_sums
from symgeo.functions.table import BOUNDED, BY_CLASS, analytic_margin
from symgeo.integration.support import Space
from symgeo.simplify.calculus import differentiate, exponent_of, with_gammas
from symgeo.simplify.domain import Domain
from symgeo.simplify.fractions import Field, TooManyTerms, factors
from symgeo.simplify.matrices import determinant

_MAX_CORNERS = 16
_MAX_DEGREE, _MAX_TERMS = 8, 200  # of a polynomial whose discriminant is taken


def requirements(density: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """Return what must be positive for the formula to be real: radicands, arguments of log and gamma, and the like."""
    return list(_requirements(density, tuple(variables)))


@lru_cache(maxsize=256)
def _requirements(density: sp.Expr, variables: tuple[sp.Symbol, ...]) -> list[sp.Expr]:
    found = []
    for node in with_gammas(density).atoms(sp.Pow, sp.Function):
        if isinstance(node, sp.zeta):
            found.append(node.args[0] - 1)
        elif isinstance(node, sp.gamma) or (node.is_Pow and not node.exp.is_Integer):
            found.append(node.args[0])
        elif (entry := BY_CLASS.get(type(node))) and entry.outside and (margin := analytic_margin(node)) is not None:
            found.append(margin)  # as of log, asin and Bessel's K
    bound = {symbol for part in density.atoms(sp.Integral, sp.Sum) for symbol in part.variables}
    free = (e for e in set(found) if e.free_symbols and e.free_symbols.isdisjoint({*variables, *bound}))
    return [e for e in sp.ordered(free) if Domain().sign(e) != 1]


def is_real(density: sp.Expr, region: Domain) -> bool:
    """Tell whether the formula is proved to be real."""
    entries = ((BY_CLASS.get(type(call)), call) for call in density.atoms(sp.Function))
    is_known = all(
        entry is not None and not entry.spelling and (not entry.outside or analytic_margin(call) is not None)
        for entry, call in entries
        if not call.is_Piecewise
    )
    return is_known and all(region.sign(e) == 1 for e in requirements(density, ()))


def remainders(density: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """Return the factors of the form ``1 - w1 - w2 - ...``, which are the last of some probabilities."""
    sums = (e for e in density.atoms(sp.Add) if len(e.args) > 2 and not e.has(*variables))
    remaining = sp.ordered(e for e in sums if (1 - e).is_Add and all(term.is_Symbol for term in (1 - e).args))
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
    if len(variables) < 2:
        return []
    exponent = -exponent_of(density)
    hessian = sp.Matrix([[differentiate(differentiate(exponent, x), y) for x in variables] for y in variables])
    if hessian.has(*variables) or 0 in hessian.diagonal():
        return []
    try:
        return [determinant(hessian[:k, :k], Domain()) for k in range(1, len(variables) + 1)]
    except TooManyTerms:
        return []


def boundaries(density: sp.Expr, space: Space, *, thorough: bool) -> list[sp.Expr]:
    """Return irreducible expressions in the parameters, at whose zeros the density may change sign or blow up.

    They are polynomials, unless ``thorough``. That also finds the sums that touch zero inside the support.
    """
    found = [*requirements(density, [*space]), *orderings(density, [*space]), *_signed_parts(density, space, thorough)]
    found += sp.ordered(power.base for power in density.atoms(sp.Pow) if power.exp.is_negative)
    found += [s.hi - s.lo for s in space.values() if not (s.lo.is_infinite or s.hi.is_infinite)]
    free = (factor for e in found for factor in sp.Mul.make_args(e) if not factor.has(*space))
    parts = dict.fromkeys(part for factor in dict.fromkeys(free) for part in irreducible_factors(factor))
    return [p for p in parts if p.free_symbols and (p.is_polynomial() or (thorough and Domain().sign(p) is None))]


def zeros(boundary: sp.Expr) -> list[sp.Expr]:
    """Return the zeros of a boundary in one symbol, if they can be written down."""
    if boundary.is_polynomial() or len(boundary.free_symbols) != 1:
        return real_roots(boundary)
    (symbol,) = boundary.free_symbols
    unknown, values = invert_real(boundary, 0, symbol)
    return list(values) if unknown == symbol and isinstance(values, sp.FiniteSet) else []


def irreducible_factors(expr: sp.Expr) -> list[sp.Expr]:
    if expr.is_Atom or expr.has(sp.nan, sp.zoo, sp.oo, -sp.oo):
        return [expr] if expr.is_Symbol else []
    if expr.is_Function:
        return [expr]
    if expr.is_Mul or expr.is_Pow:
        return [p for part in (expr.args if expr.is_Mul else [expr.base]) for p in irreducible_factors(part)]
    try:
        field = Field([expr])
        fraction = field.fraction(expr)
        return (
            [field.expression(part) for part, _ in factors(fraction)[1] if len(part) <= _MAX_TERMS] if fraction else []
        )
    except (TooManyTerms, ZeroDivisionError):
        return []


def _signed_parts(expr: sp.Expr, space: Space, thorough: bool) -> Iterator[sp.Expr]:
    """Yield the constant factors of a product, the weights of a mixture, and the extreme values of a sum."""
    if not expr.has(*space):
        yield expr
    elif expr.is_Piecewise:
        for value, _ in expr.args:
            yield from _signed_parts(value, space, thorough)
    elif expr.is_Mul or expr.is_Add or expr.is_Pow:
        for part in [expr.base] if expr.is_Pow else expr.args:
            yield from _signed_parts(part, space, thorough)
        if expr.is_Add and not expr.free_symbols <= space.keys():
            constant = sp.Add(*(term for term in expr.args if not term.has(*space)))
            yield from [constant] * (len(constant.free_symbols) == 1)
            yield from _extremes(expr, space, thorough)
            yield from _tangencies(expr, space) if thorough else ()


def _extremes(expr: sp.Expr, space: Space, thorough: bool) -> Iterator[sp.Expr]:
    """Yield the values of a sum where a bounded function in it is extreme, at its centre, and at the corners."""
    waves = [wave for wave in sp.ordered(expr.atoms(*BOUNDED)) if wave.has(*space)]
    yield from (expr.xreplace({wave: bound}) for wave in waves for bound in BOUNDED[wave.func])
    for x in () if waves or expr.is_polynomial(*space) else space:
        if len(centres := roots_of_sums(expr, x)) == 1 and centres[0].is_Symbol:
            yield expr.xreplace({x: centres[0]})
    ends = {x: [end for end in support.ends if not end.is_infinite] for x, support in space.items() if expr.has(x)}
    if thorough or expr.is_rational_function(*ends):
        for corner in islice(product(*ends.values()), _MAX_CORNERS):
            value = expr.xreplace(dict(zip(ends, corner, strict=True)))
            if not any(power.base == 0 for power in value.atoms(sp.Pow)):
                yield value


def _tangencies(expr: sp.Expr, space: Space) -> Iterator[sp.Expr]:
    """Yield what vanishes where a sum, as a polynomial in one function of x, gets a double or an infinite root."""
    (x, support), *others = space.items()
    waves = [wave for wave in expr.atoms(sp.sin, sp.cos) if wave.has(x)]
    is_whole = support.ends == (-sp.oo, sp.oo) and expr.is_polynomial(x)
    if others or support.discrete:
        return
    if waves and all((turns := wave.args[0] / x).is_Integer and turns <= _MAX_DEGREE // 2 for wave in waves):
        half = sp.Dummy()  # the tangent of x/2
        rational = {sp.cos(x): (1 - half**2) / (1 + half**2), sp.sin(x): 2 * half / (1 + half**2)}
        expr = expr.xreplace({wave: sp.expand_trig(wave).xreplace(rational) for wave in waves})
        x, is_whole = half, support.hi - support.lo == 2 * sp.pi
    with suppress(TooManyTerms, ZeroDivisionError):
        field = Field([expr])
        varying = [k for k, generator in enumerate(field.generators) if generator.has(x, *space)]
        for part, _ in factors(field.fraction(expr))[1] if len(varying) == 1 else ():
            if 0 < (degree := part.degrees()[varying[0]]) <= _MAX_DEGREE and len(part) <= _MAX_TERMS:
                coefficients = field.coefficients(part, field.generators[varying[0]])
                found = [(coefficients[0], 1 if waves else 2), (coefficients[-1], 1)]
                found += factors(field.whole(part.discriminant(varying[0])))[1] if degree > 1 else []
                # A double root may lie outside the support, so in general only ranges are cut there.
                for polynomial, count in found:
                    if len((e := field.expression(polynomial)).free_symbols) == 1 or (is_whole and count % 2):
                        yield e
