"""Integrals and sums that SymPy leaves alone.

SymPy settles questions such as "is this factor zero?" by quadrature whenever it multiplies a constant integral, which
makes a chart with a few of them take minutes to build.
"""

from functools import lru_cache
from typing import Any

import sympy as sp

from symgeo.quadrature.evaluation import evaluate


class _Inert:
    is_number = False

    def _eval_evalf(self, precision: int) -> Any:
        return _value(self)

    def _eval_is_zero(self) -> None:
        return None


@lru_cache(maxsize=256)
def _value(constant: sp.Expr) -> sp.Float:
    """Return 15 digits, whatever is asked: evalf asks again and again, for ever more."""
    return evaluate([constant], {})[0].value


class InertIntegral(_Inert, sp.Integral):
    pass


class InertSum(_Inert, sp.Sum):
    pass


def with_inert_constants(expression: Any) -> Any:
    kinds = {sp.Integral: InertIntegral, sp.Sum: InertSum}
    constants = (part for part in expression.atoms(*kinds) if not part.free_symbols)
    return expression.xreplace({part: kinds.get(part.func, part.func)(*part.args) for part in constants})
