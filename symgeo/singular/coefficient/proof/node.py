"""A node of a proof: an integrand, a region, and the set of points at which they are studied.

At a point p, a node stands for the volume of ``K < t`` near p, where, up to bounded positive factors,

    K      = prod |x_i|^order_i  *  prod |part|^order,       |part| = sum of |generator|,
    volume = prod |x_i|^prior_i  *  prod |part|^prior  dx,   on the region where every constraint is positive.

The value of the node is the least pole over its *stratum*: the real points at which the NEAR coordinates and the
equations vanish and the nonzeros do not. Bounds on a node hold whatever its CONSTANT and FUNCTION variables are;
but if it has a *relation*, its one FUNCTION variable is the implicit function on which that polynomial vanishes, and
the stratum says which values it takes.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from symgeo.algebra.numberfields import RATIONALS, RealRoot, evaluate
from symgeo.algebra.polynomials import exponents, factors, ring, variables_of, widen
from symgeo.algebra.solver import Condition, is_impossible

NEAR = "near"  # a coordinate that is 0 on the stratum
FREE = "free"  # a coordinate that ranges over the stratum
ROOT = "root"  # the generator of the node's number field
CONSTANT = "constant"  # an unknown number in an open interval
FUNCTION = "function"  # an unknown analytic function of the tied coordinates
ZERO = fmpq(0)


class Variable(NamedTuple):
    kind: str
    order: fmpq = ZERO
    prior: fmpq = ZERO
    tied: bool = False
    low: fmpq | None = None
    high: fmpq | None = None

    @property
    def is_coordinate(self) -> bool:
        return self.kind in (NEAR, FREE)

    @property
    def is_divisor(self) -> bool:
        return bool(self.order or self.prior)


class Part(NamedTuple):
    generators: tuple[fmpq_mpoly, ...]
    order: fmpq
    prior: fmpq = ZERO


@dataclass(frozen=True)
class Node:
    variables: tuple[Variable, ...]
    field: RealRoot = RATIONALS
    parts: tuple[Part, ...] = ()
    constraints: tuple[fmpq_mpoly, ...] = ()
    equations: tuple[fmpq_mpoly, ...] = ()
    nonzeros: tuple[fmpq_mpoly, ...] = ()
    relations: tuple[fmpq_mpoly, ...] = ()
    idle: tuple[Variable, ...] = dataclasses.field(default=(), compare=False)  # just left out by the normal form
    _powers: dict[int, Any] = dataclasses.field(default_factory=dict, init=False, compare=False, repr=False)

    @property
    def size(self) -> int:
        return len(self.variables)

    @property
    def ring(self) -> fmpq_mpoly_ctx:
        return ring(self.size)

    def of_kind(self, *kinds: str) -> list[int]:
        return [i for i, variable in enumerate(self.variables) if variable.kind in kinds]

    def mask(self, *kinds: str) -> np.ndarray:
        return np.array([variable.kind in kinds for variable in self.variables], dtype=bool)

    def involves(self, poly: fmpq_mpoly, *kinds: str) -> bool:
        return any(self.variables[i].kind in kinds for i in variables_of(poly))

    def is_uncertain(self, poly: fmpq_mpoly) -> bool:
        """Tell whether a polynomial involves a function whose values are unknown."""
        return not self.relations and self.involves(poly, FUNCTION)

    def generators(self) -> Iterator[fmpq_mpoly]:
        return (generator for part in self.parts for generator in part.generators)

    @property
    def conditions(self) -> tuple[Any, ...]:
        return self.constraints, self.equations, self.nonzeros, self.relations

    def has_doubtful_mass(self) -> bool:
        return any(part.prior < 0 for part in self.parts) or any(variable.prior <= -1 for variable in self.variables)

    def used(self) -> set[int]:
        return {i for poly in self.polynomials() for i in variables_of(poly)}

    def polynomials(self) -> list[fmpq_mpoly]:
        return list(chain(self.generators(), *self.conditions))

    def mapped(self, change: Callable[[fmpq_mpoly], fmpq_mpoly], variables: Iterable[Variable] | None = None) -> "Node":
        """Apply `change` to every polynomial, in the order of `polynomials`."""
        parts = tuple(part._replace(generators=tuple(map(change, part.generators))) for part in self.parts)
        conditions: Any = (tuple(map(change, polys)) for polys in self.conditions)
        return Node(self.variables if variables is None else tuple(variables), self.field, parts, *conditions)

    def extended(self, *variables: Variable) -> "Node":
        return self.mapped(lambda poly: widen(poly, self.size + len(variables)), self.variables + variables)

    def with_tied(self, indices: Iterable[int]) -> "Node":
        """Let the unknown functions depend on some more coordinates."""
        return self.with_variables((i for i in indices if self.variables[i].is_coordinate), tied=True)

    def with_variables(self, indices: Iterable[int], **changes: Any) -> "Node":
        chosen = set(indices)
        variables = (v._replace(**changes) if i in chosen else v for i, v in enumerate(self.variables))
        return replace(self, variables=tuple(variables)) if chosen else self

    def with_divisors_as_parts(self, indices: Iterable[int]) -> "Node":
        """Turn the powers of some coordinates into parts, so that a substitution reaches them."""
        divisors = {i: self.variables[i] for i in indices if self.variables[i].is_divisor}
        parts = (*self.parts, *(Part((self.ring.gen(i),), v.order, v.prior) for i, v in divisors.items()))
        return replace(self.with_variables(divisors, order=ZERO, prior=ZERO), parts=parts)

    def restrict(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        """Set the NEAR coordinates to 0."""
        present: dict[int | str, int] = {i: 0 for i in variables_of(poly) if self.variables[i].kind == NEAR}
        return poly.subs(present) if present else poly

    def powers(self, poly: fmpq_mpoly) -> np.ndarray:
        """Return the exponents of one of the node's own polynomials. The array is shared: do not change it."""
        if id(poly) not in self._powers:
            self._powers[id(poly)] = poly, exponents(poly)
        return self._powers[id(poly)][1]

    def is_monomial(self, poly: fmpq_mpoly) -> bool:
        return len(poly) == 1 and not self.involves(poly, ROOT, CONSTANT, FUNCTION)

    def facts(self) -> list[Condition]:
        """Return what is known of the ROOT and CONSTANT variables."""
        known = [(evaluate(self.field.minimal, self.ring.gen(i)), "==") for i in self.of_kind(ROOT)]
        for i in self.of_kind(ROOT, CONSTANT):
            x, (low, high) = self.ring.gen(i), (self.field if i in self.of_kind(ROOT) else self.variables[i])[-2:]
            known += [(side, ">") for side in (low is not None and x - low, high is not None and high - x) if side]
        return known

    def stratum(self) -> list[Condition]:
        return [*((e, "==") for e in self.equations), *((p, "!=") for p in self.nonzeros), *self.facts()]

    def open_factors(self, restricted: fmpq_mpoly) -> list[fmpq_mpoly]:
        """Return the factors of a restricted polynomial that are not known to be free of zeros on the stratum."""
        if restricted.is_constant() or restricted in self.nonzeros:
            return []
        return [factor for factor, _ in factors(restricted) if not self._is_known_nonzero(factor)]

    def is_unit(self, poly: fmpq_mpoly) -> bool:
        """Tell whether a polynomial is known to have no zero on the stratum."""
        restricted = self.restrict(poly)
        return not restricted.is_zero() and not self.open_factors(restricted)

    def _is_known_nonzero(self, factor: fmpq_mpoly) -> bool:
        if factor in self.nonzeros or self.involves(factor, FREE, FUNCTION):
            return factor in self.nonzeros
        if not self.involves(factor, CONSTANT):
            return factor.total_degree() < self.field.minimal.degree()
        return is_impossible([(factor, "=="), *self.facts()])
