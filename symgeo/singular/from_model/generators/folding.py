"""Undo expansion inside a density, since its units show only when their arguments are factored."""

from functools import lru_cache

import sympy as sp

from symgeo.simplify.fractions import Field, TooManyTerms, factors
from symgeo.simplify.tidy import size


@lru_cache(maxsize=1_000)
def folded(expr: sp.Basic) -> sp.Basic:
    """Return an equal expression, with the sums under functions and powers factored where that is shorter."""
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
