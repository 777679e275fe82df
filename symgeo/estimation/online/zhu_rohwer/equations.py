"""Equations 3.1 to 3.3 of H. Zhu and R. Rohwer, *Using Ancillary Statistics in On-Line Learning Algorithms* (1996).

The auxiliary family is ``r = q exp(theta1 l1 + theta2 l2)``, with l1 the tangent and l2 the normal of the model at q.
"""

import math

Pair = tuple[float, float]


def newton_step(scores: Pair, means: Pair, products: tuple[float, float, float], n: float) -> Pair:
    """Equation 3.1: the change of (theta1, theta2) that the n-th observation brings.

    ``scores`` are l1 and l2 at the observation. ``means`` are the integrals of r l1 and r l2, and ``products`` those of
    r l1 l1, r l1 l2 and r l2 l2.
    """
    g11, g12, g22 = products
    excess1, excess2 = (scores[0] - means[0]) / n, (scores[1] - means[1]) / n
    determinant = g11 * g22 - g12 * g12
    return (g22 * excess1 - g12 * excess2) / determinant, (g11 * excess2 - g12 * excess1) / determinant


def projection(theta1: float, theta2: float, turning: float) -> Pair:
    """Equations 3.2 and 3.3: the move of the estimate along the osculating circle, and theta2 in the new frame.

    ``turning`` is K, the rate at which the tangent turns. In the new frame theta1 is 0.
    """
    sine, cosine = theta1 * turning, 1 - theta2 * turning**2
    return math.atan2(sine, cosine) / turning, (1 - math.hypot(sine, cosine)) / turning**2


def efficiency(angle: float) -> float:
    """The share of the information that is kept when the osculating plane turns by this angle."""
    return math.cos(angle) ** 2
