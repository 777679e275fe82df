"""The first terms of special functions at 0, at infinity and at a large order. A wave in one leaves only a bound."""

from collections.abc import Callable

import sympy as sp

T = sp.Dummy("T", positive=True)
"""The variable that grows."""


class Undecided(Exception):
    """No leading term or bound could be proved."""


def _stirling(u: sp.Expr) -> sp.Expr:
    shift, v = u.as_independent(T, as_Add=True)
    return sp.sqrt(2 * sp.pi) * v ** (shift - sp.S.Half) * sp.exp(v * sp.log(v) - v, evaluate=False)


def _besselk_at_zero(order: sp.Expr, u: sp.Expr) -> sp.Expr:
    return sp.gamma(abs(order)) / 2 * (2 / u) ** abs(order) if order != 0 else -sp.log(u)


def _kummer(upper: sp.Tuple, lower: sp.Tuple, u: sp.Expr) -> sp.Expr:
    if len(upper) != 1 or len(lower) != 1 or sp.gamma(upper[0]) is sp.zoo:
        raise Undecided
    return sp.gamma(lower[0]) / sp.gamma(upper[0]) * sp.exp(u) * u ** (upper[0] - lower[0])


# By the function and the limit of its last argument.
AT_A_LIMIT: dict[tuple[type, sp.Expr], Callable[..., sp.Expr]] = {
    (sp.gamma, sp.oo): _stirling,
    (sp.gamma, sp.S.Zero): lambda u: 1 / u,
    (sp.polygamma, sp.oo): lambda n, u: sp.log(u) if n == 0 else -sp.factorial(n - 1) / (-u) ** n,
    (sp.polygamma, sp.S.Zero): lambda n, u: sp.factorial(n) / (-u) ** (n + 1),
    (sp.lowergamma, sp.oo): lambda a, u: sp.gamma(a),
    (sp.uppergamma, sp.oo): lambda a, u: u ** (a - 1) * sp.exp(-u),
    (sp.expint, sp.oo): lambda n, u: sp.exp(-u) / u,
    (sp.besseli, sp.oo): lambda n, u: sp.exp(u) / sp.sqrt(2 * sp.pi * u),
    (sp.besseli, sp.S.Zero): lambda n, u: (u / 2) ** n / sp.gamma(n + 1),
    (sp.besselj, sp.S.Zero): lambda n, u: (u / 2) ** n / sp.gamma(n + 1),
    (sp.besselj, sp.oo): lambda n, u: sp.sin(u) / sp.sqrt(u),
    (sp.besselk, sp.oo): lambda n, u: sp.exp(-u) * sp.sqrt(sp.pi / 2 / u),
    (sp.besselk, sp.S.Zero): _besselk_at_zero,
    (sp.airyai, sp.oo): lambda u: sp.exp(-2 * sp.sqrt(u) ** 3 / 3) / (2 * sp.sqrt(sp.pi * sp.sqrt(u))),
    (sp.LambertW, sp.oo): sp.log,
    (sp.zeta, sp.oo): lambda *args: sp.S.One if len(args) == 1 else args[1] ** (1 - args[0]) / (args[0] - 1),
    (sp.hyper, sp.oo): _kummer,
}
AT_A_LARGE_ORDER: dict[type, Callable[..., sp.Expr]] = {
    sp.besseli: AT_A_LIMIT[sp.besseli, sp.S.Zero],
    sp.besselk: lambda n, u: sp.gamma(n) / 2 * (2 / u) ** n,
    sp.lowergamma: lambda a, u: u**a * sp.exp(-u) / a,
    sp.uppergamma: lambda a, u: sp.gamma(a),
}
