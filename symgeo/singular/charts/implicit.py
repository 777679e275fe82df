"""A branch of an algebraic function that radicals may not express."""

from itertools import pairwise
from typing import Any

import mpmath
import sympy as sp


class ImplicitRoot(sp.Function):
    """``ImplicitRoot(j, r, c0, ..., cn)`` is the root j, counted from 0 and from the left, of ``c0 + ... + cn*y**n``.

    Only real roots with ``|y| <= r`` count, and a chart uses it only where they are simple. If there is no such root
    the value is ``2*r``, so that ``|ImplicitRoot(...)| <= r`` says that it exists.

    >>> ImplicitRoot(0, 1, -1, 2, 0, 0, 0, 1).evalf(10)
    0.4863890359
    """

    is_real = True

    def fdiff(self, argindex: int = 1) -> sp.Expr:
        if argindex <= 2:
            return sp.S.Zero
        slope = sp.Add(*(n * c * self ** (n - 1) for n, c in enumerate(self.args[2:]) if n))
        return -(self ** (argindex - 3)) / slope

    @staticmethod
    def _numeric_value(context: Any, rank: Any, radius: Any, *coefficients: Any) -> Any:
        """Evaluate in the arithmetic of an mpmath context."""
        roots = _real_roots(context, list(coefficients[::-1]), radius)
        return roots[int(rank)] if rank < len(roots) else 2 * radius

    def _eval_evalf(self, prec: int) -> sp.Expr | None:
        context = mpmath.MPContext()
        context.prec = prec + 40
        numbers = [argument.evalf(context.dps) for argument in self.args]
        if not all(number.is_Number and number.is_finite for number in numbers):
            return None
        root = self._numeric_value(context, *(context.make_mpf(sp.Float(n, context.dps)._mpf_) for n in numbers))
        return sp.Float._new(root._mpf_, prec)


def _real_roots(context: Any, coefficients: list[Any], radius: Any) -> list[Any]:
    """Between the roots of its derivative a polynomial is monotone. The coefficients run from the highest down."""
    degree = len(coefficients) - 1
    if abs(coefficients[-1]) >= context.polyval([*map(abs, coefficients[:-1]), 0], radius):
        return []
    slopes = [(degree - position) * c for position, c in enumerate(coefficients[:-1])]
    ends = [-radius, *_real_roots(context, slopes, radius), radius]
    signs = [(end, context.polyval(coefficients, end) > 0) for end in ends]
    return [
        _bracketed(context, coefficients, a, b, right) for (a, left), (b, right) in pairwise(signs) if left != right
    ]


def _bracketed(context: Any, coefficients: list[Any], low: Any, high: Any, is_rising: bool) -> Any:
    """Newton's method, falling back on bisection whenever it leaves the bracket."""
    root = context.zero if low < 0 < high else (low + high) / 2
    for _ in range(4 * context.prec):
        value, slope = context.polyval(coefficients, root, derivative=True)
        if abs(value) <= 8 * context.eps * context.polyval([*map(abs, coefficients)], abs(root)):
            break
        low, high = (low, root) if (value > 0) == is_rising else (root, high)
        root = root - value / slope if slope and low < root - value / slope < high else (low + high) / 2
    return root
