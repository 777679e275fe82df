"""Where a formula may fail to be smooth, read from a list of the functions that are analytic and where."""

from collections.abc import Callable, Iterator
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

import sympy as sp

from symgeo.simplify.calculus import KINKS, break_expressions, gamma_form
from symgeo.simplify.domain import Domain
from symgeo.simplify.fractions import Field, TooManyTerms, factors
from symgeo.simplify.partial import PartialDerivative
from symgeo.simplify.signs import vanishing_factors


class Fault(Enum):
    """What happens to a formula where some expression is zero."""

    POLE = "pole"
    """The formula is a quotient of analytic functions, so it is unbounded there or else analytic."""
    INNER_POLE = "inner pole"
    """A pole in the argument of a function, which may turn it into a jump, as in ``atan(1/x)``."""
    BRANCH = "branch"
    """A root or a logarithm, whose argument cannot change sign while the formula is real."""
    KINK = "kink"
    UNKNOWN = "unknown"
    """The expression is a function that is not listed here, and may be rough anywhere."""


class Singularity(NamedTuple):
    locus: sp.Expr
    fault: Fault


def _named(names: str) -> list[type]:
    return [getattr(sp, name) for name in names.split()]


_ANALYTIC = _named(
    "exp sin cos sinh cosh tanh sech atan asinh sinc erf erfc erfi Si Shi fresnels fresnelc airyai airybi "
    "airyaiprime airybiprime"
)
_POLES: dict[type, Callable[..., sp.Expr]] = {
    **dict.fromkeys(_named("tan sec"), sp.cos),
    **dict.fromkeys(_named("cot csc"), sp.sin),
    **dict.fromkeys(_named("coth csch"), lambda u: u),
    sp.zeta: lambda s, a=1: (s - 1) * a,
    sp.acot: lambda u: u,
    sp.atan2: lambda y, x: y,
}
_BRANCHES: dict[type, Callable[..., sp.Expr]] = {
    **dict.fromkeys(_named("log besselk bessely uppergamma lowergamma expint Ei Ci Chi"), lambda *args: args[-1]),
    **dict.fromkeys(_named("besseli besselj"), lambda order, z: sp.S.One if order.is_integer else z),
    **dict.fromkeys(_named("asin acos atanh acosh acoth asec acsc erfinv"), lambda u: 1 - u**2),
    **dict.fromkeys(_named("polylog elliptic_k elliptic_e"), lambda *args: 1 - args[-1]),
    **dict.fromkeys(_named("betainc betainc_regularized"), lambda a, b, lo, hi: (lo or 1) * hi * (1 - hi)),
    sp.LambertW: lambda u, branch=0: (u + sp.exp(-1)) * (u if branch else 1),
    sp.hyper: lambda upper, lower, z: 1 - z if len(upper) > len(lower) else sp.S.One,
}
_STAIRS = (sp.floor, sp.ceiling, sp.frac, sp.Mod)
_JUMPING = (sp.acot, sp.atan2)


@lru_cache(maxsize=256)
def singularities(expr: sp.Expr, domain: Domain) -> tuple[Singularity, ...]:
    """Return expressions outside whose zeros the formula is analytic. Some of them may have no zero."""
    kinks = (Singularity(kink, Fault.KINK) for kink in break_expressions(expr))
    return tuple(dict.fromkeys(s for s in (*kinks, *_within(expr, domain, Fault.POLE)) if s.locus.free_symbols))


def _within(expr: sp.Basic, domain: Domain, pole: Fault) -> Iterator[Singularity]:
    if expr.is_Atom or not expr.free_symbols:
        return
    if isinstance(expr, PartialDerivative):
        expr = expr.function
    if (formula := gamma_form(expr)) is not None:
        yield from _within(formula, domain, pole)
        return
    is_rational = expr.is_Add or expr.is_Mul or (expr.is_Pow and expr.exp.is_Integer)
    if expr.is_Pow and not (is_rational and expr.exp > 0):
        yield Singularity(expr.base, pole if is_rational else Fault.BRANCH)
    elif isinstance(expr, sp.gamma | sp.loggamma | sp.polygamma):
        u = expr.args[-1]
        yield Singularity(u if domain.sign(u) == 1 else sp.sin(sp.pi * u, evaluate=False), pole)
    elif expr.func in _POLES:
        yield Singularity(_POLES[expr.func](*expr.args), Fault.INNER_POLE if expr.func in _JUMPING else pole)
    elif expr.func in _BRANCHES:
        yield Singularity(_BRANCHES[expr.func](*expr.args), Fault.BRANCH)
    elif expr.is_Function and isinstance(expr, sp.Expr) and not isinstance(expr, (*_ANALYTIC, *KINKS)):
        yield Singularity(expr, Fault.UNKNOWN)
    for argument in [value for value, _ in expr.args] if expr.is_Piecewise else expr.args:
        yield from _within(argument, domain, pole if is_rational or expr.is_Piecewise else Fault.INNER_POLE)


def is_continuous_where_finite(function: sp.Expr) -> bool:
    listed = (*_ANALYTIC, *_POLES, *_BRANCHES, sp.gamma, sp.polygamma)
    return isinstance(function, listed) and not isinstance(function, _JUMPING)


def possible_zeros(locus: sp.Expr, symbols: tuple[sp.Symbol, ...], domain: Domain) -> list[sp.Expr]:
    """Return the factors of an expression that depend on the symbols, and are not proved to have no zero."""
    if not locus.has(*symbols) or domain.strict_sign(locus):
        return []
    return [f for f in vanishing_factors(locus) if f.has(*symbols) and not domain.is_nonzero(f)]


def is_locally_bounded(expr: sp.Expr, x: sp.Symbol, domain: Domain) -> bool:
    """Tell whether an expression is proved to have nothing worse than kinks and jumps inside the range of x."""
    return all(
        fault is Fault.KINK
        or (isinstance(locus, _STAIRS) and fault is Fault.UNKNOWN)
        or not (locus.has(x) if fault is Fault.UNKNOWN else possible_zeros(locus, (x,), domain))
        for locus, fault in singularities(expr, domain)
    )


def with_visible_kinks(expr: sp.Expr) -> sp.Expr:
    """Take the squares out of radicands, so that ``sqrt(x**2 - 2*m*x + m**2)`` becomes ``Abs(x - m)``."""
    roots = (power for power in expr.atoms(sp.Pow) if power.base.is_Add and not power.exp.is_integer)
    formulas = {power: _without_squares(power) for power in roots if power.base.free_symbols}
    changed = {power: formula for power, formula in formulas.items() if formula != power}
    return with_visible_kinks(expr.xreplace(changed)) if changed else expr


@lru_cache(maxsize=2_000)
def _without_squares(power: sp.Expr) -> sp.Expr:
    try:
        field = Field([power.base])
        number, parts = factors(field.fraction(power.base))
    except (TooManyTerms, ZeroDivisionError):
        return power
    if not any(count > 1 and len(part) > 1 for part, count in parts):
        return power
    bases = [(field.expression(part), count) for part, count in parts]
    rest = sp.Mul(number, *(base**count for base, count in bases if count < 2 or count % 2))
    return rest**power.exp * sp.Mul(*(sp.Abs(base) ** (n * power.exp) for base, n in bases if n > 1 and n % 2 == 0))
