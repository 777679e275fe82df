"""A model at one parameter point, with the values of x at which its functions are compared."""

import itertools
import random
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from symgeo.integration.support import Support
from symgeo.simplify.domain import Point
from symgeo.singular.from_model.generators.series import NotAnalytic

_SAMPLES = 24
_GRID = 1009


@dataclass(frozen=True)
class TruePoint:
    variables: tuple[sp.Symbol, ...]
    supports: tuple[Support, ...]
    point: Point

    @cached_property
    def params(self) -> tuple[sp.Symbol, ...]:
        return tuple(self.point)

    @cached_property
    def samples(self) -> list[Point]:
        return self.first_samples(_SAMPLES)

    def first_samples(self, count: int) -> list[Point]:
        """Return fixed points of the support. A longer list begins with a shorter one."""
        generator = random.Random(0)
        samples: list[Point] = [{} for _ in range(count)]
        for (index, sample), (x, support) in itertools.product(
            enumerate(samples), zip(self.variables, self.supports, strict=True)
        ):
            step = index if len(self.variables) == 1 else generator.randrange(8 + index // 2)
            sample[x] = _draw(support.replaced(sample), step, generator)
        return samples

    def at_point(self, expr: sp.Expr) -> sp.Expr:
        value = expr.xreplace(self.point)
        if value.has(sp.nan, sp.zoo, sp.oo, -sp.oo) and not expr.has(sp.oo, -sp.oo):
            raise NotAnalytic(expr)
        return value

    def change(self, expr: sp.Expr) -> sp.Expr:
        return expr - self.at_point(expr)

    def given(self, x: sp.Symbol, value: sp.Expr) -> "TruePoint":
        """Fix one observed variable."""
        pairs = [(v, s.replaced({x: value})) for v, s in zip(self.variables, self.supports, strict=True) if v != x]
        return replace(self, variables=tuple(v for v, _ in pairs), supports=tuple(s for _, s in pairs))

    def alone(self, x: sp.Symbol, sample: Point) -> "TruePoint":
        """Fix all observed variables but one."""
        return replace(self, variables=(x,), supports=(self.supports[self.variables.index(x)].replaced(sample),))


def _draw(support: Support, step: int, generator: random.Random) -> sp.Expr:
    lo, hi = support.ends
    if support.points is not None:
        return support.points[step % len(support.points)]
    if support.discrete:
        if lo.is_finite:
            return lo + (step if hi.is_infinite else step % (hi - lo + 1))
        return hi - step if hi.is_finite else sp.Integer((-1) ** step * ((step + 1) // 2))
    share = sp.Rational(generator.randrange(20, _GRID - 20), _GRID)
    if lo.is_finite and hi.is_finite:
        return lo + (hi - lo) * share
    if lo.is_finite or hi.is_finite:
        return lo + 4 * share if lo.is_finite else hi - 4 * share
    return 6 * share - 3
