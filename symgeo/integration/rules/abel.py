"""Abel's sums: x**d * (a + b*x)**(x + k) * exp(-b*x) / x!, which branching processes and queues give.

With S(k, a) the sum of (a + b*x)**(x + k) * exp(-a - b*x) / x!, S(-1, a) is 1/a for 0 < b < 1, and splitting off one
factor a + b*x gives S(k, a) = a*S(k - 1, a) + b*S(k, a + b).
"""

import sympy as sp
from sympy.functions.combinatorial.numbers import stirling

from symgeo.integration.terms import Moment, Term, is_count, linear_parts
from symgeo.simplify.canonical import cancel

_MAX_ORDER = 10
_A, _B = sp.Dummy("a"), sp.Dummy("b")


def add_up(term: Term) -> Moment | None:
    x, region, powers = term.t, term.region, term.bases(sp.Pow)
    if (term.lo, term.hi) != (0, sp.oo) or len(powers) != 1:
        return None
    exponents = term.exponents(x, sp.exp(x), powers[0], sp.gamma(x + 1))
    if exponents is None or exponents[2:] != [1, -1] or (line := linear_parts(powers[0].base, x, region)) is None:
        return None
    (degree, rate), order = exponents[:2], powers[0].exp - x
    if not (is_count(degree) and order.is_Integer) or degree + abs(order) > _MAX_ORDER:
        return None
    # The normal form may have moved a factor of the line into the exponential, as a logarithm.
    b = -sp.expand(rate).as_independent(sp.log, as_Add=True)[0]
    scale = b / line[0]
    a = scale * line[1]
    if any(region.sign(e) != 1 for e in (a, b, scale)) or cancel(rate + b - sp.log(scale), region) != 0:
        return None
    # A falling factorial of x shifts the sum.
    parts = (stirling(degree, j) * _whole(order + j).xreplace({_A: a + j * b, _B: b}) for j in range(degree + 1))
    return Moment(sp.exp(a) * sp.Add(*parts) / scale**order, (a, b, 1 - b), ("Abel sum",))


def _whole(k: int) -> sp.Expr:
    if k == -1:
        return 1 / _A
    if k < -1:
        above = _whole(k + 1)
        return (above - _B * above.xreplace({_A: _A + _B})) / _A
    # S(k, a) is a polynomial in a, whose coefficients the recurrence gives from the highest down.
    total, rest = sp.S.Zero, sp.expand(_A * _whole(k - 1))
    for power in range(k, -1, -1):
        coefficient = sp.factor(rest.coeff(_A, power) / (1 - _B))
        total += coefficient * _A**power
        rest = sp.expand(rest + coefficient * _B * (_A + _B) ** power)
    return total
