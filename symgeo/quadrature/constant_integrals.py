"""Integrals and sums that are plain numbers, such as a normaliser.

SymPy evaluates every number that it sorts or whose sign it wants, and its own quadrature may never end.
"""

from functools import lru_cache

import sympy as sp
from mpmath.libmp import prec_to_dps

from symgeo.quadrature.evaluation import evaluate

_FEWEST_DIGITS = 25  # so that SymPy's many rough questions share one answer


class ConstantIntegral(sp.Integral):
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return _value(self, max(_FEWEST_DIGITS, prec_to_dps(prec)))


class ConstantSum(sp.Sum):
    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        return _value(self, max(_FEWEST_DIGITS, prec_to_dps(prec)))


@lru_cache(maxsize=256)
def _value(leftover: sp.Expr, digits: int) -> sp.Expr | None:
    return None if leftover.free_symbols else evaluate([leftover], {}, digits=digits)[0].value


def with_own_quadrature(expr: sp.Expr) -> sp.Expr:
    """Make `evalf` use this package's quadrature for the single integrals and sums that have no free symbol."""
    numbers = (e for e in expr.atoms(sp.Integral, sp.Sum) if not e.free_symbols and len(e.limits) == 1)
    return expr.xreplace({e: (ConstantSum if isinstance(e, sp.Sum) else ConstantIntegral)(*e.args) for e in numbers})
