"""Rewrite the logarithms of a log-density so that its derivatives are short and do not overflow."""

import sympy as sp


class softplus(sp.Function):
    """``log(1 + exp(z))``."""

    is_positive = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return expit(self.args[0])


class expit(sp.Function):
    """``1/(1 + exp(-z))``."""

    is_positive = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        # Not expit*(1 - expit), which rounds to zero from z = 37 on.
        return self * expit(-self.args[0])


class log_abs(sp.Function):
    """``log|z|``, with the derivative of a plain logarithm."""

    is_extended_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        return 1 / self.args[0]


def stabilise(expression: sp.Expr) -> sp.Expr:
    """Split the logarithms of products, and write those of sums of exponentials with `softplus`.

    The result equals ``expression`` wherever that is real.
    """
    return expression.replace(sp.log, _logarithm)


def _logarithm(value: sp.Expr) -> sp.Expr:
    """The logarithm of the size of a real value."""
    if value.is_Mul:
        return sp.Add(*map(_logarithm, value.args))
    if isinstance(value, sp.exp):
        return value.exp
    if value.is_Pow:
        return value.exp * _logarithm(value.base)
    if isinstance(value, sp.Abs):
        return _logarithm(value.args[0])
    if isinstance(value, sp.Piecewise):
        return sp.Piecewise(*[(_logarithm(piece), condition) for piece, condition in value.args])
    if isinstance(value, sp.cosh):
        return softplus(2 * value.args[0]) - value.args[0] - sp.log(2)
    if isinstance(value, sp.sech):
        return -_logarithm(sp.cosh(value.args[0]))
    if isinstance(value, sp.gamma) and value.args[0].is_positive:
        return sp.loggamma(value.args[0])
    if isinstance(value, sp.factorial):
        return sp.loggamma(value.args[0] + 1)
    if value.is_Add and value.has(sp.exp) and all(term.is_positive for term in value.args):
        total, *others = map(_logarithm, sp.ordered(value.args))
        for other in others:
            total += softplus(other - total)
        return total
    if value.is_zero:
        return -sp.oo
    if value.is_negative:
        return _logarithm(-value) if value.is_Number else sp.log(-value)
    return sp.log(value) if value.is_nonnegative else log_abs(value)
