"""Moments from cumulants, which turn derivatives of a log-normaliser into integrals with logarithms."""

from collections.abc import Callable
from functools import cache
from math import comb

import sympy as sp


def joint_moment(cumulant: Callable[[int, int], sp.Expr], j: int, k: int) -> sp.Expr:
    """Return E[A**j * B**k], given the joint cumulants of A and B."""

    @cache
    def moment(j: int, k: int) -> sp.Expr:
        if j == k == 0:
            return sp.S.One
        first, second = (1, 0) if j else (0, 1)
        j, k = j - first, k - second
        return sp.Add(
            *(
                comb(j, a) * comb(k, b) * cumulant(a + first, b + second) * moment(j - a, k - b)
                for a in range(j + 1)
                for b in range(k + 1)
            )
        )

    return moment(j, k)
