"""SymPy functions of symgeo's own, and the spellings of the table that need more than a line."""

import sympy as sp


class erfc(sp.Function):
    """SymPy's ``erfc`` without its rule ``erfc(-z) = 2 - erfc(z)``, which cancels in the left tail."""


class zeta_derivative(sp.Function):
    """The n-th derivative in s of the Hurwitz zeta function, as a function of ``(n, s, a)``."""


class partial(sp.Function):
    """A derivative with no formula: the function at its arguments, then the order in each argument."""


class beta_lower(sp.Function):
    """The incomplete beta function of ``(a, b, x)``, from 0 to ``x``."""


class beta_upper(sp.Function):
    """The same from ``x`` to 1."""


def incomplete_beta(a: sp.Expr, b: sp.Expr, low: sp.Expr, high: sp.Expr) -> sp.Expr:
    if low == 0 or high == 1:
        return beta_lower(a, b, high) if low == 0 else beta_upper(a, b, low)
    above, below = beta_upper(a, b, low) - beta_upper(a, b, high), beta_lower(a, b, high) - beta_lower(a, b, low)
    return sp.Piecewise((above, (b > 0) & (low * (a + b) > a)), (below, True))


def remainder(a: sp.Expr, b: sp.Expr) -> sp.Expr | None:
    """With a rounded argument, the floor lets the checks of rounding see the jump."""
    return None if all(arg.is_Symbol or arg.is_Integer for arg in (a, b)) else a - b * sp.floor(a / b, evaluate=False)


def gamma(z: sp.Expr) -> sp.Expr:
    return sp.gamma(z, evaluate=False)


def beta(a: sp.Expr, b: sp.Expr | None = None) -> sp.Expr:
    b = a if b is None else b
    return gamma(a) * gamma(b) / gamma(a + b)


def falling_factorial(a: sp.Expr, k: sp.Expr) -> sp.Expr:
    return sp.binomial(a, k, evaluate=False) * gamma(k + 1)


def harmonic(n: sp.Expr, order: sp.Expr = sp.S.One) -> sp.Expr:
    if order == 1:
        return sp.polygamma(0, n + 1) + sp.EulerGamma
    return zeta_derivative(0, order, 1) - zeta_derivative(0, order, n + 1)


def imaginary_part(z: sp.Expr) -> sp.Expr:
    """0, or nan like everything else that has a part that is not real."""
    return sp.Piecewise((0, sp.Ge(sp.Abs(z, evaluate=False), 0, evaluate=False)), evaluate=False)


def heaviside(z: sp.Expr, middle: sp.Expr = sp.S.Half) -> sp.Expr:
    return sp.Piecewise((0, z < 0), (1, z > 0), (middle, sp.Eq(z, 0)))
