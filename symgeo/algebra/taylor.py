"""Taylor polynomials."""

from collections.abc import Iterable, Sequence

import numpy as np
import sympy as sp
from flint import fmpq_mpoly

from symgeo.algebra.lift import Lift
from symgeo.algebra.polynomials import ring


class _Jet(Lift):
    """A lift that discards its remainders."""

    def remainder(self, monomials: np.ndarray, arguments: Iterable[int]) -> fmpq_mpoly:
        return ring(self.size).constant(0)

    def shorten(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        return self._split(poly)[0]


def taylor_polynomial(
    expression: sp.Expr, symbols: Sequence[sp.Symbol], order: int, point: Sequence[sp.Expr] = ()
) -> sp.Expr:
    """Return the terms of total degree at most `order` in the Taylor series, in offsets from `point` or 0.

    >>> x, y = sp.symbols("x y")
    >>> taylor_polynomial(sp.log(sp.cosh(x + y**2)), [x, y], 3)
    x**2/2 + x*y**2
    """
    jet = _Jet(symbols, point or [sp.S.Zero] * len(symbols), order + 1)
    return jet.expression(jet.shorten(jet.polynomial(expression)))
