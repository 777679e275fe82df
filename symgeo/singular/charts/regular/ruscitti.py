"""The blow-up that puts a regular model into standard form.

From Kaleb D. Ruscitti, "Putting regular statistical models into standard form", section 3. In a basis that diagonalises
its quadratic part, K is ``sum(alpha_j * z_j**2)`` plus higher terms. Chart i of the blow-up has the coordinates z_i and
``u_j = z_j/z_i`` (equation 3.2). Rescaling z_i to ``u_i = z_i * sqrt(alpha_i + sum(alpha_j * u_j**2))`` makes the
quadratic part ``u_i**2``, and the Jacobian a positive multiple of ``u_i**(d - 1)`` (equation 3.3).
"""

from collections.abc import Sequence
from typing import NamedTuple

import sympy as sp


class RegularChart(NamedTuple):
    """The map ``z = u_i * scale * ray``, its Jacobian, and the exponents of K and of the prior."""

    scale: sp.Expr
    ray: list[sp.Expr]
    jacobian: sp.Expr
    k: tuple[int, ...]
    h: tuple[int, ...]


def regular_chart(alpha: Sequence[sp.Expr], u: Sequence[sp.Symbol], i: int) -> RegularChart:
    """Return chart i. A direction in which alpha is 0 takes no part in the blow-up.

    >>> chart = regular_chart([1, 2], sp.symbols("u1 u2"), 0)
    >>> chart.scale, chart.ray, chart.k, chart.h
    (1/sqrt(2*u2**2 + 1), [1, u2], (1, 0), (1, 0))
    """
    d = sum(weight != 0 for weight in alpha)
    ray = [sp.S.One if j == i else u[j] if weight != 0 else sp.S.Zero for j, weight in enumerate(alpha)]
    scale = 1 / sp.sqrt(sp.Add(*(weight * entry**2 for weight, entry in zip(alpha, ray, strict=True))))
    k = tuple(int(j == i) for j in range(len(alpha)))
    return RegularChart(scale, ray, u[i] ** (d - 1) * scale**d, k, tuple((d - 1) * power for power in k))
