"""A family of densities, in the form that the rest of the library computes with."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import sympy as sp

from symgeo.display import describe_point
from symgeo.errors import SymgeoError
from symgeo.integration.support import Support
from symgeo.reading.expressions import read_point
from symgeo.simplify.calculus import break_expressions, expanded_log
from symgeo.simplify.domain import Domain, Point


@dataclass(frozen=True)
class Family:
    """A density with everything about it settled.

    Its symbols have the user's names, and assumptions that follow from the supports and the domain. ``user_symbols``
    holds the user's own, in the order of ``symbols``.
    """

    density: sp.Expr
    variables: tuple[sp.Symbol, ...]
    params: tuple[sp.Symbol, ...]
    constants: tuple[sp.Symbol, ...]
    supports: tuple[Support, ...]
    domain: Domain
    user_symbols: tuple[sp.Symbol, ...]

    @property
    def symbols(self) -> tuple[sp.Symbol, ...]:
        return self.variables + self.params + self.constants

    @property
    def space(self) -> dict[sp.Symbol, Support]:
        return dict(zip(self.variables, self.supports, strict=True))

    @cached_property
    def region(self) -> Domain:
        """The domain, with the observed variables ranging over their supports."""
        return self.domain.extended({x: s.range for x, s in self.space.items()})

    @cached_property
    def log_density(self) -> sp.Expr:
        return expanded_log(self.density, self.region)

    @cached_property
    def moving_support(self) -> bool:
        return any(end.has(*self.params) for support in self.supports for end in support.ends)

    @cached_property
    def moving_kink(self) -> bool:
        return any(e.has(*self.params) and e.has(*self.variables) for e in break_expressions(self.density))

    def to_user(self, expr: Any) -> Any:
        """Rewrite an expression, matrix or array in the user's symbols."""
        names = dict(zip(self.symbols, self.user_symbols, strict=True))
        return expr.xreplace(names) if isinstance(expr, sp.Basic) else expr.applyfunc(lambda e: e.xreplace(names))

    def user_supports(self) -> dict[sp.Symbol, sp.Set]:
        return {self.to_user(x): self.to_user(support.as_set()) for x, support in self.space.items()}

    def user_domain(self) -> dict[sp.Symbol, sp.Set]:
        return {self.to_user(s): self.to_user(self.domain[s].as_set()) for s in self.params + self.constants}

    def from_user(self, expr: Any) -> Any:
        """Rewrite in the family's symbols, which are matched by name."""
        own = {symbol.name: symbol for symbol in self.symbols}
        return expr.xreplace({s: own[s.name] for s in expr.free_symbols if s.name in own})

    def rebuilt(self, **changes: Any) -> "Family":
        """Return a family with some fields replaced, and with its symbols' assumptions brought up to date."""
        new = replace(self, **changes)
        users = {symbol.name: symbol for symbol in new.user_symbols}
        return assemble(new.density, new.variables, new.params, new.supports, new.domain, users)

    def fixed(self, point: Point) -> "Family":
        """Return the family in which some parameters or constants have the given values."""
        return self.rebuilt(
            density=self.density.xreplace(point),
            params=tuple(symbol for symbol in self.params if symbol not in point),
            supports=tuple(support.replaced(point) for support in self.supports),
            domain=self.domain.fixed(point),
        )

    def read_point(self, at: Any, *, partial: bool = False, closed: bool = False) -> Point:
        """Read values for the parameters and constants, and check that they lie in the domain."""
        users = self.user_symbols[len(self.variables) :]
        if isinstance(at, list | tuple) and len(at) == len(self.params):
            at = dict(zip(users, at, strict=False))
        point = {self.from_user(symbol): value for symbol, value in read_point(at, users, partial=partial).items()}
        violated = self.domain.violation(point, closed=closed)
        if violated is not None:
            raise SymgeoError(
                f"The point {describe_point(point)} is outside the model's domain, which needs {violated}. "
                "Choose another point, or declare a wider range with domain=."
            )
        return point


def assemble(
    density: sp.Expr,
    variables: tuple[sp.Symbol, ...],
    params: tuple[sp.Symbol, ...],
    supports: tuple[Support, ...],
    domain: Domain,
    users: dict[str, sp.Symbol],
) -> Family:
    """Build a family, giving each symbol the assumptions that its range implies."""
    constants = tuple(symbol for symbol in domain.symbols if symbol not in params)
    region = domain.extended({x: support.range for x, support in zip(variables, supports, strict=True)})
    renamed = {symbol: sp.Symbol(symbol.name, **region.assumptions(symbol)) for symbol in region.symbols}
    for x, support in zip(variables, supports, strict=True):
        if support.points is not None:
            renamed[x] = sp.Symbol(x.name, real=True)
    return Family(
        density=density.xreplace(renamed),
        variables=tuple(renamed[x] for x in variables),
        params=tuple(renamed[p] for p in params),
        constants=tuple(renamed[c] for c in constants),
        supports=tuple(support.replaced(renamed) for support in supports),
        domain=domain.renamed(renamed),
        user_symbols=tuple(users[symbol.name] for symbol in variables + params + constants),
    )
