"""Other ways to write an expression, in which its size or its sign is easier to see."""

from collections.abc import Collection, Mapping
from functools import lru_cache

import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra.lift import Lift
from symgeo.algebra.polynomials import to_polynomial
from symgeo.runtime.deadline import suppress_refusal

_MAX_TERMS, _MAX_DEGREE = 2000, 24


def grouped_factors(expression: sp.Expr) -> list[sp.Expr]:
    """Return the factors of a product, with those that may cancel against each other kept together."""
    parts = sp.Mul.make_args(expression)
    if not any(part.is_Pow and part.exp.is_negative and part.base.is_Add for part in parts):
        return list(parts)
    symbols, polys = list(sp.ordered(expression.free_symbols)), {}
    for part in parts:
        base, count = part.as_base_exp()
        if count.is_Integer:
            with suppress_refusal():
                polys[part] = to_polynomial(base, symbols), bool(count > 0)
    shared = [
        p for p, (f, up) in polys.items() if any(up != s and not f.gcd(g).is_constant() for g, s in polys.values())
    ]
    return [sp.Mul(*shared), *(part for part in parts if part not in shared)] if shared else list(parts)


def in_atoms(expression: sp.Expr) -> tuple[fmpq_mpoly, list[sp.Expr], sp.Expr] | None:
    """See a sum as a polynomial in its function values: return that, the values, and the logarithm of a factor.

    Series cannot do this, as they do not know that exp(2*x) is the square of exp(x). The result is None if the
    expression is not an expanded sum, or if no function in it is raised to a power.
    """
    if not expression.is_Add or len(expression.args) > _MAX_TERMS:
        return None
    weights, products = zip(*(term.as_coeff_Mul(rational=True) for term in expression.args), strict=True)
    rows = list(map(_powers, products))
    bases = sorted({base for row in rows for base in row}, key=sp.default_sort_key)
    atoms, columns, shift = [], [], sp.S.Zero
    for base in bases:
        column = [row.get(base, sp.S.Zero) for row in rows]
        if isinstance(base, sp.exp) and base.exp.is_polynomial():
            unit, least = abs(sp.gcd_list(column)), min(column)
            shift += least * base.exp
            base, column = sp.exp(unit * base.exp), [(power - least) / unit for power in column]
        if not (base.is_Atom or base.is_Function) or not all(n.is_Integer and 0 <= n <= _MAX_DEGREE for n in column):
            return None
        atoms.append(base)
        columns.append(column)
    if not any(atom.is_Function and max(column) > 1 for atom, column in zip(atoms, columns, strict=True)):
        return None
    names = [sp.Dummy() for _ in atoms]
    terms = (weight * sp.Mul(*map(sp.Pow, names, row)) for weight, *row in zip(weights, *columns, strict=True))
    return to_polynomial(sp.Add(*terms), names), atoms, shift


def _powers(product: sp.Expr) -> dict[sp.Expr, sp.Rational]:
    powers: dict[sp.Expr, sp.Rational] = {}
    for factor in sp.Mul.make_args(product):
        if isinstance(factor, sp.exp):
            parts = (term.as_coeff_Mul(rational=True) for term in sp.Add.make_args(factor.exp))
            pairs = [(sp.exp(key), count) for count, key in parts]
        else:
            pairs = [factor.args if factor.is_Pow and factor.exp.is_Integer else (factor, sp.S.One)]
        for base, count in pairs:
            powers[base] = powers.get(base, sp.S.Zero) + count
    powers.pop(sp.S.One, None)
    return powers


def value_at(expression: sp.Expr, place: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    try:
        return expression.xreplace(place)
    except ValueError:  # Max and Min take no argument that is undefined.
        return sp.nan


def value_at_point(expression: sp.Expr, lift: Lift) -> sp.Expr | None:
    """Put in the point. Returns None if that gives no finite value."""
    value = value_at(expression, dict(zip(lift.symbols, lift.point, strict=True)))
    return None if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) else value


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
    if len(groups) < 2 or value_at_point(expression, lift) is None:
        return [expression]
    return [group - value_at_point(group, lift) for group in (sp.Add(*terms) for _, terms in groups)]


def calls_by_argument(
    expression: sp.Expr, lift: Lift, symbol: sp.Symbol
) -> tuple[dict[sp.Expr, sp.Expr], list[sp.Expr]]:
    """See a sum as terms F(u) and a rest: return each F, in `symbol`, under its argument u, and the other terms."""
    functions: dict[sp.Expr, sp.Expr] = {}
    rest = []
    for term in _terms(expression, lift):
        constant, factor = term.as_independent(*(term.free_symbols & lift.varying), as_Add=False)
        if factor.is_Function and len(factor.args) == 1 and factor.free_symbols & lift.varying:
            functions[factor.args[0]] = functions.get(factor.args[0], 0) + constant * factor.func(symbol)
        else:
            rest.append(term)
    return functions, rest


def is_term(expression: sp.Expr, variables: Collection[sp.Symbol]) -> bool:
    """Tell whether an expression is a rational multiple of a monomial."""
    if not isinstance(expression, sp.Expr):
        return False
    powers = (factor.as_base_exp() for factor in sp.Mul.make_args(expression) if not factor.is_Rational)
    return all(base in variables and exponent.is_Integer and exponent > 0 for base, exponent in powers)


def is_multiplied_out(expression: sp.Expr, variables: Collection[sp.Symbol]) -> bool:
    """Tell whether an expression is a polynomial that holds no power of a sum, so that it is cheap to expand."""
    is_compound = expression.is_Add or expression.is_Mul
    return is_term(expression, variables) or (
        is_compound and all(is_multiplied_out(a, variables) for a in expression.args)
    )


@lru_cache(maxsize=16)
def has_denominator(expression: sp.Expr) -> bool:
    return any(power.exp.is_negative for power in expression.atoms(sp.Pow))
