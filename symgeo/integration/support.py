"""The values that the observed variables take."""

from collections.abc import Mapping
from typing import NamedTuple

import sympy as sp

from symgeo.simplify.domain import Domain, Range

_MAX_LISTED = 2_000


class Support(NamedTuple):
    """An interval, its integers when ``discrete``, or a finite list of ``points``."""

    lo: sp.Expr
    hi: sp.Expr
    discrete: bool = False
    points: tuple[sp.Expr, ...] | None = None

    @property
    def ends(self) -> tuple[sp.Expr, sp.Expr]:
        return self.lo, self.hi

    @property
    def range(self) -> Range:
        if self.points is not None:
            return Range(self.lo - 1, self.hi + 1)
        return Range(self.lo, self.hi, self.discrete)

    def values(self) -> tuple[sp.Expr, ...] | None:
        """Return the points of a support that is short enough to list."""
        if self.points is None and self.discrete:
            length = self.hi - self.lo
            if length.is_Integer and length < _MAX_LISTED:
                return tuple(self.lo + step for step in range(length + 1))
        return self.points

    def replaced(self, values: Mapping[sp.Symbol, sp.Expr]) -> "Support":
        return self._replace(lo=self.lo.xreplace(values), hi=self.hi.xreplace(values))

    def as_set(self) -> sp.Set:
        return self.range.as_set() if self.points is None else sp.FiniteSet(*self.points)

    def __str__(self) -> str:
        if self.points is not None:
            return "{" + ", ".join(map(str, self.points)) + "}"
        return f"the integers from {self.lo} to {self.hi}" if self.discrete else f"({self.lo}, {self.hi})"


Space = dict[sp.Symbol, Support]


class Subintegral(NamedTuple):
    """One of several integrals that add up to a whole, with the factor of its integrand that suggests substitutions."""

    integrand: sp.Expr
    density: sp.Expr
    space: Space


def region_of(space: Space, domain: Domain) -> Domain:
    """Return the domain with the variables of the space, which are to be integrated over."""
    ranges = {x: support.range for x, support in space.items()}
    return domain.extended(ranges).integrating(x for x, s in space.items() if not s.discrete and s.points is None)


def innermost(space: Space) -> list[sp.Symbol]:
    """Return the variables on which no other support depends, the last first."""
    ends = [end for support in space.values() for end in support.ends]
    return [x for x in reversed(space) if not any(end.has(x) for end in ends)]
