"""Derivatives of Bessel's I and K whose order holds a parameter. Floats have no routine for those in the order."""

from collections.abc import Sequence

import sympy as sp

from symgeo.programs.logarithms import log_abs

_STEP = sp.Rational(1, 256)
_STENCILS = (0, 0, 12, 0, 0), (1, -8, 0, 8, -1), (-1, 16, -30, 16, -1)  # twelfths, for each count of derivatives


class log_bessel(sp.Function):
    """``log|I(v, z)|`` if ``side`` is 1 and ``log K(v, z)`` if it is -1, differentiated i times in v and j in z."""

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        v, z, side, i, j = self.args
        return log_bessel(v, z, side, i + int(argindex == 1), j + int(argindex == 2))


def with_log_bessel(term: sp.Expr, params: Sequence[sp.Symbol]) -> sp.Expr:
    """Rewrite a term so that it can be differentiated twice, and then given to `without_log_bessel`."""
    forms: dict[sp.Expr, sp.Expr] = {}
    for call in term.atoms(sp.besseli, sp.besselk):
        if call.order.has(*params):
            logarithm = log_bessel(*call.args, 1 if isinstance(call, sp.besseli) else -1, 0, 0)
            forms |= {log_abs(call): logarithm, sp.log(call): logarithm, call: sp.sign(call) * sp.exp(logarithm)}
    return term.xreplace(forms)


def without_log_bessel(expr: sp.Expr) -> sp.Expr:
    return expr.xreplace({call: _formula(*call.args) for call in expr.atoms(log_bessel)})


def _formula(order: sp.Expr, z: sp.Expr, side: int, i: int, j: int) -> sp.Expr:
    """Derivatives in z follow from the recurrence and from Bessel's equation, and those in the order by differences."""
    kind = sp.besseli if side == 1 else sp.besselk

    def in_argument(v: sp.Expr) -> sp.Expr:
        value = kind(v, z, evaluate=False)
        ratio = side * kind(v + 1, z, evaluate=False) / value
        return (log_abs(value), v / z + ratio, 1 - v / z**2 - (2 * v + 1) * ratio / z - ratio**2)[j]

    terms = (weight * in_argument(order + k * _STEP) for k, weight in enumerate(_STENCILS[i], -2) if weight)
    return sp.Add(*terms) / (12 * _STEP**i)
