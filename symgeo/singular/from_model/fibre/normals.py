"""The fibre of a mixture of an exponential family with the statistics T and T**2, such as the normal laws.

Polynomials in T, times distinct components, are independent. So the ideal is the sum of one for each cluster of
components on a true one, and of the weights of the other components. A cluster has a regular weight, mean and variance.
Let its s spare members have weights w, and means and variances at offsets y and u from those of the heaviest. With y
centred, and m_k for its moments, the rest of its ideal is that of the cumulants

    k3 = m3 + 3*Cov(y, u),    k4 = m4 - 3*m2**2 + 6*Cov(y**2, u) + 3*Var(u),    ...

Fix w and y. Then ``|k3| < e`` is a slab of width ``e/sqrt(m2)`` in the coordinates ``sqrt(w)*u``. On it k4 is a sum of
s - 1 squares plus ``4*m3**2/(3*m2) - 2*m4``, which lies between ``-2*m4`` and ``-2*m4/3``. So ``|k4| < e`` has a volume
of order at most e for s > 2, and ``e/sqrt(m4 + e)`` for s = 2. Integrating over w and y gives the orders e**2 and
e**(7/4). For s = 1, a shear of u leaves ``w*y*u`` and ``w*(y**4 + u**2)``, which gives ``e*log(1/e)``, and one more
logarithm at w = 0. These bounds are lowest with all spare components in one cluster.

Conversely, where y is of size t and u of size t**2, the cumulant k_j is of size t**j at most. Taking ``t**4 = e``, or
for s > 1 ``t**5 = e``, leaves only k3, or k3 and k4, to be made small, and they have a regular common zero.
"""

from collections.abc import Sequence

import sympy as sp

from symgeo.singular.coefficient.result import LearningCoefficient
from symgeo.singular.from_model.result import of_sum, regular

MAX_SPARE_BY_SKEWNESS = 3


def normal_bounds(clusters: Sequence[Sequence[sp.Expr]]) -> LearningCoefficient:
    """Return the coefficient for a positive prior, or bounds, given the weights of the components on each true one."""
    return of_sum([regular(3 * len(clusters) - 1), *(_of_cluster(shares) for shares in clusters if len(shares) > 1)])


def _of_cluster(shares: Sequence[sp.Expr]) -> LearningCoefficient:
    spare = len(shares) - 1
    by_third, by_fourth = sp.Rational(3 * spare + 1, 8), sp.Rational(3 * spare + 3, 10)
    if spare > 2:
        return LearningCoefficient(None, None, (sp.S.One, by_fourth))
    return LearningCoefficient(by_third, 1 if spare == 2 else 3 if 0 in shares else 2, (by_third, by_third))


def shared_variance_bound(true_components: int, spare: int) -> LearningCoefficient:
    """Return a lower bound over the fibre where all components have one variance.

    Then k3 is m3, a cubic form in the s offsets of a cluster. Away from y = 0 its slope in some offset or weight is not
    zero, so ``|k3| < e`` has a volume of order ``e**min(s/3, 1)``, with a logarithm for s = 3. With one true
    component and s <= 3 the other cumulants are smaller, so it is attained wherever all components coincide.
    """
    value, multiplicity = sp.Rational(min(spare, MAX_SPARE_BY_SKEWNESS), 6), 1 + (spare == MAX_SPARE_BY_SKEWNESS)
    return of_sum([regular(2 * true_components), LearningCoefficient(value, multiplicity, (value, value))])
