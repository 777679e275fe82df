"""A node of a proof: an integrand, a region, and the set of points at which they are studied.

At a point p, a node stands for the volume of ``K < t`` near p, where, up to bounded positive factors,

    K      = prod |x_i|^order_i  *  prod |part|^order,       |part| = sum of |generator|,
    volume = prod |x_i|^prior_i  *  prod |part|^prior  dx,   on the region where every constraint is positive.

The value of the node is the least pole over its *stratum*: the real points at which the NEAR coordinates and the
equations vanish and the nonzeros do not. Bounds on a node hold whatever its CONSTANT and FUNCTION variables are;
but if it has a *relation*, its one FUNCTION variable is the implicit function on which that polynomial vanishes, and
the stratum says which values it takes.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mpoly, fmpq_mpoly_ctx

from symgeo.algebra.numberfields import RATIONALS, RealRoot, evaluate
from symgeo.algebra.polynomials import exponents, factors, ring, variables_of
from symgeo.algebra.realzeros import Condition, has_solution
from symgeo.verdict import Verdict

NEAR = "near"  # a coordinate that is 0 on the stratum
FREE = "free"  # a coordinate that ranges over the stratum
ROOT = "root"  # the generator of the node's number field
CONSTANT = "constant"  # an unknown number in an open interval
FUNCTION = "function"  # an unknown analytic function of the tied coordinates

# No step may make a polynomial larger than this.
MAX_NODE_TERMS = 60_000
MAX_ORDER = 200  # of a series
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


@dataclass(frozen=True, eq=False)
class Node:
    variables: tuple[Variable, ...]
    parts: tuple[Part, ...] = ()
    constraints: tuple[fmpq_mpoly, ...] = ()
    equations: tuple[fmpq_mpoly, ...] = ()
    nonzeros: tuple[fmpq_mpoly, ...] = ()
    field: RealRoot = RATIONALS
    relations: tuple[fmpq_mpoly, ...] = ()
    idle: tuple[Variable, ...] = ()  # those that the normal form has just left out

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

    def polynomials(self) -> list[fmpq_mpoly]:
        return [*self.generators(), *self.constraints, *self.equations, *self.nonzeros, *self.relations]

    def mapped(self, change: Callable[[fmpq_mpoly], fmpq_mpoly], variables: Iterable[Variable] | None = None) -> "Node":
        """Apply `change` to every polynomial."""
        return Node(
            self.variables if variables is None else tuple(variables),
            tuple(part._replace(generators=tuple(map(change, part.generators))) for part in self.parts),
            tuple(map(change, self.constraints)),
            tuple(map(change, self.equations)),
            tuple(map(change, self.nonzeros)),
            self.field,
            tuple(map(change, self.relations)),
        )

    def with_kind(self, indices: Iterable[int], kind: str) -> "Node":
        chosen = set(indices)
        variables = (v._replace(kind=kind) if i in chosen else v for i, v in enumerate(self.variables))
        return replace(self, variables=tuple(variables))

    def with_divisors_as_parts(self, indices: Iterable[int]) -> "Node":
        """Turn the powers of some coordinates into parts, so that a substitution reaches them."""
        variables, parts = list(self.variables), list(self.parts)
        for i in indices:
            if variables[i].is_divisor:
                parts.append(Part((self.ring.gen(i),), variables[i].order, variables[i].prior))
                variables[i] = variables[i]._replace(order=ZERO, prior=ZERO)
        return replace(self, variables=tuple(variables), parts=tuple(parts))

    @cached_property
    def _near_zero(self) -> dict[int, int]:
        return dict.fromkeys(self.of_kind(NEAR), 0)

    def restrict(self, poly: fmpq_mpoly) -> fmpq_mpoly:
        """Set the NEAR coordinates to 0."""
        present: dict[int | str, int] = {i: 0 for i in variables_of(poly) if i in self._near_zero}
        return poly.subs(present) if present else poly

    def powers(self, poly: fmpq_mpoly) -> np.ndarray:
        """Return the exponents of one of the node's own polynomials. The array is shared: do not change it."""
        if id(poly) not in self._powers:
            self._powers[id(poly)] = poly, exponents(poly)
        return self._powers[id(poly)][1]

    @cached_property
    def _powers(self) -> dict[int, tuple[fmpq_mpoly, np.ndarray]]:
        return {}

    def is_monomial(self, poly: fmpq_mpoly) -> bool:
        return len(poly) == 1 and not self.involves(poly, ROOT, CONSTANT, FUNCTION)

    def facts(self) -> list[Condition]:
        """Return what is known of the ROOT and CONSTANT variables."""
        known = []
        for i in self.of_kind(ROOT, CONSTANT):
            x, (low, high) = self.ring.gen(i), self.variables[i][-2:]
            if self.variables[i].kind == ROOT:
                low, high = self.field.low, self.field.high
                known.append((evaluate(self.field.minimal, x), "=="))
            known += [(side, ">") for side in (low is not None and x - low, high is not None and high - x) if side]
        return known

    def stratum(self) -> list[Condition]:
        return [*((e, "==") for e in self.equations), *((p, "!=") for p in self.nonzeros), *self.facts()]

    def open_factors(self, restricted: fmpq_mpoly) -> list[fmpq_mpoly]:
        """Return the factors of a restricted polynomial that are not known to be free of zeros on the stratum."""
        if restricted.is_constant() or any(restricted == known for known in self.nonzeros):
            return []
        return [factor for factor, _ in factors(restricted) if not self._is_known_nonzero(factor)]

    def is_unit(self, poly: fmpq_mpoly) -> bool:
        """Tell whether a polynomial is known to have no zero on the stratum."""
        restricted = self.restrict(poly)
        return not restricted.is_zero() and not self.open_factors(restricted)

    def _is_known_nonzero(self, factor: fmpq_mpoly) -> bool:
        if any(factor == known for known in self.nonzeros):
            return True
        if self.involves(factor, FREE, FUNCTION):
            return False
        if not self.involves(factor, CONSTANT):
            return factor.total_degree() < self.field.minimal.degree()
        return has_solution([(factor, "=="), *self.facts()]) is Verdict.FAILS

    @cached_property
    def text(self) -> "NodeText":
        """Return the node as plain data, which identifies it."""
        return NodeText(
            tuple(_variable_text(variable, self.field) for variable in self.variables),
            tuple((str(part.order), str(part.prior), tuple(map(str, part.generators))) for part in self.parts),
            *(tuple(map(str, polys)) for polys in (self.constraints, self.equations, self.nonzeros, self.relations)),
        )


class NodeText(NamedTuple):
    """Each variable is (kind, order, prior, remark); each part is (order, prior, generators)."""

    variables: tuple[tuple[str, str, str, str], ...]
    parts: tuple[tuple[str, str, tuple[str, ...]], ...]
    constraints: tuple[str, ...]
    equations: tuple[str, ...]
    nonzeros: tuple[str, ...]
    relations: tuple[str, ...]


def _variable_text(variable: Variable, field: RealRoot) -> tuple[str, str, str, str]:
    remark = "tied" if variable.tied else ""
    if variable.kind == ROOT:
        remark = f"{evaluate(field.minimal, ring(1).gen(0))} = 0 in ({field.low}, {field.high})"
    elif variable.kind == CONSTANT:
        remark = (
            f"({'-oo' if variable.low is None else variable.low}, {'oo' if variable.high is None else variable.high})"
        )
    return variable.kind, str(variable.order), str(variable.prior), remark


EMPTY_NODE = Node((), equations=(ring(0).constant(1),))
