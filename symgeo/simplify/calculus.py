"""Logarithms and derivatives of real functions that may have kinks."""

import contextlib
from functools import lru_cache, partial

import sympy as sp
from sympy.core.function import ArgumentIndexError
from sympy.core.relational import Relational
from sympy.functions.elementary.hyperbolic import HyperbolicFunction

from symgeo.simplify.domain import Domain
from symgeo.simplify.partial import PartialDerivative

KINKS = (sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min, sp.Piecewise)
LARGE = 10_000  # SymPy takes too long to work out the factorial of a larger number


def with_gammas(expr: sp.Expr) -> sp.Expr:
    """Write factorials, binomial coefficients and beta functions with the gamma function."""
    return expr.replace(lambda node: gamma_form(node) is not None, gamma_form)


def held(function: type, argument: sp.Expr) -> sp.Expr:
    """Apply a relative of the gamma function, without working it out for a large number."""
    return function(argument, evaluate=False) if argument.is_Rational and argument > LARGE else function(argument)


def gamma_form(node: sp.Basic) -> sp.Expr | None:
    gamma = partial(held, sp.gamma)
    if isinstance(node, sp.factorial):
        return gamma(node.args[0] + 1)
    if isinstance(node, sp.catalan):  # SymPy writes beta(n, n + 1) with it
        return gamma(2 * node.args[0] + 1) / (gamma(node.args[0] + 1) * gamma(node.args[0] + 2))
    if not isinstance(node, sp.binomial | sp.beta | sp.RisingFactorial | sp.FallingFactorial):
        return None
    a, b = node.args[0], node.args[-1]
    if isinstance(node, sp.beta):
        return gamma(a) * gamma(b) / gamma(a + b)
    if isinstance(node, sp.RisingFactorial):
        return gamma(a + b) / gamma(a)
    falling = gamma(a + 1) / gamma(a - b + 1)
    return falling if isinstance(node, sp.FallingFactorial) else falling / gamma(b + 1)


def without_hyperbolics(expr: sp.Expr, *symbols: sp.Symbol) -> sp.Expr:
    """Write with exponentials the hyperbolic functions of some symbols, or all of them if none is given."""
    return expr.replace(
        lambda node: isinstance(node, HyperbolicFunction) and (not symbols or node.has(*symbols)),
        lambda node: node.rewrite(sp.exp, deep=False),
    )


def exponent_of(product: sp.Expr) -> sp.Expr:
    """Return the sum of the exponents of the exponential factors."""
    return sp.Add(*(factor.exp for factor in sp.Mul.make_args(product) if isinstance(factor, sp.exp)))


def expanded_log(expr: sp.Expr, region: Domain) -> sp.Expr:
    """Return the logarithm of a positive expression, as a sum over those of its factors whose sign is known."""
    terms, rest = [], []
    for factor in sp.Mul.make_args(with_gammas(expr)):
        base, exponent = factor.args if factor.is_Pow else (factor, sp.S.One)
        side = 1 if isinstance(base, sp.gamma) and region.sign(base.args[0]) == 1 else region.sign(base)
        if isinstance(base, sp.exp):
            terms.append(exponent * base.exp)
        elif base.is_Piecewise:
            branches = ((expanded_log(value, region) if value != 0 else -sp.oo, when) for value, when in base.args)
            terms.append(exponent * sp.Piecewise(*branches))
        elif isinstance(base, sp.gamma) and side == 1:
            terms.append(exponent * held(sp.loggamma, base.args[0]))
        elif factor.is_Pow and (side == 1 or not exponent.is_integer):
            terms.append(exponent * expanded_log(base, region))
        elif side == 1:
            terms.append(sp.log(base))
        elif side == -1 and exponent.is_integer:
            terms.append(exponent * sp.log(-base))
            rest.append((-1) ** exponent)
        else:
            rest.append(factor)
    return sp.Add(*terms, sp.log(sp.Mul(*rest)))


@lru_cache(maxsize=20_000)
def differentiate(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """Return the derivative away from kinks and jumps, taking every quantity to be real."""
    if symbol not in expr.free_symbols:
        return sp.S.Zero
    if expr.is_Symbol:
        return sp.S.One
    if isinstance(expr, sp.sign | sp.Heaviside | sp.floor | sp.ceiling):
        return sp.S.Zero
    if expr.is_Piecewise:
        return sp.Piecewise(*((differentiate(value, symbol), when) for value, when in expr.args))
    if isinstance(expr, sp.Max | sp.Min):
        return differentiate(expr.rewrite(sp.Piecewise), symbol)
    arguments = expr.point if isinstance(expr, PartialDerivative) else expr.args
    if not all(isinstance(argument, sp.Expr) for argument in arguments):
        return expr.diff(symbol)
    slopes = [differentiate(argument, symbol) for argument in arguments]
    return sp.Add(*(_partial(expr, index) * slope for index, slope in enumerate(slopes) if slope != 0))


def _partial(expr: sp.Expr, index: int) -> sp.Expr:
    """Return the derivative of an operation in one of its arguments."""
    if expr.is_Add:
        return sp.S.One
    if expr.is_Mul:
        return sp.Mul(*expr.args[:index], *expr.args[index + 1 :])
    if expr.is_Pow:
        base, exponent = expr.args
        return expr * sp.log(base) if index else exponent * base ** (exponent - 1)
    if isinstance(expr, sp.Abs):
        return sp.sign(expr.args[0])
    if isinstance(expr, PartialDerivative):
        return expr.raised(index)
    with contextlib.suppress(ArgumentIndexError):
        if not (formula := expr.fdiff(index + 1)).has(sp.Derivative, sp.meijerg):
            return formula
    return PartialDerivative.of(expr.func, [int(i == index) for i in range(len(expr.args))], expr.args)


def break_expressions(expr: sp.Expr) -> list[sp.Expr]:
    """Return the expressions at whose zeros the formula changes."""
    found: list[sp.Expr] = []
    for node in sp.ordered(expr.atoms(*KINKS)):
        if node.is_Piecewise:
            relations = {relation for _, when in node.args for relation in when.atoms(Relational)}
            found.extend(relation.lhs - relation.rhs for relation in sp.ordered(relations))
        elif isinstance(node, sp.Max | sp.Min):
            found.extend(a - b for i, a in enumerate(node.args) for b in node.args[:i])
        else:
            found.append(node.args[0])
    return list(dict.fromkeys(found))
